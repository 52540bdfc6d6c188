//! `superloop new`

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::context::Context;
use super::output;
use crate::format::settings::Workflow;
use crate::setup::draft;

/// Write a draft spec from a template
#[derive(clap::Args)]
pub struct Args {
    /// The new loop's name, such as add-login
    id: String,
    /// What the loop does with its spec
    #[arg(long, default_value = "build", value_parser = workflows())]
    workflow: Workflow,
}

fn workflows() -> impl TypedValueParser<Value = Workflow> {
    PossibleValuesParser::new(["build", "steps", "debate", "construct"])
        .try_map(|name| serde_json::from_value::<Workflow>(name.into()))
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (id, path) = draft::write(&self.id, self.workflow, &context.world()?)?;
        output::done(format!(
            "Wrote {}. It is a draft, and does not start.\n\
             Fill it in, check it with `superloop lint {id}`, and then run `superloop start {id}`.",
            path.display()
        ))
    }
}
