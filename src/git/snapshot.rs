//! A workspace's files as a tree, through an index that only the daemon writes.
//!
//! `git status` finds what changed and `update-index` stages it. `git add` would be one process, but it
//! runs git inside every nested repository, under that repository's settings, and stops at the first odd file.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use fs_err::File;
use serde::{Deserialize, Serialize};

use super::ignored::{self, Paths, Tracked};
use super::repository::{Held, Repository, problem};
use super::{Git, Survey, copy, disk, gc, links, names, objects, refs, sparse, strays, submodules, worktree};
use crate::format::tree::{CONTROL, ChangeKind, DESKS, Oid, Workspace};

/// What the last survey found. The note is stored beside the kept index.
#[derive(PartialEq, Serialize, Deserialize)]
struct Note {
    /// The last commit whose files were added to the index.
    commit: Oid,
    tree: Oid,
    /// The index holds exactly `tree` for as long as it has this stamp.
    stamp: Option<Stamp>,
    #[serde(default)]
    strays: Vec<String>,
    /// If None, the next survey accepts the ignored files in the index as they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tracked: Option<Tracked>,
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

/// The tree of the kept index. Surveys again only if the index has changed since the last survey.
pub fn last_tree(held: &Held<'_>) -> Result<Oid> {
    match read_note(&held.records).filter(|note| note.stamp == stamp(held)) {
        Some(note) => Ok(note.tree),
        None => Ok(take(held)?.tree),
    }
}

pub fn strays(repo: &Repository, workspace: &Workspace) -> Vec<String> {
    read_note(&repo.records(workspace)).map(|note| note.strays).unwrap_or_default()
}

/// Records a commit that was made from the kept index, so that the next survey need not inspect it.
pub fn note_own_commit(held: &Held<'_>, parent: &Oid, commit: &Oid) -> Result<()> {
    edit_note(held, |note| {
        if note.commit == *parent {
            note.commit = commit.clone();
        }
    })
}

/// Keeps the next survey from mistaking the daemon's own move of HEAD for someone's commit.
pub fn note_reset(held: &Held<'_>, commit: &Oid) -> Result<()> {
    edit_note(held, |note| note.commit = commit.clone())
}

/// Keeps the next survey from mistaking the daemon's rebuild of the worktree's index for a `git add` or `git rm`.
pub fn note_own_index(held: &Held<'_>) -> Result<()> {
    edit_note(held, |note| {
        if let Some(tracked) = &mut note.tracked {
            tracked.staged = ignored::staged(held);
        }
    })
}

/// Call this before checking out a tree: all its files belong to the code, ignored or not.
pub fn forget_ignored(held: &Held<'_>) -> Result<()> {
    edit_note(held, |note| note.tracked = None)
}

fn edit_note(held: &Held<'_>, edit: impl FnOnce(&mut Note)) -> Result<()> {
    let Some(mut note) = read_note(&held.records) else { return Ok(()) };
    edit(&mut note);
    write_note(held, &note)
}

pub fn take(held: &Held<'_>) -> Result<Survey> {
    let head = refs::head(held.repo, &held.repo.entry(held.workspace))?;
    let scan = Scan { held, copied: copy::copied(held) };
    let last = read_note(&held.records);
    let mut tries = 1;
    let note = loop {
        match scan.update(last.as_ref(), &head.commit, tries > 1) {
            Err(error) if tries == 1 || (tries < gc::TRIES && gc::may_explain(held.repo, &error)) => {
                tries += 1
            }
            note => break note?,
        }
    };
    if last.as_ref() != Some(&note) {
        write_note(held, &note)?;
    }
    Ok(Survey { tree: note.tree, head })
}

struct Scan<'a> {
    held: &'a Held<'a>,
    copied: HashSet<Vec<u8>>,
}

/// The index updates that are needed to match the files.
#[derive(Default)]
struct Work<'a> {
    add: Vec<&'a [u8]>,
    remove: Vec<&'a [u8]>,
    /// Files that are absent because the worktree is sparse.
    left_out: Vec<&'a [u8]>,
    /// Nested repositories that are no submodules.
    nested: Vec<&'a [u8]>,
    ignored: Vec<&'a [u8]>,
    /// Links that lead out of the worktree.
    links: Vec<&'a [u8]>,
}

impl Scan<'_> {
    fn update(&self, last: Option<&Note>, head: &Oid, mend: bool) -> Result<Note> {
        // A power cut can corrupt the index.
        if mend && self.held.git(&["ls-files", "--", DESKS]).run().is_err() {
            disk::remove(&self.held.index())?;
        }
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
        let (tracked, retracked) = self.follow_ignore_rules(last)?;
        // Files that just left the index are strays now, so list the strays again.
        let strays = if retracked { self.take_in_files()?.1 } else { strays };
        if mend {
            self.store_again()?;
        }
        let tree = match known {
            Some(tree) if !changed && !retracked && !mend => tree.clone(),
            _ => self.held.git(&["write-tree"]).oid()?,
        };
        // The objects in the index and the note may have no ref, so `git gc` may have deleted them.
        gc::check_new_parts(self.held.repo, std::slice::from_ref(&tree))?;
        Ok(Note { commit, tree, stamp: stamp(self.held), strays, tracked: Some(tracked) })
    }

    /// Drops the index's cached trees, and stores the files whose objects are missing.
    fn store_again(&self) -> Result<()> {
        let listed = self.held.git(&["ls-files", "-z", "--stage"]).run()?;
        let entries = names::fields(&listed).filter_map(objects::index_entry);
        let files: Vec<_> = entries.filter(|(mode, ..)| *mode != objects::GITLINK).collect();
        let asked: String = files.iter().map(|(_, oid, _)| format!("{oid}\n")).collect();
        let answers = self.held.git(&["cat-file", "--batch-check"]).input(asked.as_bytes()).line()?;
        let missing = files.iter().zip(answers.lines()).filter(|(_, answer)| answer.ends_with(" missing"));
        let missing: Vec<_> = missing.map(|((.., path), _)| *path).collect();
        // An entry that is set again has no stat data, so git reads its file anew and rewrites the trees above it.
        self.held.git(objects::SET_ENTRIES).input(&listed).run()?;
        self.update_index(&["--remove"], missing)
    }

    /// Updates which ignored files the index tracks. Returns those files, and whether the index changed.
    fn follow_ignore_rules(&self, last: Option<&Note>) -> Result<(Tracked, bool)> {
        let mut tracked = Tracked::find(self.held)?;
        let Some(Note { commit, tracked: Some(before), .. }) = last else { return Ok((tracked, false)) };
        let own = if tracked.newly_ignored(before).is_empty() { Paths::new() } else { self.added_by(commit) };
        let watched = |paths: Paths| -> Vec<_> {
            paths.iter().map(|path| names::to_bytes(path)).filter(|path| !self.is_unwatched(path)).collect()
        };
        let (leaving, mut entering) =
            (watched(tracked.leaving(before, &own)), watched(tracked.entering(before)));
        entering.retain(|path| self.may_enter(path));
        self.update_index(&["--force-remove"], leaving.iter().map(Vec::as_slice))?;
        self.update_index(&["--add", "--remove", "--replace"], entering.iter().map(Vec::as_slice))?;
        let changed = !leaving.is_empty() || !entering.is_empty();
        if changed {
            tracked = Tracked::find(self.held)?;
        }
        Ok((tracked, changed))
    }

    /// The files of `commit` that were not there when the loop began.
    fn added_by(&self, commit: &Oid) -> Paths {
        let changes = ignored::origin(self.held).and_then(|it| self.held.repo.changes(&it, commit).ok());
        changes.into_iter().flatten().filter(|it| it.kind == ChangeKind::Added).map(|it| it.path).collect()
    }

    fn may_enter(&self, path: &[u8]) -> bool {
        let file = self.held.workspace.path.join(disk::path_of(path));
        let is_plain = file.is_symlink() || (file.is_file() && disk::is_readable(&file));
        let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != self.held.workspace.path);
        is_plain
            && folders.all(disk::is_folder)
            && !self.is_barred(path)
            && !links::is_left_off(self.held, path)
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

    /// Fills the index from a tree, so that the tree's files stay tracked even where they are ignored.
    fn seed(&self, tree: &Oid) -> Result<()> {
        self.held.git(&["read-tree", "--reset", "-i", &tree.0]).run()?;
        let listed = self.held.git(&["ls-files", "-z"]).run()?;
        self.update_index(&["--force-remove"], names::fields(&listed).filter(|path| self.is_barred(path)))
    }

    /// Adds to the index what someone else committed and a scan of the files would miss.
    fn follow(&self, from: &Oid, to: &Oid) -> Result<()> {
        let mut missed = objects::differences(self.held.repo, from, to)?;
        missed.retain(|change| {
            let path = &change.path;
            if change.is_submodule() && self.held.workspace.is_own() {
                // Committing a nested repository records only a gitlink, which would replace its files in the tree.
                return self.is_declared(path) && !submodules::exists_only_in(self.held, path, &change.oid());
            }
            (change.kind == ChangeKind::Added || self.is_unwatched(path))
                && !self.is_barred(path)
                && !links::is_left_off(self.held, path)
        });
        if !missed.is_empty() {
            self.held.git(objects::SET_ENTRIES).input(&objects::index_info(&missed)).run()?;
        }
        Ok(())
    }

    /// Updates the index from the files on disk. Returns the number of paths that changed, and the strays.
    fn take_in_files(&self) -> Result<(bool, Vec<String>)> {
        let (mut changed, mut entered) = (false, HashSet::new());
        loop {
            let status = self.status()?;
            let mut work = self.sort_out(&status);
            work.nested.retain(|folder| entered.insert(folder.to_vec()));
            changed |= !(work.add.is_empty() && work.remove.is_empty());
            sparse::mark_left_out(self.held, work.left_out)?;
            sparse::add(self.held, work.add.iter().copied())?;
            self.update_index(&["--force-remove"], work.remove)?;
            self.update_index(&["--add", "--remove", "--replace"], work.add)?;
            if work.nested.is_empty() {
                let ignored = work.ignored.into_iter().map(names::to_text);
                let links = work.links.into_iter().map(names::to_text);
                let strays = links.chain(ignored.filter(|path| strays::may_be_work(path)));
                return Ok((changed, strays.take(strays::MOST_NOTED).collect()));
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
            // This locks only the kept index, and lets git remember which files it need not read again.
            .env("GIT_OPTIONAL_LOCKS", "1")
            .run()
    }

    fn sort_out<'a>(&self, status: &'a [u8]) -> Work<'a> {
        let mut work = Work::default();
        let patterns = sparse::Patterns::of(self.held);
        for record in names::fields(status) {
            // The first column compares the index with the person's HEAD, which is of no interest.
            let [_, state, _, path @ ..] = record else { continue };
            let path = path.strip_suffix(b"/").unwrap_or(path);
            if *state == b' ' || self.is_unwatched(path) || (b"?!".contains(state) && self.is_barred(path)) {
                continue;
            }
            if *state == b'D' && patterns.as_ref().is_some_and(|it| it.leave_out(path)) {
                work.left_out.push(path);
                continue;
            }
            if *state == b'!' {
                work.ignored.push(path);
                continue;
            }
            let file = self.held.workspace.path.join(disk::path_of(path));
            let found = if *state == b'D' { None } else { file.symlink_metadata().ok() };
            match found.map(|found| found.file_type()) {
                Some(kind) if kind.is_symlink() && links::is_left_off(self.held, path) => {
                    work.links.push(path);
                    // If the link replaced a tracked file, that file stays in the code.
                    work.remove.extend((!b"?T".contains(state)).then_some(path));
                }
                Some(kind) if kind.is_symlink() => work.add.push(path),
                Some(kind) if kind.is_file() && disk::is_readable(&file) => work.add.push(path),
                // An unreadable file keeps its last known content.
                Some(kind) if kind.is_file() => {}
                Some(kind) if kind.is_dir() && *state == b'M' => {
                    work.add.extend(self.may_point_at(path).then_some(path))
                }
                Some(kind) if kind.is_dir() && self.is_submodule(path) => work.add.push(path),
                Some(kind) if kind.is_dir() && self.held.workspace.is_own() => work.nested.push(path),
                _ if *state == b'?' => {}
                _ => work.remove.push(path),
            }
        }
        work
    }

    /// Makes git treat nested repositories as plain folders, so that the tree holds the code that was tested.
    /// Git does so once the index has a file in them. The next scan finds that placeholder missing and drops it.
    fn enter(&self, folders: &[&[u8]]) -> Result<()> {
        let empty = self.held.git(&["hash-object", "--stdin"]).line()?;
        let entry =
            |folder: &&[u8]| [b"100644 ", empty.as_bytes(), b"\t", folder, b"/.superloop-absent\0"].concat();
        let entries: Vec<u8> = folders.iter().flat_map(entry).collect();
        self.held.git(objects::SET_ENTRIES).input(&entries).run().map(drop)
    }

    /// Whether `.gitmodules` names the folder, and it has a commit to point at.
    fn is_submodule(&self, folder: &[u8]) -> bool {
        self.is_declared(folder)
            && self.may_point_at(folder)
            && self.update_index(&["--add", "--replace"], [folder]).is_ok()
    }

    /// Whether the tree may name the commit that is checked out in the folder.
    fn may_point_at(&self, folder: &[u8]) -> bool {
        !self.held.workspace.is_own() || submodules::has_moved(self.held, folder)
    }

    fn is_declared(&self, folder: &[u8]) -> bool {
        let declared = disk::read(&self.held.workspace.path.join(".gitmodules")).unwrap_or_default();
        let is_path = |line: &[u8]| {
            let value = line.trim_ascii().strip_prefix(b"path").map(<[u8]>::trim_ascii_start);
            value.and_then(|value| value.strip_prefix(b"=")).is_some_and(|value| value.trim_ascii() == folder)
        };
        declared.split(|byte| *byte == b'\n').any(is_path)
    }

    fn update_index<'a>(&self, options: &[&str], paths: impl IntoIterator<Item = &'a [u8]>) -> Result<()> {
        let paths = names::joined(paths);
        if !paths.is_empty() {
            self.held.git(&["update-index"]).args(options).args(["-z", "--stdin"]).input(&paths).run()?;
        }
        Ok(())
    }

    /// Whether the path may never enter a tree.
    fn is_barred(&self, path: &[u8]) -> bool {
        names::is_within(path, DESKS) || self.copied.contains(path)
    }

    /// Whether surveys ignore the file on disk at this path.
    fn is_unwatched(&self, path: &[u8]) -> bool {
        names::is_within(path, DESKS) || (!self.held.workspace.is_own() && names::is_within(path, CONTROL))
    }
}

/// Fails in a sparse checkout, where the files that are left out would count as deleted.
fn refuse_sparse(repo: &Repository) -> Result<()> {
    if sparse::is_checkout_sparse(repo)? {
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
    // Read only the first JSON value: the end of an older, longer note may follow it.
    Note::deserialize(&mut serde_json::Deserializer::from_slice(&disk::read(&records.join("note"))?)).ok()
}

/// Overwrites in place and does not sync: a note that is lost, corrupt or old only slows the next survey.
fn write_note(held: &Held<'_>, note: &Note) -> Result<()> {
    let file = File::options().write(true).create(true).truncate(false).open(held.records.join("note"))?;
    Ok(disk::overwrite(file.file(), &serde_json::to_vec(note)?)?)
}
