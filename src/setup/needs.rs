//! The runners, commands and files that settings name, looked for without running anything.

use std::path::Path;

use super::Subject;
use super::commands::{self, Need};
use super::detect::Project;
use super::validate::Flaw;
use crate::format::cast::{self, BUILT_IN_RUNNERS};
use crate::format::settings::Workflow;
use crate::format::settings::{GateMode, Settings};
use crate::runner;
use crate::store::{LOOPS, ROLES};
use crate::world::World;

pub const NO_RUNNER: &str = "no agent CLI was found";

pub fn how_to_get_a_runner() -> String {
    format!("install one of {}, or add a command to `runners`", BUILT_IN_RUNNERS.join(", "))
}

pub fn runners(subject: &Subject, world: &World) -> Vec<Flaw> {
    let (casts, store) = (subject.runners(&world.installed_runners()), &world.store);
    if casts.is_empty() {
        let problem = subject.problem(store, "runners", NO_RUNNER.into(), how_to_get_a_runner());
        return vec![Flaw::missing("RUNNER_NOT_FOUND", problem)];
    }
    let mut flaws = Vec::new();
    for cast in casts {
        let entry = subject.settings.runner(&cast.runner);
        let program = runner::program(&cast.runner, &entry);
        if let Err(absent) = world.check_runner(&cast.runner, &entry) {
            flaws.push(Flaw::missing(
                "RUNNER_NOT_FOUND",
                subject.problem(store, program, absent.message, absent.hint),
            ));
        }
        for warning in subject.invocation(&cast, &store.root, &store.root, world).warnings {
            let (message, hint) =
                (format!("runner `{}`: {warning}", cast.runner), "bring its command line up to date");
            flaws.push(Flaw::advice("RUNNER_LINE", subject.problem(store, program, message, hint)));
        }
    }
    flaws
}

pub fn commands(subject: &Subject, world: &World) -> Vec<Flaw> {
    let store = &world.store;
    let folder = Path::new(subject.settings.directory.as_deref().unwrap_or_default());
    let scripts = Project { store, folder: folder.to_owned(), is_installed: &|_| true }
        .package_scripts()
        .unwrap_or_default();
    // With an environment of its own, a worktree has the programs that `setup` installs.
    let may_be_installed = |command: &String| {
        let setup = subject.setup();
        let before = &setup[..setup.iter().position(|it| it == command).unwrap_or(setup.len())];
        subject.settings.own_environment
            && before
                .iter()
                .any(|it| it.contains("venv") || it.starts_with("uv ") || it.starts_with("poetry "))
    };
    let configured = subject.setup().iter().chain(subject.tests()).map(|command| (command, false));
    let mut flaws = Vec::new();
    if let Some(install) =
        world.foreign_install(&subject.settings, &store.root).filter(|_| subject.changes_code())
    {
        flaws.push(Flaw::advice(
            "FOREIGN_INSTALL",
            subject.problem(store, &install.setup, install.to_string(), install.cure()),
        ));
    }
    for (command, in_spec) in configured.chain(subject.spec_test().map(|command| (command, true))) {
        for need in commands::needs(command) {
            let (code, name, is_there) = match &need {
                Need::Program(name) => {
                    let path = if name.contains('/') {
                        folder.join(name).to_string_lossy().into_owned()
                    } else {
                        name.clone()
                    };
                    let is_there =
                        world.is_remote() || may_be_installed(command) || world.find_program(&path).is_some();
                    ("COMMAND_NOT_FOUND", name, is_there)
                }
                Need::Script(name) => {
                    let is_tool =
                        folder.ancestors().any(|it| store.has(it.join("node_modules/.bin").join(name)));
                    ("SCRIPT_NOT_FOUND", name, scripts.contains_key(name) || is_tool)
                }
            };
            if is_there {
                continue;
            }
            // The program may not exist yet: the loop may write what its spec tests with, and set-up may install tools.
            let (fault, hint, may_come) = match need {
                Need::Script(_) => {
                    ("is not a script of package.json", "add it, or correct the command", in_spec)
                }
                Need::Program(_) if name.contains('/') => (
                    "is not an executable file",
                    "check its path and mode",
                    in_spec || !subject.setup().is_empty(),
                ),
                Need::Program(_) => ("was not found on PATH", "install it, or correct the command", false),
            };
            let words = command.lines().find(|line| line.contains(name.as_str())).unwrap_or(name);
            let problem = subject.problem(store, words, format!("`{name}` {fault}"), hint);
            flaws.push(if may_come { Flaw::advice(code, problem) } else { Flaw::missing(code, problem) });
        }
    }
    flaws
}

pub fn files(subject: &Subject, world: &World) -> Vec<Flaw> {
    let (settings, store) = (&subject.settings, &world.store);
    let absent = |key: &str, path: &String| {
        // A pattern may match nothing yet, and a loop's own folder fills as it runs.
        let is_fixed = !path.contains(['*', '?', '[', '{']) && !Path::new(path).starts_with(LOOPS);
        let message = format!("`{key}` names {path}, which does not exist");
        (is_fixed && subject.changes_code() && !store.has(path))
            .then(|| subject.problem(store, path, message, "create it, or correct the path"))
    };
    let mapping = &settings.validation.automated_checklist;
    let mapping = if settings.validation.is_on() { mapping.mapping_file.as_ref() } else { None };
    let checklists = settings.checklists.iter().filter_map(|path| absent("checklists", path));
    let directory = settings.directory.as_ref().and_then(|path| absent("directory", path));
    let mut missing: Vec<_> =
        checklists.chain(directory).chain(mapping.and_then(|path| absent("mapping_file", path))).collect();

    let roles = if settings.workflow == Workflow::Build { settings.role_order() } else { Vec::new() };
    for role in &roles {
        let path = format!("{ROLES}/{role}.md");
        if !cast::built_in_roles().any(|built_in| built_in == role) && !store.has(&path) {
            missing.push(subject.problem(
                store,
                role,
                format!("the role `{role}` has no prompt"),
                format!("write {path}"),
            ));
        }
    }
    // Creating these files may be the loop's job, so a missing one is only advice.
    let checks = if settings.prerequisites.enabled { &settings.prerequisites.checks[..] } else { &[] };
    let awaited = checks.iter().filter_map(|check| absent("prerequisites", &check.path));
    let missing = missing.into_iter().map(|problem| Flaw::missing("FILE_NOT_FOUND", problem));
    missing.chain(awaited.map(|problem| Flaw::advice("FILE_NOT_FOUND", problem))).collect()
}

/// The gates that a loop requires, and that have nothing to check.
pub fn gates(subject: &Subject, world: &World) -> Vec<Flaw> {
    let Settings { tests, prerequisites, evidence, validation, spec_tests, .. } = &subject.settings;
    // Without a word about tests, a loop is allowed to end as unverified.
    let wants_tests = tests.mode == GateMode::OnPromise || (tests.mode == GateMode::Every && !spec_tests);
    let gates = [
        (
            "TESTS_CONFIG_INVALID",
            "tests",
            "commands",
            wants_tests && tests.commands.is_empty() && subject.spec_test().is_none(),
        ),
        (
            "PREREQUISITES_CONFIG_INVALID",
            "prerequisites",
            "checks",
            prerequisites.is_required() && prerequisites.checks.is_empty(),
        ),
        (
            "EVIDENCE_CONFIG_INVALID",
            "evidence",
            "artifacts",
            evidence.is_required() && evidence.artifacts.is_empty(),
        ),
        (
            "VALIDATION_CONFIG_INVALID",
            "validation",
            "automated_checklist",
            validation.is_required()
                && !validation.automated_checklist.enabled
                && subject.unsupported.is_empty(),
        ),
    ];
    let flaw = |(code, gate, list, _)| {
        let message =
            format!("`{gate}` is required, and passes whatever happens, since `{gate}.{list}` is empty");
        Flaw::missing(code, subject.problem(&world.store, gate, message, "fill it in, or turn the gate off"))
    };
    gates.into_iter().filter(|(.., is_empty)| *is_empty && subject.changes_code()).map(flaw).collect()
}
