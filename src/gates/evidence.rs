//! The evidence gate: every artifact exists, and its hash is recorded.

use std::os::unix::fs::MetadataExt;

use serde::Serialize;
use serde_json::json;

use super::files::{Files, Unseen};
use super::{Inputs, Requirements, Row, Run, Schedule, Timing, add_once, listing};
use crate::format::digest;
use crate::format::job::Gate;
use crate::format::term::Term;
use crate::format::text::{count, some_of};
use crate::format::turn::GateReport;

pub const ROW: Row = Row {
    gate: Gate::Evidence,
    schedule,
    run: Run::Check(|inputs, access| {
        Ok(check(&inputs.requirements.settings.evidence.artifacts, &Files::new(inputs, access)))
    }),
    sees_beyond_code: true,
    terms,
    restore,
    describe: |term| match term {
        Term::Artifact(path) => Some(format!("`{path}` exists.")),
        _ => None,
    },
    paths: |requirements| requirements.settings.evidence.artifacts.clone(),
};

fn schedule(inputs: &Inputs<'_>) -> Option<Schedule> {
    let gate = &inputs.requirements.settings.evidence;
    // A merge may have a fresh worktree, without the ignored files.
    if !gate.enabled || inputs.is_merging {
        return None;
    }
    inputs.schedule_check(Gate::Evidence, Timing::AfterTester, gate.is_required(), json!(gate.artifacts))
}

fn terms(requirements: &Requirements<'_>) -> Vec<Term> {
    let gate = &requirements.settings.evidence;
    if !gate.is_required() {
        return Vec::new();
    }
    [Term::Gate(Gate::Evidence)]
        .into_iter()
        .chain(gate.artifacts.iter().cloned().map(Term::Artifact))
        .collect()
}

fn restore(requirements: &mut Requirements<'_>, term: &Term) {
    let gate = &mut requirements.settings.to_mut().evidence;
    match term {
        Term::Artifact(path) => add_once(&mut gate.artifacts, path),
        Term::Gate(Gate::Evidence) => (gate.enabled, gate.require_on_completion) = (true, true),
        _ => {}
    }
}

/// The most artifacts to hash and record, so that a glob such as `dist/**` cannot make every later record large.
const RECORDED: usize = 1000;

#[derive(Serialize)]
struct Artifact<'a> {
    path: &'a str,
    exists: bool,
    /// None for a folder.
    sha256: Option<String>,
    mtime: Option<i64>,
    gate: &'static str,
}

fn check(patterns: &[String], files: &Files<'_>) -> GateReport {
    let names = files.expand(patterns);
    let (mut artifacts, mut missing) = (Vec::new(), Vec::new());
    for name in &names {
        let absent = Artifact { path: name, exists: false, sha256: None, mtime: None, gate: "evidence" };
        let examined = files.locate(name).and_then(|path| {
            if artifacts.len() >= RECORDED {
                return Ok(None);
            }
            examine(&path).map(Some).map_err(|cause| Unseen::Unreadable(cause.to_string()))
        });
        match examined {
            Ok(Some((sha256, mtime))) => {
                artifacts.push(Artifact { exists: true, sha256, mtime: Some(mtime), ..absent })
            }
            Ok(None) => {}
            Err(why) => {
                missing.push(format!("{name} {why}"));
                artifacts.push(absent);
            }
        }
    }
    let summary = if missing.is_empty() {
        format!("found {}", count(names.len(), "artifact"))
    } else {
        some_of(&missing, 3)
    };
    GateReport {
        ok: missing.is_empty(),
        summary,
        detail: listing(missing),
        data: json!({ "artifacts": artifacts }),
        per_test: None,
    }
}

/// The file's SHA-256 (none for a folder), and when it was last written.
fn examine(path: &std::path::Path) -> std::io::Result<(Option<String>, i64)> {
    let metadata = path.metadata()?;
    let hash =
        metadata.is_file().then(|| digest::sha256_of_stream(std::fs::File::open(path)?)).transpose()?;
    Ok((hash, metadata.mtime()))
}
