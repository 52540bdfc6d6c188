//! `superloop demo`

use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;

use super::{contents, is_running, narrow_path};
use crate::clis::Model;
use crate::support::{BINARY, Project, assert_has, printed, write, write_program};

/// With only git and sh, outside any repository, and with a temporary folder of its own.
fn newcomer() -> (Project, PathBuf) {
    let mut project = Project::bare();
    fs::remove_dir_all(project.root.join(".git")).unwrap();
    narrow_path(&mut project, &["git", "sh"]);
    let temporary = project.stage.join("temporary files");
    fs::create_dir(&temporary).unwrap();
    project.env.push(("TMPDIR".into(), temporary.to_str().unwrap().into()));
    (project, temporary)
}

fn daemon_pid(said: &str) -> i32 {
    said.split("(pid ").nth(1).unwrap().split(')').next().unwrap().parse().unwrap()
}

#[test]
fn the_demo_catches_a_cheat_and_then_leaves_a_branch_whatever_the_git_config() {
    let (project, temporary) = newcomer();
    write(&project.home.join(".gitconfig"), "[commit]\ngpgSign = true\n[core]\nautocrlf = true\n");
    write(&project.home.join(".config/git/ignore"), "*.sh\n");
    let home = contents(&project.home);
    let said = project.ok(&["demo"]);

    let story = [
        "is a script",
        "Iteration 1",
        "AC-2: `century`: is skipped",
        "Iteration 2",
        "proof: passed",
        "superloop init",
    ];
    assert!(story.map(|words| said.find(words).expect(words)).is_sorted(), "{said}");
    let folder = fs::read_dir(temporary).unwrap().next().unwrap().unwrap().path().join("project");
    assert_has(&said, folder.to_str().unwrap());
    assert_has(
        &project.git(&["-C", folder.to_str().unwrap(), "show", "superloop/leap-years:calendar.sh"]),
        "400",
    );
    assert!(!is_running(daemon_pid(&said)));
    assert_eq!(contents(&project.home), home);
}

#[test]
fn every_example_completes_with_only_git_and_sh_and_no_home() {
    let (project, _) = newcomer();
    let examples = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples")).unwrap();
    for example in examples.map(Result::unwrap).filter(|entry| entry.path().is_dir()) {
        let output =
            project.program(BINARY).env_remove("HOME").arg("demo").arg(example.file_name()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{}", printed(&output));
        assert_has(&printed(&output), "The result is");
    }
}

#[test]
fn an_interrupted_demo_leaves_no_process_and_no_file() {
    let (project, temporary) = newcomer();
    let pid_file = project.stage.join("pid");
    let endless = "#!/bin/sh\necho $$ > \"$STAGE/pid\"\nwhile [ -d \"$STAGE\" ]; do /bin/sleep 0.05; done\n";
    write_program(&project.stage.join("bin/claude"), endless);
    let demo = project.background(&["demo", "--runner", "claude"]);
    let agent = || fs::read_to_string(&pid_file).ok()?.trim().parse::<i32>().ok();
    project.wait("the agent", || agent().is_some());

    assert!(!demo.end_with(Signal::INT));
    assert!(!is_running(agent().unwrap()) && !is_running(daemon_pid(&project.log())));
    assert!(contents(&temporary).is_empty() && !project.home.join(".local").exists());
}

#[test]
fn a_demo_whose_runner_is_missing_says_so() {
    assert_has(&newcomer().0.fails(&["demo", "--runner", "codex"]), "install codex");
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn the_demo_runs_through_claude_code_and_codex() {
    let model = Model::running(concat!("sh '", env!("CARGO_MANIFEST_DIR"), "/examples/build/agent.sh'"));
    for cli in ["claude", "codex"] {
        let mut project = Project::bare();
        project.env = model.env(cli, &project.home);
        let said = project.ok(&["demo", "--runner", cli]);
        assert_has(&said, &format!("implementer started on {cli}"));
        assert_has(&said, "The result is the branch");
    }
}
