//! What a loop costs in agent calls, what each call is told, and the history that it leaves.

use serde_json::{Value, json};

use crate::support::{Project, TEST_COMMAND, assert_has};

const TASKS: &str = ".superloop/loops/a/tasks/PHASE_1.MD";
const RED_THEN_A_FINDING: &str = r#"
implementer() { if once red; then echo no > a.txt; echo 'I wrote no.' > "$DESK/report.md"; else work; echo "$SUPERLOOP_ITERATION" > more.txt; fi; tick; }
reviewer() { if once finding; then verdict CONTINUE 'a.txt: needs care'; else verdict DONE; fi; }
"#;

fn project(defaults: Value, roles: &str) -> Project {
    let project = Project::new();
    project.config(defaults).roles(roles).spec("a", "# Write the file\n\nWrite a.txt.\n");
    project
}

fn lean(roles: &str) -> Project {
    project(json!({ "pace": "lean" }), roles)
}

fn roles_called(project: &Project) -> String {
    project.calls().iter().map(|call| call.role.as_str()).collect::<Vec<_>>().join(" ")
}

/// A test command that fails on its first run alone.
fn flaky(pace: &str) -> Project {
    let command = format!("! mkdir \"$STAGE/failed\" 2>/dev/null && {TEST_COMMAND}");
    project(json!({ "pace": pace, "tests": { "commands": [command] } }), "")
}

#[test]
fn a_plain_change_is_three_calls_and_a_rejection_two_more() {
    let project = lean("");
    project.ok(&["run"]);
    assert_eq!(roles_called(&project), "planner implementer reviewer");

    project.ok(&["reject", "a", "Say it twice."]);
    project.roles("work() { printf 'ok\\nok\\n' > a.txt; }").ok(&["run"]);
    assert_eq!(roles_called(&project), "planner implementer reviewer implementer reviewer");
    assert_has(&project.prompts("a", "implementer")[1], "Say it twice.");
    assert_has(&project.ok(&["diff", "a", "--since-review"]), " ok\n+ok\n");
}

#[test]
fn tasks_by_hand_need_no_planner() {
    let project = lean("");
    project.write(TASKS, "- [ ] Write the file\n").ok(&["run"]);
    assert_eq!(roles_called(&project), "implementer reviewer");
}

#[test]
fn a_red_run_and_a_finding_are_six_calls_and_each_is_told_what_came_before() {
    let project = lean(RED_THEN_A_FINDING);
    project.ok(&["run"]);
    assert_eq!(roles_called(&project), "planner implementer implementer reviewer implementer reviewer");

    let (implementer, reviewer) = (project.prompts("a", "implementer"), project.prompts("a", "reviewer"));
    assert_has(&implementer[1], "FAILED");
    assert_has(&implementer[1], "> I wrote no.");
    assert_has(&implementer[2], "a.txt: needs care");
    assert_has(&reviewer[1], "a.txt: needs care");
    assert_has(&reviewer[1], "Since your last review");
    for prompts in [implementer, reviewer] {
        let (same, _) = prompts[0].split_once("all must pass").unwrap();
        assert!(same.contains("## What to hand in") && prompts.iter().all(|prompt| prompt.starts_with(same)));
    }
}

#[test]
fn a_flaky_test_costs_no_call() {
    let project = flaky("lean");
    project.ok(&["run"]);
    assert_eq!(roles_called(&project), "planner implementer reviewer");
}

#[test]
fn at_full_pace_a_flaky_test_does_not_make_a_loop_stuck() {
    flaky("full").ok(&["run"]);
}

#[test]
fn the_planner_returns_for_a_changed_spec_and_for_two_iterations_that_end_alike() {
    let project = lean("implementer() { echo no > a.txt; tick; }");
    project.fails(&["run"]);
    assert_eq!(project.state("a"), "stopped/stuck");
    assert_has(&roles_called(&project), "planner implementer implementer planner implementer");

    let before = roles_called(&project);
    project.roles("").spec("a", "Write a.txt, with ok in it.\n").ok(&["run"]);
    assert_eq!(roles_called(&project), format!("{before} planner implementer reviewer"));
}

#[test]
fn a_loop_without_a_planner_needs_no_task() {
    for pace in ["lean", "full"] {
        for roles in [&["implementer", "reviewer"][..], &["reviewer"]] {
            let defaults = json!({ "pace": pace, "roles": roles, "tests": { "commands": ["true"] } });
            let project = project(defaults, "implementer() { work; }");
            project.ok(&["run"]);
            assert_eq!(roles_called(&project), roles.join(" "), "{pace}");
        }
    }
}

#[test]
fn a_task_that_no_role_can_do_is_invalid_before_any_call() {
    let project = project(json!({ "roles": ["reviewer"] }), "");
    project.write(TASKS, "- [ ] Write the file\n").fails(&["run"]);
    assert_has(&project.ok(&["why", "a"]), "add `implementer` to `roles`");
    assert!(project.calls().is_empty());
}

#[test]
fn graph_prints_the_chart_of_the_pace() {
    let project = lean("");
    assert_eq!(project.ok(&["graph"]), project.ok(&["graph", "--pace", "lean"]));
    assert_ne!(project.ok(&["graph"]), project.ok(&["graph", "--pace", "full"]));
}

fn squashing(roles: &str) -> Project {
    project(json!({ "pace": "lean", "git": { "history": "squash" } }), roles)
}

fn subjects(project: &Project) -> String {
    project.git(&["log", "--format=%s", "main..superloop/a"])
}

#[test]
fn squash_leaves_one_commit_with_the_reviewers_message_and_keeps_the_iterations() {
    let message =
        r#"echo '{"subject": "Write the file", "body": "It was missing."}' > "$DESK/commit-message.json""#;
    let project = squashing(&format!("{RED_THEN_A_FINDING}\n{message}"));
    project.ok(&["run"]);
    assert_eq!(subjects(&project), "Write the file");
    assert_eq!(project.files("superloop/a"), "README.md a.txt more.txt");
    assert_has(&project.prompts("a", "reviewer")[0], "Begin");
    assert_has(&project.git(&["log", "--format=%s", "--glob=refs/superloop/a/*"]), "iteration 2");
    project.ok(&["merge", "a"]);
    assert_has(&project.git(&["log", "--format=%B", "main"]), "It was missing.");
}

#[test]
fn squash_keeps_a_persons_commit_and_what_was_pushed() {
    let project = squashing("work() { echo ok > a.txt; echo $SUPERLOOP_ITERATION > n.txt; }");
    project.ok(&["run"]);
    project.sh("git init -q --bare \"$STAGE/origin\"; git remote add origin \"$STAGE/origin\"
        git switch -q superloop/a; git push -q origin HEAD
        echo mine > mine.txt; git add mine.txt; git commit -qm Mine; git switch -q main");
    project.ok(&["reject", "a", "Again."]);
    project.ok(&["run"]);
    project.git(&["merge-base", "--is-ancestor", "origin/superloop/a", "superloop/a"]);
    assert_eq!(subjects(&project), "Write the file\nMine\nWrite the file");
}

#[test]
fn status_tells_what_can_be_merged_and_merge_all_goes_past_the_rest() {
    let project = lean(
        "work() { echo ok > $SUPERLOOP_LOOP.txt; case $SUPERLOOP_LOOP in a|b) echo $SUPERLOOP_LOOP > both.txt;; c) echo c > README.md;; esac; }",
    );
    project.spec("b", "Write b.txt.\n").spec("c", "Write c.txt.\n").spec("d", "Write d.txt.\n").ok(&["run"]);
    project.write("README.md", "Changed.\n").commit("Change", &["README.md"]);
    let rest = |id: &str| project.status(id)["merge"].to_string();
    for screen in [project.ok(&["status", "--table"]), project.ok(&["digest"])] {
        for words in ["ready to merge", "would conflict with main", "both.txt"] {
            assert_has(&screen, words);
        }
    }
    assert_has(&rest("c"), "README.md");
    assert_has(&rest("d"), "ready");

    let calls = project.calls().len();
    project.superloop(&["merge", "--all"]);
    let files = project.files("main");
    assert!(files.contains("a.txt") != files.contains("b.txt"), "{files}");
    assert!(files.contains("d.txt") && !files.contains("c.txt"), "{files}");
    assert_eq!(project.calls().len(), calls);
    assert_has(&project.ok(&["status", "--table"]), "merged");
}

#[test]
fn without_an_implementer_one_repeat_stops_the_loop_and_the_hint_says_why() {
    let project = project(json!({ "roles": ["reviewer"], "tests": { "commands": ["false"] } }), "");
    assert_has(&project.fails(&["run"]), "has no `implementer`");
    assert_eq!(project.calls().len(), 2);
}
