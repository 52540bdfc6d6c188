//! What is stored about GitHub. Only the poller writes it, and no decision depends on it.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::digest::Digest;
use super::tree::Oid;

/// The name of a loop's [`Link`], and of the daemon's [`Ledger`].
pub const FILE: &str = "github.json";

/// `daemon/github.json`
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ledger {
    /// The addresses of the issues that have had a loop. None is taken twice.
    pub taken: BTreeSet<String>,
    /// What went wrong in the latest poll.
    pub problems: Vec<String>,
    /// When GitHub's rate limit ends.
    #[schemars(with = "Option<String>")]
    pub limited_until: Option<Timestamp>,
}

/// `loops/ID/github.json`
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Link {
    pub issue: Option<LinkedIssue>,
    pub pull_request: Option<LinkedPullRequest>,
    /// The comments, reviews, failed checks and conflicts that have been dealt with, and our own comments.
    pub handled: BTreeSet<String>,
    /// The rounds of follow-up that have yet to be replied to, oldest first.
    pub rounds: Vec<Round>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Issue {
    pub number: u64,
    pub url: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LinkedIssue {
    #[serde(flatten)]
    pub issue: Issue,
    /// The label that it had when it was taken.
    pub label: Option<String>,
    /// It was closed, or has lost that label.
    pub is_withdrawn: bool,
    pub status_comment: Option<StatusComment>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StatusComment {
    pub id: u64,
    pub text: Digest,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PullRequest {
    pub url: String,
    pub state: PullState,
    /// Null if it has none, or if nothing watches it.
    pub checks: Option<Checks>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LinkedPullRequest {
    #[serde(flatten)]
    pub pull_request: PullRequest,
    pub head: Oid,
    /// The number of the turn that had last pushed when it was read.
    pub pushed_by: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

/// Ordered so that the state of several checks is the greatest of theirs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Checks {
    Passing,
    Pending,
    Failing,
}

/// Feedback that goes to the loop together. It is saved before its note and marker are written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Round {
    /// Tells it from the loop's other rounds.
    pub name: String,
    /// None if the only feedback is a conflict.
    pub note: Option<String>,
    pub has_conflict: bool,
    /// The note and the marker have been written.
    pub is_sent: bool,
    /// The pull request's head when the round began.
    pub head: Oid,
    /// How many turns the loop had when the round began.
    pub after_turn: u32,
    /// The comments to reply to, as they are numbered in the note.
    pub comments: Vec<Addressee>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Addressee {
    /// As in `handled`.
    pub key: String,
    pub url: String,
    /// For a comment on lines: the first comment of its thread.
    pub thread: Option<u64>,
}

impl fmt::Display for PullRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.state, self.checks) {
            (PullState::Open, None) => f.write_str(&self.url),
            (PullState::Open, Some(checks)) => write!(f, "{} (checks {checks})", self.url),
            (state, _) => write!(f, "{} ({state})", self.url),
        }
    }
}
