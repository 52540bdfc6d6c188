//! More work by a loop whose earlier work has reached the base.

use serde_json::json;

use super::{is_merged, squash_by_hand};
use crate::support::{Project, assert_has};

/// Loop `a` has added `a.txt` and `junk`, and does `second` once it is reopened.
fn completed(on_complete: &str, second: &str) -> Project {
    let project = Project::new();
    project.config(json!({ "git": { "on_complete": on_complete } }));
    project.roles(&format!(
        "implementer() {{ work; tick; if once first; then echo x > junk; else {second}; fi; }}"
    ));
    project.spec("a", "Do it.").ok(&["run"]);
    project
}

fn reopen(project: &Project) {
    project.ok(&["reject", "a", "More."]);
    project.ok(&["run"]);
}

#[test]
fn what_a_person_removed_after_a_squash_does_not_come_back() {
    let project = completed("branch", "touch two");
    squash_by_hand(&project, "a");
    project.sh("git rm -q junk; git commit -qm Tidy");
    reopen(&project);
    project.ok(&["merge", "a"]);
    assert_eq!(project.files("main"), "README.md a.txt two");
}

#[test]
fn taking_part_of_a_squash_back_is_a_change_to_merge() {
    let project = completed("branch", "rm junk");
    squash_by_hand(&project, "a");
    reopen(&project);
    assert!(!is_merged(&project, "a"), "{}", project.hint("a"));
    project.ok(&["merge", "a"]);
    assert_eq!(project.files("main"), "README.md a.txt");
}

#[test]
fn a_merge_that_a_person_undid_is_not_repeated_unasked() {
    for (undo, files) in [
        ("git reset -q --hard HEAD~", "README.md"),
        ("git rm -q junk; git commit -q --amend -m Mine", "README.md a.txt"),
    ] {
        let project = completed("merge", "touch two");
        project.sh(undo);
        reopen(&project);
        assert_eq!(project.files("main"), files);
        assert_has(&project.hint("a"), "superloop merge a");
        assert_has(&project.ok(&["diff", "a"]), "junk");
    }
}
