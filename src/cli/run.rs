//! `superloop run`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which, refuse_inside_turn};
use super::{attend, dry_run, output};
use crate::control::Helm;
use crate::format::state::{Queued, State, Waiting};
use crate::query::inspect::Inspector;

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
        let inspector = Inspector::new(&world);
        let looks = self.which.looks(&inspector)?;
        if self.dry_run {
            return dry_run::show(&inspector, &looks);
        }
        refuse_inside_turn()?;
        if !world.store.config(world.now()).usable {
            inspector.problems.iter().for_each(output::warn);
            return Ok(ExitCode::FAILURE);
        }
        anyhow::ensure!(!looks.is_empty(), "there is no loop to run; save a spec in .superloop/specs/");
        let named = self.which.named().is_some();
        for look in &looks {
            let helm = Helm::new(&world, look)?;
            let (snapshot, state) = (&look.snapshot, &look.rest.state);
            // A daemon that has yet to meet the spec might park it.
            let is_new_to_daemon = inspector.daemon.is_some()
                && !snapshot.seen.welcomed
                && *state != State::Paused
                && !snapshot.settings.draft
                && snapshot.memory.taken == 0;
            if is_new_to_daemon
                || matches!(state, State::Waiting(Waiting::Login) | State::Queued(Queued::Typing))
            {
                helm.start()?;
            } else if named {
                helm.unpark()?;
            }
        }
        let only = if named { looks.first().map(|look| look.snapshot.id.clone()) } else { None };
        // Among others, a draft or a loop that waits for one of them is no failure of its own.
        let fine = |state: &State| {
            state.is_complete()
                || *state == State::Waiting(Waiting::Approval)
                || (!named && matches!(state, State::Queued(_)))
        };
        let rests = attend::until_rest(world, only)?;
        Ok(output::exit_code(rests.is_some_and(|rests| {
            rests.values().all(|rest| fine(&rest.state))
                && rests.values().any(|rest| !matches!(rest.state, State::Queued(_)))
        })))
    }
}
