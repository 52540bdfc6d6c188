//! `superloop why`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};
use super::output;
use crate::query::inspect::Query;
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
        let query = Query::new(&world);
        let view = self.which.view(&query)?;
        output::done(why::explain(&view.decision_context(), &view.status, &view.status(&query).problems))
    }
}
