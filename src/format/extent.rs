//! How large a text file is.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which files of the code to measure.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Measuring {
    /// From the top of the workspace. They need not exist.
    pub paths: Vec<String>,
    /// Also the files that the loop has changed.
    pub changed: bool,
    /// A word to look for, unless it is empty.
    pub keyword: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Extent {
    pub path: String,
    pub lines: u64,
    pub bytes: u64,
    pub has_keyword: bool,
}

impl Extent {
    pub fn of(path: &str, text: &str, keyword: &str) -> Self {
        Self {
            path: path.to_owned(),
            lines: text.lines().count() as u64,
            bytes: text.len() as u64,
            has_keyword: !keyword.is_empty() && text.contains(keyword),
        }
    }
}
