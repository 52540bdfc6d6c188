//! Runs `setup`, the tests and the hooks on the base, and looks for the cure of what fails.

use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::Result;
use regex::Regex;

use super::{Doctor, base, ignored};
use crate::format::proof::{CheckName, CheckOutcome};
use crate::format::results::{Status, Suite};
use crate::format::settings::Settings;
use crate::format::text::{self, count, some_of};
use crate::git::{Repository, hooks};
use crate::setup::scratch::{self, Scratch, Tried};
use crate::setup::{Report, Subject};
use crate::world::World;

/// How long the search for fewer files to copy may go on.
const NARROWING: Duration = Duration::from_secs(120);

/// How well the commands did. More is better.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
struct Health {
    passed_commands: usize,
    passed_tests: usize,
}

impl Health {
    fn add(&mut self, tried: &Tried) {
        self.passed_commands += usize::from(tried.fault().is_none());
        self.passed_tests += Suite::of(&tried.exit.runs).with(Status::Passed).count();
    }
}

impl Doctor<'_> {
    /// Runs `setup` and the tests on the base. Loops that would start the same way share one scratch worktree.
    pub fn try_commands(&mut self, subjects: &[Subject]) -> Result<()> {
        let world = self.world;
        if let Err(error) = world.git.check_ready() {
            return (self.tell)(Report::of_error("repository", error, "mend the repository"));
        }
        if let Err(problem) = self.check_placement() {
            return (self.tell)(Report::of_problem("commands", problem));
        }
        let repository = Repository::discover(&world.store.root)?;
        let mut rest: Vec<_> = subjects.iter().filter(|subject| subject.changes_code()).collect();
        while let Some(first) = rest.first().copied() {
            let start = |it: &Subject| {
                (
                    it.settings.base.clone(),
                    it.settings.copy.clone(),
                    it.setup().to_vec(),
                    it.settings.project(),
                )
            };
            let alike: Vec<_> = rest.extract_if(.., |other| start(other) == start(first)).collect();
            self.rehearse(&repository, first, &alike)?;
        }
        Ok(())
    }

    fn rehearse(&mut self, repository: &Repository, first: &Subject, alike: &[&Subject]) -> Result<()> {
        let (world, interrupt, settings) = (self.world, self.interrupt.clone(), &first.settings);
        let scratch = match Scratch::on_base(world, &interrupt, settings) {
            Ok(scratch) => scratch,
            Err(error) => {
                let cure = "check `base`, and that the state directory (XDG_STATE_HOME) can be written";
                return (self.tell)(Report::of_error("worktree", error, cure));
            }
        };
        base::examine(repository, settings)?.into_iter().try_for_each(&mut *self.tell)?;
        (self.tell)(Report::ok("worktree", "made a scratch one on the base"))?;
        if let Some(install) = world.foreign_install(settings, &scratch.cwd()) {
            return (self.tell)(Report::failure("setup", format!("not run: {install}"), install.cure()));
        }
        let mut seen = HashSet::new();
        let tests: Vec<_> =
            alike.iter().flat_map(|it| it.tests()).filter(|command| seen.insert(*command)).collect();
        let search = Search { repository, scratch: &scratch, settings, tests: &tests };

        let mut health = Health::default();
        for command in first.setup() {
            let tried = scratch.run_command("setup", command)?;
            health.add(&tried);
            let cure = "mend `setup`; it runs with committed files and those of `copy`";
            (self.tell)(report("setup", command, &tried, false, cure))?;
            if tried.fault().is_some() {
                return self.look_for_files(&search, health, true);
            }
        }
        let (mut has_failed, mut has_skipped) = (false, false);
        for command in &tests {
            let tried = scratch.run_command("tests", command)?;
            health.add(&tried);
            has_failed |= tried.fault().is_some();
            has_skipped |= Suite::of(&tried.exit.runs).with(Status::Skipped).next().is_some();
            let cure = "mend the tests on the base; or commit what they need, install it in `setup`, or list it in `copy`";
            (self.tell)(report(
                "tests",
                command,
                &tried,
                self.excuse_failing_tests && tried.has_run(),
                cure,
            ))?;
        }
        if has_failed || has_skipped {
            self.look_for_files(&search, health, has_failed)?;
        }
        try_hooks(&scratch, settings, world)?.into_iter().try_for_each(&mut *self.tell)?;
        if let Some(subject) = alike.iter().find(|subject| !subject.tests().is_empty()) {
            try_proof(&scratch, subject, world)?.into_iter().try_for_each(&mut *self.tell)?;
        }
        for subject in alike.iter().filter(|subject| !subject.settings.draft) {
            if let Some(command) = subject.spec_test().filter(|command| seen.insert(*command)) {
                let cure =
                    format!("none, if the work of {} is what will make it pass", subject.spec.path.display());
                (self.tell)(report("tests", command, &scratch.run_command("tests", command)?, true, &cure))?;
            }
        }
        if seen.is_empty() {
            let finding = "there is no test command, so loops complete unverified";
            let cure = "set `defaults.tests.commands`, or give each spec its Test Commands";
            (self.tell)(Report::warning("tests", finding, cure))?;
        }
        Ok(())
    }

    /// Tries again with the checkout's ignored files. The tests never run in the checkout, which they could change.
    fn look_for_files(&mut self, search: &Search<'_>, without: Health, has_failed: bool) -> Result<()> {
        let settings = search.settings;
        let all = ignored::candidates(search.repository, &search.scratch.cwd())?;
        if all.is_empty() {
            return Ok(());
        }
        if self.world.is_remote() {
            let finding = format!("the launcher's machine lacks these ignored files: {}", some_of(&all, 8));
            let report = Report::warning("copy", finding, "if the tests need them, make them in `setup`");
            return has_failed.then_some(report).into_iter().try_for_each(&mut *self.tell);
        }
        let with = self.health_with(search, &all)?;
        if with <= without {
            return (self.tell)(Report::ok(
                "copy",
                format!("copying ignored files changes nothing ({})", some_of(&all, 5)),
            ));
        }
        let began = Instant::now();
        let needed = ignored::narrowed(&all, |some| {
            Ok(began.elapsed() < NARROWING && self.health_with(search, some)? >= with)
        })?;
        let gain = match with.passed_tests.saturating_sub(without.passed_tests) {
            0 => "that no longer fails".to_owned(),
            tests => format!("{} more can pass", count(tests, "test")),
        };
        let line = serde_json::to_string(&[&settings.copy, needed].concat())?;
        let finding = format!("with the checkout's ignored {}, {gain}", some_of(needed, 8));
        let cure = format!(
            "set `\"copy\": {line}`; or, if they are built from the source, build them in `setup` or the test command"
        );
        (self.tell)(Report::warning("copy", finding, cure))
    }

    fn health_with(&self, search: &Search<'_>, globs: &[String]) -> Result<Health> {
        let settings = Settings { copy: [&search.settings.copy, globs].concat(), ..search.settings.clone() };
        let (scratch, mut health) =
            (Scratch::on_base(self.world, &self.interrupt, &settings)?, Health::default());
        for command in &settings.setup {
            let tried = scratch.run_command("setup", command)?;
            health.add(&tried);
            if tried.fault().is_some() {
                return Ok(health);
            }
        }
        for command in search.tests {
            health.add(&scratch.run_command("tests", command)?);
        }
        Ok(health)
    }
}

/// What a search for missing files runs again.
struct Search<'a> {
    repository: &'a Repository,
    /// The worktree that lacks them.
    scratch: &'a Scratch<'a>,
    settings: &'a Settings,
    tests: &'a [&'a String],
}

/// A failure that `is_excused` is only a warning.
fn report(topic: &str, command: &str, tried: &Tried, is_excused: bool, cure: &str) -> Report {
    let (shown, seconds) = (text::brief(command, 60), tried.exit.awake_ms as f64 / 1000.0);
    let Some(fault) = tried.fault() else {
        let skipped = match Suite::of(&tried.exit.runs).with(Status::Skipped).count() {
            0 => String::new(),
            tests => format!(", and skips {}", count(tests, "test")),
        };
        return Report::ok(topic, format!("`{shown}` passes ({seconds:.1} s){skipped}"));
    };
    let report = if is_excused { Report::warning } else { Report::failure };
    report(topic, format!("`{shown}` {fault}"), known_cure(tried).unwrap_or_else(|| cure.to_owned()))
        .showing(&text::uncoloured(tried.tail()))
}

/// The cure for a failure that names its cause.
fn known_cure(tried: &Tried) -> Option<String> {
    static READ_ONLY: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(?i)read-only file system|EROFS"));
    static CACHE: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r"/(\.cache/[\w-]+|\.local/share/\w+|\.npm|\.cargo/\w+|\.m2|\.gradle|go/pkg)\b")
    });
    static PROGRAM: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"(?m)([\w.-]+): (?:command )?not found$"));
    if READ_ONLY.is_match(&tried.log) {
        let folder = CACHE
            .captures(&tried.log)
            .map_or("the folder that it writes".into(), |it| format!("\"~/{}\"", &it[1]));
        return Some(format!("add {folder} to `writable` under [sandbox] in superloop.toml"));
    }
    let program = PROGRAM.captures(tried.tail()).filter(|_| !tried.has_run())?;
    Some(format!("install {} on this machine, or in `setup`", &program[1]))
}

/// Runs the pre-commit hook on an empty change, which shows whether it can run at all.
fn try_hooks(scratch: &Scratch<'_>, settings: &Settings, world: &World) -> Result<Vec<Report>> {
    let (found, mut reports) = (world.git.commit_hooks(), Vec::new());
    let skipped = hooks::skipped(&found, settings.git.hooks);
    if !skipped.is_empty() {
        let finding = format!("Superloop's commits skip this repository's hooks: {}", skipped.join(", "));
        let cure = if hooks::skipped(&found, true) == skipped {
            "none, unless your commits need what it adds"
        } else {
            "set `git.hooks` to true"
        };
        reports.push(Report::warning("hooks", finding, cure));
    }
    if settings.git.hooks && hooks::in_gate(&found).contains(&hooks::PRE_COMMIT) {
        let tree = world.git.tree_of(&scratch::base_of(world, settings)?)?;
        let command = hooks::command(
            hooks::PRE_COMMIT,
            &found,
            &hooks::Commit { base: &tree, code: &tree, message: "" },
        );
        let tried = scratch.run(scratch.trial("hooks", vec![command], settings.timeouts.gates()), "")?;
        let cure = "install what the hook needs in `setup`, or set `git.hooks` to false; if it only refuses an empty change, none";
        reports.push(report("hooks", hooks::PRE_COMMIT, &tried, tried.has_run(), cure));
    } else if found.is_empty() && world.store.has(".pre-commit-config.yaml") {
        let cure = "run `pre-commit install`, and set `git.hooks` to true";
        reports.push(Report::warning(
            "hooks",
            ".pre-commit-config.yaml is not installed as a hook, so no loop runs it",
            cure,
        ));
    }
    Ok(reports)
}

/// Whether a proof would work on this base: do the tests give results, and do they test this checkout?
fn try_proof(scratch: &Scratch<'_>, subject: &Subject, world: &World) -> Result<Vec<Report>> {
    let base = scratch::base_of(world, &subject.settings)?;
    let proof = scratch.prove(&subject.settings, [&base, &base], None, &mut |_| {})?;
    let canary =
        proof.check(CheckName::Canary).filter(|check| check.outcome != CheckOutcome::Skipped).map(|check| {
            match check.reason.split_once(". ") {
                Some((finding, cure)) if check.outcome == CheckOutcome::Failed => {
                    Report::failure("canary", finding, cure)
                }
                _ => Report::ok("canary", &check.reason),
            }
        });
    let results = match (subject.settings.proof.is_off(), proof.ran) {
        (true, 0) => None,
        (true, _) => {
            Some(Report::ok("proof", "off, though the tests allow it: `\"proof\": \"strict\"` turns it on"))
        }
        (false, 0) => Some(Report::warning(
            "proof",
            "no single test was seen to run on the base",
            "if it has tests, have the command print TAP, or name its JUnit XML files in `tests.report`",
        )),
        (false, _) => Some(Report::ok("proof", format!("each test's result is read ({})", proof.tally()))),
    };
    Ok(canary.into_iter().chain(results).collect())
}
