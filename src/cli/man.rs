//! `superloop man`

use std::process::ExitCode;

use anyhow::Result;

use super::context::Context;

/// To be written
#[derive(clap::Args)]
pub struct Args {

}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        anyhow::bail!("not built: {context:?}")
    }
}
