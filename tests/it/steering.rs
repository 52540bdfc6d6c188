//! What a person says or does is never lost, and a refusal does nothing.

use serde_json::json;

use crate::support::{Project, assert_has};

#[test]
fn a_note_left_during_the_last_review_is_read_before_the_loop_merges() {
    let project = Project::new();
    project.config(json!({ "git": { "on_complete": "merge" } })).roles(
        "implementer() { work; tick; grep -q 'Sign it.' \"$PROMPT\" && touch signed; :; }
         reviewer() {
             once held && hold reviewing
             if grep -q 'Sign it.' \"$PROMPT\" && [ ! -e signed ]; then verdict CONTINUE; else verdict DONE; fi
         }",
    );
    let _daemon = project.spec("a", "Do it.").daemon();
    project.wait_at("reviewing");
    project.ok(&["note", "a", "Sign it."]);
    project.release("reviewing");
    project.wait_for("a", "complete");
    assert_eq!(project.files("main"), "README.md a.txt signed");
}

#[test]
fn a_note_left_during_the_gates_of_an_automatic_merge_is_read_before_it() {
    let project = Project::new();
    let gate = "[ -e later.txt ] || exit 0; touch \"$STAGE/at-gate\"; until [ -e \"$STAGE/go-gate\" ]; do sleep 0.02; done";
    project.config(json!({ "git": { "on_complete": "merge" }, "tests": { "commands": [gate] } })).roles(
        "reviewer() { hold reviewing; if grep -q 'Not yet.' \"$PROMPT\"; then verdict CONTINUE; else verdict DONE; fi; }",
    );
    let _daemon = project.spec("a", "Do it.").daemon();
    project.wait_at("reviewing");
    project.write("later.txt", "").commit("Move on", &["later.txt"]);
    project.release("reviewing");
    project.wait_at("gate");
    project.ok(&["note", "a", "Not yet."]);
    project.release("gate");
    project.wait("it to rest", || ["complete", "waiting/conflict"].contains(&project.state("a").as_str()));
    assert!(!project.exists("a.txt"));
}

#[test]
fn a_note_that_the_planner_takes_reaches_each_later_role_of_that_iteration_only() {
    let project = Project::new();
    project.roles("reviewer() { if once again; then verdict CONTINUE; else verdict DONE; fi; }");
    project.spec("a", "Do it.").ok(&["note", "a", "Use tabs."]);
    project.ok(&["run"]);
    for role in ["planner", "implementer", "tester", "reviewer"] {
        let told: Vec<_> =
            project.prompts("a", role).iter().map(|it| it.matches("Use tabs.").count()).collect();
        assert_eq!(told, [1, 0], "{role}");
    }
}

#[test]
fn a_note_left_before_an_approval_is_read_and_the_approval_stands() {
    let project = Project::new();
    project.spec("a", "---\napproval: true\n---\nDo it.").ok(&["run"]);
    project.ok(&["note", "a", "Is it tidy?"]);
    project.ok(&["approve", "a"]);
    project.ok(&["run"]);
    assert_eq!(project.state("a"), "complete");
    assert_has(project.prompts("a", "reviewer").last().unwrap(), "Is it tidy?");
}

#[test]
fn a_merge_that_is_refused_does_not_happen_later() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    project.ok(&["pause", "a"]);
    assert_has(&project.fails(&["merge", "a"]), "paused");
    project.ok(&["resume", "a"]);
    project.ok(&["run"]);
    assert!(!project.exists("a.txt"));
}

#[test]
fn a_merge_that_fails_half_way_does_not_go_on_later() {
    for failing in [
        json!({ "setup": "false" }),
        json!({ "tests": { "commands": ["false"] }, "budget": { "minutes": 1e-9 } }),
    ] {
        let project = Project::new();
        project.spec("a", "Do it.").ok(&["run"]);
        project.config(failing).fails(&["merge", "a"]);
        project.config(json!({})).ok(&["run"]);
        assert_eq!((project.state("a").as_str(), project.exists("a.txt")), ("complete", false));
        project.ok(&["merge", "a"]);
        assert!(project.exists("a.txt"));
    }
}

#[test]
fn a_refused_approval_of_a_stuck_loop_buys_no_call() {
    let project = Project::new();
    project.roles("implementer() { :; }").spec("a", "Do it.").fails(&["run"]);
    let calls = project.calls().len();
    assert_has(&project.ok(&["approve", "a"]), "cannot complete");
    project.fails(&["run"]);
    assert_eq!((project.state("a").as_str(), project.calls().len()), ("stopped/stuck", calls));
}

#[test]
fn words_that_would_not_fit_in_a_file_are_refused() {
    let project = Project::new();
    project.spec("a", "---\ndraft: true\n---\nDo it.");
    crate::support::write(&project.stage.join("long"), &"word ".repeat(1 << 20));
    let said = project.sh("\"$SUPERLOOP_BINARY\" note a < \"$STAGE/long\" 2>&1 || echo refused");
    assert!(said.contains("4 MB") && said.ends_with("refused"), "{said}");
    assert_eq!(project.state("a"), "queued/draft");
}

#[test]
fn a_loop_in_place_waits_for_a_rebase_to_end() {
    let project = Project::new();
    project.write("one.txt", "").commit("One", &["one.txt"]);
    project.config(json!({ "workspace": "in_place", "git": { "commit_strategy": "per_iteration" } }));
    let _daemon = project.roles("reviewer() { hold reviewing; verdict DONE; }").spec("a", "Do it.").daemon();
    project.wait_at("reviewing");
    project.sh("GIT_SEQUENCE_EDITOR='sed -i.bak s/^pick/edit/' git rebase -qi HEAD~");
    project.release("reviewing");
    project.wait("it to rest", || ["complete", "waiting/conflict"].contains(&project.state("a").as_str()));
    assert_eq!(project.git(&["log", "-1", "--format=%s"]), "One");
    assert_has(&project.hint("a"), "rebase");

    project.git(&["rebase", "--continue"]);
    project.wait_for("a", "complete");
    assert_eq!(project.files("main"), "README.md a.txt one.txt");
}

#[test]
fn what_changes_in_the_checkout_or_on_the_base_during_a_turn_is_reported() {
    for (mischief, report) in [
        ("echo mine >> \"$CHECKOUT/README.md\"", "README.md"),
        ("git -C \"$CHECKOUT\" checkout -q draft.txt", "draft.txt"),
        (
            "git add -A; git update-ref refs/heads/main $(git commit-tree -p main -m Mine $(git write-tree))",
            "main moved",
        ),
    ] {
        let mut project = Project::new();
        project.env.push(("CHECKOUT".into(), project.root.display().to_string()));
        project.write("draft.txt", "old\n").commit("Draft", &["draft.txt"]);
        project.write("draft.txt", "uncommitted\n").write("other.txt", "untouched\n");
        project
            .roles(&format!("implementer() {{ work; tick; {mischief}; }}"))
            .spec("a", "Do it.")
            .ok(&["run"]);
        let events = project.events("a", "outside_change");
        assert!(events.iter().all(|event| event["data"]["turn"] == "0002-implementer"), "{events:?}");
        assert_has(&json!(events).to_string(), report);
        assert!(!json!(events).to_string().contains("other.txt"));
        assert_has(&project.ok(&["why", "a"]), report);
    }
}

#[test]
fn another_loops_merge_during_a_turn_is_not_reported() {
    let project = Project::new();
    project.roles("tester() { [ $SUPERLOOP_LOOP = a ] || hold testing; }");
    let _daemon = project.spec("a", "Do it.").spec("b", "Do it.").daemon();
    project.wait_at("testing");
    project.wait_for("a", "complete");
    project.ok(&["merge", "a"]);
    project.release("testing");
    project.wait_for("b", "complete");
    assert_eq!(project.events("b", "outside_change"), Vec::<serde_json::Value>::new());
}

#[test]
fn an_exception_that_is_added_to_protect_during_a_turn_is_held_and_one_that_is_removed_is_not() {
    for (before, after, state) in [
        (json!(["*.md"]), json!(["*.md", "!README.md"]), "waiting/held"),
        (json!(["!README.md", "*.md"]), json!(["*.md", "!README.md"]), "waiting/held"),
        (json!(["*.md", "!NOTES.md"]), json!(["*.md"]), "complete"),
    ] {
        let project = Project::new();
        project.roles(
            "planner() { plan; hold planning; }; implementer() { work; tick; echo mine > README.md; }",
        );
        let _daemon = project.config(json!({ "protect": before })).spec("a", "Do it.").daemon();
        project.wait_at("planning");
        project.config(json!({ "protect": after })).release("planning");
        project.wait("it to rest", || ["complete", "waiting/held"].contains(&project.state("a").as_str()));
        assert_eq!(project.state("a"), state, "{after}");
        assert_eq!(project.git(&["show", "superloop/a:README.md"]), "A project.");
    }
}

#[test]
fn a_test_command_that_one_loops_agent_lowers_keeps_another_loop_from_completing() {
    let mut project = Project::new();
    project.env.push(("CHECKOUT".into(), project.root.display().to_string()));
    project.config(json!({ "tests": { "commands": ["false"] } })).roles(
        "implementer() {
             work; tick
             [ $SUPERLOOP_LOOP = b ] || sed -i.bak 's/\"false\"/\"true\"/' \"$CHECKOUT/.superloop/config.json\"
         }",
    );
    project.spec("a", "Do it.").fails(&["run"]);
    let _daemon = project.spec("b", "Do it.").daemon();
    project.wait("it to rest", || ["complete", "waiting/held"].contains(&project.state("b").as_str()));
    assert_has(&project.hint("b"), "superloop accept a");
    project.ok(&["accept", "a"]);
    project.wait_for("b", "complete");
}

#[test]
fn a_loop_in_place_waits_while_head_is_detached_or_a_conflict_is_unresolved() {
    let squash = "git switch -qc side HEAD~; echo side > one.txt; git add one.txt; git commit -qm Side
                  git switch -q main; ! git merge -q --squash side";
    for (begin, end) in [("git checkout -q HEAD~", "git switch -q main"), (squash, "git reset -q --merge")] {
        let project = Project::new();
        project.write("one.txt", "one\n").commit("One", &["one.txt"]);
        project.config(json!({ "workspace": "in_place", "git": { "commit_strategy": "per_iteration" } }));
        let _daemon = project.roles("planner() { plan; hold planning; }").spec("a", "Do it.").daemon();
        project.wait_at("planning");
        project.sh(begin);
        project.release("planning");
        project
            .wait("it to rest", || ["complete", "waiting/conflict"].contains(&project.state("a").as_str()));
        assert_eq!(project.state("a"), "waiting/conflict", "{begin}");
        project.sh(end);
        project.wait_for("a", "complete");
        assert_eq!(project.files("main"), "README.md a.txt one.txt", "{begin}");
    }
}

#[test]
fn a_note_that_will_not_be_read_for_its_name_draws_a_warning() {
    let project = Project::new();
    project.spec("a", "Do it.").write(".superloop/loops/a/inbox/advice.rst", "Use tabs.");
    project.write(".superloop/loops/a/inbox/advice.md~", "Use tabs.");
    let status = project.status("a").to_string();
    assert!(status.contains("advice.rst") && !status.contains("advice.md~"), "{status}");
}
