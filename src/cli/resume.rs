//! `superloop resume`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};

/// Go on with a paused or cancelled loop
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        context.steer(&self.which, |control, _| control.resume())
    }
}
