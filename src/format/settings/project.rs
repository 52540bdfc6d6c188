//! Where a project's commands start, and in what environment.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::Settings;
use crate::format::digest::Digest;
use crate::format::problem::Problem;
use crate::format::schema::Document;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProjectSettings {
    /// From the top of the workspace.
    pub directory: Option<String>,
    pub own_environment: bool,
    /// Empty, unless the commands are the tests.
    pub test_env: BTreeMap<String, String>,
}

impl ProjectSettings {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The same for commands that are not the tests.
    pub fn without_test_env(self) -> Self {
        Self { test_env: BTreeMap::new(), ..self }
    }

    /// A key that also depends on these settings. Their built-in values leave it alone, so stored results still hold.
    pub fn add_to(&self, key: Digest) -> Digest {
        if self.is_default() { key } else { Digest::of_value(&(key, self)) }
    }
}

impl Settings {
    /// How the test commands start.
    pub fn project(&self) -> ProjectSettings {
        ProjectSettings {
            directory: self.directory.clone(),
            own_environment: self.own_environment,
            test_env: self.tests.env.clone(),
        }
    }
}

/// The folder as git spells it. None for the top.
pub fn plain_folder(written: &str) -> Option<String> {
    let parts: Vec<_> = written.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    (!parts.is_empty()).then(|| parts.join("/"))
}

/// People write `CI: true` and `PORT: 8080` without quotes.
pub fn variables<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let written = BTreeMap::<String, Value>::deserialize(deserializer)?;
    Ok(written.into_iter().map(|(name, value)| (name, text(value))).collect())
}

pub fn variables_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "additionalProperties": {"type": ["string", "number", "boolean"]}})
}

/// The keys of the object at `at` that no shell could name.
pub fn check_names(document: &Document, at: &str) -> Vec<Problem> {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let names = document.value.pointer(at).and_then(Value::as_object).into_iter().flat_map(|it| it.keys());
    let problem = |name: &String| {
        let message = format!("`{name}` is not the name of an environment variable");
        document.error(
            &Document::pointer(at, name),
            message,
            "write the name and its value apart: `\"CI\": \"true\"`",
        )
    };
    names.filter(|name| !is_name(name)).map(problem).collect()
}
