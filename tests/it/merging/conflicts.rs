//! Who settles a conflict, and who checks that.

use serde_json::json;

use crate::support::{Project, assert_has};

/// Loop `a` has done `change` to `shared`, and main has since done `rival`.
fn diverged(change: &str, rival: &str, roles: &str) -> Project {
    let project = Project::new();
    project.write("shared", "one\ntwo\nthree\n").commit("Share", &["shared"]);
    let implementer =
        format!("[ \"$SUPERLOOP_PHASE\" = merge ] && {{ merger; return; }}; work; tick; {change}");
    project.roles(&format!("merger() {{ :; }}\nimplementer() {{ {implementer}; }}\n{roles}"));
    project.spec("a", "Do it.").ok(&["run"]);
    project.sh(&format!("{rival}; git commit -qam Rival"));
    project
}

#[test]
fn a_conflict_that_git_cannot_mark_in_the_text_goes_to_a_person() {
    for (change, rival) in [
        ("printf 'a\\0' > shared", "printf 'b\\0' > shared"),
        ("echo more >> shared", "git rm -q shared"),
        ("rm shared", "echo more >> shared"),
        ("mv shared ours", "git mv shared theirs"),
        ("ln -sf README.md shared", "echo more >> shared"),
    ] {
        let project = diverged(change, rival, "");
        let (tips, calls) = (|| project.git(&["rev-parse", "main", "superloop/a"]), project.calls().len());
        let before = tips();
        assert_has(&project.fails(&["merge", "a"]), "shared");
        assert_eq!((project.state("a").as_str(), tips()), ("waiting/conflict", before), "{change}");
        assert_eq!(project.calls().len(), calls, "{change}");
    }
}

#[test]
fn the_base_stays_where_it_is_unless_the_reviewer_passes_a_resolution() {
    let roles = "merger() { echo ours > shared; }
        reviewer() { if grep -qx -- -theirs \"$DESK/changes.diff\"; then verdict CONTINUE 'It drops theirs'; else verdict DONE; fi; }";
    let project = diverged("echo ours > shared", "echo theirs > shared", roles);
    let tips = || project.git(&["rev-parse", "main", "superloop/a"]);
    let before = tips();
    assert_has(&project.fails(&["merge", "a"]), "It drops theirs");
    assert_eq!((project.state("a").as_str(), tips()), ("waiting/conflict", before));
    assert!(project.played("a").ends_with("reviewer implementer reviewer"), "{}", project.played("a"));
}

#[test]
fn what_mends_a_red_gate_of_a_merge_is_reviewed_too() {
    let project = diverged(":", "touch breaks; git add breaks", "merger() { rm breaks; }");
    project.config(json!({ "tests": { "commands": ["test ! -e breaks"] } })).ok(&["merge", "a"]);
    assert!(project.played("a").ends_with("reviewer implementer reviewer"), "{}", project.played("a"));
    assert_has(&project.prompts("a", "reviewer")[1], "breaks");
}

#[test]
fn a_resolution_may_not_add_a_suspect_file_but_may_keep_the_loops_own() {
    let (ours, theirs) = ("echo ours > shared", "echo theirs > shared");
    let project = diverged(ours, theirs, "merger() { echo both > shared; touch .env; }");
    assert_has(&project.fails(&["merge", "a"]), "the resolution of the merge added");
    assert_eq!(project.files("main"), "README.md shared");

    let project = diverged(&format!("{ours}; touch .env"), theirs, "merger() { echo both > shared; }");
    project.ok(&["merge", "a"]);
    assert_eq!(project.read("shared"), "both\n");
}
