//! Tries what a loop would need, before anything is paid for.

use anyhow::Result;

use super::bench::Bench;
use super::validate::{self, Gravity};
use super::{Interrupt, Report, Subject, machine, runners};
use crate::format::cast::BUILT_IN_RUNNERS;
use crate::format::text::{self, count};
use crate::view::inspect::Inspector;
use crate::world::World;

pub use super::machine::git;

/// Hears each result as it comes.
pub type Tell<'a> = &'a mut dyn FnMut(Report) -> Result<()>;

pub struct Doctor<'a> {
    world: &'a World,
    interrupt: Interrupt,
    tell: Tell<'a>,
    /// Whether the tests only have to run, and need not pass.
    lenient: bool,
}

impl<'a> Doctor<'a> {
    pub fn new(world: &'a World, tell: Tell<'a>) -> Result<Self> {
        Ok(Self { world, interrupt: Interrupt::catch()?, tell, lenient: false })
    }

    /// Takes tests that run and fail for a warning.
    pub fn lenient(self) -> Self {
        Self { lenient: true, ..self }
    }

    pub fn examine_all(&mut self, probe: bool) -> Result<()> {
        let (world, inspector) = (self.world, Inspector::new(self.world));
        let looks = inspector.all()?;
        (self.tell)(machine::watches(&world.store.root, looks.len()))?;
        (self.tell)(machine::disk("the repository", &world.store.root))?;
        (self.tell)(machine::disk("worktrees", &world.host.worktrees_dir))?;
        // Under a launcher, the far side makes the sandbox.
        if world.store.machine(world.now()).value.sandbox.enabled && !world.is_remote() {
            (self.tell)(machine::sandbox())?;
        }

        let flaws = validate::check(&inspector, &looks, None, Gravity::Missing)?;
        // Runners and commands are tried below, which says more.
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

        let subjects = Subject::all(&inspector, &looks);
        self.try_runners(&subjects, probe)?;
        self.try_commands(&subjects)
    }

    /// Each runner once. With `probe`, each that seems sound gets one real call.
    pub fn try_runners(&mut self, subjects: &[Subject], probe: bool) -> Result<()> {
        let (world, installed) = (self.world, self.world.installed_runners());
        if world.is_remote() {
            let finding = "not tried, since [launcher] runs them on another machine";
            return (self.tell)(Report::warning("runners", finding, "run `superloop runner-smoke` there"));
        }
        let mut seen = Vec::new();
        for subject in subjects {
            for cast in subject.runners(&installed) {
                if seen.contains(&cast.runner) {
                    continue;
                }
                seen.push(cast.runner.clone());
                let bench = Bench::bare(world, &self.interrupt)?;
                let report = runners::examine(&cast, subject, &bench, world)?;
                let is_sound = !report.has_failed();
                (self.tell)(report)?;
                if probe && is_sound {
                    // Its command line may name a file of the repository.
                    let bench = Bench::on_base(world, &self.interrupt, &subject.settings).unwrap_or(bench);
                    (self.tell)(runners::probe(&cast, subject, &bench, world)?)?;
                }
            }
        }
        if seen.is_empty() && !subjects.is_empty() {
            let cure =
                format!("install one of {}, or add a command to `runners`", BUILT_IN_RUNNERS.join(", "));
            (self.tell)(Report::failure("runner", "no agent CLI was found", cure))?;
        }
        Ok(())
    }

    /// `setup` and the tests on the base, in one scratch worktree for all loops that would start alike.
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
        let bench = match Bench::on_base(self.world, &self.interrupt, &first.settings) {
            Ok(bench) => bench,
            Err(error) => {
                let cure = "check `base`, and that the state directory (XDG_STATE_HOME) can be written";
                return (self.tell)(Report::of_error("worktree", error, cure));
            }
        };
        (self.tell)(Report::ok("worktree", "made a scratch one on the base"))?;
        let attempt = |topic: &str, command: &String, subject: &Subject, cure: &str| -> Result<Report> {
            let commands = self.world.in_shell(std::slice::from_ref(command));
            let tried = bench.run(bench.trial(topic, commands, subject.settings.timeouts.gates()), "")?;
            let shown = text::brief(command, 60);
            Ok(match tried.fault() {
                None => Report::ok(
                    topic,
                    format!("`{shown}` passes ({:.1} s)", tried.exit.awake_ms as f64 / 1000.0),
                ),
                Some(fault) => {
                    let is_excused = self.lenient && topic == "tests" && tried.has_run();
                    let report = if is_excused { Report::warning } else { Report::failure };
                    report(topic, format!("`{shown}` {fault}"), cure).showing(tried.tail())
                }
            })
        };
        for command in first.setup() {
            let report = attempt(
                "setup",
                command,
                first,
                "mend `setup`; it runs with committed files and those of `copy`",
            )?;
            if report.has_failed() {
                return (self.tell)(report);
            }
            (self.tell)(report)?;
        }
        let mut seen = Vec::new();
        for (subject, command) in
            alike.iter().flat_map(|it| it.tests().iter().map(move |command| (it, command)))
        {
            if !seen.contains(&command) {
                seen.push(command);
                let cure =
                    "mend the tests on the base; or commit what they need, or add it to `setup` or `copy`";
                (self.tell)(attempt("tests", command, subject, cure)?)?;
            }
        }
        let own = alike.iter().filter(|it| !it.settings.draft).filter_map(|it| Some((it, it.spec_test()?)));
        for (subject, command) in own {
            if !seen.contains(&command) {
                seen.push(command);
                let mut report = attempt("tests", command, subject, "")?;
                if report.has_failed() {
                    let cure = format!(
                        "none, if the work of {} is what will make it pass",
                        subject.spec.path.display()
                    );
                    report = Report::warning("tests", report.finding, cure).showing(&report.output);
                }
                (self.tell)(report)?;
            }
        }
        if seen.is_empty() {
            let cure = "set `defaults.tests.commands`, or give each spec its Test Commands";
            (self.tell)(Report::warning(
                "tests",
                "there is no test command, so loops complete unverified",
                cure,
            ))?;
        }
        Ok(())
    }
}
