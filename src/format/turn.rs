//! A turn as it is stored: its terms in `request.json`, and its outcome in `result.json`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::extent::Extent;
use super::job::{Entry, Job, Work};
use super::launch::{Failure, Launch, Run, Usage, Utilisation};
use super::plan::PlanFiles;
use super::proof::{CheckOutcome, Finding};
use super::settings::Workflow;
use super::suspect::Suspect;
use super::term::Term;
use super::tree::{Change, Head, LoopBranch, Oid, Workspace};
use super::verdict::Verdict;
use super::warning::Warning;

/// `request.json`: the terms of a turn, fixed before it starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub version: u32,
    /// Unique among all turns anywhere.
    pub id: String,
    pub number: u32,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub workflow: Workflow,
    #[serde(flatten)]
    pub job: Job,
    pub basis: Basis,
    #[serde(rename = "ground")]
    pub git_state: Option<GitState>,
    pub tree_before: Option<Oid>,
    /// The bar that the loop had to clear when the turn began.
    pub terms: Vec<Term>,
    /// What it took from the inbox.
    pub notes: Vec<Note>,
    /// None for what the daemon does itself.
    pub launch: Option<Launch>,
}

impl Request {
    pub fn folder(&self) -> String {
        format!("{:04}-{}", self.number, self.job.role)
    }
}

/// What a turn saw.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Basis {
    pub code: Oid,
    /// The spec's body.
    pub spec: Digest,
    /// The tasks' texts and states.
    pub tasks: Digest,
    /// Every byte of the plan and PHASE files.
    pub plan: Digest,
    pub settings: Digest,
}

impl Basis {
    /// Whether code, spec and tasks are the same in both, so that a verdict on one holds for the other.
    pub fn same_work(&self, other: &Self) -> bool {
        self.code == other.code && self.spec == other.spec && self.tasks == other.tasks
    }
}

/// A loop's workspace, and what is in it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Ground")]
pub struct GitState {
    pub workspace: Workspace,
    /// The branch that the work is meant for.
    pub base: String,
    /// The tree that the loop's work is measured from.
    pub origin: Oid,
    pub head: Head,
    /// The tree of `head`.
    pub committed: Oid,
    /// The files as they are.
    pub tree: Oid,
    /// The files without what set-up and gates dropped: what is judged, and what the branch gets.
    pub code: Oid,
    /// What the loop has added to the code that hardly belongs there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suspects: Vec<Suspect>,
    /// The ids that the loop had before it was renamed, which its older commits name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_ids: Vec<String>,
}

impl GitState {
    /// None unless loop `id` has a branch of its own.
    pub fn branch(&self, id: &str) -> Option<LoopBranch> {
        Some(LoopBranch {
            id: id.to_owned(),
            former_ids: self.former_ids.clone(),
            name: self.workspace.branch()?.to_owned(),
            head: self.head.commit.clone(),
            tree: self.committed.clone(),
            origin: self.origin.clone(),
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub name: String,
    pub text: String,
}

/// `result.json`: what came of a turn. It is written last.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub version: u32,
    /// Turns can end out of order. This is the order in which they were taken up, and are folded.
    pub order: u32,
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// The local date, for the daily budget.
    pub day: String,
    pub awake_ms: u64,
    pub ending: Ending,
    /// The request's, with the code and tasks as the turn left them.
    pub basis: Basis,
    /// None if the turn had no part in the workspace.
    #[serde(rename = "ground")]
    pub git_state: Option<GitState>,
    /// The files as the turn left them, before anything was undone.
    pub tree_after: Option<Oid>,
    /// What it changed in the code.
    pub changes: Vec<Change>,
    pub violation: Option<Violation>,
    pub held: Vec<Term>,
    /// Those of them that may have been changed in `config.json`, which other loops go by too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held_in_config: Vec<Term>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
    pub product: Product,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "how", rename_all = "snake_case")]
pub enum Ending {
    Done,
    Asked {
        question: String,
    },
    /// It gave no verdict that could be read, and will be asked once more.
    Unreadable {
        reason: String,
    },
    Failed(Failure),
    Unstartable {
        reason: String,
    },
    TimedOut,
    Silent,
    Stopped,
    Lost,
}

impl Ending {
    pub fn describe(&self) -> String {
        match self {
            Self::Done => "finished".into(),
            Self::Asked { .. } => "asked a question".into(),
            Self::Unreadable { reason } => format!("gave no readable verdict: {reason}"),
            Self::Failed(failure) => format!("failed: {}", failure.message),
            Self::Unstartable { reason } => format!("could not start: {reason}"),
            Self::TimedOut => "timed out".into(),
            Self::Silent => "timed out after a long silence".into(),
            Self::Stopped => "was stopped".into(),
            Self::Lost => "was lost with its keeper or its machine".into(),
        }
    }

    pub fn is_interruption(&self) -> bool {
        matches!(self, Self::TimedOut | Self::Silent | Self::Stopped | Self::Lost)
    }
}

/// Changes that the role was not allowed to make.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Violation {
    pub paths: Vec<String>,
    /// It committed, or switched branch.
    pub moved_head: bool,
    /// False in place, where they could be a person's own work.
    pub undone: bool,
    pub saved_as: String,
    /// The command that brings them back.
    pub restore: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Product {
    #[default]
    Nothing,
    Agent(Delivery),
    Gate(GateReport),
    Utilisation(Utilisation),
    Ran(Run),
    Measured {
        files: Vec<Extent>,
    },
    Commit {
        commit: Oid,
    },
    /// `base` is the commit that the change was applied to. Format 1 has none where the branch already held it.
    Synced {
        base: Option<Oid>,
        conflicts: Vec<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        remote: Option<RemoteMerge>,
    },
    Landed {
        commit: Oid,
    },
    /// The branch holds the base, as of this commit.
    Joined {
        commit: Oid,
    },
    /// `saved_as` keeps the commits that were replaced.
    Squashed {
        commit: Oid,
        saved_as: String,
    },
    Reset(Reset),
    /// The base moved on meanwhile.
    Overtaken,
    /// Conflict markers remain in these files, if any.
    Unresolved {
        paths: Vec<String>,
    },
    Blocked {
        reason: String,
    },
    Proposed {
        url: String,
    },
    /// Nothing was pushed, since the branch on the remote has commits that the loop lacks.
    Behind,
    /// The remote or GitHub failed in a way that is likely to pass.
    Postponed {
        reason: String,
    },
    /// What gates had left was taken out of the files, and kept under this ref.
    Swept {
        paths: Vec<String>,
        saved_as: String,
    },
    /// Uncommitted files were found, and kept under this ref.
    Saved {
        saved_as: String,
    },
}

/// What a rewind or a restart has done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reset {
    /// The iteration that the loop is in afterwards.
    pub iteration: u32,
    /// The last of the turns that led to the restored state. None after a restart.
    pub follows: Option<u32>,
    pub plan: PlanFiles,
    /// The plan files that were replaced.
    pub old_plan: PlanFiles,
    /// The ref that keeps the branch as it was.
    pub saved_as: String,
}

/// What an agent handed in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    pub usage: Usage,
    pub utilisation: Option<Utilisation>,
    /// The end of its report.
    pub summary: String,
    /// Those of its assignment's outputs that it wrote.
    pub outputs: BTreeMap<String, String>,
    /// What it tried that its role does not allow.
    pub dropped: Vec<String>,
    pub verdict: Option<Verdict>,
    /// The verdict could not be read twice, and stands as `CONTINUE` for that reason alone.
    pub defaulted: bool,
    /// The content of the `verdict.json` that it published.
    pub published: Option<Digest>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GateReport {
    pub ok: bool,
    pub summary: String,
    /// For the next prompts; bounded.
    pub detail: String,
    /// For scripts, in the gate's own shape.
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    pub data: serde_json::Value,
    /// Set if the gate judged single tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per_test: Option<PerTest>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PerTest {
    pub outcome: CheckOutcome,
    /// What a person must accept before the loop completes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Finding>,
}

/// A turn that has been finalized.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    pub request: Request,
    pub outcome: Outcome,
}

impl Turn {
    pub fn job(&self) -> &Job {
        &self.request.job
    }

    pub fn entry(&self) -> Option<&Entry> {
        match &self.job().work {
            Work::Record { entry } => Some(entry),
            _ => None,
        }
    }

    pub fn reset(&self) -> Option<&Reset> {
        if let Product::Reset(reset) = &self.outcome.product { Some(reset) } else { None }
    }

    /// Whether this is a person's verdict that was refused, and so has no effect.
    pub fn is_refused_verdict(&self) -> bool {
        self.job().refusal.is_some() && matches!(self.entry(), Some(Entry::Verdict { .. }))
    }

    pub fn delivery(&self) -> Option<&Delivery> {
        match &self.outcome.product {
            Product::Agent(delivery) => Some(delivery),
            _ => None,
        }
    }

    /// The delivery, but only if the agent finished its turn.
    pub fn finished_delivery(&self) -> Option<&Delivery> {
        if self.outcome.ending == Ending::Done { self.delivery() } else { None }
    }

    /// The turn's verdict, whether an agent or a person gave it.
    pub fn verdict(&self) -> Option<&Verdict> {
        match self.entry() {
            Some(Entry::Verdict { verdict, .. }) => Some(verdict),
            _ => self.delivery()?.verdict.as_ref(),
        }
    }
}

/// A merge of a remote's branch, and not of the base.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RemoteMerge {
    /// As in `origin/main`.
    pub name: String,
    /// The tree from which the loop's own change is measured afterwards.
    pub origin: Oid,
}
