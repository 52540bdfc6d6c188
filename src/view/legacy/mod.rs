//! What scripts for the bash tool read: its status keys, and its result files, derived from the turns.

mod ledger;
mod pulse;
mod results;

use anyhow::Result;
use jiff::Timestamp;

use self::ledger::Ledger;
pub use self::pulse::{Pulse, in_order, status_keys, summary_line, write_state};
use super::derived::Scene;
use crate::format::import::APPROVAL;
use crate::format::state::{State, Waiting};
use crate::store::to_json;
use crate::workflow::Situation;
use crate::world::World;

pub fn write(Scene { world, folder, situation, rest, .. }: &Scene<'_>) -> Result<()> {
    let Some(ledger) = draw(world, situation)? else { return Ok(()) };
    match ledger.approval(situation, rest.state == State::Waiting(Waiting::Approval)) {
        Some(approval) => folder.derive(APPROVAL, &to_json(&approval)?),
        None => folder.remove_derived(APPROVAL),
    }
}

/// The files that follow from the turns alone, for a gate that is about to look at them.
pub fn write_results(world: &World, situation: &Situation<'_>) -> Result<()> {
    draw(world, situation).map(drop)
}

fn draw(world: &World, situation: &Situation<'_>) -> Result<Option<Ledger>> {
    let (snapshot, folder) = (situation.snapshot, world.store.folder(&situation.snapshot.id));
    if snapshot.memory.taken == 0 {
        return Ok(None);
    }
    let ledger = Ledger::up_to_date(&folder, situation)?;
    ledger.write(&folder, situation)?;
    results::write(&folder, situation, &ledger, &world.store)?;
    Ok(Some(ledger))
}

/// UTC, to the second.
pub fn stamp(at: Timestamp) -> String {
    at.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
