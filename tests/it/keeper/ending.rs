//! How a turn ends, and that no process is left.

use super::*;

/// Leaves one process of every awkward kind, all holding the pipes, and returns once they are in place.
const LITTER: &str = r#"exec 9>family
    sleep 600 &
    nohup sleep 600 >/dev/null 2>&1 &
    (setsid sh -c 'touch a; exec sleep 600' &)
    (setsid env -i sh -c ': > b; exec sleep 600' &)
    (trap '' TERM; touch c; sleep 600) &
    (trap '' TERM; touch d; while :; do (setsid sleep 600 &); sleep 0.05; done) &
    sh -c 'touch e; kill -STOP $$' &
    until [ -e a ] && [ -e b ] && [ -e c ] && [ -e d ] && [ -e e ]; do sleep 0.02; done
    echo littered"#;

#[test]
fn no_process_is_left_after_a_normal_exit() {
    let turn = Turn::agent(LITTER);
    let family = turn.family();
    let keeper = turn.start();
    wait_until("exit.json", || turn.file("exit.json").exists());
    assert!(family.is_gone());
    let exit = turn.finish(keeper);
    assert_eq!((&exit["end"], codes(&exit)), (&json!("finished"), vec![0]));
}

#[test]
fn no_process_is_left_after_a_time_out() {
    let turn = Turn::agent(&format!("{LITTER}; trap '' TERM; sleep 600")).with("timeout_seconds", json!(2));
    let family = turn.family();
    assert_eq!(turn.run()["end"], "timed_out");
    assert!(family.is_gone());
}

#[test]
fn no_process_is_left_after_a_stop() {
    let turn = Turn::agent(&format!("{LITTER}; sleep 600"));
    let family = turn.family();
    let keeper = turn.start();
    turn.wait_for_log("littered");
    assert!(!family.is_gone());
    send(&keeper, Signal::TERM);
    assert_eq!(turn.finish(keeper)["end"], "stopped");
    assert!(family.is_gone());
}

#[test]
fn a_process_that_keeps_changing_its_pid_is_caught() {
    let turn = Turn::agent("exec 9>family; trap '' TERM; sh hop");
    fs::write(turn.work("hop"), "sh hop &").unwrap();
    let family = turn.family();
    assert_eq!(turn.run()["end"], "finished");
    assert!(family.is_gone());
}

#[test]
fn every_stop_signal_lets_the_command_tidy_up_and_starts_no_other() {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let first = "trap 'echo tidied; exit 0' TERM; echo $((6 * 7)); while :; do sleep 0.05; done";
        let turn = Turn::gates(&[first, "true"]).with("keep_going", json!(true));
        let keeper = turn.start();
        turn.wait_for_log("42");
        send(&keeper, signal);
        let exit = turn.finish(keeper);
        assert_eq!((&exit["end"], codes(&exit)), (&json!("stopped"), vec![0]));
        assert!(exit["runs"][0]["tail"].as_str().unwrap().contains("tidied\n"));
    }
}

#[test]
fn silence_ends_a_turn_and_output_postpones_that() {
    let turn = Turn::agent("for n in $(seq 20); do printf .; sleep 0.2; done; echo said; sleep 600");
    let exit = turn.with("silence_seconds", json!(3)).run();
    assert_eq!((&exit["end"], codes(&exit)), (&json!("silent"), vec![143]));
    assert!(exit["runs"][0]["tail"].as_str().unwrap().ends_with("said\n"));
}

#[test]
fn the_longest_limits_are_no_limits() {
    let turn = Turn::agent("sleep 0.1").with("timeout_seconds", json!(u64::MAX));
    assert_eq!(turn.with("silence_seconds", json!(u64::MAX)).run()["end"], "finished");
}

#[test]
fn a_server_lives_until_the_last_command_ends() {
    let server =
        "exec 9>family; (until [ -e ask ]; do sleep 0.02; done; echo serving; touch answer; sleep 600) &";
    let turn = Turn::gates(&[server, "touch ask; until [ -e answer ]; do sleep 0.02; done"]);
    let family = turn.family();
    assert_eq!(codes(&turn.run()), [0, 0]);
    assert!(family.is_gone());
}

#[test]
fn an_agent_that_gives_its_result_and_hangs_has_finished() {
    for is_stopped in [false, true] {
        let turn =
            Turn::agent(&format!("exec 9>family; {SAY_RESULT}; sleep 600")).with("dialect", json!("claude"));
        let family = turn.family();
        let keeper = turn.start();
        turn.wait_for_log("all done");
        if is_stopped {
            send(&keeper, Signal::TERM);
        }
        let exit = turn.finish(keeper);
        assert_eq!((&exit["end"], codes(&exit)), (&json!("finished"), vec![0]));
        assert_eq!(
            (&exit["reading"]["message"], &exit["reading"]["failure"]),
            (&json!("all done"), &Value::Null)
        );
        assert!(family.is_gone());
    }
}

#[test]
fn deleting_the_folder_ends_the_turn_and_spares_a_namesake() {
    let turn = Turn::agent("exec 9>family; echo ready; sleep 600");
    let family = turn.family();
    let mut keeper = turn.start();
    turn.wait_for_log("ready");
    fs::remove_dir_all(turn.file("")).unwrap();
    fs::create_dir(turn.file("")).unwrap();
    wait_until("the keeper ends", || keeper.try_wait().unwrap().is_some());
    assert!(family.is_gone());
    assert_eq!(fs::read_dir(turn.file("")).unwrap().count(), 0);
}
