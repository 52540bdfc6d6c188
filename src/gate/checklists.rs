//! The checklist gate: no box is open in any of the listed files.

use serde_json::json;

use super::files::Files;
use super::listing;
use crate::format::tasks;
use crate::format::text::count;
use crate::format::turn::GateReport;

pub fn check(patterns: &[String], files: &Files<'_>) -> GateReport {
    let names = files.expand(patterns);
    let (mut open, mut missing) = (Vec::new(), Vec::new());
    for name in &names {
        match files.text(name) {
            Ok(text) => open.extend(open_items(name, &text)),
            Err(why) => missing.push(format!("{name} {why}")),
        }
    }
    let remaining = open.len() + missing.len();
    let summary = match missing.first().or(open.first()) {
        None => format!("no box is open in {}", count(names.len(), "file")),
        Some(first) => {
            format!("{}, such as {}", count(remaining, "open item"), listing([first.clone()]).trim_end())
        }
    };
    let (open, missing) = (listing(open), listing(missing));
    GateReport {
        ok: remaining == 0,
        summary,
        detail: format!("{missing}{open}"),
        data: json!({ "remaining": remaining, "open": open, "missing": missing }),
    }
}

/// Each as `file:line:text`. What keeps boxes from being read, such as an unclosed fence, is one too.
pub fn open_items(name: &str, text: &str) -> Vec<String> {
    let (list, lines) = (tasks::parse(name.as_ref(), text), text.lines().collect::<Vec<_>>());
    let open = list.tasks.iter().filter(|task| task.is_open());
    let open = open.map(|task| (task.line, lines.get(task.line - 1).copied().unwrap_or(&task.text)));
    let faults = list.problems.iter().filter(|problem| problem.is_error());
    open.chain(faults.map(|problem| (problem.line, problem.message.as_str())))
        .map(|(line, text)| format!("{name}:{line}:{text}"))
        .collect()
}
