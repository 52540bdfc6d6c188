//! Lists that may also be written as a single string.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

pub fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Written {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Written::deserialize(deserializer)? {
        Written::One(only) => vec![only],
        Written::Many(all) => all,
    })
}

pub fn texts(_: &mut SchemaGenerator) -> Schema {
    in_format("filled")
}

pub fn globs(_: &mut SchemaGenerator) -> Schema {
    in_format("glob")
}

fn in_format(format: &str) -> Schema {
    json_schema!({"type": ["array", "string"], "format": format, "items": {"type": "string", "format": format}})
}
