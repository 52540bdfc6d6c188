//! `superloop run`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which, refuse_inside_turn};
use super::{attend, dry_run, output};
use crate::control::Control;
use crate::format::settings::Workflow;
use crate::format::state::{Queued, State, Stopped, Waiting};
use crate::query::inspect::Query;

/// Run a loop, or all, in the foreground until nothing moves without you
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Give runners their fast_args
    #[arg(long)]
    fast: bool,
    /// Print what would run, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let mut world = context.world()?;
        world.host.fast = self.fast;
        let query = Query::new(&world);
        let views = self.which.views(&query)?;
        if self.dry_run {
            return dry_run::show(&query, &views);
        }
        refuse_inside_turn()?;
        if !world.store.config(world.now()).usable {
            query.problems.iter().for_each(output::warn);
            return Ok(ExitCode::FAILURE);
        }
        anyhow::ensure!(!views.is_empty(), "there is no loop to run; save a spec in .superloop/specs/");
        let named = self.which.named().is_some();
        for view in &views {
            let control = Control::new(&world, view)?;
            let (snapshot, state) = (&view.snapshot, &view.status.state);
            // A running daemon that has not seen this spec yet might park it, so start it explicitly.
            let is_new_to_daemon = query.daemon.is_some()
                && !snapshot.seen.welcomed
                && *state != State::Paused
                && !snapshot.settings.draft
                && snapshot.loop_state.taken == 0;
            if is_new_to_daemon
                || matches!(state, State::Waiting(Waiting::Login) | State::Queued(Queued::Typing))
            {
                control.start()?;
            } else if named {
                control.unpark()?;
            }
        }
        let only = if named { views.first().map(|view| view.snapshot.id.clone()) } else { None };
        // When running all loops, a queued loop (a draft, or one that waits for another) is not a failure.
        let fine = |state: &State| {
            state.is_complete()
                || *state == State::Waiting(Waiting::Approval)
                || (!named && matches!(state, State::Queued(_)))
        };
        let statuses = attend::until_idle(world, only)?;
        let world = context.world()?;
        Ok(output::exit_code(statuses.is_some_and(|mut statuses| {
            let was_given_up = |id: &str, state: &State| {
                *state == State::Stopped(Stopped::Cancelled)
                    && Query::new(&world)
                        .one(id)
                        .is_ok_and(|view| view.snapshot.settings.workflow == Workflow::Construct)
            };
            let had_loops = !statuses.is_empty();
            statuses.retain(|id, status| named || !was_given_up(id, &status.state));
            if statuses.is_empty() {
                return had_loops;
            }
            statuses.values().all(|status| fine(&status.state))
                && statuses.values().any(|status| !matches!(status.state, State::Queued(_)))
        })))
    }
}
