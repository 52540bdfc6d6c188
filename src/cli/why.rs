//! `superloop why`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};
use super::output;
use crate::query::inspect::Inspector;
use crate::render::why;

/// Say what a loop is doing, what it lacks, and what would move it
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        let inspector = Inspector::new(&world);
        let look = self.which.look(&inspector)?;
        output::done(why::explain(&look.situation(), &look.rest, &look.status(&inspector).problems))
    }
}
