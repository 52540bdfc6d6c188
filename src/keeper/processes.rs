//! Keepers as processes of this machine, seen from the daemon.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rustix::process::Signal;

use super::folder::Folder;
use super::process::{self, Identity};
use super::watcher::{Watch, Watcher};
use super::{KEEPER_ARGUMENT, Keepers, orphan, reserve, system};
use crate::format::launch::{End, Exit};

pub struct Processes {
    watcher: Option<Watcher>,
}

impl Processes {
    /// `on_end` gets a turn's folder when a keeper that this value spawned, or saw alive, ends for any reason.
    /// `on_end` runs on another thread, and is only a hint to check the turn again.
    pub fn new(on_end: impl Fn(&Path) + Send + Sync + 'static) -> Result<Self> {
        let watcher = Watcher::start(on_end).context("cannot start watching keepers")?;
        Ok(Self { watcher: Some(watcher) })
    }

    /// For asking `is_alive` only. It starts no thread.
    pub fn observer() -> Self {
        Self { watcher: None }
    }

    fn start(&self, mut keeper: Command, turn: &Path) -> Result<()> {
        let watcher = self.watcher.as_ref().context("an observer cannot start a turn")?;
        keeper.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = keeper.spawn().context("cannot start a keeper")?;
        // A keeper closes its standard error once it has taken the turn, or says there why it cannot.
        let mut cli_error = String::new();
        let _ = child.stderr.take().map(|mut stderr| stderr.read_to_string(&mut cli_error));

        let folder = Folder(turn);
        let keeper = folder.started().as_ref().and_then(Identity::of);
        let child = if keeper.is_some_and(|keeper| keeper.pid == child.id()) {
            Some(child)
        } else {
            let status = child.wait()?;
            let why = if cli_error.is_empty() { status.to_string() } else { cli_error };
            ensure!(folder.is_taken(), "the keeper of {} did not start: {}", turn.display(), why.trim());
            None
        };
        watcher.watch(Watch { turn: turn.to_owned(), keeper, child });
        Ok(())
    }
}

impl Keepers for Processes {
    fn spawn(&self, turn: &Path) -> Result<()> {
        let mut keeper = Command::new(system::own_program());
        keeper.arg0("superloop").arg(KEEPER_ARGUMENT).arg(turn);
        self.start(keeper, turn)
    }

    fn is_alive(&self, turn: &Path) -> bool {
        let folder = Folder(turn);
        if folder.is_copy() {
            return false;
        }
        let keeper = folder.started().as_ref().and_then(Identity::of).filter(|keeper| keeper.is_running());
        if let (Some(watcher), Some(_)) = (&self.watcher, keeper) {
            watcher.watch(Watch { turn: turn.to_owned(), keeper, child: None });
        }
        keeper.is_some() && !reserve::is_blocked(folder)
    }

    fn stop(&self, turn: &Path) -> Result<()> {
        let folder = Folder(turn);
        if !folder.is_taken() {
            let _lock = folder.lock()?;
            if !folder.is_taken() {
                return Ok(folder.write_exit(&Exit::without_runs(End::Stopped, Timestamp::now()))?);
            }
        }
        if folder.is_copy() {
            return Ok(());
        }
        let Some(keeper) = folder.started() else { return Ok(()) };
        // SIGCONT lets a suspended keeper handle the SIGTERM.
        process::signal(&keeper, Signal::TERM).and_then(|()| process::signal(&keeper, Signal::CONT))
    }

    fn reap(&self, turn: &Path) -> Result<()> {
        orphan::reap(Folder(turn))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests;
