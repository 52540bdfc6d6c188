//! `superloop cancel`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};
use crate::view::inspect::Look;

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
        let under_way = |look: &Look| {
            look.rest.state.is_active()
                && (look.snapshot.memory.taken > 0
                    || !look.snapshot.live.is_empty()
                    || look.snapshot.seen.queued.is_some())
        };
        context.steer_each(&self.which, under_way, "No loop is under way.", |helm| helm.cancel(&reason))
    }
}
