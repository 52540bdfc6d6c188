//! What the controller tells a reconciler for a pass, and what it hears back.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;

use crate::compat::LoopSummary;
use crate::engine::loop_state::LoopState;
use crate::engine::schedule::{Bid, Share};
use crate::engine::seen::Fault;
use crate::engine::snapshot::{Outside, Peer, Snapshot};
use crate::engine::{Decision, DecisionContext, Status};
use crate::flows::AllFlows;
use crate::format::digest::Digest;
use crate::format::tree::Oid;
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
    /// Read the loop but do not act, because the run is for another loop.
    pub idle: bool,
    pub progress: Arc<Progress>,
}

/// What is known of a pass that hangs or panics, and so gives no report.
#[derive(Default)]
pub struct Progress {
    pub calls: Arc<Calls>,
    last_read: Mutex<Option<(Peer, Arc<LoopState>)>>,
}

impl Progress {
    pub fn note(&self, peer: Peer, loop_state: Arc<LoopState>) {
        *self.last_read.lock().unwrap_or_else(PoisonError::into_inner) = Some((peer, loop_state));
    }

    /// Builds a report for a pass that gave none.
    pub fn report(&self, id: &str, fault: &Fault) -> (Report, Arc<LoopState>) {
        let last_read = self.last_read.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let (peer, loop_state) = last_read.unwrap_or_default();
        let snapshot = Snapshot { loop_state, ..Snapshot::new(id, Arc::new(AllFlows::default())) };
        let report = Report {
            status: fault.status.clone(),
            is_void: false,
            busy: false,
            bid: Bid::default(),
            queued: None,
            peer,
            summary: LoopSummary::of(&snapshot, &fault.status.state),
            follows_peers: false,
            wake_at: None,
            places: Arc::default(),
            base: None,
            cause: Cause::Fault,
            runners: BTreeSet::new(),
        };
        (report, snapshot.loop_state)
    }
}

/// Why a loop stopped or waits, as far as that decides whether to notify.
#[derive(Debug, Clone, PartialEq)]
pub enum Cause {
    /// Its own turns and files.
    Own,
    /// A fault that lasts.
    Fault,
    /// A login hold on a runner, with a digest that is the same for all loops.
    Login(Digest),
}

/// One round of a pass: what was read, and what was decided.
#[derive(Clone, Copy)]
pub struct Cycle<'a> {
    pub pass: &'a Pass,
    pub world: &'a World,
    pub folder: &'a Folder<'a>,
    pub ctx: &'a DecisionContext<'a>,
    pub decision: &'a Decision,
    pub read_at: Timestamp,
}

/// How a pass left the loop.
#[derive(Debug, Clone)]
pub struct Report {
    pub status: Status,
    /// The loop does not exist yet (a blank spec and no turns), or its folder is being deleted.
    pub is_void: bool,
    /// Whether any of its turns has processes.
    pub busy: bool,
    pub bid: Bid,
    pub queued: Option<String>,
    pub peer: Peer,
    pub summary: LoopSummary,
    /// The loop has not begun its work, and has loops in `after`.
    pub follows_peers: bool,
    pub wake_at: Option<Timestamp>,
    pub places: Arc<[PathBuf]>,
    /// The branch that decides whether it is merged, once it is complete, and the tip that the pass saw.
    pub base: Option<(String, Option<Oid>)>,
    pub cause: Cause,
    /// The runners whose login hold a person has released through this loop.
    pub runners: BTreeSet<String>,
}

impl Report {
    /// A report that asks for neither a slot nor a wake-up.
    pub fn of(Cycle { folder, ctx, .. }: &Cycle<'_>, status: Status) -> Self {
        let snapshot = ctx.snapshot;
        let is_mergeable = snapshot.loop_state.completion.is_some() && snapshot.branch().is_some();
        Self {
            is_void: snapshot.is_unborn() || snapshot.is_being_moved(),
            busy: ctx.is_busy(),
            bid: Bid::default(),
            queued: None,
            peer: Peer::of(snapshot, &status.state),
            summary: LoopSummary::of(snapshot, &status.state),
            follows_peers: !snapshot.settings.after.is_empty() && snapshot.loop_state.first_work.is_none(),
            wake_at: None,
            places: folder.places(snapshot),
            base: is_mergeable.then(|| (snapshot.base().to_owned(), snapshot.base_tip.clone())),
            cause: Cause::Own,
            runners: if snapshot.loop_state.logins.was_released() {
                ctx.possible_runners()
            } else {
                BTreeSet::new()
            },
            status,
        }
    }
}
