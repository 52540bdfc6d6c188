//! Checks what a loop would need, before the loop spends money on agents.

mod base;
mod github;
mod ignored;
mod project;

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::init::{Found, Setting};
use super::scratch::Scratch;
use super::validate::{self, Urgency};
use super::{Interrupt, Report, Subject, machine, needs, runners};
use crate::engine::commit::FEEDBACK_FILE;
use crate::format::problem::Problem;
use crate::format::text::count;
use crate::git::Repository;
use crate::query::inspect::Query;
use crate::world::World;
use crate::world::placement::Placement;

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
        let tried = ["RUNNER_NOT_FOUND", "COMMAND_NOT_FOUND", "SCRIPT_NOT_FOUND", "FOREIGN_INSTALL"];
        let (errors, warnings): (Vec<_>, Vec<_>) = flaws
            .into_iter()
            .filter(|flaw| !tried.contains(&flaw.code))
            .partition(|flaw| flaw.problem.is_error());
        let (strays, warnings): (Vec<_>, Vec<_>) =
            warnings.into_iter().partition(|flaw| flaw.code == "STRAY_HOME");
        strays.into_iter().try_for_each(|flaw| (self.tell)(Report::of_problem("settings", flaw.problem)))?;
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

        let repository = Repository::discover(&world.store.root)?;
        self.suggest(&repository)?;
        github::check(world, &repository, &Subject::all(&query, &views))
            .into_iter()
            .try_for_each(&mut self.tell)?;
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
        if let Err(problem) = self.check_placement() {
            return (self.tell)(Report::of_problem("runners", problem));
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

    fn check_placement(&self) -> Result<(), Problem> {
        let world = self.world;
        Placement { world, machine: &world.store.machine(world.now()).value }.check()
    }

    /// Names the keys that `init` would write today, and the config does not set.
    fn suggest(&mut self, repository: &Repository) -> Result<()> {
        let found = Found::in_checkout(self.world, repository, Path::new(""));
        let mut settings = found.suggestions(&self.world.store, true).unwrap_or_default();
        // What the project needs is tried below, which tells more.
        settings.retain(|setting| {
            !["setup", "copy", "tests.commands", "proof", "git.hooks"].contains(&setting.key)
        });
        settings.iter().try_for_each(|Setting { key, value, purpose }| {
            (self.tell)(Report::ok("consider", format!("`{key}: {value}`: {purpose}")))
        })
    }
}
