//! Where a turn's processes run: in a sandbox, on another machine, both or neither.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Executor;
use super::launch::works_apart;
use crate::format::job::Work;
use crate::format::launch::{Code, Dialect, Launch, RemoteSettings, SandboxSettings, Setup};
use crate::format::machine::Machine;
use crate::format::problem::Problem;
use crate::format::turn::Request;
use crate::keeper;
use crate::runner;
use crate::store;

impl Executor<'_> {
    /// Adds this machine's sandbox and launcher settings to a launch.
    pub(super) fn place(&self, request: &Request, launch: Launch) -> Result<Launch> {
        self.check_placement()?;
        let sandbox = self.machine().sandbox.enabled.then(|| self.sandbox_settings(request, &launch));
        Ok(Launch { sandbox, launcher: self.world.is_remote().then(|| self.remote(request)), ..launch })
    }

    /// Fails if turns cannot run as `superloop.toml` asks. There is no fallback to running them another way.
    pub(super) fn check_placement(&self) -> Result<()> {
        let (machine, snapshot) = (self.machine(), self.snapshot());
        let section = if machine.sandbox.enabled {
            "[sandbox]"
        } else if self.world.is_remote() {
            "[launcher]"
        } else {
            return Ok(());
        };
        let refuse =
            |message: String, hint: &str| Err(Problem::error(store::MACHINE, 1, message, hint).into());
        if snapshot.is_in_place() {
            let message =
                format!("an `in_place` loop works in the checkout, which {section} keeps turns out of");
            let hint = match snapshot.git_state {
                Some(_) => format!(
                    "it has begun there: finish it without {section}, or rename its spec to begin anew in a worktree"
                ),
                None => "set the loop's `workspace` to `worktree`".to_owned(),
            };
            return refuse(message, &hint);
        }
        if let Some(path) =
            machine.sandbox.writable.iter().find(|path| machine.sandbox.enabled && self.is_guarded(path))
        {
            let message = format!("`writable` names {}, which no turn may write", path.display());
            return refuse(message, "remove it from [sandbox]; a turn can always write its own workspace");
        }
        match machine.launcher.command.first() {
            Some(program) if self.world.find_program(program).is_none() => refuse(
                format!("the launcher `{program}` was not found"),
                "install it, or mend `command` under [launcher]",
            ),
            // The remote machine sets up the sandbox, and reports if it cannot.
            Some(_) => Ok(()),
            None => keeper::sandbox_check().or_else(|error| {
                refuse(
                    format!("{error:#}"),
                    "no turn runs until that is done, or `enabled` under [sandbox] is false",
                )
            }),
        }
    }

    fn sandbox_settings(&self, request: &Request, launch: &Launch) -> SandboxSettings {
        let terms = &self.machine().sandbox;
        let whole = |paths: &[PathBuf]| paths.iter().map(|path| self.whole(path)).collect::<Vec<_>>();
        let clis = match (&request.job.work, launch.dialect) {
            // A user's own command may call any of the agent CLIs.
            (Work::UsageCheck { .. }, _) | (_, Some(Dialect::Plain)) => runner::dialects().collect(),
            (_, dialect) => dialect.into_iter().collect(),
        };
        SandboxSettings {
            writable: whole(&terms.writable),
            readable: whole(&terms.readable),
            hidden: [whole(&terms.hidden), self.guarded(), vec![self.world.store.root.clone()]].concat(),
            network: terms.network || !matches!(request.job.work, Work::Gate { .. }),
            clis,
        }
    }

    fn remote(&self, request: &Request) -> RemoteSettings {
        let (launcher, settings) = (&self.machine().launcher, &self.ctx.requirements.settings);
        let git_state = if !works_apart(request) { request.git_state.as_ref() } else { None };
        let needs_setup = self.snapshot().changes_code() && !matches!(request.job.work, Work::Setup { .. });
        let setup = Setup {
            commands: self.world.in_shell(&settings.setup),
            timeout_seconds: settings.timeouts.gates(),
        };
        RemoteSettings {
            command: [self.world.located(launcher.command.clone()), vec![launcher.program.clone()]].concat(),
            heartbeat_timeout_seconds: launcher.heartbeat_timeout_seconds,
            checkout: self.world.store.root.clone(),
            code: git_state.map(|git_state| Code {
                workspace: git_state.workspace.clone(),
                commit: git_state.head.commit.clone(),
                tree: git_state.tree.clone(),
            }),
            setup: if needs_setup { setup } else { Setup::default() },
            one_way: false,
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

    fn machine(&self) -> &Machine {
        &self.ctx.outside.machine
    }
}
