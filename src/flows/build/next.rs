//! What a build loop does next.

use super::pace;
use super::{Build, COVERAGE, Round, conditions};
use crate::engine::{DecisionContext, Next, Status, commit};
use crate::format::job::{Gate, Job, Judging, Mark, Site, Work, role};
use crate::format::merge::Rights;
use crate::format::state::{Stage, State, Stopped};
use crate::format::text::count;
use crate::gates::Timing;

impl Build {
    /// Within an iteration: each role in turn, with the gates that it should see, and then the commit.
    pub(super) fn work(&self, round: &Round, ctx: &DecisionContext<'_>) -> Next {
        let roles = &ctx.requirements.roles;
        let nothing_planned = round.reached == Stage::Planner
            && round.played.last().is_some_and(|last| last == role::PLANNER)
            && ctx.snapshot.plan.tasks().next().is_none();
        if self.owed.is_some() || nothing_planned {
            return self.seal(ctx).into();
        }
        let next = roles.iter().rposition(|name| round.played.contains(name)).map_or(0, |last| last + 1);

        let Some((index, name)) =
            roles.iter().enumerate().skip(next).find(|(_, name)| !self.skips(name, ctx))
        else {
            return self.due_gate(Timing::AfterTester, ctx).unwrap_or_else(|| self.seal(ctx)).into();
        };
        let stage = stage_of(&roles[..=index]).max(round.reached);
        let gate = match stage {
            Stage::Tester => self.due_gate(Timing::AfterWork, ctx),
            Stage::Reviewer => self.due_gate(Timing::AfterTester, ctx),
            _ => None,
        };
        let is_too_early =
            ctx.is_lean() && round.played.iter().any(|it| it == role::IMPLEMENTER) && self.is_unfinished(ctx);
        match gate {
            Some(job) => job.into(),
            None if is_too_early => {
                self.due_gate(Timing::AfterWork, ctx).unwrap_or_else(|| self.seal(ctx)).into()
            }
            None => self.play(name, Mark::at(stage, self.iteration), ctx),
        }
    }

    /// A role's turn, once its context is digested and its children have run.
    fn play(&self, name: &str, mark: Mark, ctx: &DecisionContext<'_>) -> Next {
        self.long_context
            .next(name, &mark, ctx)
            .or_else(|| self.delegation.next(name, &mark, ctx))
            .unwrap_or_else(|| agent(name, mark, ctx).into())
    }

    /// Between iterations: the next step towards completion, or None if another iteration is needed.
    pub(super) fn finish(&self, ctx: &DecisionContext<'_>) -> Option<Next> {
        let (snapshot, settings) = (ctx.snapshot, &ctx.requirements.settings);
        let candidate = self.iteration > 0
            && self.owed.is_none()
            && conditions::tasks(ctx).met
            && (self.said_done().is_some_and(|standing| standing.basis.spec == ctx.basis.spec)
                || self.awaits_first_review(ctx));
        if candidate && let Some(job) = self.due_gate(Timing::AfterTester, ctx) {
            return Some(job.into());
        }
        let green = candidate && conditions::against_done(ctx).is_none();
        let second_look = || Some(agent(judge(ctx)?, Mark::at(Stage::Reviewer, self.iteration), ctx));
        // Only the code or the ticks changed since the `DONE`, so another review is enough.
        if green && self.done(ctx).is_none() && !self.reviewed_again {
            return Some(second_look()?.into());
        }
        // A failed turn still advances the stage, and only a commit turn leads out of a mid-iteration stage.
        let loop_state = &snapshot.loop_state;
        let is_midway = (Stage::Planner..Stage::Commit).contains(&loop_state.stage);
        let is_retried = loop_state.iteration > self.iteration && !(green && self.done(ctx).is_some());
        if self.unsealed || (is_midway && !is_retried) {
            return Some(self.seal(ctx).into());
        }
        if !green || self.done(ctx).is_none() {
            return None;
        }
        if settings.approval.is_required() && !self.is_approved(ctx) {
            return Some(Next::Wait(ctx.approval()));
        }
        // The reviewer says whether the work already does what a late note asks for.
        if snapshot.has_unread_notes() {
            return Some(second_look()?.into());
        }
        let (tasks, iterations) =
            (count(snapshot.plan.done_count(), "task"), count(self.iteration as usize, "iteration"));
        let work = if snapshot.plan.done_count() == 0 {
            format!("done in {iterations}")
        } else {
            format!("{tasks} done in {iterations}")
        };
        Some(Next::Complete(ctx.completion(&work, ctx.gate(Gate::Tests).is_some())))
    }

    pub(super) fn begin(&self, ctx: &DecisionContext<'_>) -> Next {
        let (id, settings) = (&ctx.snapshot.id, &ctx.requirements.settings);
        let unmet = || conditions::unmet(self, ctx);
        let cap = settings.max_iterations;
        if self.owed.is_none() && cap > 0 && self.iteration - self.counted_from >= cap {
            let used = count(cap as usize, "iteration");
            let hint = format!(
                "{} after {used}; raise `max_iterations`, or buy one more with `superloop reject {id} \"what to do\"`",
                unmet()
            );
            return Next::Wait(Status::new(State::Stopped(Stopped::MaxIterations), hint));
        }
        if let Some(limit) = pace::stuck_limit(ctx).filter(|limit| self.progress.streak >= *limit) {
            let cause =
                if ctx.has_role(role::IMPLEMENTER) { "" } else { "; its `roles` has no `implementer`" };
            let hint = format!(
                "no progress, as {limit} iterations ended alike: {}{cause}; edit its tasks or spec, or run `superloop note {id} \"...\"`",
                unmet()
            );
            return Next::stop_until_edited(Stopped::Stuck, hint);
        }
        if let Some(problem) = pace::dead_end(ctx) {
            return Next::Invalid(vec![problem]);
        }
        let roles = &ctx.requirements.roles;
        let first = roles.iter().position(|name| name != role::PLANNER || !self.skips(name, ctx));
        let so_far = roles.get(..=first.unwrap_or(0)).unwrap_or_default();
        let name = so_far.last().map_or(role::PLANNER, String::as_str);
        self.play(name, Mark::at(stage_of(so_far), self.iteration + 1), ctx)
    }

    fn due_gate(&self, reached: Timing, ctx: &DecisionContext<'_>) -> Option<Job> {
        let promised = ctx.snapshot.plan.open_tasks().next().is_none() || self.done(ctx).is_some();
        let ripe = |timing| match timing {
            Timing::OnPromise => promised,
            Timing::BeforeWork | Timing::Last => false,
            _ => timing <= reached,
        };
        let is_finished = reached == Timing::AfterTester && conditions::tasks(ctx).met;
        let last = if is_finished { ctx.last_gates() } else { Vec::new() };
        let mut active_gates =
            ctx.gates().into_iter().filter(|active| ripe(active.schedule.timing)).chain(last);
        let mark = || Mark::at(Stage::Gates, self.iteration);
        active_gates.find_map(|active| {
            active
                .due_or_unconfirmed(mark(), ctx)
                .or_else(|| self.doubts(&active, ctx).then(|| active.job(mark())))
        })
    }

    /// The commit turn, which closes the iteration if one is open.
    fn seal(&self, ctx: &DecisionContext<'_>) -> Job {
        let subject = format!("iteration {}", self.iteration);
        let conditions = conditions::all(self, ctx);
        let tests_pass =
            conditions.iter().any(|condition| condition.name == Gate::Tests.name() && condition.met);
        let mut job = commit::job(
            commit::Subject { what: &subject, topic: None },
            &conditions,
            tests_pass,
            Mark::at(Stage::Commit, self.iteration),
            ctx,
        );
        if self.round.is_some() && !commit::prepares(&job) {
            job.mark.memo = self.progress.milestone(ctx);
            job.refusal = self
                .done(ctx)
                .filter(|standing| !standing.by_person)
                .and_then(|_| conditions::against_done(ctx));
        }
        job
    }
}

/// The stage of the last role in `roles_so_far`. A custom role shares the stage of the roles before it.
fn stage_of(roles_so_far: &[String]) -> Stage {
    let own = |name: &String| match name.as_str() {
        role::IMPLEMENTER => Stage::Implementer,
        role::TESTER => Stage::Tester,
        role::REVIEWER => Stage::Reviewer,
        _ => Stage::Planner,
    };
    roles_so_far.iter().map(own).max().unwrap_or(Stage::Planner)
}

/// The role that gives the verdict: the reviewer, or the last role if there is no reviewer.
fn judge<'a>(ctx: &'a DecisionContext<'_>) -> Option<&'a str> {
    let roles = &ctx.requirements.roles;
    roles.iter().find(|name| *name == role::REVIEWER).or(roles.last()).map(String::as_str)
}

fn agent(name: &str, mark: Mark, ctx: &DecisionContext<'_>) -> Job {
    let mut assignment = ctx.assignment(name);
    match name {
        role::PLANNER => assignment.plan = Some(Rights::Everything),
        role::IMPLEMENTER => {
            (assignment.plan, assignment.site) = (Some(Rights::TicksAndAdditions), Site::Writing)
        }
        _ => {}
    }
    let judges = judge(ctx) == Some(name);
    if judges {
        assignment.judging =
            Some(Judging::Word { promise: ctx.requirements.settings.completion_promise.clone() });
        assignment.outputs.extend(commit::squash::is_on(ctx).then(|| commit::squash::FILE.into()));
    }
    // The proof runs before the reviewer, so it needs the implementer to name the tests.
    let is_proved = ctx.gate(Gate::Proof).is_some();
    let is_named = (is_proved || ctx.is_lean()) && ctx.flow().outputs().contains_key(COVERAGE);
    let has_tester = ctx.has_role(role::TESTER);
    let is_early = is_proved || (ctx.is_lean() && !has_tester);
    if name == role::TESTER || (name == role::IMPLEMENTER && is_early) || (judges && !has_tester && !is_named)
    {
        assignment.outputs.push(COVERAGE.into());
    }
    Job::new(name, mark, Work::Agent(assignment))
}
