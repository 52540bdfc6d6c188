//! The repository's commit hooks: where they are, and the command that runs one on a change.

use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::{Repository, disk};
use crate::format::tree::Oid;

pub const PRE_COMMIT: &str = "pre-commit";
pub const COMMIT_MSG: &str = "commit-msg";
const NAMES: [&str; 3] = [PRE_COMMIT, "prepare-commit-msg", COMMIT_MSG];
/// The files from which hook managers learn what to check.
const CONFIGS: [&str; 5] =
    [".pre-commit-config.", "lefthook.", ".lintstagedrc", "lint-staged.config.", "commitlint.config."];
/// A hook's text travels as one argument, and Linux takes none above 128 KB.
const MAX_TEXT_BYTES: usize = 64 << 10;

#[derive(Debug, Clone)]
pub struct Hook {
    pub name: &'static str,
    path: PathBuf,
    /// Its path from the top, if it is a file of the project. A workspace then runs its own copy.
    in_project: Option<PathBuf>,
    /// husky runs its hooks with `sh -e`, and with the project's packages on the PATH.
    is_husky: bool,
}

/// The commit that a hook is asked about.
pub struct Commit<'a> {
    pub base: &'a Oid,
    pub code: &'a Oid,
    pub message: &'a str,
}

pub(super) fn find(repo: &Repository) -> Vec<Hook> {
    // Skip the last value, which is the daemon's own override that turns hooks off.
    let values = repo.output(&["config", "--type=path", "--get-all", "core.hooksPath"]).unwrap_or_default();
    let configured = values.lines().nth_back(1).map(|folder| repo.root().join(folder));
    let folder = configured.clone().unwrap_or_else(|| repo.common_dir.join("hooks"));
    // husky's `_` has a stub for every hook, and is made by `npm install`, which a fresh clone has not had.
    let husky = match &configured {
        Some(folder) if folder.ends_with(".husky/_") => folder.parent().map(Path::to_owned),
        Some(_) => None,
        None => Some(repo.root().join(".husky")),
    };
    let hook = |name: &'static str| {
        let is_stub = folder.ends_with(".husky/_");
        let plain = Some(folder.join(name))
            .filter(|path| !is_stub && rustix::fs::access(path, Access::EXEC_OK).is_ok());
        let path = plain
            .or_else(|| Some(husky.as_ref()?.join(name)))?
            .canonicalize()
            .ok()
            .filter(|path| path.is_file())?;
        let in_project = path.strip_prefix(repo.root()).ok().filter(|path| !path.starts_with(".git"));
        let is_husky = path.parent().is_some_and(|folder| folder.ends_with(".husky"));
        Some(Hook { name, in_project: in_project.map(Path::to_owned), path, is_husky })
    };
    NAMES.into_iter().filter_map(hook).collect()
}

/// The names of the hooks that `git.hooks` runs.
pub fn in_gate(hooks: &[Hook]) -> Vec<&'static str> {
    hooks.iter().map(|hook| hook.name).filter(|name| [PRE_COMMIT, COMMIT_MSG].contains(name)).collect()
}

/// The names of the hooks that no loop runs. `are_a_gate` is `git.hooks`.
pub fn skipped(hooks: &[Hook], are_a_gate: bool) -> Vec<&'static str> {
    let names = hooks.iter().map(|hook| hook.name);
    names.filter(|name| !are_a_gate || !in_gate(hooks).contains(name)).collect()
}

/// Whether a change to this file of the project could make the hooks check less.
pub fn defines_a_hook(path: &str, hooks: &[Hook]) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_config = !hooks.is_empty() && CONFIGS.iter().any(|start| name.starts_with(start));
    is_config || hooks.iter().any(|hook| hook.in_project.as_deref() == Some(Path::new(path)))
}

/// The command that runs the hook called `name`, from any folder of a workspace.
pub fn command(name: &str, hooks: &[Hook], commit: &Commit<'_>) -> Vec<String> {
    let start = ["sh", "-c", include_str!("run.sh"), name, &commit.base.0, &commit.code.0, commit.message];
    let mut words: Vec<_> = start.map(str::to_owned).into();
    if let Some(hook) = hooks.iter().find(|hook| hook.name == name) {
        let text = disk::read(&hook.path).and_then(|bytes| String::from_utf8(bytes).ok());
        words.extend([
            if hook.is_husky { "husky" } else { "plain" }.to_owned(),
            hook.in_project.clone().unwrap_or_default().to_string_lossy().into_owned(),
            hook.path.to_string_lossy().into_owned(),
            text.filter(|text| text.len() <= MAX_TEXT_BYTES && !text.contains('\0')).unwrap_or_default(),
        ]);
    }
    words
}
