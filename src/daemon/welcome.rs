//! Sets up a new loop, and parks it if starting it could spend money that nobody meant to spend.

use anyhow::Result;

use super::pass::Cycle;
use crate::engine::PARKED;
use crate::engine::snapshot::Marker;
use crate::format::tree::branch_of;

/// The share of lines that a renamed spec has kept, allowing for a new title.
const ALIKE: f32 = 0.75;

pub fn is_due(Cycle { folder, ctx, .. }: &Cycle<'_>, welcomed: bool) -> bool {
    !ctx.snapshot.has_begun() && ctx.snapshot.spec.saved.is_some() && !(welcomed && folder.exists())
}

/// Gives the loop its folder, and parks it if nobody here asked for it.
pub fn give(cycle: &Cycle<'_>) -> Result<()> {
    if let Some(old) = renamed_from(cycle)? {
        let new = cycle.folder.id;
        let reason = format!(
            "its spec looks like that of {old}, which is missing; `superloop rename {old} {new}` keeps that loop's work\n"
        );
        cycle.folder.set_marker(Marker::Pause, &reason)?;
    } else if let Some(reason) = reason_to_park(cycle)? {
        cycle.folder.set_marker(Marker::Pause, &format!("{PARKED}: {reason}\n"))?;
    }
    cycle.folder.create()
}

/// The loop whose spec this one probably is, under a new name. Starting it would pay for the same work again.
fn renamed_from(Cycle { world, ctx, .. }: &Cycle<'_>) -> Result<Option<String>> {
    if ctx.has(Marker::Start) || ctx.has(Marker::Pause) {
        return Ok(None);
    }
    let (store, body) = (&world.store, &ctx.snapshot.spec.content.body);
    let mut orphans = store.specs(&store.config(world.now()).value)?;
    orphans
        .retain(|id, spec| !store.has(&spec.path) && matches!(store.spec_under_another_config(id), Ok(None)));
    // An orphan that cannot be read says so itself.
    let last_spec = |id: &str| {
        let folder = store.folder(id);
        let turns = folder.turns().ok()?;
        let last = turns.iter().rfind(|turn| turn.job().assignment().is_some())?;
        Some(folder.given(&last.request.folder()).ok()?.spec)
    };
    let is_alike = |old: String| similar::TextDiff::from_lines(old.trim(), body.trim()).ratio() >= ALIKE;
    Ok(orphans.into_keys().find(|id| last_spec(id).is_some_and(is_alike)))
}

fn reason_to_park(Cycle { pass, world, folder, ctx, .. }: &Cycle<'_>) -> Result<Option<&'static str>> {
    let snapshot = ctx.snapshot;
    let wanted = pass.outside.attended
        || ctx.has(Marker::Start)
        || ctx.has(Marker::Pause)
        || snapshot.loop_state.completion.is_some()
        || snapshot.settings.draft;
    Ok(if wanted || !world.host.has_repository {
        None
    } else if !folder.is_created() && world.git.resolve(&branch_of(folder.id))?.is_some() {
        Some("its branch exists, but its folder was gone")
    } else if !pass.outside.machine.start_committed_specs && world.git.is_committed(&snapshot.spec.path)? {
        Some("its spec was already committed when the daemon first saw it")
    } else {
        None
    })
}
