//! `superloop status`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};
use super::output;
use crate::view::inspect::Inspector;
use crate::view::legacy;
use crate::view::status::Overview;

/// Show where every loop stands
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Print JSON, as it does whenever its output is no terminal
    #[arg(long)]
    json: bool,
    /// Print one line of key=value words, about the loop that is named or else the first
    #[arg(long)]
    summary: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        let inspector = Inspector::new(&world);
        let looks = self.which.looks(&inspector)?;
        if self.summary {
            let line = legacy::in_order(&looks).first().map(|look| legacy::summary_line(look));
            return output::done(line.as_deref().unwrap_or("There is no loop yet."));
        }
        output::json(&Overview::of(&inspector, &looks)).map(|()| ExitCode::SUCCESS)
    }
}
