//! The common events into which every CLI's stream is parsed.

use serde_json::Value;

use super::Cli;
use super::failure::CliError;
use crate::format::launch::{Usage, Utilisation};

#[derive(Debug)]
pub enum Event {
    /// The model is at work, so earlier trouble is over.
    Working,
    /// A whole message of the agent's.
    Said(String),
    /// A fragment of a message.
    Saying(String),
    Tool {
        name: String,
        subject: String,
    },
    Output {
        text: String,
        failed: bool,
    },
    /// A problem that the CLI reports and recovers from.
    Notice(String),
    /// An error that the CLI may still recover from.
    Retrying(CliError),
    /// The usage of the whole call so far.
    Used(Usage),
    /// The usage of one step.
    UsedMore(Usage),
    Window(Utilisation),
    /// Whether the CLI has work under way that it will return to, even after a result.
    Busy(bool),
    /// The call succeeded, with this answer if the CLI repeats it.
    Done(Option<String>),
    Failed(CliError),
}

impl Event {
    /// A tool call, summarized by its most informative argument.
    pub fn tool(name: &Value, input: &Value) -> Self {
        Self::Tool { name: text(name), subject: Self::subject(input).to_owned() }
    }

    pub fn subject(input: &Value) -> &str {
        const TELLING: [&str; 9] = [
            "command",
            "file_path",
            "filePath",
            "pattern",
            "query",
            "url",
            "path",
            "dir_path",
            "description",
        ];
        TELLING.iter().find_map(|key| input[key].as_str()).unwrap_or_default()
    }
}

/// The events of one line, or `None` if it is no part of the CLI's stream.
pub fn parse(cli: &Cli, line: &str) -> Option<Vec<Event>> {
    let records = match serde_json::from_str(line).ok()? {
        Value::Array(records) => records,
        record => vec![record],
    };
    records.first()?["type"].as_str()?;
    Some(records.iter().flat_map(cli.events).collect())
}

/// The string, or an empty one: a field that a new release drops or reshapes must not invalidate the whole line.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The sum of the counts that are known, if any is.
pub fn total(counts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    counts.into_iter().flatten().reduce(u64::saturating_add)
}

/// The usage in an object with `input_tokens` and `output_tokens`, from a CLI that states no cost.
pub fn unpriced(counts: &Value) -> Usage {
    let count = |key: &str| counts[key].as_u64();
    Usage {
        cost_usd: None,
        input_tokens: count("input_tokens"),
        cached_tokens: count("cached_input_tokens").or(count("cached")),
        output_tokens: count("output_tokens"),
    }
}
