//! `superloop diff`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};
use super::output;
use crate::git::DiffStyle;
use crate::query::branch;
use crate::query::inspect::Query;

const MOST_BYTES: usize = 64 << 20;

/// Show what a loop has changed in the code so far
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Only the files, and how much of each
    #[arg(long)]
    stat: bool,
    /// Only what has changed since your last approve or reject
    #[arg(long)]
    since_review: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        let (snapshot, git) = (self.which.view(&Query::new(&world))?.snapshot, &*world.git);
        let recent = if self.since_review { branch::trees_since_review(&snapshot, git)? } else { None };
        if self.since_review && recent.is_none() {
            output::warn(format!("You have given {} no verdict yet, so this is all of it.", snapshot.id));
        }
        let since = if recent.is_some() { " since your last verdict" } else { "" };
        let (from, to) = recent.map_or_else(|| branch::trees(&snapshot, git), Ok)?;
        if let Some(lag) = branch::lag(&snapshot) {
            output::warn(format!("{}: {lag}.", snapshot.id));
        }
        if from == to {
            output::warn(format!("{} has changed nothing{since}.", snapshot.id));
            return Ok(ExitCode::SUCCESS);
        }
        let style = if self.stat { DiffStyle::Stat } else { DiffStyle::Patch };
        output::done(git.diff(&from, &to, style, MOST_BYTES)?)
    }
}
