//! The main job: a dropped spec becomes a verified branch.

mod runners;

use rustix::process::Signal;
use serde_json::json;

use crate::clis::Model;
use crate::support::{Project, assert_has, printed, write_program};

#[test]
fn a_dropped_spec_becomes_a_verified_branch() {
    let project = Project::new();
    let daemon = project.daemon();
    project.spec("add-login", "Add a login.\n");
    project.wait_for("add-login", "complete");

    assert_eq!(project.git(&["show", "superloop/add-login:add-login.txt"]), "ok");
    assert_eq!(project.played("add-login"), "planner implementer tester reviewer");
    assert_eq!(project.turns("add-login", "planner"), [".superloop/loops/add-login/turns/0001-planner"]);
    assert_has(&project.read(".superloop/loops/add-login/verdict.json"), "DONE");
    let status = project.status("add-login");
    assert_eq!((&status["tasks"], &status["cost_usd"]), (&json!({ "open": 0, "done": 2 }), &json!(null)));
    // The worktree is freed, so the branch can be checked out.
    project.git(&["switch", "-q", "superloop/add-login"]);
    assert!(daemon.end_with(Signal::TERM));
}

#[test]
fn done_over_failing_tests_goes_round_again_with_the_failure() {
    let project = Project::new();
    project.config(
        json!({ "tests": { "commands": ["grep -qx ok a.txt || { echo expected-$((6 * 7)); exit 1; }"] } }),
    );
    project.roles("implementer() { tick; echo no > a.txt; once wrong || work; }").spec("a", "Do it.");
    project.ok(&["run"]);

    assert_eq!(project.status("a")["iteration"], 2);
    assert_has(&project.prompts("a", "planner")[1], "expected-42");
    assert_has(&project.prompts("a", "implementer")[1], "expected-42");
    assert_eq!(project.events("a", "transition_rejected").len(), 1);
    assert_eq!(project.git(&["rev-list", "--count", "main..superloop/a"]), "2");
}

#[test]
fn a_dirty_checkout_its_index_and_its_branch_are_untouched() {
    let project = Project::new();
    project.git(&["switch", "-qc", "mine"]);
    project.write("staged.txt", "staged\n").git(&["add", "staged.txt"]);
    project.write("README.md", "Edited.\n").write("untracked note.txt", "hello\n").spec("a", "Do it.");
    let look = || {
        (
            project.git(&["--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uall"]),
            std::fs::read(project.root.join(".git/index")).unwrap(),
        )
    };
    let before = look();
    project.ok(&["run"]);

    assert_eq!(look(), before);
    assert_eq!(project.git(&["ls-tree", "--name-only", "superloop/a"]), "README.md\na.txt");
}

#[test]
fn a_killed_daemon_adopts_the_running_turn() {
    let project = Project::new();
    project.roles("implementer() { hold working; work; tick; }").spec("a", "Do it.");
    let daemon = project.daemon();
    project.wait_at("working");
    daemon.end_with(Signal::KILL);
    let _daemon = project.daemon();
    assert_eq!(project.state("a"), "running");
    project.release("working");
    project.wait_for("a", "complete");
    assert_eq!(project.played("a"), "planner implementer tester reviewer");
}

#[test]
fn setup_and_copy_prepare_the_worktree_and_stay_out_of_the_branch() {
    let project = Project::new();
    project.write(".gitignore", ".env\n").commit("Ignore", &[".gitignore"]);
    project.config(json!({ "copy": [".env"], "setup": ["cp .env built"], "tests": { "commands": ["grep -q secret built", "date > dropping"] } }));
    project.write(".env", "secret\n").spec("a", "Do it.").ok(&["run"]);
    assert_eq!(project.git(&["ls-tree", "--name-only", "superloop/a"]), ".gitignore\nREADME.md\na.txt");
    assert_eq!(project.turns("a", "tests").len(), 1);
}

#[test]
fn the_promise_completes_and_with_no_test_command_that_is_unverified() {
    let project = Project::new();
    project
        .config(json!({ "tests": { "commands": [] } }))
        .roles("reviewer() { printf 'Good.\\n<promise>SUPERLOOP_COMPLETE</promise>\\n'; }");
    project.spec("a", "Do it.").ok(&["run"]);
    assert_eq!(project.state("a"), "complete/unverified");
}

#[test]
fn a_replaced_prompt_still_gets_the_contract() {
    let project = Project::new();
    project
        .write(".superloop/roles/reviewer.md", "Review {{ loop_id }} sternly.")
        .write(".superloop/roles/planner.md", "Use ${{ secrets.KEY }}.");
    project.spec("a", "Do {{ 6 * 7 }}.").ok(&["run"]);
    let prompt = &project.prompts("a", "reviewer")[0];
    assert_has(prompt, "Review a sternly.");
    assert_has(prompt, "verdict.json");
    assert_has(&project.prompts("a", "planner")[0], "Use ${{ secrets.KEY }}.");
}

#[test]
fn one_daemon_runs_and_run_follows_it() {
    let project = Project::new();
    let _daemon = project.daemon();
    assert_has(&project.fails(&["daemon"]), "already running");
    std::fs::create_dir(project.root.join("sub")).unwrap();
    let output = project
        .spec("a", "Do it.")
        .program(crate::support::BINARY)
        .args(["run", "--loop", "a"])
        .current_dir(project.root.join("sub"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", printed(&output));
    assert_has(&printed(&output), "a: complete");
    assert_eq!(project.played("a"), "planner implementer tester reviewer");
}

#[test]
fn a_committed_spec_is_parked_until_it_is_started() {
    let project = Project::new();
    project.spec("a", "Do it.").commit("Add a spec", &[".superloop/specs"]);
    let _daemon = project.daemon();
    project.wait_for("a", "paused");
    assert_eq!(project.played("a"), "");
    project.ok(&["start", "a"]);
    project.wait_for("a", "complete");
}

#[test]
fn the_log_can_be_json() {
    let project = Project::new();
    let output = project.spec("a", "Do it.").superloop(&["run", "--log-format", "json"]);
    let lines: Vec<serde_json::Value> = String::from_utf8_lossy(&output.stderr)
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(lines.iter().any(|line| line["event"] == "role_start" && line["loop_id"] == "a"));
}

#[test]
fn what_is_missing_is_said_plainly_before_any_turn() {
    type Breakage = fn(&Project);
    let cases: [(Breakage, &str); 4] = [
        (|project| std::fs::remove_dir_all(project.root.join(".git")).unwrap(), "git init"),
        (|project| drop(project.git(&["update-ref", "-d", "HEAD"])), "commit"),
        (
            |project| {
                crate::support::write(&project.home.join(".gitconfig"), "[user]\nuseConfigOnly = true\n")
            },
            "user.email",
        ),
        (|project| std::fs::remove_file(project.agent()).unwrap(), "agent.sh"),
    ];
    for (breakage, words) in cases {
        let project = Project::new();
        breakage(project.spec("a", "Do it."));
        assert_has(&project.fails(&["run"]), words);
        assert_eq!(
            (project.played("a").as_str(), project.read(".superloop/specs/a.md").as_str()),
            ("", "Do it.")
        );
    }
}

fn a_real_cli_finishes_a_loop(cli: &str) {
    let mut project = Project::bare();
    let script = project.stage.join("through-cli.sh");
    // A CLI's own sandbox may keep the agent from writing its record of calls.
    write_program(
        &script,
        &format!(
            "#!/bin/sh\nSTAGE=$SUPERLOOP_DESK/stage; export STAGE\nmkdir \"$STAGE\"; : > \"$STAGE/roles.sh\"\nexec '{}'\n",
            project.agent().display()
        ),
    );
    let model = Model::running(&script.to_string_lossy());
    project.env = model.env(cli, &project.home);
    let _daemon = project.daemon();
    project.spec("a", "Write a.txt.\n\n## Test Commands\n\n```sh\ngrep -qx ok a.txt\n```\n");
    project.wait_for("a", "complete");
    assert_eq!(project.git(&["show", "superloop/a:a.txt"]), "ok");
    assert!(project.status("a")["spend"]["output_tokens"].as_u64() > Some(0));
    assert!(model.requests().len() >= 8);
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn claude_code_takes_a_dropped_spec_to_a_branch() {
    a_real_cli_finishes_a_loop("claude");
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn codex_takes_a_dropped_spec_to_a_branch() {
    a_real_cli_finishes_a_loop("codex");
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn gemini_takes_a_dropped_spec_to_a_branch() {
    a_real_cli_finishes_a_loop("gemini");
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn opencode_takes_a_dropped_spec_to_a_branch() {
    a_real_cli_finishes_a_loop("opencode");
}

#[test]
fn ignored_files_that_may_be_work_are_shown_to_the_reviewer_and_outlive_the_worktree() {
    let project = Project::new();
    project.write(".gitignore", "lib/\nnode_modules/\n.env\nlocal.yml\n").commit("Ignore", &[".gitignore"]);
    project.write("local.yml", "secret").config(json!({ "copy": "local.yml" }));
    let files = "mkdir -p lib/__pycache__ node_modules; touch lib/util.py lib/__pycache__/a node_modules/b .env; ln -s util.py lib/link; head -c 2000000 /dev/zero > lib/big";
    project.roles(&format!("implementer() {{ work; tick; {files}; }}")).spec("a", "Do it.");
    assert_has(&crate::support::printed(&project.superloop(&["run"])), "are not saved: lib/big");

    assert_has(&project.prompts("a", "reviewer")[0], "not done:\n\n```\nlib\n```");
    let saved = project.events("a", "work_saved")[0]["data"]["ref"].as_str().unwrap().to_owned();
    assert_eq!(project.git(&["diff", "--name-only", "superloop/a", &saved]), "lib/link\nlib/util.py");
}
