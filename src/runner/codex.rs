//! Codex.

use serde_json::Value;

use super::event::{Event, items, text, unpriced};
use super::failure::CliError;
use super::line::Line;
use super::{Cli, Place, RequiredFlags, State};
use crate::format::cast::{Cast, Thinking};
use crate::format::launch::Dialect;

const BYPASS: &str = "--dangerously-bypass-approvals-and-sandbox";

pub static CLI: Cli = Cli {
    dialect: Dialect::Codex,
    program: "codex",
    package: "codex",
    subcommand: &["exec", "e"],
    telltales: &["--full-auto", BYPASS],
    output: (&[], &[]),
    complete,
    events,
    reports_cost: false,
    required: RequiredFlags {
        help: &["exec", "--help"],
        flags: &["--json", "--skip-git-repo-check", "--model", "--config", "--sandbox"],
    },
    state: &[State {
        base: ("CODEX_HOME", ".codex"),
        path: "",
        settings: "config.toml *.config.toml AGENTS.md AGENTS.override.md hooks.json packages prompts rules skills",
        login: "auth.json",
    }],
};

fn complete(line: &mut Line, cast: &Cast, place: &Place<'_>) {
    line.ensure(&["--json", "--experimental-json"], &[]);
    line.ensure(&["--skip-git-repo-check"], &[]);
    line.open_workspace("--add-dir", place);
    if !sets(line, "model") {
        line.model(&["--model", "-m"], cast.model.as_deref());
    }
    if let Some(thinking) = cast.thinking {
        // None of Codex's models takes a level below `low`.
        let effort =
            if matches!(thinking, Thinking::None | Thinking::Minimal) { "low" } else { thinking.effort() };
        set(line, "model_reasoning_effort", effort);
    }
    let full_auto = line.remove("--full-auto");
    if full_auto {
        line.warn(
            "Codex refuses `--full-auto`, so its modern equivalent runs: write `--sandbox workspace-write`",
        );
    }
    if (full_auto || line.built_in) && !line.has(&[BYPASS, "--yolo", "--approve-for-me"]) {
        set(line, "approval_policy", "never");
    }
    if line.has(&["--sandbox", "-s", BYPASS, "--yolo", "--approve-for-me"]) || sets(line, "sandbox_mode") {
        return;
    }
    if full_auto {
        line.add(&["--sandbox", "workspace-write"]);
    } else if place.sandboxed {
        // Superloop's sandbox is the boundary, and a second one may not be able to start inside it.
        line.permit_or_warn(&["--sandbox", "danger-full-access"]);
    } else {
        line.permit_or_warn(&["--sandbox", "workspace-write"]);
        if line.built_in {
            set(line, "sandbox_workspace_write.network_access", "true");
            place.caches.iter().for_each(|cache| line.add(&["--add-dir", &cache.to_string_lossy()]));
        }
    }
}

fn sets(line: &Line, key: &str) -> bool {
    let settings = line.values(&["-c", "--config"]);
    settings.iter().any(|setting| setting.split('=').next().map(str::trim) == Some(key))
}

fn set(line: &mut Line, key: &str, value: &str) {
    if !sets(line, key) {
        line.add(&["-c", &format!("{key}={value}")]);
    }
}

fn events(record: &Value) -> Vec<Event> {
    let item = &record["item"];
    match record["type"].as_str() {
        Some("item.started") => [Event::Working].into_iter().chain(started(item)).collect(),
        Some("item.completed") if item["type"] == "error" => vec![Event::Notice(text(&item["message"]))],
        Some("item.completed") => [Event::Working].into_iter().chain(completed(item)).collect(),
        Some("error") => vec![Event::Retrying(CliError::new(text(&record["message"])))],
        Some("turn.failed") => vec![Event::Failed(CliError::new(text(&record["error"]["message"])))],
        Some("turn.completed") => vec![Event::Used(unpriced(&record["usage"])), Event::Done(None)],
        _ => Vec::new(),
    }
}

fn started(item: &Value) -> Option<Event> {
    match item["type"].as_str()? {
        "command_execution" => {
            Some(Event::Tool { name: "Bash".into(), subject: script(text(&item["command"])) })
        }
        "mcp_tool_call" => Some(Event::tool(&item["tool"], &item["arguments"])),
        _ => None,
    }
}

fn completed(item: &Value) -> Option<Event> {
    match item["type"].as_str()? {
        "agent_message" => Some(Event::Said(text(&item["text"]))),
        "command_execution" => Some(Event::Output {
            text: text(&item["aggregated_output"]),
            failed: item["status"] != "completed",
        }),
        "file_change" => {
            let paths: Vec<_> = items(&item["changes"]).map(|change| text(&change["path"])).collect();
            Some(Event::Tool { name: "Edit".into(), subject: paths.join(", ") })
        }
        "web_search" => Some(Event::Tool { name: "Search".into(), subject: text(&item["query"]) }),
        _ => None,
    }
}

/// The script in `/bin/bash -lc 'script'`.
fn script(command: String) -> String {
    match shlex::split(&command).as_deref() {
        Some([_, flag, script]) if flag == "-lc" || flag == "-c" => script.clone(),
        _ => command,
    }
}
