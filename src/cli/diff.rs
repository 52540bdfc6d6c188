//! `superloop diff`

use std::process::ExitCode;

use anyhow::{Context as _, Result};

use super::context::{Context, Which};
use super::output;
use crate::view::inspect::Inspector;
use crate::workspace::DiffStyle;

const MOST_BYTES: usize = 64 << 20;

/// Show what a loop has changed in the code so far
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Only the files, and how much of each
    #[arg(long)]
    stat: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        let snapshot = self.which.look(&Inspector::new(&world))?.snapshot;
        let ground = snapshot.ground.with_context(|| format!("{} has not begun", snapshot.id))?;
        // Once the worktree is freed, the branch is a person's to add to.
        let tip = ground
            .workspace
            .branch()
            .filter(|_| snapshot.memory.completion.is_some() && !snapshot.workspace_open);
        let code = match tip.map(|branch| world.git.resolve(branch)).transpose()?.flatten() {
            Some(commit) => world.git.tree_of(&commit)?,
            None => ground.code,
        };
        if code == ground.origin {
            output::warn(format!("{} has changed nothing.", snapshot.id));
            return Ok(ExitCode::SUCCESS);
        }
        output::done(world.git.diff(
            &ground.origin,
            &code,
            if self.stat { DiffStyle::Stat } else { DiffStyle::Patch },
            MOST_BYTES,
        )?)
    }
}
