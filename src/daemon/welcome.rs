//! A loop's first moment, in which nobody's money is to be spent by surprise.

use anyhow::Result;

use super::pass::Visit;
use crate::engine::PARKED;
use crate::engine::snapshot::Marker;
use crate::format::tree::branch_of;

pub fn is_due(Visit { folder, situation, .. }: &Visit<'_>, welcomed: bool) -> bool {
    let snapshot = situation.snapshot;
    let has_begun = snapshot.memory.taken > 0 || !snapshot.live.is_empty();
    !has_begun && snapshot.spec.saved.is_some() && !(welcomed && folder.exists())
}

/// Gives the loop its folder, and parks it if nobody here asked for it.
pub fn give(visit: &Visit<'_>) -> Result<()> {
    if let Some(reason) = reason_to_park(visit)? {
        visit.folder.set_marker(Marker::Pause, &format!("{PARKED}: {reason}\n"))?;
    }
    visit.folder.create()
}

fn reason_to_park(Visit { pass, world, folder, situation, .. }: &Visit<'_>) -> Result<Option<&'static str>> {
    let snapshot = situation.snapshot;
    let wanted = pass.outside.attended
        || situation.has(Marker::Start)
        || situation.has(Marker::Pause)
        || snapshot.memory.completion.is_some()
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
