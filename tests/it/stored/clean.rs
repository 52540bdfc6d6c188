//! `clean` removes no history by mistake, and never what a loop has spent.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Project, assert_has};

/// Loop `a`, complete, whose spec only `config` names.
fn run_under(config: &str) -> Project {
    let project = Project::new();
    let mut settings: Value = serde_json::from_str(&project.read(".superloop/config.json")).unwrap();
    settings["loops"] = json!([{ "id": "a", "spec_file": "docs/a.md" }]);
    project
        .write("docs/a.md", "Do it.")
        .write(config, &settings.to_string())
        .ok(&["run", "--config", config]);
    project
}

#[test]
fn a_spec_that_another_config_names_is_not_gone() {
    let project = run_under("other/config.json");
    // This replaces the last good copy, which goes by the file's name alone.
    project.spec("b", "Do it.").ok(&["run", "b"]);
    assert_has(&project.fails(&["clean", "a"]), "other/config.json");
    assert_eq!(project.turns("a", "planner").len(), 1);

    fs::remove_file(project.root.join("docs/a.md")).unwrap();
    project.ok(&["clean", "a"]);
    assert!(project.turns("a", "planner").is_empty());
}

#[test]
fn nor_is_one_whose_config_is_itself_away_or_broken() {
    let project = run_under("other.json");
    fs::remove_file(project.root.join("other.json")).unwrap();
    assert_has(&project.fails(&["clean", "a"]), "docs/a.md");

    fs::remove_dir_all(project.root.join(".superloop/daemon")).unwrap();
    assert_has(&project.write(".superloop/config.json", "{").fails(&["clean", "a"]), "broken");
    assert_eq!(project.turns("a", "planner").len(), 1);
}

#[test]
fn what_a_removed_loop_spent_still_counts() {
    let project = Project::new();
    project.roles(r#"echo '{"cost_usd": 0.25}' > "$DESK/usage.json""#);
    project.spec("a", "Do it.").spec("b", "Do it.").ok(&["run"]);
    let before = project.ok(&["usage", "a", "--json"]);
    fs::remove_file(project.root.join(".superloop/specs/a.md")).unwrap();
    project.ok(&["clean", "a"]);
    assert!(!project.exists(".superloop/loops/a"));
    assert_has(&project.ok(&["usage"]), "$2.00");
    assert_eq!(project.ok(&["usage", "a", "--json"]), before);
    assert!(!project.ok(&["usage", "b"]).contains("$2.00"));

    project.git(&["branch", "-D", "superloop/a"]);
    project.spec("a", "Do it again.").ok(&["run"]);
    assert_has(&project.ok(&["usage"]), "$3.00");
}
