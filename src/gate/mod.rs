//! The checks that the daemon makes itself, one file each.

mod coverage;
mod test_commands;

use anyhow::Result;

use crate::format::job::Gate;
use crate::format::launch::Exit;
use crate::format::turn::GateReport;
use crate::workflow::Situation;
use crate::world::World;

/// `ran` holds the commands of a gate that has some, and how they ended.
pub fn check(
    gate: Gate,
    ran: Option<(&[String], &Exit)>,
    situation: &Situation<'_>,
    world: &World,
) -> Result<GateReport> {
    match (gate, ran) {
        (_, Some((commands, exit))) => Ok(test_commands::report(commands, exit)),
        (Gate::Tests, None) => anyhow::bail!("the tests have no command"),
        (Gate::Coverage, None) => coverage::check(situation, world),
    }
}
