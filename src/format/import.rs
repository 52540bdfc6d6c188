//! What the bash tool left in a loop's folder.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const SUMMARY: &str = "run-summary.json";
pub const APPROVAL: &str = "approval.json";
/// The key that tells the daemon's `run-summary.json` from the bash tool's.
pub const WRITTEN_BY: &str = "written_by";
/// The event that the daemon logs when an import is done.
pub const IMPORTED: &str = "loop_imported";

/// Where a run of the bash tool ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OldRun {
    pub reached: Reached,
    pub iteration: u32,
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
    /// How each gate stood after its last whole iteration.
    pub gates: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reached {
    Midway,
    Approval,
    End,
}

impl OldRun {
    /// From `events.jsonl`, `run-summary.json` and `approval.json`. None unless the bash tool wrote them.
    pub fn read(events: &[u8], summary: &[u8], approval: &[u8]) -> Option<Self> {
        let parse = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap_or_default();
        let (summary, approval) = (parse(summary), parse(approval));
        let events = events.split(|byte| *byte == b'\n').map(parse).filter(|line| line["event"].is_string());
        // Every line that the daemon writes has a version.
        let (ours, theirs): (Vec<_>, Vec<_>) = events.partition(|line| line.get("version").is_some());
        if summary.get(WRITTEN_BY).is_some() || ours.iter().any(|line| line["event"] == IMPORTED) {
            return None;
        }
        let entry = summary["entries"].as_array().and_then(|entries| entries.last());
        // Each `run` logged a `loop_start`, even one that found nothing to do.
        let milestone = theirs
            .iter()
            .rfind(|line| line["event"] == "iteration_start" || line["event"] == "loop_complete");
        let last = milestone.or(entry).or(theirs.last())?;
        let reached = if last["event"] == "loop_complete" || last["completion_ok"] == true {
            Reached::End
        } else if approval["status"] == "pending" || approval["status"] == "approved" {
            Reached::Approval
        } else {
            Reached::Midway
        };
        let at = theirs.last().map_or(&summary["updated_at"], |line| &line["timestamp"]);
        Some(Self {
            reached,
            // Read as `u16`, so that later increments cannot overflow.
            iteration: u16::deserialize(&last["iteration"]).unwrap_or(1).max(1).into(),
            at: Timestamp::deserialize(at).ok(),
            gates: entry.and_then(|entry| BTreeMap::deserialize(&entry["gates"]).ok()).unwrap_or_default(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEGUN: &str = "{\"event\": \"iteration_start\", \"iteration\": 2}\n";
    const ENDED: &str = "{\"event\": \"loop_complete\", \"iteration\": 2}\n";

    fn reached(events: &str, summary: &str, approval: &str) -> Option<Reached> {
        OldRun::read(events.as_bytes(), summary.as_bytes(), approval.as_bytes()).map(|run| run.reached)
    }

    #[test]
    fn the_latest_run_says_where_a_loop_stands() {
        assert_eq!(reached(&format!("{BEGUN}{ENDED}"), "", ""), Some(Reached::End));
        assert_eq!(reached(&format!("{ENDED}{BEGUN}{{\"torn"), "", ""), Some(Reached::Midway));
        assert_eq!(reached(BEGUN, "", r#"{"status": "pending"}"#), Some(Reached::Approval));
        assert_eq!(reached(BEGUN, "", r#"{"status": "rejected"}"#), Some(Reached::Midway));
        assert_eq!(reached("", r#"{"entries": [{"completion_ok": true}]}"#, ""), Some(Reached::End));
    }

    #[test]
    fn our_own_files_are_never_taken_for_theirs() {
        assert_eq!(reached("{\"version\": 1, \"event\": \"loop_complete\"}\n", "", ""), None);
        assert_eq!(reached("", r#"{"written_by": "x", "entries": [{"completion_ok": true}]}"#, ""), None);
        assert_eq!(reached(&format!("{ENDED}{{\"version\": 1, \"event\": \"{IMPORTED}\"}}\n"), "", ""), None);
        assert_eq!(reached("[1]\n7\n", "[]", "null"), None);
    }
}
