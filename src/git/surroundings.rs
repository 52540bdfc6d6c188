//! The checkout and the base, which an agent in a worktree is to leave alone.

use std::os::unix::fs::MetadataExt;

use anyhow::Result;

use super::repository::Repository;
use super::{disk, landing, names, refs};
use crate::format::digest::Digest;
use crate::format::tree::{CONTROL, DESKS, Oid};
use crate::format::warning::Surroundings;

pub fn surroundings(repo: &Repository, base: &str) -> Result<Surroundings> {
    // Wait for any merge into the base, which would look like uncommitted work while half done.
    let _no_landing = repo.lock(landing::LOCK)?;
    let options = [
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=normal",
        "--ignore-submodules=dirty",
    ];
    let status = repo.git(&options).minding_fifos(repo.root()).run()?;
    let paths = names::fields(&status).filter_map(|record| record.get(3..));
    let paths = paths.filter(|path| !names::is_within(path, CONTROL) && !names::is_within(path, DESKS));
    let stat = |path: &[u8]| {
        let found = repo.root().join(disk::path_of(path)).symlink_metadata().ok();
        Digest::of_value(&found.map(|it| (it.size(), it.mode(), it.mtime(), it.mtime_nsec())))
    };
    let uncommitted = paths.map(|path| (names::to_text(path), stat(path))).collect();
    Ok(Surroundings { base: refs::resolve(repo, base)?, uncommitted })
}

pub fn only_merges_moved(repo: &Repository, base: &str, since: &Oid) -> bool {
    let words =
        ["log", "--walk-reflogs", "--max-count=100", "--format=%H %gs", "--end-of-options", base, "--"];
    let reflog = repo.output(&words).unwrap_or_default();
    let entries = reflog.lines().filter_map(|line| line.split_once(' '));
    let mut later = entries.take_while(|(commit, _)| *commit != since.0).peekable();
    later.peek().is_some() && later.all(|(_, message)| message == "superloop")
}
