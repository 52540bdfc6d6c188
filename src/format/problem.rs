//! What is wrong with a file that a person wrote: where, what, and how to mend it.

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub severity: Severity,
    /// Relative to the repository, where the file is inside it.
    pub path: PathBuf,
    /// Counted from 1.
    pub line: usize,
    pub message: String,
    /// The offending line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    pub hint: String,
}

impl Problem {
    pub fn error(
        path: impl AsRef<Path>,
        line: usize,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        let (path, message, hint) = (path.as_ref().to_owned(), message.into(), hint.into());
        Self { severity: Severity::Error, path, line, message, text: None, hint }
    }

    pub fn warning(
        path: impl AsRef<Path>,
        line: usize,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self { severity: Severity::Warning, ..Self::error(path, line, message, hint) }
    }

    /// Quotes the problem's line from `source`, the whole text of its file.
    pub fn quoting(self, source: &str) -> Self {
        let line =
            source.lines().nth(self.line.saturating_sub(1)).map(text::trim).filter(|line| !line.is_empty());
        Self { text: line.map(|line| text::shorten(line, 160)), ..self }
    }

    pub fn on_one_line(&self) -> String {
        self.to_string().replace("\n ", "")
    }

    /// The problem on one line, for a finding that blocks nothing.
    pub fn as_advice(&self) -> String {
        text::one_line(&format!(
            "advice: {}:{}: {}; {}",
            self.path.display(),
            self.line,
            self.message,
            self.hint
        ))
    }

    /// Describes an error on one line. Leaves out a problem's path, since a problem about git has no useful one.
    pub fn explain(error: &anyhow::Error) -> String {
        let words = match error.downcast_ref() {
            Some(Self { message, hint, .. }) => format!("{message}; {hint}"),
            None => format!("{error:#}"),
        };
        text::brief(&words, 400)
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, line, message, hint, .. } = self;
        let label = if self.is_error() { "" } else { "warning: " };
        write!(f, "{}", text::one_line(&format!("{}:{line}: {label}{message}", path.display())))?;
        if let Some(quoted) = &self.text {
            write!(f, "\n  | {}", text::one_line(quoted))?;
        }
        write!(f, "\n  hint: {}", text::one_line(hint))
    }
}

impl std::error::Error for Problem {}

/// A value with the warnings that reading it raised, or every problem at once.
pub type Checked<T> = Result<(T, Vec<Problem>), Vec<Problem>>;

/// Lets `?` end a [`Checked`] reading at a problem that hides all others.
impl From<Problem> for Vec<Problem> {
    fn from(problem: Problem) -> Self {
        vec![problem]
    }
}
