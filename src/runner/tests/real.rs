//! The pinned CLIs, started as `invocation` says, in a linked worktree.

#[path = "../../../tests/it/clis.rs"]
mod clis;

use std::path::PathBuf;
use std::process::Command;

use clis::{ANSWER, CLIS, Model};
use fs_err as fs;
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::format::cast::Thinking;
use crate::format::tree::DESKS;

const PROMPT: &str = "# Work\n\nDo the work.\n";
const SCRIPT: &str = r#"echo "$SUPERLOOP_ROLE" > work.txt && echo done > "$SUPERLOOP_DESK/report.md""#;

struct Bench {
    folder: TempDir,
    workspace: PathBuf,
    desk: PathBuf,
}

impl Bench {
    fn outside_git() -> Self {
        // Not under /tmp, which Codex's sandbox leaves writable anyway.
        let folder = TempDir::new_in("/var/tmp").unwrap();
        let workspace = folder.path().join("work tree");
        let desk = workspace.join(DESKS).join("turn");
        Self { folder, workspace, desk }
    }

    fn worktree() -> Self {
        let bench = Self::outside_git();
        let script = "git init -q repo && cd repo && git -c user.name=T -c user.email=t@example.invalid \
                      commit -q --allow-empty -m start && git worktree add -q -b loop '../work tree'";
        assert!(
            Command::new("sh").args(["-c", script]).current_dir(&bench.folder).status().unwrap().success()
        );
        fs::create_dir_all(&bench.desk).unwrap();
        fs::write(bench.workspace.join(DESKS).join(".gitignore"), DESK_GITIGNORE).unwrap();
        bench
    }

    fn command(&self, model: &Model, cli: &str) -> Command {
        fs::create_dir_all(&self.desk).unwrap();
        let mut command = Command::new("timeout");
        command.arg("120").current_dir(&self.workspace).env_clear();
        command.envs(model.env(cli, &self.folder.path().join("home")));
        // As the keeper does.
        command
            .env("PWD", &self.workspace)
            .env("SUPERLOOP_ROLE", "implementer")
            .env("SUPERLOOP_DESK", &self.desk);
        command
    }

    fn run(&self, model: &Model, cast: &Cast, runner: &Runner) -> Reading {
        let prompt_file = &self.folder.path().join("prompt.md");
        fs::write(prompt_file, PROMPT).unwrap();
        let last_message_file = &self.desk.join("last.txt");
        let as_root = rustix::process::geteuid().is_root();
        let place = Place { workspace: &self.workspace, prompt_file, last_message_file, as_root, ..place() };
        let call = invocation(cast, runner, &place);
        let stdin = std::fs::File::open(prompt_file).unwrap();
        let output =
            self.command(model, &cast.runner).args(&call.argv).envs(&call.env).stdin(stdin).output().unwrap();

        let mut narrator = Narrator::new(Some(call.dialect));
        let log = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
        println!(
            "{:?}\n{}",
            call.argv,
            log.lines().flat_map(|line| narrator.line(line)).collect::<Vec<_>>().join("\n")
        );
        let mut reader = Reader::new(call.dialect);
        reader.feed(Stream::Out, &output.stdout);
        reader.feed(Stream::Err, &output.stderr);
        let now = &ZonedDateTime::now;
        reader.finish(&Ending { code: output.status.code(), now, last_message: None, prompt: PROMPT })
    }

    fn assert_worked(&self, reading: &Reading) {
        assert_eq!((reading.message.as_str(), &reading.failure), (ANSWER, &None));
        assert_eq!((reading.usage.input_tokens, reading.usage.output_tokens), (Some(2000), Some(100)));
        assert_eq!(fs::read_to_string(self.workspace.join("work.txt")).unwrap(), "implementer\n");
        assert!(self.desk.join("report.md").exists());
    }
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn built_in_runners_write_the_worktree_and_open_sockets() {
    let listen_and_call = "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())";
    for cli in CLIS {
        let (bench, model) =
            (Bench::worktree(), Model::running(&format!("python3 -c \"{listen_and_call}\" && {SCRIPT}")));
        let reading =
            bench.run(&model, &Cast { thinking: Some(Thinking::High), ..cast(cli) }, &Runner::default());
        bench.assert_worked(&reading);
        assert_eq!(reading.usage.cost_usd.is_some(), reports_cost(dialect(cli, &Runner::default())), "{cli}");
        let requests = model.requests();
        let last = requests.iter().rfind(|request| request["replies"] == 1).unwrap();
        let effort = [&last["output_config"]["effort"], &last["reasoning"]["effort"]];
        assert!(cli == "gemini" || effort.contains(&&json!("high")), "{cli}: {effort:?}");
    }
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn built_in_runners_work_outside_git() {
    for cli in CLIS {
        let bench = Bench::outside_git();
        let cast = Cast { thinking: Some(Thinking::None), ..cast(cli) };
        bench.assert_worked(&bench.run(&Model::running(SCRIPT), &cast, &Runner::default()));
    }
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn file_tools_reach_the_ignored_desk() {
    for (cli, read, write, key) in [
        ("claude", "Read", "Write", "file_path"),
        ("opencode", "read", "write", "filePath"),
        ("gemini", "read_file", "write_file", "file_path"),
    ] {
        let bench = Bench::worktree();
        fs::write(bench.desk.join("spec.md"), "words of the spec").unwrap();
        let model = Model::playing(&json!([
            {"tool": read, "input": {key: bench.desk.join("spec.md")}},
            {"tool": write, "input": {key: bench.desk.join("report.md"), "content": "done"}},
            {"text": ANSWER},
        ]));
        assert_eq!(bench.run(&model, &cast(cli), &Runner::default()).failure, None);
        assert!(bench.desk.join("report.md").exists(), "{cli}");
        let status = bench.command(&model, cli).args(["git", "status", "--porcelain"]).output().unwrap();
        assert!(status.status.success() && status.stdout.is_empty(), "{status:?}");
        assert!(
            model.requests().iter().any(|request| request.to_string().contains("words of the spec")),
            "{cli}"
        );
    }
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn legacy_lines_run() {
    for (cli, runner) in [
        ("claude", runner("claude", "--dangerously-skip-permissions --print -C {repo} -")),
        ("codex", runner("codex exec", "--full-auto -C {repo} --output-last-message {last_message_file} -")),
    ] {
        let bench = Bench::worktree();
        bench.assert_worked(&bench.run(&Model::running(SCRIPT), &cast(cli), &runner));
    }
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn refusals_are_told_apart() {
    for cli in CLIS {
        let reading = Bench::worktree().run(&Model::failing("auth"), &cast(cli), &Runner::default());
        assert_eq!(kind(&reading), Some(FailureKind::Login), "{cli}: {reading:?}");
    }
    // opencode retries a limit in silence.
    for cli in ["claude", "codex", "gemini"] {
        let reading = Bench::worktree().run(&Model::failing("usage_limit"), &cast(cli), &Runner::default());
        let wait = reading
            .failure
            .and_then(|failure| failure.resets_at)
            .unwrap()
            .duration_since(jiff::Timestamp::now());
        assert!((115..=120).contains(&wait.as_mins()), "{cli}: {wait}");
    }
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn claude_reports_its_fullest_window() {
    let reset = jiff::Timestamp::now().as_second() + 3600;
    let headers = json!({
        "anthropic-ratelimit-unified-status": "allowed",
        "anthropic-ratelimit-unified-5h-utilization": "0.5",
        "anthropic-ratelimit-unified-5h-reset": reset.to_string(),
        "anthropic-ratelimit-unified-7d-utilization": "0.25",
        "anthropic-ratelimit-unified-7d-reset": (reset + 86_400).to_string(),
    });
    let model = Model::playing(&json!([{"text": ANSWER, "headers": headers}]));
    let window = Bench::worktree().run(&model, &cast("claude"), &Runner::default()).utilisation.unwrap();
    assert_eq!((window.percent, window.resets_at.unwrap().as_second()), (50.0, reset));
}

#[test]
#[ignore = "needs the pinned CLIs"]
fn help_lists_the_required_flags() {
    let (bench, model) = (Bench::outside_git(), Model::running("true"));
    for cli in CLIS {
        let required = required_flags(dialect(cli, &Runner::default())).unwrap();
        let output = bench.command(&model, cli).arg(cli).args(required.help).output().unwrap();
        let help = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        for flag in required.flags {
            assert!(help.contains(flag), "{cli} {flag}");
        }
    }
}
