//! The settings of the gates: what must hold before a loop completes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Settings, lists};
use crate::format::problem::Problem;
use crate::format::schema::Document;
use crate::format::state::name_of;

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

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tests {
    /// When the tests run.
    pub mode: GateMode,
    /// Shell commands, all of which must pass.
    #[serde(deserialize_with = "lists::one_or_many")]
    #[schemars(schema_with = "lists::texts")]
    pub commands: Vec<String>,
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

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Prerequisites {
    pub enabled: bool,
    /// Without this, the result is recorded but blocks nothing.
    pub require_on_completion: bool,
    pub checks: Vec<Prerequisite>,
}

impl Prerequisites {
    pub fn is_required(&self) -> bool {
        self.enabled && self.require_on_completion
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Prerequisite {
    /// The check's name in reports.
    pub id: Option<String>,
    /// What to check, such as `file_exists`.
    #[serde(rename = "type")]
    pub kind: PrerequisiteKind,
    /// The file to check. `{repo}`, `{loop_id}` and `{iteration}` are filled in.
    #[schemars(extend("format" = "filled"))]
    pub path: String,
    /// A JavaScript regular expression, for the two `file_regex` checks.
    #[serde(default)]
    pub pattern: String,
    /// The flags of `pattern`, such as `im`.
    #[serde(default)]
    pub flags: String,
    /// The texts that `file_contains_all` and `file_not_contains_any` look for.
    #[serde(default)]
    pub needles: Vec<String>,
    /// The least that `file_nonempty` accepts, white space at either end aside.
    #[serde(default = "one")]
    pub min_chars: usize,
}

fn one() -> usize {
    1
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PrerequisiteKind {
    FileExists,
    FileNonempty,
    FileRegexPresent,
    FileRegexAbsent,
    FileContainsAll,
    FileNotContainsAny,
    MarkdownChecklistComplete,
}

impl Prerequisite {
    pub fn name(&self) -> String {
        self.id.clone().unwrap_or_else(|| format!("{}:{}", name_of(&self.kind), self.path))
    }

    fn regex(&self) -> Result<regress::Regex, regress::Error> {
        regress::Regex::with_flags(&self.pattern, self.flags.as_str())
    }

    /// The key at fault, what is wrong, and a hint.
    fn fault(&self) -> Option<(&'static str, String, &'static str)> {
        use PrerequisiteKind::*;
        match self.kind {
            FileRegexPresent | FileRegexAbsent if self.pattern.is_empty() => {
                Some(("pattern", "is missing".into(), "give the regular expression to look for"))
            }
            FileRegexPresent | FileRegexAbsent if self.flags.contains(|flag| !"dgimsuvy".contains(flag)) => {
                Some((
                    "flags",
                    "holds an unknown flag".into(),
                    "use JavaScript's letters, such as i, m and s",
                ))
            }
            FileRegexPresent | FileRegexAbsent => self.regex().err().map(|cause| {
                let hint = "write it as in JavaScript, without the slashes around it";
                ("pattern", format!("is not a regular expression: {cause}"), hint)
            }),
            FileContainsAll | FileNotContainsAny if self.needles.is_empty() => {
                Some(("needles", "is missing or empty".into(), "list the texts to look for"))
            }
            _ => None,
        }
    }
}

pub(super) fn check_prerequisites(document: &Document, at: &str) -> Vec<Problem> {
    let problems = document.select(&format!("{at}/checks/*")).into_iter().filter_map(|(at, check)| {
        // One that does not read has been reported by the schema.
        let (key, fault, hint) = Prerequisite::deserialize(check).ok()?.fault()?;
        let at = Document::pointer(&at, key);
        Some(document.error(&at, format!("{} {fault}", document.name(&at)), hint))
    });
    problems.collect()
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
