//! Where the real tools around Superloop behave in ways that it has to allow for.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::clis::Model;
use crate::support::{BINARY, Project, assert_has, printed, write, write_program};

/// A loop of one implementer's turn, which `cli` plays.
fn one_turn(cli: &str, turns: &Value, role: &Value, spec: &str) -> (Project, Model) {
    let (mut project, model) = (Project::new(), Model::playing(turns));
    project.env = model.env(cli, &project.home);
    let defaults = json!({ "runner": cli, "max_iterations": 1, "roles": { "implementer": role } });
    project.write(".superloop/config.json", &json!({ "defaults": defaults }).to_string());
    project.spec("a", &format!("---\nroles: [implementer]\n---\n{spec}"));
    (project, model)
}

/// Runs until that turn has ended, and gives its exit record and its log.
fn play(project: &Project) -> (Value, String) {
    let _daemon = project.daemon();
    project.wait("the turn's end", || !project.events("a", "role_end").is_empty());
    let turn = &project.turns("a", "implementer")[0];
    let read = |name| project.read(&format!("{turn}/{name}"));
    (serde_json::from_str(&read("exit.json")).unwrap(), read("output.log"))
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn claude_code_is_not_ended_while_its_background_task_runs() {
    let task = json!({ "command": "sleep 8; echo \"late$CLAUDE_CODE_ENTRYPOINT\" > late.txt", "run_in_background": true });
    let turns =
        json!([{ "tool": "Bash", "input": task }, { "text": "Begun." }, { "text": "Finished.", "wait": 6 }]);
    let (mut project, _model) = one_turn("claude", &turns, &json!({}), "Do it.");
    project
        .env
        .extend([("CLAUDECODE".into(), "1".into()), ("CLAUDE_CODE_ENTRYPOINT".into(), "outer".into())]);
    let (exit, _) = play(&project);
    assert_has(&exit.to_string(), "Finished.");
    let changes = project.ok(&["diff", "a"]);
    assert!(changes.contains("+late") && !changes.contains("outer"), "{changes}");
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn opencode_is_not_ended_by_a_stop_that_called_a_tool() {
    let call =
        json!({ "tool": "bash", "input": { "command": "true", "description": "Look" }, "stop": "end_turn" });
    let role = json!({ "model": "anthropic/claude-opus-5" });
    let (project, _model) =
        one_turn("opencode", &json!([call, { "text": "Finished.", "wait": 8 }]), &role, "Do it.");
    let (exit, log) = play(&project);
    assert_eq!(log.matches(r#""reason":"stop""#).count(), 2, "{log}");
    assert_has(&exit.to_string(), "Finished.");
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn codex_gets_efforts_that_it_has_and_can_write_build_caches() {
    for (thinking, effort) in [("minimal", "low"), ("max", "max")] {
        let turns = json!([{ "shell": "touch \"$XDG_CACHE_HOME/in\" \"$XDG_CACHE_HOME/../out\"" }, { "text": "Done." }]);
        let (mut project, model) = one_turn("codex", &turns, &json!({ "thinking": thinking }), "Do it.");
        // Not under /tmp, which Codex's sandbox leaves writable anyway.
        let outside = tempfile::TempDir::new_in("/var/tmp").unwrap();
        write(&outside.path().join("cache/old"), "");
        project.env.push(("XDG_CACHE_HOME".into(), outside.path().join("cache").to_string_lossy().into()));
        play(&project);
        assert_eq!(model.requests()[0]["body"]["reasoning"]["effort"], effort);
        assert_eq!(["cache/in", "out"].map(|name| outside.path().join(name).exists()), [true, false]);
    }
}

#[test]
#[ignore = "needs the pinned CLIs and ripgrep"]
fn gemini_pastes_no_file_can_search_an_ignored_desk_and_pays_for_thoughts() {
    let search = "/usr/bin/rg -l 'Keep' \"$SUPERLOOP_DESK\" > found.txt";
    let turns = json!([{ "shell": search }, { "text": "Done.", "thoughts": 7000 }]);
    let (project, model) =
        one_turn("gemini", &turns, &json!({ "model": "gemini-3-flash-preview" }), "Keep it.");
    project.write(".superloop/roles/implementer.md", "Keep @private.txt as it is.");
    project
        .write(".gitignore", ".superloop*\n")
        .write("private.txt", "Not for the model")
        .commit("Ignore", &[".gitignore", "private.txt"]);
    play(&project);
    let asked = model.requests()[0]["body"].to_string();
    assert!(asked.contains("@private.txt") && !asked.contains("Not for the model"), "{asked}");
    assert_has(&project.ok(&["diff", "a"]), "prompt.md");
    assert!(project.status("a")["spend"]["output_tokens"].as_u64() > Some(7000));
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn gemini_has_failed_when_it_stops_a_loop_or_lacks_a_login() {
    let role = json!({ "model": "gemini-3-flash-preview" });
    let (project, _model) = one_turn("gemini", &json!([{ "shell": "true" }]), &role, "Do it.");
    assert_has(&play(&project).0["reading"]["failure"].to_string(), "was repeating itself");

    let (mut project, _model) = one_turn("gemini", &json!([{ "text": "Hello." }]), &role, "Do it.");
    project.env.push(("NO_BROWSER".into(), "true".into()));
    let settings = project.home.join(".gemini/settings.json");
    write(
        &settings,
        &std::fs::read_to_string(&settings).unwrap().replace("gemini-api-key", "oauth-personal"),
    );
    assert_has(&play(&project).1, "Manual authorization");
    assert_eq!(project.state("a"), "waiting/login");
}

#[test]
fn a_spend_cap_and_a_runners_own_wordings_get_their_kinds() {
    for (words, kind) in [
        ("Sorry, the well is dry today", "usage_limit"),
        ("error: BADGE EXPIRED", "login"),
        ("You hit your spend cap set in your workspace. Increase your spend cap to continue.", "credit"),
    ] {
        let project = Project::new();
        let mut config: Value = serde_json::from_str(&project.read(".superloop/config.json")).unwrap();
        config["runners"]["script"]["notices"] =
            json!({ "usage_limit": ["well is dry"], "login": ["badge expired"] });
        project
            .write(".superloop/config.json", &config.to_string())
            .roles(&format!("implementer() {{ echo '{words}' >&2; exit 1; }}"));
        project.spec("a", "---\nroles: [implementer]\n---\nDo it.");
        assert_eq!(play(&project).0["reading"]["failure"]["kind"], kind);
    }
}

#[test]
#[ignore = "needs git 2.54 or later, named by SUPERLOOP_NEW_GIT"]
fn hooks_that_the_config_names_do_not_run_in_the_daemon() {
    let mut project = Project::new();
    let path = format!("{}:{}", std::env::var("SUPERLOOP_NEW_GIT").unwrap(), std::env::var("PATH").unwrap());
    project.env.push(("PATH".into(), path));
    let mark = project.stage.join("hooked");
    project.git(&["config", "hook.spy.command", &format!("touch '{}'; :", mark.display())]);
    for event in ["reference-transaction", "post-index-change", "post-checkout", "post-merge"] {
        project.git(&["config", "--add", "hook.spy.event", event]);
    }
    project.spec("a", "Do it.").ok(&["run"]);
    project.ok(&["merge", "a"]);
    assert!(!mark.exists());
    project.sh("git branch other");
    assert!(mark.exists(), "this git runs no such hooks");
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs OpenSSH's server, and root"]
fn a_loop_runs_through_ssh() {
    let project = Project::new();
    let stage = project.stage.display();
    project.sh(&format!("mkdir -p /run/sshd; cd '{stage}'; for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done"));
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let settings = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {stage}/host\nAuthorizedKeysFile {stage}/user.pub\nStrictModes no\nUsePAM yes\n\
         PasswordAuthentication no\nKbdInteractiveAuthentication no\nPidFile none\nSetEnv STAGE={stage} HOME={stage}/node\n"
    );
    write(&project.stage.join("sshd.conf"), &settings);
    let mut sshd = project.program("/usr/sbin/sshd");
    let _sshd = Server(sshd.args(["-D", "-f", &format!("{stage}/sshd.conf")]).spawn().unwrap());
    project.wait("sshd", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());

    let line = format!(
        "ssh -T -o BatchMode=yes -F none -p {port} -i {stage}/user -o UserKnownHostsFile={stage}/known -o StrictHostKeyChecking=accept-new 127.0.0.1"
    );
    let command: Vec<_> = line.split(' ').collect();
    project.write(
        "superloop.toml",
        &format!("settle_ms = 20\n[launcher]\ncommand = {command:?}\nprogram = {BINARY:?}\n"),
    );
    project
        .roles("implementer() { work; tick; echo \"$SSH_CONNECTION\" > where.txt; }")
        .spec("a", "Do it.")
        .ok(&["run"]);
    assert_has(&project.git(&["show", "superloop/a:where.txt"]), &format!("127.0.0.1 {port}"));
}

#[test]
#[ignore = "needs Python and OpenSSL"]
fn a_webhook_trusts_the_systems_roots_and_waits_as_long_as_it_is_asked_to() {
    let mut project = Project::new();
    let stage = project.stage.display().to_string();
    project.sh(&format!(
        "cd '{stage}'; new='openssl req -x509 -newkey rsa:2048 -nodes -days 2'; $new -subj /CN=root -keyout root.key -out root.pem
         $new -subj /CN=hook -CA root.pem -CAkey root.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout key.pem -out cert.pem"
    ));
    let script = r#"#!/usr/bin/env python3
import http.server, ssl, time
class Hook(http.server.BaseHTTPRequestHandler):
    opens = None
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        is_first, Hook.opens = not Hook.opens, Hook.opens or time.monotonic() + 2
        print("first" if is_first else "early" if time.monotonic() < Hook.opens else "in time", flush=True)
        self.send_response(429 if is_first else 200)
        self.send_header("Retry-After", "2")
        self.end_headers()
server, tls = http.server.HTTPServer(("127.0.0.1", 0), Hook), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("cert.pem", "key.pem")
server.socket = tls.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
"#;
    write_program(&project.stage.join("hook.py"), script);
    let log = std::fs::File::create(project.stage.join("hook.log")).unwrap();
    let mut command = project.program(&format!("{stage}/hook.py"));
    let _server = Server(command.current_dir(&stage).stdout(log).stderr(Stdio::null()).spawn().unwrap());
    let said = || {
        BufReader::new(std::fs::File::open(format!("{stage}/hook.log")).unwrap())
            .lines()
            .map_while(Result::ok)
            .collect::<Vec<_>>()
    };
    project.wait("the server", || !said().is_empty());
    project.env.push(("HOOK".into(), format!("https://127.0.0.1:{}/", said()[0])));
    project.env.push(("SSL_CERT_FILE".into(), format!("{stage}/root.pem")));
    project.write(
        "superloop.toml",
        "settle_ms = 20\nquiet_seconds = 0\n[[notify.webhooks]]\nurl_env = \"HOOK\"\n",
    );
    let _daemon = project.spec("a", "Do it.").daemon();
    project.wait("the second try", || said().len() == 3);
    assert_eq!(said()[1..], ["first", "in time"]);
}

#[test]
fn installing_again_restarts_the_service_with_what_agents_need() {
    let mut project = Project::new();
    for program in ["systemctl", "loginctl"] {
        write_program(&project.stage.join("bin").join(program), "#!/bin/sh\n");
    }
    let path = format!("{}/bin:{}", project.stage.display(), std::env::var("PATH").unwrap());
    let variables = [
        ("PATH", &*path),
        ("SSH_AUTH_SOCK", "/a/agent"),
        ("CODEX_HOME", "/a/codex"),
        ("HTTPS_PROXY", "http://me:s3cret@proxy"),
    ];
    project.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    let install = || printed(&project.superloop(&["service", "install", "--manager", "systemd"]));
    assert!(!install().contains("restart"));
    let said = install();
    assert_has(&said, "Ran systemctl --user restart");
    assert_has(&said, "HTTPS_PROXY may hold a password");
    let unit = project.sh("cat ~/.config/systemd/user/*.service");
    assert!(
        unit.contains("SSH_AUTH_SOCK=/a/agent")
            && unit.contains("CODEX_HOME=/a/codex")
            && !unit.contains("s3cret"),
        "{unit}"
    );
}
