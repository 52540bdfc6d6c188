//! The lock that allows only one daemon per repository.

use std::fs::TryLockError;
use std::path::Path;

use anyhow::Result;
use fs_err as fs;

use crate::disk::{Disk, Durability, FileSystem, file_id};
use crate::format::launch::Started;
use crate::keeper;
use crate::store::to_json;

pub const LOCK: &str = "daemon.lock";
const HOLDER: &str = "daemon.json";

/// Held for as long as this value lives.
pub struct Lock {
    _file: fs::File,
}

impl Lock {
    /// None if another process holds the lock.
    pub fn take(private_dir: &Path) -> Result<Option<Self>> {
        fs::create_dir_all(private_dir)?;
        let file = fs::OpenOptions::new().create(true).append(true).open(private_dir.join(LOCK))?;
        // Retry, since a child that a dead daemon had just forked holds the lock until it calls exec.
        for _ in 0..100 {
            match file.file().try_lock() {
                Ok(()) => {
                    FileSystem.write(
                        &private_dir.join(HOLDER),
                        &to_json(&Started { holds: file_id(file.path()), ..keeper::this_process() })?,
                        Durability::Derived,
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

/// The daemon that is running for this repository. A `daemon.json` copied from another repository is ignored.
pub fn holder(private_dir: &Path) -> Option<Started> {
    let daemon: Started = serde_json::from_slice(&fs::read(private_dir.join(HOLDER)).ok()?).ok()?;
    let lock = private_dir.join(LOCK);
    // A format 1 record does not name its lock file, so test the lock. `Lock::take` retries if it collides with this.
    let is_locked = || {
        fs::File::open(&lock)
            .is_ok_and(|file| matches!(file.file().try_lock_shared(), Err(TryLockError::WouldBlock)))
    };
    let holds_it = || daemon.holds.map_or_else(is_locked, |held| file_id(&lock) == Some(held));
    (keeper::is_running(&daemon) && holds_it()).then_some(daemon)
}
