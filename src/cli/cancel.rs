//! `superloop cancel`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};
use crate::format::state::{State, Stopped};
use crate::query::inspect::LoopView;

/// Stop a loop, or every loop that is under way, keeping the work
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Why, for whoever looks at the status
    reason: Vec<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let reason = self.which.words(&self.reason);
        let under_way = |view: &LoopView| {
            let snapshot = &view.snapshot;
            let has_begun = snapshot.has_begun() || snapshot.seen.queued.is_some();
            let keeps_trying =
                view.status.state == State::Stopped(Stopped::Stuck) && snapshot.seen.fault.is_some();
            (view.status.state.is_active() && has_begun) || keeps_trying
        };
        context.steer_each(&self.which, under_way, "No loop is under way.", |control| control.cancel(&reason))
    }
}
