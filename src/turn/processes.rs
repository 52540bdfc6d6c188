//! Keepers as processes of this machine, seen from the daemon.

use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rustix::process::Signal;

use super::folder::Folder;
use super::process::{self, Identity};
use super::watcher::{Watch, Watcher};
use super::{KEEPER_ARGUMENT, Keepers, burial, reserve, system};
use crate::format::launch::{End, Exit};

pub struct Processes {
    watcher: Option<Watcher>,
    /// A keeper that is loaded, and has no turn yet.
    spare: Mutex<Option<Child>>,
}

impl Processes {
    /// `on_end` gets a turn's folder when a keeper that this value spawned, or saw alive, ends for any reason.
    /// It is called on another thread, and only means "look again".
    pub fn new(on_end: impl Fn(&Path) + Send + Sync + 'static) -> Result<Self> {
        let watcher = Watcher::start(on_end).context("cannot start watching keepers")?;
        Ok(Self { watcher: Some(watcher), spare: Mutex::default() })
    }

    /// For asking `is_alive` only. It starts no thread.
    pub fn observer() -> Self {
        Self { watcher: None, spare: Mutex::default() }
    }

    /// Has a keeper load while the next turn is being worked out.
    pub fn stand_by(&self) {
        let mut spare = self.spare();
        if spare.is_none() {
            // If it cannot start, neither can that turn's own, which says why.
            *spare = load(keeper_command()).ok();
        }
    }

    /// No turn is about to start.
    pub fn stand_down(&self) {
        if let Some(mut spare) = self.spare().take() {
            let _ = spare.kill().and_then(|()| spare.wait());
        }
    }

    fn spare(&self) -> MutexGuard<'_, Option<Child>> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn hand_over(&self, mut child: Child, turn: &Path) -> Result<()> {
        let watcher = self.watcher.as_ref().context("an observer cannot start a turn")?;
        let cue = [turn.as_os_str().as_bytes(), b"\0"].concat();
        // One that has died meanwhile is found out below.
        let _ = child.stdin.take().map(|mut input| input.write_all(&cue));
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

impl Drop for Processes {
    fn drop(&mut self) {
        self.stand_down();
    }
}

fn keeper_command() -> Command {
    let mut keeper = Command::new(system::own_program());
    keeper.arg0("superloop").arg(KEEPER_ARGUMENT);
    keeper
}

fn load(mut keeper: Command) -> Result<Child> {
    keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    keeper.spawn().context("cannot start a keeper")
}

impl Keepers for Processes {
    fn spawn(&self, turn: &Path) -> Result<()> {
        let spare = self.spare().take();
        let living = spare.and_then(|mut spare| matches!(spare.try_wait(), Ok(None)).then_some(spare));
        self.hand_over(living.map_or_else(|| load(keeper_command()), Ok)?, turn)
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
        // A keeper that someone has suspended must hear it too.
        process::signal(&keeper, Signal::TERM).and_then(|()| process::signal(&keeper, Signal::CONT))
    }

    fn bury(&self, turn: &Path) -> Result<()> {
        burial::bury(Folder(turn))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests;
