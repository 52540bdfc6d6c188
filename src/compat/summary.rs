//! The repository as the bash tool saw it: one loop at work, or none.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::stamp;
use crate::compat::tally::Tally;
use crate::engine::snapshot::Snapshot;
use crate::format::state::{State, Waiting};
use crate::format::text;
use crate::query::inspect::LoopView;
use crate::store::Folder;
use crate::store::{Store, to_json};

/// What the status keys need of one loop.
#[derive(Debug, Clone)]
pub struct LoopSummary {
    id: String,
    entry: Option<usize>,
    pub active: bool,
    complete: bool,
    iteration: u32,
    pub at: Option<Timestamp>,
}

impl LoopSummary {
    pub fn of(snapshot: &Snapshot, state: &State) -> Self {
        Self {
            id: snapshot.id.clone(),
            entry: snapshot.entry,
            active: matches!(state, State::Running | State::Waiting(Waiting::UsageLimit | Waiting::Backoff)),
            complete: state.is_complete(),
            iteration: snapshot.iteration(),
            at: snapshot.updated_at(),
        }
    }
}

/// Sorts the loops in the order of the config's `loops[]`, followed by the others by id.
pub fn in_order(views: &[LoopView]) -> Vec<&LoopView> {
    let mut views: Vec<_> = views.iter().collect();
    views.sort_by_key(|view| view.snapshot.entry.unwrap_or(usize::MAX));
    views
}

/// `active`, `loop_index`, `iteration`, `current_loop_id` and `updated_at`.
pub fn status_keys(views: &[LoopView]) -> Map<String, Value> {
    keys(views.iter().map(|view| LoopSummary::of(&view.snapshot, &view.status.state)).collect())
}

/// `.superloop/state.json`. Only a config with a `spec_file` can have scripts that read it.
pub fn write_state<'a>(
    store: &Store,
    summaries: impl Iterator<Item = &'a LoopSummary>,
    now: Timestamp,
) -> Result<()> {
    if store.lone.is_some() || store.config(now).value.entries().all(|entry| entry.spec_file.is_none()) {
        return Ok(());
    }
    store.derive_state(&to_json(&keys(summaries.cloned().collect()))?)
}

fn keys(mut summaries: Vec<LoopSummary>) -> Map<String, Value> {
    summaries.sort_by_key(|summary| summary.entry.unwrap_or(usize::MAX));
    let begun = |summary: &LoopSummary| !summary.complete && summary.iteration > 0;
    let index = (summaries.iter().position(|summary| summary.active))
        .or_else(|| summaries.iter().position(begun))
        .or_else(|| summaries.iter().position(|summary| !summary.complete))
        .unwrap_or(summaries.len());
    let current = summaries.get(index).filter(|summary| summary.active || begun(summary));
    let keys = [
        ("active", json!(current.is_some_and(|summary| summary.active))),
        ("loop_index", json!(current.and_then(|summary| summary.entry).unwrap_or(index))),
        ("iteration", json!(current.map_or(0, |summary| summary.iteration))),
        ("current_loop_id", json!(current.map_or("", |summary| &summary.id))),
        ("updated_at", json!(summaries.iter().filter_map(|summary| summary.at).max().map(stamp))),
    ];
    keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

/// One line of `key=value` words.
pub fn summary_line(view: &LoopView, folder: &Folder<'_>) -> String {
    let (snapshot, state) = (&view.snapshot, &view.status.state);
    text::one_line(&format!(
        "loop={} run_id={} iteration={} {} completion_ok={} state={} {}",
        snapshot.id,
        snapshot.loop_state.began_at.map_or("none".into(), stamp),
        snapshot.iteration(),
        Tally::now(&view.decision_context()),
        state.is_complete(),
        state.name(),
        delegation(snapshot.iteration(), folder),
    ))
}

/// The counts of this iteration's delegation.
fn delegation(iteration: u32, folder: &Folder<'_>) -> String {
    let read = |role| {
        serde_json::from_slice::<serde_json::Value>(&folder.read(format!("delegation/latest/{role}.json"))?)
            .ok()
    };
    let runs: Vec<_> = ["planner", "implementer"]
        .into_iter()
        .filter_map(read)
        .filter(|run| run["iteration"] == iteration)
        .collect();
    let sum = |at: &str| runs.iter().filter_map(|run| run["execution"].pointer(at)?.as_u64()).sum::<u64>();
    format!(
        "delegation_roles={0} delegation_enabled_roles={0} delegation_children={1} delegation_failed={2} delegation_recon_violations={3}",
        runs.len(),
        sum("/executed_children"),
        sum("/failed_children"),
        sum("/state_counts/policy_violation"),
    )
}
