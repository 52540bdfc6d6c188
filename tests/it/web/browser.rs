//! The page in headless Chromium, driven over WebDriver.

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::{MARKUP, PHASE, project};
use crate::support::{Project, assert_has};

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";

struct Browser<'a> {
    project: &'a Project,
    driver: Child,
    client: ureq::Agent,
    /// The session's address, once there is one.
    address: String,
}

impl<'a> Browser<'a> {
    fn start(project: &'a Project) -> Self {
        let log = project.stage.join("driver.log");
        let mut command = project.program("chromedriver");
        command.arg("--port=0").stdout(std::fs::File::create(&log).unwrap()).stderr(Stdio::null());
        let driver = command.spawn().expect("chromedriver must be on PATH");
        let client = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let mut browser = Self { project, driver, client, address: String::new() };
        let port = || {
            let said = std::fs::read_to_string(&log).ok()?;
            Some(said.split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        };
        project.wait("chromedriver", || port().is_some());
        browser.address = format!("http://127.0.0.1:{}/session", port().unwrap());
        let flags = ["--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1300,1000"];
        let wanted =
            json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "ALL" } });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.address += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let mut response =
            self.client.post(format!("{}{path}", self.address)).send(body.to_string()).unwrap();
        let answer = response.body_mut().read_to_string().unwrap();
        assert!(response.status().is_success(), "{path} {body}: {answer}");
        serde_json::from_str::<Value>(&answer).unwrap()["value"].take()
    }

    fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    #[track_caller]
    fn wait_to_read(&self, selector: &str, words: &str) {
        let text = format!("document.querySelector({selector:?})?.innerText");
        self.project.wait(&format!("{words:?} in {selector}"), || {
            self.evaluate(&text).as_str().is_some_and(|text| text.contains(words))
        });
    }

    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        let element = self.post("/element", json!({ "using": "css selector", "value": selector }));
        self.post(&format!("/element/{}/{action}", element[ELEMENT].as_str().unwrap()), body);
    }

    #[track_caller]
    fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    #[track_caller]
    fn type_in(&self, selector: &str, keys: &str) {
        self.act(selector, "value", json!({ "text": keys }));
    }
}

impl Drop for Browser<'_> {
    fn drop(&mut self) {
        let _ = self.client.delete(&self.address).call();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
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
    let browser = Browser::start(&project);
    browser.post("/url", json!({ "url": project.ok(&["open", "--print"]).trim_end() }));
    browser.wait_to_read("#loops", "There is no loop yet");

    // A loop appears by itself, and its question is answered by keyboard.
    project.spec("a", "Do it.\n");
    browser.wait_to_read("#loops", "waiting: question");
    browser.type_in("a.loop", ENTER);
    browser.wait_to_read("#standing", "Which colour?");
    browser.type_in("#words", &format!("Teal, please{TAB}{ENTER}"));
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
