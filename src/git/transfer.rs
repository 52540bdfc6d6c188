//! Moving code between the checkout and a machine that shares no file system with it.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, ensure};

use super::call::{Call, Environment, Lock};
use super::repository::{Repository, label};
use super::{Git, disk, names, objects, refs, worktree};
use crate::format::tree::{DESKS, Oid, Workspace, WorkspaceKind};

/// Fewer objects than this are stored loose, as git itself does with what it fetches.
const SMALL_PACK: u32 = 100;
/// The refs, below `refs/superloop/` in a mirror, that name the commits and trees that it holds complete.
const HELD: &str = "held";

impl Repository {
    /// Writes a pack of all that `wanted` needs and `held` does not hold. Ids in `held` may be unknown here.
    pub fn pack(&self, wanted: &[&Oid], held: &[Oid], output: &mut impl Write) -> Result<()> {
        let asked: String = held.iter().filter(|oid| is_id(oid)).map(|oid| format!("{oid}\n")).collect();
        let check = self.git(&["cat-file", "--batch-check=%(objectname)"]).env("GIT_NO_LAZY_FETCH", "1");
        let known = check.input(asked.as_bytes()).line()?;
        let known = known.lines().filter(|line| !line.contains(' ')).map(|oid| format!("^{oid}\n"));
        let revisions: String = wanted.iter().map(|oid| format!("{oid}\n")).chain(known).collect();
        let pack = self.git(&["pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset"]);
        pack.input(revisions.as_bytes()).attempt_into(output)?.success().map(drop)
    }

    /// The commits at which a shallow clone's history ends.
    pub fn shallow(&self) -> String {
        String::from_utf8_lossy(&disk::read(&self.common_dir.join("shallow")).unwrap_or_default())
            .into_owned()
    }

    /// Applies to a worktree the changes from `before` to `after`, a tree in a `pack` that is not trusted.
    pub fn take_back(&self, workspace: &Workspace, before: &Oid, after: &Oid, pack: &File) -> Result<()> {
        ensure!(is_id(after), "it names no tree");
        self.unpack(pack, &["--strict"])?;
        ensure!(self.tree_of(after)? == *after, "it names no tree");
        let differences = objects::differences(self, before, after)?;
        let is_desk = |path: &[u8]| names::is_within(&path.to_ascii_lowercase(), DESKS);
        ensure!(!differences.iter().any(|change| is_desk(&change.path)), "its tree holds a desk");

        // Apply the results of parallel turns one at a time, or the later would undo the earlier.
        let _alone = self.lock(&format!("{}-return", label(&workspace.path)))?;
        let present = self.survey(workspace)?.tree;
        if present == *before {
            return self.restore(workspace, after);
        }
        let paths: Vec<_> = differences.iter().map(|change| names::to_text(&change.path)).collect();
        let edited: HashSet<_> =
            self.changes(before, &present)?.into_iter().map(|change| change.path).collect();
        if paths.iter().any(|path| edited.contains(path)) {
            let folder = workspace.path.file_name().unwrap_or_default().display();
            self.pin(&[(format!("{folder}/displaced/{}", present.short()), present.clone())])?;
        }
        self.restore(workspace, &self.overlay(&present, after, &paths)?)
    }

    fn unpack(&self, pack: &File, options: &[&str]) -> Result<()> {
        let mut count = [0; 4];
        pack.read_exact_at(&mut count, 8)?;
        let is_small = u32::from_be_bytes(count) < SMALL_PACK;
        let words = if is_small { ["unpack-objects", "-q"] } else { ["index-pack", "--stdin"] };
        self.git(&words).args(options).reading(pack).run().map(drop)
    }
}

/// Another machine's store of a repository's objects, from which each turn gets a worktree.
pub struct Mirror(pub Repository);

impl Mirror {
    /// Finds or makes the mirror in `folder`. The length of `sample` selects SHA-1 or SHA-256.
    pub fn open(folder: &Path, sample: &Oid, shallow: &str) -> Result<Self> {
        // Large files stay pointers: there is no remote to fetch them from.
        let environment: Environment = vec![("GIT_LFS_SKIP_SMUDGE".into(), "1".into())];
        let (root, made) = (folder.join("mirror"), folder.join("mirror/made"));
        let lock = Lock::wait_for(&folder.join("mirror.lock"))?;
        if !disk::exists(&made) {
            disk::remove(&root)?;
            let format = if sample.0.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
            let init =
                Call::git(folder, &environment).subcommand(&["init", "--quiet", "--template=", format]);
            init.arg(&root).holding(&lock).run()?;
            disk::ensure(&made, b"")?;
        }
        let mirror = Self(Repository::discover_with(&root, environment)?);
        let shallow_file = mirror.0.common_dir.join("shallow");
        if shallow != mirror.0.shallow() {
            // History that was complete under the old shallow boundary may not be under the new one.
            mirror.forget()?;
            if shallow.is_empty() {
                disk::remove(&shallow_file)
            } else {
                disk::ensure(&shallow_file, shallow.as_bytes())
            }?;
        }
        Ok(mirror)
    }

    /// The commits and trees that need not be sent again.
    pub fn held(&self) -> Result<Vec<Oid>> {
        let list =
            self.0.git(&["for-each-ref", "--format=%(objectname)", &format!("refs/superloop/{HELD}/")]);
        let list = list.attempt()?.stdout;
        Ok(String::from_utf8_lossy(&list).lines().map(|oid| Oid(oid.to_owned())).collect())
    }

    /// Makes the keeper send every object again for the next turn, which repairs a mirror that has lost some.
    pub fn forget(&self) -> Result<()> {
        Ok(disk::remove(&self.0.common_dir.join("refs/superloop").join(HELD))?)
    }

    /// Makes a worktree at `path`, at `commit` and with the files of `tree`. It stands in for `original`.
    pub fn check_out(
        &self,
        path: &Path,
        original: &Path,
        commit: &Oid,
        tree: &Oid,
        pack: &File,
    ) -> Result<()> {
        self.0.unpack(pack, &[])?;
        self.0.open(&Self::workspace(path), commit, &[])?;
        self.put_back(path, tree)?;
        let name = |kind| format!("{HELD}/{}-{kind}", label(original));
        refs::pin(&self.0, &[(name("commit"), commit.clone()), (name("tree"), tree.clone())])
    }

    /// Undoes every change but those to ignored files.
    pub fn put_back(&self, path: &Path, tree: &Oid) -> Result<()> {
        if self.tree(path)? == *tree { Ok(()) } else { self.0.restore(&Self::workspace(path), tree) }
    }

    pub fn tree(&self, path: &Path) -> Result<Oid> {
        Ok(self.0.survey(&Self::workspace(path))?.tree)
    }

    pub fn remove(&self, path: &Path) -> Result<()> {
        worktree::discard(&self.0, &Self::workspace(path))?;
        Ok(disk::remove(&self.0.private_dir().join("locks").join(label(path)))?)
    }

    fn workspace(path: &Path) -> Workspace {
        Workspace { path: path.to_owned(), kind: WorkspaceKind::Detached }
    }
}

fn is_id(oid: &Oid) -> bool {
    refs::parse_oid(oid.0.as_bytes()).as_ref() == Some(oid)
}
