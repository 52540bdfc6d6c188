//! The daemon's side, with shell scripts in the keeper's place.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::format::launch::{Started, TURN_VARIABLE, file};

const PATIENCE: Duration = Duration::from_secs(60);
const TAKE_THE_TURN: &str = r#"printf '{"version":1,"boot_id":"%s","pid":%s,"start_time":%s,"at":"2026-01-01T00:00:00Z"}' \
    "$(cat /proc/sys/kernel/random/boot_id)" $$ "$(cut -d' ' -f22 /proc/$$/stat)" > started"#;

struct Turn {
    root: TempDir,
    id: String,
}

impl Turn {
    fn new() -> Self {
        let (root, id) = (tempfile::tempdir().unwrap(), format!("turn-{}", fastrand::u64(..)));
        let launch = json!({
            "cwd": root.path(), "desk": root.path(), "commands": [], "keep_going": false,
            "env": {}, "prompt_on_stdin": true, "dialect": "claude",
        });
        let request = json!({"version": 1, "id": id, "launch": launch});
        fs::write(root.path().join(file::REQUEST), request.to_string()).unwrap();
        Self { root, id }
    }

    fn path(&self) -> &Path {
        self.root.path()
    }

    fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).current_dir(self.path());
        shell
    }

    fn keeper(&self) -> Command {
        self.shell(&format!("{TAKE_THE_TURN}; exec sleep 120 2>&-"))
    }

    /// A keeper that an earlier daemon started.
    fn earlier_keeper(&self) -> Child {
        let mut keeper = self.keeper().stderr(Stdio::piped()).spawn().unwrap();
        keeper.stderr.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
        keeper
    }

    fn started(&self) -> Started {
        Folder(self.path()).started().unwrap()
    }

    fn exit(&self) -> Exit {
        serde_json::from_slice(&fs::read(self.path().join(file::EXIT)).unwrap()).unwrap()
    }
}

fn processes() -> (Processes, Receiver<PathBuf>) {
    let (ended, ends) = mpsc::channel();
    (Processes::new(move |turn| _ = ended.send(turn.to_owned())).unwrap(), ends)
}

fn end(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn every_spawned_keeper_is_reaped_and_reported_once() {
    let (processes, ends) = processes();
    let turns: Vec<_> = (0..10).map(|_| Turn::new()).collect();
    for turn in &turns {
        processes.start(turn.keeper(), turn.path()).unwrap();
        processes.start(turn.shell("true"), turn.path()).unwrap();
        assert!(processes.is_alive(turn.path()));
    }
    for turn in turns.iter().rev() {
        processes.stop(turn.path()).unwrap();
        assert_eq!(ends.recv_timeout(PATIENCE).unwrap(), turn.path());
        assert!(!processes.is_alive(turn.path()));
        assert!(system::entry(turn.started().pid).is_none());
    }
    drop(processes);
    assert_eq!(ends.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn the_death_of_an_adopted_keeper_is_reported() {
    let ((processes, ends), turn) = (processes(), Turn::new());
    let mut keeper = turn.earlier_keeper();
    assert!(Processes::observer().is_alive(turn.path()) && processes.is_alive(turn.path()));
    keeper.kill().unwrap();
    assert_eq!(ends.recv_timeout(PATIENCE).unwrap(), turn.path());
    assert!(!processes.is_alive(turn.path()), "a zombie is not alive");
    keeper.wait().unwrap();
}

#[test]
fn a_keeper_that_cannot_take_its_turn_says_why() {
    let turn = Turn::new();
    let error = processes().0.start(turn.shell("echo no space left >&2; exit 1"), turn.path()).unwrap_err();
    assert!(error.to_string().ends_with("did not start: no space left"), "{error}");
}

#[test]
fn stopping_a_turn_before_it_starts_ends_it() {
    let turn = Turn::new();
    processes().0.stop(turn.path()).unwrap();
    assert_eq!(turn.exit().end, End::Stopped);
}

#[test]
fn a_reused_pid_is_never_signalled() {
    let turn = Turn::new();
    let mut other = turn.earlier_keeper();
    let real = turn.started();
    let earlier = Started { start_time: real.start_time - 1, ..real.clone() };
    for stale in
        [earlier, Started { boot_id: "another".into(), ..real.clone() }, Started { pid: 0, ..real.clone() }]
    {
        assert!(!process::is_running(&stale));
        process::signal(&stale, Signal::KILL).unwrap();
    }
    process::signal(&real, Signal::TERM).unwrap();
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&other.wait().unwrap()), Some(15));
    assert!(process::is_running(&process::this_process()));
}

#[test]
fn reaping_ends_the_turns_processes_and_no_others() {
    let turn = Turn::new();
    let keeper = turn.earlier_keeper();
    assert!(Processes::observer().reap(turn.path()).is_err(), "its keeper still runs");
    end(keeper);

    let script = r#"setsid sh -c 'echo $$; exec sleep 120' &
        env -i sh -c 'trap "" TERM; echo $$; exec sleep 120' &
        echo $$; wait"#;
    let mut agent = turn.shell(script).env(TURN_VARIABLE, &turn.id).stdout(Stdio::piped()).spawn().unwrap();
    let pids = BufReader::new(agent.stdout.take().unwrap()).lines().take(3);
    let left: Vec<_> =
        pids.map(|pid| system::entry(pid.unwrap().parse().unwrap()).unwrap().identity).collect();
    let mut neighbour =
        turn.shell("exec sleep 120").env(TURN_VARIABLE, format!("{}0", turn.id)).spawn().unwrap();

    Processes::observer().reap(turn.path()).unwrap();
    assert!(left.len() == 3 && !left.iter().any(|process| process.is_running()));
    assert!(neighbour.try_wait().unwrap().is_none());
    let exit = turn.exit();
    assert_eq!(exit.end, End::Lost);
    Processes::observer().reap(turn.path()).unwrap();
    assert_eq!(turn.exit(), exit);
    end(neighbour);
    end(agent);
}

#[test]
fn a_result_in_the_log_outlives_its_keeper() {
    let result =
        r#"{"type":"result","subtype":"success","is_error":false,"result":"all done","total_cost_usd":0.25}"#;
    for (log, expected, cost) in [(result, End::Finished, Some(0.25)), (&result[..60], End::Lost, None)] {
        let turn = Turn::new();
        // A keeper from before a power cut.
        fs::write(turn.path().join(file::STARTED), "").unwrap();
        fs::write(turn.path().join(file::LOG), format!("a warning\n{log}\n")).unwrap();
        Processes::observer().reap(turn.path()).unwrap();
        let exit = turn.exit();
        assert_eq!((exit.end, exit.reading.unwrap().usage.cost_usd), (expected, cost));
    }
}
