//! A place to try commands as a turn would run them: under a keeper, in a scratch worktree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tempfile::TempDir;

use super::Interrupt;
use crate::format::VERSION;
use crate::format::launch::{Code, Collection, End, Exit, Launch, Setup, file};
use crate::format::proof::{Proof, ProofChange, ProofOrder};
use crate::format::settings::Settings;
use crate::format::tree::{Oid, Workspace, WorkspaceKind};
use crate::keeper::{Keepers, Processes};
use crate::runner;
use crate::store::{self, Store};
use crate::world::World;
use crate::world::local_stack;
use crate::world::placement::Placement;

const POLL: Duration = Duration::from_millis(20);

/// Dropping this removes its folder and worktree.
pub struct Scratch<'a> {
    world: &'a World,
    interrupt: &'a Interrupt,
    keepers: Processes,
    /// The worktree, if there is one, and what it was made from.
    code: Option<Code>,
    settings: Settings,
    /// Whether commands go to the sandbox and the launcher, if those are set.
    is_placed: bool,
    folder: TempDir,
}

/// One run of commands.
pub struct Trial {
    id: String,
    pub launch: Launch,
}

pub struct Tried {
    pub exit: Exit,
    pub log: String,
}

impl<'a> Scratch<'a> {
    /// A scratch area with an empty working folder.
    pub fn bare(world: &'a World, interrupt: &'a Interrupt) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("superloop-check-").tempdir()?;
        fs_err::create_dir(folder.path().join("work"))?;
        Ok(Self {
            world,
            interrupt,
            keepers: Processes::new(|_| {})?,

            code: None,
            settings: Settings::default(),
            is_placed: true,
            folder,
        })
    }

    /// A scratch area with a worktree like a new loop's, in the same folder as the loops' worktrees.
    pub fn on_base(world: &'a World, interrupt: &'a Interrupt, settings: &Settings) -> Result<Self> {
        Self::at(world, interrupt, settings, &base_of(world, settings)?)
    }

    /// The same, at this commit.
    pub fn at(world: &'a World, interrupt: &'a Interrupt, settings: &Settings, start: &Oid) -> Result<Self> {
        let mut scratch = Self::bare(world, interrupt)?;
        // The name cannot clash with a loop's worktree, since no loop id starts with `_`.
        let path = world.host.worktrees_dir.join(format!("_check-{:08x}", fastrand::u32(..)));
        let workspace = Workspace { path, kind: WorkspaceKind::Detached };
        let code =
            scratch.code.insert(Code { workspace, commit: start.clone(), tree: world.git.tree_of(start)? });
        world.git.open(&code.workspace, start, &settings.copy)?;
        scratch.settings = settings.clone();
        Ok(scratch)
    }

    /// Runs commands on this machine and outside the sandbox.
    pub fn unplaced(mut self) -> Self {
        self.is_placed = false;
        self
    }

    fn worktree(&self) -> Option<&Workspace> {
        self.code.as_ref().map(|code| &code.workspace)
    }

    pub fn cwd(&self) -> PathBuf {
        self.worktree().map_or_else(|| self.folder.path().join("work"), |worktree| worktree.path.clone())
    }

    pub fn trial(&self, role: &str, commands: Vec<Vec<String>>, timeout_seconds: Option<u64>) -> Trial {
        let (id, cwd) = (format!("{:032x}", fastrand::u128(..)), self.cwd());
        let desk = Store::desk_path(&cwd, &id);
        let variables =
            [("LOOP", "check"), ("ROLE", role), ("ITERATION", "0"), ("DESK", &*desk.to_string_lossy())]
                .map(|(name, value)| (format!("SUPERLOOP_{name}"), value.to_owned()));
        let stack =
            self.worktree().into_iter().flat_map(|worktree| local_stack::for_a_trial(worktree, self.world));
        let env = variables.into_iter().chain(stack).collect();
        let (project, is_test) = (self.settings.project(), matches!(role, "tests" | "proof"));
        let project = if is_test { project } else { project.without_test_env() };
        let mut launch = Launch { env, project, ..Launch::new(cwd, desk, commands, timeout_seconds) };
        if self.is_placed {
            let machine = self.world.store.machine(self.world.now());
            let placement = Placement { world: self.world, machine: &machine.value };
            let clis = if role == "probe" { runner::dialects().collect() } else { Vec::new() };
            launch.sandbox = placement.sandbox(clis, !is_test && role != "hooks");
            let setup = if role == "setup" { Setup::default() } else { self.setup() };
            launch.launcher = self.world.is_remote().then(|| placement.remote(self.code.clone(), setup));
        }
        Trial { id, launch: self.world.without_secrets(launch) }
    }

    fn setup(&self) -> Setup {
        Setup {
            commands: self.world.in_shell(&self.settings.setup),
            timeout_seconds: self.settings.timeouts.gates(),
        }
    }

    /// Returns once no process of the trial is left.
    pub fn run(&self, trial: Trial, prompt: &str) -> Result<Tried> {
        self.follow(trial, prompt, &mut |_| {})
    }

    /// Runs a proof in the worktree. Without `change`, only the checks of the base. `progress` is told of each run.
    pub fn prove(
        &self,
        settings: &Settings,
        [commit, base]: [&Oid; 2],
        change: Option<ProofChange>,
        progress: &mut dyn FnMut(&str),
    ) -> Result<Proof> {
        let (world, timeout_seconds) = (self.world, settings.timeouts.gates());
        let order = ProofOrder {
            repository: world.store.root.clone(),
            workspace: self.worktree().cloned().context("a proof needs a worktree")?,
            commit: commit.clone(),
            base: world.git.tree_of(base)?,
            change,
            setup: self.setup(),
            directory: settings.directory.clone(),
            copy: settings.copy.clone(),
            rules: settings.tests.rules(),
            shares_results: false,
        };
        let mut trial = self.trial("proof", world.in_shell(&settings.tests.commands), timeout_seconds);
        let results = Some(Collection { reports: settings.tests.report.clone(), keeps_all: false });
        trial.launch = Launch { keep_going: true, results, proof: Some(Box::new(order)), ..trial.launch };
        let tried = self.follow(trial, "", progress)?;
        let fault = tried.fault().unwrap_or_default();
        tried.exit.proof.with_context(|| format!("the proof {fault}"))
    }

    fn follow(
        &self,
        Trial { id, launch }: Trial,
        prompt: &str,
        progress: &mut dyn FnMut(&str),
    ) -> Result<Tried> {
        let turn = self.folder.path().join(&id);
        fs_err::create_dir(&turn)?;
        fs_err::write(turn.join(file::PROMPT), prompt)?;
        let request = json!({ "version": VERSION, "id": id, "launch": launch });
        fs_err::write(turn.join(file::REQUEST), store::to_json(&request)?)?;
        self.world
            .store
            .prepare_desk(&launch.desk, &BTreeMap::from([(file::PROMPT.to_owned(), prompt.to_owned())]))?;

        self.keepers.spawn(&turn)?;
        self.await_end(&turn, progress)?;
        let log = fs_err::read(turn.join(file::LOG)).unwrap_or_default();
        let exit = serde_json::from_slice(&fs_err::read(turn.join(file::EXIT))?)?;
        Ok(Tried { exit, log: String::from_utf8_lossy(&log).into_owned() })
    }

    /// Runs one shell command as `setup` or as `tests`. The latter has each test's result.
    pub fn run_command(&self, role: &str, command: &str) -> Result<Tried> {
        let commands = self.world.in_shell(&[command.to_owned()]);
        let mut trial = self.trial(role, commands, self.settings.timeouts.gates());
        let reports = self.settings.tests.report.clone();
        trial.launch.results = (role == "tests").then_some(Collection { reports, keeps_all: true });
        self.run(trial, "")
    }

    fn await_end(&self, turn: &Path, progress: &mut dyn FnMut(&str)) -> Result<()> {
        let (mut stopping, mut told) = (false, 0);
        while self.keepers.is_alive(turn) {
            for step in fs_err::read_to_string(turn.join(file::STEPS)).unwrap_or_default().lines().skip(told)
            {
                progress(step);
                told += 1;
            }
            if self.interrupt.has_come() && !stopping {
                stopping = true;
                self.keepers.stop(turn)?;
            }
            std::thread::sleep(POLL);
        }
        self.keepers.reap(turn)?;
        ensure!(!self.interrupt.has_come(), "interrupted");
        Ok(())
    }
}

/// The commit at which a loop with these settings would start.
pub fn base_of(world: &World, settings: &Settings) -> Result<Oid> {
    let base = settings.base.clone().map_or_else(|| world.git.main_branch(), Ok)?;
    world.git.resolve(&base)?.with_context(|| format!("`base` is `{base}`, which git does not know"))
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.worktree().map(|worktree| self.world.git.close(worktree)) {
            tracing::warn!("the scratch worktree {} is left: {error:#}", self.cwd().display());
        }
    }
}

impl Tried {
    /// What went wrong with the last command that ran, if anything did.
    pub fn fault(&self) -> Option<String> {
        match &self.exit.end {
            End::Finished => {
                self.exit.runs.last().filter(|run| run.code != 0).map(|run| format!("exits {}", run.code))
            }
            End::TimedOut | End::Silent => Some(format!("timed out after {} s", self.exit.awake_ms / 1000)),
            End::Unstartable(reason) => Some(format!("could not start: {reason}")),
            End::Stopped | End::Lost => Some("was ended from outside".to_owned()),
        }
    }

    /// Whether the shell could find and execute every command, and they ran to the end.
    pub fn has_run(&self) -> bool {
        self.exit.end == End::Finished && self.exit.runs.iter().all(|run| !matches!(run.code, 126 | 127))
    }

    pub fn tail(&self) -> &str {
        self.exit.runs.last().map_or("", |run| &run.tail)
    }
}
