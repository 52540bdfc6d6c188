//! A weekend's troubles: limits, hangs, spend, and many loops.

use rustix::process::{Pid, Signal, test_kill_process};
use serde_json::json;

use crate::support::{Project, assert_has};

fn is_running(pid: i32) -> bool {
    // A process that nobody has reaped yet is over all the same.
    let is_zombie =
        std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    test_kill_process(Pid::from_raw(pid).unwrap()).is_ok() && !is_zombie
}

fn noted_pid(project: &Project) -> i32 {
    std::fs::read_to_string(project.stage.join("pid")).unwrap().trim().parse().unwrap()
}

#[test]
fn an_agent_that_changes_nothing_is_stuck_with_a_report_until_an_edit() {
    let project = Project::new();
    assert_has(&project.roles("implementer() { :; }").spec("a", "Do it.").fails(&["run"]), "stuck");
    project.fails(&["run"]);
    assert_eq!((project.turns("a", "implementer").len(), project.events("a", "loop_stop").len()), (3, 1));
    assert_has(&project.read(".superloop/loops/a/stuck-report.md"), "2 open tasks");
    project.roles("").spec("a", "Do it properly.").ok(&["run"]);
}

#[test]
fn the_same_words_over_a_different_diff_are_progress() {
    let project = Project::new();
    project.roles("implementer() { echo more >> log.txt; echo Done.; [ $SUPERLOOP_ITERATION -lt 5 ] || { work; tick; }; }");
    project.spec("a", "Do it.").ok(&["run"]);
    assert_eq!(project.status("a")["iteration"], 5);
}

#[test]
fn a_budget_holds_across_a_restart() {
    let project = Project::new();
    project.config(json!({ "budget": { "usd": 1 } })).spec("a", "Do it.");
    project.roles(r#"echo '{"cost_usd": 0.6, "input_tokens": 5, "output_tokens": 2}' > "$DESK/usage.json"; implementer() { hold working; }"#);
    let daemon = project.daemon();
    project.wait_at("working");
    daemon.end_with(Signal::KILL);
    project.release("working");
    project.fails(&["run"]);
    assert_eq!(
        (project.state("a").as_str(), project.played("a").as_str()),
        ("stopped/budget", "planner implementer")
    );
    assert_eq!(project.status("a")["cost_usd"], 1.2);
}

#[test]
fn the_daily_budget_counts_every_loop_even_a_deleted_one() {
    let project = Project::new();
    project
        .write("superloop.toml", "settle_ms = 20\n[daily_budget]\nusd = 4\n")
        .roles(r#"echo '{"cost_usd": 1}' > "$DESK/usage.json""#);
    project.spec("a", "Do it.").ok(&["run"]);
    std::fs::remove_file(project.root.join(".superloop/specs/a.md")).unwrap();
    project.ok(&["clean", "a"]);
    assert_has(&project.spec("b", "Do it.").fails(&["run"]), "daily budget");
    assert_eq!(project.played("b"), "");
}

#[test]
fn a_daemon_that_leaves_has_saved_what_was_spent() {
    let project = Project::new();
    project.roles(r#"echo '{"cost_usd": 5}' > "$DESK/usage.json"; implementer() { hold working; }"#);
    let daemon = project.spec("a", "Do it.").daemon();
    project.wait_at("working");
    daemon.end_with(Signal::USR1);
    assert_has(&project.read(".superloop/daemon/limits.json"), "\"cost_usd\": 5.0");
}

#[test]
fn a_dollar_budget_on_a_runner_that_reports_no_cost_draws_a_warning() {
    let project = Project::new();
    assert_has(
        &project.config(json!({ "budget": { "usd": 1 } })).spec("a", "Do it.").fails(&["run", "--loop", "b"]),
        "no loop",
    );
    let output = project.superloop(&["run"]);
    assert_has(&crate::support::printed(&output), "reports no cost");
    assert_eq!(project.status("a")["cost_usd"], json!(null));
}

#[test]
fn a_usage_limit_holds_every_loop_on_the_runner_across_a_restart() {
    let project = Project::new();
    project
        .roles("reviewer() { echo \"You've hit your limit · resets 8pm (Australia/Sydney)\"; }")
        .spec("a", "Do it.");
    let daemon = project.daemon();
    project.wait_for("a", "waiting/usage_limit");
    daemon.end_with(Signal::KILL);
    std::fs::remove_dir_all(project.root.join(".superloop/daemon")).unwrap();
    let _daemon = project.spec("b", "Do it.").daemon();
    project.wait_for("b", "waiting/usage_limit");
    assert_eq!((project.played("b").as_str(), &project.status("a")["iteration"]), ("", &json!(1)));
    assert!(!project.exists(".superloop/loops/a/verdict.json"));
}

#[test]
fn work_resumes_at_the_reset_or_goes_to_the_fallback() {
    let project = Project::new();
    let limit =
        |seconds: u32| format!("echo \"Claude AI usage limit reached|$(($(date +%s) + {seconds}))\"; exit 1");
    project
        .roles(&format!("planner() {{ once limited && {{ {}; }}; plan; }}", limit(2)))
        .spec("a", "Do it.")
        .ok(&["run"]);
    assert_eq!(project.events("a", "usage_limit_blocked").len(), 1);

    let runners = json!({ "first": { "command": ["sh", "-c", limit(9000)], "fallback": "spare" }, "spare": { "command": [project.agent()] } });
    project.write(
        ".superloop/config.json",
        &json!({ "runners": runners, "defaults": { "runner": "first" } }).to_string(),
    );
    project.spec("b", "Do it.").ok(&["run"]);
    project.spec("c", "Do it.").ok(&["run"]);
    let on_first = |id| {
        project.events(id, "role_start").iter().filter(|event| event["data"]["runner"] == "first").count()
    };
    assert_eq!((on_first("b"), on_first("c")), (1, 0));
}

#[test]
fn api_errors_use_up_no_iteration() {
    let project = Project::new();
    project
        .roles("implementer() { echo 'API Error: 529 Overloaded'; exit 1; }")
        .spec("a", "Do it.")
        .fails(&["run"]);
    assert_eq!(
        (project.state("a").as_str(), &project.status("a")["iteration"]),
        ("stopped/runner_failed", &json!(1))
    );
    project.roles("").ok(&["start", "a"]);
    project.ok(&["run"]);
    assert_eq!(project.status("a")["iteration"], 1);
}

#[test]
fn a_hang_is_a_time_out_whatever_it_printed_and_its_work_is_kept() {
    for timeouts in [json!({ "implementer": 2 }), json!({ "inactivity": 2 })] {
        let project = Project::new();
        project.config(json!({ "timeouts": timeouts })).spec("a", "Do it.");
        project.roles("implementer() { once hang || return 0; work; tick; echo \"You've hit your usage limit.\"; sleep 999 & echo $! > \"$STAGE/pid\"; wait; }");
        project.ok(&["run"]);
        assert_eq!(
            (project.events("a", "role_timeout").len(), project.events("a", "usage_limit_blocked").len()),
            (1, 0)
        );
        assert_has(&project.prompts("a", "implementer")[1], "interrupted");
        assert!(!is_running(noted_pid(&project)));
    }
}

#[test]
fn a_gate_that_hangs_is_red() {
    let project = Project::new();
    project.config(
        json!({ "max_iterations": 1, "timeouts": { "gates": 1 }, "tests": { "commands": ["sleep 999"] } }),
    );
    assert_has(&project.spec("a", "Do it.").fails(&["run"]), "tests: timed out");
}

#[test]
fn a_leftover_server_holds_nothing_up_and_is_gone() {
    let project = Project::new();
    project
        .roles("implementer() { work; tick; nohup sleep 999 & echo $! > \"$STAGE/pid\"; }")
        .spec("a", "Do it.")
        .ok(&["run"]);
    assert!(!is_running(noted_pid(&project)));
}

#[test]
fn cancel_ends_an_agent_that_ignores_term() {
    let project = Project::new();
    let _daemon = project.roles("implementer() { trap '' TERM; hold working; }").spec("a", "Do it.").daemon();
    project.wait_at("working");
    project.ok(&["cancel"]);
    project.wait_for("a", "stopped/cancelled");
    assert!(project.calls().iter().all(|call| !is_running(call.pid)));
}

#[test]
fn a_failed_setup_spawns_no_agent() {
    let project = Project::new();
    assert_has(
        &project.config(json!({ "setup": ["echo no registry; exit 3"] })).spec("a", "Do it.").fails(&["run"]),
        "no registry",
    );
    assert_eq!((project.state("a").as_str(), project.played("a").as_str()), ("stopped/setup_failed", ""));
    project.config(json!({ "setup": ["true"] })).ok(&["run"]);
}

#[test]
fn a_large_prompt_arrives_whole() {
    let project = Project::new();
    project.roles("planner() { plan; cat > \"$STAGE/prompt\"; }").spec("a", "Do it.");
    project
        .write(".superloop/loops/a/inbox/big.md", &format!("{} the end", "größe ".repeat(50_000)))
        .ok(&["run"]);
    let received = std::fs::read_to_string(project.stage.join("prompt")).unwrap();
    assert!(
        received.len() > 300_000
            && received == project.prompts("a", "planner")[0]
            && received.contains("the end")
    );
}

#[test]
fn slots_bound_the_agents_and_priority_goes_first() {
    let project = Project::new();
    project.roles("planner() { plan; hold \"$SUPERLOOP_LOOP\"; }");
    for (id, priority) in [("a", 0), ("b", 5), ("c", 9)] {
        project.spec(id, &format!("---\npriority: {priority}\n---\nDo it."));
    }
    let _daemon = project.daemon();
    ["b", "c"].into_iter().for_each(|id| project.wait_at(id));
    project.wait("a to wait for a slot", || {
        project.status("a")["hint"].as_str().is_some_and(|hint| hint.contains("free slot"))
    });
    assert_eq!((project.state("a").as_str(), project.played("a").as_str()), ("queued/slot", ""));
    ["a", "b", "c"].into_iter().for_each(|id| project.release(id));
    ["a", "b", "c"].into_iter().for_each(|id| project.wait_for(id, "complete"));
}

#[test]
fn test_suites_and_loops_in_the_checkout_take_turns() {
    let project = Project::new();
    project.config(json!({ "max_iterations": 1, "tests": { "commands": ["mkdir \"$STAGE/port\" && git log >/dev/null && sleep 0.2 && rmdir \"$STAGE/port\""] } }));
    project.spec("a", "Do it.").spec("b", "Do it.");
    for id in ["c", "d"] {
        project.spec(id, "---\nworkspace: in_place\n---\nDo it.");
    }
    project.ok(&["run"]);
    let in_place: String =
        project.calls().into_iter().map(|call| call.id).filter(|id| id == "c" || id == "d").collect();
    assert!(["ccccdddd", "ddddcccc"].contains(&in_place.as_str()), "{in_place}");
}

#[test]
fn a_dependant_starts_on_its_dependencies_code_and_a_cycle_is_reported() {
    let project = Project::new();
    project.spec("a", "Do it.").spec("b", "Do it.").spec("c", "---\nafter: [a, b]\n---\nDo it.");
    project.spec("x", "---\nafter: y\n---\nDo it.").spec("y", "---\nafter: x\n---\nDo it.");
    assert_has(&project.fails(&["run"]), "x -> y -> x");
    assert_eq!(project.git(&["ls-tree", "--name-only", "superloop/c"]), "README.md\na.txt\nb.txt\nc.txt");
    assert_eq!(project.ok(&["diff", "c", "--stat"]).matches(".txt").count(), 1);
}

#[test]
fn a_loop_whose_folder_is_gone_is_parked_and_a_deleted_worktree_is_made_again() {
    let project = Project::new();
    project.roles("tester() { once held && hold testing; :; }").spec("a", "Do it.");
    let _daemon = project.daemon();
    project.wait_at("testing");
    project.ok(&["pause", "a", "--now"]);
    project.wait_for("a", "paused");
    std::fs::remove_dir_all(project.status("a")["workspace"].as_str().unwrap()).unwrap();
    project.ok(&["resume", "a"]);
    project.wait_for("a", "complete");
    assert_eq!(project.played("a"), "planner implementer tester tester reviewer");

    std::fs::rename(project.root.join(".superloop/loops/a"), project.stage.join("gone")).unwrap();
    project.wait_for("a", "paused");
    assert_has(&project.read(".superloop/loops/a/pause"), "branch exists");
}

#[test]
fn superloop_log_chooses_the_lines_and_shows_their_loop_and_turn() {
    let mut project = Project::new();
    project.env.push(("SUPERLOOP_LOG".into(), "superloop=debug".into()));
    let said = crate::support::printed(&project.spec("a", "Do it.").superloop(&["run"]));
    assert_has(&said, r#"loop{id="a"}: superloop::daemon::reconciler: decided"#);
    assert_has(&said, r#"loop{id="a"}:turn{name="0002-implementer"}: superloop::git::call"#);
}
