//! Where things are under `.superloop`.

use std::path::{Path, PathBuf};

use super::Folder;
use crate::format::horizons;

pub const HOME: &str = crate::format::tree::CONTROL;
pub const CONFIG: &str = ".superloop/config.json";
pub const MACHINE: &str = "superloop.toml";
pub const SPECS: &str = ".superloop/specs";
pub const ROLES: &str = ".superloop/roles";
pub const TEMPLATES: &str = ".superloop/templates";
pub const LOOPS: &str = ".superloop/loops";
/// The daemon's own records.
pub const RECORDS: &str = ".superloop/daemon";
pub const GITIGNORE: &str = ".superloop/.gitignore";

/// What `init` puts in `.superloop/.gitignore`.
pub const IGNORED: &str = "# What Superloop writes as it runs.\n/daemon/\n/loops/\n/state.json\n# Tests that no agent may see.\n/sealed/\n";
pub const SEALED: &str = ".superloop/sealed";

/// What a path in the checkout is to the store.
#[derive(Debug, PartialEq, Eq)]
pub enum PathKind {
    /// A file that all loops read, or a folder that holds them all.
    Shared,
    /// With its path from the root.
    Spec(PathBuf),
    /// With the loop's id.
    LoopFolder(String),
    /// An entry of a loop's folder that no decision reads.
    Output,
    Other,
}

pub fn classify(root: &Path, path: &Path) -> PathKind {
    let Ok(path) = path.strip_prefix(root) else { return PathKind::Other };
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return PathKind::Other };
    let name = name.to_string_lossy();
    if [MACHINE, horizons::FILE, HOME, SPECS, LOOPS].map(Path::new).contains(&path) {
        PathKind::Shared
    } else if folder == Path::new(SPECS) {
        PathKind::Spec(folder.join(&*name))
    } else if folder == Path::new(LOOPS) {
        PathKind::LoopFolder(name.into_owned())
    } else if folder.parent() == Some(Path::new(LOOPS)) && !Folder::steers(&name) {
        PathKind::Output
    } else {
        PathKind::Other
    }
}

/// The folders in which a shared file can change, or a loop can appear.
pub fn shared_folders(root: &Path) -> [PathBuf; 4] {
    ["", HOME, SPECS, LOOPS].map(|folder| root.join(folder))
}

/// Whether the folders that a daemon makes at its start are all there.
pub fn is_whole(root: &Path) -> bool {
    [SPECS, LOOPS, RECORDS].iter().all(|folder| root.join(folder).is_dir())
}
