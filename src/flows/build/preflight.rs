//! What the gates put before a build loop's next iteration.

use crate::engine::snapshot::Marker;
use crate::engine::{Next, Situation};
use crate::format::job::{Entry, Gate, Mark};
use crate::format::state::{State, Stopped};
use crate::gates;

/// What to do in place of `next`, if that begins an iteration or stops the loop.
pub fn before(next: Next, situation: &Situation<'_>) -> Next {
    let (snapshot, memory) = (situation.snapshot, &situation.snapshot.memory);
    let is_between_iterations = match &next {
        Next::Run(jobs) => jobs.iter().any(|job| job.mark.iteration > memory.iteration),
        Next::Rest(rest) => matches!(rest.state, State::Stopped(_)),
        Next::Invalid(_) | Next::Complete(_) => false,
    };
    if !is_between_iterations || !snapshot.live.is_empty() {
        return next;
    }
    // No agent may touch a branch, so another iteration could not help.
    if situation.bar.settings.lifecycle.block_on_failure
        && let Some(audit) = situation.gate(Gate::Lifecycle)
        && audit.schedule.required
        && audit.is_red(situation)
    {
        let detail = audit.condition(situation).detail;
        let hint = format!("lifecycle: {detail}; then run `superloop start {}`", snapshot.id);
        return Next::stop_until_edited(Stopped::Stuck, hint);
    }
    // What a person has put right outside the code may be all that was missing.
    if matches!(next, Next::Rest(_))
        && situation.has(Marker::Start)
        && situation.gates().iter().any(|it| gates::row(it.gate).sees_beyond_code && it.is_red(situation))
    {
        return situation.record(Entry::Release { notes: memory.releasing_notes.clone() }).into();
    }
    // The first role is told which prerequisites fail.
    if matches!(next, Next::Run(_))
        && !memory.gates.contains_key(&Gate::Prerequisites)
        && let Some(prerequisites) = situation.gate(Gate::Prerequisites)
        && let Some(job) =
            prerequisites.due(Mark { iteration: memory.iteration, ..Mark::default() }, situation)
    {
        return job.into();
    }
    next
}
