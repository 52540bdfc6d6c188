//! What all loops share: a runner's login, and the daily budget.

use super::*;

const LOGGED_OUT: &str = r#"planner() { [ -e "$STAGE/go-login" ] || { echo 'Not logged in · Please run /login'; exit 1; }; plan; }"#;

#[test]
fn a_lapsed_login_costs_one_call_and_one_notice_and_one_start_releases_every_loop() {
    let project = project("slots = 1");
    let daemon = project.roles(LOGGED_OUT).spec("a", "Do it.").spec("b", "Do it.").daemon();
    let all_wait = |ids: &[&str]| ids.iter().for_each(|id| reaches(&project, id, "waiting/login"));
    all_wait(&["a", "b"]);
    stops_and_leaves_nothing(&project, daemon);
    let daemon = project.spec("c", "Do it.").daemon();
    all_wait(&["a", "b", "c"]);
    assert_eq!((project.calls().len(), told(&project).len()), (1, 1));

    // Too early, which costs one more of each.
    project.ok(&["start", "b"]);
    soon(&project, "a second notice", || told(&project).len() == 2);
    all_wait(&["a", "b", "c"]);
    assert_eq!(project.calls().len(), 2);

    project.release("login");
    project.ok(&["start", "c"]);
    ["a", "b", "c"].iter().for_each(|id| reaches(&project, id, "complete"));
    stops_and_leaves_nothing(&project, daemon);
    assert_eq!(told(&project).len(), 2);
}

/// Each call costs a dollar, of a daily two.
fn costly() -> Project {
    let project = project("daily_budget.usd = 2");
    project.roles(r#"echo '{"cost_usd": 1}' > "$DESK/usage.json""#).spec("a", "Do it.");
    project
}

#[test]
fn a_date_that_goes_back_frees_no_budget() {
    let mut project = costly();
    // These two never share a date.
    for zone in ["Pacific/Kiritimati", "Etc/GMT+12"] {
        project.env = vec![("TZ".into(), zone.into())];
        project.superloop(&["run"]);
        assert_eq!((project.state("a").as_str(), project.calls().len()), ("stopped/budget", 2), "{zone}");
    }
}

#[test]
fn limits_of_format_1_from_a_later_date_still_count_and_so_does_new_spending() {
    let project = costly();
    let spent = json!({ "cost_usd": 1.0, "turns": 1, "unpriced_turns": 0, "awake_ms": 1 });
    let limits = json!({ "version": 1, "runners": {}, "day": "2999-01-01", "spent": { "gone": spent } });
    project.write(".superloop/daemon/limits.json", &limits.to_string()).superloop(&["run"]);
    assert_eq!((project.state("a").as_str(), project.calls().len()), ("stopped/budget", 1));
}
