//! The settings of the prerequisites gate, and what makes one of its checks unusable.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::format::problem::Problem;
use crate::format::schema::Document;
use crate::format::state::name_of;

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

    /// If the check would let any file pass: the key at fault, and why. The gate fails such a check.
    pub fn checks_nothing(&self) -> Option<(&'static str, &'static str)> {
        use PrerequisiteKind::*;
        match self.kind {
            _ if self.path.trim().is_empty() => Some(("path", "is blank")),
            FileNonempty if self.min_chars == 0 => Some(("min_chars", "is 0")),
            FileContainsAll if self.needles.iter().any(String::is_empty) => {
                Some(("needles", "holds an empty text"))
            }
            _ => None,
        }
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
            FileRegexPresent | FileRegexAbsent => {
                let cause = regress::Regex::with_flags(&self.pattern, self.flags.as_str()).err()?;
                let hint = "write it as in JavaScript, without the slashes around it";
                Some(("pattern", format!("is not a regular expression: {cause}"), hint))
            }
            FileContainsAll | FileNotContainsAny if self.needles.is_empty() => {
                Some(("needles", "is missing or empty".into(), "list the texts to look for"))
            }
            _ => None,
        }
    }
}

pub(super) fn check(document: &Document, at: &str) -> Vec<Problem> {
    let problems = document.select(&format!("{at}/checks/*")).into_iter().filter_map(|(at, check)| {
        // The schema has already reported a check that does not parse.
        let check = Prerequisite::deserialize(check).ok()?;
        if let Some((key, fault, hint)) = check.fault() {
            let at = Document::pointer(&at, key);
            return Some(document.fault(&at, &fault, hint));
        }
        // Only a warning: an error would invalidate the loops that have already completed with this check.
        let (key, fault) = check.checks_nothing()?;
        let at = Document::pointer(&at, key);
        let message = format!("{} {fault}, so the check fails", document.name(&at));
        Some(document.warning(&at, message, "say what to check, or remove the check"))
    });
    problems.collect()
}
