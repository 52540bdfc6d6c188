//! `superloop runner-smoke`

use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::context::{Context, Which};
use super::doctor::show_reports;
use crate::query::inspect::Query;
use crate::setup::Subject;
use crate::setup::doctor::Doctor;

/// Check each runner and its login, with one tiny real call
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world_anywhere()?;
        let subjects = Subject::chosen(&Query::new(&world), self.which.named())?;
        ensure!(!subjects.is_empty(), "the settings cannot be read; `superloop validate` says why");
        show_reports(|tell| Doctor::new(&world, tell)?.try_runners(&subjects, true))
    }
}
