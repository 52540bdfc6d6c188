//! The repository is renamed, copied or removed, or loses `.superloop`.

use std::path::PathBuf;

use super::*;

/// A loop whose first implementer is in the middle of its turn.
fn at_work(workspace: &str) -> (Project, Daemon) {
    let project = project("");
    project.config(json!({ "workspace": workspace })).spec("a", "Do it.");
    let daemon = project.roles("implementer() { if once first; then hold work; fi; work; tick; }").daemon();
    project.wait_at("work");
    soon(&project, "the daemon to be idle", || project.events("a", "role_start").len() == 2);
    (project, daemon)
}

fn copy(project: &Project, name: &str) -> PathBuf {
    let copy = project.root.with_file_name(name);
    // The daemon's drafts can vanish under `cp`, which then fails and has copied the rest.
    project.program("cp").arg("-a").arg(&project.root).arg(&copy).output().unwrap();
    copy
}

#[test]
fn a_renamed_repository_is_not_made_again_and_its_loop_goes_on() {
    let (mut project, mut daemon) = at_work("worktree");
    let (old, new) = (project.root.clone(), project.root.with_file_name("renamed"));
    fs::rename(&old, &new).unwrap();
    project.root = new;
    exits(&project, &mut daemon);
    assert_has(&told(&project)[0]["hint"].to_string(), "renamed");

    // A copy of it is still a copy, though the path in its records leads nowhere.
    let copy = copy(&project, "copy");
    project.ok(&["run", "--repo", copy.to_str().unwrap()]);
    project.release("work");
    project.ok(&["run"]);
    assert_eq!(project.turns("a", "implementer").len(), 1);
    assert_eq!(project.git(&["show", "superloop/a:a.txt"]), "ok");
    assert_eq!((old.exists(), told(&project).len()), (false, 1));
}

#[test]
fn a_removed_repository_is_told_of_and_not_made_again() {
    let (project, mut daemon) = at_work("worktree");
    soon(&project, "the removal", || fs::remove_dir_all(&project.root).is_ok());
    exits(&project, &mut daemon);
    soon(&project, "every process to end", || processes(&project) == 0);
    assert!(!project.root.exists());
    assert_has(&json!(told(&project)).to_string(), "moved or removed");
}

fn a_copy_leaves_the_original_alone(workspace: &str) {
    let (project, daemon) = at_work(workspace);
    let files = PathBuf::from(project.status("a")["workspace"].as_str().unwrap());
    let copy = copy(&project, "copy");
    let in_copy = |words: &[&str]| project.ok(&[words, &["--repo", copy.to_str().unwrap()]].concat());
    assert_has(&in_copy(&["stop"]), "No daemon is running");
    in_copy(&["run"]);
    if workspace == "worktree" {
        in_copy(&["merge", "a"]);
        in_copy(&["run"]);
    }
    in_copy(&["clean"]);
    assert!(copy.join("a.txt").exists());
    assert!(files.join("README.md").exists() && !files.join("a.txt").exists());

    project.release("work");
    reaches(&project, "a", "complete");
    assert_eq!(project.turns("a", "implementer").len(), 1);
    stops_and_leaves_nothing(&project, daemon);
}

#[test]
fn a_copy_leaves_the_originals_worktree_daemon_and_turn_alone() {
    a_copy_leaves_the_original_alone("worktree");
}

#[test]
fn a_copy_leaves_the_originals_checkout_alone() {
    a_copy_leaves_the_original_alone("in_place");
}

#[test]
fn a_copy_made_at_rest_cleans_no_worktree_of_the_original() {
    let project = project("");
    project.config(json!({ "approval": true })).spec("a", "Do it.").ok(&["run"]);
    let files = PathBuf::from(project.status("a")["workspace"].as_str().unwrap());
    let copy = copy(&project, "copy");
    for words in [&["clean", "a"][..], &["approve", "a"], &["run"]] {
        project.ok(&[words, &["--repo", copy.to_str().unwrap()]].concat());
    }
    assert!(files.join("a.txt").exists());
    assert_eq!(
        (project.state("a").as_str(), project.played("a").as_str()),
        ("waiting/approval", ONE_ITERATION)
    );
}

#[test]
fn deleting_the_control_folder_is_told_once_and_shown() {
    let (project, daemon) = at_work("in_place");
    soon(&project, "the removal", || fs::remove_dir_all(project.root.join(".superloop")).is_ok());
    let notices =
        || told(&project).iter().filter(|it| it["hint"].to_string().contains("was deleted")).count();
    soon(&project, "a notice", || notices() == 1);
    assert!(!project.exists(".superloop"));
    stops_and_leaves_nothing(&project, daemon);

    let daemon = project.daemon();
    assert_has(&project.ok(&["status", "--table"]), "was deleted");
    project.spec("b", "---\ndraft: true\n---\nDo it.");
    assert_eq!(project.overview()["daemon"]["problems"], json!([]));
    soon(&project, "the new loop", || project.exists(".superloop/loops/b"));
    stops_and_leaves_nothing(&project, daemon);
    assert_eq!(notices(), 1);
}
