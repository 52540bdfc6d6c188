//! Turns rules about paths into bubblewrap's arguments.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Empty, and cannot be written.
    Hidden,
    /// Empty, and what is written there ends with the turn.
    Private,
    Read,
    Write,
}

/// Each rule covers all below its path, up to a rule for a longer path. Of two for one path, the later
/// holds. What no rule covers can be read, and a path that does not exist has no rule.
pub fn arguments(rules: &[(PathBuf, Access)]) -> Vec<OsString> {
    // Sorted, so that a folder comes before what is in it.
    let (mut real, mut links) = (BTreeMap::new(), BTreeMap::new());
    for (path, access) in rules {
        let Ok(target) = path.canonicalize() else { continue };
        if matches!(access, Access::Read | Access::Write) {
            links.extend(path.ancestors().filter_map(link));
        }
        real.insert(target, *access);
    }
    let around = |path: &Path| path.ancestors().skip(1).find_map(|above| real.get(above).copied());

    let (mut arguments, mut sealed) = (Vec::new(), Vec::new());
    let mut add = |option: &str, paths: &[&Path]| {
        arguments.push(option.into());
        arguments.extend(paths.iter().map(OsString::from));
    };
    for (path, access) in &real {
        match (access, around(path).unwrap_or(Access::Read)) {
            (Access::Hidden, Access::Hidden) | (Access::Read, Access::Read) => {}
            (Access::Read, _) => add("--ro-bind", &[path, path]),
            (Access::Write, _) => add("--bind", &[path, path]),
            _ if !path.is_dir() => add("--ro-bind", &[Path::new("/dev/null"), path]),
            (Access::Hidden | Access::Private, _) => {
                add("--tmpfs", &[path]);
                sealed.extend((*access == Access::Hidden).then_some(path));
            }
        }
    }
    // An allowed path can lead through a symlink in a hidden or private folder, so recreate that link.
    for (path, target) in &links {
        if matches!(around(path), Some(Access::Hidden | Access::Private)) {
            add("--symlink", &[target, path]);
        }
    }
    sealed.into_iter().for_each(|path| add("--remount-ro", &[path]));
    arguments
}

/// If `path` is a symlink, its canonical location and its canonical target.
fn link(path: &Path) -> Option<(PathBuf, PathBuf)> {
    let place = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
    place.is_symlink().then_some((place, path.canonicalize().ok()?))
}
