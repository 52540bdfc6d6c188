//! Keepers, and the processes that they run.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::Serialize;

use super::agents::Conduct;
use super::reality::{Bug, Reality, Seams, name};
use crate::format::VERSION;
use crate::format::launch::{End, Exit, Started, file};
use crate::format::turn::Request;
use crate::keeper::Keepers;

/// What runs for one turn.
#[derive(Clone)]
pub struct Process {
    /// The turn's folder.
    pub turn: String,
    /// Its loop, by index.
    pub owner: usize,
    pub request: Arc<Request>,
    /// None once the keeper is dead. What it left runs on until it is reaped.
    pub ends_at: Option<Timestamp>,
    stopping: bool,
}

impl Reality {
    fn is_taken(&self, turn: &str) -> bool {
        [file::STARTED, file::EXIT].iter().any(|name| self.files.get(&format!("{turn}/{name}")).is_some())
    }

    fn write_record(&mut self, turn: &str, name: &str, record: &impl Serialize) {
        self.save(&format!("{turn}/{name}"), &serde_json::to_string(record).unwrap());
    }

    fn start_keeper(&mut self, turn: &str) {
        if self.is_taken(turn) && self.bug != Some(Bug::KeeperStartsTwice) {
            return;
        }
        let started = Started {
            version: VERSION,
            boot_id: String::new(),
            pid: 1,
            start_time: 0,
            holds: None,
            at: self.now,
        };
        self.write_record(turn, file::STARTED, &started);
        let owner = self.loop_of(turn).unwrap();
        let request = Arc::clone(&self.ledgers[owner].turns[turn].request);
        // Some end while the daemon is still busy with having started them.
        let millis = if self.rng.u8(..4) == 0 { self.rng.i64(1..20) } else { self.rng.i64(20..20_000) };
        let process = Process {
            turn: turn.into(),
            owner,
            request,
            ends_at: Some(self.in_millis(millis)),
            stopping: false,
        };
        self.witness_start(&process);
        self.processes.push(process);
    }

    pub fn run_processes(&mut self) {
        if self.disk_is_full() {
            return;
        }
        if !self.stragglers.is_empty() && self.rng.u8(..30) == 0 {
            let turn = self.stragglers.remove(0);
            self.tell(format_args!("a late keeper comes for {turn}"));
            self.start_keeper(&turn);
        }
        while let Some(due) = self.processes.iter().position(|it| it.ends_at.is_some_and(|at| at <= self.now))
        {
            let process = self.processes.remove(due);
            let conduct = if process.stopping { Conduct::Stopped } else { self.choose_conduct(&process) };
            self.tell(format_args!("{} ends: {conduct:?}", process.turn));
            let exit = self.play(&process, conduct);
            self.write_record(&process.turn, file::EXIT, &exit);
            if self.bug != Some(Bug::KeeperEndsUnheard) {
                self.events.push(process.owner);
            }
        }
    }

    pub fn kill_a_keeper(&mut self) {
        let Some(alive) = self.processes.iter().position(|process| process.ends_at.is_some()) else { return };
        let process = Process { ends_at: None, ..self.processes.remove(alive) };
        self.tell(format_args!("THE KEEPER OF {} DIES", process.turn));
        self.play(&process, Conduct::Stopped);
        self.events.push(process.owner);
        self.processes.push(process);
    }

    pub fn kill_every_process(&mut self) {
        while self.processes.iter().any(|process| process.ends_at.is_some()) {
            self.kill_a_keeper();
        }
        self.processes.clear();
        self.stragglers.clear();
    }
}

impl Keepers for Seams {
    fn spawn(&self, turn: &Path) -> Result<()> {
        let turn = name(turn);
        let mut reality = self.effect(true, format_args!("spawn {turn}"))?;
        let odds = reality.weather.crash * 2.0;
        if reality.mishap(odds) {
            reality.stragglers.push(turn.into());
            reality.crash();
        } else {
            reality.start_keeper(turn);
        }
        ensure!(reality.daemon_is_alive, "the daemon is dead");
        Ok(())
    }

    fn is_alive(&self, turn: &Path) -> bool {
        self.reality().processes.iter().any(|process| process.turn == name(turn) && process.ends_at.is_some())
    }

    fn stop(&self, turn: &Path) -> Result<()> {
        let turn = name(turn);
        let reality = &mut *self.effect(false, format_args!("stop {turn}"))?;
        if !reality.is_taken(turn) {
            reality.write_record(turn, file::EXIT, &Exit::without_runs(End::Stopped, reality.now));
        }
        let millis = reality.rng.i64(1..200);
        let soon = reality.in_millis(millis);
        for process in reality.processes.iter_mut().filter(|process| process.turn == turn) {
            (process.stopping, process.ends_at) = (true, process.ends_at.map(|at| at.min(soon)));
        }
        Ok(())
    }

    fn reap(&self, turn: &Path) -> Result<()> {
        ensure!(!self.is_alive(turn), "the keeper still runs");
        let turn = name(turn);
        let mut reality = self.effect(false, format_args!("end what is left of {turn}"))?;
        if reality.bug != Some(Bug::ReapingSparesLeftovers) {
            reality.processes.retain(|process| process.turn != turn);
        }
        drop(reality);
        let reality = &mut *self.effect(true, format_args!("reap {turn}"))?;
        if reality.files.get(&format!("{turn}/{}", file::EXIT)).is_none() {
            reality.write_record(turn, file::EXIT, &Exit::without_runs(End::Lost, reality.now));
        }
        Ok(())
    }
}
