//! `superloop lifecycle-audit`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::context::Context;
use super::output;
use crate::compat;
use crate::format::settings::Lifecycle;
use crate::gates::lifecycle::Audit;
use crate::store::to_json;

/// Find feature branches that lack a pull request, or are merged and still there
#[derive(clap::Args)]
pub struct Args {
    /// Audit the branches whose names start with this
    #[arg(long, value_name = "PREFIX", default_value_t = Lifecycle::default().feature_prefix)]
    feature_prefix: String,
    /// The branch that they should be merged into
    #[arg(long, value_name = "REF", default_value_t = Lifecycle::default().main_ref)]
    main_ref: String,
    /// Exit 1 if anything is found
    #[arg(long)]
    strict: bool,
    /// Also write the audit to this file, as JSON
    #[arg(long, value_name = "FILE")]
    json_out: Option<PathBuf>,
    /// Do not fetch, even if git does not know the main branch
    #[arg(long)]
    no_fetch: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (world, Self { feature_prefix, main_ref, strict, json_out, no_fetch }) = (context.world()?, self);
        let settings = Lifecycle { feature_prefix, main_ref, strict, no_fetch, ..Lifecycle::default() };
        let audit = world.with_access(|access| Audit::of(&settings, None, access))?;
        if let Some(path) = &json_out {
            path.parent().map(fs_err::create_dir_all).transpose()?;
            fs_err::write(path, to_json(&audit.document(&compat::stamp(world.now())))?)?;
        }
        output::say(&audit)?;
        if let Some(path) = json_out {
            output::say(format!("\njson report written: {}", path.display()))?;
        }
        Ok(output::exit_code(audit.passes()))
    }
}
