//! `superloop pr`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which, refuse_inside_turn};
use super::{attend, output};
use crate::control::Control;
use crate::query::inspect::Query;

/// Push a complete loop's branch, and open a pull request with its receipt
///
/// If it has one that is open, that is brought up to date. Later work of the loop is pushed there too.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Go on even if that publishes commits of your base that were never pushed
    #[arg(long)]
    carry: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let world = context.world()?;
        let before = self.which.view(&Query::new(&world))?;
        let id = &before.snapshot.id;
        output::say(Control::new(&world, &before)?.propose(self.carry)?)?;
        attend::until_idle(context.world()?, Some(id.clone()))?;
        let pushed = Query::new(&world).one(id)?.snapshot.loop_state.proposal.pushed.clone();
        Ok(output::exit_code(pushed != before.snapshot.loop_state.proposal.pushed))
    }
}
