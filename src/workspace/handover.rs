//! Getting finished work to the person: onto their branch, or into a pull request.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::call::{Call, Lock};
use super::checkouts::{self, Checkout};
use super::repository::{Repository, problem};
use super::{Landing, commits, refs};
use crate::format::tree::Oid;

const PUSH_TIMEOUT: Duration = Duration::from_secs(300);
const GH_TIMEOUT: Duration = Duration::from_secs(60);

pub fn land(repo: &Repository, branch: &str, commit: &Oid) -> Result<Landing> {
    let lock = repo.lock("land")?;
    let tip = || refs::branch(repo, branch)?.ok_or_else(|| no_such_branch(branch));
    let before = tip()?;
    if commits::is_ancestor(repo, commit, &before)? {
        return Ok(Landing::Landed);
    }
    if !commits::is_ancestor(repo, &before, commit)? {
        return Ok(Landing::Moved);
    }
    let moved = match checkouts::holder(repo, branch, None)? {
        Some(checkout) => fast_forward(repo, &lock, &checkout, branch, commit),
        None => {
            refs::transact(repo, &lock, &format!("update {}{branch} {commit} {before}\n", refs::BRANCHES))
        }
    };
    Ok(match (tip()?, moved) {
        (after, _) if after == *commit => Landing::Landed,
        (after, Err(obstacle)) if after == before => Landing::Blocked(obstacle.to_string()),
        _ => Landing::Moved,
    })
}

fn fast_forward(
    repo: &Repository,
    lock: &Lock,
    checkout: &Checkout,
    branch: &str,
    commit: &Oid,
) -> Result<()> {
    let place = checkout.place();
    if checkout.belongs_to_a_loop() {
        bail!("{branch} is checked out by a loop, in {place}");
    }
    if let Some(operation) = checkout.unfinished_operation() {
        bail!("a {operation} is under way in {place}: finish or abort it");
    }
    let Some(folder) = checkout.folder.as_ref().filter(|folder| folder.is_dir()) else {
        bail!("{branch} is checked out in {place}, whose files cannot be found: see `git worktree list`");
    };
    let merge =
        repo.git_in(&checkout.entry, folder).subcommand(&["merge", "--ff-only", "--quiet", "--no-stat"]);
    let merge =
        merge.args(["--no-overwrite-ignore", "--no-autostash", "--no-squash", "--no-verify-signatures"]);
    let ended = merge.arg(&commit.0).holding(lock).attempt()?;
    if !ended.succeeded() {
        let reason = ended.stderr.trim_start_matches("error: ").trim_end_matches("Aborting");
        bail!("in {place}: {}", reason.split_whitespace().collect::<Vec<_>>().join(" "));
    }
    Ok(())
}

pub fn propose(repo: &Repository, branch: &str, base: &str, title: &str, body: &str) -> Result<String> {
    refs::branch(repo, branch)?.ok_or_else(|| no_such_branch(branch))?;
    let lock = repo.lock("propose")?;
    push(repo, &lock, branch)?;
    let gh = |words: &[&str]| {
        let call = Call::program("gh", repo.root(), &repo.environment).subcommand(words);
        call.args([format!("--head={branch}"), format!("--base={base}")]).holding(&lock).timeout(GH_TIMEOUT)
    };
    let address = |output: String| output.lines().rfind(|line| line.starts_with("http")).map(str::to_owned);
    if let Some(open) = address(gh(&["pr", "list", "--state=open", "--json=url", "--jq=.[].url"]).line()?) {
        return Ok(open);
    }
    let create = gh(&["pr", "create", &format!("--title={title}"), "--body-file=-"]).input(body.as_bytes());
    address(create.line()?).context("`gh pr create` gave no address")
}

fn push(repo: &Repository, lock: &Lock, branch: &str) -> Result<()> {
    let setting = |key| repo.git(&["config", "--get", key]).answer();
    let remote = match setting("remote.pushDefault")? {
        Some(remote) => remote,
        None => {
            let remotes = repo.git(&["remote"]).line()?;
            let remote = remotes.lines().find(|name| *name == "origin").or(remotes.lines().next());
            let hint = "add one with `git remote add origin URL`";
            remote.ok_or_else(|| problem("the repository has no remote to push to", hint))?.to_owned()
        }
    };
    let send = |words: &[&str]| repo.remote_git(words)?.holding(lock).timeout(PUSH_TIMEOUT).run().map(drop);
    // Large files are otherwise sent by a hook, and hooks are off.
    if repo.common_dir.join("lfs/objects").is_dir() && setting("filter.lfs.clean")?.is_some() {
        send(&["lfs", "push", &remote, branch])?;
    }
    let refspec = format!("{0}{branch}:{0}{branch}", refs::BRANCHES);
    send(&["push", "--quiet", "--no-follow-tags", "--no-recurse-submodules", "--", &remote, &refspec])
}

fn no_such_branch(branch: &str) -> anyhow::Error {
    problem(format!("there is no local branch {branch}"), "create it, or set `base` to a branch that exists")
}
