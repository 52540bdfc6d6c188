//! Pushing a branch, and opening its pull request.

use std::time::Duration;

use anyhow::{Context, Result};

use super::call::{Call, Lock};
use super::refs;
use super::repository::{Repository, problem};

const PUSH_TIMEOUT: Duration = Duration::from_secs(300);
const GH_TIMEOUT: Duration = Duration::from_secs(60);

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

pub fn no_such_branch(branch: &str) -> anyhow::Error {
    problem(format!("there is no local branch {branch}"), "create it, or set `base` to a branch that exists")
}
