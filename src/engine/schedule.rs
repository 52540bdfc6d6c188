//! Shares out slots and lanes among the loops that compete for them.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::handover::Handover;
use super::{Action, Decision, DecisionContext, Until};
use crate::format::job::{Job, Work};
use crate::format::machine::Machine;
use crate::format::state::{Queued, State};

/// What one running turn takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Agent,
    Gate,
    /// Takes no slot, so it is not limited.
    Free,
}

/// What one loop at a time may have, across its turns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Checkout,
    Merge,
}

/// What a loop has, and what it asks for.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Bid {
    pub priority: i64,
    pub began_at: Option<Timestamp>,
    pub holds: Vec<Slot>,
    pub wants: Vec<Slot>,
    /// The bid only reserves a slot while the loop's files settle, so that specs added together start by priority.
    pub tentative: bool,
    pub lane: Option<Lane>,
    /// The loop has begun its work in the lane, and so goes before any loop that has not.
    pub in_lane: bool,
}

impl Slot {
    pub fn of(job: &Job) -> Self {
        match &job.work {
            Work::Agent(_) => Self::Agent,
            Work::Gate { commands, .. } if !commands.is_empty() => Self::Gate,
            _ => Self::Free,
        }
    }
}

impl Bid {
    pub fn of(ctx: &DecisionContext<'_>, decision: &Decision) -> Self {
        let snapshot = ctx.snapshot;
        let loop_state = &snapshot.loop_state;
        let jobs = if let Action::Start(jobs) = &decision.action { jobs.as_slice() } else { &[] };
        let running = snapshot.live.iter().filter(|live| live.has_processes());
        let state = &decision.status.state;
        let (lane, in_lane) =
            if loop_state.handover.is_under_way() || jobs.iter().any(|job| job.work == Work::Sync) {
                let lane = (*state == State::Running).then_some(Lane::Merge);
                (lane, matches!(loop_state.handover, Handover::Merging(_)))
            } else {
                // Keep the checkout, or another loop's edits would void a wait or be credited to an unfinalized turn.
                let engaged =
                    !snapshot.live.is_empty() || state.is_active() || matches!(state, State::Waiting(_));
                let lane = (snapshot.is_in_place() && engaged).then_some(Lane::Checkout);
                (lane, loop_state.workflow.is_some() || !snapshot.live.is_empty())
            };
        let settling = if *state == State::Queued(Queued::Typing) {
            snapshot.seen.settled_at(&ctx.outside.machine)
        } else {
            None
        };
        let tentative = settling.is_some_and(|at| decision.status.until == Until::Time(at));
        Self {
            tentative,
            priority: snapshot.settings.priority,
            began_at: loop_state.began_at,
            holds: running.map(|live| Slot::of(&live.request.job)).collect(),
            wants: jobs.iter().map(Slot::of).chain(tentative.then_some(Slot::Agent)).collect(),
            lane,
            in_lane: in_lane && lane.is_some(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.holds.is_empty() && self.wants.is_empty() && !self.in_lane
    }

    /// Whether `job` has to wait for the scheduler. A record never does.
    pub fn is_needed_for(&self, job: &Job) -> bool {
        !matches!(job.work, Work::Record { .. }) && (self.lane.is_some() || Slot::of(job) != Slot::Free)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Share {
    /// The slots granted: the first entries of the bid's `wants`.
    Granted(Vec<Slot>),
    /// Holds what the loop waits for.
    Refused(String),
}

/// A share for each bid that wants something. Higher priority goes first, and then the loop that began
/// first, so that loops finish one after another.
pub fn share<'a>(
    bids: impl IntoIterator<Item = (&'a str, &'a Bid)>,
    machine: &Machine,
) -> Vec<(&'a str, Share)> {
    let mut bids: Vec<_> = bids.into_iter().filter(|(_, bid)| !bid.is_empty()).collect();
    bids.sort_by_key(|(id, bid)| {
        (std::cmp::Reverse(bid.priority), bid.began_at.unwrap_or(Timestamp::MAX), *id)
    });
    let held = |slot| bids.iter().flat_map(|(_, bid)| &bid.holds).filter(|held| **held == slot).count();
    let (mut agents, mut gates) = (
        machine.slots.saturating_sub(held(Slot::Agent)),
        machine.gate_slots.saturating_sub(held(Slot::Gate)),
    );

    let mut owners = BTreeMap::new();
    let claims: [fn(&Bid) -> bool; 3] = [|bid| !bid.holds.is_empty(), |bid| bid.in_lane, |_| true];
    for has_claim in claims {
        for (id, bid) in bids.iter().filter(|(_, bid)| has_claim(bid)) {
            if let Some(lane) = bid.lane {
                owners.entry(lane).or_insert(*id);
            }
        }
    }

    let mut share_of = |id: &str, bid: &Bid| {
        if let Some(lane) = bid.lane
            && let Some(&owner) = owners.get(&lane)
            && owner != id
        {
            return Share::Refused(match lane {
                Lane::Checkout => format!("waits for {owner}, which works in the checkout"),
                Lane::Merge => format!("waits for {owner} to merge first"),
            });
        }
        let mut take = |slot: &Slot| match slot {
            Slot::Agent => agents.checked_sub(1).map(|left| agents = left).is_some(),
            Slot::Gate => gates.checked_sub(1).map(|left| gates = left).is_some(),
            Slot::Free => true,
        };
        let granted: Vec<_> = bid.wants.iter().copied().take_while(|slot| take(slot)).collect();
        match bid.wants.first() {
            Some(Slot::Gate) if granted.is_empty() => {
                Share::Refused("waits for a free gate slot (`gate_slots` in superloop.toml)".into())
            }
            _ if granted.is_empty() => {
                Share::Refused("waits for a free slot (`slots` in superloop.toml)".into())
            }
            _ => Share::Granted(granted),
        }
    };
    bids.iter().filter(|(_, bid)| !bid.wants.is_empty()).map(|(id, bid)| (*id, share_of(id, bid))).collect()
}
