//! Where a loop's branch is pushed, and which remote has its base.

use std::time::Duration;

use anyhow::Result;

use super::call::{Ended, Lock};
use super::refs::{self, BRANCHES};
use super::repository::{Repository, problem};
use crate::format::text;
use crate::format::tree::Oid;

const TIMEOUT: Duration = Duration::from_secs(300);
/// Git exits with this when it cannot talk to the remote, and with 1 when the remote refuses a push.
const FATAL: i32 = 128;

#[derive(Debug, Clone, PartialEq)]
pub struct RemoteBranch {
    pub remote: String,
    pub name: String,
}

impl RemoteBranch {
    /// As in `origin/main`.
    pub fn tracking(&self) -> String {
        format!("{}/{}", self.remote, self.name)
    }

    fn reference(&self) -> String {
        format!("refs/remotes/{}", self.tracking())
    }
}

/// The two ends of a pull request.
#[derive(Debug, Clone, PartialEq)]
pub struct Route {
    pub head: RemoteBranch,
    pub base: RemoteBranch,
    /// Who owns the repository of `head`, if that may be a fork.
    pub fork_owner: Option<String>,
}

impl Route {
    /// The head, as GitHub wants it named.
    pub fn head_label(&self) -> String {
        self.fork_owner.iter().chain([&self.head.name]).cloned().collect::<Vec<_>>().join(":")
    }
}

/// The remote did not answer, which may pass.
#[derive(Debug)]
pub struct Unreachable(String);

impl std::fmt::Display for Unreachable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unreachable {}

impl Repository {
    pub fn route(&self, branch: &str, base: &str) -> Result<Route> {
        let remotes = self.output(&["remote"])?;
        let remotes: Vec<_> = remotes.lines().collect();
        let named = |name: &str| remotes.contains(&name).then(|| name.to_owned());
        let push_to = self
            .config("remote.pushDefault")?
            .or_else(|| named("origin"))
            .or_else(|| named(remotes.first()?))
            .ok_or_else(|| {
                problem("the repository has no remote to push to", "add one with `git remote add origin URL`")
            })?;

        let base = base.strip_prefix("refs/remotes/").or(base.strip_prefix(BRANCHES)).unwrap_or(base);
        let is_local = refs::branch(self, base)?.is_some();
        let explicit =
            remotes.iter().find_map(|remote| Some((remote, base.strip_prefix(remote)?.strip_prefix('/')?)));
        let base = match explicit.filter(|_| !is_local) {
            Some((remote, name)) => RemoteBranch { remote: (*remote).to_owned(), name: name.to_owned() },
            None => {
                // In the order in which `gh` chooses the repository.
                let is_default = |remote: &&&str| {
                    matches!(self.config(&format!("remote.{remote}.gh-resolved")), Ok(Some(_)))
                };
                let remote = remotes.iter().find(is_default).and_then(|remote| named(remote));
                let remote = remote.or_else(|| ["upstream", "github", "origin"].into_iter().find_map(named));
                RemoteBranch { remote: remote.unwrap_or_else(|| push_to.clone()), name: base.to_owned() }
            }
        };

        let chosen =
            self.variable("GH_REPO").and_then(|name| Some(name.to_str()?.rsplit('/').nth(1)?.to_owned()));
        let base_owner = chosen.or(self.owner(&base.remote)?);
        let differs =
            |owner: &String| base_owner.as_ref().is_some_and(|other| !other.eq_ignore_ascii_case(owner));
        let fork_owner = self.owner(&push_to)?.filter(differs);
        Ok(Route { head: RemoteBranch { remote: push_to, name: branch.to_owned() }, base, fork_owner })
    }

    pub fn is_on_github(&self) -> bool {
        let url = self.config("remote.origin.url").ok().flatten().unwrap_or_default();
        host_and_owner(&url).is_some_and(|(host, _)| host.eq_ignore_ascii_case("github.com"))
    }

    fn owner(&self, remote: &str) -> Result<Option<String>> {
        let url = self.config(&format!("remote.{remote}.url"))?.unwrap_or_default();
        Ok(host_and_owner(&url).map(|(_, owner)| owner))
    }

    fn config(&self, key: &str) -> Result<Option<String>> {
        self.git(&["config", "--get", key]).answer()
    }

    /// The branch's tip, as it was last fetched.
    pub fn fetched(&self, branch: &RemoteBranch) -> Result<Option<Oid>> {
        refs::resolve(self, &branch.reference())
    }

    /// The branch's tip. None if the remote has no such branch.
    pub fn fetch(&self, branch: &RemoteBranch) -> Result<Option<Oid>> {
        let refspec = format!("+{BRANCHES}{}:{}", branch.name, branch.reference());
        let options =
            ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc"];
        let lock = self.lock("fetch")?;
        let call = self.remote_git(&["fetch"])?.args(options).args(["--", &branch.remote, &refspec]);
        let ended = call.env("LC_ALL", "C").holding(&lock).timeout(TIMEOUT).attempt()?;
        if ended.stderr.contains("couldn't find remote ref") {
            return Ok(None);
        }
        require_success(ended)?;
        self.fetched(branch)
    }

    /// Never by force.
    pub fn push(&self, branch: &RemoteBranch, lock: &Lock) -> Result<()> {
        let RemoteBranch { remote, name } = branch;
        refs::branch(self, name)?.ok_or_else(|| no_such_branch(name))?;
        let send = |words: &[&str]| {
            require_success(self.remote_git(words)?.holding(lock).timeout(TIMEOUT).attempt()?)
        };
        // Large files are otherwise sent by a hook, and hooks are off.
        if self.common_dir.join("lfs/objects").is_dir() && self.config("filter.lfs.clean")?.is_some() {
            send(&["lfs", "push", remote, name])?;
        }
        let refspec = format!("{BRANCHES}{name}:{BRANCHES}{name}");
        send(&["push", "--quiet", "--no-follow-tags", "--no-recurse-submodules", "--", remote, &refspec])
    }

    /// How many commits of `base` the branch has that no remote does.
    pub fn unpushed_commits(&self, branch: &Oid, base: &Oid) -> Result<usize> {
        let Some(shared) = self.git(&["merge-base", &branch.0, &base.0]).answer()? else { return Ok(0) };
        Ok(self.output(&["rev-list", "--count", &shared, "--not", "--remotes"])?.trim().parse()?)
    }
}

fn require_success(ended: Ended) -> Result<()> {
    let is_refused = ["denied", "authentication", "not found", "could not read username", "error: 403"]
        .iter()
        .any(|words| ended.stderr.to_lowercase().contains(words));
    if ended.code == Some(FATAL) && !is_refused {
        return Err(Unreachable(text::brief(&ended.failure().to_string(), 300)).into());
    }
    ended.success().map(drop)
}

fn host_and_owner(url: &str) -> Option<(String, String)> {
    let pattern = text::pattern(r"^(?:\w+://)?(?:[^@/]+@)?([\w.-]+)(?::\d+/|:/?|/)([\w.-]+)/[\w.-]+/?$");
    let (_, [host, owner]) = pattern.captures(url).filter(|_| url.contains(':'))?.extract();
    Some((host.to_owned(), owner.to_owned()))
}

pub fn no_such_branch(branch: &str) -> anyhow::Error {
    problem(format!("there is no local branch {branch}"), "create it, or set `base` to a branch that exists")
}

#[test]
fn the_owner_is_read_from_each_form_of_address() {
    for url in
        ["https://github.com/me/app", "git@github.com:me/app.git", "ssh://git@github.com:22/me/app.git/"]
    {
        assert_eq!(host_and_owner(url), Some(("github.com".into(), "me".into())), "{url}");
    }
    for url in ["/srv/me/app.git", "../me/app", "file:///me/app"] {
        assert_eq!(host_and_owner(url), None, "{url}");
    }
}
