//! Each control of the page, and each state that needs a person, in a browser.

use serde_json::json;

use super::browser::{Browser, ENTER, TAB};
use super::{MARKUP, PHASE, project};
use crate::clis::Model;
use crate::support::{Project, assert_has, write_program};

pub fn open<'a>(project: &'a Project, state: &str) -> Browser<'a> {
    let browser = Browser::chromium(project);
    browser.go("loop=a");
    browser.wait_to_read(".lead .badge", state);
    browser
}

fn with_settings(project: &Project, more: &str) {
    project.replace("superloop.toml", "[web]", &format!("{more}\n[web]"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_loop_is_followed_and_steered_to_its_end_in_a_browser() {
    let project = project();
    project.roles(&format!(
        r#"planner() {{ if once ask; then echo 'Which colour?' > "$DESK/question.md"; else plan; fi; }}
           implementer() {{
               echo 'first step'; hold first; echo 'second step'; hold second
               work; tick; echo '{MARKUP}' > "$DESK/report.md"
           }}"#
    ));
    let daemon = project.daemon();
    let browser = Browser::chromium(&project);
    browser.go("");
    browser.wait_to_read("#loops", "There is no loop yet");

    // A loop appears by itself, and its question is answered by keyboard.
    project.spec("a", "Do it.\n");
    browser.wait_to_read("#loops", "waiting: question");
    browser.type_in("a.loop", ENTER);
    browser.wait_to_read("#standing", "Which colour?");
    browser.type_in("#words", &format!("Teal, please{TAB}{ENTER}"));
    browser.wait_to_read("dialog[open]", "This pays for agent turns");
    browser.type_in("#confirm", ENTER);
    browser.wait_to_read("#log", "first step");
    assert_has(&project.prompts("a", "planner")[1], "Teal, please");
    assert_eq!(browser.evaluate("document.querySelector('.stage[aria-current]').textContent"), "implementer");

    browser.click("#tasks li:last-child input");
    project.wait("the tick", || project.read(PHASE).ends_with("[ ] Write the file\n2. [x] Check the file\n"));
    browser.wait_to_read("#tasks", "1 done, 1 open");

    // Updates leave the focus and half a sentence where they are.
    browser.type_in("#words", "Half a sen");
    project.release("first");
    browser.wait_to_read("#log", "second step");
    project.release("second");
    browser.wait_to_read("#standing", "Approve");
    assert_eq!(browser.evaluate("document.activeElement.value"), "Half a sen");

    browser.click("#turns [data-key$=implementer] summary");
    browser.wait_to_read("#turns", MARKUP);
    assert_eq!(browser.evaluate("document.querySelectorAll('body img, body script').length"), 0);
    assert_eq!(browser.post("/se/log", json!({ "type": "browser" })), json!([]));

    // The tab outlives a restart of the daemon.
    drop(daemon);
    browser.wait_to_read("#trouble", "does not answer");
    let _daemon = project.daemon();
    project.wait("the page to go on", || {
        browser.evaluate("document.getElementById('trouble').textContent") == ""
    });

    browser.click("button[data-key=Approve]");
    browser.wait_to_read(".lead .badge", "complete");
    project.wait_for("a", "complete");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn advice_to_a_stuck_loop_reaches_the_next_prompt() {
    let project = project();
    project.roles(r#"implementer() { grep -q 'Use a level' "$PROMPT" && work; tick; }"#);
    let _daemon = project.spec("a", "Do it.").daemon();
    let browser = open(&project, "stopped: stuck");
    let calls = project.calls().len();
    browser.type_in("#words", "Use a level.");
    browser.confirm("Try again", "This pays for agent turns");
    browser.wait_to_read(".lead .badge", "waiting: approval");
    assert_eq!(project.calls().len(), calls + 4);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_second_tap_and_a_stale_tab_reopen_nothing() {
    let project = project();
    let _daemon = project.spec("a", "Do it.").daemon();
    let (phone, stale) = (open(&project, "waiting: approval"), open(&project, "waiting: approval"));
    stale.press("Reject");
    stale.wait_to_read("dialog[open]", "go round again");

    phone.look_like(390, 800, "light");
    let centre = phone.evaluate("(({x, y}) => [x + 20, y + 20].map(Math.round))(document.querySelector('[data-key=Approve]').getBoundingClientRect())");
    let tap = || {
        let steps = json!([{ "type": "pointerMove", "x": centre[0], "y": centre[1] }, { "type": "pointerDown", "button": 0 }, { "type": "pointerUp", "button": 0 }]);
        phone.post(
            "/actions",
            json!({ "actions": [{ "type": "pointer", "id": "finger", "actions": steps }] }),
        );
    };
    tap();
    phone.wait_to_read("#standing", "Reopen");
    tap();
    stale.click("#confirm");
    stale.wait_to_read("#said", "has changed since the page showed it");
    assert_eq!((project.state("a"), project.calls().len()), ("complete".into(), 4));
    assert_eq!(phone.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn one_more_round_is_offered_only_where_it_would_run() {
    let project = project();
    with_settings(&project, "[daily_budget]\nusd = 8");
    project.roles(
        r#"echo '{"cost_usd": 1}' > "$DESK/usage.json"; reviewer() { verdict CONTINUE "$SUPERLOOP_TURN"; }"#,
    );
    let _daemon = project.spec("a", "---\nmax_iterations: 1\n---\nDo it.").daemon();
    let browser = open(&project, "stopped: max iterations");
    browser.confirm("One more round", "about $4.00 an iteration so far");
    browser.wait_to_read(".lead", "$8.00");
    browser.wait_to_read("#standing", "Send note");
    project.wait("the loop to stop", || project.state("a").starts_with("stopped"));
    browser.wait_to_read(".lead .badge", "stopped");
    assert!(!browser.read("#standing").contains("One more round"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_loop_is_stopped_rewound_synced_restarted_and_removed() {
    let project = project();
    project.roles(r#"implementer() { work; tick; if once pause; then hold first; elif once cancel; then hold second; fi; }"#);
    let _daemon = project.spec("a", "Do it.").daemon();
    let browser = open(&project, "running");
    let reaches = |state| browser.wait_to_read(".lead .badge", state);
    project.wait_at("first");
    browser.confirm("Pause at once", "The running turn is stopped");
    reaches("paused");
    browser.wait_to_read("#standing", "Resume");
    browser.confirm("Pause", "This pays for agent turns");
    project.wait_at("second");
    browser.confirm("Cancel the loop", "The work is kept");
    reaches("stopped: cancelled");
    browser.wait_to_read("#standing", "Resume");
    browser.confirm("Pause", "This pays for agent turns");
    reaches("waiting: approval");

    project.write("other.txt", "new\n").commit("Go on", &["other.txt"]);
    assert_has(&browser.confirm("Sync with main", "A conflict pays"), "bringing in main");
    project.wait("the sync", || project.files("superloop/a").contains("other.txt"));
    project.wait_for("a", "waiting/approval");
    browser.post("/refresh", json!({}));
    reaches("waiting: approval");

    browser.confirm("Rewind to the start", "All code and ticks are taken away");
    reaches("paused");
    assert!(!project.files("superloop/a").contains("a.txt"));
    browser.confirm("Undo the last rewind or restart", "comes back");
    browser.wait_to_read("#changes", "a.txt");
    let calls = project.calls().len();
    assert_has(&browser.confirm("Restart", "begins again from main"), "To undo: superloop rewind a --undo");
    project.wait("a new beginning", || project.calls().len() == calls + 4);
    project.wait_for("a", "waiting/approval");

    assert_has(&browser.confirm("Remove", "are taken away"), "To undo: superloop remove a --undo 1");
    browser.wait_to_read("main", "There is no loop called a.");
    assert!(!project.exists(".superloop/specs/a.md"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_new_spec_is_linted_as_it_is_typed_and_starts_only_when_asked() {
    let project = project();
    let _daemon = project.daemon();
    let browser = Browser::chromium(&project);
    browser.go("");
    browser.wait_to_read("#loops", "New spec");
    browser.click("a.more");
    browser.wait_to_read("#findings", "left from a template");
    browser.evaluate("document.getElementById('spec-text').value = ''");
    browser.type_in("#spec-text", "# Greet\n\nIt is TBD.\n");
    browser.wait_to_read("#findings", "0 criteria, 2 findings");
    browser.type_in("#spec-name", "../a");
    browser.click("#save-spec");
    browser.wait_to_read("#said", "cannot name a loop");
    browser.evaluate("document.getElementById('spec-name').value = 'a'");
    browser.click("#save-spec");
    browser.wait_to_read(".lead .badge", "queued: draft");
    assert_has(&browser.read("#standing"), "a.md:6: warning: \"TBD\"");
    assert!(project.calls().is_empty());
    browser.confirm("Start now", "This pays for agent turns");
    browser.wait_to_read(".lead .badge", "waiting: approval");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_login_a_usage_limit_and_a_conflict_say_what_to_do() {
    let project = project();
    project.roles(
        r#"planner() { if once login; then echo 'Not logged in · Please run /login'; exit 1; fi; plan; }
           implementer() { [ "$SUPERLOOP_PHASE" = merge ] || { work; tick; }; }"#,
    );
    let _daemon = project.spec("a", "Do it.").daemon();
    let browser = open(&project, "waiting: login");
    assert_has(&browser.read("#standing"), "Not logged in");
    browser.confirm("Try again", "This pays");
    browser.wait_to_read(".lead .badge", "waiting: approval");
    browser.press("Approve");
    browser.wait_to_read(".lead .badge", "complete");

    project.write("a.txt", "mine\n").commit("Mine", &["a.txt"]);
    browser.click("#review [data-key=Merge]");
    browser.wait_to_read("dialog[open]", "merges superloop/a into main");
    browser.click("#confirm");
    browser.wait_to_read(".lead .badge", "waiting: conflict");
    assert_has(&browser.read("#standing"), "a.txt");

    project
        .roles("planner() { echo \"You've hit your limit · resets 8pm (Australia/Sydney)\"; exit 1; }")
        .spec("b", "Do it.");
    browser.go("loop=b");
    browser.wait_to_read(".lead .badge", "waiting: usage limit");
    assert_has(&browser.read("#standing"), "until");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_sync_that_failed_is_left_behind_and_a_merge_is_called_off() {
    let project = project();
    project.roles(
        r#"implementer() {
               if [ "$SUPERLOOP_PHASE" != merge ]; then work; tick; elif [ -e "$STAGE/slow" ]; then hold merge; fi
           }"#,
    );
    let _daemon = project.spec("a", "Do it.").daemon();
    let browser = open(&project, "waiting: approval");
    project.write("a.txt", "mine\n").commit("Mine", &["a.txt"]);
    let (base, branch) = (project.git(&["rev-parse", "main"]), project.git(&["rev-parse", "superloop/a"]));
    browser.confirm("Sync with main", "A conflict pays");
    browser.wait_to_read(".lead .badge", "waiting: conflict");
    browser.confirm("Go on", "The loop goes on as it is");
    browser.wait_to_read(".lead .badge", "waiting: approval");
    browser.press("Approve");
    browser.wait_to_read(".lead .badge", "complete");

    std::fs::write(project.stage.join("slow"), "").unwrap();
    browser.confirm("Merge", "merges superloop/a into main");
    project.wait_at("merge");
    browser.press("Call off the merge");
    browser.wait_to_read("#said", "the merge is called off");
    project.release("merge");
    browser.wait_to_read(".lead .badge", "complete");
    assert_eq!(
        (project.git(&["rev-parse", "main"]), project.git(&["rev-parse", "superloop/a"])),
        (base, branch)
    );
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_pull_request_is_asked_for_from_the_page() {
    let project = project();
    let origin = project.stage.join("origin.git");
    project.git(&["clone", "-q", "--bare", ".", &origin.to_string_lossy()]);
    project.git(&["remote", "add", "origin", &origin.to_string_lossy()]);
    let _daemon = project.spec("a", "---\napproval: false\n---\nDo it.").daemon();
    let browser = open(&project, "complete");
    browser.confirm("Open a pull request", "This pushes superloop/a");
    project.wait("the push", || project.git(&["ls-remote", "origin"]).contains("superloop/a"));
}

#[test]
#[ignore = "needs Chromium, chromedriver and the pinned CLIs"]
fn the_log_of_a_real_cli_is_live() {
    let mut project = project();
    let script = project.stage.join("play.sh");
    write_program(
        &script,
        &format!("#!/bin/sh\nSTAGE='{}' exec '{}'\n", project.stage.display(), project.agent().display()),
    );
    let model = Model::running(&script.to_string_lossy());
    project.env = model.env("claude", &project.home);
    project.write(".superloop/config.json", r#"{"defaults": {"runner": "claude"}}"#);
    let _daemon = project.roles("planner() { hold plan; }").spec("a", "Do it.").daemon();
    let browser = open(&project, "running");
    browser.wait_to_read("#log", "play.sh");
    assert_has(&browser.read("#log"), "planner · claude");
    assert!(!browser.read("#log").contains("\"type\""));
    browser.confirm("Cancel the loop", "is stopped");
    project.wait_for("a", "stopped/cancelled");
}
