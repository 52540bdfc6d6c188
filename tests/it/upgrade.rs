//! Loops that the first release left go on as they were.

mod digests;
mod fixture;

use std::collections::BTreeMap;
use std::fs;

use jiff::{SignedDuration, Timestamp};
use rustix::process::Signal;
use serde_json::{Value, json};

use self::fixture::{id_of, loops_as_left, unpack};
use crate::support::{Project, assert_has, write};

/// These had a live turn: one ended while the daemon was down, and the other lost its keeper.
const LIVE: [&str; 2] = ["ended", "lost"];

/// What an upgrade must leave as it is, for each loop that is not among `moving`.
fn traces(project: &Project, statuses: &[Value], moving: &[&str]) -> BTreeMap<String, Value> {
    let trace = |status: &Value| {
        let id = id_of(status);
        let turns = fs::read_dir(project.root.join(format!(".superloop/loops/{id}/turns")));
        let trace = json!({
            "state": [status["state"], status["reason"]],
            "cost": status["cost_usd"],
            "turns": turns.map_or(0, Iterator::count),
            "calls": project.played(id),
            "notifications": notifications(project, id),
        });
        (id.to_owned(), trace)
    };
    statuses.iter().filter(|status| !moving.contains(&id_of(status))).map(trace).collect()
}

fn notifications(project: &Project, id: &str) -> usize {
    let told = fs::read(project.stage.join("told")).unwrap();
    let notices = serde_json::Deserializer::from_slice(&told).into_iter::<Value>();
    notices.flatten().filter(|notice| notice["loop_id"] == id).count()
}

fn only_these_move(moving: &[&str], upgrade: impl Fn(&Project)) {
    let project = unpack();
    let before = traces(&project, &loops_as_left(&project), moving);
    let branch = project.git(&["rev-parse", "main"]);
    upgrade(&project);

    let after = traces(&project, project.overview()["loops"].as_array().unwrap(), moving);
    before.iter().for_each(|(id, trace)| assert_eq!(&after[id], trace, "{id}\n{}", project.log()));
    assert_eq!(project.git(&["rev-parse", "main"]), branch);
    assert_eq!(project.played("ended"), "planner implementer tester reviewer");
    assert_eq!(project.played("lost"), "planner implementer implementer tester reviewer");
    for id in LIVE {
        assert_eq!(project.state(id), "complete");
        assert_eq!(project.git(&["show", &format!("superloop/{id}:{id}.txt")]), "ok");
    }
}

#[test]
fn the_fixture_has_a_loop_in_each_state_that_no_clock_ends() {
    let state = |it: &Value| format!("{}/{}", it["state"], it["reason"]).replace('"', "");
    let states: Vec<_> = loops_as_left(&unpack()).iter().map(state).collect();
    let wanted = "queued/after queued/draft paused/null invalid/.superloop/specs/invalid.md \
        waiting/approval waiting/question waiting/escalation waiting/held waiting/conflict waiting/login \
        stopped/stuck stopped/runner_failed stopped/setup_failed stopped/max_iterations stopped/budget \
        stopped/cancelled complete/null complete/unverified";
    wanted.split(' ').for_each(|state| assert!(states.iter().any(|it| it == state), "{state}: {states:?}"));
}

#[test]
fn run_finishes_the_live_turns_and_wakes_no_resting_loop() {
    // `run` is one of the ways to say that a login has been renewed.
    only_these_move(&["ended", "lost", "login"], |project| _ = project.fails(&["run"]));
}

#[test]
fn a_daemon_finishes_the_live_turns_and_wakes_no_resting_loop() {
    only_these_move(&LIVE, |project| {
        let daemon = project.daemon();
        for id in LIVE {
            project.wait(&format!("word of {id}"), || notifications(project, id) == 1);
        }
        assert!(daemon.end_with(Signal::TERM));
    });
}

#[test]
fn resting_loops_can_be_released_and_merged() {
    let project = unpack();
    write(&project.stage.join("mended"), "");
    project.replace(".superloop/specs/budget.md", "0.1", "5");
    project.replace(".superloop/specs/invalid.md", "max_iteration", "max_iterations");
    for command in [
        &["start", "stuck"][..],
        &["start", "failed"],
        &["start", "unprepared"],
        &["start", "draft"],
        &["resume", "paused"],
        &["resume", "cancelled"],
        &["accept", "held"],
        &["note", "question", "Blue."],
        &["reject", "capped", "Once more."],
        &["reject", "approval", "Once more."],
        &["cancel", "escalation"],
    ] {
        project.ok(command);
    }
    project.fails(&["run"]);
    assert_has(&project.prompts("approval", "planner")[1], "Mind the gap.");
    project.ok(&["approve", "approval"]);
    project.ok(&["run", "approval"]);
    for status in project.overview()["loops"].as_array().unwrap() {
        let rests = ["conflict", "escalation"].contains(&id_of(status));
        assert!(rests || status["state"] == "complete", "{status:#}");
    }

    for id in ["unmerged", "steps", "approval", "stuck"] {
        assert_has(&project.ok(&["merge", id]), "merged into main");
        assert_eq!(project.read(&format!("{id}.txt")), "ok\n");
    }
    project.ok(&["shell", "conflict", "--", "git", "merge", "-q", "-X", "ours", "--no-edit", "main"]);
    project.ok(&["merge", "conflict"]);
    assert_eq!([project.read("README.md"), project.read("merged.txt")], ["conflict\n", "ok\n"]);
}

fn alter(project: &Project, path: &str, change: impl FnOnce(&mut Value)) {
    let mut stored = serde_json::from_str(&project.read(path)).unwrap();
    change(&mut stored);
    project.write(path, &format!("{stored:#}"));
}

#[test]
fn a_checkpoint_of_another_build_is_not_believed() {
    let project = unpack();
    alter(&project, ".superloop/loops/unmerged/checkpoint.json", |it| it["memory"]["iteration"] = json!(77));
    assert_eq!(project.status("unmerged")["iteration"], 1);
}

#[test]
fn settings_that_only_read_differently_release_no_loop() {
    let project = Project::new();
    project.roles("implementer() { exit 1; }").spec("a", "Do it.").fails(&["run"]);
    let (last, played) = (project.turns("a", "implementer").pop().unwrap(), project.played("a"));
    // As another release would have recorded it, well after the files were saved.
    let later = Timestamp::now() + SignedDuration::from_secs(1);
    alter(&project, &format!("{last}/request.json"), |it| it["at"] = json!(later));
    alter(&project, &format!("{last}/result.json"), |it| it["basis"]["settings"] = json!("0".repeat(32)));
    fs::remove_file(project.root.join(".superloop/loops/a/checkpoint.json")).unwrap();
    project.roles("").superloop(&["run"]);
    assert_eq!((project.state("a").as_str(), project.played("a")), ("stopped/runner_failed", played));

    project.config(json!({ "max_iterations": 5 })).ok(&["run"]);
}
