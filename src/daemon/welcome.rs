//! Sets up a new loop, and parks it if starting it could spend money that nobody meant to spend.

use anyhow::Result;

use super::pass::Cycle;
use crate::engine::PARKED;
use crate::engine::snapshot::Marker;
use crate::format::tree::branch_of;

pub fn is_due(Cycle { folder, ctx, .. }: &Cycle<'_>, welcomed: bool) -> bool {
    !ctx.snapshot.has_begun() && ctx.snapshot.spec.saved.is_some() && !(welcomed && folder.exists())
}

/// Gives the loop its folder, and parks it if nobody here asked for it.
pub fn give(cycle: &Cycle<'_>) -> Result<()> {
    if let Some(reason) = reason_to_park(cycle)? {
        cycle.folder.set_marker(Marker::Pause, &format!("{PARKED}: {reason}\n"))?;
    }
    cycle.folder.create()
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
