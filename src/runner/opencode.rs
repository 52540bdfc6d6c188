//! opencode.

use serde_json::Value;

use super::event::{Event, text, total};
use super::failure::CliError;
use super::line::Line;
use super::{Cli, Place, RequiredFlags, State};
use crate::format::cast::Cast;
use crate::format::launch::{Dialect, FailureKind, Usage};

const OUTPUT: &[&str] = &["--format"];

pub static CLI: Cli = Cli {
    dialect: Dialect::Opencode,
    program: "opencode",
    package: "opencode-ai",
    subcommand: &["run"],
    telltales: &[],
    output: (OUTPUT, &["json"]),
    complete,
    events,
    reports_cost: true,
    required: RequiredFlags {
        help: &["run", "--help"],
        flags: &["--format", "--model", "--variant", "--auto"],
    },
    state: &[
        State {
            base: ("XDG_CONFIG_HOME", ".config"),
            path: "opencode",
            settings: "opencode.json opencode.jsonc AGENTS.md agents commands plugins skills tools",
            login: "",
        },
        State { base: ("XDG_DATA_HOME", ".local/share"), path: "opencode", settings: "", login: "auth.json" },
        State { base: ("XDG_STATE_HOME", ".local/state"), path: "opencode", settings: "", login: "" },
        State { base: ("XDG_CACHE_HOME", ".cache"), path: "opencode", settings: "", login: "" },
    ],
};

fn complete(line: &mut Line, cast: &Cast, _: &Place<'_>) {
    line.ensure(OUTPUT, &["json"]);
    line.model(&["--model", "-m"], cast.model.as_deref());
    if let Some(thinking) = cast.thinking {
        line.ensure(&["--variant"], &[thinking.effort()]);
    }
    // opencode can write to the workspace without the flag, so a user's own command line needs no warning.
    if line.built_in {
        line.ensure(&["--auto"], &[]);
    }
}

fn events(record: &Value) -> Vec<Event> {
    let part = &record["part"];
    match record["type"].as_str() {
        Some("step_start") => vec![Event::Working, Event::Busy(false)],
        Some("text") => vec![Event::Saying(text(&part["text"]) + "\n")],
        Some("tool_use") => {
            let state = &part["state"];
            let failed = state["status"] == "error";
            let text = text(&state[if failed { "error" } else { "output" }]);
            // Some providers end a step that called tools with `stop`, and opencode goes on all the same.
            vec![
                Event::tool(&part["tool"], &state["input"]),
                Event::Output { text, failed },
                Event::Busy(true),
            ]
        }
        // There is no closing event: the last step is the one that calls no tool.
        Some("step_finish") => {
            let last = part["reason"] == "stop" || part["reason"] == "length";
            [Event::UsedMore(usage(part))].into_iter().chain(last.then_some(Event::Done(None))).collect()
        }
        Some("error") => vec![Event::Failed(cli_error(&record["error"]))],
        _ => Vec::new(),
    }
}

fn usage(step: &Value) -> Usage {
    let tokens = &step["tokens"];
    Usage {
        cost_usd: step["cost"].as_f64(),
        input_tokens: total(
            [&tokens["input"], &tokens["cache"]["read"], &tokens["cache"]["write"]].map(Value::as_u64),
        ),
        cached_tokens: tokens["cache"]["read"].as_u64(),
        output_tokens: total([&tokens["output"], &tokens["reasoning"]].map(Value::as_u64)),
    }
}

fn cli_error(error: &Value) -> CliError {
    CliError {
        text: error["data"]["message"].as_str().map_or_else(|| text(&error["name"]), str::to_owned),
        status: error["data"]["statusCode"].as_u64(),
        kind: (error["name"] == "ProviderAuthError").then_some(FailureKind::Login),
    }
}
