//! The same files give the same digest of the settings in every release.

use serde_json::{Value, json};

use crate::support::Project;

const ADVICE: &str = "the digest of unchanged settings has changed, so an upgrade could wake stopped loops. \
    Do not change the pinned digest. Give each new key `#[serde(skip_serializing_if = ...)]` for its \
    built-in value, and keep the names, order and built-in values of the old keys";

/// As a person's verdict on a paused loop records it, which calls no agent.
fn recorded_digest(project: &Project) -> Value {
    project.spec("a", "Do it.").ok(&["pause", "a"]);
    project.write(".superloop/loops/a/verdict.json", r#"{"verdict": "CONTINUE"}"#);
    let said = project.fails(&["run"]);
    let turn = project.turns("a", "person").pop().unwrap_or_else(|| panic!("{said}"));
    let request: Value = serde_json::from_str(&project.read(&format!("{turn}/request.json"))).unwrap();
    request["basis"]["settings"].clone()
}

#[test]
fn of_the_defaults() {
    assert_eq!(recorded_digest(&Project::bare()), "2b1a19abb4ae41a2b99416de4d6d45f5", "{ADVICE}");
}

/// Fills every option, list and map, since the defaults show none of the types in those.
#[test]
fn of_a_config_with_every_nested_type() {
    let casting = json!({ "runner": "mine", "model": "m", "thinking": "high" });
    let config = json!({
        "runners": { "mine": { "command": ["./agent.sh"], "fallback": "other" }, "other": { "command": ["./b"] } },
        "role_defaults": { "reviewer": casting, "tester": {} },
        "defaults": {
            "base": "main", "setup": ["true"], "copy": [".env"], "protect": ["a"], "checklists": ["a.md"],
            "runner": "mine",
            "roles": { "planner": casting },
            "budget": { "usd": 1.5, "tokens": 10, "minutes": 2 },
            "tests": { "commands": ["true"] },
            "git": { "commit_strategy": "per_iteration", "pre_commit_commands": "true", "commit_message": {} },
            "timeouts": { "gates": 5, "planner": 6 },
            "retry": { "backoff_seconds": 1 },
            "stuck": { "ignore": ["out"] },
            "usage_check": { "max_wait_seconds": 7, "command": ["true"] },
            "steps": { "tiers": { "top": casting } },
            "debate": {
                "agents": [{ "id": "x", "model": "m" }, { "id": "y" }],
                "judge": casting,
                "tools": [{ "name": "grep", "description": "Finds." }],
                "agents_config": { "x": { "tool_hints": "Look." } },
            },
            "approval": true,
            "evidence": { "artifacts": ["a"] },
            "validation": { "automated_checklist": { "mapping_file": "a.json" }, "preflight": { "entry": "a" } },
            "prerequisites": { "checks": [{ "type": "file_exists", "path": "a" }] },
            "lifecycle": {},
            "delegation": { "max_children": 2, "roles": { "planner": { "enabled": true, "max_waves": 1 } } },
            "rlms": { "roles": { "planner": true }, "limits": { "max_subcalls": 3 } },
            "reviewer_packet": { "enabled": true },
            "tester_exploration": { "tool": "a", "focus_areas": ["b"], "max_steps": 3 },
        },
    });
    let project = Project::bare();
    project.write(".superloop/config.json", &format!("{config:#}"));
    assert_eq!(recorded_digest(&project), "4fdd696607a8abd5f1f01dc86489e72b", "{ADVICE}");
}
