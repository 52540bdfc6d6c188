//! Which gates a loop has, and whether their results still hold.

use super::{Condition, Situation};
use crate::format::job::{Gate, Job, Mark, Work};
use crate::format::launch::file;
use crate::gates::{self, GateResult, Inputs, Schedule};

/// A gate that is switched on.
#[derive(Debug, Clone)]
pub struct Hurdle {
    pub gate: Gate,
    pub schedule: Schedule,
}

impl Situation<'_> {
    pub fn gate_inputs(&self) -> Inputs<'_> {
        let (snapshot, memory) = (self.snapshot, &self.snapshot.memory);
        Inputs {
            loop_id: &snapshot.id,
            folder: &snapshot.folder,
            iteration: memory.iteration,
            requirements: &self.bar,
            basis: &self.basis,
            ground: snapshot.ground.as_ref(),
            plan: &snapshot.plan,
            is_merging: memory.handover.is_under_way(),
            mapping_faults: &snapshot.mapping.faults,
            results: &memory.gates,
            latest_turns: &memory.latest,
            outputs: self.flow().outputs(),
        }
    }

    /// None if it is switched off, or the workflow lacks it.
    pub fn gate(&self, gate: Gate) -> Option<Hurdle> {
        if !self.flow().has_gate(gate) {
            return None;
        }
        Some(Hurdle { gate, schedule: (gates::row(gate).schedule)(&self.gate_inputs())? })
    }

    /// In the order in which they run.
    pub fn gates(&self) -> Vec<Hurdle> {
        gates::TABLE.iter().filter_map(|row| self.gate(row.gate)).collect()
    }

    /// Those that block completion.
    pub fn required_gates(&self) -> Vec<Hurdle> {
        self.gates().into_iter().filter(|hurdle| hurdle.schedule.required).collect()
    }
}

impl Hurdle {
    /// Its result, if that holds for things as they are.
    pub fn result<'a>(&self, situation: &Situation<'a>) -> Option<&'a GateResult> {
        let result = situation.snapshot.memory.gates.get(&self.gate)?;
        (result.key.as_ref() == Some(&self.schedule.key)).then_some(result)
    }

    pub fn is_red(&self, situation: &Situation<'_>) -> bool {
        self.result(situation).is_some_and(|result| !result.report.ok)
    }

    /// The job that runs it, unless its result still holds.
    pub fn due(&self, mark: Mark, situation: &Situation<'_>) -> Option<Job> {
        if self.result(situation).is_some() {
            return None;
        }
        let Schedule { key, commands, .. } = self.schedule.clone();
        Some(Job::new(self.gate.name(), mark, Work::Gate { gate: self.gate, key, commands }))
    }

    pub fn condition(&self, situation: &Situation<'_>) -> Condition {
        let name = self.gate.name();
        match self.result(situation) {
            Some(GateResult { report, turn, .. }) => {
                let file = if self.schedule.commands.is_empty() { "result.json" } else { file::LOG };
                let see = (!report.ok).then(|| situation.snapshot.path(&format!("turns/{turn}/{file}")));
                Condition { see, ..Condition::new(name, report.ok, &report.summary) }
            }
            None => Condition::new(name, false, "not yet run on this code"),
        }
    }
}
