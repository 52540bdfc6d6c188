//! The part of the interface to git that makes commits and hands them over.

use anyhow::Result;
use jiff::Timestamp;

use super::no_repository::refuse;
use super::{NoRepository, Repository, commits, fork, growth, landing, presence, refs, surroundings};
use crate::format::suspect::Growth;
use crate::format::tree::{LoopBranch, Oid, Presence, Workspace};
use crate::format::warning::Surroundings;

/// Every method may be repeated after a crash.
pub trait Commits {
    /// Writes a commit and moves no ref. The same draft gives the same commit.
    fn commit(&self, draft: &Draft<'_>) -> Result<Oid>;

    /// Like `commit`, for a commit that people will see. It is signed if git is set to sign.
    fn signed_commit(&self, draft: &Draft<'_>) -> Result<Signed> {
        Ok(Signed { commit: self.commit(draft)?, failure: None })
    }

    /// Moves the workspace's HEAD from `from` to `to` by compare-and-swap, and brings the index along for the
    /// paths that differ between them. Files stay as they are. Being at `to` is success.
    fn advance(&self, workspace: &Workspace, from: &Oid, to: &Oid) -> Result<()>;

    /// The rebase, merge or the like that is under way in the checkout.
    fn unfinished_operation(&self) -> Option<&'static str> {
        None
    }

    /// Whether the checkout's HEAD is on no branch.
    fn is_detached(&self) -> bool {
        false
    }

    /// Merges two commits without touching any file.
    fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merged>;

    /// Merges two trees as changes from the tree `origin`, whatever their history is.
    fn merge_trees(&self, origin: &Oid, ours: &Oid, theirs: &Oid) -> Result<Merged> {
        let clean = |tree: &Oid| Ok(Merged { tree: tree.clone(), conflicts: Vec::new() });
        if origin == ours {
            return clean(theirs);
        }
        if origin == theirs || ours == theirs {
            return clean(ours);
        }
        // Git before 2.45 finds the origin only through commits.
        let commit = |tree, parents| self.commit(&Draft::undated(tree, parents, "To be merged\n"));
        let parent = [commit(origin, &[])?];
        self.merge(&commit(ours, &parent)?, &commit(theirs, &parent)?)
    }

    /// The branch's tip, even after a rename. If the branch is gone, a commit with the loop's change.
    fn tip(&self, branch: &LoopBranch) -> Result<Oid>;

    /// How the branch, at `tip`, relates to the commit `onto` of `base`.
    fn fork(&self, branch: &LoopBranch, tip: &Oid, base: &str, onto: &Oid) -> Result<Fork>;

    /// A local branch's tip, if it can be read without waiting for git.
    fn branch_tip(&self, _name: &str) -> Option<Oid> {
        None
    }

    /// Whether `base` holds the branch's change today.
    fn presence(&self, branch: &LoopBranch, base: &str) -> Result<Presence>;

    /// Moves the local `branch` from `from` to its descendant `to`, with the files of any checkout that has it.
    fn land(&self, branch: &str, from: &Oid, to: &Oid) -> Result<Landing>;

    /// A commit with the tree of the branch's head, in whose history the loop's unpublished commits are one.
    fn squash(&self, branch: &LoopBranch, _base: &str, _message: &str, _at: Timestamp) -> Result<Signed> {
        Ok(Signed { commit: branch.head.clone(), failure: None })
    }

    /// Whether a remote is known to have the branch, or one of the loop's commits.
    fn is_pushed(&self, _branch: &LoopBranch) -> Result<bool> {
        Ok(false)
    }

    /// The subjects of the latest commits of `base`, a line each.
    fn subjects(&self, _base: &str) -> Result<String> {
        Ok(String::new())
    }

    /// The files that are new or larger in the tree `to`.
    fn growth(&self, _from: &Oid, _to: &Oid) -> Result<Vec<Growth>> {
        Ok(Vec::new())
    }

    /// None if git cannot say.
    fn surroundings(&self, _base: &str) -> Option<Surroundings> {
        None
    }

    /// Whether nothing but [`land`](Self::land) has moved `base` since it was at `since`.
    fn only_merges_moved(&self, _base: &str, _since: &Oid) -> bool {
        false
    }

    /// The repository's hooks that `git commit` would run. The daemon's own commits run none.
    fn commit_hooks(&self) -> Vec<super::hooks::Hook> {
        Vec::new()
    }
}

#[derive(Debug)]
pub struct Draft<'a> {
    pub tree: &'a Oid,
    pub parents: &'a [Oid],
    pub message: &'a str,
    pub at: Timestamp,
}

impl<'a> Draft<'a> {
    /// With a fixed date, so that the same content gives the same commit at any time.
    pub fn undated(tree: &'a Oid, parents: &'a [Oid], message: &'a str) -> Self {
        Self { tree, parents, message, at: Timestamp::UNIX_EPOCH }
    }
}

#[derive(Debug)]
pub struct Signed {
    pub commit: Oid,
    /// Why signing failed, if it did.
    pub failure: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Merged {
    /// Holds conflict markers in those files of `conflicts` that git could mark.
    pub tree: Oid,
    pub conflicts: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fork {
    /// The tree of everything that the branch inherited. The difference from it is the loop's own change.
    pub origin: Oid,
    pub join: Join,
}

/// How a branch can become part of a base's history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Join {
    /// The base is among the branch's first parents.
    FastForward,
    Merge,
    /// One new commit, since the branch's commits are in the base already or would bring back ones that it dropped.
    Squash,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Landing {
    /// The branch holds the commit, now or from before.
    Landed,
    /// The branch is no longer at `from`.
    Moved,
    /// Something is in the way, as the text says.
    Blocked(String),
}

impl Commits for Repository {
    fn commit(&self, draft: &Draft<'_>) -> Result<Oid> {
        commits::commit_tree(self, draft, false)
    }

    fn signed_commit(&self, draft: &Draft<'_>) -> Result<Signed> {
        commits::signed_commit(self, draft)
    }

    fn advance(&self, workspace: &Workspace, from: &Oid, to: &Oid) -> Result<()> {
        commits::advance(self, workspace, from, to)
    }

    fn unfinished_operation(&self) -> Option<&'static str> {
        commits::unfinished_operation(self)
    }

    fn is_detached(&self) -> bool {
        refs::head(self, &self.git_dir).is_ok_and(|head| head.branch.is_none())
    }

    fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merged> {
        commits::merge(self, ours, theirs)
    }

    fn tip(&self, branch: &LoopBranch) -> Result<Oid> {
        fork::tip(self, branch)
    }

    fn fork(&self, branch: &LoopBranch, tip: &Oid, base: &str, onto: &Oid) -> Result<Fork> {
        fork::fork(self, branch, tip, base, onto)
    }

    fn branch_tip(&self, name: &str) -> Option<Oid> {
        if refs::are_files(self) { refs::branch(self, name).ok()? } else { None }
    }

    fn presence(&self, branch: &LoopBranch, base: &str) -> Result<Presence> {
        presence::presence(self, branch, base)
    }

    fn land(&self, branch: &str, from: &Oid, to: &Oid) -> Result<Landing> {
        landing::land(self, branch, from, to)
    }

    fn growth(&self, from: &Oid, to: &Oid) -> Result<Vec<Growth>> {
        growth::growth(self, from, to)
    }

    fn squash(&self, branch: &LoopBranch, base: &str, message: &str, at: Timestamp) -> Result<Signed> {
        super::squash::squash(self, branch, base, message, at)
    }

    fn is_pushed(&self, branch: &LoopBranch) -> Result<bool> {
        super::fork::is_pushed(self, branch)
    }

    fn subjects(&self, base: &str) -> Result<String> {
        let Some(tip) = refs::resolve(self, base)? else { return Ok(String::new()) };
        self.output(&["log", "--no-merges", "--max-count=10", "--format=%s", &tip.0, "--"])
    }

    fn surroundings(&self, base: &str) -> Option<Surroundings> {
        surroundings::surroundings(self, base).ok()
    }

    fn only_merges_moved(&self, base: &str, since: &Oid) -> bool {
        surroundings::only_merges_moved(self, base, since)
    }

    fn commit_hooks(&self) -> Vec<super::hooks::Hook> {
        super::hooks::find(self)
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

    fn tip(&self, _: &LoopBranch) -> Result<Oid> {
        refuse()
    }

    fn fork(&self, _: &LoopBranch, _: &Oid, _: &str, _: &Oid) -> Result<Fork> {
        refuse()
    }

    fn presence(&self, _: &LoopBranch, _: &str) -> Result<Presence> {
        refuse()
    }

    fn land(&self, _: &str, _: &Oid, _: &Oid) -> Result<Landing> {
        refuse()
    }
}
