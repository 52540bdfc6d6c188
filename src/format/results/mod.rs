//! Per-test results, read from what test tools print and write.

mod cargo;
mod go;
mod jest;
mod junit;
mod node_spec;
mod selector;
mod suite;
mod tap;
#[cfg(test)]
mod tests;
mod unittest;

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::selector::{Selector, leaf, mentions, stem};
pub use self::suite::Suite;
use super::text;

/// Between the parts of a test's name: its file or package, its groups, and its own name.
pub const SEPARATOR: &str = "::";
/// What the name of a Rust documentation test starts with.
pub const DOCTEST: &str = "doc::";
/// How many of a command's failures keep their output, and how much each keeps.
const OUTPUTS: usize = 200;
const OUTPUT_BYTES: usize = 3 << 10;

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "TestStatus")]
pub enum Status {
    Passed,
    /// Also a test that is marked as to do, or as expected to fail.
    Skipped,
    Failed,
    /// Not a test, but a file or package whose tests could not be compiled or loaded.
    NotBuilt,
}

impl Status {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::NotBuilt)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestResult {
    pub name: String,
    pub status: Status,
    /// Why it failed, in the tool's words.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

impl TestResult {
    pub fn new(name: impl Into<String>, status: Status, output: impl Into<String>) -> Self {
        let output = if status.is_failure() { output.into() } else { String::new() };
        Self { name: name.into(), status, output }
    }

    /// The name, for a person.
    pub fn label(&self) -> String {
        let suffix = if self.status == Status::NotBuilt { " (did not build)" } else { "" };
        format!("{}{suffix}", self.name)
    }
}

/// What one command said of single tests.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Results {
    pub tests: Vec<TestResult>,
    /// Why some output or report could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl Results {
    /// Reads every format, since one command can run several tools.
    pub fn add_output(&mut self, output: &str) {
        let output = text::uncoloured(output);
        let lines: Vec<_> = output.lines().collect();
        for parse in [cargo::parse, go::parse, node_spec::parse, tap::parse, unittest::parse] {
            self.tests.extend(parse(&lines));
        }
    }

    /// Reads a file of JUnit XML, of Jest's JSON, or of a format that tools also print.
    pub fn add_report(&mut self, name: &str, report: &str) {
        let report = text::trim(report);
        let tests = match report.chars().next() {
            Some('<') => junit::parse(report),
            Some('{') => jest::parse(report),
            _ => return self.add_output(report),
        };
        match tests {
            Ok(tests) => self.tests.extend(tests),
            Err(cause) => self.problem = Some(format!("{name} cannot be read: {cause}")),
        }
    }

    /// Gives each test a name of its own that is the same in every run, and bounds the output.
    /// `root` is the folder in which the command ran.
    pub fn finish(mut self, root: &str) -> Self {
        static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
            text::pattern(
                r"(/private)?/(var/)?(tmp|folders)/[\w./-]+|0x[0-9a-f]{8,}|(localhost|127\.0\.0\.1):[0-9]{5}",
            )
        });
        let (root, mut seen, mut outputs) = (format!("{root}/"), HashMap::new(), 0);
        for test in &mut self.tests {
            let name = text::brief(test.name.replace(&root, "").trim(), 500);
            let may_vary = name.contains("/tmp/") || name.contains("/folders/") || name.contains("0x");
            let may_vary = may_vary || name.contains("localhost") || name.contains("127.0");
            let name = if may_vary { VOLATILE.replace_all(&name, "…").into_owned() } else { name };
            let copies = seen.entry(name.clone()).and_modify(|copies| *copies += 1).or_insert(1);
            test.name = if *copies == 1 { name } else { format!("{name} #{copies}") };
            outputs += usize::from(!test.output.is_empty());
            let output = if outputs <= OUTPUTS { test.output.replace(&root, "") } else { String::new() };
            test.output = text::ends(text::uncoloured(&output).trim_matches('\n').trim_end(), OUTPUT_BYTES);
        }
        self
    }
}

/// The parts that are not empty, as one name.
fn join<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(SEPARATOR)
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Up to 200 of `lines`, for as long as they belong to one message.
fn block(lines: &[&str], belongs: impl Fn(&str) -> bool) -> String {
    lines.iter().copied().take(200).take_while(|line| belongs(line)).collect::<Vec<_>>().join("\n")
}
