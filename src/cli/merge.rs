//! `superloop merge`

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which, refuse_inside_turn};
use super::{attend, output};
use crate::control::{self, Control};
use crate::engine::advice;
use crate::engine::handover::Handover;
use crate::engine::snapshot::Marker;
use crate::format::text;
use crate::format::tree::Presence;
use crate::query::inspect::{LoopView, Query};
use crate::world::World;

/// Merge a complete loop's change into its base, once the gates pass on the result
///
/// The loops of its `after` that were never merged are merged first.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let world = context.world()?;
        let query = Query::new(&world);
        let mut order = Vec::new();
        add_in_order(&self.which.view(&query)?, &query, &mut BTreeSet::new(), &mut order);
        for id in order {
            if !merge(&id, &world, context)? {
                return Ok(ExitCode::FAILURE);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Adds the loop to `order`, after its dependencies. A dependency whose merge a person undid is left out.
fn add_in_order(view: &LoopView, query: &Query<'_>, visited: &mut BTreeSet<String>, order: &mut Vec<String>) {
    let snapshot = &view.snapshot;
    visited.insert(snapshot.id.clone());
    let is_mergeable = |view: &LoopView| {
        view.snapshot.presence == Some(Presence::Absent) && !control::is_halted(&view.status.state)
    };
    for id in &snapshot.settings.after {
        if is_mergeable(view)
            && !visited.contains(id)
            && let Ok(other) = query.one(id)
            && is_mergeable(&other)
            && other.snapshot.base() == snapshot.base()
            && !matches!(other.snapshot.loop_state.handover, Handover::Merged { .. })
            && !other.snapshot.loop_state.merge_was_undone
            && other.decision_context().requirements.held.is_empty()
        {
            add_in_order(&other, query, visited, order);
        }
    }
    order.push(snapshot.id.clone());
}

/// Whether the base holds the loop's change afterwards.
fn merge(id: &str, world: &World, context: &Context) -> Result<bool> {
    let before = Query::new(world).one(id)?;
    output::say(Control::new(world, &before)?.merge()?)?;
    if is_settled(&before) {
        return Ok(true);
    }
    let hooks = world.git.commit_hooks();
    if !hooks.is_empty() {
        output::warn(format!("{id}: warning: its commits were made without the hooks {}", hooks.join(", ")));
    }
    advice::about_the_branch(&before.decision_context()).iter().for_each(output::warn);
    for (turn, warning) in &before.snapshot.loop_state.warnings {
        output::warn(text::one_line(&format!("{id}: warning: {turn}: {warning}")));
    }

    let statuses = attend::until_idle(context.world()?, Some(id.to_owned()));
    let after = Query::new(world).one(id)?;
    let is_pending =
        after.snapshot.loop_state.handover.is_under_way() || after.decision_context().has(Marker::Merge);
    // Abort the unfinished merge, unless the daemon had begun it before this command ran.
    if is_pending && !is_settled(&after) && !before.snapshot.loop_state.handover.is_under_way() {
        Control::new(world, &after)?.abort_merge()?;
        output::warn(format!("{id}: not merged; run `superloop merge {id}` again when you want it"));
    }
    statuses.map(|_| is_settled(&after))
}

fn is_settled(view: &LoopView) -> bool {
    matches!(view.snapshot.presence, Some(Presence::Merged(_) | Presence::Empty))
}
