//! Brings today's base into a loop's branch. It is a merge that moves no base, and the loop need not be complete.

use super::{Goal, Handover, Source};
use crate::engine::snapshot::{Marker, Snapshot};
use crate::engine::{DecisionContext, Next, Status, Until, reset};
use crate::format::job::{Entry, Job, Refusal, Work};
use crate::format::state::{Stage, State, Waiting};

/// The hand-over once a sync has been asked for.
pub(super) fn asked(before: &Handover) -> Handover {
    let then = if before.has_failed() { Handover::Untouched } else { before.clone() };
    with(Source::Base, then)
}

pub(super) fn with(source: Source, then: Handover) -> Handover {
    Handover::Asked { helped: false, goal: Goal::Sync { with: source, then: Box::new(then) } }
}

pub fn check(snapshot: &Snapshot) -> Result<(), Refusal> {
    reset::require_branch(Marker::Sync, snapshot)?;
    if snapshot.is_merged() {
        let reason = format!("{} is merged into {}", snapshot.id, snapshot.base());
        return Err(Refusal { reason, hint: "there is nothing left to keep up to date".into() });
    }
    Ok(())
}

/// The job that records or declines a `sync` marker.
pub(super) fn request(ctx: &DecisionContext<'_>) -> Option<Job> {
    if !ctx.has(Marker::Sync) || ctx.snapshot.loop_state.handover.is_under_way() {
        return None;
    }
    Some(match check(ctx.snapshot) {
        Ok(()) => ctx.record(Entry::Sync),
        Err(refusal) => reset::decline(Marker::Sync, refusal, ctx),
    })
}

/// For a loop that is not complete: what a sync has to do before the workflow goes on.
pub fn next(ctx: &DecisionContext<'_>) -> Option<Next> {
    request(ctx).map(Next::from).or_else(|| match &ctx.snapshot.loop_state.handover {
        Handover::Asked { .. } => Some(ctx.chore("sync", Work::Sync).into()),
        Handover::Merging(merging) => Some(merging.next(ctx).into()),
        Handover::Failed { reason, .. } => Some(failed(reason, ctx)),
        _ => None,
    })
}

pub(super) fn failed(reason: &str, ctx: &DecisionContext<'_>) -> Next {
    let id = &ctx.snapshot.id;
    let hint = format!(
        "{reason}; the branch is as it was; put that right and run `superloop sync {id}`, or go on without the \
         base with `superloop start {id}`"
    );
    Next::Wait(Status::new(State::Waiting(Waiting::Conflict), hint).at(Stage::Merge).until(Until::Edited))
}
