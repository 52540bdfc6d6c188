//! What a release has stored, every later one opens.

mod clean;
mod markers;

use serde_json::json;

use crate::support::{Project, assert_has};

/// A complete loop in format version 1, with a failed turn and an approval. It is never regenerated.
fn version_1() -> Project {
    let project = Project::bare();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
    assert!(project.program("cp").args(["-R", fixture, ".superloop"]).status().unwrap().success());
    project
}

#[test]
fn format_version_1_opens_whole_and_nothing_runs_again() {
    let project = version_1();
    project.ok(&["run"]);
    let status = project.status("login");
    assert_eq!(
        [&status["state"], &status["cost_usd"], &status["problems"]],
        [&json!("complete"), &json!(1.25), &json!([])]
    );
    assert_eq!((project.turns("login", "implementer").len(), project.turns("login", "person").len()), (2, 1));
}

#[test]
fn a_newer_version_is_refused_by_name_and_left_untouched() {
    let project = version_1();
    let result = ".superloop/loops/login/turns/0001-planner/result.json";
    let newer = project.replace(result, "\"version\": 1", "\"version\": 2").read(result);
    assert_has(&project.fails(&["run"]), "format version 2");
    assert_eq!((project.read(result), project.turns("login", "planner").len()), (newer, 1));
}

#[test]
fn a_newer_daemons_own_records_are_refused_too() {
    for name in ["limits.json", "notifications.json", "ports.json"] {
        let (project, path, newer) = (version_1(), format!(".superloop/daemon/{name}"), r#"{"version": 2}"#);
        let said = project.write(&path, newer).fails(&["run"]);
        assert_has(&said, name);
        assert_has(&said, "format version 2");
        assert_eq!(project.read(&path), newer);
    }
}

#[test]
fn a_long_history_folds_in_the_order_of_its_results_without_its_checkpoint() {
    let project = version_1();
    let turns = ".superloop/loops/login/turns";
    let first = |name: &str| -> serde_json::Value {
        serde_json::from_str(&project.read(&format!("{turns}/0001-planner/{name}"))).unwrap()
    };
    let (mut request, mut result) = (first("request.json"), first("result.json"));
    std::fs::remove_dir_all(project.root.join(turns)).unwrap();
    for number in 1..=1001 {
        // The last two ran side by side, and the later one ended first.
        let order = if number < 1000 { number } else { 2001 - number };
        (request["number"], request["iteration"], result["order"]) =
            (number.into(), number.into(), order.into());
        project.write(&format!("{turns}/{number:04}-planner/request.json"), &request.to_string());
        project.write(&format!("{turns}/{number:04}-planner/result.json"), &result.to_string());
    }
    let status = project.status("login");
    assert_eq!([&status["iteration"], &status["spend"]["turns"]], [1000, 1001]);
}
