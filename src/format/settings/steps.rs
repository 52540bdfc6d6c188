//! The settings of the `steps` workflow.

use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::format::cast::Casting;
use crate::format::problem::Problem;
use crate::format::schema::Document;

const TIER_ALIASES: [(&str, &str); 3] = [("opus", "top"), ("sonnet", "middle"), ("haiku", "small")];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Steps {
    /// Pass a step only at 4.0 or more, not also at 3.0 with nothing but low-priority issues.
    pub strict: bool,
    /// Attempts at a step before a person is asked.
    #[schemars(range(min = 1))]
    pub attempts: u32,
    /// Who works on steps of each difficulty.
    pub tiers: Tiers,
}

impl Default for Steps {
    fn default() -> Self {
        Self { strict: false, attempts: 4, tiers: Tiers::default() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(transform = add_aliases)]
pub struct Tiers {
    /// For complex or risky steps, and for the judges.
    #[serde(alias = "opus")]
    pub top: Casting,
    /// For most steps.
    #[serde(alias = "sonnet")]
    pub middle: Casting,
    /// For simple steps with little risk.
    #[serde(alias = "haiku")]
    pub small: Casting,
}

fn add_aliases(schema: &mut Schema) {
    let Some(Value::Object(tiers)) = schema.get_mut("properties") else { return };
    for (alias, name) in TIER_ALIASES {
        let mut tier = tiers.get(name).cloned().unwrap_or_default();
        tier["description"] = format!("Another name for `{name}`.").into();
        tiers.insert(alias.to_owned(), tier);
    }
}

pub(super) fn rename_aliases(tiers: &mut Map<String, Value>) {
    for (alias, name) in TIER_ALIASES {
        if let Some(tier) = tiers.remove(alias) {
            tiers.insert(name.to_owned(), tier);
        }
    }
}

pub(super) fn check_tiers(document: &Document, at: &str) -> Vec<Problem> {
    let has = |key| document.value.pointer(at).is_some_and(|tiers| tiers.get(key).is_some());
    let twice = TIER_ALIASES.into_iter().filter(|(alias, name)| has(*alias) && has(*name));
    twice
        .map(|(alias, name)| {
            let message = format!("`{alias}` and `{name}` are the same tier");
            document.error(&Document::pointer(at, alias), message, "keep one of them")
        })
        .collect()
}
