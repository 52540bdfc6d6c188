//! One daemon to a repository.

use std::fs::TryLockError;
use std::path::Path;

use anyhow::Result;
use fs_err as fs;

use crate::format::launch::Started;
use crate::store::disk::{Care, Disk, FileSystem};
use crate::store::to_json;
use crate::turn;

const LOCK: &str = "daemon.lock";
const HOLDER: &str = "daemon.json";

/// Held for as long as this value lives.
pub struct Lock {
    _file: fs::File,
}

impl Lock {
    /// None if another process has it.
    pub fn take(private_dir: &Path) -> Result<Option<Self>> {
        fs::create_dir_all(private_dir)?;
        let file = fs::OpenOptions::new().create(true).append(true).open(private_dir.join(LOCK))?;
        // A child that a dead daemon had just forked holds the lock until it has started its program.
        for _ in 0..100 {
            match file.file().try_lock() {
                Ok(()) => {
                    FileSystem.write(
                        &private_dir.join(HOLDER),
                        &to_json(&turn::this_process())?,
                        Care::Derived,
                    )?;
                    return Ok(Some(Self { _file: file }));
                }
                Err(TryLockError::WouldBlock) if holder(private_dir).is_some() => break,
                Err(TryLockError::WouldBlock) => std::thread::sleep(std::time::Duration::from_millis(20)),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        Ok(None)
    }
}

/// The daemon that is running, found without touching its lock.
pub fn holder(private_dir: &Path) -> Option<Started> {
    serde_json::from_slice(&fs::read(private_dir.join(HOLDER)).ok()?).ok().filter(turn::is_running)
}
