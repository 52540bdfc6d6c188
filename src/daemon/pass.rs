//! What the fleet tells a steward for a pass, and what it hears back.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;

use crate::compat::Pulse;
use crate::engine::memory::Memory;
use crate::engine::schedule::{Bid, Share};
use crate::engine::seen::Fault;
use crate::engine::snapshot::{Outside, Peer, Snapshot};
use crate::engine::{Decision, Rest, Situation};
use crate::flows::AllFlows;
use crate::format::digest::Digest;
use crate::git::Calls;
use crate::store::Folder;
use crate::store::catalog::SpecSource;
use crate::world::World;

/// One run of a loop's cycle, until it has nothing more to do now.
#[derive(Clone)]
pub struct Pass {
    pub id: String,
    pub source: SpecSource,
    pub outside: Outside,
    /// The scheduler's answer to the last bid.
    pub share: Option<Share>,
    /// Only look: another loop was asked for.
    pub idle: bool,
    pub progress: Arc<Progress>,
}

/// What is known of a pass that hangs or panics, and so gives no report.
#[derive(Default)]
pub struct Progress {
    pub calls: Arc<Calls>,
    last_read: Mutex<Option<(Peer, Arc<Memory>)>>,
}

impl Progress {
    pub fn note(&self, peer: Peer, memory: Arc<Memory>) {
        *self.last_read.lock().unwrap_or_else(PoisonError::into_inner) = Some((peer, memory));
    }

    /// In place of the report that it did not give.
    pub fn report(&self, id: &str, fault: &Fault) -> (Report, Arc<Memory>) {
        let last_read = self.last_read.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let (peer, memory) = last_read.unwrap_or_default();
        let snapshot = Snapshot { memory, ..Snapshot::new(id, Arc::new(AllFlows::default())) };
        let report = Report {
            rest: fault.rest.clone(),
            is_void: false,
            busy: false,
            bid: Bid::default(),
            queued: None,
            peer,
            pulse: Pulse::of(&snapshot, &fault.rest.state),
            follows_peers: false,
            wake_at: None,
            places: Arc::default(),
            base: None,
            cause: Cause::Fault,
            runners: BTreeSet::new(),
        };
        (report, snapshot.memory)
    }
}

/// What has brought a loop to rest, as far as that decides whether it is news.
#[derive(Debug, Clone, PartialEq)]
pub enum Cause {
    /// Its own turns and files.
    Own,
    /// A fault that lasts.
    Fault,
    /// A hold on a runner, by the name that it has for all loops.
    Login(Digest),
}

/// One round of a pass: what was read, and what was decided.
#[derive(Clone, Copy)]
pub struct Visit<'a> {
    pub pass: &'a Pass,
    pub world: &'a World,
    pub folder: &'a Folder<'a>,
    pub situation: &'a Situation<'a>,
    pub decision: &'a Decision,
    pub read_at: Timestamp,
}

/// How a pass left the loop.
#[derive(Debug, Clone)]
pub struct Report {
    pub rest: Rest,
    /// It is no loop yet, with a blank spec and no turns, or its folder is being deleted.
    pub is_void: bool,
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
    /// The branch that decides whether it is merged, once it is complete.
    pub base: Option<String>,
    pub cause: Cause,
    /// Those that a person has released with this loop.
    pub runners: BTreeSet<String>,
}

impl Report {
    /// Of a loop that asks for nothing, neither a slot nor to be woken.
    pub fn of(Visit { folder, situation, .. }: &Visit<'_>, rest: Rest) -> Self {
        let snapshot = situation.snapshot;
        Self {
            is_void: snapshot.is_unborn(),
            busy: situation.is_busy(),
            bid: Bid::default(),
            queued: None,
            peer: Peer::of(snapshot, &rest.state),
            pulse: Pulse::of(snapshot, &rest.state),
            follows_peers: !snapshot.settings.after.is_empty() && snapshot.memory.first_work.is_none(),
            wake_at: None,
            places: folder.places(snapshot),
            base: snapshot
                .memory
                .completion
                .as_ref()
                .and(snapshot.branch())
                .map(|_| snapshot.base().to_owned()),
            cause: Cause::Own,
            runners: if snapshot.memory.logins.was_released() {
                situation.possible_runners()
            } else {
                BTreeSet::new()
            },
            rest,
        }
    }
}
