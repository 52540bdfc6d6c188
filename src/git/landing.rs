//! Moving the base, and the files of the checkout that has it.
//!
//! `git merge --ff-only` would move a base that has just been reset, and leaves half-written files when it fails. So
//! the files are updated first, and put back unless the ref then moves by compare-and-swap.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

use super::Git;
use super::call::{Call, Lock};
use super::checkouts::{self, Checkout};
use super::commits::on_checkout_index;
use super::objects::{self, Difference};
use super::remotes::no_such_branch;
use super::repository::Repository;
use super::{Landing, disk, names, refs};
use crate::format::problem::Problem;
use crate::format::text::some_of;
use crate::format::tree::{ChangeKind, Oid};

pub const LOCK: &str = "land";
/// The file that names the two commits, kept in a checkout's git directory while its files are being updated.
const JOURNAL: &str = "superloop-landing";

pub fn land(repo: &Repository, branch: &str, from: &Oid, to: &Oid) -> Result<Landing> {
    let lock = repo.lock(LOCK)?;
    let tip = || refs::branch(repo, branch)?.ok_or_else(|| no_such_branch(branch));
    tip()?;
    let moved = match checkouts::holder(repo, branch, None)? {
        Some(checkout) => Update::of(repo, &lock, &checkout, branch).and_then(|update| update.run(from, to)),
        None => refs::transact(repo, &lock, &format!("update {}{branch} {to} {from}\n", refs::BRANCHES)),
    };
    Ok(match (tip()?, moved) {
        (after, _) if repo.is_ancestor(to, &after)? => Landing::Landed,
        (after, Err(obstacle)) if after == *from => Landing::Blocked(Problem::explain(&obstacle)),
        _ => Landing::Moved,
    })
}

/// An update of the checkout that has the base checked out.
struct Update<'a> {
    repo: &'a Repository,
    lock: &'a Lock,
    /// The checkout's git directory.
    entry: &'a Path,
    folder: &'a Path,
    branch: &'a str,
}

impl<'a> Update<'a> {
    fn of(repo: &'a Repository, lock: &'a Lock, checkout: &'a Checkout, branch: &'a str) -> Result<Self> {
        let place = checkout.place();
        if checkout.belongs_to_a_loop() {
            bail!("{branch} is checked out by a loop, in {place}");
        }
        if let Some(operation) = checkout.unfinished_operation() {
            bail!("a {operation} is under way in {place}: finish or abort it");
        }
        let Some(folder) = checkout.folder.as_ref().filter(|folder| folder.is_dir()) else {
            bail!("{branch} is checked out in {place}, whose files cannot be found: see `git worktree list`");
        };
        Ok(Self { repo, lock, entry: &checkout.entry, folder, branch })
    }

    fn run(&self, from: &Oid, to: &Oid) -> Result<()> {
        self.roll_back()?;
        if !self.is_at(from)? {
            return Ok(());
        }
        self.check(from, to)?;
        disk::ensure(&self.journal(), format!("{from} {to}").as_bytes())?;
        let written = self.write(from, to);
        let place = self.folder.display();
        match (written, self.roll_back()) {
            (Ok(()), rolled_back) => rolled_back,
            (Err(error), Ok(())) => Err(error.context(format!("cannot update {place}, which is as it was"))),
            (Err(error), Err(_)) => {
                Err(error.context(format!("cannot update {place}, whose files the next merge puts right")))
            }
        }
    }

    fn is_at(&self, commit: &Oid) -> Result<bool> {
        let head = refs::head(self.repo, self.entry)?;
        Ok(head.commit == *commit && head.branch.as_deref() == Some(self.branch))
    }

    /// Fails if the update would overwrite anything that is not committed.
    fn check(&self, from: &Oid, to: &Oid) -> Result<()> {
        let in_the_way =
            |what: &str| anyhow!("uncommitted work in {} is in the way ({what})", self.folder.display());
        on_checkout_index(|| self.git(&["update-index", "--ignore-submodules", "--unmerged", "--refresh"]))?;
        let ended = on_checkout_index(|| self.git(&["read-tree", "-n", "-m", "-u", &from.0, &to.0]))?;
        if !ended.succeeded() {
            return Err(in_the_way(ended.stderr.trim_start_matches("error: ")));
        }
        // Git would overwrite ignored files.
        let added =
            objects::differences(self.repo, from, to)?.into_iter().filter(|it| it.kind == ChangeKind::Added);
        let taken: HashSet<_> =
            added.filter_map(|it| self.first_in_place_of(disk::path_of(&it.path))).collect();
        if taken.is_empty() {
            return Ok(());
        }
        let untracked = self.git(&["ls-files", "-z", "--others", "--"]).args(&taken).run()?;
        if !untracked.is_empty() {
            return Err(in_the_way(&some_of(names::fields(&untracked).map(names::to_text), 5)));
        }
        Ok(())
    }

    /// What blocks a new file at `path`: anything at `path` itself, or a non-folder in place of a parent folder.
    fn first_in_place_of(&self, path: &Path) -> Option<PathBuf> {
        let is_in_place = |above: &&Path| {
            let found = self.folder.join(above);
            disk::exists(&found) && (*above == path || !disk::is_folder(&found))
        };
        path.ancestors()
            .filter(|above| !above.as_os_str().is_empty())
            .filter(is_in_place)
            .last()
            .map(Path::to_owned)
    }

    fn write(&self, from: &Oid, to: &Oid) -> Result<()> {
        on_checkout_index(|| self.git(&["read-tree", "-m", "-u", &from.0, &to.0]))?.success()?;
        if !self.is_at(from)? {
            bail!("its HEAD moved meanwhile");
        }
        let commands =
            format!("update {}{} {to} {from}\nupdate ORIG_HEAD {from}\n", refs::BRANCHES, self.branch);
        self.git(&["update-ref", "-m", "superloop", "--stdin"]).input(commands.as_bytes()).run().map(drop)
    }

    /// Undoes the writes of an update that HEAD does not have: this update, or one that a crash cut short.
    fn roll_back(&self) -> Result<()> {
        let journal = disk::read(&self.journal()).unwrap_or_default();
        let commits: Vec<_> = journal.split(|byte| *byte == b' ').filter_map(refs::parse_oid).collect();
        let head = refs::head(self.repo, self.entry)?.commit;
        if let [from, to] = &commits[..]
            && let Ok(written) = objects::differences(self.repo, from, to)
        {
            let written: HashSet<_> = written.into_iter().map(|difference| difference.path).collect();
            let mut undone = objects::differences(self.repo, to, &head)?;
            undone.retain(|it| written.contains(&it.path) && self.is_part_of_one(&it.path, [from, to]));
            self.put_back(&undone)?;
        }
        Ok(disk::remove(&self.journal())?)
    }

    /// Whether the file is missing, or is a prefix of its content in either commit. Anything else is a person's edit.
    fn is_part_of_one(&self, path: &[u8], commits: [&Oid; 2]) -> bool {
        let file = self.folder.join(disk::path_of(path));
        let link = || Some(disk::bytes_of(&file.read_link().ok()?).to_owned());
        let Some(present) = disk::read(&file).or_else(link) else { return !file.is_file() };
        commits.into_iter().any(|commit| {
            let name = [commit.0.as_bytes(), b":", path].concat();
            let content = self.git(&["cat-file", "--filters"]).arg(disk::path_of(&name)).run();
            content.is_ok_and(|content| content.starts_with(&present))
        })
    }

    /// Removes before it writes, and writes the files even if it cannot write the index: the disk may be full.
    fn put_back(&self, differences: &[Difference]) -> Result<()> {
        if differences.is_empty() {
            return Ok(());
        }
        let (added, kept): (Vec<_>, Vec<_>) =
            differences.iter().partition(|it| it.kind == ChangeKind::Deleted);
        for file in added.iter().map(|difference| self.folder.join(disk::path_of(&difference.path))) {
            if !disk::is_folder(&file) {
                disk::remove(&file)?;
            }
            // Remove the emptied parent folders, up to the first that is not empty.
            let _ = file.ancestors().skip(1).try_for_each(std::fs::remove_dir);
        }
        let entries = objects::index_info(differences);
        let indexed = on_checkout_index(|| self.git(objects::SET_ENTRIES).input(&entries));
        let paths = names::joined(kept.iter().map(|difference| difference.path.as_slice()));
        self.git(&["checkout-index", "--force", "-z", "--stdin"]).input(&paths).run()?;
        indexed?.success().map(drop)
    }

    fn journal(&self) -> PathBuf {
        self.entry.join(JOURNAL)
    }

    fn git<'b>(&'b self, words: &[&str]) -> Call<'b> {
        self.repo.git_in(self.entry, self.folder).subcommand(words).holding(self.lock)
    }
}
