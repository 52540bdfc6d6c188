//! Making commits, and moving a workspace on to them.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::call::{Call, Ended};
use super::checkouts::Checkout;
use super::repository::{Held, Repository, problem};
use super::{Draft, Merged, Signed, disk, names, objects, refs, snapshot, worktree};
use crate::format::tree::{Head, Oid, Workspace, WorkspaceKind};

/// A signer may be waiting for a passphrase or a touch.
const SIGNING_TIMEOUT: Duration = Duration::from_secs(30);

pub fn check_ready(repo: &Repository) -> Result<()> {
    if repo.ready.get().is_some() {
        return Ok(());
    }
    if refs::head(repo, &repo.git_dir)?.commit == Oid::default() {
        let hint = "make one: `git commit --allow-empty -m \"Start\"`";
        return Err(problem("the repository has no commit yet", hint));
    }
    for identity in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
        if !repo.git(&["var", identity]).attempt()?.succeeded() {
            let hint = "run `git config user.name \"Your Name\"` and `git config user.email you@example.com`";
            return Err(problem("git has no identity to commit with", hint));
        }
    }
    repo.ready.get_or_init(|| ());
    Ok(())
}

pub fn signed_commit(repo: &Repository, draft: &Draft<'_>) -> Result<Signed> {
    let unsigned = commit_tree(repo, draft, false)?;
    if repo.git(&["config", "--bool", "commit.gpgSign"]).answer()?.as_deref() != Some("true") {
        return Ok(Signed { commit: unsigned, failure: None });
    }
    // Signatures differ each time, so record the commit: a turn that is replayed after a crash must get the same one.
    let record = repo.private_dir().join("signed").join(&unsigned.0);
    if let Some(commit) = disk::read(&record).and_then(|content| refs::parse_oid(&content))
        && repo.git(&["cat-file", "-e", &commit.0]).attempt()?.succeeded()
    {
        return Ok(Signed { commit, failure: None });
    }
    let signed = match commit_tree(repo, draft, true) {
        Ok(commit) => Signed { commit, failure: None },
        Err(error) => Signed { commit: unsigned, failure: Some(format!("{error:#}")) },
    };
    disk::ensure(&record, signed.commit.0.as_bytes())?;
    Ok(signed)
}

pub fn commit_tree(repo: &Repository, draft: &Draft<'_>, sign: bool) -> Result<Oid> {
    let date = format!("@{} +0000", draft.at.as_second());
    let message = format!("{}\n", draft.message.replace('\0', "").trim_end());
    let call = repo
        .git(&["commit-tree", if sign { "--gpg-sign" } else { "--no-gpg-sign" }, &draft.tree.0])
        .args(draft.parents.iter().flat_map(|parent| ["-p", &parent.0]))
        .env("GIT_AUTHOR_DATE", &date)
        .env("GIT_COMMITTER_DATE", &date)
        .input(message.as_bytes());
    if sign { call.timeout(SIGNING_TIMEOUT).oid() } else { call.oid() }
}

pub fn unfinished_operation(repo: &Repository) -> Option<&'static str> {
    // `merge --squash` and `stash pop` leave no sign of a conflict but the index.
    let has_conflicts = || repo.output(&["ls-files", "--unmerged"]).is_ok_and(|paths| !paths.is_empty());
    let checkout = Checkout { entry: repo.git_dir.clone(), folder: None };
    checkout.unfinished_operation().or_else(|| has_conflicts().then_some("merge"))
}

pub fn advance(repo: &Repository, workspace: &Workspace, from: &Oid, to: &Oid) -> Result<()> {
    let held = repo.hold(workspace)?;
    let head = refs::head(repo, &repo.entry(workspace))?;
    let at = match workspace.branch() {
        Some(branch) => refs::branch(repo, branch)?.unwrap_or_default(),
        None => head.commit,
    };
    if at != *to {
        ensure!(at == *from, "HEAD has moved: it is at {}, not at {}", at.short(), from.short());
        match &workspace.kind {
            WorkspaceKind::Worktree { branch } => {
                let name = format!("{}{branch}", refs::BRANCHES);
                refs::clear_stale_lock(repo, &name)?;
                refs::transact(repo, &held.lock, &format!("update {name} {to} {from}\n"))?;
            }
            WorkspaceKind::Detached => {
                worktree::point_head(&held, &Head { commit: to.clone(), branch: None })?
            }
            WorkspaceKind::InPlace => {
                ensure!(unfinished_operation(repo).is_none(), "git is at work in the checkout");
                repo.git(&["update-ref", "-m", "superloop", "HEAD", &to.0, &from.0])
                    .holding(&held.lock)
                    .run()?;
            }
        }
    }
    if workspace.is_own() {
        snapshot::note_own_commit(&held, from, to)?;
        worktree::rebuild_index(&held, to)
    } else {
        stage(&held, from, to)
    }
}

/// Sets the paths that a commit changed in the person's index, and no others.
fn stage(held: &Held<'_>, from: &Oid, to: &Oid) -> Result<()> {
    let input = objects::index_info(&objects::differences(held.repo, from, to)?);
    let call = || held.repo.git(objects::SET_ENTRIES).holding(&held.lock).input(&input);
    on_checkout_index(call)?.success().map(drop)
}

/// Runs a call that locks the person's index. Editors take that lock briefly. The daemon does not own the lock, so it
/// waits and never removes it.
pub fn on_checkout_index<'a>(call: impl Fn() -> Call<'a>) -> Result<Ended> {
    for _ in 0..40 {
        let ended = call().attempt()?;
        if !ended.stderr.contains("index.lock': File exists") {
            return Ok(ended);
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    let hint = "let the other git command finish; if none is running, delete .git/index.lock";
    Err(problem("the checkout's index is locked", hint))
}

pub fn merge(repo: &Repository, ours: &Oid, theirs: &Oid) -> Result<Merged> {
    let options = ["--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories"];
    let ended = repo.git(&["merge-tree"]).args(options).args([&ours.0, &theirs.0]).attempt()?;
    if ended.stderr.starts_with("usage:") {
        return Err(problem("this git is too old to merge without a checkout", "install git 2.38 or later"));
    }
    let mut fields = names::fields(&ended.stdout).map(names::to_text);
    let (Some(0 | 1), Some(tree)) = (ended.code, fields.next()) else { return Err(ended.failure()) };
    let mut conflicts: Vec<String> = fields.collect();
    if conflicts.is_empty() && !ended.succeeded() {
        // A conflict between renamed folders may name no file.
        conflicts.push(".".to_owned());
    }
    Ok(Merged { tree: Oid(tree), conflicts })
}
