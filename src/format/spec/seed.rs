//! A request to delegate work to child agents, and the one that a spec may bring along.

use std::collections::HashSet;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Spec;
use crate::format::json;
use crate::format::problem::{Checked, Problem};

/// Work for child agents. The waves run one after another.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "DelegationRequest")]
pub struct Request {
    pub waves: Vec<Wave>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Wave {
    /// Unique among the waves.
    #[schemars(extend("format" = "safe-name"))]
    pub id: String,
    #[schemars(length(min = 1))]
    pub children: Vec<Child>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Child {
    /// Unique in its wave.
    #[schemars(extend("format" = "safe-name"))]
    pub id: String,
    /// What the child is to do.
    #[schemars(length(min = 1))]
    pub prompt: String,
    /// Files to read first, from the top of the repository.
    #[serde(default)]
    #[schemars(extend("items" = {"type": "string", "format": "inner-path"}))]
    pub context_files: Vec<String>,
}

/// Reads a request from a JSON file.
pub fn parse(path: &Path, bytes: &[u8]) -> Checked<Request> {
    let mut document = json::document(path, bytes)?;
    let mut problems = document.check::<Request>();
    let waves = document.value["waves"].as_array().map_or(0, Vec::len);
    let lists = (0..waves).map(|wave| format!("/waves/{wave}/children")).chain(["/waves".to_owned()]);
    for list in lists {
        let items = document.value.pointer(&list).and_then(Value::as_array).into_iter().flatten();
        // Ids name folders, and some file systems ignore letter case.
        let mut seen = HashSet::new();
        for (index, item) in items.enumerate() {
            if item["id"].as_str().is_some_and(|id| !seen.insert(id.to_lowercase())) {
                let pointer = format!("{list}/{index}/id");
                problems.push(document.fault(&pointer, "repeats an earlier id", "give each its own id"));
            }
        }
    }
    document.finish(problems)
}

/// The request under "Delegation Request Seed", if the spec has that heading.
pub fn read(path: &Path, spec: &Spec) -> Option<Checked<Request>> {
    let section = spec.section("Delegation Request Seed")?;
    let is_json = |language: &str| language.is_empty() || language.starts_with("json");
    Some(match section.blocks.iter().find(|block| is_json(&block.language)) {
        // The blank lines make each problem's line that of the spec.
        Some(block) => parse(path, ("\n".repeat(block.line) + &block.code).as_bytes()),
        None => {
            let hint = r#"add a fenced JSON block with "waves", or delete the section"#;
            Err(vec![Problem::error(path, section.line, "the delegation seed holds no request", hint)])
        }
    })
}
