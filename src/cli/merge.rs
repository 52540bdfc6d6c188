//! `superloop merge`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which, refuse_inside_turn};
use super::{attend, output};
use crate::steer::Helm;
use crate::view::inspect::Inspector;

/// Merge a complete loop's branch into its base, once the gates pass on the result
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let world = context.world()?;
        let look = self.which.look(&Inspector::new(&world))?;
        output::say(Helm::new(&world, &look)?.merge()?)?;
        let rests = attend::until_rest(world, Some(look.snapshot.id))?;
        Ok(output::exit_code(rests.is_some_and(|rests| rests.values().all(|rest| rest.state.is_complete()))))
    }
}
