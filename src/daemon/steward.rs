//! The cycle, for one loop: read, decide, record, act, until there is nothing more to do now.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::act::{Actor, Footing};
use super::log::Log;
use super::paperwork::Paperwork;
use super::{Blocked, notice};
use crate::format::problem::Problem;
use crate::format::state::{Queued, State, Waiting};
use crate::format::text;
use crate::format::tree::branch_of;
use crate::store::catalog::SpecSource;
use crate::store::disk::Disk;
use crate::store::history::History;
use crate::store::{BeingSaved, Folder, Parsed, Stamp};
use crate::view::derived::Scene;
use crate::view::legacy::Pulse;
use crate::workflow::memory::Memory;
use crate::workflow::schedule::{Bid, Share, Slot};
use crate::workflow::seen::{Fault, Seen, after_seconds};
use crate::workflow::snapshot::{Marker, Outside, Peer, Stands};
use crate::workflow::{Action, Decision, PARKED, Rest, Situation, Until, decide, events, tally};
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
    /// Only while the loop is at work, since there can be thousands at rest.
    parsed: Option<Box<Parsed>>,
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

/// One visit to a loop.
#[derive(Clone)]
pub struct Pass {
    pub id: String,
    pub source: SpecSource,
    pub outside: Outside,
    /// The scheduler's answer to the last bid.
    pub share: Option<Share>,
    /// Only look: another loop was asked for.
    pub idle: bool,
}

/// How a pass left the loop.
#[derive(Debug, Clone)]
pub struct Report {
    pub rest: Rest,
    /// Its spec is blank and it has no turns, so it is no loop yet.
    pub unborn: bool,
    /// Whether any of its turns has processes.
    pub busy: bool,
    pub bid: Bid,
    pub queued: Option<String>,
    pub peer: Peer,
    pub pulse: Pulse,
    /// It has yet to begin, and comes after other loops.
    pub follows_peers: bool,
    pub wake_at: Option<Timestamp>,
    pub places: Arc<[PathBuf]>,
}

impl Report {
    /// The loop is about to start a turn, and will be back.
    pub fn is_in_a_hurry(&self) -> bool {
        !self.bid.wants.is_empty() && !self.bid.tentative && self.queued.is_none()
    }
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
        let was_asleep = self.history.is_none() && self.stamp.is_some();
        let mut history = self.history.take().unwrap_or_else(|| Box::new(History::verified(&folder)));
        let mut parsed = self.parsed.take().unwrap_or_default();
        let mut slots =
            if let Some(Share::Granted(slots)) = &pass.share { Some(slots.clone()) } else { None };
        let (mut steps, mut stopping) = (0, Vec::new());
        let (report, memory) = loop {
            let read_at = world.now();
            let mut snapshot = folder.snapshot(&pass.source, &mut history, &mut parsed, world, read_at);
            if was_asleep && steps == 0 && history.memory.taken == self.taken && history.live.is_empty() {
                // A checkpoint that has gone meanwhile is left so for now, since its folder may be next.
                history.unsaved = false;
            }
            let now = world.now();
            self.seen = self.seen.follow(&snapshot, &pass.outside.machine, now);
            snapshot.seen = self.seen.clone();
            if snapshot.ground.is_none()
                && let Some(ground) =
                    self.footing.laid.take().filter(|ground| world.git.is_open(&ground.workspace))
            {
                (snapshot.ground, snapshot.workspace_open, self.footing.laid) =
                    (Some(ground.clone()), true, Some(ground));
            }
            let situation = Situation::new(&snapshot, &pass.outside, now);
            let decision = decide(&situation);
            let memory = Arc::clone(&snapshot.memory);
            steps += 1;
            let visit =
                Visit { pass, world, folder: &folder, situation: &situation, decision: &decision, read_at };
            if self.is_crumbling(&visit) {
                let report =
                    self.conclude(&Visit { pass: &Pass { idle: true, ..pass.clone() }, ..visit }, None);
                let wake_at = now.checked_add(DUST_SETTLES).ok();
                return (Report { wake_at, unborn: true, bid: Bid::default(), ..report }, memory);
            }
            let step = match () {
                () if pass.idle || snapshot.is_unborn() => Ok(Step::Rest),
                () if steps > STEPS => {
                    break (Report { wake_at: Some(now), ..self.conclude(&visit, None) }, memory);
                }
                () => self.step(&visit, &mut history, &mut slots, &mut stopping),
            };
            match step {
                Ok(Step::Again) => self.log.flush(&folder, history.began_at(), now),
                Ok(Step::Rest) => break (self.conclude(&visit, None), memory),
                Err(error) => break (self.conclude(&visit, Some(error)), memory),
            }
        };
        if let Err(error) = self.save(&folder, &mut history, pass, &report) {
            tracing::warn!(loop_id = pass.id, "{error:#}");
            self.stamp = None;
        }
        self.parsed = report.rest.state.is_active().then_some(parsed);
        self.history = (self.stamp.is_none() || history.last > SHORT_HISTORY).then_some(history);
        (report, memory)
    }

    /// Until the deleting has ended, what is left says nothing, and a write would be in the way.
    fn is_crumbling(&mut self, Visit { folder, situation, .. }: &Visit<'_>) -> bool {
        let snapshot = situation.snapshot;
        if snapshot.memory.taken < std::mem::replace(&mut self.taken, snapshot.memory.taken) {
            (self.crumbling, self.seen.welcomed) = (true, false);
        }
        let has_settled = || folder.stamp(snapshot, situation.now - DUST_SETTLES).is_some();
        self.crumbling = self.crumbling && !has_settled();
        self.crumbling
    }

    fn step(
        &mut self,
        visit: &Visit<'_>,
        history: &mut History,
        slots: &mut Option<Vec<Slot>>,
        stopping: &mut Vec<u32>,
    ) -> Result<Step> {
        let Visit { world, folder, situation, decision, .. } = *visit;
        if self.welcome(visit)? {
            return Ok(Step::Again);
        }
        self.notice_edits(visit)?;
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
            Action::Spawn(number) => actor.respawn(&actor.live(*number)?.request)?,
            Action::Stop(numbers) if numbers.iter().all(|number| stopping.contains(number)) => {
                return Ok(Step::Rest);
            }
            Action::Stop(numbers) => {
                stopping.extend(numbers);
                numbers.iter().try_for_each(|number| actor.stop(&actor.live(*number)?.request))?;
            }
            Action::Bury(number) => actor.bury(&actor.live(*number)?.request)?,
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

    /// Gives a new loop its folder, and parks one that nobody here asked for. Whether it did anything.
    fn welcome(&mut self, Visit { pass, world, folder, situation, .. }: &Visit<'_>) -> Result<bool> {
        let snapshot = situation.snapshot;
        if snapshot.memory.taken > 0
            || !snapshot.live.is_empty()
            || snapshot.spec.saved.is_none()
            || (self.seen.welcomed && folder.exists())
        {
            return Ok(false);
        }
        // Forgotten first, so that a crash cannot leave the folder made and the spec not parked.
        folder.forget_seen()?;
        (self.saved, self.seen.told) = (None, Default::default());
        let wanted = pass.outside.attended
            || situation.has(Marker::Start)
            || situation.has(Marker::Pause)
            || snapshot.memory.completion.is_some()
            || snapshot.settings.draft;
        let reason = match () {
            () if wanted || !world.host.has_repository => None,
            () if !folder.is_created() && world.git.resolve(&branch_of(folder.id))?.is_some() => {
                Some("its branch exists, but its folder was gone")
            }
            () if !pass.outside.machine.start_committed_specs
                && world.git.is_committed(&snapshot.spec.path)? =>
            {
                Some("its spec was already committed when the daemon first saw it")
            }
            () => None,
        };
        if let Some(reason) = reason {
            folder.set_marker(Marker::Pause, &format!("{PARKED}: {reason}\n"))?;
        }
        folder.create()?;
        self.seen.welcomed = true;
        Ok(true)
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
        self.seen.queued = match &pass.share {
            Some(Share::Refused(why)) if waits_for_slot => Some(why.clone()),
            _ => self.seen.queued.take().filter(|_| waits_for_slot),
        };
        self.seen.fault = match error {
            Some(error) => {
                bid.wants.clear();
                Some(fault(error, self.seen.fault.as_ref().map_or(0, |fault| fault.tries), now))
            }
            None => self.seen.fault.take().filter(|_| waits_for_slot && self.seen.queued.is_none()),
        };
        if !waits_for_slot || self.seen.queued.is_some() {
            self.footing.surveyed_at = None;
        }
        let (rest, problems) = decision.standing(situation, &self.seen);
        let unborn = snapshot.is_unborn();
        let mut put_off = None;
        if !pass.idle && !unborn {
            self.tell_standing(visit, &rest, &problems);
            let scene = Scene { world, folder, situation, rest: &rest, problems: &problems };
            put_off = self.paperwork.attend(&scene, waits_for_slot && self.seen.queued.is_none());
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
        Report {
            wake_at,
            peer: Peer::of(snapshot, &rest.state),
            pulse: Pulse::of(snapshot, &rest.state),
            busy: situation.is_busy(),
            queued: self.seen.queued.clone(),
            follows_peers: !snapshot.settings.after.is_empty() && snapshot.memory.first_work.is_none(),
            places: folder.places(snapshot),
            rest,
            unborn,
            bid,
        }
    }

    fn tell_standing(
        &mut self,
        Visit { folder, situation, .. }: &Visit<'_>,
        rest: &Rest,
        problems: &[Problem],
    ) {
        let (snapshot, told) = (situation.snapshot, &mut self.seen.told);
        if !std::mem::replace(&mut self.has_told, true) && told.state.as_ref() == Some(&rest.state) {
            self.log.add(snapshot.memory.iteration, tally::found_waiting(rest));
        }
        if rest.state != State::Queued(Queued::Typing) {
            self.log.add(snapshot.memory.iteration, notice::standing(told, rest, problems));
        }
        self.log.flush(folder, snapshot.began_at(), situation.now);
    }

    fn save(
        &mut self,
        folder: &Folder<'_>,
        history: &mut History,
        pass: &Pass,
        report: &Report,
    ) -> Result<()> {
        if pass.idle {
            return Ok(());
        }
        if self.saved.as_ref() != Some(&self.seen) && (!report.is_in_a_hurry() || history.last == 0) {
            folder.save_seen(&self.seen)?;
            self.saved = Some(self.seen.clone());
        }
        if self.paperwork.is_due { history.save(folder) } else { Ok(()) }
    }
}

#[derive(Clone, Copy)]
struct Visit<'a> {
    pass: &'a Pass,
    world: &'a World,
    folder: &'a Folder<'a>,
    situation: &'a Situation<'a>,
    decision: &'a Decision,
    read_at: Timestamp,
}

fn fault(error: anyhow::Error, tries: u32, now: Timestamp) -> Fault {
    let problem = error.downcast_ref::<Problem>().cloned();
    let rest = match (&problem, error.downcast_ref::<Blocked>()) {
        (Some(problem), _) => Rest::invalid(problem),
        (_, Some(Blocked(rest))) => rest.clone(),
        _ if error.is::<BeingSaved>() && tries < 6 => Rest::new(State::Running, error.to_string()),
        _ => Rest::new(
            State::Waiting(Waiting::Backoff),
            format!("{}; it is tried again by itself", text::one_line(&format!("{error:#}"))),
        ),
    };
    let wait = (0.05 * f64::from(1 << tries.min(10))).min(10.0);
    Fault { rest: rest.until(Until::Time(after_seconds(now, wait))), problem, tries: tries.saturating_add(1) }
}
