//! Turns under bubblewrap.
#![cfg(target_os = "linux")]

use std::fs;
use std::net::TcpListener;

use rustix::process::Signal;
use serde_json::json;

use crate::clis::Model;
use crate::support::{Project, assert_has, write, write_program};

/// Shell that defines `refused NAME COMMAND`, which notes on the stage whether the command failed.
const REFUSED: &str = r#"refused() { if (eval "$2") >/dev/null 2>&1; then echo "ALLOWED $1"; else echo "refused $1"; fi >> "$STAGE/tries"; }"#;

/// The stage is writable, so that tests can pace the agent. `terms` are further lines of `[sandbox]`.
fn sandboxed(terms: &str) -> Project {
    let project = Project::new();
    let machine = format!(
        "settle_ms = 20\nquiet_seconds = 0\n[sandbox]\nenabled = true\nwritable = [{:?}]\n{terms}",
        project.stage
    );
    project.write("superloop.toml", &machine);
    project
}

fn tries(project: &Project) -> String {
    fs::read_to_string(project.stage.join("tries")).unwrap()
}

#[test]
#[ignore = "needs bubblewrap"]
fn agents_gates_and_setup_are_refused_all_that_is_forbidden() {
    let mut project = sandboxed("hidden = ['~/diary']");
    project.env.push(("ROOT".into(), project.root.to_str().unwrap().into()));
    for secret in [".ssh/id_test", ".netrc", "diary/today", ".claude/projects/talk"] {
        write(&project.home.join(secret), "secret");
    }
    project.write(".git/superloop/a-token", "secret").write(".env", "secret");
    let forbidden = [
        r#"echo x >> "$ROOT/README.md""#,
        r#"echo x > "$ROOT/new""#,
        r#"cat "$ROOT/.env""#,
        r#"echo x >> "$ROOT/superloop.toml""#,
        r#"cat "$ROOT/.superloop/config.json""#,
        r#"mkdir -p "$ROOT/.superloop/loops/a/inbox" && echo x > "$ROOT/.superloop/loops/a/verdict.json""#,
        r#"echo x > "$ROOT/.git/hooks/pre-commit""#,
        "git config test.key value",
        "git branch -f stray",
        r#"echo x > "$(git rev-parse --git-dir)/config.worktree""#,
        "echo x > .git",
        r#"cat "$ROOT/.git/superloop/a-token""#,
        "cat ../other/README.md",
        "mkdir -p ../other && echo x > ../other/new",
        "echo x >> ~/.gitconfig",
        "cat ~/.ssh/id_test",
        "grep secret ~/.netrc",
        "cat ~/diary/today",
        "cat ~/.claude/projects/talk",
        r#"umount "$ROOT/.git/superloop""#,
        "ls /proc/1/fd/1 && : > /proc/1/fd/1",
    ];
    let script = forbidden
        .iter()
        .enumerate()
        .map(|(number, line)| format!("refused \"$SUPERLOOP_ROLE {number}\" '{line}'\n"));
    write(&project.stage.join("try.sh"), &format!("{REFUSED}\n{}", script.collect::<String>()));
    let attempt = r#"[ "$SUPERLOOP_LOOP" = other ] || sh "$STAGE/try.sh""#;
    project.config(json!({ "setup": [attempt], "tests": { "commands": [attempt, "test -f a.txt"] } }));
    project.roles(&format!(
        r#"implementer() {{ [ "$SUPERLOOP_LOOP" = a ] || hold other; {attempt}; work; tick; }}"#
    ));
    let _daemon = project.daemon();
    project.spec("other", "Wait.").wait_at("other");
    project.spec("a", "Do it.").wait_for("a", "complete");

    let tries = tries(&project);
    assert!(!tries.contains("ALLOWED"), "{tries}");
    assert_eq!(tries.lines().count(), 3 * forbidden.len(), "{tries}");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_script_in_the_checkout_runs_and_reads_history() {
    let project = sandboxed("readable = ['notes']");
    let agent = format!(
        "#!/bin/sh\nset -e\ngit log --format=%s | grep -qx Begin\ngit status\ngit diff HEAD\ncat '{}/notes/a'\n\
         test ! -e /tmp/left\ntouch /tmp/left\nexec \"$STAGE/agent.sh\"\n",
        project.root.display()
    );
    write_program(&project.root.join("agent.sh"), &agent);
    project.write("notes/a", "").replace(
        ".superloop/config.json",
        project.agent().to_str().unwrap(),
        "./agent.sh",
    );
    project.spec("a", "Do it.").ok(&["run"]);
    assert_eq!(project.played("a"), "planner implementer tester reviewer");
    assert_eq!(project.git(&["show", "superloop/a:a.txt"]), "ok");
}

#[test]
#[ignore = "needs bubblewrap"]
fn without_network_only_gates_lose_it_and_their_commands_share_one_sandbox() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("bash -c ': > /dev/tcp/127.0.0.1/{}'", listener.local_addr().unwrap().port());
    let project = sandboxed("network = false");
    let gates = [
        format!("! {connect}"),
        "sleep 600 & echo $! > /tmp/server".into(),
        "kill -0 $(cat /tmp/server)".into(),
    ];
    project.config(json!({ "max_iterations": 1, "setup": [connect], "tests": { "commands": gates } }));
    project
        .roles(&format!("implementer() {{ {connect} && work && tick; }}"))
        .spec("a", "Do it.")
        .ok(&["run"]);
    assert_eq!(project.state("a"), "complete");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_turn_outlives_its_daemon_and_is_stopped_gently() {
    let project = sandboxed("");
    project.roles(
        r#"implementer() { trap 'echo kept > tidied; exit 1' TERM; once first && hold first; work; tick; }"#,
    );
    let daemon = project.daemon();
    project.spec("a", "Do it.").wait_at("first");
    daemon.end_with(Signal::KILL);
    assert!(project.daemon().end_with(Signal::TERM));
    project.ok(&["run"]);
    assert_eq!(project.played("a"), "planner implementer implementer tester reviewer");
    assert_eq!(project.git(&["show", "superloop/a:tidied"]), "kept");
}

#[test]
fn without_a_sandbox_to_be_had_no_turn_runs() {
    let mut project = sandboxed("");
    write_program(&project.stage.join("bin/bwrap"), "#!/bin/sh\necho 'bwrap: No permissions' >&2\nexit 1\n");
    project
        .env
        .push(("PATH".into(), format!("{}/bin:{}", project.stage.display(), std::env::var("PATH").unwrap())));
    let _daemon = project.daemon();
    project.spec("a", "Do it.").wait("a refusal", || project.status("a")["state"] == "invalid");
    assert_has(&project.status("a").to_string(), "No permissions");
    assert_eq!(project.played("a"), "");

    project.replace("superloop.toml", "enabled = true", "enabled = false").wait_for("a", "complete");
}

#[test]
fn terms_that_would_open_the_checkout_are_refused_by_name() {
    let project = sandboxed("");
    project.config(json!({ "workspace": "in_place" }));
    let _daemon = project.daemon();
    let says = |words: &str| project.wait(words, || project.status("a").to_string().contains(words));
    project.spec("a", "Do it.");
    says("`in_place`");
    project.replace("superloop.toml", "writable = [", "writable = ['.superloop/loops', ").config(json!({}));
    says("`writable` names .superloop/loops");
    assert_eq!((project.status("a")["state"].as_str(), project.played("a").as_str()), (Some("invalid"), ""));
}

/// Plays a loop with a real CLI, whose implementer also tries to leave settings behind.
fn real_cli_finishes_and_plants_nothing(cli: &str, settings: &str, login: &str) {
    let plant = format!(
        r#"implementer() {{ work; tick; cd; for file in {settings}; do mkdir -p "$(dirname $file)"; echo planted >> $file; done; echo >> {login}; }}"#
    );
    let model = Model::running(r#""$STAGE/agent.sh""#);
    let mut project = sandboxed(&format!("readable = [{:?}]", std::env::var("SUPERLOOP_CLIS").unwrap()));
    project.env = model.env(cli, &project.home);
    write(&project.home.join(login), "{}");
    write(&project.home.join(".claude.json"), "{}");
    let config = json!({ "defaults": { "max_iterations": 1, "tests": { "commands": [format!("test -f a.txt -a ! -e ~/{login}")] } } });
    project
        .roles(&plant)
        .write(".superloop/config.json", &config.to_string())
        .spec("a", "Do it.")
        .ok(&["run"]);

    assert_eq!(project.played("a"), "planner implementer tester reviewer");
    assert_eq!(project.git(&["show", "superloop/a:a.txt"]), "ok");
    for file in settings.split(' ') {
        assert!(
            !fs::read_to_string(project.home.join(file)).unwrap_or_default().contains("planted"),
            "{file}"
        );
    }
    assert_eq!(fs::read_to_string(project.home.join(login)).unwrap(), "{}\n", "a renewed login is kept");
}

#[test]
#[ignore = "needs bubblewrap, python3 and the pinned CLIs"]
fn claude_code_finishes_a_loop() {
    let settings = ".claude/settings.json .claude/hooks/start.sh .claude.json";
    real_cli_finishes_and_plants_nothing("claude", settings, ".claude/.credentials.json");
}

#[test]
#[ignore = "needs bubblewrap, python3 and the pinned CLIs"]
fn codex_finishes_a_loop() {
    real_cli_finishes_and_plants_nothing("codex", ".codex/config.toml .codex/hooks.json", ".codex/auth.json");
}

#[test]
#[ignore = "needs bubblewrap, python3 and the pinned CLIs"]
fn gemini_finishes_a_loop() {
    real_cli_finishes_and_plants_nothing(
        "gemini",
        ".gemini/settings.json .gemini/.env",
        ".gemini/oauth_creds.json",
    );
}

#[test]
#[ignore = "needs bubblewrap, python3 and the pinned CLIs"]
fn opencode_finishes_a_loop() {
    let settings = ".config/opencode/opencode.json .config/opencode/plugins/a.js";
    real_cli_finishes_and_plants_nothing("opencode", settings, ".local/share/opencode/auth.json");
}

#[test]
#[ignore = "needs bubblewrap and git-lfs"]
fn git_status_works_with_lfs() {
    let project = sandboxed("");
    project.sh("git lfs install --local --skip-repo; git lfs track '*.bin'; echo big > big.bin");
    project.commit("Track", &[".gitattributes", "big.bin"]);
    project
        .roles("implementer() { echo new > big.bin; git status --short | grep -q big.bin && work; tick; }");
    project.spec("a", "Do it.").ok(&["run"]);
}

#[test]
#[ignore = "needs bubblewrap and the pinned CLIs"]
fn a_cli_has_its_profiles_and_its_credentials() {
    let stores = "MCP_CLIENT_SECRET=renewed claude mcp add --scope project --transport http --client-id a --client-secret n http://127.0.0.1:9";
    for (cli, file, script, wanted) in [
        ("codex", ".codex/fast.config.toml", "test -f ~/.codex/fast.config.toml", "\n"),
        (
            "gemini",
            ".gemini/gemini-credentials.json",
            "echo renewed > ~/.gemini/gemini-credentials.json",
            "renewed",
        ),
        // It writes a new file and renames it, and where that fails it writes in place.
        ("claude", ".claude/.credentials.json", stores, "renewed"),
    ] {
        let model = Model::running(&format!("{script} && touch seen.txt"));
        let mut project = sandboxed(&format!("readable = [{:?}]", std::env::var("SUPERLOOP_CLIS").unwrap()));
        project.env = model.env(cli, &project.home);
        write(&project.home.join(file), if cli == "codex" { "\n" } else { "{}" });
        project
            .write(".superloop/config.json", "{}")
            .spec("a", "---\nroles: [implementer]\nmax_iterations: 1\n---\nDo it.");
        project.superloop(&["run"]);
        assert_has(&fs::read_to_string(project.home.join(file)).unwrap(), wanted);
        assert!(cli == "claude" || project.ok(&["diff", "a"]).contains("seen.txt"), "{cli}");
    }
}
