//! A scratch repository with a scripted agent, a private HOME, and the real binary.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_superloop");
/// Passes once the honest agent has done its work.
pub const TEST_COMMAND: &str = "grep -qx ok \"$SUPERLOOP_LOOP.txt\"";

pub struct Project {
    pub root: PathBuf,
    pub home: PathBuf,
    /// Outside the repository: the agent's script, its record of calls, and the files by which tests pace it.
    pub stage: PathBuf,
    /// Added to the environment of every command.
    pub env: Vec<(String, String)>,
    _scratch: TempDir,
}

impl Project {
    /// One commit on main, the honest agent of `agent.sh`, and [`TEST_COMMAND`].
    pub fn new() -> Self {
        let project = Self::bare();
        project.write("superloop.toml", "settle_ms = 20\nquiet_seconds = 0\n");
        project.config(json!({}));
        project
    }

    /// Likewise, with no file of Superloop's.
    pub fn bare() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let [root, home, stage] = ["my repo", "home", "stage"].map(|name| top.join(name));
        let project = Self { root, home, stage, env: Vec::new(), _scratch: scratch };
        write(&project.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
        write_program(&project.agent(), include_str!("agent.sh"));
        project.roles("");
        project.write("README.md", "A project.\n");
        project.git(&["init", "-q", "-b", "main"]);
        project.commit("Begin", &["README.md"]);
        project
    }

    pub fn agent(&self) -> PathBuf {
        self.stage.join("agent.sh")
    }

    /// Shell functions that replace the honest roles; `agent.sh` lists what they can use.
    pub fn roles(&self, functions: &str) -> &Self {
        write(&self.stage.join("roles.sh"), functions);
        self
    }

    /// Writes the config, with these keys over the usual `defaults`.
    pub fn config(&self, defaults: Value) -> &Self {
        let mut all = json!({ "tests": { "commands": [TEST_COMMAND] }, "retry": { "backoff_seconds": 0 } });
        all.as_object_mut().unwrap().extend(defaults.as_object().unwrap().clone());
        let config = json!({ "runners": { "script": { "command": [self.agent()] } }, "defaults": all });
        self.write(".superloop/config.json", &format!("{config:#}"))
    }

    pub fn spec(&self, id: &str, text: &str) -> &Self {
        self.write(&format!(".superloop/specs/{id}.md"), text)
    }

    /// Saves a file by rename, so that nobody sees half of it.
    pub fn write(&self, path: &str, text: &str) -> &Self {
        write(&self.root.join(path), text);
        self
    }

    /// Empty if the file is not there.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_default()
    }

    pub fn replace(&self, path: &str, from: &str, to: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(from), "{path} does not hold {from:?}:\n{text}");
        self.write(path, &text.replacen(from, to, 1))
    }

    pub fn exists(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    /// Any program, in the repository and with a clean environment.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().stdin(Stdio::null());
        command.env("PATH", std::env::var("PATH").unwrap()).env("HOME", &self.home).env("STAGE", &self.stage);
        command
            .env("SUPERLOOP_BINARY", BINARY)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("TZ", "UTC")
            .envs(self.env.clone());
        command
    }

    pub fn git(&self, args: &[&str]) -> String {
        succeeded(&self.program("git").args(args).output().unwrap()).trim_end().to_owned()
    }

    /// A script that must succeed, in the repository.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        succeeded(&self.program("sh").args(["-ec", script]).output().unwrap()).trim_end().to_owned()
    }

    /// The files of a commit, such as `README.md a.txt`.
    pub fn files(&self, commit: &str) -> String {
        self.git(&["ls-tree", "-r", "--name-only", commit]).replace('\n', " ")
    }

    pub fn commit(&self, message: &str, paths: &[&str]) {
        self.git(&[&["add", "--"], paths].concat());
        self.git(&["commit", "-qm", message]);
    }

    pub fn superloop(&self, args: &[&str]) -> Output {
        self.program(BINARY).args(args).output().unwrap()
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        succeeded(&self.superloop(args))
    }

    /// All that a command printed, which must exit 1.
    #[track_caller]
    pub fn fails(&self, args: &[&str]) -> String {
        let output = self.superloop(args);
        assert_eq!(output.status.code(), Some(1), "{}", printed(&output));
        printed(&output)
    }

    /// Starts a daemon, and waits until it has the lock.
    pub fn daemon(&self) -> Daemon {
        let daemon = self.background(&["daemon"]);
        self.wait("the daemon", || self.overview()["daemon"]["pid"] == daemon.0.id());
        daemon
    }

    /// Starts a command whose output goes to [`Self::log`].
    pub fn background(&self, args: &[&str]) -> Daemon {
        let log = fs::OpenOptions::new().create(true).append(true).open(self.stage.join("log")).unwrap();
        Daemon(self.program(BINARY).args(args).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.stage.join("log")).unwrap_or_default()
    }

    pub fn overview(&self) -> Value {
        serde_json::from_str(&self.ok(&["status", "--json"])).unwrap()
    }

    /// Null if there is no such loop.
    pub fn status(&self, id: &str) -> Value {
        self.overview()["loops"]
            .as_array()
            .unwrap()
            .iter()
            .find(|status| status["id"] == id)
            .cloned()
            .unwrap_or_default()
    }

    pub fn hint(&self, id: &str) -> String {
        self.status(id)["hint"].as_str().unwrap_or_default().to_owned()
    }

    /// Such as `complete` or `waiting/approval`.
    pub fn state(&self, id: &str) -> String {
        let status = self.status(id);
        [&status["state"], &status["reason"]]
            .into_iter()
            .filter_map(Value::as_str)
            .collect::<Vec<_>>()
            .join("/")
    }

    #[track_caller]
    pub fn wait_for(&self, id: &str, state: &str) {
        self.wait(&format!("{id} to be {state}"), || self.state(id) == state);
    }

    #[track_caller]
    pub fn wait(&self, what: &str, mut holds: impl FnMut() -> bool) {
        let deadline = Instant::now() + Duration::from_secs(300);
        while !holds() {
            assert!(
                Instant::now() < deadline,
                "gave up waiting for {what}\n{}\n{}",
                self.log(),
                printed(&self.superloop(&["status"]))
            );
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Waits until an agent has come to `hold NAME`.
    #[track_caller]
    pub fn wait_at(&self, name: &str) {
        self.wait(&format!("an agent to come to {name}"), || self.stage.join(format!("at-{name}")).exists());
    }

    pub fn release(&self, name: &str) {
        write(&self.stage.join(format!("go-{name}")), "");
    }

    /// Every call of the agent, in order.
    pub fn calls(&self) -> Vec<Call> {
        let call = |line: &str| {
            let words: Vec<_> = line.split(' ').collect();
            let [id, role, iteration, _turn, pid] = words[..] else { panic!("{line}") };
            Call {
                id: id.into(),
                role: role.into(),
                iteration: iteration.parse().unwrap(),
                pid: pid.parse().unwrap(),
            }
        };
        fs::read_to_string(self.stage.join("calls")).unwrap_or_default().lines().map(call).collect()
    }

    /// The roles that were called for a loop, such as `planner implementer`.
    pub fn played(&self, id: &str) -> String {
        self.calls()
            .into_iter()
            .filter(|call| call.id == id)
            .map(|call| call.role)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The folders of a role's turns, from the root.
    pub fn turns(&self, id: &str, role: &str) -> Vec<String> {
        let folder = format!(".superloop/loops/{id}/turns");
        let names = fs::read_dir(self.root.join(&folder))
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut turns: Vec<_> =
            names.filter(|name| name.get(5..) == Some(role)).map(|name| format!("{folder}/{name}")).collect();
        turns.sort();
        turns
    }

    pub fn prompts(&self, id: &str, role: &str) -> Vec<String> {
        self.turns(id, role).iter().map(|turn| self.read(&format!("{turn}/prompt.md"))).collect()
    }

    /// A loop's events of one name.
    pub fn events(&self, id: &str, name: &str) -> Vec<Value> {
        let lines = self.read(&format!(".superloop/loops/{id}/events.jsonl"));
        lines
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|event| event["event"] == name)
            .collect()
    }
}

#[derive(Debug, Clone)]
pub struct Call {
    pub id: String,
    pub role: String,
    pub iteration: u32,
    pub pid: i32,
}

/// Killed when dropped. Its keepers end when the project's folder goes.
pub struct Daemon(pub Child);

impl Daemon {
    /// Whether it then exits with 0.
    pub fn end_with(mut self, signal: Signal) -> bool {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
        self.0.wait().unwrap().success()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn write(path: &Path, text: &str) {
    let folder = path.parent().unwrap();
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join(".saving"), text).unwrap();
    fs::rename(folder.join(".saving"), path).unwrap();
}

/// Written by a child, since a file that one of our threads holds open while another forks cannot be run.
pub fn write_program(path: &Path, text: &str) {
    let source = path.with_extension("source");
    write(&source, text);
    assert!(Command::new("cp").arg(&source).arg(path).status().unwrap().success());
    fs::remove_file(source).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

pub fn printed(output: &Output) -> String {
    format!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr))
}

#[track_caller]
fn succeeded(output: &Output) -> String {
    assert!(output.status.success(), "{}: {}", output.status, printed(output));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The folder of shared data, for ignored tests.
pub fn shared() -> PathBuf {
    std::env::var_os("SUPERLOOP_SHARED").expect("SUPERLOOP_SHARED must name the shared folder").into()
}

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}
