//! GitHub fails, and the loops go on.

use serde_json::json;

use super::Hub;
use super::forge::COLLEAGUE;
use super::server::Fault;
use crate::support::{assert_has, write_program};

#[test]
#[ignore = "needs gh and GitHub's OpenAPI description"]
fn status_names_each_fault_and_local_work_goes_on() {
    let hub = Hub::new();
    hub.settle(json!({ "git": {} }));
    let faults = [
        (Fault::Hangup, "cannot be reached"),
        (Fault::Status(401), "gh auth login"),
        (Fault::Status(500), "with 500"),
        (Fault::WrongShape, "wrong shape"),
        (Fault::RateLimit, "rate limit holds until"),
    ];
    for (index, (fault, words)) in faults.into_iter().enumerate() {
        hub.forge().fault = Some(fault);
        let _daemon = hub.daemon();
        hub.wait(words, || hub.overview()["daemon"]["github"].to_string().contains(words));
        assert_has(&hub.ok(&["status"]), words);
        hub.spec(&format!("local-{index}"), "Do it.").wait_for(&format!("local-{index}"), "complete");
    }
    let _daemon = hub.daemon();
    hub.forge().labelled_issue("Late", "");
    hub.forge().fault = None;
    hub.wait_for_words("issues/1/comments", "has finished");
    assert!(hub.overview()["daemon"]["github"].is_null());
}

#[test]
#[ignore = "needs gh and GitHub's OpenAPI description"]
fn a_missing_gh_or_login_is_named() {
    let mut hub = Hub::new();
    hub.project.env.retain(|(name, _)| name != "GH_TOKEN");
    assert_has(&hub.spec("a", "Do it.").fails(&["run"]), "gh auth login");
    assert_has(&hub.fails(&["doctor"]), "gh auth login");

    // Only git is left on the path.
    let bin = hub.stage.join("only-git");
    write_program(&bin.join("git"), &format!("#!/bin/sh\nexec {} \"$@\"\n", hub.sh("command -v git")));
    hub.project.env.push(("PATH".into(), bin.to_string_lossy().into()));
    let _daemon = hub.daemon();
    hub.wait("the problem", || hub.ok(&["status"]).contains("`gh` cannot be used"));
}

#[test]
#[ignore = "needs gh and GitHub's OpenAPI description"]
fn a_write_whose_reply_is_lost_is_not_repeated() {
    let hub = Hub::new();
    hub.roles(r#"planner() { once ask && { echo 'Which?' > "$DESK/question.md"; return; }; plan; }"#);
    hub.forge().fault = Some(Fault::LostReply);
    hub.forge().labelled_issue("Paint", "");
    let _daemon = hub.daemon();
    hub.wait_for_words("issues/1/comments", "Which?");
    hub.forge().post("issues/1/comments", COLLEAGUE, json!({ "body": "This." }));
    hub.wait_for("issue-1", "waiting/backoff");
    assert_has(&hub.hint("issue-1"), "with 500");
    hub.wait_for("issue-1", "complete");
    hub.forge().post("issues/2/comments", COLLEAGUE, json!({ "body": "More." }));
    hub.wait_for_words("issues/2/comments", "changed no file");
    hub.wait_for_polls(2);
    let forge = hub.forge();
    let ours =
        ["issues/1/comments", "issues/2/comments"].map(|list| forge.said(list, "<!-- superloop:").len());
    assert_eq!((forge.pulls.len(), ours), (1, [2, 1]));
}
