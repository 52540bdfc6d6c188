//! Commits, and what becomes of a finished branch.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Git {
    /// What becomes of the branch when the loop completes.
    pub on_complete: OnComplete,
    /// When to commit in place; never unless set. A worktree commits every iteration.
    pub commit_strategy: Option<CommitStrategy>,
    /// A shell command to run before each commit. Its failure blocks nothing.
    pub pre_commit_commands: Option<String>,
    /// The repository's pre-commit and commit-msg hooks are a gate, on the whole change.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hooks: bool,
    /// Have an agent write the commit messages.
    pub commit_message: Option<CommitMessage>,
    /// Which commits a complete loop leaves on its branch.
    #[serde(skip_serializing_if = "super::is_built_in")]
    pub history: BranchHistory,
    /// How many rounds of failed checks, comments and conflicts on its pull request a loop deals with by itself.
    #[serde(skip_serializing_if = "super::is_built_in")]
    pub follow_up: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnComplete {
    /// Leave the branch for a person.
    #[default]
    Branch,
    /// Merge it into the base, once the gates pass on the merged tree.
    Merge,
    /// Push it, and open a pull request with `gh`.
    Pr,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CommitStrategy {
    Never,
    PerIteration,
    OnTestPass,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CommitMessage {
    pub authoring: Authoring,
    /// The role whose runner writes the message.
    #[schemars(extend("format" = "safe-name"))]
    pub author_role: String,
    #[schemars(range(min = 30))]
    pub timeout_seconds: u64,
    /// In characters.
    #[schemars(range(min = 40))]
    pub max_subject_length: usize,
}

impl Default for CommitMessage {
    fn default() -> Self {
        Self {
            authoring: Authoring::Llm,
            author_role: "reviewer".to_owned(),
            timeout_seconds: 120,
            max_subject_length: 72,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Authoring {
    Llm,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BranchHistory {
    /// A commit for each iteration.
    #[default]
    Iterations,
    /// One commit, with a message from the reviewer. A steps loop keeps a commit for each step.
    Squash,
}
