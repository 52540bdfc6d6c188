//! Pure decisions: no I/O and no clock.
//!
//! [`decide`] holds what every loop shares: crashes, hand edits, failures, budgets, the hand-over. A [`Flow`]
//! holds only what one workflow does next.

mod admit;
pub mod advice;
pub mod briefing;
pub mod chart;
pub mod commit;
mod context;
mod decide;
pub mod dependencies;
pub mod events;
pub mod gates;
pub mod handover;
pub mod held;
mod import;
pub mod leftovers;
pub mod login;
pub mod loop_state;
mod notes;
mod preparation;
pub mod reset;
pub mod retry_state;
pub mod schedule;
pub mod seen;
pub mod side_call;
pub mod snapshot;
pub mod spend;

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::admit::NO_AGENT_CLI;
use self::briefing::Briefing;
use self::chart::Chart;
pub use self::context::DecisionContext;
pub use self::decide::{Action, BUSY, Decision, PARKED, PAUSE_NOW, decide};
use crate::format::event::Event;
use crate::format::job::{Completion, Entry, Gate, Job, Refusal};
use crate::format::problem::Problem;
use crate::format::settings::Pace;
use crate::format::settings::Workflow;
use crate::format::state::{Stage, State, Stopped};
use crate::format::turn::{Delivery, Turn};
use crate::format::verdict::{Verdict, Word};

#[derive(Debug, Default)]
pub struct Shortfall {
    /// As in "1 step skipped".
    pub words: String,
    /// The keys of the tasks that are ticked and were not done.
    pub tasks: Vec<String>,
}

/// One workflow: a fold over the turns that did their job, and what follows from it.
pub trait Flow {
    fn chart(&self, pace: Pace) -> &'static Chart;

    /// Whether `git.history: squash` makes one commit of this workflow's commits.
    fn can_squash(&self) -> bool {
        false
    }

    /// Whether the workflow runs this gate, if the gate is switched on.
    fn has_gate(&self, _gate: Gate) -> bool {
        false
    }

    /// The files that the workflow's agents have handed in for the gates to check, by name.
    fn outputs(&self) -> &BTreeMap<String, String> {
        const { &BTreeMap::new() }
    }

    /// Whether a call uses up the overrun of the budget that a person's verdict allowed.
    fn ends_credit(&self, delivery: &Delivery) -> bool {
        delivery.verdict.is_some()
    }

    /// Warnings about settings that this workflow ignores.
    fn warnings(&self, _ctx: &DecisionContext<'_>) -> Vec<Problem> {
        Vec::new()
    }

    /// Whether the plan has work left for this workflow, which reopens a complete loop.
    fn has_open_work(&self, ctx: &DecisionContext<'_>) -> bool {
        ctx.snapshot.changes_code() && ctx.snapshot.plan.open_tasks().next().is_some()
    }

    /// Takes in a turn that did its job, a dispensable one that failed, or a record.
    fn absorb(&mut self, turn: &Turn);

    /// Called for a turn that the engine will run again.
    fn absorb_failure(&mut self, _turn: &Turn) {}

    /// What to do now. Keep returning the running jobs for as long as other jobs may start beside them.
    fn next(&self, ctx: &DecisionContext<'_>) -> Next;

    /// What the agent of `job` is told and given.
    fn brief(&self, job: &Job, ctx: &DecisionContext<'_>) -> Briefing;

    /// The conditions that the loop must meet to complete.
    fn conditions(&self, ctx: &DecisionContext<'_>) -> Vec<Condition>;

    /// Why a person's verdict cannot have the effect that it asks for. It is then recorded, and does nothing.
    fn objects_to(&self, verdict: &Verdict, ctx: &DecisionContext<'_>) -> Option<Refusal>;

    /// Whether this record sets a complete loop going again.
    fn reopens(&self, entry: &Entry) -> bool {
        match entry {
            Entry::Verdict { verdict, .. } => verdict.verdict == Word::Continue,
            Entry::FollowUp { reopens, .. } => *reopens,
            entry => *entry == Entry::Reopen,
        }
    }

    /// What to write for people when `turn` is finalized, before it is absorbed.
    fn publications(&self, _turn: &Turn, _ctx: &DecisionContext<'_>) -> Vec<Publication> {
        Vec::new()
    }

    /// The workflow's own events for a job that begins.
    fn opening_events(&self, _job: &Job, _ctx: &DecisionContext<'_>) -> Vec<Event> {
        Vec::new()
    }

    /// The workflow's own events for a turn, before the turn is absorbed.
    fn events(&self, _turn: &Turn) -> Vec<Event> {
        Vec::new()
    }

    /// Files below the loop's folder that the next snapshot should hold. A file named `verdict.json` has the same
    /// effect as the loop's own `verdict.json`.
    fn watched(&self) -> Vec<String> {
        Vec::new()
    }

    /// What keeps the loop's end from being a plain success.
    fn shortfall(&self, _ctx: &DecisionContext<'_>) -> Option<Shortfall> {
        None
    }

    /// The file in the loop's folder that is put on the desks of the loops that run `after` it.
    fn handed_on(&self) -> Option<&'static str> {
        None
    }

    /// What `status --json` shows of the workflow under `detail`.
    fn detail(&self, _ctx: &DecisionContext<'_>) -> serde_json::Value {
        serde_json::Value::Null
    }
}

/// An answer to [`Flow::objects_to`].
pub fn refusal(reason: &str, hint: &str) -> Option<Refusal> {
    Some(Refusal { reason: reason.into(), hint: hint.into() })
}

/// The state of every workflow for one loop, which uses one of them.
pub trait Flows: Any + fmt::Debug + Send + Sync {
    fn get(&self, workflow: Workflow) -> &dyn Flow;
    fn get_mut(&mut self, workflow: Workflow) -> &mut dyn Flow;
}

#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    /// Jobs that may run in parallel.
    Run(Vec<Job>),
    Wait(Status),
    Invalid(Vec<Problem>),
    Complete(Completion),
}

impl Next {
    pub fn stop_until_edited(why: Stopped, hint: String) -> Self {
        Self::Wait(Status::new(State::Stopped(why), hint).until(Until::Edited))
    }
}

impl From<Job> for Next {
    fn from(job: Job) -> Self {
        Self::Run(vec![job])
    }
}

/// Why a loop does nothing, and what would move it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Rest")]
pub struct Status {
    pub state: State,
    pub hint: String,
    /// Where the loop rests, if not at the stage of its latest turn.
    pub stage: Option<Stage>,
    pub until: Until,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    /// The files say something else.
    Changed,
    /// Any edit to its tasks, spec, settings or inbox, or `start`. The engine records an [`Entry::Release`].
    Edited,
    Time(#[schemars(with = "String")] Timestamp),
}

impl Status {
    pub fn new(state: State, hint: impl Into<String>) -> Self {
        Self { state, hint: hint.into(), stage: None, until: Until::Changed }
    }

    pub fn invalid(Problem { path, line, message, hint, .. }: &Problem) -> Self {
        let path = path.display().to_string();
        let hint = format!("{path}:{line}: {message}; {hint}");
        Self::new(State::Invalid(path), hint)
    }

    pub fn until(self, until: Until) -> Self {
        Self { until, ..self }
    }

    pub fn at(self, stage: Stage) -> Self {
        Self { stage: Some(stage), ..self }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Condition {
    pub name: String,
    pub met: bool,
    pub detail: String,
    /// The file that says more.
    pub see: Option<String>,
    /// It blocks no agent, but was not shown to hold either.
    #[serde(default, rename = "doubtful", skip_serializing_if = "std::ops::Not::not")]
    pub is_doubtful: bool,
    /// What the tests that matter said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

impl Condition {
    pub fn new(name: &str, met: bool, detail: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            met,
            detail: detail.into(),
            see: None,
            is_doubtful: false,
            output: None,
        }
    }

    /// None if the loop asks for no approval.
    pub fn approval(given: bool, ctx: &DecisionContext<'_>) -> Option<Self> {
        let detail = if given { "given" } else { "not given for this work" };
        ctx.requirements.settings.approval.is_required().then(|| Self::new("approval", given, detail))
    }
}

/// A write to a file that people read or edit. It happens once, even across a crash.
#[derive(Debug, Clone, PartialEq)]
pub enum Publication {
    /// `path` is below the loop's folder.
    File { path: String, text: String },
    /// A copy of the turn's verdict. It does not overwrite what a person has written there.
    Verdict { path: String },
    /// Ticks the first open top-level task with this key in a PHASE file.
    Tick { file: String, key: String },
    /// A new spec. An existing spec is never replaced.
    Spec { id: String, text: String },
}

impl Publication {
    pub fn json(path: String, value: &serde_json::Value) -> Self {
        Self::File { path, text: format!("{value:#}\n") }
    }
}

pub fn keep_last<T>(items: &mut Vec<T>, most: usize) {
    items.drain(..items.len().saturating_sub(most));
}
