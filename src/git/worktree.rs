//! Making, mending and removing a loop's worktree.
//!
//! A worktree's entry in the git directory is written here, in git's documented layout, not by `git worktree add`.
//! So the entry's name is known in advance, and the steps that make it also mend it.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::repository::{Held, Repository, problem};
use super::{checkouts, copy, disk, gc, refs, snapshot, submodules};
use crate::format::tree::{Head, Oid, Workspace};

/// A file in a workspace's records while the folder is being made or removed, and so holds nobody's work.
const UNFINISHED: &str = "unfinished";

/// What a git command that was cut short leaves in an entry, beside [`checkouts::OPERATIONS`].
const LEFTOVERS: &[&str] = &[
    "HEAD.lock",
    "MERGE_MSG",
    "MERGE_MODE",
    "SQUASH_MSG",
    "AUTO_MERGE",
    "REBASE_HEAD",
    "BISECT_LOG",
    "config.worktree",
];

pub fn is_open(repo: &Repository, workspace: &Workspace) -> bool {
    !workspace.is_own()
        || (disk::is_folder(&workspace.path)
            && disk::is_folder(&repo.entry(workspace))
            && !disk::exists(&repo.records(workspace).join(UNFINISHED)))
}

/// The git directory that the worktree at `top` shares with others, and its own entry in that.
pub fn git_folders(top: &Path) -> Option<(PathBuf, PathBuf)> {
    let entry = disk::read_pointer(&top.join(".git"), "gitdir: ")?;
    let common = entry.parent().filter(|entries| entries.ends_with("worktrees"))?.parent()?;
    Some((common.to_owned(), entry))
}

pub fn open(repo: &Repository, workspace: &Workspace, start: &Oid, copy: &[String]) -> Result<()> {
    if !workspace.is_own() {
        return Ok(());
    }
    let held = repo.hold(workspace)?;
    if is_open(repo, workspace) {
        return relink(&held);
    }
    let entry = repo.entry(workspace);
    let mut head = Head { commit: start.clone(), branch: workspace.branch().map(Into::into) };
    if let Some(branch) = workspace.branch() {
        ensure_usable(repo, branch, &entry)?;
        head.commit = refs::branch(repo, branch)?.unwrap_or(head.commit);
    }
    clear(&held)?;
    fs_err::create_dir_all(&workspace.path)?;
    repo.claim(&workspace.path)?;
    make_entry(&held, &head)?;
    point_head(&held, &head)?;
    super::sparse::adopt(&held, &head.commit)?;
    held.git(&["read-tree", "--reset", "-u", &head.commit.0]).run()?;
    rebuild_index(&held, &head.commit)?;
    submodules::check_out(&held)?;
    copy::copy_in(&held, copy)?;
    Ok(disk::remove(&held.records.join(UNFINISHED))?)
}

pub fn close(repo: &Repository, workspace: &Workspace) -> Result<()> {
    if workspace.is_own() && is_open(repo, workspace) {
        save_if_unreferenced(
            &repo.hold(workspace)?,
            &refs::head(repo, &repo.entry(workspace))?.commit,
            None,
        )?;
    }
    discard(repo, workspace)
}

/// Removes the worktree, with any commit that only its HEAD holds.
pub fn discard(repo: &Repository, workspace: &Workspace) -> Result<()> {
    if workspace.is_own() {
        let held = repo.hold(workspace)?;
        clear(&held)?;
        disk::remove(&held.records)?;
    }
    Ok(())
}

pub fn reset_head(repo: &Repository, workspace: &Workspace, head: &Head) -> Result<()> {
    let held = hold_own(repo, workspace)?;
    let entry = repo.entry(workspace);
    if let Some(branch) = &head.branch {
        ensure_usable(repo, branch, &entry)?;
    }
    relink(&held)?;
    for name in checkouts::OPERATIONS.iter().map(|(file, _)| file).chain(LEFTOVERS) {
        disk::remove(&entry.join(name))?;
    }
    let present = refs::head(repo, &entry)?;
    if present.branch.is_none() && present.commit != head.commit {
        save_if_unreferenced(&held, &present.commit, None)?;
    }
    point_head(&held, head)?;
    snapshot::note_reset(&held, &head.commit)?;
    rebuild_index(&held, &head.commit)
}

/// Saves a commit under a new ref if no ref but `leaving` holds it. Call this before moving HEAD or `leaving` off it.
fn save_if_unreferenced(held: &Held<'_>, commit: &Oid, leaving: Option<&str>) -> Result<()> {
    if !gc::is_whole(held.repo, commit)? {
        return Ok(());
    }
    let holders =
        held.repo.git(&["for-each-ref", "--format=%(refname)", "--contains", &commit.0]).attempt()?;
    if String::from_utf8_lossy(&holders.stdout).lines().all(|name| Some(name) == leaving) {
        let saved_as = refs::save(held, "commits", commit)?;
        tracing::warn!("a commit made in {} is saved in {saved_as}", held.workspace.path.display());
    }
    Ok(())
}

/// Locks a loop's own worktree. Fails for the person's checkout, where nothing may be undone.
pub fn hold_own<'a>(repo: &'a Repository, workspace: &'a Workspace) -> Result<Held<'a>> {
    ensure!(workspace.is_own(), "nothing is ever undone in the checkout itself");
    hold_standing(repo, workspace)
}

pub fn hold_standing<'a>(repo: &'a Repository, workspace: &'a Workspace) -> Result<Held<'a>> {
    let held = repo.hold(workspace)?;
    let stands = disk::is_folder(&workspace.path) && !disk::exists(&held.records.join(UNFINISHED));
    ensure!(stands || !workspace.is_own(), "the worktree {} is gone", workspace.path.display());
    Ok(held)
}

/// Mends the files by which the worktree and its entry find each other.
pub fn relink(held: &Held<'_>) -> Result<()> {
    let entry = held.repo.entry(held.workspace);
    if !disk::is_folder(&entry) {
        disk::remove(&entry)?;
        let branch = held.workspace.branch().map(Into::into);
        return make_entry(held, &Head { commit: Oid::default(), branch });
    }
    link(held, &entry)
}

/// Gives the agent's git a fresh index at `commit`, with what the kept index knows about unchanged files.
pub fn rebuild_index(held: &Held<'_>, commit: &Oid) -> Result<()> {
    let index = held.repo.entry(held.workspace).join("index");
    disk::remove(&index.with_added_extension("lock"))?;
    if disk::is_folder(&index) {
        disk::remove(&index)?;
    }
    let rebuild = || {
        let call = held.exact().subcommand(&["read-tree", "--reset", "-i", &commit.0]);
        let mut output = std::ffi::OsString::from("--index-output=");
        output.push(&index);
        call.arg(output).run().map(drop)
    };
    rebuild().or_else(|_| {
        disk::remove(&held.index())?;
        rebuild()
    })?;
    super::sparse::share(held)?;
    snapshot::note_own_index(held)
}

fn ensure_usable(repo: &Repository, branch: &str, entry: &Path) -> Result<()> {
    if !refs::is_valid(branch) {
        return Err(problem(format!("git allows no branch named {branch}"), "rename the spec"));
    }
    for above in branch.match_indices('/').filter_map(|(end, _)| branch.get(..end)) {
        if refs::branch(repo, above)?.is_some() {
            let message = format!("the branch {above} is in the way of {branch}: git cannot have both");
            return Err(problem(message, format!("rename it: `git branch -m {above} {above}-old`")));
        }
    }
    checkouts::ensure_free(repo, branch, Some(entry))
}

/// Deletes the worktree, its entry and its records, leaving only the `UNFINISHED` file.
fn clear(held: &Held<'_>) -> Result<()> {
    let (folder, entry) = (&held.workspace.path, held.repo.entry(held.workspace));
    let mark = held.records.join(UNFINISHED);
    ensure!(!held.repo.root().starts_with(folder), "{} holds the checkout itself", folder.display());
    if !disk::exists(&mark) && !disk::exists(&entry) && disk::entries(folder).next().is_some() {
        set_aside(folder)?;
    }
    disk::ensure(&mark, b"")?;
    disk::remove(folder)?;
    disk::remove(&entry)?;
    for (record, _) in disk::entries(&held.records).filter(|(record, _)| *record != mark) {
        disk::remove(&record)?;
    }
    Ok(())
}

/// Renames a folder that git no longer knows, as after a fresh clone. It may hold the only copy of some work.
fn set_aside(folder: &Path) -> Result<()> {
    let mut names = (1..).map(|number| folder.with_added_extension(format!("saved-{number}")));
    let aside: PathBuf = names.find(|name| !disk::exists(name)).unwrap_or_default();
    fs_err::rename(folder, &aside)?;
    tracing::warn!("{} was no worktree of this repository, and is now {}", folder.display(), aside.display());
    Ok(())
}

/// Builds the entry elsewhere and renames it into place, so that the person's git never sees half an entry.
fn make_entry(held: &Held<'_>, head: &Head) -> Result<()> {
    let (draft, entry) = (held.records.join("entry"), held.repo.entry(held.workspace));
    disk::remove(&draft)?;
    if refs::are_files(held.repo) {
        disk::ensure(&draft.join("HEAD"), head_file(head).as_bytes())?;
    } else {
        disk::ensure(&draft.join("HEAD"), b"ref: refs/heads/.invalid\n")?;
        fs_err::create_dir(draft.join("reftable"))?;
    }
    link(held, &draft)?;
    disk::make_parent(&entry)?;
    Ok(fs_err::rename(draft, entry)?)
}

fn link(held: &Held<'_>, entry_files: &Path) -> Result<()> {
    let dot_git = fs_err::canonicalize(&held.workspace.path)?.join(".git");
    disk::ensure(&entry_files.join("commondir"), b"../..\n")?;
    disk::write_pointer(&entry_files.join("gitdir"), "", &dot_git)?;
    Ok(disk::write_pointer(&dot_git, "gitdir: ", &held.repo.entry(held.workspace))?)
}

/// Sets HEAD and its branch, whatever they were.
pub fn point_head(held: &Held<'_>, head: &Head) -> Result<()> {
    let (repo, entry) = (held.repo, held.repo.entry(held.workspace));
    let branch = head.branch.as_ref().map(|branch| format!("{}{branch}", refs::BRANCHES));
    if let Some(name) = &branch {
        if head.branch.as_deref() == held.workspace.branch() {
            refs::clear_stale_lock(repo, name)?;
        }
        let tip = refs::branch(repo, head.branch.as_deref().unwrap_or_default())?;
        if let Some(tip) = tip.as_ref().filter(|tip| **tip != head.commit) {
            save_if_unreferenced(held, tip, Some(name))?;
        }
        // With the expected tip, the update fails if someone has committed since.
        let expected = tip.map(|tip| format!(" {tip}")).unwrap_or_default();
        refs::transact(repo, &held.lock, &format!("update {name} {}{expected}\n", head.commit))?;
    }
    if refs::are_files(repo) {
        return Ok(disk::ensure(&entry.join("HEAD"), head_file(head).as_bytes())?);
    }
    // Git writes a reftable only from its own worktree, so first remove any settings an agent left in the entry.
    relink(held)?;
    disk::remove(&entry.join("config.worktree"))?;
    disk::remove(&entry.join("reftable/tables.list.lock"))?;
    let words: &[&str] = match &branch {
        Some(name) => &["symbolic-ref", "HEAD", name],
        None => &["update-ref", "--no-deref", "HEAD", &head.commit.0],
    };
    repo.git_in(&entry, repo.root()).subcommand(words).holding(&held.lock).run().map(drop)
}

fn head_file(head: &Head) -> String {
    match &head.branch {
        Some(branch) => format!("ref: {}{branch}\n", refs::BRANCHES),
        None => format!("{}\n", head.commit),
    }
}
