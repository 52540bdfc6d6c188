//! Agents, set-up and gates all know where the project's own server is.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::Project;

const TELL: &str = "echo $SUPERLOOP_DEV_PORT $SUPERLOOP_DEV_BASE_URL $SUPERLOOP_VERIFY_BASE_URL >> \"$STAGE/told-$SUPERLOOP_LOOP\"";

fn project() -> Project {
    let project = Project::new();
    project.config(json!({ "setup": [TELL], "tests": { "commands": [TELL] }, "approval": true }));
    project.roles(&format!("{TELL}\nimplementer() {{ tick; echo more >> work.txt; }}")).spec("a", "Do it.");
    project
}

/// What `times` processes of the loop were told, which must be the same for all.
fn told(project: &Project, id: &str, times: usize) -> String {
    let told = std::fs::read_to_string(project.stage.join(format!("told-{id}"))).unwrap();
    assert_eq!((told.lines().count(), told.lines().collect::<BTreeSet<_>>().len()), (times, 1), "{told}");
    told.lines().next().unwrap().to_owned()
}

#[test]
fn each_worktree_keeps_a_port_of_its_own_across_restarts() {
    let project = project();
    project.spec("b", "Do it.").ok(&["run"]);
    project.ok(&["reject", "a", "again"]);
    project.ok(&["run"]);
    let (a, b) = (told(&project, "a", 11), told(&project, "b", 6));
    let port: u16 = a.split(' ').next().unwrap().parse().unwrap();
    assert_eq!(a, format!("{port} http://127.0.0.1:{port} http://127.0.0.1:{port}"));
    assert_ne!(a, b);
}

#[test]
fn what_the_user_has_set_stands_and_the_rest_follows_from_it() {
    for (name, value, expected) in [
        ("SUPERLOOP_DEV_PORT", "4000", "4000 http://127.0.0.1:4000 http://127.0.0.1:4000"),
        ("SUPERLOOP_DEV_BASE_URL", "http://localhost:81/x", "81 http://localhost:81/x http://localhost:81/x"),
    ] {
        let mut project = project();
        project.env.push((name.into(), value.into()));
        project.ok(&["run"]);
        assert_eq!(told(&project, "a", 6), expected);
    }
}
