//! The settings of the gates: what must hold before a loop completes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Settings, lists, project};
use crate::format::proof::ProofRules;

/// The gates that a config may hold, but that Superloop cannot run.
pub(super) const UNSUPPORTED: [&str; 3] =
    ["validation.preflight", "validation.smoke_tests", "validation.agent_browser"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GateMode {
    /// In every iteration.
    #[default]
    Every,
    /// Once no task is open, or after a `DONE`.
    OnPromise,
    /// Never.
    Disabled,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tests {
    /// When the tests run.
    pub mode: GateMode,
    /// Shell commands, all of which must pass.
    #[serde(deserialize_with = "lists::one_or_many")]
    #[schemars(schema_with = "lists::texts")]
    pub commands: Vec<String>,
    /// Variables for the test commands.
    #[serde(deserialize_with = "project::variables", skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "project::variables_schema")]
    pub env: BTreeMap<String, String>,
    /// Names or globs of tests that may fail.
    #[serde(deserialize_with = "lists::one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "lists::texts")]
    pub known_failures: Vec<String>,
    /// Names or globs of old tests that the change may alter or remove.
    #[serde(deserialize_with = "lists::one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "lists::texts")]
    pub may_change: Vec<String>,
    /// Globs of the test files, in place of the built-in ones.
    #[serde(deserialize_with = "lists::one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "lists::globs")]
    pub files: Vec<String>,
    /// Globs of the JUnit XML files that the commands write.
    #[serde(deserialize_with = "lists::one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "lists::globs")]
    pub report: Vec<String>,
    /// Whether the proof checks that the tests test the checkout in which they run.
    #[serde(skip_serializing_if = "Clone::clone")]
    pub canary: bool,
    /// How long the proof may look for changes that no test notices; 0 is off.
    #[serde(skip_serializing_if = "is_usual_probe_time")]
    pub probe_seconds: u64,
}

const PROBE_SECONDS: u64 = 120;

fn is_usual_probe_time(seconds: &u64) -> bool {
    *seconds == PROBE_SECONDS
}

impl Default for Tests {
    fn default() -> Self {
        Self {
            mode: GateMode::default(),
            commands: Vec::new(),
            env: BTreeMap::new(),
            known_failures: Vec::new(),
            may_change: Vec::new(),
            files: Vec::new(),
            report: Vec::new(),
            canary: true,
            probe_seconds: PROBE_SECONDS,
        }
    }
}

impl Tests {
    pub fn rules(&self) -> ProofRules {
        let Self { known_failures, may_change, files, canary, probe_seconds, .. } = self.clone();
        ProofRules { known_failures, may_change, files, canary, probe_seconds }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProofMode {
    #[default]
    Off,
    /// The proof runs and is shown, but changes no gate and stops nothing.
    Report,
    /// The loop completes only if no check fails, and a person has accepted what is held.
    Strict,
}

impl ProofMode {
    pub fn is_off(&self) -> bool {
        *self == Self::Off
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "WrittenApproval")]
pub struct Approval {
    pub enabled: bool,
    pub require_on_completion: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum WrittenApproval {
    Short(bool),
    Long {
        #[serde(default)]
        enabled: bool,
        /// True unless set. With false, no approval is asked for.
        require_on_completion: Option<bool>,
    },
}

impl From<WrittenApproval> for Approval {
    fn from(written: WrittenApproval) -> Self {
        match written {
            WrittenApproval::Short(enabled) => Self { enabled, require_on_completion: true },
            WrittenApproval::Long { enabled, require_on_completion } => {
                Self { enabled, require_on_completion: require_on_completion.unwrap_or(true) }
            }
        }
    }
}

impl Default for Approval {
    fn default() -> Self {
        WrittenApproval::Short(false).into()
    }
}

impl Approval {
    pub fn is_required(&self) -> bool {
        self.enabled && self.require_on_completion
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Evidence {
    pub enabled: bool,
    /// Without this, the result is recorded but blocks nothing.
    pub require_on_completion: bool,
    /// Paths or globs of the files that must exist.
    #[serde(deserialize_with = "lists::one_or_many")]
    #[schemars(schema_with = "lists::globs")]
    pub artifacts: Vec<String>,
}

impl Evidence {
    pub fn is_required(&self) -> bool {
        self.enabled && self.require_on_completion
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Validation {
    pub enabled: bool,
    /// Without this, the result is recorded but blocks nothing.
    pub require_on_completion: bool,
    /// When the checks run.
    pub mode: GateMode,
    /// Checks that files exist and hold certain text.
    pub automated_checklist: AutomatedChecklist,
    /// Has no effect. A loop that requires it is invalid.
    pub preflight: UnsupportedGate,
    /// Has no effect. A loop that requires it is invalid.
    pub smoke_tests: UnsupportedGate,
    /// Has no effect. A loop that requires it is invalid.
    pub agent_browser: UnsupportedGate,
}

impl Validation {
    /// Whether there is a mapping file to check.
    pub fn is_on(&self) -> bool {
        self.enabled && self.automated_checklist.enabled && self.mode != GateMode::Disabled
    }

    pub fn is_required(&self) -> bool {
        self.enabled && self.require_on_completion && self.mode != GateMode::Disabled
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AutomatedChecklist {
    pub enabled: bool,
    /// The JSON file that lists the checks.
    pub mapping_file: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UnsupportedGate {
    pub enabled: bool,
    /// The loop may complete without it.
    pub optional: bool,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl Settings {
    /// The keys of the gates that this loop requires and Superloop cannot run.
    pub fn unsupported(&self) -> Vec<&'static str> {
        let Validation { preflight, smoke_tests, agent_browser, .. } = &self.validation;
        let validates = self.validation.is_required() && self.workflow.changes_code();
        let gates = UNSUPPORTED.into_iter().zip([preflight, smoke_tests, agent_browser]);
        gates.filter(|(_, gate)| validates && gate.enabled && !gate.optional).map(|(key, _)| key).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Lifecycle {
    pub enabled: bool,
    /// Without this, the result is recorded but blocks nothing.
    pub require_on_completion: bool,
    /// Any finding fails the audit.
    pub strict: bool,
    /// A failed audit stops the loop.
    pub block_on_failure: bool,
    /// The audit covers the branches whose names start with this.
    pub feature_prefix: String,
    /// The branch that they should be merged into.
    #[schemars(extend("format" = "git-revision"))]
    pub main_ref: String,
    /// Never fetch. Otherwise there is a fetch when git does not know `main_ref`.
    pub no_fetch: bool,
}

impl Default for Lifecycle {
    fn default() -> Self {
        Self {
            enabled: true,
            require_on_completion: true,
            strict: true,
            block_on_failure: true,
            feature_prefix: "feat/".to_owned(),
            main_ref: "origin/main".to_owned(),
            no_fetch: false,
        }
    }
}

impl Lifecycle {
    pub fn is_required(&self) -> bool {
        self.enabled && self.require_on_completion
    }
}
