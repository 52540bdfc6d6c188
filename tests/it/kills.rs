//! The daemon, a keeper or the disk fails at the worst moment, and nothing is lost or paid for twice.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{BINARY, Daemon, Project, assert_has, printed, write_program};

const FOLDER: &str = ".superloop/loops/job";
const ONE_ITERATION: &str = "planner implementer tester reviewer";
const RESUMED: &str = "planner implementer implementer tester reviewer";

/// The first implementer does half of its work, starts a process in a session of its own, and waits.
const HALF_WAY: &str = r#"
implementer() {
    if once first; then
        echo half > half.txt
        setsid sh -c 'echo $$ > "$STAGE/leftover"; while [ -d "$STAGE" ]; do sleep 0.1; done' &
        until [ -s "$STAGE/leftover" ]; do sleep 0.02; done
        hold half
    elif grep -qa SUPERLOOP_TURN "/proc/$(cat "$STAGE/leftover")/environ"; then
        touch "$STAGE/overlapped"
    fi
    work; tick
}"#;

/// A loop whose implementer is in the middle of its turn.
fn half_way() -> (Project, Daemon) {
    let project = Project::new();
    project.roles(HALF_WAY).spec("job", "Do the work.\n");
    let daemon = project.daemon();
    project.wait_at("half");
    (project, daemon)
}

/// The processes that have this project's environment.
fn processes(project: &Project) -> Vec<String> {
    let mark = [b"STAGE=", project.stage.as_os_str().as_bytes()].concat();
    let of_project = |entry: fs::DirEntry| {
        let environment = fs::read(entry.path().join("environ")).ok()?;
        environment
            .split(|byte| *byte == 0)
            .any(|variable| variable == mark)
            .then(|| entry.file_name().into_string().ok())?
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(of_project).collect()
}

fn started_file(project: &Project) -> String {
    format!("{}/started", project.turns("job", "implementer")[0])
}

/// Gives its `started`.
fn kill_keeper(project: &Project) -> Value {
    let started: Value = serde_json::from_str(&project.read(&started_file(project))).unwrap();
    assert!(processes(project).contains(&started["pid"].to_string()));
    kill_process(Pid::from_raw(started["pid"].as_i64().unwrap() as i32).unwrap(), Signal::KILL).unwrap();
    started
}

#[track_caller]
fn assert_completes(project: &Project, daemon: Daemon, played: &str) {
    project.wait_for("job", "complete");
    assert!(daemon.end_with(Signal::TERM), "{}", project.log());
    assert_eq!(project.played("job"), played);
    project.wait("every process to end", || processes(project).is_empty());
}

#[track_caller]
fn assert_resumes(project: &Project, daemon: Daemon) {
    assert_completes(project, daemon, RESUMED);
    assert_eq!(project.git(&["show", "superloop/job:half.txt"]), "half");
    assert!(!project.stage.join("overlapped").exists(), "a leftover ran beside the next turn");
    let prompts = project.prompts("job", "implementer");
    assert!(!prompts[0].contains("interrupted"));
    assert_has(&prompts[1], "interrupted");
}

fn many_iterations(iterations: usize) -> Project {
    let project = Project::new();
    project.config(json!({ "max_iterations": iterations })).spec("job", "# Count\n\nCount up.\n").roles(&format!(
        r#"
        planner() {{ echo "- [ ] Count $SUPERLOOP_ITERATION" >> "$DESK/tasks/PHASE_1.MD"; }}
        implementer() {{ echo "$SUPERLOOP_ITERATION" >> count.txt; sleep 0.02; work; tick; }}
        tester() {{ echo "out of scope" >> README.md; }}
        reviewer() {{ if [ "$SUPERLOOP_ITERATION" = {iterations} ]; then verdict DONE; else verdict CONTINUE more; fi; }}"#
    ));
    project
}

fn count_results(project: &Project) -> usize {
    let turns = fs::read_dir(project.root.join(FOLDER).join("turns")).into_iter().flatten().flatten();
    turns.filter(|turn| turn.path().join("result.json").exists()).count()
}

fn assert_kills_change_nothing(kills: usize, iterations: usize) {
    let (calm, killed) = (many_iterations(iterations), many_iterations(iterations));
    let played = vec![ONE_ITERATION; iterations].join(" ");
    assert_completes(&calm, calm.daemon(), &played);
    let turns = count_results(&calm);

    let seed = std::env::var("SUPERLOOP_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut rng, mut longest_life, mut moments) = (fastrand::Rng::with_seed(seed), 0.05, BTreeSet::new());
    for kill in 0..kills {
        let (daemon, before) = (killed.background(&["daemon"]), count_results(&killed));
        let death = Instant::now() + Duration::from_secs_f64(rng.f64() * longest_life);
        while Instant::now() < death && count_results(&killed) < before + 2 {
            std::thread::sleep(Duration::from_millis(2));
        }
        assert!(!daemon.end_with(Signal::KILL));
        // Daemons live just long enough, on this machine, to spread the kills over the whole loop.
        let taken = count_results(&killed);
        longest_life =
            (longest_life * if taken * kills <= kill * turns { 1.2 } else { 0.7 }).clamp(0.005, 2.0);
        moments.insert(taken);
    }
    println!("{kills} kills fell in {} of {turns} turns", moments.len());
    assert!(moments.len() >= turns.min(kills) / 4, "the kills missed most of the loop: {moments:?}");

    assert_completes(&killed, killed.daemon(), &played);
    let history = |project: &Project| project.git(&["log", "--format=%T %B", "superloop/job"]);
    assert_eq!(history(&killed), history(&calm));
    let tasks = format!("{FOLDER}/tasks/PHASE_1.MD");
    assert_eq!(killed.read(&tasks), calm.read(&tasks));
    killed.git(&["fsck", "--no-dangling"]);
}

#[test]
fn a_daemon_killed_again_and_again_runs_every_turn_once() {
    assert_kills_change_nothing(30, 2);
}

#[test]
#[ignore = "needs half a minute"]
fn a_daemon_killed_200_times_runs_every_turn_once() {
    assert_kills_change_nothing(200, 6);
}

#[test]
fn a_turn_that_ended_while_the_daemon_was_dead_is_taken_up() {
    let (project, daemon) = half_way();
    daemon.end_with(Signal::KILL);
    project.release("half");
    project.wait("the turn to end", || processes(&project).is_empty());
    assert_completes(&project, project.daemon(), ONE_ITERATION);
}

#[test]
fn a_killed_keepers_leftovers_are_ended_and_its_work_is_kept() {
    let (project, daemon) = half_way();
    kill_keeper(&project);
    assert_resumes(&project, daemon);
}

#[test]
fn a_reused_pid_is_never_signalled() {
    let (project, daemon) = half_way();
    daemon.end_with(Signal::KILL);
    let mut started = kill_keeper(&project);
    let mut stranger = Daemon(Command::new("sleep").arg("600").spawn().unwrap());
    started["pid"] = json!(stranger.0.id());
    // It could have begun in the same tick as the keeper, which a pid that has come round again cannot.
    started["start_time"] = json!(started["start_time"].as_u64().unwrap() - 1);
    project.write(&started_file(&project), &started.to_string());

    project.ok(&["cancel", "job"]);
    let daemon = project.daemon();
    project.wait_for("job", "stopped/cancelled");
    project.ok(&["resume", "job"]);
    assert_resumes(&project, daemon);
    assert_eq!(stranger.0.try_wait().unwrap(), None);
}

#[test]
fn sigusr1_leaves_the_turn_running_for_the_next_daemon() {
    let (project, daemon) = half_way();
    assert!(daemon.end_with(Signal::USR1));
    let daemon = project.daemon();
    assert!(processes(&project).contains(&project.calls()[1].pid.to_string()));
    project.release("half");
    assert_completes(&project, daemon, ONE_ITERATION);
}

#[test]
fn sigterm_and_sigint_stop_the_turn_and_leave_the_loop_resumable() {
    for signal in [Signal::TERM, Signal::INT] {
        let (project, daemon) = half_way();
        assert!(daemon.end_with(signal));
        project.wait("every process to end", || processes(&project).is_empty());
        assert_resumes(&project, project.daemon());
    }
}

#[test]
fn the_binary_can_be_replaced_under_a_running_daemon() {
    let project = Project::new();
    project.roles("planner() { hold planning; plan; }").spec("job", "Do the work.\n");
    let (installed, update) = (project.stage.join("superloop"), project.stage.join("update"));
    assert!(Command::new("cp").arg(BINARY).arg(&installed).status().unwrap().success());
    let mut command = project.program(installed.to_str().unwrap());
    let daemon = Daemon(
        command.arg("daemon").stderr(fs::File::create(project.stage.join("log")).unwrap()).spawn().unwrap(),
    );
    project.wait_at("planning");

    write_program(&update, "#!/bin/sh\nexit 1\n");
    fs::rename(update, installed).unwrap();
    project.release("planning");
    assert_completes(&project, daemon, ONE_ITERATION);
}

#[test]
fn a_torn_last_line_of_the_log_costs_no_other_line() {
    let (project, daemon) = half_way();
    project.wait("the turn to be logged", || project.events("job", "role_start").len() == 2);
    daemon.end_with(Signal::KILL);
    let (log, torn) = (format!("{FOLDER}/events.jsonl"), r#"{"version":1,"timest"#);
    project.write(&log, &(project.read(&log) + torn)).release("half");

    assert_completes(&project, project.daemon(), ONE_ITERATION);
    let log = project.read(&log);
    let unreadable: Vec<_> =
        log.lines().filter(|line| serde_json::from_str::<Value>(line).is_err()).collect();
    assert_eq!(unreadable, [torn]);
    assert_eq!(project.events("job", "role_end").len(), 4);
}

#[test]
fn deleting_every_derived_file_changes_nothing() {
    let (project, daemon) = half_way();
    let restart_without_them = |daemon: Daemon| {
        daemon.end_with(Signal::KILL);
        let before = project.status("job");
        for entry in fs::read_dir(project.root.join(FOLDER)).unwrap().flatten() {
            if !["turns", "tasks", "inbox", "plan.md", "verdict.json"]
                .iter()
                .any(|kept| entry.file_name() == *kept)
            {
                fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path())).unwrap();
            }
        }
        fs::remove_dir_all(project.root.join(".superloop/daemon")).unwrap();
        assert_eq!(project.status("job"), before);
        let daemon = project.daemon();
        project.wait("the derived files", || project.exists(&format!("{FOLDER}/state.json")));
        assert_eq!(project.status("job"), before);
        daemon
    };
    let daemon = restart_without_them(daemon);
    project.release("half");
    project.wait_for("job", "complete");
    assert_completes(&project, restart_without_them(daemon), ONE_ITERATION);
}

#[test]
#[ignore = "needs unshare and user namespaces, to mount a small tmpfs"]
fn a_full_disk_loses_nothing() {
    const INSIDE: &str = "SUPERLOOP_ON_SMALL_DISK";
    if std::env::var_os(INSIDE).is_none() {
        let disk = tempfile::tempdir().unwrap();
        let mount = r#"mount -t tmpfs -o size=8m tmpfs "$TMPDIR" && exec "$@""#;
        let mut again = Command::new("unshare");
        again
            .args(["--user", "--map-root-user", "--mount", "sh", "-c", mount, "sh"])
            .arg(std::env::current_exe().unwrap());
        again
            .args(["--ignored", "--exact", "kills::a_full_disk_loses_nothing"])
            .env("TMPDIR", disk.path())
            .env(INSIDE, "1");
        let output = again.output().unwrap();
        return assert_has(&printed(&output), "ok. 1 passed");
    }
    let project = Project::new();
    project.roles("implementer() { work; tick; hold done; }").spec("job", "Do the work.\n");
    let daemon = project.daemon();
    project.wait_at("done");
    let tasks = format!("{FOLDER}/tasks/PHASE_1.MD");
    project.replace(&tasks, "2. [ ]", "- [x] Mine\n2. [ ]");
    // The keeper's last words have room, so that it is the daemon that meets the full disk.
    daemon.end_with(Signal::KILL);
    project.release("done");
    project.wait("the turn to end", || processes(&project).is_empty());
    project.ok(&["pause", "job"]);

    let ballast = project.stage.join("ballast");
    let mut file = fs::File::create(&ballast).unwrap();
    while file.write_all(&[0; 4096]).is_ok() {}
    // Room comes back a page at a time, so that one write after another is the one to fail.
    let (result, mut pages) = (format!("{}/result.json", project.turns("job", "implementer")[0]), 0);
    while !project.exists(&result) {
        let _attempt = project.background(&["daemon"]);
        std::thread::sleep(Duration::from_millis(300));
        assert_has(&project.read(&tasks), "- [x] Mine");
        file.set_len(file.metadata().unwrap().len() - 4096).unwrap();
        pages += 1;
    }
    assert!(pages > 1, "the disk was not full");
    file.set_len(0).unwrap();
    project.ok(&["resume", "job"]);
    assert_completes(&project, project.daemon(), ONE_ITERATION);
    assert_has(&project.read(&tasks), "1. [x] Write the file\n- [x] Mine\n2. [x]");
}
