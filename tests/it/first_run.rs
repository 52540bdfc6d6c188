//! A newcomer's first ten minutes.

mod checks;
mod demo;
mod specs;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Project, assert_has, write_program};

/// Leaves only these of this machine's programs on the project's PATH, and gives that folder.
fn narrow_path(project: &mut Project, programs: &[&str]) -> PathBuf {
    let (folder, path) = (project.stage.join("bin"), std::env::var_os("PATH").unwrap());
    fs::create_dir(&folder).unwrap();
    for name in programs {
        let found = std::env::split_paths(&path).map(|place| place.join(name)).find(|path| path.is_file());
        symlink(found.unwrap(), folder.join(name)).unwrap();
    }
    project.env.push(("PATH".into(), folder.to_str().unwrap().into()));
    folder
}

/// Every file and folder below `folder`, with its bytes.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = BTreeMap::new();
    for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
        all.extend(contents(&path));
        all.insert(path.clone(), fs::read(path).unwrap_or_default());
    }
    all
}

fn is_running(pid: i32) -> bool {
    rustix::process::test_kill_process(rustix::process::Pid::from_raw(pid).unwrap()).is_ok()
}

#[test]
fn init_writes_a_valid_config_from_what_it_finds_and_starts_nothing() {
    let mut project = Project::bare();
    let bin = narrow_path(&mut project, &["git"]);
    for program in ["codex", "npm"] {
        write_program(&bin.join(program), "#!/bin/sh\nexit 1\n");
    }
    project.write("package.json", r#"{"scripts": {"test": "vitest"}}"#).write("package-lock.json", "{}");
    project.write(".gitignore", ".env\n").write(".env", "KEY=1\n").write(".env.local", "not ignored\n");
    assert_has(&project.ok(&["init"]), "npm test");

    let config: Value = serde_json::from_str(&project.read(".superloop/config.json")).unwrap();
    let defaults = json!({
        "workspace": "worktree", "runner": "codex", "setup": ["npm ci"], "copy": [".env"],
        "own_environment": true, "tests": { "commands": ["npm test"], "env": { "CI": "true" } },
        "proof": "strict", "pace": "lean", "git": { "history": "squash" },
    });
    assert_eq!(config["defaults"], defaults);
    let schema = format!(".superloop/{}", config["$schema"].as_str().unwrap());
    assert_has(&project.ok(&["validate", "--static", "--schema", &schema]), r#""warning_count": 0"#);
    assert_eq!(project.git(&["check-ignore", ".superloop/loops/a"]), ".superloop/loops/a");
    assert!(project.exists(".superloop/specs"));
    assert_eq!(project.overview()["loops"], json!([]));
}

#[test]
fn init_replaces_a_config_only_by_force_and_loses_nothing() {
    let project = Project::new();
    let config = project.write(".superloop/.gitignore", "mine").read(".superloop/config.json");
    assert_has(&project.fails(&["init"]), "--force");
    assert_eq!(project.read(".superloop/config.json"), config);
    project.ok(&["init", "--force"]);
    assert_eq!(project.read(".superloop/config.json.old-1"), config);
    assert!(project.read(".superloop/.gitignore").starts_with("mine\n"));
}

#[test]
fn a_dry_run_says_what_would_run_and_writes_nothing() {
    let project = Project::new();
    project.config(json!({
        "tests": { "commands": ["true first"] }, "budget": { "tokens": 900 }, "roles": { "planner": { "model": "large" } },
    }));
    project.spec("a", "Do it.").spec("b", "---\nafter: a\n---\nThen this.");
    let before = contents(project.root.parent().unwrap());
    let said = project.ok(&["run", "--dry-run"]);
    for words in [
        "superloop/a",
        "agent.sh --model large",
        "true first",
        "900 tokens",
        "start planner",
        "queued (after)",
    ] {
        assert_has(&said, words);
    }
    assert!(before == contents(project.root.parent().unwrap()));

    fs::remove_file(project.agent()).unwrap();
    assert_has(&crate::support::printed(&project.superloop(&["run", "--dry-run"])), "not an executable file");
    project.ok(&["run", "--dry-run"]);
}
