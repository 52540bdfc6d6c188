//! What a keeper starts, how, and how often.

use super::*;

#[test]
fn an_agent_runs_in_its_workspace_with_its_variables() {
    let turn = Turn::agent("").with("commands", json!([["./agent.sh", "two words"]]));
    let turn = turn.with("env", json!({"ROLE": "planner", "SUPERLOOP_TURN": "not this"}));
    turn.write_program("agent.sh", "#!/bin/sh\necho \"$1 $ROLE $SUPERLOOP_TURN\"; touch here\n");
    let exit = turn.run();
    let said = format!("two words planner {}", turn.request["id"].as_str().unwrap());
    assert_eq!((&exit["end"], codes(&exit)), (&json!("finished"), vec![0]));
    assert_eq!(exit["reading"]["message"].as_str().unwrap().trim(), said);
    assert_eq!(turn.log(), said + "\n");
    assert!(turn.work("here").exists());
}

#[test]
fn a_large_prompt_arrives_whole_and_only_when_asked_for() {
    let prompt = "ünïcödé and more\n".repeat(20_000);
    for (asked, expected) in [(true, prompt.as_str()), (false, "")] {
        let turn = Turn::agent("cat > got").with("prompt_on_stdin", json!(asked));
        fs::write(turn.file("prompt.md"), &prompt).unwrap();
        turn.run();
        assert!(fs::read_to_string(turn.work("got")).unwrap() == expected);
    }
}

#[test]
fn a_turn_runs_once_however_many_keepers_are_spawned() {
    let turn = Turn::agent("echo ran >> count");
    let keepers: Vec<_> = (0..8).map(|_| turn.start()).collect();
    let pids: Vec<_> = keepers.iter().map(|keeper| json!(keeper.id())).collect();
    keepers.into_iter().for_each(|mut keeper| assert!(keeper.wait().unwrap().success()));
    let exit = fs::read(turn.file("exit.json")).unwrap();
    turn.run();
    assert_eq!(fs::read_to_string(turn.work("count")).unwrap(), "ran\n");
    assert_eq!(fs::read(turn.file("exit.json")).unwrap(), exit);
    let started: Value = serde_json::from_slice(&fs::read(turn.file("started")).unwrap()).unwrap();
    assert!(pids.contains(&started["pid"]));
}

#[test]
fn a_turn_that_was_stopped_beforehand_never_starts() {
    let turn = Turn::agent("touch ran");
    fs::write(turn.file("exit.json"), r#"{"end": "stopped"}"#).unwrap();
    assert_eq!(turn.run(), json!({"end": "stopped"}));
    assert!(!turn.file("started").exists() && !turn.work("ran").exists());
}

#[test]
fn a_request_that_cannot_be_read_is_refused_by_name() {
    for (request, reason) in
        [(r#"{"version": 99, "launch": 0}"#, "version 99"), ("{", "request.json cannot be read")]
    {
        let turn = Turn::agent("");
        fs::write(turn.file("request.json"), request).unwrap();
        let exit = turn.run();
        assert!(exit["end"]["unstartable"].as_str().unwrap().contains(reason), "{exit}");
    }
}

#[test]
fn a_command_that_cannot_start_gets_a_plain_reason() {
    for (key, value, reason) in [
        ("commands", json!([["no-such-agent"]]), "`no-such-agent` was not found on the PATH"),
        ("commands", json!([["./missing.sh"]]), "`./missing.sh` was not found"),
        ("commands", json!([["./plain.txt"]]), "is not executable"),
        ("commands", json!([["./crlf.sh"]]), "check its #! line"),
        ("commands", json!([[]]), "the command is empty"),
        ("cwd", json!("/no/such/folder"), "/no/such/folder does not exist"),
    ] {
        let turn = Turn::agent("").with(key, value);
        fs::write(turn.work("plain.txt"), "").unwrap();
        turn.write_program("crlf.sh", "#!/bin/sh\r\n");
        let exit = turn.run();
        assert!(exit["end"]["unstartable"].as_str().unwrap().contains(reason), "{exit}");
        assert!(turn.log().contains(reason));
    }
}

#[test]
fn a_failed_command_is_the_last_unless_the_turn_keeps_going() {
    for (keep_going, expected) in [(false, vec![0, 3]), (true, vec![0, 3, 137, 0])] {
        let turn =
            Turn::gates(&["true", "exit 3", "kill -9 0", "true"]).with("keep_going", json!(keep_going));
        let exit = turn.run();
        assert_eq!(
            (&exit["end"], codes(&exit), &exit["reading"]),
            (&json!("finished"), expected, &Value::Null)
        );
    }
}

#[test]
fn nothing_of_the_daemon_reaches_the_agent() {
    let script =
        format!("ls /proc/$$/fd; grep '^Sig[BI]' /proc/self/status; env; echo ready; {AWAIT_RELEASE}");
    let turn = Turn::agent(&script);
    let mut daemon = Command::new("sh");
    daemon.args(["-c", r#"trap '' HUP INT QUIT USR1; exec "$@" 7>&1"#, "sh", BINARY]);
    daemon.envs(["NOTIFY_SOCKET", "WATCHDOG_USEC", "GIT_DIR", "GIT_INDEX_FILE"].map(|name| (name, "leaked")));
    let mut keeper = turn.keeper(daemon).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();

    // Both streams close while the turn runs, and not before it has started.
    keeper.stderr.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
    assert!(turn.file("started").exists());
    keeper.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
    let pid = Pid::from_child(&keeper);
    assert_eq!(rustix::process::getsid(Some(pid)).unwrap(), pid);

    turn.wait_for_log("ready");
    let log = turn.log();
    assert!(log.starts_with("0\n1\n2\nSigBlk") && !log.contains("=leaked"), "{}", &log[..60]);
    for mask in log.lines().filter(|line| line.starts_with("Sig")) {
        // The C library keeps two signals above the classic ones to itself.
        assert_eq!(u64::from_str_radix(&mask[8..], 16).unwrap() & 0x7fff_ffff, 0, "{mask}");
    }
    turn.release();
    assert_eq!(turn.finish(keeper)["end"], "finished");
}

#[test]
fn a_turn_outlives_its_binary() {
    let turn = Turn::gates(&[&format!("echo $((6 * 7)); {AWAIT_RELEASE}"), "true"]);
    assert!(Command::new("cp").arg(BINARY).arg(turn.work("copy")).status().unwrap().success());
    let keeper = turn.keeper(Command::new(turn.work("copy"))).spawn().unwrap();
    turn.wait_for_log("42");
    fs::remove_file(turn.work("copy")).unwrap();
    turn.release();
    assert_eq!(codes(&turn.finish(keeper)), [0, 0]);
}
