//! Whether a base holds a loop's change, however it got there: by a merge, a squash, a rebase or cherry-picks.

use std::collections::HashSet;

use anyhow::Result;

use super::handover::no_such_branch;
use super::repository::Repository;
use super::{Commits, Git, disk, names, objects};
use crate::format::digest::Digest;
use crate::format::tree::{LoopBranch, Oid, Presence};

/// How many of the base's commits are searched for a squash, and how many of those are tried by a merge.
const SEARCHED: usize = 5000;
const TRIED: usize = 20;

/// The answer is kept until either side moves, since `status` asks about every loop.
pub fn presence(repo: &Repository, branch: &LoopBranch, base: &str) -> Result<Presence> {
    let (tip, today) = (repo.tip(branch)?, repo.resolve(base)?.ok_or_else(|| no_such_branch(base))?);
    let question = Digest::of_value(&(&branch.head, &branch.origin, &tip, &today));
    let cache = repo.private_dir().join("merged").join(&branch.id);
    let cached =
        disk::read(&cache).and_then(|bytes| serde_json::from_slice::<(Digest, Presence)>(&bytes).ok());
    if let Some((asked, answer)) = cached
        && asked == question
    {
        return Ok(answer);
    }
    let origin = repo.fork(branch, &tip, base, &today)?.origin;
    let answer = Change { repo, code: repo.tree_of(&tip)?, origin, tip }.presence_in(&today)?;
    // A cache that is torn or cannot be written only costs time.
    let _ = disk::make_parent(&cache);
    let _ = std::fs::write(&cache, serde_json::to_vec(&(question, &answer))?);
    Ok(answer)
}

/// From the tree `origin` to the tree `code`, which is that of `tip`.
struct Change<'a> {
    repo: &'a Repository,
    origin: Oid,
    code: Oid,
    tip: Oid,
}

impl Change<'_> {
    fn presence_in(&self, base: &Oid) -> Result<Presence> {
        if self.origin == self.code {
            return Ok(Presence::Empty);
        }
        let Some(commit) = self.merged_by(base)? else { return Ok(Presence::Absent) };
        let is_reverted = self.holds(base, &self.code, &self.origin)?;
        Ok(if is_reverted { Presence::Reverted(commit) } else { Presence::Merged(commit) })
    }

    fn merged_by(&self, base: &Oid) -> Result<Option<Oid>> {
        if self.repo.is_ancestor(&self.tip, base)? {
            return Ok(Some(self.tip.clone()));
        }
        // Later commits may have changed the same lines again, so the base's tip alone does not tell.
        for commit in self.candidates(base)?.into_iter().take(TRIED).chain([base.clone()]) {
            if self.holds(&commit, &self.origin, &self.code)? {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// The base's commits that touch a path of the change, from when all of them have been touched, oldest first.
    fn candidates(&self, base: &Oid) -> Result<Vec<Oid>> {
        let changed = objects::differences(self.repo, &self.origin, &self.code)?;
        let paths: HashSet<_> = changed.iter().map(|difference| difference.path.as_slice()).collect();
        let log =
            self.repo.git(&["log", "--first-parent", "--diff-merges=first-parent", "--reverse", "--root"]);
        let log = log.args(["--no-renames", "--no-relative", "--name-only", "-z", "--format=/%H"]);
        let range = [format!("--max-count={SEARCHED}"), base.0.clone(), format!("^{}", self.tip)];
        let log = log.args(range).arg("--").run()?;

        let (mut untouched, mut commit, mut candidates) = (paths.clone(), Oid::default(), Vec::new());
        for field in names::fields(&log).map(|field| field.strip_prefix(b"\n").unwrap_or(field)) {
            // No path begins with a slash.
            if let Some(id) = field.strip_prefix(b"/") {
                commit = Oid(names::to_text(id));
            } else if paths.contains(field) {
                untouched.remove(field);
                if untouched.is_empty() {
                    candidates.push(commit.clone());
                }
            }
        }
        candidates.dedup();
        Ok(candidates)
    }

    /// Whether the change between two trees would add nothing to `commit`.
    fn holds(&self, commit: &Oid, from: &Oid, to: &Oid) -> Result<bool> {
        let tree = self.repo.tree_of(commit)?;
        let merged = self.repo.merge_trees(from, &tree, to)?;
        Ok(merged.conflicts.is_empty() && merged.tree == tree)
    }
}
