//! `superloop why`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};
use super::output;
use crate::query::inspect::Query;
use crate::render::why;

/// Say what a loop is doing, what it lacks, and what would move it
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        let query = Query::new(&world);
        let view = self.which.view(&query)?;
        if view.snapshot.issue().is_some() || view.snapshot.pull_request().is_some() {
            query
                .github_problems()
                .iter()
                .try_for_each(|problem| output::say(crate::format::text::one_line(problem)))?;
        }
        output::done(why::explain(&view.decision_context(), &view.status, &view.status(&query).problems))
    }
}
