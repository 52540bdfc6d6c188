//! Which gates a loop has, and whether their results still hold.

use serde_json::json;

use super::held::Bar;
use super::memory::GateResult;
use super::snapshot::Marker;
use super::{Condition, Next, Situation};
use crate::format::digest::Digest;
use crate::format::job::{Entry, Gate, Job, Mark, Work};
use crate::format::launch::file;
use crate::format::settings::{GateMode, Workflow};
use crate::format::state::{State, Stopped};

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

impl Timing {
    fn of(mode: GateMode) -> Self {
        if mode == GateMode::OnPromise { Self::OnPromise } else { Self::AfterWork }
    }
}

pub fn tests(situation: &Situation<'_>) -> Option<Hurdle> {
    let tests = &situation.bar.settings.tests;
    (!tests.commands.is_empty()).then(|| Hurdle {
        gate: Gate::Tests,
        timing: Timing::of(tests.mode),
        required: true,
        key: Digest::of_value(&(&situation.basis.code, &tests.commands)),
        commands: tests.commands.clone(),
    })
}

fn coverage(situation: &Situation<'_>) -> Option<Hurdle> {
    let (bar, claims) = (&situation.bar, &situation.snapshot.memory.flows.build.coverage);
    (bar.settings.coverage && !bar.criteria.is_empty()).then(|| Hurdle {
        gate: Gate::Coverage,
        timing: Timing::AfterTester,
        required: true,
        key: Digest::of_value(&(&situation.basis.code, &bar.criteria, claims)),
        commands: Vec::new(),
    })
}

/// A gate that sees more than the code: ignored files, the loop's own, or git's state.
fn inspection(gate: Gate, situation: &Situation<'_>) -> Option<Hurdle> {
    let (bar, memory, basis) = (&situation.bar, &situation.snapshot.memory, &situation.basis);
    let (settings, validation) = (&bar.settings, &bar.settings.validation);
    // These two judge the loop's own run. A merge may have a fresh worktree, without the ignored files.
    let running = !memory.handover.is_under_way();
    let (required, timing, terms) = match gate {
        Gate::Checklist if !settings.checklists.is_empty() => {
            (true, Timing::AfterWork, json!(settings.checklists))
        }
        Gate::Validation if validation.is_on() => {
            let terms = json!([bar.mappings, situation.snapshot.mapping.faults]);
            (validation.is_required(), Timing::of(validation.mode), terms)
        }
        Gate::Prerequisites if settings.prerequisites.enabled => {
            (settings.prerequisites.is_required(), Timing::AfterWork, json!(settings.prerequisites.checks))
        }
        Gate::Evidence if settings.evidence.enabled && running => {
            (settings.evidence.is_required(), Timing::AfterTester, json!(settings.evidence.artifacts))
        }
        Gate::Lifecycle if settings.lifecycle.enabled && running => {
            (settings.lifecycle.is_required(), Timing::AfterTester, json!(settings.lifecycle))
        }
        _ => return None,
    };
    // What the tests build is often what is looked for, so their run calls for a new look.
    let built = memory.gates.get(&Gate::Tests).map(|result| &result.turn).filter(|_| gate > Gate::Tests);
    // Apart from the plan, the files of the loop's folder follow its agents' turns.
    let own = reads_own_folder(gate, bar)
        .then(|| (&basis.plan, (gate != Gate::Checklist).then_some(&memory.latest)));
    let key = Digest::of_value(&(&basis.code, &basis.spec, memory.iteration, terms, built, own));
    Some(Hurdle { gate, timing, required, key, commands: Vec::new() })
}

/// Whether the gate names a file in a loop's folder.
pub fn reads_own_folder(gate: Gate, bar: &Bar<'_>) -> bool {
    let (settings, is_own) = (&bar.settings, |path: &String| path.contains(".superloop/loops/"));
    match gate {
        Gate::Checklist => settings.checklists.iter().any(is_own),
        Gate::Validation => {
            bar.mappings.iter().any(|it| is_own(&it.config.entry) || it.config.paths.iter().any(is_own))
        }
        Gate::Prerequisites => settings.prerequisites.checks.iter().any(|check| is_own(&check.path)),
        Gate::Evidence => settings.evidence.artifacts.iter().any(is_own),
        Gate::Tests | Gate::Coverage | Gate::Lifecycle => false,
    }
}

/// Every gate of a build loop, in the order in which they run.
pub fn all(situation: &Situation<'_>) -> Vec<Hurdle> {
    let hurdle = |gate| match gate {
        Gate::Tests => tests(situation),
        Gate::Coverage => coverage(situation),
        _ if situation.snapshot.workflow() != Workflow::Build => None,
        _ => inspection(gate, situation),
    };
    Gate::ALL.into_iter().filter_map(hurdle).collect()
}

/// What the gates put before a build loop's next iteration, or else `next`.
pub fn intercept(next: Next, situation: &Situation<'_>) -> Next {
    let (snapshot, memory) = (situation.snapshot, &situation.snapshot.memory);
    let goes_round = match &next {
        Next::Run(jobs) => jobs.iter().any(|job| job.mark.iteration > memory.iteration),
        Next::Rest(rest) => matches!(rest.state, State::Stopped(_)),
        Next::Invalid(_) | Next::Complete(_) => false,
    };
    if !goes_round || !snapshot.live.is_empty() || snapshot.workflow() != Workflow::Build {
        return next;
    }
    // No agent may touch a branch, so another iteration could not help.
    if situation.bar.settings.lifecycle.block_on_failure
        && let Some(audit) =
            inspection(Gate::Lifecycle, situation).filter(|it| it.required && it.is_red(situation))
    {
        let hint = format!(
            "lifecycle: {}; then run `superloop start {}`",
            audit.condition(situation).detail,
            snapshot.id
        );
        return Next::stop_until_edited(Stopped::Stuck, hint);
    }
    // What a person has put right outside the code may be all that was missing.
    let is_red = |gate: Gate| inspection(gate, situation).is_some_and(|hurdle| hurdle.is_red(situation));
    if matches!(next, Next::Rest(_)) && situation.has(Marker::Start) && Gate::ALL.into_iter().any(is_red) {
        return situation.record(Entry::Release { notes: memory.releasing_notes.clone() }).into();
    }
    let unseen = matches!(next, Next::Run(_)) && !memory.gates.contains_key(&Gate::Prerequisites);
    let chore = Mark { iteration: memory.iteration, ..Mark::default() };
    let first_look = inspection(Gate::Prerequisites, situation).filter(|_| unseen);
    first_look.and_then(|hurdle| hurdle.due(chore, situation)).map_or(next, Next::from)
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
