//! Who plays a role: a runner, a model and a thinking level.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::launch::Notices;

/// The runners that need no entry, in the order in which an installed one is chosen.
pub const BUILT_IN_RUNNERS: [&str; 5] = ["claude", "codex", "gemini", "opencode", "copilot"];

/// The arguments with which a built-in runner speaks the Agent Client Protocol, if it can.
pub fn acp_arguments(name: &str) -> Option<&'static [&'static str]> {
    match name {
        "copilot" => Some(&["--acp", "--stdio"]),
        "gemini" => Some(&["--acp"]),
        "opencode" => Some(&["acp"]),
        _ => None,
    }
}

/// The name under which a config's lone `runner` is known.
pub const DEFAULT_RUNNER: &str = "default";

/// The roles of the build workflow, in their usual order.
pub const BUILD_ROLES: [&str; 4] = ["planner", "implementer", "tester", "reviewer"];

/// Every other built-in role, with the role whose cast it uses unless it is given its own.
const UNDERSTUDIES: [(&str, &str); 6] = [
    ("meta_judge", "judge"),
    ("judge", "reviewer"),
    ("debater", "planner"),
    ("constructor", "planner"),
    ("child", "implementer"),
    ("reader", "planner"),
];

pub fn built_in_roles() -> impl Iterator<Item = &'static str> {
    BUILD_ROLES.into_iter().chain(UNDERSTUDIES.map(|(role, _)| role))
}

pub(super) fn cast_like(role: &str) -> Option<&'static str> {
    UNDERSTUDIES.into_iter().find(|(understudy, _)| *understudy == role).map(|(_, lead)| lead)
}

/// The schema of a map from roles to `T`. It names the built-in roles, for editors and to catch typos.
pub(super) fn by_role<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    let each = generator.subschema_for::<T>().to_value();
    let named: serde_json::Map<_, _> = built_in_roles().map(|role| (role.to_owned(), each.clone())).collect();
    json_schema!({"type": "object", "properties": named, "additionalProperties": each})
}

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
    /// How the command gets its prompt.
    pub prompt_mode: PromptMode,
    /// The runner to use while this one is at its usage limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
    /// Set if the command speaks the Agent Client Protocol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,
    #[serde(skip_serializing_if = "Notices::is_empty")]
    pub notices: Notices,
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

impl Thinking {
    /// The usual name of this level on a command line.
    pub fn effort(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Standard => "medium",
            Self::High => "high",
            Self::Max => "max",
        }
    }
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

/// Who should play a role. What is left out comes from a weaker setting.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Casting {
    /// The name of an entry in `runners`, or claude, codex, gemini or opencode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    /// The model's name, as the runner knows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// How hard the model thinks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<Thinking>,
}

impl Casting {
    /// Fills unset fields from `weaker`. The model is not inherited if the two name different runners.
    pub fn over(self, weaker: Self) -> Self {
        let recast = self.runner.is_some() && weaker.runner.is_some() && self.runner != weaker.runner;
        Self {
            runner: self.runner.or(weaker.runner),
            model: if recast { self.model } else { self.model.or(weaker.model) },
            thinking: self.thinking.or(weaker.thinking),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    Acp,
}
