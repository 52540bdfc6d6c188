//! The public names for where a loop stands.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Queued(Queued),
    Running,
    Waiting(Waiting),
    Paused,
    /// Names the file at fault.
    Invalid(String),
    Stopped(Stopped),
    Complete {
        unverified: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        no_changes: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Queued {
    Slot,
    After,
    Typing,
    Draft,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Waiting {
    Approval,
    Question,
    Escalation,
    Held,
    Conflict,
    Login,
    UsageLimit,
    Backoff,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stopped {
    Stuck,
    RunnerFailed,
    SetupFailed,
    MaxIterations,
    Budget,
    Cancelled,
}

impl State {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    pub fn reason(&self) -> Option<String> {
        match self {
            Self::Queued(reason) => Some(reason.to_string()),
            Self::Waiting(reason) => Some(reason.to_string()),
            Self::Stopped(reason) => Some(reason.to_string()),
            Self::Invalid(path) => Some(path.clone()),
            Self::Complete { no_changes: true, .. } => Some("no_changes".to_owned()),
            Self::Complete { unverified, .. } => unverified.then(|| "unverified".to_owned()),
            Self::Running | Self::Paused => None,
        }
    }

    /// Whether the loop goes on without anybody's help.
    pub fn is_active(&self) -> bool {
        matches!(
            self,
            Self::Running
                | Self::Queued(Queued::Slot | Queued::Typing)
                | Self::Waiting(Waiting::UsageLimit | Waiting::Backoff)
        )
    }

    pub fn needs_person(&self) -> bool {
        match self {
            Self::Waiting(_) => !self.is_active(),
            Self::Stopped(reason) => *reason != Stopped::Cancelled,
            Self::Invalid(_) => true,
            Self::Queued(_) | Self::Running | Self::Paused | Self::Complete { .. } => false,
        }
    }

    pub fn is_complete(&self) -> bool {
        matches!(self, Self::Complete { .. })
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reason() {
            Some(reason) => write!(f, "{} ({reason})", self.name()),
            None => f.write_str(self.name()),
        }
    }
}

/// The stages of every workflow. Each workflow's chart says which it has, and how they connect.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    #[default]
    Start,
    Planner,
    Implementer,
    Gates,
    Tester,
    Reviewer,
    Judge,
    Escalation,
    Commit,
    Clarify,
    Proposal,
    Critique,
    Refinement,
    Verdict,
    Synthesis,
    Interview,
    Draft,
    Approval,
    Complete,
    Merge,
}

/// The name that a plain variant has in JSON.
pub fn name_of(variant: &impl Serialize) -> String {
    match serde_json::to_value(variant) {
        Ok(serde_json::Value::String(name)) => name,
        _ => String::new(),
    }
}
