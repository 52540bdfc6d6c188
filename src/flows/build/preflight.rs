//! The gate checks that come before a build loop's next iteration.

use crate::engine::snapshot::Marker;
use crate::engine::{DecisionContext, Next};
use crate::format::job::{Entry, Gate, Mark};
use crate::format::state::{State, Stopped};
use crate::gates;

/// Returns `next`, unless it begins an iteration or stops the loop and a gate needs attention first.
pub fn before(next: Next, ctx: &DecisionContext<'_>) -> Next {
    let (snapshot, loop_state) = (ctx.snapshot, &ctx.snapshot.loop_state);
    let is_between_iterations = match &next {
        Next::Run(jobs) => jobs.iter().any(|job| job.mark.iteration > loop_state.iteration),
        Next::Wait(status) => matches!(status.state, State::Stopped(_)),
        Next::Invalid(_) | Next::Complete(_) => false,
    };
    if !is_between_iterations || !snapshot.live.is_empty() {
        return next;
    }
    // Agents may not change branches, so another iteration could not fix a failed lifecycle gate.
    if ctx.requirements.settings.lifecycle.block_on_failure
        && let Some(audit) = ctx.gate(Gate::Lifecycle)
        && audit.schedule.required
        && audit.is_red(ctx)
    {
        let detail = audit.condition(ctx).detail;
        let hint = format!("lifecycle: {detail}; then run `superloop start {}`", snapshot.id);
        return Next::stop_until_edited(Stopped::Stuck, hint);
    }
    // A person may have fixed something outside the code, so `start` makes such failed gates run again.
    if matches!(next, Next::Wait(_))
        && ctx.has(Marker::Start)
        && ctx.gates().iter().any(|it| gates::row(it.gate).sees_beyond_code && it.is_red(ctx))
    {
        return ctx.record(Entry::Release { notes: loop_state.releasing_notes.clone() }).into();
    }
    // Run the prerequisites gate now, so that the first role can be told which checks fail.
    if matches!(next, Next::Run(_))
        && !loop_state.gates.contains_key(&Gate::Prerequisites)
        && let Some(prerequisites) = ctx.gate(Gate::Prerequisites)
        && let Some(job) = prerequisites.due(Mark { iteration: loop_state.iteration, ..Mark::default() }, ctx)
    {
        return job.into();
    }
    next
}
