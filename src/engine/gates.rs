//! Which gates a loop has, and whether their results still hold.

use super::{Condition, DecisionContext};
use crate::format::job::{Gate, Job, Mark, Work};
use crate::format::launch::file;
use crate::gates::{self, GateResult, Inputs, Schedule};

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
            plan: &snapshot.plan,
            is_merging: loop_state.handover.is_under_way(),
            mapping_faults: &snapshot.mapping.faults,
            results: &loop_state.gates,
            latest_turns: &loop_state.latest,
            outputs: self.flow().outputs(),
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
        self.gates().into_iter().filter(|active| active.schedule.required).collect()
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
        if self.result(ctx).is_some() {
            return None;
        }
        let Schedule { key, commands, .. } = self.schedule.clone();
        Some(Job::new(self.gate.name(), mark, Work::Gate { gate: self.gate, key, commands }))
    }

    pub fn condition(&self, ctx: &DecisionContext<'_>) -> Condition {
        let name = self.gate.name();
        match self.result(ctx) {
            Some(GateResult { report, turn, .. }) => {
                let file = if self.schedule.commands.is_empty() { "result.json" } else { file::LOG };
                let see = (!report.ok).then(|| ctx.snapshot.path(&format!("turns/{turn}/{file}")));
                Condition { see, ..Condition::new(name, report.ok, &report.summary) }
            }
            None => Condition::new(name, false, "not yet run on this code"),
        }
    }
}
