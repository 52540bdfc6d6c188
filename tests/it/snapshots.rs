//! Whole outputs of one loop of each workflow, so that any change to them shows in review.
//!
//! After a change that is meant: `INSTA_UPDATE=always cargo test --test it snapshots`.

use std::fmt::Write;

use regex::{Captures, Regex};
use serde_json::json;

use crate::support::{Project, printed};

const COMMANDS: [&str; 11] = [
    "status --table",
    "status --json",
    "status --summary",
    "list",
    "why a",
    "tasks .superloop/loops/a/tasks/PHASE_1.MD",
    "usage a",
    "usage a --json",
    "diff a",
    "graph a",
    "run --dry-run",
];

/// What differs from run to run, and what stands for it.
const VOLATILE: [(&str, &str); 9] = [
    (r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?(\.\d+)?Z?)?", "<time>"),
    (r"\d{8}-\d{6}\.\d{3}-[0-9a-f]{4}", "<note>"),
    (r"\b(\d\d? [A-Z][a-z]{2} )?\d\d:\d\d(:\d\d)?\b", "<time>"),
    (r#"("\w*(_ms|pid|inode|elapsed|duration)\\?": ?)\d+(\.\d+)?"#, "${1}0"),
    (r" *\b\d+(\.\d+)? ?(ms|s)\b( ago)? *", " <span> "),
    (r"-[0-9a-f]{12}\b", "-<random>"),
    (r"(?m) +$", ""),
    (r#"("(PORT|SUPERLOOP_\w*PORT)": ?")\d+"#, "${1}0"),
    (r"(localhost|127\.0\.0\.1):\d+", "localhost:0"),
];

/// A loop `a` whose turns run one at a time, so that their order is fixed.
fn project(roles: &str, spec: &str) -> Project {
    let project = Project::new();
    project.write("superloop.toml", "settle_ms = 0\nquiet_seconds = 0\nslots = 1\n");
    project.roles(roles).spec("a", spec);
    project
}

/// Ids and digests become their order of appearance, which keeps it visible where two are the same.
fn stable(project: &Project, text: &str) -> String {
    let top = project.root.parent().unwrap().to_str().unwrap();
    let mut text = text.replace(top, "<top>");
    for (pattern, replacement) in VOLATILE {
        text = Regex::new(pattern).unwrap().replace_all(&text, replacement).into_owned();
    }
    let mut seen: Vec<String> = Vec::new();
    let ordinal = |found: &Captures<'_>| {
        let start = found[0][..10].to_owned();
        if !seen.contains(&start) {
            seen.push(start.clone());
        }
        format!("<id {}>", seen.iter().position(|known| *known == start).unwrap())
    };
    Regex::new(r"\b([0-9a-f]{64}|[0-9a-f]{40}|[0-9a-f]{32}|[0-9a-f]{10})\b")
        .unwrap()
        .replace_all(&text, ordinal)
        .into_owned()
}

fn assert_snapshots(workflow: &str, project: &Project) {
    let [mut commands, mut prompts, mut files] = [const { String::new() }; 3];
    for command in COMMANDS {
        let output = project.superloop(&command.split(' ').collect::<Vec<_>>());
        writeln!(commands, "$ superloop {command} ({})\n{}", output.status, printed(&output)).unwrap();
    }
    let mut paths: Vec<_> =
        project.sh("find .superloop/loops/a -type f").lines().map(str::to_owned).collect();
    paths.sort();
    for path in paths {
        let (name, text) = (path.rsplit('/').next().unwrap(), project.read(&path));
        let (snapshot, text) = match name {
            "prompt.md" if !path.contains("/desk/") => (&mut prompts, text),
            "request.json" | "result.json" | "exit.json" => {
                (&mut files, serde_json::from_str::<serde_json::Value>(&text).unwrap().to_string())
            }
            // These are copies, have a snapshot of their own, or are of this build or process alone.
            "given.json" | "events.jsonl" | "checkpoint.json" | "ledger.json" | "started" => {
                (&mut files, String::new())
            }
            _ if path.contains("/desk/") => (&mut files, String::new()),
            _ => (&mut files, text),
        };
        writeln!(snapshot, "== {path}\n{text}").unwrap();
    }
    let events = project.read(".superloop/loops/a/events.jsonl");
    for (what, text) in [("commands", commands), ("prompts", prompts), ("events", events), ("files", files)] {
        insta::assert_snapshot!(format!("{workflow}_{what}"), stable(project, &text));
    }
}

#[test]
fn build() {
    let roles = r#"
        implementer() { tick; if once wrong; then echo no > a.txt; else work; fi; }
        tester() { echo '{"AC-1": {"file": "a.txt", "test": "ok"}}' > "$DESK/coverage.json"; }"#;
    let project = project(roles, "---\napproval: true\n---\n# Greet\n\n- AC-1: The file says ok.\n");
    project.ok(&["note", "a", "Keep it short."]);
    project.ok(&["run"]);
    project.ok(&["approve", "a", "--by", "Tester"]);
    project.ok(&["run"]);
    project.ok(&["merge", "a"]);
    assert_snapshots("build", &project);
}

#[test]
fn steps() {
    let project = project(crate::steps::ROLES, "---\nworkflow: steps\n---\nBuild it.\n");
    project.ok(&["run"]);
    assert_snapshots("steps", &project);
}

#[test]
fn debate() {
    let play = concat!("{ sh '", env!("CARGO_MANIFEST_DIR"), "/examples/debate/agent.sh'; }");
    let project =
        project(&format!("debater() {play}\njudge() {play}\n"), "---\nworkflow: debate\n---\nDesign it.\n");
    let debate = json!({ "agents": [{ "id": "arch" }, { "id": "sec" }], "convergence": { "max_rounds": 1 } });
    project.config(json!({ "debate": debate })).ok(&["run"]);
    assert_snapshots("debate", &project);
}

#[test]
fn construct() {
    let project = project(crate::construct::CONSTRUCTOR, "---\nworkflow: construct\n---\nSome colour\n");
    for answer in ["navy", "Done."] {
        project.superloop(&["run"]);
        project.ok(&["note", "a", answer]);
    }
    project.ok(&["run"]);
    project.ok(&["approve", "a", "--by", "Tester"]);
    project.ok(&["run"]);
    assert_snapshots("construct", &project);
}
