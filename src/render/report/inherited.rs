//! The report section for a folder left by the bash tool, which has a log and reports but no turns.

use serde::Deserialize;

use super::node::{Element, el, section};
use super::turns::paper;
use crate::store::Folder;
use crate::store::folder::EVENTS;

const REPORTS: [&str; 3] = ["review.md", "test-report.md", "implementer.md"];
const MOST_EVENTS: usize = 2000;

#[derive(Deserialize)]
struct Logged {
    version: Option<u32>,
    timestamp: String,
    event: String,
    role: Option<String>,
    status: Option<String>,
    message: Option<String>,
}

/// None unless the log has lines from the bash tool. Those lines have no `version` field.
pub fn draw(folder: &Folder<'_>) -> Option<Element> {
    let reports: Vec<_> = REPORTS.into_iter().filter_map(|name| Some((name, folder.text(name)?))).collect();
    // A loop with turns and no old reports did not come from the bash tool, so skip reading its long log.
    if folder.has_turns() && reports.is_empty() {
        return None;
    }
    let log = folder.text(EVENTS)?;
    let logged = log.lines().filter_map(|line| serde_json::from_str::<Logged>(line).ok());
    let events: Vec<_> = logged.take_while(|logged| logged.version.is_none()).collect();
    events.first()?;
    let lines = events.into_iter().rev().take(MOST_EVENTS).rev().map(|it| {
        let words = [it.timestamp, it.event].into_iter().chain(it.role).chain(it.status).chain(it.message);
        words.collect::<Vec<_>>().join("  ") + "\n"
    });
    let files = reports.into_iter().chain([(EVENTS, lines.collect())]);
    let rows = files.filter_map(|(name, words)| {
        let summary = el("summary").with(el("span.what.path").with(name));
        Some(el("details.row").set_if(name != EVENTS, "open", "").with(summary).with(paper("", &words)?))
    });
    Some(section("inherited", "Earlier run", "as its files tell it").all(rows))
}
