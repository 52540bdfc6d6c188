//! What a workflow asks the engine to do. A job that has been recorded is a turn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::cast::Cast;
use super::digest::Digest;
use super::extent::Measuring;
use super::import::OldRun;
use super::merge::Rights;
use super::state::Stage;
use super::term::Term;
use super::verdict::Verdict;

/// The roles that the engine itself knows.
pub mod role {
    pub const PLANNER: &str = "planner";
    pub const IMPLEMENTER: &str = "implementer";
    pub const TESTER: &str = "tester";
    pub const REVIEWER: &str = "reviewer";
    pub const PERSON: &str = "person";
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    /// Names the turn's folder.
    pub role: String,
    #[serde(flatten)]
    pub mark: Mark,
    pub work: Work,
    /// Set when the job answers a verdict that asked for a transition which is not allowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
}

impl Job {
    pub fn new(role: &str, mark: Mark, work: Work) -> Self {
        Self { role: role.to_owned(), mark, work, refusal: None }
    }

    /// Tells apart the jobs that can run side by side. A retry has the same seat as the job that it repeats.
    pub fn seat(&self) -> String {
        match &self.mark.agent {
            Some(agent) => format!("{} {agent}", self.role),
            None => self.role.clone(),
        }
    }

    /// Whether the two can run side by side, whatever the workflow wants now.
    pub fn is_independent_of(&self, other: &Self) -> bool {
        let both = [self, other];
        let apart = |job: &&Self| job.assignment().is_some_and(|assignment| assignment.site == Site::Apart);
        both.iter().all(|job| job.assignment().is_some())
            && (both.iter().any(apart) || both.iter().all(|job| job.mark.agent.is_some()))
    }

    pub fn has_own_checkout(&self) -> bool {
        matches!(self.work, Work::Gate { gate, .. } if gate.has_own_checkout())
    }

    pub fn takes_notes(&self) -> bool {
        match &self.work {
            Work::Agent(assignment) => assignment.takes_notes,
            work => *work == Work::Record { entry: Entry::Answer },
        }
    }

    pub fn assignment(&self) -> Option<&Assignment> {
        match &self.work {
            Work::Agent(assignment) => Some(assignment),
            _ => None,
        }
    }
}

/// Where in its workflow a job stands.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Mark {
    /// None for the engine's own jobs, which leave the stage as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    pub iteration: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// Terms of the workflow's own, which it reads back when it folds the turn.
    #[serde(skip_serializing_if = "serde_json::Value::is_null")]
    pub memo: serde_json::Value,
}

impl Mark {
    pub fn at(stage: Stage, iteration: u32) -> Self {
        Self { stage: Some(stage), iteration, ..Self::default() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Work {
    Agent(Assignment),
    /// Prepares a new worktree.
    Setup {
        commands: Vec<String>,
    },
    /// Asks how much of a runner's subscription is used.
    UsageCheck {
        runner: String,
        command: Vec<String>,
    },
    /// A gate with commands runs them under a keeper; the daemon checks the others itself.
    /// The result holds while `key` is the same.
    Gate {
        gate: Gate,
        key: Digest,
        commands: Vec<String>,
    },
    /// Runs before a commit. The files that it rewrites are code.
    PreCommit {
        command: String,
    },
    Measure(Measuring),
    /// Closes an iteration or a step. Without a message, nothing is committed.
    Commit {
        message: Option<String>,
    },
    /// Makes the worktree again.
    Open,
    /// Frees the worktree.
    Close,
    /// Takes what earlier gates left out of the worktree's files.
    Sweep,
    /// Makes the boxes of a task list in the worktree follow the loop's own tasks.
    Tick {
        path: String,
    },
    /// Makes the worktree's files those of the base with the loop's own change.
    Sync,
    /// Looks for conflict markers in the files that conflicted.
    CheckConflicts,
    /// Commits the merged files, and fast-forwards the base to that.
    Land,
    /// Commits the merged files to the loop's branch, and leaves the base as it is.
    Join,
    /// Replaces the branch's own unpublished commits with one.
    Squash {
        message: String,
    },
    /// Replaces the branch, the code and the tasks with those of another moment.
    Reset {
        to: Target,
    },
    /// Puts the worktree back as it was before a merge that failed.
    Retreat {
        reason: String,
    },
    /// Pushes the branch, and opens its pull request unless it has one.
    Propose {
        title: String,
        body: String,
    },
    /// Runs nothing: the record is the point.
    Record {
        entry: Entry,
    },
}

impl Work {
    /// Whether the daemon itself changes the workspace's files for this job.
    pub fn rewrites_files(&self) -> bool {
        matches!(
            self,
            Self::Sweep | Self::Tick { .. } | Self::Sync | Self::Retreat { .. } | Self::Reset { .. }
        )
    }
}

/// Where a rewind or a restart takes a loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The end of this iteration. Iteration 0 ends where the loop began.
    Iteration(u32),
    /// Just before the loop's reset with this number. The first is 1.
    Undo(u32),
    /// Today's base.
    Start,
}

/// The terms of one agent call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Assignment {
    pub cast: Cast,
    pub timeout_seconds: Option<u64>,
    pub site: Site,
    /// What it may do to the plan and the tasks. None lets it only read them.
    pub plan: Option<Rights>,
    /// The files on its desk whose text the workflow needs. `last-message.txt` is its final message.
    pub outputs: Vec<String>,
    pub judging: Option<Judging>,
    /// Whether notes in the inbox go to it.
    pub takes_notes: bool,
    /// Whether the workflow deals with an ordinary failure itself, where the engine would retry.
    pub dispensable: bool,
}

impl Assignment {
    /// A role that reads the code and writes a report.
    pub fn new(cast: Cast, timeout_seconds: Option<u64>) -> Self {
        Self {
            cast,
            timeout_seconds,
            site: Site::Reading,
            plan: None,
            outputs: Vec::new(),
            judging: None,
            takes_notes: true,
            dispensable: false,
        }
    }
}

/// Where an agent works.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Site {
    /// In the workspace, changing its code.
    Writing,
    /// In the workspace, leaving it as it is.
    Reading,
    /// Outside the workspace, with only its desk.
    Apart,
}

/// How a role's verdict is read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Judging {
    /// Its word counts, or the promise.
    Word { promise: String },
    /// Its score decides.
    Score { strict: bool },
    /// Its confidence decides.
    Confidence { threshold: f64 },
}

/// In the order in which they run.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Gate {
    Baseline,
    Hooks,
    Checklist,
    Tests,
    Validation,
    Prerequisites,
    Coverage,
    Evidence,
    Lifecycle,
    Proof,
}

impl Gate {
    /// Whether its result says nothing of the loop's own work.
    pub fn is_about_the_base(self) -> bool {
        self == Self::Baseline
    }

    /// Whether it runs in the proof's checkout, and leaves the loop's workspace alone.
    pub fn has_own_checkout(self) -> bool {
        matches!(self, Self::Baseline | Self::Proof)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A decision, by a person or by the daemon, that later decisions must remember.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "what", rename_all = "snake_case")]
pub enum Entry {
    /// A person's `verdict.json`.
    Verdict {
        verdict: Verdict,
        file: VerdictStamp,
    },
    /// A person took these held changes as their own.
    Accept {
        terms: Vec<Term>,
    },
    /// Takes the answer to the question of its seat, which is not called again for it.
    Answer,
    /// A person let a draft start.
    Start,
    /// An edit, a note or `start` released a loop that had stopped.
    Release {
        notes: Digest,
    },
    /// A person changed the workspace between two turns.
    Edit,
    /// A person asked for the branch to be merged.
    Merge,
    /// A person asked for the base to be brought into the branch.
    Sync,
    /// A person asked for a pull request. With `carry`, it may publish commits of the base that were never pushed.
    Propose {
        carry: bool,
    },
    /// A `follow_up` marker began a round.
    FollowUp {
        /// The marker's first line.
        name: String,
        /// The pull request conflicts with its base.
        has_conflict: bool,
        /// There is something for an agent to do.
        reopens: bool,
    },
    /// What this marker asked for was not done, for the reason in the job's refusal.
    Decline {
        marker: String,
    },
    /// The command that asked for the merge has failed, so it is not to happen later.
    AbortMerge,
    Complete(Completion),
    /// A task was opened in a complete loop.
    Reopen,
    /// The bash tool left this folder.
    Import(OldRun),
    /// The workflow fixes something of its own, which is in the mark's `memo`.
    Memo,
}

/// Tells one save of `verdict.json` from another.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct VerdictStamp {
    pub digest: Digest,
    #[schemars(with = "String")]
    pub modified_at: jiff::Timestamp,
    /// Who signed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The file below the loop's folder, if it is one of the workflow's copies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Completion {
    /// No test command checked the work.
    pub unverified: bool,
    /// The code is as it was when the loop began.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_changes: bool,
    /// What came of the loop, in a line.
    pub summary: String,
}

impl Completion {
    /// The completion of a loop that changes no code.
    pub fn saying(summary: String) -> Self {
        Self { unverified: false, no_changes: false, summary }
    }

    /// The completion of a loop that changes code. `work` says what the loop did.
    pub fn new(work: &str, tested: bool, changed: bool) -> Self {
        let proof = if tested { "tests pass" } else { "unverified, since it has no test command" };
        let change = if changed { "" } else { ", but no file was changed" };
        Self { unverified: !tested, no_changes: !changed, summary: format!("{work}, {proof}{change}") }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    pub reason: String,
    pub hint: String,
}
