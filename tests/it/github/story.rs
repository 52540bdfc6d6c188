//! From a label to a merged pull request.

use serde_json::json;

use super::Hub;
use super::forge::{COLLEAGUE, PAGE};
use crate::support::{Daemon, assert_has};

const ID: &str = "issue-1";
const BRANCH: &str = "superloop/issue-1";
const ROLES: &str = r#"
planner() {
    grep -q 'Use blue' "$PROMPT" || { echo 'Which colour, @everyone?' > "$DESK/question.md"; return; }
    plan
}
implementer() {
    work; tick
    if grep -q 'FAILED lint' "$PROMPT"; then echo linted > lint.txt; fi
    key=$(grep -o 'line-[0-9]*' "$PROMPT" | head -n 1)
    if [ -n "$key" ]; then echo named > name.txt; echo "$key: Gave it a name." > "$DESK/report.md"; fi
}"#;

/// Waits for each step of the story, and kills the daemon on the way.
struct Teller<'a> {
    hub: &'a Hub,
    daemon: Option<Daemon>,
    random: fastrand::Rng,
    kills_left: usize,
}

impl Teller<'_> {
    fn until(&mut self, what: &str, mut holds: impl FnMut() -> bool) {
        // Kills follow progress and not the clock, so that they fall into the work on a slow machine too.
        let progress = || {
            self.hub.forge().requests.len()
                + self.hub.read(&format!(".superloop/loops/{ID}/events.jsonl")).lines().count()
        };
        for _ in 0..self.kills_left.min(7) {
            let target = progress() + self.random.usize(1..12);
            self.hub.wait("progress", || progress() >= target);
            self.daemon = None;
            self.daemon = Some(self.hub.daemon());
            self.kills_left -= 1;
        }
        self.hub.wait(what, &mut holds);
    }
}

fn tell(kills: usize) {
    let hub = Hub::new();
    hub.roles(ROLES);
    let mut teller = Teller {
        hub: &hub,
        daemon: Some(hub.daemon()),
        random: fastrand::Rng::with_seed(19),
        kills_left: kills,
    };
    let has_said = |list, words| !hub.forge().said(list, words).is_empty();
    let checks = || hub.status(ID)["pull_request"]["checks"].clone();

    hub.forge().labelled_issue("Paint the shed", "It needs paint.");
    teller.until("the question", || has_said("issues/1/comments", "Which colour, @\u{2060}everyone?"));
    hub.forge().post("issues/1/comments", COLLEAGUE, json!({ "body": "Use blue." }));
    teller.until("the pull request", || has_said("issues/1/comments", "/pull/2"));
    assert_has(&hub.forge().body(2), "Closes #1\n");
    assert_eq!(hub.forge().pulls[&2]["title"], "Paint the shed");

    let first = hub.forge().head(2);
    hub.forge().check(
        2,
        Some("failure"),
        Some("\u{1b}[31mFAILED lint\u{1b}[0m\n##[error]Exit 1\nCleaning up\n"),
    );
    teller.until("the mended check", || hub.forge().head(2) != first);
    hub.forge().check(2, None, None);
    teller.until("a pending check", || checks() == "pending");

    let theirs = hub.push_to(BRANCH, "echo theirs > theirs.txt");
    {
        let mut forge = hub.forge();
        let on_lines = json!({ "body": "Name this.", "path": "issue-1.txt", "line": 1, "diff_hunk": "@@ -0,0 +1 @@\n+ok" });
        forge.post("pulls/2/comments", COLLEAGUE, on_lines);
        forge.post(
            "pulls/2/reviews",
            COLLEAGUE,
            json!({ "body": "One thing.", "state": "CHANGES_REQUESTED" }),
        );
    }
    teller.until("the reply on the lines", || has_said("pulls/2/comments", "Gave it a name."));
    teller.until("the reply to the review", || has_said("issues/2/comments", "which changes `name.txt`"));
    let last = hub.forge().head(2);
    assert!(hub.forge().git(&["merge-base", "--is-ancestor", &theirs, &last]).is_some());
    assert_has(&hub.files(&last), "issue-1.txt lint.txt name.txt theirs.txt");

    hub.forge().post("pulls/2/reviews", COLLEAGUE, json!({ "body": "Good.", "state": "APPROVED" }));
    hub.forge().check(2, Some("success"), None);
    teller.until("green", || has_said("issues/1/comments", "checks passing"));
    assert_has(&hub.forge().body(2), &format!("receipt for {}", &last[..7]));
    assert_has(&hub.ok(&["status"]), "checks passing");
    assert_has(&hub.ok(&["why", ID]), &format!("issue {PAGE}/issues/1, pull request {PAGE}/pull/2"));
    hub.ok(&["report", ID]);
    assert_has(&hub.read(".superloop/loops/issue-1/report.html"), "#2</a> open, checks passing");

    hub.forge().merge(2);
    teller.until("merged", || has_said("issues/1/comments", "(merged)"));
    assert_eq!(teller.kills_left, 0);
    let status = hub.status(ID);
    assert_eq!(status["issue"], json!({ "number": 1, "url": format!("{PAGE}/issues/1") }));
    assert_eq!(
        status["pull_request"],
        json!({ "url": format!("{PAGE}/pull/2"), "state": "merged", "checks": "passing" })
    );
    assert_eq!((&status["state"], &status["merge"]["state"]), (&json!("complete"), &json!("merged")));
    assert_has(&hub.ok(&["clean"]), "removed the merged branch");

    assert_eq!(hub.turns(ID, "implementer").len(), 3, "{}", hub.played(ID));
    assert_eq!(hub.turns(ID, "planner").len(), 2);
    let prompts = hub.prompts(ID, "implementer");
    assert_eq!(prompts.iter().map(|it| it.matches("FAILED lint").count()).collect::<Vec<_>>(), [0, 1, 0]);
    assert!(!prompts[1].contains("Cleaning up") && prompts[2].contains("`issue-1.txt:1`"));
    let forge = hub.forge();
    let comments = ["issues/1/comments", "issues/2/comments", "pulls/2/comments"];
    assert_eq!(comments.map(|list| forge.said(list, "<!-- superloop:").len()), [2, 1, 1]);
    assert_eq!((forge.pulls.len(), forge.said(comments[0], "superloop:status").len()), (1, 1));
}

#[test]
#[ignore = "needs gh and GitHub's OpenAPI description"]
fn an_issue_becomes_a_merged_pull_request() {
    tell(0);
}

#[test]
#[ignore = "needs gh and GitHub's OpenAPI description"]
fn so_it_does_with_the_daemon_killed_fifty_times() {
    tell(50);
}
