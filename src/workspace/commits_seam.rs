//! The part of the seam to git that makes commits and hands them over.

use anyhow::Result;

use super::no_repository::refuse;
use super::{NoRepository, Repository, commits, handover};
use crate::format::tree::{Oid, Workspace};

/// Every method may be repeated after a crash.
pub trait Commits {
    /// Writes a commit and moves no ref. The same draft gives the same commit.
    fn commit(&self, draft: &Draft<'_>) -> Result<Oid>;

    /// Moves the workspace's HEAD from `from` to its descendant `to` by compare-and-swap, and brings the index
    /// along for the paths that differ between them. Files stay as they are. Being at `to` is success.
    fn advance(&self, workspace: &Workspace, from: &Oid, to: &Oid) -> Result<()>;

    /// Merges two commits without touching any file.
    fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merged>;

    /// Fast-forwards the local `branch` to `commit`, with the files of any checkout that has it.
    fn land(&self, branch: &str, commit: &Oid) -> Result<Landing>;

    /// Pushes `branch` and opens a pull request against `base`, or finds the open one. Gives its address.
    fn propose(&self, branch: &str, base: &str, title: &str, body: &str) -> Result<String>;
}

#[derive(Debug)]
pub struct Draft<'a> {
    pub tree: &'a Oid,
    pub parents: &'a [Oid],
    pub message: &'a str,
    pub at: jiff::Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Merged {
    /// Holds conflict markers in the files of `conflicts`.
    pub tree: Oid,
    pub conflicts: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Landing {
    /// The branch holds the commit, now or from before.
    Landed,
    /// The branch has moved on, so this would be no fast-forward.
    Moved,
    /// Uncommitted work or an unfinished git operation is in the way, as the text says.
    Blocked(String),
}

impl Commits for Repository {
    fn commit(&self, draft: &Draft<'_>) -> Result<Oid> {
        commits::commit(self, draft)
    }

    fn advance(&self, workspace: &Workspace, from: &Oid, to: &Oid) -> Result<()> {
        commits::advance(self, workspace, from, to)
    }

    fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merged> {
        commits::merge(self, ours, theirs)
    }

    fn land(&self, branch: &str, commit: &Oid) -> Result<Landing> {
        handover::land(self, branch, commit)
    }

    fn propose(&self, branch: &str, base: &str, title: &str, body: &str) -> Result<String> {
        handover::propose(self, branch, base, title, body)
    }
}

impl Commits for NoRepository {
    fn commit(&self, _: &Draft<'_>) -> Result<Oid> {
        refuse()
    }

    fn advance(&self, _: &Workspace, _: &Oid, _: &Oid) -> Result<()> {
        refuse()
    }

    fn merge(&self, _: &Oid, _: &Oid) -> Result<Merged> {
        refuse()
    }

    fn land(&self, _: &str, _: &Oid) -> Result<Landing> {
        refuse()
    }

    fn propose(&self, _: &str, _: &str, _: &str, _: &str) -> Result<String> {
        refuse()
    }
}
