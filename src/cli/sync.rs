//! `superloop sync`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};

/// Bring today's base into a loop's branch
///
/// It waits for the running turn. As in a merge, the gates run again, and a conflict goes to an agent.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        context.steer(&self.which, |control, _| control.sync())
    }
}
