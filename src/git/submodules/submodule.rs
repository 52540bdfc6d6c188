//! One submodule's folder in a worktree.
//!
//! Its files are read and written under the superproject's config, through an index that only the daemon writes.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::git_dir::{GitDir, NO_TRANSPORT};
use crate::format::tree::Oid;
use crate::git::call::Call;
use crate::git::repository::{Held, label};
use crate::git::{disk, gc, names, objects, refs};

/// The folder in a workspace's records that holds a folder for each submodule.
pub const RECORDS: &str = "submodules";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Note {
    /// What the daemon last checked out.
    commit: Option<Oid>,
    /// The files that set-up added, which count as ignored.
    added: BTreeSet<String>,
    /// The files of `commit` that set-up changed, and a tree of the whole worktree with those changes.
    patched: Option<(BTreeSet<String>, Oid)>,
}

pub struct Submodule<'a> {
    held: &'a Held<'a>,
    /// Relative to the top of the worktree.
    path: Vec<u8>,
    folder: PathBuf,
    records: PathBuf,
    /// The commit that the parent repository records for this submodule.
    named: Oid,
    note: Note,
    /// The submodule's repository in the person's checkout.
    source: Option<GitDir<'a>>,
    own: Option<GitDir<'a>>,
    head: Option<Oid>,
}

/// How the files differ from the commit that is checked out. Paths are from the submodule's top.
struct Changes {
    modified: Vec<Vec<u8>>,
    added: Vec<Vec<u8>>,
}

impl<'a> Submodule<'a> {
    /// None if there is no such folder, or the way to it leads through a link.
    pub fn at(held: &'a Held<'a>, path: &[u8], named: Oid) -> Option<Self> {
        let (repo, top) = (held.repo, held.workspace.path.canonicalize().ok()?);
        let folder = top.join(disk::path_of(path));
        if !folder.is_dir() || folder.canonicalize().ok()? != folder {
            return None;
        }
        let records = held.records.join(RECORDS).join(label(disk::path_of(path)));
        let note = disk::read(&records.join("note")).and_then(|note| serde_json::from_slice(&note).ok());
        let is_own =
            |it: &GitDir<'_>| it.path.starts_with(&top) || it.path.starts_with(repo.entry(held.workspace));
        let own = GitDir::of(repo, &folder).filter(is_own);
        let (head, source) =
            (own.as_ref().and_then(GitDir::head), GitDir::of(repo, &repo.root().join(disk::path_of(path))));
        Some(Self {
            held,
            path: path.into(),
            folder,
            records,
            named,
            note: note.unwrap_or_default(),
            source,
            own,
            head,
        })
    }

    pub fn has_moved(&self) -> bool {
        self.head != self.note.commit && self.head.as_ref().is_some_and(|head| !self.alone_has(head))
    }

    pub fn alone_has(&self, commit: &Oid) -> bool {
        !self.source.as_ref().is_some_and(|source| source.has(commit))
            && self.own.as_ref().is_some_and(|own| own.has(commit) && !own.is_published(commit))
    }

    /// Changed paths, from the worktree's top. Includes the submodule's own path if its HEAD was moved.
    pub fn changed_paths(&self) -> Result<Vec<String>> {
        let Changes { modified, added } = self.changes()?;
        let moved =
            self.head.as_ref().is_some_and(|head| *head != self.named) && self.head != self.note.commit;
        let paths = modified.iter().chain(&added).map(|path| self.in_worktree(path));
        Ok(moved.then(|| self.path.clone()).into_iter().chain(paths).map(|it| names::to_text(&it)).collect())
    }

    /// Every file that is not ignored and can be read, from the top of the worktree.
    pub fn files(&self) -> Result<Vec<Vec<u8>>> {
        let (mut files, inner) = (Vec::new(), self.inner()?);
        let listed = self.git(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).run()?;
        let mut waiting: Vec<_> = names::fields(&listed).map(<[u8]>::to_vec).collect();
        while let Some(path) = waiting.pop() {
            let file = self.folder.join(disk::path_of(&path));
            let is_reachable = file.parent().is_some_and(|it| it.canonicalize().is_ok_and(|real| real == it));
            if !is_reachable || inner.iter().any(|(it, _)| *it == self.in_worktree(&path)) {
                continue;
            }
            if file.is_symlink() || (file.is_file() && disk::is_readable(&file)) {
                files.push(self.in_worktree(&path));
            } else if let Some(folder) = path.strip_suffix(b"/") {
                // Git does not list the files of a nested repository.
                for (entry, kind) in disk::entries(&file).filter(|(entry, _)| !entry.ends_with(".git")) {
                    let name = entry.file_name().unwrap_or_default().as_encoded_bytes();
                    waiting.push([folder, b"/", name, if kind.is_dir() { b"/" } else { b"" }].concat());
                }
            }
        }
        Ok(files)
    }

    /// Copies the commits that exist only here to the superproject. Their files are saved in any case.
    pub fn save_commits(&self) {
        let tips: BTreeSet<_> = self.own.iter().flat_map(GitDir::tips).map(|tip| tip.0).collect();
        for tip in tips.into_iter().map(Oid).filter(|tip| *tip != self.named && self.alone_has(tip)) {
            let save = || {
                if refs::is_saved(self.held, "submodules", &tip)? {
                    return Ok(());
                }
                let revisions = format!("{tip}\n");
                let _pack = gc::KeptPack::of(self.held.repo, self.git(gc::PACK).input(revisions.as_bytes()))?;
                let saved_as = refs::save(self.held, "submodules", &tip)?;
                tracing::warn!("a commit that only {} had is saved in {saved_as}", self.folder.display());
                anyhow::Ok(())
            };
            if let Err(error) = save() {
                tracing::warn!("the commit {tip} of {} cannot be saved: {error:#}", self.folder.display());
            }
        }
    }

    /// Undoes one layer of edits: modified files first, then added files, then a moved HEAD.
    pub fn undo(&mut self) -> Result<()> {
        let Changes { modified, added } = self.changes()?;
        if !modified.is_empty() {
            // Restore modified files first, since a `.gitignore` among them decides which files are new.
            disk::make_folders_writable(&self.folder);
            let paths = names::joined(modified.iter().map(Vec::as_slice));
            self.git(&["checkout-index", "--force", "--index", "-z", "--stdin"]).input(&paths).run()?;
            return Ok(());
        }
        for path in &added {
            let file = self.folder.join(disk::path_of(path));
            disk::remove(&file)?;
            let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != self.folder);
            let _ = folders.try_for_each(std::fs::remove_dir);
        }
        if added.is_empty() && self.head.is_some() { self.check_out() } else { Ok(()) }
    }

    /// Checks out the named commit in a folder without edits, or empties the folder if the commit is unavailable.
    pub fn check_out(&mut self) -> Result<()> {
        let named = self.named.clone();
        self.load_index()?;
        if self.head.as_ref() == Some(&named) {
            return self.note_commit(Some(named));
        }
        if !self.has(&named) {
            if self.head.is_some() {
                let (folder, commit) = (self.folder.display(), named.short());
                tracing::warn!(
                    "{folder} is left empty: run `git submodule update` in the checkout to fetch {commit}"
                );
                self.empty()?;
                disk::remove(&self.index())?;
                (self.own, self.head) = (None, None);
            }
            return self.note_commit(None);
        }
        self.git(&["read-tree", "--reset", "-u", &named.0]).run()?;
        if let (None, Some(source)) = (&self.head, &self.source) {
            let modules = self.held.repo.entry(self.held.workspace).join("modules");
            let own = source.share(modules.join(label(disk::path_of(&self.path))), &named)?;
            disk::write_pointer(&self.folder.join(".git"), "gitdir: ", &own.path)?;
            self.own = Some(own);
        }
        if let Some(own) = &self.own {
            own.detach_at(&named)?;
            let mut output = OsString::from("--index-output=");
            output.push(own.path.join("index"));
            let call = self.call().settings(&["index.skipHash=false"]);
            call.subcommand(&["read-tree", "--reset", "-i", &named.0]).arg(output).run()?;
        }
        self.head = Some(named.clone());
        self.note_commit(Some(named))
    }

    /// Accepts the current edits as the work of set-up. `saved` is a tree of the worktree that holds them.
    pub fn keep_as_set_up(&mut self, saved: &Oid) -> Result<()> {
        self.note_commit(self.head.clone())?;
        let Changes { modified, added } = self.changes()?;
        self.note.added.extend(added.iter().map(|path| names::to_text(path)));
        if !modified.is_empty() {
            let mut paths = self.note.patched.take().unwrap_or_default().0;
            paths.extend(modified.iter().map(|path| names::to_text(path)));
            self.note.patched = Some((paths, saved.clone()));
        }
        self.write_note()
    }

    pub fn empty(&self) -> Result<()> {
        disk::remove(&self.folder)?;
        disk::remove(&self.records.join("note"))?;
        Ok(fs_err::create_dir(&self.folder)?)
    }

    /// The submodules that its index names, with their paths from the top of the worktree.
    pub fn inner(&self) -> Result<Vec<(Vec<u8>, Oid)>> {
        let gitlinks = super::gitlinks(&self.git(&["ls-files", "-z", "--stage"]).run()?);
        Ok(gitlinks.into_iter().map(|(path, commit)| (self.in_worktree(&path), commit)).collect())
    }

    fn changes(&self) -> Result<Changes> {
        self.load_index()?;
        let inner = self.inner()?;
        let list = |words: &[&str]| -> Result<Vec<_>> {
            let listed = self.git(&["ls-files", "-z"]).args(words).run()?;
            Ok(names::fields(&listed).map(|path| path.strip_suffix(b"/").unwrap_or(path).to_vec()).collect())
        };
        let (mut modified, mut added) = (list(&["--modified"])?, list(&["--others", "--exclude-standard"])?);
        // Skip a nested submodule whose folder still exists: it reports its own changes.
        modified.retain(|path| {
            inner.iter().all(|(it, _)| *it != self.in_worktree(path))
                || !disk::is_folder(&self.folder.join(disk::path_of(path)))
        });
        added.retain(|path| !self.note.added.contains(&names::to_text(path)));
        Ok(Changes { modified, added })
    }

    /// Loads the expected content into the index, keeping the cached stat data of unchanged files.
    fn load_index(&self) -> Result<()> {
        fs_err::create_dir_all(&self.records)?;
        disk::remove(&self.records.join("index.lock"))?;
        let last = || {
            let has_files = disk::entries(&self.folder).next().is_some();
            self.note.commit.as_ref().filter(|commit| has_files && self.has(commit))
        };
        let Some(commit) = self.head.as_ref().or_else(last) else { return Ok(disk::remove(&self.index())?) };
        let load = || self.git(&["read-tree", "--reset", "-i", &commit.0]).run();
        if load().is_err() {
            disk::remove(&self.index())?;
            load()?;
        }
        if let Some((paths, saved)) = &self.note.patched
            && self.note.commit.as_ref() == Some(commit)
        {
            let mut subtree = OsString::from(format!("{saved}:"));
            subtree.push(disk::path_of(&self.path));
            let listed = self.git(&["ls-tree", "-r", "-z"]).arg(subtree).attempt()?.stdout;
            let is_patched = |entry: &&[u8]| {
                entry
                    .splitn(2, |byte| *byte == b'\t')
                    .nth(1)
                    .is_some_and(|it| paths.contains(&names::to_text(it)))
            };
            let all: Vec<_> = paths.iter().map(|path| names::to_bytes(path)).collect();
            let all = names::joined(all.iter().map(Vec::as_slice));
            self.git(&["update-index", "--force-remove", "-z", "--stdin"]).input(&all).run()?;
            self.git(objects::SET_ENTRIES)
                .input(&names::joined(names::fields(&listed).filter(is_patched)))
                .run()?;
        }
        Ok(())
    }

    fn note_commit(&mut self, commit: Option<Oid>) -> Result<()> {
        if self.note.commit != commit {
            (self.note.commit, self.note.patched) = (commit, None);
        }
        self.write_note()
    }

    fn write_note(&self) -> Result<()> {
        Ok(disk::ensure(&self.records.join("note"), &serde_json::to_vec(&self.note)?)?)
    }

    fn has(&self, commit: &Oid) -> bool {
        self.source.iter().chain(&self.own).any(|it| it.has(commit))
    }

    fn in_worktree(&self, path: &[u8]) -> Vec<u8> {
        [&self.path, b"/".as_slice(), path].concat()
    }

    fn index(&self) -> PathBuf {
        self.records.join("index")
    }

    fn git(&self, words: &[&str]) -> Call<'a> {
        self.call().subcommand(words)
    }

    fn call(&self) -> Call<'a> {
        let stores: Vec<_> = self.source.iter().chain(&self.own).map(|it| quoted(&it.objects())).collect();
        let call = self.held.exact().arg("-C").arg(&self.folder).arg("--work-tree").arg(&self.folder);
        call.env("GIT_INDEX_FILE", self.index())
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", OsString::from_vec(stores.join(&b':')))
            .env(NO_TRANSPORT.0, NO_TRANSPORT.1)
            // Large files stay pointers, or they would be fetched.
            .env("GIT_LFS_SKIP_SMUDGE", "1")
    }
}

/// Quotes a path for one of git's colon-separated lists, since the path may hold a colon.
fn quoted(path: &std::path::Path) -> Vec<u8> {
    let escaped: String = disk::bytes_of(path).iter().map(|byte| format!("\\{byte:03o}")).collect();
    format!("\"{escaped}\"").into_bytes()
}
