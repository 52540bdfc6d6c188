//! Rewinding, restarting, syncing, renaming and removing a loop. Whatever is taken away comes back by the printed line.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Project, assert_has};

const TASKS: &str = ".superloop/loops/a/tasks/PHASE_1.MD";
const SPEC: &str = "# Work\n\nWrite the file.\n";
/// Each iteration adds a file, and ticks one task of two.
const ROLES: &str = r#"
implementer() { work; echo x > "i$SUPERLOOP_ITERATION.txt"; edit "$DESK/tasks/PHASE_1.MD" "/^$SUPERLOOP_ITERATION/s/\[ \]/[x]/"; }
"#;
const HOLDING: &str = "implementer() { work; echo half > half.txt; if once hold; then hold turn; fi; tick; }";

fn project(roles: &str) -> Project {
    let project = Project::new();
    project.config(json!({ "pace": "lean", "tests": { "commands": ["grep -qx ok ./*.txt"] } }));
    project.roles(roles).spec("a", SPEC);
    project
}

fn complete() -> Project {
    let project = project(ROLES);
    project.ok(&["run"]);
    assert_eq!(project.files("superloop/a"), "README.md a.txt i1.txt i2.txt");
    project
}

/// Runs the line that a command printed for undoing it.
fn undo(project: &Project, printed: &str) {
    let line = printed.lines().find_map(|line| line.strip_prefix("To undo: superloop ")).unwrap();
    project.ok(&line.split(' ').collect::<Vec<_>>());
}

fn work(project: &Project) -> (String, String) {
    (project.git(&["rev-parse", "superloop/a"]), project.read(TASKS))
}

fn worktree(project: &Project, id: &str) -> String {
    let listed = project.git(&["worktree", "list", "--porcelain"]);
    let mut paths = listed.lines().filter_map(|line| line.strip_prefix("worktree "));
    paths.find(|path| path.ends_with(&format!("/{id}"))).unwrap().to_owned()
}

/// A loop that is paused after one iteration, with a file that a person has written in its worktree.
fn with_handiwork() -> Project {
    let project = complete();
    project.ok(&["rewind", "a"]);
    project.write(&format!("{}/mine.txt", worktree(&project, "a")), "Mine.\n");
    project
}

#[test]
fn rewind_puts_code_and_tasks_back_and_the_printed_line_undoes_it() {
    let project = complete();
    let (before, calls) = (work(&project), project.calls().len());
    let printed = project.ok(&["rewind", "a"]);
    assert_eq!(project.state("a"), "paused");
    assert_eq!(project.files("superloop/a"), "README.md a.txt i1.txt");
    assert_has(&project.read(TASKS), "1. [x] Write the file\n2. [ ]");

    undo(&project, &printed);
    assert_eq!((work(&project), project.calls().len()), (before.clone(), calls));

    let printed = project.ok(&["rewind", "a", "--to", "0"]);
    assert_eq!(project.files("superloop/a"), "README.md");
    project.ok(&["resume", "a"]);
    project.ok(&["run"]);
    assert_eq!(project.files("superloop/a"), "README.md a.txt i1.txt i2.txt");
    undo(&project, &printed);
    assert_eq!(work(&project), before);
}

#[test]
fn rewind_stops_a_running_turn_and_its_undo_has_that_turns_work() {
    let project = project(HOLDING);
    let _daemon = project.daemon();
    project.wait_at("turn");
    let printed = project.ok(&["rewind", "a"]);
    let half = format!("{}/half.txt", worktree(&project, "a"));
    assert!(!project.exists(&half));
    undo(&project, &printed);
    assert_eq!(project.read(&half), "half\n");
}

#[test]
fn a_persons_edit_in_the_worktree_comes_back_with_the_undo() {
    for command in [&["rewind", "a"][..], &["restart", "a"], &["remove", "a"], &["rename", "a", "b"]] {
        let project = with_handiwork();
        let (before, calls) = (work(&project), project.calls().len());
        undo(&project, &project.ok(command));
        assert_eq!(project.read(&format!("{}/mine.txt", worktree(&project, "a"))), "Mine.\n", "{command:?}");
        assert_eq!((work(&project), project.calls().len()), (before, calls), "{command:?}");
        assert_eq!(project.state("a"), "paused", "{command:?}");
    }
}

#[test]
fn restart_begins_from_todays_base_and_spending_still_counts() {
    let project = complete();
    let before = work(&project);
    project.write("new.md", "New.\n").commit("Add", &["new.md"]);
    let printed = project.ok(&["restart", "a"]);
    project.roles("").ok(&["run"]);
    assert_eq!(project.files("superloop/a"), "README.md a.txt new.md");
    assert_eq!(project.turns("a", "planner").len(), 2);
    let usage: serde_json::Value = serde_json::from_str(&project.ok(&["usage", "a", "--json"])).unwrap();
    assert_has(&usage.to_string(), &format!("\"turns\":{}", project.calls().len()));
    undo(&project, &printed);
    assert_eq!(work(&project), before);
}

#[test]
fn what_is_pushed_or_merged_keeps_its_history_and_name() {
    let (pushed, merged) = (complete(), complete());
    pushed.sh(
        "git init -q --bare \"$STAGE/o\"; git remote add origin \"$STAGE/o\"; git push -q origin superloop/a",
    );
    merged.ok(&["merge", "a"]);
    for (project, fate) in [(&pushed, "pushed"), (&merged, "merged")] {
        for command in [&["rewind", "a"][..], &["restart", "a"], &["rename", "a", "b"]] {
            assert_has(&project.fails(command), &format!("has been {fate}"));
        }
    }
    let before = work(&pushed);
    pushed.write(".superloop/loops/a/rewind", "").ok(&["run"]);
    assert_eq!(work(&pushed), before);

    pushed.write("new.md", "New.\n").commit("Add", &["new.md"]);
    pushed.ok(&["sync", "a"]);
    pushed.ok(&["run"]);
    for ancestor in ["main", "origin/superloop/a"] {
        pushed.git(&["merge-base", "--is-ancestor", ancestor, "superloop/a"]);
    }
}

#[test]
fn in_place_nothing_of_the_checkout_is_touched() {
    let project = Project::new();
    project.config(json!({ "workspace": "in_place" })).spec("a", SPEC).ok(&["run"]);
    for command in ["rewind", "restart", "sync"] {
        assert_has(&project.fails(&[command, "a"]), "could overwrite your own work");
    }
    assert_has(&project.ok(&["remove", "a"]), "in your checkout stays");
    assert_eq!(project.read("a.txt"), "ok\n");
}

#[test]
fn a_stopped_loop_names_sync_once_its_base_has_moved_and_goes_on_with_the_fix() {
    let project = Project::new();
    project.config(json!({ "pace": "lean", "tests": { "commands": ["test -e fix.md"] } })).spec("a", SPEC);
    project.fails(&["run"]);
    assert!(!project.hint("a").contains("sync"));
    assert_has(&project.ok(&["sync", "a"]), "already");

    project.write("fix.md", "Fixed.\n").commit("Fix", &["fix.md"]);
    assert_has(&project.hint("a"), "superloop sync a");
    let calls = project.calls().len();
    project.ok(&["sync", "a"]);
    project.ok(&["run"]);
    assert_eq!(project.files("superloop/a"), "README.md a.txt fix.md");
    assert_eq!(project.files("main"), "README.md fix.md");
    assert_eq!(project.calls().len(), calls + 1);
}

#[test]
fn rename_moves_a_running_loop_which_then_completes_and_merges() {
    let project = project(HOLDING);
    project.write(".superloop/sealed/a/secret.txt", "");
    let _daemon = project.daemon();
    project.wait_at("turn");
    project.ok(&["rename", "a", "b"]);
    project.wait_for("b", "complete");
    assert_eq!(project.git(&["branch", "--format=%(refname:short)"]), "main\nsuperloop/b");
    assert_eq!(project.overview()["loops"].as_array().unwrap().len(), 1);
    assert!(project.exists(".superloop/specs/b.md") && project.exists(".superloop/sealed/b/secret.txt"));
    assert_eq!(project.calls().iter().filter(|call| call.role == "planner").count(), 1);
    project.ok(&["merge", "b"]);
    assert_eq!(project.files("main"), "README.md a.txt b.txt half.txt");
}

#[test]
fn a_spec_that_is_renamed_by_hand_starts_no_second_loop() {
    let project = complete();
    let calls = project.calls().len();
    project.sh("mv .superloop/specs/a.md .superloop/specs/b.md");
    project.fails(&["run"]);
    assert_has(&project.hint("b"), "superloop rename a b");
    project.ok(&["rename", "a", "b"]);
    project.ok(&["run"]);
    assert_eq!((project.state("b").as_str(), project.calls().len()), ("complete", calls));
}

#[test]
fn rename_refuses_an_id_that_is_taken_or_starts_no_loop() {
    let project = complete();
    project.spec("b", "Other work.\n").git(&["branch", "superloop/c"]);
    for (new, cause) in
        [("a", "already"), ("b", "there is a loop b"), ("c", "in the way"), ("_d", "another id")]
    {
        assert_has(&project.fails(&["rename", "a", new]), cause);
    }
    assert_eq!(project.state("a"), "complete");
}

#[test]
fn remove_takes_everything_away_and_its_undo_waits_for_a_new_loop_of_that_id() {
    let project = complete();
    let before = work(&project);
    let first = project.ok(&["remove", "a"]);
    assert_eq!(project.git(&["branch", "--format=%(refname:short)"]), "main");
    assert!(!project.exists(".superloop/specs/a.md") && !project.exists(".superloop/loops/a"));
    assert_has(&project.ok(&["usage", "a"]), "implementer");

    project.roles("").spec("a", "Other work.\n").ok(&["run"]);
    assert_has(&project.fails(&["remove", "a", "--undo", "1"]), "there is a new loop a");
    project.ok(&["remove", "a"]);
    project.git(&["gc", "-q", "--prune=now"]);
    undo(&project, &first);
    assert_eq!((work(&project), project.read(".superloop/specs/a.md")), (before, SPEC.into()));
    let calls = project.calls().len();
    project.ok(&["run"]);
    assert_eq!(project.calls().len(), calls);
}

#[test]
fn rename_and_remove_that_are_killed_are_finished_by_running_them_again() {
    let project = with_handiwork();
    let (before, calls, mut rng) = (work(&project), project.calls().len(), fastrand::Rng::with_seed(17));
    let mut killed = |command: &[&str], is_done: &dyn Fn() -> bool| {
        let child = project.background(command);
        // This picks the moment of the kill. Nothing is waited for.
        std::thread::sleep(Duration::from_millis(rng.u64(..300)));
        child.end_with(Signal::KILL);
        if !is_done() {
            project.ok(command);
        }
    };
    let has_turns = |id: &str| project.exists(&format!(".superloop/loops/{id}/turns"));
    for _ in 0..4 {
        killed(&["rename", "a", "b"], &|| has_turns("b"));
        killed(&["rename", "b", "a"], &|| has_turns("a"));
        killed(&["remove", "a"], &|| !has_turns("a"));
        let record = ".superloop/daemon/archive/a/1/removal.json";
        killed(&["remove", "a", "--undo", "1"], &|| !project.exists(record));
        assert_eq!(project.read(&format!("{}/mine.txt", worktree(&project, "a"))), "Mine.\n");
        assert_eq!((work(&project), project.calls().len()), (before.clone(), calls));
    }
}

#[test]
fn a_note_quotes_the_lines_that_it_is_about() {
    let project = complete();
    assert_has(&project.fails(&["note", "a", "--at", "a.txt:2", "Why?"]), "the file ends at line 1");
    assert_has(&project.fails(&["note", "a", "--at", "b.txt:1", "Why?"]), "has no file b.txt");
    project.ok(&["note", "a", "--at", "a.txt:1", "Why this?"]);
    project.ok(&["reject", "a"]);
    project.ok(&["run"]);
    assert_has(
        &project.prompts("a", "implementer")[2],
        "> At `a.txt:1`:\n> \n> ```\n> ok\n> ```\n> \n> Why this?",
    );
}

#[test]
fn a_rewind_behind_a_pending_restart_is_refused_and_calls_nobody() {
    let project = complete();
    let calls = project.calls().len();
    project.ok(&["restart", "a"]);
    assert_has(&project.fails(&["rewind", "a"]), "superloop rewind a --undo 1");
    assert_eq!(project.calls().len(), calls);
}

#[test]
fn a_rejection_in_the_middle_of_a_sync_keeps_the_sync() {
    let project = project(ROLES);
    let command = format!(
        "[ ! -f new.md ] || {{ touch '{0}/syncing'; until [ -f '{0}/go' ]; do sleep 0.05; done; }}",
        project.stage.display()
    );
    project.config(json!({ "pace": "lean", "tests": { "commands": [command] } })).ok(&["run"]);
    project.write("new.md", "New.\n").commit("Move on", &["new.md"]);
    project.ok(&["sync", "a"]);
    let daemon = project.daemon();
    project.wait("the sync's tests", || project.stage.join("syncing").exists());
    project.ok(&["reject", "a", "Again."]);
    crate::support::write(&project.stage.join("go"), "");
    project.wait("the rejection", || {
        project.state("a").contains("held") || project.prompts("a", "implementer").len() > 2
    });
    daemon.end_with(Signal::TERM);
    project.superloop(&["accept", "a"]);
    project.ok(&["run"]);
    assert_has(&project.files("superloop/a"), "new.md");
}

#[test]
fn a_killed_rename_keeps_a_persons_pause() {
    let project = complete();
    project.ok(&["pause", "a"]);
    // A ref in the way ends the command where a kill could.
    project.git(&["branch", "superloop/b/x"]);
    project.fails(&["rename", "a", "b"]);
    project.git(&["branch", "-D", "superloop/b/x"]);
    project.ok(&["rename", "a", "b"]);
    assert_eq!(project.state("b"), "paused");
}

#[test]
fn a_rename_that_stops_after_closing_the_old_worktree_keeps_the_new_one() {
    let project = with_handiwork();
    // A second checkout keeps the old branch from being deleted.
    project.git(&["worktree", "add", "-q", "--force", "../other", "superloop/a"]);
    project.fails(&["rename", "a", "b"]);
    project.git(&["worktree", "remove", "../other"]);
    project.ok(&["rename", "a", "b"]);
    assert_eq!(project.read(&format!("{}/mine.txt", worktree(&project, "b"))), "Mine.\n");
}
