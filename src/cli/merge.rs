//! `superloop merge`

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which, refuse_inside_turn};
use super::{attend, output};
use crate::control::{self, Helm};
use crate::engine::advice;
use crate::engine::handover::Handover;
use crate::engine::snapshot::Marker;
use crate::format::text;
use crate::format::tree::Presence;
use crate::query::inspect::{Inspector, Look};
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
        let inspector = Inspector::new(&world);
        let mut order = Vec::new();
        add_in_order(&self.which.look(&inspector)?, &inspector, &mut BTreeSet::new(), &mut order);
        for id in order {
            if !merge(&id, &world, context)? {
                return Ok(ExitCode::FAILURE);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Adds the loop, after those that it builds on. One that a person has taken off the base again is left for them.
fn add_in_order(
    look: &Look,
    inspector: &Inspector<'_>,
    visited: &mut BTreeSet<String>,
    order: &mut Vec<String>,
) {
    let snapshot = &look.snapshot;
    visited.insert(snapshot.id.clone());
    let is_mergeable = |look: &Look| {
        look.snapshot.presence == Some(Presence::Absent) && !control::is_halted(&look.rest.state)
    };
    for id in &snapshot.settings.after {
        if is_mergeable(look)
            && !visited.contains(id)
            && let Ok(other) = inspector.one(id)
            && is_mergeable(&other)
            && other.snapshot.base() == snapshot.base()
            && !matches!(other.snapshot.memory.handover, Handover::Merged { .. })
            && !other.snapshot.memory.merge_was_undone
            && other.situation().bar.held.is_empty()
        {
            add_in_order(&other, inspector, visited, order);
        }
    }
    order.push(snapshot.id.clone());
}

/// Whether the base holds the loop's change afterwards.
fn merge(id: &str, world: &World, context: &Context) -> Result<bool> {
    let before = Inspector::new(world).one(id)?;
    output::say(Helm::new(world, &before)?.merge()?)?;
    if is_settled(&before) {
        return Ok(true);
    }
    let hooks = world.git.commit_hooks();
    if !hooks.is_empty() {
        output::warn(format!("{id}: warning: its commits were made without the hooks {}", hooks.join(", ")));
    }
    advice::about_the_branch(&before.situation()).iter().for_each(output::warn);
    for (turn, warning) in &before.snapshot.memory.warnings {
        output::warn(text::one_line(&format!("{id}: warning: {turn}: {warning}")));
    }

    let rests = attend::until_rest(context.world()?, Some(id.to_owned()));
    let after = Inspector::new(world).one(id)?;
    let is_pending = after.snapshot.memory.handover.is_under_way() || after.situation().has(Marker::Merge);
    // A merge that the daemon had begun by itself is not this command's to end.
    if is_pending && !is_settled(&after) && !before.snapshot.memory.handover.is_under_way() {
        Helm::new(world, &after)?.abort_merge()?;
        output::warn(format!("{id}: not merged; run `superloop merge {id}` again when you want it"));
    }
    rests.map(|_| is_settled(&after))
}

fn is_settled(look: &Look) -> bool {
    matches!(look.snapshot.presence, Some(Presence::Merged(_) | Presence::Empty))
}
