//! Loops with `after`, whose branches may hold another loop's change.

use serde_json::json;

use super::{prune, squash_by_hand};
use crate::support::{Project, assert_has};

const AFTER_A: &str = "---\nafter: a\n---\nThen this.";

#[test]
fn the_files_of_a_squashed_loop_do_not_come_back_through_its_dependant() {
    for begins_first in [false, true] {
        let project = Project::new();
        project.spec("a", "Do it.").ok(&["run"]);
        if begins_first {
            project.spec("b", AFTER_A).ok(&["run"]);
        }
        squash_by_hand(&project, "a");
        project.sh("git rm -q a.txt; git commit -qm 'Drop it'");
        project.spec("b", AFTER_A).ok(&["run"]);
        project.ok(&["merge", "b"]);
        assert_eq!(project.files("main"), "README.md b.txt");
    }
}

#[test]
fn a_dependant_gets_the_work_of_a_branch_that_was_renamed_or_deleted() {
    for (change, files) in [
        (
            "git branch -m superloop/a mine; git switch -q mine; touch more; git add more; git commit -qm More; git switch -q main",
            "README.md a.txt b.txt more",
        ),
        ("git branch -qD superloop/a", "README.md a.txt b.txt"),
    ] {
        let project = Project::new();
        project.spec("a", "Do it.").ok(&["run"]);
        project.sh(change);
        if change.contains("-qD") {
            prune(&project);
        }
        project.spec("b", AFTER_A).ok(&["run"]);
        assert_eq!(project.files("superloop/b"), files);
    }
}

#[test]
fn a_dependant_does_not_start_on_what_was_taken_off_the_base() {
    let project = super::begun_on_a_secret();
    super::amend_out(&project, "secret.txt");
    project.spec("b", AFTER_A).spec("c", "---\nafter: b\n---\nLast.").ok(&["run"]);
    assert_eq!(project.files("superloop/c"), "README.md a.txt b.txt c.txt kept.txt");
}

#[test]
fn a_loop_is_never_merged_as_part_of_another() {
    let project = Project::new();
    project.spec("a", "Do it.").spec("b", "---\nafter: a\ngit: {on_complete: merge}\n---\nThen this.");
    assert_has(&project.fails(&["run"]), "superloop merge a");
    assert_eq!(project.files("main"), "README.md");

    let said = project.ok(&["merge", "b"]);
    assert!(said.contains("a: merging into main") && super::is_merged(&project, "a"), "{said}");
    assert_eq!(project.files("main"), "README.md a.txt b.txt");
}

#[test]
fn merging_a_dependant_does_not_bring_back_a_merge_that_was_reset() {
    let project = Project::new();
    project.config(json!({})).spec("a", "Do it.").spec("b", AFTER_A).ok(&["run"]);
    project.ok(&["merge", "a"]);
    project.git(&["reset", "-q", "--hard", "HEAD~"]);
    assert_has(&project.fails(&["merge", "b"]), "superloop merge a");
    assert_eq!(project.files("main"), "README.md");
}

#[test]
fn what_a_person_left_out_of_a_merge_by_hand_does_not_come_through_a_dependant() {
    for commit in ["git commit -qm Mine", "echo other > a.txt; git commit -qa --no-edit"] {
        let project = Project::new();
        project.roles("implementer() { work; tick; [ $SUPERLOOP_LOOP = b ] || echo x > junk; }");
        project.spec("a", "Do it.").ok(&["run"]);
        project.sh(&format!("git merge -q --squash superloop/a; git rm -qf junk; {commit}"));
        assert_has(&project.hint("a"), "part of the work");
        project.spec("b", AFTER_A).ok(&["run"]);
        project.ok(&["merge", "b"]);
        assert_eq!(project.files("main"), "README.md a.txt b.txt");
    }
}

#[test]
fn loops_that_write_the_same_file_are_not_taken_for_each_other() {
    let project = Project::new();
    project
        .config(json!({ "git": { "on_complete": "merge" } }))
        .roles("implementer() { work; tick; echo x > same; }");
    project.spec("a", "Do it.").spec("b", "Do it.").ok(&["run"]);
    assert_eq!(project.files("main"), "README.md a.txt b.txt same");
}

#[test]
fn another_loops_commits_stay_its_own_after_a_rebase() {
    let project = Project::new();
    project.spec("a", "Do it.").spec("b", AFTER_A).ok(&["run"]);
    project.sh("touch later; git add later; git commit -qm Later; git rebase -q main superloop/b; git switch -q main");
    project.spec("b", "Then this.").ok(&["merge", "b"]);
    assert_eq!(project.files("main"), "README.md b.txt later");
}

#[test]
fn a_push_is_held_for_a_suspect_file_of_a_loop_before_it() {
    let project = Project::new();
    project.roles("implementer() { work; tick; [ $SUPERLOOP_LOOP = b ] || touch .env; }").spec("a", "Do it.");
    project.spec("b", "---\nafter: a\ngit: {on_complete: pr}\n---\nThen this.").superloop(&["run"]);
    assert_eq!(project.state("b"), "waiting/held");
}
