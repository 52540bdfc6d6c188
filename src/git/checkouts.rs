//! Which worktree of the repository has a branch checked out.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::repository::{ENTRY_PREFIX, Repository, problem};
use super::{disk, ownership, refs};

/// What git keeps in a worktree's git directory while an operation is under way, and its name.
pub const OPERATIONS: &[(&str, &str)] = &[
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick or revert"),
    ("BISECT_START", "bisect"),
];

pub struct Checkout {
    /// The worktree's git directory.
    pub entry: PathBuf,
    /// The worktree's folder. None if git has no record of it.
    pub folder: Option<PathBuf>,
}

impl Checkout {
    pub fn place(&self) -> std::path::Display<'_> {
        self.folder.as_ref().unwrap_or(&self.entry).display()
    }

    pub fn belongs_to_a_loop(&self) -> bool {
        let name = self.entry.file_name().unwrap_or_default().to_string_lossy();
        let hash = name.strip_prefix(ENTRY_PREFIX).and_then(|label| label.rsplit_once('-'));
        hash.is_some_and(|(_, hash)| hash.len() == 12 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
    }

    pub fn unfinished_operation(&self) -> Option<&'static str> {
        OPERATIONS.iter().find(|(file, _)| disk::exists(&self.entry.join(file))).map(|(_, name)| *name)
    }
}

/// The worktree other than `except` that is on `branch`, or will return to it after a rebase or a bisect.
pub fn holder(repo: &Repository, branch: &str, except: Option<&Path>) -> Result<Option<Checkout>> {
    let linked = disk::entries(&repo.common_dir.join("worktrees")).map(|(entry, _)| entry);
    for entry in [repo.common_dir.clone()].into_iter().chain(linked) {
        if Some(entry.as_path()) == except || !holds(repo, &entry, branch)? {
            continue;
        }
        if forget_if_copied(repo, &entry)? || serves_another_repository(repo, &entry) {
            continue;
        }
        let dot_git = if entry == repo.git_dir {
            Some(repo.root().join(".git"))
        } else if entry != repo.common_dir {
            disk::read_pointer(&entry.join("gitdir"), "")
        } else if is_bare(repo)? {
            continue;
        } else {
            entry.ends_with(".git").then(|| entry.clone())
        };
        let folder = dot_git.and_then(|dot_git| Some(dot_git.parent()?.to_owned()));
        return Ok(Some(Checkout { entry, folder }));
    }
    Ok(None)
}

/// Removes the entry of a loop's worktree that came with a copy of the repository, and says whether it did.
/// The worktree itself stays, since it belongs to the original repository.
pub fn forget_if_copied(repo: &Repository, entry: &Path) -> Result<bool> {
    let name = entry.file_name().unwrap_or_default().to_string_lossy();
    let Some(label) = name.strip_prefix(ENTRY_PREFIX) else { return Ok(false) };
    let Some(dot_git) = disk::read_pointer(&entry.join("gitdir"), "") else { return Ok(false) };
    // Only the checkout that made an entry has records of it.
    let is_copied = disk::exists(&repo.private_dir().join("workspaces").join(label))
        && dot_git.ancestors().nth(2).is_some_and(|folder| !ownership::may_use(repo.root(), folder))
        && linked_entry(&dot_git).as_deref() != Some(entry);
    if is_copied {
        disk::remove(entry)?;
    }
    Ok(is_copied)
}

/// Whether a person's worktree is linked to the repository that this one was copied from.
fn serves_another_repository(repo: &Repository, entry: &Path) -> bool {
    let linked = disk::read_pointer(&entry.join("gitdir"), "").and_then(|dot_git| linked_entry(&dot_git));
    entry != repo.git_dir
        && linked.is_some_and(|linked| {
            linked.file_name() == entry.file_name() && !linked.starts_with(&repo.common_dir)
        })
}

fn linked_entry(dot_git: &Path) -> Option<PathBuf> {
    disk::read_pointer(dot_git, "gitdir: ")?.canonicalize().ok()
}

pub fn ensure_free(repo: &Repository, branch: &str, except: Option<&Path>) -> Result<()> {
    let Some(checkout) = holder(repo, branch, except)? else { return Ok(()) };
    let hint = match &checkout.folder {
        Some(folder) if !folder.exists() => "that folder is gone: run `git worktree prune`",
        _ => "switch to another branch there",
    };
    Err(problem(format!("the branch {branch} is checked out in {}", checkout.place()), hint))
}

fn holds(repo: &Repository, entry: &Path, branch: &str) -> Result<bool> {
    let returns_to_it = ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"]
        .into_iter()
        .filter_map(|file| String::from_utf8(disk::read(&entry.join(file))?).ok())
        .any(|name| name.trim().strip_prefix(refs::BRANCHES).unwrap_or(name.trim()) == branch);
    Ok(returns_to_it || refs::head(repo, entry)?.branch.as_deref() == Some(branch))
}

fn is_bare(repo: &Repository) -> Result<bool> {
    let call = super::call::Call::git(&repo.common_dir, &repo.environment).arg("--git-dir=.");
    Ok(call.subcommand(&["rev-parse", "--is-bare-repository"]).line()? == "true")
}
