//! `superloop restart`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};

/// Begin a loop again, from today's base and spec
///
/// A running turn is stopped. Nothing is lost: the command prints the line that brings the work back.
/// What was spent still counts. A branch that is pushed or merged is never restarted.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        context.steer(&self.which, |control, _| control.restart())
    }
}
