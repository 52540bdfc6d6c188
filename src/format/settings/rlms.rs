//! The settings for digesting a long context before a role's turn.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::FailurePolicy;
use crate::format::cast;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rlms {
    pub enabled: bool,
    /// What sets a digest off.
    pub mode: RlmsMode,
    /// The word in a context file that asks for a digest.
    pub request_keyword: String,
    /// The sizes past which a context is digested.
    pub auto: RlmsThresholds,
    /// False for a role that is to get no digest.
    #[schemars(schema_with = "cast::by_role::<bool>")]
    pub roles: BTreeMap<String, bool>,
    pub limits: RlmsLimits,
    pub output: RlmsOutput,
    pub policy: RlmsPolicy,
}

impl Default for Rlms {
    fn default() -> Self {
        Self {
            enabled: false,
            mode: RlmsMode::Hybrid,
            request_keyword: "RLMS_REQUEST".to_owned(),
            auto: RlmsThresholds::default(),
            roles: BTreeMap::new(),
            limits: RlmsLimits::default(),
            output: RlmsOutput::default(),
            policy: RlmsPolicy::default(),
        }
    }
}

impl Rlms {
    /// Whether `role` can get a digest at all.
    pub fn applies_to(&self, role: &str) -> bool {
        self.enabled && !self.policy.force_off && self.roles.get(role) != Some(&false)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RlmsMode {
    /// The size of the context.
    Auto,
    /// The keyword.
    Requested,
    /// Either.
    Hybrid,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RlmsThresholds {
    pub max_lines: u64,
    /// A token is taken to be four bytes.
    pub max_estimated_tokens: u64,
    pub max_files: u64,
}

impl Default for RlmsThresholds {
    fn default() -> Self {
        Self { max_lines: 2500, max_estimated_tokens: 120_000, max_files: 40 }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RlmsLimits {
    pub max_steps: u32,
    pub max_depth: u32,
    pub timeout_seconds: u64,
    /// Twice `max_steps` unless set.
    pub max_subcalls: Option<u32>,
}

impl Default for RlmsLimits {
    fn default() -> Self {
        Self { max_steps: 40, max_depth: 2, timeout_seconds: 240, max_subcalls: None }
    }
}

impl RlmsLimits {
    pub fn subcalls(&self) -> u32 {
        self.max_subcalls.unwrap_or(self.max_steps.saturating_mul(2))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RlmsOutput {
    pub format: RlmsFormat,
    /// A digest must cite `path:line`.
    pub require_citations: bool,
}

impl Default for RlmsOutput {
    fn default() -> Self {
        Self { format: RlmsFormat::Json, require_citations: true }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RlmsFormat {
    Json,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RlmsPolicy {
    /// Always digest.
    pub force_on: bool,
    /// Never digest. This beats `force_on`.
    pub force_off: bool,
    /// What a failed digest means.
    pub fail_mode: FailurePolicy,
}
