//! Errors that keep coming back, and calls that hang.

use rustix::process::{Pid, Resource, Rlimit, prlimit};

use super::*;
use crate::support::write_program;

/// Puts a git before the real one, which runs `script` instead while `$STAGE/broken` is there.
fn break_git(project: &mut Project, pattern: &str, script: &str) {
    let (path, folder) = (std::env::var("PATH").unwrap(), project.stage.join("bin"));
    let git = format!(
        "#!/bin/sh\nif [ -e \"$STAGE/broken\" ]; then case \"$*\" in {pattern}) {script};; esac; fi\nPATH='{path}' exec git \"$@\"\n"
    );
    write_program(&folder.join("git"), &git);
    project.env.push(("PATH".into(), format!("{}:{path}", folder.display())));
}

const BREAKS_GIT: &str = r#"implementer() { work; tick; touch "$STAGE/broken"; }"#;
const HANG: &str = r#"touch "$STAGE/at-hang"; trap '' TERM; while [ -d "$STAGE" ]; do sleep 0.2; done"#;

fn mend_git(project: &Project) {
    fs::remove_file(project.stage.join("broken")).unwrap();
}

#[test]
fn an_error_that_keeps_coming_back_needs_a_person_once_and_heals() {
    let mut project = project("");
    break_git(&mut project, "*update-ref*", "echo 'no luck' >&2; exit 128");
    let daemon = project.roles(BREAKS_GIT).spec("a", "Do it.").daemon();
    reaches(&project, "a", "stopped/stuck");
    assert_has(&project.status("a")["hint"].to_string(), "no luck");
    stops_and_leaves_nothing(&project, daemon);
    project.fails(&["run"]);

    let _daemon = project.daemon();
    mend_git(&project);
    reaches(&project, "a", "complete");
    assert_eq!((told(&project).len(), project.played("a").as_str()), (1, ONE_ITERATION));
}

#[test]
fn cancel_works_while_a_take_up_keeps_failing() {
    let mut project = project("");
    break_git(&mut project, "*update-ref*", "exit 128");
    let _daemon = project.roles(BREAKS_GIT).spec("a", "Do it.").daemon();
    reaches(&project, "a", "waiting/backoff");
    project.ok(&["cancel"]);
    reaches(&project, "a", "stopped/cancelled");
    mend_git(&project);
    project.ok(&["resume", "a"]);
    reaches(&project, "a", "complete");
    assert_eq!(project.played("a"), ONE_ITERATION);
}

#[test]
fn cancel_ends_a_filter_that_hangs() {
    let project = project("");
    let filter = project.stage.join("filter");
    write_program(&filter, &format!("#!/bin/sh\nif [ -e \"$STAGE/broken\" ]; then {HANG}; fi\nexec cat\n"));
    project.git(&["config", "filter.slow.clean", &quoted(&filter)]);
    project.write(".gitattributes", "*.txt filter=slow\n").commit("Filter", &[".gitattributes"]);
    let _daemon = project.roles(BREAKS_GIT).spec("a", "Do it.").daemon();
    project.wait_at("hang");
    project.ok(&["cancel", "a"]);
    reaches(&project, "a", "stopped/cancelled");
    soon(&project, "all but the daemon to end", || processes(&project) == 1);
    mend_git(&project);
    project.ok(&["resume", "a"]);
    reaches(&project, "a", "complete");
    assert_eq!(project.played("a"), ONE_ITERATION);
}

#[test]
fn stop_works_while_every_git_call_hangs() {
    let mut project = project("");
    break_git(&mut project, "*", HANG);
    let mut daemon = project.roles(BREAKS_GIT).spec("a", "Do it.").background(&["daemon"]);
    project.wait_at("hang");
    let mut stop = project.background(&["stop"]);
    exits(&project, &mut daemon);
    exits(&project, &mut stop);
    soon(&project, "every process to end", || processes(&project) == 0);
    mend_git(&project);
    project.ok(&["run"]);
    assert_eq!(project.played("a"), ONE_ITERATION);
}

#[test]
fn a_git_call_that_hangs_needs_a_person_once_and_start_tries_again() {
    let mut project = project("");
    break_git(&mut project, "*update-ref*", HANG);
    let _daemon = project.roles(BREAKS_GIT).spec("a", "Do it.").daemon();
    reaches(&project, "a", "stopped/stuck");
    assert_has(&project.status("a")["hint"].to_string(), "git update-ref");
    mend_git(&project);
    project.ok(&["start", "a"]);
    reaches(&project, "a", "complete");
    assert_eq!((told(&project).len(), project.played("a").as_str()), (1, ONE_ITERATION));
}

#[test]
fn cancel_ends_a_turn_while_many_other_loops_hang() {
    let mut project = project("");
    break_git(
        &mut project,
        "*--git-dir*",
        r#"echo >> "$STAGE/hung"; while [ -d "$STAGE" ]; do sleep 1; done"#,
    );
    let daemon = project.roles("planner() { hold planning; }").spec("a", "Do it.").daemon();
    project.wait_at("planning");
    fs::write(project.stage.join("broken"), "").unwrap();
    (0..9).for_each(|number| _ = project.spec(&format!("other-{number}"), "Do it."));
    soon(&project, "eight calls to hang", || {
        fs::read(project.stage.join("hung")).is_ok_and(|it| it.len() >= 8)
    });
    project.ok(&["cancel", "a"]);
    reaches(&project, "a", "stopped/cancelled");
    stops_and_leaves_nothing(&project, daemon);
}

#[test]
fn stop_works_while_the_daemon_waits_for_a_lock() {
    let project = project("");
    let daemon = project.roles("implementer() { work; tick; hold done; }").spec("a", "Do it.").daemon();
    project.wait_at("done");
    let locks = fs::read_dir(project.root.join(".git/superloop/locks")).unwrap().flatten();
    let locks: Vec<_> = locks.map(|entry| fs::File::open(entry.path()).unwrap()).collect();
    locks.iter().for_each(|lock| lock.lock().unwrap());
    project.release("done");
    let exit = format!("{}/exit.json", project.turns("a", "implementer")[0]);
    soon(&project, "the turn to end", || project.exists(&exit));
    stops_and_leaves_nothing(&project, daemon);
    drop(locks);
    project.ok(&["run"]);
    assert_eq!(project.played("a"), ONE_ITERATION);
}

/// An implementer that has done its work and is about to exit, and the folder of its turn.
fn about_to_end(machine: &str) -> (Project, Daemon, String) {
    let project = project(machine);
    let daemon = project.roles("implementer() { work; tick; hold done; }").spec("a", "Do it.").daemon();
    project.wait_at("done");
    let turn = project.turns("a", "implementer").remove(0);
    (project, daemon, turn)
}

#[test]
fn a_keeper_that_cannot_write_its_exit_can_be_cancelled_and_stopped_and_loses_no_turn() {
    let (project, daemon, turn) = about_to_end("");
    let obstacle = project.root.join(turn).join(".exit.json.tmp");
    fs::create_dir(&obstacle).unwrap();
    project.release("done");
    reaches(&project, "a", "waiting/backoff");
    project.ok(&["cancel", "a"]);
    reaches(&project, "a", "stopped/cancelled");
    stops_and_leaves_nothing(&project, daemon);
    assert_eq!(project.state("a"), "stopped/cancelled");
    fs::remove_dir(obstacle).unwrap();
    project.ok(&["resume", "a"]);
    project.ok(&["run"]);
    assert_eq!(project.played("a"), ONE_ITERATION);
}

#[test]
fn a_keeper_that_can_write_nothing_says_so_and_can_be_stopped_and_loses_no_turn() {
    let (project, daemon, turn) = about_to_end("rescan_seconds = 1");
    let started: Value = serde_json::from_str(&project.read(&format!("{turn}/started"))).unwrap();
    let keeper = Pid::from_raw(started["pid"].as_i64().unwrap() as i32).unwrap();
    prlimit(Some(keeper), Resource::Fsize, Rlimit { current: Some(0), maximum: Some(0) }).unwrap();
    project.release("done");
    reaches(&project, "a", "waiting/backoff");
    assert_has(&project.status("a")["hint"].to_string(), "exit.json cannot be written");
    stops_and_leaves_nothing(&project, daemon);
    project.ok(&["run"]);
    assert_eq!(project.played("a"), ONE_ITERATION);
}
