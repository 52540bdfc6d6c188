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

use super::{config, launch, machine, settings, verdict};

pub use document::{Content, Document, Node};
pub use keys::near_miss;
pub use source::Source;

type Generator = fn() -> Value;

/// The files in `schema/`. `UPDATE_SCHEMAS=1 cargo test` rewrites them.
pub const FILES: &[(&str, Generator)] = &[
    ("config.schema.json", of::<config::ConfigFile>),
    ("front-matter.schema.json", of::<settings::Settings>),
    ("superloop-toml.schema.json", of::<machine::Machine>),
    ("debate-config.schema.json", of::<settings::Debate>),
    ("verdict.schema.json", of::<verdict::Verdict>),
    ("horizons.schema.json", of::<super::horizons::Horizons>),
    ("mapping.schema.json", of::<super::mapping::Mappings>),
    ("coverage.schema.json", of::<super::coverage::Claims>),
    ("request.schema.json", of::<super::turn::Request>),
    ("result.schema.json", of::<super::turn::Outcome>),
    ("event.schema.json", of::<super::event::LoggedEvent>),
    ("usage.schema.json", of::<launch::Usage>),
    ("status.schema.json", of::<crate::view::status::Overview>),
    ("usage-report.schema.json", of::<crate::view::usage::LoopUsage>),
    ("given.schema.json", of::<crate::store::desk::Given>),
    ("notice.schema.json", of::<crate::daemon::notify::Notice>),
    ("notifications.schema.json", of::<crate::daemon::notify::Ledger>),
    ("limits.schema.json", of::<crate::workflow::spend::Limits>),
    ("seen.schema.json", of::<crate::workflow::seen::Seen>),
    ("exit.schema.json", of::<launch::Exit>),
    ("started.schema.json", of::<launch::Started>),
];

/// The JSON Schema (draft 2020-12) of what reads as a `T`.
pub fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(drop_idle_default));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// An editor that completes a key pastes its default, and neither a null nor a whole block helps there.
fn drop_idle_default(schema: &mut Schema) {
    if matches!(schema.get("default"), Some(Value::Null | Value::Object(_))) {
        schema.remove("default");
    }
}
