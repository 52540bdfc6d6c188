//! `coverage.json`: the tester's claim of a test for each acceptance criterion.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

pub const FILE: &str = "coverage.json";

/// By the criterion's id, such as `AC-1`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Claims(BTreeMap<String, Claim>);

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Claim {
    /// From the top of the workspace.
    pub file: String,
    /// The test's name, as that file spells it.
    pub test: String,
}

impl Claims {
    pub fn of(&self, criterion: &str) -> Option<&Claim> {
        self.0.iter().find(|(id, _)| id.trim().eq_ignore_ascii_case(criterion)).map(|(_, claim)| claim)
    }
}
