//! Agents that speak the Agent Client Protocol: scripts that misbehave, and the real ones.

use serde_json::{Value, json};

use crate::clis::Model;
use crate::support::{Project, assert_has, write_program};

/// Answers up to the prompt, and then runs `script`.
fn scripted(script: &str) -> Project {
    let project = Project::new();
    let agent = project.stage.join("acp.sh");
    let opening = r#"#!/bin/sh
        read -r _; echo '{"id": 1, "result": {"protocolVersion": 1}}'
        read -r _; echo '{"id": 2, "result": {"sessionId": "s"}}'
        read -r _"#;
    write_program(&agent, &format!("{opening}\n{script}\n"));
    cast(&project, "acp", json!({ "protocol": "acp", "command": [agent] }));
    project
}

fn cast(project: &Project, name: &str, runner: Value) {
    let mut config: Value = serde_json::from_str(&project.read(".superloop/config.json")).unwrap();
    (config["runners"][name], config["defaults"]["runner"]) = (runner, json!(name));
    project.write(".superloop/config.json", &config.to_string());
}

#[test]
fn an_agent_that_breaks_the_protocol_fails_its_turn_and_says_how() {
    for (script, words) in [
        ("echo 'Welcome!'; cat > /dev/null", "no part of the protocol: Welcome!"),
        (r#"echo '{"id": 0, "method": "fs/burn"}'; cat > /dev/null"#, "unknown method `fs/burn`"),
        (r#"printf '{"method": "session/upd'; kill -9 $$"#, "ended in the middle of a message"),
        ("echo 'Out of memory' >&2; exit 3", "exited before its turn was over. Out of memory"),
    ] {
        let project = scripted(script);
        let _daemon = project.spec("a", "Do it.").daemon();
        project.wait("a failed turn", || !project.events("a", "role_end").is_empty());
        assert_has(&project.events("a", "role_end")[0].to_string(), words);
    }
}

#[test]
fn a_turn_is_cancelled_before_its_agent_is_signalled() {
    let project = scripted(
        r#"touch "$STAGE/at-prompt"; read -r line; echo "$line" > "$STAGE/heard"
        echo '{"id": 3, "result": {"stopReason": "cancelled"}}'; cat > /dev/null"#,
    );
    let _daemon = project.spec("a", "Do it.").daemon();
    project.wait_at("prompt");
    project.ok(&["cancel", "a"]);
    project.wait_for("a", "stopped/cancelled");
    assert_has(&std::fs::read_to_string(project.stage.join("heard")).unwrap(), "session/cancel");
}

fn real(cli: &str, project: &mut Project, model: &Model) {
    project.env = model.env(cli, &project.home);
    cast(project, cli, if cli == "copilot" { json!({}) } else { json!({ "protocol": "acp" }) });
}

fn a_loop_outlives_the_daemon(cli: &str, wanted_model: &str) {
    let mut project = Project::new();
    let script = project.stage.join("play.sh");
    let stage = project.stage.display();
    write_program(&script, &format!("#!/bin/sh\nSTAGE='{stage}' exec '{}'\n", project.agent().display()));
    let model = Model::running(&script.to_string_lossy());
    let roles = ["planner", "implementer", "reviewer"]
        .map(|role| (role.to_owned(), json!({ "runner": cli, "model": wanted_model })));
    project.config(json!({ "pace": "lean", "roles": Value::Object(roles.into_iter().collect()) }));
    real(cli, &mut project, &model);
    project.roles("implementer() { hold work; work; tick; }").spec("a", "Write a.txt.");
    let daemon = project.daemon();
    project.wait_at("work");
    drop(daemon);
    let _daemon = project.daemon();
    project.release("work");
    project.wait_for("a", "complete");

    assert_eq!(project.played("a"), "planner implementer reviewer");
    assert_eq!(project.git(&["show", "superloop/a:a.txt"]), "ok");
    let spend = &project.status("a")["spend"];
    assert!(spend["output_tokens"].as_u64() > Some(0), "{spend}");
    assert_eq!(spend["cost_usd"].is_number(), cli == "opencode");
    assert_has(&project.ok(&["logs", "a"]), &format!("execute: {}", script.display()));
    assert!(model.requests().iter().any(|it| wanted_model.ends_with(it["model"].as_str().unwrap_or("?"))));
}

fn failures_are_told_apart(cli: &str, failures: &[(&str, &str)]) {
    for (error, state) in failures {
        let (mut project, model) = (Project::new(), Model::failing(error));
        real(cli, &mut project, &model);
        let _daemon = project.spec("a", "Do it.").daemon();
        project.wait_for("a", state);
    }
}

const FAILURES: [(&str, &str); 2] = [("auth", "waiting/login"), ("usage_limit", "waiting/usage_limit")];

#[test]
#[ignore = "needs the pinned CLIs"]
fn gemini_speaks_it() {
    a_loop_outlives_the_daemon("gemini", "gemini-3-flash-preview");
    failures_are_told_apart("gemini", &FAILURES);
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn opencode_speaks_it() {
    a_loop_outlives_the_daemon("opencode", "anthropic/claude-opus-5");
    failures_are_told_apart("opencode", &FAILURES);
}

/// It retries a usage limit for minutes, so only its login is tried.
#[test]
#[ignore = "needs the pinned CLIs"]
fn copilot_speaks_it() {
    a_loop_outlives_the_daemon("copilot", "claude-sonnet-5-5");
    failures_are_told_apart("copilot", &FAILURES[..1]);
}
