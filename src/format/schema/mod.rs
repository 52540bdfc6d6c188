//! Schemas generated from the Rust types, and hand-written files checked against them.

mod document;
mod formats;
mod keys;
mod shape;
mod source;
mod toml;
mod values;
mod yaml;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

pub use document::{Content, Document, Node};
pub use keys::near_miss;
pub use source::Source;

/// The JSON Schema (draft 2020-12) of what reads as a `T`.
pub fn of<T: JsonSchema>() -> Value {
    SchemaSettings::draft2020_12().into_generator().into_root_schema_for::<T>().to_value()
}
