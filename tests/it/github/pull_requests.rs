//! Opening a pull request, and following up on it.

use serde_json::json;

use super::Hub;
use super::forge::COLLEAGUE;
use crate::support::{Daemon, assert_has};

const BRANCH: &str = "superloop/a";
/// Each turn adds a line, and resolves a conflict if there is one.
const BUSY: &str = r#"implementer() {
    if grep -qs '<<<<<<<' a.txt; then echo ok > a.txt; return; fi
    work; tick; echo "$SUPERLOOP_TURN" >> turns.txt
    if grep -q 'Slowly' "$PROMPT"; then hold round; fi
}"#;

/// The loop `a` has the pull request 1.
fn proposed(hub: &Hub) -> Daemon {
    hub.roles(BUSY).spec("a", "Do it.");
    let daemon = hub.daemon();
    hub.wait_for("a", "complete");
    daemon
}

fn comment(hub: &Hub, words: &str) {
    hub.forge().post("issues/1/comments", COLLEAGUE, json!({ "body": words }));
}

fn wait_for_replies(hub: &Hub, replies: usize) {
    hub.wait("a reply", || hub.forge().said("issues/1/comments", "superloop:reply").len() == replies);
}

#[test]
#[ignore = "needs gh and GitHub's OpenAPI description"]
fn a_fork_and_a_remote_base_work() {
    let hub = Hub::new();
    hub.sh(&format!(
        "git remote rename origin upstream; git init -q --bare {0}/fork.git
         git remote add origin https://github.com/me/app.git; git config url.{0}/fork.git.insteadOf https://github.com/me/app.git",
        hub.stage.display()
    ));
    hub.settle(json!({ "base": "upstream/main", "git": {} })).spec("a", "Do it.").ok(&["run"]);
    for _ in 0..2 {
        assert_has(&hub.ok(&["pr", "a"]), "/pull/1");
    }
    let pulls = hub.forge().pulls.clone();
    assert_eq!(
        (pulls.len(), &pulls[&1]["head"]["label"], &pulls[&1]["base"]["ref"]),
        (1, &json!("me:superloop/a"), &json!("main"))
    );
}

#[test]
#[ignore = "needs gh and GitHub's OpenAPI description"]
fn commits_of_the_base_are_not_published_unasked() {
    let hub = Hub::new();
    hub.write("private.txt", "x").commit("Private", &["private.txt"]);
    assert_has(&hub.spec("a", "Do it.").fails(&["run"]), "would publish 1 commit of main");
    assert_has(&hub.fails(&["pr", "a"]), "superloop pr a --carry");
    assert_eq!(hub.sh("git ls-remote origin superloop/a"), "");
    hub.ok(&["pr", "a", "--carry"]);
    assert_has(&hub.forge().body(1), "carries 1 commit of main");
}

#[test]
#[ignore = "needs gh and GitHub's OpenAPI description"]
fn a_base_that_has_come_to_conflict_is_merged_in() {
    let hub = Hub::new();
    let _daemon = proposed(&hub);
    let first = hub.forge().head(1);
    let body = hub.forge().body(1);
    hub.forge().pulls.get_mut(&1).unwrap()["body"] = json!(format!("My words.\n{body}"));
    let base = hub.push_to("main", "echo other > a.txt; echo new > base.txt");
    hub.wait("the merge", || hub.forge().head(1) != first);
    let head = hub.forge().head(1);
    assert_eq!(hub.git(&["log", "-1", "--format=%P", &head]), format!("{first} {base}"));
    assert_eq!(hub.played("a"), "planner implementer reviewer implementer reviewer");
    hub.wait("the new receipt", || hub.forge().body(1).contains(&head[..7]));
    let body = hub.forge().body(1);
    assert!(body.starts_with("My words.") && !body.contains("base.txt"), "{body}");
    assert_ne!(hub.git(&["rev-parse", "main"]), base);
}

#[test]
#[ignore = "needs gh and GitHub's OpenAPI description"]
fn a_commit_that_is_pushed_during_a_round_is_kept() {
    let hub = Hub::new();
    let _daemon = proposed(&hub);
    comment(&hub, "Slowly, please.");
    hub.wait_at("round");
    hub.push_to("main", "echo new > base.txt");
    let theirs = hub.push_to(BRANCH, "git merge -q --no-edit origin/main; echo theirs > theirs.txt");
    hub.release("round");
    wait_for_replies(&hub, 1);
    let head = hub.forge().head(1);
    assert!(hub.forge().git(&["merge-base", "--is-ancestor", &theirs, &head]).is_some());
    assert_eq!(hub.git(&["show", &format!("{head}:turns.txt")]).lines().count(), 2);
    let receipt = hub.ok(&["receipt", "a"]);
    assert!(receipt.contains("theirs.txt") && !receipt.contains("base.txt"), "{receipt}");
}

#[test]
#[ignore = "needs gh and GitHub's OpenAPI description"]
fn rounds_are_capped_and_lift_no_budget() {
    let hub = Hub::new();
    let git = |rounds| json!({ "on_complete": "pr", "follow_up": rounds });
    hub.settle(json!({ "git": git(1) }));
    let _daemon = proposed(&hub);
    hub.ok(&["note", "a", "A note alone."]);
    hub.forge().check(1, Some("cancelled"), None);
    hub.wait_for_polls(3);
    assert_eq!(hub.turns("a", "implementer").len(), 1);

    let first = hub.forge().head(1);
    hub.forge().check(1, Some("failure"), None);
    hub.wait("a push", || hub.forge().head(1) != first);
    assert_has(&hub.prompts("a", "implementer")[1], "The summary.");
    let status = json!({ "context": "lint", "state": "error", "description": "Too long" });
    let list = format!("commits/{}/status", hub.forge().head(1));
    hub.forge().lists.insert(list, vec![status]);
    hub.wait_for("a", "waiting/escalation");
    assert_has(&hub.hint("a"), "after 1 round of follow-up");
    hub.wait_for_words("issues/1/comments", "waits for a person (escalation)");

    hub.settle(json!({ "git": git(2), "budget": { "minutes": 0.0001 } }));
    hub.wait_for("a", "stopped/budget");
    hub.wait_for_words("issues/1/comments", "has stopped (budget)");
    hub.wait_for_polls(2);
    assert_eq!(hub.forge().said("issues/1/comments", "superloop:").len(), 2);
    assert_eq!(hub.turns("a", "implementer").len(), 2);
}

#[test]
#[ignore = "needs gh and GitHub's OpenAPI description"]
fn a_closed_pull_request_ends_the_watch_and_its_round() {
    let hub = Hub::new();
    let _daemon = proposed(&hub);
    comment(&hub, "Slowly, please.");
    hub.wait_at("round");
    hub.forge().pulls.get_mut(&1).unwrap()["state"] = json!("closed");
    hub.wait("the pause", || hub.exists(".superloop/loops/a/pause"));
    hub.release("round");
    hub.wait_for("a", "paused");
    assert_eq!(hub.status("a")["pull_request"]["state"], "closed");
    let before = hub.forge().requests.len();
    hub.wait_for_polls(2);
    assert!(hub.forge().requests[before..].iter().all(|(request, _)| !request.contains("pulls")));

    hub.ok(&["resume", "a"]);
    hub.wait_for("a", "waiting/conflict");
    assert_eq!(hub.forge().pulls.len(), 1);
    assert_has(&hub.ok(&["pr", "a"]), "/pull/2");
}

#[test]
#[ignore = "needs gh and GitHub's OpenAPI description"]
fn fifty_quiet_pull_requests_cost_no_counted_request() {
    let hub = Hub::new();
    hub.settle(json!({ "pace": "lean", "tests": { "commands": ["true"] } }));
    for _ in 0..50 {
        hub.forge().labelled_issue("Quiet", "");
    }
    // One poll takes the issues. More would only slow the loops down.
    let daemon = hub.replace("superloop.toml", "poll_seconds = 1", "poll_seconds = 3600").daemon();
    for number in 1..=50 {
        hub.wait("a pull request", || hub.forge().pulls.len() >= number);
    }
    drop(daemon);
    let _daemon = hub.replace("superloop.toml", "poll_seconds = 3600", "poll_seconds = 1").daemon();
    // A poll of them all takes a while, so wait for one request at a time.
    let one_poll = || {
        let (polls, from) = (hub.polls(), hub.forge().requests.len());
        while hub.polls() == polls {
            let seen = hub.forge().requests.len();
            hub.wait("a request", || hub.forge().requests.len() > seen);
        }
        hub.forge().requests[from..].to_vec()
    };
    let is_free =
        |poll: &Vec<(String, u16)>| poll.len() >= 50 * 7 && poll.iter().all(|(_, status)| *status == 304);
    assert!(std::iter::repeat_with(one_poll).take(6).any(|poll| is_free(&poll)));
}

#[test]
#[ignore = "needs gh and GitHub's OpenAPI description"]
fn what_a_person_commits_is_tested_before_it_is_pushed() {
    let hub = Hub::new();
    let _daemon = proposed(&hub);
    let first = hub.forge().head(1);
    let commit =
        |script: &str| hub.ok(&["shell", "a", "--", "sh", "-c", &format!("{script}; git commit -qam Mine")]);
    commit("echo broken > a.txt");
    hub.roles("implementer() { :; }").fails(&["pr", "a"]);
    hub.wait_for("a", "waiting/conflict");
    assert_has(&hub.hint("a"), "nothing is pushed");
    assert_eq!(hub.forge().head(1), first);

    commit("echo ok > a.txt; echo mine >> turns.txt");
    hub.ok(&["start", "a"]);
    hub.wait("the push", || hub.forge().head(1) != first);
}

#[test]
#[ignore = "needs gh and GitHub's OpenAPI description"]
fn a_conflict_that_was_given_up_is_tried_again_by_sync() {
    let hub = Hub::new();
    let _daemon = proposed(&hub);
    let first = hub.forge().head(1);
    hub.roles("implementer() { :; }");
    hub.push_to("main", "echo other > a.txt");
    hub.wait_for("a", "waiting/conflict");
    hub.roles(BUSY).ok(&["sync", "a"]);
    hub.wait("the merge", || hub.forge().head(1) != first);
}

#[test]
#[ignore = "needs gh and GitHub's OpenAPI description"]
fn commits_that_a_force_push_dropped_are_not_pushed_again() {
    let hub = Hub::new();
    let _daemon = proposed(&hub);
    let first = hub.forge().head(1);
    hub.push_to(BRANCH, "echo secret > secret.txt");
    comment(&hub, "Once more.");
    wait_for_replies(&hub, 1);
    hub.forge().git(&["update-ref", &format!("refs/heads/{BRANCH}"), &first]).unwrap();
    comment(&hub, "And again.");
    hub.wait_for("a", "waiting/conflict");
    assert_has(&hub.hint("a"), "force-push");
    assert_eq!(hub.forge().head(1), first);
}
