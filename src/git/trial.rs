//! The trees and the checkout in which a proof runs tests.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Result;

use super::repository::{Held, Repository};
use super::{copy, disk, names, objects, submodules, worktree};
use crate::format::tree::{Oid, Workspace};

/// The record of the untracked files that `setup` made.
const KEPT: &str = "kept";
/// The record of the manifests for which `setup` ran.
const SET_UP: &str = "set-up";
/// Folders of dependencies and build products. Others say so themselves, with a `CACHEDIR.TAG`.
const CACHES: [&str; 6] = ["node_modules", ".gradle", ".venv", ".tox", ".nox", "_build"];
/// Python trusts these by a file's size and second, which two trees can share.
const NEVER_KEPT: [&str; 2] = ["__pycache__", ".pytest_cache"];

/// What a run left in the checkout. A folder may stand for all of its files.
#[derive(Debug, Default)]
pub struct Leftovers {
    pub ignored: Vec<String>,
    /// New or modified, and not ignored.
    pub changed: Vec<String>,
}

impl Repository {
    /// The regular files of `tree`, and whether each is executable.
    pub fn regular_files(&self, tree: &Oid) -> Result<BTreeMap<String, bool>> {
        let files = self.file_ids(tree)?.into_iter().filter(|(_, id)| id.starts_with("100"));
        Ok(files.map(|(path, id)| (path, id.starts_with("100755"))).collect())
    }

    /// The mode, type and id of each file of `tree`. No file is read, so a partial clone fetches none.
    pub fn file_ids(&self, tree: &Oid) -> Result<BTreeMap<String, String>> {
        let listing = self.git(&["ls-tree", "-r", "-z", "--full-tree", &tree.0]).run()?;
        let file = |record: &[u8]| {
            let mut parts = record.splitn(2, |byte| *byte == b'\t').map(names::to_text);
            let id = parts.next()?;
            Some((parts.next()?, id))
        };
        Ok(names::fields(&listing).filter_map(file).collect())
    }

    /// `tree` with these files written into it.
    pub fn with_files(&self, tree: &Oid, files: &[(String, String)]) -> Result<Oid> {
        if files.is_empty() {
            return Ok(tree.clone());
        }
        let (executable, mut blobs, mut entries) = (self.regular_files(tree)?, HashMap::new(), Vec::new());
        for (path, text) in files {
            if !blobs.contains_key(text) {
                blobs.insert(
                    text,
                    self.git(&["hash-object", "-w", "--no-filters", "--stdin"])
                        .input(text.as_bytes())
                        .oid()?,
                );
            }
            let mode = if executable.get(path) == Some(&true) { "100755" } else { "100644" };
            entries.extend(
                [format!("{mode} {}\t", blobs[text]).as_bytes(), &names::to_bytes(path), b"\0"].concat(),
            );
        }
        objects::with_entries(self, tree, &entries)
    }

    /// Leaves exactly the files of `tree` in the checkout, besides caches and what `copy` and `setup` put there.
    pub fn lay_out(&self, workspace: &Workspace, tree: &Oid) -> Result<()> {
        let held = worktree::hold_own(self, workspace)?;
        // Git rewrites only what differs, so build tools see new times on just those files.
        held.git(&["update-index", "-q", "--refresh"]).attempt()?;
        submodules::prepare_for(&held, tree)?;
        held.git(&["read-tree", "--reset", "-u", &tree.0]).run()?;
        submodules::reset(&held)?;
        let recorded = disk::read(&held.records.join(KEPT)).unwrap_or_default();
        let copied = copy::copied(&held);
        let kept: Vec<_> =
            names::fields(&recorded).chain(copied.iter().map(Vec::as_slice)).map(disk::path_of).collect();
        for name in names::fields(&untracked(&held)?) {
            remove_unless_kept(
                &workspace.path,
                disk::path_of(name.strip_suffix(b"/").unwrap_or(name)),
                &kept,
            )?;
        }
        // Some builds list their files with git.
        worktree::rebuild_index(&held, tree)
    }

    /// What `note_set_up` was last given for this checkout.
    pub fn set_up_for(&self, workspace: &Workspace) -> Option<String> {
        String::from_utf8(disk::read(&self.records(workspace).join(SET_UP))?).ok()
    }

    /// Records that `setup` ran for `manifests`. Whatever is untracked now is kept from then on.
    pub fn note_set_up(&self, workspace: &Workspace, manifests: &str) -> Result<()> {
        let held = worktree::hold_own(self, workspace)?;
        disk::ensure(&held.records.join(KEPT), &untracked(&held)?)?;
        Ok(disk::ensure(&held.records.join(SET_UP), manifests.as_bytes())?)
    }

    pub fn leftovers(&self, workspace: &Workspace) -> Result<Leftovers> {
        let held = worktree::hold_own(self, workspace)?;
        let list = |flags: [&str; 2]| -> Result<Vec<String>> {
            let listing =
                held.git(&["ls-files", "-z", "--others", "--exclude-standard"]).args(flags).run()?;
            let is_written = |path: &String| {
                !path.split('/').any(|part| CACHES.contains(&part) || NEVER_KEPT.contains(&part))
            };
            Ok(names::fields(&listing).map(names::to_text).filter(is_written).collect())
        };
        Ok(Leftovers { ignored: list(["--ignored", "--directory"])?, changed: list(["--modified", "--"])? })
    }
}

fn untracked(held: &Held<'_>) -> Result<Vec<u8>> {
    held.git(&["ls-files", "-z", "--others", "--directory"]).run()
}

fn remove_unless_kept(top: &Path, name: &Path, kept: &[&Path]) -> Result<()> {
    let path = top.join(name);
    let is_among = |folders: &[&str]| folders.iter().any(|folder| name.ends_with(folder));
    if !is_among(&NEVER_KEPT) {
        if is_among(&CACHES)
            || disk::exists(&path.join("CACHEDIR.TAG"))
            || kept.iter().any(|it| name.starts_with(it))
        {
            return Ok(());
        }
        if disk::is_folder(&path) && kept.iter().any(|it| it.starts_with(name)) {
            let mut inside =
                disk::entries(&path).filter_map(|(entry, _)| Some(name.join(entry.file_name()?)));
            return inside.try_for_each(|entry| remove_unless_kept(top, &entry, kept));
        }
    }
    Ok(disk::remove(&path)?)
}
