//! The daemon: it waits for events, and runs a pass for each loop that is due.

pub mod act;
pub mod controller;
mod derived_writer;
pub mod fault;
mod guarded_disk;
mod log;
mod loss_detector;
mod notice;
pub mod notify;
pub mod pass;
mod pool;
mod reconciler;
mod watch;
mod watchdog;
mod welcome;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::Instant;

use self::controller::{Controller, FinishedPass};
use self::guarded_disk::GuardedDisk;
use self::loss_detector::LossDetector;
use self::notify::Notifier;
use self::pool::{PASSES_AT_ONCE, Pool};
use self::watch::{Recheck, Watch};
use self::watchdog::Watchdog;
use crate::engine::Status;
use crate::format::problem::Problem;
use crate::git::{Calls, Repository};
use crate::github::Poller;
use crate::keeper::Processes;
use crate::setup::strays;
use crate::store::MACHINE;
use crate::web;
use crate::world::World;
use crate::world::lock::Lock;

/// Timers stand still while the machine sleeps, so the clock is read at least this often.
const LONGEST_NAP: Duration = Duration::from_secs(10);
/// How often slow passes are checked.
const SUPERVISION: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mode {
    /// Until a signal.
    Serve,
    /// Until this loop, or every loop if none is named, can go no further without a person.
    Attend(Option<String>),
}

/// Where each loop was left; none if a signal ended the run.
pub type Statuses = Option<BTreeMap<String, Status>>;

enum Message {
    /// No path: events were lost.
    Changed(Option<PathBuf>),
    KeeperEnded(PathBuf),
    Signal(i32),
}

pub fn run(mut world: World, mode: Mode, _lock: Lock) -> Result<Statuses> {
    let (sender, inbox) = unbounded_channel();
    forward_signals(sender.clone())?;
    let to_daemon = sender.clone();
    world.keepers =
        Arc::new(Processes::new(move |turn| drop(to_daemon.send(Message::KeeperEnded(turn.to_owned()))))?);
    world.store.refuse_newer_records()?;
    let loss_detector = LossDetector::new(&world);
    world.store.prepare()?;
    let guarded_disk = Arc::new(GuardedDisk::new(&world)?);
    world.store.disk = guarded_disk.clone();
    let watch = Watch::new(&world.store, move |path| drop(sender.send(Message::Changed(path))));
    let world = Arc::new(world);
    let controller = match &mode {
        Mode::Serve => Controller::new(Arc::clone(&world), false, None),
        Mode::Attend(only) => Controller::new(Arc::clone(&world), true, only.clone()),
    };
    let daemon = Daemon {
        notifier: Notifier::new(Arc::clone(&world)),
        poller: (mode == Mode::Serve).then(|| Poller::start(Arc::clone(&world))),
        watchdog: Watchdog::new(),
        world,
        guarded_disk,
        loss_detector,
        exit_reason: None,
        supervise_at: Instant::now(),
        mode,
        controller,
        watch,
        page: web::Server::default(),
        passes: Pool::default(),
        rescan_at: Instant::now(),
        recount: false,
        leaving: false,
    };
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(PASSES_AT_ONCE)
        .build()?
        .block_on(daemon.run(inbox))
}

struct Daemon {
    notifier: Notifier,
    poller: Option<Poller>,
    watchdog: Watchdog,
    world: Arc<World>,
    guarded_disk: Arc<GuardedDisk>,
    loss_detector: LossDetector,
    /// Why the daemon has to exit. Set once the repository is gone.
    exit_reason: Option<String>,
    supervise_at: Instant,
    mode: Mode,
    controller: Controller,
    watch: Watch,
    page: web::Server,
    passes: Pool,
    rescan_at: Instant,
    recount: bool,
    /// The daemon exits once the running passes have ended, and leaves the turns running.
    leaving: bool,
}

impl Daemon {
    async fn run(mut self, mut inbox: UnboundedReceiver<Message>) -> Result<Statuses> {
        if self.mode == Mode::Serve {
            let world = Arc::clone(&self.world);
            tokio::task::spawn_blocking(move || warn_unless_ready(&world));
        }
        loop {
            self.leave_if_gone();
            if !self.leaving {
                self.supervise();
                self.dispatch();
            }
            self.notifier.dispatch();
            self.watchdog.feed();
            if let Some(statuses) = self.ending() {
                return self.exit_reason.map_or(Ok(statuses), |reason| Err(anyhow!(reason)));
            }
            let until_due = self
                .controller
                .next_wake()
                .map(|at| Duration::try_from(at.duration_since(self.world.now())).unwrap_or_default());
            let supervise_at = (!self.passes.tasks.is_empty()).then_some(self.supervise_at);
            let chores =
                [Some(self.rescan_at), self.loss_detector.due_at, supervise_at].into_iter().flatten();
            let until_chores = chores.map(|at| at.saturating_duration_since(Instant::now()));
            let mut nap = self.watchdog.interval.map_or(LONGEST_NAP, |interval| interval.min(LONGEST_NAP));
            if !self.leaving {
                nap = until_due.into_iter().chain(until_chores).fold(nap, Duration::min);
            }
            tokio::select! {
                Some(message) = inbox.recv() => self.hear(message),
                Some(done) = self.passes.tasks.join_next() => self.pass_ended(done.context("a pass ended abnormally")?),
                () = tokio::time::sleep(nap) => {}
            }
            while let Ok(message) = inbox.try_recv() {
                self.hear(message);
            }
            while let Some(done) = self.passes.tasks.try_join_next() {
                self.pass_ended(done.context("a pass ended abnormally")?);
            }
        }
    }

    /// Exits if the repository is gone. The next daemon adopts running turns after a rename; after a delete they end.
    fn leave_if_gone(&mut self) {
        if self.exit_reason.is_some() || self.guarded_disk.holds() {
            return;
        }
        let (root, moved_to) = (&self.world.store.root, self.guarded_disk.moved_to());
        let (fate, hint) = match &moved_to {
            Some(path) => (format!("was moved to {}", path.display()), "run `superloop daemon` there"),
            None => ("was moved or removed".to_owned(), "run `superloop daemon` where it is now"),
        };
        let message = format!("the repository {} {fate}, so its daemon exits", root.display());
        let problem = Problem::error(".git", 1, message, hint);
        self.notifier.run_commands_in(moved_to.unwrap_or_else(|| "/".into()));
        let at_work =
            self.controller.reports().find(|(_, report)| report.status.state.is_active()).map(|(id, _)| id);
        self.notifier.announce(
            at_work.or(self.controller.ids().next().map(String::as_str)).unwrap_or_default(),
            &problem,
        );
        Calls::interrupt_all();
        (self.exit_reason, self.leaving) = (Some(format!("{}; {hint}", problem.message)), true);
    }

    fn supervise(&mut self) {
        if self.supervise_at <= Instant::now() {
            self.supervise_at = Instant::now() + SUPERVISION;
            self.passes.relieve(self.controller.blocked_for(SUPERVISION));
            for (id, report, loop_state) in self.controller.supervise() {
                self.notifier.hear(&id, &report, &loop_state);
            }
        }
    }

    fn dispatch(&mut self) {
        let rescan = self.rescan_at <= Instant::now();
        self.recount |= self.loss_detector.due_at.is_some_and(|at| at <= Instant::now());
        if rescan || self.recount {
            self.recount = false;
            self.watch.cover_common();
            if let Err(error) = self.controller.recount() {
                tracing::warn!("{error:#}");
            }
            if self.world.store.has(MACHINE) {
                self.notifier.remember(Arc::clone(&self.controller.outside().machine));
            }
            if let Err(error) = self.loss_detector.take(
                self.controller.ids().cloned().collect(),
                &self.world,
                &mut self.notifier,
            ) {
                tracing::warn!("{error:#}");
            }
            self.page.follow(self.controller.outside().machine.web.listen, &self.world);
        }
        if rescan {
            self.controller.rescan();
            let rescan_seconds = self.controller.outside().machine.rescan_seconds.max(1);
            let seconds = if self.watch.exhausted { 1 } else { rescan_seconds };
            self.rescan_at = Instant::now() + Duration::from_secs(seconds);
        }
        for id in self.controller.take_departed() {
            self.watch.cover(&id, Arc::default());
            self.notifier.forget(&id);
        }
        for task in self.controller.due_passes(self.world.now()) {
            self.passes.spawn(task);
        }
    }

    fn pass_ended(&mut self, done: Option<FinishedPass>) {
        let Some(done) = done else { return };
        if self.watch.cover(&done.id, Arc::clone(&done.report.places)) {
            self.controller.touch(&done.id);
        }
        if self.guarded_disk.holds() {
            self.notifier.hear(&done.id, &done.report, &done.loop_state);
            self.poller.iter().for_each(|poller| poller.hear(&done.id, &done.loop_state));
        }
        self.controller.finish(done);
    }

    fn hear(&mut self, message: Message) {
        if matches!(message, Message::Signal(_)) {
            Calls::interrupt_all();
        }
        match message {
            Message::Changed(path) => {
                match path.map_or(Some(Recheck::Everywhere), |path| self.watch.interpret(&path)) {
                    Some(Recheck::Everywhere) => self.rescan_at = Instant::now(),
                    Some(Recheck::Spec(path)) => {
                        self.recount = true;
                        self.controller.touch_where(|source| source.path == path || source.rival.is_some());
                    }
                    Some(Recheck::Loops(ids)) => {
                        ids.iter().for_each(|id| self.recount |= !self.controller.touch(id))
                    }
                    None => {}
                }
            }
            Message::KeeperEnded(turn) => {
                self.controller.touch(&self.world.store.loop_of_turn(&turn));
            }
            Message::Signal(SIGUSR1) => {
                tracing::info!("exiting; running turns go on, and the next daemon adopts them");
                self.leaving = true;
            }
            // A second signal exits without waiting: the keepers were told to stop, and do so by themselves.
            Message::Signal(_) if self.controller.outside().closing => self.leaving = true,
            Message::Signal(_) => {
                tracing::info!("stopping; the work so far is kept");
                self.controller.close();
            }
        }
    }

    fn ending(&self) -> Option<Statuses> {
        let stopped = self.controller.outside().closing
            && self.controller.is_still()
            && !self.controller.reports().any(|(_, report)| report.busy);
        if stopped || (self.leaving && self.passes.tasks.is_empty()) {
            return Some(None);
        }
        let rested =
            self.mode != Mode::Serve && !self.controller.outside().closing && self.controller.is_idle();
        let statuses = self.controller.reports().map(|(id, report)| (id.to_owned(), report.status.clone()));
        rested.then(|| Some(statuses.collect()))
    }
}

fn warn_unless_ready(world: &World) {
    let unread = world.store.unread_files(&world.store.config(world.now()).value);
    for stray in Repository::discover(&world.store.root).iter().flat_map(strays::homes).chain(unread) {
        tracing::warn!("{}", stray.on_one_line());
    }
    if let Err(error) = world.git.check_ready() {
        tracing::warn!("{}", error.downcast_ref().map_or_else(|| error.to_string(), Problem::on_one_line));
    }
}

fn forward_signals(sender: UnboundedSender<Message>) -> Result<()> {
    // Closing the terminal is like Ctrl-C. Under `nohup` there is none, and a hang-up stays ignored.
    let hang_up = std::io::IsTerminal::is_terminal(&std::io::stderr()).then_some(SIGHUP);
    let mut signals =
        signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGUSR1].into_iter().chain(hang_up))?;
    std::thread::spawn(move || {
        signals.forever().try_for_each(|signal| sender.send(Message::Signal(signal))).is_ok()
    });
    Ok(())
}
