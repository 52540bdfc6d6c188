//! Acceptance coverage: each criterion of the spec names a test that is in the code.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::files::inner_path;
use super::{Access, Inputs, Requirements, Row, Run, Schedule, Timing};
use crate::format::coverage::{Claim, Claims, FILE};
use crate::format::digest::Digest;
use crate::format::job::Gate;
use crate::format::term::Term;
use crate::format::text::some_of;
use crate::format::turn::GateReport;
use crate::format::{json, text};

pub const ROW: Row = Row {
    gate: Gate::Coverage,
    schedule,
    run: Run::Check(check),
    sees_beyond_code: false,
    terms: |requirements| Vec::from_iter(is_on(requirements).then_some(Term::Coverage)),
    restore: |requirements, term| {
        if *term == Term::Coverage {
            requirements.settings.to_mut().coverage = true;
        }
    },
    describe: |_| None,
    paths: |_| Vec::new(),
};

fn is_on(requirements: &Requirements<'_>) -> bool {
    requirements.settings.coverage && !requirements.criteria.is_empty()
}

fn schedule(inputs: &Inputs<'_>) -> Option<Schedule> {
    is_on(inputs.requirements).then(|| Schedule {
        timing: Timing::AfterTester,
        required: true,
        key: Digest::of_value(&(&inputs.basis.code, &inputs.requirements.criteria, inputs.outputs.get(FILE))),
        commands: Vec::new(),
    })
}

fn check(inputs: &Inputs<'_>, access: &Access<'_>) -> Result<GateReport> {
    let written = inputs.outputs.get(FILE).map_or("{}", String::as_str);
    let (claims, mut lines) = match json::read::<Claims>(Path::new(FILE), written.as_bytes()) {
        Ok((claims, _)) => (claims, Vec::new()),
        Err(problems) => (Claims::default(), problems.iter().take(5).map(ToString::to_string).collect()),
    };
    let (mut sources, mut gaps) = (BTreeMap::new(), Vec::new());
    for id in &inputs.requirements.criteria {
        let found = match claims.of(id) {
            Some(claim) => verify(claim, &mut sources, |path| access.git.read(&inputs.basis.code, path))?,
            None => Err("no test is named for it".to_owned()),
        };
        gaps.extend(found.is_err().then_some(id));
        let words = found.unwrap_or_else(|gap| format!("GAP, {gap}"));
        lines.push(format!("{id}: {}", text::brief(&words, 300)));
    }
    let summary = if gaps.is_empty() {
        "each criterion names a test".to_owned()
    } else {
        format!("no test for {}", some_of(&gaps, 12))
    };
    Ok(GateReport {
        ok: gaps.is_empty(),
        summary,
        detail: lines.join("\n"),
        data: serde_json::json!({ "gaps": gaps }),
        per_test: None,
    })
}

/// The test that a claim names, or why it is a gap. `sources` keeps the files that `read` has given.
fn verify(
    Claim { file, test, .. }: &Claim,
    sources: &mut BTreeMap<String, Option<Vec<u8>>>,
    read: impl Fn(&str) -> Result<Option<Vec<u8>>>,
) -> Result<Result<String, String>> {
    let Some(path) = inner_path(file.trim().as_ref()) else {
        return Ok(Err(format!("{file} is not a path inside the workspace")));
    };
    if !sources.contains_key(&path) {
        sources.insert(path.clone(), read(&path)?);
    }
    Ok(match &sources[&path] {
        None => Err(format!("{file} is not among the code's files")),
        Some(source) if holds(&String::from_utf8_lossy(source), test) => Ok(format!("{file}: {test}")),
        Some(_) => Err(format!("{file} holds no test named `{test}`")),
    })
}

/// Whether `test` occurs in `source` as a whole name. For `Class::name`, it is enough that each part does.
fn holds(source: &str, test: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let stands = |name: &str| {
        let whole = |(at, _): (usize, &str)| {
            !source[..at].ends_with(is_word) && !source[at + name.len()..].starts_with(is_word)
        };
        name.contains(char::is_alphanumeric) && source.match_indices(name).any(whole)
    };
    stands(test.trim()) || test.split("::").map(str::trim).all(stands)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_name_counts() {
        let source = "class Login:\n    def test_rejects(self): pass\nit('locks the account', f)";
        for (test, found) in [
            ("test_rejects", true),
            ("Login::test_rejects", true),
            ("locks the account", true),
            ("test_rej", false),
            ("Other::test_rejects", false),
            ("", false),
            (" ", false),
            ("(", false),
        ] {
            assert_eq!(holds(source, test), found, "{test:?}");
        }
    }
}
