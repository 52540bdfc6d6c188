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
