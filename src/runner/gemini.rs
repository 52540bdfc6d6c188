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
        login: "oauth_creds.json google_accounts.json gemini-credentials.json mcp-oauth-tokens.json",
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

/// Gemini takes `@word` for a file to paste in, and has no switch for that or for what its file tools ignore.
pub fn prompt(text: &str) -> String {
    const DESK: &str = "If a file tool refuses a path as ignored, use the shell on it.";
    if text.contains('@') {
        format!(
            "{}\n\nEach at sign above has an extra backslash before it: leave that out. {DESK}\n",
            text.replace('@', "\\@").trim_end()
        )
    } else {
        format!("{}\n\n{DESK}\n", text.trim_end())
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
        // It stops the agent with a warning, and then reports success.
        Some("error") if text(&record["message"]).starts_with("Loop detected") => {
            vec![Event::Failed(CliError::new("Gemini CLI stopped the agent, which was repeating itself"))]
        }
        Some("error") if record["severity"] == "warning" => vec![Event::Notice(text(&record["message"]))],
        Some("error") => vec![Event::Retrying(CliError::new(text(&record["message"])))],
        Some("result") => {
            let succeeded = record["status"] == "success";
            let outcome = if succeeded { Event::Done(None) } else { Event::Failed(CliError::new(error())) };
            let mut usage = unpriced(&record["stats"]);
            // Only the total has the thinking tokens, which are billed as output.
            let all = record["stats"]["total_tokens"].as_u64().zip(usage.input_tokens);
            usage.output_tokens = usage.output_tokens.max(all.map(|(all, input)| all.saturating_sub(input)));
            vec![Event::Used(usage), outcome]
        }
        _ => Vec::new(),
    }
}
