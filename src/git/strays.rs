//! Ignored files in a loop's worktree that may be somebody's work: tests can depend on them, and the branch lacks them.

use std::fs::Metadata;

use anyhow::Result;

use super::repository::{Held, Repository};
use super::{disk, names, snapshot, submodules, worktree};
use crate::format::text;
use crate::format::tree::{Oid, Workspace};

pub const MOST_NOTED: usize = 50;
/// Anything above these limits is assumed to be generated, not written by hand.
const MOST_FILES: usize = 200;
const LARGEST_FILE: u64 = 1 << 20;

/// False for hidden files, which may hold secrets, and for what builds and package managers leave.
pub fn may_be_work(path: &str) -> bool {
    const AT_THE_TOP: [&str; 7] = ["build", "coverage", "dist", "out", "target", "vendor", "venv"];
    const ENDINGS: [&str; 7] = ["node_modules", "__pycache__", ".egg-info", ".log", ".pyc", ".class", ".o"];
    let is_litter = |name: &str| name.starts_with('.') || ENDINGS.iter().any(|ending| name.ends_with(ending));
    !AT_THE_TOP.iter().any(|top| path.split('/').next() == Some(top)) && !path.split('/').any(is_litter)
}

pub fn with_strays(repo: &Repository, workspace: &Workspace, tree: &Oid) -> Result<Oid> {
    let edits = submodules::if_any(repo, workspace, |held| submodules::edits(held, tree))?;
    let tree = edits.as_ref().map_or(tree, |edits| &edits.tree);
    let noted = snapshot::strays(repo, workspace);
    if noted.is_empty() {
        return Ok(tree.clone());
    }
    let held = worktree::hold_own(repo, workspace)?;
    let copied = super::copy::copied(&held);
    let can_be_kept = |path: &&[u8]| {
        let path = workspace.path.join(disk::path_of(path));
        let is_small = |file: &Metadata| file.is_file() && file.len() <= LARGEST_FILE;
        path.symlink_metadata()
            .is_ok_and(|found| found.is_symlink() || (is_small(&found) && disk::is_readable(&path)))
    };
    let (mut kept, mut lost) = (Vec::new(), Vec::new());
    for stray in &noted {
        let list = held.git(&["ls-files", "-z", "--others", "--"]);
        let listed = list.arg(disk::path_of(&names::to_bytes(stray))).run()?;
        let files = names::fields(&listed).filter(|path| may_be_work(&names::to_text(path)));
        let files: Vec<_> = files.filter(|path| !copied.contains(*path)).take(MOST_FILES + 1).collect();
        if files.len() > MOST_FILES {
            lost.push(stray.clone());
            continue;
        }
        let (small, others): (Vec<_>, Vec<_>) = files.into_iter().partition(can_be_kept);
        kept.extend(small.into_iter().map(<[u8]>::to_vec));
        lost.extend(others.into_iter().map(names::to_text));
    }
    lost.extend((noted.len() == MOST_NOTED).then(|| format!("any past the first {MOST_NOTED}")));
    if !lost.is_empty() {
        let (place, lost) = (workspace.path.display(), text::brief(&lost.join(", "), 400));
        tracing::warn!("these ignored files of {place} are not saved: {lost}");
    }
    with_files(&held, tree, &kept)
}

/// `tree`, with these files as they are in the worktree.
pub fn with_files(held: &Held<'_>, tree: &Oid, files: &[Vec<u8>]) -> Result<Oid> {
    // Use a separate index, since the kept index must go on leaving these files out.
    let index = held.records.join("strays");
    [index.with_added_extension("lock"), index.clone()].iter().try_for_each(|path| disk::remove(path))?;
    let git = |words: &[&str]| held.git(words).env("GIT_INDEX_FILE", &index);
    git(&["read-tree", &tree.0]).run()?;
    git(&["update-index", "--add", "--replace", "-z", "--stdin"])
        .input(&names::joined(files.iter().map(Vec::as_slice)))
        .run()?;
    git(super::sparse::write_tree(held.repo)).oid()
}
