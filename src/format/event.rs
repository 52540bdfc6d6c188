//! A line of `events.jsonl`.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Something that happened to a loop.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub event: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    /// One plain line. Events that have one also appear in the daemon's log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default)]
    pub data: Map<String, Value>,
}

impl Event {
    pub fn new(name: impl Into<String>) -> Self {
        Self { event: name.into(), role: None, status: None, message: None, data: Map::new() }
    }

    pub fn role(self, role: &str) -> Self {
        Self { role: Some(role.to_owned()), ..self }
    }

    pub fn status(self, status: &str) -> Self {
        Self { status: Some(status.to_owned()), ..self }
    }

    pub fn saying(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }

    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.data.insert(key.to_owned(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    /// Adds every key of `object` to the event's data.
    pub fn with_all(mut self, object: Value) -> Self {
        if let Value::Object(keys) = object {
            self.data.extend(keys);
        }
        self
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoggedEvent {
    #[serde(default)]
    pub version: u32,
    /// UTC, to the second.
    #[schemars(with = "String")]
    pub timestamp: Timestamp,
    pub loop_id: String,
    /// When the loop began.
    pub run_id: String,
    pub iteration: u32,
    #[serde(flatten)]
    pub event: Event,
}
