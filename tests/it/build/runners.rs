//! What a runner is given, and what becomes of a call in which it only talks.

use serde_json::{Value, json};

use crate::support::{Project, assert_has};

const NOTICE: &str = "Please accept the new terms to continue.";

/// Gives the roles that were called before the loop stopped with the notice in plain sight.
fn calls_until_stopped(roles: &str, spec: &str) -> String {
    let project = Project::new();
    project.roles(&format!("notice() {{ echo '{NOTICE}'; }}\n{roles}")).spec("a", spec).fails(&["run"]);
    assert_eq!(project.state("a"), "stopped/runner_failed");
    assert_has(project.status("a")["hint"].as_str().unwrap(), NOTICE);
    assert_has(&project.ok(&["why", "a"]), NOTICE);
    project.played("a")
}

#[test]
fn an_unknown_notice_stops_the_loop_at_the_first_role_that_had_work_to_do() {
    for (roles, calls) in [
        ("planner() { notice; }", "planner"),
        ("planner() { notice >&2; }", "planner"),
        (
            "implementer() { notice; }; tester() { notice; }; reviewer() { notice; }",
            "planner implementer tester reviewer",
        ),
        ("tester() { notice; }; reviewer() { notice; }", "planner implementer tester reviewer"),
    ] {
        assert_eq!(calls_until_stopped(roles, "Do it."), calls);
    }
    assert_eq!(calls_until_stopped("planner() { notice; }", "---\nworkflow: steps\n---\nDo it."), "planner");
}

#[test]
fn a_model_that_talks_and_plans_nothing_is_tried_again_and_quoted() {
    let roles = r#"planner() { notice; echo '{"output_tokens": 9}' > "$DESK/usage.json"; }"#;
    assert_eq!(calls_until_stopped(roles, "Do it."), "planner planner planner");
}

#[test]
fn an_implementer_that_only_talks_is_stuck_and_quoted() {
    let project = Project::new();
    project.roles("planner() { plan; echo 'All done.'; }; implementer() { echo 'All done.'; }");
    project.spec("a", "Do it.").fails(&["run"]);
    assert_eq!(project.state("a"), "stopped/stuck");
    assert_has(&project.hint("a"), "All done.");
}

#[test]
fn a_reviewer_that_only_talks_is_quoted() {
    let project = Project::new();
    project.config(json!({ "max_iterations": 1 })).roles(&format!("reviewer() {{ echo '{NOTICE}'; }}"));
    project.spec("a", "Do it.").fails(&["run"]);
    assert_has(&project.ok(&["why", "a"]), NOTICE);
}

#[test]
fn a_role_with_nothing_to_do_may_say_so() {
    let project = Project::new();
    project.roles(
        "planner() { plan; echo Fine.; }; implementer() { work; tick; echo Fine.; }; tester() { echo Fine.; }
         reviewer() { once again && verdict CONTINUE more || verdict DONE; echo Fine.; }",
    );
    project.spec("a", "Do it.").ok(&["run"]);
    assert_eq!(project.calls().len(), 8);
}

#[test]
fn a_model_is_not_passed_to_the_runner_that_a_stronger_layer_names() {
    let project = Project::new();
    let cast = json!({ "runner": "script", "model": "large" });
    project.config(json!({ "roles": { "planner": cast, "reviewer": cast } }));
    let mut config: Value = serde_json::from_str(&project.read(".superloop/config.json")).unwrap();
    config["runners"]["other"] = config["runners"]["script"].clone();
    project.write(".superloop/config.json", &config.to_string());
    project.roles(r#"echo "$*" > "$STAGE/arguments-$SUPERLOOP_ROLE""#);
    project.spec("a", "---\nroles: {reviewer: {runner: other}}\n---\nDo it.").ok(&["run"]);
    let arguments = |role| std::fs::read_to_string(project.stage.join(format!("arguments-{role}"))).unwrap();
    assert_eq!([arguments("planner"), arguments("reviewer")], ["--model large\n", "\n"]);
}
