//! One run: the real controller, driven as the daemon drives it, through a storm and then to completion.

use std::sync::{Arc, MutexGuard};

use jiff::Timestamp;

use super::agents::CHANGELOG;
use super::git::{Repo, Tree};
use super::person;
use super::promises::Promise::*;
use super::reality::{CONFIG, ROOT, Reality, Seams};
use crate::daemon::controller::{Controller, FinishedPass, PassTask};
use crate::daemon::pass::Report;
use crate::format::state::{State, Waiting};

/// A run that takes more passes than this gets nowhere.
const MOST_PASSES: usize = 3000;
/// Passes of each loop in a row, with no turn and no news.
const MOST_IDLE_PASSES: usize = 12;
const MOST_RELEASES: usize = 40;

pub struct Run {
    seams: Seams,
    daemon: Option<Daemon>,
    passes: usize,
    idle_passes: usize,
    releases: usize,
    /// For a short run: how many turns are to have a result.
    goal: Option<usize>,
    /// Reality as it was each time that a turn had begun.
    pub moments: Vec<Reality>,
}

/// What a crash takes with it.
struct Daemon {
    controller: Controller,
    waiting: Vec<PassTask>,
    returning: Vec<FinishedPass>,
    /// Set only once an event is lost, so that nothing else can lean on the rescan.
    rescan_at: Option<Timestamp>,
}

impl Run {
    pub fn new(mut reality: Reality) -> Self {
        let code = Tree::from([(CHANGELOG.into(), "begun\n".into()), ("tests".into(), "works\n".into())]);
        code.iter().for_each(|(path, text)| reality.save(&format!("{ROOT}/{path}"), text));
        reality.repo = Repo::with(code);
        let config = format!(
            r#"{{"runners": {{"mine": {{"command": ["/bin/agent"]}}}}, {}}}"#,
            reality.scenario.config
        );
        reality.save("/bin/agent", "#!");
        reality.save(CONFIG, &config);
        reality.save(&format!("{ROOT}/superloop.toml"), &format!("slots = {}\n", reality.slots));
        (0..reality.ledgers.len())
            .for_each(|index| reality.save(&reality.spec_path(index), reality.scenario.spec));
        reality.now = reality.in_millis(1000);
        Self::until(None, reality)
    }

    /// From the middle of another run, until a turn has been finalized and the next one runs.
    pub fn short(reality: Reality) -> Self {
        Self::until(Some(count_results(&reality) + 1), reality)
    }

    fn until(goal: Option<usize>, mut reality: Reality) -> Self {
        // The engine draws the ids of turns from this thread's generator.
        fastrand::seed(reality.rng.u64(..));
        let seams = Seams::new(reality);
        Self { seams, daemon: None, passes: 0, idle_passes: 0, releases: 0, goal, moments: Vec::new() }
    }

    /// Reality then tells how it went.
    pub fn finish(&mut self) -> MutexGuard<'_, Reality> {
        while let Some(reports) = self.until_idle() {
            if !self.stir(&reports) {
                self.check_end(&reports);
                break;
            }
        }
        self.seams.reality()
    }

    fn is_over(&self) -> bool {
        let reality = self.seams.reality();
        let works = reality.daemon_is_alive && !reality.processes.is_empty();
        reality.broken.is_some() || (works && self.goal.is_some_and(|goal| count_results(&reality) >= goal))
    }

    /// None if the run is over before that.
    fn until_idle(&mut self) -> Option<Vec<Report>> {
        while !self.is_over() {
            let mut daemon = self.daemon.take().unwrap_or_else(|| self.start_daemon());
            self.deliver_events(&mut daemon);
            let moved = self.work(&mut daemon) || self.wait(&mut daemon);
            if !self.seams.reality().daemon_is_alive {
                self.stay_down();
                continue;
            }
            let controller = &self.daemon.insert(daemon).controller;
            if !moved {
                return Some(controller.reports().map(|(_, report)| report.clone()).collect());
            }
        }
        None
    }

    fn start_daemon(&mut self) -> Daemon {
        self.idle_passes = 0;
        self.seams.reality().tell(format_args!("THE DAEMON STARTS"));
        self.seams.reality().daemon_is_alive = true;
        let mut controller = Controller::new(Arc::new(self.seams.world(true)), false, None);
        // The daemon only logs this error.
        drop(controller.recount());
        Daemon { controller, waiting: Vec::new(), returning: Vec::new(), rescan_at: None }
    }

    fn stay_down(&mut self) {
        let reality = &mut *self.seams.reality();
        if reality.delicate > 0 && reality.weather.hand_edit > 0.0 && !reality.disk_is_full() {
            reality.edit_worktree(reality.visited);
        }
        for _ in 0..reality.rng.u8(..3) {
            let millis = reality.rng.i64(0..10_000);
            reality.now = reality.in_millis(millis + 100);
            between_passes(reality, 20.0);
        }
        if reality.rng.u8(..4) == 0 {
            reality.delete_derived_files();
        }
    }

    fn deliver_events(&mut self, daemon: &mut Daemon) {
        let mut guard = self.seams.reality();
        let reality = &mut *guard;
        for index in std::mem::take(&mut reality.events) {
            self.idle_passes = 0;
            if reality.rng.f64() >= reality.weather.bad_event {
                daemon.controller.touch(reality.scenario.loops[index]);
            } else if reality.rng.bool() {
                reality.tell(format_args!("AN EVENT IS LOST"));
                daemon.rescan_at.get_or_insert(reality.in_millis(30_000));
            } else {
                daemon.controller.touch_where(|_| true);
                reality.events.push(index);
            }
        }
        if daemon.rescan_at.take_if(|at| *at <= reality.now).is_some() {
            drop(guard);
            drop(daemon.controller.recount());
            return daemon.controller.rescan();
        }
        if reality.mishap(reality.weather.shutdown) {
            reality.tell(format_args!("SIGTERM"));
            daemon.controller.close();
        }
    }

    /// Runs one pass or welcomes one back, in any order that threads could. Whether there was one.
    fn work(&mut self, daemon: &mut Daemon) -> bool {
        let now = self.seams.reality().now;
        daemon.waiting.extend(daemon.controller.due_passes(now));
        let count = daemon.waiting.len() + daemon.returning.len();
        if count == 0 {
            return !self.seams.reality().events.is_empty();
        }
        let chosen = self.seams.reality().rng.usize(..count);
        match chosen.checked_sub(daemon.waiting.len()) {
            Some(returning) => daemon.controller.finish(daemon.returning.remove(returning)),
            None => daemon.returning.push(self.pass(daemon.waiting.remove(chosen))),
        }
        true
    }

    fn pass(&mut self, task: PassTask) -> FinishedPass {
        let turns_before = {
            let reality = &mut *self.seams.reality();
            between_passes(reality, 1.0);
            reality.pass_began_at = reality.now;
            count_turns(reality)
        };
        let done = task.run();

        let reality = &mut *self.seams.reality();
        let (id, status) = (&done.id, &done.report.status);
        reality.tell(format_args!("{id} is {}: {}", status.state, status.hint));
        let index = reality.scenario.loops.iter().position(|known| known == id).unwrap();
        reality.ledgers[index].loop_state = Arc::clone(&done.loop_state);
        reality.check_edits(reality.visited);
        if self.goal.is_none() && done.report.busy && count_turns(reality) > turns_before {
            self.moments.push(reality.clone());
        }
        let progressed = count_turns(reality) > turns_before || reality.disk_is_full();
        (self.passes, self.idle_passes) =
            (self.passes + 1, if progressed { 0 } else { self.idle_passes + 1 });
        let spins = self.passes > MOST_PASSES || self.idle_passes > MOST_IDLE_PASSES * reality.ledgers.len();
        reality.require(
            !spins,
            NoSilentIdling,
            format_args!("{id} spins as {}: {}", status.state, status.hint),
        );
        reality.require(
            !status.hint.contains("may not go from"),
            RulesAreKept,
            format_args!("{}", status.hint),
        );
        reality.require(
            !status.hint.contains("Superloop itself failed"),
            RulesAreKept,
            format_args!("{}", status.hint),
        );
        done
    }

    /// Lets time pass until the next thing is due. Whether anything is.
    fn wait(&mut self, daemon: &mut Daemon) -> bool {
        let reality = &mut *self.seams.reality();
        if daemon.controller.outside().closing && !daemon.controller.reports().any(|(_, report)| report.busy)
        {
            let left = reality.processes.first().map(|process| process.turn.clone());
            reality.require(
                left.is_none(),
                NoTurnIsLostOrRepeated,
                format_args!("the daemon stops and leaves {left:?}"),
            );
            reality.daemon_is_alive = false;
            return true;
        }
        if daemon.rescan_at.is_none() && reality.daemon_is_alive && !daemon.controller.outside().closing {
            daemon
                .controller
                .reports()
                .enumerate()
                .for_each(|(index, (_, report))| reality.check_idle(index, report));
        }
        let ends = reality
            .processes
            .iter()
            .filter_map(|process| process.ends_at.map(|at| at.max(reality.disk_full_until)));
        // A loop that cannot begin for a conflict keeps trying, and only a person changes the outcome.
        let reports = daemon
            .controller
            .reports()
            .filter(|(_, report)| report.status.state != State::Waiting(Waiting::Conflict));
        let wakes = reports.filter_map(|(_, report)| report.wake_at);
        let Some(next) = ends.chain(wakes).chain(daemon.rescan_at).min() else {
            return false;
        };
        reality.visited = reality.rng.usize(..reality.ledgers.len());
        reality.now = reality.now.max(reality.in_millis(50).min(next));
        between_passes(reality, 4.0);
        if reality.events.is_empty() {
            reality.now = reality.now.max(next);
            reality.run_processes();
        }
        if reality.mishap(reality.weather.crash * 3.0) {
            reality.crash();
        }
        true
    }

    /// With every loop at rest, a person meddles or helps. Whether they did.
    fn stir(&mut self, reports: &[Report]) -> bool {
        {
            let reality = &mut *self.seams.reality();
            reality.now = reality.in_millis(5000).max(reality.disk_full_until);
            if reality.mishap(reality.weather.hand_edit * 10.0) {
                let index = reality.rng.usize(..reports.len());
                reality.edit_by_hand(index);
                return true;
            }
        }
        // Those that others come after are last in a scenario, and first here.
        for (index, Report { status, .. }) in reports.iter().enumerate().rev() {
            let released = person::release(&self.seams, index, status);
            if matches!(released, Ok(false)) {
                continue;
            }
            self.releases += 1;
            let helps = released.is_ok() && self.releases <= MOST_RELEASES;
            let why = format_args!("nothing releases {}: {} ({released:?})", status.state, status.hint);
            self.seams.reality().require(helps, NoSilentIdling, why);
            return true;
        }
        false
    }

    fn check_end(&mut self, reports: &[Report]) {
        {
            let reality = &mut *self.seams.reality();
            for (index, report) in reports.iter().enumerate() {
                let status = &report.status;
                reality.require(
                    status.state.is_complete(),
                    NoSilentIdling,
                    format_args!("it stays {}: {}", status.state, status.hint),
                );
                reality.check_end(index);
            }
            reality.weather = Default::default();
            reality.delete_derived_files();
        }
        let standing = |reports: &[Report], reality: &Reality| -> Vec<_> {
            let memories = reality.ledgers.iter().map(|ledger| Arc::clone(&ledger.loop_state));
            reports.iter().map(|report| report.status.clone()).zip(memories).collect()
        };
        let before = standing(reports, &self.seams.reality());
        (self.daemon, self.goal) = (None, None);
        let reports = self.until_idle().unwrap_or_default();
        let reality = &mut *self.seams.reality();
        let after = standing(&reports, reality);
        let why = format_args!("without the derived files, {before:#?} becomes {after:#?}");
        reality.require(before == after, FilesAreTheTruth, why);
    }
}

fn between_passes(reality: &mut Reality, zeal: f64) {
    reality.meanwhile(zeal);
    if !reality.disk_is_full() && reality.mishap(reality.weather.hand_edit * zeal / 2.0) {
        reality.edit_worktree(reality.visited);
    }
}

fn count_results(reality: &Reality) -> usize {
    reality.ledgers.iter().flat_map(|ledger| ledger.turns.values()).filter(|turn| turn.sealed).count()
}

fn count_turns(reality: &Reality) -> usize {
    reality.ledgers.iter().map(|ledger| ledger.turns.len()).sum()
}

#[test]
fn a_rescan_passes_over_a_resting_loop_until_one_of_its_files_changes() {
    let mut reality = Reality::new(0, &super::scenario::SCENARIOS[0], None);
    reality.weather = Default::default();
    let mut run = Run::new(reality);
    let rouses = |run: &mut Run| {
        run.until_idle().unwrap();
        let later = run.seams.reality().in_millis(30_000);
        run.seams.reality().now = later;
        let controller = &mut run.daemon.as_mut().unwrap().controller;
        controller.recount().unwrap();
        controller.rescan();
        !controller.is_still()
    };
    // Its last pass wrote derived files, so it takes one more.
    assert_eq!([rouses(&mut run), rouses(&mut run)], [true, false]);
    for name in [
        "tasks/PHASE_1.MD",
        "tasks/PHASE_2.MD",
        "verdict.json",
        "inbox/note.md",
        "pause",
        "../../specs/one.md",
    ] {
        let mut reality = run.seams.reality();
        let path = reality.ledgers[0].path(name).replace("loops/one/../../", "");
        let (text, now) = (reality.files.text(&path).unwrap_or("Words.\n").to_owned(), reality.now);
        reality.files.write_in_place(&path, &text, now);
        drop(reality);
        assert_eq!([rouses(&mut run), rouses(&mut run) && rouses(&mut run)], [true, false], "{name}");
    }
}

#[test]
fn a_panic_in_a_pass_stops_only_that_loop_and_its_turn_can_still_be_cancelled() {
    use std::path::Path;
    use std::sync::atomic::{AtomicBool, Ordering};

    use crate::format::state::Stopped;
    use crate::keeper::Keepers;

    /// With one flag for whether a turn runs.
    struct Flagged(Seams, Arc<AtomicBool>);
    impl Keepers for Flagged {
        fn spawn(&self, turn: &Path) -> anyhow::Result<()> {
            self.0.spawn(turn).map(|()| self.1.store(true, Ordering::Relaxed))
        }
        fn is_alive(&self, _: &Path) -> bool {
            self.1.load(Ordering::Relaxed)
        }
        fn stop(&self, _: &Path) -> anyhow::Result<()> {
            self.1.store(false, Ordering::Relaxed);
            Ok(())
        }
        fn reap(&self, turn: &Path) -> anyhow::Result<()> {
            self.0.reap(turn)
        }
    }

    let mut reality = Reality::new(0, &super::scenario::SCENARIOS[0], None);
    reality.weather = Default::default();
    let seams = Run::new(reality).seams;
    seams.reality().daemon_is_alive = true;
    let (mut world, running) = (seams.world(true), Arc::new(AtomicBool::new(false)));
    world.keepers = Arc::new(Flagged(seams.clone(), Arc::clone(&running)));
    let broken = Arc::clone(&running);
    world.store.locate = Some(Box::new(move |workspace| {
        assert!(!broken.load(Ordering::Relaxed), "a planted bug");
        workspace.path.clone()
    }));
    let world = Arc::new(world);
    let mut controller = Controller::new(Arc::clone(&world), true, None);
    controller.recount().unwrap();
    let settle = |controller: &mut Controller| {
        while let Some(task) = controller.due_passes(world.now()).pop() {
            controller.finish(task.run());
        }
        controller.reports().next().unwrap().1.status.clone()
    };
    let status = settle(&mut controller);
    assert_eq!(status.state, State::Stopped(Stopped::Stuck));
    assert!(status.hint.contains("a planted bug"), "{}", status.hint);
    assert_eq!(crate::query::inspect::Query::new(&world).all().unwrap()[0].status, status);

    world.store.folder("one").set_marker(crate::engine::snapshot::Marker::Cancel, "").unwrap();
    controller.touch("one");
    assert_eq!(settle(&mut controller).state, State::Stopped(Stopped::Cancelled));
    assert!(!running.load(Ordering::Relaxed));
}
