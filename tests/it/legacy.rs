//! A repository of the bash tool goes on working: its folders, its commands, and the files that its scripts read.

mod horizons;
mod import;
mod local_stack;

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::clis::Model;
use crate::support::{Project, TEST_COMMAND, assert_has, shared, write_program};

const LOOP: &str = ".superloop/loops/demo";

/// A config as the bash tool wrote them, with these keys in the entry of its loop `demo`.
fn old_project(mut entry: Value) -> Project {
    let project = Project::new();
    (entry["id"], entry["spec_file"]) = (json!("demo"), json!(".superloop/specs/demo.md"));
    entry["tests"] = json!({ "mode": "every", "commands": [TEST_COMMAND] });
    let config = json!({ "runners": { "script": { "command": [project.agent()] } }, "loops": [entry] });
    project.write(".superloop/config.json", &format!("{config:#}")).spec("demo", "Do it.");
    project
}

fn document(project: &Project, name: &str) -> Value {
    serde_json::from_str(&project.read(&format!("{LOOP}/{name}"))).unwrap()
}

fn lines(project: &Project, name: &str) -> Vec<Value> {
    project.read(&format!("{LOOP}/{name}")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The files at the top of the loop's folder.
fn files(project: &Project) -> BTreeMap<String, String> {
    let entries = fs::read_dir(project.root.join(LOOP)).unwrap().map(Result::unwrap);
    let files = entries.filter(|entry| entry.path().is_file());
    files.map(|it| (it.file_name().into_string().unwrap(), fs::read_to_string(it.path()).unwrap())).collect()
}

fn every_gate() -> Project {
    let on = |key: &str, value: Value| json!({ "enabled": true, "require_on_completion": true, key: value });
    let review = json!({ "type": "file_contains_all", "path": ".superloop/loops/{loop_id}/review.md", "needles": ["fine"] });
    let project = old_project(json!({
        "checklists": [".superloop/loops/demo/tasks/PHASE_*.MD"],
        "validation": on("automated_checklist", json!({ "enabled": true, "mapping_file": "checks.json" })),
        "prerequisites": on("checks", json!([review])),
        "evidence": on("artifacts", json!(["demo.txt", ".superloop/loops/demo/test-status.json"])),
        "approval": true,
    }));
    project.write("checks.json", r#"{"mappings": []}"#).roles("reviewer() { verdict DONE; echo fine; }");
    project
}

#[test]
fn a_script_runs_rejects_approves_and_reads_the_results() {
    let project = every_gate();
    assert_has(&project.fails(&["approve", "--loop", "demo"]), "no approval is pending");
    assert_has(&project.ok(&["list"]), "NOT STARTED");
    project.ok(&["run", "--loop", "demo"]);
    assert_eq!(document(&project, "approval.json")["status"], "pending");
    let pending = "promise=true tests=ok validation=ok prerequisites=ok checklist=ok evidence=ok lifecycle=ok stuck=1/3 approval=pending";
    assert_eq!(project.read(&format!("{LOOP}/gate-summary.txt")), format!("{pending}\n"));
    assert_has(&project.ok(&["status", "--summary"]), &format!("iteration=1 {pending} completion_ok=false"));

    project.ok(&["run"]);
    assert_eq!(project.events("demo", "approval_wait").len(), 1);
    project.ok(&["approve", "--loop", "demo", "--reject", "--by", "me", "--note", "once more"]);
    project.ok(&["run"]);
    assert_has(&project.prompts("demo", "planner")[1], "once more");
    project.ok(&["approve", "--loop", "demo", "--by", "you at home", "--note", "good"]);
    project.ok(&["run"]);

    let decided = |line: &Value| json!([line["decision"], line["by"], line["note"], line["iteration"]]);
    let decisions: Vec<_> = lines(&project, "decisions.jsonl").iter().map(decided).collect();
    assert_eq!(
        json!(decisions),
        json!([["rejected", "me", "once more", 1], ["approved", "you at home", "good", 2]])
    );
    assert_eq!(document(&project, "approval.json")["decided_by"], "you at home");
    let summed =
        |entry: &Value| json!([entry["iteration"], entry["gates"]["approval"], entry["completion_ok"]]);
    let entries: Vec<_> =
        document(&project, "run-summary.json")["entries"].as_array().unwrap().iter().map(summed).collect();
    assert_eq!(json!(entries), json!([[1, "pending", false], [2, "pending", false], [2, "approved", true]]));
    assert_eq!(lines(&project, "usage.jsonl").len(), 8);

    let (state, status) =
        (serde_json::from_str::<Value>(&project.read(".superloop/state.json")).unwrap(), project.overview());
    for (key, value) in [
        ("active", json!(false)),
        ("loop_index", json!(1)),
        ("iteration", json!(0)),
        ("current_loop_id", json!("")),
    ] {
        assert_eq!((&state[key], &status[key]), (&value, &value), "{key}");
    }
    assert_has(&project.ok(&["list"]), "demo  COMPLETED  .superloop/specs/demo.md  20");

    let mut names = lines(&project, "events.jsonl").into_iter().map(|line| line["event"].clone());
    let order = "loop_start iteration_start role_start role_end checklist_start checklist_end tests_end validation_end \
        prerequisites_end evidence_end lifecycle_end promise_checked stuck_checked gates_evaluated iteration_end \
        approval_requested approval_decision approval_rejected approval_requested approval_decision approval_consumed loop_complete";
    for wanted in order.split(' ') {
        assert!(names.any(|name| name == wanted), "{wanted} is missing, or out of its place");
    }
}

#[test]
fn result_files_come_back_whole_when_they_are_deleted() {
    let project = every_gate();
    project.ok(&["run"]);
    project.ok(&["approve", "demo"]);
    project.ok(&["run"]);
    let (mut before, state) = (files(&project), project.read(".superloop/state.json"));
    for name in
        before.keys().filter(|name| !["plan.md", "verdict.json", "events.jsonl"].contains(&name.as_str()))
    {
        fs::remove_file(project.root.join(LOOP).join(name)).unwrap();
    }
    fs::remove_file(project.root.join(".superloop/state.json")).unwrap();
    project.ok(&["run"]);

    let after = files(&project);
    before.retain(|name, _| !["events.jsonl", "checkpoint.json"].contains(&name.as_str()));
    for (name, text) in &before {
        assert_eq!(after.get(name), Some(text), "{name}");
    }
    for name in [
        "review.md",
        "implementer.md",
        "test-report.md",
        "reviewer-packet.md",
        "stuck.json",
        "test-output.txt",
    ] {
        assert!(before.contains_key(name), "{name}");
    }
    assert_eq!(project.read(".superloop/state.json"), state);
}

#[test]
fn the_state_names_the_loop_at_work_and_a_bare_cancel_ends_it() {
    let project = old_project(json!({}));
    project.ok(&["cancel"]);
    project.roles("planner() { hold planning; }");
    let mut run = project.background(&["run"]);
    project.wait_at("planning");
    project.wait("state.json", || project.read(".superloop/state.json").contains("\"iteration\": 1"));
    let status = project.overview();
    assert_eq!(
        json!([status["active"], status["current_loop_id"], status["iteration"]]),
        json!([true, "demo", 1])
    );
    assert_has(&project.ok(&["list"]), "RUNNING");

    project.ok(&["cancel"]);
    assert!(!run.0.wait().unwrap().success());
    assert_has(&project.read(".superloop/state.json"), "\"active\": false");
    assert_has(&project.ok(&["list"]), "STOPPED");
}

#[test]
fn a_stuck_loop_says_so_in_the_old_words() {
    let project = old_project(json!({ "stuck": { "enabled": true, "threshold": 2 } }));
    project.roles("implementer() { :; }").fails(&["run"]);
    let triggered: Vec<_> =
        project.events("demo", "stuck_checked").iter().map(|it| it["data"]["triggered"].clone()).collect();
    assert_eq!(triggered, [false, true]);
    assert_eq!(project.events("demo", "no_progress_stop").len(), 1);
    assert_eq!(document(&project, "stuck.json")["streak"], 2);
}

#[test]
fn a_usage_limit_that_is_not_waited_out_says_so_in_the_old_words() {
    let project = old_project(json!({ "usage_check": { "wait_on_limit": false } }));
    project.roles("planner() { echo \"You've hit your usage limit.\"; exit 1; }").fails(&["run"]);
    assert_eq!(project.events("demo", "rate_limit_stop").len(), 1);
}

#[test]
fn an_old_command_tolerates_the_flags_of_the_others() {
    let project = old_project(json!({}));
    assert_eq!(project.ok(&["-v"]), project.ok(&["--version"]));
    assert_has(&project.ok(&["list", "--fast", "--by", "me", "--dry-run", "--schema", "x.json"]), "demo");
    project.ok(&["status", "--no-fetch", "--loop", "demo", "--out", "x"]);
    project.fails(&["list", "--nonsense"]);
    project.fails(&["cancel", "--dry-run"]);
}

#[test]
fn an_old_role_file_and_an_agent_that_writes_the_real_plan_still_work() {
    let project = old_project(json!({}));
    project.write(".superloop/roles/planner.md", "Write PLAN.MD. Mind ${{ this }}.\n").roles(&format!(
        "planner() {{ echo '# Plan' > {LOOP}/plan.md; echo '1. [ ] Work' > {LOOP}/tasks/PHASE_1.MD; }}
         implementer() {{ work; edit {LOOP}/tasks/PHASE_1.MD 's/\\[ \\]/[x]/'; }}
         reviewer() {{ echo '<promise>SUPERLOOP_COMPLETE</promise>'; }}"
    ));
    project.ok(&["run"]);
    assert_eq!(project.played("demo"), "planner implementer tester reviewer");
    assert_has(&project.prompts("demo", "planner")[0], "Mind ${{ this }}.\n\n## Where you are");
    assert!(!project.events("demo", "hand_edit").is_empty());
}

#[test]
#[ignore = "needs the pinned CLIs, python3 and the shared data"]
fn the_recommended_config_completes_a_loop_through_claude_code_and_codex() {
    let mut project = Project::bare();
    let config = fs::read_to_string(shared().join("data/superloop/recommended-config.json")).unwrap();
    let checks = r#"{"mappings": [{"checklist_item": "out", "test_type": "file_exists", "config": {"paths": ["demo.txt"]}}]}"#;
    project
        .write(".superloop/config.json", &config)
        .write(".superloop/validation/demo-checklist.json", checks);
    project.spec("demo", "Write demo.txt.");
    let model =
        Model::running(&format!("STAGE='{}' '{}'", project.stage.display(), project.agent().display()));
    project.env = model.env("claude codex", &project.home);
    // Codex confines its commands to the workspace and the temporary folder, and the agent keeps its notes outside.
    let top = project.root.parent().unwrap().to_str().unwrap().to_owned();
    project.env.push(("TMPDIR".into(), top));
    // The config's test command is `bun run test`.
    write_program(&project.stage.join("bin/bun"), &format!("#!/bin/sh\n{TEST_COMMAND}\n"));
    let path = &mut project.env.iter_mut().find(|(name, _)| name == "PATH").unwrap().1;
    *path = format!("{}:{path}", project.stage.join("bin").display());
    project.ok(&["run"]);

    assert_eq!(project.state("demo"), "complete");
    let runners: Vec<_> = lines(&project, "usage.jsonl").iter().map(|line| line["runner"].clone()).collect();
    assert_eq!(runners, ["codex", "claude", "claude", "codex"]);
    for name in ["gpt-5.2-codex", "claude-sonnet-4-5-20250929"] {
        assert!(model.requests().iter().any(|request| request["model"] == name), "{name}");
    }
    assert_has(&project.read(&format!("{LOOP}/gate-summary.txt")), "promise=true tests=ok validation=ok");
}

#[test]
fn validate_and_a_dry_run_judge_as_the_bash_tool_did() {
    let project = Project::new();
    project
        .spec("a", "Do it.")
        .write(".superloop/config.json", r#"{"runners": {"default": {"command": ["no-such-agent"]}}}"#);
    project.ok(&["run", "--dry-run"]);
    project.write(".superloop/config.json", "{}").ok(&["run", "--dry-run"]);

    let project = Project::new();
    project.spec("a", "Do it.");
    let said = |args: &[&str]| crate::support::printed(&project.superloop(args));
    assert_has(&said(&["validate", "--schema", "schema/config.schema.json"]), "the built-in one is used");
    project.ok(&["validate", "--schema", "schema/config.schema.json"]);
    for (gate, code) in [
        (json!({ "tests": { "mode": "on_promise", "commands": [] } }), "TESTS_CONFIG_INVALID"),
        (
            json!({ "prerequisites": { "enabled": true, "require_on_completion": true, "checks": [] } }),
            "PREREQUISITES_CONFIG_INVALID",
        ),
    ] {
        project.config(gate).ok(&["validate"]);
        assert_has(&said(&["validate"]), "passes whatever happens");
        assert_has(&project.fails(&["validate", "--static"]), code);
    }

    project
        .config(json!({ "delegation": { "enabled": true } }))
        .write(".superloop/loops/a/delegation/requests/implementer.json", "{\"waves\": 3}");
    assert_has(&project.fails(&["validate"]), "requests/implementer.json:1");
}
