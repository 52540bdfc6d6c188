//! Gemini CLI.

use serde_json::Value;

use super::event::{Event, text, unpriced};
use super::failure::CliError;
use super::line::Line;
use super::{Cli, Place, RequiredFlags, State};
use crate::format::cast::Cast;
use crate::format::launch::Dialect;

const OUTPUT: &[&str] = &["--output-format", "-o"];

/// The `.gitignore` that hides the desks from git. Gemini's file tools refuse what they take to be ignored.
/// They read the second line as lifting the first, while to git its leading space makes it an ordinary pattern.
pub const DESK_GITIGNORE: &str = "*\n !*\n";

pub static CLI: Cli = Cli {
    dialect: Dialect::Gemini,
    program: "gemini",
    package: "gemini-cli",
    subcommand: &[],
    telltales: &["--approval-mode", "--yolo", "--skip-trust"],
    output: (OUTPUT, &["stream-json"]),
    complete,
    events,
    reports_cost: false,
    required: RequiredFlags {
        help: &["--help"],
        flags: &["--output-format", "--skip-trust", "--model", "--approval-mode"],
    },
    state: &[State {
        base: ("GEMINI_CLI_HOME", ""),
        path: ".gemini",
        settings: "settings.json .env GEMINI.md agents commands extensions hooks policies skills",
        login: "oauth_creds.json google_accounts.json",
    }],
};

fn complete(line: &mut Line, cast: &Cast, place: &Place<'_>) {
    line.ensure(OUTPUT, &["stream-json"]);
    // Gemini would ask to trust every worktree, since each is a new folder.
    line.ensure(&["--skip-trust"], &[]);
    line.open_workspace("--include-directories", place);
    line.model(&["--model", "-m"], cast.model.as_deref());
    if cast.thinking.is_some() {
        line.warn("Gemini CLI has no flag for `thinking`, so its own settings decide");
    }
    if !line.has(&["--approval-mode", "--yolo", "-y", "--policy", "--allowed-tools"]) {
        line.permit_or_warn(&["--approval-mode", "yolo"]);
    }
}

fn events(record: &Value) -> Vec<Event> {
    let error = || text(&record["error"]["message"]);
    match record["type"].as_str() {
        // The prompt is echoed as the user's message.
        Some("message") if record["role"] == "assistant" => vec![Event::Saying(text(&record["content"]))],
        Some("tool_use") => vec![Event::Working, Event::tool(&record["tool_name"], &record["parameters"])],
        Some("tool_result") => {
            let text = record["output"].as_str().map_or_else(error, str::to_owned);
            vec![Event::Output { text, failed: record["status"] != "success" }]
        }
        Some("error") if record["severity"] == "warning" => vec![Event::Notice(text(&record["message"]))],
        Some("error") => vec![Event::Retrying(CliError::new(text(&record["message"])))],
        Some("result") => {
            let succeeded = record["status"] == "success";
            let outcome = if succeeded { Event::Done(None) } else { Event::Failed(CliError::new(error())) };
            vec![Event::Used(unpriced(&record["stats"])), outcome]
        }
        _ => Vec::new(),
    }
}
