//! `superloop completions`

use std::process::ExitCode;

use anyhow::Result;

use super::context::Context;
use super::{help, output};

/// Print a completion script for your shell
#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self, _: &Context) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut help::command(), "superloop", &mut script);
        output::done(String::from_utf8(script)?)
    }
}
