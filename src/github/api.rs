//! The parts of GitHub's replies that are read.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::format::tree::Oid;

#[derive(Debug, Clone, Deserialize)]
pub struct User {
    pub login: String,
    #[serde(rename = "type", default)]
    pub kind: String,
}

#[derive(Debug, Deserialize)]
pub struct Permission {
    pub permission: String,
}

#[derive(Debug, Deserialize)]
pub struct Repository {
    pub owner: User,
}

#[derive(Debug, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub title: String,
    pub body: Option<String>,
    /// None for an account that was deleted.
    pub user: Option<User>,
    labels: Vec<Label>,
    pub updated_at: Timestamp,
    /// Present if it is a pull request.
    pub pull_request: Option<IgnoredAny>,
}

impl Issue {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn has_label(&self, name: &str) -> bool {
        self.labels.iter().any(|label| label.is(name))
    }
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Label {
    Name(String),
    Whole { name: Option<String> },
}

impl Label {
    pub fn is(&self, wanted: &str) -> bool {
        matches!(self, Self::Name(name) | Self::Whole { name: Some(name) } if name.to_lowercase() == wanted.to_lowercase())
    }
}

#[derive(Debug, Deserialize)]
pub struct Event {
    pub event: String,
    pub actor: Option<User>,
    pub label: Option<Label>,
    pub created_at: Timestamp,
}

impl Event {
    pub fn sets(&self, name: &str) -> bool {
        self.event == "labeled" && self.label.as_ref().is_some_and(|label| label.is(name))
    }
}

/// A comment on an issue, a review, or a comment on lines.
#[derive(Debug, Clone, Deserialize)]
pub struct Comment {
    pub id: u64,
    pub html_url: String,
    pub user: Option<User>,
    body: Option<String>,
    /// Of a review.
    pub state: Option<String>,
    pub path: Option<String>,
    /// None once later commits have changed the line.
    pub line: Option<u64>,
    pub diff_hunk: Option<String>,
    pub in_reply_to_id: Option<u64>,
}

impl Comment {
    pub fn text(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    pub fn author(&self) -> &str {
        self.user.as_ref().map_or("", |user| &user.login)
    }
}

#[derive(Debug, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub body: Option<String>,
    pub merged_at: Option<Timestamp>,
    /// None while GitHub is working it out.
    pub mergeable: Option<bool>,
    pub head: End,
    pub base: End,
}

#[derive(Debug, Deserialize)]
pub struct End {
    pub sha: Oid,
}

#[derive(Debug, Deserialize)]
pub struct CheckRun {
    pub id: u64,
    pub name: String,
    pub conclusion: Option<String>,
    pub output: CheckOutput,
    pub app: Option<App>,
}

#[derive(Debug, Deserialize)]
pub struct CheckOutput {
    pub title: Option<String>,
    pub summary: Option<String>,
    pub text: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct App {
    pub slug: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct CommitStatus {
    pub context: String,
    pub state: String,
    pub description: Option<String>,
}

/// An issue or a pull request. They share their numbers, and their list of comments.
#[derive(Debug, Clone, PartialEq)]
pub struct Address {
    /// As `owner/name`.
    pub repository: String,
    pub number: u64,
}

impl Address {
    /// Reads the address of its page.
    pub fn of(url: &str) -> Option<Self> {
        let pattern = crate::format::text::pattern(
            r"^https?://[^/]+/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d+)(?:[/?#]|$)",
        );
        let (_, [repository, number]) = pattern.captures(url)?.extract();
        Some(Self { repository: repository.to_owned(), number: number.parse().ok()? })
    }

    /// A path of the API, below the repository.
    pub fn path(&self, rest: impl std::fmt::Display) -> String {
        format!("repos/{}/{rest}", self.repository)
    }

    pub fn issue(&self, rest: &str) -> String {
        self.path(format_args!("issues/{}{rest}", self.number))
    }

    pub fn pull(&self, rest: &str) -> String {
        self.path(format_args!("pulls/{}{rest}", self.number))
    }
}
