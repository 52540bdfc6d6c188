//! How a build loop's gates stand, and the events that say so, in the words that scripts for the bash tool read.

use std::fmt;

use serde_json::{Map, Value, json};

use crate::engine::loop_state::LoopState;
use crate::engine::{DecisionContext, Flow, Status};
use crate::flows::AllFlows;
use crate::flows::build::Build;
use crate::format::event::Event;
use crate::format::job::{Assignment, Entry, Gate, Judging, Work};
use crate::format::launch::FailureKind;
use crate::format::settings::Settings;
use crate::format::state::{Stage, State, Waiting};
use crate::format::term::Term;
use crate::format::turn::{Ending, Product, Turn};
use crate::format::verdict::Word;
use crate::store::history::History;

const GATES: [Gate; 6] =
    [Gate::Tests, Gate::Validation, Gate::Prerequisites, Gate::Checklist, Gate::Evidence, Gate::Lifecycle];

#[derive(Debug, Clone, PartialEq)]
pub struct Tally {
    /// The standing verdict is `DONE`.
    pub promise: bool,
    /// `ok`, `failed` or `skipped`; the checklist is `ok` or `remaining`.
    pub gates: Map<String, Value>,
    /// `skipped`, `pending` or `approved`.
    pub approval: &'static str,
    pub streak: u32,
    pub threshold: u32,
    /// Every condition of completion is met, except perhaps approval.
    pub is_done: bool,
}

impl Tally {
    /// The tally of the current snapshot.
    pub fn now(ctx: &DecisionContext<'_>) -> Self {
        let on: Vec<_> = ctx.gates().iter().map(|active| active.gate).collect();
        let conditions = ctx.flow().conditions(ctx);
        let is_done = conditions.iter().all(|condition| condition.met || condition.name == "approval");
        let (build, settings) = (&AllFlows::of(ctx.snapshot).build, &ctx.requirements.settings);
        Self::of(&ctx.snapshot.loop_state, build, &on, is_done, settings.approval.is_required(), settings)
    }

    /// The tally just after `turn`, which the history must already include.
    pub fn after(turn: &Turn, History { loop_state, flows, .. }: &History, settings: &Settings) -> Self {
        let terms = &turn.request.terms;
        let blocks = |gate: &Gate| terms.iter().any(|term| term.gate() == Some(*gate));
        let green = loop_state.gates.iter().all(|(gate, result)| result.report.ok || !blocks(gate));
        let is_done = flows.build.has_promise() && green && turn.job().refusal.is_none();
        Self::of(loop_state, &flows.build, &GATES, is_done, terms.contains(&Term::Approval), settings)
    }

    fn of(
        loop_state: &LoopState,
        build: &Build,
        on: &[Gate],
        is_done: bool,
        needs_approval: bool,
        settings: &Settings,
    ) -> Self {
        let complete = loop_state.completion.is_some();
        let has_run = !(loop_state.gates.is_empty() && loop_state.latest.is_empty());
        let old = if has_run { None } else { loop_state.imported.as_ref() };
        let word = |gate: Gate| {
            let result = if on.contains(&gate) { loop_state.gates.get(&gate) } else { None };
            let ours = word_for(gate, result.map(|result| result.report.ok));
            json!(old.and_then(|run| run.gates.get(gate.name())).map_or(ours, String::as_str))
        };
        Self {
            promise: complete || build.has_promise(),
            gates: GATES.into_iter().map(|gate| (gate.name().to_owned(), word(gate))).collect(),
            approval: match needs_approval {
                true if complete => "approved",
                true if is_done => "pending",
                _ => "skipped",
            },
            streak: build.streak(),
            threshold: settings.stuck.limit().unwrap_or(0),
            is_done: is_done || complete,
        }
    }

    /// The gates, with the approval.
    pub fn all(&self) -> Map<String, Value> {
        self.gates.clone().into_iter().chain([("approval".to_owned(), json!(self.approval))]).collect()
    }

    fn event(&self, event: Event) -> Event {
        event.with("promise", self.promise).with_all(self.all().into())
    }
}

/// As in `gate-summary.txt`.
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "promise={}", self.promise)?;
        for (gate, word) in &self.gates {
            write!(f, " {gate}={}", word.as_str().unwrap_or_default())?;
        }
        write!(f, " stuck={}/{} approval={}", self.streak, self.threshold, self.approval)
    }
}

/// `ok` is none for a gate that has not run.
pub fn word_for(gate: Gate, ok: Option<bool>) -> &'static str {
    match (gate, ok) {
        (_, Some(true)) | (Gate::Checklist, None) => "ok",
        (Gate::Checklist, Some(false)) => "remaining",
        (_, Some(false)) => "failed",
        (_, None) => "skipped",
    }
}

pub fn promise(expected: &str, matched: bool) -> Value {
    json!({ "expected": expected, "text": matched.then_some(expected), "matched": matched })
}

/// `approved` or `rejected`, if the turn is a person's answer to a request for approval.
pub fn decision(turn: &Turn) -> Option<&'static str> {
    let Some(Entry::Verdict { verdict, .. }) = turn.entry() else { return None };
    match verdict.verdict {
        Word::Done if turn.job().refusal.is_none() => Some("approved"),
        Word::Continue => Some("rejected"),
        _ => None,
    }
}

/// Who gave a person's verdict, and what they said with it.
pub fn signature(turn: &Turn) -> (String, String) {
    let Some(Entry::Verdict { verdict, file }) = turn.entry() else { return Default::default() };
    let said =
        [&verdict.reasoning].into_iter().chain(verdict.open_issues.iter().map(|issue| &issue.description));
    let said: Vec<_> = said.filter(|words| !words.is_empty()).cloned().collect();
    (file.by.clone().unwrap_or_else(|| "a person".into()), said.join("\n"))
}

/// The event to log again when a new daemon or `run` finds a loop still waiting for approval.
pub fn found_waiting(status: &Status) -> Option<Event> {
    (status.state == State::Waiting(Waiting::Approval))
        .then(|| Event::new("approval_wait").with("status", "pending"))
}

/// The events of a turn that has ended, with those of the bash tool in their places among them.
pub fn with_old_events(mut events: Vec<Event>, turn: &Turn, ctx: &DecisionContext<'_>) -> Vec<Event> {
    let (loop_state, settings) = (&ctx.snapshot.loop_state, &*ctx.requirements.settings);
    if let Some(at) = events.iter().position(|event| event.event == "iteration_end") {
        let end = events.remove(at);
        return close_iteration(end, events, turn, ctx);
    }
    let was_asked = || loop_state.stage == Stage::Commit && Tally::now(ctx).approval == "pending";
    match (&turn.job().work, &turn.outcome.product, &turn.outcome.ending) {
        (Work::Gate { gate, .. }, Product::Gate(report), _) => {
            let word = json!(word_for(*gate, Some(report.ok)));
            let ends = events.iter_mut().filter(|event| event.event.ends_with("_end"));
            ends.for_each(|event| drop(event.data.insert("status".into(), word.clone())));
        }
        (Work::Agent(assignment), _, Ending::Failed(failure)) if failure.kind == FailureKind::UsageLimit => {
            let stops = !settings.usage_check.wait_on_limit
                && settings.runner(&assignment.cast.runner).fallback.is_none();
            let event =
                || Event::new("rate_limit_stop").role(&turn.job().role).with("resets_at", failure.resets_at);
            events.extend(stops.then(event));
        }
        (Work::Agent(Assignment { judging: Some(Judging::Word { promise: expected }), .. }), ..) => {
            let checked = turn.verdict().map(|given| promise(expected, given.verdict == Word::Done));
            events.extend(checked.map(|data| Event::new("promise_checked").with_all(data)));
        }
        (Work::Record { entry: Entry::Complete(_) }, ..) if turn.request.terms.contains(&Term::Approval) => {
            events.insert(0, Event::new("approval_consumed").with("status", "approved"));
        }
        _ if let Some(status) = decision(turn)
            && was_asked() =>
        {
            let (by, note) = signature(turn);
            let signed = |name| Event::new(name).with("status", status).with("by", &by).with("note", &note);
            events.push(signed("approval_decision").role("human").status(status));
            events.extend((status == "rejected").then(|| signed("approval_rejected")));
        }
        _ => {}
    }
    events
}

fn close_iteration(end: Event, commit: Vec<Event>, turn: &Turn, ctx: &DecisionContext<'_>) -> Vec<Event> {
    let (mut build, settings) = (AllFlows::of(ctx.snapshot).build.clone(), &*ctx.requirements.settings);
    if turn.outcome.ending == Ending::Done {
        build.absorb(turn);
    }
    let tally = Tally { streak: build.streak(), ..Tally::now(ctx) };
    let Tally { streak, threshold, is_done, .. } = tally;
    let triggered = threshold > 0 && streak >= threshold && !is_done;
    let stuck = |name| Event::new(name).with("streak", streak).with("threshold", threshold);
    let mut events = vec![
        stuck("stuck_checked").with("triggered", triggered).with("action", &settings.stuck.action),
        tally.event(Event::new("gates_evaluated")).with("stuck", format!("{streak}/{threshold}")),
        tally.event(end).with("completion", is_done && tally.approval != "pending"),
    ];
    events.extend(commit);
    events.extend(triggered.then(|| stuck("no_progress_stop")));
    events
}
