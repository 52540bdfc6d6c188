//! The prerequisites gate: checks on the contents of files.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::files::{Files, Unseen};
use super::{
    Inputs, LISTED, Requirements, Row, Run, Schedule, Timing, add_once, checklists, listing, pattern,
};
use crate::format::job::Gate;
use crate::format::settings::{Prerequisite, PrerequisiteKind};
use crate::format::term::Term;
use crate::format::text::{self, count, some_of};
use crate::format::turn::GateReport;

pub const ROW: Row = Row {
    gate: Gate::Prerequisites,
    schedule,
    run: Run::Check(|inputs, access| {
        check(&inputs.requirements.settings.prerequisites.checks, &Files::new(inputs, access))
    }),
    sees_beyond_code: true,
    terms,
    restore,
    describe: |_| None,
    paths: |requirements| {
        requirements.settings.prerequisites.checks.iter().map(|it| it.path.clone()).collect()
    },
};

fn schedule(inputs: &Inputs<'_>) -> Option<Schedule> {
    let gate = &inputs.requirements.settings.prerequisites;
    if !gate.enabled {
        return None;
    }
    inputs.schedule_check(Gate::Prerequisites, Timing::AfterWork, gate.is_required(), json!(gate.checks))
}

fn terms(requirements: &Requirements<'_>) -> Vec<Term> {
    let gate = &requirements.settings.prerequisites;
    if !gate.is_required() {
        return Vec::new();
    }
    [Term::Gate(Gate::Prerequisites)]
        .into_iter()
        .chain(gate.checks.iter().cloned().map(Term::Prerequisite))
        .collect()
}

fn restore(requirements: &mut Requirements<'_>, term: &Term) {
    let gate = &mut requirements.settings.to_mut().prerequisites;
    match term {
        Term::Prerequisite(check) => add_once(&mut gate.checks, check),
        Term::Gate(Gate::Prerequisites) => (gate.enabled, gate.require_on_completion) = (true, true),
        _ => {}
    }
}

/// How a check failed: a word for scripts, and the rest of a sentence that begins with the file.
type Fault = (&'static str, String);

#[derive(Serialize)]
struct Failure {
    id: String,
    #[serde(rename = "type")]
    kind: PrerequisiteKind,
    path: String,
    reason: &'static str,
    details: String,
}

fn check(checks: &[Prerequisite], files: &Files<'_>) -> Result<GateReport> {
    let (mut verified, mut failed) = (Vec::new(), Vec::new());
    for check in checks {
        let (id, path) = (check.name(), files.name(&check.path));
        match fault(check, &path, files)? {
            None => verified.push(id),
            Some((reason, details)) => failed.push(Failure { id, kind: check.kind, path, reason, details }),
        }
    }
    let detail = listing(
        failed.iter().map(|failure| format!("{} {} ({})", failure.path, failure.details, failure.id)),
    );
    let summary = if failed.is_empty() {
        format!("passed ({})", count(checks.len(), "check"))
    } else {
        some_of(detail.lines(), 2)
    };
    failed.truncate(LISTED);
    let data =
        json!({ "total": checks.len(), "passed": verified.len(), "verified": verified, "failed": failed });
    Ok(GateReport { ok: failed.is_empty(), summary, detail, data, per_test: None })
}

fn fault(check: &Prerequisite, name: &str, files: &Files<'_>) -> Result<Option<Fault>> {
    use PrerequisiteKind::*;
    if let Some((key, fault)) = check.checks_nothing() {
        return Ok(Some(("empty_check", format!("is not checked, since `{key}` {fault}"))));
    }
    let seen =
        if check.kind == FileExists { files.locate(name).map(|_| String::new()) } else { files.text(name) };
    let content = match seen {
        Ok(content) => content,
        Err(why @ Unseen::Missing) => return Ok(Some(("missing_file", why.to_string()))),
        Err(why) => return Ok(Some(("unreadable_file", why.to_string()))),
    };
    let needles = |present: bool| {
        let found = check.needles.iter().filter(|needle| content.contains(*needle) == present);
        Some(some_of(found.map(|needle| format!("`{needle}`")), 10)).filter(|list| !list.is_empty())
    };
    Ok(match check.kind {
        FileExists => None,
        FileNonempty => (text::trim(&content).chars().count() < check.min_chars)
            .then(|| ("too_short", format!("holds fewer than {}", count(check.min_chars, "character")))),
        FileRegexPresent | FileRegexAbsent => {
            let shown = format!("/{}/{}", check.pattern, check.flags);
            match (pattern::search(&check.pattern, &check.flags, &content)?, check.kind) {
                (None, _) => Some((
                    "regex_timeout",
                    format!("got no answer from {shown} in {} s; simplify it", pattern::SECONDS),
                )),
                (Some(false), FileRegexPresent) => {
                    Some(("regex_not_found", format!("does not match {shown}")))
                }
                (Some(true), FileRegexAbsent) => Some(("regex_found", format!("must not match {shown}"))),
                _ => None,
            }
        }
        FileContainsAll => needles(false).map(|list| ("missing_needles", format!("lacks {list}"))),
        FileNotContainsAny => {
            needles(true).map(|list| ("forbidden_needles", format!("must not hold {list}")))
        }
        MarkdownChecklistComplete => Some(checklists::open_items(name, &content))
            .filter(|open| !open.is_empty())
            .map(|open| ("unchecked_items", format!("has {}", count(open.len(), "open item")))),
    })
}
