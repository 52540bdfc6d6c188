//! Any agent that speaks the Agent Client Protocol.
//!
//! The keeper starts this program as the client, which starts the agent. The client prints a [`Record`] for each thing
//! that happens, so that the turn's log is read like that of any CLI.

mod session;
#[cfg(test)]
mod tests;
mod updates;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::session::{Output, Session, Terms};
use super::event::Event;
use super::failure::CliError;
use super::line::Line;
use super::{Cli, Place, RequiredFlags, State};
use crate::format::cast::Cast;
use crate::format::launch::{Dialect, FailureKind, Usage};

/// The variables by which the client learns what to ask the agent for.
pub const MODEL: &str = "SUPERLOOP_ACP_MODEL";
pub const EFFORT: &str = "SUPERLOOP_ACP_EFFORT";

/// The built-in runner that speaks nothing else.
pub const COPILOT: &str = "copilot";

pub(super) static CLI: Cli = Cli {
    dialect: Dialect::Acp,
    program: COPILOT,
    package: COPILOT,
    subcommand: &[],
    telltales: &[],
    output: (&[], &[]),
    complete,
    events,
    // Some agents do.
    reports_cost: false,
    required: RequiredFlags { help: &[], flags: &[] },
    state: &[
        State {
            base: ("HOME", ""),
            path: ".copilot",
            settings: "settings.json mcp-config.json agents hooks skills",
            login: "config.json",
        },
        State { base: ("XDG_CACHE_HOME", ".cache"), path: "copilot", settings: "", login: "" },
    ],
};

fn complete(line: &mut Line, cast: &Cast, place: &Place<'_>) {
    line.env.extend(cast.model.clone().map(|model| (MODEL.to_owned(), model)));
    line.env.extend(cast.thinking.map(|thinking| (EFFORT.to_owned(), thinking.effort().to_owned())));
    match super::called_cli(&line.start) {
        Some(Dialect::Gemini) => {
            line.ensure(&["--skip-trust"], &[]);
            line.open_workspace("--include-directories", place);
        }
        // It waits out a usage limit by itself, and says so only in this log.
        Some(Dialect::Opencode) => {
            line.ensure(&["--print-logs"], &[]);
            line.ensure(&["--log-level"], &["ERROR"]);
        }
        _ => {}
    }
}

/// A line of the client's output.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    /// A fragment of a message.
    Message {
        text: String,
    },
    /// It shows that the agent is alive.
    Thinking,
    Tool {
        kind: String,
        subject: String,
    },
    Output {
        text: String,
        failed: bool,
    },
    Notice {
        text: String,
    },
    Usage(Usage),
    Done,
    Failed {
        text: String,
        status: Option<u64>,
        kind: Option<FailureKind>,
    },
}

impl Record {
    pub fn failed(text: impl Into<String>, kind: FailureKind) -> Self {
        Self::Failed { text: text.into(), status: None, kind: Some(kind) }
    }
}

fn events(record: &Value) -> Vec<Event> {
    match Record::deserialize(record) {
        Ok(Record::Message { text }) => vec![Event::Saying(text)],
        Ok(Record::Tool { kind, subject }) => vec![Event::Working, Event::Tool { name: kind, subject }],
        Ok(Record::Output { text, failed }) => vec![Event::Output { text, failed }],
        Ok(Record::Notice { text }) => vec![Event::Notice(text)],
        Ok(Record::Usage(usage)) => vec![Event::Used(usage)],
        Ok(Record::Done) => vec![Event::Done(None)],
        Ok(Record::Failed { text, status, kind }) => vec![Event::Failed(CliError { text, status, kind })],
        Ok(Record::Thinking) | Err(_) => Vec::new(),
    }
}
