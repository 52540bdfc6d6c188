//! What scripts for the bash tool read: its status keys, and its result files, derived from the turns.

mod ledger;
mod results;
mod summary;
pub mod tally;

use anyhow::Result;
use jiff::Timestamp;

pub use self::ledger::{LEDGER, Latest, write_history};
pub use self::summary::{LoopSummary, in_order, status_keys, summary_line, write_state};
use crate::engine::DecisionContext;
use crate::format::import::APPROVAL;
use crate::format::state::{State, Waiting};
use crate::query::derived_input::DerivedInput;
use crate::store::to_json;
use crate::world::World;

/// While a loop with more turns than this works, these files may lag.
pub const KEPT_CURRENT: u32 = 1000;

/// The files that tell how things stand now.
pub fn write_latest(
    DerivedInput { world, folder, ctx, status, .. }: &DerivedInput<'_>,
    latest: &Latest,
) -> Result<()> {
    results::write(folder, ctx, latest, &world.store)?;
    match latest.approval(ctx, status.state == State::Waiting(Waiting::Approval)) {
        Some(approval) => folder.derive(APPROVAL, &to_json(&approval)?),
        None => folder.remove_derived(APPROVAL),
    }
}

/// The files that follow from the turns alone, for a gate that is about to look at them.
pub fn write_results(world: &World, ctx: &DecisionContext<'_>) -> Result<()> {
    let (snapshot, folder) = (ctx.snapshot, world.store.folder(&ctx.snapshot.id));
    if snapshot.loop_state.taken == 0 {
        return Ok(());
    }
    results::write(&folder, ctx, &write_history(&folder, ctx)?, &world.store)
}

/// UTC, to the second.
pub fn stamp(at: Timestamp) -> String {
    at.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
