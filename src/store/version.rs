//! Refuses files stored by a newer release, with an error that names the file, and leaves them unchanged.

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;

use super::Store;
use crate::disk::Trust;
use crate::format::VERSION;
use crate::format::problem::Problem;

impl Store {
    /// Fails if a newer release wrote the daemon's records. A daemon calls this before it would overwrite them.
    pub fn refuse_newer_records(&self) -> Result<()> {
        let folder = self.record_path("");
        // The last good settings are a person's, and their `version` is not ours.
        for listed in self.disk.list(&folder)?.iter().filter(|listed| !listed.name.starts_with("last-good")) {
            let path = folder.join(&listed.name);
            if let Ok(Some(saved)) = self.disk.read(&path, Trust::Ours) {
                refuse_newer(&saved.bytes, || path.strip_prefix(&self.root).unwrap_or(&path).to_owned())?;
            }
        }
        Ok(())
    }
}

pub(super) fn refuse_newer(json: &[u8], path: impl FnOnce() -> PathBuf) -> Result<(), Problem> {
    #[derive(Deserialize)]
    struct Header {
        #[serde(default)]
        version: u32,
    }
    if let Ok(Header { version }) = serde_json::from_slice(json)
        && version > VERSION
    {
        let message =
            format!("it is in format version {version}, and this Superloop reads up to version {VERSION}");
        return Err(Problem::error(path(), 1, message, "upgrade Superloop"));
    }
    Ok(())
}
