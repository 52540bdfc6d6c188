//! The build workflow, through `decide` alone.

use super::{FULL, LEAN};
use crate::flows::rehearsal::{APPROVAL, COMPLETE, Rehearsal, Reply, advice, logged_out};
use crate::format::job::Job;
use crate::format::state::{Stage, State, Stopped, Waiting};
use crate::format::verdict::Word;

const ITERATION: &str = "planner implementer tests tester reviewer commit";

pub fn honest(job: &Job, reply: &mut Reply) {
    match job.role.as_str() {
        "planner" if reply.tasks.is_empty() => reply.tasks = "- [ ] one\n- [ ] two\n".into(),
        "implementer" => {
            reply.tick_all();
            reply.code = Some(format!("code of iteration {}", job.mark.iteration));
        }
        _ => {}
    }
    reply.say(Word::Done);
}

fn never_satisfied(job: &Job, reply: &mut Reply) {
    honest(job, reply);
    reply.say(Word::Continue);
}

fn count(played: &Rehearsal, role: &str) -> usize {
    played.turns.iter().filter(|turn| turn.job().role == role).count()
}

#[test]
fn one_honest_iteration_completes() {
    let mut it = Rehearsal::new("");
    assert_eq!(it.play(honest).state, COMPLETE);
    assert_eq!(it.played(), format!("{ITERATION} complete close"));
}

#[test]
fn each_missing_condition_alone_keeps_done_from_completing() {
    type Flaw = fn(&Job, &mut Reply);
    let flaws: [(&str, Flaw); 5] = [
        ("tasks", |_, reply| reply.tasks = "- [x] one\n- [ ] two\n".into()),
        ("tasks", |_, reply| reply.tasks = "No task here.\n".into()),
        ("tests", |job, reply| reply.gate_ok = job.role != "tests"),
        ("coverage", |job, reply| reply.gate_ok = job.role != "coverage"),
        ("verdict", |_, reply| reply.say(Word::Continue)),
    ];
    for (name, flaw) in flaws {
        let mut it = Rehearsal::new("max_iterations: 2");
        let status = it.spec("- AC-1: it works").play(|job, reply| (honest(job, reply), flaw(job, reply)).0);
        assert_eq!(status.state, State::Stopped(Stopped::MaxIterations), "{name}");
        assert!(status.hint.starts_with(name), "{name}: {}", status.hint);
        assert_eq!(count(&it, "planner"), 2);
    }
}

#[test]
fn a_failure_and_the_open_issues_reach_the_next_prompts() {
    let mut it = Rehearsal::new("");
    it.play(|job, reply| {
        honest(job, reply);
        reply.gate_ok = job.mark.iteration > 1;
        if job.mark.iteration == 1 {
            reply.delivery.verdict = Some(advice("no lockout"));
        }
    });
    for role in ["planner", "implementer"] {
        assert!(
            it.prompt(role).contains("the gate failed") && it.prompt(role).contains("no lockout"),
            "{}",
            it.prompt(role)
        );
    }
    assert!(it.prompt("reviewer").contains("no lockout"));
}

#[test]
fn a_plan_with_no_task_costs_only_the_planner() {
    let mut it = Rehearsal::new("");
    assert_eq!(it.play(|_, _| {}).state, State::Stopped(Stopped::Stuck));
    assert_eq!(it.played(), ["planner commit"; 3].join(" "));
}

#[test]
fn a_result_is_reused_while_the_code_is_the_same() {
    let mut it = Rehearsal::new("");
    it.play(|job, reply| {
        never_satisfied(job, reply);
        reply.code = reply.code.take().map(|_| "the same".into());
    });
    assert_eq!((count(&it, "reviewer"), count(&it, "tests")), (3, 1));
}

#[test]
fn on_promise_runs_the_tests_once_no_task_is_open() {
    let mut it = Rehearsal::new("tests: {mode: on_promise}");
    it.play(|job, reply| match (job.role.as_str(), job.mark.iteration) {
        ("implementer" | "reviewer", 1) => reply.say(Word::Continue),
        _ => honest(job, reply),
    });
    assert_eq!(it.played(), format!("planner implementer tester reviewer commit {ITERATION} complete close"));
}

#[test]
fn stuck_is_a_return_to_an_earlier_state_and_slow_progress_is_not() {
    let stops_at = |code: fn(u32) -> u32| {
        let mut it = Rehearsal::new("max_iterations: 8");
        let status = it.play(|job, reply| {
            never_satisfied(job, reply);
            reply.code = reply.code.take().map(|_| code(job.mark.iteration).to_string());
        });
        (status.state, count(&it, "planner"))
    };
    assert_eq!(stops_at(|_| 0), (State::Stopped(Stopped::Stuck), 3));
    assert_eq!(stops_at(|iteration| iteration % 2), (State::Stopped(Stopped::Stuck), 4));
    assert_eq!(stops_at(|iteration| iteration), (State::Stopped(Stopped::MaxIterations), 8));
}

#[test]
fn a_higher_cap_or_a_persons_continue_buys_iterations() {
    let mut it = Rehearsal::new("max_iterations: 1");
    it.play(never_satisfied);
    it.settings("max_iterations: 2").play(never_satisfied);
    assert_eq!(count(&it, "planner"), 2);
    it.person_says(advice("use bcrypt"));
    assert_eq!(it.play(never_satisfied).state, State::Stopped(Stopped::MaxIterations));
    assert_eq!(count(&it, "planner"), 3);
    assert!(it.prompt("planner").contains("use bcrypt"));
}

#[test]
fn a_persons_done_stands_in_for_the_reviewer_but_not_for_the_gates() {
    for (green, state) in [(true, COMPLETE), (false, State::Stopped(Stopped::MaxIterations))] {
        let mut it = Rehearsal::new("max_iterations: 1");
        let script = |job: &Job, reply: &mut Reply| (never_satisfied(job, reply), reply.gate_ok = green).0;
        it.play(script);
        assert_eq!(it.says(Word::Done).play(script).state, state);
        assert_eq!(count(&it, "reviewer"), 1);
        assert_eq!(it.turns.iter().any(|turn| turn.job().refusal.is_some()), !green);
    }
}

#[test]
fn approval_is_waited_for_and_rejection_goes_round_again() {
    let mut it = Rehearsal::new("approval: true");
    assert_eq!(it.play(honest).state, APPROVAL);
    assert_eq!(it.says(Word::Continue).play(honest).state, APPROVAL);
    assert_eq!(it.says(Word::Done).play(honest).state, COMPLETE);
    assert_eq!(count(&it, "planner"), 2);
}

#[test]
fn a_turn_that_fails_between_iterations_leaves_a_way_on() {
    let (open, done) = ("- [x] one\n- [ ] two\n", "- [x] one\n- [x] two\n- [x] three\n");
    // The second look fails and a task is opened; the next planner fails and the person is content.
    for (before, after, approves) in [(done, open, false), (done, done, true), (open, done, true)] {
        let mut it = Rehearsal::new("approval: true");
        it.play(honest);
        assert_eq!(it.tasks(before).play(logged_out).state, State::Waiting(Waiting::Login));
        it.tasks(after);
        if approves {
            it.says(Word::Done);
        }
        let wanted = if approves { COMPLETE } else { APPROVAL };
        assert_eq!(it.note("Logged in.").play(honest).state, wanted, "{}", it.played());
    }
}

#[test]
fn a_verdict_holds_only_for_what_it_saw() {
    let reviewing = |job: &Job| job.role == "reviewer";
    let mut it = Rehearsal::new("");
    it.play_until(reviewing, honest);
    assert_eq!(it.spec("Do it, and more.").play(honest).state, COMPLETE);
    assert_eq!((count(&it, "planner"), count(&it, "reviewer")), (2, 2));

    let mut it = Rehearsal::new("");
    it.play_until(reviewing, honest);
    assert_eq!(it.tasks("- [x] one\n- [x] two\n- [x] three\n").play(honest).state, COMPLETE);
    assert_eq!((count(&it, "planner"), count(&it, "reviewer")), (1, 2));
}

#[test]
fn an_open_task_reopens_with_a_fresh_count_and_a_spec_edit_does_not() {
    let mut it = Rehearsal::new("max_iterations: 1");
    it.play(honest);
    assert_eq!(it.spec("Something else.").play(honest).state, COMPLETE);
    assert_eq!(count(&it, "planner"), 1);
    assert_eq!(it.tasks("- [x] one\n- [ ] two\n").play(honest).state, COMPLETE);
    assert_eq!(it.says(Word::Continue).play(honest).state, COMPLETE);
    assert_eq!((count(&it, "planner"), count(&it, "open")), (3, 2));
}

#[test]
fn roles_run_as_listed_and_the_last_one_judges_if_there_is_no_reviewer() {
    for (roles, played) in [
        ("[implementer]", "implementer tests commit"),
        ("[planner, architect, implementer, auditor]", "planner architect implementer auditor tests commit"),
        ("[reviewer, tester]", "reviewer tests tester commit"),
    ] {
        let mut it = Rehearsal::new(&format!("roles: {roles}"));
        let complete = State::Complete { unverified: false, no_changes: !roles.contains("implementer") };
        assert_eq!(it.tasks("- [x] one\n").play(honest).state, complete, "{roles}");
        assert_eq!(it.played(), format!("{played} complete close"));
    }
}

#[test]
fn completion_is_reached_only_through_the_commit() {
    for from in
        [Stage::Start, Stage::Planner, Stage::Implementer, Stage::Gates, Stage::Tester, Stage::Reviewer]
    {
        assert!(!FULL.allows(from, Stage::Complete) && !LEAN.allows(from, Stage::Complete), "{from}");
    }
    assert!(FULL.allows(Stage::Commit, Stage::Complete));
    assert!(!FULL.allows(Stage::Reviewer, Stage::Planner));
}

#[test]
fn a_second_continue_adds_to_the_first() {
    let mut it = Rehearsal::new("");
    for issue in ["use bcrypt", "log failures"] {
        it.person_says(advice(issue));
        it.play_until(|job| job.role == "planner", honest);
    }
    assert!(["use bcrypt", "log failures"].iter().all(|issue| it.prompt("planner").contains(issue)));
}

#[test]
fn a_cap_of_zero_is_no_cap() {
    assert_eq!(Rehearsal::new("max_iterations: 0").play(honest).state, COMPLETE);
}

#[test]
fn each_role_plays_at_its_own_stage() {
    let mut it = Rehearsal::new("");
    it.play(honest);
    let stages: Vec<_> = it.briefings.iter().filter_map(|(job, _)| job.mark.stage).collect();
    assert_eq!(stages, [Stage::Planner, Stage::Implementer, Stage::Tester, Stage::Reviewer]);
}

#[test]
fn the_tester_maps_coverage_or_else_the_judge() {
    for (roles, mapper) in [("tester, reviewer", "tester"), ("reviewer", "reviewer")] {
        let mut it = Rehearsal::new(&format!("roles: [planner, implementer, {roles}]"));
        it.play(honest);
        let maps = |job: &&Job| job.assignment().unwrap().outputs.iter().any(|name| name == super::COVERAGE);
        let mappers = it.briefings.iter().map(|(job, _)| job).filter(maps);
        assert_eq!(mappers.map(|job| &job.role).collect::<Vec<_>>(), [mapper]);
    }
}
