//! A merge adds the loop's own change to the base, and nothing else.

mod conflicts;
mod dependants;
mod full_disk;
mod interrupted;
mod reopened;

use serde_json::json;

use crate::support::{Project, assert_has};

/// Main's tip adds `secret.txt`, and loop `a` has completed on top of it.
fn begun_on_a_secret() -> Project {
    let project = Project::new();
    project.write("kept.txt", "kept\n").write("secret.txt", "hunter2\n");
    project.commit("Add two files", &["kept.txt", "secret.txt"]);
    project.spec("a", "Do it.").ok(&["run"]);
    project
}

fn amend_out(project: &Project, path: &str) {
    project.git(&["rm", "-q", path]);
    project.git(&["commit", "-q", "--amend", "--no-edit", "--allow-empty"]);
}

fn squash_by_hand(project: &Project, id: &str) {
    project.git(&["merge", "-q", "--squash", &format!("superloop/{id}")]);
    project.git(&["commit", "-qm", "Squashed"]);
}

fn prune(project: &Project) {
    project.git(&["reflog", "expire", "--expire=now", "--all"]);
    project.git(&["gc", "-q", "--prune=now"]);
}

fn is_merged(project: &Project, id: &str) -> bool {
    project.hint(id).contains("merged into")
}

#[test]
fn a_file_that_was_amended_out_of_the_base_stays_out_of_it_and_of_its_history() {
    for is_pruned in [false, true] {
        let project = begun_on_a_secret();
        amend_out(&project, "secret.txt");
        if is_pruned {
            prune(&project);
        }
        project.ok(&["merge", "a"]);
        assert_eq!(project.files("main"), "README.md a.txt kept.txt");
        assert_eq!(project.git(&["log", "--format=%s", "main", "--", "secret.txt"]), "");
        assert!(is_merged(&project, "a") && !project.ok(&["diff", "a"]).contains("secret"));
    }
}

#[test]
fn a_base_that_is_reset_during_the_gates_of_a_merge_stays_reset() {
    let project = begun_on_a_secret();
    let gate = "touch \"$STAGE/at-gate\"; until [ -e \"$STAGE/go-gate\" ]; do sleep 0.02; done";
    let mut merge = project.config(json!({ "tests": { "commands": [gate] } })).background(&["merge", "a"]);
    project.wait_at("gate");
    project.git(&["reset", "-q", "--hard", "HEAD~"]);
    project.release("gate");
    assert!(merge.0.wait().unwrap().success());
    assert_eq!(project.files("main"), "README.md a.txt");
}

#[test]
fn what_a_person_merged_into_the_branch_and_then_took_off_the_base_stays_off() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    project.write("secret.txt", "hunter2\n").commit("Oops", &["secret.txt"]);
    project.ok(&["shell", "a", "--", "git", "merge", "-q", "--no-edit", "main"]);
    assert!(!project.ok(&["diff", "a"]).contains("secret"));
    project.git(&["reset", "-q", "--hard", "HEAD~"]);
    project.ok(&["merge", "a"]);
    assert_eq!(project.files("main"), "README.md a.txt");
}

#[test]
fn a_base_whose_only_commit_was_amended_takes_the_merge() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    amend_out(&project, "README.md");
    project.ok(&["merge", "a"]);
    assert_eq!(project.files("main"), "a.txt");
}

#[test]
fn a_squash_by_hand_counts_as_merged_even_once_its_lines_have_changed() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    project.write("later.txt", "later\n").commit("Move on", &["later.txt"]);
    assert!(!is_merged(&project, "a"));
    squash_by_hand(&project, "a");
    assert!(is_merged(&project, "a"));
    project.write("a.txt", "better\n").commit("Improve it", &["a.txt"]);
    let tip = project.git(&["rev-parse", "main"]);
    assert_has(&project.ok(&["merge", "a"]), "already");
    assert_has(&project.ok(&["clean"]), "merged branch superloop/a");
    prune(&project);
    assert!(is_merged(&project, "a") && project.git(&["rev-parse", "main"]) == tip);
}

#[test]
fn a_conflict_that_a_person_merges_by_hand_is_over() {
    let project = Project::new();
    project.config(json!({ "git": { "on_complete": "merge" } })).write("a.txt", "mine\n").spec("a", "Do it.");
    let _daemon = project.spec("b", "---\nafter: a\n---\nThen this.").daemon();
    project.write("superloop.toml", "settle_ms = 20\nquiet_seconds = 0\nrescan_seconds = 1\n");
    project.wait_for("a", "waiting/conflict");
    std::fs::remove_file(project.root.join("a.txt")).unwrap();
    squash_by_hand(&project, "a");
    assert_eq!(project.state("a"), "complete");
    project.wait_for("b", "complete");
}

#[test]
fn a_branch_that_was_deleted_and_pruned_is_still_merged_for_real() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    project.write("later.txt", "later\n").commit("Move on", &["later.txt"]);
    project.git(&["branch", "-qD", "superloop/a"]);
    prune(&project);
    project.ok(&["merge", "a"]);
    assert_eq!(project.files("main"), "README.md a.txt later.txt");
    assert_eq!(project.played("a"), "planner implementer tester reviewer");
}

#[test]
fn a_merge_that_is_reset_is_no_merge_and_is_repeated_only_when_asked() {
    let project = Project::new();
    project.config(json!({ "git": { "on_complete": "merge" } })).spec("a", "Do it.").ok(&["run"]);
    project.git(&["reset", "-q", "--hard", "ORIG_HEAD"]);
    project.ok(&["run"]);
    assert!(!is_merged(&project, "a") && !project.exists("a.txt"), "{}", project.hint("a"));
    assert_has(&project.ok(&["clean"]), "Nothing to clean");
    project.ok(&["merge", "a"]);
    assert!(is_merged(&project, "a") && project.exists("a.txt"));
}

#[test]
fn a_merge_that_is_reverted_is_not_called_merged_and_stays_reverted() {
    let project = Project::new();
    project.config(json!({ "git": { "on_complete": "merge" } })).spec("a", "Do it.").ok(&["run"]);
    project.git(&["revert", "--no-edit", "HEAD"]);
    assert_has(&project.fails(&["merge", "a"]), "git revert");
    project.write(".superloop/loops/a/merge", "").ok(&["run"]);
    assert!(!is_merged(&project, "a") && !project.exists("a.txt"), "{}", project.hint("a"));
}

#[test]
fn a_revert_is_told_from_a_rename_though_a_file_like_it_follows() {
    for (person, merged) in [
        ("git revert --no-edit HEAD; echo ok > c.txt", false),
        ("echo ok > c.txt; git add c.txt; git commit -qm Like; git revert -n HEAD~", false),
        ("git mv a.txt c.txt", true),
    ] {
        let project = Project::new();
        project.config(json!({ "git": { "on_complete": "merge" } })).spec("a", "Do it.").ok(&["run"]);
        project.sh(&format!("{person}; git add c.txt; git commit -qm Later"));
        assert_eq!(is_merged(&project, "a"), merged, "{person}");
    }
}

#[test]
fn a_merge_commit_that_was_amended_still_counts_and_does_not_come_back() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    project.write("later.txt", "later\n").commit("Move on", &["later.txt"]);
    project.ok(&["merge", "a"]);
    project.spec("b", "Do it.").ok(&["run"]);
    let dropped = project.git(&["rev-parse", "main"]);
    project.git(&["commit", "-q", "--amend", "-m", "In my words"]);
    assert!(is_merged(&project, "a"), "{}", project.hint("a"));
    project.ok(&["merge", "b"]);
    assert!(!project.git(&["rev-list", "main"]).contains(&dropped));
}

#[test]
fn a_branch_that_was_reset_to_the_base_is_not_called_merged() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    project.write("later.txt", "later\n").commit("Move on", &["later.txt"]);
    project.git(&["branch", "-f", "superloop/a", "main"]);
    let said = crate::support::printed(&project.superloop(&["merge", "a"]));
    assert!(said.contains("nothing to merge") && !is_merged(&project, "a"), "{said}");
}

#[test]
fn the_first_parents_of_the_base_stay_its_own() {
    for is_merged_in_by_hand in [false, true] {
        let project = Project::new();
        project.spec("a", "Do it.").ok(&["run"]);
        project.write("later.txt", "later\n").commit("Move on", &["later.txt"]);
        if is_merged_in_by_hand {
            project.ok(&["shell", "a", "--", "git", "merge", "-q", "--no-edit", "main"]);
        }
        project.ok(&["merge", "a"]);
        let subjects = project.git(&["log", "--first-parent", "--format=%s", "main"]);
        assert_eq!(subjects, "Merge branch 'superloop/a'\nMove on\nBegin");
    }
}

#[test]
fn a_renamed_base_is_named_by_the_setting() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    project.git(&["branch", "-m", "main", "trunk"]);
    assert_has(&project.fails(&["merge", "a"]), "set `base`");
    assert_has(&project.config(json!({ "base": "trunk" })).ok(&["merge", "a"]), "merged into trunk");
    assert_eq!(project.files("trunk"), "README.md a.txt");
}

#[test]
fn diff_shows_edits_by_hand_that_no_turn_has_seen() {
    let project = Project::new();
    project.spec("a", "---\napproval: true\n---\nDo it.").ok(&["run"]);
    project.ok(&["shell", "a", "--", "sh", "-c", "echo mine > mine.txt"]);
    assert_has(&project.ok(&["diff", "a"]), "+mine");
}

#[test]
fn a_commit_that_the_upstream_has_dropped_stays_dropped() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    project.sh(
        "git switch -q --detach; touch secret.txt; git add secret.txt; git commit -qm Oops
         git update-ref refs/remotes/origin/main HEAD; git rebase -q origin/main superloop/a; git switch -q main
         git update-ref refs/remotes/origin/main main",
    );
    project.ok(&["merge", "a"]);
    assert_eq!(project.files("main"), "README.md a.txt");
}

#[test]
fn a_commit_that_the_base_has_dropped_is_not_pushed() {
    let project = begun_on_a_secret();
    project.sh("git init -q --bare ../remote; git remote add origin ../remote");
    amend_out(&project, "secret.txt");
    assert_has(&project.config(json!({ "git": { "on_complete": "pr" } })).fails(&["run"]), "has dropped");
    assert_eq!(project.git(&["ls-remote", "origin"]), "");
}

#[test]
fn a_suspect_file_is_held_only_between_completion_and_the_merge() {
    let project = Project::new();
    project.config(json!({ "approval": true, "git": { "on_complete": "merge" } }));
    project.roles("implementer() { work; tick; touch .env; }").spec("a", "Do it.").ok(&["run"]);
    assert_eq!(project.status("a")["held"], json!([]));
    project.ok(&["approve", "a"]);
    project.superloop(&["run"]);
    assert_eq!(project.state("a"), "waiting/held");
    squash_by_hand(&project, "a");
    assert_eq!(project.status("a")["held"], json!([]));
}
