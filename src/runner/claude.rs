//! Claude Code.

use jiff::Timestamp;
use serde_json::Value;

use super::event::{Event, items, text, total};
use super::failure::CliError;
use super::line::Line;
use super::{Cli, Place, RequiredFlags, State};
use crate::format::cast::{Cast, Thinking};
use crate::format::launch::{Dialect, FailureKind, Usage, Utilisation};

const OUTPUT: &[&str] = &["--output-format"];
const SKIP_PERMISSIONS: &str = "--dangerously-skip-permissions";
const MODE: &str = "--permission-mode";
/// The tool list is attached with `=`, or the flag would read every later argument as a tool.
const ALLOW_TOOLS_BY_NAME: &[&str] =
    &[MODE, "dontAsk", "--allowedTools=Bash,Edit,Write,Read,Glob,Grep,NotebookEdit,WebFetch,WebSearch,Skill"];

pub static CLI: Cli = Cli {
    dialect: Dialect::Claude,
    program: "claude",
    package: "claude-code",
    subcommand: &[],
    telltales: &["--print", "-p", SKIP_PERMISSIONS],
    output: (OUTPUT, &["stream-json", "json"]),
    complete,
    events,
    reports_cost: true,
    required: RequiredFlags {
        help: &["--help"],
        flags: &[
            "--print",
            "--output-format",
            "--verbose",
            "--model",
            "--effort",
            SKIP_PERMISSIONS,
            MODE,
            "--allowedTools",
        ],
    },
    state: &[
        State {
            base: ("CLAUDE_CONFIG_DIR", ".claude"),
            path: "",
            settings: "settings.json CLAUDE.md agents commands hooks local output-styles plugins rules skills",
            login: ".credentials.json",
        },
        State { base: ("CLAUDE_CONFIG_DIR", ""), path: ".claude.json", settings: "", login: "" },
    ],
};

fn complete(line: &mut Line, cast: &Cast, place: &Place<'_>) {
    if line.take("-C").is_some() {
        line.warn("Claude Code refuses `-C`, so it is left out: the agent starts in the workspace anyway");
    }
    // A `-` argument would become the prompt's first line.
    line.remove("-");
    line.ensure(&["--print", "-p"], &[]);
    line.ensure(OUTPUT, &["stream-json"]);
    if line.values(OUTPUT).last().is_none_or(|format| *format == "stream-json") {
        line.ensure(&["--verbose"], &[]);
    }
    line.model(&["--model"], cast.model.as_deref());
    if !line.has(&["--effort"])
        && let Some(thinking) = cast.thinking
    {
        think(line, thinking);
    }
    line.open_workspace("--add-dir", place);
    permissions(line, place.as_root);
}

fn think(line: &mut Line, thinking: Thinking) {
    let (effort, tokens) = match thinking {
        Thinking::None => ("low", 0),
        Thinking::Minimal => ("low", 1024),
        Thinking::Low => ("low", 4096),
        Thinking::Standard => ("medium", 10_000),
        Thinking::High => ("high", 20_000),
        Thinking::Max => ("max", 32_000),
    };
    line.add(&["--effort", effort]);
    // An inherited level would override the flag, and older models heed only a token budget.
    line.env.insert("CLAUDE_CODE_EFFORT_LEVEL".into(), effort.into());
    line.env.insert("MAX_THINKING_TOKENS".into(), tokens.to_string());
}

/// Lets Claude Code work unattended. As root it refuses a bypass, so tools are allowed by name.
fn permissions(line: &mut Line, as_root: bool) {
    let bypasses = line.has(&[SKIP_PERMISSIONS]) || line.values(&[MODE]).contains(&"bypassPermissions");
    if bypasses && as_root {
        line.remove(SKIP_PERMISSIONS);
        line.take(MODE);
        line.add(ALLOW_TOOLS_BY_NAME);
        line.warn(
            "Claude Code refuses to skip permissions as root, so its tools are allowed by name instead",
        );
    } else if !line.has(&[SKIP_PERMISSIONS, MODE, "--allowedTools", "--allowed-tools"]) {
        line.permit_or_warn(if as_root { ALLOW_TOOLS_BY_NAME } else { &[SKIP_PERMISSIONS] });
    }
}

fn events(record: &Value) -> Vec<Event> {
    let blocks = items(&record["message"]["content"]);
    match (record["type"].as_str(), record["subtype"].as_str()) {
        // The CLI also sends its own errors as synthetic messages. Skip those: the result repeats them.
        (Some("assistant"), _) if record["message"]["model"] != "<synthetic>" => {
            [Event::Working].into_iter().chain(blocks.filter_map(block)).collect()
        }
        (Some("user"), _) => blocks.filter(|block| block["type"] == "tool_result").map(output).collect(),
        // A background task that ends begins another exchange, with a result of its own.
        (Some("system"), Some("background_tasks_changed")) => {
            vec![Event::Busy(items(&record["tasks"]).next().is_some())]
        }
        (Some("system"), Some("init")) => vec![Event::Working],
        (Some("system"), Some("api_retry")) => vec![Event::Retrying(retry(record))],
        (Some("system"), Some("model_fallback")) => vec![Event::Notice(text(&record["content"]))],
        (Some("system"), Some("permission_denied")) => vec![Event::Notice(text(&record["message"]))],
        (Some("rate_limit_event"), _) => {
            window(&record["rate_limit_info"]).map(Event::Window).into_iter().collect()
        }
        (Some("result"), _) => vec![Event::Used(usage(record)), outcome(record)],
        _ => Vec::new(),
    }
}

fn block(block: &Value) -> Option<Event> {
    match block["type"].as_str()? {
        "text" => Some(Event::Said(text(&block["text"]))),
        "tool_use" => Some(Event::tool(&block["name"], &block["input"])),
        _ => None,
    }
}

fn output(block: &Value) -> Event {
    let content = &block["content"];
    let content = items(content).map(|part| &part["text"]).next().unwrap_or(content);
    Event::Output { text: text(content), failed: block["is_error"] == true }
}

fn retry(record: &Value) -> CliError {
    match record["error_status"].as_u64() {
        Some(status) => CliError {
            status: Some(status),
            ..CliError::new(format!("the API answered {status} ({})", text(&record["error"])))
        },
        None => CliError { kind: Some(FailureKind::Network), ..CliError::new("the API did not answer") },
    }
}

/// The most used of the subscription's rate-limit windows.
fn window(info: &Value) -> Option<Utilisation> {
    let resets_at = |window: &Value| Timestamp::from_second(window["resetsAt"].as_i64()?).ok();
    if info["status"] == "rejected" {
        return Some(Utilisation { percent: 100.0, resets_at: resets_at(info) });
    }
    let windows = info["unifiedWindows"].as_object().into_iter().flat_map(|windows| windows.values());
    windows
        .chain([info])
        .filter_map(|window| {
            let percent = (window["utilization"].as_f64()? * 100.0).clamp(0.0, 100.0);
            Some(Utilisation { percent, resets_at: resets_at(window) })
        })
        .max_by(|a, b| a.percent.total_cmp(&b.percent))
}

fn usage(result: &Value) -> Usage {
    // `usage` leaves out what sub-agents and helper models used.
    let count = |by_model: &[&str], overall: &[&str]| {
        let models = result["modelUsage"].as_object().into_iter().flat_map(|models| models.values());
        total(models.flat_map(|model| by_model.iter().map(|key| model[key].as_u64())))
            .or_else(|| total(overall.iter().map(|key| result["usage"][key].as_u64())))
    };
    Usage {
        cost_usd: result["total_cost_usd"].as_f64(),
        input_tokens: count(
            &["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"],
            &["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"],
        ),
        cached_tokens: count(&["cacheReadInputTokens"], &["cache_read_input_tokens"]),
        output_tokens: count(&["outputTokens"], &["output_tokens"]),
    }
}

fn outcome(result: &Value) -> Event {
    let words =
        [&result["result"], &result["errors"][0], &result["subtype"]].into_iter().find_map(Value::as_str);
    if result["is_error"] == true || text(&result["subtype"]).starts_with("error") {
        let kind = match result["api_error"].as_str() {
            Some("usage_limit_reached") => Some(FailureKind::UsageLimit),
            Some("no_credential") => Some(FailureKind::Login),
            Some("connection_failed") => Some(FailureKind::Network),
            _ => None,
        };
        let text = words.unwrap_or_default().to_owned();
        Event::Failed(CliError { text, status: result["api_error_status"].as_u64(), kind })
    } else if result["num_turns"] == 0 {
        Event::Failed(CliError::new(
            "Claude Code did not call the model; it may have taken the prompt for a command",
        ))
    } else {
        Event::Done(result["result"].as_str().map(str::to_owned))
    }
}
