//! `superloop list`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};
use super::output;
use crate::compat::{self, LoopSummary};
use crate::format::state::State;
use crate::query::inspect::{LoopView, Query};
use crate::render::terminal::columns;

/// List the loops, with their specs and when each last ran
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        let query = Query::new(&world);
        let views = self.which.views(&query)?;
        query.problems.iter().filter(|problem| problem.is_error()).for_each(output::warn);
        if views.is_empty() {
            return output::done("There is no loop yet; save a spec in .superloop/specs/");
        }
        let heading = ["ID", "STATUS", "SPEC", "LAST RUN", "STATE"].map(String::from);
        let rows: Vec<_> =
            [heading].into_iter().chain(compat::in_order(&views).into_iter().map(row)).collect();
        output::done(columns(&rows))
    }
}

fn row(view: &LoopView) -> [String; 5] {
    let (snapshot, state) = (&view.snapshot, &view.status.state);
    let LoopSummary { active, at, .. } = LoopSummary::of(snapshot, state);
    let status = match state {
        State::Complete { .. } => "COMPLETED",
        _ if active => "RUNNING",
        _ if at.is_none() => "NOT STARTED",
        State::Stopped(_) | State::Paused | State::Invalid(_) => "STOPPED",
        _ => "STARTED",
    };
    let (spec, at) = (snapshot.spec.path.display().to_string(), at.map_or("-".into(), compat::stamp));
    [snapshot.id.clone(), status.into(), spec, at, state.to_string()]
}
