//! Which checkout a folder of worktrees belongs to, after a checkout has been renamed or copied.
//!
//! The folder is named after its checkout's path. A renamed checkout keeps the folder that it had, since turns may
//! be at work in it. A copy has the same records, and must leave that folder alone.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::disk;
use super::repository::label;

/// The files beside a checkout's loop worktrees that hold its path, and its device and inode.
const OWNER: &str = ".checkout";
const OWNER_ID: &str = ".checkout-id";

/// Whether the checkout at `root` may use the worktrees in `folder`.
pub fn may_use(root: &Path, folder: &Path) -> bool {
    if folder.ends_with(label(root)) {
        return true;
    }
    match (owner(folder), disk::read(&folder.join(OWNER_ID))) {
        (None, _) => true,
        (Some(owner), _) if owner == root => true,
        (_, Some(id)) => id_of(root) == Some(id),
        // Format 1 has no id.
        (Some(owner), None) => !disk::exists(&owner.join(".git")),
    }
}

/// Marks `folder`, which the checkout at `root` may use, as its own.
pub fn claim(root: &Path, folder: &Path) -> io::Result<()> {
    if let Some(id) = id_of(root)
        && (folder.ends_with(label(root)) || owner(folder).is_some())
    {
        disk::ensure(&folder.join(OWNER_ID), &id)?;
        disk::write_pointer(&folder.join(OWNER), "", root)?;
    }
    Ok(())
}

/// The checkout that owns the loop worktree around `from`, unless another repository is nearer.
pub fn checkout_of(from: &Path) -> Option<PathBuf> {
    for folder in from.ancestors() {
        let parent = folder.parent()?;
        let has_id =
            |root: &Path| id_of(root).is_some_and(|id| disk::read(&parent.join(OWNER_ID)) == Some(id));
        let owner = owner(parent).filter(|root| parent.ends_with(label(root)) || has_id(root));
        if owner.is_some() || disk::exists(&folder.join(".git")) {
            return owner;
        }
    }
    None
}

fn owner(folder: &Path) -> Option<PathBuf> {
    disk::read_pointer(&folder.join(OWNER), "")
}

/// The checkout's device and inode, which a rename keeps and a copy does not.
fn id_of(root: &Path) -> Option<Vec<u8>> {
    root.metadata().ok().map(|found| format!("{} {}\n", found.dev(), found.ino()).into_bytes())
}
