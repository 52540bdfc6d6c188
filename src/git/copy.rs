//! The ignored files, such as `.env`, that a new worktree gets from the checkout.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::repository::Held;
use super::{disk, names};
use crate::format::globs::Globs;
use crate::format::tree::{CONTROL, DESKS};

/// The file that lists what was copied. Those files stay out of every tree, even if `.gitignore` changes.
const COPIED: &str = "copied";

pub fn copy_in(held: &Held<'_>, globs: &[String]) -> Result<()> {
    if globs.is_empty() {
        return Ok(());
    }
    let patterns = Globs::new(globs);
    // Git finds the files, from the top of the checkout only, and the `!` patterns then take some away.
    let globs = globs.iter().filter(|glob| !glob.starts_with('!'));
    let globs = globs.map(|glob| glob.trim_matches('/')).filter(|glob| !glob.is_empty());
    let pathspecs: Vec<_> =
        globs.flat_map(|glob| [format!(":(glob){glob}"), format!(":(glob){glob}/**")]).collect();
    let list = held.repo.git(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"]);
    // With no pathspec at all git would list everything.
    let list = list.args(pathspecs).arg(DESKS).env("GIT_LITERAL_PATHSPECS", "0");
    let found = list.run().context("cannot find the files that `copy` names")?;
    let mut copied = Vec::new();
    for name in names::fields(&found) {
        let is_control = names::is_within(name, DESKS) || names::is_within(name, CONTROL);
        if !is_control && !patterns.excepts(&names::to_text(name)) && copy_file(held, name)? {
            copied.push(name);
        }
    }
    Ok(disk::ensure(&held.records.join(COPIED), &names::joined(copied))?)
}

pub fn copied(held: &Held<'_>) -> HashSet<Vec<u8>> {
    names::fields(&disk::read(&held.records.join(COPIED)).unwrap_or_default()).map(Vec::from).collect()
}

/// False if the source is neither a file nor a link, or if the worktree's own files are in the way.
fn copy_file(held: &Held<'_>, name: &[u8]) -> Result<bool> {
    let (name, top) = (disk::path_of(name), &held.workspace.path);
    let (source, target) = (held.repo.root().join(name), top.join(name));
    let mut folders = target.ancestors().skip(1).take_while(|folder| folder != top);
    if disk::exists(&target) || folders.any(|folder| disk::exists(folder) && !disk::is_folder(folder)) {
        return Ok(false);
    }
    disk::make_parent(&target)?;
    if source.is_symlink() {
        fs_err::os::unix::fs::symlink(fs_err::read_link(source)?, target)?;
    } else if source.is_file() {
        fs_err::copy(source, target)?;
    } else {
        return Ok(false);
    }
    Ok(true)
}
