//! All that outlives a daemon, and what can go wrong between two of its effects.

use std::fmt;
use std::io;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::files::Files;
use super::git::{Repo, Tree};
use super::keepers::Process;
use super::promises::{Broken, Ledger};
use super::scenario::Scenario;
use crate::store::Store;
use crate::world::{Host, World};

pub const ROOT: &str = "/repo";
pub const CONFIG: &str = "/repo/.superloop/config.json";

#[derive(Clone)]
pub struct Reality {
    pub rng: Rng,
    pub now: Timestamp,
    pub scenario: &'static Scenario,
    pub weather: Weather,
    pub bug: Option<Bug>,
    pub files: Files,
    pub repo: Repo,
    pub processes: Vec<Process>,
    /// Turns whose keepers were launched by a daemon that died before they had taken them.
    pub stragglers: Vec<String>,
    /// One for each loop.
    pub ledgers: Vec<Ledger>,
    /// The code on which the tests have passed.
    pub passed: Vec<Tree>,
    /// The code of which a proof failed no check.
    pub proved: Vec<Tree>,
    pub slots: usize,
    pub daemon_is_alive: bool,
    pub disk_full_until: Timestamp,
    /// The loops, by index, that something has happened to.
    pub events: Vec<usize>,
    /// The loop that the daemon last looked at, where an edit does most harm.
    pub visited: usize,
    pub pass_began_at: Timestamp,
    /// For how many more effects the daemon is replacing files that people edit, which draws mishaps.
    pub delicate: u32,
    pub broken: Option<Broken>,
    pub trace: Option<Vec<String>>,
    last_name: u32,
}

/// The odds of each mishap in one run. Most runs have only some, so that none drowns the others.
#[derive(Debug, Clone, Default)]
pub struct Weather {
    /// The storm is over when this many have happened.
    pub mishaps_left: u32,
    pub crash: f64,
    pub power_cut: f64,
    pub dead_keeper: f64,
    pub full_disk: f64,
    pub hand_edit: f64,
    pub bad_turn: f64,
    pub bad_event: f64,
    pub shutdown: f64,
}

impl Weather {
    fn random(rng: &mut Rng, mishaps: RangeInclusive<u32>, fury: f64) -> Self {
        let mishaps_left = rng.u32(mishaps);
        let mut odds = |most: f64| if rng.bool() { (most * fury).min(0.7) * rng.f64() } else { 0.0 };
        Self {
            mishaps_left,
            crash: odds(0.04),
            power_cut: odds(0.7),
            dead_keeper: odds(0.01),
            full_disk: odds(0.01),
            hand_edit: odds(0.04),
            bad_turn: odds(0.6),
            bad_event: odds(0.3),
            shutdown: odds(0.03),
        }
    }
}

/// A way in which a interface breaks its contract, to show that the simulation notices.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bug {
    /// An exchange compares and then renames, so a racing save is overwritten.
    SwapIsNotAtomic,
    KeeperStartsTwice,
    ReapingSparesLeftovers,
    RedGateExitsZero,
    KeeperEndsUnheard,
    /// Durable writes are not synced.
    NothingIsSynced,
}

impl Reality {
    pub fn new(seed: u64, scenario: &'static Scenario, bug: Option<Bug>) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            weather: Weather::random(&mut rng, 2..=12, 1.0),
            slots: rng.usize(1..=2),
            ledgers: scenario.loops.iter().map(|id| Ledger::new(id)).collect(),
            rng,
            scenario,
            bug,
            now: Timestamp::from_second(1_800_000_000).unwrap(),
            files: Files::default(),
            repo: Repo::default(),
            processes: Vec::new(),
            stragglers: Vec::new(),
            passed: Vec::new(),
            proved: Vec::new(),
            daemon_is_alive: false,
            disk_full_until: Timestamp::UNIX_EPOCH,
            events: Vec::new(),
            visited: 0,
            pass_began_at: Timestamp::UNIX_EPOCH,
            delicate: 0,
            broken: None,
            trace: None,
            last_name: 0,
        }
    }

    /// The same past, with the daemon killed now and a short, fierce storm ahead.
    pub fn fork(&self, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let weather = Weather::random(&mut rng, 1..=3, 5.0);
        let mut fork = Self { rng, weather, daemon_is_alive: false, ..self.clone() };
        fork.tell(format_args!("A SHORT RUN BEGINS"));
        fork
    }

    /// Whether something with these odds goes wrong now.
    pub fn mishap(&mut self, odds: f64) -> bool {
        let happens = self.weather.mishaps_left > 0 && odds > 0.0 && self.rng.f64() < odds;
        self.weather.mishaps_left -= u32::from(happens);
        happens
    }

    pub fn tell(&mut self, what: fmt::Arguments<'_>) {
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{} {what}", self.now.strftime("%T%.3f")));
        }
    }

    /// A word that appears nowhere else.
    pub fn coin(&mut self, kind: &str) -> String {
        self.last_name += 1;
        format!("{kind}{:03}", self.last_name)
    }

    pub fn in_millis(&self, millis: i64) -> Timestamp {
        self.now + SignedDuration::from_millis(millis)
    }

    pub fn save(&mut self, path: &str, text: &str) {
        self.files.write(path, text.as_bytes(), true, self.now);
    }

    pub fn delete(&mut self, path: &str) {
        self.files.take(path, self.now);
    }

    pub fn disk_is_full(&self) -> bool {
        self.now < self.disk_full_until
    }

    /// Lets everybody but the daemon act.
    pub fn meanwhile(&mut self, zeal: f64) {
        self.now = self.in_millis(1);
        self.run_processes();
        if self.mishap(self.weather.dead_keeper * zeal) {
            self.kill_a_keeper();
        }
        if !self.disk_is_full() && self.mishap(self.weather.hand_edit * zeal) {
            self.edit_by_hand(self.visited);
        }
    }

    /// Comes before each effect of the daemon's, which happens only if this succeeds.
    pub fn effect(&mut self, takes_space: bool, what: fmt::Arguments<'_>) -> io::Result<()> {
        if self.daemon_is_alive {
            let zeal = if self.delicate > 0 { 15.0 } else { 1.0 };
            self.delicate = self.delicate.saturating_sub(1);
            self.meanwhile(zeal);
            if self.mishap(self.weather.crash * zeal) {
                self.crash();
            } else if self.mishap(self.weather.full_disk) {
                let millis = self.rng.i64(1..2000);
                self.disk_full_until = self.in_millis(millis);
                self.tell(format_args!("THE DISK IS FULL for {millis} ms"));
            }
        }
        if !self.daemon_is_alive || self.broken.is_some() {
            return Err(io::Error::other("the daemon is dead"));
        }
        if takes_space && self.disk_is_full() {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.tell(format_args!("  {what}"));
        Ok(())
    }

    pub fn crash(&mut self) {
        self.tell(format_args!("THE DAEMON DIES"));
        self.daemon_is_alive = false;
        if self.rng.f64() < self.weather.power_cut {
            self.tell(format_args!("THE POWER IS CUT"));
            self.files.lose_unsynced(self.in_millis(-30_000));
            self.kill_every_process();
            self.now = self.in_millis(60_000);
        }
    }

    /// The index of the loop whose folder `path` is in.
    pub fn loop_of(&self, path: &str) -> Option<usize> {
        self.ledgers.iter().position(|ledger| path.starts_with(&ledger.folder))
    }
}

/// Reality as the engine reaches it.
#[derive(Clone)]
pub struct Seams {
    reality: Arc<Mutex<Reality>>,
    /// Otherwise it is a person's command, which nothing interrupts.
    pub is_daemon: bool,
}

impl Seams {
    pub fn new(reality: Reality) -> Self {
        Self { reality: Arc::new(Mutex::new(reality)), is_daemon: false }
    }

    pub fn reality(&self) -> MutexGuard<'_, Reality> {
        self.reality.try_lock().expect("a run has one thread")
    }

    pub fn effect(&self, takes_space: bool, what: fmt::Arguments<'_>) -> io::Result<MutexGuard<'_, Reality>> {
        let mut reality = self.reality();
        if self.is_daemon {
            reality.effect(takes_space, what)?;
        } else {
            reality.now = reality.in_millis(1);
            reality.tell(format_args!("a command: {what}"));
        }
        Ok(reality)
    }

    pub fn world(&self, is_daemon: bool) -> World {
        let seams = Arc::new(Self { is_daemon, ..self.clone() });
        let clock = self.clone();
        World {
            store: Store::new(seams.clone(), ROOT.into()),
            git: seams.clone(),
            keepers: seams,
            clock: Box::new(move || clock.reality().now),
            host: Host {
                environment: Default::default(),
                zone: TimeZone::UTC,
                ..Host::new("/nonexistent".into(), "/worktrees".into(), true)
            },
        }
    }
}

pub fn name(path: &Path) -> &str {
    path.to_str().unwrap()
}
