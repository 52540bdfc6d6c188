//! Does for a dead keeper what it could not: ends its processes, and writes `exit.json` from its log.

use std::fs::File;
use std::io::Read;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::folder::Folder;
use super::output::Weaver;
use super::process::{self, Identity};
use super::{agent, leftovers};
use crate::format::launch::{End, Exit, Launch, Run, Started, file};
use crate::runner::{Reader, Stream};

pub fn bury(folder: Folder) -> Result<()> {
    let _lock = folder.lock()?;
    let started = folder.started();
    // In this order, since a keeper writes `exit.json` and then ends.
    let is_alive = started.as_ref().is_some_and(process::is_running);
    if folder.has(file::EXIT) {
        return Ok(());
    }
    ensure!(!is_alive, "the keeper of {} still runs", folder.0.display());

    // A keeper starts nothing from a request that it cannot read.
    let Ok(order) = folder.order() else {
        return Ok(folder.write_exit(&Exit::without_runs(End::Lost, Timestamp::now()))?);
    };
    if !leftovers::end(&order.id, started.as_ref().and_then(Identity::of)) {
        tracing::warn!(turn = %folder.0.display(), "a process of this turn could not be ended");
    }
    let mut exit = Exit::without_runs(End::Lost, Timestamp::now());
    if let Ok(log) = File::open(folder.path(file::LOG)) {
        salvage(&mut exit, log, folder, &order.launch, started.as_ref());
    }
    Ok(folder.write_exit(&exit)?)
}

/// Fills in what the log still shows.
fn salvage(exit: &mut Exit, mut log: File, folder: Folder, launch: &Launch, started: Option<&Started>) {
    let modified = log.metadata().and_then(|log| log.modified()).ok();
    let last_output = modified.and_then(|time| Timestamp::try_from(time).ok()).unwrap_or(exit.at);
    let ran_ms = started.map_or(0, |started| last_output.duration_since(started.at).as_millis());
    // The clock on the wall ran on through any sleep, but the turn cannot have outlasted its time-out.
    let longest_ms = launch.timeout_seconds.unwrap_or(u64::MAX).saturating_mul(1000);
    exit.awake_ms = u64::try_from(ran_ms).unwrap_or(0).min(longest_ms);

    let Some(mut reader) = launch.dialect.map(Reader::new) else { return };
    let (mut weaver, mut chunk) = (Weaver::default(), vec![0; 64 << 10]);
    while let Ok(count @ 1..) = log.read(&mut chunk) {
        reader.feed(Stream::Out, &chunk[..count]);
        weaver.push(0, &chunk[..count], &mut |_| {});
    }
    if reader.has_result() {
        exit.end = End::Finished;
        exit.runs.push(Run { code: 0, tail: weaver.finish(&mut |_| {}) });
    }
    // "Resets at 3pm" counts from when it was said.
    let then = last_output.to_zoned_datetime(TimeZone::system());
    exit.reading = Some(agent::reading(reader, launch, &folder.prompt(), None, &then));
}
