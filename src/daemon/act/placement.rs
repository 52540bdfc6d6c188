//! Where a turn's processes run: in a sandbox, on another machine, both or neither.

use anyhow::Result;

use super::Executor;
use super::hooks::runs_hooks;
use super::launch::works_apart;
use crate::format::job::Work;
use crate::format::launch::{Code, Dialect, Launch, RemoteSettings, Setup};
use crate::format::problem::Problem;
use crate::format::turn::Request;
use crate::runner;
use crate::store;
use crate::world::placement::Placement;

impl Executor<'_> {
    /// Adds this machine's sandbox and launcher settings to a launch.
    pub(super) fn place(&self, request: &Request, launch: Launch) -> Result<Launch> {
        self.check_placement()?;
        let clis = match (&request.job.work, launch.dialect) {
            // A user's own command may call any of the agent CLIs.
            (Work::UsageCheck { .. }, _) | (_, Some(Dialect::Plain)) => runner::dialects().collect(),
            (_, Some(Dialect::Acp)) => {
                vec![
                    launch
                        .commands
                        .first()
                        .and_then(|words| runner::called_cli(words))
                        .unwrap_or(Dialect::Acp),
                ]
            }
            (_, dialect) => dialect.into_iter().collect(),
        };
        let sandbox = self.placement().sandbox(clis, !matches!(request.job.work, Work::Gate { .. }));
        let launcher = self.world.is_remote().then(|| self.remote(request)).transpose()?;
        Ok(Launch { sandbox, launcher, ..launch })
    }

    /// Fails if turns cannot run as `superloop.toml` asks. There is no fallback to running them another way.
    pub(super) fn check_placement(&self) -> Result<()> {
        let (placement, snapshot) = (self.placement(), self.snapshot());
        let Some(section) = placement.section() else { return Ok(()) };
        if snapshot.is_in_place() {
            let message =
                format!("an `in_place` loop works in the checkout, which {section} keeps turns out of");
            let hint = match snapshot.git_state {
                Some(_) => format!(
                    "it has begun there: finish it without {section}, or rename its spec to begin anew in a worktree"
                ),
                None => "set the loop's `workspace` to `worktree`".to_owned(),
            };
            return Err(Problem::error(store::MACHINE, 1, message, hint).into());
        }
        Ok(placement.check()?)
    }

    fn remote(&self, request: &Request) -> Result<RemoteSettings> {
        let settings = &self.ctx.requirements.settings;
        let git_state = if !works_apart(request) { request.git_state.as_ref() } else { None };
        let code = git_state.map(|git_state| Code {
            workspace: git_state.workspace.clone(),
            commit: git_state.head.commit.clone(),
            tree: git_state.tree.clone(),
        });
        let needs_setup = self.snapshot().changes_code() && !matches!(request.job.work, Work::Setup { .. });
        let setup = Setup {
            commands: self.world.in_shell(&settings.setup),
            timeout_seconds: settings.timeouts.gates(),
        };
        let objects = if runs_hooks(request) { self.hooked_trees()?.into() } else { Vec::new() };
        Ok(RemoteSettings {
            objects,
            ..self.placement().remote(code, if needs_setup { setup } else { Setup::default() })
        })
    }

    fn placement(&self) -> Placement<'_> {
        Placement { world: self.world, machine: &self.ctx.outside.machine }
    }
}
