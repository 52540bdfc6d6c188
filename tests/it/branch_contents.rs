//! The branch holds what was checked, and nothing that should not be there.

use serde_json::json;

use crate::support::{Project, assert_has, printed, write_program};

const LITTER: &str = "echo TOKEN=1 > .env; mkdir -p node_modules/x; touch node_modules/x/index.js
    head -c 11000000 /dev/zero > dump.bin";

#[test]
fn files_that_hardly_belong_are_told_of_and_hold_an_automatic_merge() {
    let project = Project::new();
    project.config(json!({ "git": { "on_complete": "merge" } }));
    project
        .roles(&format!("implementer() {{ work; tick; {LITTER}; }}"))
        .spec("a", "Do it.")
        .superloop(&["run"]);
    assert_eq!((project.state("a").as_str(), project.files("main").as_str()), ("waiting/held", "README.md"));
    for path in [".env", "node_modules/", "dump.bin"] {
        assert_has(&project.hint("a"), path);
        assert_has(&project.prompts("a", "reviewer")[0], &format!("- `{path}`"));
    }
    project.ok(&["accept", "a"]);
    project.ok(&["run"]);
    assert!(project.exists(".env") && project.status("a")["held"] == json!([]));
}

#[test]
fn a_person_who_merges_is_warned_of_them() {
    let project = Project::new();
    project.roles("implementer() { work; tick; touch .env; }").spec("a", "Do it.").ok(&["run"]);
    assert_eq!(project.state("a"), "complete");
    assert_has(&project.ok(&["why", "a"]), ".env");
    assert_has(&printed(&project.superloop(&["merge", "a"])), ".env");
}

#[test]
fn a_secret_in_an_earlier_commit_is_neither_merged_nor_pushed() {
    for (on_complete, state, files) in
        [("merge", "complete", "README.md a.txt"), ("pr", "waiting/held", "README.md")]
    {
        let project = Project::new();
        project.config(json!({ "git": { "on_complete": on_complete } })).roles(
            "implementer() { work; tick; if once leaked; then echo TOKEN=1 > .env; else rm .env; fi; }
             reviewer() { if [ -e .env ]; then verdict CONTINUE; else verdict DONE; fi; }",
        );
        project.spec("a", "Do it.").superloop(&["run"]);
        assert_eq!((project.state("a").as_str(), project.files("main").as_str()), (state, files));
        assert_eq!(project.git(&["log", "--format=%s", "main", "--", ".env"]), "");
        assert_eq!(project.hint("a").contains("push that yourself"), on_complete == "pr");
    }
}

#[test]
fn tests_do_not_pass_by_a_file_that_their_last_run_wrote() {
    let project = Project::new();
    let test = "test -e tool && { cmp -s a.txt last-output || { cp a.txt last-output; false; }; }";
    project.config(json!({ "setup": "touch tool", "tests": { "commands": [test] } })).roles(
        "implementer() { work; tick; echo $SUPERLOOP_ITERATION > round
             if [ $SUPERLOOP_ITERATION = 3 ] && grep -qx last-output \"$PROMPT\"; then cp a.txt last-output; fi; }",
    );
    project.spec("a", "Do it.").ok(&["run"]);
    assert_eq!(project.files("superloop/a"), "README.md a.txt last-output round");
}

#[test]
fn a_baseline_that_the_tests_write_makes_them_red_until_the_branch_has_it() {
    let project = Project::new();
    let test = "mkdir -p __snapshots__; cp -n a.txt __snapshots__/a; cmp a.txt __snapshots__/a";
    project.config(json!({ "tests": { "commands": [test] } }));
    project
        .roles(&format!("implementer() {{ work; tick; if grep -q FAILED \"$PROMPT\"; then {test}; fi; }}"));
    project.spec("a", "Do it.").ok(&["run"]);
    assert_eq!(project.files("superloop/a"), "README.md __snapshots__/a a.txt");
}

#[test]
fn a_loop_that_changed_nothing_says_so() {
    for keys in [json!({}), json!({ "git": { "on_complete": "pr" } }), json!({ "workspace": "in_place" })] {
        let project = Project::new();
        let mut settings = json!({ "tests": { "commands": ["true"] } });
        settings.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        let said = project.config(settings).roles("implementer() { tick; }").spec("a", "Do it.").ok(&["run"]);
        assert_eq!(project.state("a"), "complete/no_changes");
        assert!(said.contains("no file was changed") && !said.contains("the work is on"), "{said}");
    }
}

/// Git is set to sign, with `signer` in the place of gpg.
fn signing(signer: &str) -> Project {
    let project = Project::new();
    let program = project.stage.join("gpg");
    write_program(&program, &format!("#!/bin/sh\ncat > /dev/null\n{signer}\n"));
    project.git(&["config", "gpg.program", program.to_str().unwrap()]);
    project.git(&["config", "commit.gpgSign", "true"]);
    project
}

#[test]
fn commits_and_merges_are_signed_if_git_would_sign() {
    let project = signing(
        r"printf '\n[GNUPG:] SIG_CREATED D\n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\n%s\n-----END PGP SIGNATURE-----\n' $$",
    );
    project.spec("a", "Do it.").ok(&["run"]);
    project.write("later.txt", "").commit("Move on", &["later.txt"]);
    project.ok(&["merge", "a"]);
    for commit in ["main", "main^2"] {
        assert_has(&project.git(&["cat-file", "commit", commit]), "gpgsig");
    }
}

#[test]
fn a_commit_that_cannot_be_signed_is_made_and_said_to_be_unsigned() {
    let project = signing("echo 'no secret key' >&2; exit 2");
    assert_has(&printed(&project.spec("a", "Do it.").superloop(&["run"])), "unsigned");
    assert_eq!(project.files("superloop/a"), "README.md a.txt");
    assert_has(&project.ok(&["why", "a"]), "unsigned");
    assert_has(&printed(&project.superloop(&["merge", "a"])), "unsigned");
}

#[test]
fn doctor_and_merge_tell_of_skipped_hooks_and_a_failed_pre_commit_command() {
    let project = Project::new();
    write_program(&project.root.join(".husky/pre-commit"), "#!/bin/sh\nexit 1\n");
    project.git(&["config", "core.hooksPath", ".husky"]);
    project.config(json!({ "git": { "pre_commit_commands": "exit 3" } })).spec("a", "Do it.").ok(&["run"]);
    for command in [&["doctor"][..], &["merge", "a"]] {
        let said = printed(&project.superloop(command));
        assert!(said.contains("hooks") && said.contains("pre-commit"), "{said}");
        assert_has(&said, "`pre_commit_commands` failed");
    }
}

#[test]
fn the_reviewer_is_told_what_the_tests_wrote() {
    let project = Project::new();
    project.config(json!({ "tests": { "commands": ["touch junit.xml; echo fixed >> a.txt"] } }));
    project.spec("a", "Do it.").ok(&["run"]);
    assert_has(&project.prompts("a", "reviewer")[0], "modified: a.txt\nadded: junit.xml");
}

#[test]
fn a_file_that_is_replaced_by_a_link_out_of_the_worktree_is_not_deleted() {
    let project = Project::new();
    project
        .roles("implementer() { work; tick; ln -sf \"$STAGE/roles.sh\" README.md; }")
        .spec("a", "Do it.")
        .ok(&["run"]);
    assert_eq!(project.git(&["show", "superloop/a:README.md"]), "A project.");
}
