//! The build workflow: plan, implement, test and review, until the work is shown to be done.

mod brief;
mod conditions;
mod delegation;
mod next;
mod pace;
mod preflight;
mod rlms;
mod stuck;
#[cfg(test)]
pub mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::delegation::Delegation;
use self::rlms::LongContext;
use self::stuck::Progress;
use crate::engine::briefing::Briefing;
use crate::engine::chart::Chart;
use crate::engine::{Condition, DecisionContext, Flow, Next, Publication, refusal};
use crate::format::coverage::FILE as COVERAGE;
use crate::format::digest::Digest;
use crate::format::event::Event;
use crate::format::import::{OldRun, Reached};
use crate::format::job::role;
use crate::format::job::{Entry, Gate, Job, Refusal, Work};
use crate::format::settings::Pace;
use crate::format::state::Stage::{self, *};
use crate::format::tree::Oid;
use crate::format::turn::{Basis, Turn};
use crate::format::verdict::{Verdict, Word};

const FULL: Chart = Chart {
    transitions: &[
        (Start, Planner, ""),
        (Planner, Implementer, "there are tasks"),
        (Implementer, Gates, ""),
        (Gates, Tester, ""),
        (Tester, Gates, "coverage"),
        (Tester, Reviewer, ""),
        (Reviewer, Gates, "a result no longer holds"),
        (Reviewer, Commit, ""),
        (Commit, Planner, "not done"),
        (Commit, Gates, "changed by hand"),
        (Commit, Approval, "done, and shown to be"),
        (Approval, Complete, "approved"),
        (Approval, Planner, "rejected"),
        (Complete, Planner, "reopened"),
    ],
    optional: &[Planner, Implementer, Gates, Tester, Reviewer, Approval],
};

const LEAN: Chart = Chart {
    transitions: &[
        (Start, Planner, "there is no task"),
        (Start, Implementer, "there are tasks"),
        (Planner, Implementer, ""),
        (Implementer, Gates, ""),
        (Gates, Commit, "a task is open, or a gate is red twice"),
        (Gates, Tester, "if one is asked for"),
        (Tester, Gates, "coverage"),
        (Gates, Reviewer, "no task is open, and no gate is red"),
        (Reviewer, Gates, "a result no longer holds"),
        (Reviewer, Commit, ""),
        (Commit, Implementer, "not done"),
        (Commit, Planner, "the spec changed, or two iterations ended alike"),
        (Commit, Gates, "changed by hand"),
        (Commit, Approval, "done, and shown to be"),
        (Approval, Complete, "approved"),
        (Approval, Implementer, "rejected"),
        (Approval, Planner, "the spec changed"),
        (Complete, Implementer, "reopened"),
        (Complete, Planner, "reopened, with a changed spec"),
    ],
    optional: FULL.optional,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Build {
    iteration: u32,
    /// The iteration at which the loop was last reopened. `max_iterations` counts from there.
    counted_from: u32,
    /// None between two iterations.
    round: Option<Round>,
    /// Something has happened since the last commit turn.
    unsealed: bool,
    standing: Option<Standing>,
    /// A verdict that went stale has been asked for again in this iteration.
    reviewed_again: bool,
    /// The number of the turn that recorded a person's `CONTINUE`, until the iteration that it grants begins.
    owed: Option<u32>,
    /// The spec that the tasks are for: as the planner last saw it, or as the loop began on it.
    planned_spec: Option<Digest>,
    /// The code that an agent last gave a verdict on, and that verdict.
    last_review: Option<(Oid, Verdict)>,
    /// The end of the implementer's last report.
    last_try: String,
    /// The latest `coverage.json`.
    outputs: BTreeMap<String, String>,
    progress: Progress,
    long_context: LongContext,
    delegation: Delegation,
}

/// An iteration under way.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Round {
    played: Vec<String>,
    reached: Stage,
}

/// The latest verdict, and the state of the work that it judged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Standing {
    verdict: Verdict,
    basis: Basis,
    by_person: bool,
}

impl Flow for Build {
    fn chart(&self, pace: Pace) -> &'static Chart {
        match pace {
            Pace::Full => &FULL,
            Pace::Lean => &LEAN,
        }
    }

    fn can_squash(&self) -> bool {
        true
    }

    fn absorb(&mut self, turn: &Turn) {
        let Turn { request, outcome } = turn;
        let job = turn.job();
        self.progress.absorb(turn);
        self.long_context.absorb(turn);
        self.delegation.absorb(turn);
        if job.mark.iteration > self.iteration && job.mark.stage.is_some() {
            (self.iteration, self.round, self.reviewed_again) =
                (job.mark.iteration, Some(Round::default()), false);
            // A turn that began before the person's `CONTINUE` has not seen it, so the iteration is still owed.
            self.owed = self.owed.filter(|bought| *bought > request.number);
        }
        if let (Some(round), Some(stage)) = (&mut self.round, job.mark.stage) {
            round.reached = round.reached.max(stage);
        }
        match &job.work {
            // A side call, which is no role's own turn.
            Work::Agent(_) if job.mark.agent.is_some() => self.unsealed = true,
            Work::Agent(assignment) => {
                self.unsealed = true;
                if job.role == role::PLANNER || self.planned_spec.is_none() {
                    self.planned_spec = Some(request.basis.spec.clone());
                }
                if let Some(delivery) = turn.delivery().filter(|_| job.role == role::IMPLEMENTER) {
                    self.last_try.clone_from(&delivery.summary);
                }
                match &mut self.round {
                    Some(round) => round.played.push(job.role.clone()),
                    None => self.reviewed_again = true,
                }
                if let Some(claims) = turn.delivery().and_then(|delivery| delivery.outputs.get(COVERAGE)) {
                    self.outputs.insert(COVERAGE.into(), claims.clone());
                }
                if let Some(verdict) = turn.verdict() {
                    self.last_review = Some((request.basis.code.clone(), verdict.clone()));

                    // A judging role that also edits the plan (there is no reviewer) judges the work as it left it.
                    let basis = if assignment.plan.is_some() { &outcome.basis } else { &request.basis };
                    let is_approved =
                        self.said_done().is_some_and(|it| it.by_person && it.basis.same_work(basis));
                    if !(is_approved && verdict.verdict == Word::Done) {
                        self.standing = Some(Standing {
                            verdict: verdict.clone(),
                            basis: basis.clone(),
                            by_person: false,
                        });
                    }
                }
            }
            Work::Gate { .. } => self.unsealed |= job.mark.stage.is_some(),
            Work::Commit { .. } => {
                (self.round, self.unsealed) = (None, false);
                // The first release refused a `DONE` without tasks in any loop. Such a loop must not complete by an upgrade.
                if job.refusal.as_ref().is_some_and(|refusal| refusal.reason.contains(conditions::NO_TASK)) {
                    self.standing = None;
                }
            }
            Work::Reset { .. } => self.reset(turn),
            Work::Record { entry } => self.enter(entry, turn),
            _ => {}
        }
    }

    fn next(&self, ctx: &DecisionContext<'_>) -> Next {
        let next = match &self.round {
            Some(round) => self.work(round, ctx),
            None => self.finish(ctx).unwrap_or_else(|| self.begin(ctx)),
        };
        preflight::before(next, ctx)
    }

    fn has_gate(&self, _: Gate) -> bool {
        true
    }

    fn outputs(&self) -> &BTreeMap<String, String> {
        &self.outputs
    }

    fn brief(&self, job: &Job, ctx: &DecisionContext<'_>) -> Briefing {
        let usual = self.long_context.brief(job, brief::of(self, job, ctx));
        self.delegation.brief(job, usual, ctx)
    }

    fn conditions(&self, ctx: &DecisionContext<'_>) -> Vec<Condition> {
        conditions::all(self, ctx)
    }

    fn objects_to(&self, verdict: &Verdict, ctx: &DecisionContext<'_>) -> Option<Refusal> {
        match verdict.verdict {
            Word::Skip => refusal(
                "a build loop has no step to SKIP",
                "tick or delete the task, or say DONE, CONTINUE or ABORT",
            ),
            Word::Done if ctx.snapshot.loop_state.completion.is_some() => None,
            Word::Done if self.iteration == 0 => {
                refusal("DONE came before any work", "let the loop run, or cancel it")
            }
            Word::Done => conditions::against_done(ctx),
            Word::Continue | Word::Abort => None,
        }
    }

    fn publications(&self, turn: &Turn, ctx: &DecisionContext<'_>) -> Vec<Publication> {
        let id = &ctx.snapshot.id;
        [self.long_context.publications(turn, id), self.delegation.publications(turn, id)].concat()
    }

    fn opening_events(&self, job: &Job, ctx: &DecisionContext<'_>) -> Vec<Event> {
        self.delegation.opening_events(job, ctx)
    }

    fn events(&self, turn: &Turn) -> Vec<Event> {
        let closes = matches!(turn.job().work, Work::Commit { .. }) && self.round.is_some();
        let end = Vec::from_iter(closes.then(|| Event::new("iteration_end")));
        [self.long_context.events(turn), self.delegation.events(turn), end].concat()
    }

    fn watched(&self) -> Vec<String> {
        Delegation::watched(self.iteration + u32::from(self.round.is_none()))
    }
}

impl Build {
    pub fn has_promise(&self) -> bool {
        self.said_done().is_some()
    }

    pub fn streak(&self) -> u32 {
        self.progress.streak
    }

    fn enter(&mut self, entry: &Entry, turn: &Turn) {
        match entry {
            Entry::Verdict { verdict, .. } if matches!(verdict.verdict, Word::Done | Word::Continue) => {
                self.owed = (verdict.verdict == Word::Continue).then_some(turn.request.number);
                let earlier = self.standing.take().filter(|standing| standing.by_person);
                self.standing = Some(Standing {
                    verdict: verdict.after(earlier.as_ref().map(|standing| &standing.verdict)),
                    basis: turn.request.basis.clone(),
                    by_person: true,
                });
            }
            Entry::Edit => (self.unsealed, self.reviewed_again) = (self.iteration > 0, false),
            Entry::Sync => self.reviewed_again = false,
            Entry::Complete(_) => self.counted_from = self.iteration,
            Entry::Reopen | Entry::FollowUp { reopens: true, .. } => self.standing = None,
            Entry::Import(run) => self.import(run, &turn.request.basis),
            _ => {}
        }
    }

    /// A `DONE` is kept, since it holds again if the reset is undone.
    fn reset(&mut self, turn: &Turn) {
        let Some(iteration) = turn.reset().map(|reset| reset.iteration) else { return };
        let is_uncommitted = turn.outcome.git_state.as_ref().is_some_and(|it| it.code != it.committed);
        *self = Self {
            iteration,
            counted_from: self.counted_from.min(iteration),
            unsealed: iteration > 0 && is_uncommitted,
            standing: self.said_done().cloned(),
            planned_spec: self.planned_spec.take().filter(|_| iteration > 0),
            outputs: std::mem::take(&mut self.outputs),
            ..Self::default()
        };
    }

    /// Imports a run of the bash tool. Iteration numbers continue, and `max_iterations` counts from here.
    fn import(&mut self, run: &OldRun, basis: &Basis) {
        (self.iteration, self.counted_from) = (run.iteration, run.iteration);
        // The imported run passed review, so keep that `DONE`. The gates and the approval are needed again.
        self.standing = (run.reached == Reached::Approval).then(|| Standing {
            verdict: Verdict::new(Word::Done),
            basis: basis.clone(),
            by_person: false,
        });
    }

    /// The latest verdict, if it is `DONE` and the work has not changed since.
    fn done(&self, ctx: &DecisionContext<'_>) -> Option<&Standing> {
        self.said_done().filter(|standing| standing.basis.same_work(&ctx.basis))
    }

    fn said_done(&self) -> Option<&Standing> {
        self.standing.as_ref().filter(|standing| standing.verdict.verdict == Word::Done)
    }

    fn is_approved(&self, ctx: &DecisionContext<'_>) -> bool {
        self.done(ctx).is_some_and(|standing| standing.by_person)
    }
}
