//! The result of trying one thing.

use std::fmt;
use std::path::Path;

use crate::format::problem::{Problem, Severity};
use crate::format::text;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report {
    pub topic: String,
    pub finding: String,
    /// The end of what a failed command printed.
    pub output: String,
    /// None if the check passed. Otherwise the severity, and how to fix it.
    pub trouble: Option<(Severity, String)>,
}

impl Report {
    pub fn ok(topic: &str, finding: impl Into<String>) -> Self {
        Self { topic: topic.to_owned(), finding: finding.into(), output: String::new(), trouble: None }
    }

    pub fn warning(topic: &str, finding: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { trouble: Some((Severity::Warning, cure.into())), ..Self::ok(topic, finding) }
    }

    pub fn failure(topic: &str, finding: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { trouble: Some((Severity::Error, cure.into())), ..Self::ok(topic, finding) }
    }

    pub fn of_problem(topic: &str, Problem { severity, path, line, message, hint, .. }: Problem) -> Self {
        Self {
            trouble: Some((severity, hint)),
            ..Self::ok(topic, format!("{}:{line}: {message}", path.display()))
        }
    }

    /// A failure report for `error`. A [`Problem`]'s own hint replaces `cure`.
    pub fn of_error(topic: &str, error: anyhow::Error, cure: &str) -> Self {
        match error.downcast::<Problem>() {
            Ok(problem) => Self::failure(topic, problem.message, problem.hint),
            Err(error) => Self::failure(topic, format!("{error:#}"), cure),
        }
    }

    pub fn showing(self, output: &str) -> Self {
        Self { output: text::tail(output.trim_end(), 1200).to_owned(), ..self }
    }

    /// Converts a warning or failure into a problem in the settings file at `path`.
    pub fn into_problem(self, path: &Path) -> Option<Problem> {
        let (severity, cure) = self.trouble?;
        let problem = Problem::error(path, 1, format!("{}: {}", self.topic, self.finding), cure);
        Some(Problem { severity, text: self.output.lines().last().map(Into::into), ..problem })
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.trouble, Some((Severity::Error, _)))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match self.trouble {
            None => "ok",
            Some((Severity::Warning, _)) => "warn",
            Some((Severity::Error, _)) => "FAIL",
        };
        write!(f, "{label:4}  {}", text::one_line(&format!("{}: {}", self.topic, self.finding)))?;
        self.output.lines().try_for_each(|line| write!(f, "\n      | {line}"))?;
        self.trouble.iter().try_for_each(|(_, cure)| write!(f, "\n      cure: {}", text::one_line(cure)))
    }
}
