//! The variables that a project's settings give each command.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use crate::format::launch::Launch;

/// Variables that send installs and builds to a place outside the workspace.
pub const FOREIGN: [&str; 10] = [
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "UV_PROJECT_ENVIRONMENT",
    "UV_SYSTEM_PYTHON",
    "PIP_PREFIX",
    "PIP_PYTHON",
    "PIP_TARGET",
    "PIP_USER",
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
];

/// These keep pip and Poetry from falling back to the interpreter's own packages.
const CONFINING: [&str; 3] =
    ["PIP_REQUIRE_VIRTUALENV", "POETRY_VIRTUALENVS_CREATE", "POETRY_VIRTUALENVS_IN_PROJECT"];

/// A package's `prepare` script would install its hooks into the git directory that the checkout shares.
const NO_HOOK_INSTALL: [(&str, &str); 2] = [("HUSKY", "0"), ("SKIP_INSTALL_SIMPLE_GIT_HOOKS", "1")];

/// The launch with its project's variables in `env`. Call it for each command: the one before may have made `.venv`.
pub fn applied(launch: &Launch) -> Launch {
    let mut launch = launch.clone();
    launch.env.extend(launch.project.test_env.clone());
    if launch.project.own_environment {
        for name in CONFINING {
            launch.env.entry(name.into()).or_insert("true".into());
        }
        launch.env.extend(NO_HOOK_INSTALL.map(|(name, value)| (name.into(), value.into())));
        let path = launch.env.get("PATH").cloned().or_else(|| env::var("PATH").ok()).unwrap_or_default();
        // On a machine with no other pip, any place on the PATH would let an install reach the person's environment.
        let active = env::var_os("VIRTUAL_ENV").map(|venv| Path::new(&venv).join("bin"));
        let path = path
            .split(':')
            .filter(|folder| active.as_deref() != Some(Path::new(folder)))
            .collect::<Vec<_>>()
            .join(":");
        launch.env.extend(activation(own_venv(&launch).as_deref(), &path, |folder| {
            folder.parent().is_some_and(is_venv)
        }));
    }
    launch
}

/// The nearest `.venv`. The packages of a uv workspace share the one at its top.
fn own_venv(launch: &Launch) -> Option<PathBuf> {
    let start = launch.start_folder();
    let folders = start.ancestors().take_while(|folder| folder.starts_with(&launch.cwd));
    folders.map(|folder| folder.join(".venv")).find(|venv| is_venv(venv))
}

fn is_venv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
}

/// Other virtual environments go to the end of the PATH, where they give only the tools that nothing else has.
fn activation(
    venv: Option<&Path>,
    path: &str,
    is_in_venv: impl Fn(&Path) -> bool,
) -> BTreeMap<String, String> {
    let (others, rest): (Vec<_>, Vec<_>) = path.split(':').partition(|folder| is_in_venv(Path::new(folder)));
    let path = [rest, others].concat().join(":");
    let Some(venv) = venv.map(Path::display) else { return BTreeMap::from([("PATH".into(), path)]) };
    let path = format!("{venv}/bin:{path}");
    BTreeMap::from([("VIRTUAL_ENV".into(), venv.to_string()), ("PATH".into(), path)])
}

/// Where `name` is on the keeper's own PATH, so that no file in `.venv` can stand in for the shell or an agent.
pub fn program(name: &str) -> Option<PathBuf> {
    let runs =
        |path: &PathBuf| path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    env::split_paths(&env::var_os("PATH")?)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(name))
        .find(runs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_own_venv_comes_first_and_any_other_last() {
        let variables = activation(Some(Path::new("/w/.venv")), "/me/.venv/bin:/usr/bin", |folder| {
            folder.starts_with("/me")
        });
        assert_eq!(variables["PATH"], "/w/.venv/bin:/usr/bin:/me/.venv/bin");
        assert_eq!(variables["VIRTUAL_ENV"], "/w/.venv");
    }
}
