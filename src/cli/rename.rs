//! `superloop rename`

use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};

use super::closing::{self, Halted, Work};
use super::context::{Context, refuse_inside_turn};
use super::output;
use crate::engine::snapshot::{Marker, Snapshot};
use crate::format::spec;
use crate::format::text::some_of;
use crate::format::tree::branch_of;
use crate::query::branch;
use crate::query::inspect::Query;
use crate::store::Store;
use crate::world::World;

/// Give a loop another id: move its spec, folder, worktree and branch
///
/// A running turn is stopped, and its work is kept. This also completes the renaming of a spec by hand.
/// A loop whose branch is pushed or merged is not renamed.
#[derive(clap::Args)]
pub struct Args {
    /// The loop's id
    old: String,
    /// The id that it is to have
    new: String,
}

impl Args {
    /// Each step can be repeated, and the folder moves last, so that running the command again finishes it.
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let world = context.world()?;
        let found = Query::new(&world).one(&self.old)?.snapshot;
        let new = spec::loop_id(&format!("{}.md", self.new.trim_end_matches(".md")));
        let new = new.with_context(|| {
            format!("a spec called {} would not start a loop; choose another id", self.new)
        })?;
        let is_spec_moved = check(&found, &new, &world)?;

        let (old, command) = (&found.id, format!("rename {} {new}", found.id));
        let Halted { snapshot, pause } = closing::halt(&found, &command, context)?;
        let (store, folder) = (&world.store, world.store.folder(&new));
        closing::hold(&folder, &command, pause.as_deref())?;
        // A rename that was cut short may have moved the files already. Opening again would find none, and close the new worktree.
        let has_moved = !snapshot.workspace_open
            && store.folder(old).holds(Marker::Setup.name())
            && world.git.resolve(&branch_of(&new))?.is_some();
        if let Some(work) = Work::of(&snapshot, &*world.git)?.filter(|_| !has_moved) {
            work.open_as(&new, &store.folder(old), &world)?;
        }
        closing::take_away(&snapshot, &world)?;
        if !is_spec_moved && store.folder(old).idea().is_none() {
            store.move_if_there(&snapshot.spec.path, &Store::spec_path(&new))?;
        }
        store.rename_loop(old, &new)?;
        if !snapshot.has_begun() && pause.is_none() && !snapshot.settings.draft {
            folder.set_marker(Marker::Start, "")?;
        }
        closing::release(&folder, pause.as_deref())?;

        output::say(format!("{old}: is now {new}"))?;
        let mut waiting = Query::new(&world).chosen(None)?;
        waiting.retain(|view| view.snapshot.settings.after.contains(old));
        if !waiting.is_empty() {
            let ids = some_of(waiting.iter().map(|view| &view.snapshot.id), 12);
            output::warn(format!("`after` still names {old} in {ids}; change it to {new}"));
        }
        output::say(format!("To undo: superloop rename {new} {old}"))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Fails if the loop cannot take the id. Otherwise returns whether its spec has that name already.
fn check(snapshot: &Snapshot, new: &str, world: &World) -> Result<bool> {
    let (store, git, old) = (&world.store, &*world.git, &snapshot.id);
    ensure!(old != new, "{old} has that id already");
    branch::require_private(snapshot, git)?;
    ensure!(
        snapshot.horizons.is_empty(),
        "{old} belongs to a horizon by its id; take it out of horizons.json first"
    );
    let (has_spec, folder) = (store.has(&snapshot.spec.path), store.folder(new));
    let is_named = store.spec(new, &store.config(world.now()).value)?.is_some();
    ensure!(
        !(folder.has_turns() || folder.idea().is_some() || (is_named && has_spec)),
        "there is a loop {new} already; choose another id, or remove that one"
    );
    ensure!(has_spec || is_named, "the spec of {old} is missing; put it back first");
    // A rename that was cut short has made the branch, and has paused the new id before that.
    ensure!(
        git.resolve(&branch_of(new))?.is_none() || folder.holds(Marker::Pause.name()),
        "the branch {} is in the way; choose another id, or rename it with `git branch -m`",
        branch_of(new)
    );
    Ok(is_named)
}
