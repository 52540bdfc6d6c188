//! Making commits, and moving a workspace on to them.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::repository::{Held, Repository, problem};
use super::{Draft, Merged, names, objects, refs, snapshot, worktree};
use crate::format::tree::{Head, Oid, Workspace, WorkspaceKind};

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

pub fn is_ancestor(repo: &Repository, ancestor: &Oid, commit: &Oid) -> Result<bool> {
    Ok(ancestor == commit
        || repo.git(&["merge-base", "--is-ancestor", &ancestor.0, &commit.0]).answer()?.is_some())
}

pub fn commit(repo: &Repository, draft: &Draft<'_>) -> Result<Oid> {
    let date = format!("@{} +0000", draft.at.as_second());
    let message = format!("{}\n", draft.message.replace('\0', "").trim_end());
    repo.git(&["commit-tree", "--no-gpg-sign", &draft.tree.0])
        .args(draft.parents.iter().flat_map(|parent| ["-p", &parent.0]))
        .env("GIT_AUTHOR_DATE", &date)
        .env("GIT_COMMITTER_DATE", &date)
        .input(message.as_bytes())
        .oid()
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
    let mut tries = 0;
    loop {
        let ended = held.repo.git(objects::SET_ENTRIES).holding(&held.lock).input(&input).attempt()?;
        tries += 1;
        if !ended.stderr.contains("index.lock") {
            return ended.success().map(drop);
        }
        // Editors take this lock for a moment at a time. It is theirs, so it is never removed.
        if tries == 40 {
            let hint = "let the other git command finish; if none is running, delete .git/index.lock";
            return Err(problem("the checkout's index is locked", hint));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn merge(repo: &Repository, ours: &Oid, theirs: &Oid) -> Result<Merged> {
    let options = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", &ours.0, &theirs.0];
    let ended = repo.git(&options).attempt()?;
    if ended.stderr.starts_with("usage:") {
        return Err(problem("this git is too old to merge without a checkout", "install git 2.38 or later"));
    }
    let mut fields = names::fields(&ended.stdout).map(names::to_text);
    let (Some(0 | 1), Some(tree)) = (ended.code, fields.next()) else { return Err(ended.failure()) };
    let mut conflicts: Vec<String> = fields.collect();
    if conflicts.is_empty() && !ended.succeeded() {
        // A conflict between renamed folders can be no one file's.
        conflicts.push(".".to_owned());
    }
    Ok(Merged { tree: Oid(tree), conflicts })
}
