//! Decides what a loop does next, from its files and the time. Earlier steps take priority over later ones.

use std::ops::ControlFlow::{self, Break, Continue};

use jiff::Timestamp;

use super::seen::{Fault, FaultKind, Seen};
use super::snapshot::{Live, Marker, TurnStatus};
use super::{DecisionContext, Next, Status, Until, admit, dependencies, handover, held, import};
use super::{commit, reset};
use crate::format::digest::Digest;
use crate::format::horizons;
use crate::format::job::{Completion, Entry, Job, Mark, Refusal, Work, role};
use crate::format::problem::Problem;
use crate::format::state::{Queued, Stage, State, Stopped, Waiting, name_of};
use crate::format::term::Term;
use crate::format::text::some_of;

/// The line of a `pause` marker that also ends the running turn.
pub const PAUSE_NOW: &str = "--now";
/// How the `pause` marker of a parked spec begins.
pub const PARKED: &str = "parked";
/// Starts the reason of a pause that lasts only as long as a command.
pub const BUSY: &str = "a command is at work on it; if that was killed, finish with";

#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    pub action: Action,
    /// Where the loop stands until the action is done.
    pub status: Status,
    /// Problems found while deciding, in addition to the snapshot's.
    pub problems: Vec<Problem>,
}

/// Turns are named by their numbers.
#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
pub enum Action {
    Nothing,
    /// Record these as turns, as far as the scheduler allows.
    Start(Vec<Job>),
    Spawn(u32),
    Stop(Vec<u32>),
    Reap(u32),
    Finalize(u32),
    /// Remove a marker that has nothing left to do.
    Consume(Marker),
    /// The workflow asked for a transition that its chart lacks.
    Refuse(Refusal),
}

type Step = ControlFlow<Decision>;

pub fn decide(ctx: &DecisionContext<'_>) -> Decision {
    let steps = || {
        ctx.stop_on_request()?;
        ctx.recover()?;
        ctx.interrupt()?;
        ctx.require_valid_files()?;
        ctx.record_hand_input()?;
        ctx.finalize_ended_turns()?;
        ctx.reset()?;
        ctx.obey_markers()?;
        ctx.obey_horizons()?;
        ctx.await_start()
    };
    let decision = import::first(steps().break_value().unwrap_or_else(|| ctx.advance()), ctx);
    // Delete an unused `start` marker, or it would restart the loop the next time that it stops.
    let spent = decision.action == Action::Nothing
        && !matches!(decision.status.state, State::Paused | State::Invalid(_));
    let waits_to_begin = matches!(decision.status.state, State::Queued(_));
    if spent && !waits_to_begin && ctx.has(Marker::Start) {
        return Decision { action: Action::Consume(Marker::Start), ..decision };
    }
    decision
}

impl Decision {
    /// The fault that keeps the loop from going on. Unless it is a panic, it counts only while the action is retried.
    pub fn fault<'s>(&self, seen: &'s Seen) -> Option<&'s Fault> {
        let is_trying = self.action != Action::Nothing && seen.queued.is_none();
        seen.fault.as_ref().filter(|fault| is_trying || fault.kind == Some(FaultKind::Panic))
    }

    /// The loop's status, allowing for a fault or a wait for the scheduler, and all the loop's problems.
    pub fn standing(&self, ctx: &DecisionContext<'_>, seen: &Seen) -> (Status, Vec<Problem>) {
        let pending = self.action != Action::Nothing;
        let fault = self.fault(seen);
        let status = match (fault, &seen.queued) {
            (Some(fault), _) if ctx.has(Marker::Cancel) && !ctx.has_running_turn() => {
                ctx.held_by(Marker::Cancel).until(fault.status.until)
            }
            (Some(fault), _) => fault.status.clone(),
            (None, Some(why)) if pending && !ctx.is_busy() => {
                Status { state: State::Queued(Queued::Slot), hint: why.clone(), ..self.status.clone() }
            }
            _ => self.status.clone(),
        };
        let found = ctx
            .snapshot
            .problems
            .iter()
            .chain(&self.problems)
            .chain(fault.and_then(|fault| fault.problem.as_ref()));
        (status, found.cloned().chain(super::advice::warnings(ctx)).collect())
    }
}

impl From<Status> for Decision {
    fn from(status: Status) -> Self {
        Self { action: Action::Nothing, status, problems: Vec::new() }
    }
}

impl DecisionContext<'_> {
    /// Whether the turns are to end now.
    pub fn must_stop(&self) -> bool {
        let pause = self.snapshot.markers.get(&Marker::Pause);
        self.outside.closing
            || self.has(Marker::Cancel)
            || matches!(reset::wanted(self.snapshot), Some((_, Ok(_))))
            || pause.is_some_and(|marker| marker.text.lines().any(|line| line.trim() == PAUSE_NOW))
    }

    pub fn has_running_turn(&self) -> bool {
        self.find(|live| live.status == TurnStatus::Running).is_some()
    }

    /// Whether a call has hung, and is not to be made again until the loop is resumed or the next daemon starts.
    pub fn avoids_hang(&self) -> bool {
        let has_hung = self.snapshot.seen.fault.as_ref().is_some_and(|it| it.kind == Some(FaultKind::Hang));
        has_hung && !self.is_busy() && (self.outside.closing || self.has(Marker::Cancel))
    }

    /// The first step, so that a later step that keeps failing cannot prevent a stop.
    fn stop_on_request(&self) -> Step {
        if self.must_stop() && self.has_running_turn() {
            let stoppable = [TurnStatus::Running, TurnStatus::Unstarted];
            let turns = self.snapshot.live.iter().filter(|live| stoppable.contains(&live.status));
            return Break(stopping(turns.map(|live| live.request.number).collect()));
        }
        if self.avoids_hang() { self.obey_markers() } else { Continue(()) }
    }

    /// Finishes what a dead daemon or keeper left half done.
    fn recover(&self) -> Step {
        if let Some(live) = self.find(|live| live.status == TurnStatus::Orphaned) {
            return Break(self.act(Action::Reap(live.request.number)));
        }
        match self.find(|live| live.status == TurnStatus::Journalled) {
            Some(live) => Break(self.act(Action::Finalize(live.request.number))),
            None => Continue(()),
        }
    }

    fn interrupt(&self) -> Step {
        let (snapshot, stop_all) = (self.snapshot, self.must_stop());
        let plans_old_spec = |live: &Live| {
            snapshot.loop_state.first_work.is_none()
                && live.request.job.role == role::PLANNER
                && snapshot.spec.saved.is_some()
                && live.request.basis.spec != self.basis.spec
        };
        let doomed =
            snapshot.live.iter().filter(|live| live.has_processes() && (stop_all || plans_old_spec(live)));
        let doomed: Vec<_> = doomed.map(|live| live.request.number).collect();
        if !doomed.is_empty() {
            return Break(stopping(doomed));
        }
        match self.find(|live| live.status == TurnStatus::Unstarted) {
            Some(live) => Break(self.act(Action::Spawn(live.request.number))),
            None => Continue(()),
        }
    }

    /// Waits while a file is invalid. An ended turn waits too, since its output cannot be merged into invalid files.
    fn require_valid_files(&self) -> Step {
        let Some(error) = self.snapshot.problems.iter().find(|problem| problem.is_error()) else {
            return Continue(());
        };
        if self.has(Marker::Cancel) {
            self.obey_markers()?;
        }
        self.await_moment(self.snapshot.seen.settled_at(&self.outside.machine))?;
        Break(Status::invalid(error).into())
    }

    fn record_hand_input(&self) -> Step {
        // Finalize a record that is under way first, or the same input would be recorded twice.
        if let Some(live) = self.find(|live| live.status == TurnStatus::Ended(None)) {
            return Break(self.act(Action::Finalize(live.request.number)));
        }
        let accepted = self.requirements.accepted(self.snapshot);
        // A merge is undone before the verdict that calls it off is recorded.
        let verdicts = if handover::is_called_off(self) {
            Vec::new()
        } else {
            held::unrecorded(self.snapshot).collect()
        };
        for file in verdicts {
            let term = Term::Judgement(file.stamp.digest.clone());
            if !self.requirements.held.contains(&term) || accepted.contains(&term) {
                let entry = Entry::Verdict { verdict: file.verdict.clone(), file: file.stamp.clone() };
                let refusal = self.flow().objects_to(&file.verdict, self);
                return Break(self.start(vec![Job { refusal, ..self.record(entry) }]));
            }
        }
        if !accepted.is_empty() {
            return Break(self.start(vec![self.record(Entry::Accept { terms: accepted })]));
        }
        if self.has(Marker::Accept) {
            return Break(self.act(Action::Consume(Marker::Accept)));
        }
        Continue(())
    }

    fn finalize_ended_turns(&self) -> Step {
        match self.find(|live| matches!(live.status, TurnStatus::Ended(_))) {
            Some(live) => Break(self.act(Action::Finalize(live.request.number))),
            None => Continue(()),
        }
    }

    /// Comes before the `pause` and `cancel` markers, since it calls no agent.
    fn reset(&self) -> Step {
        match reset::job(self) {
            Some(job) if job.refusal.is_some() || !self.is_busy() => {
                Break(self.start(vec![self.preparation(&job).unwrap_or(job)]))
            }
            _ => Continue(()),
        }
    }

    fn obey_markers(&self) -> Step {
        let marker = if self.has(Marker::Cancel) {
            Marker::Cancel
        } else if self.has(Marker::Pause) {
            Marker::Pause
        } else if self.outside.closing {
            return Break(Status::new(State::Queued(Queued::Slot), "the daemon is stopping").into());
        } else {
            return Continue(());
        };
        if self.is_busy() {
            return Break(Status::new(State::Running, "pauses when the running turn has finished").into());
        }
        Break(self.held_by(marker).into())
    }

    /// The status of a loop that has a `cancel` or `pause` marker.
    fn held_by(&self, marker: Marker) -> Status {
        let (id, path) = (&self.snapshot.id, self.snapshot.path(marker.name()));
        let text = self.snapshot.markers.get(&marker).map_or("", |file| &file.text);
        let reason = text.lines().map(str::trim).find(|line| !line.is_empty() && *line != PAUSE_NOW);
        let because = reason.map(|reason| format!("{reason}; ")).unwrap_or_default();
        let state = if marker == Marker::Cancel { State::Stopped(Stopped::Cancelled) } else { State::Paused };
        Status::new(state, format!("{because}run `superloop resume {id}`, or delete {path}"))
    }

    fn obey_horizons(&self) -> Step {
        let holder = self.snapshot.horizons.iter().find(|(_, status)| status.holds_loops());
        let (Some((id, status)), None) = (holder, &self.snapshot.loop_state.completion) else {
            return Continue(());
        };
        let why = format!("its horizon {id} is {}", name_of(status));
        Break(Decision::from(if self.is_busy() {
            Status::new(State::Running, format!("{why}, so it pauses when the running turn has finished"))
        } else {
            Status::new(State::Paused, format!("{why}; set that `status` to `active` in {}", horizons::FILE))
        }))
    }

    fn await_start(&self) -> Step {
        let snapshot = self.snapshot;
        let loop_state = &snapshot.loop_state;
        if self.is_busy() || loop_state.completion.is_some() {
            return Continue(());
        }
        if self.requirements.settings.draft && !loop_state.undrafted {
            if self.has(Marker::Start) {
                return Break(self.start(vec![self.record(Entry::Start)]));
            }
            let hint = format!("run `superloop start {}`, or remove `draft: true`", snapshot.id);
            return Break(Status::new(State::Queued(Queued::Draft), hint).into());
        }
        if loop_state.first_work.is_none() {
            self.await_quiet()?;
            match dependencies::check(self) {
                Ok(None) => {}
                Ok(Some(status)) => return Break(status.into()),
                Err(problem) => return Break(invalid(vec![problem])),
            }
        }
        Continue(())
    }

    fn advance(&self) -> Decision {
        let snapshot = self.snapshot;
        if let Some(marker) = handover::proposal::spent_marker(self) {
            return self.act(Action::Consume(marker));
        }
        let next = match &snapshot.loop_state.completion {
            Some(completion) => handover::next(self, completion),
            None if self.has(Marker::Merge) => return self.act(Action::Consume(Marker::Merge)),
            None => handover::sync::next(self).unwrap_or_else(|| self.flow().next(self)),
        };
        // Tasks that changed since the last turn may be half saved.
        let retasked = snapshot.loop_state.taken > 0 && snapshot.loop_state.basis.tasks != self.basis.tasks;
        if retasked && let Break(wait) = self.await_moment(snapshot.seen.settled_at(&self.outside.machine)) {
            return wait;
        }
        match next {
            Next::Run(jobs) => self.run(jobs),
            Next::Invalid(problems) => invalid(problems),
            Next::Wait(Status { until: until @ Until::Time(_), .. }) if self.is_busy() => {
                self.running().until(until).into()
            }
            _ if self.is_busy() => self.running().into(),
            Next::Wait(status) => self.status(status),
            Next::Complete(completion) => self.complete(completion),
        }
    }

    fn complete(&self, completion: Completion) -> Decision {
        if !self.requirements.held.is_empty() {
            return self.status(self.holding());
        }
        if let Some(job) = commit::squash::job(self) {
            return self.run(vec![job]);
        }
        let mark = Mark::at(Stage::Complete, self.snapshot.loop_state.iteration);
        self.run(vec![Job::new("complete", mark, Work::Record { entry: Entry::Complete(completion) })])
    }

    fn holding(&self) -> Status {
        let id = &self.snapshot.id;
        let (findings, changes): (Vec<_>, Vec<_>) =
            self.requirements.held.iter().partition(|term| term.is_finding());
        let changed = (!changes.is_empty()).then(|| format!("changed during an agent's turn: {}; if that was you, run `superloop accept {id}`, otherwise put it back", some_of(&changes, 3)));
        let found = (!findings.is_empty()).then(|| format!("the proof holds {}; read `superloop receipt {id}`, then run `superloop accept {id}` or `superloop reject {id} \"why\"`", some_of(&findings, 3)));
        let hint = changed.into_iter().chain(found).collect::<Vec<_>>().join(". Also ");
        Status::new(State::Waiting(Waiting::Held), hint)
    }

    fn run(&self, jobs: Vec<Job>) -> Decision {
        let snapshot = self.snapshot;
        let mut jobs = match self.with_early_gate(jobs) {
            Ok(jobs) => jobs,
            Err(_) if self.is_busy() => return self.running().into(),
            Err(status) => return self.status(status),
        };
        let seats: Vec<_> = jobs.iter().map(Job::seat).collect();
        // A hand edit can change what is wanted while a turn runs. That turn finishes first.
        let joins = |job: &Job, running: &Job| {
            job.seat() != running.seat()
                && (seats.contains(&running.seat()) || job.is_independent_of(running))
        };
        jobs.retain(|job| self.live_jobs().all(|running| joins(job, running)));
        if let Some(refusal) = jobs.iter().find_map(|job| self.off_chart(job)) {
            let status =
                Status::new(State::Stopped(Stopped::Stuck), format!("{}; {}", refusal.reason, refusal.hint));
            return Decision { action: Action::Refuse(refusal), ..status.into() };
        }
        if let Some(chore) = jobs.first().and_then(|job| self.preparation(job)) {
            jobs = if self.is_busy() { Vec::new() } else { vec![chore] };
        }
        // A seat that asked a question goes first, so that it gets the note with the answer.
        jobs.sort_by_key(|job| !snapshot.loop_state.has_asked(&job.seat()));
        if !self.is_busy()
            && jobs.first().is_some_and(|job| snapshot.loop_state.has_asked(&job.seat()))
            && snapshot.notes().next().is_some()
            && let Break(wait) = self.await_quiet()
        {
            return wait;
        }
        let (mut admitted, mut statuses) = (Vec::new(), Vec::new());
        for job in jobs {
            match admit::admit(job, self) {
                Ok(job) if admitted.contains(&job) => {}
                Ok(job) => admitted.push(job),
                Err(status) => statuses.push(status),
            }
        }
        let soonest = |status: &Status| if let Until::Time(at) = status.until { at } else { Timestamp::MAX };
        match statuses.into_iter().min_by_key(soonest) {
            _ if !admitted.is_empty() => self.start(admitted),
            Some(status) if !self.is_busy() => self.status(status),
            Some(Status { until: until @ Until::Time(_), .. }) => self.running().until(until).into(),
            _ => self.running().into(),
        }
    }

    fn off_chart(&self, job: &Job) -> Option<Refusal> {
        let (from, to) = (self.live_stage().unwrap_or(self.snapshot.loop_state.stage), job.mark.stage?);
        (!self.chart().allows(from, to)).then(|| Refusal {
            reason: format!("the {} workflow may not go from {from} to {to}", self.snapshot.workflow()),
            hint: "this is a fault in Superloop; please report it with the loop's events.jsonl".into(),
        })
    }

    fn status(&self, status: Status) -> Decision {
        let loop_state = &self.snapshot.loop_state;
        if status.state == State::Waiting(Waiting::Approval) && !self.requirements.held.is_empty() {
            return self.holding().into();
        }
        let status = match status.state {
            State::Stopped(_) if !self.requirements.held.is_empty() => {
                Status { hint: format!("{}. Also {}", status.hint, self.holding().hint), ..status }
            }
            _ => status,
        };
        if status.until != Until::Edited {
            return status.into();
        }
        let notes: Vec<_> = self.snapshot.notes().collect();
        let (noted, notes) = (!notes.is_empty(), Digest::of_value(&notes));
        if !(self.was_edited() || (noted && notes != loop_state.releasing_notes) || self.has(Marker::Start)) {
            return status.into();
        }
        self.await_quiet()
            .break_value()
            .unwrap_or_else(|| self.start(vec![self.record(Entry::Release { notes })]))
    }

    /// Keeps an idle loop from waking on a spec or note that is still being typed.
    fn await_quiet(&self) -> Step {
        if self.outside.attended || self.has(Marker::Start) {
            return Continue(());
        }
        self.await_moment(self.snapshot.seen.quiet_at(&self.outside.machine))
    }

    fn await_moment(&self, moment: Option<Timestamp>) -> Step {
        let Some(moment) = moment.filter(|moment| *moment > self.now) else { return Continue(()) };
        let seconds = moment.duration_since(self.now).as_secs_f64().ceil();
        let hint = format!(
            "goes on in {seconds} s unless its files change again; `superloop start {}` skips the wait",
            self.snapshot.id
        );
        let status =
            if self.is_busy() { self.running() } else { Status::new(State::Queued(Queued::Typing), hint) };
        Break(status.until(Until::Time(moment)).into())
    }

    fn start(&self, jobs: Vec<Job>) -> Decision {
        let stage = if !self.is_busy() { jobs.first().and_then(|job| job.mark.stage) } else { None };
        let mut decision = self.act(Action::Start(jobs));
        decision.status.stage = stage.or(decision.status.stage);
        decision
    }

    fn act(&self, action: Action) -> Decision {
        Decision { action, ..self.running().into() }
    }

    fn running(&self) -> Status {
        let working: Vec<_> = self.live_jobs().map(Job::seat).collect();
        let hint = match working.as_slice() {
            [] => "between two turns".to_owned(),
            seats => {
                format!("{} at work; `superloop logs -f {}` follows it", some_of(seats, 4), self.snapshot.id)
            }
        };
        Status { stage: self.live_stage(), ..Status::new(State::Running, hint) }
    }

    fn live_stage(&self) -> Option<Stage> {
        self.live_jobs().rev().find_map(|job| job.mark.stage)
    }

    fn find(&self, wanted: impl Fn(&Live) -> bool) -> Option<&Live> {
        self.snapshot.live.iter().find(|live| wanted(live))
    }
}

fn stopping(turns: Vec<u32>) -> Decision {
    Decision { action: Action::Stop(turns), ..Status::new(State::Running, "stopping the turn").into() }
}

fn invalid(problems: Vec<Problem>) -> Decision {
    let status =
        problems.first().map_or_else(|| Status::new(State::Invalid(String::new()), ""), Status::invalid);
    Decision { problems, ..status.into() }
}
