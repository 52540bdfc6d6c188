//! `superloop doctor`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, refuse_inside_turn};
use super::output;
use crate::format::text::count;
use crate::setup::Report;
use crate::setup::doctor::{self, Doctor, Tell};

/// Try everything that a loop needs: git, runners, this machine, set-up and the tests
#[derive(clap::Args)]
pub struct Args {
    /// Also make one tiny real call with each runner
    #[arg(long)]
    probe: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        show_reports(|tell| {
            tell(doctor::git())?;
            match context.world() {
                Ok(world) => Doctor::new(&world, tell)?.examine_all(self.probe),
                Err(error) => tell(Report::of_error("repository", error, "mend that, and run this again")),
            }
        })
    }
}

/// Prints each report as it arrives. The exit code is a failure if any report failed.
pub(super) fn show_reports(examine: impl FnOnce(Tell<'_>) -> Result<()>) -> Result<ExitCode> {
    refuse_inside_turn()?;
    let mut failures = 0;
    examine(&mut |report: Report| {
        failures += usize::from(report.has_failed());
        output::say(report)
    })?;
    output::say(if failures == 0 {
        "\nReady.".into()
    } else {
        format!("\n{} to mend.", count(failures, "failure"))
    })?;
    Ok(output::exit_code(failures == 0))
}
