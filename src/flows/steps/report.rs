//! What a steps loop writes for people: ticks, reports and events.

use std::collections::BTreeMap;

use super::outline::Step;
use super::run::{Attempt, Fate, Run, Terms, read_rubric};
use super::{Board, JUDGE, META_JUDGE, Steps};
use crate::engine::{DecisionContext, Flow, Publication, commit};
use crate::format::event::Event;
use crate::format::job::{Completion, Entry, Job, role};
use crate::format::state::name_of;
use crate::format::text::{self, count};
use crate::format::turn::{Ending, Turn};

pub const ESCALATION: &str = "escalation.md";
const SUMMARY: &str = "summary.md";

pub fn publications(before: &Steps, turn: &Turn, ctx: &DecisionContext<'_>) -> Vec<Publication> {
    let is_own = !commit::prepares(turn.job()) && ctx.snapshot.loop_state.completion.is_none();
    if !is_own || turn.outcome.ending != Ending::Done {
        return Vec::new();
    }
    let mut after = before.clone();
    after.absorb(turn);
    let board = after.board(ctx);
    let file = |path: &str, text: String| Publication::File { path: path.to_owned(), text };
    let mut all = Vec::new();
    if let Some(Entry::Complete(completion)) = turn.entry() {
        all.push(file(SUMMARY, board.summary(completion)));
    }
    let Some(run) = after.runs.last() else { return all };
    if let Some((_, judgement)) = run.judgements().next_back()
        && turn.job().role == JUDGE
        && turn.verdict().is_some()
    {
        all.push(file(&judgement.report, attempt_report(run, turn)));
    }
    if let Some(Terms { step, closing: Some(closing), .. }) = Terms::of(&turn.job().mark) {
        all.extend(closing.tick.map(|file| Publication::Tick { file, key: step }));
        if after.has_escalated(ctx) {
            let (number, fate) = (run.number, name_of(&closing.fate));
            all.push(file(
                ESCALATION,
                format!("# Settled\n\nStep {number}: {fate}. Its attempts are in reports/.\n"),
            ));
        }
    } else if let Some(hand) = board.hand().filter(|hand| board.is_escalated(hand)) {
        all.push(file(ESCALATION, board.escalation(hand.step, run)));
    }
    all
}

/// Records which model an attempt gets, and why.
pub fn opening_event(job: &Job) -> Option<Event> {
    if job.role != role::IMPLEMENTER {
        return None;
    }
    let Terms { step: task, tier, reason, agent, .. } = Terms::of(&job.mark)?;
    let (step, attempt, model) = (job.mark.step?, job.mark.attempt?, &job.assignment()?.cast.model);
    let task = text::brief(&task, 60);
    let event = Event::new("step_attempt")
        .saying(format!("step {step}, attempt {attempt}: {task} ({} tier: {reason})", name_of(&tier)));
    let event = event.with("step", step).with("attempt", attempt).with("agent", agent);
    Some(event.with("tier", tier).with("model", model).with("reason", reason))
}

pub fn event(turn: &Turn) -> Option<Event> {
    let job = turn.job();
    let (number, terms) = (job.mark.step?, Terms::of(&job.mark)?);
    let event = |name: &str, what: String| {
        Event::new(name).with("step", number).saying(format!("step {number}{what}"))
    };
    if let Some(closing) = terms.closing {
        let fate = name_of(&closing.fate);
        return Some(event("step_end", format!(": {fate}")).status(&fate));
    }
    if job.role == META_JUDGE && turn.outcome.ending == Ending::Done {
        return Some(match read_rubric(turn.delivery()?) {
            Ok(_) => event("rubric_frozen", " has its rubric".into()),
            Err(why) => {
                event("rubric_invalid", format!(": the rubric was refused: {}", text::one_line(&why)))
            }
        });
    }
    let (score, attempt) = (turn.verdict()?.score, job.mark.attempt?);
    let scored = score.map_or_else(|| "has no score".to_owned(), |score| format!("scores {score:?}"));
    Some(
        event("step_judged", format!(", attempt {attempt} {scored}"))
            .with("attempt", attempt)
            .with("score", score),
    )
}

impl Steps {
    /// Whether the latest run, or a rewritten run that it replaced, used up its attempts.
    fn has_escalated(&self, ctx: &DecisionContext<'_>) -> bool {
        let most = ctx.requirements.settings.steps.attempts as usize;
        let Some((latest, before)) = self.runs.split_last() else { return false };
        let passed_in_time = latest.fate == Some(Fate::Passed) && latest.attempts.len() == most;
        let mut rewritten = before.iter().rev().take_while(|run| run.fate == Some(Fate::Rewritten));
        (latest.attempts.len() >= most && !passed_in_time) || rewritten.any(|run| run.attempts.len() >= most)
    }
}

fn attempt_report(run: &Run, judge: &Turn) -> String {
    let Some(attempt) = run.attempts.last() else { return String::new() };
    let (terms, cast) = (&run.terms, run.cast.clone().unwrap_or_default());
    let facts = [
        format!("Outcome: {}", outcome(attempt)),
        format!("Made by: {} {}", cast.runner, cast.model.unwrap_or_default()),
        format!("Tier: {}, for {}", name_of(&terms.tier), terms.reason),
        format!("Turns: turns/{}, turns/{}", attempt.turn, judge.request.folder()),
    ];
    [
        format!("# Step {}, attempt {}\n\n{}\n\n{}", run.number, run.attempts.len(), terms.step, list(facts)),
        section("Reasoning", &quoted(run.last_verdict().map_or("", |verdict| &verdict.reasoning))),
        section("Issues", &issues(attempt)),
        section("Files", &list(run.files.lines())),
        section("The judge's report", &quoted(judge.delivery().map_or("", |delivery| &delivery.summary))),
    ]
    .concat()
}

impl Board<'_> {
    fn escalation(&self, step: &Step<'_>, run: &Run) -> String {
        let snapshot = self.ctx.snapshot;
        let mut report = format!("# Step {} needs you\n\n{}\n", step.number, text::one_line(&step.task.text));
        report += &section("Requirements", &list(&step.description));
        let mut raised = BTreeMap::<_, (_, usize)>::new();
        for (number, attempt) in (1..).zip(&run.attempts) {
            let judgement = attempt.judgement.as_ref();
            let see = judgement.map(|it| format!("See {}.\n\n", it.report)).unwrap_or_default();
            let body = format!("{see}{}", issues(attempt));
            report += &format!("\n## Attempt {number}: {}\n\n{}\n", outcome(attempt), body.trim_end());
            for issue in judgement.iter().flat_map(|it| &it.verdict.open_issues) {
                let seen = raised.entry(issue.key()).or_insert((&issue.description, 0));
                *seen = (&issue.description, seen.1 + 1);
            }
        }
        let recurring = raised.values().filter(|(_, times)| *times > 1);
        report += &section(
            "Recurring issues",
            &list(recurring.map(|(issue, times)| format!("{issue} ({times} times)"))),
        );
        let (id, tasks, verdict) = (&snapshot.id, snapshot.path(step.file), snapshot.path("verdict.json"));
        let ways = [
            format!("Guidance: `superloop reject {id} \"...\"` (CONTINUE) or a note buys one more attempt."),
            format!(
                "Changed requirements: edit the step in {tasks}. It gets a new rubric, and all its attempts."
            ),
            format!("Skip: tick the step, or write `{{\"verdict\": \"SKIP\"}}` to {verdict}."),
            format!(
                "Abort: `superloop cancel {id}`, or write `{{\"verdict\": \"ABORT\"}}`. The work is kept."
            ),
        ];
        report
            + &section(
                "Ways on",
                &format!("{}\nIf the judge is wrong, `superloop approve {id}` passes the step.", list(ways)),
            )
    }

    fn summary(&self, completion: &Completion) -> String {
        let turns = count(self.ctx.snapshot.loop_state.spend.turns as usize, "agent turn");
        let mut table =
            "| Step | Task | Model | Why | Scores | Outcome |\n|---|---|---|---|---|---|\n".to_owned();
        let (mut sections, mut follow_ups) = (String::new(), Vec::new());
        for step in self.outline.steps.iter().filter(|step| step.is_ticked()) {
            let (run, state) = (self.run_of(step), self.state(step));
            let model = run.and_then(|run| {
                let cast = run.cast.as_ref()?;
                Some(format!(
                    "{} ({})",
                    cast.model.as_ref().unwrap_or(&cast.runner),
                    name_of(&run.terms.tier)
                ))
            });
            let reason = if model.is_some() { run.map(|run| run.terms.reason.clone()) } else { None };
            let scores: Vec<_> =
                run.iter().flat_map(|run| run.judgements()).map(|(_, it)| it.score()).collect();
            let cells = [
                step.number.to_string(),
                step.key.clone(),
                model.unwrap_or_default(),
                reason.unwrap_or_default(),
                scores.join(", "),
                state,
            ];
            table +=
                &format!("| {} |\n", cells.map(|cell| text::one_line(&cell).replace('|', "\\|")).join(" | "));
            let Some(run) = run else { continue };
            let left = run.last_verdict().map_or(&[][..], |verdict| &verdict.open_issues);
            follow_ups.extend(left.iter().map(|issue| format!("Step {}: {issue}", step.number)));
            let improvements = run.last_verdict().into_iter().flat_map(|verdict| &verdict.improvements);
            follow_ups.extend(improvements.map(|it| format!("Step {}, optional: {it}", step.number)));
            let mut seen: std::collections::BTreeSet<_> = left.iter().map(|issue| issue.key()).collect();
            let raised = run.judgements().flat_map(|(_, it)| &it.verdict.open_issues);
            let mended = raised.filter(|it| seen.insert(it.key())).map(|it| format!("mended: {it}"));
            let body =
                format!("{}\n{}", list(run.files.lines().into_iter().chain(mended)), quoted(&run.context));
            sections += &section(&format!("Step {}", step.number), &body);
        }
        let title = text::one_line(self.ctx.title());
        format!(
            "# {title}\n\n{}; {turns}.\n\n{table}{sections}{}",
            completion.summary,
            section("Left open", &list(follow_ups))
        )
    }
}

fn outcome(attempt: &Attempt) -> String {
    let judged = attempt.judgement.as_ref().map_or_else(
        || "not judged".to_owned(),
        |it| format!("{}, {}", it.score(), if it.passes() { "enough" } else { "not enough" }),
    );
    format!("{judged}{}", if attempt.tests_pass == Some(false) { "; the tests fail" } else { "" })
}

fn issues(attempt: &Attempt) -> String {
    list(attempt.judgement.iter().flat_map(|it| &it.verdict.open_issues))
}

/// A Markdown section, or an empty string if `body` is blank.
fn section(heading: &str, body: &str) -> String {
    if body.trim().is_empty() { String::new() } else { format!("\n## {heading}\n\n{}\n", body.trim()) }
}

fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| format!("- {}\n", text::one_line(&item.to_string()).trim_end())).collect()
}

fn quoted(passage: &str) -> String {
    text::printable(passage).lines().map(|line| format!("> {line}\n")).collect()
}
