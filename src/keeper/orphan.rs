//! Cleans up after a dead keeper: ends its processes, and writes `exit.json` from its log.

use std::fs::{self, File};
use std::io::Read;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::folder::Folder;
use super::output::Interleaver;
use super::process::{self, Identity};
use super::{agent, guarded, leftovers, reserve};
use crate::format::launch::{End, Exit, Launch, Run, file};
use crate::runner::{Reader, Stream};

pub fn reap(folder: Folder) -> Result<()> {
    let _lock = folder.lock()?;
    let (started, is_copy) = (folder.started(), folder.is_copy());
    let keeper = started.as_ref().and_then(Identity::of);
    if let Some(keeper) = keeper
        && !is_copy
        && reserve::is_blocked(folder)
    {
        // The keeper may just have been asked to stop, so give it time to exit.
        keeper.wait(Instant::now() + Duration::from_secs(2));
        ensure!(
            !keeper.is_running(),
            "{} cannot be written; is the disk full?",
            folder.path(file::EXIT).display()
        );
    }
    // Check the process before the file, since a keeper writes `exit.json` and then exits.
    let is_alive = !is_copy && started.as_ref().is_some_and(process::is_running);
    if folder.has(file::EXIT) {
        return Ok(());
    }
    ensure!(!is_alive, "the keeper of {} still runs", folder.0.display());

    if let Some(exit) = reserve::read(folder) {
        return Ok(folder.write_exit(&exit)?);
    }
    // A keeper starts nothing from a request that it cannot read.
    let Ok(order) = folder.order() else {
        return Ok(folder.write_exit(&Exit::without_runs(End::Lost, Timestamp::now()))?);
    };
    // In a copied folder, the processes with this turn's id belong to the original, so leave them alone.
    if !is_copy && !leftovers::end(&order.id, keeper) {
        tracing::warn!(turn = %folder.0.display(), "a process of this turn could not be ended");
    }
    let mut exit = Exit::without_runs(End::Lost, Timestamp::now());
    if let (Some(last_output), Some(started)) = (last_output(folder), started) {
        // Wall-clock time includes any time that the machine slept, so cap it at the turn's time-out.
        let longest_ms = order.launch.timeout_seconds.unwrap_or(u64::MAX).saturating_mul(1000);
        let ran_ms = last_output.duration_since(started.at).as_millis();
        exit.awake_ms = u64::try_from(ran_ms).unwrap_or(0).min(longest_ms);
    }
    salvage(&mut exit, folder, &order.launch);
    exit.changed = guarded::changed(folder, &order.launch);
    Ok(folder.write_exit(&exit)?)
}

fn last_output(folder: Folder) -> Option<Timestamp> {
    fs::metadata(folder.path(file::LOG)).ok()?.modified().ok()?.try_into().ok()
}

/// Fills in what the log still shows of a lost agent.
pub fn salvage(exit: &mut Exit, folder: Folder, launch: &Launch) {
    let Some(mut reader) = Reader::of(launch) else { return };
    let Ok(mut log) = File::open(folder.path(file::LOG)) else { return };
    let last_output = last_output(folder).unwrap_or(exit.at);
    let (mut interleaver, mut chunk) = (Interleaver::default(), vec![0; 64 << 10]);
    while let Ok(count @ 1..) = log.read(&mut chunk) {
        reader.feed(Stream::Out, &chunk[..count]);
        interleaver.push(0, &chunk[..count], &mut |_| {});
    }
    // A lost remote turn never sent its work back, so a result in its log does not count as finished.
    let succeeded = reserve::agent_succeeded(folder);
    if succeeded || (reader.has_result() && launch.launcher.is_none()) {
        exit.end = End::Finished;
        exit.runs.push(Run { code: 0, tail: interleaver.finish(&mut |_| {}), results: None });
    }
    // Read a time such as "resets at 3pm" relative to when the agent printed it.
    let then = last_output.to_zoned_datetime(TimeZone::system());
    let mut reading = agent::reading(reader, launch, &folder.prompt(), None, &|| then.clone());
    if succeeded {
        // The log may have been cut short.
        reading.failure = None;
    }
    exit.reading = Some(reading);
}
