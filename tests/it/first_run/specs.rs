//! `new`, `lint`, and the lint of a dropped spec.

use serde_json::{Value, json};

use crate::support::{Project, assert_has};

const WEAK: &str = "# Login\n\n## Out of Scope\n\n- Tokens.\n\n## Notes\n\nThe limit is TBD.\n";

#[test]
fn lint_takes_a_path_or_an_id_and_needs_no_repository() {
    let project = Project::new();
    project.spec("a", WEAK).write("sound.md", &WEAK.replace("TBD", "ten"));
    assert_has(&project.fails(&["lint", "a"]), ".superloop/specs/a.md:9:");
    project.ok(&["lint", "sound.md"]);
    assert_has(&project.fails(&["lint", "absent.md"]), "no such file");

    for folder in [".git", ".superloop"] {
        std::fs::remove_dir_all(project.root.join(folder)).unwrap();
    }
    let report: Value = serde_json::from_str(&project.fails(&["lint", "sound.md", "--json"])).unwrap();
    assert_eq!(report["findings"][0]["rule"], "no_test_command");
}

#[test]
fn findings_are_advice_that_is_logged_once_and_reaches_the_planner() {
    let project = Project::new();
    let status = project.spec("a", WEAK).status("a");
    assert_eq!((&status["advice"][0]["line"], &status["problems"]), (&json!(9), &json!([])));
    assert_has(&project.ok(&["why", "a"]), "TBD");
    project.ok(&["run"]);
    assert_has(&project.prompts("a", "planner")[0], "left from a template");
    assert_eq!(project.events("a", "spec_advice").len(), 1);
}

#[test]
fn findings_block_only_under_strict_and_only_work_on_code() {
    let project = Project::new();
    project.config(json!({ "lint": "strict" })).spec("a", WEAK);
    assert_has(&project.fails(&["run"]), "a.md:9:");
    assert_eq!((project.status("a")["state"].as_str(), project.played("a").as_str()), (Some("invalid"), ""));
    for settings in ["lint: off", "workflow: debate"] {
        project.spec("b", &format!("---\n{settings}\ndraft: true\n---\n{WEAK}"));
        let status = project.status("b");
        assert_eq!((&status["problems"], &status["advice"]), (&json!([]), &json!([])), "{settings}");
    }
    project.replace(".superloop/specs/a.md", "TBD", "ten").ok(&["run", "a"]);
}

#[test]
fn new_writes_a_draft_and_never_over_or_outside() {
    let project = Project::new();
    for workflow in ["build", "steps", "debate", "construct"] {
        project.ok(&["new", workflow, "--workflow", workflow]);
        assert_eq!(
            (project.state(workflow).as_str(), &project.status(workflow)["workflow"]),
            ("queued/draft", &json!(workflow))
        );
    }
    for workflow in ["build", "debate"] {
        assert_has(&project.fails(&["lint", workflow]), "left from a template");
    }
    project.spec("Add Login", "Mine.");
    for name in ["build", "add-login", "../outside", "/outside", "..", "_hidden", ""] {
        project.fails(&["new", name]);
    }
    assert_eq!(std::fs::read_dir(project.root.join(".superloop/specs")).unwrap().count(), 5);

    project.write(
        ".superloop/templates/build.md",
        "\u{feff}---\r\ndraft: false\r\npriority: 2\r\n---\r\n# {{ id }}",
    );
    project.ok(&["new", "own"]);
    assert_eq!(
        project.read(".superloop/specs/own.md"),
        "---\ndraft: true\nworkflow: build\npriority: 2\n---\n# own\n"
    );
}
