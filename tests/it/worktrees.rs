//! A worktree holds what a checkout would, whatever git does beside it.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::{Project, TEST_COMMAND, assert_has, printed};

/// Runs a script in the checkout, and gives its output.
#[track_caller]
fn sh(project: &Project, script: &str) -> String {
    let output = project.program("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {}", printed(&output));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

/// The same in the worktree of loop `a`.
#[track_caller]
fn sh_in_worktree(project: &Project, script: &str) -> String {
    sh(project, &format!("cd \"$HOME\"/.local/state/superloop/*/a\n{script}"))
}

fn branch_files(project: &Project) -> String {
    project.git(&["ls-tree", "-r", "--name-only", "superloop/a"]).replace('\n', " ")
}

/// The refs that `work_saved` events name.
fn saved(project: &Project) -> Vec<String> {
    project
        .events("a", "work_saved")
        .iter()
        .map(|event| event["data"]["ref"].as_str().unwrap().into())
        .collect()
}

/// A command that waits, the first time that it runs, until the test releases `name`.
fn held_once(name: &str) -> String {
    format!(
        "if mkdir \"$STAGE/at-{name}\" 2>/dev/null; then \
         while [ -d \"$STAGE\" ] && [ ! -e \"$STAGE/go-{name}\" ]; do sleep 0.02; done; fi"
    )
}

/// With `lib` at its tag `v1` of two, which holds `inner`. Their origins are gone.
fn with_submodules() -> Project {
    let project = Project::new();
    sh(
        &project,
        "git config --global protocol.file.allow always
         (cd \"$STAGE\"; git init -q inner; cd inner; echo deep > f; git add .; git commit -qm Inner
          cd ..; git init -q lib; cd lib; echo one > f; echo '*.o' > .gitignore
          git submodule -q add \"$STAGE/inner\" inner; git add .; git commit -qm One; git tag v1
          echo two > f; git commit -qam Two; git tag v2)
         git submodule -q add \"$STAGE/lib\" lib; git -C lib checkout -q v1; git add lib
         git submodule -q update --init --recursive; git commit -qm Submodules; rm -rf \"$STAGE/lib\" \"$STAGE/inner\"",
    );
    project.spec("a", "Do it.\n");
    project
}

const AS_NAMED: &str = "grep -qx one lib/f && grep -qx deep lib/inner/f && test ! -e lib/new";

#[test]
fn submodules_are_checked_out_from_the_checkout_which_stays_as_it_is() {
    let project = with_submodules();
    let git_works = "test -z \"$(git status --porcelain lib)\" && test $(git -C lib describe --tags) = v1";
    project.config(json!({ "max_iterations": 1, "tests": { "commands": [AS_NAMED, git_works] } }));
    let state = || sh(&project, "find lib .git/modules -type f -exec cksum {} + | sort");
    let before = state();
    project.ok(&["run"]);
    assert_eq!(project.git(&["diff", "--name-only", "main", "superloop/a"]), "a.txt");
    assert_eq!(state(), before);
    assert!(project.events("a", "scope_violation").is_empty() && saved(&project).is_empty());
}

#[test]
fn no_loop_completes_on_an_edit_inside_a_submodule() {
    let project = with_submodules();
    project.config(json!({ "max_iterations": 2, "tests": { "commands": ["grep -qx mine lib/f"] } }));
    project.roles("implementer() { tick; echo mine > lib/f; }").fails(&["run"]);
    assert_has(&project.prompts("a", "implementer")[1], "changed lib/f");
    sh(&project, project.events("a", "scope_violation")[0]["data"]["restore"].as_str().unwrap());
    assert_eq!(project.read("lib/f"), "mine\n");
}

#[test]
fn every_kind_of_change_inside_a_submodule_is_saved_and_undone_without_running_its_config() {
    let project = with_submodules();
    project.config(json!({ "max_iterations": 1, "tests": { "commands": [AS_NAMED] } }));
    project.roles(
        "planner() { plan; rm lib/inner/f; echo new >> lib/.gitignore; echo hidden > lib/new; }
         implementer() { work; tick; echo mine > lib/f; git -C lib commit -qam Mine; git commit -qam Bump; }
         tester() { echo '* filter=x' > lib/.gitattributes; echo edit > lib/f
           for key in filter.x.clean filter.x.smudge core.fsmonitor; do
             git -C lib config $key \"touch '$STAGE/ran'; cat\"
           done; }",
    );
    project.ok(&["run"]);
    assert_eq!(project.git(&["diff", "--name-only", "main", "superloop/a"]), "a.txt");
    let paths: Vec<_> =
        project.events("a", "scope_violation").iter().map(|it| it["data"]["paths"].clone()).collect();
    assert_eq!(
        json!(paths),
        json!([["lib/.gitignore", "lib/inner/f"], ["lib"], ["lib/f", "lib/.gitattributes"]])
    );
    let refs = "$(git for-each-ref --format='%(refname)' refs/superloop/a/submodules)";
    assert_has(&sh(&project, &format!("git grep -h hidden {refs}")), "hidden");
    assert_has(&sh(&project, &format!("git log --format=%s {refs}")), "Mine");
    assert!(!project.stage.join("ran").exists());
    project.git(&["fsck", "--no-dangling"]);
}

#[test]
fn a_submodule_may_move_to_a_commit_that_others_have_unless_it_is_protected() {
    for (protect, file) in [("other", "two"), ("lib/**", "one")] {
        let project = with_submodules();
        let check = format!("grep -qx {file} lib/f");
        project
            .config(json!({ "max_iterations": 1, "protect": [protect], "tests": { "commands": [check] } }));
        project.roles("implementer() { work; tick; git -C lib checkout -q v2; }").ok(&["run"]);
        assert_eq!(sh(&project, "git -C lib show $(git rev-parse superloop/a:lib):f"), file);
    }
}

#[test]
fn what_set_up_writes_in_a_submodule_stays() {
    let project = with_submodules();
    let setup = "git submodule update --init --recursive && echo patched > lib/f && echo built > lib/out";
    let check = "grep -qx patched lib/f && grep -qx built lib/out";
    project.config(json!({ "max_iterations": 1, "setup": [setup], "tests": { "commands": [check] } }));
    project.roles("implementer() { work; tick; echo mine > lib/f; }").ok(&["run"]);
    assert_eq!(project.events("a", "scope_violation").len(), 1);
}

#[test]
fn a_submodule_follows_the_base_when_that_is_merged_in() {
    let project = with_submodules();
    let check = "cat lib/f >> \"$STAGE/seen\"";
    project.config(
        json!({ "max_iterations": 1, "git": { "on_complete": "merge" }, "tests": { "commands": [check] } }),
    );
    project.roles("reviewer() { hold review; verdict DONE; }");
    let mut run = project.background(&["run"]);
    project.wait_at("review");
    sh(&project, "git -C lib checkout -q v2; git commit -qam Bump");
    project.release("review");
    assert!(run.0.wait().unwrap().success(), "{}", project.log());
    assert_eq!(sh(&project, "cat \"$STAGE/seen\" a.txt; git status --porcelain lib"), "one\ntwo\nok");
}

#[test]
fn a_persons_edit_inside_a_submodule_is_saved_before_it_is_undone() {
    let project = with_submodules();
    project.config(json!({ "max_iterations": 1, "tests": { "commands": [AS_NAMED] } }));
    project.roles("planner() { plan; once ask && echo Why? > \"$DESK/question.md\"; :; }").fails(&["run"]);
    sh_in_worktree(&project, "echo mine > lib/new");
    project.ok(&["note", "a", "Go on."]);
    project.ok(&["run"]);
    assert_eq!(project.git(&["show", &format!("{}:lib/new", saved(&project)[0])]), "mine");
    assert!(project.events("a", "scope_violation").is_empty());
}

/// Plays `first` and then `second` as the implementer of two iterations.
fn two_iterations(project: &Project, first: &str, second: &str) {
    project.roles(&format!(
        "implementer() {{ work; tick; if once first; then {first}; else {second}; fi; }}
         reviewer() {{ if once review; then verdict CONTINUE more; else verdict DONE; fi; }}"
    ));
    project.spec("a", "Do it.\n").ok(&["run"]);
}

#[test]
fn a_file_that_the_loop_added_leaves_the_branch_once_it_is_ignored() {
    for untrack in [":", "git rm -q --cached junk", "git rm -q --cached junk; git commit -qm Untrack"] {
        let project = Project::new();
        two_iterations(&project, "echo x > junk", &format!("echo junk > .gitignore; {untrack}"));
        assert_eq!(branch_files(&project), ".gitignore README.md a.txt", "{untrack}");
        assert_has(&project.prompts("a", "reviewer")[1], "the branch will lack");
    }
}

#[test]
fn an_ignored_file_of_the_base_or_one_added_by_force_stays_until_it_is_untracked() {
    let project = Project::new();
    sh(&project, "touch kept.x old.x; git add *.x; git commit -qm More");
    let first = "echo '*.x' > .gitignore; touch forced.x undone.x; git add -f forced.x undone.x";
    two_iterations(&project, first, "git rm -q --cached old.x undone.x");
    assert_eq!(branch_files(&project), ".gitignore README.md a.txt forced.x kept.x");
}

#[test]
fn a_person_can_untrack_a_file_in_the_worktree() {
    let project = Project::new();
    project.roles(
        "implementer() { work; tick; echo secret > .env; }
                   tester() { once ask && echo Why? > \"$DESK/question.md\"; :; }",
    );
    project.spec("a", "Do it.\n").fails(&["run"]);
    sh_in_worktree(&project, "echo .env > .gitignore");
    project.ok(&["note", "a", "Go on."]);
    project.ok(&["run"]);
    assert_eq!(branch_files(&project), ".gitignore README.md a.txt");
}

#[test]
fn a_new_link_that_leads_out_of_the_worktree_stays_off_the_branch() {
    let project = Project::new();
    sh(&project, "mkdir node_modules; ln -s /bin/sh shell; git add shell; git commit -qm Link");
    project.config(json!({ "max_iterations": 1, "tests": { "commands": ["test -d node_modules/"] } }));
    project.roles(
        "implementer() { work; tick; ln -s \"$STAGE/../my repo/node_modules\" .; ln -s ../.. up; ln -s a.txt inside
           ln -sf /bin/env shell; git add -A; git commit -qm Links; ln -s up/x through; mkdir -p up/x; }",
    );
    project.spec("a", "Do it.\n").ok(&["run"]);
    assert_eq!(branch_files(&project), "README.md a.txt inside shell");
    assert_has(&project.prompts("a", "reviewer")[0], "node_modules\nthrough\nup\n");
}

#[test]
fn a_persons_commit_during_the_tests_stays_on_the_branch_and_is_tested() {
    let project = Project::new();
    let check = format!("ls >> \"$STAGE/seen\"; {}", held_once("tests"));
    project.config(json!({ "tests": { "commands": [check] } })).spec("a", "Do it.\n");
    let mut run = project.background(&["run"]);
    project.wait_at("tests");
    sh_in_worktree(&project, "echo mine > mine.txt; git add mine.txt; git commit -qm Mine");
    project.release("tests");
    assert!(run.0.wait().unwrap().success(), "{}", project.log());
    assert_has(&project.git(&["log", "--format=%s", "superloop/a"]), "Mine");
    assert_eq!(branch_files(&project), "README.md a.txt mine.txt");
    assert_has(&sh(&project, "cat \"$STAGE/seen\""), "mine.txt");
}

#[test]
fn a_gate_that_always_commits_neither_runs_for_ever_nor_gets_round_protect() {
    for (file, on_branch) in [("log", 1), ("README.md", 0)] {
        let project = Project::new();
        let check = format!("echo $$ >> {file}; git add {file}; git commit -qm Gate");
        project.config(json!({ "protect": ["README.md"], "tests": { "commands": [check] } }));
        project.spec("a", "Do it.\n").ok(&["run"]);
        assert_eq!(project.git(&["log", "--format=%s", "superloop/a"]).matches("Gate").count(), on_branch);
        assert_eq!(project.git(&["log", "-1", "--format=%s", &saved(&project)[0]]), "Gate");
    }
}

#[test]
fn commits_that_an_agents_turn_loses_from_head_and_the_branch_are_named() {
    let project = Project::new();
    project.roles(
        "implementer() { work; tick; git commit -q --allow-empty -m Branch
           git checkout -q --detach HEAD~; git commit -q --allow-empty -m Detached; }",
    );
    project.spec("a", "Do it.\n").ok(&["run"]);
    let subjects: Vec<_> =
        saved(&project).iter().map(|it| project.git(&["log", "-1", "--format=%s", it])).collect();
    assert_eq!(subjects, ["Detached", "Branch"]);
}

#[test]
fn an_orphan_branch_wedges_no_loop() {
    let project = Project::new();
    project.config(json!({ "tests": { "commands": [TEST_COMMAND, "git checkout -q --orphan gate"] } }));
    project.roles("implementer() { work; tick; git checkout -q --orphan fresh; }");
    project.spec("a", "Do it.\n").ok(&["run"]);
    assert_eq!(branch_files(&project), "README.md a.txt");
}

#[test]
fn a_snapshot_that_gc_took_before_it_had_a_ref_is_taken_again() {
    let mut project = Project::new();
    let (git, path) = (sh(&project, "command -v git"), std::env::var("PATH").unwrap());
    let script = format!(
        "#!/bin/sh\n'{git}' \"$@\" || exit\ncase \"$*\" in *write-tree*)
           if rmdir \"$STAGE/armed\" 2>/dev/null; then
             env -u GIT_INDEX_FILE '{git}' -C \"$STAGE/../my repo\" gc -q --prune=now
           fi\nesac\n"
    );
    crate::support::write_program(&project.stage.join("bin/git"), &script);
    project.env.push(("PATH".into(), format!("{}/bin:{path}", project.stage.display())));
    project.roles("implementer() { work; tick; mkdir d; echo x > d/f; touch -t 200001010000 d/f a.txt; mkdir \"$STAGE/armed\"; }");
    project.spec("a", "Do it.\n").ok(&["run"]);
    assert_eq!(project.git(&["show", "superloop/a:d/f"]), "x");
    project.git(&["fsck", "--no-dangling"]);
}

#[test]
fn broken_refs_are_mended_and_a_lost_snapshot_is_replaced() {
    let project = Project::new();
    project.roles("tester() { once ask && echo Why? > \"$DESK/question.md\"; :; }");
    project.spec("a", "Do it.\n").fails(&["run"]);
    sh(
        &project,
        "for tree in $(git for-each-ref --format='%(objectname)' refs/superloop/a/trees); do
           git cat-file -e $tree:a.txt 2>/dev/null && rm .git/objects/$(echo $tree | sed 's,..,&/,')
         done
         mkdir .git/refs/superloop/old; echo x | git hash-object --stdin > .git/refs/superloop/old/gone",
    );
    sh_in_worktree(&project, "echo mine > mine.txt");
    project.ok(&["note", "a", "Go on."]);
    project.ok(&["run"]);
    assert_eq!(branch_files(&project), "README.md a.txt mine.txt");
    sh(&project, "git gc -q --prune=now; git fsck --no-dangling");
}

#[test]
fn a_tree_that_a_gc_takes_between_two_turns_is_made_again() {
    let project = Project::new();
    let pause =
        r#"echo $$ > dropped; ! mkdir "$STAGE/paused" || touch "$STAGE/../my repo/.superloop/loops/a/pause""#;
    project
        .config(json!({ "tests": { "commands": [pause] }, "roles": ["planner", "implementer", "reviewer"] }));
    project.spec("a", "Do it.\n").fails(&["run"]);
    let result = project.sh("cat .superloop/loops/a/turns/*-tests/result.json");
    let code = result.split("\"code\": \"").nth(1).unwrap();
    project.sh(&format!("rm .git/objects/{}/{}", &code[..2], &code[2..40]));
    project.ok(&["resume", "a"]);
    project.ok(&["run"]);
    assert_has(&branch_files(&project), "a.txt");
    assert_eq!(project.turns("a", "implementer").len(), 1);
}

#[test]
fn no_loop_is_stuck_for_an_earlier_tree_that_git_has_lost() {
    let lose =
        "git for-each-ref --format='delete %(refname)' refs/superloop | git update-ref --stdin; git prune";
    let once = |name: &str| format!(r#"if mkdir "$STAGE/{name}" 2>/dev/null; then {lose}; fi"#);
    for (in_tests, in_tester) in [(once("lost"), ":".into()), (":".to_owned(), once("lost"))] {
        let project = Project::new();
        let second = |script: &str| format!("[ $SUPERLOOP_ITERATION != 2 ] || {{ {script}; }}");
        let tests = format!("echo $$ > dropped; {}", second(&in_tests));
        // Without a commit between them, only its pin keeps the tree of the first review.
        project.config(json!({ "tests": { "commands": [tests] }, "git": { "commit_strategy": "never" } }));
        project.write("../stage/tester.sh", &second(&in_tester));
        project.roles(
            r#"implementer() { work; tick; echo $$ > b.txt; }
                         tester() { . "$STAGE/tester.sh"; }
                         reviewer() { if once review; then verdict CONTINUE more; else verdict DONE; fi; }"#,
        );
        project.spec("a", "Do it.\n").ok(&["run"]);
        assert_eq!(branch_files(&project), "README.md a.txt b.txt");
        assert!(project.exists("../stage/lost"));
    }
}

#[test]
fn loops_complete_beside_a_gc_that_never_stops() {
    let project = Project::new();
    project.config(json!({ "tests": { "commands": [TEST_COMMAND, "echo $$ > dropped"] } }));
    project.roles("implementer() { work; tick; mkdir -p d/e; echo $$ > d/e/$SUPERLOOP_LOOP; }
                   reviewer() { echo $$ > meddled; if once $SUPERLOOP_LOOP; then verdict CONTINUE more; else verdict DONE; fi; }");
    for id in ["a", "b", "c"] {
        project.spec(id, "Do it.\n");
    }
    let done = AtomicBool::new(false);
    let output = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                // It can lose a race for a ref's lock, as beside any other git.
                project.program("git").args(["gc", "-q", "--prune=now"]).output().unwrap();
            }
        });
        let output = project.superloop(&["run"]);
        done.store(true, Ordering::Relaxed);
        output
    });
    assert!(output.status.success(), "{}", printed(&output));
    sh(
        &project,
        "git fsck --no-dangling; git gc -q --prune=now; for id in a b c; do git show superloop/$id:d/e/$id; done",
    );
}

#[test]
fn an_exception_in_copy_is_not_copied() {
    let project = Project::new();
    sh(
        &project,
        "echo '.env*' > .gitignore; git add .gitignore; git commit -qm Ignore
                  mkdir deep; touch .env .env.production deep/.env",
    );
    let check = "test -e .env && test ! -e .env.production && test ! -e deep";
    project.config(json!({ "max_iterations": 1, "copy": [".env*", "!.env.production"], "tests": { "commands": [check] } }));
    project.spec("a", "Do it.\n").ok(&["run"]);
}

#[test]
fn an_exception_in_protect_frees_a_file_but_never_a_control_file() {
    let project = Project::new();
    project.config(
        json!({ "protect": ["*.txt", "!a.txt", "!.superloop/x", "!superloop.toml"], "max_iterations": 1 }),
    );
    project.roles("implementer() { work; tick; mkdir .superloop; touch b.txt .superloop/x superloop.toml; }");
    project.spec("a", "Do it.\n").ok(&["run"]);
    assert_eq!(branch_files(&project), "README.md a.txt");
}
