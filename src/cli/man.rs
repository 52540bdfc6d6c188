//! `superloop man`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::context::Context;
use super::{help, output};

/// Print the manual page; read it with `superloop man | man -l -`
#[derive(clap::Args)]
pub struct Args {
    /// Write it there, with a page for each command
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self, _: &Context) -> Result<ExitCode> {
        if let Some(folder) = self.out {
            fs_err::create_dir_all(&folder)?;
            clap_mangen::generate_to(help::command(), &folder)?;
            return output::done(format!("Wrote the pages to {}", folder.display()));
        }
        let mut page = Vec::new();
        clap_mangen::Man::new(help::command()).render(&mut page)?;
        output::done(String::from_utf8(page)?)
    }
}
