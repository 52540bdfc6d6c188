//! The keeper, run alone.
#![cfg(target_os = "linux")]

mod ending;
mod output;
mod starting;

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::fs::{CWD, Mode, OFlags, mkfifoat};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_superloop");
/// Shell that prints what Claude Code prints last.
const SAY_RESULT: &str = r#"echo '{"type":"result","subtype":"success","is_error":false,"result":"all done","total_cost_usd":0.25}'"#;
/// Shell that waits for `Turn::release`.
const AWAIT_RELEASE: &str = "while [ ! -e released ]; do sleep 0.02; done";

/// A turn's folder and a workspace. Dropping it deletes the folder, which ends a keeper that still runs.
struct Turn {
    root: TempDir,
    request: Value,
}

impl Turn {
    fn gates(scripts: &[&str]) -> Self {
        let root = tempfile::Builder::new().prefix("a turn ").tempdir().unwrap();
        fs::create_dir_all(root.path().join("work/desk")).unwrap();
        fs::create_dir(root.path().join("turn")).unwrap();
        fs::write(root.path().join("turn/prompt.md"), "the prompt\n").unwrap();
        let commands: Vec<_> = scripts.iter().map(|script| ["sh", "-c", script]).collect();
        let request = json!({
            "version": 1,
            "id": format!("turn-{}", fastrand::u64(..)),
            "role": "not the keeper's business",
            "launch": {
                "cwd": root.path().join("work"),
                "desk": root.path().join("work/desk"),
                "commands": commands,
                "keep_going": false,
                "env": {},
                "prompt_on_stdin": false,
                "timeout_seconds": 300,
            },
        });
        Self { root, request }
    }

    fn agent(script: &str) -> Self {
        Self::gates(&[script]).with("dialect", json!("plain")).with("prompt_on_stdin", json!(true))
    }

    fn with(mut self, key: &str, value: Value) -> Self {
        self.request["launch"][key] = value;
        self
    }

    fn file(&self, name: &str) -> PathBuf {
        self.root.path().join("turn").join(name)
    }

    fn work(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    fn write_program(&self, name: &str, text: &str) {
        // Written by another process: a descriptor of this one could leak into a fork, and make the file busy.
        let mut shell = Command::new("sh");
        assert!(
            shell
                .args(["-c", r#"printf %s "$0" > "$1""#, text])
                .arg(self.work(name))
                .status()
                .unwrap()
                .success()
        );
        fs::set_permissions(self.work(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Gives `launcher` the arguments of a keeper of this turn.
    fn keeper(&self, mut launcher: Command) -> Command {
        if !self.file("request.json").exists() {
            fs::write(self.file("request.json"), self.request.to_string()).unwrap();
        }
        launcher.arg("__keeper").arg(self.file("")).stdin(Stdio::null());
        launcher
    }

    fn start(&self) -> Child {
        self.keeper(Command::new(BINARY)).spawn().unwrap()
    }

    fn finish(&self, mut keeper: Child) -> Value {
        wait_until("the keeper ends", || keeper.try_wait().unwrap().is_some());
        assert!(keeper.wait().unwrap().success());
        serde_json::from_slice(&fs::read(self.file("exit.json")).unwrap()).unwrap()
    }

    fn run(&self) -> Value {
        self.finish(self.start())
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.file("output.log")).unwrap_or_default()).into_owned()
    }

    fn wait_for_log(&self, text: &str) {
        wait_until(text, || self.log().contains(text));
    }

    fn release(&self) {
        fs::write(self.work("released"), "").unwrap();
    }

    /// A script that starts with `exec 9>family` passes that FIFO on to all its descendants.
    fn family(&self) -> Family {
        mkfifoat(CWD, self.work("family"), Mode::RWXU).unwrap();
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Family(rustix::fs::open(self.work("family"), flags, Mode::empty()).unwrap().into())
    }
}

struct Family(File);

impl Family {
    fn is_gone(&self) -> bool {
        matches!((&self.0).read(&mut [0]), Ok(0))
    }
}

fn send(keeper: &Child, signal: Signal) {
    kill_process(Pid::from_child(keeper), signal).unwrap();
}

fn codes(exit: &Value) -> Vec<i64> {
    exit["runs"].as_array().unwrap().iter().map(|run| run["code"].as_i64().unwrap()).collect()
}

#[track_caller]
fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "waited in vain for: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
