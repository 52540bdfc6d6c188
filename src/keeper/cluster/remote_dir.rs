//! A turn's folder on the remote machine, in the user's cache folder: `superloop/<host>/<project>/turns/<turn>`.

use std::env;
use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::git::{Mirror, disk};
use crate::keeper::leftovers;
use crate::keeper::relay::{Payload, host_name};

/// The file in a turn's folder that holds the turn's id.
const ID: &str = "id";
const WORK: &str = "work";

/// Removed when dropped.
pub struct RemoteDir {
    /// The cache folder that holds the remote dirs of all turns.
    pub cache: PathBuf,
    pub mirror: Option<Mirror>,
    folder: PathBuf,
    /// Locks `folder` for as long as the turn runs.
    _lock: File,
}

impl RemoteDir {
    pub fn make(payload: &Payload) -> Result<Self> {
        let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache"))).context("HOME is not set")?;
        let cache = cache.join("superloop");
        // Machines that share a home folder cannot count on each other's locks.
        let project = cache.join(host_name()).join(&payload.project);
        let turns = project.join("turns");
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&turns);
        made.with_context(|| format!("cannot make {}", turns.display()))?;
        let turns = fs_err::canonicalize(turns)?;
        let mirror = payload.code.as_ref().map(|code| Mirror::open(&project, &code.commit, &payload.shallow));

        let entrance = File::open(&turns)?;
        entrance.lock()?;
        let abandoned: Vec<_> =
            disk::entries(&turns).filter_map(|(folder, _)| Some((claim(&folder)?, folder))).collect();
        let folder = tempfile::Builder::new().prefix("turn-").tempdir_in(&turns)?.keep();
        let lock = claim(&folder).with_context(|| format!("cannot lock {}", folder.display()))?;
        drop(entrance);

        let remote_dir = Self { cache, mirror: mirror.transpose()?, folder, _lock: lock };
        for (_lock, folder) in abandoned {
            if let Some(id) = disk::read(&folder.join(ID)).filter(|id| !id.is_empty()) {
                leftovers::end(&String::from_utf8_lossy(&id), None);
            }
            remote_dir.clear(&folder);
        }
        Ok(remote_dir)
    }

    /// Records the turn's id, so that the next turn on this machine can end its processes if this worker is killed.
    pub fn name(&self, turn_id: &str) -> Result<()> {
        Ok(fs_err::write(self.folder.join(ID), turn_id)?)
    }

    pub fn work(&self) -> PathBuf {
        self.folder.join(WORK)
    }

    /// The folder for the turn's program.
    pub fn bin(&self) -> PathBuf {
        self.folder.join("bin")
    }

    /// Ignores errors: the next turn tries again to delete whatever is left.
    fn clear(&self, folder: &Path) {
        let _ = disk::remove(&folder.join(WORK));
        let _ = self.mirror.as_ref().map(|mirror| mirror.remove(&folder.join(WORK)));
        let _ = disk::remove(folder);
    }
}

impl Drop for RemoteDir {
    fn drop(&mut self) {
        self.clear(&self.folder);
    }
}

/// Locks a turn's folder. `None` while a turn runs there.
fn claim(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|folder| folder.try_lock().is_ok())
}
