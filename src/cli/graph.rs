//! `superloop graph`

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::context::Context;
use super::output;
use crate::engine::Flows;
use crate::flows::AllFlows;
use crate::format::settings::{self, Pace, Workflow};

/// Print a workflow's stages and transitions as Mermaid
#[derive(clap::Args)]
pub struct Args {
    /// build, steps, debate or construct
    #[arg(value_parser = named::<Workflow>)]
    workflow: Option<Workflow>,
    #[arg(long = "workflow", value_parser = named::<Workflow>, hide = true, conflicts_with = "workflow")]
    flagged: Option<Workflow>,
    /// lean or full; by default, the pace that the config sets
    #[arg(long, value_parser = named::<Pace>)]
    pace: Option<Pace>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let pace = self.pace.or_else(|| configured_pace(context)).unwrap_or_default();
        let workflow = self.workflow.or(self.flagged).unwrap_or_default();
        output::done(AllFlows::default().get(workflow).chart(pace).mermaid())
    }
}

/// The pace of a loop that sets none of its own.
fn configured_pace(context: &Context) -> Option<Pace> {
    let world = context.world_anywhere().ok()?;
    let config = world.store.config(world.now());
    Some(settings::combine(&config.value, "", Path::new(""), None).ok()?.0.pace)
}

fn named<T: DeserializeOwned>(name: &str) -> Result<T, serde_json::Error> {
    serde_json::from_value(name.into())
}
