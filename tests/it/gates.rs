//! Each gate alone keeps a loop from completing, and an agent cannot take one away.

use serde_json::{Value, json};

use crate::support::{Project, assert_has, write_program};

/// One iteration of the honest agent, under these settings.
fn with(mut settings: Value) -> Project {
    let project = Project::new();
    settings["max_iterations"] = json!(1);
    project.config(settings).spec("a", "Do it.");
    project
}

fn required(key: &str, value: Value) -> Value {
    json!({ "enabled": true, "require_on_completion": true, key: value })
}

fn validation() -> Value {
    required("automated_checklist", json!({ "enabled": true, "mapping_file": ".superloop/checks.json" }))
}

fn result(project: &Project, name: &str) -> Value {
    serde_json::from_str(&project.read(&format!(".superloop/loops/a/{name}"))).unwrap()
}

fn workspace(project: &Project) -> std::path::PathBuf {
    project.status("a")["workspace"].as_str().unwrap().into()
}

/// Runs the loop, and gives the hint with which it stops.
#[track_caller]
fn blocked_only_by(project: &Project, gate: &str) -> String {
    let hint = project.fails(&["run"]);
    assert_eq!(project.status("a")["state"], "stopped", "{hint}");
    assert_eq!(project.status("a")["tasks"], json!({ "open": 0, "done": 2 }));
    let summary = project.read(".superloop/loops/a/gate-summary.txt");
    let red: Vec<_> =
        summary.split(' ').filter(|it| it.ends_with("=failed") || it.ends_with("=remaining")).collect();
    assert!(summary.starts_with("promise=true") && red.len() == 1 && red[0].starts_with(gate), "{summary}");
    project.status("a")["hint"].as_str().unwrap().to_owned()
}

/// After a person has put it right, with no further call of an agent.
#[track_caller]
fn completes_after(project: &Project, command: &str) {
    let played = project.played("a");
    project.ok(&[command, "a"]);
    project.ok(&["run"]);
    assert_eq!((project.state("a"), project.played("a")), ("complete".into(), played));
}

#[test]
fn a_failing_test_alone_blocks_completion() {
    let project =
        with(json!({ "tests": { "mode": "on_promise", "commands": ["echo broken; exit 3", "true"] } }));
    blocked_only_by(&project, "tests");
    assert_eq!(result(&project, "test-status.json")["exit_code"], 3);
    assert_has(&project.read(".superloop/loops/a/test-output.txt"), "broken\n");
}

#[test]
fn an_open_checklist_alone_blocks_completion() {
    let lists = ["docs/**/*.md", "gone.md", "none/*.md", ".superloop/loops/a/tasks/phase_*.md"];
    let project = with(json!({ "checklists": lists }));
    project.write("docs/deep/list.md", "\u{feff}- [x] one\r\n- [ ] two\r\n\r\n```\r\n- [ ] code\r\n```\r\n");
    project.commit("List", &["docs"]);
    blocked_only_by(&project, "checklist");

    assert_eq!(result(&project, "checklist-status.json")["remaining"], 3);
    assert_eq!(project.read(".superloop/loops/a/checklist-remaining.md"), "docs/deep/list.md:2:- [ ] two\n");
    assert_eq!(
        project.read(".superloop/loops/a/checklist-missing.md"),
        "gone.md is missing\nnone/*.md is missing\n"
    );
    assert_has(&project.prompts("a", "planner")[0], "Every box in `docs/**/*.md` is ticked");

    for name in ["docs/deep/list.md", "gone.md", "none/x.md"] {
        crate::support::write(&workspace(&project).join(name), "- [x] done\n");
    }
    completes_after(&project, "approve");
}

#[test]
fn a_failing_validation_check_alone_blocks_completion() {
    let project = with(json!({ "validation": validation() }));
    let checks = json!({ "mappings": [
        { "checklist_item": "built", "test_type": "file_exists", "config": { "paths": ["a.txt"] } },
        { "checklist_item": "says", "type": "web_text", "config": { "entry": "a.txt", "texts": ["ok"] } },
        { "checklist_item": "mounts", "test_type": "web_element", "config": { "entry": "a.txt", "selectors": ["#root"] } },
    ] });
    project.write(".superloop/checks.json", &checks.to_string());
    assert_has(&blocked_only_by(&project, "validation"), "mounts: a.txt lacks `#root`");
    let checked = &result(&project, "validation-results.json")["automated_checklist"];
    assert_eq!(checked["verified"], json!(["built", "says"]));

    project.write(".superloop/checks.json", "{\n\"mappings\": [,]}");
    assert_has(&blocked_only_by(&project, "validation"), ".superloop/checks.json:2");
}

#[test]
fn a_validation_check_that_checks_nothing_fails() {
    let project = with(json!({ "validation": validation() }));
    let checks = [
        ("web_text", json!({ "entry": "a.txt" })),
        ("web_text", json!({ "entry": "a.txt", "texts": [] })),
        ("web_text", json!({ "entry": "a.txt", "texts": ["ok", ""] })),
        ("web_text", json!({ "entry": "a.txt", "selectors": ["ok"] })),
        ("web_element", json!({ "entry": "a.txt", "texts": ["ok"] })),
        ("web_element", json!({ "entry": "a.txt", "selectors": [""] })),
        ("file_exists", json!({ "paths": [" "] })),
    ];
    let checks =
        checks.map(|(kind, config)| json!({ "checklist_item": kind, "type": kind, "config": config }));
    project.write(".superloop/checks.json", &json!({ "mappings": checks }).to_string());
    assert_has(&blocked_only_by(&project, "validation"), "it has no `config.texts`");
    assert_eq!(result(&project, "validation-results.json")["automated_checklist"]["verified"], json!([]));
}

#[test]
fn a_prerequisite_that_checks_nothing_fails() {
    let checks = json!([
        { "type": "file_contains_all", "path": "a.txt", "needles": [""] },
        { "type": "file_nonempty", "path": "a.txt", "min_chars": 0 },
    ]);
    let project = with(json!({ "prerequisites": required("checks", checks) }));
    let hint = blocked_only_by(&project, "prerequisites");
    assert_has(&hint, "`needles` holds an empty text");
    assert_has(&hint, "`min_chars` is 0");
    assert_has(&crate::support::printed(&project.superloop(&["validate"])), "so the check fails");
}

#[test]
fn a_required_gate_with_no_check_draws_a_warning() {
    let project = with(json!({ "validation": validation(), "prerequisites": required("checks", json!([])) }));
    let why = project.write(".superloop/checks.json", r#"{"mappings": []}"#).ok(&["why", "a"]);
    assert_has(&why, "`validation` is required, and has no check");
    assert_has(&why, "`prerequisites` is required, and has no check");
}

#[test]
fn each_kind_of_prerequisite_passes_and_fails_and_reaches_the_first_role() {
    let check = |id: &str, kind: &str, mut rest: Value| {
        (rest["id"], rest["type"]) = (json!(id), json!(kind));
        rest.as_object_mut().unwrap().entry("path").or_insert(json!("{repo}/notes-{loop_id}-{iteration}.md"));
        rest
    };
    let checks = [
        check("+exists", "file_exists", json!({ "path": ".superloop/specs/a.md" })),
        check("-exists", "file_exists", json!({ "path": "nothing" })),
        check("+nonempty", "file_nonempty", json!({})),
        check("-nonempty", "file_nonempty", json!({ "min_chars": 500 })),
        check("+present", "file_regex_present", json!({ "pattern": "(?<=^# )TITLE$", "flags": "im" })),
        check("-present", "file_regex_present", json!({ "pattern": "TITLE" })),
        check("+absent", "file_regex_absent", json!({ "pattern": "TODO" })),
        check("-absent", "file_regex_absent", json!({ "pattern": r"(t)i\1le", "flags": "i" })),
        check("+all", "file_contains_all", json!({ "needles": ["Title", "open"] })),
        check("-all", "file_contains_all", json!({ "needles": ["Title", "shut"] })),
        check("+none", "file_not_contains_any", json!({ "needles": ["shut"] })),
        check("-none", "file_not_contains_any", json!({ "needles": ["shut", "open"] })),
        check("+ticked", "markdown_checklist_complete", json!({ "path": "README.md" })),
        check("-ticked", "markdown_checklist_complete", json!({})),
    ];
    let project = with(json!({ "prerequisites": required("checks", json!(checks)) }));
    project.write("notes-a-1.md", "# Title\r\n- [ ] open\r\n").commit("Notes", &["notes-a-1.md"]);
    blocked_only_by(&project, "prerequisites");

    let verified = &result(&project, "prerequisites-results.json")["verified"];
    assert_eq!(*verified, json!(["+exists", "+nonempty", "+present", "+absent", "+all", "+none", "+ticked"]));
    assert_has(&project.prompts("a", "planner")[0], "notes-a-1.md lacks `shut`");
}

#[test]
fn a_regex_that_never_ends_fails_its_check() {
    let check = json!({ "type": "file_regex_absent", "path": "long.txt", "pattern": r"^(a|aa|a*)+\1b$" });
    let project = with(json!({ "prerequisites": required("checks", json!([check])) }));
    project.write("long.txt", &"a".repeat(200)).commit("Long", &["long.txt"]);
    project.roles("planner() { hold planning; }");
    let _daemon = project.daemon();
    project.wait_at("planning");
    assert_has(&project.prompts("a", "planner")[0], "long.txt got no answer");
}

#[test]
fn no_path_leads_a_gate_outside_the_repository() {
    let project = Project::new();
    let outside = project.stage.join("roles.sh");
    std::os::unix::fs::symlink(&project.stage, project.root.join("link")).unwrap();
    let artifacts = json!(["../stage/roles.sh", outside, "link/roles.sh", "link/*.sh", "../*/roles.sh"]);
    let settings =
        json!({ "workspace": "in_place", "max_iterations": 1, "evidence": required("artifacts", artifacts) });
    project.config(settings).spec("a", "Do it.");
    assert_has(&blocked_only_by(&project, "evidence"), "leads outside the repository");
    let evidence = result(&project, "evidence.json");
    assert!(evidence["artifacts"].as_array().unwrap().iter().all(|it| it["exists"] == false), "{evidence:#}");
}

#[test]
fn a_missing_artifact_alone_blocks_completion_and_may_be_ignored_by_git() {
    let artifacts = json!(["a.txt", "dist/*.js", ".superloop/loops/a/review.md"]);
    let project = with(json!({ "evidence": required("artifacts", artifacts) }));
    project.write(".gitignore", "dist/\n").commit("Ignore", &[".gitignore"]);
    assert_has(&blocked_only_by(&project, "evidence"), "evidence: dist/*.js is missing after");

    crate::support::write(&workspace(&project).join("dist/app.js"), "abc");
    completes_after(&project, "start");
    let artifact = &result(&project, "evidence.json")["artifacts"][2];
    assert_eq!(artifact["path"], "dist/app.js");
    assert_eq!(artifact["sha256"], "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

#[test]
fn a_gate_that_is_not_required_only_informs() {
    let project = with(json!({ "evidence": { "enabled": true, "artifacts": ["gone"] } }));
    project.ok(&["run"]);
    assert_has(&project.prompts("a", "reviewer")[0], "gone is missing");
}

#[test]
fn a_stale_branch_alone_blocks_completion_and_costs_no_further_iteration() {
    let project = Project::new();
    project.config(json!({ "lifecycle": {} })).spec("a", "Do it.").git(&["branch", "feat/old"]);
    assert_has(&blocked_only_by(&project, "lifecycle"), "feat/old is merged");
    assert_eq!(project.status("a")["iteration"], 1);
    assert_eq!(
        result(&project, "lifecycle-audit.json")["details"]["stale_merged_local_branch"],
        json!(["feat/old"])
    );
    project.git(&["branch", "-d", "feat/old"]);
    completes_after(&project, "start");
}

/// A `gh` of the test's own, which runs `script`.
fn with_gh(project: &mut Project, script: &str) {
    write_program(&project.stage.join("bin/gh"), &format!("#!/bin/sh\n{script}\n"));
    let path = format!("{}:{}", project.stage.join("bin").display(), std::env::var("PATH").unwrap());
    project.env = vec![("PATH".into(), path)];
}

fn branch_ahead(project: &Project, name: &str) {
    project.git(&["switch", "-qc", name, "main"]);
    project.git(&["commit", "-q", "--allow-empty", "-m", name]);
}

#[test]
fn lifecycle_spares_a_live_loops_branch_and_only_warns_when_gh_cannot_say() {
    let mut project = with(json!({ "lifecycle": {}, "workspace": "in_place", "approval": true }));
    with_gh(&mut project, "exit 4");
    branch_ahead(&project, "feat/other");
    project.git(&["switch", "-qc", "feat/mine", "main"]);
    project.ok(&["run"]);
    assert_eq!(project.state("a"), "waiting/approval");
    assert_eq!(
        result(&project, "lifecycle-audit.json")["details"]["pr_lookup_unknown"],
        json!(["feat/other"])
    );
    assert!(!project.ok(&["lifecycle-audit", "--strict"]).contains("feat/mine"));
}

#[test]
fn the_audit_finds_each_kind_of_neglect() {
    let mut project = Project::bare();
    with_gh(&mut project, "case \"$*\" in *feat/proposed) echo OPEN;; *feat/dropped) echo CLOSED;; esac");
    for name in ["proposed", "dropped"] {
        branch_ahead(&project, &format!("feat/{name}"));
    }
    project.git(&["switch", "-q", "main"]);
    for name in ["clean", "dirty"] {
        project.git(&["worktree", "add", "-qb", &format!("feat/{name}"), &format!("../{name}")]);
    }
    project.write("../dirty/new.txt", "").git(&["update-ref", "refs/remotes/origin/feat/gone", "main"]);
    project.git(&["commit", "-q", "--allow-empty", "-m", "Move on"]);

    project.ok(&["lifecycle-audit", "--no-fetch"]);
    project.ok(&["lifecycle-audit", "--strict", "--feature-prefix", "fix/"]);
    assert_has(
        &project.fails(&["lifecycle-audit", "--strict", "--json-out", "out/audit.json"]),
        "ahead_without_pr: 1",
    );
    let audit: Value = serde_json::from_str(&project.read("out/audit.json")).unwrap();
    let top = project.root.parent().unwrap();
    for (kind, subject) in [
        ("ahead_without_pr", json!("feat/dropped")),
        ("stale_merged_local_branch", json!("feat/clean")),
        ("stale_merged_remote_branch", json!("origin/feat/gone")),
        ("stale_merged_worktree", json!(top.join("clean"))),
        ("behind_and_dirty_worktree", json!(top.join("dirty"))),
    ] {
        assert_eq!(audit["details"][kind], json!([subject]), "{kind}");
    }
    assert_eq!((&audit["status"], &audit["main_ref"]), (&json!("fail"), &json!("main")));
}

#[test]
fn the_audit_fetches_only_a_main_ref_that_git_does_not_know() {
    let project = Project::bare();
    project.git(&["clone", "-q", "--bare", ".", "../origin.git"]);
    project.git(&["remote", "add", "origin", "../origin.git"]);
    assert_has(&project.ok(&["lifecycle-audit", "--no-fetch"]), "main_ref: main\n");
    assert_has(&project.ok(&["lifecycle-audit"]), "main_ref: origin/main\n");
    project.git(&["-C", "../origin.git", "branch", "feat/new", "main"]);
    project.ok(&["lifecycle-audit", "--strict"]);
}

#[test]
fn approval_alone_blocks_completion_and_holds_only_for_the_tree_that_was_approved() {
    let project = with(json!({ "approval": true }));
    project.ok(&["run"]);
    assert_eq!(project.state("a"), "waiting/approval");
    project.ok(&["approve", "a"]);
    crate::support::write(&workspace(&project).join("slipped-in.txt"), "unseen");
    project.ok(&["run"]);
    assert_eq!(project.state("a"), "waiting/approval");
    assert_eq!(result(&project, "approval.json")["status"], "pending");
    completes_after(&project, "approve");
}

#[test]
fn gates_and_checks_that_are_removed_during_a_turn_are_held() {
    let project = Project::new();
    let exists = |path| json!([{ "type": "file_exists", "path": path }]);
    let checks = json!({ "mappings": [{ "checklist_item": "built", "type": "file_exists", "config": { "paths": ["a.txt"] } }] });
    project.write(".superloop/checks.json", &checks.to_string()).config(json!({
        "checklists": ["README.md"],
        "validation": validation(),
        "prerequisites": required("checks", exists("a.txt")),
        "evidence": required("artifacts", json!(["a.txt"])),
        "lifecycle": {},
    }));
    project.roles("implementer() { hold working; work; tick; }").spec("a", "Do it.");
    let _daemon = project.daemon();
    project.wait_at("working");
    project.write(".superloop/checks.json", r#"{"mappings": []}"#);
    assert_eq!(project.status("a")["held"], json!(["validation check `built` removed or changed"]));
    project.config(json!({ "prerequisites": required("checks", exists("README.md")) })).release("working");
    project.wait_for("a", "waiting/held");

    let held = project.status("a")["held"].to_string();
    for what in [
        "checklist `README.md`",
        "validation gate",
        "`built`",
        "file_exists:a.txt",
        "evidence gate",
        "`a.txt`",
        "lifecycle",
    ] {
        assert_has(&held, what);
    }
    assert_eq!(result(&project, "evidence.json")["artifacts"][0]["exists"], true);
    project.ok(&["accept", "a"]);
    project.wait_for("a", "complete");
}

#[test]
fn a_loop_that_requires_a_gate_which_cannot_run_is_invalid() {
    let project = with(json!({ "validation": required("smoke_tests", json!({ "enabled": true })) }));
    assert_has(&project.fails(&["run"]), "validation.smoke_tests");
    assert_eq!((&project.status("a")["state"], project.played("a")), (&json!("invalid"), String::new()));
}

#[test]
fn a_steps_loop_warns_of_a_gate_that_it_does_not_run() {
    let project = with(json!({ "workflow": "steps", "checklists": ["list.md"] }));
    assert_has(&project.status("a")["problems"].to_string(), "the checklist gate has no effect");
}

#[test]
fn only_the_tester_is_told_to_explore() {
    let exploration = json!({ "enabled": true, "tool": "agent_browser", "entry_url": "/shop", "focus_areas": ["the cart"] });
    let project = with(json!({ "tester_exploration": exploration }));
    project.ok(&["run"]);
    for wanted in ["`agent_browser`", "Begin at /shop", "- the cart"] {
        assert_has(&project.prompts("a", "tester")[0], wanted);
        assert!(!project.prompts("a", "reviewer")[0].contains(wanted));
    }
}
