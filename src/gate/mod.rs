//! The checks that the daemon makes itself, one file each.

mod checklists;
mod coverage;
mod evidence;
mod files;
pub mod lifecycle;
pub mod pattern;
mod prerequisites;
mod test_commands;
mod validation;

use anyhow::Result;

use self::files::Files;
use crate::format::job::Gate;
use crate::format::launch::Exit;
use crate::format::text;
use crate::format::turn::GateReport;
use crate::workflow::{Situation, gates};
use crate::world::World;

/// The most findings that a report lists. Its summary counts them all.
const LISTED: usize = 100;

/// `ran` holds the commands of a gate that has some, and how they ended.
pub fn check(
    gate: Gate,
    ran: Option<(&[String], &Exit)>,
    situation: &Situation<'_>,
    world: &World,
) -> Result<GateReport> {
    if let Some((commands, exit)) = ran {
        return Ok(test_commands::report(commands, exit));
    }
    if gates::reads_own_folder(gate, &situation.bar) {
        // Drawn afresh from the turns, so that it is they that are judged.
        crate::view::legacy::write_results(world, situation)?;
    }
    let (bar, files) = (&situation.bar, Files::new(situation, &world.store));
    Ok(match gate {
        Gate::Tests => anyhow::bail!("the tests have no command"),
        Gate::Coverage => coverage::check(situation, world)?,
        Gate::Checklist => checklists::check(&bar.settings.checklists, &files),
        Gate::Validation => validation::check(situation, &files),
        Gate::Prerequisites => prerequisites::check(&bar.settings.prerequisites.checks, &files)?,
        Gate::Evidence => evidence::check(&bar.settings.evidence.artifacts, &files),
        Gate::Lifecycle => lifecycle::check(situation, world)?,
    })
}

/// A finding to a line, for a report's `detail`.
fn listing(findings: impl IntoIterator<Item = String>) -> String {
    findings.into_iter().take(LISTED).map(|finding| text::brief(&finding, 300) + "\n").collect()
}
