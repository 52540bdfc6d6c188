//! What a steps loop does next.

use serde_json::json;

use super::outline::Step;
use super::report::ESCALATION;
use super::run::{Attempt, Closing, Fate, Run, Terms};
use super::tier::Tier;
use super::{Board, JUDGE, META_JUDGE};
use crate::engine::briefing::REPORT;
use crate::engine::{Condition, Next, Status, Until, commit};
use crate::format::coverage;
use crate::format::digest::Digest;
use crate::format::job::Gate;
use crate::format::job::{Assignment, Job, Judging, Mark, Refusal, Site, Work, role};
use crate::format::merge::Rights;
use crate::format::state::{Stage, State, Stopped, Waiting, name_of};
use crate::format::text::count;
use crate::format::{rubric, text};
use crate::gates::Timing;

/// How often a planner may leave no step, or a meta-judge no valid rubric, before the loop stops.
const TRIES: usize = 2;

/// The current step, and its run.
pub(super) struct Hand<'b, 'a> {
    pub step: &'b Step<'a>,
    /// None until a turn has ended under the step's present requirements.
    pub run: Option<&'a Run>,
}

/// The state of the step's latest attempt.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Unjudged,
    Failed,
    /// The attempt would pass, but this is the last step and the tests fail.
    Red,
    Passes(Fate),
}

impl<'a> Board<'a> {
    pub(super) fn next(&self) -> Next {
        if !self.outline.problems.is_empty() {
            return Next::Invalid(self.outline.problems.clone());
        }
        let next = match (self.hand(), self.flow.under_way()) {
            (_, None) if self.ctx.snapshot.loop_state.has_asked(role::PLANNER) => self.plan(),
            (Some(hand), _) => self.work(&hand),
            (None, Some(run)) => {
                self.close(run.number, &run.terms, self.flow.runs.len(), Fate::Deleted, None)
            }
            (None, None) => self.finish(),
        };
        let Next::Run(mut jobs) = next else { return next };
        // Only one step's meta-judge and implementer run concurrently. After a hand edit, older turns must end first.
        let live = self.ctx.live_jobs().map(|job| &job.mark);
        let live: Vec<_> = live.filter(|mark| mark.stage.is_some()).collect();
        let place =
            |mark: &Mark| (mark.stage, mark.iteration, Terms::of(mark).map(|it| (it.twin, it.requirements)));
        jobs.retain(|job| live.iter().all(|mark| place(mark) == place(&job.mark)));
        Next::Run(jobs)
    }

    /// The step that is under way, or else the first that is ready.
    pub(super) fn hand(&self) -> Option<Hand<'_, 'a>> {
        let Some(run) = self.flow.under_way() else {
            return self
                .outline
                .open()
                .find(|step| self.outline.is_ready(step))
                .map(|step| Hand { step, run: None });
        };
        let step = self.step_of(run)?;
        let goes_on = step.is_open() && self.outline.is_ready(step) && !self.flow.skip;
        Some(Hand {
            step,
            run: if !goes_on || run.terms.requirements == step.requirements() { Some(run) } else { None },
        })
    }

    fn work(&self, hand: &Hand<'_, 'a>) -> Next {
        let (step, standing) = (hand.step, self.standing(hand));
        let close = |fate, tick: bool| {
            let tick = (tick && step.is_open()).then(|| step.file.to_owned());
            self.close(step.number, &self.terms(step), self.iteration(hand), fate, tick)
        };
        match standing {
            _ if self.flow.skip => return close(Fate::Skipped, true),
            _ if step.is_open() && !self.outline.is_ready(step) => return close(Fate::Postponed, false),
            Some(Standing::Passes(fate)) => {
                return self.gate(hand).map_or_else(|| close(fate, true), Next::from);
            }
            _ if !step.is_open() => return close(Fate::Skipped, false),
            _ => {}
        }
        let refused = hand.run.map_or(&[][..], |run| &run.refused_rubrics);
        let lacks_rubric = hand.run.is_none_or(|run| run.rubric.is_none());
        let wants_attempt = match standing {
            None => true,
            Some(Standing::Failed | Standing::Red) => !self.is_escalated(hand) || self.is_noted(),
            Some(_) => false,
        };
        let meta_judge = (lacks_rubric && refused.len() < TRIES).then(|| self.meta_judge(hand));
        let implementer = wants_attempt.then(|| Job {
            refusal: (standing == Some(Standing::Red)).then(red_refusal),
            ..self.implementer(hand)
        });
        let jobs: Vec<_> = meta_judge.into_iter().chain(implementer).collect();
        let id = &self.ctx.snapshot.id;
        if !jobs.is_empty() {
            Next::Run(jobs)
        } else if lacks_rubric && let Some(why) = refused.last() {
            let hint = format!(
                "step {} cannot be judged, as the meta-judge twice gave no sound rubric: {}; `superloop start {id}` \
                 asks again, `superloop approve {id}` passes the step, and a tick skips it",
                step.number,
                text::shorten(why, 300)
            );
            Next::stop_until_edited(Stopped::RunnerFailed, hint)
        } else if standing == Some(Standing::Unjudged) {
            self.gate(hand).unwrap_or_else(|| self.judge(hand)).into()
        } else {
            escalation(format!(
                "step {} failed {} (see {}); guide it with `superloop reject {id} \"...\"` or a note, edit the step \
                 in {}, tick it to SKIP it, or ABORT with `superloop cancel {id}`",
                step.number,
                count(hand.attempts().len(), "attempt"),
                self.ctx.snapshot.path(ESCALATION),
                self.ctx.snapshot.path(step.file),
            ))
        }
    }

    /// The state of the latest attempt. None if an attempt is due: the first, one that a person asked for, or a retry.
    fn standing(&self, hand: &Hand<'_, 'a>) -> Option<Standing> {
        let attempt = hand.attempts().last()?;
        let interrupted = self.ctx.snapshot.loop_state.retry_states.contains_key(role::IMPLEMENTER);
        let fate = match &attempt.judgement {
            _ if attempt.approved => Fate::Approved,
            _ if self.flow.guidance.is_some() || interrupted => return None,
            Some(judgement) if !judgement.passes() => return Some(Standing::Failed),
            Some(judgement) if !judgement.stale => Fate::Passed,
            _ => return Some(Standing::Unjudged),
        };
        Some(if self.outline.is_last(hand.step) && self.is_red() {
            Standing::Red
        } else {
            Standing::Passes(fate)
        })
    }

    pub(super) fn is_escalated(&self, hand: &Hand<'_, 'a>) -> bool {
        matches!(self.standing(hand), Some(Standing::Failed | Standing::Red))
            && hand.attempts().len() >= self.ctx.requirements.settings.steps.attempts as usize
    }

    pub(super) fn is_red(&self) -> bool {
        self.ctx.required_gates().iter().any(|active| active.is_red(self.ctx))
    }

    /// Whether the inbox holds notes that the engine has released the loop for, which it does once they stop changing.
    fn is_noted(&self) -> bool {
        let snapshot = self.ctx.snapshot;
        let notes: Vec<_> = snapshot.notes().collect();
        !notes.is_empty() && Digest::of_value(&notes) == snapshot.loop_state.releasing_notes
    }

    /// What to do when no step is open: move towards completion, or plan more steps.
    fn finish(&self) -> Next {
        let (ctx, id) = (self.ctx, &self.ctx.snapshot.id);
        let unplanned = self.outline.steps.iter().all(|step| step.task.optional);
        let interrupted = ctx.snapshot.loop_state.retry_states.contains_key(role::PLANNER);
        if unplanned || self.flow.guidance.is_some() || (interrupted && self.is_red()) {
            if (self.flow.plannings as usize) < TRIES {
                return self.plan();
            }
            let hint = format!(
                "the planner twice left no open step; write one in {}, or run `superloop note {id} \"...\"`",
                ctx.snapshot.path("tasks/PHASE_1.MD")
            );
            return Next::stop_until_edited(Stopped::Stuck, hint);
        }
        let mark = |stage| Mark::at(stage, ctx.snapshot.loop_state.iteration.max(1));
        let tests = ctx.gate(Gate::Tests);
        if let Some(job) = ctx
            .gate(Gate::Hooks)
            .iter()
            .chain(&tests)
            .chain(&ctx.last_gates())
            .find_map(|active| active.due_or_unconfirmed(mark(Stage::Gates), ctx))
        {
            return job.into();
        }
        if self.is_red() && self.is_noted() {
            return self.plan();
        }
        if self.is_red() {
            return escalation(format!(
                "the tests fail, and no step is open; add a step or untick one, or have the planner add one with \
                 `superloop reject {id} \"...\"`"
            ));
        }
        if !self.flow.sealed {
            return commit::job(
                commit::Subject { what: "last check", topic: None },
                &self.conditions(),
                tests.is_some(),
                mark(Stage::Commit),
                ctx,
            )
            .into();
        }
        if ctx.requirements.settings.approval.is_required() && !self.flow.approved {
            return Next::Wait(ctx.approval());
        }
        if ctx.snapshot.has_unread_notes() {
            return self.plan();
        }
        Next::Complete(ctx.completion(&self.tally(), tests.is_some()))
    }

    fn plan(&self) -> Next {
        let assignment =
            Assignment { plan: Some(Rights::EverythingButTicks), ..self.ctx.assignment(role::PLANNER) };
        let mark = Mark::at(Stage::Planner, self.flow.runs.len() as u32 + 1);
        Job::new(role::PLANNER, mark, Work::Agent(assignment)).into()
    }

    fn meta_judge(&self, hand: &Hand<'_, 'a>) -> Job {
        let assignment =
            Assignment { site: Site::Apart, outputs: vec![rubric::FILE.into()], ..self.examiner(META_JUDGE) };
        Job::new(META_JUDGE, self.mark(hand, Stage::Implementer, 1), Work::Agent(assignment))
    }

    fn implementer(&self, hand: &Hand<'_, 'a>) -> Job {
        let (tier, _) = hand.step.rating.tier();
        let assignment = Assignment {
            site: Site::Writing,
            outputs: [REPORT.into()]
                .into_iter()
                .chain(self.ctx.gate(Gate::Proof).map(|_| coverage::FILE.into()))
                .chain(commit::outputs_for_hooks(role::IMPLEMENTER, &self.ctx.requirements.settings))
                .collect(),
            ..self.assignment(role::IMPLEMENTER, tier)
        };
        let mark = self.mark(hand, Stage::Implementer, hand.attempts().len() + 1);
        Job::new(role::IMPLEMENTER, mark, Work::Agent(assignment))
    }

    fn judge(&self, hand: &Hand<'_, 'a>) -> Job {
        let judging = Some(Judging::Score { strict: self.ctx.requirements.settings.steps.strict });
        let assignment = Assignment { judging, ..self.examiner(JUDGE) };
        Job::new(JUDGE, self.mark(hand, Stage::Judge, hand.attempts().len()), Work::Agent(assignment))
    }

    fn gate(&self, hand: &Hand<'_, 'a>) -> Option<Job> {
        let tests = self
            .ctx
            .gate(Gate::Tests)
            .filter(|tests| tests.schedule.timing != Timing::OnPromise || self.outline.is_last(hand.step));
        let last = if self.outline.is_last(hand.step) { self.ctx.last_gates() } else { Vec::new() };
        let mark = || self.mark(hand, Stage::Gates, hand.attempts().len());
        self.ctx
            .gate(Gate::Hooks)
            .iter()
            .chain(&tests)
            .chain(&last)
            .find_map(|active| active.due(mark(), self.ctx))
    }

    /// The commit turn that ends a run, so that each step's work is a commit of its own.
    fn close(&self, number: u32, terms: &Terms, iteration: usize, fate: Fate, tick: Option<String>) -> Next {
        let memo = json!(Terms { closing: Some(Closing { fate, tick }), ..terms.clone() });
        let mark = Mark { step: Some(number), memo, ..Mark::at(Stage::Commit, iteration as u32) };
        let tests = self.ctx.gate(Gate::Tests).map(|tests| tests.condition(self.ctx));
        let tests_pass = tests.as_ref().is_some_and(|tests| tests.met);
        // Keep scores out of commit messages, where a later judge could infer the pass mark from them.
        let conditions: Vec<_> =
            [Condition::new(&name_of(&fate), true, &terms.step)].into_iter().chain(tests).collect();
        let how = if fate == Fate::Passed { String::new() } else { format!(" ({})", name_of(&fate)) };
        let subject = commit::Subject { what: &format!("step {number}{how}"), topic: Some(&terms.step) };
        commit::job(subject, &conditions, tests_pass, mark, self.ctx).into()
    }

    /// The assignment of a judge or meta-judge. Notes go to the implementer, unless this role has asked a question.
    fn examiner(&self, role: &str) -> Assignment {
        Assignment {
            takes_notes: self.ctx.snapshot.loop_state.has_asked(role),
            ..self.assignment(role, Tier::Top)
        }
    }

    pub(super) fn assignment(&self, role: &str, tier: Tier) -> Assignment {
        let (settings, installed) = (&self.ctx.requirements.settings, &self.ctx.outside.installed);
        let cast = settings.cast_as(role, tier.casting(&settings.steps.tiers), installed);
        Assignment { cast: cast.unwrap_or_default(), ..self.ctx.assignment(role) }
    }

    fn mark(&self, hand: &Hand<'_, 'a>, stage: Stage, attempt: usize) -> Mark {
        Mark {
            step: Some(hand.step.number),
            attempt: Some(attempt as u32),
            memo: json!(self.terms(hand.step)),
            ..Mark::at(stage, self.iteration(hand) as u32)
        }
    }

    fn terms(&self, step: &Step<'_>) -> Terms {
        Terms::new(step, self.outline.steps.len())
    }

    fn iteration(&self, hand: &Hand<'_, 'a>) -> usize {
        self.flow.runs.len() + usize::from(hand.run.is_none())
    }
}

impl<'a> Hand<'_, 'a> {
    pub fn attempts(&self) -> &'a [Attempt] {
        self.run.map_or(&[], |run| &run.attempts)
    }
}

pub(super) fn red_refusal() -> Refusal {
    Refusal {
        reason: "the last step cannot pass while the tests fail".into(),
        hint: "a verdict on it counts only if it is given when they pass".into(),
    }
}

/// Waits for a person. Any edit triggers a new decision, but only edits that [`Board::work`] acts on end the wait.
fn escalation(hint: String) -> Next {
    Next::Wait(
        Status::new(State::Waiting(Waiting::Escalation), hint).at(Stage::Escalation).until(Until::Edited),
    )
}
