//! Which of the guarded files changed while a turn ran.

use super::folder::Folder;
use crate::disk::{Disk, FileSystem, Trust};
use crate::format::digest::Digest;
use crate::format::launch::{CLOCK_TICK, ChangedFile, GuardedFile, Launch};

/// Call this only once no process of the turn is left.
pub fn changed(folder: Folder, launch: &Launch) -> Vec<ChangedFile> {
    let Some(started) = folder.started() else { return Vec::new() };
    let has_changed = |file: &&GuardedFile| {
        let now = FileSystem.stat(&file.path).ok().flatten().map(|stat| stat.changed_at);
        // Ignore a change from before the turn started, which can be long after the file's time was recorded.
        now != file.changed_at && now.is_none_or(|at| started.at.duration_since(at) <= CLOCK_TICK)
    };
    let record = |file: &GuardedFile| {
        let saved = FileSystem.read(&file.path, Trust::Person).ok().flatten();
        ChangedFile { kind: file.kind, digest: saved.map(|saved| Digest::of(saved.bytes)) }
    };
    launch.guarded.iter().filter(has_changed).map(record).collect()
}
