//! Checks what a loop would need, before the loop spends money on agents.

use std::collections::HashSet;

use anyhow::Result;

use super::scratch::{Scratch, Tried};
use super::validate::{self, Urgency};
use super::{Interrupt, Report, Subject, machine, needs, proving, runners};
use crate::engine::commit::FEEDBACK_FILE;
use crate::format::text::count;
use crate::query::inspect::Query;
use crate::world::World;

pub use super::machine::git;

/// A callback that receives each report as soon as it is ready.
pub type Tell<'a> = &'a mut dyn FnMut(Report) -> Result<()>;

pub struct Doctor<'a> {
    world: &'a World,
    interrupt: Interrupt,
    tell: Tell<'a>,
    /// Whether the tests only have to run, and need not pass.
    excuse_failing_tests: bool,
}

impl<'a> Doctor<'a> {
    pub fn new(world: &'a World, tell: Tell<'a>) -> Result<Self> {
        Ok(Self { world, interrupt: Interrupt::catch()?, tell, excuse_failing_tests: false })
    }

    /// Reports tests that run and fail as a warning rather than a failure.
    pub fn excuse_failing_tests(self) -> Self {
        Self { excuse_failing_tests: true, ..self }
    }

    pub fn examine_all(&mut self, probe: bool) -> Result<()> {
        let (world, query) = (self.world, Query::new(self.world));
        let views = query.all()?;
        (self.tell)(machine::watches(&world.store.root, views.len()))?;
        (self.tell)(machine::disk("the repository", &world.store.root))?;
        (self.tell)(machine::disk("worktrees", &world.host.worktrees_dir))?;
        // With a launcher, the sandbox is created on the remote machine, so do not check this one.
        if world.store.machine(world.now()).value.sandbox.enabled && !world.is_remote() {
            (self.tell)(machine::sandbox())?;
        }

        let flaws = validate::check(&query, &views, None, Urgency::Missing)?;
        // Skip these flaws: runners and commands are actually run below, which gives a better report.
        let tried = ["RUNNER_NOT_FOUND", "COMMAND_NOT_FOUND", "SCRIPT_NOT_FOUND"];
        let (errors, warnings): (Vec<_>, Vec<_>) = flaws
            .into_iter()
            .filter(|flaw| !tried.contains(&flaw.code))
            .partition(|flaw| flaw.problem.is_error());
        if !warnings.is_empty() {
            (self.tell)(Report::warning(
                "settings",
                count(warnings.len(), "warning"),
                "see `superloop validate`",
            ))?;
        } else if errors.is_empty() {
            (self.tell)(Report::ok("settings", "valid"))?;
        }
        errors.into_iter().try_for_each(|flaw| (self.tell)(Report::of_problem("settings", flaw.problem)))?;

        let hooks = world.git.commit_hooks();
        if !hooks.is_empty() {
            let finding = format!("Superloop's commits skip this repository's hooks: {}", hooks.join(", "));
            (self.tell)(Report::warning("hooks", finding, "run what they check from `tests.commands`"))?;
        }
        let failed = views.iter().filter(|view| view.snapshot.loop_state.commit_progress.failure().is_some());
        for view in failed.filter(|view| !view.snapshot.is_merged()) {
            let finding =
                format!("`pre_commit_commands` failed before the last commit of {}", view.snapshot.id);
            (self.tell)(Report::warning(
                "commits",
                finding,
                format!("see {}", view.snapshot.path(FEEDBACK_FILE)),
            ))?;
        }

        let subjects = Subject::all(&query, &views);
        self.try_runners(&subjects, probe)?;
        self.try_commands(&subjects)
    }

    /// Checks each runner once. With `probe`, each runner that passes also gets one real call.
    pub fn try_runners(&mut self, subjects: &[Subject], probe: bool) -> Result<()> {
        let (world, installed) = (self.world, self.world.installed_runners());
        if world.is_remote() {
            let finding = "not tried, since [launcher] runs them on another machine";
            return (self.tell)(Report::warning("runners", finding, "run `superloop runner-smoke` there"));
        }
        let mut seen = HashSet::new();
        for subject in subjects {
            for cast in subject.runners(&installed) {
                if !seen.insert(cast.runner.clone()) {
                    continue;
                }
                let scratch = Scratch::bare(world, &self.interrupt)?;
                let report = runners::examine(&cast, subject, &scratch, world)?;
                let is_sound = !report.has_failed();
                (self.tell)(report)?;
                if probe && is_sound {
                    // Probe in a worktree, since the runner's command line may name a file in the repository.
                    let scratch =
                        Scratch::on_base(world, &self.interrupt, &subject.settings).unwrap_or(scratch);
                    (self.tell)(runners::probe(&cast, subject, &scratch, world)?)?;
                }
            }
        }
        if seen.is_empty() && !subjects.is_empty() {
            (self.tell)(Report::failure("runner", needs::NO_RUNNER, needs::how_to_get_a_runner()))?;
        }
        Ok(())
    }

    /// Runs `setup` and the tests on the base. Loops that would start the same way share one scratch worktree.
    pub fn try_commands(&mut self, subjects: &[Subject]) -> Result<()> {
        if let Err(error) = self.world.git.check_ready() {
            return (self.tell)(Report::of_error("repository", error, "mend the repository"));
        }
        let mut rest: Vec<_> = subjects.iter().filter(|subject| subject.changes_code()).collect();
        while let Some(first) = rest.first().copied() {
            let start =
                |it: &Subject| (it.settings.base.clone(), it.settings.copy.clone(), it.setup().to_vec());
            let alike: Vec<_> = rest.extract_if(.., |other| start(other) == start(first)).collect();
            self.rehearse(first, &alike)?;
        }
        Ok(())
    }

    fn rehearse(&mut self, first: &Subject, alike: &[&Subject]) -> Result<()> {
        let scratch = match Scratch::on_base(self.world, &self.interrupt, &first.settings) {
            Ok(scratch) => scratch,
            Err(error) => {
                let cure = "check `base`, and that the state directory (XDG_STATE_HOME) can be written";
                return (self.tell)(Report::of_error("worktree", error, cure));
            }
        };
        (self.tell)(Report::ok("worktree", "made a scratch one on the base"))?;
        for command in first.setup() {
            let cure = "mend `setup`; it runs with committed files and those of `copy`";
            let report = scratch.try_command("setup", command, first, |_| false, cure)?;
            if report.has_failed() {
                return (self.tell)(report);
            }
            (self.tell)(report)?;
        }
        let mut seen = HashSet::new();
        for subject in alike {
            for command in subject.tests().iter().filter(|command| seen.insert(*command)) {
                let cure = "mend the tests on the base; or commit what they need, install it in `setup`, or list it in `copy`";
                let is_excused = |tried: &Tried| self.excuse_failing_tests && tried.has_run();
                let report = scratch.try_command("tests", command, subject, is_excused, cure)?;
                (self.tell)(report)?;
            }
        }
        if let Some(subject) = alike.iter().find(|subject| !subject.tests().is_empty()) {
            for report in proving::examine(&scratch, subject, self.world)? {
                (self.tell)(report)?;
            }
        }
        for subject in alike.iter().filter(|subject| !subject.settings.draft) {
            if let Some(command) = subject.spec_test().filter(|command| seen.insert(*command)) {
                let cure =
                    format!("none, if the work of {} is what will make it pass", subject.spec.path.display());
                (self.tell)(scratch.try_command("tests", command, subject, |_| true, &cure)?)?;
            }
        }
        if seen.is_empty() {
            let finding = "there is no test command, so loops complete unverified";
            let cure = "set `defaults.tests.commands`, or give each spec its Test Commands";
            (self.tell)(Report::warning("tests", finding, cure))?;
        }
        Ok(())
    }
}
