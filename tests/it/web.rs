//! The web page, the report and the timeline.

mod browser;
mod controls;
mod report;
mod review;

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Project, assert_has};

const PHASE: &str = ".superloop/loops/a/tasks/PHASE_1.MD";
const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";

/// A project with a page, whose loops ask for approval.
fn project() -> Project {
    let project = Project::new();
    listen(&project, "127.0.0.1:0");
    project.config(json!({ "approval": { "enabled": true, "require_on_completion": true } }));
    project
}

fn listen(project: &Project, address: &str) {
    project.write(
        "superloop.toml",
        &format!("settle_ms = 20\nquiet_seconds = 0\n[web]\nlisten = \"{address}\"\n"),
    );
}

#[derive(Debug, PartialEq)]
struct Page {
    host: String,
    token: String,
}

impl Page {
    fn of(project: &Project) -> Self {
        let url = project.ok(&["open", "--print"]);
        let (host, token) = url.strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { host: host.into(), token: token.trim_end().into() }
    }

    /// The status, and the whole response. By hand, since a client would put Host right.
    fn send(&self, request: &str, headers: &str, body: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let usual =
            format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
        stream
            .write_all(format!("{request} HTTP/1.1\r\n{headers}\r\n{usual}\r\n\r\n{body}").as_bytes())
            .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response)
    }

    fn get(&self, path: &str, query: &str) -> (u16, String) {
        self.send(&format!("GET {path}?token={}&{query}", self.token), &format!("Host: {}", self.host), "")
    }

    fn give(&self, order: &Value) -> u16 {
        self.send(
            &format!("POST /order?token={}", self.token),
            &format!("Host: {}", self.host),
            &order.to_string(),
        )
        .0
    }

    /// The orders of one kind that the controls of loop `a` carry.
    fn orders(&self, action: &str) -> Vec<Value> {
        let (_, response) = self.get("/screen", "loop=a");
        let screen: Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
        let (mut nodes, mut orders) = (vec![&screen["root"]], Vec::<Value>::new());
        while let Some(node) = nodes.pop() {
            orders.extend(
                node["attributes"]["data-order"].as_str().map(|it| serde_json::from_str(it).unwrap()),
            );
            nodes.extend(node["children"].as_array().into_iter().flatten().rev());
        }
        orders.retain(|order| order["action"] == action);
        orders
    }

    fn press(&self, action: &str, words: &str) {
        let mut order = self.orders(action).remove(0);
        order["words"] = words.into();
        assert_eq!(self.give(&order), 200, "{order}");
    }
}

#[test]
fn every_request_needs_the_token_which_only_the_user_can_read() {
    let project = project();
    let _daemon = project.daemon();
    let page = Page::of(&project);
    let (host, wrong) = (format!("Host: {}", page.host), "0".repeat(page.token.len()));
    for path in ["/", "/page.css", "/page.js", "/icon.svg", "/screen", "/order", "/nothing"] {
        for query in ["", "?token=", &format!("?token={wrong}"), &format!("?token={}", &page.token[..8])] {
            for method in ["GET", "POST"] {
                let (status, response) = page.send(&format!("{method} {path}{query}"), &host, "");
                assert_eq!(status, 401, "{method} {path}{query}");
                assert!(!response.contains(&page.token));
            }
        }
    }
    let (status, response) = page.get("/", "");
    assert_eq!(status, 200);
    assert_has(&response, "content-security-policy: default-src 'none'");
    assert_has(&response, "referrer-policy: no-referrer");
    let file = project.root.join(".git/superloop/web.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!project.log().contains(&page.token));
}

#[test]
fn another_host_or_origin_is_refused_and_a_tunnel_is_not() {
    let project = project();
    let _daemon = project.daemon();
    let page = Page::of(&project);
    for (headers, status) in [
        ("Host: localhost:9", 200),
        ("Host: [::1]:9", 200),
        ("Host: 127.0.0.1:9\r\nOrigin: http://127.0.0.1:9", 200),
        ("Host: example.com", 403),
        ("Host: localhost.example.com", 403),
        ("Host: example.com@localhost", 403),
        ("Host: 192.0.2.1", 403),
        ("Accept: */*", 403),
        ("Host: localhost:9\r\nOrigin: http://localhost:10", 403),
        ("Host: localhost:9\r\nOrigin: http://example.com", 403),
        ("Host: localhost:9\r\nOrigin: null", 403),
    ] {
        assert_eq!(
            page.send(&format!("GET /screen?token={}", page.token), headers, "").0,
            status,
            "{headers}"
        );
    }
}

#[test]
fn the_token_outlives_the_daemon() {
    let project = project();
    let daemon = project.daemon();
    let before = Page::of(&project);
    assert!(daemon.end_with(Signal::TERM));
    assert_has(&project.fails(&["open", "--print"]), "superloop daemon");
    let _daemon = project.daemon();
    assert_eq!(Page::of(&project).token, before.token);
}

#[test]
fn a_port_that_is_taken_stops_no_loop_and_a_new_setting_needs_no_restart() {
    let project = Project::new();
    assert_has(&project.fails(&["open", "--print"]), "[web]");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    listen(&project, &taken.local_addr().unwrap().to_string());
    let _daemon = project.spec("a", "Do it.\n").daemon();
    project.wait_for("a", "complete");
    assert_has(&project.fails(&["open", "--print"]), "cannot listen on");
    assert_eq!(project.log().matches("cannot listen on").count(), 1);

    listen(&project, "127.0.0.1:0");
    assert_eq!(Page::of(&project).get("/screen", "").0, 200);
}

#[test]
fn a_tick_changes_one_byte_and_a_stale_page_ticks_no_other_task() {
    let project = project();
    let saved = "\u{feff}- [ ] one\r\n- [ ] twin\r\n- [ ] twin\r\n- [ ] last";
    project.write(".superloop/loops/a/pause", "").write(PHASE, saved).spec("a", "Do it.\n");
    let _daemon = project.daemon();
    let page = Page::of(&project);
    let [one, first_twin, second_twin, last] = &page.orders("mark")[..] else { panic!("not four tasks") };
    assert_eq!(page.give(second_twin), 200);
    assert_eq!(project.read(PHASE), saved.replace("[ ] twin\r\n- [ ] last", "[x] twin\r\n- [ ] last"));

    project.write(PHASE, "- [ ] last\n- [ ] twin\n");
    assert_eq!([one, first_twin, last].map(|order| page.give(order)), [409, 409, 200]);
    assert_eq!(project.read(PHASE), "- [x] last\n- [ ] twin\n");
    page.press("mark", "");
    assert_eq!(project.read(PHASE), "- [ ] last\n- [ ] twin\n");

    let mut elsewhere = last.clone();
    elsewhere["task"]["file"] = "../../../notes.md".into();
    project.write("notes.md", "- [ ] last\n");
    assert_eq!(page.give(&elsewhere), 409);
    assert_eq!(project.read("notes.md"), "- [ ] last\n");
}

#[test]
fn a_rejection_reaches_the_next_prompt_and_a_stale_page_approves_nothing() {
    let project = project();
    project.roles("implementer() { work; tick; echo $SUPERLOOP_ITERATION > round; }").spec("a", "Do it.\n");
    let _daemon = project.daemon();
    let page = Page::of(&project);
    project.wait_for("a", "waiting/approval");
    let stale = page.orders("approve").remove(0);
    page.press("reject", "Name it better");
    project.wait("another round", || project.turns("a", "reviewer").len() == 2);
    project.wait_for("a", "waiting/approval");
    assert_has(&project.prompts("a", "planner")[1], "Name it better");
    assert_eq!(page.give(&stale), 409);

    page.press("pause", "");
    project.wait_for("a", "paused");
    page.press("resume", "");
    project.wait_for("a", "waiting/approval");
    page.press("approve", "");
    project.wait_for("a", "complete");
}

#[test]
fn a_held_change_is_shown_and_can_be_accepted() {
    let project = project();
    let _daemon = project.roles("implementer() { work; tick; hold work; }").spec("a", "Do it.\n").daemon();
    let page = Page::of(&project);
    project.wait_at("work");
    project.config(json!({}));
    project.wait("the change to be held", || !page.orders("accept").is_empty());
    assert_has(&page.get("/screen", "loop=a").1, "approval turned off");
    project.release("work");
    page.press("accept", "");
    project.wait_for("a", "complete");
}
