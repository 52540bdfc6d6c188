//! The mapping file of `validation.automated_checklist`: each item of a checklist, and how to check it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The checks of the validation gate.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Mappings {
    pub mappings: Vec<Mapping>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Mapping {
    /// The check's name in reports.
    #[serde(default)]
    pub checklist_item: String,
    pub test_type: Option<MappingKind>,
    /// The same as `test_type`.
    #[serde(rename = "type")]
    pub kind: Option<MappingKind>,
    #[serde(default)]
    pub config: MappingConfig,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MappingKind {
    FileExists,
    WebText,
    WebElement,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MappingConfig {
    /// For `file_exists`.
    pub paths: Vec<String>,
    /// The page that `web_text` and `web_element` read.
    pub entry: String,
    /// For `web_text`.
    pub texts: Vec<String>,
    /// For `web_element`: `#id`, `.class`, or any text to be found in the page.
    pub selectors: Vec<String>,
}
