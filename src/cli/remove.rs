//! `superloop remove`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};
use serde::{Deserialize, Serialize};

use super::closing::{self, Halted, Work};
use super::context::{Context, refuse_inside_turn};
use super::output;
use crate::format::github::PullState;
use crate::query::inspect::Query;
use crate::query::usage;
use crate::store::archive::Archive;
use crate::world::World;

/// Take a loop's spec, folder, worktree and branch away
///
/// A running turn is stopped. Nothing is lost: the command prints the line that brings the loop back.
/// `usage` still counts what it spent. The code of a loop that works in place stays in the checkout.
#[derive(clap::Args)]
pub struct Args {
    /// The loop: its spec's name without .md
    id: String,
    /// Bring back the Nth loop of this id that was removed
    #[arg(long, value_name = "N")]
    undo: Option<u32>,
}

/// What an undo has to know, beside the files in the archive.
#[derive(Serialize, Deserialize)]
struct Removal {
    spec: PathBuf,
    pause: Option<String>,
    work: Option<Work>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let world = context.world()?;
        match self.undo {
            Some(number) => undo(&self.id, number, &world)?,
            None => remove(&self.id, &world, context)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Each step can be repeated, and the folder goes last, so that running the command again finishes it.
fn remove(id: &str, world: &World, context: &Context) -> Result<()> {
    let found = Query::new(world).one(id)?.snapshot;
    let Halted { snapshot, pause } = closing::halt(&found, &format!("remove {}", found.id), context)?;
    let (id, archive) = (&snapshot.id, Archive::next(&world.store, &snapshot.id));
    let earlier = archive.record::<Removal>();
    let mut work = Work::of(&snapshot, &*world.git)?;

    if !snapshot.workspace_open {
        work = earlier.and_then(|earlier| earlier.work).or(work);
    }
    let (files, tip) = (work.as_ref().and_then(|it| it.files.as_ref()), work.as_ref().map(|it| &it.tip));
    let code = snapshot.git_state.as_ref().map(|git_state| &git_state.code);
    let pin = |(name, object): (&str, Option<&_>)| {
        Some((format!("{id}/removed-{}-{name}", archive.number), object.cloned()?))
    };
    world.git.pin(
        &[("branch", tip), ("files", files), ("code", code)].into_iter().filter_map(pin).collect::<Vec<_>>(),
    )?;
    archive.save_record(&Removal { spec: snapshot.spec.path.clone(), pause, work })?;

    let saved = closing::take_away(&snapshot, world)?;
    usage::keep(&world.store, &world.store.folder(id))?;
    archive.take(&snapshot.spec.path)?;
    let left = if snapshot.is_in_place() { "; what it changed in your checkout stays" } else { "" };
    output::say(format!("{id}: removed{saved}{left}"))?;
    if let Some(open) = snapshot.pull_request().filter(|it| it.state == PullState::Open) {
        output::say(format!(
            "Its pull request is still open, and its branch is still on the remote: {}",
            open.url
        ))?;
    }
    output::say(format!("To undo: superloop remove {id} --undo {}", archive.number))
}

fn undo(id: &str, number: u32, world: &World) -> Result<()> {
    let (archive, folder) = (Archive::new(&world.store, id, number), world.store.folder(id));
    let Removal { spec, pause, work } = archive.record().with_context(|| {
        format!("{id} has no removal {number} to undo; use the line that `remove` printed")
    })?;
    ensure!(!archive.is_displaced(&spec), "there is a new loop {id}; rename or remove it first");
    archive.give_back_folder()?;
    if let Some(work) = work {
        work.open_as(id, &folder, world)?;
    }
    archive.give_back(&spec)?;
    closing::release(&folder, pause.as_deref())?;
    archive.forget_record()?;
    output::say(format!("{id}: is back"))
}
