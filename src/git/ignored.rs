//! Which ignored files belong to the code.
//!
//! The daemon's kept index never sees `git add -f` or `git rm --cached`. So each survey compares the ignored files in
//! it, and in the index that agents and people use, with those of the previous survey.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::repository::{Held, Repository};
use super::{disk, names, refs};
use crate::format::tree::{Oid, Workspace};

/// The file in a workspace's records that names the tree that the loop's work is measured from.
const ORIGIN: &str = "origin";
pub const LIST: &[&str] = &["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];

pub type Paths = BTreeSet<String>;

/// The files that are tracked although a rule ignores them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tracked {
    /// The ignored files in the daemon's kept index.
    pub kept: Paths,
    /// The ignored files in the workspace's own index. None if that index cannot be read.
    pub staged: Option<Paths>,
}

impl Tracked {
    pub fn find(held: &Held<'_>) -> Result<Self> {
        Ok(Self { kept: paths(&held.git(LIST).run()?), staged: staged(held) })
    }

    /// The files that a new rule ignores, or that someone else's commit has brought in.
    pub fn newly_ignored(&self, before: &Self) -> Paths {
        &self.kept - &before.kept
    }

    /// The ignored files to drop from the code. `own` are the files that the loop has added and committed.
    pub fn leaving(&self, before: &Self, own: &Paths) -> Paths {
        let is_unstaged = |path: &String| self.staged.as_ref().is_some_and(|staged| !staged.contains(path));
        let was_staged = |path: &String| before.staged.as_ref().is_some_and(|staged| staged.contains(path));
        let leaves = |path: &&String| {
            if before.kept.contains(*path) {
                was_staged(path) && is_unstaged(path)
            } else {
                is_unstaged(path) || own.contains(*path)
            }
        };
        self.kept.iter().filter(leaves).cloned().collect()
    }

    /// The ignored files that `git add -f` has staged since `before`.
    pub fn entering(&self, before: &Self) -> Paths {
        let (Some(staged), Some(earlier)) = (&self.staged, &before.staged) else { return Paths::new() };
        &(staged - earlier) - &self.kept
    }
}

pub fn staged(held: &Held<'_>) -> Option<Paths> {
    let index = held.repo.entry(held.workspace).join("index");
    // Git would take a missing index for an empty one, and wait on a FIFO.
    if !index.is_file() {
        return None;
    }
    held.git(LIST).env("GIT_INDEX_FILE", index).run().ok().map(|listed| paths(&listed))
}

pub fn origin(held: &Held<'_>) -> Option<Oid> {
    refs::parse_oid(&disk::read(&held.records.join(ORIGIN))?)
}

pub fn note_origin(repo: &Repository, workspace: &Workspace, tree: &Oid) -> Result<()> {
    let records = repo.records(workspace);
    if workspace.is_own() && disk::is_folder(&records) {
        disk::ensure(&records.join(ORIGIN), tree.0.as_bytes())?;
    }
    Ok(())
}

fn paths(listed: &[u8]) -> Paths {
    names::fields(listed).map(names::to_text).collect()
}
