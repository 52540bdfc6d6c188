//! `superloop status`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};
use super::output;
use crate::view::inspect::Inspector;
use crate::view::status::Overview;

/// Show where every loop stands
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Print JSON, as it does whenever its output is no terminal
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        let inspector = Inspector::new(&world);
        output::json(&Overview::of(&inspector, &self.which.looks(&inspector)?)).map(|()| ExitCode::SUCCESS)
    }
}
