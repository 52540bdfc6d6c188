//! The verdict format that reviewers, judges and people all use.

mod message;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;
use strum::{Display, EnumString};

pub use self::message::{from_header, keeps_promise};
use super::json;
use super::problem::Checked;

pub const MAX_SCORE: f64 = 5.0;
/// What the daemon adds to a verdict that it publishes.
const STAMPS: [&str; 4] = ["version", "by", "turn", "$schema"];

/// A decision on a loop's work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub verdict: Word,
    /// How sure the judge is, from 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub confidence: Option<f64>,
    /// How good the work is, from 0 to 5.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 5))]
    pub score: Option<f64>,
    #[serde(default)]
    pub reasoning: String,
    /// What is still wrong. These reach the next prompt.
    #[serde(default)]
    pub open_issues: Vec<Issue>,
    /// What would make the work better, and is not required.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub improvements: Vec<Issue>,
}

impl Verdict {
    /// Merges a `CONTINUE` with an earlier `CONTINUE`, so that the feedback of both is kept.
    pub fn after(&self, earlier: Option<&Self>) -> Self {
        let both_continue = |it: &&Self| it.verdict == Word::Continue && self.verdict == Word::Continue;
        let Some(earlier) = earlier.filter(both_continue) else { return self.clone() };
        let kept = earlier.open_issues.iter().filter(|issue| !self.open_issues.contains(issue));
        let reasoning = if self.reasoning.contains(&earlier.reasoning) {
            self.reasoning.clone()
        } else {
            format!("{}\n{}", earlier.reasoning, self.reasoning)
        };
        Self { open_issues: kept.chain(&self.open_issues).cloned().collect(), reasoning, ..self.clone() }
    }

    pub fn new(verdict: Word) -> Self {
        Self {
            verdict,
            confidence: None,
            score: None,
            reasoning: String::new(),
            open_issues: Vec::new(),
            improvements: Vec::new(),
        }
    }
}

/// The name in a verdict file's `by`, without the time that the commands add to it.
pub fn signer(bytes: &[u8]) -> Option<String> {
    let file = json::document(Path::new(""), bytes).ok()?.value;
    let by = file.get("by")?.as_str()?;
    let timed = by.rsplit_once(" at ").filter(|(_, time)| time.parse::<jiff::Timestamp>().is_ok());
    Some(timed.map_or(by, |(name, _)| name).to_owned())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Word {
    Done,
    Continue,
    Skip,
    Abort,
}

impl Word {
    const SPELLINGS: [(&str, Self); 6] = [
        ("DONE", Self::Done),
        ("CONTINUE", Self::Continue),
        ("SKIP", Self::Skip),
        ("ABORT", Self::Abort),
        ("PASS", Self::Done),
        ("FAIL", Self::Continue),
    ];

    fn read(text: &str) -> Option<Self> {
        Self::SPELLINGS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim())).map(|(_, word)| *word)
    }
}

impl<'de> Deserialize<'de> for Word {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::read(&text)
            .ok_or_else(|| de::Error::unknown_variant(&text, &["DONE", "CONTINUE", "SKIP", "ABORT"]))
    }
}

impl JsonSchema for Word {
    fn schema_name() -> Cow<'static, str> {
        "Word".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "PASS means DONE and FAIL means CONTINUE. Only a person may SKIP or ABORT.",
            "type": "string",
            "enum": Self::SPELLINGS.map(|(name, _)| name),
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "WrittenIssue", into = "WrittenIssue")]
pub struct Issue {
    /// `None` if it has no label, or one that is not known. That is not low.
    pub priority: Option<Priority>,
    pub description: String,
}

impl Issue {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { priority: None, description: text.into() }
    }
}

impl Issue {
    /// Its words without line numbers, which shift from one attempt to the next.
    pub fn key(&self) -> String {
        static LINE: LazyLock<Regex> =
            LazyLock::new(|| super::text::pattern(r"(?i)(?::|#L|\blines? )[0-9]+(?:[-–:][0-9]+)?"));
        LINE.replace_all(&self.description, "").to_lowercase()
    }
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.priority {
            Some(priority) => write!(f, "[{priority}] {}", self.description),
            None => f.write_str(&self.description),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum WrittenIssue {
    Plain(String),
    Labelled {
        /// `high`, `medium` or `low`.
        #[serde(default)]
        priority: Option<String>,
        description: String,
    },
}

impl From<WrittenIssue> for Issue {
    fn from(written: WrittenIssue) -> Self {
        match written {
            WrittenIssue::Plain(text) => Self::plain(text),
            WrittenIssue::Labelled { priority, description } => {
                Self { priority: priority.as_deref().and_then(Priority::read), description }
            }
        }
    }
}

impl From<Issue> for WrittenIssue {
    fn from(Issue { priority, description }: Issue) -> Self {
        match priority {
            Some(priority) => Self::Labelled { priority: Some(priority.to_string()), description },
            None => Self::Plain(description),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Priority {
    High,
    Medium,
    Low,
}

impl Priority {
    fn read(label: &str) -> Option<Self> {
        label.trim().parse().ok()
    }
}

/// Reads a `verdict.json`. A file with a score and no verdict word reads as `CONTINUE`.
pub fn parse(path: &Path, bytes: &[u8]) -> Checked<Verdict> {
    let mut document = json::document(path, bytes)?;
    if let Value::Object(members) = &mut document.value {
        members.retain(|key, _| !STAMPS.contains(&key.as_str()));
        let has_number =
            ["score", "confidence"].iter().any(|key| members.get(*key).is_some_and(Value::is_number));
        let word = match members.get("verdict") {
            None | Some(Value::Null) => has_number.then_some(Word::Continue),
            Some(written) => written.as_str().and_then(Word::read),
        };
        members.extend(word.map(|word| ("verdict".to_owned(), word.to_string().into())));
    }
    document.read()
}
