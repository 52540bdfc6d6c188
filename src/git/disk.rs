//! File operations for folders in which an agent may have left anything.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// Whether anything is at `path`, even a dangling link.
pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub fn is_readable(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::READ_OK).is_ok()
}

/// Whether `path` is a folder. A link to a folder does not count.
pub fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

/// The content of a regular file. Never follows a link or waits on a FIFO.
pub fn read(path: &Path) -> Option<Vec<u8>> {
    const MAX_BYTES: u64 = 256 << 20;
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    let mut content = Vec::new();
    (file.metadata().ok()?.is_file() && file.take(MAX_BYTES).read_to_end(&mut content).is_ok())
        .then_some(content)
}

/// The path that a one-line file holds after `prefix`, taken from the file's folder if it is relative.
pub fn read_pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let content = read(file)?;
    let line = content.strip_prefix(prefix.as_bytes())?;
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    Some(file.parent()?.join(path_of(line.strip_suffix(b"\r").unwrap_or(line))))
}

pub fn write_pointer(file: &Path, prefix: &str, target: &Path) -> io::Result<()> {
    ensure(file, &[prefix.as_bytes(), bytes_of(target), b"\n"].concat())
}

/// Makes `path` a regular file with this content, whatever it was, durably and in one step.
pub fn ensure(path: &Path, content: &[u8]) -> io::Result<()> {
    if read(path).is_some_and(|present| present == content) {
        return Ok(());
    }
    if is_folder(path) {
        remove(path)?;
    }
    make_parent(path)?;
    // A random name, since loops that start together may write the same file at once.
    let draft = path.with_added_extension(format!("superloop-{:08x}", fastrand::u32(..)));
    let mut file = fs_err::File::create_new(&draft)?;
    file.write_all(content)?;
    file.sync_all()?;
    fs_err::rename(draft, path)
}

/// Replaces the content without first truncating to zero, which makes some file systems flush.
pub fn overwrite(file: &File, content: &[u8]) -> io::Result<()> {
    file.write_all_at(content, 0)?;
    file.set_len(content.len() as u64)
}

pub fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs_err::create_dir_all)
}

/// Removes a file, or a folder with all in it, read-only or not. Follows no link. Absence is success.
pub fn remove(path: &Path) -> io::Result<()> {
    if !is_folder(path) {
        return if exists(path) { fs_err::remove_file(path) } else { Ok(()) };
    }
    fs_err::remove_dir_all(path).or_else(|_| {
        make_folders_writable(path);
        fs_err::remove_dir_all(path)
    })
}

pub fn make_folders_writable(top: &Path) {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        let Ok(metadata) = folder.symlink_metadata() else { continue };
        let mode = metadata.permissions().mode();
        if mode & 0o700 != 0o700 {
            // Ignore a failure: the operation that needs the permission reports its own.
            let _ = std::fs::set_permissions(&folder, Permissions::from_mode(mode | 0o700));
        }
        folders.extend(entries(&folder).filter(|(_, kind)| kind.is_dir()).map(|(path, _)| path));
    }
}

/// The FIFOs below `top` with names like `.gitignore`, which git opens and then waits on.
pub fn fifos_git_reads(top: &Path, still_wanted: impl Fn() -> bool) -> Vec<PathBuf> {
    let (mut folders, mut fifos) = (vec![top.to_owned()], Vec::new());
    while still_wanted()
        && let Some(folder) = folders.pop()
    {
        for (path, kind) in entries(&folder) {
            if kind.is_dir() {
                folders.push(path);
            } else if kind.is_fifo()
                && path.file_name().is_some_and(|name| name.as_bytes().starts_with(b".git"))
            {
                fifos.push(path);
            }
        }
    }
    fifos
}

/// Unblocks any process that waits to read the FIFO, by giving it end-of-file.
pub fn release_readers(fifo: &Path) {
    let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    drop(rustix::fs::open(fifo, flags, Mode::empty()));
}

/// The entries of a folder, skipping any that cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = (PathBuf, std::fs::FileType)> + use<> {
    let listing = std::fs::read_dir(folder).into_iter().flatten().flatten();
    listing.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?)))
}
