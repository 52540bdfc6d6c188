//! Being told: once each, and never in a loop's way.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Project, assert_has, printed};

fn notify(project: &Project, settings: &str) {
    project.write("superloop.toml", &format!("settle_ms = 20\nquiet_seconds = 0\n[notify]\n{settings}"));
}

/// A server on loopback that fails `failures` times. Gives its address, and the requests that it took.
fn server(failures: usize) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, taken) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<String>>>::default());
    let record = Arc::clone(&taken);
    std::thread::spawn(move || {
        for (index, stream) in listener.incoming().enumerate() {
            let (mut stream, mut request) = (BufReader::new(stream.unwrap()), String::new());
            while !request.ends_with("\r\n\r\n") && stream.read_line(&mut request).unwrap() > 0 {}
            let length = request
                .to_lowercase()
                .lines()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
            record.lock().unwrap().extend((index >= failures).then_some(request));
            let status = if index < failures { 503 } else { 200 };
            write!(stream.get_mut(), "HTTP/1.1 {status} X\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
                .unwrap();
        }
    });
    (address, taken)
}

#[test]
fn each_occasion_is_told_once_across_restarts() {
    let project = Project::new();
    notify(&project, r#"command = ["sh", "-c", "cat >> \"$STAGE/told\""]"#);
    project.config(json!({ "approval": true })).spec("a", "Do it.");
    let told = || {
        let lines = std::fs::read_to_string(project.stage.join("told")).unwrap_or_default();
        let notices = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        notices
            .map(|notice| format!("{} {}", notice["loop_id"], notice["state"]).replace('"', ""))
            .collect::<Vec<_>>()
    };
    let daemon = project.daemon();
    project.wait("the first notice", || told().len() == 1);
    daemon.end_with(Signal::KILL);
    project.ok(&["run"]);
    project.ok(&["approve", "a"]);
    project.ok(&["run"]);
    project.roles("implementer() { :; }").spec("b", "Do it.").fails(&["run"]);
    std::fs::remove_dir_all(project.root.join(".superloop/daemon")).unwrap();
    project.fails(&["run"]);
    assert_eq!(told(), ["a waiting", "a complete", "b stopped"]);
}

#[test]
fn webhooks_are_retried_and_their_secrets_stay_out_of_logs_and_turns() {
    let mut project = Project::new();
    let servers = [("json", server(1)), ("slack", server(0)), ("ntfy", server(0))];
    let mut settings = String::new();
    for (format, (address, _)) in &servers {
        project.env.push((format!("HOOK_{format}"), format!("{address}/s3cret-path")));
        settings += &format!(
            "[[notify.webhooks]]\nurl_env = \"HOOK_{format}\"\ntoken_env = \"TOKEN\"\nformat = \"{format}\"\n"
        );
    }
    project.env.push(("TOKEN".into(), "s3cret-token".into()));
    notify(&project, &settings);
    project.roles("planner() { env; echo 'Ask <!channel>?' > \"$DESK/question.md\"; }").spec("a", "Do it.");
    let _daemon = project.daemon();
    project
        .wait("three deliveries", || servers.iter().all(|(_, (_, taken))| taken.lock().unwrap().len() == 1));

    let [plain, slack, ntfy] = servers.map(|(_, (_, taken))| taken.lock().unwrap()[0].clone());
    assert_has(&plain, r#""reason":"question""#);
    assert_has(&slack, "&lt;!channel&gt;");
    assert_has(&ntfy, "Bearer s3cret-token");
    assert_has(&project.log(), "503");
    let search = project
        .program("grep")
        .args(["-rl", "s3cret", ".superloop"])
        .arg(project.stage.join("log"))
        .output()
        .unwrap();
    assert_eq!(printed(&search), "");
}

#[test]
fn a_notifier_that_hangs_holds_no_loop_up() {
    let project = Project::new();
    notify(&project, r#"command = ["sh", "-c", "while [ -d \"$STAGE\" ]; do sleep 0.1; done"]"#);
    let _daemon = project.spec("a", "Do it.").spec("b", "---\nafter: a\n---\nDo it.").daemon();
    project.wait_for("b", "complete");
    assert!(!project.log().contains("took too long"));
}
