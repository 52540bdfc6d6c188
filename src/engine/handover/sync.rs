//! Brings today's base into a loop's branch. It is a merge that moves no base, and the loop need not be complete.

use super::{Goal, Handover, Source};
use crate::engine::snapshot::{Marker, Snapshot};
use crate::engine::{DecisionContext, Next, Status, Until, reset};
use crate::format::job::{Entry, Job, Refusal, Work};
use crate::format::state::{Stage, State, Waiting};

const REMOTE_PHASE: &str = "remote";
const OWN_PHASE: &str = "own";

/// The hand-over once a sync has been asked for.
pub(super) fn asked(before: &Handover, phase: Option<&str>) -> Handover {
    let then = if before.has_failed() { Handover::Untouched } else { before.clone() };
    match (phase, before) {
        (Some(OWN_PHASE), _) => with(Source::Own, then),
        (Some(REMOTE_PHASE), Handover::Failed { source: Source::RemoteBase, .. }) => {
            with(Source::RemoteBranch, with(Source::RemoteBase, then))
        }
        (Some(REMOTE_PHASE), _) => with(Source::RemoteBranch, with(Source::Base, then)),
        _ => with(Source::Base, then),
    }
}

/// Whether a sync also brings in what people have pushed to the loop's pull request.
pub fn follows_remote(snapshot: &Snapshot) -> bool {
    snapshot.loop_state.proposal.pushed.is_some() && snapshot.settings.git.follow_up > 0
}

pub(super) fn test_again(ctx: &DecisionContext<'_>) -> Job {
    record(Some(OWN_PHASE), ctx)
}

fn record(phase: Option<&str>, ctx: &DecisionContext<'_>) -> Job {
    let mut job = ctx.record(Entry::Sync);
    job.mark.phase = phase.map(str::to_owned);
    job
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
        Ok(()) => record(follows_remote(ctx.snapshot).then_some(REMOTE_PHASE), ctx),
        Err(refusal) => reset::decline(Marker::Sync, refusal, ctx),
    })
}

/// For a loop that is not complete: what a sync has to do before the workflow goes on.
pub fn next(ctx: &DecisionContext<'_>) -> Option<Next> {
    request(ctx).map(Next::from).or_else(|| match &ctx.snapshot.loop_state.handover {
        Handover::Asked { .. } => Some(ctx.chore("sync", Work::Sync).into()),
        Handover::Merging(merging) => Some(merging.next(ctx).into()),
        Handover::Failed { reason, source, .. } => Some(failed(reason, *source, ctx)),
        _ => None,
    })
}

pub(super) fn failed(reason: &str, source: Source, ctx: &DecisionContext<'_>) -> Next {
    let id = &ctx.snapshot.id;
    let cure = match source {
        Source::Base => {
            format!("put that right and run `superloop sync {id}`, or go on without the base with")
        }
        Source::RemoteBase | Source::RemoteBranch => {
            format!(
                "`superloop sync {id}` tries again, or merge by hand in `superloop shell {id}` and then run"
            )
        }
        Source::Own => format!("nothing is pushed: put that right in `superloop shell {id}`, and then run"),
    };
    let hint = format!("{reason}; the branch is as it was; {cure} `superloop start {id}`");
    Next::Wait(Status::new(State::Waiting(Waiting::Conflict), hint).at(Stage::Merge).until(Until::Edited))
}
