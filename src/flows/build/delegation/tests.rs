//! Delegation, through `decide` alone.

use serde_json::{Value, json};

use crate::engine::Until;
use crate::engine::snapshot::Marker;
use crate::flows::build::tests::honest;
use crate::flows::rehearsal::{Rehearsal, Reply};
use crate::format::job::{Job, Site};
use crate::format::launch::FailureKind;
use crate::format::state::{State, Stopped, Waiting};
use crate::format::turn::{Ending, Violation};

const FAILED: State = State::Stopped(Stopped::RunnerFailed);

/// `"a b | c"` is two waves.
fn request(waves: &str) -> String {
    let wave = |(ids, number): (&str, u32)| {
        let children = ids.split_whitespace().map(|id| json!({ "id": id, "prompt": format!("Do {id}.") }));
        json!({ "id": format!("w{number}"), "children": children.collect::<Vec<_>>() })
    };
    json!({ "waves": waves.split('|').zip(1..).map(wave).collect::<Vec<_>>() }).to_string()
}

/// Only the implementer delegates.
fn delegating(keys: &str) -> Rehearsal {
    let roles = "roles: {planner: {enabled: false}}";
    Rehearsal::new(&format!("delegation: {{enabled: true, max_children: 4, max_waves: 2, {roles}, {keys}}}"))
}

fn requesting(waves: &str, keys: &str) -> Rehearsal {
    let mut it = delegating(keys);
    it.save("delegation/requests/implementer.json", &request(waves));
    it
}

/// Honest roles, and side calls that do what `script` says for their seat's name.
fn side_calls(mut script: impl FnMut(&str, &mut Reply)) -> impl FnMut(&Job, &mut Reply) {
    move |job, reply| match &job.mark.agent {
        Some(name) => script(name, reply),
        None => honest(job, reply),
    }
}

fn ran(it: &Rehearsal) -> String {
    it.turns.iter().filter_map(|turn| turn.job().mark.agent.as_deref()).collect::<Vec<_>>().join(" ")
}

fn status_file(it: &Rehearsal, role: &str) -> Value {
    serde_json::from_str(&it.published[&format!("delegation/iter-1/{role}/status.json")]).unwrap()
}

fn fates(it: &Rehearsal) -> String {
    let status = status_file(it, "implementer");
    let children = status["children"].as_array().unwrap().iter();
    children.map(|child| child["status"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn children_run_before_their_parent_who_gets_their_reports_and_the_notes() {
    let mut it = requesting("a b", "");
    it.play_until(|job| job.role == "planner", honest);
    let status = it
        .note("Mind the cache.")
        .play(side_calls(|name, reply| reply.delivery.summary = format!("Did {name}.")));
    assert!(status.state.is_complete());
    assert!(it.played().starts_with("planner delegation child child delegation implementer tests"));
    for (role, words) in [
        ("child", ["Do b.", "Did a.", "Mind the cache."]),
        ("implementer", ["Did a.", "Did b.", "Mind the cache."]),
    ] {
        assert!(words.iter().all(|words| it.prompt(role).contains(words)), "{}", it.prompt(role));
    }
    assert!(!it.prompt("reviewer").contains("Did a."));
    assert_eq!(status_file(&it, "implementer")["execution"]["policy_reason"], "all_children_completed");
}

#[test]
fn no_more_children_run_at_once_than_the_settings_allow() {
    for (keys, width) in [
        ("max_parallel: 3", 1),
        ("dispatch_mode: parallel, max_parallel: 2", 2),
        ("dispatch_mode: parallel", 4),
    ] {
        let mut it = requesting("a b c d | e", keys);
        it.play(side_calls(|_, _| {}));
        let children: Vec<_> = it.turns.iter().filter(|turn| turn.job().role == "child").collect();
        let beside = |at| children.iter().filter(|it| it.request.at <= at && at < it.outcome.at).count();
        assert_eq!(children.iter().map(|it| beside(it.request.at)).max(), Some(width), "{keys}");
        assert_eq!((ran(&it).as_str(), beside(children[4].request.at)), ("a b c d adaptation e", 1));
    }
}

#[test]
fn what_lies_beyond_the_limits_is_skipped() {
    let mut it = requesting("a b c d e | f | g", "");
    it.play(side_calls(|_, _| {}));
    assert_eq!(fates(&it), "completed completed completed completed skipped completed skipped");
}

#[test]
fn a_request_pass_is_not_the_roles_turn_and_may_delegate_nothing() {
    for (answer, side_calls_run, reason) in [
        (request("a"), "delegation_request a", "all_children_completed"),
        (r#"{"waves": []}"#.into(), "delegation_request", "empty_request"),
        (request("../a"), "delegation_request", "unreadable_request"),
        ("I would rather not.".into(), "delegation_request", "unreadable_request"),
    ] {
        let mut it = delegating("");
        let status = it.play(side_calls(|_, reply| reply.delivery.summary.clone_from(&answer)));
        assert!(status.state.is_complete());
        assert_eq!(
            (ran(&it).as_str(), &status_file(&it, "implementer")["execution"]["policy_reason"]),
            (side_calls_run, &json!(reason))
        );
        assert_eq!(it.snapshot.loop_state.iteration, 1);
    }
}

#[test]
fn the_iterations_file_beats_the_standing_one_which_beats_the_seed() {
    let spec = format!("Do it.\n\n## Delegation Request Seed\n```json\n{}\n```\n", request("seed"));
    let files = [("iter-1/implementer/request.json", "own"), ("requests/implementer.json", "standing")];
    for (skipped, expected) in
        ["own standing", "standing standing", "seed delegation_request"].iter().enumerate()
    {
        let mut it = delegating("");
        for (path, child) in &files[skipped..] {
            it.save(&format!("delegation/{path}"), &request(child));
        }
        let mut script = side_calls(|_, _| {});
        it.spec(&spec).play(|job, reply| (script(job, reply), reply.gate_ok = job.mark.iteration > 1).0);
        assert_eq!(ran(&it), *expected);
    }
}

#[test]
fn a_broken_request_file_makes_the_loop_invalid_until_it_is_mended() {
    let mut it = requesting("a a", "");
    let status = it.play(honest);
    assert_eq!(status.state, State::Invalid("loops/a/delegation/requests/implementer.json".into()));
    assert!(it.save("delegation/requests/implementer.json", &request("a")).play(honest).state.is_complete());
}

#[test]
fn a_woken_parent_may_stop_queued_children_or_waves() {
    let each = "wake_policy: on_child_complete";
    for (keys, decision, expected) in [
        (each, "{}", "a adaptation b adaptation c adaptation d"),
        (each, "no idea", "a adaptation b adaptation c adaptation d"),
        (each, r#"{"continue_wave": false}"#, "a adaptation d"),
        (each, r#"{"continue_delegation": false}"#, "a adaptation"),
        (each, r#"{"continue_wave": true, "continue_delegation": false}"#, "a adaptation b adaptation c"),
        ("", r#"{"continue_delegation": false}"#, "a b c adaptation"),
        (
            "wake_policy: immediate, dispatch_mode: parallel, max_parallel: 2",
            r#"{"continue_delegation": false}"#,
            "a b adaptation",
        ),
    ] {
        let mut it = requesting("a b c | d", keys);
        assert!(it.play(side_calls(|_, reply| reply.delivery.summary = decision.into())).state.is_complete());
        assert_eq!(ran(&it), expected, "{keys} {decision}");
        let stopped = !expected.ends_with("c adaptation d");
        assert_eq!(status_file(&it, "implementer")["state"] == "stopped", stopped);
    }
}

#[test]
fn retries_back_off_up_to_the_longest_wait_and_then_only_warn() {
    let mut it =
        requesting("a b", "retry_limit: 3, retry_backoff_seconds: 10, retry_backoff_max_seconds: 25");
    let mut script =
        side_calls(|name, reply| reply.ending = if name == "a" { Ending::TimedOut } else { Ending::Done });
    for seconds in [10, 20, 25] {
        let status = it.play(&mut script);
        let due = it.turns.last().unwrap().outcome.at + jiff::SignedDuration::from_secs(seconds);
        assert_eq!((status.state, status.until), (State::Waiting(Waiting::Backoff), Until::Time(due)));
        it.pass_seconds(seconds);
    }
    assert!(it.play(&mut script).state.is_complete());
    assert_eq!((ran(&it).as_str(), fates(&it).as_str()), ("a a a a b", "timed_out completed"));
    assert!(it.prompt("implementer").contains("timed_out after 4 attempts"));
}

#[test]
fn a_backoff_ends_on_time_while_a_sibling_runs() {
    let mut it = requesting("a b", "dispatch_mode: parallel, retry_limit: 1, retry_backoff_seconds: 10");
    let is_b = |job: &Job| job.mark.agent.as_deref() == Some("b");
    it.play_until(is_b, honest);
    let running = it.snapshot.live.pop().unwrap();
    it.play(|_, reply| reply.fail(FailureKind::Unknown, None));
    it.snapshot.live.push(running);
    let status = it.decide().status;
    assert!(status.state == State::Running && matches!(status.until, Until::Time(_)), "{status:?}");
}

#[test]
fn fail_role_stops_the_loop_and_a_new_try_repeats_no_finished_child() {
    let mut it = requesting("a b c", "failure_policy: fail_role");
    let status = it.play(side_calls(|name, reply| {
        if name == "b" {
            reply.fail(FailureKind::Unknown, None)
        }
    }));
    assert!(status.state == FAILED && status.hint.contains("w1/b failed"), "{status:?}");
    assert_eq!(
        (fates(&it).as_str(), it.played().contains("implementer")),
        ("completed failed skipped", false)
    );
    assert!(it.mark(Marker::Start, "").play(side_calls(|_, _| {})).state.is_complete());
    assert_eq!(ran(&it), "a b b c");
    assert_eq!(
        status_file(&it, "implementer")["execution"]["completion_order"],
        json!(["w1/a", "w1/b", "w1/c"])
    );
}

#[test]
fn an_interrupted_child_runs_again_without_using_an_attempt() {
    let (mut it, mut endings) = (requesting("a", ""), vec![Ending::Done, Ending::Lost, Ending::Stopped]);
    it.play(side_calls(|_, reply| reply.ending = endings.pop().unwrap()));
    assert_eq!((ran(&it).as_str(), fates(&it).as_str()), ("a a a", "completed"));
}

#[test]
fn children_are_held_to_the_budget() {
    let mut it = requesting("a b", "");
    it.settings("{budget: {usd: 1}, delegation: {enabled: true, max_children: 2, roles: {planner: {enabled: false}}}}");
    let status = it.play(side_calls(|_, reply| reply.delivery.usage.cost_usd = Some(1.5)));
    assert_eq!((status.state, ran(&it).as_str()), (State::Stopped(Stopped::Budget), "a"));
}

#[test]
fn a_planners_child_only_reads_on_the_planners_runner_and_fails_it_otherwise() {
    let mut it =
        Rehearsal::new("{roles: {planner: {runner: spare}}, delegation: {enabled: true, retry_limit: 2}}");
    let status = it.save("delegation/requests/planner.json", &request("a")).play(side_calls(|_, reply| {
        let (saved_as, restore) = Default::default();
        reply.violation =
            Some(Violation { paths: vec!["x".into()], moved_head: false, undone: true, saved_as, restore });
    }));
    assert_eq!((status.state, it.played().as_str()), (FAILED, "delegation child delegation"));
    let terms = it.turns[1].job().assignment().unwrap();
    assert_eq!(
        (terms.site, terms.cast.runner.as_str(), terms.timeout_seconds),
        (Site::Reading, "spare", Some(300))
    );
    assert_eq!(status_file(&it, "planner")["children"][0]["status"], "policy_violation");
}
