//! What git says of one loop's work.

use anyhow::{Context, Result, bail};

use crate::engine::handover::{Handover, Merging};
use crate::engine::held;
use crate::engine::snapshot::Snapshot;
use crate::format::tree::{Oid, Presence};
use crate::git::Git;

/// The two trees to compare: the loop's starting point, and its code with any hand edits since the last turn.
pub fn trees(snapshot: &Snapshot, git: &dyn Git) -> Result<(Oid, Oid)> {
    let git_state = snapshot.git_state.as_ref().with_context(|| format!("{} has not begun", snapshot.id))?;
    let is_at_work = snapshot.loop_state.completion.is_none() || git_state.workspace.is_own();
    let mut code = git_state.code.clone();
    // Skip hand edits while a turn runs: the workspace may hold changes of that turn that will be undone.
    if snapshot.workspace_open && is_at_work && snapshot.live.is_empty() {
        let files = git.survey(&git_state.workspace)?.tree;
        let edited: Vec<_> =
            git.changes(&git_state.tree, &files)?.into_iter().map(|change| change.path).collect();
        code = git.overlay(&code, &files, &edited)?;
    }
    if let Handover::Merging(Merging { base: Some(base), .. }) = &snapshot.loop_state.handover {
        return Ok((git.tree_of(base)?, code));
    }
    let Some(branch) = snapshot.branch() else { return Ok((git_state.origin.clone(), code)) };
    let tip = if snapshot.live.is_empty() { git.tip(&branch)? } else { branch.head.clone() };
    // Once the worktree is removed, a person may have added commits to the branch, so use its tip.
    if !snapshot.workspace_open && (snapshot.loop_state.completion.is_some() || tip != branch.head) {
        code = git.tree_of(&tip)?;
    }
    let origin = match git.resolve(snapshot.base())? {
        Some(onto) => git.fork(&branch, &tip, snapshot.base(), &onto)?.origin,
        None => branch.origin,
    };
    Ok((origin, code))
}

/// What to tell a person who reads [`trees`] while the worktree is ahead of them.
pub fn lag(snapshot: &Snapshot) -> Option<&'static str> {
    (!snapshot.live.is_empty()).then_some("a turn is running, and this is the code from before it")
}

/// Like [`trees`], from the code on which a person last gave a verdict. None if nobody has.
pub fn trees_since_review(snapshot: &Snapshot, git: &dyn Git) -> Result<Option<(Oid, Oid)>> {
    let is_pending = held::unrecorded(snapshot).next().is_some();
    let reviewed = if is_pending { &snapshot.git_state } else { &snapshot.loop_state.reviewed };
    let Some(reviewed) = reviewed else { return Ok(None) };
    let (origin, code) = trees(snapshot, git)?;
    // What a sync has brought in since then is not the loop's change.
    let carried = git.merge_trees(&reviewed.origin, &reviewed.code, &origin)?;
    Ok(Some((git.overlay(&carried.tree, &reviewed.code, &carried.conflicts)?, code)))
}

/// Fails once others may have the loop's commits, which then must not be replaced or lose their branch's name.
pub fn require_private(snapshot: &Snapshot, git: &dyn Git) -> Result<()> {
    let Some(branch) = snapshot.branch() else { return Ok(()) };
    let presence = git.presence(&branch, snapshot.base());
    let fate = if git.is_pushed(&branch)? {
        "pushed"
    } else if matches!(presence, Ok(Presence::Merged(_) | Presence::Reverted(_))) {
        "merged"
    } else if snapshot.loop_state.was_handed_over {
        "merged or pushed"
    } else {
        return Ok(());
    };
    bail!(
        "{} has been {fate}, so its history stays; ask for a change with `superloop reject {} \"...\"`",
        branch.name,
        branch.id
    )
}

/// Whether the base has commits that the loop's branch lacks.
pub fn is_behind(snapshot: &Snapshot, git: &dyn Git) -> Result<bool> {
    let (Some(branch), Some(base)) = (snapshot.branch(), git.resolve(snapshot.base())?) else {
        return Ok(false);
    };
    Ok(!git.is_ancestor(&base, &git.tip(&branch)?)?)
}
