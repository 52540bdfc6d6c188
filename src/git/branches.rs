//! How feature branches compare with the main branch.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::call::Call;
use super::repository::Repository;
use crate::format::tree::Oid;

const NETWORK_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Branch {
    pub name: String,
    /// None for a local branch.
    pub remote: Option<String>,
    /// Whether the branch has commits that the main branch lacks.
    pub ahead: bool,
    /// Whether the main branch has commits that this branch lacks.
    pub behind: bool,
    /// The worktree in which the branch is checked out.
    pub worktree: Option<PathBuf>,
    /// Whether that worktree has uncommitted changes.
    pub dirty: bool,
}

impl Repository {
    /// The local and remote-tracking branches whose names start with `prefix`.
    pub fn branches(&self, prefix: &str, main: &Oid) -> Result<Vec<Branch>> {
        let list = |filter: &str| -> Result<BTreeMap<String, String>> {
            let format = "--format=%(if)%(symref)%(then)%(else)%(refname) %(worktreepath)%(end)";
            let lines = self.output(&["for-each-ref", format, filter, "refs/heads", "refs/remotes"])?;
            Ok(lines
                .lines()
                .filter_map(|line| line.split_once(' '))
                .map(|(name, at)| (name.into(), at.into()))
                .collect())
        };
        let mut all = list("--sort=refname")?;
        all.retain(|name, _| split(name).is_some_and(|(_, name)| name.starts_with(prefix)));
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let (merged, current) = (list(&format!("--merged={main}"))?, list(&format!("--contains={main}"))?);
        let mut branches = Vec::new();
        for (full_name, worktree) in &all {
            let Some((remote, name)) = split(full_name) else { continue };
            let worktree = Some(PathBuf::from(worktree)).filter(|path| path.is_dir());
            let status = worktree.as_ref().map(|path| {
                Call::git(path, &self.environment)
                    .subcommand(&["status", "--porcelain"])
                    .minding_fifos(path)
                    .run()
            });
            branches.push(Branch {
                name: name.to_owned(),
                remote: remote.map(str::to_owned),
                ahead: !merged.contains_key(full_name),
                behind: !current.contains_key(full_name),
                dirty: status.transpose()?.is_some_and(|changes| !changes.is_empty()),
                worktree,
            });
        }
        Ok(branches)
    }

    /// Fetches the remote that a name such as `origin/main` begins with, if there is such a remote.
    pub fn fetch_for(&self, name: &str) -> Result<()> {
        let remotes = self.output(&["remote"])?;
        let Some(remote) = remotes.lines().find(|remote| name.starts_with(&format!("{remote}/"))) else {
            return Ok(());
        };
        let fetch =
            self.remote_git(&["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", remote])?;
        fetch.timeout(NETWORK_TIMEOUT).run().map(drop)
    }

    /// A git call that contacts a remote. Unless the user has configured ssh, it runs without prompts.
    pub(super) fn remote_git<'a>(&self, words: &[&str]) -> Result<Call<'a>> {
        let own_ssh = self.git(&["config", "--get", "core.sshCommand"]).answer()?;
        let plain_ssh = self.variable("GIT_SSH").is_none() && own_ssh.is_none();
        let settings: &[&str] = if plain_ssh { &["core.sshCommand=ssh -o BatchMode=yes"] } else { &[] };
        Ok(self.git_in(&self.git_dir, self.root()).settings(settings).subcommand(words))
    }

    /// GitHub's CLI, which finds the repository by itself.
    pub fn gh<'a>(&self, words: &[&str]) -> Call<'a> {
        let call = Call::program("gh", self.root(), &self.environment).subcommand(words);
        call.env("GH_FORCE_TTY", "").env("CLICOLOR_FORCE", "0").timeout(NETWORK_TIMEOUT)
    }

    /// Whether `branch` has an open or merged pull request. Fails without a `gh` that is logged in.
    pub fn has_pull_request(&self, branch: &str) -> Result<bool> {
        let words =
            ["pr", "list", "--state=all", "--json=state", "--jq=.[].state", &format!("--head={branch}")];
        Ok(self.gh(&words).line()?.lines().any(|state| matches!(state, "OPEN" | "MERGED")))
    }
}

/// A ref's remote, and its branch's name.
fn split(name: &str) -> Option<(Option<&str>, &str)> {
    match name.strip_prefix("refs/remotes/") {
        Some(rest) => rest.split_once('/').map(|(remote, name)| (Some(remote), name)),
        None => Some((None, name.strip_prefix("refs/heads/")?)),
    }
}
