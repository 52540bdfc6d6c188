//! The state of a steps loop for `why` and `status`, and which verdicts of a person it refuses.

use serde_json::{Value, json};

use super::Board;
use super::next::red_refusal;
use super::outline::Step;
use super::run::{Fate, Run};
use crate::engine::{Condition, Shortfall, refusal};
use crate::format::cast::Cast;

use crate::format::job::{Refusal, role};
use crate::format::state::name_of;
use crate::format::text::{self, count, some_of};
use crate::format::verdict::Word;

const SKIPPED: &str = "skipped";

impl Board<'_> {
    pub(super) fn conditions(&self) -> Vec<Condition> {
        let ctx = self.ctx;
        let open = self.outline.open().count();
        let steps = match open {
            _ if self.outline.steps.is_empty() => Condition::new("steps", false, "there is no step"),
            0 => Condition::new("steps", true, self.tally()),
            _ => {
                let numbers = some_of(self.outline.open().map(|step| step.number), 12);
                Condition::new("steps", false, format!("{} ({numbers})", count(open, "open step")))
            }
        };
        let judged = self.hand().and_then(|hand| {
            let (attempt, judgement) = hand.run?.judgements().next_back()?;
            let issue = judgement.verdict.open_issues.first();
            let issue =
                issue.map(|it| format!(": {}", text::shorten(&it.description, 200))).unwrap_or_default();
            let detail =
                format!("step {}, attempt {attempt}: {}{issue}", hand.step.number, judgement.score());
            let see = Some(ctx.snapshot.path(&judgement.report));
            Some(Condition { see, ..Condition::new("judge", judgement.passes(), detail) })
        });
        let tests = ctx.required_gates().into_iter().map(|active| active.condition(ctx));
        let approval = Condition::approval(self.flow.approved, ctx);
        [steps].into_iter().chain(judged).chain(tests).chain(approval).collect()
    }

    /// "2 steps passed, 1 skipped".
    pub(super) fn tally(&self) -> String {
        let ticked = self.outline.steps.iter().filter(|step| step.is_ticked());
        let (skipped, passed): (Vec<_>, Vec<_>) = ticked.partition(|step| self.state(step) == SKIPPED);
        let skipped = if skipped.is_empty() { String::new() } else { format!(", {} skipped", skipped.len()) };
        format!("{} passed{skipped}", count(passed.len(), "step"))
    }

    pub(super) fn shortfall(&self) -> Option<Shortfall> {
        let skipped =
            self.outline.steps.iter().filter(|step| step.is_ticked() && self.state(step) == SKIPPED);
        let tasks: Vec<_> = skipped.map(|step| step.task.key()).collect();
        (!tasks.is_empty())
            .then(|| Shortfall { words: format!("{} skipped", count(tasks.len(), "step")), tasks })
    }

    pub(super) fn state(&self, step: &Step<'_>) -> String {
        if step.is_ticked() {
            let fate = self.run_of(step).and_then(|run| run.fate);
            let passed = fate.filter(|fate| matches!(fate, Fate::Passed | Fate::Approved));
            return passed.map_or_else(|| SKIPPED.to_owned(), |fate| name_of(&fate));
        }
        let is_live = self.ctx.live_jobs().any(|job| job.mark.step == Some(step.number));
        let state = match self.hand().filter(|hand| hand.step.number == step.number) {
            _ if !step.is_open() => "optional",
            _ if is_live => "running",
            Some(hand) if self.is_escalated(&hand) => "escalated",
            Some(hand) if hand.run.is_some() => "running",
            _ => "open",
        };
        state.to_owned()
    }

    /// The runner and model of the step's latest attempt, or else those that its first attempt would get.
    pub(super) fn cast(&self, step: &Step<'_>, run: Option<&Run>) -> Cast {
        let planned = || self.assignment(role::IMPLEMENTER, step.rating.tier().0).cast;
        run.and_then(|run| run.cast.clone()).unwrap_or_else(planned)
    }

    pub(super) fn objection(&self, word: Word) -> Option<Refusal> {
        let is_writing = self.ctx.live_jobs().any(|job| job.role == role::IMPLEMENTER);
        match (word, self.hand()) {
            (Word::Skip, None) => refusal("no step is open to SKIP", "say DONE, CONTINUE or ABORT"),
            (Word::Done, None) if self.outline.steps.is_empty() => {
                refusal("DONE came before any work", "let the loop run, or cancel it")
            }
            (Word::Done, Some(hand)) if hand.attempts().is_empty() || is_writing => refusal(
                &format!("step {} has no finished attempt to pass", hand.step.number),
                "wait for the implementer, or say SKIP",
            ),
            (Word::Done, hand) if self.is_red() => {
                hand.is_none_or(|hand| self.outline.is_last(hand.step)).then(red_refusal)
            }
            _ => None,
        }
    }

    pub(super) fn detail(&self) -> Value {
        let steps: Vec<_> = self.outline.steps.iter().map(|step| self.describe(step)).collect();
        let series = self.flow.runs.iter().flat_map(|run| {
            run.judgements().filter_map(|(attempt, judgement)| {
                let label = format!("step {}, attempt {attempt}", run.number);
                Some(json!({ "label": label, "value": judgement.verdict.score? }))
            })
        });
        json!({ "steps": steps, "series": series.collect::<Vec<_>>(), "series_max": 5 })
    }

    fn describe(&self, step: &Step<'_>) -> Value {
        // An open step whose run has ended will begin afresh.
        let run = self.run_of(step).filter(|run| !step.is_open() || run.fate.is_none());
        let (tier, reason) =
            run.map_or_else(|| step.rating.tier(), |run| (run.terms.tier, run.terms.reason.clone()));
        let attempts = run.iter().flat_map(|run| run.judgements()).map(|(attempt, judgement)| {
            json!({
                "attempt": attempt,
                "score": judgement.verdict.score,
                "verdict": judgement.verdict.verdict,
                "issues": judgement.verdict.open_issues.iter().map(ToString::to_string).collect::<Vec<_>>(),
                "report": judgement.report,
            })
        });
        let cast = self.cast(step, run);
        json!({
            "number": step.number,
            "id": step.task.id,
            "text": step.task.text,
            "state": self.state(step),
            "depends": self.outline.dependencies(step).map(|it| it.number).collect::<Vec<_>>(),
            "tier": tier,
            "reason": reason,
            "runner": cast.runner,
            "model": cast.model,
            "agent": step.agent,
            "attempts": attempts.collect::<Vec<_>>(),
        })
    }
}
