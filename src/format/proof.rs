//! A proof: what is to be proved, and what the checks found.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::coverage::Claim;
use super::digest::Digest;
use super::launch::Setup;
use super::text::{self, code_span, fenced};
use super::tree::{Oid, Workspace, WorkspaceKind};

/// The start of the name of a proof's checkout, among the worktrees. No loop's id starts like it.
pub const CHECKOUT_PREFIX: &str = "_proof-";
/// How many tests of one check the text of a proof names, and how many of them with their diff and output.
const NAMED: usize = 20;
const DETAILED: usize = 5;

/// The checkout in which the proofs of `id` run.
pub fn checkout(worktrees: &Path, id: &str) -> Workspace {
    Workspace { path: worktrees.join(format!("{CHECKOUT_PREFIX}{id}")), kind: WorkspaceKind::Detached }
}

/// What a keeper is to prove, with the test commands of its launch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProofOrder {
    /// The person's checkout.
    pub repository: PathBuf,
    /// The checkout in which the tests run.
    pub workspace: Workspace,
    /// What that checkout's HEAD names, for builds that ask git for a version.
    pub commit: Oid,
    /// The base's tree.
    pub base: Oid,
    /// None for only the checks of the base: `baseline` and `canary`.
    pub change: Option<ProofChange>,
    pub setup: Setup,
    pub copy: Vec<String>,
    pub rules: ProofRules,
    /// The folder of a monorepo that holds the project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub directory: Option<String>,
    /// Whether results are shared with other proofs of this repository.
    pub shares_results: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProofChange {
    /// The branch's tree.
    pub code: Oid,
    pub criteria: Vec<ProofCriterion>,
    /// The folder of the sealed tests, if it has any.
    pub sealed: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProofCriterion {
    pub id: String,
    /// The spec marks it `(unchanged)`.
    pub unchanged: bool,
    pub claim: Option<Claim>,
}

/// The keys of `tests` that the checks read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProofRules {
    pub known_failures: Vec<String>,
    pub may_change: Vec<String>,
    pub files: Vec<String>,
    pub canary: bool,
    pub probe_seconds: u64,
}

/// From best to worst.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckOutcome {
    #[default]
    Skipped,
    Passed,
    /// Nothing was shown either way. It never blocks.
    Inconclusive,
    /// A person must judge it.
    Held,
    Failed,
}

impl CheckOutcome {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn blocks(self) -> bool {
        matches!(self, Self::Held | Self::Failed)
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckName {
    Baseline,
    Canary,
    Clean,
    OldTests,
    Criteria,
    Sealed,
    Unnoticed,
}

impl CheckName {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What `superloop verify --json` prints.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proof {
    /// The worst outcome of the checks. `unnoticed` only reports, and does not count.
    pub outcome: CheckOutcome,
    pub checks: Vec<Check>,
    /// How many tests passed or failed, and how many were skipped: on the branch, or on the base if only that ran.
    pub ran: usize,
    pub skipped: usize,
    /// The tests that fail on the base.
    pub inherited: Vec<String>,
    /// How often the test commands were run. A cached result does not count.
    pub runs: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: CheckName,
    pub outcome: CheckOutcome,
    pub reason: String,
    pub tests: Vec<Evidence>,
}

/// What a check has to say of one test, or for `unnoticed` of one change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub name: String,
    pub outcome: CheckOutcome,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub criterion: Option<String>,
    /// An agent says that the criterion asks for no change, and the spec does not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub claimed_unchanged: bool,
    /// How the test was edited.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub diff: String,
    /// The test's own output.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

/// Something that a proof holds until a person accepts it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub text: String,
    /// Of what was found, so that accepting one edit of a test does not accept the next.
    pub digest: Digest,
}

impl Evidence {
    pub fn new(name: impl Into<String>, outcome: CheckOutcome, reason: impl Into<String>) -> Self {
        let (name, reason) = (name.into(), reason.into());
        Self {
            name,
            outcome,
            reason,
            criterion: None,
            claimed_unchanged: false,
            diff: String::new(),
            output: String::new(),
        }
    }

    pub fn with_output(self, output: &str) -> Self {
        Self { output: output.to_owned(), ..self }
    }

    /// As an item of a Markdown list. `in_full` adds its diff and output.
    pub fn markdown(&self, in_full: bool) -> String {
        let id = self
            .criterion
            .as_ref()
            .filter(|id| **id != self.name)
            .map(|id| format!("{id}: "))
            .unwrap_or_default();
        let blocks = [&self.diff, &self.output].into_iter().filter(|block| in_full && !block.is_empty());
        let blocks: String = blocks.map(|block| text::indented(&fenced(&text::printable(block)))).collect();
        format!("- {id}{}: {}\n{blocks}", code_span(&self.name), text::inert(&self.reason))
    }

    /// In one line.
    pub fn describe(&self) -> String {
        match &self.criterion {
            Some(id) if *id != self.name => format!("{id}: {}: {}", self.name, self.reason),
            _ => format!("{}: {}", self.name, self.reason),
        }
    }
}

impl Check {
    pub fn new(name: CheckName, outcome: CheckOutcome, reason: impl Into<String>) -> Self {
        Self { name, outcome, reason: reason.into(), tests: Vec::new() }
    }

    /// Adds the evidence, worst first. The outcome gets no better than any of it.
    pub fn with(mut self, tests: Vec<Evidence>) -> Self {
        self.tests.extend(tests);
        self.tests.sort_by_key(|test| {
            (test.criterion.is_none(), test.criterion.is_none().then_some(std::cmp::Reverse(test.outcome)))
        });
        self.outcome = self.tests.iter().map(|test| test.outcome).fold(self.outcome, Ord::max);
        self
    }

    /// As an item of a Markdown list, with its tests below it.
    pub fn markdown(&self) -> String {
        let in_full = |at: usize, test: &Evidence| {
            at < DETAILED && (test.outcome != CheckOutcome::Passed || !test.diff.is_empty())
        };
        let mut tests: String = self
            .tests
            .iter()
            .take(NAMED)
            .enumerate()
            .map(|(at, test)| test.markdown(in_full(at, test)))
            .collect();
        if self.tests.len() > NAMED {
            tests += &format!("- and {} more\n", self.tests.len() - NAMED);
        }
        format!(
            "- {}, {}: {}\n{}",
            self.name.name(),
            self.outcome.name(),
            text::inert(&self.reason),
            text::indented(&tests)
        )
    }

    fn findings(&self) -> Vec<Finding> {
        let finding = |text: String, diff: &str| Finding { digest: Digest::of_value(&(&text, diff)), text };
        let held = self.tests.iter().filter(|test| test.outcome == CheckOutcome::Held);
        let mut found: Vec<_> = held.map(|test| finding(test.describe(), &test.diff)).collect();
        if found.is_empty() && self.outcome == CheckOutcome::Held {
            found.push(finding(self.reason.clone(), ""));
        }
        found
    }
}

impl Proof {
    pub fn check(&self, name: CheckName) -> Option<&Check> {
        self.checks.iter().find(|check| check.name == name)
    }

    /// The first check with the proof's own outcome.
    pub fn deciding(&self) -> Option<&Check> {
        self.checks.iter().find(|check| check.outcome == self.outcome)
    }

    /// The outcome and its cause, in one line.
    pub fn summary(&self) -> String {
        match self.deciding().filter(|_| self.outcome > CheckOutcome::Passed) {
            Some(check) => {
                let tests = check
                    .tests
                    .iter()
                    .filter(|test| test.outcome == check.outcome)
                    .map(|test| text::brief(&test.describe(), 200));
                let tests = Some(text::some_of(tests, 2))
                    .filter(|tests| !tests.is_empty())
                    .map(|tests| format!(" ({tests})"));
                format!(
                    "{}, by the {} check: {}{}",
                    self.outcome.name(),
                    check.name.name(),
                    check.reason,
                    tests.unwrap_or_default()
                )
            }
            None => format!("{} ({})", self.outcome.name(), self.tally()),
        }
    }

    pub fn tally(&self) -> String {
        format!("{} ran, {} skipped", text::count(self.ran, "test"), self.skipped)
    }

    /// A list of the checks, which reads as well in a terminal.
    pub fn markdown(&self) -> String {
        self.checks.iter().map(Check::markdown).collect()
    }

    /// What is held. Beyond a hundred, the rest are one finding.
    pub fn findings(&self) -> Vec<Finding> {
        let mut found: Vec<_> = self.checks.iter().flat_map(Check::findings).collect();
        if found.len() > 100 {
            let rest = found.split_off(99);
            found.push(Finding {
                text: format!("{} more tests", rest.len()),
                digest: Digest::of_value(&rest),
            });
        }
        found
    }
}
