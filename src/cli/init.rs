//! `superloop init`

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::context::Context;
use super::output;
use crate::format::cast::BUILT_IN_RUNNERS;
use crate::setup::init::Found;
use crate::store::SPECS;

/// Set this repository up: find its agent CLIs and tests, and write a short config
#[derive(clap::Args)]
pub struct Args {
    /// Replace the config that is there, and keep a copy of it
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let repository = Arc::new(context.repository()?);
        let world = context.world_of(Arc::clone(&repository))?;
        let config = world.store.config_path.display();
        ensure!(
            self.force || !world.store.has(&world.store.config_path),
            "{config} exists already; edit it, or replace it with `superloop init --force`"
        );
        let found = Found::in_checkout(&world, &repository);
        let kept = found.write(&world.store)?;

        output::say(format!("Wrote {config} in {}.\n\n{}", world.store.root.display(), describe(&found)))?;
        if let Some(kept) = kept {
            output::say(format!("\nThe earlier config is now {}.", kept.display()))?;
        }
        if let Err(error) = world.git.check_ready() {
            output::say(format!("\nBefore a loop can start:\n{error}"))?;
        }
        output::done(format!(
            "\nNext:\n  \
             superloop doctor      tries all of this in a scratch worktree\n  \
             superloop new NAME    drafts a spec in {SPECS}/; plain prose there will do too\n  \
             superloop daemon      turns each spec into a tested branch"
        ))
    }
}

fn describe(found: &Found) -> String {
    let agent = match found.runners.split_first() {
        None => format!("none found; install one of {}, or add to `runners`", BUILT_IN_RUNNERS.join(", ")),
        Some((used, [])) => used.clone(),
        Some((used, others)) => format!("{used} (also found: {})", others.join(", ")),
    };
    let tests = match found.tests.as_slice() {
        [] => "none found; fill in `tests.commands`, or loops complete unverified".to_owned(),
        tests => tests.join("; "),
    };
    let rows = [
        ("agent", agent),
        ("project", found.toolchains.join(", ")),
        ("setup", found.setup.join("; ")),
        ("copy", found.copy.join(", ")),
        ("tests", tests),
    ];
    rows.iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("  {name:8} {value}\n"))
        .collect()
}
