//! Keepers as processes of this machine, seen from the daemon.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rustix::process::Signal;

use super::folder::Folder;
use super::process::{self, Identity};
use super::watcher::{Watch, Watcher};
use super::{KEEPER_ARGUMENT, Keepers, ON_CUE, burial, system};
use crate::format::launch::{End, Exit};

pub struct Processes {
    watcher: Option<Watcher>,
}

impl Processes {
    /// `on_end` gets a turn's folder when a keeper that this value spawned, or saw alive, ends for any reason.
    /// It is called on another thread, and only means "look again".
    pub fn new(on_end: impl Fn(&Path) + Send + Sync + 'static) -> Result<Self> {
        Ok(Self { watcher: Some(Watcher::start(on_end).context("cannot start watching keepers")?) })
    }

    /// For asking `is_alive` only. It starts no thread.
    pub fn observer() -> Self {
        Self { watcher: None }
    }

    fn start(&self, mut keeper: Command, turn: &Path, record: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let watcher = self.watcher.as_ref().context("an observer cannot start a turn")?;
        keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = keeper.spawn().context("cannot start a keeper")?;
        if let Err(error) = record() {
            // Waiting closes its input, and without its cue it exits.
            child.wait()?;
            return Err(error);
        }
        // One that has died meanwhile is found out below.
        let _ = child.stdin.take().map(|mut cue| cue.write_all(b"\n"));
        // A keeper closes its standard error once it has taken the turn, or says there why it cannot.
        let mut complaint = String::new();
        let _ = child.stderr.take().map(|mut stderr| stderr.read_to_string(&mut complaint));

        let folder = Folder(turn);
        let keeper = folder.started().as_ref().and_then(Identity::of);
        let child = if keeper.is_some_and(|keeper| keeper.pid == child.id()) {
            Some(child)
        } else {
            let status = child.wait()?;
            let why = if complaint.is_empty() { status.to_string() } else { complaint };
            ensure!(folder.is_taken(), "the keeper of {} did not start: {}", turn.display(), why.trim());
            None
        };
        watcher.watch(Watch { turn: turn.to_owned(), keeper, child });
        Ok(())
    }
}

impl Keepers for Processes {
    fn spawn(&self, turn: &Path) -> Result<()> {
        self.spawn_after(turn, &mut || Ok(()))
    }

    fn spawn_after(&self, turn: &Path, record: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let mut keeper = Command::new(system::own_program());
        keeper.arg0("superloop").arg(KEEPER_ARGUMENT).arg(turn).arg(ON_CUE);
        self.start(keeper, turn, record)
    }

    fn is_alive(&self, turn: &Path) -> bool {
        let keeper =
            Folder(turn).started().as_ref().and_then(Identity::of).filter(|keeper| keeper.is_running());
        if let (Some(watcher), Some(_)) = (&self.watcher, keeper) {
            watcher.watch(Watch { turn: turn.to_owned(), keeper, child: None });
        }
        keeper.is_some()
    }

    fn stop(&self, turn: &Path) -> Result<()> {
        let folder = Folder(turn);
        if !folder.is_taken() {
            let _lock = folder.lock()?;
            if !folder.is_taken() {
                return Ok(folder.write_exit(&Exit::without_runs(End::Stopped, Timestamp::now()))?);
            }
        }
        let Some(keeper) = folder.started() else { return Ok(()) };
        // A keeper that someone has suspended must hear it too.
        process::signal(&keeper, Signal::TERM).and_then(|()| process::signal(&keeper, Signal::CONT))
    }

    fn bury(&self, turn: &Path) -> Result<()> {
        burial::bury(Folder(turn))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests;
