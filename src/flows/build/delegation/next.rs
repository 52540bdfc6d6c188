//! What has to run before a role that delegates.

use serde_json::json;

use super::run::{Child, Phase, Place, Run};
use super::{CHILD, DECISION, Delegation, Memo, Origin, REQUEST, Step, folder, request_files};
use crate::engine::{DecisionContext, Next, Status, Until, side_call};
use crate::format::digest::Digest;
use crate::format::job::{Assignment, Entry, Job, Mark, Site, Work, role};
use crate::format::problem::Checked;
use crate::format::settings::{
    DelegationMode, DelegationTerms, DispatchMode, FailurePolicy, Roles, WakePolicy,
};
use crate::format::spec::seed::{self, Request};
use crate::format::state::{State, Stopped, Waiting};

/// The role whose turn is next.
struct Parent<'a> {
    role: &'a str,
    terms: DelegationTerms,
    mark: &'a Mark,
    ctx: &'a DecisionContext<'a>,
}

impl Delegation {
    /// What must run before `role`'s turn at `mark`. None once the role itself may run.
    pub fn next(&self, role: &str, mark: &Mark, ctx: &DecisionContext<'_>) -> Option<Next> {
        let parent = Parent { role, terms: ctx.requirements.settings.delegation.for_role(role)?, mark, ctx };
        match self.run_of(role, mark.iteration) {
            Some(run) if run.phase == Phase::Open => Some(parent.carry_out(run)),
            Some(run) if run.phase == Phase::Closed => run.fails_role().then(|| parent.give_up(run)),
            released => Some(self.open(&parent, released)),
        }
    }

    fn open(&self, parent: &Parent<'_>, released: Option<&Run>) -> Next {
        let again = released.map(|run| run.origin);
        let is_news = |seed: &Checked<Request>| {
            let sown = seed.as_ref().is_ok_and(|(request, _)| self.seeded == Some(Digest::of_value(request)));
            !sown || again == Some(Origin::Seed)
        };
        let from_file = parent.request_file().map(|request| (Origin::File, request));
        let from_seed = || parent.seed().filter(is_news).map(|request| (Origin::Seed, request));
        let as_before = || released.map(|run| (run.origin, Ok((run.request(), Vec::new()))));
        match from_file.or_else(from_seed).or_else(as_before) {
            Some((origin, Ok((request, _)))) => parent.record(Step::Open { origin, request }),
            Some((_, Err(mut problems))) => {
                problems.sort_by_key(|problem| !problem.is_error());
                Next::Invalid(problems)
            }
            None => parent.side_call("delegation_request", Step::Ask, Site::Reading, REQUEST),
        }
    }
}

impl Parent<'_> {
    fn request_file(&self) -> Option<Checked<Request>> {
        let snapshot = self.ctx.snapshot;
        request_files(self.role, self.mark.iteration)
            .iter()
            .find_map(|name| Some(seed::parse(&snapshot.folder.join(name), snapshot.watched.get(name)?)))
    }

    /// The spec's seed request. It goes to the implementer, or to the planner if the implementer does not delegate.
    fn seed(&self) -> Option<Checked<Request>> {
        let (requirements, spec) = (&self.ctx.requirements, &self.ctx.snapshot.spec);
        let implementer_delegates = requirements.roles.iter().any(|name| name == role::IMPLEMENTER)
            && requirements.settings.delegation.for_role(role::IMPLEMENTER).is_some();
        let is_ours = self.role == role::IMPLEMENTER || !implementer_delegates;
        if is_ours { seed::read(&spec.path, &spec.content) } else { None }
    }

    fn carry_out(&self, run: &Run) -> Next {
        let failing = self.terms.failure_policy == FailurePolicy::FailRole && run.first_failure().is_some();
        match run.pending().next() {
            Some((first, _)) if !failing => self.wake(run).unwrap_or_else(|| self.dispatch(run, first.wave)),
            // The engine lets the children that are running finish first.
            _ => self.record(Step::Close),
        }
    }

    /// Calls the parent to review progress, if a queued child could still be cancelled. No child starts meanwhile.
    fn wake(&self, run: &Run) -> Option<Next> {
        let wave = run.ended.get(run.heard..)?.last()?.wave;
        let running = running(self.ctx);
        let due = self.terms.wake_policy == WakePolicy::OnChildComplete || run.waves.get(wave)?.is_over();
        let queued = run.pending().any(|(place, child)| child.attempts == 0 && !running.contains(&place));
        let step = Step::Adapt { wave, heard: run.ended.len(), running };
        // Run outside the workspace, or the running children's writes would be blamed on this call.
        (due && queued).then(|| self.side_call("adaptation", step, Site::Apart, DECISION))
    }

    /// Starts a wave's children. A child that awaits a retry keeps its slot, so serial children stay in order.
    fn dispatch(&self, run: &Run, wave: usize) -> Next {
        let (ctx, running) = (self.ctx, running(self.ctx));
        let (busy, idle): (Vec<_>, Vec<_>) = run
            .pending()
            .filter(|(place, _)| place.wave == wave)
            .partition(|(place, _)| running.contains(place));
        let retry_at = |child: &Child| child.retry_at(&self.terms).filter(|at| *at > ctx.now);
        let room = width(&self.terms).saturating_sub(busy.len());
        let (ready, waiting): (Vec<_>, Vec<_>) =
            idle.into_iter().take(room).partition(|(_, child)| retry_at(child).is_none());
        match waiting.iter().filter_map(|(_, child)| Some((retry_at(child)?, child))).min_by_key(|it| it.0) {
            Some((at, child)) if ready.is_empty() => {
                let hint = format!("child {}; trying again at {}", child.describe(), ctx.outside.clock(at));
                Next::Wait(Status::new(State::Waiting(Waiting::Backoff), hint).until(Until::Time(at)))
            }
            _ => Next::Run(ready.into_iter().map(|(place, child)| self.child(place, child)).collect()),
        }
    }

    fn child(&self, place: Place, child: &Child) -> Job {
        let settings = &self.ctx.requirements.settings;
        let has_own_player = settings.role_defaults.contains_key(CHILD)
            || matches!(&settings.roles, Roles::Cast(roles) if roles.contains_key(CHILD));
        let assignment = Assignment {
            site: if self.terms.mode == DelegationMode::Standard { Site::Writing } else { Site::Reading },
            timeout_seconds: Some(self.terms.child_timeout_seconds),
            ..self.ctx.assignment(if has_own_player { CHILD } else { self.role })
        };
        let mark = Mark {
            agent: Some(child.task.id.clone()),
            round: u32::try_from(place.wave + 1).ok(),
            attempt: Some(child.attempts + 1),
            ..self.marked(Step::Child(place))
        };
        side_call::job(CHILD, mark, assignment)
    }

    fn give_up(&self, run: &Run) -> Next {
        let snapshot = self.ctx.snapshot;
        let hint = format!(
            "the {}'s child {} (see {}); mend the cause or set `delegation.failure_policy`, then run `superloop start {}`",
            self.role,
            run.first_failure().map(Child::describe).unwrap_or_default(),
            snapshot.path(&format!("{}/summary.md", folder(self.role, run.iteration))),
            snapshot.id
        );
        Next::stop_until_edited(Stopped::RunnerFailed, hint)
    }

    fn side_call(&self, phase: &str, step: Step, site: Site, output: &str) -> Next {
        let assignment = Assignment { site, outputs: vec![output.into()], ..self.ctx.assignment(self.role) };
        side_call::job(self.role, Mark { phase: Some(phase.into()), ..self.marked(step) }, assignment).into()
    }

    fn record(&self, step: Step) -> Next {
        Job::new("delegation", self.marked(step), Work::Record { entry: Entry::Memo }).into()
    }

    fn marked(&self, step: Step) -> Mark {
        let memo = Memo { parent: self.role.to_owned(), terms: self.terms, step };
        Mark { memo: json!(memo), ..self.mark.clone() }
    }
}

/// How many children may run at once.
pub fn width(terms: &DelegationTerms) -> usize {
    match terms.dispatch_mode {
        DispatchMode::Serial => 1,
        DispatchMode::Parallel => terms.max_parallel.max(1) as usize,
    }
}

pub fn running(ctx: &DecisionContext<'_>) -> Vec<Place> {
    let steps = ctx.live_jobs().filter_map(Memo::of).map(|memo| memo.step);
    steps.filter_map(|step| if let Step::Child(place) = step { Some(place) } else { None }).collect()
}
