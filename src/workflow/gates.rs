//! Which gates a loop has, and whether their results still hold.

use super::memory::GateResult;
use super::{Condition, Situation};
use crate::format::digest::Digest;
use crate::format::job::{Gate, Job, Mark, Work};
use crate::format::launch::file;
use crate::format::settings::GateMode;

/// A gate that is switched on.
#[derive(Debug, Clone)]
pub struct Hurdle {
    pub gate: Gate,
    pub timing: Timing,
    /// Whether it blocks completion, or only informs.
    pub required: bool,
    /// Everything that its result depends on.
    key: Digest,
    commands: Vec<String>,
}

/// The earliest moment in an iteration at which a gate runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timing {
    /// Once the code has been written.
    AfterWork,
    /// Once the tester has had its turn.
    AfterTester,
    /// Once no task is open, or after a `DONE`.
    OnPromise,
}

pub fn tests(situation: &Situation<'_>) -> Option<Hurdle> {
    let tests = &situation.bar.settings.tests;
    (!tests.commands.is_empty()).then(|| Hurdle {
        gate: Gate::Tests,
        timing: if tests.mode == GateMode::OnPromise { Timing::OnPromise } else { Timing::AfterWork },
        required: true,
        key: Digest::of_value(&(&situation.basis.code, &tests.commands)),
        commands: tests.commands.clone(),
    })
}

/// Every gate of a build loop, in the order in which they run.
pub fn all(situation: &Situation<'_>) -> Vec<Hurdle> {
    let (bar, claims) = (&situation.bar, &situation.snapshot.memory.flows.build.coverage);
    let coverage = (bar.settings.coverage && !bar.criteria.is_empty()).then(|| Hurdle {
        gate: Gate::Coverage,
        timing: Timing::AfterTester,
        required: true,
        key: Digest::of_value(&(&situation.basis.code, &bar.criteria, claims)),
        commands: Vec::new(),
    });
    tests(situation).into_iter().chain(coverage).collect()
}

impl Hurdle {
    /// Its result, if that holds for things as they are.
    pub fn result<'a>(&self, situation: &Situation<'a>) -> Option<&'a GateResult> {
        situation
            .snapshot
            .memory
            .gates
            .get(&self.gate)
            .filter(|result| result.key.as_ref() == Some(&self.key))
    }

    pub fn is_red(&self, situation: &Situation<'_>) -> bool {
        self.result(situation).is_some_and(|result| !result.report.ok)
    }

    /// The job that runs it, unless its result still holds.
    pub fn due(&self, mark: Mark, situation: &Situation<'_>) -> Option<Job> {
        let work = || Work::Gate { gate: self.gate, key: self.key.clone(), commands: self.commands.clone() };
        self.result(situation).is_none().then(|| Job::new(self.gate.name(), mark, work()))
    }

    pub fn condition(&self, situation: &Situation<'_>) -> Condition {
        let name = self.gate.name();
        match self.result(situation) {
            Some(GateResult { report, turn, .. }) => {
                let file = if self.commands.is_empty() { "result.json" } else { file::LOG };
                let see = (!report.ok).then(|| situation.snapshot.path(&format!("turns/{turn}/{file}")));
                Condition { see, ..Condition::new(name, report.ok, &report.summary) }
            }
            None => Condition::new(name, false, "not yet run on this code"),
        }
    }
}
