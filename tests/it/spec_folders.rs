//! Specs that other tools wrote, and specs as people type them.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Project, assert_has, shared};

type Files = &'static [(&'static str, &'static str)];

const SPEC: &str = ".superloop/specs/a.md";
const PHASE: &str = ".superloop/loops/a/tasks/PHASE_1.MD";

const WRITES_TESTS: &str = r#"
implementer() {
    work; echo test_greeting > a_test.sh; tick
    claim='{"file": "a_test.sh", "test": "test_greeting"}'
    echo "{\"AC-1\": $claim, \"AC-2\": $claim}" > "$DESK/coverage.json"
}"#;

const SPEC_KIT: Files = &[
    (
        "spec.md",
        "# Feature Specification: Greeting\n\n## User Scenarios & Testing *(mandatory)*\n\n\
         ### User Story 1 - Greet (Priority: P1)\n\n**Acceptance Scenarios**:\n\n\
         1. **Given** a name, **When** it is greeted, **Then** it is shown\n\
         2. **Given** no name, **When** it is greeted, **Then** nothing is shown\n\n---\n\n\
         ### Edge Cases\n\n- A long name\n\n## Requirements\n\n- **FR-001**: System MUST greet\n",
    ),
    ("plan.md", "# Implementation Plan\n\nOne file.\n"),
    ("research.md", "# Research\n"),
    (
        "tasks.md",
        "# Tasks\n\n## Phase 1: Setup\n\n- [x] T001 Look around\n- [ ] T002 [P] [US1] Write it\n\n## Notes\n\n- [P] tasks = other files\n",
    ),
];
const OPENSPEC: Files = &[
    (
        "proposal.md",
        "## Why\n\nNobody is greeted today, and those who arrive find that unfriendly.\n\n## What Changes\n\n- Greet them\n",
    ),
    (
        "specs/greeting/spec.md",
        "## ADDED Requirements\n\n### Requirement: Greeting\nThe system SHALL greet.\n\n\
         #### Scenario: A name\n- **WHEN** a name is given\n- **THEN** it is shown\n\n\
         #### Scenario: No name\n- **WHEN** none is given\n- **THEN** nothing is shown\n",
    ),
    ("design.md", "## Decisions\n\nOne file.\n"),
    ("tasks.md", "## 1. Work\n\n- [x] 1.1 Look around\n- [ ] 1.2 Write it\n"),
];
const KIRO: Files = &[
    (
        "requirements.md",
        "# Requirements Document\n\n## Requirements\n\n### Requirement 1\n\n**User Story:** As a guest, I want a greeting.\n\n\
         #### Acceptance Criteria\n\n1. WHEN a name is given THEN the system SHALL show it\n2. IF none is given THEN it SHALL show nothing\n",
    ),
    ("design.md", "# Design Document\n\nOne file.\n"),
    (
        "tasks.md",
        "# Implementation Plan\n\n- [x] 1. Look around\n- [ ] 2. Write it\n  - _Requirements: 1.1_\n",
    ),
];
const SINGLE: Files = &[(
    "tasks.md",
    "# Greeting\n\n## Acceptance Criteria\n\n- A name is shown\n- No name shows nothing\n\n## Steps\n\n- [x] Look around\n- [ ] Write it\n",
)];

/// The folder, what is imported, its files, and how its second criterion is traced.
const KINDS: [(&str, &str, Files, &str); 4] = [
    ("specs/001-greeting", "specs/001-greeting", SPEC_KIT, "User Story 1, scenario 2"),
    ("openspec/changes/greet", "openspec/changes/greet", OPENSPEC, "(Greeting) Scenario: No name"),
    (".kiro/specs/greeting", ".kiro/specs/greeting", KIRO, "Requirement 1, criterion 2"),
    ("docs", "docs/tasks.md", SINGLE, "criterion 2"),
];

fn project_with(folder: &str, files: Files, saved: impl Fn(&str) -> String) -> Project {
    let project = Project::new();
    project.config(json!({})).roles(WRITES_TESTS);
    for (name, text) in files {
        project.write(&format!("{folder}/{name}"), &saved(text));
    }
    project.commit("Specify", &[folder]);
    project
}

#[test]
fn an_import_needs_no_planner_and_changes_only_boxes_on_the_branch() {
    for (folder, source, files, trace) in KINDS {
        let project = project_with(folder, files, |text| text.replace('\n', "\r\n"));
        let (list, said) = (format!("{folder}/tasks.md"), project.ok(&["import", source, "--id", "a"]));
        let before = project.read(&list);
        assert_has(&said, "Criteria  2\n  Tasks     2, 1 already done");
        assert_eq!(project.state("a"), "queued/draft");

        project.ok(&["start", "a"]);
        project.ok(&["run"]);
        assert_eq!(
            project.calls().iter().map(|call| &call.role).collect::<Vec<_>>(),
            ["implementer", "reviewer"]
        );
        assert_eq!(
            project
                .git(&["diff", "--name-only", "HEAD", "superloop/a", "--", ":!a.txt", ":!a_test.sh"])
                .trim(),
            list
        );
        assert_eq!(
            project.git(&["show", &format!("superloop/a:{list}")]).trim(),
            before.replace("[ ]", "[x]").trim()
        );
        assert_eq!(project.read(&list), before);
        assert_has(&project.ok(&["receipt", "a"]).replace('\\', ""), trace);
    }
}

#[test]
fn the_way_a_file_is_saved_does_not_change_the_loop() {
    let ways: [fn(&str) -> String; 6] = [
        str::to_owned,
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| text.replace('\n', "\r"),
        |text| format!("\n\n{}", text.replace('\n', "  \n\n")),
        str::to_uppercase,
        str::to_lowercase,
    ];
    for (folder, source, files, trace) in KINDS {
        let loops = ways.map(|saved| {
            let project = project_with(folder, files, saved);
            let said = project.ok(&["import", source, "--id", "a"]);
            let words =
                |path| project.read(path).to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
            (said, words(SPEC), words(PHASE))
        });
        assert_has(&loops[0].1, &trace.to_lowercase());
        loops.iter().for_each(|other| assert_eq!(*other, loops[0]));
    }
}

#[test]
fn importing_again_takes_what_changed_and_keeps_ticks_and_edits() {
    let (folder, ..) = KINDS[0];
    let project = project_with(folder, SPEC_KIT, str::to_owned);
    assert_has(&project.ok(&["import", folder, "--id", "a"]), "Left out  research.md");
    assert_has(&project.ok(&["import", folder]), "has not changed");
    project.replace(SPEC, "pace: lean", "pace: lean\napproval: true").replace(
        SPEC,
        "A long name",
        "A very long name\n- AC-3: mine",
    );
    project.replace(PHASE, "[ ] T002", "[x] T002");
    let (spec, tasks) = (format!("{folder}/spec.md"), format!("{folder}/tasks.md"));
    project
        .replace(&spec, "1. **Given** a name", "1. **Given** two names, **Then** both\n1. **Given** a name")
        .replace(&spec, "A long name", "An odd name");
    project.replace(&tasks, "Write it\n", "Write it\n- [ ] T003 Write more\n");

    let said = project.ok(&["import", folder, "--start"]);
    assert_has(&said, "Updated `a`");
    assert_has(&said, "Not taken \"- An odd name\"");
    let spec = project.read(SPEC);
    for kept in [
        "approval: true",
        "A very long name",
        "AC-4: (User Story 1, scenario 1) **Given** two",
        "AC-1: (User Story 1, scenario 1) **Given** a name",
    ] {
        assert_has(&spec, kept);
    }
    assert!(!spec.contains("draft"), "{spec}");
    assert_has(&project.read(PHASE), "- [x] T002 [P] [US1] Write it\n- [ ] T003 Write more\n");
}

#[test]
fn a_folder_on_a_feature_branch_is_worked_on_from_there() {
    let project = Project::new();
    project.config(json!({})).roles(WRITES_TESTS).git(&["switch", "-qc", "001-greeting"]);
    SPEC_KIT.iter().for_each(|(name, text)| _ = project.write(&format!("specs/a/{name}"), text));
    project.commit("Specify", &["specs"]);
    project.ok(&["import", "specs/a/", "--start"]);
    project.ok(&["run"]);
    assert_has(&project.git(&["show", "superloop/a:specs/a/tasks.md"]), "[x] T002");
}

#[test]
fn what_cannot_be_imported_is_named_and_nothing_is_written() {
    let project = Project::new();
    project
        .write("notes/ideas.md", "Ideas\n")
        .write("open/spec.md", "# A\n")
        .write("open/tasks.md", "```\n- [ ] a\n");
    assert_has(
        &project.fails(&["import", "notes"]),
        "no proposal.md (OpenSpec), no requirements.md or bugfix.md (Kiro), no spec.md",
    );
    assert_has(&project.fails(&["import", "open"]), "open/tasks.md:1: this code fence is never closed");
    assert_has(&project.fails(&["import", "absent"]), "cannot read `absent`");
    assert!(!project.exists(".superloop/loops/open") && !project.exists(".superloop/specs/open.md"));
}

#[test]
fn lost_settings_hold_a_new_loop_and_leave_a_finished_one_alone() {
    let project = Project::new();
    project.config(json!({})).spec("a", "---\nTitle: Login\n\napproval: true\n---\n# Login\n");
    assert_has(&project.fails(&["run"]), "a.md:4: `approval` is read as prose");
    assert!(project.calls().is_empty());

    project.spec("a", "# Login\n").ok(&["run"]);
    project.spec("a", "---\nbudget: {tokens: 900000,000}\n---\n# Login\n");
    assert_eq!(project.state("a"), "complete");
}

#[test]
fn files_that_are_not_read_draw_a_warning_and_start_nothing() {
    let project = Project::new();
    project.config(json!({}));
    let paths =
        [".superloop/specs/001-login/spec.md", ".superloop/specs/prd.txt", ".superloop/superloop.toml"];
    paths.iter().for_each(|path| _ = project.write(path, "# Login\n"));
    for command in [&["status", "--table"][..], &["validate"]] {
        let said = crate::support::printed(&project.superloop(command)).replace("\n", " ");
        for path in paths {
            assert_has(&said, &format!("{}:1: warning: this f", path.trim_end_matches("/spec.md")));
        }
    }
    assert_eq!(project.overview()["loops"], json!([]));

    project.config(json!({ "tests": { "commands": ["make\u{a0}test"] } }));
    assert_has(
        &crate::support::printed(&project.superloop(&["validate"])),
        "this command has a no-break space",
    );
    project.write("superloop.toml", "[daemon]\nmax_agents\u{a0}= 2\n");
    assert_has(
        &project.fails(&["validate"]),
        "superloop.toml:2: this line has a no-break space (U+00A0) in column 11",
    );
}

#[test]
#[ignore = "needs the shared data"]
fn real_task_lists_are_counted_and_ticked() {
    let data = shared().join("data/tasklists");
    let expected: Value =
        serde_json::from_slice(&std::fs::read(data.join("expected.json")).unwrap()).unwrap();
    // The lists in which Superloop sees no more boxes than strict Markdown does.
    let names = [
        "01-speckit-template",
        "03-speckit-finished",
        "07-ralph-fix-plan",
        "08-fix-plan-steps",
        "10-ralphex-active",
        "12-openspec-archived",
        "25-ralph-prompt",
    ];
    for name in names.map(|name| format!("{name}.md")) {
        let list = std::fs::read_to_string(data.join(&name)).unwrap();
        let [open, done] = ["open", "done"].map(|state| expected["files"][&name][state].as_u64().unwrap());
        let project = project_with("f", &[("spec.md", "# Work\n"), ("tasks.md", "")], |text| {
            if text.is_empty() { list.clone() } else { text.into() }
        });
        let counts = format!("Tasks     {}, {done} already done", open + done);
        assert_has(&project.ok(&["import", "f/tasks.md", "--id", "b"]), &counts);
        assert_has(&project.ok(&["import", "f", "--id", "a", "--start"]), &counts);
        project.ok(&["run", "a"]);
        assert!(project.calls().iter().all(|call| call.role != "planner"));
        let ticked = project.git(&["show", "superloop/a:f/tasks.md"]);
        let changed: Vec<_> = std::iter::zip(list.bytes(), ticked.bytes()).filter(|(a, b)| a != b).collect();
        assert_eq!(changed, vec![(b' ', b'x'); open as usize], "{name}");
    }
}

#[test]
#[ignore = "needs OpenSpec"]
fn openspec_reads_the_result_as_done() {
    let (folder, ..) = KINDS[1];
    let project = project_with(folder, OPENSPEC, str::to_owned);
    let openspec = |args: &[&str]| {
        let program = format!("{}/node_modules/.bin/openspec", std::env::var("SUPERLOOP_CLIS").unwrap());
        let mut command: Command = project.program(&program);
        let output =
            command.args(args).env("OPENSPEC_TELEMETRY", "0").env("DO_NOT_TRACK", "1").output().unwrap();
        assert!(output.status.success(), "{}", crate::support::printed(&output));
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    assert_eq!(openspec(&["validate", "greet", "--json"])["items"][0]["valid"], true);
    assert_eq!(openspec(&["list", "--json"])["changes"][0]["status"], "in-progress");
    project.ok(&["import", folder, "--id", "a", "--start"]);
    project.ok(&["run"]);
    project.ok(&["merge", "a"]);
    assert_eq!(openspec(&["list", "--json"])["changes"][0]["status"], "complete");
}

#[test]
fn a_source_that_changes_after_the_work_loses_no_task_and_no_tick() {
    let (folder, ..) = KINDS[0];
    let (project, tasks) = (project_with(folder, SPEC_KIT, str::to_owned), format!("{folder}/tasks.md"));
    project.ok(&["import", folder, "--id", "a", "--start"]);
    project.ok(&["run"]);
    project.replace(&tasks, "[US1] Write it\n", "[US1] Write it down\n- [ ] T003 Tidy up\n").replace(
        &tasks,
        "[x] T001 Look around",
        "[ ] T001 Buy a desk",
    );
    project.commit("Think again", &[&tasks]);
    let wanted = "- [ ] T001 Buy a desk\n- [x] T002 [P] [US1] Write it down\n- [ ] T003 Tidy up\n";
    project.ok(&["import", folder]);
    assert_has(&project.read(PHASE), wanted);

    project.ok(&["run"]);
    let calls = project.calls().len();
    project.ok(&["merge", "a"]);
    assert_eq!(project.calls().len(), calls);
    assert_has(&project.read(&tasks), &wanted.replace("[ ]", "[x]"));
}

#[test]
fn importing_after_a_restart_brings_back_the_newer_tasks() {
    let (folder, ..) = KINDS[0];
    let project = project_with(folder, SPEC_KIT, str::to_owned);
    project.ok(&["import", folder, "--id", "a", "--start"]);
    project.ok(&["run"]);
    project
        .replace(&format!("{folder}/tasks.md"), "Write it\n", "Write it\n- [ ] T003 Tidy up\n")
        .ok(&["import", folder]);
    project.ok(&["rewind", "a", "--to", "0"]);
    project.ok(&["import", folder]);
    assert_eq!(project.read(PHASE).matches("T003").count(), 1);
}

#[test]
fn a_misspelt_setting_in_the_source_is_reported() {
    let project = Project::new();
    let said = project.write("a.md", "---\naproval: true\n---\n# A\n").ok(&["import", "a.md", "--start"]);
    assert_has(&said, "aproval");
    assert_has(&said, "It does not start");
}
