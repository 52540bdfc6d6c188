//! The checklist gate: no box is open in any of the listed files.

use serde_json::json;

use super::{Files, Row, Run, Timing, add_once, listing};
use crate::format::job::Gate;
use crate::format::tasks;
use crate::format::term::Term;
use crate::format::text::count;
use crate::format::turn::GateReport;

pub const ROW: Row = Row {
    gate: Gate::Checklist,
    schedule: |inputs| match &inputs.requirements.settings.checklists[..] {
        [] => None,
        paths => inputs.schedule_check(Gate::Checklist, Timing::AfterWork, true, json!(paths)),
    },
    run: Run::Check(|inputs, access| {
        Ok(check(&inputs.requirements.settings.checklists, &Files::new(inputs, access)))
    }),
    sees_beyond_code: true,
    terms: |requirements| requirements.settings.checklists.iter().cloned().map(Term::Checklist).collect(),
    restore: |requirements, term| {
        if let Term::Checklist(path) = term {
            add_once(&mut requirements.settings.to_mut().checklists, path);
        }
    },
    describe: |term| match term {
        Term::Checklist(path) => Some(format!("Every box in `{path}` is ticked.")),
        _ => None,
    },
    paths: |requirements| requirements.settings.checklists.clone(),
};

fn check(patterns: &[String], files: &Files<'_>) -> GateReport {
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
        per_test: None,
    }
}

/// The open items, as `file:line:text`. A parse error, such as an unclosed fence, counts as an open item.
pub fn open_items(name: &str, text: &str) -> Vec<String> {
    let (list, lines) = (tasks::parse(name.as_ref(), text), text.lines().collect::<Vec<_>>());
    let open = list.tasks.iter().filter(|task| task.is_open());
    let open = open.map(|task| (task.line, lines.get(task.line - 1).copied().unwrap_or(&task.text)));
    let faults = list.problems.iter().filter(|problem| problem.is_error());
    open.chain(faults.map(|problem| (problem.line, problem.message.as_str())))
        .map(|(line, text)| format!("{name}:{line}:{text}"))
        .collect()
}
