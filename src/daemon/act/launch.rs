//! From a job to the processes that a keeper is to run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Executor;
use crate::daemon::fault::Blocked;
use crate::engine::Status;
use crate::format::event::Event;
use crate::format::job::{Assignment, Gate, Site, Work};
use crate::format::judging;
use crate::format::launch::{Collection, Guarded, GuardedFile, Launch, TURN_VARIABLE};
use crate::format::settings::ProjectSettings;
use crate::format::state::{State, Stopped};
use crate::format::turn::Request;
use crate::store::Store;
use crate::world::local_stack;

/// Beside the worktrees: a folder for each turn that works apart.
pub(super) const APART: &str = ".apart";

impl Executor<'_> {
    /// The processes to run for a turn. None for work that the daemon does itself.
    pub(super) fn launch(&mut self, request: &Request) -> Result<Option<Launch>> {
        let settings = &self.ctx.requirements.settings;
        let timeouts = &settings.timeouts;
        let stack = match &request.git_state {
            Some(git_state) if !works_apart(request) || request.job.has_own_checkout() => {
                local_stack::variables(self.folder.id, &git_state.workspace, self.world)?
            }
            _ => Vec::new(),
        };
        let plain = |commands, keep_going, timeout_seconds| {
            let cwd = self.cwd(request);
            let desk = Store::desk_path(&cwd, &request.id);
            let env = variables(self.folder.id, request, &desk).into_iter().chain(stack.clone()).collect();
            Launch {
                keep_going,
                env,
                guarded: self.guarded_files(),
                project: self.project(request),
                ..Launch::new(cwd, desk, commands, timeout_seconds)
            }
        };
        let launch = match &request.job.work {
            Work::Agent(assignment) => {
                let launch = plain(Vec::new(), false, assignment.timeout_seconds);
                Some(self.call(assignment, Launch { silence_seconds: timeouts.silence(), ..launch })?)
            }
            Work::Setup { commands } => {
                self.check_setup()?;
                Some(plain(self.world.in_shell(commands), false, timeouts.gates()))
            }
            Work::Gate { gate: Gate::Hooks, commands, .. } => {
                Some(plain(self.hook_commands(commands)?, true, timeouts.gates()))
            }
            Work::PreCommit { command } => {
                Some(plain(self.world.in_shell(std::slice::from_ref(command)), false, timeouts.gates()))
            }
            Work::Gate { gate, commands, .. } if !commands.is_empty() => {
                let results = (!settings.proof.is_off())
                    .then(|| Collection { reports: settings.tests.report.clone(), keeps_all: false });
                let proof =
                    gate.has_own_checkout().then(|| self.proof_order(*gate)).transpose()?.map(Box::new);
                Some(Launch {
                    results,
                    proof,
                    ..plain(self.world.in_shell(commands), true, timeouts.gates())
                })
            }
            Work::UsageCheck { command, .. } => {
                Some(plain(vec![self.world.located(command.clone())], false, Some(60)))
            }
            _ => None,
        };
        launch.map(|launch| self.place(request, self.world.without_secrets(launch))).transpose()
    }

    fn project(&self, request: &Request) -> ProjectSettings {
        let project = self.ctx.requirements.settings.project();
        match &request.job.work {
            Work::Gate { gate, .. } if *gate != Gate::Hooks => project,
            _ if works_apart(request) => ProjectSettings::default(),
            _ => project.without_test_env(),
        }
    }

    /// Stops the loop if its `setup` would install into the person's own environment.
    pub(super) fn check_setup(&self) -> Result<()> {
        let (settings, top) = (&self.ctx.requirements.settings, &self.git_state()?.workspace.path);
        let Some(install) = self.world.foreign_install(settings, top) else { return Ok(()) };
        let hint = format!("`setup` was not run: {install}; {}", install.cure());
        Err(Blocked(Status::new(State::Stopped(Stopped::SetupFailed), hint)).into())
    }

    fn guarded_files(&self) -> Vec<GuardedFile> {
        let (store, snapshot) = (&self.world.store, self.snapshot());
        let mapping = snapshot.settings.validation.automated_checklist.mapping_file.iter();
        let mut verdicts = self.ctx.flow().watched();
        verdicts.retain(|name| Path::new(name).ends_with(judging::FILE));
        verdicts.push(judging::FILE.to_owned());
        let files =
            [(Guarded::Config, store.config_path.clone()), (Guarded::Spec, snapshot.spec.path.clone())]
                .into_iter()
                .chain(store.lone.iter().map(|lone| (Guarded::Config, lone.terms.clone())))
                .chain(mapping.map(|path| (Guarded::Mapping, path.into())))
                .chain(verdicts.iter().map(|name| (Guarded::Verdict, self.folder.path.join(name))));
        let guard = |(kind, path)| {
            let path = store.root.join(path);
            let changed_at = store.disk.stat(&path).ok().flatten().map(|stat| stat.changed_at);
            GuardedFile { kind, path, changed_at }
        };
        files.map(guard).collect()
    }

    /// Makes an argument that names a file of the checkout absolute, for a command that runs outside the workspace.
    fn make_absolute(&self, word: &mut String, cwd: &Path) {
        let store = &self.world.store;
        let path = Path::new(word).strip_prefix(cwd).unwrap_or(Path::new(word));
        if path.is_relative() && path.extension().is_some() && store.has(path) {
            *word = store.root.join(path).to_string_lossy().into_owned();
        }
    }

    fn cwd(&self, request: &Request) -> PathBuf {
        match &request.git_state {
            Some(git_state) if !works_apart(request) => git_state.workspace.path.clone(),
            _ => self.world.host.worktrees_dir.join(APART).join(&request.id),
        }
    }

    fn call(&mut self, assignment: &Assignment, mut launch: Launch) -> Result<Launch> {
        self.check_runner(&assignment.cast.runner)?;
        let entry = self.ctx.requirements.settings.runner(&assignment.cast.runner);
        let invocation = self.world.invocation(&assignment.cast, &entry, &launch);
        let warnings = invocation
            .warnings
            .iter()
            .map(|warning| Event::new("runner_warning").status("warning").saying(warning));
        self.log.add(self.snapshot().loop_state.iteration, warnings);
        launch.env.extend(invocation.env);
        let mut argv = invocation.argv;
        if assignment.site == Site::Apart || self.snapshot().git_state.is_none() {
            argv.iter_mut().skip(1).for_each(|word| self.make_absolute(word, &launch.cwd));
        }
        let commands = vec![argv];
        Ok(Launch {
            commands,
            dialect: Some(invocation.dialect),
            notices: entry.notices.clone(),
            prompt_on_stdin: invocation.prompt_on_stdin,
            ..launch
        })
    }

    /// Finds a missing CLI before the roles ahead of it have been paid for.
    pub(super) fn check_runners(&self) -> Result<()> {
        self.check_placement()?;
        self.ctx.runners().iter().try_for_each(|name| self.check_runner(name))
    }

    fn check_runner(&self, name: &str) -> Result<()> {
        let entry = self.ctx.requirements.settings.runner(name);
        Ok(self.world.check_runner(name, &entry)?)
    }
}

/// Whether the turn's processes have nothing to do with the workspace.
pub(super) fn works_apart(request: &Request) -> bool {
    let apart = request.job.assignment().is_some_and(|assignment| assignment.site == Site::Apart);
    apart
        || request.job.has_own_checkout()
        || request.git_state.is_none()
        || matches!(request.job.work, Work::UsageCheck { .. })
}

fn variables(id: &str, request: &Request, desk: &Path) -> BTreeMap<String, String> {
    let mark = &request.job.mark;
    let number = |value: Option<u32>| value.map(|value| value.to_string());
    let all = [
        ("SUPERLOOP_LOOP", Some(id.to_owned())),
        ("SUPERLOOP_ROLE", Some(request.job.role.clone())),
        ("SUPERLOOP_ITERATION", number(Some(mark.iteration))),
        (TURN_VARIABLE, Some(request.id.clone())),
        ("SUPERLOOP_DESK", Some(desk.to_string_lossy().into_owned())),
        ("SUPERLOOP_STEP", number(mark.step)),
        ("SUPERLOOP_ATTEMPT", number(mark.attempt)),
        ("SUPERLOOP_ROUND", number(mark.round)),
        ("SUPERLOOP_PHASE", mark.phase.clone()),
        ("SUPERLOOP_AGENT", mark.agent.clone()),
    ];
    all.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}
