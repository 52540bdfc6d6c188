//! `superloop receipt`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};
use super::output;
use crate::query::inspect::Query;
use crate::render::receipt::Receipt;

/// Show what was asked, what changed, and what is and is not proven
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        let view = self.which.view(&Query::new(&world))?;
        let receipt = Receipt::read(&world, &view.decision_context())?;
        if self.json {
            output::json(&receipt).map(|()| ExitCode::SUCCESS)
        } else {
            output::done(receipt.markdown())
        }
    }
}
