//! What in a spec is likely to make its loop fail, found before the first turn is paid for.

mod files;
mod leftovers;
mod sections;
mod statements;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::markdown::Document;
use super::problem::Problem;
use super::spec::{self, Spec};
use super::text::pattern;

/// How many findings of one rule are reported.
const MAX_PER_RULE: usize = 25;

/// The facts that the rules need from outside the spec.
pub struct Surroundings<'a> {
    /// Whether a path from the top of the repository exists.
    pub exists: &'a dyn Fn(&str) -> bool,
    /// Whether the settings name a test command.
    pub has_test_command: bool,
    /// The ids of the horizons. Without them, a binding's id is not checked.
    pub horizons: Option<&'a [String]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Rule {
    CompoundRequirement,
    UntestableCriterion,
    NoGivenWhenThen,
    UnlabelledCriteria,
    DuplicateId,
    TemplateText,
    MissingFile,
    NoOutOfScope,
    NoTestCommand,
    BadDelegationSeed,
    BadHorizonBinding,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub rule: Rule,
    /// A warning, whose hint is the fix.
    #[serde(flatten)]
    pub problem: Problem,
}

/// The findings in the order of the file. What keeps a spec from being read at all is in `Spec::problems`.
pub fn lint(path: &Path, text: &str, around: &Surroundings) -> Vec<Finding> {
    let spec = spec::parse(path, text);
    let subject = Subject { path, spec: &spec, document: spec.document(), around };
    let mut report = Report { path, findings: Vec::new() };
    for check in [statements::check, leftovers::check, files::check, sections::check] {
        check(&subject, &mut report);
    }
    report.findings.sort_by_key(|finding| finding.problem.line);
    let quote = |finding: Finding| Finding { problem: finding.problem.quoting(text), ..finding };
    report.findings.into_iter().map(quote).collect()
}

struct Subject<'a> {
    path: &'a Path,
    spec: &'a Spec,
    document: Document<'a>,
    around: &'a Surroundings<'a>,
}

struct Report<'a> {
    path: &'a Path,
    findings: Vec<Finding>,
}

impl Report<'_> {
    fn add(&mut self, rule: Rule, line: usize, message: impl Into<String>, fix: impl Into<String>) {
        if self.findings.iter().filter(|finding| finding.rule == rule).count() < MAX_PER_RULE {
            self.findings.push(Finding { rule, problem: Problem::warning(self.path, line, message, fix) });
        }
    }
}

/// Replaces each code span and quotation with one word, since their content is not the author's prose.
fn without_literals(text: &str) -> std::borrow::Cow<'_, str> {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"`+[^`]*`+|"[^"]*"|“[^”]*”"#));
    LITERAL.replace_all(text, LITERAL_MARK)
}

const LITERAL_MARK: &str = "LITERAL";

/// Compiles a pattern with a smaller `\w`. Unicode's full class costs megabytes if used often, and again per thread.
fn wordy_pattern(source: &str) -> Regex {
    pattern(&source.replace(r"\w", r"[0-9A-Z_a-z\x{C0}-\x{1FFF}\x{3040}-\x{D7FF}]"))
}
