//! What merging the complete loops, oldest first, would come to. No file or ref is changed.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::inspect::LoopView;
use crate::engine::snapshot::Snapshot;
use crate::format::github::PullState;
use crate::format::text::some_of;
use crate::format::tree::{Oid, Presence};
use crate::git::Git;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Mergeability {
    Ready,
    Merged,
    /// `with` names the base, or the loops that come before it and change the same lines.
    Conflicts {
        with: Vec<String>,
        paths: Vec<String>,
    },
    /// It builds on a loop that is neither merged nor ready.
    Waits {
        on: String,
    },
    /// A person has taken its work off the base again.
    Undone,
}

impl fmt::Display for Mergeability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ready => f.write_str("ready to merge"),
            Self::Merged => f.write_str("merged"),
            Self::Conflicts { with, paths } => {
                write!(f, "would conflict with {} in {}", some_of(with, 3), some_of(paths, 3))
            }
            Self::Waits { on } => write!(f, "can be merged after {on}"),
            Self::Undone => f.write_str("was taken off the base"),
        }
    }
}

/// The complete loops that have a change on a branch, in the order of merging. One that git cannot judge is left out.
pub fn of<'v>(views: &'v [LoopView], git: &dyn Git) -> Vec<(&'v LoopView, Mergeability)> {
    let mut complete: Vec<_> = views.iter().filter(|view| view.status.state.is_complete()).collect();
    complete.retain(|view| view.snapshot.pull_request().is_none_or(|it| it.state != PullState::Closed));
    complete.sort_by_key(|view| view.snapshot.began_at());
    let mut queue = Queue { git, views, trees: BTreeMap::new(), ready: Vec::new() };
    let judge = |view: &'v LoopView| {
        let snapshot = &view.snapshot;
        let mergeability = match snapshot.presence.as_ref()? {
            Presence::Empty => return None,
            Presence::Absent | Presence::Partial if snapshot.is_merged_remotely() => Mergeability::Merged,
            Presence::Merged(_) => Mergeability::Merged,
            Presence::Reverted(_) => Mergeability::Undone,
            _ if snapshot.loop_state.merge_is_undone() => Mergeability::Undone,
            Presence::Absent | Presence::Partial => queue.add(snapshot).ok()?,
        };
        Some((view, mergeability))
    };
    complete.into_iter().filter_map(judge).collect()
}

struct Queue<'a> {
    git: &'a dyn Git,
    views: &'a [LoopView],
    /// For each base, its tree with the ready loops merged.
    trees: BTreeMap<&'a str, Oid>,
    /// The ready loops so far, each with the paths that it changes.
    ready: Vec<(&'a Snapshot, Vec<String>)>,
}

impl<'a> Queue<'a> {
    fn add(&mut self, snapshot: &'a Snapshot) -> Result<Mergeability> {
        if let Some(id) = snapshot.settings.after.iter().find(|id| self.lacks(id)) {
            return Ok(Mergeability::Waits { on: id.clone() });
        }
        let (git, base, branch) = (self.git, snapshot.base(), snapshot.branch().context("no branch")?);
        let (onto, tip) = (git.resolve(base)?.context("no base")?, git.tip(&branch)?);
        let (origin, code) = (git.fork(&branch, &tip, base, &onto)?.origin, git.tree_of(&tip)?);
        let today = git.tree_of(&onto)?;
        let merged = git.merge_trees(&origin, &code, self.trees.get(base).unwrap_or(&today))?;
        if merged.conflicts.is_empty() {
            self.trees.insert(base, merged.tree);
            self.ready.push((snapshot, git.changes(&origin, &code)?.into_iter().map(|it| it.path).collect()));
            return Ok(Mergeability::Ready);
        }
        let paths = merged.conflicts;
        let shares_paths = |(other, changed): &&(&Snapshot, Vec<String>)| {
            other.base() == base && changed.iter().any(|path| paths.contains(path))
        };
        let mut with: Vec<_> =
            self.ready.iter().filter(shares_paths).map(|(other, _)| other.id.clone()).collect();
        if with.is_empty() || !git.merge_trees(&origin, &code, &today)?.conflicts.is_empty() {
            with = vec![base.to_owned()];
        }
        Ok(Mergeability::Conflicts { with, paths })
    }

    /// Whether the base would lack that loop's change.
    fn lacks(&self, id: &str) -> bool {
        let is_absent =
            |view: &LoopView| view.snapshot.id == id && view.snapshot.presence == Some(Presence::Absent);
        self.views.iter().any(is_absent) && self.ready.iter().all(|(other, _)| other.id != id)
    }
}
