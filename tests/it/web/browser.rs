//! A headless browser, driven over WebDriver.

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::Project;

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser<'a> {
    project: &'a Project,
    driver: Child,
    client: ureq::Agent,
    /// The session's address, once there is one.
    address: String,
}

impl<'a> Browser<'a> {
    pub fn chromium(project: &'a Project) -> Self {
        let flags = ["--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1300,1000"];
        let wanted =
            json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "ALL" } });
        Self::start(project, "chromedriver", "successfully on port ", wanted)
    }

    pub fn firefox(project: &'a Project) -> Self {
        let wanted = json!({ "moz:firefoxOptions": { "args": ["-headless"], "binary": "/usr/lib/firefox-esr/firefox-esr" } });
        Self::start(project, "geckodriver", "Listening on 127.0.0.1:", wanted)
    }

    fn start(project: &'a Project, driver: &str, before_port: &str, wanted: Value) -> Self {
        let log = project.stage.join("driver.log");
        let mut command = project.program(driver);
        command.arg("--port=0").stdout(std::fs::File::create(&log).unwrap()).stderr(Stdio::null());
        let driver = command.spawn().expect("the browser's driver must be on PATH");
        let client = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let mut browser = Self { project, driver, client, address: String::new() };
        let port = || {
            let said = std::fs::read_to_string(&log).ok()?;
            Some(said.split_once(before_port)?.1.split_once(['.', '\n'])?.0.to_owned())
        };
        project.wait("the driver", || port().is_some());
        browser.address = format!("http://127.0.0.1:{}/session", port().unwrap());
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.address += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        let mut response = self
            .client
            .post(format!("{}{path}", self.address))
            .content_type("application/json")
            .send(body.to_string())
            .unwrap();
        let answer = response.body_mut().read_to_string().unwrap();
        assert!(response.status().is_success(), "{path} {body}: {answer}");
        serde_json::from_str::<Value>(&answer).unwrap()["value"].take()
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    #[track_caller]
    pub fn wait_to_read(&self, selector: &str, words: &str) {
        let text = format!("document.querySelector({selector:?})?.innerText");
        self.project.wait(&format!("{words:?} in {selector}"), || {
            self.evaluate(&text).as_str().is_some_and(|text| text.contains(words))
        });
    }

    /// Opens the page at this fragment.
    pub fn go(&self, fragment: &str) {
        self.post(
            "/url",
            json!({ "url": format!("{}#{fragment}", self.project.ok(&["open", "--print"]).trim_end()) }),
        );
    }

    pub fn read(&self, selector: &str) -> String {
        self.evaluate(&format!("document.querySelector({selector:?})?.innerText"))
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    pub fn wait_until(&self, expression: &str) {
        self.project.wait(expression, || self.evaluate(expression) == true);
    }

    pub fn press(&self, label: &str) {
        let button = format!("button[data-key='{label}']");
        self.wait_until(&format!("!!document.querySelector({button:?})"));
        self.evaluate(&format!(
            "document.querySelector({button:?}).closest('details')?.setAttribute('open', '')"
        ));
        self.click(&button);
    }

    /// Presses a button that has to say `warning` first. Waits for the daemon's answer.
    pub fn confirm(&self, label: &str, warning: &str) -> String {
        self.evaluate("document.getElementById('said').textContent = ''");
        self.press(label);
        self.wait_to_read("dialog[open]", warning);
        self.click("#confirm");
        self.wait_until("document.getElementById('said').textContent != ''");
        self.read("#said")
    }

    /// Chromium only. Its window cannot be as narrow as a phone.
    pub fn look_like(&self, width: u32, height: u32, scheme: &str) {
        let send = |command: &str, parameters| {
            self.post("/goog/cdp/execute", json!({ "cmd": command, "params": parameters }))
        };
        send(
            "Emulation.setDeviceMetricsOverride",
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false }),
        );
        send(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
    }

    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        let element = self.post("/element", json!({ "using": "css selector", "value": selector }));
        self.post(&format!("/element/{}/{action}", element[ELEMENT].as_str().unwrap()), body);
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    #[track_caller]
    pub fn type_in(&self, selector: &str, keys: &str) {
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
