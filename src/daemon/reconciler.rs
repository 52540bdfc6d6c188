//! The cycle, for one loop: read, decide, record, act, until there is nothing more to do now.

use std::sync::Arc;

use anyhow::Result;
use jiff::SignedDuration;

use super::act::{Executor, WorkspaceCache};
use super::derived_writer::DerivedWriter;
use super::log::Log;
use super::pass::{Cause, Cycle, Pass, Report};
use super::{fault, notice, welcome};
use crate::compat::tally;
use crate::disk::Disk;
use crate::engine::loop_state::LoopState;
use crate::engine::schedule::{Bid, Share, Slot};
use crate::engine::seen::{Fault, Seen};
use crate::engine::snapshot::{Marker, Peer, TurnStatus};
use crate::engine::{Action, DecisionContext, Status, Until, decide, events};
use crate::format::problem::Problem;
use crate::format::state::{Queued, State, Stopped, Waiting};
use crate::git::Calls;
use crate::query::derived_input::DerivedInput;
use crate::store::history::History;
use crate::store::{Folder, Stamp};
use crate::world::World;

/// After this many steps, other loops and signals get their turn.
const STEPS: usize = 64;

/// How long a folder that is being deleted has to stay as it is.
const DELETION_SETTLES: SignedDuration = SignedDuration::from_millis(500);
/// Up to this many turns, an idle loop's history is cheaper to read again than to keep.
const SHORT_HISTORY: u32 = 200;

/// What the daemon keeps of a loop between two passes. All of it can be read again from the files.
#[derive(Default)]
pub struct Reconciler {
    history: Option<Box<History>>,
    /// `seen` as it was last saved to disk.
    saved: Option<Seen>,
    seen: Seen,
    derived_writer: DerivedWriter,
    /// This daemon has told the log where the loop stands.
    has_told: bool,
    /// Set if, until one of its files changes, another pass would do nothing.
    stamp: Option<Stamp>,
    /// How many turns the last snapshot had finished.
    taken: u32,
    /// Finished turns have vanished, so somebody may be deleting the loop's folder.
    is_being_deleted: bool,
    workspace_cache: WorkspaceCache,
    log: Log,
}

enum Step {
    Again,
    Wait,
}

impl Reconciler {
    pub fn is_current(&self, disk: &dyn Disk) -> bool {
        self.stamp.as_ref().is_some_and(|stamp| stamp.holds(disk))
    }

    pub fn run(&mut self, pass: &Pass, world: &World) -> (Report, Arc<LoopState>) {
        let _span = tracing::info_span!("loop", id = pass.id).entered();
        let folder = world.store.folder(&pass.id);
        if self.saved.is_none() && self.seen == Seen::default() {
            self.saved = folder.seen();
            self.seen = self.saved.clone().unwrap_or_default();
        }
        let mut history = self.history.take().unwrap_or_else(|| Box::new(History::verified(&folder)));
        let mut slots =
            if let Some(Share::Granted(slots)) = &pass.share { Some(slots.clone()) } else { None };
        let (mut steps, mut stopping) = (0, Vec::new());
        let (report, loop_state) = loop {
            let read_at = world.now();
            let mut snapshot =
                folder.snapshot(&pass.source, &mut history, &*world.git, &*world.keepers, read_at);
            let now = world.now();
            self.seen = self.seen.follow(&snapshot, &pass.outside.machine, now);
            snapshot.seen = self.seen.clone();
            self.workspace_cache.fill_in(&mut snapshot, &*world.git);
            let ctx = DecisionContext::new(&snapshot, &pass.outside, now);
            let decision = decide(&ctx);
            tracing::debug!(state = %decision.status.state, action = <&str>::from(&decision.action), "decided");
            let loop_state = Arc::clone(&snapshot.loop_state);
            pass.progress.note(Peer::of(&snapshot, &decision.status.state), Arc::clone(&loop_state));
            steps += 1;
            let cycle = Cycle { pass, world, folder: &folder, ctx: &ctx, decision: &decision, read_at };
            self.track_deletion(&cycle);
            if self.is_being_deleted {
                self.stamp = None;
                let (report, wake_at) =
                    (Report::of(&cycle, decision.status.clone()), now.checked_add(DELETION_SETTLES).ok());
                return (Report { wake_at, is_void: true, ..report }, loop_state);
            }
            let step = if pass.idle || snapshot.is_unborn() {
                Ok(Step::Wait)
            } else if steps > STEPS {
                break (Report { wake_at: Some(now), ..self.conclude(&cycle, None) }, loop_state);
            } else {
                self.step(&cycle, &mut history, &mut slots, &mut stopping)
            };
            match step {
                Ok(Step::Again) => self.log.flush(&folder, history.began_at(), now),
                Ok(Step::Wait) => break (self.conclude(&cycle, None), loop_state),
                Err(error) => break (self.conclude(&cycle, Some(error)), loop_state),
            }
        };
        if let Err(error) = self.save(&folder, &mut history, pass) {
            tracing::warn!(loop_id = pass.id, "{error:#}");
            self.stamp = None;
        }
        self.history = (self.stamp.is_none() || history.last > SHORT_HISTORY).then_some(history);
        (report, loop_state)
    }

    /// Resets after a pass has panicked. Drops cached state and makes no decision, since either may be the cause.
    pub fn recover(&mut self, pass: &Pass, world: &World, fault: Fault) -> (Report, Arc<LoopState>) {
        let folder = world.store.folder(&pass.id);
        let (mut report, loop_state) = pass.progress.report(&pass.id, &fault);
        *self =
            Self { seen: Seen { fault: Some(fault), ..std::mem::take(&mut self.seen) }, ..Self::default() };
        if let Err(error) = folder.save_seen(&self.seen) {
            tracing::warn!(loop_id = pass.id, "{error:#}");
        }
        let is_cancelled = folder.holds(Marker::Cancel.name());
        for (_, name) in folder.turn_names().unwrap_or_default() {
            let turn = folder.turn_path(&name);
            if world.keepers.is_alive(&turn) {
                let must_stop = !pass.idle && (pass.outside.closing || is_cancelled);
                report.busy |= !must_stop || world.keepers.stop(&turn).is_ok();
            }
        }
        if is_cancelled {
            report.status.state = State::Stopped(Stopped::Cancelled);
        }
        report.places = folder.edited_folders().into();
        (report, loop_state)
    }

    /// Forces `seen` to be saved again, because the controller has overwritten its file.
    pub fn doubt_saved(&mut self) {
        self.saved = None;
    }

    /// Detects that the folder is being deleted. Until that ends, its files mislead and a write would get in the way.
    fn track_deletion(&mut self, Cycle { folder, ctx, .. }: &Cycle<'_>) {
        let snapshot = ctx.snapshot;
        if snapshot.loop_state.taken < self.taken {
            (self.is_being_deleted, self.seen.welcomed) = (true, false);
        }
        self.taken = snapshot.loop_state.taken;
        let has_settled = || folder.stamp(snapshot, ctx.now - DELETION_SETTLES).is_some();
        self.is_being_deleted = self.is_being_deleted && !has_settled();
    }

    fn step(
        &mut self,
        cycle: &Cycle<'_>,
        history: &mut History,
        slots: &mut Option<Vec<Slot>>,
        stopping: &mut Vec<u32>,
    ) -> Result<Step> {
        let Cycle { world, folder, ctx, decision, .. } = *cycle;
        // Ending processes must not depend on git, or on room to write.
        if !matches!(decision.action, Action::Stop(_) | Action::Reap(_)) && !ctx.avoids_hang() {
            Calls::check()?;
            if welcome::is_due(cycle, self.seen.welcomed) {
                return self.welcome(cycle).map(|()| Step::Again);
            }
            self.notice_edits(cycle)?;
        }
        let mut executor = Executor {
            world,
            folder,
            ctx,
            history,
            workspace_cache: &mut self.workspace_cache,
            log: &mut self.log,
        };
        match &decision.action {
            Action::Nothing => return Ok(Step::Wait),
            Action::Refuse(refusal) => {
                let news = self.seen.told.state.as_ref() != Some(&decision.status.state);
                self.log.add(ctx.snapshot.loop_state.iteration, news.then(|| events::refused(refusal)));
                return Ok(Step::Wait);
            }
            Action::Start(jobs) => {
                let Some(job) = jobs.first() else { return Ok(Step::Wait) };
                let slot = Slot::of(job);
                let granted = slots.as_ref().is_some_and(|slots| slot == Slot::Free || slots.contains(&slot));
                if !granted && Bid::of(ctx, decision).is_needed_for(job) {
                    return Ok(Step::Wait);
                }
                if executor.start(job.clone())?
                    && let Some(slots) = slots
                    && let Some(used) = slots.iter().position(|it| *it == slot)
                {
                    slots.remove(used);
                }
            }
            Action::Spawn(number) => {
                let request = &executor.live(*number)?.request;
                // A keeper goes by the stored paths, which are another checkout's after a rename or a copy.
                let has_moved = folder.request(&request.folder())?.git_state != request.git_state;
                if has_moved { executor.stop(request)? } else { executor.respawn(request)? }
            }
            Action::Stop(numbers) if numbers.iter().all(|number| stopping.contains(number)) => {
                return Ok(Step::Wait);
            }
            Action::Stop(numbers) => {
                stopping.extend(numbers);
                let each: Vec<_> =
                    numbers.iter().map(|number| executor.stop(&executor.live(*number)?.request)).collect();
                each.into_iter().collect::<Result<()>>()?;
            }
            Action::Reap(number) => {
                let request = &executor.live(*number)?.request;
                // Its keeper may be alive, waiting for room to write.
                if ctx.must_stop() {
                    executor.stop(request)?;
                }
                executor.reap(request)?;
            }
            Action::Finalize(number) => {
                let files = executor.finalize(executor.live(*number)?)?;
                notice::remember_plan(&mut self.seen.told, files, folder)?;
                // The daemon's own writes need no settling.
                if let Some(sighting) = &mut self.seen.plan {
                    sighting.digest = Some(self.seen.told.plan.clone());
                }
            }
            Action::Consume(marker) => folder.remove_marker(*marker)?,
        }
        (self.seen.fault, self.seen.queued) = (None, None);
        Ok(Step::Again)
    }

    fn welcome(&mut self, cycle: &Cycle<'_>) -> Result<()> {
        // Delete `seen` first, so that a crash cannot leave the folder made and the spec not parked.
        cycle.folder.forget_seen()?;
        (self.saved, self.seen.told) = (None, Default::default());
        welcome::give(cycle)?;
        self.seen.welcomed = true;
        Ok(())
    }

    /// Logs hand edits once they have settled, or at once if the loop is about to act on them.
    fn notice_edits(&mut self, Cycle { folder, ctx, decision, .. }: &Cycle<'_>) -> Result<()> {
        let snapshot = ctx.snapshot;
        let settled = snapshot.seen.settled_at(&ctx.outside.machine).is_none_or(|at| at <= ctx.now);
        let replaying = snapshot.live.iter().any(|live| live.status == TurnStatus::Journalled);
        if snapshot.is_valid()
            && !replaying
            && (settled || matches!(decision.action, Action::Finalize(_) | Action::Start(_)))
        {
            self.log
                .add(snapshot.loop_state.iteration, notice::hand_edits(&mut self.seen.told, ctx, folder)?);
            self.log.add(snapshot.loop_state.iteration, notice::advice(&mut self.seen.told, ctx));
        }
        Ok(())
    }

    fn conclude(&mut self, cycle: &Cycle<'_>, error: Option<anyhow::Error>) -> Report {
        let Cycle { pass, world, folder, ctx, decision, read_at } = *cycle;
        let (snapshot, now) = (ctx.snapshot, ctx.now);
        let mut bid = Bid::of(ctx, decision);
        let waits_for_slot = error.is_none() && matches!(decision.action, Action::Start(_));
        if !waits_for_slot {
            self.seen.queued = None;
        } else if let Some(Share::Refused(why)) = &pass.share {
            self.seen.queued = Some(why.clone());
        }
        self.seen.fault = match error {
            Some(error) => {
                bid.wants.clear();
                Some(fault::fault(folder.id, error, self.seen.fault.as_ref(), now))
            }
            None if waits_for_slot || ctx.avoids_hang() => self.seen.fault.take(),
            None => None,
        };
        if !waits_for_slot || self.seen.queued.is_some() {
            self.workspace_cache.surveyed_at = None;
        }
        let (status, problems) = decision.standing(ctx, &self.seen);
        let has_fault = decision.fault(&self.seen).is_some();
        let cause = cause_of(ctx, &status.state, has_fault);
        // A turn that can be neither started nor reaped must not keep the loop busy.
        let gives_up = has_fault && (pass.outside.closing || !status.state.is_active());
        let busy = if gives_up { ctx.has_running_turn() } else { ctx.is_busy() };
        let report =
            Report { bid, busy, cause, queued: self.seen.queued.clone(), ..Report::of(cycle, status) };
        let (status, mut put_off) = (&report.status, None);
        if !pass.idle && !report.is_void {
            self.tell_standing(cycle, status, &problems);
            let input = DerivedInput { world, folder, ctx, status, problems: &problems };
            put_off = self.derived_writer.attend(&input);
        }
        let due = if let Until::Time(at) = status.until { Some(at) } else { None };
        let settling = snapshot.seen.settled_at(&pass.outside.machine);
        let wake_at = [due, settling, put_off].into_iter().flatten().filter(|at| *at > now).min();
        // An invalid loop gets no stamp: the cause, such as a missing program, can lie outside its files.
        let sleeps = decision.action == Action::Nothing
            && snapshot.live.is_empty()
            && wake_at.is_none()
            && !matches!(status.state, State::Invalid(_));
        self.stamp = (sleeps && self.log.is_flushed()).then(|| folder.stamp(snapshot, read_at)).flatten();
        Report { wake_at, ..report }
    }

    fn tell_standing(
        &mut self,
        Cycle { folder, ctx, .. }: &Cycle<'_>,
        status: &Status,
        problems: &[Problem],
    ) {
        let (snapshot, told) = (ctx.snapshot, &mut self.seen.told);
        if !self.has_told && told.state.as_ref() == Some(&status.state) {
            self.log.add(snapshot.loop_state.iteration, tally::found_waiting(status));
        }
        self.has_told = true;
        if status.state != State::Queued(Queued::Typing) {
            self.log.add(snapshot.loop_state.iteration, notice::standing(told, status, problems));
        }
        self.log.flush(folder, snapshot.began_at(), ctx.now);
    }

    fn save(&mut self, folder: &Folder<'_>, history: &mut History, pass: &Pass) -> Result<()> {
        if pass.idle {
            return Ok(());
        }
        if self.saved.as_ref() != Some(&self.seen) {
            folder.save_seen(&self.seen)?;
            self.saved = Some(self.seen.clone());
        }
        self.derived_writer.checkpoint(history, folder)
    }
}

fn cause_of(ctx: &DecisionContext<'_>, state: &State, has_fault: bool) -> Cause {
    match state {
        State::Stopped(Stopped::Stuck) if has_fault => Cause::Fault,
        State::Waiting(Waiting::Login) => {
            let runners = ctx.possible_runners();
            let hold = ctx.logins(&runners).and_then(|logins| logins.occasion(&runners, ctx.now));
            hold.map_or(Cause::Own, Cause::Login)
        }
        _ => Cause::Own,
    }
}
