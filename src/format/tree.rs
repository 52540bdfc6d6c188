//! Names for what git holds, and for where a loop works.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The folder of the control files, at the top of a checkout.
pub const CONTROL: &str = ".superloop";
/// The git-ignored folder at the top of a workspace that holds its desks.
pub const DESKS: &str = ".superloop-desk";

/// The trailer that names the loop in each commit that the daemon makes for it.
pub const LOOP_TRAILER: &str = "Superloop-Loop";

/// The id of a tree or a commit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Oid(pub String);

impl Oid {
    pub fn short(&self) -> &str {
        self.0.get(..10).unwrap_or(&self.0)
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Where a loop's agents work.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Workspace {
    pub path: PathBuf,
    #[serde(flatten)]
    pub kind: WorkspaceKind,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum WorkspaceKind {
    /// A worktree of the loop's own.
    Worktree { branch: String },
    /// A worktree on no branch, for workflows that only read the code.
    Detached,
    /// The person's checkout.
    InPlace,
}

impl Workspace {
    pub fn branch(&self) -> Option<&str> {
        match &self.kind {
            WorkspaceKind::Worktree { branch } => Some(branch),
            WorkspaceKind::Detached | WorkspaceKind::InPlace => None,
        }
    }

    /// Whether the files are the daemon's to undo and remove.
    pub fn is_own(&self) -> bool {
        self.kind != WorkspaceKind::InPlace
    }
}

/// What a workspace has checked out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Head {
    pub commit: Oid,
    /// Without `refs/heads/`. None when detached.
    pub branch: Option<String>,
}

/// One file that differs between two trees.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// A name that is not UTF-8 is in git's quoted form.
    pub path: String,
    pub kind: ChangeKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// A loop's branch, as the loop last saw it. A person may have moved, renamed or deleted it since.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoopBranch {
    pub id: String,
    pub former_ids: Vec<String>,
    pub name: String,
    pub head: Oid,
    /// The tree of `head`.
    pub tree: Oid,
    /// The tree that the loop's change is measured from.
    pub origin: Oid,
}

impl LoopBranch {
    /// Whether a commit's trailer with this id names the loop.
    pub fn is_named(&self, id: &str) -> bool {
        self.id == id || self.former_ids.iter().any(|former| former == id)
    }
}

/// Whether a base holds a loop's change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Presence {
    Absent,
    /// Merged by this commit: a merge, a squash or the last of some cherry-picks.
    Merged(Oid),
    /// A person has merged the change with edits, or only a part of it.
    Partial,
    /// This commit merged the change, and later commits removed all of it again.
    Reverted(Oid),
    /// The loop changed nothing.
    Empty,
}

pub fn branch_of(id: &str) -> String {
    format!("superloop/{id}")
}
