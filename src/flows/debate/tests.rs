//! Debates played through `decide`.

use serde_json::json;

use super::round::verdict_path;
use super::{SYNTHESIS, synthesis};
use crate::engine::snapshot::Marker;
use crate::flows::rehearsal::{Rehearsal, Reply};
use crate::format::job::{Job, Work};
use crate::format::launch::FailureKind;
use crate::format::launch::file::LAST_MESSAGE;
use crate::format::state::{State, Stopped, Waiting};
use crate::format::turn::Ending;
use crate::format::verdict::{Issue, Verdict, Word};

const STOPPED: State = State::Stopped(Stopped::RunnerFailed);

/// `agents` is a list of ids, and `terms` more keys of `debate`.
fn front_matter(agents: &str, terms: &str) -> String {
    let agents: Vec<_> = agents.split(' ').map(|id| json!({ "id": id })).collect();
    format!("workflow: debate\ndebate: {{agents: {}, {terms}}}", json!(agents))
}

fn debate(agents: &str, terms: &str) -> Rehearsal {
    let mut rehearsal = Rehearsal::new(&front_matter(agents, terms));
    rehearsal.snapshot.git_state = None;
    rehearsal
}

/// Such as `a proposal 1`.
fn label(job: &Job) -> String {
    let Some(phase) = job.mark.phase.as_ref().filter(|_| job.assignment().is_some()) else {
        return job.role.clone();
    };
    format!("{} {phase} {}", job.mark.agent.as_ref().unwrap_or(&job.role), job.mark.iteration)
}

fn verdict(word: Word, issues: &[&str]) -> Verdict {
    Verdict { open_issues: issues.iter().copied().map(Issue::plain).collect(), ..Verdict::new(word) }
}

/// Everybody hands in what is asked, and the judge says DONE with these confidences, round by round.
fn honest(confidences: &[f64]) -> impl FnMut(&Job, &mut Reply) {
    move |job, reply| {
        let Work::Agent(assignment) = &job.work else { return };
        reply.delivery.outputs.extend(assignment.outputs.iter().map(|name| (name.clone(), label(job))));
        let round = job.mark.iteration as usize;
        let confidence = confidences.get(round.saturating_sub(1)).or(confidences.last()).copied();
        reply.delivery.verdict =
            Some(Verdict { confidence, ..verdict(Word::Done, &[&format!("issue {round}")]) });
    }
}

/// Converges at once, but `change` has its way with the turns whose label holds `those`.
fn except(those: &str, mut change: impl FnMut(&mut Reply)) -> impl FnMut(&Job, &mut Reply) {
    move |job, reply| {
        honest(&[0.9])(job, reply);
        if label(job).contains(those) {
            change(reply);
        }
    }
}

fn silent(reply: &mut Reply) {
    reply.delivery.outputs.clear();
}

fn asks(reply: &mut Reply) {
    reply.ending = Ending::Asked { question: "How many users?".into() };
}

impl Rehearsal {
    fn calls(&self, those: &str) -> usize {
        self.briefings.iter().filter(|(job, _)| label(job).contains(those)).count()
    }

    fn desk(&self, of: &str) -> Vec<&str> {
        let (_, briefing) = self.briefings.iter().rfind(|(job, _)| label(job) == of).unwrap();
        briefing
            .papers
            .iter()
            .map(|(name, _)| name.as_str())
            .filter(|name| name.starts_with("round"))
            .collect()
    }

    fn overwrite(&mut self, round: u32, verdict: Verdict) -> &mut Self {
        let own = self.snapshot.verdict.take();
        self.person_says(verdict);
        let mut file = std::mem::replace(&mut self.snapshot.verdict, own).unwrap();
        file.stamp.copy = Some(verdict_path(round));
        self.snapshot.verdict_copies.retain(|other| other.stamp.copy != file.stamp.copy);
        self.snapshot.verdict_copies.push(file);
        self
    }
}

#[test]
fn a_round_is_three_phases_side_by_side_and_a_verdict() {
    let mut debate = debate("a b c", "");
    debate.play_until(|job| label(job) == "c critique 1", honest(&[0.9]));
    assert_eq!((debate.turns.len(), debate.snapshot.live.len()), (3, 3));
    let status = debate.play(honest(&[0.9]));

    assert!(status.hint.starts_with("converged in round 1"), "{}", status.hint);
    assert_eq!((debate.calls(""), debate.published.len()), (3 * 3 + 2, 3 + 6 + 3 + 2));
    assert_eq!(debate.published["debate/round-1/critiques/c-on-a.md"], "c critique 1\n");
    assert_eq!(
        debate.desk("a refinement 1"),
        ["round-1/critiques/b-on-a.md", "round-1/critiques/c-on-a.md", "round-1/proposals/a.md"]
    );
}

#[test]
fn the_confidence_decides_whatever_the_word() {
    for (confidence, threshold, outcome) in [
        (0.8, 0.8, "converged"),
        (0.79, 0.8, "out_of_rounds"),
        (0.9, 0.95, "out_of_rounds"),
        (0.0, 0.0, "converged"),
    ] {
        let mut debate =
            debate("a b", &format!("convergence: {{max_rounds: 1, judge_threshold: {threshold}}}"));
        assert!(debate.play(honest(&[confidence])).state.is_complete());
        assert_eq!(debate.detail()["outcome"], outcome);
        assert_eq!(debate.published[&verdict_path(1)].contains("DONE"), outcome == "converged");
    }
}

#[test]
fn open_issues_reach_the_next_round_and_the_last_ones_the_synthesis() {
    let mut debate = debate("a b", "convergence: {max_rounds: 2}");
    debate.play_until(|job| label(job) == "a proposal 2", honest(&[0.3]));
    assert!(debate.prompt("debater").contains("- issue 1"));
    let status = debate.play(honest(&[0.3, 0.5]));

    assert!(status.hint.starts_with("out of rounds after round 2"), "{}", status.hint);
    assert!(debate.published[SYNTHESIS].ends_with("\n- issue 2\n"));
    let series = json!([{ "label": "round 1", "value": 0.3 }, { "label": "round 2", "value": 0.5 }]);
    assert_eq!((&debate.detail()["series"], &debate.detail()["converged"]), (&series, &json!(false)));
}

#[test]
fn a_missing_debater_is_retried_once_skipped_and_back_in_the_next_round() {
    let mut debate = debate("a b c", "");
    debate.play(|job, reply| {
        honest(&[0.1, 0.9])(job, reply);
        if label(job) == "c proposal 1" {
            silent(reply);
        }
    });
    let calls =
        ["c proposal 1", "c critique 1", "c refinement 1", "c refinement 2"].map(|it| debate.calls(it));
    assert_eq!(calls, [2, 0, 0, 1]);
    assert!(!debate.published.contains_key("debate/round-1/critiques/a-on-c.md"));
}

#[test]
fn a_second_try_is_asked_only_for_the_critiques_that_are_missing() {
    let mut debate = debate("a b c", "");
    debate.play(except("a critique", |reply| drop(reply.delivery.outputs.remove("critiques/c.md"))));
    let (again, _) = debate.briefings.iter().rfind(|(job, _)| label(job) == "a critique 1").unwrap();
    assert_eq!(again.assignment().unwrap().outputs, ["critiques/c.md"]);
    assert_eq!(debate.desk("c refinement 1"), ["round-1/critiques/b-on-c.md", "round-1/proposals/c.md"]);
    assert!(debate.prompt("judge").contains("the critique of `a`"));
}

#[test]
fn one_voice_or_a_failing_judge_stops_the_loop_until_a_person_releases_it() {
    let crashes = |reply: &mut Reply| reply.fail(FailureKind::Unknown, None);
    type Fault = fn(&mut Reply);
    let cases: [(&str, Fault, &str); 6] = [
        ("b proposal", silent, "fewer than two voices"),
        ("b refinement", crashes, "fewer than two voices"),
        ("judge verdict", crashes, "judge failed twice"),
        (
            "judge verdict",
            |reply| reply.ending = Ending::Unreadable { reason: "no".into() },
            "judge failed twice",
        ),
        ("judge verdict", |reply| reply.delivery.defaulted = true, "judge failed twice"),
        ("judge synthesis", silent, "judge failed twice"),
    ];
    for (who, fault, words) in cases {
        let mut debate = debate("a b", "");
        let status = debate.play(except(who, fault));
        assert_eq!((status.state, debate.calls(who)), (STOPPED, 2), "{who}");
        assert!(status.hint.contains(words), "{}", status.hint);
        assert!(debate.mark(Marker::Start, "").play(honest(&[0.9])).state.is_complete());
        assert_eq!(debate.calls(""), 8 + 2, "{who}");
    }
}

#[test]
fn a_usage_limit_is_no_miss() {
    let mut debate = debate("a b", "");
    for _ in 0..3 {
        let status = debate.play(except("b proposal", |reply| reply.fail(FailureKind::UsageLimit, None)));
        assert_eq!(status.state, State::Waiting(Waiting::UsageLimit));
        debate.pass_seconds(600);
    }
    assert!(debate.play(honest(&[0.9])).state.is_complete());
}

#[test]
fn debaters_ask_in_turn_up_to_the_cap_and_everybody_gets_the_answers() {
    let mut debate = debate("a b", "clarifications: {enabled: true, max_iterations_per_agent: 2}");
    for answer in ["A thousand.", "Still a thousand."] {
        assert_eq!(debate.play(except("a clarify", asks)).state, State::Waiting(Waiting::Question));
        assert_eq!(debate.calls("b "), 0);
        debate.note(answer);
    }
    debate.play_until(|job| label(job) == "b clarify 0", except("a clarify", asks));
    assert!(!debate.prompt("debater").contains("thousand"));
    assert!(debate.play(honest(&[0.9])).state.is_complete());

    assert_eq!((debate.calls("a clarify"), debate.calls("b clarify")), (2, 1));
    for prompt in ["debater", "judge"].map(|role| debate.prompt(role)) {
        assert!(
            ["> How many users?", "> A thousand.", "> Still a thousand."]
                .iter()
                .all(|it| prompt.contains(it))
        );
    }
}

#[test]
fn a_note_reaches_those_who_start_beside_the_turn_that_took_it() {
    let mut debate = debate("a b", "");
    debate.note("No new database.").play_until(|job| label(job) == "b proposal 1", honest(&[0.9]));
    assert_eq!(debate.prompt("debater").matches("No new database.").count(), 1);
}

#[test]
fn a_persons_done_ends_the_rounds_and_keeps_the_judges_dissent() {
    let mut debate = debate("a b", "");
    debate.play_until(|job| label(job) == "b proposal 2", honest(&[0.1]));
    debate.mark(Marker::Pause, "").play(honest(&[0.1]));
    debate.pass_seconds(5).overwrite(1, verdict(Word::Done, &[])).snapshot.markers.clear();
    assert!(debate.play(honest(&[0.1])).hint.starts_with("ended by a person"));
    assert_eq!(debate.calls("critique 2"), 0);
    assert!(debate.published[SYNTHESIS].contains("- issue 1"));
}

#[test]
fn a_done_written_during_a_turn_is_held() {
    let mut debate = debate("a b", "");
    debate.play_until(|job| label(job) == "a proposal 2", honest(&[0.1]));
    let status = debate.overwrite(1, verdict(Word::Done, &[])).play(honest(&[0.1, 0.1, 0.9]));
    assert_eq!((status.state, debate.calls("verdict")), (State::Waiting(Waiting::Held), 3));
    // Another verdict, in another file, does not let it through.
    let status = debate.person_says(verdict(Word::Continue, &[])).play(honest(&[0.9]));
    assert_eq!((status.state, debate.calls("verdict")), (State::Waiting(Waiting::Held), 4));
    assert!(debate.mark(Marker::Accept, "").play(honest(&[0.9])).state.is_complete());
    assert_eq!(debate.calls("synthesis"), 2);
}

#[test]
fn a_persons_continue_buys_a_round_with_their_issues() {
    let mut debate = debate("a b", "");
    debate.play(honest(&[0.9]));
    debate.overwrite(1, verdict(Word::Continue, &["What of backups?"]));
    debate.play_until(|job| label(job) == "a proposal 2", honest(&[0.9]));
    assert!(
        debate.prompt("debater").contains("- What of backups?")
            && !debate.prompt("debater").contains("issue 1")
    );
    debate.play(honest(&[0.9]));
    assert!(!debate.published[SYNTHESIS].contains("backups"));

    let status = debate.person_says(verdict(Word::Continue, &["And of costs?"])).play(honest(&[0.9]));
    assert!(status.hint.starts_with("converged in round 3"), "{}", status.hint);
    assert!(["- And of costs?", "- issue 2"].iter().all(|it| debate.prompt("debater").contains(it)));
}

#[test]
fn a_persons_continue_stands_in_for_a_judge_that_failed() {
    let mut debate = debate("a b", "");
    debate.play(except("verdict", |reply| reply.ending = Ending::TimedOut));
    assert!(debate.person_says(verdict(Word::Continue, &[])).play(honest(&[0.9])).state.is_complete());
    assert_eq!((debate.calls("verdict 1"), debate.calls("verdict 2")), (2, 1));
}

#[test]
fn skip_and_a_done_before_any_proposal_are_refused() {
    for word in [Word::Skip, Word::Done] {
        let mut debate = debate("a b", "");
        assert!(debate.person_says(verdict(word, &[])).play(honest(&[0.9])).hint.starts_with("converged"));
        assert!(debate.turns[0].job().refusal.is_some());
    }
}

#[test]
fn a_new_roster_applies_from_the_next_round_and_each_has_its_own_runner() {
    let mut debate = debate("a b", "");
    debate.play_until(|job| label(job) == "a critique 1", honest(&[0.1]));
    debate.settings("workflow: debate\ndebate: {agents: [{id: a}, {id: c, runner: spare, model: big}]}");
    assert!(debate.play(honest(&[0.1, 0.9])).state.is_complete());
    let calls =
        ["b refinement 1", "c proposal 1", "b proposal 2", "c refinement 2"].map(|it| debate.calls(it));
    assert_eq!(calls, [1, 0, 0, 1]);
    let (job, _) = debate.briefings.iter().find(|(job, _)| label(job) == "c proposal 2").unwrap();
    assert_eq!(json!(job.assignment().unwrap().cast), json!({ "runner": "spare", "model": "big" }));
}

#[test]
fn a_final_message_serves_as_the_synthesis_if_it_is_a_document() {
    for (message, serves) in [("# Final Solution: X", true), ("I have written it.", false)] {
        let only_says =
            |reply: &mut Reply| reply.delivery.outputs = [(LAST_MESSAGE.into(), message.into())].into();
        assert_eq!(debate("a b", "").play(except("synthesis", only_says)).state.is_complete(), serves);
    }
}

#[test]
fn whatever_fails_and_whatever_a_person_says_a_debate_stays_on_its_chart_and_can_finish() {
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut debate = debate("a b c", "clarifications: {enabled: true}, convergence: {max_rounds: 2}");
        for _ in 0..12 {
            let (left, mut dice) = (std::cell::Cell::new(random.i32(1..9)), random.fork());
            debate.play_until(
                |_| left.replace(left.get() - 1) <= 0,
                |job, reply| {
                    honest(&[dice.f64()])(job, reply);
                    match dice.u8(..14) {
                        _ if job.assignment().is_none() => {}
                        0 | 1 => silent(reply),
                        2 => asks(reply),
                        3 => reply.ending = Ending::Stopped,
                        4 => reply.ending = Ending::TimedOut,
                        _ => {}
                    }
                },
            );
            let said =
                verdict([Word::Done, Word::Continue][random.usize(..2)], &["mine"][..random.usize(..2)]);
            match random.u8(..6) {
                0 => debate.person_says(said),
                1 => debate.overwrite(random.u32(1..4), said),
                2 => debate.settings(&front_matter(["a b", "c d", "a b c"][random.usize(..3)], "")),
                3 => debate.mark(Marker::Accept, ""),
                _ => debate.note("Go on."),
            };
        }
        let mut finish = || debate.note("Yes.").mark(Marker::Accept, "").pass_seconds(1).play(honest(&[0.9]));
        let statuses: Vec<_> = (0..6).map(|_| finish()).collect();
        assert!(statuses[5].state.is_complete(), "seed {seed}: {statuses:?}");
    }
}

#[test]
fn the_synthesis_keeps_every_dissent_under_its_heading() {
    let issues = [Issue::plain("Cache: sec wants checks"), Issue::plain("Two\n# lines")];
    let both = "- Cache: sec wants checks\n- Two # lines\n";
    let cases = [
        ("# S\n## Unresolved Disagreements\nNone.\n## Next\nx", format!("{both}\n## Next\nx\n")),
        (
            "# S\r\n## 7. **Unresolved disagreements**\r\n### Cache — *Sec* wants\r\nchecks",
            ":\n\n- Two # lines\n".into(),
        ),
        (
            "# S\nCache: sec wants checks\n## Requirements Coverage",
            format!("{both}\n## Requirements Coverage\n"),
        ),
        ("# S\n```\n## Unresolved Disagreements\nCache: sec wants checks\n```", both.into()),
        ("# S\n```\nnever closed", format!("{both}\n# S\n```\nnever closed\n")),
    ];
    for (written, ending) in cases {
        let kept = synthesis::keeping(written, &issues);
        assert!(kept.ends_with(&ending), "{kept}");
        assert_eq!(synthesis::keeping(&kept, &issues), kept);
    }
}
