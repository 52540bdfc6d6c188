//! `superloop start`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};

/// Start a draft or a parked spec, skip a wait, or try a stopped loop again
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        context.steer(&self.which, |control, _| control.start())
    }
}
