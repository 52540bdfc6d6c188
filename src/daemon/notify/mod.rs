//! Tells a person, once, when a loop completes, stops or needs them. No loop ever waits for that.

mod channels;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::channels::Channel;
use super::pass::{Cause, Report};
use crate::disk::Durability;
use crate::engine::Status;
use crate::engine::loop_state::LoopState;
use crate::format::digest::Digest;
use crate::format::github::{Issue, PullRequest};
use crate::format::machine::Machine;
use crate::format::problem::Problem;
use crate::format::state::{State, Stopped, Waiting};
use crate::format::{VERSION, text};
use crate::store::{MACHINE, SPECS};
use crate::world::World;

const LEDGER: &str = "notifications.json";
const REMEMBERED_PER_LOOP: usize = 16;
/// The ledger's key for occasions that concern several loops. No loop has this id.
const ALL_LOOPS: &str = "*";
/// How long a daemon that is exiting waits for what is being sent.
const PATIENCE: Duration = Duration::from_secs(4);

/// What `[notify] command` gets on its standard input, and a JSON webhook as its body.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    pub version: u32,
    /// `loop_complete`, `loop_stop` or `needs_person`.
    pub event: String,
    pub loop_id: String,
    pub repo: String,
    pub state: String,
    pub reason: Option<String>,
    pub hint: String,
    pub iteration: u32,
    pub branch: Option<String>,
    pub cost_usd: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<Issue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullRequest>,
    /// All of it in a line.
    pub message: String,
    #[schemars(with = "String")]
    pub timestamp: Timestamp,
}

/// `daemon/notifications.json`
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ledger {
    /// The latest occasions of each loop that have been dealt with.
    known: BTreeMap<String, Vec<Digest>>,
    /// Yet to be tried, or to be tried again. One that is being sent is not here, so a crash never repeats it.
    pending: Vec<QueuedNotice>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Parcel")]
struct QueuedNotice {
    channel: Channel,
    notice: Notice,
    tries: u32,
}

pub struct Notifier {
    shared: Arc<Shared>,
    /// The start time, if there was no ledger. Loops whose last turn ended before it are not notified.
    amnesty: Option<Timestamp>,
    /// For the next `dispatch`.
    fresh: Option<Vec<QueuedNotice>>,
    senders: Vec<JoinHandle<()>>,
}

struct Shared {
    world: Arc<World>,
    ledger: Mutex<Ledger>,
    leaving: AtomicBool,
    fallback: Mutex<Fallback>,
}

/// What it takes to tell that the repository is gone.
#[derive(Default)]
struct Fallback {
    /// As it was while its file was there.
    machine: Option<Arc<Machine>>,
    /// In place of the checkout.
    folder: Option<PathBuf>,
}

impl Notifier {
    pub fn new(world: Arc<World>) -> Self {
        let stored: Option<Ledger> = world.store.record(LEDGER);
        let amnesty = stored.is_none().then(|| world.now());
        let mut ledger = stored.unwrap_or_default();
        let fresh = Some(std::mem::take(&mut ledger.pending));
        let (ledger, leaving) = (Mutex::new(ledger), AtomicBool::new(false));
        let shared = Arc::new(Shared { world, ledger, leaving, fallback: Mutex::default() });
        Self { shared, amnesty, fresh, senders: Vec::new() }
    }

    pub fn hear(&mut self, id: &str, report: &Report, loop_state: &LoopState) {
        let Some((event, occasion)) = occasion(report, loop_state) else { return };
        let is_new_to_loop = self.shared.learn(id, occasion);
        let is_old = loop_state.last_at.zip(self.amnesty).is_some_and(|(rested, since)| rested < since);
        let is_news = match &report.cause {
            Cause::Login(hold) => self.shared.learn(ALL_LOOPS, hold.clone()),
            Cause::Fault => is_new_to_loop,
            Cause::Own => is_new_to_loop && !is_old,
        };
        if is_news {
            let notice = notice(event, id, &report.status, loop_state, &self.shared.world);
            self.post(&Notice { branch: report.peer.branch.clone(), ..notice });
        } else if is_new_to_loop {
            // The ledger is to be saved all the same.
            self.fresh.get_or_insert_default();
        }
    }

    /// Notifies a problem that affects all loops, under one loop's id. The caller must avoid repeats.
    pub fn announce(&mut self, id: &str, problem: &Problem) {
        let hint = format!("{}; {}", problem.message, problem.hint);
        let status = Status { hint, ..Status::invalid(problem) };
        self.post(&notice("needs_person", id, &status, &LoopState::default(), &self.shared.world));
    }

    fn post(&mut self, notice: &Notice) {
        let channels = Channel::all(&self.shared.machine().notify).into_iter();
        let queue = channels.map(|channel| QueuedNotice { channel, notice: notice.clone(), tries: 0 });
        self.fresh.get_or_insert_default().extend(queue);
    }

    /// Keeps the settings in memory, since their file is lost if the repository is removed.
    pub fn remember(&self, machine: Arc<Machine>) {
        self.shared.fallback().machine = Some(machine);
    }

    /// Sets the folder that notify commands run in once the checkout is gone.
    pub fn run_commands_in(&self, folder: PathBuf) {
        self.shared.fallback().folder = Some(folder);
    }

    /// For a loop that is gone.
    pub fn forget(&self, id: &str) {
        self.shared.ledger.lock().unwrap_or_else(PoisonError::into_inner).known.remove(id);
    }

    /// Saves the notices queued since the last call, and starts sending them.
    pub fn dispatch(&mut self) {
        let Some(queue) = self.fresh.take() else { return };
        self.shared.change(|ledger| ledger.pending.extend(queue.iter().cloned()));
        self.senders.retain(|sender| !sender.is_finished());
        for queued in queue {
            let shared = Arc::clone(&self.shared);
            self.senders.extend(std::thread::Builder::new().spawn(move || shared.deliver(queued)).ok());
        }
    }
}

impl Drop for Notifier {
    /// Waits briefly for the senders. The next daemon sends whatever is still pending.
    fn drop(&mut self) {
        self.dispatch();
        let wait = |longest: Duration| {
            let deadline = Instant::now() + longest;
            while Instant::now() < deadline && !self.senders.iter().all(JoinHandle::is_finished) {
                std::thread::sleep(Duration::from_millis(5));
            }
        };
        wait(PATIENCE);
        self.shared.leaving.store(true, Ordering::Relaxed);
        wait(Duration::from_millis(200));
    }
}

impl Shared {
    fn fallback(&self) -> MutexGuard<'_, Fallback> {
        self.fallback.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn machine(&self) -> Arc<Machine> {
        let store = &self.world.store;
        let (in_force, fallback) = (store.machine(self.world.now()), self.fallback());
        let is_gone = fallback.folder.is_some() || !(store.has(MACHINE) || store.has(SPECS));
        match &fallback.machine {
            Some(machine) if is_gone => Arc::clone(machine),
            _ => Arc::clone(&in_force.value),
        }
    }

    /// Records the occasion, and returns whether it is new.
    fn learn(&self, id: &str, occasion: Digest) -> bool {
        let mut ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        let known = ledger.known.entry(id.to_owned()).or_default();
        if known.contains(&occasion) {
            return false;
        }
        known.push(occasion);
        known.drain(..known.len().saturating_sub(REMEMBERED_PER_LOOP));
        true
    }

    fn change(&self, change: impl FnOnce(&mut Ledger)) {
        let mut ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut ledger);
        if let Err(error) = self.world.store.save_record(LEDGER, &*ledger, Durability::Derived) {
            tracing::warn!("{error:#}");
        }
    }

    fn deliver(&self, mut queued: QueuedNotice) {
        while !self.leaving.load(Ordering::Relaxed) {
            self.change(|ledger| ledger.pending.retain(|pending| *pending != queued));
            let (QueuedNotice { channel, notice, tries }, settings) = (&queued, &self.machine().notify);
            let Err(error) = channel.send(notice, settings, self) else { return };
            let again = *tries < channel.retries(settings);
            let fate = if again { "trying again" } else { "giving up" };
            tracing::warn!(loop_id = notice.loop_id, "cannot notify by {channel}: {error:#}; {fate}");
            if !again {
                return;
            }
            queued.tries += 1;
            self.change(|ledger| ledger.pending.push(queued.clone()));
            let backoff = Duration::from_millis(500 << (2 * (queued.tries - 1)).min(10));
            let asked = error.downcast_ref::<channels::Refused>().and_then(|refused| refused.retry_after);
            std::thread::sleep(backoff.max(asked.unwrap_or_default().min(Duration::from_hours(1))));
        }
    }
}

/// The event's name, and what tells this occasion from the loop's others.
fn occasion(report: &Report, loop_state: &LoopState) -> Option<(&'static str, Digest)> {
    let Report { status, is_void, cause, .. } = report;
    let event = match &status.state {
        State::Complete { .. } => "loop_complete",
        State::Stopped(_) => "loop_stop",
        state if state.needs_person() && !is_void => "needs_person",
        _ => return None,
    };
    let (first_turn, state) = (&loop_state.first_turn, &status.state);
    if *cause == Cause::Fault {
        return Some((event, Digest::of_value(&(first_turn, state, "fault", loop_state.taken))));
    }
    // An occasion normally counts as new after another agent turn. The states listed here can recur without one.
    let moment = match status.state {
        State::Complete { .. } => loop_state.iteration,
        State::Stopped(Stopped::SetupFailed) | State::Waiting(Waiting::Conflict) => loop_state.taken,
        _ => loop_state.spend.turns,
    };
    Some((event, Digest::of_value(&(first_turn, state, moment))))
}

fn notice(event: &str, id: &str, status: &Status, loop_state: &LoopState, world: &World) -> Notice {
    let link = world.store.folder(id).link();
    let pull_request = loop_state.proposal.pull_request(&link);
    let issue = link.issue.map(|linked| linked.issue);
    let unnamed = pull_request
        .iter()
        .filter(|it| !status.hint.contains(&it.url))
        .map(|it| format!("; pull request: {it}"));
    let links: String = issue.iter().map(|issue| format!("; issue: {}", issue.url)).chain(unnamed).collect();
    Notice {
        version: VERSION,
        event: event.to_owned(),
        loop_id: id.to_owned(),
        repo: world.store.root.display().to_string(),
        state: status.state.name().to_owned(),
        reason: status.state.reason(),
        hint: text::one_line(&status.hint),
        iteration: loop_state.iteration,
        branch: None,
        cost_usd: loop_state.spend.cost_usd,
        issue,
        pull_request,
        message: text::one_line(&format!("{id} is {}: {}{links}", status.state, status.hint)),
        timestamp: world.now(),
    }
}
