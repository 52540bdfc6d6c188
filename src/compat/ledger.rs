//! The files that list a loop's whole history. What they are built from is cached, so that each turn is read once.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::stamp;
use crate::compat::tally::{self, Tally};
use crate::disk::Durability;
use crate::engine::DecisionContext;
use crate::engine::loop_state::LoopState;
use crate::format::VERSION;
use crate::format::import::{APPROVAL, SUMMARY, WRITTEN_BY};
use crate::format::job::{Entry, Gate, Judging, Work};
use crate::format::settings::{Settings, Workflow};
use crate::format::turn::Turn;
use crate::store::history::{self, History};
use crate::store::{Folder, to_json};

pub const LEDGER: &str = "ledger.json";
const USAGE: &str = "usage.jsonl";
const DECISIONS: &str = "decisions.jsonl";
const RELEASE: &str = concat!("superloop ", env!("CARGO_PKG_VERSION"));

/// The cache in `ledger.json`. It is derived from the turns, so deleting it loses nothing.
#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    version: u32,
    release: String,
    history: History,
    book: Book,
}

/// The contents of the history files, accumulated turn by turn.
#[derive(Default, Serialize, Deserialize)]
struct Book {
    iteration: u32,
    /// The turn that keeps the bash tool's files.
    import: Option<String>,
    /// When the iteration that is under way began.
    opened_at: Option<Timestamp>,
    promise: Option<String>,
    entries: Vec<Value>,
    usage: String,
    decisions: String,
    latest: Latest,
}

/// The part of the `Book` that does not grow with the history.
#[derive(Default, Serialize, Deserialize)]
pub struct Latest {
    /// When each gate last ran, and in which iteration.
    pub gates: BTreeMap<Gate, (Timestamp, u32)>,
    /// When the last iteration ended.
    pub closed_at: Option<String>,
    approval: Option<Box<Approval>>,
}

#[derive(Serialize, Deserialize)]
struct Approval {
    /// The loop as it stood when it asked, as an entry of `run-summary.json`.
    candidate: Value,
    decision: Option<Value>,
}

/// Writes the files that list every iteration, call or decision.
pub fn write_history(folder: &Folder<'_>, ctx: &DecisionContext<'_>) -> Result<Latest> {
    let book = Ledger::up_to_date(folder, ctx)?.book;
    book.write(folder, ctx).map(|()| book.latest)
}

impl Ledger {
    fn up_to_date(folder: &Folder<'_>, ctx: &DecisionContext<'_>) -> Result<Self> {
        let (loop_state, settings) = (&ctx.snapshot.loop_state, &ctx.requirements.settings);
        let stored = folder.read(LEDGER).and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        let ours = |it: &Self| {
            it.release == history::BUILD && it.history.loop_state.first_turn == loop_state.first_turn
        };
        let ledger = stored.filter(ours).unwrap_or_default();
        if ledger.history.loop_state.taken == loop_state.taken {
            return Ok(ledger);
        }
        let (mut history, mut book) = (ledger.history.doubted(), ledger.book);
        history.refresh_telling(folder, &mut |turn, after| book.absorb(turn, after, folder, settings))?;
        book.latest.closed_at =
            book.entries.last().and_then(|entry| entry["ended_at"].as_str()).map(str::to_owned);
        let ledger = Self { version: VERSION, release: history::BUILD.into(), history, book };
        folder.write(LEDGER, &serde_json::to_vec(&ledger)?, Durability::Derived)?;
        Ok(ledger)
    }
}

impl Book {
    fn absorb(&mut self, turn: &Turn, history: &History, folder: &Folder<'_>, settings: &Settings) {
        let loop_state = &history.loop_state;
        let (Turn { request, outcome }, job) = (turn, turn.job());
        if loop_state.taken == 1 {
            *self = Self::default();
        }
        let before = std::mem::replace(&mut self.iteration, loop_state.iteration);
        if job.mark.stage.is_some() && job.mark.iteration > before {
            self.opened_at = Some(request.at);
        }
        match &job.work {
            Work::Agent(assignment) => {
                if let Some(Judging::Word { promise }) = &assignment.judging {
                    self.promise = Some(promise.clone());
                }
                self.usage.extend(usage_line(turn));
            }
            Work::Gate { gate, .. } => _ = self.latest.gates.insert(*gate, (outcome.at, job.mark.iteration)),
            Work::Commit { .. } if request.workflow == Workflow::Build && job.mark.stage.is_some() => {
                let entry = self.entry(turn, history, settings);
                // An approval that was given stays valid while the gates run again.
                let is_open = self.latest.approval.as_ref().is_none_or(|it| it.decision.is_none());
                let asks = entry["gates"]["approval"] == "pending";
                if is_open || (asks && self.opened_at.is_some()) {
                    self.latest.approval =
                        asks.then(|| Box::new(Approval { candidate: entry.clone(), decision: None }));
                }
                self.entries.extend(self.opened_at.take().map(|_| entry));
            }
            Work::Record { entry: Entry::Import(_) } => self.import = Some(request.folder()),
            Work::Record { entry: Entry::Complete(_) } if request.workflow == Workflow::Build => {
                let entry = self.entry(turn, history, settings);
                // Only an approval makes a second entry of the iteration that completed the loop.
                let same = |last: &mut Value| {
                    last["iteration"] == entry["iteration"] && last["completion_ok"] == false
                };
                self.entries.pop_if(|last| same(last) && entry["gates"]["approval"] != "approved");
                self.entries.push(entry);
            }
            Work::Record { .. } => self.hear(turn, loop_state, folder),
            _ => {}
        }
    }

    fn hear(&mut self, turn: &Turn, loop_state: &LoopState, folder: &Folder<'_>) {
        let run_id = loop_state.began_at.map(stamp);
        let (Some(status), Some(approval)) = (tally::decision(turn), &mut self.latest.approval) else {
            return;
        };
        if self.opened_at.is_some() || loop_state.completion.is_some() {
            return;
        }
        let ((by, note), at) = (tally::signature(turn), stamp(turn.request.at));
        let line = json!({
            "timestamp": at, "loop_id": folder.id, "run_id": run_id, "iteration": turn.job().mark.iteration,
            "decision": status, "by": by, "note": note, "approval_file": folder.shown.join(APPROVAL),
        });
        self.decisions += &format!("{line}\n");
        approval.decision = Some(json!({ "status": status, "by": by, "note": note, "at": at }));
    }

    fn entry(&self, turn: &Turn, history: &History, settings: &Settings) -> Value {
        let (loop_state, tally) = (&history.loop_state, Tally::after(turn, history, settings));
        let expected = self.promise.as_ref().unwrap_or(&settings.completion_promise);
        let earlier = self.entries.last().map(|last| last["started_at"].clone());
        let started_at = self.opened_at.map(|at| json!(stamp(at))).or(earlier);
        json!({
            "run_id": loop_state.began_at.map(stamp),
            "iteration": turn.job().mark.iteration,
            "started_at": started_at.unwrap_or_else(|| json!(stamp(turn.request.at))),
            "ended_at": stamp(turn.outcome.at),
            "promise": tally::promise(expected, tally.promise),
            "gates": tally.all(),
            "tests_mode": settings.tests.mode,
            "stuck": { "streak": tally.streak, "threshold": tally.threshold },
            "delegation": {},
            "completion_ok": loop_state.completion.is_some(),
            "artifacts": {},
        })
    }

    /// Whatever the bash tool wrote comes first in each file.
    fn write(&self, folder: &Folder<'_>, ctx: &DecisionContext<'_>) -> Result<()> {
        let old =
            |name| self.import.as_ref().and_then(|turn| folder.old_file(turn, name)).unwrap_or_default();
        for (name, ours) in [(USAGE, &self.usage), (DECISIONS, &self.decisions)] {
            let mut lines = old(name);
            lines.extend(lines.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
            lines.extend(ours.bytes());
            if !lines.is_empty() {
                folder.derive(name, &lines)?;
            }
        }
        if ctx.snapshot.workflow() != Workflow::Build {
            return Ok(());
        }
        let theirs: Value = serde_json::from_slice(&old(SUMMARY)).unwrap_or_default();
        let entries: Vec<_> =
            theirs["entries"].as_array().into_iter().flatten().chain(&self.entries).collect();
        let updated_at = entries.last().map(|entry| &entry["ended_at"]);
        let summary = json!({
            "version": VERSION, WRITTEN_BY: RELEASE, "loop_id": folder.id, "updated_at": updated_at, "entries": entries,
        });
        folder.derive(SUMMARY, &to_json(&summary)?)
    }
}

impl Latest {
    /// `approval.json`: the request while the loop waits for an answer, and then the answer.
    pub fn approval(&self, ctx: &DecisionContext<'_>, waits: bool) -> Option<Value> {
        let Approval { candidate, decision } = self.approval.as_deref()?;
        let (snapshot, decision) = (ctx.snapshot, if waits { None } else { decision.as_ref() });
        let status = if waits { json!("pending") } else { decision?["status"].clone() };
        let mut gates = candidate["gates"].clone();
        gates.as_object_mut()?.shift_remove("approval");
        let files = [
            ("gate_summary", "gate-summary.txt"),
            ("evidence", "evidence.json"),
            ("reviewer_report", "review.md"),
            ("test_report", "test-report.md"),
            ("plan", "plan.md"),
        ];
        let mut approval = json!({
            "status": status,
            "loop_id": snapshot.id,
            "run_id": candidate["run_id"],
            "iteration": candidate["iteration"],
            "requested_at": candidate["ended_at"],
            "iteration_started_at": candidate["started_at"],
            "iteration_ended_at": candidate["ended_at"],
            "candidate": { "promise": candidate["promise"], "gates": gates },
            "files": BTreeMap::from(files.map(|(key, name)| (key, snapshot.path(name)))),
        });
        if let Some(decision) = decision {
            approval["decision"] = decision.clone();
            for key in ["at", "by", "note"] {
                approval[format!("decided_{key}")] = decision[key].clone();
            }
        }
        Some(approval)
    }
}

fn usage_line(turn: &Turn) -> Option<String> {
    let (job, usage) = (turn.job(), turn.delivery()?.usage);
    let cast = &job.assignment()?.cast;
    let line = json!({
        "timestamp": stamp(turn.outcome.at),
        "iteration": job.mark.iteration,
        "role": job.role,
        "duration_ms": turn.outcome.awake_ms,
        "runner": cast.runner,
        "model": cast.model,
        "cost_usd": usage.cost_usd,
        "session_id": null,
        "thread_id": null,
        "usage": { "input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens },
        "session_file": null,
        "turn": turn.request.folder(),
    });
    Some(format!("{line}\n"))
}
