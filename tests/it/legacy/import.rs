//! A folder that the bash tool left is taken over once, and nothing in it is lost.

use std::fs;

use serde_json::json;

use super::{LOOP, document, files, lines, old_project};
use crate::support::{Project, assert_has, shared};

/// After two iterations, with `last` as its last event.
fn leave(project: &Project, last: &str, task: &str) {
    let event = |name: &str| json!({ "timestamp": "2026-01-02T03:04:05Z", "event": name, "iteration": 2 });
    let summary =
        json!({ "version": 1, "entries": [{ "iteration": 2, "gates": { "tests": "ok" }, "theirs": true }] });
    for (name, text) in [
        ("events.jsonl", format!("{}\n{}\n", event("iteration_start"), event(last))),
        ("run-summary.json", summary.to_string()),
        ("usage.jsonl", "{\"role\": \"old\"}".into()),
        ("review.md", "An old review.\n".into()),
        ("plan.md", "# The old plan\n".into()),
        ("tasks/PHASE_1.MD", task.into()),
    ] {
        project.write(&format!("{LOOP}/{name}"), &text);
    }
}

/// Each old file is still there, heads its successor, or is kept in the import's turn.
fn assert_nothing_is_lost(project: &Project, old: &std::collections::BTreeMap<String, String>) {
    let (now, turn) = (files(project), &project.turns("demo", "import")[0]);
    for (name, text) in old {
        match name.as_str() {
            "events.jsonl" | "usage.jsonl" | "decisions.jsonl" => {
                assert!(now[name].starts_with(text), "{name}")
            }
            _ => assert_eq!(project.read(&format!("{turn}/kept/{name}")), *text, "{name}"),
        }
    }
    let theirs: serde_json::Value = serde_json::from_str(&old["run-summary.json"]).unwrap();
    let entries = document(project, "run-summary.json")["entries"].as_array().unwrap().clone();
    assert!(entries.starts_with(theirs["entries"].as_array().unwrap()));
}

#[test]
fn a_finished_loop_shows_as_complete_and_is_not_run_again() {
    let project = old_project(json!({}));
    leave(&project, "loop_complete", "1. [x] Work\n2. [ ] Never gated\n");
    project.commit("Spec", &[".superloop/specs"]);
    let old = files(&project);
    assert_eq!((project.state("demo"), &project.status("demo")["iteration"]), ("complete".into(), &json!(2)));
    assert_has(&project.ok(&["list"]), "COMPLETED  .superloop/specs/demo.md  2026-01-02T03:04:05Z");
    assert_eq!(files(&project), old);
    assert!(!project.exists(&format!("{LOOP}/turns")) && !project.exists(".superloop/daemon"));

    let _daemon = project.daemon();
    project.ok(&["run"]);
    project.wait("the import", || project.exists(&format!("{LOOP}/ledger.json")));
    assert_eq!((project.state("demo"), project.played("demo")), ("complete".into(), String::new()));
    assert_eq!(project.read(&format!("{LOOP}/review.md")), "An old review.\n");

    project.replace(&format!("{LOOP}/tasks/PHASE_1.MD"), "[x]", "[ ]");
    project.wait("a third iteration", || project.state("demo") == "complete" && project.calls().len() == 4);
    assert_eq!((project.calls()[0].iteration, project.turns("demo", "import").len()), (3, 1));
    assert_nothing_is_lost(&project, &old);
}

#[test]
fn an_interrupted_loop_resumes_from_its_plan_with_a_fresh_count() {
    let project = old_project(json!({ "max_iterations": 1 }));
    leave(&project, "role_start", "1. [x] Begin\n2. [ ] Finish the old work\n");
    let old = files(&project);
    project.ok(&["run"]);

    assert_has(&project.prompts("demo", "implementer")[0], "Finish the old work");
    assert_eq!((project.state("demo"), &project.status("demo")["iteration"]), ("complete".into(), &json!(3)));
    assert_eq!(lines(&project, "usage.jsonl").len(), 5);
    assert_nothing_is_lost(&project, &old);
}

#[test]
fn a_loop_that_awaited_approval_asks_again_once_the_gates_pass() {
    for (work, played) in [("ok\n", ""), ("broken\n", "planner implementer tester reviewer")] {
        let project = old_project(json!({ "approval": true }));
        leave(&project, "approval_requested", "1. [x] Work\n");
        project.write(&format!("{LOOP}/approval.json"), r#"{"status": "pending"}"#).write("demo.txt", work);
        project.ok(&["run"]);
        assert_eq!(
            (project.state("demo"), project.played("demo")),
            ("waiting/approval".into(), played.into())
        );
        assert_eq!(document(&project, "approval.json")["candidate"]["gates"]["tests"], "ok");
        project.ok(&["approve", "--loop", "demo"]);
        project.ok(&["run"]);
        assert_eq!(project.state("demo"), "complete");
    }
}

#[test]
fn our_own_derived_files_are_never_imported() {
    for imported in [false, true] {
        let project = old_project(json!({}));
        if imported {
            leave(&project, "loop_complete", "1. [x] Work\n");
        }
        project.ok(&["run"]);
        fs::remove_dir_all(project.root.join(LOOP).join("turns")).unwrap();
        assert_eq!(
            (project.state("demo"), &project.status("demo")["iteration"]),
            ("queued/slot".into(), &json!(0))
        );
    }
}

#[test]
#[ignore = "needs the shared data"]
fn the_recorded_runs_are_taken_over() {
    for (run, before, played) in [("completed", "complete", 0), ("interrupted", "queued/slot", 4)] {
        let project = Project::bare();
        let source = shared().join("data/superloop/runs").join(run).join(".superloop");
        assert!(project.program("cp").arg("-R").arg(source).arg(".").status().unwrap().success());
        assert!(project.program("chmod").args(["-R", "u+w", ".superloop"]).status().unwrap().success());
        project.replace(".superloop/config.json", "/repo/fake-runner", project.agent().to_str().unwrap());
        project.roles("implementer() { touch out.txt; tick; }");
        let old = files(&project);
        assert_eq!(project.state("demo"), before);
        assert_has(&project.ok(&["status", "--summary"]), "tests=ok");
        project.ok(&["run"]);
        assert_eq!((project.state("demo"), project.calls().len()), ("complete".into(), played));
        assert_nothing_is_lost(&project, &old);
    }
}
