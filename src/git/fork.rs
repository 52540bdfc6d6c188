//! Tells a loop's own change from what its branch has inherited.
//!
//! Git's merge base is not enough: once a base is amended, reset or rebased, the commits that it dropped would look
//! like the loop's.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::repository::{Repository, problem};
use super::{Commits, Draft, Fork, Git, Join, refs};
use crate::format::tree::{LOOP_TRAILER, LoopBranch, Oid};

/// A commit of the branch that the base lacks.
pub struct Commit<'a> {
    pub id: &'a str,
    pub tree: &'a str,
    pub parents: Vec<&'a str>,
    /// Whether the daemon made the commit for this loop.
    pub is_own: bool,
    /// Whether the daemon made the commit for another loop.
    is_foreign: bool,
}

pub fn tip(repo: &Repository, branch: &LoopBranch) -> Result<Oid> {
    if let Some(tip) = refs::branch(repo, &branch.name)? {
        return Ok(tip);
    }
    if repo.resolve(&branch.head.0)?.is_some() {
        return Ok(renamed(repo, branch)?.unwrap_or_else(|| branch.head.clone()));
    }
    // The branch's commits were pruned, so rebuild them from its pinned trees.
    let message = format!("[superloop] {0}\n\n{LOOP_TRAILER}: {0}\n", branch.id);
    let start = repo.commit(&Draft::undated(&branch.origin, &[], "What the loop began on\n"));
    let rebuilt = start.and_then(|start| repo.commit(&Draft::undated(&branch.tree, &[start], &message)));
    rebuilt.map_err(|_| {
        problem(format!("{} and its commits are gone from git", branch.name), "fetch the branch from a copy")
    })
}

/// The tip of the branch whose reflog says that it once had the loop's name.
fn renamed(repo: &Repository, branch: &LoopBranch) -> Result<Option<Oid>> {
    let entry = format!("--grep-reflog=renamed {}{} to ", refs::BRANCHES, branch.name);
    let found = repo.output(&["log", "--walk-reflogs", "--branches", "-F", &entry, "--format=%gD", "-1"])?;
    match found.rsplit_once("@{") {
        Some((name, _)) => refs::branch(repo, name.strip_prefix(refs::BRANCHES).unwrap_or(name)),
        None => Ok(None),
    }
}

pub fn fork(repo: &Repository, branch: &LoopBranch, tip: &Oid, base: &str, onto: &Oid) -> Result<Fork> {
    let log = log(repo, tip, onto)?;
    let commits = parse(&log, branch);
    if commits.is_empty() {
        // A branch that a person has reset to the base has no change left.
        let origin =
            if holds_own_commits(repo, branch, tip)? { branch.origin.clone() } else { repo.tree_of(tip)? };
        return Ok(Fork { origin, join: Join::Squash });
    }
    let mut reflog = String::new();
    for name in [base.to_owned(), format!("{base}@{{upstream}}"), format!("refs/remotes/origin/{base}")] {
        // This fails for a name that is missing or has no reflog. The recorded origin is then the fallback.
        let entries =
            repo.git(&["rev-list", "--walk-reflogs", "--max-count=10000", "--end-of-options", &name, "--"]);
        reflog += &String::from_utf8_lossy(&entries.attempt()?.stdout);
    }
    let once_base: HashSet<_> = reflog.lines().collect();
    let inherited = inherited(&commits, &branch.origin, &once_base);
    // Squash if the base dropped an inherited commit. A merge that only joined the loops of `after` does not count.
    let join = if inherited.iter().any(|commit| commit.parents.len() < 2 || once_base.contains(commit.id)) {
        Join::Squash
    } else if first_parent_outside(&commits) == Some(onto.0.as_str()) {
        Join::FastForward
    } else {
        Join::Merge
    };
    let shared = repo.git(&["merge-base", "--all", &tip.0, &onto.0]).answer()?.unwrap_or_default();
    let sources: Vec<_> = inherited.iter().map(|commit| commit.id).chain(shared.lines()).collect();
    let origin = if sources.is_empty() { branch.origin.clone() } else { combined_tree(repo, &sources)? };
    // The base may have kept the loop's commits and dropped only their merge, which leaves the branch nothing of its own.
    if *tip == branch.head && origin == branch.tree && origin != branch.origin {
        return Ok(Fork { origin: branch.origin.clone(), join: Join::Squash });
    }
    Ok(Fork { origin, join })
}

pub fn is_pushed(repo: &Repository, branch: &LoopBranch) -> Result<bool> {
    if !repo.output(&["for-each-ref", &format!("refs/remotes/*/{}", branch.name)])?.is_empty() {
        return Ok(true);
    }
    // It may have been pushed under another name. Then the newest commit that a remote has is the loop's.
    let tip = tip(repo, branch)?;
    let unpushed = log_of(repo, &[&tip.0, "--not", "--remotes"])?;
    let newest = first_parent_outside(&parse(&unpushed, branch)).or(unpushed.is_empty().then_some(&tip.0));
    let Some(newest) = newest else { return Ok(false) };
    let pushed = log_of(repo, &["--max-count=1", newest])?;
    Ok(parse(&pushed, branch).iter().any(|commit| commit.is_own && commit.tree != branch.origin.0))
}

/// The commits of `tip` that `excluded` lacks, parents first.
fn log(repo: &Repository, tip: &Oid, excluded: &Oid) -> Result<String> {
    log_of(repo, &[&tip.0, &format!("^{excluded}")])
}

pub fn log_of(repo: &Repository, revisions: &[&str]) -> Result<String> {
    let format =
        format!("--format=%H%x09%T%x09%P%x09%(trailers:key={LOOP_TRAILER},valueonly,separator=%x09)");
    repo.output(&[&["log", "--topo-order", "--reverse", &format], revisions, &["--"]].concat())
}

pub fn parse<'a>(log: &'a str, branch: &LoopBranch) -> Vec<Commit<'a>> {
    let commit = |line: &'a str| {
        let mut fields = line.split('\t');
        let (commit, tree, parents) = (fields.next()?, fields.next()?, fields.next()?);
        let parents = parents.split_whitespace().collect();
        let loops: Vec<_> = fields.filter(|named| !named.is_empty()).collect();
        let is_own = loops.iter().any(|id| branch.is_named(id));
        Some(Commit { id: commit, tree, parents, is_own, is_foreign: !is_own && !loops.is_empty() })
    };
    log.lines().filter_map(commit).collect()
}

/// Whether `tip` has the loop's commits, or rebased copies of them.
fn holds_own_commits(repo: &Repository, branch: &LoopBranch, tip: &Oid) -> Result<bool> {
    let had_changes = branch.tree != branch.origin;
    if repo.resolve(&branch.head.0)?.is_none() {
        return Ok(had_changes);
    }
    if *tip == branch.head || (had_changes && repo.is_ancestor(&branch.head, tip)?) {
        return Ok(true);
    }
    Ok(parse(&log(repo, tip, &branch.head)?, branch).iter().any(|commit| commit.is_own))
}

/// The commit that the change is measured from, other loops' commits, those at which the base or its upstream once
/// stood, and their ancestors.
fn inherited<'a>(commits: &'a [Commit<'a>], origin: &Oid, once_base: &HashSet<&str>) -> Vec<&'a Commit<'a>> {
    // Never count the loop's own commits as inherited: the base's reflog has them too if a merge was undone.
    let mut own_work = HashSet::new();
    for commit in commits {
        if commit.is_own || commit.parents.iter().any(|parent| own_work.contains(parent)) {
            own_work.insert(commit.id);
        }
    }
    let (mut ancestors, mut found) = (HashSet::new(), Vec::new());
    for commit in commits.iter().rev() {
        let is_start = commit.tree == origin.0;
        let is_from_elsewhere = commit.is_foreign || once_base.contains(commit.id);
        if is_start || (is_from_elsewhere && !own_work.contains(commit.id)) || ancestors.contains(commit.id) {
            ancestors.extend(commit.parents.iter().copied());
            found.push(commit);
        }
    }
    found
}

/// Where the tip's line of first parents meets the base's history.
fn first_parent_outside<'a>(commits: &[Commit<'a>]) -> Option<&'a str> {
    let first_parents: HashMap<_, _> =
        commits.iter().map(|commit| (commit.id, commit.parents.first())).collect();
    let mut at = commits.last()?.id;
    while let Some(parent) = first_parents.get(at) {
        at = (*parent)?;
    }
    Some(at)
}

/// The tree of these commits merged, as git treats several merge bases.
fn combined_tree(repo: &Repository, commits: &[&str]) -> Result<Oid> {
    let newest = repo.git(&["merge-base", "--independent"]).args(commits).line()?;
    let mut newest = newest.lines().map(|commit| Oid(commit.to_owned()));
    let mut combined = newest.next().unwrap_or_default();
    for commit in newest {
        let tree = repo.merge(&combined, &commit)?.tree;
        combined = repo.commit(&Draft::undated(&tree, &[combined, commit], "Merge bases\n"))?;
    }
    repo.tree_of(&combined)
}
