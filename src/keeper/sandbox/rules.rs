//! What a turn may do with each path of this machine.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::mounts::Access::{self, Hidden, Private, Read, Write};
use crate::format::launch::{Dialect, Launch, SandboxSettings};
use crate::git;
use crate::runner::{self, State};

/// Each turn gets its own copy of these folders, since they hold sockets that run commands for whoever connects.
const SCRATCH: [&str; 3] = ["/tmp", "/var/tmp", "/run"];

/// System files that programs need, and that may lie in the scratch folders.
const SYSTEM: [&str; 3] = ["/etc/resolv.conf", "/run/current-system", "/run/opengl-driver"];

/// Paths below the home folder that hold credentials, and are hidden from the turn.
const SECRETS: &str = ".ssh .gnupg .aws .azure .kube .docker .netrc .pgpass .git-credentials .npmrc .pypirc \
    .vault-token .password-store .terraform.d .mozilla .bash_history .zsh_history .Xauthority \
    .cargo/credentials .cargo/credentials.toml .gem/credentials .cache/git/credential .git-credential-cache \
    .cache/huggingface/token .local/share/keyrings .config/git/credentials .config/gh .config/glab-cli \
    .config/gcloud .config/op .config/rclone .config/sops .config/chromium .config/google-chrome \
    .config/superloop .1password";

type Rules = Vec<(PathBuf, Access)>;

/// The rules, weakest first. Makes the folders that must exist to be mounted.
pub fn prepare(launch: &Launch, terms: &SandboxSettings) -> Result<Rules> {
    let home = env::home_dir().context("the sandbox needs a home folder: set HOME")?;
    let expand =
        |path: &PathBuf| path.strip_prefix("~").map_or_else(|_| path.clone(), |rest| home.join(rest));

    let mut rules = vec![(home.clone(), Read)];
    rules.extend(SCRATCH.map(|path| (path.into(), Private)));
    rules.extend(SYSTEM.map(|path| (path.into(), Read)));
    rules.extend(SECRETS.split_whitespace().map(|path| (home.join(path), Hidden)));
    for cli in runner::dialects() {
        runner::state(cli).iter().for_each(|state| rules.extend(for_state(state, cli, launch, terms, &home)));
    }
    // The runner's program, or the script that it interprets, may lie in the checkout.
    let named = launch.commands.iter().flatten().map(PathBuf::from);
    let named = named.filter(|path| path.is_absolute() && !path.starts_with(&launch.cwd) && path.is_file());
    rules.extend(named.chain(terms.readable.iter().map(expand)).map(|path| (path, Read)));
    for path in terms.writable.iter().map(expand) {
        if !path.exists() {
            fs_err::create_dir_all(&path).context("a path in `writable` cannot be made")?;
        }
        rules.push((path, Write));
    }
    rules.extend(terms.hidden.iter().map(|path| (expand(path), Hidden)));

    rules.push((launch.cwd.clone(), Write));
    if let Some((common, entry)) = git::git_folders(&launch.cwd) {
        rules.extend(["superloop", "worktrees"].map(|name| (common.join(name), Hidden)));
        // Even `git status` has LFS write there.
        rules.push((common.join("lfs"), Private));
        rules.extend([common, entry, launch.cwd.join(".git")].map(|path| (path, Read)));
    }
    Ok(rules)
}

/// A CLI gets a private folder with its settings to read, so that nothing but a renewed login outlasts the
/// turn. A turn that does not use this CLI cannot see the folder at all.
fn for_state(state: &State, cli: Dialect, launch: &Launch, terms: &SandboxSettings, home: &Path) -> Rules {
    let (variable, default) = state.base;
    let moved = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let path = moved.unwrap_or_else(|| home.join(default)).join(state.path);
    if !terms.clis.contains(&cli) {
        return vec![(path, Hidden)];
    }
    if state.is_file() {
        return vec![(path, Read)];
    }
    if launch.dialect == Some(cli) {
        // If the folder cannot be made, the CLI reports that itself.
        let _ = fs_err::create_dir_all(&path);
    }
    let entries = || std::fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path());
    let named = |name: &str| match name.strip_prefix('*') {
        Some(ending) => entries().filter(|entry| entry.to_string_lossy().ends_with(ending)).collect(),
        None => vec![path.join(name)],
    };
    let settings = state.settings.split_whitespace().flat_map(named).map(|path| (path, Read));
    let login = state.login.split_whitespace().map(|name| (path.join(name), Write));
    settings.chain(login).chain([(path.clone(), Private)]).collect()
}
