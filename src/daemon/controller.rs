//! Tracks all loops: which are due for a pass, and the state that they share. Passes run elsewhere.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::fault::{self, OVERDUE};
use super::pass::{Pass, Progress, Report};
use super::reconciler::Reconciler;
use crate::compat;
use crate::engine::login::Logins;
use crate::engine::loop_state::LoopState;
use crate::engine::schedule::{self, Share};
use crate::engine::seen::{Fault, Seen, after_seconds};
use crate::engine::snapshot::{Marker, Outside, Peer};
use crate::format::config::Config;
use crate::format::digest::Digest;
use crate::format::horizons::Horizons;
use crate::format::state::{State, Waiting};
use crate::store::catalog::SpecSource;
use crate::store::in_force::InForce;
use crate::world::World;

pub struct Controller {
    world: Arc<World>,
    entries: BTreeMap<String, LoopEntry>,
    /// The loops that are due, in a pass, bidding for or holding slots, or waiting for a time. Others are not scanned.
    awake: BTreeSet<String>,
    /// The passes under way.
    out: BTreeMap<String, RunningPass>,
    /// The loops that were removed, until the daemon calls `take_departed`.
    departed: Vec<String>,
    /// What all passes share, except for the peers, which are in `peers`.
    outside: Outside,
    peers: Peers,
    /// The config and the horizons, as the last `recount` read them.
    shared: (Arc<InForce<Config>>, Arc<InForce<Horizons>>),
    /// The one loop to advance, if not all.
    only: Option<String>,

    told_problems: Digest,
    limits_unsaved: bool,
}

/// What loops know of each other. A pass reads the map when it starts, so that queued passes do not each hold a copy.
#[derive(Clone, Default)]
struct Peers(Arc<Mutex<Arc<BTreeMap<String, Peer>>>>);

impl Peers {
    fn lock(&self) -> MutexGuard<'_, Arc<BTreeMap<String, Peer>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct LoopEntry {
    source: SpecSource,
    /// None while a pass has the reconciler.
    reconciler: Option<Box<Reconciler>>,
    due: bool,
    /// The loop's spec and folder are gone. The entry is removed when its pass ends.
    gone: bool,
    report: Option<Box<Report>>,
}

struct RunningPass {
    progress: Arc<Progress>,
    /// The pass has been reported as stuck.
    overdue: bool,
}

/// A pass that any thread may run.
pub struct PassTask {
    pass: Pass,
    peers: Peers,
    reconciler: Box<Reconciler>,
    world: Arc<World>,
}

pub struct FinishedPass {
    pub id: String,
    pub report: Report,
    pub loop_state: Arc<LoopState>,
    reconciler: Box<Reconciler>,
}

impl PassTask {
    /// A panic is a fault of this loop alone.
    pub fn run(mut self) -> FinishedPass {
        self.pass.outside.peers = Arc::clone(&self.peers.lock());
        let (pass, world) = (&self.pass, &*self.world);
        let run = AssertUnwindSafe(|| self.reconciler.run(pass, world));
        let ran = pass.progress.calls.during(|| catch_unwind(run));
        let (report, loop_state) = ran.unwrap_or_else(|payload| {
            self.reconciler.recover(pass, world, Fault::of_panic(&pass.id, &*payload, world.now()))
        });
        FinishedPass { id: self.pass.id, report, loop_state, reconciler: self.reconciler }
    }
}

impl Controller {
    pub fn new(world: Arc<World>, attended: bool, only: Option<String>) -> Self {
        let mut outside = Outside { attended, ..world.outside() };
        let limits_unsaved = outside.limits.logins.is_none();
        Arc::make_mut(&mut outside.limits).logins.get_or_insert_with(|| Logins::new(world.now()));
        Self {
            world,
            entries: BTreeMap::new(),
            awake: BTreeSet::new(),
            out: BTreeMap::new(),
            departed: Vec::new(),
            outside,
            peers: Peers::default(),
            shared: Default::default(),
            only,

            told_problems: Digest::default(),
            limits_unsaved,
        }
    }

    pub fn outside(&self) -> &Outside {
        &self.outside
    }

    /// Reads the settings, and finds new loops and those that are gone.
    pub fn recount(&mut self) -> Result<()> {
        self.read_shared_files();
        let specs = self.world.store.specs(&self.shared.0.value)?;
        self.entries.iter_mut().for_each(|(id, entry)| entry.gone = !specs.contains_key(id));
        let gone = self.entries.iter().filter(|(_, entry)| entry.gone && entry.reconciler.is_some());
        let gone: Vec<_> = gone.map(|(id, _)| id.clone()).collect();
        gone.iter().for_each(|id| self.remove(id));
        specs.into_iter().for_each(|(id, source)| self.admit(&id, source));
        self.world.store.keep_last_good(self.world.now())
    }

    /// Reads the files that all loops share. A change to any of them makes every loop due.
    fn read_shared_files(&mut self) {
        let (store, now) = (&self.world.store, self.world.now());
        let (config, machine) = (store.config(now), store.machine(now));
        let horizons = store.horizons(now);
        let problems: Vec<_> =
            config.problems.iter().chain(&machine.problems).chain(&horizons.problems).collect();
        let digest = Digest::of_value(&problems);
        if self.told_problems != digest {
            self.told_problems = digest;
            problems.iter().for_each(|problem| tracing::warn!("{}", problem.on_one_line()));
        }
        let installed = self.world.installed_runners();
        let same_terms = Arc::ptr_eq(&config, &self.shared.0)
            && Arc::ptr_eq(&horizons, &self.shared.1)
            && Arc::ptr_eq(&machine.value, &self.outside.machine)
            && installed == self.outside.installed;
        (self.outside.machine, self.outside.installed) = (Arc::clone(&machine.value), installed);
        self.shared = (config, horizons);
        self.mark_due_where(|_| !same_terms);
    }

    fn admit(&mut self, id: &str, source: SpecSource) {
        let is_news = self.entries.get(id).is_none_or(|entry| entry.source != source);
        if is_news {
            let new = || LoopEntry {
                source: source.clone(),
                reconciler: Some(Box::default()),
                due: false,
                gone: false,
                report: None,
            };
            self.entries.entry(id.to_owned()).or_insert_with(new).source = source.clone();
            self.touch(id);
        }
        if !self.peers.lock().contains_key(id) {
            self.update_peer(id, Some(Peer::default()));
        }
    }

    fn remove(&mut self, id: &str) {
        self.entries.remove(id);
        self.awake.remove(id);
        self.departed.push(id.to_owned());
        self.update_peer(id, None);
        // A later spec of the same name must be treated as new.
        let _ = self.world.store.folder(id).forget_seen();
    }

    pub fn ids(&self) -> impl Iterator<Item = &String> {
        self.entries.iter().filter(|(_, entry)| !entry.gone).map(|(id, _)| id)
    }

    pub fn take_departed(&mut self) -> Vec<String> {
        std::mem::take(&mut self.departed)
    }

    /// Tells the loops that wait for others what has become of this one.
    fn update_peer(&mut self, id: &str, peer: Option<Peer>) {
        match peer {
            Some(peer) => Arc::make_mut(&mut self.peers.lock()).insert(id.to_owned(), peer),
            None => Arc::make_mut(&mut self.peers.lock()).remove(id),
        };
        // A loop in its first pass has no report yet, and may turn out to depend on this one.
        self.mark_due_where(|entry| {
            entry.report.as_ref().map_or(entry.reconciler.is_none(), |report| report.follows_peers)
        });
    }

    /// Marks a loop as due. False if there is no such loop.
    pub fn touch(&mut self, id: &str) -> bool {
        let Some(entry) = self.entries.get_mut(id) else { return false };
        entry.due = true;
        self.awake.insert(id.to_owned());
        true
    }

    pub fn touch_where(&mut self, wanted: impl Fn(&SpecSource) -> bool) {
        self.mark_due_where(|entry| wanted(&entry.source));
    }

    /// Catches up on lost file events. Call it after [`recount`](Self::recount), which reads the shared files.
    pub fn rescan(&mut self) {
        let disk = Arc::clone(&self.world.store.disk);
        self.mark_due_where(|entry| {
            entry.reconciler.as_ref().is_none_or(|reconciler| !reconciler.is_current(&*disk))
        });
        self.follow_bases();
    }

    /// Marks complete loops as due when their base has moved: a person may have merged them, or undone a merge.
    fn follow_bases(&mut self) {
        let base_of = |entry: &LoopEntry| entry.report.as_ref()?.base.clone();
        let names: BTreeSet<_> = self.entries.values().filter_map(base_of).map(|(name, _)| name).collect();
        let today: Vec<_> =
            names.into_iter().map(|it| (it.clone(), self.world.git.branch_tip(&it))).collect();
        self.mark_due_where(|entry| base_of(entry).is_some_and(|seen| !today.contains(&seen)));
    }

    /// From now on, turns are stopped and none starts.
    pub fn close(&mut self) {
        self.outside.closing = true;
        self.mark_due_where(|entry| {
            entry.reconciler.is_none() || entry.report.as_ref().is_none_or(|it| it.busy)
        });
    }

    fn mark_due_where(&mut self, wanted: impl Fn(&LoopEntry) -> bool) {
        for (id, entry) in self.entries.iter_mut().filter(|(_, entry)| !entry.due && wanted(entry)) {
            entry.due = true;
            self.awake.insert(id.clone());
        }
    }

    fn awake(&self) -> impl Iterator<Item = (&String, &LoopEntry)> {
        self.awake.iter().filter_map(|id| self.entries.get_key_value(id))
    }

    /// The passes to run now.
    pub fn due_passes(&mut self, now: Timestamp) -> Vec<PassTask> {
        // Until every loop has been seen, nobody knows which slots are taken or who comes first.
        let bids: Option<Vec<_>> =
            self.awake().map(|(id, entry)| Some((id.as_str(), &entry.report.as_ref()?.bid))).collect();
        let bids = if self.outside.closing { Vec::new() } else { bids.unwrap_or_default() };
        let shares = schedule::share(bids, &self.outside.machine);
        let mut shares: BTreeMap<_, _> =
            shares.into_iter().map(|(id, share)| (id.to_owned(), share)).collect();
        let mut due_passes = Vec::new();
        for id in &self.awake {
            let Some(entry) = self.entries.get_mut(id) else { continue };
            let report = entry.report.as_deref();
            let share = report.filter(|report| !report.bid.tentative).and_then(|_| shares.remove(id));
            let news = match &share {
                Some(Share::Refused(why)) => report.is_some_and(|report| report.queued.as_ref() != Some(why)),
                granted => granted.is_some(),
            };
            let woken = report.and_then(|report| report.wake_at).is_some_and(|at| at <= now);
            if !(entry.due || news || woken) {
                continue;
            }
            let Some(reconciler) = entry.reconciler.take() else { continue };
            entry.due = false;
            if let (Some(Share::Granted(slots)), Some(report)) = (&share, &mut entry.report) {
                report.bid.holds.extend(slots);
                report.bid.wants.clear();
            }
            let idle = self.only.as_ref().is_some_and(|only| only != id);
            let pass = Pass {
                id: id.clone(),
                source: entry.source.clone(),
                outside: self.outside.clone(),
                share,
                idle,
                progress: Arc::default(),
            };
            self.out.insert(id.clone(), RunningPass { progress: Arc::clone(&pass.progress), overdue: false });
            let (peers, world) = (self.peers.clone(), Arc::clone(&self.world));
            due_passes.push(PassTask { pass, peers, reconciler, world });
        }
        due_passes
    }

    /// Checks the passes that wait for git. Interrupts one if a person has cancelled the loop, or restarted it when
    /// overdue. Returns a report, once, for each pass that is overdue.
    pub fn supervise(&mut self) -> Vec<(String, Report, Arc<LoopState>)> {
        let (store, mut reports) = (&self.world.store, Vec::new());
        for (id, out) in &mut self.out {
            let (folder, now) = (store.folder(id), self.world.now());
            if folder.holds(Marker::Cancel.name()) {
                out.progress.calls.interrupt();
                continue;
            }
            let Some((call, entry)) = out.progress.calls.pending().zip(self.entries.get_mut(id)) else {
                continue;
            };
            let began = after_seconds(now, -call.waited.as_secs_f64());
            let start = || store.disk.stat(&folder.path.join(Marker::Start.name())).ok().flatten();
            if out.overdue && start().is_some_and(|it| it.changed_at > began) {
                out.progress.calls.interrupt();
            } else if call.waited >= OVERDUE && !out.overdue {
                out.overdue = true;
                let fault = fault::fault(id, call.into(), None, now);
                tracing::warn!(loop_id = id, "{}", fault.status.hint);
                let (report, loop_state) = out.progress.report(id, &fault);
                let seen = Seen { fault: Some(fault), queued: None, ..folder.seen().unwrap_or_default() };
                if let Err(error) = folder.save_seen(&seen) {
                    tracing::warn!(loop_id = id, "{error:#}");
                }
                // No slot is shared out until every loop has a report.
                entry.report.get_or_insert_with(|| Box::new(report.clone()));
                reports.push((id.clone(), report, loop_state));
            }
        }
        reports
    }

    /// How many passes have waited for one call for this long.
    pub fn blocked_for(&self, time: Duration) -> usize {
        let calls = self.out.values().filter_map(|out| out.progress.calls.pending());
        calls.filter(|call| call.waited >= time).count()
    }

    /// Updates the limits and login holds that all loops share from one loop's state.
    fn gather(&mut self, report: &Report, loop_state: &LoopState) {
        let (today, before) = (self.outside.day(self.world.now()), self.outside.limits.logins.clone());
        if !self.outside.limits.hold(loop_state, &today) {
            Arc::make_mut(&mut self.outside.limits).gather(loop_state, &today);
            self.limits_unsaved = true;
        }
        let mut logins = self.outside.limits.logins.clone();
        logins.iter_mut().for_each(|logins| logins.release(&loop_state.logins, &report.runners));
        if logins != before {
            (Arc::make_mut(&mut self.outside.limits).logins, self.limits_unsaved) = (logins, true);
            let cares =
                |it: &Report| it.status.state == State::Waiting(Waiting::Login) || !it.bid.wants.is_empty();
            self.mark_due_where(|entry| {
                entry.reconciler.is_none() || entry.report.as_deref().is_some_and(cares)
            });
        }
    }

    pub fn finish(&mut self, FinishedPass { id, mut report, loop_state, mut reconciler }: FinishedPass) {
        if self.out.remove(&id).is_some_and(|out| out.overdue) {
            reconciler.doubt_saved();
            self.touch(&id);
        }
        if self.only.as_ref().is_some_and(|only| *only != id) {
            (report.wake_at, report.bid.wants) = (None, Vec::new());
        }
        self.gather(&report, &loop_state);
        // Save the limits again if `git clean -x` has deleted their file, since `status` reads it.
        self.limits_unsaved |= !report.is_void && !self.world.store.has_limits();
        if self.limits_unsaved
            && let Err(error) = self.world.store.save_limits(&self.outside.limits)
        {
            tracing::warn!("{error:#}");
        }
        self.limits_unsaved = false;
        let peer = Some(report.peer.clone()).filter(|peer| self.peers.lock().get(&id) != Some(peer));
        let Some(entry) = self.entries.get_mut(&id) else { return };
        if !entry.due && report.wake_at.is_none() && report.bid.is_empty() {
            self.awake.remove(&id);
        }
        (entry.reconciler, entry.report) = (Some(reconciler), Some(Box::new(report)));
        if entry.gone {
            self.remove(&id);
        } else if peer.is_some() {
            self.update_peer(&id, peer);
        }
        let reports = self.entries.values().filter_map(|entry| entry.report.as_deref());
        let summaries = reports.filter(|report| !report.is_void).map(|report| &report.summary);
        if self.is_still()
            && let Err(error) = compat::write_state(&self.world.store, summaries, self.world.now())
        {
            tracing::warn!("{error:#}");
        }
    }

    pub fn next_wake(&self) -> Option<Timestamp> {
        let resting = self.awake().filter(|(_, entry)| entry.reconciler.is_some());
        resting.filter_map(|(_, entry)| entry.report.as_ref()?.wake_at).min()
    }

    /// No pass is under way or due.
    pub fn is_still(&self) -> bool {
        self.awake().all(|(_, entry)| entry.reconciler.is_some() && !entry.due)
    }

    /// The loops that this controller advances, as their last passes left them.
    pub fn reports(&self) -> impl Iterator<Item = (&str, &Report)> {
        let chosen = self.entries.iter().filter(|(id, _)| self.only.as_ref().is_none_or(|only| only == *id));
        chosen.filter_map(|(id, entry)| {
            Some((id.as_str(), entry.report.as_deref().filter(|report| !report.is_void)?))
        })
    }

    /// Nothing more will happen without a person. A loop that is only queued moves when another one does.
    pub fn is_idle(&self) -> bool {
        let moves =
            |report: &Report| report.busy || (report.status.state.is_active() && report.queued.is_none());
        let foreign_turn = self.reports().any(|(_, report)| report.queued.is_some())
            && self.entries.values().filter_map(|entry| entry.report.as_deref()).any(|report| report.busy);
        self.is_still() && !foreign_turn && !self.reports().any(|(_, report)| moves(report))
    }
}
