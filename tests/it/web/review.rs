//! What a person reads on the page, and a review from the receipt to the merge.

use serde_json::json;

use super::browser::{Browser, ENTER};
use super::controls::open;
use super::{MARKUP, project};
use crate::support::{Project, assert_has};

fn review_from_start_to_end(browser: for<'a> fn(&'a Project) -> Browser<'a>) {
    let project = project();
    project.write("app.py", "# The app\n\ndef greet():\n    return 1\n").commit("Begin", &["app.py"]);
    project.roles(&format!(
        r#"planner() {{ plan; echo '## Approach

**Bold** {MARKUP} ![x](http://127.0.0.1:9/x.png) [y](javascript:alert(3))' > "$DESK/plan.md"; }}
           implementer() {{
               work; tick; mkdir -p tests; echo 'assert True' > tests/test_app.py; : > '<img src=x onerror=alert(4)>'
               edit app.py 's/return 1/return "hello"/'; once first || echo again > second.txt
           }}"#
    ));
    let _daemon = project.spec("a", "Do it.").daemon();
    let browser = browser(&project);
    browser.go("loop=a");
    browser.wait_to_read(".lead .badge", "waiting: approval");
    let sections = browser
        .evaluate("[...document.querySelectorAll('article > section')].slice(0, 4).map((it) => it.id)");
    assert_eq!(sections, json!(["standing", "receipt", "changes", "review"]));
    browser.wait_to_read("#changes", "assert True");
    let changes = browser.read("#changes").to_lowercase();
    let places = [
        "4 files against main",
        "code · 3 files",
        "<img src=x",
        "app.py",
        "tests · 1 file",
        "tests/test_app.py",
    ]
    .map(|words| changes.find(words));
    assert!(places[0].is_some() && places.is_sorted(), "{changes}");
    assert_eq!(
        [browser.read(".line.added .keyword"), browser.read(".line.added .literal")],
        ["return", "\"hello\""]
    );
    browser.click("#plan summary");
    assert_eq!([browser.read("#plan h5"), browser.read("#plan strong")], ["Approach", "Bold"]);
    assert_has(&browser.read("#plan"), MARKUP);
    assert_eq!(browser.evaluate("document.querySelectorAll('body img, body script, #plan a').length"), 0);
    assert_eq!(
        browser.evaluate(
            "performance.getEntriesByType('resource').every((it) => it.name.startsWith(location.origin))"
        ),
        true
    );

    browser.click("[data-path='app.py'] .added");
    browser.type_in("[data-path='app.py'] textarea", "Greet by name.");
    browser.type_in("[data-path='tests/test_app.py'] .line", ENTER);
    browser.type_in("[data-path='tests/test_app.py'] textarea", "Assert something.");
    let top = browser.evaluate("(scrollBy(0, 200), scrollY)");
    browser.post("/refresh", json!({}));
    browser.wait_until(&format!(
        "document.querySelectorAll('.diff').length == 4 && Math.abs(scrollY - {top}) < 2"
    ));
    browser.wait_to_read("#comments", "Greet by name.");
    browser.type_in("#review-words", "Two things.");
    browser.confirm("Reject", "2 comments are sent");
    project.wait("the next round", || project.prompts("a", "implementer").len() == 2);
    let prompt = &project.prompts("a", "implementer")[1];
    for said in
        ["Two things.", "At `app.py:4` (`return \"hello\"`): Greet by name.", "At `tests/test_app.py:1`"]
    {
        assert_has(prompt, said);
    }

    project.wait_for("a", "waiting/approval");
    browser.wait_to_read("#changes", "5 files against main");
    browser.wait_to_read(".lead .badge", "waiting: approval");
    assert_eq!(browser.read("#comments"), "");
    browser.click(".choice a:last-child");
    browser.wait_to_read("#changes", "1 file since your last review");
    browser.wait_to_read("#changes", "again");
    browser.press("Approve");
    browser.wait_to_read(".lead .badge", "complete");
    browser.click("#review [data-key=Merge]");
    browser.wait_to_read("dialog[open]", "merges superloop/a into main");
    browser.click("#confirm");
    project.wait("the merge", || project.files("main").contains("second.txt"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_review_is_finished_in_chromium() {
    review_from_start_to_end(|project| Browser::chromium(project));
}

#[test]
#[ignore = "needs Firefox and geckodriver"]
fn a_review_is_finished_in_firefox() {
    review_from_start_to_end(|project| Browser::firefox(project));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn what_is_held_is_accepted_in_the_receipt() {
    let project = project();
    let _daemon = project.roles("implementer() { work; tick; hold work; }").spec("a", "Do it.").daemon();
    project.wait_at("work");
    project.config(json!({})).release("work");
    let browser = Browser::chromium(&project);
    browser.go("loop=a");
    browser.wait_to_read("#receipt .held", "approval turned off");
    browser.press("Accept what is held");
    browser.wait_to_read(".lead .badge", "complete");
    assert!(!browser.read("#receipt").contains("Held until"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_large_diff_loads_file_by_file_and_the_reader_keeps_their_place() {
    let project = project();
    project.roles("implementer() { work; tick; for n in $(seq 100 299); do seq $n 999 > f$n.txt; done; }");
    let _daemon = project.spec("a", "Do it.").daemon();
    let browser = open(&project, "waiting: approval");
    browser.wait_to_read("#changes header", "201 files against main");
    assert_eq!(browser.evaluate("document.querySelectorAll('.file').length"), 201);
    assert_eq!(browser.evaluate("document.querySelectorAll('.diff').length <= 1"), true);
    project.ok(&["report"]);
    assert_has(&project.read(".superloop/loops/a/report.html"), "201 files against main");

    browser.type_in("#words", "Half a sen");
    browser.click("[data-key='f299.txt'] summary");
    browser.wait_to_read("[data-key='f299.txt']", "999");
    let top = browser.evaluate("(scrollBy(0, 9000), scrollY)");
    let is_back = format!(
        "scrollY == {top} && document.activeElement.innerText.startsWith('f299.txt') && words.value == 'Half a sen'"
    );
    browser.post("/refresh", json!({}));
    browser.wait_until(&is_back);
    browser.evaluate("document.querySelector('.masthead a').click()");
    browser.wait_until("!document.querySelector('article')");
    browser.post("/back", json!({}));
    browser.wait_until(&is_back);

    browser.type_in("[data-key=Pause]", ENTER);
    browser.wait_to_read(".lead .badge", "paused");
    assert_eq!(browser.evaluate("document.activeElement.innerText"), "Resume");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn an_early_failure_in_long_output_is_shown() {
    let project = project();
    let command = r"seq 5; printf '\033[31mFAILED\033[0m test_sum\n'; seq -f 'line %g passed' 7 3000; exit 1";
    project.config(json!({ "max_iterations": 1, "tests": { "commands": [command] } }));
    let _daemon = project.spec("a", "Do it.").daemon();
    project.wait_for("a", "stopped/max_iterations");
    let browser = Browser::chromium(&project);
    browser.go("loop=a");
    browser.wait_to_read("#failures", "5\nFAILED test_sum\n");
    assert_has(&browser.read("#failures"), "lines left out");
    assert!(!browser.read("#failures").contains("line 1500 "));
    browser.click("#failures summary");
    browser.wait_to_read("#failures", "line 1500 passed");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_debate_shows_its_synthesis_and_no_shortfall_looks_like_success() {
    let project = crate::debate::debaters("");
    super::listen(&project, "127.0.0.1:0");
    project.spec("a", crate::debate::SPEC);
    project.spec("b", "---\nworkflow: debate\ndebate:\n  agents: [{id: arch}, {id: sec}]\n  convergence: {max_rounds: 1}\n---\nChoose.");
    let _daemon = project.daemon();
    let browser = Browser::chromium(&project);
    project.wait_for("a", "complete");
    browser.go("loop=a");
    browser.wait_to_read("#standing + #result", "While Redis is down: sec would refuse every call");
    assert_has(&browser.read("#turns"), "critique: ");
    assert_eq!(browser.read(".lead .badge.good"), "complete");
    browser.go("loop=b");
    browser.wait_to_read(".lead .badge.asks", "complete: out of rounds");

    project.roles(&format!("{}judge() {{ score $((SUPERLOOP_STEP * 2)); }}", crate::steps::ROLES));
    project.spec("c", "---\nworkflow: steps\nsteps: {attempts: 1}\n---\nBuild it.");
    browser.go("loop=c");
    browser.confirm("Skip the step", "counts as skipped");
    browser.wait_to_read(".lead .badge.asks", "complete: 1 step skipped");
    assert_has(&browser.read("#tasks"), "1 done, 1 skipped, 0 open");
    assert_has(&browser.read("#tasks li"), "skipped");
}
