//! `superloop accept`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};

/// Take the changes that a loop holds, or that any loop holds, as your own
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        context.steer_each(
            &self.which,
            |view| !view.decision_context().requirements.held.is_empty(),
            "Nothing is held.",
            |control| control.accept(),
        )
    }
}
