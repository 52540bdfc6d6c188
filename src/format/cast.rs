//! Who plays a role: a runner, a model and a thinking level.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The runners that need no entry, in the order in which an installed one is chosen.
pub const BUILT_IN_RUNNERS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];

/// A way to call an agent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Runner {
    /// The program and its first arguments; no shell is involved. A built-in runner needs none.
    pub command: Vec<String>,
    /// Further arguments, after those that Superloop adds.
    pub args: Vec<String>,
    /// Replaces `args` under `--fast`.
    pub fast_args: Vec<String>,
    pub prompt_mode: PromptMode,
    /// The runner to use while this one is at its usage limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PromptMode {
    #[default]
    Stdin,
    /// The command reads `{prompt_file}`.
    File,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Thinking {
    None,
    Minimal,
    Low,
    Standard,
    High,
    Max,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cast {
    /// The name of a runner.
    pub runner: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thinking: Option<Thinking>,
}
