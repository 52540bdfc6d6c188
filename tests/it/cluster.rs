//! Turns through a launcher. Here it is a script that starts the far side on this machine.
#![cfg(target_os = "linux")]

mod slurm;

use std::fs;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{BINARY, Project, TEST_COMMAND, assert_has, write_program};

/// The far side has a home of its own.
const DIRECT: &str = r#"exec "$@""#;

/// `script` ends the launcher, which gets the far side's command as its arguments.
fn launched(script: &str) -> Project {
    let project = Project::new();
    let launcher = project.stage.join("launch.sh");
    write_program(&launcher, &format!("#!/bin/sh\nexport HOME=\"$STAGE/node\"\n{script}\n"));
    let terms = format!("command = [{launcher:?}]\nprogram = {BINARY:?}\nheartbeat_timeout_seconds = 60");
    project.write("superloop.toml", &format!("settle_ms = 20\nquiet_seconds = 0\n[launcher]\n{terms}\n"));
    project
}

fn exit_of(project: &Project, id: &str, role: &str, attempt: usize) -> Value {
    serde_json::from_str(&project.read(&format!("{}/exit.json", project.turns(id, role)[attempt]))).unwrap()
}

fn on_stage(project: &Project, name: &str) -> String {
    String::from_utf8_lossy(&fs::read(project.stage.join(name)).unwrap_or_default()).into_owned()
}

fn is_running(pid: i32) -> bool {
    fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| !line.is_empty())
}

fn signal(pid: impl ToString, signal: Signal) {
    kill_process(Pid::from_raw(pid.to_string().trim().parse().unwrap()).unwrap(), signal).unwrap();
}

#[test]
fn code_desk_and_logs_travel_and_secrets_do_not() {
    let mut project = launched(r#"echo Welcome; tee -a "$STAGE/sent" | env -u API_KEY "$@""#);
    project.env.push(("API_KEY".into(), "secret-of-the-daemon".into()));
    project.write(".gitignore", ".env\ndeps\n").write("old", "").write(".env", "secret-of-the-checkout");
    project.commit("More", &[".gitignore", "old"]);
    let gates = [TEST_COMMAND, "test -e deps -a ! -e .env -a -x tool -a -L link -a ! -e old"];
    project.config(json!({ "copy": [".env"], "setup": ["touch deps; echo again >> counted"], "tests": { "commands": gates } }));
    write_program(
        &project.root.join("mine.sh"),
        "#!/bin/sh\necho \"$0\" > \"$STAGE/program\"\nexec \"$STAGE/agent.sh\"\n",
    );
    project.replace(".superloop/config.json", project.agent().to_str().unwrap(), "./mine.sh");
    project.roles(
        r#"implementer() {
            grep -qF "$DESK" && grep -qF "$DESK" "$PROMPT" && git log --format=%s | grep -qx Begin || exit 1
            printf '\0\377' > tool; chmod +x tool; ln -s tool link; rm old; echo "at work in $PWD"; hold live; work; tick
        }"#,
    );
    let _daemon = project.daemon();
    project.spec("a", "Do it.").wait_at("live");
    let log = format!("{}/output.log", project.turns("a", "implementer")[0]);
    project.wait("the live log", || {
        project.read(&log).contains(&format!("at work in {}/node", project.stage.display()))
    });
    project.release("live");
    project.wait_for("a", "complete");

    assert_eq!(project.played("a"), "planner implementer tester reviewer");
    assert_eq!(
        project.git(&["diff", "--name-status", "--no-renames", "main", "superloop/a"]),
        "A\ta.txt\nA\tlink\nD\told\nA\ttool"
    );
    assert!(project.events("a", "scope_violation").is_empty());
    assert!(!project.log().contains("prompt.md"), "{}", project.log());
    assert!(Path::new(&on_stage(&project, "program")).starts_with(project.stage.join("node")));
    let sent = on_stage(&project, "sent");
    assert!(sent.contains("Do it.") && !sent.contains("secret-of"));
    let left =
        project.program("find").arg(project.stage.join("node")).args(["-name", "turn-*"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&left.stdout), "");
}

#[test]
fn objects_are_sent_once_and_a_shallow_clone_works() {
    let project = launched(r#"tee -a "$STAGE/sent" | "$@""#);
    let mut random = fastrand::Rng::with_seed(1);
    fs::write(project.root.join("large"), (0..1 << 20).map(|_| random.u8(..)).collect::<Vec<_>>()).unwrap();
    project.commit("Large", &["large"]);
    let first = project.git(&["rev-parse", "HEAD~"]);
    fs::remove_file(project.root.join(format!(".git/objects/{}/{}", &first[..2], &first[2..]))).unwrap();
    project.write(".git/shallow", &format!("{}\n", project.git(&["rev-parse", "HEAD"])));
    project.roles("implementer() { git log && work && tick; }").spec("a", "Do it.").ok(&["run"]);
    assert_eq!(fs::metadata(project.stage.join("sent")).unwrap().len() >> 20, 1);
}

#[test]
fn what_comes_back_is_held_to_its_role_and_a_hand_edit_meanwhile_stays() {
    let project = launched(DIRECT);
    project.roles(
        r#"planner() { plan; echo stray > stray.txt; }
           implementer() { hold edit; echo agent > README.md; work; tick; }"#,
    );
    let _daemon = project.daemon();
    project.spec("a", "Do it.").wait_at("edit");
    let worktree = project.status("a")["workspace"].as_str().unwrap().to_owned();
    for name in ["mine.txt", "README.md"] {
        fs::write(Path::new(&worktree).join(name), "person").unwrap();
    }
    project.release("edit");
    project.wait_for("a", "complete");
    assert_eq!(project.git(&["ls-tree", "--name-only", "superloop/a"]), "README.md\na.txt\nmine.txt");
    assert_eq!(project.events("a", "scope_violation").len(), 1);
    let displaced = project.git(&["for-each-ref", "--format=%(refname)", "refs/superloop/a/displaced"]);
    assert_eq!(project.git(&["show", &format!("{displaced}:README.md")]), "person");
}

#[test]
fn children_that_come_back_together_keep_each_others_work() {
    let project = launched(DIRECT);
    let ids = ["p", "q", "r", "s"];
    let children = ids.map(|id| json!({ "id": id, "prompt": "Write a file." }));
    let request = json!({ "waves": [{ "id": "w", "children": children }] });
    let roles = json!({ "planner": { "enabled": false } });
    let delegation =
        json!({ "enabled": true, "dispatch_mode": "parallel", "max_children": 4, "roles": roles });
    project
        .replace("superloop.toml", "[launcher]", "slots = 4\n[launcher]")
        .config(json!({ "delegation": delegation }));
    project
        .roles(r#"child() { touch "$SUPERLOOP_AGENT" "$STAGE/at-$SUPERLOOP_AGENT"; hold all; echo Done.; }"#);
    project.write(".superloop/loops/a/delegation/requests/implementer.json", &request.to_string());
    let _daemon = project.spec("a", "Do it.").daemon();
    ids.iter().for_each(|id| project.wait_at(id));
    project.release("all");
    project.wait_for("a", "complete");
    assert_eq!(project.git(&["ls-tree", "--name-only", "superloop/a"]), "README.md\na.txt\np\nq\nr\ns");
}

#[test]
fn a_killed_daemon_loses_nothing_and_a_stopped_turn_keeps_its_work() {
    let project = launched(DIRECT);
    project.roles("planner() { hold plan; plan; }; implementer() { once first && { echo kept > early; hold work; }; work; tick; }");
    let daemon = project.daemon();
    project.spec("a", "Do it.").wait_at("plan");
    daemon.end_with(Signal::KILL);
    project.release("plan");
    let daemon = project.daemon();
    project.wait_at("work");
    assert!(daemon.end_with(Signal::TERM));
    project.ok(&["run"]);
    assert_eq!(project.played("a"), "planner implementer implementer tester reviewer");
    assert_eq!(project.git(&["show", "superloop/a:early"]), "kept");
}

#[test]
fn a_silent_node_loses_its_turn_and_its_late_result_is_refused() {
    // In a session of its own, the far side is out of the keeper's reach, as on another machine.
    let project = launched(r#"exec setsid --fork --wait "$@""#);
    project.replace("superloop.toml", "seconds = 60", "seconds = 3");
    project.roles(r#"implementer() { once first && { echo $PPID > "$STAGE/far"; echo late > late; hold first; }; work; tick; }"#);
    let _daemon = project.daemon();
    project.spec("a", "Do it.").wait_at("first");
    let far = on_stage(&project, "far");
    signal(&far, Signal::STOP);
    project.release("first");
    project.wait("the loss", || project.turns("a", "implementer").len() > 1);
    signal(&far, Signal::CONT);
    project.wait("the far side to end", || !is_running(far.trim().parse().unwrap()));
    project.wait_for("a", "complete");
    assert_eq!(exit_of(&project, "a", "implementer", 0)["end"], "lost");
    assert_eq!(project.git(&["ls-tree", "--name-only", "superloop/a"]), "README.md\na.txt");
}

#[test]
fn the_far_side_ends_its_processes_when_heartbeats_stop_or_its_input_closes() {
    for cut in [Signal::STOP, Signal::KILL] {
        let project = launched(DIRECT);
        project.replace(
            "superloop.toml",
            "seconds = 60",
            if cut == Signal::STOP { "seconds = 3" } else { "seconds = 600" },
        );
        project.roles("planner() { hold plan; }");
        let daemon = project.daemon();
        project.spec("a", "Do it.").wait_at("plan");
        daemon.end_with(Signal::KILL);
        let started = project.read(&format!("{}/started", project.turns("a", "planner")[0]));
        let keeper = &serde_json::from_str::<Value>(&started).unwrap()["pid"];
        signal(keeper, cut);
        project.wait("the agent to end", || !is_running(project.calls()[0].pid));
        if cut == Signal::STOP {
            signal(keeper, Signal::CONT);
        }
    }
}

#[test]
fn a_launcher_that_exits_well_with_half_a_stream_has_lost_the_turn() {
    let cut = r#"case $SUPERLOOP_TURN in a-0002-*) "$@" | sed -u '/{"files"/q'; exit 0 ;; esac; exec "$@""#;
    let project = launched(cut);
    project
        .roles("implementer() { once first && echo half > half; work; tick; }")
        .spec("a", "Do it.")
        .ok(&["run"]);
    assert_eq!(exit_of(&project, "a", "implementer", 0)["end"], "lost");
    assert_eq!(project.git(&["ls-tree", "--name-only", "superloop/a"]), "README.md\na.txt");
}

#[test]
fn time_in_the_queue_counts_against_no_limit() {
    let project = launched(r#"case $SUPERLOOP_TURN in a-0001-*) sleep 11 ;; esac; exec "$@""#);
    project.replace("superloop.toml", "seconds = 60", "seconds = 10");
    project.config(json!({ "timeouts": { "default": 10 } })).spec("a", "Do it.").ok(&["run"]);
    assert_eq!(exit_of(&project, "a", "planner", 0)["end"], "finished");
}

#[test]
fn a_far_side_that_is_of_no_use_stops_the_loop_with_the_reason() {
    for (script, reason) in [
        ("echo 'superloop-deputy 0.0.1 far'; cat > /dev/null", "far has superloop 0.0.1"),
        ("echo 'no such partition' >&2; exit 1", "no such partition"),
    ] {
        let project = launched(script);
        project.spec("a", "Do it.").superloop(&["run"]);
        assert_eq!(project.state("a"), "stopped/runner_failed");
        assert_has(&project.status("a").to_string(), reason);
    }
}

#[test]
fn a_loop_in_place_is_refused() {
    let project = launched(DIRECT);
    project.config(json!({ "workspace": "in_place" }));
    let _daemon = project.daemon();
    project.spec("a", "Do it.").wait("a refusal", || project.status("a")["state"] == "invalid");
    assert_has(&project.status("a").to_string(), "`in_place`");
    assert_eq!(project.played("a"), "");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_far_side_makes_the_sandbox() {
    let project = launched(DIRECT);
    let sandbox = format!("[sandbox]\nenabled = true\nwritable = [{:?}]\n[launcher]", project.stage);
    project
        .replace("superloop.toml", "[launcher]", &sandbox)
        .config(json!({ "max_iterations": 1, "setup": ["! git config a.b c"] }));
    project.roles("implementer() { git log && ! git config a.b c && ! touch ../beside && work && tick; }");
    project.spec("a", "Do it.").ok(&["run"]);
}
