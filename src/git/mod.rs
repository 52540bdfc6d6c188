//! Git: worktrees, snapshots, commits and merges. Mechanism only; the engine decides what is allowed.

mod branches;
mod call;
mod checkouts;
mod commits;
mod commits_seam;
mod copy;
mod deadline;
pub mod disk;
mod filters;
mod fork;
mod gc;
mod growth;
pub mod hooks;
mod ignored;
mod landing;
mod links;
mod names;
mod no_repository;
mod objects;
mod ownership;
mod presence;
mod refs;
mod remotes;
mod repository;
mod restore;
mod snapshot;
mod sparse;
mod squash;
mod strays;
mod submodules;
mod surroundings;
#[cfg(test)]
mod tests;
mod transfer;
mod trial;
mod worktree;

use std::path::Path;

use anyhow::Result;

pub use self::branches::Branch;
pub use self::call::{Ended, Lock, REDIRECTING};
pub use self::commits_seam::*;
pub use self::deadline::{Calls, NoAnswer};
pub use self::gc::TRIES as TRIES_BESIDE_GC;
pub use self::no_repository::NoRepository;
pub use self::remotes::{Route, Unreachable};
pub use self::repository::{Repository, label, state_dir};
pub use self::transfer::Mirror;
pub use self::worktree::git_folders;
use crate::format::tree::{Change, Head, Oid, Workspace};

/// The interface between the engine and git. Every method may be repeated after a crash.
///
/// What only a person can mend (no commit, no identity, a branch checked out elsewhere) is an error that
/// holds a [`Problem`](crate::format::problem::Problem).
pub trait Git: Commits + Send + Sync {
    /// Fails unless the repository has a commit and an identity to commit with.
    fn check_ready(&self) -> Result<()>;

    /// The local branch that work is based on and merged into, when settings name none.
    fn main_branch(&self) -> Result<String>;

    /// The commit that `name` stands for, if any.
    fn resolve(&self, name: &str) -> Result<Option<Oid>>;

    fn tree_of(&self, commit: &Oid) -> Result<Oid>;

    fn is_ancestor(&self, ancestor: &Oid, commit: &Oid) -> Result<bool>;

    /// Whether the checkout's HEAD holds `path`, which is relative to the checkout.
    fn is_committed(&self, path: &Path) -> Result<bool>;

    /// Whether the workspace exists, complete, at its path. Runs no process.
    fn is_open(&self, workspace: &Workspace) -> bool;

    /// Makes the worktree, on its branch if that exists and else at `start`, and copies in the ignored files
    /// of the checkout that match `copy`. A worktree that a crash left half made is made again.
    fn open(&self, workspace: &Workspace, start: &Oid, copy: &[String]) -> Result<()>;

    /// Removes the worktree and keeps its branch.
    fn close(&self, workspace: &Workspace) -> Result<()>;

    /// The workspace's files as a tree, and its HEAD. Ignored files and desks are left out, and for work in place
    /// so are changes under `.superloop`. If HEAD names no commit, its commit id is empty.
    fn survey(&self, workspace: &Workspace) -> Result<Survey>;

    /// Tells later surveys which files the loop has added: those that `tree` lacks. They leave the code once ignored.
    fn note_origin(&self, _workspace: &Workspace, _tree: &Oid) -> Result<()> {
        Ok(())
    }

    /// What the last survey of a worktree left out and may be work: ignored files and folders, and links that lead
    /// out of it. Runs no process.
    fn strays(&self, _workspace: &Workspace) -> Vec<String> {
        Vec::new()
    }

    /// `tree`, plus the small files among the `strays`, and the files of each submodule that was edited.
    fn with_strays(&self, _workspace: &Workspace, tree: &Oid) -> Result<Oid> {
        Ok(tree.clone())
    }

    /// What has changed inside the submodules of a worktree, whose last survey gave `tree`.
    fn submodule_edits(&self, _workspace: &Workspace, _tree: &Oid) -> Result<Option<SubmoduleEdits>> {
        Ok(None)
    }

    /// Accepts the current submodule edits as the work of set-up, so that `reset_submodules` keeps them.
    fn keep_submodule_edits(&self, _workspace: &Workspace) -> Result<()> {
        Ok(())
    }

    /// Undoes other submodule edits, and checks out what the last survey names. Returns the refs that save the edits.
    fn reset_submodules(&self, _workspace: &Workspace) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Whether the repository has this tree or commit, with all its parts.
    fn is_whole(&self, _object: &Oid) -> Result<bool> {
        Ok(true)
    }

    /// Whether a `git gc` may have caused `error`, by deleting objects that had no ref yet.
    fn may_be_due_to_gc(&self, _error: &anyhow::Error) -> bool {
        false
    }

    /// The paths that differ between two trees, with no rename detection. Runs no process if the trees are the same.
    fn changes(&self, from: &Oid, to: &Oid) -> Result<Vec<Change>>;

    /// `onto`, with each of `paths` as it is in `source`, or absent if it is absent there.
    fn overlay(&self, onto: &Oid, source: &Oid, paths: &[String]) -> Result<Oid>;

    /// Makes a worktree's files match `tree`. Survey the worktree just before. Ignored files stay. Files
    /// that only an undone `.gitignore` hid are saved under `refs/superloop/<folder>/hidden/`, then removed.
    fn restore(&self, workspace: &Workspace, tree: &Oid) -> Result<()>;

    /// Puts a worktree's HEAD, its branch and its own index at `head`, and forgets any merge or rebase that
    /// was under way. Files stay as they are, and a commit that would lose its last ref gets one.
    fn reset_head(&self, workspace: &Workspace, head: &Head) -> Result<()>;

    /// Points each `refs/superloop/<name>` at its tree or commit. Refuses one that is not whole.
    fn pin(&self, pins: &[(String, Oid)]) -> Result<()>;

    /// Deletes the refs below `refs/superloop/<prefix>/`.
    fn unpin(&self, prefix: &str) -> Result<()>;

    /// Deletes a local branch, if it exists. Refuses one that is checked out.
    fn remove_branch(&self, branch: &str) -> Result<()>;

    /// The path of every file in `tree`.
    fn files(&self, tree: &Oid) -> Result<Vec<String>>;

    /// The text of `path` in `tree`, if it is a regular file there.
    fn read(&self, tree: &Oid, path: &str) -> Result<Option<Vec<u8>>>;

    /// As `read`, for a file that is UTF-8.
    fn read_text(&self, tree: &Oid, path: &str) -> Result<Option<String>> {
        Ok(self.read(tree, path)?.and_then(|bytes| String::from_utf8(bytes).ok()))
    }

    /// `tree`, with other content in the regular file at `path`.
    fn with_file(&self, tree: &Oid, path: &str, content: &[u8]) -> Result<Oid>;

    /// The difference between two trees, cut at `max_bytes`.
    fn diff(&self, from: &Oid, to: &Oid, style: DiffStyle, max_bytes: usize) -> Result<String>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Survey {
    pub tree: Oid,
    pub head: Head,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SubmoduleEdits {
    pub paths: Vec<String>,
    /// The worktree, with each edited submodule as a plain folder.
    pub tree: Oid,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DiffStyle {
    Stat,
    Patch,
    /// `--numstat -z`.
    Tallies,
}

impl Git for Repository {
    fn check_ready(&self) -> Result<()> {
        commits::check_ready(self)
    }

    fn main_branch(&self) -> Result<String> {
        refs::main_branch(self)
    }

    fn resolve(&self, name: &str) -> Result<Option<Oid>> {
        refs::resolve(self, name)
    }

    fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        self.git(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).oid()
    }

    fn is_ancestor(&self, ancestor: &Oid, commit: &Oid) -> Result<bool> {
        Ok(ancestor == commit
            || self.git(&["merge-base", "--is-ancestor", &ancestor.0, &commit.0]).answer()?.is_some())
    }

    fn is_committed(&self, path: &Path) -> Result<bool> {
        let head = refs::head(self, &self.git_dir)?.commit;
        Ok(head != Oid::default() && objects::look_up(self, &head, path)?.is_some())
    }

    fn is_open(&self, workspace: &Workspace) -> bool {
        worktree::is_open(self, workspace)
    }

    fn open(&self, workspace: &Workspace, start: &Oid, copy: &[String]) -> Result<()> {
        worktree::open(self, workspace, start, copy)
    }

    fn close(&self, workspace: &Workspace) -> Result<()> {
        worktree::close(self, workspace)
    }

    fn survey(&self, workspace: &Workspace) -> Result<Survey> {
        snapshot::survey(self, workspace)
    }

    fn strays(&self, workspace: &Workspace) -> Vec<String> {
        snapshot::strays(self, workspace)
    }

    fn with_strays(&self, workspace: &Workspace, tree: &Oid) -> Result<Oid> {
        strays::with_strays(self, workspace, tree)
    }

    fn note_origin(&self, workspace: &Workspace, tree: &Oid) -> Result<()> {
        ignored::note_origin(self, workspace, tree)
    }

    fn submodule_edits(&self, workspace: &Workspace, tree: &Oid) -> Result<Option<SubmoduleEdits>> {
        submodules::if_any(self, workspace, |held| submodules::edits(held, tree))
    }

    fn keep_submodule_edits(&self, workspace: &Workspace) -> Result<()> {
        submodules::if_any(self, workspace, submodules::keep_as_set_up)
    }

    fn reset_submodules(&self, workspace: &Workspace) -> Result<Vec<String>> {
        submodules::if_any(self, workspace, submodules::reset)
    }

    fn is_whole(&self, object: &Oid) -> Result<bool> {
        gc::is_whole(self, object)
    }

    fn may_be_due_to_gc(&self, error: &anyhow::Error) -> bool {
        gc::may_explain(self, error)
    }

    fn changes(&self, from: &Oid, to: &Oid) -> Result<Vec<Change>> {
        let differences = objects::differences(self, from, to)?.into_iter();
        Ok(differences.map(|it| Change { path: names::to_text(&it.path), kind: it.kind }).collect())
    }

    fn overlay(&self, onto: &Oid, source: &Oid, paths: &[String]) -> Result<Oid> {
        objects::overlay(self, onto, source, paths)
    }

    fn restore(&self, workspace: &Workspace, tree: &Oid) -> Result<()> {
        restore::restore(self, workspace, tree)
    }

    fn reset_head(&self, workspace: &Workspace, head: &Head) -> Result<()> {
        worktree::reset_head(self, workspace, head)
    }

    fn pin(&self, pins: &[(String, Oid)]) -> Result<()> {
        refs::pin(self, pins)
    }

    fn unpin(&self, prefix: &str) -> Result<()> {
        refs::unpin(self, prefix)
    }

    fn remove_branch(&self, branch: &str) -> Result<()> {
        refs::remove_branch(self, branch)
    }

    fn files(&self, tree: &Oid) -> Result<Vec<String>> {
        let output = self.git(&["ls-tree", "-r", "-z", "--name-only", &tree.0]).run()?;
        Ok(names::fields(&output).map(names::to_text).collect())
    }

    fn read(&self, tree: &Oid, path: &str) -> Result<Option<Vec<u8>>> {
        objects::read(self, tree, path)
    }

    fn with_file(&self, tree: &Oid, path: &str, content: &[u8]) -> Result<Oid> {
        objects::with_file(self, tree, path, content)
    }

    fn diff(&self, from: &Oid, to: &Oid, style: DiffStyle, max_bytes: usize) -> Result<String> {
        objects::diff(self, from, to, style, max_bytes)
    }
}
