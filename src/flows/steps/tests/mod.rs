//! Loops played through `decide`. The planning of steps is in `outline`, and a person's part in `steering`.

mod outline;
mod steering;

use crate::engine::briefing::Source;
use crate::engine::snapshot::Marker;
use crate::flows::rehearsal::{APPROVAL, COMPLETE, PHASE, Rehearsal, Reply, advice};
use crate::format::job::{Job, Site};
use crate::format::launch::FailureKind;
use crate::format::state::{State, Stopped, Waiting};
use crate::format::turn::Ending;
use crate::format::verdict::{Issue, Verdict, Word};

const TWO: &str = "1. [ ] Lay the floor\n2. [ ] Raise the walls\n";
const STEP: &str = "meta_judge implementer tests judge commit";
const ESCALATED: State = State::Waiting(Waiting::Escalation);

fn steps(settings: &str, tasks: &str) -> Rehearsal {
    let mut rehearsal = Rehearsal::new(&format!("workflow: steps\n{settings}"));
    if !tasks.is_empty() {
        rehearsal.tasks(tasks);
    }
    rehearsal
}

fn rubric(job: &Job) -> String {
    format!("rubric_dimensions:\n  - {{name: Secret{}, weight: 1}}", job.mark.iteration)
}

fn score(reply: &mut Reply, score: f64, issue: &str) {
    let open_issues = Some(issue).filter(|issue| !issue.is_empty()).map(Issue::plain).into_iter().collect();
    reply.delivery.verdict = Some(Verdict { score: Some(score), open_issues, ..Verdict::new(Word::Done) });
}

fn honest(job: &Job, reply: &mut Reply) {
    let (step, attempt) = (job.mark.step.unwrap_or(0), job.mark.attempt.unwrap_or(0));
    match job.role.as_str() {
        "planner" if reply.tasks.is_empty() => reply.tasks = TWO.into(),
        "planner" => reply.tasks += "9. [ ] Mend the roof\n",
        "meta_judge" => drop(reply.delivery.outputs.insert("rubric.yaml".into(), rubric(job))),
        "implementer" => {
            reply.code = Some(format!("code {}.{attempt}", job.mark.iteration));
            reply.delivery.summary =
                format!("Chatter.\n\n## Context for Next Steps\nleft by {step}\n## More\nChatter.");
        }
        "judge" => score(reply, 4.5, ""),
        _ => {}
    }
}

/// Fails every attempt at step 1.
fn harsh(job: &Job, reply: &mut Reply) {
    honest(job, reply);
    if job.role == "judge" && job.mark.step == Some(1) {
        score(reply, 2.25, &format!("crooked {}", job.mark.attempt.unwrap()));
        reply.delivery.summary = "By Secret1, no.".into();
    }
}

fn red(job: &Job, reply: &mut Reply) {
    honest(job, reply);
    reply.gate_ok = false;
}

impl Rehearsal {
    /// Each turn of a role as `step.attempt`.
    fn attempts(&self, role: &str) -> String {
        let marks =
            self.turns.iter().map(|turn| turn.job()).filter(|job| job.role == role).map(|job| &job.mark);
        marks
            .map(|mark| format!("{}.{}", mark.step.unwrap(), mark.attempt.unwrap()))
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn edit_steps(&mut self, from: &str, to: &str) -> &mut Self {
        let text = self.snapshot.plan.files[PHASE].clone();
        assert!(text.contains(from), "{text}");
        self.tasks(&text.replacen(from, to, 1))
    }

    fn step_states(&self) -> Vec<String> {
        let steps = self.detail()["steps"].as_array().unwrap().clone();
        steps.iter().map(|step| step["state"].as_str().unwrap().to_owned()).collect()
    }

    fn rubrics_judged_by(&self) -> Vec<String> {
        let papers = self.briefings.iter().flat_map(|(_, briefing)| &briefing.papers);
        let rubrics = papers.filter(|(name, _)| name == "rubric.yaml");
        rubrics
            .map(|(_, source)| if let Source::Text(text) = source { text.clone() } else { panic!() })
            .collect()
    }
}

#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}

#[test]
fn each_step_is_judged_committed_and_ticked() {
    let mut a = steps("", "");
    assert_eq!(a.play(honest).state, COMPLETE);
    assert_eq!(a.played(), format!("planner {STEP} {STEP} complete close"));
    assert_eq!(a.snapshot.plan.files[PHASE], TWO.replace("[ ]", "[x]"));
    assert_has(
        &a.published["summary.md"],
        "| 2 | Raise the walls | main (middle) | not rated | 4.5 | passed |",
    );
    assert_has(&a.published["reports/0005-step-1-attempt-1.md"], "4.5, enough");
    assert!(!a.published.contains_key("escalation.md"));
    assert_eq!(a.detail()["series"][1], serde_json::json!({ "label": "step 2, attempt 1", "value": 4.5 }));
}

#[test]
fn the_meta_judge_works_apart_while_the_implementer_works() {
    let mut a = steps("", TWO);
    a.play_until(|job| job.role == "implementer", honest);
    let sites: Vec<_> =
        a.snapshot.live.iter().map(|live| live.request.job.assignment().unwrap().site).collect();
    assert_eq!(sites, [Site::Apart, Site::Writing]);
}

#[test]
fn judges_take_the_top_tier_and_a_step_its_own() {
    let tiers = "steps: {tiers: {top: {model: big}, small: {runner: spare, model: wee}}}";
    let mut a =
        steps(tiers, "- [ ] Sweep\n  - complexity: low\n  - risk: low\n  - agent: sdd:tdd-developer\n");
    a.play(honest);
    let casts = a.briefings.iter().map(|(job, _)| job.assignment().unwrap().cast.clone());
    let casts: Vec<_> = casts.map(|cast| format!("{} {}", cast.runner, cast.model.unwrap())).collect();
    assert_eq!(casts, ["main big", "spare wee", "main big"]);
    assert_has(&a.prompt("implementer"), "work test first");
}

#[test]
fn four_attempts_share_one_rubric_and_each_hears_the_issues_before_it() {
    let mut a = steps("", TWO);
    assert_eq!(a.play(harsh).state, ESCALATED);
    assert_eq!((a.attempts("meta_judge").as_str(), a.attempts("judge").as_str()), ("1.1", "1.1 1.2 1.3 1.4"));
    assert_eq!(a.rubrics_judged_by(), vec!["rubric_dimensions:\n  - {name: Secret1, weight: 1}\n"; 4]);
    assert_has(&a.prompt("implementer"), "crooked 3");
    for attempt in 1..=4 {
        assert_has(&a.published["escalation.md"], &format!("Attempt {attempt}: 2.25, not enough"));
        assert_has(&a.published["escalation.md"], &format!("crooked {attempt}"));
    }
    assert_eq!(a.step_states(), ["escalated", "open"]);
}

#[test]
fn the_implementer_never_meets_the_rubric_nor_the_judge_the_threshold() {
    let mut a = steps("", TWO);
    a.play(|job, reply| if job.mark.attempt == Some(1) { harsh(job, reply) } else { honest(job, reply) });
    for (job, briefing) in &a.briefings {
        let given = format!("{briefing:?}");
        assert_eq!(given.contains("Secret"), job.role == "judge", "{given}");
        assert!(!given.contains("-judge") && !given.contains("2.25") && !given.contains("4.5"), "{given}");
    }
    for role in ["judge", "meta_judge"] {
        let prompt = a.prompt(role).to_lowercase();
        assert!(["4.0", "3.0", "threshold", "strict"].iter().all(|word| !prompt.contains(word)), "{prompt}");
    }
}

#[test]
fn only_the_last_step_cannot_pass_on_red() {
    let mut a = steps("steps: {attempts: 2}", TWO);
    assert_eq!(a.play(red).state, ESCALATED);
    assert_eq!(a.attempts("implementer"), "1.1 2.1 2.2");
    assert_has(&a.prompt("judge"), "the gate failed");
    assert_has(&a.published["escalation.md"], "4.5, enough; the tests fail");
    assert_eq!(a.says(Word::Done).play(red).state, ESCALATED);
    assert!(a.turns.iter().rfind(|turn| turn.verdict().is_some()).unwrap().job().refusal.is_some());
}

#[test]
fn on_promise_tests_only_the_last_step() {
    let mut a = steps("tests: {mode: on_promise}", TWO);
    assert_eq!(a.play(honest).state, COMPLETE);
    assert_eq!(a.attempts("tests"), "2.1");
}

#[test]
fn an_unsound_rubric_is_asked_for_again_and_then_stops_the_loop() {
    let mut a = steps("", TWO);
    let rest = a.play(|job, reply| {
        honest(job, reply);
        reply.delivery.outputs.values_mut().for_each(|text| *text = text.replace("weight: 1", "weight: 2"));
    });
    assert_eq!(rest.state, State::Stopped(Stopped::RunnerFailed));
    assert_has(&rest.hint, "add up to 2.00");
    assert_has(&a.prompt("meta_judge"), "add up to 2.00");
    assert_eq!(a.played(), "meta_judge implementer meta_judge");
    assert_eq!(a.mark(Marker::Start, "").play(honest).state, COMPLETE);
    assert_eq!(a.attempts("implementer"), "1.1 2.1");
}

#[test]
fn a_planner_that_leaves_no_step_stops_the_loop_until_there_is_one() {
    let mut a = steps("", "");
    assert_eq!(a.play(|_, _| {}).state, State::Stopped(Stopped::Stuck));
    assert_eq!(a.tasks("- [ ] Mine\n").play(honest).state, COMPLETE);
    assert_eq!(a.played(), format!("planner planner {STEP} complete close"));
}

#[test]
fn a_turn_that_fails_costs_no_attempt() {
    let (mut a, mut failed) = (steps("retry: {backoff_seconds: 0}", TWO), Vec::new());
    let rest = a.play(|job, reply| {
        honest(job, reply);
        if job.assignment().is_some() && !failed.contains(&job.role) {
            failed.push(job.role.clone());
            reply.fail(FailureKind::Unknown, None);
        }
    });
    assert_eq!((rest.state, a.attempts("implementer").as_str()), (COMPLETE, "1.1 1.1 2.1"));
}

#[test]
fn a_judge_that_asks_gets_the_answer() {
    let mut a = steps("", TWO);
    let rest = a.play(|job, reply| match job.role.as_str() {
        "judge" => reply.ending = Ending::Asked { question: "Oak?".into() },
        _ => honest(job, reply),
    });
    assert_eq!(rest.state, State::Waiting(Waiting::Question));
    a.note("Pine.").play_until(|job| job.role == "judge", honest);
    assert_has(&a.prompt("judge"), "Pine.");
}

#[test]
fn later_steps_hear_a_bounded_account_and_most_of_what_they_depend_on() {
    let tasks: String = (1..=40).map(|number| format!("- [ ] Part {number}\n")).collect();
    let mut a = steps("", &format!("{tasks}  - depends: 2\n"));
    a.play(|job, reply| {
        honest(job, reply);
        let words = format!("w{}x ", job.mark.step.unwrap_or(0)).repeat(300);
        reply.delivery.summary = reply.delivery.summary.replace("left by", &words);
    });
    let prompt = a.prompt("implementer");
    let heard = [2, 39, 38, 37, 1].map(|step| prompt.matches(&format!("w{step}x")).count());
    assert_eq!(heard, [200, 200, 100, 0, 0]);
    assert!(!prompt.contains("Chatter"));
    assert_has(&a.prompt("judge"), "### Step 39: Part 39\n\n```\nmodified: src/a\n```");
}

#[test]
fn what_the_pre_commit_command_rewrites_is_tested_and_not_judged_again() {
    let mut a = steps("git: {pre_commit_commands: tidy}", "- [ ] Sweep\n");
    a.play(|job, reply| match job.role.as_str() {
        "pre_commit" => reply.code = Some("tidy".into()),
        _ => honest(job, reply),
    });
    assert_eq!(a.played(), "meta_judge implementer tests judge pre_commit tests commit complete close");
}

#[test]
fn a_long_report_leaves_its_beginning_to_later_steps() {
    let mut it = steps("", TWO);
    it.play(|job, reply| {
        honest(job, reply);
        if job.role == "implementer" {
            assert!(job.assignment().unwrap().outputs.contains(&"report.md".into()));
            reply.delivery.outputs.insert("report.md".into(), "The floor is oak. And so on.".into());
            reply.delivery.summary = "so on.".into();
        }
    });
    assert!(it.prompt("implementer").contains("The floor is oak."));
}
