//! Turns on a throwaway Slurm cluster, whose nodes see neither the checkout nor the daemon's home.

use std::collections::BTreeSet;

use super::{exit_of, on_stage};
use crate::support::{BINARY, Project, printed};

/// Runs `script` beside a cluster. Every agent first notes its node, and fails if it sees the checkout.
fn run_on_cluster(ids: &[&str], roles: &str, script: &str) -> Project {
    let project = Project::new();
    let launcher =
        format!("command = ['srun', '--ntasks=1']\nprogram = {BINARY:?}\nheartbeat_timeout_seconds = 20");
    project.write("superloop.toml", &format!("slots = 4\ngate_slots = 2\n[launcher]\n{launcher}\n"));
    let readme = project.root.join("README.md");
    project
        .roles(&format!("[ -e {readme:?} ] && exit 1\necho $SLURMD_NODENAME >> \"$STAGE/nodes\"\n{roles}"));
    ids.iter().for_each(|id| _ = project.spec(id, "Do it."));
    let output = project
        .program(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/with-slurm.sh"))
        .env("NODES_LACK", std::env::join_paths([&project.root, &project.home]).unwrap())
        .args(["timeout", "300", "sh", "-c", script])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", printed(&output));
    for id in ids {
        assert_eq!(project.state(id), "complete");
        assert_eq!(project.git(&["show", &format!("superloop/{id}:{id}.txt")]), "ok");
    }
    project
}

#[test]
#[ignore = "needs root and Slurm"]
fn six_loops_finish_across_both_nodes() {
    let project = run_on_cluster(&["a", "b", "c", "d", "e", "f"], "", r#""$SUPERLOOP_BINARY" run"#);
    assert_eq!(on_stage(&project, "nodes").lines().collect::<BTreeSet<_>>(), ["n1", "n2"].into());
    for id in ["a", "b", "c", "d", "e", "f"] {
        let events = project.read(&format!(".superloop/loops/{id}/events.jsonl"));
        assert_eq!(project.played(id), "planner implementer tester reviewer", "{events}");
    }
}

#[test]
#[ignore = "needs root and Slurm"]
fn a_loop_survives_a_killed_node() {
    let roles = r#"implementer() { once first && { echo $SLURMD_NODENAME > "$STAGE/doomed"; echo x > half; hold node; }; work; tick; }"#;
    let script = r#"
        { until [ -e "$STAGE/at-node" ]; do sleep 0.1; done; kill -KILL "$(cat "$CLUSTER/$(cat "$STAGE/doomed").pid")"; } &
        "$SUPERLOOP_BINARY" run"#;
    let project = run_on_cluster(&["a"], roles, script);
    assert_eq!(project.played("a"), "planner implementer implementer tester reviewer");
    assert_eq!(exit_of(&project, "a", "implementer", 0)["end"], "lost");
    assert_ne!(on_stage(&project, "nodes").lines().last(), on_stage(&project, "doomed").lines().next());
    assert_eq!(project.git(&["ls-tree", "--name-only", "superloop/a"]), "README.md\na.txt");
}
