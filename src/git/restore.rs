//! Restores a worktree's files, without losing any that `.gitignore` hid or should have hidden.

use std::collections::HashSet;

use anyhow::Result;

use super::objects::{self, Difference};
use super::repository::{Held, Repository};
use super::{disk, names, refs, snapshot, submodules, worktree};
use crate::format::tree::{ChangeKind, Oid, Workspace};

/// Each round can uncover one more level of `.gitignore` files that hid each other.
const ROUNDS: usize = 8;

pub fn restore(repo: &Repository, workspace: &Workspace, tree: &Oid) -> Result<()> {
    let held = worktree::hold_own(repo, workspace)?;
    submodules::prepare_for(&held, tree)?;
    spare_ignored(&held, tree)?;
    for _ in 0..ROUNDS {
        snapshot::forget_ignored(&held)?;
        check_out(&held, tree)?;
        let found = snapshot::take(&held)?.tree;
        if !objects::differences(repo, tree, &found)?.iter().any(|extra| extra.kind == ChangeKind::Added) {
            break;
        }
        match refs::save(&held, "hidden", &found) {
            Ok(saved_as) => tracing::info!("files that a .gitignore hid are saved in {saved_as}"),
            Err(error) => {
                tracing::warn!("files that a .gitignore hid stay in {}: {error:#}", workspace.path.display());
                break;
            }
        }
    }
    submodules::reset(&held).map(drop)
}

/// An agent that empties `.gitignore` brings folders such as `node_modules` into the index. What `tree` ignores
/// is dropped from the index here, so that it stays on disk.
fn spare_ignored(held: &Held<'_>, tree: &Oid) -> Result<()> {
    let present = snapshot::last_tree(held)?;
    let differences = objects::differences(held.repo, &present, tree)?;
    let paths = |wanted: fn(&Difference) -> bool| {
        differences.iter().filter(move |change| wanted(change)).map(|change| change.path.as_slice())
    };
    let surplus: HashSet<_> = paths(|change| change.kind == ChangeKind::Deleted).collect();
    if surplus.is_empty() {
        return Ok(());
    }
    let rules: Vec<_> =
        paths(|change| disk::path_of(&change.path).ends_with(".gitignore")).map(names::to_text).collect();
    if !rules.is_empty() {
        check_out(held, &objects::overlay(held.repo, &present, tree, &rules)?)?;
    }
    let ignored = held.git(super::ignored::LIST).run()?;
    let spared = names::joined(names::fields(&ignored).filter(|path| surplus.contains(path)));
    held.git(&["update-index", "--force-remove", "-z", "--stdin"]).input(&spared).run().map(drop)
}

fn check_out(held: &Held<'_>, tree: &Oid) -> Result<()> {
    let call = || held.git(&["read-tree", "--reset", "-u", &tree.0]);
    // Git only warns of a file that it cannot remove.
    let ended = call().attempt()?;
    if !ended.succeeded() || !ended.stderr.is_empty() {
        disk::make_folders_writable(&held.workspace.path);
        call().run()?;
    }
    Ok(())
}
