//! Which worktree of the repository has a branch checked out.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::repository::{ENTRY_PREFIX, Repository, problem};
use super::{disk, refs};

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
    /// Its git directory.
    pub entry: PathBuf,
    /// None where git has no record of it.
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
