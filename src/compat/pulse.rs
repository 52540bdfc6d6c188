//! The repository as the bash tool saw it: one loop at work, or none.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::stamp;
use crate::compat::tally::Tally;
use crate::engine::snapshot::Snapshot;
use crate::format::state::{State, Waiting};
use crate::format::text;
use crate::query::inspect::Look;
use crate::store::{Store, to_json};

/// What the status keys need of one loop.
#[derive(Debug, Clone)]
pub struct Pulse {
    id: String,
    entry: Option<usize>,
    pub active: bool,
    complete: bool,
    iteration: u32,
    pub at: Option<Timestamp>,
}

impl Pulse {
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

/// As `loops[]` lists them, and then the rest by their ids.
pub fn in_order(looks: &[Look]) -> Vec<&Look> {
    let mut looks: Vec<_> = looks.iter().collect();
    looks.sort_by_key(|look| look.snapshot.entry.unwrap_or(usize::MAX));
    looks
}

/// `active`, `loop_index`, `iteration`, `current_loop_id` and `updated_at`.
pub fn status_keys(looks: &[Look]) -> Map<String, Value> {
    keys(looks.iter().map(|look| Pulse::of(&look.snapshot, &look.rest.state)).collect())
}

/// `.superloop/state.json`. Only a config with a `spec_file` can have scripts that read it.
pub fn write_state<'a>(store: &Store, pulses: impl Iterator<Item = &'a Pulse>, now: Timestamp) -> Result<()> {
    if store.lone.is_some() || store.config(now).value.entries().all(|entry| entry.spec_file.is_none()) {
        return Ok(());
    }
    store.derive_state(&to_json(&keys(pulses.cloned().collect()))?)
}

fn keys(mut pulses: Vec<Pulse>) -> Map<String, Value> {
    pulses.sort_by_key(|pulse| pulse.entry.unwrap_or(usize::MAX));
    let begun = |pulse: &Pulse| !pulse.complete && pulse.iteration > 0;
    let index = (pulses.iter().position(|pulse| pulse.active))
        .or_else(|| pulses.iter().position(begun))
        .or_else(|| pulses.iter().position(|pulse| !pulse.complete))
        .unwrap_or(pulses.len());
    let current = pulses.get(index).filter(|pulse| pulse.active || begun(pulse));
    let keys = [
        ("active", json!(current.is_some_and(|pulse| pulse.active))),
        ("loop_index", json!(current.and_then(|pulse| pulse.entry).unwrap_or(index))),
        ("iteration", json!(current.map_or(0, |pulse| pulse.iteration))),
        ("current_loop_id", json!(current.map_or("", |pulse| &pulse.id))),
        ("updated_at", json!(pulses.iter().filter_map(|pulse| pulse.at).max().map(stamp))),
    ];
    keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

/// One line of `key=value` words.
pub fn summary_line(look: &Look) -> String {
    let (snapshot, state) = (&look.snapshot, &look.rest.state);
    text::one_line(&format!(
        "loop={} run_id={} iteration={} {} completion_ok={} state={}",
        snapshot.id,
        snapshot.memory.began_at.map_or("none".into(), stamp),
        Pulse::of(snapshot, state).iteration,
        Tally::now(&look.situation()),
        state.is_complete(),
        state.name(),
    ))
}
