//! `horizons.json`: long-term goals, and the loops that are slices of them.

use std::collections::BTreeSet;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::json;
use super::problem::{Checked, Problem};
use super::schema::near_miss;

pub const FILE: &str = ".superloop/horizons.json";

/// Long-term goals, and the loops that are slices of them.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
pub struct Horizons {
    #[serde(rename = "$schema")]
    pub schema: Option<String>,
    #[schemars(range(min = 1, max = 1))]
    pub version: u32,
    /// Whose horizons these are. Superloop does not read it.
    pub organization: Option<Map<String, Value>>,
    pub horizons: Vec<Horizon>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
pub struct Horizon {
    /// What a loop's `horizon_ref` names.
    #[schemars(extend("format" = "filled"))]
    pub id: String,
    pub title: String,
    /// The belief that the work puts to the test.
    pub thesis: String,
    /// How far ahead it lies, from H1 (near) to H3.
    pub level: Level,
    /// A paused or retired horizon holds its loops.
    pub status: Status,
    pub cadence_domain: Cadence,
    #[serde(default)]
    pub execution_slices: Vec<Slice>,
    #[serde(default)]
    pub success_signals: Vec<String>,
    #[serde(default)]
    pub kill_signals: Vec<String>,
    #[serde(default)]
    pub constraints: Vec<String>,
    pub review_cadence: Option<String>,
    pub owner: Option<String>,
    #[schemars(range(min = 0, max = 1))]
    pub confidence: Option<f64>,
    /// How it has moved between levels. Superloop does not read them.
    #[serde(default)]
    pub transitions: Vec<Map<String, Value>>,
}

/// The part of a horizon that one loop delivers.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
pub struct Slice {
    pub id: String,
    pub loop_id: Option<String>,
    /// Your own word for it. The loop's state is shown beside it.
    pub status: Option<String>,
    pub spec_file: Option<String>,
    #[serde(default)]
    pub entry_criteria: Vec<String>,
    #[serde(default)]
    pub exit_criteria: Vec<String>,
    #[serde(default)]
    pub run_ids: Vec<String>,
    #[serde(default)]
    pub evidence_refs: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Level {
    H1,
    H2,
    H3,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Proposed,
    Active,
    Paused,
    Completed,
    Retired,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cadence {
    Realtime,
    Tactical,
    Program,
    Strategic,
}

impl Horizons {
    pub fn parse(path: &Path, bytes: &[u8]) -> Checked<Self> {
        let mut document = json::document(path, bytes)?;
        let mut problems = document.check::<Self>();
        let mut ids = BTreeSet::new();
        for (at, id) in document.select("/horizons/*/id") {
            if let Some(id) = id.as_str().filter(|id| !ids.insert(*id)) {
                problems.push(document.error(&at, format!("two horizons have the id `{id}`"), "rename one"));
            }
        }
        document.finish(problems)
    }

    /// Reports an unknown horizon `id` at `path:line`. If no horizons are defined, that is only a warning.
    pub fn check_reference(&self, id: &str, path: &Path, line: usize) -> Option<Problem> {
        let ids = || self.horizons.iter().map(|horizon| horizon.id.as_str());
        if ids().any(|known| known == id) {
            return None;
        }
        let hint = match near_miss(id, ids()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("add it to {FILE}, or remove `horizon_ref`"),
        };
        let problem = if self.horizons.is_empty() { Problem::warning } else { Problem::error };
        Some(problem(path, line, format!("there is no horizon `{id}`"), hint))
    }

    /// The horizons that a loop belongs to: those that it names, and those that have a slice for it.
    pub fn of_loop<'a>(&'a self, id: &'a str, named: &'a [String]) -> impl Iterator<Item = &'a Horizon> {
        self.horizons.iter().filter(move |horizon| {
            named.contains(&horizon.id)
                || horizon.execution_slices.iter().any(|slice| slice.loop_id.as_deref() == Some(id))
        })
    }
}

impl Status {
    pub fn holds_loops(self) -> bool {
        matches!(self, Self::Paused | Self::Retired)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(horizons: &[(&str, &str)]) -> Checked<Horizons> {
        let horizon = |(id, status): &(&str, &str)| {
            format!(
                r#"{{"id": "{id}", "title": "", "thesis": "", "level": "H1", "status": "{status}", "cadence_domain": "program"}}"#
            )
        };
        let list: Vec<_> = horizons.iter().map(horizon).collect();
        let text = format!("{{\"version\": 1, \"horizons\": [\n{}\n]}}", list.join(",\n"));
        Horizons::parse(Path::new(FILE), text.as_bytes())
    }

    #[test]
    fn a_repeated_id_and_an_unknown_status_are_errors_at_their_lines() {
        let problems = parse(&[("a", "active"), ("a", "active"), ("b", "frozen")]).unwrap_err();
        assert_eq!(problems.iter().map(|problem| problem.line).collect::<Vec<_>>(), [3, 4]);
    }

    #[test]
    fn a_reference_must_name_a_horizon_once_there_are_any() {
        let (horizons, _) = parse(&[("payments", "active")]).unwrap();
        let check = |horizons: &Horizons, id| horizons.check_reference(id, Path::new("a.md"), 1);
        assert_eq!(check(&horizons, "payments"), None);
        let slip = check(&horizons, "payment").unwrap();
        assert!(slip.is_error() && slip.hint.contains("`payments`"));
        assert!(!check(&Horizons::default(), "payments").unwrap().is_error());
    }
}
