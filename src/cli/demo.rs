//! `superloop demo`

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use super::context::{Context, refuse_inside_turn};
use super::output;
use crate::demo::{self, Outcome};
use crate::format::cast::BUILT_IN_RUNNERS;

/// Watch a loop from spec to result in a throwaway project; needs no account
#[derive(clap::Args)]
pub struct Args {
    /// The example to run
    #[arg(default_value = "build", value_parser = PossibleValuesParser::new(demo::names()))]
    name: String,
    /// Use this agent CLI, and your account with it, in place of the script
    #[arg(long, value_parser = BUILT_IN_RUNNERS)]
    runner: Option<String>,
}

impl Args {
    pub fn run(self, _: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        Ok(match demo::run(&self.name, self.runner.as_deref(), &|words| output::say(words))? {
            Outcome::Complete => ExitCode::SUCCESS,
            Outcome::Unfinished => ExitCode::FAILURE,
            Outcome::Interrupted => ExitCode::from(130),
        })
    }
}
