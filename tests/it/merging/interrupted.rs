//! A merge that is called off, or that cannot update the checkout.

use serde_json::json;

use super::is_merged;
use crate::support::{Project, assert_has};

#[test]
fn a_merge_that_was_interrupted_does_not_land_later() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    let gate = "touch \"$STAGE/at-gate\"; until [ -e \"$STAGE/go-gate\" ]; do sleep 0.02; done";
    let merge = project.config(json!({ "tests": { "commands": [gate] } })).background(&["merge", "a"]);
    project.wait_at("gate");
    assert_eq!(project.status("a")["stage"], "merge");
    merge.end_with(rustix::process::Signal::INT);
    project.release("gate");
    project.ok(&["run"]);
    assert_eq!([project.state("a"), project.files("main")], ["complete", "README.md"]);
    project.ok(&["merge", "a"]);
    assert!(is_merged(&project, "a"));
}

#[test]
fn an_ignored_file_or_folder_is_not_replaced_by_the_other_kind() {
    for (work, mine) in [("mkdir out; touch out/new", "out"), ("touch out", "out/mine")] {
        let project = Project::new();
        project.write(".gitignore", "out\n").commit("Ignore", &[".gitignore"]);
        project.roles(&format!("implementer() {{ work; tick; : > .gitignore; {work}; }}"));
        project.spec("a", "Do it.").ok(&["run"]);
        assert_has(&project.write(mine, "mine\n").fails(&["merge", "a"]), "in the way");
        assert_eq!(project.read(mine), "mine\n");
    }
}

#[test]
fn what_a_crash_left_in_the_checkout_is_put_back_except_for_a_persons_edit() {
    let project = Project::new();
    project.write("edited", "old\n").write("missing", "old\n").commit("More", &["edited", "missing"]);
    project.roles("implementer() { work; tick; echo 'A new text.' | tee README.md edited missing; }");
    project.spec("a", "Do it.").ok(&["run"]);
    project.sh("printf '%s %s' $(git rev-parse main superloop/a) > .git/superloop-landing
                printf 'A new' > README.md; printf o > a.txt; rm missing; echo mine > edited");

    assert_has(&project.fails(&["merge", "a"]), "edited");
    assert_eq!(project.git(&["diff", "--name-only", "HEAD"]), "edited");
    assert_eq!((project.read("edited").as_str(), project.exists("a.txt")), ("mine\n", false));
}
