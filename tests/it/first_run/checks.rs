//! `validate`, `doctor` and `runner-smoke`.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{contents, is_running, narrow_path};
use crate::clis::{CLIS, Model};
use crate::support::{Project, assert_has, printed, shared, write_program};

fn codes(project: &Project, args: &[&str], kind: &str) -> String {
    let report: Value = serde_json::from_slice(&project.superloop(args).stdout).unwrap();
    let mut codes: Vec<_> =
        report[kind].as_array().unwrap().iter().map(|it| it["code"].as_str().unwrap()).collect();
    codes.sort_unstable();
    codes.dedup();
    codes.join(" ")
}

#[test]
fn validate_shows_every_fault_of_form_at_once_without_a_repository() {
    let project = Project::new();
    fs::remove_dir_all(project.root.join(".git")).unwrap();
    project.spec("a", "Do it.").ok(&["validate"]);
    project.config(json!({ "max_iteration": 3 })).write("superloop.toml", "\nslots = 0\n");
    project.spec("a", "---\npriority: high\n---\nDo it.").write(".superloop/horizons.json", "{");
    project.write(".superloop/loops/a/verdict.json", r#"{"verdict": "MAYBE"}"#);
    project.write(".superloop/loops/a/tasks/PHASE_1.MD", "```\n- [ ] Hidden\n");
    let said = project.fails(&["validate"]);
    for place in [
        "max_iterations",
        "superloop.toml:2:",
        "a.md:2:",
        "horizons.json:1:",
        "verdict.json:1:",
        "PHASE_1.MD:1:",
    ] {
        assert_has(&said, place);
    }
}

#[test]
fn what_is_missing_is_a_warning_until_static_is_asked_for() {
    let project = Project::new();
    let config = json!({
        "runners": { "old": { "command": ["./absent/codex", "exec", "--full-auto"] } },
        "defaults": { "lint": "off", "tests": { "commands": ["absent-program", "npm run absent"] }, "checklists": ["LIST.md"] },
        "loops": [{ "id": "gone", "spec_file": "gone.md" }],
        "dev_env_contract": { "require_target_adapter_manifest": true },
    });
    project
        .write(".superloop/config.json", &format!("{config:#}"))
        .write(".superloop/roles/planner.md", "\n{% if");
    project.spec("a", "---\nafter: b\n---\nA.").spec("b", "---\nafter: a\n---\nB.");
    assert_has(&printed(&project.superloop(&["validate"])), "planner.md:2:");
    project.ok(&["validate"]);
    project.fails(&["validate", "--static"]);
    assert_eq!(
        codes(&project, &["validate", "--static"], "errors"),
        "AFTER COMMAND_NOT_FOUND DEV_ENV_CONTRACT FILE_NOT_FOUND RUNNER_NOT_FOUND SCRIPT_NOT_FOUND SPEC_NOT_FOUND"
    );
    assert_eq!(codes(&project, &["validate", "--static"], "warnings"), "ROLE_TEMPLATE RUNNER_LINE");
}

#[test]
fn a_further_schema_is_checked_and_nothing_is_fetched_for_it() {
    let project = Project::new();
    project
        .write("ours.json", r#"{"required": ["loops"]}"#)
        .write("far.json", r#"{"$ref": "https://example.invalid/s"}"#);
    assert_has(&project.fails(&["validate", "--schema", "ours.json"]), "loops");
    assert_has(&project.fails(&["validate", "--schema", "far.json"]), "must stay in the file");
    assert_has(&project.fails(&["validate", "--schema", "absent.json"]), "no such schema");
}

#[test]
fn a_gate_that_cannot_run_makes_its_loop_invalid_and_validate_warn() {
    let project = Project::new();
    let validation =
        json!({ "enabled": true, "require_on_completion": true, "smoke_tests": { "enabled": true } });
    project.config(json!({ "validation": validation })).spec("a", "Do it.").ok(&["validate"]);
    assert_has(&codes(&project, &["validate", "--json"], "warnings"), "UNSUPPORTED_GATE");
    assert_eq!(project.status("a")["state"], "invalid");
}

#[test]
#[ignore = "needs the shared data"]
fn every_config_of_the_shell_tool_validates() {
    let (project, data) = (Project::bare(), shared().join("data/superloop"));
    let configs = fs::read_dir(data.join("configs")).unwrap().map(|entry| entry.unwrap().path());
    for config in configs.chain([data.join("recommended-config.json")]) {
        project.ok(&["validate", "--config", config.to_str().unwrap()]);
    }
}

/// What a check must leave as it was.
fn traces(project: &Project) -> impl PartialEq + use<> {
    let mut files = contents(&project.root);
    files.retain(|path, _| !path.starts_with(project.root.join(".git")) || path.ends_with("index"));
    let worktrees = contents(&project.home).into_keys().filter(|path| path.ends_with("README.md")).count();
    (files, worktrees, project.git(&["worktree", "list"]), project.git(&["for-each-ref"]))
}

#[test]
fn doctor_tries_setup_and_tests_on_the_base_and_leaves_nothing() {
    let project = Project::new();
    project.write(".gitignore", ".env\n").commit("Ignore", &[".gitignore"]);
    project.write(".env", "secret\n").write("uncommitted", "");
    let setup = "cp .env built; sleep 600 & echo $! > \"$STAGE/pid\"";
    project.config(
        json!({ "copy": [".env"], "setup": [setup], "tests": { "commands": ["grep -q secret built"] } }),
    );
    let before = traces(&project);
    assert_has(&project.ok(&["doctor"]), "`grep -q secret built` passes");
    assert!(traces(&project) == before && project.calls().is_empty());
    assert!(!is_running(fs::read_to_string(project.stage.join("pid")).unwrap().trim().parse().unwrap()));

    for (settings, words) in [
        (json!({ "tests": { "commands": ["cat uncommitted"] } }), "No such file"),
        (json!({ "setup": ["exit 3"] }), "exits 3"),
        (json!({ "setup": ["sleep 600"], "timeouts": { "gates": 1 } }), "timed out"),
        (json!({ "base": "absent" }), "does not know"),
    ] {
        let said = project.config(settings).fails(&["doctor"]);
        assert_has(&said, words);
        assert_has(&said, "cure: ");
    }
}

#[test]
fn an_interrupted_doctor_leaves_nothing() {
    let project = Project::new();
    project
        .config(json!({ "setup": ["echo $$ > \"$STAGE/pid\"; touch \"$STAGE/at-setup\"; exec sleep 600"] }));
    let before = traces(&project);
    let doctor = project.background(&["doctor"]);
    project.wait_at("setup");
    assert!(!doctor.end_with(Signal::INT));
    assert!(traces(&project) == before);
    assert!(!is_running(fs::read_to_string(project.stage.join("pid")).unwrap().trim().parse().unwrap()));
}

#[test]
fn doctor_names_a_missing_cli_and_one_that_lacks_a_flag() {
    let mut project = Project::bare();
    let bin = narrow_path(&mut project, &["git", "sh"]);
    assert_has(&project.fails(&["doctor"]), "no agent CLI was found");
    write_program(
        &bin.join("codex"),
        "#!/bin/sh\necho 'codex 0.1 --model --config --sandbox --skip-git-repo-check'\n",
    );
    assert_has(&project.fails(&["doctor"]), "does not list --json");
}

#[test]
fn a_probe_calls_each_runner_once() {
    let project = Project::new();
    project.config(json!({ "tests": { "commands": ["true"] } })).spec("a", "A.").spec("b", "B.");
    for args in [&["doctor", "--probe"][..], &["validate", "--probe"], &["runner-smoke", "--loop", "a"]] {
        let calls = project.roles("probe() { echo OK; }").calls().len();
        project.ok(args);
        assert_eq!(project.calls().len(), calls + 1);
        assert_has(&project.roles("probe() { echo broken >&2; exit 9; }").fails(args), "broken");
    }
}

#[test]
fn validate_asks_only_that_the_tests_can_run() {
    let project = Project::new();
    project.roles("probe() { echo OK; }");
    project.config(json!({ "tests": { "commands": ["exit 1"] } })).ok(&["validate", "--probe"]);
    project.config(json!({ "tests": { "commands": ["cd . && absent-program"] } }));
    assert_has(&project.fails(&["validate", "--probe"]), "exits 127");
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn doctor_passes_each_pinned_cli_and_finds_a_bad_login() {
    let (model, refusing) = (Model::playing(&json!([{ "text": "OK" }])), Model::failing("auth"));
    for cli in CLIS {
        let mut project = Project::bare();
        project.env = model.env(cli, &project.home);
        let said = project.ok(&["doctor", "--probe"]);
        assert_has(&said, "takes Superloop's flags");
        assert_has(&said, "answered \"OK\"");
        project.env = refusing.env(cli, &project.home);
        assert_has(&project.fails(&["runner-smoke"]), &format!("log in to {cli}"));
    }
}

#[test]
fn doctor_gives_the_tests_a_turns_address_and_no_secret() {
    let mut project = Project::new();
    project.env.push(("HOOK".into(), "secret".into()));
    project.write("superloop.toml", "[[notify.webhooks]]\nurl_env = \"HOOK\"\n");
    let tell = "echo \"${SUPERLOOP_DEV_PORT:+port},$HOOK\" > \"$STAGE/told\"";
    project.config(json!({ "tests": { "commands": [tell] } })).superloop(&["doctor"]);
    assert_eq!(fs::read_to_string(project.stage.join("told")).unwrap(), "port,\n");
}

#[test]
fn validation_is_checked_only_when_on_and_warned_of_when_half_on() {
    let project = Project::new();
    let checklist = json!({ "enabled": true, "mapping_file": "m.json" });
    project.config(
        json!({ "validation": { "enabled": true, "mode": "disabled", "automated_checklist": checklist } }),
    );
    project.ok(&["validate", "--static"]);
    project.config(
        json!({ "validation": { "enabled": true, "automated_checklist": { "mapping_file": "m.json" } } }),
    );
    assert_has(&printed(&project.superloop(&["validate"])), "checks nothing");
}
