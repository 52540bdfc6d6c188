//! A fallback file for the result of a keeper that cannot write `exit.json`. Reaping the turn reads it.
//!
//! The file is filled before the turn starts and overwritten in place, which needs neither free space nor a
//! writable folder. Where even that fails, its name says whether the agent finished.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

use super::folder::Folder;
use crate::format::launch::{End, Exit};
use crate::format::text;

const RESERVE: &str = ".exit.reserve";
const BLOCKED: &str = ".exit.blocked";
const BLOCKED_AFTER_SUCCESS: &str = ".exit.blocked-after-success";
const BYTES: usize = 32 << 10;

pub struct Reserve<'a> {
    folder: Folder<'a>,
    file: Option<File>,
}

impl<'a> Reserve<'a> {
    /// Never fails, since a turn can run without a reserve file.
    pub fn make(folder: Folder<'a>) -> Self {
        let file = File::create(folder.path(RESERVE)).ok();
        let _ = file.as_ref().map(|file| file.write_all_at(&[b' '; BYTES], 0));
        Self { folder, file }
    }

    /// Saves the result, with shortened output if all of it does not fit, and says whether that worked.
    pub fn keep(&self, exit: &Exit) -> bool {
        self.write(exit).or_else(|_| self.write(&shortened(exit))).is_ok()
    }

    fn write(&self, exit: &Exit) -> io::Result<()> {
        let file = self.file.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let mut json = serde_json::to_vec(exit)?;
        json.resize(json.len().max(file.metadata()?.len() as usize), b' ');
        file.write_all_at(&json, 0)?;
        file.sync_data()
    }

    /// Renames the reserve file, to tell the daemon that the keeper is only waiting for disk space.
    pub fn mark_blocked(&self, exit: &Exit) {
        let succeeded =
            exit.end == End::Finished && exit.reading.as_ref().is_some_and(|it| it.failure.is_none());
        let name = if succeeded { BLOCKED_AFTER_SUCCESS } else { BLOCKED };
        let _ = fs::rename(self.folder.path(RESERVE), self.folder.path(name));
    }
}

fn shortened(exit: &Exit) -> Exit {
    let (mut exit, share) = (exit.clone(), BYTES / 4 / (exit.runs.len() + 1));
    exit.runs.iter_mut().for_each(|run| run.results = None);
    let messages = exit.reading.iter_mut().map(|reading| &mut reading.message);
    for words in exit.runs.iter_mut().map(|run| &mut run.tail).chain(messages) {
        *words = text::tail(words, share).to_owned();
    }
    exit
}

pub fn read(folder: Folder) -> Option<Exit> {
    let mut names = [RESERVE, BLOCKED, BLOCKED_AFTER_SUCCESS].into_iter();
    names.find_map(|name| serde_json::from_slice(&fs::read(folder.path(name)).ok()?).ok())
}

pub fn is_blocked(folder: Folder) -> bool {
    folder.has(BLOCKED) || agent_succeeded(folder)
}

pub fn agent_succeeded(folder: Folder) -> bool {
    folder.has(BLOCKED_AFTER_SUCCESS)
}

pub fn remove(folder: Folder) {
    for name in [RESERVE, BLOCKED, BLOCKED_AFTER_SUCCESS] {
        let _ = fs::remove_file(folder.path(name));
    }
}
