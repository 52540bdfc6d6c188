//! Loops that rest, or are gone, cost the daemon nothing.

use std::fs;

use crate::support::Project;

#[cfg(target_os = "linux")]
#[test]
fn a_loop_that_is_removed_leaves_no_watch() {
    let project = Project::new();
    project.spec("stays", "Do it.").spec("goes", "---\ndraft: true\n---\nDo it.");
    let daemon = project.daemon();
    let watches = || -> usize {
        let descriptors = fs::read_dir(format!("/proc/{}/fdinfo", daemon.0.id())).unwrap().flatten();
        descriptors
            .map(|it| fs::read_to_string(it.path()).unwrap_or_default().matches("inotify wd:").count())
            .sum()
    };
    project.wait_for("stays", "complete");
    // Four that all loops share, and three for each.
    project.wait("both loops to be watched", || watches() == 10);

    fs::remove_file(project.root.join(".superloop/specs/goes.md")).unwrap();
    project.wait("its watches to go", || watches() == 7);
}

#[test]
fn a_rescan_finds_an_edit_that_sent_no_event() {
    let project = Project::new();
    project.write("superloop.toml", "settle_ms = 20\nrescan_seconds = 1\n").spec("a", "Do it.");
    let _daemon = project.daemon();
    project.wait_for("a", "complete");
    let link = project.stage.join("tasks.md");
    fs::hard_link(project.root.join(".superloop/loops/a/tasks/PHASE_1.MD"), &link).unwrap();
    fs::write(&link, fs::read_to_string(&link).unwrap().replace("[x]", "[ ]")).unwrap();
    project.wait("another iteration", || project.turns("a", "implementer").len() == 2);
}

#[test]
fn a_loop_whose_folder_is_deleted_piece_by_piece_is_parked_and_not_run_again() {
    let project = Project::new();
    let _daemon = project.spec("a", "Do it.").daemon();
    project.wait_for("a", "complete");
    let (calls, folder) = (project.calls().len(), project.root.join(".superloop/loops/a"));
    for name in ["turns", "inbox", "tasks"] {
        fs::remove_dir_all(folder.join(name)).unwrap();
    }
    project.wait_for("a", "paused");
    assert_eq!(project.calls().len(), calls);
}

#[cfg(target_os = "linux")]
#[test]
fn a_daemon_at_rest_has_no_child() {
    let project = Project::new();
    let daemon = project.spec("a", "Do it.").daemon();
    project.wait_for("a", "complete");
    let is_child = |status: String| status.contains(&format!("\nPPid:\t{}\n", daemon.0.id()));
    project.wait("its last child to go", || {
        let processes = fs::read_dir("/proc").unwrap().flatten();
        !processes.filter_map(|it| fs::read_to_string(it.path().join("status")).ok()).any(is_child)
    });
}
