//! Git in memory. Its workspaces are folders of the same files that the store and the agents use.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::reality::{ROOT, Reality, Seams, name};
use crate::format::tree::{Change, ChangeKind, Head, LoopBranch, Oid, Presence, Workspace};
use crate::git::{Commits, DiffStyle, Draft, Fork, Git, Join, Landing, Merged, Survey};

pub const MAIN: &str = "main";

/// Texts by their paths.
pub type Tree = BTreeMap<String, String>;

#[derive(Clone, Default)]
pub struct Repo {
    trees: Vec<Tree>,
    commits: Vec<Commit>,
    pub branches: BTreeMap<String, Oid>,
    pub pins: BTreeMap<String, Oid>,
    /// By their paths. The commit of one that is on a branch is the branch's.
    checkouts: BTreeMap<String, Head>,
}

#[derive(Clone, PartialEq)]
struct Commit {
    tree: Oid,
    parents: Vec<Oid>,
    message: String,
}

/// Equal objects get the same id: a letter for their kind, and their place.
fn intern<T: PartialEq>(objects: &mut Vec<T>, kind: char, object: T) -> Oid {
    let place = objects.iter().rposition(|known| *known == object).unwrap_or_else(|| {
        objects.push(object);
        objects.len() - 1
    });
    Oid(format!("{kind}{place}"))
}

fn place(id: &Oid) -> usize {
    id.0[1..].parse().unwrap()
}

impl Repo {
    pub fn with(files: Tree) -> Self {
        let mut repo = Self::default();
        let commit = repo.commit(files, &[], "Begin");
        repo.branches.insert(MAIN.into(), commit.clone());
        repo.checkouts.insert(ROOT.into(), Head { commit, branch: Some(MAIN.into()) });
        repo
    }

    /// Of a tree or a commit.
    pub fn tree(&self, id: &Oid) -> &Tree {
        if id.0.starts_with('c') { self.tree(&self.commits[place(id)].tree) } else { &self.trees[place(id)] }
    }

    fn store(&mut self, tree: Tree) -> Oid {
        intern(&mut self.trees, 't', tree)
    }

    pub fn commit(&mut self, tree: Tree, parents: &[Oid], message: &str) -> Oid {
        let commit = Commit { tree: self.store(tree), parents: parents.into(), message: message.into() };
        intern(&mut self.commits, 'c', commit)
    }

    /// The commit's own place among them.
    fn ancestry(&self, commit: &Oid) -> BTreeSet<usize> {
        let mut found = BTreeSet::from([place(commit)]);
        for older in (0..=place(commit)).rev() {
            if found.contains(&older) {
                found.extend(self.commits[older].parents.iter().map(place));
            }
        }
        found
    }

    fn merge_base(&self, one: &Oid, other: &Oid) -> usize {
        self.ancestry(one).intersection(&self.ancestry(other)).copied().max().unwrap()
    }

    fn holds(&self, commit: &Oid, ancestor: &Oid) -> bool {
        self.ancestry(commit).contains(&place(ancestor))
    }

    pub fn head(&self, workspace: &str) -> Option<Head> {
        let head = self.checkouts.get(workspace)?;
        let commit = head.branch.as_ref().map_or(&head.commit, |branch| &self.branches[branch]);
        Some(Head { commit: commit.clone(), ..head.clone() })
    }

    pub fn set_head(&mut self, workspace: &str, head: Head) {
        self.branches.extend(head.branch.clone().map(|branch| (branch, head.commit.clone())));
        self.checkouts.insert(workspace.into(), head);
    }
}

fn differing<'a>(from: &'a Tree, to: &'a Tree) -> BTreeSet<&'a String> {
    from.keys().chain(to.keys()).filter(|path| from.get(*path) != to.get(*path)).collect()
}

impl Reality {
    fn check_out(&mut self, workspace: &str, path: &str, text: Option<&String>) {
        match text {
            Some(text) => self.save(&format!("{workspace}/{path}"), text),
            None => self.delete(&format!("{workspace}/{path}")),
        }
    }
}

impl Git for Seams {
    fn check_ready(&self) -> Result<()> {
        Ok(())
    }

    fn main_branch(&self) -> Result<String> {
        Ok(MAIN.into())
    }

    fn resolve(&self, name: &str) -> Result<Option<Oid>> {
        Ok(self.reality().repo.branches.get(name).cloned())
    }

    fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        Ok(if commit.0.starts_with('t') {
            commit.clone()
        } else {
            self.reality().repo.commits[place(commit)].tree.clone()
        })
    }

    fn is_ancestor(&self, ancestor: &Oid, commit: &Oid) -> Result<bool> {
        Ok(self.reality().repo.holds(commit, ancestor))
    }

    fn is_committed(&self, _: &Path) -> Result<bool> {
        Ok(false)
    }

    fn is_open(&self, workspace: &Workspace) -> bool {
        self.reality().repo.checkouts.contains_key(name(&workspace.path))
    }

    fn open(&self, workspace: &Workspace, start: &Oid, _: &[String]) -> Result<()> {
        if self.is_open(workspace) {
            return Ok(());
        }
        let (path, branch) = (name(&workspace.path), workspace.branch());
        let reality = &mut *self.effect(true, format_args!("open {path}"))?;
        let commit = branch.and_then(|branch| reality.repo.branches.get(branch)).unwrap_or(start).clone();
        for (file, text) in reality.repo.tree(&commit).clone() {
            reality.check_out(path, &file, Some(&text));
        }
        reality.repo.set_head(path, Head { commit, branch: branch.map(str::to_owned) });
        Ok(())
    }

    fn close(&self, workspace: &Workspace) -> Result<()> {
        let path = name(&workspace.path);
        let mut reality = self.effect(false, format_args!("close {path}"))?;
        reality.repo.checkouts.remove(path);
        reality.delete(path);
        Ok(())
    }

    fn survey(&self, workspace: &Workspace) -> Result<Survey> {
        let path = name(&workspace.path);
        let reality = &mut *self.effect(true, format_args!("survey {path}"))?;
        let head = reality.repo.head(path).context("the worktree is gone")?;
        Ok(Survey { tree: reality.repo.store(reality.files.code(path)), head })
    }

    fn changes(&self, from: &Oid, to: &Oid) -> Result<Vec<Change>> {
        let repo = &self.reality().repo;
        let (from, to) = (repo.tree(from), repo.tree(to));
        let kind = |path| match (from.contains_key(path), to.contains_key(path)) {
            (false, _) => ChangeKind::Added,
            (_, false) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        Ok(differing(from, to)
            .into_iter()
            .map(|path| Change { path: path.clone(), kind: kind(path) })
            .collect())
    }

    fn overlay(&self, onto: &Oid, source: &Oid, paths: &[String]) -> Result<Oid> {
        let repo = &mut self.reality().repo;
        let kept = repo.tree(onto).iter().filter(|(path, _)| !paths.contains(path));
        let taken = repo.tree(source).iter().filter(|(path, _)| paths.contains(path));
        let tree = kept.chain(taken).map(|(path, text)| (path.clone(), text.clone())).collect();
        Ok(repo.store(tree))
    }

    /// File by file, so that a crash can leave it half done.
    fn restore(&self, workspace: &Workspace, tree: &Oid) -> Result<()> {
        let (folder, wanted) = (name(&workspace.path), self.reality().repo.tree(tree).clone());
        let present = self.reality().files.code(folder);
        for path in differing(&present, &wanted) {
            self.effect(true, format_args!("restore {folder}/{path}"))?.check_out(
                folder,
                path,
                wanted.get(path),
            );
        }
        Ok(())
    }

    fn reset_head(&self, workspace: &Workspace, head: &Head) -> Result<()> {
        self.effect(true, format_args!("reset to {head:?}"))?
            .repo
            .set_head(name(&workspace.path), head.clone());
        Ok(())
    }

    fn pin(&self, pins: &[(String, Oid)]) -> Result<()> {
        self.effect(true, format_args!("pin {pins:?}"))?.repo.pins.extend(pins.iter().cloned());
        Ok(())
    }

    fn unpin(&self, _: &str) -> Result<()> {
        bail!("the daemon deletes no ref")
    }

    fn remove_branch(&self, _: &str) -> Result<()> {
        bail!("the daemon deletes no branch")
    }

    fn files(&self, tree: &Oid) -> Result<Vec<String>> {
        Ok(self.reality().repo.tree(tree).keys().cloned().collect())
    }

    fn with_file(&self, tree: &Oid, path: &str, content: &[u8]) -> Result<Oid> {
        let repo = &mut self.reality().repo;
        let mut files = repo.tree(tree).clone();
        files.insert(path.to_owned(), String::from_utf8_lossy(content).into_owned());
        Ok(repo.store(files))
    }

    fn read(&self, tree: &Oid, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.reality().repo.tree(tree).get(path).map(|text| text.clone().into_bytes()))
    }

    fn diff(&self, from: &Oid, to: &Oid, _: DiffStyle, _: usize) -> Result<String> {
        Ok(self.changes(from, to)?.iter().map(|change| format!("{}\n", change.path)).collect())
    }
}

impl Commits for Seams {
    fn commit(&self, draft: &Draft<'_>) -> Result<Oid> {
        let repo = &mut self.effect(true, format_args!("commit {} on {:?}", draft.tree, draft.parents))?.repo;
        Ok(repo.commit(
            repo.tree(draft.tree).clone(),
            draft.parents,
            &format!("{}{}", draft.message, draft.at),
        ))
    }

    fn advance(&self, workspace: &Workspace, from: &Oid, to: &Oid) -> Result<()> {
        let path = name(&workspace.path);
        let repo = &mut self.effect(true, format_args!("advance {path} from {from} to {to}"))?.repo;
        let head = repo.head(path).context("the worktree is gone")?;
        ensure!([from, to].contains(&&head.commit), "HEAD is at {}", head.commit);
        repo.set_head(path, Head { commit: to.clone(), ..head });
        Ok(())
    }

    fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merged> {
        let repo = &mut self.reality().repo;
        let shared = repo.merge_base(ours, theirs);
        let (base, theirs) = (repo.tree(&repo.commits[shared].tree), repo.tree(theirs));
        let (mut tree, mut conflicts) = (repo.tree(ours).clone(), Vec::new());
        for path in differing(base, theirs) {
            let (ours, theirs) = (tree.remove(path), theirs.get(path).cloned());
            let text = if ours.as_ref() == base.get(path) || ours == theirs {
                theirs
            } else {
                conflicts.push(path.clone());
                let [ours, theirs] = [ours, theirs].map(Option::unwrap_or_default);
                Some(format!("<<<<<<< ours\n{ours}=======\n{theirs}>>>>>>> theirs\n"))
            };
            tree.extend(text.map(|text| (path.clone(), text)));
        }
        Ok(Merged { tree: repo.store(tree), conflicts })
    }

    fn tip(&self, branch: &LoopBranch) -> Result<Oid> {
        Ok(self.reality().repo.branches[&branch.name].clone())
    }

    /// Nobody rewrites history here, so the merge base is the fork.
    fn fork(&self, _: &LoopBranch, tip: &Oid, _: &str, onto: &Oid) -> Result<Fork> {
        let repo = &self.reality().repo;
        let shared = repo.merge_base(tip, onto);
        let join = if shared == place(onto) { Join::FastForward } else { Join::Merge };
        Ok(Fork { origin: repo.commits[shared].tree.clone(), join })
    }

    fn presence(&self, branch: &LoopBranch, base: &str) -> Result<Presence> {
        let repo = &self.reality().repo;
        let tip = &repo.branches[&branch.name];
        Ok(if repo.holds(&repo.branches[base], tip) {
            Presence::Merged(tip.clone())
        } else {
            Presence::Absent
        })
    }

    fn land(&self, branch: &str, from: &Oid, commit: &Oid) -> Result<Landing> {
        let mut reality = self.effect(true, format_args!("land {commit} on {branch}"))?;
        let tip = reality.repo.branches[branch].clone();
        if reality.repo.holds(&tip, commit) {
            return Ok(Landing::Landed);
        }
        if tip != *from {
            return Ok(Landing::Moved);
        }
        reality.require_checked(commit, "was merged");
        reality.repo.branches.insert(branch.into(), commit.clone());
        Ok(Landing::Landed)
    }
}
