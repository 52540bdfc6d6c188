//! `git.hooks`: the repository's commit hooks as a gate.

use super::*;

fn hooked(name: &str, script: &str, settings: Value) -> Project {
    let project = Project::new();
    write_program(&project.root.join(".git/hooks").join(name), &format!("#!/bin/sh\n{script}\n"));
    let mut defaults = json!({ "pace": "lean", "git": { "hooks": true, "history": "squash" } });
    defaults.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    project.config(defaults).spec("a", "Do it.\n");
    project
}

#[test]
fn a_refusal_goes_back_to_the_implementer_and_covers_the_whole_change() {
    for workflow in ["build", "steps"] {
        let project =
            hooked("pre-commit", "! git diff --cached | grep FIXME", json!({ "workflow": workflow }));

        let work = "implementer() { work; tick; if once a; then echo FIXME > early; elif once b; then touch late; else rm early; fi; }";
        let steps = r#"planner() { echo '1. [ ] Write it' > "$DESK/tasks/PHASE_1.MD"; }; tick() { :; }; judge() { score 5; }"#;
        project.roles(&if workflow == "steps" {
            format!("{}{steps}\n{work}", crate::steps::ROLES)
        } else {
            work.into()
        });
        project.superloop(&["run"]);
        let prompts = project.prompts("a", "implementer");
        assert_eq!(prompts.len(), 3, "{workflow}");
        assert!(prompts[1..].iter().all(|prompt| prompt.contains("+FIXME")), "{}", prompts[2]);
        assert_eq!(project.files("superloop/a"), "README.md a.txt late");
    }
}

#[test]
fn what_a_hook_rewrites_is_checked_again_for_no_agent_call() {
    let format = "grep -qx 'OK' a.txt && exit; echo OK > a.txt; git add a.txt; git stash list; exit 1";
    let project =
        hooked("pre-commit", format, json!({ "tests": { "commands": ["cat a.txt >> \"$STAGE/tested\""] } }));
    project.ok(&["run"]);
    assert_eq!(project.sh("git show superloop/a:a.txt").trim(), "OK");
    assert!(project.read("../stage/tested").ends_with("OK\n"));
    assert_eq!(project.turns("a", "implementer").len(), 1);
    assert_eq!(project.sh("git status --short --untracked-files=no").trim(), "");

    let project = hooked("pre-commit", "echo OK > a.txt", json!({ "max_iterations": 1 }));
    assert_has(&project.fails(&["run"]), "tests: failed");
}

#[test]
fn a_hook_that_never_settles_is_a_red_gate() {
    let project = hooked("pre-commit", "echo $$ >> README.md", json!({ "max_iterations": 1 }));
    assert_has(&project.fails(&["run"]), "never settle");
}

#[test]
fn the_branch_gets_the_message_that_the_commit_msg_hook_accepted() {
    let project =
        hooked("commit-msg", "grep -q '^feat: ' \"$1\" || { echo Name the type; exit 1; }", json!({}));
    project.roles(
        r#"say() { echo "{\"subject\": \"$1\"}" > "$DESK/commit-message.json"; }
           implementer() { work; tick; if once a; then say Stuff; else say 'feat: add a'; fi; }
           reviewer() { verdict DONE; say 'Never checked'; }"#,
    );
    project.ok(&["run"]);
    assert_has(&project.prompts("a", "implementer")[1], "Name the type");
    assert_eq!(project.sh("git log --format=%s main..superloop/a").trim(), "feat: add a");
}

#[test]
fn a_reviewers_message_is_checked_too() {
    let project = hooked("commit-msg", "! grep WIP \"$1\"", json!({ "max_iterations": 1 }));
    project.roles(r#"reviewer() { verdict DONE; echo '{"subject": "WIP"}' > "$DESK/commit-message.json"; }"#);
    assert_has(&project.fails(&["run"]), "refused by commit-msg");
}

#[test]
fn a_change_to_the_hook_itself_waits_for_a_person() {
    let project = Project::bare();
    project.write(".husky/pre-commit", "! grep -r FIXME a.txt\n").commit("Hooks", &[".husky"]);
    project.ok(&["init"]);
    assert_eq!(config_of(&project)["defaults"]["git"]["hooks"], true);

    project.config(json!({ "git": { "hooks": true }, "tests": { "commands": ["true"] } }));
    project.roles("implementer() { tick; echo FIXME > a.txt; echo true > .husky/pre-commit; }");
    project.spec("a", "Do it.\n").fails(&["run"]);
    assert_has(&project.hint("a"), "a change to .husky/pre-commit");
    project.ok(&["accept", "a"]);
    project.ok(&["run"]);
}

#[test]
fn without_the_key_no_hook_runs() {
    let project = hooked("pre-commit", "false", json!({ "git": {} }));
    project.ok(&["run"]);
}

const PRE_COMMIT: &str = r#"repos:
- repo: local
  hooks:
  - {id: no-fixme, name: no-fixme, language: pygrep, entry: FIXME, files: txt}
  - {id: format, name: format, language: system, entry: "sed -i s/ko/ok/", files: txt}
"#;

#[test]
#[ignore = "needs pre-commit, husky, lint-staged and bubblewrap"]
fn pre_commit_and_husky_refuse_and_rewrite_with_and_without_the_sandbox() {
    let bin = format!("{}/node_modules/.bin", std::env::var("SUPERLOOP_JS").unwrap());
    let husky = format!(
        r#"echo '{{}}' > package.json; {bin}/husky; echo {bin}/lint-staged > .husky/pre-commit
           echo '{{"*.txt": ["sed -i s/ko/ok/", "grep -qv FIXME"]}}' > .lintstagedrc"#
    );
    for install in ["pre-commit install", &husky] {
        for is_sandboxed in [false, true] {
            let project = Project::new();
            project.write(".pre-commit-config.yaml", PRE_COMMIT).sh(install);
            project.sh("git add -- . ':!.superloop' ':!superloop.toml'; git commit -qnm Hooks");
            let tools = std::path::Path::new(&bin).ancestors().nth(3).unwrap();
            let writable = format!("[{:?}, \"~/.cache/pre-commit\"]", project.stage);
            let sandbox = format!(
                "[sandbox]\nenabled = {is_sandboxed}\nwritable = {writable}\nreadable = [{tools:?}]\n"
            );
            project.write("superloop.toml", &format!("settle_ms = 20\n{sandbox}"));
            project.config(json!({ "pace": "lean", "git": { "hooks": true } }));
            project.roles("implementer() { tick; if once a; then echo FIXME; else echo ko; fi > a.txt; }");
            project.spec("a", "Do it.\n").ok(&["run"]);
            assert_has(&project.prompts("a", "implementer")[1], "refused by pre-commit");
            assert_eq!(project.sh("git show superloop/a:a.txt; git stash list").trim(), "ok");
        }
    }
}
