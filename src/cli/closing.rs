//! Stops a loop and closes its worktree without losing work, and opens that again: the steps that `clean`, `remove`
//! and `rename` share.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::attend;
use super::context::Context;
use crate::engine::snapshot::{Marker, Snapshot};
use crate::engine::{BUSY, PAUSE_NOW};
use crate::format::proof;
use crate::format::tree::{Oid, Workspace, WorkspaceKind, branch_of};
use crate::git::{Git, Survey};
use crate::query::inspect::Query;
use crate::store::Folder;
use crate::world::World;

/// Comes before the text of the pause that such a command found.
const EARLIER: &str = "\nIt was paused before:";

/// A loop that runs nothing, and is paused.
pub struct Halted {
    pub snapshot: Snapshot,
    /// The text of the pause marker that the loop had before.
    pub pause: Option<String>,
}

/// Pauses the loop, and waits until its running turn has been stopped and recorded.
pub fn halt(snapshot: &Snapshot, command: &str, context: &Context) -> Result<Halted> {
    let (world, id) = (context.world()?, &snapshot.id);
    ensure!(world.store.lone.is_none(), "this debate is its folder; move or delete that");
    let config = world.store.config(world.now());
    ensure!(
        config.usable && config.value.entries().all(|entry| entry.id != id),
        "{} names {id} under `loops`, or cannot be read; put that right first",
        world.store.config_path.display()
    );
    let pause = snapshot.markers.get(&Marker::Pause).and_then(|marker| match &marker.text {
        text if text.starts_with(BUSY) => Some(text.split_once(EARLIER)?.1.trim_start().to_owned()),
        text => Some(text.clone()),
    });
    world.store.prepare()?;
    hold(&world.store.folder(id), command, pause.as_deref())?;
    // Without a daemon, only a turn that has begun needs one.
    let query = Query::new(&world);
    if query.daemon.is_some() || !snapshot.live.is_empty() {
        attend::quietly(context.world()?, Some(id.clone()))?;
    }
    let view = query.one(id)?;
    ensure!(
        !view.decision_context().has_running_turn(),
        "{id} is {}, and its turn could not be stopped; {}",
        view.status.state,
        view.status.hint
    );
    Ok(Halted { snapshot: view.snapshot, pause })
}

/// Pauses a loop for as long as `command` works on it. The marker keeps the earlier `pause`, in case of a kill.
pub fn hold(folder: &Folder<'_>, command: &str, pause: Option<&str>) -> Result<()> {
    let earlier = pause.map(|text| format!("{EARLIER}\n{text}")).unwrap_or_default();
    folder.set_marker(Marker::Pause, &format!("{BUSY} `superloop {command}`\n{PAUSE_NOW}\n{earlier}"))
}

/// Puts the loop's pause marker back as [`halt`] found it.
pub fn release(folder: &Folder<'_>, pause: Option<&str>) -> Result<()> {
    match pause {
        Some(text) => folder.set_marker(Marker::Pause, text),
        None => folder.remove_marker(Marker::Pause),
    }
}

/// What it takes to make a loop's branch and worktree again.
#[derive(Serialize, Deserialize)]
pub struct Work {
    pub tip: Oid,
    /// The worktree's files, if it is open.
    pub files: Option<Oid>,
    /// The loop's `copy` setting.
    copy: Vec<String>,
}

impl Work {
    /// None unless the loop has a branch.
    pub fn of(snapshot: &Snapshot, git: &dyn Git) -> Result<Option<Self>> {
        let (Some(git_state), Some(branch)) = (&snapshot.git_state, snapshot.branch()) else {
            return Ok(None);
        };
        let Some(tip) = git.resolve(&branch.name)? else { return Ok(None) };
        let survey = snapshot.workspace_open.then(|| git.survey(&git_state.workspace)).transpose()?;
        Ok(Some(Self { tip, files: survey.map(|it| it.tree), copy: snapshot.settings.copy.clone() }))
    }

    /// Makes the branch and the worktree of loop `id`. `folder` is that loop's, whatever it is called now.
    pub fn open_as(&self, id: &str, folder: &Folder<'_>, world: &World) -> Result<()> {
        let (git, branch) = (&world.git, branch_of(id));
        ensure!(
            git.resolve(&branch)?.is_none_or(|tip| tip == self.tip),
            "the branch {branch} is in the way; rename it with `git branch -m`"
        );
        let workspace =
            Workspace { path: world.host.worktrees_dir.join(id), kind: WorkspaceKind::Worktree { branch } };
        git.open(&workspace, &self.tip, &self.copy)?;
        let Some(files) = &self.files else { return git.close(&workspace) };
        git.restore(&workspace, files)?;
        // What set-up installed is not carried over, since it may hold the worktree's path.
        folder.set_marker(Marker::Setup, "")
    }
}

/// Closes the loop's worktree, if it has one, and deletes its branch. The caller has kept its [`Work`].
pub fn take_away(snapshot: &Snapshot, world: &World) -> Result<String> {
    let workspace = snapshot.git_state.as_ref().map(|it| &it.workspace).filter(|it| it.is_own());
    let saved = workspace.map(|workspace| close(&snapshot.id, workspace, world)).transpose()?;
    if let Some(branch) = snapshot.branch() {
        world.git.remove_branch(&branch.name)?;
    }
    Ok(saved.unwrap_or_default())
}

/// Closes a loop's worktree, and returns a message about what was saved first, if anything.
pub fn close(id: &str, workspace: &Workspace, world: &World) -> Result<String> {
    let git = &*world.git;
    let saved = git.is_open(workspace).then(|| save(id, workspace, git)).transpose()?;
    git.close(workspace)?;
    let checkout = proof::checkout(&world.host.worktrees_dir, id);
    if git.is_open(&checkout) {
        git.close(&checkout)?;
    }
    Ok(saved.unwrap_or_default())
}

/// Saves the worktree's uncommitted work under a ref, and returns a message that says so.
fn save(id: &str, workspace: &Workspace, git: &dyn Git) -> Result<String> {
    let Survey { tree, head } = git.survey(workspace)?;
    let (files, committed) = (git.with_strays(workspace, &tree)?, git.tree_of(&head.commit).ok());
    let is_on = |branch: String| {
        let tip = git.resolve(&branch).ok().flatten();
        tip.is_some_and(|tip| git.is_ancestor(&head.commit, &tip).unwrap_or(false))
    };
    let is_adrift = committed.is_some()
        && head.branch.is_none()
        && !is_on(branch_of(id))
        && !git.main_branch().is_ok_and(is_on);
    let mut words = String::new();
    for (what, object, is_at_risk) in [
        ("detached commits", &head.commit, is_adrift),
        ("uncommitted files", &files, committed.as_ref() != Some(&files)),
    ] {
        if is_at_risk {
            let name = format!("{id}/cleaned-{}", object.short());
            words += &format!("; its {what} are kept under refs/superloop/{name}");
            git.pin(&[(name, object.clone())])?;
        }
    }
    Ok(words)
}
