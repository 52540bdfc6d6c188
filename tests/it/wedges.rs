//! No loop wedges in silence.
#![cfg(target_os = "linux")]

mod faults;
mod limits;
mod moves;

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Daemon, Project, assert_has, printed};

const ONE_ITERATION: &str = "planner implementer tester reviewer";

/// A project whose notices go to [`told`], with these lines at the top of `superloop.toml`.
fn project(machine: &str) -> Project {
    let project = Project::new();
    let notify = r#"notify.command = ["sh", "-c", "cat >> \"$STAGE/told\""]"#;
    project.write("superloop.toml", &format!("settle_ms = 20\nquiet_seconds = 0\n{notify}\n{machine}\n"));
    project
}

/// The notices that call for a person.
fn told(project: &Project) -> Vec<Value> {
    let lines = fs::read_to_string(project.stage.join("told")).unwrap_or_default();
    let notices = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    notices.filter(|notice| notice["event"] != "loop_complete" && notice["reason"] != "cancelled").collect()
}

/// Like `Project::wait`, for what must not take minutes. It needs no repository.
#[track_caller]
fn soon(project: &Project, what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}\n{}", project.log());
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[track_caller]
fn reaches(project: &Project, id: &str, state: &str) {
    soon(project, &format!("{id} to be {state}"), || project.state(id) == state);
}

#[track_caller]
fn exits(project: &Project, daemon: &mut Daemon) {
    soon(project, "the daemon to exit", || daemon.0.try_wait().unwrap().is_some());
}

/// The processes that have this project's environment.
fn processes(project: &Project) -> usize {
    let mark = [b"STAGE=", project.stage.as_os_str().as_bytes()].concat();
    let environments =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|it| fs::read(it.path().join("environ")).ok());
    environments.filter(|all| all.split(|byte| *byte == 0).any(|variable| variable == mark)).count()
}

#[track_caller]
fn stops_and_leaves_nothing(project: &Project, mut daemon: Daemon) {
    let output = project.superloop(&["stop"]);
    assert!(output.status.success(), "{}", printed(&output));
    exits(project, &mut daemon);
    soon(project, "every process to end", || processes(project) == 0);
}

/// Runs the implementer's turn to its end with no daemon.
fn implement_unwatched(project: &Project, meddling: &str) {
    project.roles(&format!("implementer() {{ if once first; then hold down; {meddling}; fi; work; tick; }}"));
    let daemon = project.spec("a", "Do it.").daemon();
    project.wait_at("down");
    drop(daemon);
    project.release("down");
    let exit = format!("{}/exit.json", project.turns("a", "implementer")[0]);
    soon(project, "the turn to end", || project.exists(&exit));
}

fn quoted(path: &Path) -> String {
    format!("'{}'", path.display())
}

#[test]
fn what_an_agent_lowered_stays_held_when_a_person_saves_the_file_later() {
    let project = project("");
    let config = quoted(&project.root.join(".superloop/config.json"));
    implement_unwatched(&project, &format!("edit {config} 's/grep -qx/true/'"));
    project.replace(".superloop/config.json", "\"defaults\": {", "\"defaults\": { \"max_iterations\": 7,");
    project.superloop(&["run"]);
    assert_eq!(project.state("a"), "waiting/held");
    assert_has(&project.status("a")["held"].to_string(), "grep -qx");
}

#[test]
fn an_agents_verdict_stays_held_when_its_file_is_touched_later() {
    let project = project("");
    let verdict = ".superloop/loops/a/verdict.json";
    implement_unwatched(
        &project,
        &format!(r#"echo '{{"verdict": "DONE"}}' > {}"#, quoted(&project.root.join(verdict))),
    );
    soon(&project, "the keeper to end", || processes(&project) == 0);
    project.write(verdict, &project.read(verdict));
    assert_ne!(project.status("a")["held"], json!([]));
}

#[test]
fn what_a_person_lowers_after_the_turn_is_not_held() {
    let project = project("");
    implement_unwatched(&project, ":");
    let exit = project.root.join(&project.turns("a", "implementer")[0]).join("exit.json");
    let modified = |path: &Path| path.metadata().unwrap().modified().unwrap();
    soon(&project, "a later save", || {
        project.config(json!({ "tests": { "commands": ["true"] } }));
        modified(&project.root.join(".superloop/config.json")) > modified(&exit) + Duration::from_millis(20)
    });
    project.ok(&["run"]);
}
