//! Makes one commit of a loop's own commits, as far as no other branch or remote has them.

use std::collections::HashMap;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::fork::{self, Commit};
use super::{Commits, Draft, Git, Repository, Signed};
use crate::format::tree::{LoopBranch, Oid};

pub fn squash(
    repo: &Repository,
    branch: &LoopBranch,
    base: &str,
    message: &str,
    at: Timestamp,
) -> Result<Signed> {
    let (others, base) = (format!("--exclude={}", branch.name), repo.resolve(base)?);
    let mut revisions = vec![&branch.head.0, "--not", &others, "--branches", "--remotes"];
    revisions.extend(base.iter().map(|tip| tip.0.as_str()));
    let log = fork::log_of(repo, &revisions)?;
    let commits = fork::parse(&log, branch);
    let line = first_parents(&commits);
    let Some(start) = line.first().and_then(|oldest| oldest.parents.first()) else {
        return Ok(Signed { commit: branch.head.clone(), failure: None });
    };

    let mut history = History { repo, message, at, tip: Oid(start.to_string()), failure: None };
    if let Some(parent) = only_parent(repo, &commits)? {
        history.tip = parent;
    } else {
        // The loop's merges stay too, since they bring in commits that the history would lack.
        for commit in line.iter().filter(|commit| !commit.is_own || commit.parents.len() > 1) {
            history.keep(commit)?;
        }
    }
    history.add_own(&branch.tree)?;
    Ok(Signed { commit: history.tip, failure: history.failure })
}

/// The line of first parents that ends in the newest commit, oldest first.
fn first_parents<'a>(commits: &'a [Commit<'a>]) -> Vec<&'a Commit<'a>> {
    let by_id: HashMap<_, _> = commits.iter().map(|commit| (commit.id, commit)).collect();
    let parent = |commit: &&Commit<'_>| by_id.get(commit.parents.first()?).copied();
    let mut line: Vec<_> = std::iter::successors(commits.last(), parent).collect();
    line.reverse();
    line
}

/// If all the commits are the loop's, the one published commit that holds everything that they build on.
fn only_parent(repo: &Repository, commits: &[Commit<'_>]) -> Result<Option<Oid>> {
    if commits.iter().any(|commit| !commit.is_own) {
        return Ok(None);
    }
    let parents = commits.iter().flat_map(|commit| &commit.parents);
    let published = parents.filter(|parent| commits.iter().all(|commit| commit.id != **parent));
    let newest = repo.git(&["merge-base", "--independent"]).args(published).line()?;
    Ok((newest.lines().count() == 1).then_some(Oid(newest)))
}

/// The new history, so far.
struct History<'a> {
    repo: &'a Repository,
    message: &'a str,
    at: Timestamp,
    tip: Oid,
    /// Why signing failed, if it did.
    failure: Option<String>,
}

impl History<'_> {
    /// Adds a commit of the loop's that leads to `tree`, unless the tip has that tree.
    fn add_own(&mut self, tree: &Oid) -> Result<()> {
        if self.repo.tree_of(&self.tip)? != *tree {
            let draft =
                Draft { tree, parents: std::slice::from_ref(&self.tip), message: self.message, at: self.at };
            Signed { commit: self.tip, failure: self.failure } = self.repo.signed_commit(&draft)?;
        }
        Ok(())
    }

    /// Adds `commit` ahead of the loop's work. If it needs that work, the work so far gets a commit first.
    fn keep(&mut self, commit: &Commit<'_>) -> Result<()> {
        let (parent, merged_in) = commit.parents.split_first().context("the commit has no parent")?;
        if self.tip.0 == *parent {
            self.tip = Oid(commit.id.to_owned());
            return Ok(());
        }
        let (before, mut tree) = (self.repo.tree_of(&Oid(parent.to_string()))?, Oid(commit.tree.to_owned()));
        let moved = self.repo.merge_trees(&before, &tree, &self.repo.tree_of(&self.tip)?)?;
        if moved.conflicts.is_empty() && merged_in.is_empty() {
            tree = moved.tree;
        } else {
            self.add_own(&before)?;
        }
        self.tip = copy(self.repo, commit.id, &tree, &[&[self.tip.0.as_str()], merged_in].concat())?;
        Ok(())
    }
}

/// A commit with the people, dates and message of `original`. Its signature would not hold, and is left out.
fn copy(repo: &Repository, original: &str, tree: &Oid, parents: &[&str]) -> Result<Oid> {
    let object = repo.git(&["cat-file", "commit", original]).run()?;
    let mut lines = object.split_inclusive(|byte| *byte == b'\n');
    let parents: String = parents.iter().map(|parent| format!("parent {parent}\n")).collect();
    let mut copy = format!("tree {tree}\n{parents}").into_bytes();
    let is_kept = |line: &&[u8]| {
        ["author ", "committer ", "encoding "].iter().any(|key| line.starts_with(key.as_bytes()))
    };
    copy.extend(lines.by_ref().take_while(|line| *line != b"\n").filter(is_kept).flatten());
    copy.push(b'\n');
    copy.extend(lines.flatten());
    repo.git(&["hash-object", "-t", "commit", "-w", "--stdin"]).input(&copy).oid()
}
