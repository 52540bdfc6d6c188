//! A worktree's submodules hold the commits that its tree names, with what set-up wrote there, and nothing else.
//!
//! A branch cannot carry any other change inside a submodule, so such a change is saved and undone.

mod git_dir;
mod submodule;

use std::collections::HashSet;

use anyhow::Result;

use self::submodule::{RECORDS, Submodule};
use super::repository::{Held, Repository};
use super::{SubmoduleEdits, disk, names, objects, refs, snapshot, strays, worktree};
use crate::format::tree::{ChangeKind, Oid, Workspace};

/// Each round can uncover one more level of `.gitignore` files that hid each other.
const ROUNDS: usize = 8;

/// Runs `work` under the worktree's lock, unless there is no submodule to work on.
pub fn if_any<T: Default>(
    repo: &Repository,
    workspace: &Workspace,
    work: impl FnOnce(&Held<'_>) -> Result<T>,
) -> Result<T> {
    if workspace.is_own() && may_have_any(repo, workspace) {
        work(&worktree::hold_own(repo, workspace)?)
    } else {
        Ok(T::default())
    }
}

/// Checks out the submodules of a worktree that has just got its files.
pub fn check_out(held: &Held<'_>) -> Result<()> {
    each(held, |submodule| submodule.check_out())
}

/// What has changed inside submodules, added to `tree`. Commits that exist only there get refs of their own.
pub fn edits(held: &Held<'_>, tree: &Oid) -> Result<Option<SubmoduleEdits>> {
    let (mut paths, mut files) = (Vec::new(), Vec::new());
    each(held, |submodule| {
        submodule.save_commits();
        let changed = submodule.changed_paths()?;
        if !changed.is_empty() {
            paths.extend(changed);
            files.extend(submodule.files()?);
        }
        Ok(())
    })?;
    if paths.is_empty() {
        return Ok(None);
    }
    Ok(Some(SubmoduleEdits { paths, tree: strays::with_files(held, tree, &files)? }))
}

/// Resets every submodule to the commit in the kept index. Returns the refs under which the edits were saved.
pub fn reset(held: &Held<'_>) -> Result<Vec<String>> {
    if !may_have_any(held.repo, held.workspace) {
        return Ok(Vec::new());
    }
    let (tree, mut saved, mut seen) = (snapshot::last_tree(held)?, Vec::new(), HashSet::new());
    for _ in 0..ROUNDS {
        let Some(edits) = edits(held, &tree)? else { break };
        if edits.paths.iter().any(|path| !seen.contains(path)) {
            saved.push(save(held, &edits.tree)?);
            seen.extend(edits.paths);
        }
        each(held, |submodule| submodule.undo())?;
    }
    check_out(held)?;
    Ok(saved)
}

/// Accepts the submodules' current content as the work of set-up, so that a reset keeps it.
pub fn keep_as_set_up(held: &Held<'_>) -> Result<()> {
    let Some(edits) = edits(held, &snapshot::last_tree(held)?)? else { return Ok(()) };
    save(held, &edits.tree)?;
    each(held, |submodule| submodule.keep_as_set_up(&edits.tree))
}

/// Prepares for checking out `tree`: saves and undoes every edit, and removes the submodules that `tree` lacks.
pub fn prepare_for(held: &Held<'_>, tree: &Oid) -> Result<()> {
    if !may_have_any(held.repo, held.workspace) {
        return Ok(());
    }
    for saved_as in reset(held)? {
        tracing::info!("changes inside submodules are saved in {saved_as}");
    }
    let present = snapshot::last_tree(held)?;
    let wanted = objects::differences(held.repo, &present, tree)?;
    for gone in objects::differences(held.repo, tree, &present)?.iter().filter(|it| it.is_submodule()) {
        let stays = gone.kind == ChangeKind::Modified
            && wanted.iter().any(|it| it.path == gone.path && it.is_submodule());
        if !stays && let Some(submodule) = Submodule::at(held, &gone.path, gone.oid()) {
            submodule.empty()?;
        }
    }
    Ok(())
}

/// Whether the submodule has another commit checked out, and that commit is available outside the worktree.
pub fn has_moved(held: &Held<'_>, path: &[u8]) -> bool {
    Submodule::at(held, path, Oid::default()).is_some_and(|submodule| submodule.has_moved())
}

/// Whether the commit would be lost with the worktree.
pub fn exists_only_in(held: &Held<'_>, path: &[u8], commit: &Oid) -> bool {
    Submodule::at(held, path, commit.clone()).is_some_and(|submodule| submodule.alone_has(commit))
}

fn may_have_any(repo: &Repository, workspace: &Workspace) -> bool {
    disk::exists(&workspace.path.join(".gitmodules")) || disk::exists(&repo.records(workspace).join(RECORDS))
}

fn save(held: &Held<'_>, tree: &Oid) -> Result<String> {
    refs::save(held, "submodules", tree)
}

/// Visits each submodule before those inside it.
fn each(held: &Held<'_>, mut visit: impl FnMut(&mut Submodule<'_>) -> Result<()>) -> Result<()> {
    let mut waiting = gitlinks(&held.git(&["ls-files", "-z", "--stage"]).run()?);
    if let Some(patterns) = super::sparse::Patterns::of(held) {
        // A cone's patterns name a submodule as a folder.
        waiting.retain(|(path, _)| !patterns.leave_out(&[path, &b"/.git"[..]].concat()));
    }
    while let Some((path, commit)) = waiting.pop() {
        let Some(mut submodule) = Submodule::at(held, &path, commit) else { continue };
        visit(&mut submodule)?;
        waiting.extend(submodule.inner()?);
    }
    Ok(())
}

/// The paths and commits of the submodules in the output of `ls-files --stage`.
fn gitlinks(listed: &[u8]) -> Vec<(Vec<u8>, Oid)> {
    let entries = names::fields(listed).filter_map(objects::index_entry);
    entries
        .filter(|(mode, ..)| *mode == objects::GITLINK)
        .map(|(_, oid, path)| (path.to_vec(), oid))
        .collect()
}
