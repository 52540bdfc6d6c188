//! Commits, children and digests, with real processes and real git.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Project, assert_has};

const LOOP: &str = ".superloop/loops/a";

fn document(project: &Project, path: &str) -> Value {
    serde_json::from_str(&project.read(&format!("{LOOP}/{path}"))).expect(path)
}

/// Leaves a request for one wave.
fn request(project: &Project, role: &str, ids: &[&str]) {
    let children: Vec<_> = ids.iter().map(|id| json!({ "id": id, "prompt": format!("Do {id}.") })).collect();
    let request = json!({ "waves": [{ "id": "w", "children": children }] });
    project.write(&format!("{LOOP}/delegation/requests/{role}.json"), &request.to_string());
}

#[test]
fn in_place_a_commit_takes_only_what_the_loop_changed() {
    let project = Project::new();
    let old = ["old name.txt", "staged.txt", "unstaged.txt", "untidy.txt"];
    for name in old {
        project.write(name, "old\n");
    }
    project.commit("Add files", &old);
    project.write("staged.txt", "staged\n").git(&["add", "staged.txt"]);
    project.write("staged.txt", "and more\n").write("unstaged.txt", "mine\n").write("my note.txt", "mine\n");
    let format = "for file in unstaged.txt untidy.txt 'new name.txt'; do echo tidy >> \"$file\"; done";
    project.config(json!({ "workspace": "in_place", "git": { "commit_strategy": "on_test_pass", "pre_commit_commands": format } }));
    project.roles("implementer() { work; tick; mv 'old name.txt' 'new name.txt'; }").spec("a", "Do it.");
    let look = || (project.git(&["status", "--porcelain"]), project.git(&["diff", "--cached"]));
    let before = look();
    project.ok(&["run"]);

    let committed = project.git(&["show", "--name-status", "--no-renames", "--format=", "HEAD"]);
    assert_eq!(committed, "A\ta.txt\nA\tnew name.txt\nD\told name.txt\nM\tuntidy.txt");
    assert_eq!(project.git(&["show", "HEAD:new name.txt"]), "old\ntidy");
    assert_eq!((look(), project.read("staged.txt").as_str()), (before, "and more\n"));
    assert_eq!(project.git(&["rev-list", "--count", "HEAD"]), "3");
}

#[test]
fn in_place_a_persons_edit_to_a_file_that_the_loop_changes_stays_uncommitted() {
    let project = Project::new();
    project.write("apart.txt", "1\n2\n3\n4\n5\n").write("overlap.txt", "5\n");
    project.commit("Add files", &["apart.txt", "overlap.txt"]);
    project.write("apart.txt", "mine\n2\n3\n4\n5\n").write("overlap.txt", "mine 5\n");
    project.config(json!({ "workspace": "in_place", "git": { "commit_strategy": "per_iteration" } }));
    project.roles("implementer() { work; tick; edit apart.txt s/5/loop/; edit overlap.txt s/5/loop/; }");
    project.spec("a", "Do it.").ok(&["run"]);

    assert_eq!(project.git(&["show", "HEAD:apart.txt", "HEAD:overlap.txt"]), "1\n2\n3\n4\nloop\nmine loop");
    assert_eq!(project.read("apart.txt"), "mine\n2\n3\n4\nloop\n");
    assert_eq!(project.git(&["status", "--porcelain", "-uno"]), " M apart.txt");
}

#[test]
fn a_failing_formatter_is_committed_and_tested_under_an_authored_message() {
    let project = Project::new();
    let format = "echo tidy >> a.txt; touch cache; echo too-long-$((6 * 7)); exit 2";
    project.config(
        json!({ "git": { "pre_commit_commands": format, "commit_message": { "author_role": "tester" } } }),
    );
    project.roles(
        r#"tester() {
            [ "$SUPERLOOP_PHASE" = commit_message ] || return 0
            grep -q tidy "$DESK/changes.diff" && echo Which? > "$DESK/question.md"
            echo '{"subject": "Add a.txt", "footers": ["Superloop-Loop: b", "Refs: 7"]}' > "$DESK/commit-message.json"
        }"#,
    );
    project.spec("a", "Do it.").ok(&["run"]);

    assert_eq!(
        project.git(&["log", "--format=%s%n%(trailers:only)", "main..superloop/a"]),
        "Add a.txt\nRefs: 7\nSuperloop-Loop: a\nSuperloop-Iteration: 1\nSuperloop-Commit-Strategy: per_iteration\nCommit-Message-Author: tester"
    );
    assert_eq!(project.git(&["ls-tree", "--name-only", "superloop/a"]), "README.md\na.txt");
    assert_eq!(project.git(&["show", "superloop/a:a.txt"]), "ok\ntidy");
    assert_eq!(project.turns("a", "tests").len(), 2);
    assert_has(&project.read(&format!("{LOOP}/lint-feedback.txt")), "too-long-42");
    assert_has(project.prompts("a", "reviewer").last().unwrap(), "too-long-42");
    assert_eq!(project.events("a", "pre_commit_executed")[0]["data"]["exit_code"], 2);
    assert_eq!(project.events("a", "auto_commit_message_generated").len(), 1);
    assert_eq!(project.events("a", "auto_commit_success")[0]["data"]["subject"], "Add a.txt");
    assert_eq!(project.events("a", "auto_commit_skipped")[0]["data"]["reason"], "no_changes");
}

#[test]
fn in_a_steps_loop_the_judge_may_ask_and_as_the_commits_author_may_not() {
    let project = Project::new();
    let git =
        json!({ "pre_commit_commands": "echo tidy >> a.txt", "commit_message": { "author_role": "judge" } });
    project.config(json!({ "workflow": "steps", "git": git }));
    project.roles(
        r#"planner() { echo '1. [ ] Write it' > "$DESK/tasks/PHASE_1.MD"; }
        meta_judge() { printf 'rubric_dimensions:\n  - {name: Works, weight: 1}\n' > "$DESK/rubric.yaml"; }
        judge() {
            if [ "$SUPERLOOP_PHASE" = commit_message ] || once asking; then echo Which? > "$DESK/question.md"; fi
            echo '{"score": 5}' > "$DESK/verdict.json"
            echo '{"subject": "Write it"}'
        }"#,
    );
    project.spec("a", "Do it.");
    let _daemon = project.daemon();
    project.wait_for("a", "waiting/question");
    project.ok(&["note", "a", "This one."]);
    project.wait_for("a", "complete");
    assert_eq!(project.git(&["log", "--format=%s", "main..superloop/a"]), "Write it");
    assert_eq!(project.git(&["show", "superloop/a:a.txt"]), "ok\ntidy");
    assert_eq!(project.turns("a", "tests").len(), 2);
}

#[test]
fn killed_in_a_parallel_wave_the_daemon_runs_no_child_twice() {
    let project = Project::new();
    project.write("superloop.toml", "settle_ms = 20\nquiet_seconds = 0\nslots = 4\n");
    let roles = json!({ "planner": { "enabled": false } });
    project.config(json!({ "delegation": { "enabled": true, "dispatch_mode": "parallel", "max_children": 4, "max_parallel": 2, "roles": roles } }));
    project.roles(r#"child() { hold "$SUPERLOOP_AGENT"; echo done >> "$SUPERLOOP_AGENT.txt"; echo "Wrote $SUPERLOOP_AGENT."; }"#);
    request(project.spec("a", "Do it."), "implementer", &["p", "q", "r", "s"]);
    let daemon = project.daemon();
    project.wait_at("p");
    project.release("q");
    project.wait_at("r");
    daemon.end_with(Signal::KILL);
    project.release("r");
    std::fs::remove_file(project.root.join(LOOP).join("checkpoint.json")).ok();
    let _daemon = project.daemon();
    project.release("s");
    project.wait("three children to end", || project.events("a", "delegation_child_end").len() == 3);
    project.release("p");
    project.wait_for("a", "complete");

    assert_eq!(project.played("a"), "planner child child child child implementer tester reviewer");
    for child in ["p", "q", "r", "s"] {
        assert_eq!(project.git(&["show", &format!("superloop/a:{child}.txt")]), "done");
        assert_has(&project.prompts("a", "implementer")[0], &format!("Wrote {child}."));
    }
    let status = document(&project, "delegation/iter-1/implementer/status.json");
    assert_eq!(status["execution"]["completion_order"], json!(["w/q", "w/r", "w/s", "w/p"]));
    assert_eq!(status["execution"]["aggregation_order"], json!(["w/p", "w/q", "w/r", "w/s"]));
    assert_eq!(document(&project, "delegation/latest/implementer.json"), status);
    assert_eq!(document(&project, "delegation/index.json")["entries"][0]["status"], "executed_ok");
    let latest = document(&project, "delegation/latest/implementer.json");
    let children = latest["children"].as_array().unwrap().len();
    assert_eq!(
        (&latest["execution"]["executed_children"], &latest["fail_role"]["triggered"]),
        (&json!(children), &json!(false))
    );
    assert_has(
        &project.ok(&["status", "--summary"]),
        &format!("delegation_children={children} delegation_failed=0"),
    );
    assert_eq!(document(&project, "delegation/iter-1/implementer/children/w/q/status.json")["attempts"], 1);
    let counts = ["wave_start", "child_start", "wave_queue_drain", "wave_end"]
        .map(|name| project.events("a", &format!("delegation_{name}")).len());
    assert_eq!(counts, [1, 4, 1, 1]);
}

#[test]
fn a_planners_child_that_writes_is_undone_and_fails_the_role() {
    let project = Project::new();
    project.config(
        json!({ "delegation": { "enabled": true, "roles": { "implementer": { "enabled": false } } } }),
    );
    project.roles("child() { if once writing; then echo x > stray.txt; fi; }");
    request(project.spec("a", "Do it."), "planner", &["scout"]);
    assert_has(&project.fails(&["run"]), "stray.txt");
    assert_eq!(
        (project.state("a").as_str(), project.played("a").as_str()),
        ("stopped/runner_failed", "child")
    );
    assert_eq!(project.events("a", "delegation_recon_violation")[0]["data"]["paths"], json!(["stray.txt"]));
    assert_eq!(project.events("a", "delegation_fail_role").len(), 1);

    project.ok(&["start", "a"]);
    project.ok(&["run"]);
    assert_eq!(project.git(&["ls-tree", "--name-only", "superloop/a"]), "README.md\na.txt");
}

#[test]
fn a_parent_asks_for_children_and_stops_the_rest_after_one_times_out() {
    let project = Project::new();
    let roles = json!({ "planner": { "enabled": false } });
    project.config(json!({ "delegation": { "enabled": true, "max_children": 2, "wake_policy": "on_child_complete", "child_timeout_seconds": 1, "roles": roles } }));
    project.roles(
        r#"child() { hold for-ever; }
        implementer() {
            case $SUPERLOOP_PHASE in
            delegation_request) echo '{"waves": [{"id": "w", "children": [{"id": "p", "prompt": "P."}, {"id": "q", "prompt": "Q."}]}]}' > "$DESK/request.json" ;;
            adaptation) grep -q timed_out "$PROMPT" && echo '{"continue_wave": false, "reason": "Too slow."}' > "$DESK/decision.json" ;;
            *) work; tick ;;
            esac
        }"#,
    );
    project.spec("a", "Do it.").ok(&["run"]);

    assert_eq!(project.turns("a", "child").len(), 1);
    let summary = project.read(&format!("{LOOP}/delegation/iter-1/implementer/summary.md"));
    ["**w/p**: timed_out", "**w/q**: cancelled", "Too slow."]
        .iter()
        .for_each(|words| assert_has(&summary, words));
    assert_eq!(project.events("a", "delegation_adaptation_end")[0]["data"]["cancelled"], 1);
}

#[test]
fn a_long_context_is_read_in_pieces_and_its_citations_are_checked() {
    let project = Project::new();
    project.write("src/big file.txt", &"line\n".repeat(2900)).commit("Add a big file", &["src"]);
    project.config(json!({ "rlms": { "enabled": true, "roles": { "implementer": false, "tester": false, "reviewer": false } } }));
    project.roles(
        r#"reader() {
            echo x > scribble.txt
            printf '%s\n' '- last (`src/big file.txt:2900`)' "- named (README.md:1, $DESK/spec.md:1)" '- beyond (README.md:2)' '- absent (scribble.txt:1)'
        }"#,
    );
    project.spec("a", "Study `src/big file.txt`.").ok(&["run"]);

    assert_eq!(project.played("a"), "reader reader reader planner implementer tester reviewer");
    let kept = "- last (`src/big file.txt:2900`)\n- named (README.md:1, spec.md:1)\n";
    assert_eq!(project.read(&format!("{LOOP}/rlms/iter-1/planner/summary.md")), kept);
    let prompt = &project.prompts("a", "planner")[0];
    assert!(prompt.contains("big file.txt:2900") && !prompt.contains("beyond"), "{prompt}");
    assert_eq!(document(&project, "rlms/latest/planner.json")["invalid_citations"], 2);
    assert_eq!(project.events("a", "rlms_decision")[0]["data"]["trigger"], "threshold");
    assert_eq!(project.events("a", "rlms_end")[0]["status"], "ok");
    assert_eq!(project.git(&["ls-tree", "--name-only", "superloop/a"]), "README.md\na.txt\nsrc");
}
