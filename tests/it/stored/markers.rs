//! A file that is meant to steer a loop is obeyed, or draws a warning.

use serde_json::json;

use crate::support::{Project, assert_has, printed, write};

const LOOP: &str = ".superloop/loops/a";

#[test]
fn a_marker_is_read_and_removed_in_any_letter_case() {
    let project = Project::new();
    project.spec("a", "---\ndraft: true\n---\nDo it.").write(&format!("{LOOP}/PAUSE"), "until Monday\n");
    assert_eq!(project.state("a"), "paused");
    assert_has(&project.ok(&["why", "a"]), "until Monday");
    project.write(&format!("{LOOP}/Cancel"), "").write(&format!("{LOOP}/Pause"), "");
    assert_eq!(project.state("a"), "stopped/cancelled");

    project.ok(&["resume", "a"]);
    let _daemon = project.write(&format!("{LOOP}/START"), "").daemon();
    project.wait_for("a", "complete");
    project.write(&format!("{LOOP}/Merge"), "");
    project.wait("the merge", || project.exists("a.txt"));
    for name in ["PAUSE", "Pause", "Cancel", "START", "Merge"] {
        assert!(!project.exists(&format!("{LOOP}/{name}")), "{name}");
    }
}

#[test]
fn a_near_miss_draws_a_warning_and_the_loops_own_files_draw_none() {
    let project = Project::new();
    project.spec("a", "Do it.").ok(&["run"]);
    project.write(&format!("{LOOP}/verdict.json~"), "").write(&format!("{LOOP}/.pause.swp"), "");
    assert_eq!(project.status("a")["problems"], json!([]));
    for (name, meant) in [
        ("pause.txt", "pause"),
        ("cancle", "cancel"),
        ("Verdict.json.txt", "verdict.json"),
        ("inbox.md", "inbox"),
    ] {
        let why = project.write(&format!("{LOOP}/{name}"), "").ok(&["why", "a"]);
        assert_has(&why, &format!("`{name}` is not read"));
        assert_has(&why, &format!("name it `{meant}`"));
    }
}

#[test]
fn a_lone_debate_leaves_the_persons_own_files_alone() {
    let project = Project::new();
    let agent = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/debate/agent.sh");
    project.roles(&format!("debater() {{ sh '{agent}'; }}\njudge() {{ sh '{agent}'; }}"));
    let (folder, names) = (project.root.join("talk"), ["problem.md", "MERGE", "Start", "pause.txt"]);
    names.iter().for_each(|name| write(&folder.join(name), "Mine.\n"));
    write(&folder.join("debate-config.json"), r#"{"agents": [{"id": "arch"}, {"id": "sec"}]}"#);
    let output = project.superloop(&["debate", "talk"]);
    assert!(output.status.success() && !printed(&output).contains("not read"), "{}", printed(&output));
    assert!(names.iter().all(|name| folder.join(name).exists()));
}
