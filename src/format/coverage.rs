//! `coverage.json`: the tester's claim of a test for each acceptance criterion.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const FILE: &str = "coverage.json";

/// By the criterion's id, such as `AC-1`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Claims(BTreeMap<String, Claim>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    /// From the top of the workspace.
    pub file: String,
    /// The test's name, as that file spells it.
    pub test: String,
    /// The criterion asks that behaviour stays, so its test need only pass.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unchanged: bool,
}

impl Claims {
    pub fn of(&self, criterion: &str) -> Option<&Claim> {
        self.0.iter().find(|(id, _)| id.trim().eq_ignore_ascii_case(criterion)).map(|(_, claim)| claim)
    }
}

/// The claims of both texts, and for a criterion in both, that of `newer`. If either is no JSON object, `newer`.
pub fn merged(older: &str, newer: &str) -> String {
    let read = |json| serde_json::from_str::<serde_json::Map<_, _>>(super::text::trim(json));
    match (read(older), read(newer)) {
        (Ok(older), Ok(newer)) => {
            serde_json::Value::Object(older.into_iter().chain(newer).collect()).to_string()
        }
        _ => newer.to_owned(),
    }
}
