//! `superloop graph`

use std::process::ExitCode;

use anyhow::Result;

use super::context::Context;
use super::output;
use crate::engine::Flows;
use crate::flows::AllFlows;
use crate::format::settings::Workflow;

/// Print a workflow's stages and transitions as Mermaid
#[derive(clap::Args)]
pub struct Args {
    /// build, steps, debate or construct
    #[arg(value_parser = workflow)]
    workflow: Option<Workflow>,
    #[arg(long = "workflow", value_parser = workflow, hide = true, conflicts_with = "workflow")]
    flagged: Option<Workflow>,
}

impl Args {
    pub fn run(self, _: &Context) -> Result<ExitCode> {
        output::done(
            AllFlows::default().get(self.workflow.or(self.flagged).unwrap_or_default()).chart().mermaid(),
        )
    }
}

fn workflow(name: &str) -> Result<Workflow, serde_json::Error> {
    serde_json::from_value(name.into())
}
