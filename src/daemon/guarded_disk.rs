//! Ties a daemon to the repository that it started in, so that its writes never recreate a moved or removed one.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::disk::{Disk, Durability, Listed, Saved, Stat, Trust, file_id};
use crate::store::{HOME, layout};
use crate::world::World;
use crate::world::lock::LOCK;

/// How long a recursive delete is given to finish.
const DELETING: Duration = Duration::from_millis(500);

/// A disk that refuses to write once the repository is gone.
pub struct GuardedDisk {
    disk: Arc<dyn Disk>,
    root: PathBuf,
    /// The root, kept open so that its inode cannot be reused for a new folder.
    opened: File,
    /// The checkout and the daemon's lock, as they were.
    ids: [(PathBuf, Option<(u64, u64)>); 2],
    /// Whether the usual folders of `.superloop` were all there at the last write.
    was_whole: Mutex<bool>,
}

impl GuardedDisk {
    pub fn new(world: &World) -> io::Result<Self> {
        let root = world.store.root.clone();
        let ids =
            [root.clone(), world.host.private_dir.join(LOCK)].map(|path| (path.clone(), file_id(&path)));
        let opened = fs_err::File::open(&root)?.into();
        Ok(Self { disk: Arc::clone(&world.store.disk), root, opened, ids, was_whole: Mutex::default() })
    }

    pub fn holds(&self) -> bool {
        self.ids.iter().all(|(path, id)| file_id(path) == *id)
    }

    /// Where the checkout is now, if it was renamed and the system tells.
    pub fn moved_to(&self) -> Option<PathBuf> {
        let path = std::fs::read_link(format!("/proc/self/fd/{}", self.opened.as_raw_fd())).ok()?;
        (path != self.root && path.is_dir()).then_some(path)
    }

    /// The disk, if `path` may be written.
    fn writing(&self, path: &Path) -> io::Result<&dyn Disk> {
        self.await_deletion();
        let home = self.root.join(HOME);
        let gone = if !self.holds() {
            &self.root
        } else if path.starts_with(&home) && !home.is_dir() {
            &home
        } else {
            return Ok(&*self.disk);
        };
        Err(io::Error::other(format!("{} was moved or removed", gone.display())))
    }

    /// Pauses if `.superloop` has just lost a folder. A write in the middle of `rm -r` would make the removal fail.
    fn await_deletion(&self) {
        let mut was_whole = self.was_whole.lock().unwrap_or_else(PoisonError::into_inner);
        let is_whole = layout::is_whole(&self.root);
        if *was_whole && !is_whole {
            std::thread::sleep(DELETING);
        }
        *was_whole = is_whole;
    }
}

impl Disk for GuardedDisk {
    fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        self.disk.stat(path)
    }

    fn read(&self, path: &Path, trust: Trust) -> io::Result<Option<Saved>> {
        self.disk.read(path, trust)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Listed>> {
        self.disk.list(folder)
    }

    fn follow(&self, path: &Path) -> Option<PathBuf> {
        self.disk.follow(path)
    }

    fn is_being_written(&self, path: &Path) -> bool {
        self.disk.is_being_written(path)
    }

    fn write(&self, path: &Path, bytes: &[u8], durability: Durability) -> io::Result<()> {
        self.writing(path)?.write(path, bytes, durability)
    }

    fn take_over(&self, from: &Path, to: &Path) -> io::Result<bool> {
        self.writing(to)?.take_over(from, to)
    }

    fn append_lines(&self, path: &Path, lines: &[u8]) -> io::Result<()> {
        self.writing(path)?.append_lines(path, lines)
    }

    fn make_folder(&self, path: &Path) -> io::Result<()> {
        self.writing(path)?.make_folder(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.writing(to)?.rename(from, to)
    }

    fn swap(&self, ours: &Path, theirs: &Path) -> io::Result<()> {
        self.writing(theirs)?.swap(ours, theirs)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.writing(path)?.remove(path)
    }
}
