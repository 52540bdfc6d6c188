//! Schemas generated from the Rust types, and hand-written files checked against them.

mod document;
mod formats;
mod keys;
mod shape;
mod source;
#[cfg(test)]
mod tests;
mod toml;
mod values;
mod yaml;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

pub use document::{Content, Document, Node};
#[cfg(test)]
pub use formats::validator;
pub use keys::near_miss;
pub use source::Source;

/// The JSON Schema (draft 2020-12) of what reads as a `T`.
pub fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(drop_idle_default));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// Drops null and object defaults: an editor that completes a key pastes its default, and those two do not help.
fn drop_idle_default(schema: &mut Schema) {
    if matches!(schema.get("default"), Some(Value::Null | Value::Object(_))) {
        schema.remove("default");
    }
}
