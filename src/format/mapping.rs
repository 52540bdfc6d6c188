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

impl Mapping {
    /// The item's kind, or the reason why the item cannot check anything.
    pub fn checked_kind(&self) -> Result<MappingKind, String> {
        let MappingConfig { paths, entry, texts, selectors } = &self.config;
        let kind = self.test_type.or(self.kind).ok_or("it has no `test_type`")?;
        let (key, wanted) = match kind {
            MappingKind::FileExists => ("paths", paths),
            _ if entry.trim().is_empty() => return Err("it has no `config.entry`".into()),
            MappingKind::WebText => ("texts", texts),
            MappingKind::WebElement => ("selectors", selectors),
        };
        if wanted.is_empty() {
            return Err(format!("it has no `config.{key}`"));
        }
        if wanted.iter().any(|it| it.trim().is_empty()) {
            return Err(format!("one of its `config.{key}` is blank"));
        }
        Ok(kind)
    }
}
