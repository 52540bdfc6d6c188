//! Rewinding and restarting: what the markers ask for, and when that is refused.

use super::DecisionContext;
use super::snapshot::{Marker, Snapshot};
use crate::format::job::{Entry, Job, Refusal, Target, Work};

/// What the loop's markers ask for. A restart comes first, so that a rewind can undo one that is still pending.
pub fn wanted(snapshot: &Snapshot) -> Option<(Marker, Result<Target, Refusal>)> {
    let (marker, file) = [Marker::Restart, Marker::Rewind]
        .into_iter()
        .find_map(|it| Some((it, snapshot.markers.get(&it)?)))?;
    Some((marker, target(marker, &file.text, snapshot)))
}

/// Reads a marker's text. That of `rewind` is empty, an iteration, or `undo` and the number of a reset.
pub fn target(marker: Marker, text: &str, snapshot: &Snapshot) -> Result<Target, Refusal> {
    require_branch(marker, snapshot)?;
    let (id, iteration) = (&snapshot.id, snapshot.iteration());
    let resets = asked_for(snapshot);
    let number = |word: &str| {
        let hint = "leave it empty, or write the number of an iteration";
        word.parse().or_else(|_| refuse(format!("{} cannot be read", snapshot.path(marker.name())), hint))
    };
    let target = match text.split_whitespace().collect::<Vec<_>>()[..] {
        _ if marker == Marker::Restart => Target::Start,
        [] if iteration == 0 => return refuse(format!("{id} has no iteration to undo"), "let it run first"),
        [] => Target::Iteration(iteration - 1),
        ["undo", reset] => Target::Undo(number(reset)?),
        _ => Target::Iteration(number(text)?),
    };
    match target {
        Target::Iteration(wanted) if wanted > iteration => refuse(
            format!("{id} has not reached iteration {wanted}"),
            &format!("name one from 0 to {iteration}"),
        ),
        Target::Iteration(_) if resets > snapshot.loop_state.resets => refuse(
            format!("{id} is about to restart, which leaves no iteration to undo"),
            &format!("to call that off, run `{}`", undo_command(id, resets)),
        ),
        Target::Undo(wanted) if !(1..=resets).contains(&wanted) => refuse(
            format!("{id} has no rewind or restart {wanted} to undo"),
            "use the line that the command printed",
        ),
        _ => Ok(target),
    }
}

/// How many resets the loop has had, counting a restart that is still pending.
pub fn asked_for(snapshot: &Snapshot) -> u32 {
    snapshot.loop_state.resets + u32::from(snapshot.markers.contains_key(&Marker::Restart))
}

/// Refuses a marker that moves the loop's branch, unless the loop has one.
pub fn require_branch(marker: Marker, snapshot: &Snapshot) -> Result<(), Refusal> {
    let (id, verb) = (&snapshot.id, marker.name());
    if !snapshot.changes_code() {
        refuse(
            format!("{id} changes no code, so there is nothing to {verb}"),
            "to run it again, remove it and begin anew",
        )
    } else if snapshot.is_in_place() {
        let reason = format!("{id} works in your checkout, where a {verb} could overwrite your own work");
        refuse(reason, "use git yourself, and the loop takes that as an edit")
    } else if snapshot.git_state.is_none() {
        refuse(
            format!("{id} has not begun, so there is nothing to {verb}"),
            "it starts from the base as it is then",
        )
    } else {
        Ok(())
    }
}

fn refuse<T>(reason: String, hint: &str) -> Result<T, Refusal> {
    Err(Refusal { reason, hint: hint.to_owned() })
}

/// The job that carries out or declines what the markers ask for.
pub fn job(ctx: &DecisionContext<'_>) -> Option<Job> {
    Some(match wanted(ctx.snapshot)? {
        (marker, Ok(to)) => ctx.chore(marker.name(), Work::Reset { to }),
        (marker, Err(refusal)) => decline(marker, refusal, ctx),
    })
}

pub fn decline(marker: Marker, refusal: Refusal, ctx: &DecisionContext<'_>) -> Job {
    Job { refusal: Some(refusal), ..ctx.record(Entry::Decline { marker: marker.name().to_owned() }) }
}

pub fn marker_of(target: Target) -> Marker {
    if target == Target::Start { Marker::Restart } else { Marker::Rewind }
}

/// The command that undoes the loop's reset with this number.
pub fn undo_command(id: &str, number: u32) -> String {
    format!("superloop rewind {id} --undo {number}")
}
