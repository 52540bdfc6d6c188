//! `superloop merge`

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which, refuse_inside_turn};
use super::{attend, output};
use crate::control::{self, Control};
use crate::engine::advice;
use crate::engine::snapshot::Marker;
use crate::format::text;
use crate::format::tree::Presence;
use crate::query::inspect::{LoopView, Query};
use crate::query::merge_queue::{self, Mergeability};
use crate::world::World;

/// Merge a complete loop's change into its base, once the gates pass on the result
///
/// The loops of its `after` that were never merged are merged first.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Merge every loop that is ready, oldest first, and go past the others
    #[arg(long, conflicts_with_all = ["id", "flagged"])]
    all: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let world = context.world()?;
        if self.all {
            return merge_all(&world, context).map(output::exit_code);
        }
        let query = Query::new(&world);
        let mut order = Vec::new();
        add_in_order(&self.which.view(&query)?, &query, &mut BTreeSet::new(), &mut order);
        for id in order {
            if merge(&id, &world, context)? != Some(true) {
                return Ok(ExitCode::FAILURE);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Whether each loop that was ready got merged.
fn merge_all(world: &World, context: &Context) -> Result<bool> {
    let (mut tried, mut merged) = (BTreeSet::new(), 0);
    // Look again after each merge: if it fails, a loop that it stood in the way of is ready.
    loop {
        let mut views = Query::new(world).all()?;
        views.retain(|view| !(tried.contains(&view.snapshot.id) && view.status.state.is_complete()));
        let queue = merge_queue::of(&views, &*world.git);
        if let Some((view, _)) = queue.iter().find(|(_, it)| *it == Mergeability::Ready) {
            let id = &view.snapshot.id;
            tried.insert(id.clone());
            match merge(id, world, context) {
                Ok(Some(is_merged)) => merged += usize::from(is_merged),
                Ok(None) => return Ok(false),
                Err(error) => output::warn(format!("{id}: {error:#}")),
            }
            continue;
        }
        for view in views.iter().filter(|view| !tried.contains(&view.snapshot.id)) {
            let why = match queue.iter().find(|(other, _)| other.snapshot.id == view.snapshot.id) {
                Some((_, Mergeability::Merged)) => continue,
                Some((_, mergeability)) => mergeability.to_string(),
                None if view.status.state.is_complete() => continue,
                None => view.status.state.to_string(),
            };
            output::say(text::one_line(&format!("{}: passed over: {why}", view.snapshot.id)))?;
        }
        output::say(format!("Merged {}.", text::count(merged, "loop")))?;
        return Ok(merged == tried.len());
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
            && !other.snapshot.loop_state.merge_is_undone()
            && other.decision_context().requirements.held.is_empty()
        {
            add_in_order(&other, query, visited, order);
        }
    }
    order.push(snapshot.id.clone());
}

/// Whether the base holds the loop's change afterwards. None if a signal ended the merge.
fn merge(id: &str, world: &World, context: &Context) -> Result<Option<bool>> {
    let before = Query::new(world).one(id)?;
    output::say(Control::new(world, &before)?.merge()?)?;
    if is_settled(&before) {
        return Ok(Some(true));
    }
    let hooks = crate::git::hooks::skipped(&world.git.commit_hooks(), before.snapshot.settings.git.hooks);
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
    let is_merged = is_settled(&after);
    statuses.map(|statuses| (is_merged || statuses.is_some()).then_some(is_merged))
}

fn is_settled(view: &LoopView) -> bool {
    matches!(view.snapshot.presence, Some(Presence::Merged(_) | Presence::Empty))
}
