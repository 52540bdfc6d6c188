//! The interface between the store and the file system.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fs_err as fs;
use fs_err::os::unix::fs::OpenOptionsExt;
use jiff::{SignedDuration, Timestamp};
use rustix::fs::{CWD, OFlags, RenameFlags, renameat_with};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::format::text::MAX_FILE_BYTES;

/// A file can change twice within one clock tick, so the stat of a file changed this recently is not reliable.
pub const RACY: SignedDuration = SignedDuration::from_millis(50);

/// Each method that writes is one effect: a crash comes before it or after it.
pub trait Disk: Send + Sync {
    /// None if nothing is there.
    fn stat(&self, path: &Path) -> io::Result<Option<Stat>>;

    /// None if nothing is there, and an error for anything but a regular file.
    fn read(&self, path: &Path, trust: Trust) -> io::Result<Option<Saved>>;

    /// Sorted; empty if the folder is not there.
    fn list(&self, folder: &Path) -> io::Result<Vec<Listed>>;

    /// Where `path` leads, if it is a symbolic link.
    fn follow(&self, path: &Path) -> Option<PathBuf>;

    /// Makes the folders above it too.
    fn write(&self, path: &Path, bytes: &[u8], durability: Durability) -> io::Result<()>;

    /// Moves a folder that an agent has left, without syncing it. False if that takes more than a rename, or if it
    /// holds what could still change or be hard to remove.
    fn take_over(&self, from: &Path, to: &Path) -> io::Result<bool>;

    /// Starts a new line first, if a crash tore the last one.
    fn append_lines(&self, path: &Path, lines: &[u8]) -> io::Result<()>;

    fn make_folder(&self, path: &Path) -> io::Result<()>;

    /// Durable, and so are the files directly in a folder. Fails if `to` exists.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Exchanges two files at once, durably. One may be absent. `ours` takes the mode of `theirs`.
    fn swap(&self, ours: &Path, theirs: &Path) -> io::Result<()>;

    /// A file, or a folder with all that it holds. Absence is success.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Whether some process holds the file open for writing, where the system can tell.
    fn is_being_written(&self, path: &Path) -> bool;
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stat {
    pub inode: u64,
    pub size: u64,
    pub links: u64,
    pub executable: bool,
    pub modified_at: Timestamp,
    /// The ctime, which no ordinary program can set.
    pub changed_at: Timestamp,
}

#[derive(Debug, Clone)]
pub struct Saved {
    pub bytes: Vec<u8>,
    pub stat: Stat,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    pub name: String,
    /// False for a link to a folder.
    pub is_folder: bool,
}

/// Who wrote a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    Ours,
    /// Read up to just past the size limit.
    Person,
    /// Read with the same limit, and a symbolic link is refused.
    Agent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// Nobody reads it yet, and a power cut may lose it.
    Scratch,
    /// Nobody reads it until its folder is renamed, and then it is durable.
    Staged,
    /// It appears whole, and a power cut may lose it.
    Derived,
    /// It appears whole, and is durable.
    Durable,
}

pub struct FileSystem;

impl Disk for FileSystem {
    fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        Ok(if_present(fs::metadata(path))?.as_ref().map(stat_of))
    }

    fn read(&self, path: &Path, trust: Trust) -> io::Result<Option<Saved>> {
        // Opening a FIFO would otherwise wait for a writer.
        let flags =
            if trust == Trust::Agent { OFlags::NONBLOCK | OFlags::NOFOLLOW } else { OFlags::NONBLOCK };
        let opened = fs::OpenOptions::new().read(true).custom_flags(flags.bits().cast_signed()).open(path);
        let not_regular = || io::Error::new(ErrorKind::InvalidInput, "it is not a regular file");
        let file = match if_present(opened) {
            Err(_) if path.is_symlink() => return Err(not_regular()),
            other => other?,
        };
        let Some(file) = file else { return Ok(None) };
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(not_regular());
        }
        let limit = if trust == Trust::Ours { metadata.len() } else { MAX_FILE_BYTES as u64 + 1 };
        let mut bytes = Vec::with_capacity(metadata.len().min(MAX_FILE_BYTES as u64) as usize + 1);
        (&file).take(limit).read_to_end(&mut bytes)?;
        // Stat again: a person may have saved during the read, and the times must show that.
        let metadata = if trust == Trust::Ours { metadata } else { file.metadata()? };
        Ok(Some(Saved { bytes, stat: stat_of(&metadata) }))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for entry in if_present(fs::read_dir(folder))?.into_iter().flatten() {
            let entry = entry?;
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            listed.push(Listed { name: entry.file_name().to_string_lossy().into_owned(), is_folder });
        }
        listed.sort();
        Ok(listed)
    }

    fn follow(&self, path: &Path) -> Option<PathBuf> {
        path.is_symlink().then(|| path.canonicalize().ok())?
    }

    fn write(&self, path: &Path, bytes: &[u8], durability: Durability) -> io::Result<()> {
        let in_place = matches!(durability, Durability::Scratch | Durability::Staged);
        let draft = if in_place {
            path.to_owned()
        } else {
            parent(path).join(format!(".{:016x}.tmp", fastrand::u64(..)))
        };
        let mut file = with_parent(&draft, || fs::File::create(&draft))?;
        let written = file.write_all(bytes).and_then(|()| match durability {
            Durability::Durable => file.sync_data(),
            Durability::Scratch | Durability::Staged | Durability::Derived => Ok(()),
        });
        if in_place {
            return written;
        }
        written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))?;
        if durability == Durability::Durable { sync(parent(path)) } else { Ok(()) }
    }

    fn take_over(&self, from: &Path, to: &Path) -> io::Result<bool> {
        Ok(is_plain(from).unwrap_or(false) && fs::rename(from, to).is_ok())
    }

    fn append_lines(&self, path: &Path, lines: &[u8]) -> io::Result<()> {
        let mut file =
            with_parent(path, || fs::OpenOptions::new().read(true).append(true).create(true).open(path))?;
        let mut last = [b'\n'];
        if let Some(offset) = file.metadata()?.len().checked_sub(1) {
            file.file().read_exact_at(&mut last, offset)?;
        }
        file.write_all(&[if last == *b"\n" { &[][..] } else { b"\n" }, lines].concat())
    }

    fn make_folder(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        if from.is_dir() {
            for entry in
                fs::read_dir(from)?.flatten().filter(|it| it.file_type().is_ok_and(|kind| kind.is_file()))
            {
                if_present(fs::File::open(entry.path()))?.map(|file| file.sync_data()).transpose()?;
            }
            sync(from)?;
        }
        with_parent(to, || match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
            Err(errno) if is_unsupported(errno) && to.exists() => Err(ErrorKind::AlreadyExists.into()),
            Err(Errno::XDEV) => {
                self.write(to, &fs::read(from)?, Durability::Durable).and_then(|()| fs::remove_file(from))
            }
            Err(errno) if is_unsupported(errno) => fs::rename(from, to),
            other => other.map_err(|errno| {
                io::Error::new(
                    errno.kind(),
                    format!("cannot move {} to {}: {errno}", from.display(), to.display()),
                )
            }),
        })?;
        sync(parent(to))
    }

    fn swap(&self, ours: &Path, theirs: &Path) -> io::Result<()> {
        let Some(existing) = if_present(fs::metadata(theirs))? else { return self.rename(ours, theirs) };
        if !ours.exists() {
            return self.rename(theirs, ours).and_then(|()| sync(parent(theirs)));
        }
        fs::set_permissions(ours, existing.permissions())?;
        // Only root can change the owner, and only root needs to, so a failure is ignored.
        let _ = std::os::unix::fs::chown(ours, Some(existing.uid()), Some(existing.gid()));
        match renameat_with(CWD, ours, CWD, theirs, RenameFlags::EXCHANGE) {
            // No atomic exchange, as on a network mount or across mounts: read and replace in quick succession.
            Err(errno) if is_unsupported(errno) => {
                let (new, displaced) = (fs::read(ours)?, fs::read(theirs)?);
                self.write(theirs, &new, Durability::Durable)?;
                fs::set_permissions(theirs, existing.permissions())?;
                self.write(ours, &displaced, Durability::Durable)
            }
            other => other.map_err(io::Error::from).and_then(|()| sync(parent(theirs))),
        }
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let is_folder = fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir());
        if_present(if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) }).map(drop)
    }

    #[cfg(target_os = "linux")]
    fn is_being_written(&self, path: &Path) -> bool {
        use std::os::fd::AsRawFd;
        const F_SETSIG: i32 = 10;
        let Ok(file) = std::fs::File::open(path) else { return false };
        // The kernel refuses a read lease on a file that is open for writing. Closing the file gives the lease up.
        // SAFETY: the descriptor is open, and both calls take an integer. SIGURG, unlike SIGIO, is ignored.
        let refused = unsafe {
            libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG);
            libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) != 0
        };
        // Network file systems refuse every lease with the same error.
        const NFS: u32 = 0x6969;
        const SMB: [u32; 2] = [0xFF53_4D42, 0xFE53_4D42];
        let busy = refused && io::Error::last_os_error().kind() == ErrorKind::WouldBlock;
        busy && rustix::fs::fstatfs(&file)
            .is_ok_and(|system| system.f_type as u32 != NFS && !SMB.contains(&(system.f_type as u32)))
    }

    #[cfg(not(target_os = "linux"))]
    fn is_being_written(&self, _: &Path) -> bool {
        false
    }
}

/// The device and inode, which a rename keeps and a copy does not.
pub fn file_id(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|found| (found.dev(), found.ino()))
}

fn stat_of(metadata: &std::fs::Metadata) -> Stat {
    let time = |seconds, nanoseconds: i64| Timestamp::new(seconds, nanoseconds as i32).unwrap_or_default();
    Stat {
        inode: metadata.ino(),
        size: metadata.len(),
        links: metadata.nlink(),
        executable: metadata.is_file() && metadata.permissions().mode() & 0o111 != 0,
        modified_at: time(metadata.mtime(), metadata.mtime_nsec()),
        changed_at: time(metadata.ctime(), metadata.ctime_nsec()),
    }
}

/// Whether `path` holds only regular files without hard links, in folders that their owner may empty.
fn is_plain(path: &Path) -> io::Result<bool> {
    let found = path.symlink_metadata()?;
    if !found.is_dir() {
        return Ok(found.is_file() && found.nlink() == 1);
    }
    let is_open = found.mode() & 0o700 == 0o700;
    fs::read_dir(path)?.try_fold(is_open, |plain, entry| Ok(plain && is_plain(&entry?.path())?))
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

fn with_parent<T>(path: &Path, attempt: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match attempt() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(parent(path)).and_then(|()| attempt())
        }
        other => other,
    }
}

fn is_unsupported(errno: Errno) -> bool {
    [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP, Errno::XDEV].contains(&errno)
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn sync(folder: &Path) -> io::Result<()> {
    fs::File::open(folder)?.sync_all()
}
