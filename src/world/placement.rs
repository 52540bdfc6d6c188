//! The sandbox and the launcher of `superloop.toml`, as terms for a keeper.

use std::path::{Path, PathBuf};

use super::World;
use crate::format::launch::{Code, Dialect, RemoteSettings, SandboxSettings, Setup};
use crate::format::machine::Machine;
use crate::format::problem::Problem;
use crate::keeper;
use crate::store;

pub struct Placement<'a> {
    pub world: &'a World,
    pub machine: &'a Machine,
}

impl Placement<'_> {
    /// The section of `superloop.toml` that keeps turns out of the checkout, if one does.
    pub fn section(&self) -> Option<&'static str> {
        if self.machine.sandbox.enabled {
            Some("[sandbox]")
        } else {
            self.world.is_remote().then_some("[launcher]")
        }
    }

    /// Fails if commands cannot run as `superloop.toml` asks.
    pub fn check(&self) -> Result<(), Problem> {
        let (sandbox, launcher) = (&self.machine.sandbox, &self.machine.launcher);
        let refuse = |message: String, hint: &str| Err(Problem::error(store::MACHINE, 1, message, hint));
        if let Some(path) = sandbox.writable.iter().find(|path| sandbox.enabled && self.is_guarded(path)) {
            let message = format!("`writable` names {}, which no turn may write", path.display());
            return refuse(message, "remove it from [sandbox]; a turn can always write its own workspace");
        }
        match launcher.command.first() {
            Some(program) if self.world.find_program(program).is_none() => refuse(
                format!("the launcher `{program}` was not found"),
                "install it, or mend `command` under [launcher]",
            ),
            None if sandbox.enabled => keeper::sandbox_check().or_else(|error| {
                refuse(
                    format!("{error:#}"),
                    "no turn runs until that is done, or `enabled` under [sandbox] is false",
                )
            }),
            // The remote machine sets up the sandbox, and reports if it cannot.
            _ => Ok(()),
        }
    }

    /// None while the sandbox is off.
    pub fn sandbox(&self, clis: Vec<Dialect>, needs_network: bool) -> Option<SandboxSettings> {
        let terms = &self.machine.sandbox;
        let whole = |paths: &[PathBuf]| paths.iter().map(|path| self.whole(path)).collect::<Vec<_>>();
        terms.enabled.then(|| SandboxSettings {
            writable: whole(&terms.writable),
            readable: whole(&terms.readable),
            hidden: [whole(&terms.hidden), self.guarded(), vec![self.world.store.root.clone()]].concat(),
            network: terms.network || needs_network,
            clis,
        })
    }

    pub fn remote(&self, code: Option<Code>, setup: Setup) -> RemoteSettings {
        let launcher = &self.machine.launcher;
        RemoteSettings {
            command: [self.world.located(launcher.command.clone()), vec![launcher.program.clone()]].concat(),
            heartbeat_timeout_seconds: launcher.heartbeat_timeout_seconds,
            checkout: self.world.store.root.clone(),
            code,
            setup,
            one_way: false,
            objects: Vec::new(),
        }
    }

    /// What the daemon trusts: its control files and locks, and the worktrees of every repository.
    fn guarded(&self) -> Vec<PathBuf> {
        let (root, host) = (&self.world.store.root, &self.world.host);
        let all_worktrees = host.worktrees_dir.parent().filter(|parent| parent.ends_with("superloop"));
        let worktrees = all_worktrees.unwrap_or(&host.worktrees_dir).to_owned();
        let own = [root.join(store::HOME), root.join(store::MACHINE), host.private_dir.clone(), worktrees];
        own.into_iter().chain(self.world.store.lone.iter().map(|lone| lone.folder.clone())).collect()
    }

    fn is_guarded(&self, path: &Path) -> bool {
        let (path, root) = (self.whole(path), &self.world.store.root);
        path == *root
            || path.starts_with(root.join(".git"))
            || self.guarded().iter().any(|guarded| path.starts_with(guarded))
    }

    /// A relative path starts from the checkout. `~` is left to the machine that runs the turn.
    fn whole(&self, path: &Path) -> PathBuf {
        if path.starts_with("~") { path.to_owned() } else { self.world.store.root.join(path) }
    }
}
