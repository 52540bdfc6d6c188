//! How much a loop may spend, how long it may take, and when it gives up.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Settings, lists};
use crate::format::cast;

const HOUR: u64 = 3600;

/// Longer durations are cut to a year, so that adding one to the time cannot overflow.
pub const MAX_SECONDS: u64 = 365 * 24 * HOUR;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Budget {
    /// US dollars, as the runners report them.
    #[schemars(range(min = 0))]
    pub usd: Option<f64>,
    /// Input and output tokens together.
    pub tokens: Option<u64>,
    /// Minutes of work.
    #[schemars(range(min = 0))]
    pub minutes: Option<f64>,
}

impl Budget {
    pub fn clamped(self) -> Self {
        Self { minutes: self.minutes.map(|minutes| minutes.min(MAX_SECONDS as f64 / 60.0)), ..self }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Timeouts {
    /// With false, turns have no time limit, and gates only one that `gates` sets.
    pub enabled: bool,
    /// Seconds for the turn of a role with no limit of its own; 0 is no limit.
    pub default: u64,
    /// Seconds for one run of the gates: an hour unless set; 0 is no limit.
    pub gates: Option<u64>,
    /// Seconds that a turn may go without output; 0 is no limit.
    pub inactivity: u64,
    #[serde(flatten)]
    #[schemars(schema_with = "cast::by_role::<u64>")]
    pub roles: BTreeMap<String, u64>,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { enabled: true, default: HOUR, gates: None, inactivity: 0, roles: BTreeMap::new() }
    }
}

impl Timeouts {
    /// The keys that are not roles.
    pub(super) const KEYS: [&str; 4] = ["enabled", "default", "gates", "inactivity"];

    /// Seconds for a turn of `role`. A role's 0 means the default.
    pub fn role(&self, role: &str) -> Option<u64> {
        let own = self.roles.get(role).copied().and_then(limit);
        if self.enabled { own.or(limit(self.default)) } else { None }
    }

    pub fn gates(&self) -> Option<u64> {
        self.gates.or(self.enabled.then_some(HOUR)).and_then(limit)
    }

    pub fn silence(&self) -> Option<u64> {
        limit(self.inactivity)
    }
}

fn limit(seconds: u64) -> Option<u64> {
    (seconds > 0).then_some(seconds.min(MAX_SECONDS))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Retry {
    /// Failed turns in a row before the loop stops.
    #[schemars(range(min = 1))]
    pub attempts: u32,
    /// The first wait, which then doubles. Unless set, it depends on the kind of failure.
    #[schemars(range(min = 0))]
    pub backoff_seconds: Option<f64>,
}

impl Default for Retry {
    fn default() -> Self {
        Self { attempts: 3, backoff_seconds: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stuck {
    pub enabled: bool,
    /// Iterations without progress before the loop stops; 0 is never.
    pub threshold: u32,
    /// With anything but `report_and_stop`, a stuck loop goes on.
    pub action: String,
    /// Globs of files whose changes are not progress. Empty means the usual build and cache folders.
    #[serde(deserialize_with = "lists::one_or_many")]
    #[schemars(schema_with = "lists::globs")]
    pub ignore: Vec<String>,
}

impl Default for Stuck {
    fn default() -> Self {
        Self { enabled: true, threshold: 3, action: Self::STOP.to_owned(), ignore: Vec::new() }
    }
}

impl Stuck {
    pub(super) const STOP: &str = "report_and_stop";

    /// Iterations without progress at which the loop stops.
    pub fn limit(&self) -> Option<u32> {
        (self.enabled && self.threshold > 0 && self.action == Self::STOP).then_some(self.threshold)
    }

    /// Globs of the files whose changes are not progress.
    pub fn ignored(&self) -> Vec<String> {
        const USUAL: [&str; 10] = [
            ".superloop",
            ".git",
            "node_modules",
            "dist",
            "build",
            "coverage",
            ".next",
            ".venv",
            ".tox",
            ".cache",
        ];
        if self.ignore.is_empty() {
            USUAL.map(|folder| format!("{folder}/**")).into()
        } else {
            self.ignore.clone()
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UsageCheck {
    /// Whether the thresholds apply.
    pub enabled: bool,
    /// The percentage of the limit at which to warn.
    #[schemars(range(min = 0, max = 100))]
    pub warn_threshold: f64,
    /// The percentage of the limit at which no further turn starts.
    #[schemars(range(min = 0, max = 100))]
    pub block_threshold: f64,
    /// Wait for the limit to reset, and then go on.
    pub wait_on_limit: bool,
    /// The longest wait for a reset. Unless set, there is none.
    pub max_wait_seconds: Option<u64>,
    /// A program and its arguments that report the usage, for a runner that does not.
    #[schemars(length(min = 1))]
    pub command: Option<Vec<String>>,
}

impl Default for UsageCheck {
    fn default() -> Self {
        Self {
            enabled: true,
            warn_threshold: 70.0,
            block_threshold: 95.0,
            wait_on_limit: true,
            max_wait_seconds: None,
            command: None,
        }
    }
}

impl Settings {
    /// Caps the durations that are read as fields at `MAX_SECONDS`. Those read through a method are capped there.
    pub(super) fn clamp_durations(&mut self) {
        let durations = [
            self.usage_check.max_wait_seconds.as_mut(),
            self.git.commit_message.as_mut().map(|message| &mut message.timeout_seconds),
            Some(&mut self.rlms.limits.timeout_seconds),
        ];
        durations.into_iter().flatten().for_each(|seconds| *seconds = MAX_SECONDS.min(*seconds));
        self.retry.backoff_seconds =
            self.retry.backoff_seconds.map(|seconds| seconds.min(MAX_SECONDS as f64));
        self.budget = self.budget.clamped();
    }
}
