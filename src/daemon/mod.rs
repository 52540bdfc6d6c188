//! The daemon: it waits for events, and sends each loop that is due on a pass.

pub mod act;
mod anchor;
pub mod fault;
pub mod fleet;
mod log;
mod notice;
pub mod notify;
mod paperwork;
pub mod pass;
mod pool;
mod roll_call;
mod steward;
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

use self::anchor::Anchor;
use self::fleet::{Done, Fleet};
use self::notify::Notifier;
use self::pool::{PASSES_AT_ONCE, Pool};
use self::roll_call::RollCall;
use self::watch::{Look, Watch};
use self::watchdog::Watchdog;
use crate::engine::Rest;
use crate::format::problem::Problem;
use crate::git::Calls;
use crate::keeper::Processes;
use crate::store::MACHINE;
use crate::web;
use crate::world::World;
use crate::world::lock::Lock;

/// Timers stand still while the machine sleeps, so the clock is read at least this often.
const LONGEST_NAP: Duration = Duration::from_secs(10);
/// How often passes that take long are looked after.
const SUPERVISION: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mode {
    /// Until a signal.
    Serve,
    /// Until this loop, or every loop, rests.
    Attend(Option<String>),
}

/// Where each loop was left; none if a signal ended the run.
pub type Rests = Option<BTreeMap<String, Rest>>;

enum Message {
    /// No path: events were lost.
    Changed(Option<PathBuf>),
    KeeperEnded(PathBuf),
    Signal(i32),
}

pub fn run(mut world: World, mode: Mode, _lock: Lock) -> Result<Rests> {
    let (sender, inbox) = unbounded_channel();
    forward_signals(sender.clone())?;
    let to_daemon = sender.clone();
    let keepers =
        Arc::new(Processes::new(move |turn| drop(to_daemon.send(Message::KeeperEnded(turn.to_owned()))))?);
    world.keepers = keepers;
    world.store.refuse_newer_records()?;
    let roll_call = RollCall::new(&world);
    world.store.prepare()?;
    let anchor = Arc::new(Anchor::new(&world)?);
    world.store.disk = anchor.clone();
    let watch = Watch::new(&world.store, move |path| drop(sender.send(Message::Changed(path))));
    let world = Arc::new(world);
    let fleet = match &mode {
        Mode::Serve => Fleet::new(Arc::clone(&world), false, None),
        Mode::Attend(only) => Fleet::new(Arc::clone(&world), true, only.clone()),
    };
    let daemon = Daemon {
        notifier: Notifier::new(Arc::clone(&world)),
        watchdog: Watchdog::new(),
        world,
        anchor,
        roll_call,
        farewell: None,
        supervise_at: Instant::now(),
        mode,
        fleet,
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
    watchdog: Watchdog,
    world: Arc<World>,
    anchor: Arc<Anchor>,
    roll_call: RollCall,
    /// Why it has to exit, once the repository is gone.
    farewell: Option<Problem>,
    supervise_at: Instant,
    mode: Mode,
    fleet: Fleet,
    watch: Watch,
    page: web::Server,
    passes: Pool,
    rescan_at: Instant,
    recount: bool,
    /// It exits once the passes under way are back, and leaves the turns running.
    leaving: bool,
}

impl Daemon {
    async fn run(mut self, mut inbox: UnboundedReceiver<Message>) -> Result<Rests> {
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
            if let Some(rests) = self.ending() {
                return self.farewell.map_or(Ok(rests), |it| Err(anyhow!("{}; {}", it.message, it.hint)));
            }
            let until_due = self
                .fleet
                .next_wake()
                .map(|at| Duration::try_from(at.duration_since(self.world.now())).unwrap_or_default());
            let supervise_at = (!self.passes.tasks.is_empty()).then_some(self.supervise_at);
            let chores = [Some(self.rescan_at), self.roll_call.due_at, supervise_at].into_iter().flatten();
            let until_chores = chores.map(|at| at.saturating_duration_since(Instant::now()));
            let mut nap = self.watchdog.interval.map_or(LONGEST_NAP, |interval| interval.min(LONGEST_NAP));
            if !self.leaving {
                nap = until_due.into_iter().chain(until_chores).fold(nap, Duration::min);
            }
            tokio::select! {
                Some(message) = inbox.recv() => self.hear(message),
                Some(done) = self.passes.tasks.join_next() => self.welcome_back(done.context("a pass ended abnormally")?),
                () = tokio::time::sleep(nap) => {}
            }
            while let Ok(message) = inbox.try_recv() {
                self.hear(message);
            }
            while let Some(done) = self.passes.tasks.try_join_next() {
                self.welcome_back(done.context("a pass ended abnormally")?);
            }
        }
    }

    /// Running turns go on: after a rename the next daemon adopts them, and without their folders they end.
    fn leave_if_gone(&mut self) {
        if self.farewell.is_some() || self.anchor.holds() {
            return;
        }
        let (root, moved_to) = (&self.world.store.root, self.anchor.moved_to());
        let (fate, hint) = match &moved_to {
            Some(path) => (format!("was moved to {}", path.display()), "run `superloop daemon` there"),
            None => ("was moved or removed".to_owned(), "run `superloop daemon` where it is now"),
        };
        let message = format!("the repository {} {fate}, so its daemon exits", root.display());
        let problem = Problem::error(".git", 1, message, hint);
        self.notifier.run_commands_in(moved_to.unwrap_or_else(|| "/".into()));
        let at_work =
            self.fleet.reports().find(|(_, report)| report.rest.state.is_active()).map(|(id, _)| id);
        self.notifier
            .announce(at_work.or(self.fleet.ids().next().map(String::as_str)).unwrap_or_default(), &problem);
        Calls::interrupt_all();
        (self.farewell, self.leaving) = (Some(problem), true);
    }

    fn supervise(&mut self) {
        if self.supervise_at <= Instant::now() {
            self.supervise_at = Instant::now() + SUPERVISION;
            self.passes.relieve(self.fleet.blocked_for(SUPERVISION));
            for (id, report, memory) in self.fleet.supervise() {
                self.notifier.hear(&id, &report, &memory);
            }
        }
    }

    fn dispatch(&mut self) {
        let rescan = self.rescan_at <= Instant::now();
        self.recount |= self.roll_call.due_at.is_some_and(|at| at <= Instant::now());
        if rescan || self.recount {
            self.recount = false;
            self.watch.cover_common();
            if let Err(error) = self.fleet.recount() {
                tracing::warn!("{error:#}");
            }
            if self.world.store.has(MACHINE) {
                self.notifier.remember(Arc::clone(&self.fleet.outside().machine));
            }
            if let Err(error) =
                self.roll_call.take(self.fleet.ids().cloned().collect(), &self.world, &mut self.notifier)
            {
                tracing::warn!("{error:#}");
            }
            self.page.follow(self.fleet.outside().machine.web.listen, &self.world);
        }
        if rescan {
            self.fleet.rescan();
            let seconds =
                if self.watch.is_partial() { 1 } else { self.fleet.outside().machine.rescan_seconds.max(1) };
            self.rescan_at = Instant::now() + Duration::from_secs(seconds);
        }
        for id in self.fleet.take_departed() {
            self.watch.cover(&id, Arc::default());
            self.notifier.forget(&id);
        }
        for errand in self.fleet.errands(self.world.now()) {
            self.passes.spawn(errand);
        }
    }

    fn welcome_back(&mut self, done: Option<Done>) {
        let Some(done) = done else { return };
        if self.watch.cover(&done.id, Arc::clone(&done.report.places)) {
            self.fleet.touch(&done.id);
        }
        if self.anchor.holds() {
            self.notifier.hear(&done.id, &done.report, &done.memory);
        }
        self.fleet.finish(done);
    }

    fn hear(&mut self, message: Message) {
        if matches!(message, Message::Signal(_)) {
            Calls::interrupt_all();
        }
        match message {
            Message::Changed(path) => {
                match path.map_or(Some(Look::Everywhere), |path| self.watch.interpret(&path)) {
                    Some(Look::Everywhere) => self.rescan_at = Instant::now(),
                    Some(Look::Spec(path)) => {
                        self.recount = true;
                        self.fleet.touch_where(|source| source.path == path || source.rival.is_some());
                    }
                    Some(Look::Loops(ids)) => ids.iter().for_each(|id| self.recount |= !self.fleet.touch(id)),
                    None => {}
                }
            }
            Message::KeeperEnded(turn) => {
                self.fleet.touch(&self.world.store.loop_of_turn(&turn));
            }
            Message::Signal(SIGUSR1) => {
                tracing::info!("exiting; running turns go on, and the next daemon adopts them");
                self.leaving = true;
            }
            // The keepers have been told, and finish stopping by themselves.
            Message::Signal(_) if self.fleet.outside().closing => self.leaving = true,
            Message::Signal(_) => {
                tracing::info!("stopping; the work so far is kept");
                self.fleet.close();
            }
        }
    }

    fn ending(&self) -> Option<Rests> {
        let stopped = self.fleet.outside().closing
            && self.fleet.is_still()
            && !self.fleet.reports().any(|(_, report)| report.busy);
        if stopped || (self.leaving && self.passes.tasks.is_empty()) {
            return Some(None);
        }
        let rested = self.mode != Mode::Serve && !self.fleet.outside().closing && self.fleet.is_at_rest();
        rested.then(|| {
            Some(self.fleet.reports().map(|(id, report)| (id.to_owned(), report.rest.clone())).collect())
        })
    }
}

fn warn_unless_ready(world: &World) {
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
