//! Whatever an agent makes of its desk, the turn's folder keeps a safe version of it.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::support::Project;

#[test]
fn a_kept_desk_holds_only_plain_files_of_its_own() {
    for mischief in [
        ":",
        r#"ln "$DESK/plan.md" "$STAGE/second-name""#,
        r#"ln -s "$STAGE" "$DESK/link"; mkfifo "$DESK/pipe""#,
        r#"mkdir -p "$DESK/a/b/c/d/e"; echo deep > "$DESK/a/b/c/d/e/file""#,
        r#"mkdir "$DESK/report.md"; echo inside > "$DESK/report.md/file""#,
    ] {
        let project = Project::new();
        project.roles(&format!("planner() {{ plan; {mischief}; }}")).spec("a", "Do it.").ok(&["run"]);
        assert_eq!(project.state("a"), "complete", "{mischief}");
        let kept = project.root.join(".superloop/loops/a/turns/0001-planner/desk");
        assert_eq!(fs::read_to_string(kept.join("plan.md")).unwrap(), "# Plan\n", "{mischief}");
        assert_eq!(kept.join("plan.md").metadata().unwrap().nlink(), 1, "{mischief}");
        assert!(kept.join("report.md").is_file(), "{mischief}");
        for left_out in ["link", "pipe", "a/b/c/d/e/file"] {
            assert!(kept.join(left_out).symlink_metadata().is_err(), "{mischief}");
        }
    }
}

#[test]
fn no_desk_is_left_for_the_tests_to_find() {
    let project = Project::new();
    let spec = "---\ntests: {commands: ['test ! -e .superloop-desk']}\nmax_iterations: 1\n---\nDo it.";
    project.spec("a", spec).ok(&["run"]);
    assert_eq!(project.state("a"), "complete");
}
