//! A workspace's files as a tree, through an index that only the daemon writes.
//!
//! `git status` finds what changed and `update-index` takes it in. `git add` would be one process, but it
//! runs git inside every nested repository, under that repository's settings, and stops at the first odd file.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use fs_err::File;
use rustix::fs::Access;
use serde::{Deserialize, Serialize};

use super::repository::{Held, Repository, problem};
use super::{Survey, copy, disk, names, objects, refs, strays, worktree};
use crate::format::tree::{CONTROL, ChangeKind, DESKS, Oid, Workspace};

/// What the last survey found. It lies beside the kept index.
#[derive(PartialEq, Serialize, Deserialize)]
struct Note {
    /// The last commit whose files the index has taken in.
    commit: Oid,
    tree: Oid,
    /// The index holds exactly `tree` for as long as it has this stamp.
    stamp: Option<Stamp>,
    #[serde(default)]
    strays: Vec<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp(u64, u64, i64, i64);

pub fn survey(repo: &Repository, workspace: &Workspace) -> Result<Survey> {
    let held = worktree::hold_standing(repo, workspace)?;
    if workspace.is_own() {
        worktree::relink(&held)?;
    } else {
        refuse_sparse(repo)?;
    }
    take(&held)
}

/// What the kept index holds, by a new survey only if the last one no longer tells.
pub fn last_tree(held: &Held<'_>) -> Result<Oid> {
    match read_note(&held.records).filter(|note| note.stamp == stamp(held)) {
        Some(note) => Ok(note.tree),
        None => Ok(take(held)?.tree),
    }
}

pub fn strays(repo: &Repository, workspace: &Workspace) -> Vec<String> {
    read_note(&repo.records(workspace)).map(|note| note.strays).unwrap_or_default()
}

/// Spares the next survey a look at a commit that was made from the kept index.
pub fn note_own_commit(held: &Held<'_>, parent: &Oid, commit: &Oid) -> Result<()> {
    match read_note(&held.records) {
        Some(note) if note.commit == *parent => write_note(held, &Note { commit: commit.clone(), ..note }),
        _ => Ok(()),
    }
}

pub fn take(held: &Held<'_>) -> Result<Survey> {
    let head = refs::head(held.repo, &held.repo.entry(held.workspace))?;
    let scan = Scan { held, copied: copy::copied(held) };
    let last = read_note(&held.records);
    let note = scan.update(last.as_ref(), &head.commit).or_else(|_| {
        // A power cut can tear the index, and `git gc` can take objects that only it named.
        disk::remove(&held.index())?;
        scan.update(last.as_ref(), &head.commit)
    })?;
    if last.as_ref() != Some(&note) {
        write_note(held, &note)?;
    }
    Ok(Survey { tree: note.tree, head })
}

struct Scan<'a> {
    held: &'a Held<'a>,
    copied: HashSet<Vec<u8>>,
}

/// What the index must do to match the files.
#[derive(Default)]
struct Work<'a> {
    add: Vec<&'a [u8]>,
    remove: Vec<&'a [u8]>,
    /// Nested repositories that are no submodules.
    nested: Vec<&'a [u8]>,
    ignored: Vec<&'a [u8]>,
}

impl Scan<'_> {
    fn update(&self, last: Option<&Note>, head: &Oid) -> Result<Note> {
        let present = stamp(self.held);
        let mut commit = match last {
            Some(last) if present.is_some() || self.seed(&last.tree).is_ok() => last.commit.clone(),
            _ => self.seed_from_head(head)?,
        };
        let mut known = last.filter(|last| present.is_some() && last.stamp == present).map(|last| &last.tree);
        if commit != *head && *head != Oid::default() {
            known = None;
            match self.follow(&commit, head) {
                Ok(()) => commit = head.clone(),
                // An agent can write anything into its HEAD.
                Err(_) if self.held.workspace.is_own() => {}
                Err(_) => commit = self.seed_from_head(head)?,
            }
        }
        let (changed, strays) = self.take_in_files()?;
        let tree = match (changed, known) {
            (0, Some(tree)) => tree.clone(),
            (changed, _) => self.held.git_storing(changed, &["write-tree"]).oid()?,
        };
        Ok(Note { commit, tree, stamp: stamp(self.held), strays })
    }

    fn seed_from_head(&self, head: &Oid) -> Result<Oid> {
        let commit = match self.held.workspace.branch() {
            Some(branch) if *head == Oid::default() => {
                refs::branch(self.held.repo, branch)?.unwrap_or_default()
            }
            _ => head.clone(),
        };
        if commit == Oid::default() {
            self.held.git(&["read-tree", "--empty"]).run()?;
        } else {
            self.seed(&commit)?;
        }
        Ok(commit)
    }

    /// Starts from a tree, so that its files stay even where they are ignored.
    fn seed(&self, tree: &Oid) -> Result<()> {
        self.held.git(&["read-tree", "--reset", "-i", &tree.0]).run()?;
        let listed = self.held.git(&["ls-files", "-z"]).run()?;
        self.update_index(&["--force-remove"], names::fields(&listed).filter(|path| self.is_barred(path)))
    }

    /// Takes in what someone else committed and a look at the files would miss.
    fn follow(&self, from: &Oid, to: &Oid) -> Result<()> {
        let mut missed = objects::differences(self.held.repo, from, to)?;
        missed.retain(|change| {
            (change.kind == ChangeKind::Added || self.is_unwatched(&change.path))
                && !self.is_barred(&change.path)
        });
        if self.held.workspace.is_own() {
            // An agent that commits a nested repository gets a bare pointer, which would displace its files.
            missed.retain(|change| !change.is_submodule());
        }
        if !missed.is_empty() {
            self.held.git(objects::SET_ENTRIES).input(&objects::index_info(&missed)).run()?;
        }
        Ok(())
    }

    /// Gives the number of paths that changed, and the strays.
    fn take_in_files(&self) -> Result<(usize, Vec<String>)> {
        let (mut changed, mut entered) = (0, HashSet::new());
        loop {
            let status = self.status()?;
            let mut work = self.sort_out(&status);
            work.nested.retain(|folder| entered.insert(folder.to_vec()));
            changed += work.add.len() + work.remove.len();
            self.update_index(&["--force-remove"], work.remove)?;
            self.update_index(&["--add", "--remove", "--replace"], work.add)?;
            if work.nested.is_empty() {
                let ignored = work.ignored.into_iter().map(names::to_text);
                let strays = ignored.filter(|path| strays::may_be_work(path)).take(strays::MOST_NOTED);
                return Ok((changed, strays.collect()));
            }
            self.enter(&work.nested)?;
        }
    }

    fn status(&self) -> Result<Vec<u8>> {
        let skipped = [DESKS, CONTROL].into_iter().filter(|folder| self.is_unwatched(folder.as_bytes()));
        self.held
            .git(&["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames"])
            .args(self.held.workspace.is_own().then_some("--ignored=matching"))
            .args(["--ignore-submodules=dirty", "--"])
            .args(skipped.map(|folder| format!(":(exclude,literal){folder}")))
            .env("GIT_LITERAL_PATHSPECS", "0")
            // The lock is on the kept index, and lets git remember which files it need not read again.
            .env("GIT_OPTIONAL_LOCKS", "1")
            .run()
    }

    fn sort_out<'a>(&self, status: &'a [u8]) -> Work<'a> {
        let mut work = Work::default();
        for record in names::fields(status) {
            // The first column compares the index with the person's HEAD, which is of no interest.
            let [_, state, _, path @ ..] = record else { continue };
            let path = path.strip_suffix(b"/").unwrap_or(path);
            if *state == b' ' || self.is_unwatched(path) || (b"?!".contains(state) && self.is_barred(path)) {
                continue;
            }
            if *state == b'!' {
                work.ignored.push(path);
                continue;
            }
            let file = self.held.workspace.path.join(disk::path_of(path));
            match file.symlink_metadata().ok().filter(|_| *state != b'D').map(|found| found.file_type()) {
                Some(kind) if kind.is_symlink() => work.add.push(path),
                Some(kind) if kind.is_file() && rustix::fs::access(&file, Access::READ_OK).is_ok() => {
                    work.add.push(path);
                }
                // What cannot be read stays as it was last seen.
                Some(kind) if kind.is_file() => {}
                Some(kind) if kind.is_dir() && (*state == b'M' || self.is_submodule(path)) => {
                    work.add.push(path)
                }
                Some(kind) if kind.is_dir() && self.held.workspace.is_own() => work.nested.push(path),
                _ if *state == b'?' => {}
                _ => work.remove.push(path),
            }
        }
        work
    }

    /// Makes git treat nested repositories as plain folders, so that the tree holds the code that was tested.
    /// It does so once the index has a file in them; the next look finds that file missing and drops it.
    fn enter(&self, folders: &[&[u8]]) -> Result<()> {
        let empty = self.held.git(&["hash-object", "--stdin"]).line()?;
        let entry =
            |folder: &&[u8]| [b"100644 ", empty.as_bytes(), b"\t", folder, b"/.superloop-absent\0"].concat();
        let entries: Vec<u8> = folders.iter().flat_map(entry).collect();
        self.held.git(objects::SET_ENTRIES).input(&entries).run().map(drop)
    }

    /// Whether `.gitmodules` names the folder, and it has a commit to point at.
    fn is_submodule(&self, folder: &[u8]) -> bool {
        let declared = disk::read(&self.held.workspace.path.join(".gitmodules")).unwrap_or_default();
        let is_path = |line: &[u8]| {
            let value = line.trim_ascii().strip_prefix(b"path").map(<[u8]>::trim_ascii_start);
            value.and_then(|value| value.strip_prefix(b"=")).is_some_and(|value| value.trim_ascii() == folder)
        };
        declared.split(|byte| *byte == b'\n').any(is_path)
            && self.update_index(&["--add", "--replace"], [folder]).is_ok()
    }

    fn update_index<'a>(&self, options: &[&str], paths: impl IntoIterator<Item = &'a [u8]>) -> Result<()> {
        let paths = names::joined(paths);
        if !paths.is_empty() {
            self.held
                .git_storing(names::fields(&paths).count(), &["update-index"])
                .args(options)
                .args(["-z", "--stdin"])
                .input(&paths)
                .run()?;
        }
        Ok(())
    }

    /// Whether the path may never enter a tree.
    fn is_barred(&self, path: &[u8]) -> bool {
        names::is_within(path, DESKS) || self.copied.contains(path)
    }

    /// Whether the file on disk has no say in the tree.
    fn is_unwatched(&self, path: &[u8]) -> bool {
        names::is_within(path, DESKS) || (!self.held.workspace.is_own() && names::is_within(path, CONTROL))
    }
}

/// The files that a sparse checkout leaves out would count as deleted.
fn refuse_sparse(repo: &Repository) -> Result<()> {
    if repo.git_dir.join("info/sparse-checkout").exists()
        && repo.git(&["config", "--bool", "core.sparseCheckout"]).answer()?.as_deref() == Some("true")
    {
        let hint = "set `workspace` to `worktree`, or run `git sparse-checkout disable`";
        return Err(problem("a loop cannot work in place in a sparse checkout", hint));
    }
    Ok(())
}

fn stamp(held: &Held<'_>) -> Option<Stamp> {
    let index = held.index().metadata().ok()?;
    Some(Stamp(index.ino(), index.size(), index.ctime(), index.ctime_nsec()))
}

fn read_note(records: &Path) -> Option<Note> {
    // The end of a longer note may follow it.
    Note::deserialize(&mut serde_json::Deserializer::from_slice(&disk::read(&records.join("note"))?)).ok()
}

/// In place and not synced: a note that is lost, torn or old only costs the next survey some time.
fn write_note(held: &Held<'_>, note: &Note) -> Result<()> {
    let file = File::options().write(true).create(true).truncate(false).open(held.records.join("note"))?;
    Ok(disk::overwrite(file.file(), &serde_json::to_vec(note)?)?)
}
