//! `superloop pause`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};

/// Pause a loop once its running turn has finished
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Why, for whoever looks at the status
    reason: Vec<String>,
    /// Stop the running turn too, keeping its work
    #[arg(long)]
    now: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        context.steer(&self.which, |control, _| control.pause(&self.which.words(&self.reason), self.now))
    }
}
