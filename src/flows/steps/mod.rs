//! The steps workflow: one step at a time, each judged against a rubric that its implementer never sees.
//!
//! The PHASE files say which steps there are and which are open. The turns only say how each has fared.

mod brief;
mod context;
mod next;
mod outline;
mod report;
mod run;
mod standing;
#[cfg(test)]
mod tests;
mod tier;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::outline::{Outline, Step};
use self::run::{Attempt, Fate, Files, Run, Terms};
use crate::engine::briefing::Briefing;
use crate::engine::chart::Chart;
use crate::engine::{Condition, DecisionContext, Flow, Next, Publication, Shortfall};
use crate::format::coverage;
use crate::format::event::Event;
use crate::format::job::{Entry, Gate, Job, Refusal, Work, role};
use crate::format::problem::Problem;
use crate::format::state::Stage::*;
use crate::format::text;
use crate::format::tree::Oid;
use crate::format::turn::Turn;
use crate::format::verdict::{Verdict, Word};
use crate::gates;

const META_JUDGE: &str = "meta_judge";
const JUDGE: &str = "judge";

/// The meta-judge has no stage of its own: it runs alongside the implementer.
const CHART: Chart = Chart {
    transitions: &[
        (Start, Planner, ""),
        (Planner, Implementer, "a step is open"),
        (Implementer, Gates, ""),
        (Gates, Judge, ""),
        (Judge, Commit, "passed"),
        (Judge, Implementer, "failed"),
        (Judge, Escalation, "no attempt is left"),
        (Escalation, Implementer, "guidance, or a changed step"),
        (Escalation, Commit, "skipped or approved"),
        (Escalation, Planner, "guidance, and no step is open"),
        (Commit, Implementer, "the next step"),
        (Commit, Approval, "no step is open, and the tests pass"),
        (Approval, Complete, "approved"),
        (Approval, Planner, "rejected"),
        (Complete, Planner, "reopened"),
    ],
    optional: &[Planner, Implementer, Gates, Judge, Escalation, Approval],
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Steps {
    /// One run per iteration. Only the last run can be in progress.
    runs: Vec<Run>,
    /// The tests that the implementers of all steps have named for the criteria.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    outputs: BTreeMap<String, String>,
    /// A person's `CONTINUE` that no implementer has been given yet.
    guidance: Option<Guidance>,
    /// A person said `SKIP` for the current step.
    skip: bool,
    /// A person said `DONE`, and nobody has changed the code since.
    approved: bool,
    /// The planner's turns since a step began or a person stepped in.
    plannings: u32,
    /// Nothing has happened since the last commit turn.
    sealed: bool,
    /// What people changed in the workspace.
    by_hand: Files,
    /// The tree of the commit that the loop began on.
    first_committed: Option<Oid>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Guidance {
    turn: u32,
    words: String,
}

/// The plan's steps, together with the state recorded for them from the turns.
struct Board<'a> {
    flow: &'a Steps,
    outline: Outline<'a>,
    ctx: &'a DecisionContext<'a>,
}

impl Flow for Steps {
    fn chart(&self, _: crate::format::settings::Pace) -> &'static Chart {
        &CHART
    }

    fn has_gate(&self, gate: Gate) -> bool {
        matches!(gate, Gate::Hooks | Gate::Tests) || gate.has_own_checkout()
    }

    fn outputs(&self) -> &BTreeMap<String, String> {
        &self.outputs
    }

    fn warnings(&self, ctx: &DecisionContext<'_>) -> Vec<Problem> {
        // An entry with `spec_file` has the lifecycle gate without asking for it, and coverage is on by default.
        let asked = gates::TABLE.iter().filter(|row| !matches!(row.gate, Gate::Lifecycle | Gate::Coverage));
        let idle = asked.filter(|row| !self.has_gate(row.gate) && !(row.terms)(&ctx.requirements).is_empty());
        let warning = |row: &gates::Row| {
            let message = format!("the {} gate has no effect in the steps workflow", row.gate.name());
            Problem::warning(&ctx.snapshot.spec.path, 1, message, "run that check from `tests.commands`")
        };
        idle.map(warning).collect()
    }

    fn has_open_work(&self, ctx: &DecisionContext<'_>) -> bool {
        ctx.snapshot.plan.open_tasks().any(|task| task.depth == 0)
    }

    fn absorb(&mut self, turn: &Turn) {
        self.absorb_failure(turn);
        let (job, number) = (turn.job(), turn.request.number);
        if let Some(claims) = turn.delivery().and_then(|delivery| delivery.outputs.get(coverage::FILE)) {
            let known = self.outputs.entry(coverage::FILE.into()).or_default();
            *known = coverage::merged(known, claims);
        }
        match (&job.work, job.mark.step) {
            (Work::Record { entry }, _) => self.enter(entry, turn),
            (Work::Reset { .. }, _) => {
                self.runs.truncate(turn.reset().map_or(0, |reset| reset.iteration as usize));
                let (runs, outputs) = (std::mem::take(&mut self.runs), std::mem::take(&mut self.outputs));
                let first_committed = self.first_committed.take().filter(|_| !runs.is_empty());
                *self = Self { runs, outputs, first_committed, ..Self::default() };
            }
            (Work::Commit { .. }, _) => {
                self.sealed = true;
                let closing = Terms::of(&job.mark).and_then(|terms| terms.closing);
                if let (Some(run), Some(closing)) = (self.runs.last_mut(), closing) {
                    run.end(closing.fate);
                    (self.skip, self.guidance) = (false, None);
                }
            }
            (_, Some(_)) => {
                let Some(run) = self.runs.last_mut() else { return };
                run.absorb(turn);
                // An implementer that began before the guidance was given has not seen it, so keep the guidance.
                if let Some(heard) =
                    self.guidance.take_if(|it| job.role == role::IMPLEMENTER && it.turn < number)
                {
                    run.advise(&heard.words);
                }
            }
            (Work::Agent(_), None) => self.plannings += 1,
            _ => {}
        }
    }

    /// A turn that has to be run again has still begun its step, and may have changed files.
    fn absorb_failure(&mut self, turn: &Turn) {
        let Turn { request, outcome } = turn;
        let mark = &request.job.mark;
        self.sealed &= mark.stage.is_none();
        if self.first_committed.is_none() {
            self.first_committed = request.git_state.as_ref().map(|git_state| git_state.committed.clone());
        }
        let (Some(number), Some(terms)) = (mark.step, Terms::of(mark)) else { return };
        if mark.iteration as usize > self.runs.len() {
            self.begin(Run::new(number, terms.clone(), request.basis.code.clone()));
        }
        let Some(run) = self.runs.last_mut() else { return };
        (run.number, run.terms.of) = (number, terms.of);
        if request.job.role == role::IMPLEMENTER {
            run.cast = request.job.assignment().map(|assignment| assignment.cast.clone());
            run.files.add(&outcome.changes);
            request.notes.iter().for_each(|note| run.advise(&note.text));
            self.set_approved(false);
        }
    }

    fn next(&self, ctx: &DecisionContext<'_>) -> Next {
        self.board(ctx).next()
    }

    fn brief(&self, job: &Job, ctx: &DecisionContext<'_>) -> Briefing {
        self.board(ctx).brief(job)
    }

    fn conditions(&self, ctx: &DecisionContext<'_>) -> Vec<Condition> {
        self.board(ctx).conditions()
    }

    fn shortfall(&self, ctx: &DecisionContext<'_>) -> Option<Shortfall> {
        self.board(ctx).shortfall()
    }

    fn objects_to(&self, verdict: &Verdict, ctx: &DecisionContext<'_>) -> Option<Refusal> {
        self.board(ctx).objection(verdict.verdict)
    }

    fn publications(&self, turn: &Turn, ctx: &DecisionContext<'_>) -> Vec<Publication> {
        report::publications(self, turn, ctx)
    }

    fn opening_events(&self, job: &Job, _: &DecisionContext<'_>) -> Vec<Event> {
        report::opening_event(job).into_iter().collect()
    }

    fn events(&self, turn: &Turn) -> Vec<Event> {
        report::event(turn).into_iter().collect()
    }

    fn detail(&self, ctx: &DecisionContext<'_>) -> serde_json::Value {
        self.board(ctx).detail()
    }
}

impl Steps {
    fn board<'a>(&'a self, ctx: &'a DecisionContext<'a>) -> Board<'a> {
        let snapshot = ctx.snapshot;
        Board { flow: self, outline: Outline::of(&snapshot.plan, &snapshot.folder), ctx }
    }

    fn under_way(&self) -> Option<&Run> {
        self.runs.last().filter(|run| run.fate.is_none())
    }

    fn latest_attempt(&mut self) -> Option<&mut Attempt> {
        self.runs.last_mut().filter(|run| run.fate.is_none())?.attempts.last_mut()
    }

    fn set_approved(&mut self, approved: bool) {
        self.approved = approved;
        if let Some(attempt) = self.latest_attempt() {
            attempt.approved = approved;
        }
    }

    fn begin(&mut self, mut run: Run) {
        if let Some(rewritten) = self.runs.last_mut().filter(|run| run.fate.is_none()) {
            run.base = rewritten.base.clone();
            (run.files, run.advice) =
                (std::mem::take(&mut rewritten.files), std::mem::take(&mut rewritten.advice));
            rewritten.end(Fate::Rewritten);
        }
        self.plannings = 0;
        self.runs.push(run);
    }

    fn enter(&mut self, entry: &Entry, turn: &Turn) {
        match entry {
            Entry::Verdict { verdict, .. } => {
                self.obey(verdict, turn);
                self.try_again();
            }
            Entry::FollowUp { reopens: true, .. } => {
                let words = "Deal with the feedback on the pull request, which comes as a note.";
                self.obey(&Verdict { reasoning: words.into(), ..Verdict::new(Word::Continue) }, turn);
                self.try_again();
            }
            Entry::Release { .. } => self.try_again(),
            Entry::Sync => {
                self.try_again();
                self.set_approved(false);
            }
            Entry::Edit if !turn.outcome.changes.is_empty() => {
                self.by_hand.add(&turn.outcome.changes);
                self.sealed = false;
                self.set_approved(false);
                if let Some(judgement) = self.latest_attempt().and_then(|it| it.judgement.as_mut()) {
                    // Judge again after a hand edit, but only once: in an in-place workspace, the edits may never stop.
                    judgement.stale = !judgement.repeated;
                }
            }
            Entry::Complete(_) => self.approved = false,
            _ => {}
        }
    }

    fn obey(&mut self, verdict: &Verdict, turn: &Turn) {
        let request = &turn.request;
        self.set_approved(verdict.verdict == Word::Done);
        self.skip = verdict.verdict == Word::Skip;
        let unheard = self.guidance.take().map(|guidance| guidance.words);
        if verdict.verdict == Word::Continue {
            let issues = verdict.open_issues.iter().map(ToString::to_string);
            let said: Vec<_> = unheard.into_iter().chain([verdict.reasoning.clone()]).chain(issues).collect();
            let words = text::trim(&said.join("\n")).to_owned();
            self.guidance = Some(Guidance { turn: request.number, words });
        }
    }

    /// Resets the tries of the planner and the meta-judge. The implementer's attempts are not reset.
    fn try_again(&mut self) {
        self.plannings = 0;
        if let Some(run) = self.runs.last_mut() {
            run.refused_rubrics.clear();
        }
    }
}

impl<'a> Board<'a> {
    /// The step that `run` belongs to: the step with the same text, or else a reworded step with the same number.
    fn step_of(&self, run: &Run) -> Option<&Step<'a>> {
        let steps = &self.outline.steps;
        let is_its_rewording = |step: &&Step<'_>| {
            let has_ended = |other: &Run| other.terms.names(step) && other.fate != Some(Fate::Rewritten);
            step.number == run.number && steps.len() >= run.terms.of && !self.flow.runs.iter().any(has_ended)
        };
        steps.iter().find(|step| run.terms.names(step)).or_else(|| steps.iter().find(is_its_rewording))
    }

    /// The latest run at `step`.
    fn run_of(&self, step: &Step<'_>) -> Option<&'a Run> {
        let runs = || self.flow.runs.iter().rev();
        let is_reworded = |run: &&Run| {
            run.number == step.number && self.step_of(run).is_some_and(|found| found.number == step.number)
        };
        runs().find(|run| run.terms.names(step)).or_else(|| runs().find(is_reworded))
    }
}
