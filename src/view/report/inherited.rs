//! The story of a folder that the shell version of Superloop left, which has a log and reports but no turns.

use serde::Deserialize;

use super::node::{Element, el, section};
use super::turns::paper;
use crate::store::Folder;
use crate::store::folder::EVENTS;

const REPORTS: [&str; 5] =
    ["gate-summary.txt", "review.md", "test-report.md", "implementer.md", "timeline.md"];
const MOST_EVENTS: usize = 2000;

#[derive(Deserialize)]
struct Logged {
    timestamp: String,
    event: String,
    role: Option<String>,
    status: Option<String>,
    message: Option<String>,
}

/// None if no run has begun here.
pub fn draw(folder: &Folder<'_>) -> Option<Element> {
    let text = |name| folder.read(name).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let log = text(EVENTS).unwrap_or_default();
    let events: Vec<Logged> = log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let ran =
        events.iter().any(|logged| logged.event == "loop_start") || folder.read("run-summary.json").is_some();
    if folder.has_turns() || !ran {
        return None;
    }
    let lines = events.into_iter().rev().take(MOST_EVENTS).rev().map(|it| {
        let words = [it.timestamp, it.event].into_iter().chain(it.role).chain(it.status).chain(it.message);
        words.collect::<Vec<_>>().join("  ") + "\n"
    });
    let files =
        REPORTS.into_iter().filter_map(|name| Some((name, text(name)?))).chain([(EVENTS, lines.collect())]);
    let rows = files.filter_map(|(name, words)| {
        let summary = el("summary").with(el("span.what.path").with(name));
        Some(el("details.row").set_if(name != EVENTS, "open", "").with(summary).with(paper("", &words)?))
    });
    Some(section("turns", "Earlier run", "as its files tell it").all(rows))
}
