//! `superloop rewind`

use std::process::ExitCode;

use anyhow::{Result, bail};

use super::context::{Context, Which, refuse_inside_turn};
use super::{attend, output};
use crate::control::Control;
use crate::engine::reset;
use crate::engine::snapshot::Marker;
use crate::query::inspect::Query;

/// Put a loop's code and tasks back to the end of an earlier iteration, and pause it
///
/// A running turn is stopped. Nothing is lost: the command prints the line that brings the work back.
/// What was spent still counts. A branch that is pushed or merged is never rewound.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// The iteration to keep, or 0 for none; by default, the last one is undone
    #[arg(long, value_name = "N")]
    to: Option<u32>,
    /// Bring back what the loop's Nth rewind or restart took away
    #[arg(long, value_name = "N", conflicts_with = "to")]
    undo: Option<u32>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let world = context.world()?;
        let view = self.which.view(&Query::new(&world))?;
        let (id, before) = (&view.snapshot.id, &view.snapshot);
        let wanted = match (self.to, self.undo) {
            (Some(iteration), _) => iteration.to_string(),
            (_, Some(reset)) => format!("undo {reset}"),
            (None, None) => String::new(),
        };
        Control::new(&world, &view)?.rewind(&wanted)?;
        attend::quietly(context.world()?, Some(id.clone()))?;

        let after = Query::new(&world).one(id)?;
        let resets = after.snapshot.loop_state.resets;
        if after.snapshot.markers.contains_key(&Marker::Rewind) {
            bail!("{id} is {}, and is rewound once that is over; {}", after.status.state, after.status.hint);
        }
        if resets == reset::asked_for(before) {
            bail!("{id} was not rewound; `superloop why {id}` says why");
        }
        output::say(format!(
            "{id}: at the end of iteration {}, and paused; `superloop resume {id}` goes on",
            after.snapshot.iteration()
        ))?;
        output::say(format!("To undo: {}", reset::undo_command(id, resets)))?;
        Ok(ExitCode::SUCCESS)
    }
}
