//! The keeper process: it takes a turn's folder, has the turn run, and writes how it ended.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::folder::Folder;
use super::log::Log;
use super::reserve::Reserve;
use super::supervisor::{self, Owner, Signals};
use super::{cluster, detach, guarded, orphan, process, proving, sandbox, system};
use crate::disk::file_id;
use crate::format::launch::{End, Exit, Order, Started, file};

/// How long to wait before trying again to write `exit.json` to a full disk.
const RETRY: Duration = Duration::from_millis(500);
/// How long to retry before telling the daemon that the keeper is blocked.
const PATIENCE: Duration = Duration::from_secs(5);

/// Must be the first thing that the process does.
pub fn keep(turn: Option<OsString>) -> Result<()> {
    // SAFETY: nothing has run before this.
    unsafe { detach::from_parent() }?;
    system::name_this_process("superloop-keep");
    let turn = turn.context("a keeper needs the folder of a turn")?;
    // Relative paths follow the folder if it moves, and never reach a new folder with the same name.
    std::env::set_current_dir(&turn).with_context(|| format!("cannot enter {}", turn.display()))?;
    let folder = Folder(Path::new("."));

    // Listen first: once `started` names this process, the daemon may signal it to stop.
    let signals = Signals::listen()?;
    if !take(folder)? {
        return Ok(());
    }
    detach::from_standard_streams()?;

    let reserve = Reserve::make(folder);
    let mut keeper = Keeper { folder, log: Log::create(folder.path(file::LOG)) };
    let exit = folder.order().and_then(|order| {
        let mut exit = match &order.launch.proof {
            Some(proof) => proving::run(&order, proof, &signals, &mut keeper)?,
            None => run_anywhere(&order, &signals, &mut keeper)?,
        };
        if exit.end == End::Lost && exit.reading.is_none() {
            orphan::salvage(&mut exit, folder, &order.launch);
        }
        exit.changed = guarded::changed(folder, &order.launch);
        // The daemon reads this file, and has no use for thousands of passing tests.
        let keeps_all = order.launch.results.as_ref().is_some_and(|collection| collection.keeps_all);
        for results in exit.runs.iter_mut().filter_map(|run| run.results.as_mut()) {
            results.tests.retain(|test| keeps_all || test.status.is_failure());
        }
        Ok(exit)
    });
    let exit = exit.unwrap_or_else(|error| unstartable(&error));
    if let End::Unstartable(reason) = &exit.end {
        keeper.log(format!("[superloop: {reason}]\n").as_bytes());
    }
    let ended = Instant::now();
    while folder.write_exit(&exit).is_err() {
        let must_stop = signals.must_stop(&keeper);
        if must_stop || ended.elapsed() >= PATIENCE {
            if reserve.keep(&exit) {
                break;
            }
            reserve.mark_blocked(&exit);
        }
        if must_stop {
            break;
        }
        std::thread::sleep(RETRY);
    }
    Ok(())
}

pub fn run_anywhere(order: &Order, signals: &Signals, owner: &mut impl Owner) -> Result<Exit> {
    match &order.launch.launcher {
        Some(remote) => cluster::run(order, remote, signals, owner),
        None => run_here(order, signals, owner),
    }
}

/// Runs the turn on this machine, in a sandbox if it asks for one.
pub fn run_here(order: &Order, signals: &Signals, owner: &mut impl Owner) -> Result<Exit> {
    match &order.launch.sandbox {
        Some(terms) => sandbox::run(order, terms, signals, owner),
        None => Ok(supervisor::run(order, signals, owner)?),
    }
}

pub fn unstartable(error: &anyhow::Error) -> Exit {
    Exit::without_runs(End::Unstartable(format!("{error:#}")), Timestamp::now())
}

/// Claims the turn by writing `started`. False if the turn has already started or ended.
fn take(folder: Folder) -> io::Result<bool> {
    let _lock = folder.lock()?;
    if folder.is_taken() {
        return Ok(false);
    }
    folder.write_started(&Started { holds: file_id(folder.0), ..process::this_process() })?;
    Ok(true)
}

struct Keeper<'a> {
    folder: Folder<'a>,
    log: Log,
}

impl Owner for Keeper<'_> {
    fn open_prompt(&self) -> io::Result<std::fs::File> {
        Ok(fs_err::File::open(self.folder.path(file::PROMPT))?.into())
    }

    fn prompt(&self) -> String {
        self.folder.prompt()
    }

    fn log(&mut self, bytes: &[u8]) {
        self.log.write(bytes);
    }

    /// True once the turn's folder is deleted, since nothing could then find the turn to stop it.
    fn announce(&mut self, step: &str) {
        self.log(format!("[superloop: {step}]\n").as_bytes());
        let steps = std::fs::File::options().create(true).append(true).open(self.folder.path(file::STEPS));
        let _ = steps.and_then(|mut steps| io::Write::write_all(&mut steps, format!("{step}\n").as_bytes()));
    }

    fn is_gone(&self) -> bool {
        matches!(self.folder.path(file::STARTED).try_exists(), Ok(false))
    }
}
