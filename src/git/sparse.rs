//! A worktree of a sparse checkout holds the files that the checkout held when it was made, and those that the loop writes.
//!
//! Git reads the patterns from its git directory. So the daemon's calls get a small one of their own, and a person who
//! narrows the checkout takes no file from a running loop.

use std::path::PathBuf;

use anyhow::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::repository::{Held, Repository};
use super::{Git, disk, names, objects, refs, worktree};
use crate::format::tree::{Oid, Workspace};

const FOLDER: &str = "sparse";
const PATTERNS: &str = "info/sparse-checkout";
/// Cone patterns mean the same when read as plain ones, and only plain ones can name a single file.
pub const SETTINGS: &[&str] = &[
    "core.sparseCheckout=true",
    "core.sparseCheckoutCone=false",
    "sparse.expectFilesOutsideOfPatterns=false",
];

/// Tells which files a worktree holds.
pub struct Patterns(Gitignore);

impl Patterns {
    /// None for a worktree that holds every file.
    pub fn of(held: &Held<'_>) -> Option<Self> {
        let mut builder = GitignoreBuilder::new(".");
        for line in String::from_utf8_lossy(&disk::read(&git_dir(held)?.join(PATTERNS))?).lines() {
            let _ = builder.add_line(None, line);
        }
        builder.build().ok().map(Self)
    }

    pub fn leave_out(&self, path: &[u8]) -> bool {
        !self.0.matched_path_or_any_parents(disk::path_of(path), false).is_ignore()
    }
}

pub fn is_checkout_sparse(repo: &Repository) -> Result<bool> {
    Ok(repo.git_dir.join(PATTERNS).exists()
        && repo.git(&["config", "--bool", "core.sparseCheckout"]).answer()?.as_deref() == Some("true"))
}

/// The words for `write-tree`. A partial clone would fetch every object that git is asked to check.
pub fn write_tree(repo: &Repository) -> &'static [&'static str] {
    let is_partial = disk::entries(&repo.common_dir.join("objects/pack"))
        .any(|(path, _)| path.extension().is_some_and(|it| it == "promisor"));
    if is_partial { &["write-tree", "--missing-ok"] } else { &["write-tree"] }
}

/// The git directory for calls on a sparse worktree's files.
pub fn git_dir(held: &Held<'_>) -> Option<PathBuf> {
    Some(held.records.join(FOLDER)).filter(|folder| disk::exists(&folder.join(PATTERNS)))
}

/// Gives a new worktree at `commit` the checkout's patterns, if it has any.
pub fn adopt(held: &Held<'_>, commit: &Oid) -> Result<()> {
    let repo = held.repo;
    if !is_checkout_sparse(repo)? {
        return Ok(());
    }
    disk::ensure(&held.records.join(FOLDER).join(PATTERNS), &fs_err::read(repo.git_dir.join(PATTERNS))?)?;
    relink(held)?;
    // A branch that is opened again may have written outside the patterns.
    let Ok(main) = refs::main_branch(repo) else { return Ok(()) };
    let fork = repo.git(&["merge-base", &format!("{}{main}", refs::BRANCHES), &commit.0]).answer()?;
    fork.map_or(Ok(()), |fork| add_changes(held, &Oid(fork), commit))
}

/// Points the git directory at the repository, which may have moved, and at a HEAD that git will not have dropped.
pub fn relink(held: &Held<'_>) -> Result<()> {
    let Some(folder) = git_dir(held) else { return Ok(()) };
    disk::write_pointer(&folder.join("commondir"), "", &held.repo.common_dir)?;
    if !refs::are_files(held.repo) {
        fs_err::create_dir_all(folder.join("reftable"))?;
    }
    Ok(disk::ensure(&folder.join("HEAD"), &fs_err::read(held.repo.git_dir.join("HEAD"))?)?)
}

/// Makes the worktree sparse for an agent's git too.
pub fn share(held: &Held<'_>) -> Result<()> {
    let Some(folder) = git_dir(held) else { return Ok(()) };
    let entry = held.repo.entry(held.workspace);
    disk::ensure(&entry.join(PATTERNS), &fs_err::read(folder.join(PATTERNS))?)?;
    Ok(disk::ensure(
        &entry.join("config.worktree"),
        b"[core]\nsparseCheckout = true\nsparseCheckoutCone = false\n",
    )?)
}

/// Adds these files to the patterns, so that they stay on disk and deleting one counts.
pub fn add<'p>(held: &Held<'_>, paths: impl IntoIterator<Item = &'p [u8]>) -> Result<()> {
    let (Some(folder), Some(patterns)) = (git_dir(held), Patterns::of(held)) else { return Ok(()) };
    let mut lines = fs_err::read(folder.join(PATTERNS))?;
    for path in paths.into_iter().filter(|path| patterns.leave_out(path)) {
        lines.extend(b"\n/");
        for byte in path {
            lines.extend(b"\\*?[{} ".contains(byte).then_some(b'\\').into_iter().chain([*byte]));
        }
    }
    Ok(disk::ensure(&folder.join(PATTERNS), &lines)?)
}

fn add_changes(held: &Held<'_>, from: &Oid, to: &Oid) -> Result<()> {
    if git_dir(held).is_none() {
        return Ok(());
    }
    let changes = objects::differences(held.repo, &held.repo.tree_of(from)?, &held.repo.tree_of(to)?)?;
    add(held, changes.iter().map(|change| change.path.as_slice()))
}

/// Tells git that these files are absent on purpose.
pub fn mark_left_out(held: &Held<'_>, paths: Vec<&[u8]>) -> Result<()> {
    if !paths.is_empty() {
        held.git(&["update-index", "--skip-worktree", "-z", "--stdin"]).input(&names::joined(paths)).run()?;
    }
    Ok(())
}

impl Repository {
    /// From its next checkout on, a sparse worktree also holds the files that differ between the two trees.
    pub fn widen(&self, workspace: &Workspace, from: &Oid, to: &Oid) -> Result<()> {
        add_changes(&worktree::hold_own(self, workspace)?, from, to)
    }
}
