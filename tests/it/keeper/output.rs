//! What is kept of a turn's output.

use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

use super::*;

#[test]
fn gates_are_logged_under_their_commands_each_with_its_own_tail() {
    let turn = Turn::gates(&["printf one", "seq 100000 >&2"]);
    let exit = turn.run();
    assert!(turn.log().starts_with("$ printf one\none\n$ seq 100000 >&2\n1\n2\n"));
    assert_eq!(exit["runs"][0]["tail"], "one");
    let tail = exit["runs"][1]["tail"].as_str().unwrap();
    assert!((8000..=8192).contains(&tail.len()) && tail.ends_with("\n100000\n"));
    assert!(tail.lines().all(|line| line.len() >= 5));
}

#[test]
fn the_two_streams_never_share_a_line() {
    let turn = Turn::agent("yes oooooooooo | head -n 50000 & yes eeeeee | head -n 50000 >&2; wait");
    turn.run();
    let log = turn.log();
    assert!(log.lines().all(|line| !(line.contains('o') && line.contains('e'))));
    assert_eq!((log.matches('o').count(), log.matches('e').count()), (500_000, 300_000));
}

#[test]
fn the_log_is_live_even_in_the_middle_of_a_line() {
    let turn = Turn::agent(&format!("printf 'thinking...'; {AWAIT_RELEASE}; printf ' \\377done'"));
    let keeper = turn.start();
    turn.wait_for_log("thinking...");
    turn.release();
    assert_eq!(turn.finish(keeper)["runs"][0]["tail"], "thinking... \u{fffd}done");
}

#[test]
fn a_flood_keeps_its_head_and_tail_in_flat_memory() {
    const FLOOD: usize = 500_000_000;
    let script = format!(
        "echo first; yes $(printf %0999d 0) | head -c {FLOOD}; echo last; touch said; {AWAIT_RELEASE}"
    );
    let turn = Turn::agent(&script);
    let keeper = turn.start();
    wait_until("the flood", || turn.work("said").exists());
    // It is all there while the keeper runs, so also after a SIGKILL.
    turn.wait_for_log("\nlast\n");
    let log = turn.log();
    assert!(log.len() <= 32_000_000 && log.starts_with("first\n") && log.ends_with("\nlast\n"));
    let odd: Vec<_> = log.lines().filter(|line| line.len() != 999).collect();
    let ["first", note, "last"] = odd[..] else { panic!("{odd:?}") };
    let cut: usize = note.split(' ').nth(1).unwrap().parse().unwrap();
    assert_eq!(log.len() - format!("\n{note}\n").len() + cut, FLOOD + "first\nlast\n".len());

    let status = fs::read_to_string(format!("/proc/{}/status", keeper.id())).unwrap();
    let own = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    assert!(own.trim_end_matches("kB").trim().parse::<u32>().unwrap() < 8000, "{own}");
    turn.release();
    assert_eq!(turn.finish(keeper)["end"], "finished");
}

#[test]
fn a_disk_that_takes_nothing_for_a_while_loses_no_turn() {
    let turn = Turn::agent(&format!("echo ready; {AWAIT_RELEASE}; echo the answer"));
    let mut keeper = turn.start();
    turn.wait_for_log("ready");
    let (pid, roomy) = (Some(Pid::from_child(&keeper)), getrlimit(Resource::Fsize));
    prlimit(pid, Resource::Fsize, Rlimit { current: Some(0), ..roomy }).unwrap();
    turn.release();
    wait_until("a first attempt", || turn.file(".exit.json.tmp").exists());
    assert!(keeper.try_wait().unwrap().is_none() && !turn.file("exit.json").exists());
    prlimit(pid, Resource::Fsize, roomy).unwrap();
    let exit = turn.finish(keeper);
    assert_eq!(exit["end"], "finished");
    assert!(exit["reading"]["message"].as_str().unwrap().contains("the answer"));
}

#[test]
fn the_last_message_counts_only_as_a_regular_file() {
    for (script, expected) in [
        ("echo written > desk/last-message.txt", "written"),
        ("echo linked > other; ln -s ../other desk/last-message.txt", "printed"),
        ("rmdir desk; ln -s . desk; echo linked > last-message.txt", "printed"),
        ("mkfifo desk/last-message.txt", "printed"),
        ("mkdir desk/last-message.txt", "printed"),
    ] {
        let exit = Turn::agent(&format!("{script}; echo printed")).run();
        assert_eq!(exit["reading"]["message"].as_str().unwrap().trim(), expected, "{script}");
    }
}
