use super::*;
use crate::engine::Action;

fn escalated() -> Rehearsal {
    let mut a = steps("", TWO);
    assert_eq!(a.play(harsh).state, ESCALATED);
    a
}

#[test]
fn guidance_buys_one_attempt_by_the_same_rubric() {
    let mut a = escalated();
    assert_eq!(a.person_says(advice("Use a level.")).play(harsh).state, ESCALATED);
    assert_has(&a.prompt("implementer"), "Use a level.");
    assert_eq!(a.note("Sand it.").play(harsh).state, ESCALATED);
    assert_has(&a.prompt("implementer"), "Use a level.");
    assert_has(&a.prompt("implementer"), "Sand it.");
    assert_eq!(
        (a.attempts("meta_judge").as_str(), a.attempts("judge").as_str()),
        ("1.1", "1.1 1.2 1.3 1.4 1.5 1.6")
    );
}

#[test]
fn an_attempt_bought_by_a_note_survives_a_failed_turn() {
    let mut a = escalated();
    a.note("Sand it.").play(|job, reply| {
        if job.role == "implementer" {
            reply.fail(FailureKind::Unknown, None);
        }
    });
    a.pass_seconds(60).play(harsh);
    assert_eq!(a.prompt("implementer").matches("Sand it.").count(), 1);
    assert!(a.attempts("judge").ends_with("1.4 1.5"));
}

#[test]
fn an_unrelated_edit_buys_nothing() {
    let mut a = escalated();
    a.edit_steps("walls", "gables").play(harsh);
    a.spec("Do it well.").play(harsh);
    a.edit_steps("1. [ ] Lay the floor", "# Steps\n1. [ ] Lay  the floor").play(harsh);
    assert_eq!(a.mark(Marker::Start, "").play(harsh).state, ESCALATED);
    assert_eq!(a.attempts("implementer"), "1.1 1.2 1.3 1.4");
}

#[test]
fn a_changed_step_gets_a_new_rubric_and_keeps_its_work() {
    for changed in ["Lay a carpet", "Lay the floor\n   - Of pine"] {
        let mut a = escalated();
        a.edit_steps("Lay the floor", changed).play_until(|job| job.role == "judge", honest);
        assert_has(a.rubrics_judged_by().last().unwrap(), "Secret2");
        assert_has(&a.prompt("implementer"), "The step has been changed");
        assert!(!a.prompt("judge").contains("Pre-existing"));
        assert_has(&format!("{:?}", a.briefings.last().unwrap().1.papers), r#"Patch { from: Oid("base")"#);
        assert_eq!(a.play(honest).state, COMPLETE);
        assert_eq!(a.attempts("judge"), "1.1 1.2 1.3 1.4 1.1 2.1");
        assert_has(&a.published["escalation.md"], "Settled");
    }
}

#[test]
fn a_skipped_step_is_committed_and_its_dependants_are_told() {
    let ways: [fn(&mut Rehearsal) -> &mut Rehearsal; 2] =
        [|a| a.says(Word::Skip), |a| a.edit_steps("[ ]", "[x]")];
    for skip in ways {
        let mut a = escalated();
        let status = skip(&mut a).play(harsh);
        assert_has(&status.hint, "1 step passed, 1 skipped, tests pass");
        assert!(a.played().ends_with(&format!("commit {STEP} complete close")));
        assert_has(&a.prompt("implementer"), "A person skipped it");
    }
}

#[test]
fn abort_stops_the_loop_and_done_passes_the_step() {
    let mut a = escalated();
    assert_eq!(a.says(Word::Abort).play(harsh).state, State::Stopped(Stopped::Cancelled));
    a.snapshot.markers.clear();
    assert_eq!(a.play(harsh).state, ESCALATED);
    assert_eq!(a.says(Word::Done).play(harsh).state, COMPLETE);
    assert_eq!(a.step_states(), ["approved", "passed"]);
}

#[test]
fn a_tick_in_mid_attempt_skips_the_step_once_the_turn_has_ended() {
    let mut a = steps("", TWO);
    a.play_until(|job| job.role == "implementer", honest);
    assert_eq!(a.edit_steps("[ ]", "[x]").decide().action, Action::Nothing);
    a.play(honest);
    assert_eq!(a.played(), format!("meta_judge implementer commit {STEP} complete close"));
    assert_eq!(a.step_states(), ["skipped", "passed"]);
}

#[test]
fn a_note_during_the_last_judge_is_guidance() {
    let mut a = steps("steps: {attempts: 1}", TWO);
    a.play_until(|job| job.role == "tests", harsh);
    a.note("Sand it.").play(harsh);
    assert_eq!(a.attempts("implementer"), "1.1 1.2");
    assert_has(&a.prompt("implementer"), "Sand it.");
}

#[test]
fn continue_overrules_a_judge_at_work() {
    let mut a = steps("", "- [ ] Sweep\n");
    a.play_until(|job| job.role == "judge", honest);
    assert_eq!(a.person_says(advice("Corners too.")).play(honest).state, COMPLETE);
    assert_eq!(a.attempts("implementer"), "1.1 1.2");
}

#[test]
fn a_step_keeps_its_attempts_and_its_pass_when_steps_are_moved_or_reworded() {
    let mut a = escalated();
    assert_eq!(a.tasks("- [ ] Raise the walls\n- [ ] Lay the floor\n").play(honest).state, ESCALATED);
    a.note("Sand it.").play(honest);
    assert_eq!(a.attempts("implementer"), "1.1 1.2 1.3 1.4 2.5 1.1");
    a.edit_steps("walls", "four walls").play(honest);
    assert_eq!(a.step_states(), ["passed", "passed"]);
}

#[test]
fn a_step_that_is_deleted_or_made_to_wait_gives_way() {
    let mut a = escalated();
    assert_eq!(a.tasks("- [ ] Raise the walls\n").play(honest).state, COMPLETE);
    assert!(a.played().ends_with(&format!("commit {STEP} complete close")));
    let mut a = escalated();
    assert_eq!(a.edit_steps("floor", "floor\n   - depends: 2").play(honest).state, COMPLETE);
    assert_eq!(a.attempts("implementer"), "1.1 1.2 1.3 1.4 2.1 1.1");
}

#[test]
fn a_complete_loop_reopens_for_an_unticked_step_or_a_rejection() {
    let mut a = steps("", TWO);
    a.play(honest);
    assert_eq!(a.edit_steps("[x]", "[ ]").play(honest).state, COMPLETE);
    assert_eq!(a.person_says(advice("It leaks.")).play(honest).state, COMPLETE);
    assert_eq!(a.attempts("judge"), "1.1 2.1 1.1 9.1");
    assert_has(&a.prompt("planner"), "It leaks.");
}

#[test]
fn skipping_the_last_step_never_completes_on_red() {
    let mut a = steps("steps: {attempts: 1}", TWO);
    a.play(red);
    let status = a.says(Word::Skip).play(red);
    assert_eq!(status.state, ESCALATED);
    assert_has(&status.hint, "the tests fail, and no step is open");
    assert_eq!(a.note("Mend them.").play_until(|job| job.role == "planner", red).state, State::Running);
    assert_eq!(a.play(honest).state, COMPLETE);
    assert_eq!(a.step_states(), ["passed", "skipped", "passed"]);
}

#[test]
fn approval_comes_after_the_last_step() {
    let mut a = steps("approval: {enabled: true}", TWO);
    assert_eq!(a.play(honest).state, APPROVAL);
    assert_eq!(a.person_says(advice("It leaks.")).play(honest).state, APPROVAL);
    assert_eq!(a.says(Word::Done).play(honest).state, COMPLETE);
}

#[test]
fn no_run_of_hand_edits_leaves_the_chart_or_completes_on_red() {
    for seed in 0..20 {
        let (mut dice, mut a) = (fastrand::Rng::with_seed(seed), steps("steps: {attempts: 2}", TWO));
        std::sync::Arc::make_mut(&mut a.outside.machine).sandbox.enabled = true;
        for edit in 0..12 {
            let role = dice
                .choice(["meta_judge", "implementer", "tests", "judge", "commit", "planner", ""])
                .unwrap();
            let script = dice.choice([honest as fn(&Job, &mut Reply), harsh, red]).unwrap();
            // A step off the chart panics, and so does a loop that never rests.
            let status = a.play_until(|job| job.role == role, script);
            if status.state.is_complete() {
                assert!(a.snapshot.loop_state.gates.values().all(|gate| gate.report.ok), "seed {seed}");
                assert_eq!(a.snapshot.plan.open_tasks().count(), 0, "seed {seed}");
            }
            let text = a.snapshot.plan.files[PHASE].clone();
            let reversed = text.lines().rev().map(|line| format!("{line}\n")).collect::<String>();
            match dice.u8(..10) {
                0 => a.tasks(&text.replacen("[ ]", "[x]", 1)),
                1 => a.tasks(&text.replacen("[x]", "[ ]", 1)),
                2 => a.tasks(&text.replacen("the", "all the", 1)),
                3 => a.tasks(&format!("{text}- [ ] Extra {edit}\n")),
                4 => a.tasks(&reversed),
                5 => a.tasks(
                    text.split_once('\n').map(|(_, rest)| rest).filter(|it| !it.is_empty()).unwrap_or(TWO),
                ),
                6 => a.note("Note."),
                word => a.says([Word::Done, Word::Continue, Word::Skip][word as usize - 7]),
            };
        }
        a.play(honest);
        a.person_says(advice("Finish.")).play(honest);
        assert_eq!(a.decide().status.state, COMPLETE, "seed {seed}: {}", a.played());
    }
}
