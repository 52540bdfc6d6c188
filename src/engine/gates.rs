//! Which gates a loop has, and whether their results still hold.

use super::{Condition, DecisionContext};
use super::{State, Status, Stopped, Until};
use crate::format::job::{Completion, Site};
use crate::format::job::{Gate, Job, Mark, Work};
use crate::format::launch::file;
use crate::format::proof::CheckOutcome;
use crate::format::term::Term;
use crate::gates::{self, GateResult, Inputs, Schedule, Timing};

/// A gate that is switched on.
#[derive(Debug, Clone)]
pub struct ActiveGate {
    pub gate: Gate,
    pub schedule: Schedule,
}

impl DecisionContext<'_> {
    pub fn gate_inputs(&self) -> Inputs<'_> {
        let (snapshot, loop_state) = (self.snapshot, &self.snapshot.loop_state);
        Inputs {
            loop_id: &snapshot.id,
            folder: &snapshot.folder,
            iteration: loop_state.iteration,
            requirements: &self.requirements,
            basis: &self.basis,
            git_state: snapshot.git_state.as_ref(),
            base: loop_state
                .handover
                .base()
                .or(snapshot.git_state.as_ref().map(|git_state| &git_state.origin)),
            plan: &snapshot.plan,
            is_merging: loop_state.handover.is_under_way(),
            mapping_faults: &snapshot.mapping.faults,
            results: &loop_state.gates,
            latest_turns: &loop_state.latest,
            outputs: self.flow().outputs(),
            commit_message: super::commit::message_for_hooks(self),
        }
    }

    /// None if the gate is switched off, or the workflow lacks it.
    pub fn gate(&self, gate: Gate) -> Option<ActiveGate> {
        if !self.flow().has_gate(gate) {
            return None;
        }
        Some(ActiveGate { gate, schedule: (gates::row(gate).schedule)(&self.gate_inputs())? })
    }

    /// The active gates, in the order in which they run.
    pub fn gates(&self) -> Vec<ActiveGate> {
        gates::TABLE.iter().filter_map(|row| self.gate(row.gate)).collect()
    }

    /// The gates that block completion.
    pub fn required_gates(&self) -> Vec<ActiveGate> {
        self.gates()
            .into_iter()
            .filter(|active| active.schedule.required && active.schedule.timing != Timing::BeforeWork)
            .collect()
    }

    /// The completion of a loop that changes code. `work` says what the loop did.
    pub fn completion(&self, work: &str, is_tested: bool) -> Completion {
        let mut completion = Completion::new(work, is_tested, self.snapshot.has_changes());
        for active in self.last_gates() {
            let Some(report) = active.result(self).map(|result| &result.report) else { continue };
            let outcome = match report.per_test.as_ref().map(|it| it.outcome) {
                Some(CheckOutcome::Held) if active.schedule.required => "held and accepted",
                outcome => outcome.map_or("not run", CheckOutcome::name),
            };
            completion.summary += &format!(", {} {outcome}", active.gate.name());
        }
        completion
    }

    /// The gates that are worth a run only when all others are green, if they are.
    pub fn last_gates(&self) -> Vec<ActiveGate> {
        let is_last = |active: &ActiveGate| active.schedule.timing == Timing::Last;
        let is_green = |active: &ActiveGate| active.result(self).is_some_and(|result| result.report.ok);
        let is_time = self.required_gates().iter().all(|active| is_last(active) || is_green(active));
        self.gates().into_iter().filter(|active| is_time && is_last(active)).collect()
    }

    /// `jobs`, with the gate that looks at the base if that is due. Only agents that write no code run beside it.
    pub(super) fn with_early_gate(&self, mut jobs: Vec<Job>) -> Result<Vec<Job>, Status> {
        let needs_base = jobs.iter().any(|job| matches!(job.work, Work::Agent(_) | Work::Gate { .. }));
        let early = self
            .gates()
            .into_iter()
            .find(|active| needs_base && active.schedule.timing == Timing::BeforeWork);
        let Some(early) = early else { return Ok(jobs) };
        if early.schedule.required && early.is_red(self) {
            let (condition, id) = (early.condition(self), &self.snapshot.id);
            let hint = format!(
                "{} {}; mend that, then run `superloop start {id}`",
                condition.name, condition.detail
            );
            return Err(Status::new(State::Stopped(Stopped::SetupFailed), hint).until(Until::Edited));
        }
        if let Some(job) =
            early.due(Mark { iteration: self.snapshot.loop_state.iteration, ..Mark::default() }, self)
        {
            jobs.retain(|job| job.assignment().is_some_and(|assignment| assignment.site != Site::Writing));
            jobs.push(job);
        }
        Ok(jobs)
    }

    /// What the gates hold for a person to judge. After a merge that was given up, that is about the merged code.
    pub(super) fn findings(&self) -> Vec<Term> {
        let loop_state = &self.snapshot.loop_state;
        let holding = loop_state
            .gates
            .iter()
            .filter_map(|(gate, result)| Some((gate, result.report.per_test.as_ref()?)));
        let counts = |active: ActiveGate| {
            active.schedule.required && (active.result(self).is_some() || loop_state.handover.has_failed())
        };
        let current =
            holding.filter(|(gate, it)| !it.held.is_empty() && self.gate(**gate).is_some_and(counts));
        let terms = current.flat_map(|(_, it)| it.held.iter().cloned().map(Term::Finding));
        terms.filter(|term| !loop_state.has_accepted(term)).collect()
    }
}

impl ActiveGate {
    /// The gate's latest result, unless its inputs have changed since.
    pub fn result<'a>(&self, ctx: &DecisionContext<'a>) -> Option<&'a GateResult> {
        let result = ctx.snapshot.loop_state.gates.get(&self.gate)?;
        (result.key.as_ref() == Some(&self.schedule.key)).then_some(result)
    }

    pub fn is_red(&self, ctx: &DecisionContext<'_>) -> bool {
        self.result(ctx).is_some_and(|result| !result.report.ok)
    }

    /// The job that runs the gate, unless its result still holds.
    pub fn due(&self, mark: Mark, ctx: &DecisionContext<'_>) -> Option<Job> {
        self.result(ctx).is_none().then(|| self.job(mark))
    }

    /// The gate's result, if its commands have failed and were run only once. The proof repeats its own runs.
    pub fn unconfirmed<'a>(&self, ctx: &DecisionContext<'a>) -> Option<&'a GateResult> {
        let can_flake =
            self.schedule.required && !self.schedule.commands.is_empty() && !self.gate.has_own_checkout();
        self.result(ctx).filter(|result| can_flake && !result.report.ok && !result.is_rerun)
    }

    /// Like [`due`](Self::due), but at the lean pace a failure is run again before an agent is paid for it.
    pub fn due_or_unconfirmed(&self, mark: Mark, ctx: &DecisionContext<'_>) -> Option<Job> {
        let again = ctx.is_lean() && self.unconfirmed(ctx).is_some();
        (again || self.result(ctx).is_none()).then(|| self.job(mark))
    }

    pub fn job(&self, mark: Mark) -> Job {
        let Schedule { key, commands, .. } = self.schedule.clone();
        Job::new(self.gate.name(), mark, Work::Gate { gate: self.gate, key, commands })
    }

    pub fn condition(&self, ctx: &DecisionContext<'_>) -> Condition {
        let (name, loop_state) = (self.gate.name(), &ctx.snapshot.loop_state);
        // Landing moves the base, which outdates the very results that allowed it.
        let at_landing = loop_state.gates.get(&self.gate).filter(|_| loop_state.handover.has_landed());
        match self.result(ctx).or(at_landing) {
            Some(GateResult { report, turn, .. }) => {
                let file = if self.schedule.commands.is_empty() { "result.json" } else { file::LOG };
                let see = (!report.ok).then(|| ctx.snapshot.path(&format!("turns/{turn}/{file}")));
                let outcome = report.per_test.as_ref().map(|it| it.outcome);
                let is_doubtful = matches!(outcome, Some(CheckOutcome::Held | CheckOutcome::Inconclusive));
                let output = outcome.filter(|outcome| outcome.blocks()).map(|_| report.detail.clone());
                Condition { see, is_doubtful, output, ..Condition::new(name, report.ok, &report.summary) }
            }
            None => Condition::new(name, false, "not yet run on this code"),
        }
    }
}
