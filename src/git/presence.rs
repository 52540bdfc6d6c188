//! Whether a base holds a loop's change, however it got there: by a merge, a squash, a rebase or cherry-picks.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::remotes::no_such_branch;
use super::repository::Repository;
use super::{Commits, Git, disk, names, objects};
use crate::format::digest::Digest;
use crate::format::tree::{LOOP_TRAILER, LoopBranch, Oid, Presence};

/// How many of the base's commits are searched for a squash, and how many of those are tried by a merge.
const SEARCHED: usize = 5000;
const TRIED: usize = 20;
/// How many paths surely fit on one command line.
const PATHS_ASKED: usize = 100;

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
    let answer =
        Change { repo, id: &branch.id, code: repo.tree_of(&tip)?, origin, tip }.presence_in(&today)?;
    // A cache that is torn or cannot be written only costs time.
    let _ = disk::make_parent(&cache);
    let _ = std::fs::write(&cache, serde_json::to_vec(&(question, &answer))?);
    Ok(answer)
}

/// A loop's change: from the tree `origin` to the tree `code`, which is the tree of `tip`.
struct Change<'a> {
    repo: &'a Repository,
    id: &'a str,
    origin: Oid,
    code: Oid,
    tip: Oid,
}

/// What the base has done to the paths of a change, since the two parted.
struct History {
    /// The base's commits that touch one of the paths, oldest first, starting once every path has been touched.
    candidates: Vec<Oid>,
    /// Whether a person's commits have given at least half of the paths the content that the change gives them.
    has_half: bool,
}

impl Change<'_> {
    fn presence_in(&self, base: &Oid) -> Result<Presence> {
        if self.origin == self.code {
            return Ok(Presence::Empty);
        }
        let commit = if self.repo.is_ancestor(&self.tip, base)? {
            self.tip.clone()
        } else {
            let history = self.history(base)?;
            match self.first_to_hold(history.candidates, base)? {
                Some(commit) => commit,
                None if history.has_half || self.is_named_in(base)? => return Ok(Presence::Partial),
                None => return Ok(Presence::Absent),
            }
        };
        Ok(if self.is_reverted_in(base)? { Presence::Reverted(commit) } else { Presence::Merged(commit) })
    }

    fn is_reverted_in(&self, base: &Oid) -> Result<bool> {
        let tree = self.repo.tree_of(base)?;
        let undone = self.repo.merge_trees(&self.code, &tree, &self.origin)?;
        if undone.conflicts.is_empty() {
            return Ok(undone.tree == tree);
        }
        // Across many commits, git takes any similar file for a rename. Only the commit that removed a file can tell.
        let changed = objects::differences(self.repo, &self.origin, &self.code)?;
        let paths: HashSet<_> = changed.iter().map(|it| it.path.as_slice()).collect();
        let today = objects::differences(self.repo, &self.origin, &tree)?;
        if today.iter().any(|it| paths.contains(it.path.as_slice())) {
            return Ok(false);
        }
        let log =
            self.repo.git(&["log", "-1", "--first-parent", "--diff-merges=first-parent", "--full-diff"]);
        let log = log.args(["--find-renames", "--name-status", "-z", "--format=", &base.0, "--"]);
        let latest = log.args(changed.iter().take(PATHS_ASKED).map(|it| disk::path_of(&it.path))).run()?;
        let fields: Vec<_> = names::fields(&latest).collect();
        Ok(!fields.windows(2).any(|pair| pair[0].starts_with(b"R") && paths.contains(pair[1])))
    }

    /// The first commit that holds the change. The base's tip is not enough: later commits may edit the same lines.
    fn first_to_hold(&self, candidates: Vec<Oid>, base: &Oid) -> Result<Option<Oid>> {
        for commit in candidates.into_iter().take(TRIED).chain([base.clone()]) {
            if self.holds(&commit, &self.origin, &self.code)? {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// Whether a commit of the base repeats the message of the branch's last one, as a squash or a cherry-pick does.
    fn is_named_in(&self, base: &Oid) -> Result<bool> {
        let subject = self.repo.git(&["log", "-1", "--format=%s", &self.tip.0, "--"]).line()?;
        let words = [format!("--grep={subject}"), format!("--grep={LOOP_TRAILER}: {}", self.id)];
        let log = self.repo.git(&["log", "-1", "--format=%H", "--fixed-strings", "--all-match"]).args(words);
        Ok(!log.args([&base.0, &format!("^{}", self.tip), "--"]).line()?.is_empty())
    }

    fn history(&self, base: &Oid) -> Result<History> {
        let changed = objects::differences(self.repo, &self.origin, &self.code)?;
        let blobs: HashMap<_, _> = changed.iter().map(|it| (it.path.as_slice(), it.oid())).collect();
        let format = format!("--format=/%H %(trailers:key={LOOP_TRAILER},valueonly,separator=%x20)");
        let log =
            self.repo.git(&["log", "--first-parent", "--diff-merges=first-parent", "--reverse", "--root"]);
        let log = log.args(["--no-renames", "--no-relative", "--raw", "--no-abbrev", "-z", &format]);
        let range = [format!("--max-count={SEARCHED}"), base.0.clone(), format!("^{}", self.tip)];
        let log = log.args(range).arg("--").run()?;

        let (mut touched, mut taken, mut candidates) = (HashSet::new(), HashSet::new(), Vec::new());
        let (mut commit, mut is_by_person) = (Oid::default(), false);
        let mut fields = names::fields(&log);
        while let Some(header) = fields.next().map(names::to_text) {
            let words: Vec<_> = header.split_whitespace().collect();
            if let Some(id) = words.first().and_then(|word| word.strip_prefix('/')) {
                (commit, is_by_person) = (Oid(id.to_owned()), words.len() == 1);
            } else if let Some((path, blob)) = fields.next().and_then(|path| blobs.get_key_value(path)) {
                touched.insert(path);
                if is_by_person && words.get(3) == Some(&blob.0.as_str()) {
                    taken.insert(path);
                }
                if touched.len() == blobs.len() {
                    candidates.push(commit.clone());
                }
            }
        }
        candidates.dedup();
        Ok(History { candidates, has_half: taken.len() * 2 >= blobs.len() })
    }

    /// Whether the change between two trees would add nothing to `commit`.
    fn holds(&self, commit: &Oid, from: &Oid, to: &Oid) -> Result<bool> {
        let tree = self.repo.tree_of(commit)?;
        let merged = self.repo.merge_trees(from, &tree, to)?;
        Ok(merged.conflicts.is_empty() && merged.tree == tree)
    }
}
