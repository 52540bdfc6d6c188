//! The cycle, for one loop: read, decide, record, act, until there is nothing more to do now.

use std::sync::Arc;

use anyhow::Result;
use jiff::SignedDuration;

use super::act::{Actor, Footing};
use super::log::Log;
use super::paperwork::Paperwork;
use super::pass::{Cause, Pass, Report, Visit};
use super::{fault, notice, welcome};
use crate::compat::tally;
use crate::disk::Disk;
use crate::engine::memory::Memory;
use crate::engine::schedule::{Bid, Share, Slot};
use crate::engine::seen::{Fault, Seen};
use crate::engine::snapshot::{Marker, Peer, Stands};
use crate::engine::{Action, Rest, Situation, Until, decide, events};
use crate::format::plan::TASKS;
use crate::format::problem::Problem;
use crate::format::state::{Queued, State, Stopped, Waiting};
use crate::git::Calls;
use crate::query::scene::Scene;
use crate::store::folder::INBOX;
use crate::store::history::History;
use crate::store::{Folder, Stamp};
use crate::world::World;

/// After this many steps, other loops and signals get their turn.
const STEPS: usize = 64;

/// How long a folder that is being deleted has to stay as it is.
const DUST_SETTLES: SignedDuration = SignedDuration::from_millis(500);
/// Up to this many turns, a resting loop's history is cheaper to read again than to keep.
const SHORT_HISTORY: u32 = 200;

/// What the daemon keeps of a loop between two passes. All of it can be read again from the files.
#[derive(Default)]
pub struct Steward {
    history: Option<Box<History>>,
    /// As it is on disk.
    saved: Option<Seen>,
    seen: Seen,
    paperwork: Paperwork,
    /// This daemon has told the log where the loop stands.
    has_told: bool,
    /// Set if, until one of its files changes, another pass would do nothing.
    stamp: Option<Stamp>,
    /// How many turns the last snapshot had finished.
    taken: u32,
    /// Some have vanished, so somebody may be deleting the loop's folder.
    crumbling: bool,
    footing: Footing,
    log: Log,
}

enum Step {
    Again,
    Rest,
}

impl Steward {
    pub fn is_current(&self, disk: &dyn Disk) -> bool {
        self.stamp.as_ref().is_some_and(|stamp| stamp.holds(disk))
    }

    pub fn run(&mut self, pass: &Pass, world: &World) -> (Report, Arc<Memory>) {
        let folder = world.store.folder(&pass.id);
        if self.saved.is_none() && self.seen == Seen::default() {
            self.saved = folder.seen();
            self.seen = self.saved.clone().unwrap_or_default();
        }
        let mut history = self.history.take().unwrap_or_else(|| Box::new(History::verified(&folder)));
        let mut slots =
            if let Some(Share::Granted(slots)) = &pass.share { Some(slots.clone()) } else { None };
        let (mut steps, mut stopping) = (0, Vec::new());
        let (report, memory) = loop {
            let read_at = world.now();
            let mut snapshot = folder.snapshot(&pass.source, &mut history, world, read_at);
            let now = world.now();
            self.seen = self.seen.follow(&snapshot, &pass.outside.machine, now);
            snapshot.seen = self.seen.clone();
            self.footing.lend(&mut snapshot, &*world.git);
            let situation = Situation::new(&snapshot, &pass.outside, now);
            let decision = decide(&situation);
            let memory = Arc::clone(&snapshot.memory);
            pass.progress.note(Peer::of(&snapshot, &decision.rest.state), Arc::clone(&memory));
            steps += 1;
            let visit =
                Visit { pass, world, folder: &folder, situation: &situation, decision: &decision, read_at };
            self.track_deletion(&visit);
            if self.crumbling {
                self.stamp = None;
                let (report, wake_at) =
                    (Report::of(&visit, decision.rest.clone()), now.checked_add(DUST_SETTLES).ok());
                return (Report { wake_at, is_void: true, ..report }, memory);
            }
            let step = if pass.idle || snapshot.is_unborn() {
                Ok(Step::Rest)
            } else if steps > STEPS {
                break (Report { wake_at: Some(now), ..self.conclude(&visit, None) }, memory);
            } else {
                self.step(&visit, &mut history, &mut slots, &mut stopping)
            };
            match step {
                Ok(Step::Again) => self.log.flush(&folder, history.began_at(), now),
                Ok(Step::Rest) => break (self.conclude(&visit, None), memory),
                Err(error) => break (self.conclude(&visit, Some(error)), memory),
            }
        };
        if let Err(error) = self.save(&folder, &mut history, pass) {
            tracing::warn!(loop_id = pass.id, "{error:#}");
            self.stamp = None;
        }
        self.history = (self.stamp.is_none() || history.last > SHORT_HISTORY).then_some(history);
        (report, memory)
    }

    /// After a pass has panicked. It trusts nothing that was kept, and decides nothing, since that may be what failed.
    pub fn recover(&mut self, pass: &Pass, world: &World, fault: Fault) -> (Report, Arc<Memory>) {
        let folder = world.store.folder(&pass.id);
        let (mut report, memory) = pass.progress.report(&pass.id, &fault);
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
            report.rest.state = State::Stopped(Stopped::Cancelled);
        }
        report.places = [folder.path.clone(), folder.path.join(INBOX), folder.path.join(TASKS)].into();
        (report, memory)
    }

    /// Somebody else has written what was last seen.
    pub fn doubt_saved(&mut self) {
        self.saved = None;
    }

    /// Until the deleting has ended, what is left says nothing, and a write would be in the way.
    fn track_deletion(&mut self, Visit { folder, situation, .. }: &Visit<'_>) {
        let snapshot = situation.snapshot;
        if snapshot.memory.taken < self.taken {
            (self.crumbling, self.seen.welcomed) = (true, false);
        }
        self.taken = snapshot.memory.taken;
        let has_settled = || folder.stamp(snapshot, situation.now - DUST_SETTLES).is_some();
        self.crumbling = self.crumbling && !has_settled();
    }

    fn step(
        &mut self,
        visit: &Visit<'_>,
        history: &mut History,
        slots: &mut Option<Vec<Slot>>,
        stopping: &mut Vec<u32>,
    ) -> Result<Step> {
        let Visit { world, folder, situation, decision, .. } = *visit;
        // Ending processes must not depend on git, or on room to write.
        if !matches!(decision.action, Action::Stop(_) | Action::Bury(_)) && !situation.avoids_hang() {
            Calls::check()?;
            if welcome::is_due(visit, self.seen.welcomed) {
                return self.welcome(visit).map(|()| Step::Again);
            }
            self.notice_edits(visit)?;
        }
        let mut actor =
            Actor { world, folder, situation, history, footing: &mut self.footing, log: &mut self.log };
        match &decision.action {
            Action::Nothing => return Ok(Step::Rest),
            Action::Refuse(refusal) => {
                let news = self.seen.told.state.as_ref() != Some(&decision.rest.state);
                self.log.add(situation.snapshot.memory.iteration, news.then(|| events::refused(refusal)));
                return Ok(Step::Rest);
            }
            Action::Start(jobs) => {
                let Some(job) = jobs.first() else { return Ok(Step::Rest) };
                let slot = Slot::of(job);
                let granted = slots.as_ref().is_some_and(|slots| slot == Slot::Free || slots.contains(&slot));
                if !granted && Bid::of(situation, decision).is_needed_for(job) {
                    return Ok(Step::Rest);
                }
                if actor.start(job.clone())?
                    && let Some(slots) = slots
                    && let Some(used) = slots.iter().position(|it| *it == slot)
                {
                    slots.remove(used);
                }
            }
            Action::Spawn(number) => {
                let request = &actor.live(*number)?.request;
                // A keeper goes by the stored paths, which are another checkout's after a rename or a copy.
                let has_moved = folder.request(&request.folder())?.ground != request.ground;
                if has_moved { actor.stop(request)? } else { actor.respawn(request)? }
            }
            Action::Stop(numbers) if numbers.iter().all(|number| stopping.contains(number)) => {
                return Ok(Step::Rest);
            }
            Action::Stop(numbers) => {
                stopping.extend(numbers);
                let each: Vec<_> =
                    numbers.iter().map(|number| actor.stop(&actor.live(*number)?.request)).collect();
                each.into_iter().collect::<Result<()>>()?;
            }
            Action::Bury(number) => {
                let request = &actor.live(*number)?.request;
                // Its keeper may be alive, waiting for room to write.
                if situation.must_stop() {
                    actor.stop(request)?;
                }
                actor.bury(request)?;
            }
            Action::TakeUp(number) => {
                let files = actor.take_up(actor.live(*number)?)?;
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

    fn welcome(&mut self, visit: &Visit<'_>) -> Result<()> {
        // Forgotten first, so that a crash cannot leave the folder made and the spec not parked.
        visit.folder.forget_seen()?;
        (self.saved, self.seen.told) = (None, Default::default());
        welcome::give(visit)?;
        self.seen.welcomed = true;
        Ok(())
    }

    /// Waits for a save to end, unless the loop is about to act on it.
    fn notice_edits(&mut self, Visit { folder, situation, decision, .. }: &Visit<'_>) -> Result<()> {
        let snapshot = situation.snapshot;
        let settled =
            snapshot.seen.settled_at(&situation.outside.machine).is_none_or(|at| at <= situation.now);
        let replaying = snapshot.live.iter().any(|live| live.stands == Stands::Journalled);
        if snapshot.is_valid()
            && !replaying
            && (settled || matches!(decision.action, Action::TakeUp(_) | Action::Start(_)))
        {
            self.log
                .add(snapshot.memory.iteration, notice::hand_edits(&mut self.seen.told, situation, folder)?);
            self.log.add(snapshot.memory.iteration, notice::advice(&mut self.seen.told, situation));
        }
        Ok(())
    }

    fn conclude(&mut self, visit: &Visit<'_>, error: Option<anyhow::Error>) -> Report {
        let Visit { pass, world, folder, situation, decision, read_at } = *visit;
        let (snapshot, now) = (situation.snapshot, situation.now);
        let mut bid = Bid::of(situation, decision);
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
            None if waits_for_slot || situation.avoids_hang() => self.seen.fault.take(),
            None => None,
        };
        if !waits_for_slot || self.seen.queued.is_some() {
            self.footing.surveyed_at = None;
        }
        let (rest, problems) = decision.standing(situation, &self.seen);
        let has_fault = decision.fault(&self.seen).is_some();
        let cause = cause_of(situation, &rest.state, has_fault);
        // Nobody waits for a turn that can be neither started nor buried.
        let gives_up = has_fault && (pass.outside.closing || !rest.state.is_active());
        let busy = if gives_up { situation.has_running_turn() } else { situation.is_busy() };
        let report = Report { bid, busy, cause, queued: self.seen.queued.clone(), ..Report::of(visit, rest) };
        let (rest, mut put_off) = (&report.rest, None);
        if !pass.idle && !report.is_void {
            self.tell_standing(visit, rest, &problems);
            let scene = Scene { world, folder, situation, rest, problems: &problems };
            put_off = self.paperwork.attend(&scene);
        }
        let due = if let Until::Time(at) = rest.until { Some(at) } else { None };
        let settling = snapshot.seen.settled_at(&pass.outside.machine);
        let wake_at = [due, settling, put_off].into_iter().flatten().filter(|at| *at > now).min();
        // What makes a loop invalid can lie anywhere, as a missing program does.
        let sleeps = decision.action == Action::Nothing
            && snapshot.live.is_empty()
            && wake_at.is_none()
            && !matches!(rest.state, State::Invalid(_));
        self.stamp = (sleeps && self.log.is_flushed()).then(|| folder.stamp(snapshot, read_at)).flatten();
        Report { wake_at, ..report }
    }

    fn tell_standing(
        &mut self,
        Visit { folder, situation, .. }: &Visit<'_>,
        rest: &Rest,
        problems: &[Problem],
    ) {
        let (snapshot, told) = (situation.snapshot, &mut self.seen.told);
        if !self.has_told && told.state.as_ref() == Some(&rest.state) {
            self.log.add(snapshot.memory.iteration, tally::found_waiting(rest));
        }
        self.has_told = true;
        if rest.state != State::Queued(Queued::Typing) {
            self.log.add(snapshot.memory.iteration, notice::standing(told, rest, problems));
        }
        self.log.flush(folder, snapshot.began_at(), situation.now);
    }

    fn save(&mut self, folder: &Folder<'_>, history: &mut History, pass: &Pass) -> Result<()> {
        if pass.idle {
            return Ok(());
        }
        if self.saved.as_ref() != Some(&self.seen) {
            folder.save_seen(&self.seen)?;
            self.saved = Some(self.seen.clone());
        }
        self.paperwork.checkpoint(history, folder)
    }
}

fn cause_of(situation: &Situation<'_>, state: &State, has_fault: bool) -> Cause {
    match state {
        State::Stopped(Stopped::Stuck) if has_fault => Cause::Fault,
        State::Waiting(Waiting::Login) => {
            let runners = situation.possible_runners();
            let hold = situation.logins(&runners).and_then(|logins| logins.occasion(&runners, situation.now));
            hold.map_or(Cause::Own, Cause::Login)
        }
        _ => Cause::Own,
    }
}
