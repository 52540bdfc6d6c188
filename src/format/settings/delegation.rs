//! The settings for handing parts of a turn to children.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_SECONDS;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Delegation {
    /// Without this no role delegates, whatever `roles` says.
    pub enabled: bool,
    #[serde(flatten)]
    pub keys: DelegationKeys,
    /// Other values for one role.
    pub roles: DelegatingRoles,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DelegatingRoles {
    pub planner: RoleDelegation,
    pub implementer: RoleDelegation,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RoleDelegation {
    /// True unless set.
    pub enabled: Option<bool>,
    /// With `reconnaissance`, children change no code. The planner's never do.
    pub mode: Option<DelegationMode>,
    #[serde(flatten)]
    pub keys: DelegationKeys,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DelegationKeys {
    /// Whether the children of a wave run one by one (the default) or side by side.
    pub dispatch_mode: Option<DispatchMode>,
    /// Whether the parent looks again after each wave (the default) or after each child.
    pub wake_policy: Option<WakePolicy>,
    /// Children in one wave; 1 unless set.
    #[schemars(range(min = 1))]
    pub max_children: Option<u32>,
    /// Children at the same time; `max_children` unless set.
    #[schemars(range(min = 1))]
    pub max_parallel: Option<u32>,
    /// 1 unless set.
    #[schemars(range(min = 1))]
    pub max_waves: Option<u32>,
    /// 300 unless set.
    #[schemars(range(min = 1))]
    pub child_timeout_seconds: Option<u64>,
    /// Further attempts for a child that fails; 0 unless set.
    pub retry_limit: Option<u32>,
    /// The first wait before another attempt; 0 unless set.
    pub retry_backoff_seconds: Option<u64>,
    /// The longest wait before another attempt; 30 unless set.
    pub retry_backoff_max_seconds: Option<u64>,
    /// What a failed child means. Unless set, it fails a planner and only warns an implementer.
    pub failure_policy: Option<FailurePolicy>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DelegationMode {
    Standard,
    Reconnaissance,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DispatchMode {
    Serial,
    Parallel,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(extend("enum" = ["on_wave_complete", "on_child_complete", "after_all", "immediate"]))]
pub enum WakePolicy {
    #[serde(alias = "after_all")]
    OnWaveComplete,
    #[serde(alias = "immediate")]
    OnChildComplete,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailurePolicy {
    #[default]
    WarnAndContinue,
    FailRole,
}

/// How one role delegates, with nothing left unset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DelegationTerms {
    pub mode: DelegationMode,
    pub dispatch_mode: DispatchMode,
    pub wake_policy: WakePolicy,
    pub max_children: u32,
    pub max_parallel: u32,
    pub max_waves: u32,
    pub child_timeout_seconds: u64,
    pub retry_limit: u32,
    pub retry_backoff_seconds: u64,
    pub retry_backoff_max_seconds: u64,
    pub failure_policy: FailurePolicy,
}

impl Delegation {
    /// `None` for a role that does not delegate.
    pub fn for_role(&self, role: &str) -> Option<DelegationTerms> {
        let DelegatingRoles { planner, implementer } = &self.roles;
        let (role, mode, failure_policy) = match role {
            "planner" => (planner, DelegationMode::Reconnaissance, FailurePolicy::FailRole),
            "implementer" => (
                implementer,
                implementer.mode.unwrap_or(DelegationMode::Standard),
                FailurePolicy::WarnAndContinue,
            ),
            _ => return None,
        };
        let (own, all) = (role.keys, self.keys);
        let seconds = |set: Option<u64>, default| set.unwrap_or(default).min(MAX_SECONDS);
        let max_children = own.max_children.or(all.max_children).unwrap_or(1);
        (self.enabled && role.enabled.unwrap_or(true)).then(|| DelegationTerms {
            mode,
            dispatch_mode: own.dispatch_mode.or(all.dispatch_mode).unwrap_or(DispatchMode::Serial),
            wake_policy: own.wake_policy.or(all.wake_policy).unwrap_or(WakePolicy::OnWaveComplete),
            max_children,
            max_parallel: own.max_parallel.or(all.max_parallel).unwrap_or(max_children),
            max_waves: own.max_waves.or(all.max_waves).unwrap_or(1),
            child_timeout_seconds: seconds(own.child_timeout_seconds.or(all.child_timeout_seconds), 300),
            retry_limit: own.retry_limit.or(all.retry_limit).unwrap_or(0),
            retry_backoff_seconds: seconds(own.retry_backoff_seconds.or(all.retry_backoff_seconds), 0),
            retry_backoff_max_seconds: seconds(
                own.retry_backoff_max_seconds.or(all.retry_backoff_max_seconds),
                30,
            ),
            failure_policy: own.failure_policy.or(all.failure_policy).unwrap_or(failure_policy),
        })
    }
}
