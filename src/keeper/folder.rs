//! The files in a turn's folder that a keeper reads and writes.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fs_err::{self as fs, File};
use serde::{Deserialize, Serialize};

use super::{process, reserve};
use crate::disk::file_id;
use crate::format::VERSION;
use crate::format::launch::{Exit, Order, Started, file};
use crate::format::text;

#[derive(Clone, Copy)]
pub struct Folder<'a>(pub &'a Path);

impl Folder<'_> {
    pub fn path(self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Takes the lock that is held while deciding that the turn starts, or that it is over without a keeper.
    /// The lock is on the folder itself, so there is no lock file to delete.
    pub fn lock(self) -> io::Result<File> {
        let folder = File::open(self.0)?;
        folder.lock()?;
        Ok(folder)
    }

    pub fn has(self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// Whether it is too late for a keeper to take the turn.
    pub fn is_taken(self) -> bool {
        self.has(file::STARTED) || self.has(file::EXIT)
    }

    pub fn order(self) -> Result<Order> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let unreadable = || format!("{} cannot be read", file::REQUEST);
        let request = fs::read_to_string(self.path(file::REQUEST))?;
        let request = text::trim(&request);
        let Versioned { version } = serde_json::from_str(request).with_context(unreadable)?;
        ensure!(
            version <= VERSION,
            "{} has version {version}, and this superloop reads up to version {VERSION}: upgrade it",
            file::REQUEST
        );
        serde_json::from_str(request).with_context(unreadable)
    }

    pub fn started(self) -> Option<Started> {
        serde_json::from_slice(&fs::read(self.path(file::STARTED)).ok()?).ok()
    }

    /// Whether the keeper in `started` took another folder, of which this one is a copy.
    pub fn is_copy(self) -> bool {
        let Some(started) = self.started() else { return false };
        // A keeper's cwd is its folder. Prefer that to `holds`, which format 1 lacks and a remount can invalidate.
        let cwd = file_id(format!("/proc/{}/cwd", started.pid).as_ref());
        let taken = if cwd.is_some() && process::is_running(&started) { cwd } else { started.holds };
        taken.is_some_and(|taken| file_id(self.0) != Some(taken))
    }

    pub fn prompt(self) -> String {
        String::from_utf8_lossy(&fs::read(self.path(file::PROMPT)).unwrap_or_default()).into_owned()
    }

    pub fn write_started(self, started: &Started) -> io::Result<()> {
        self.write(file::STARTED, started)
    }

    pub fn write_exit(self, exit: &Exit) -> io::Result<()> {
        self.write(file::EXIT, exit)?;
        reserve::remove(self);
        Ok(())
    }

    /// Atomic and synced. There is one writer at a time, so a crashed one's draft is simply overwritten.
    fn write(self, name: &str, value: &impl Serialize) -> io::Result<()> {
        let mut json = serde_json::to_vec_pretty(value)?;
        json.push(b'\n');
        let draft = self.path(&format!(".{name}.tmp"));
        let mut file = File::create(&draft)?;
        file.write_all(&json)?;
        file.sync_data()?;
        fs::rename(&draft, self.path(name))?;
        // Some file systems cannot sync a folder, and the file is in place either way.
        let _ = File::open(self.0).and_then(|folder| folder.sync_all());
        Ok(())
    }
}
