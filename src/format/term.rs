//! A loop's requirements as a list of terms, so that a weakened requirement shows as a missing term.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::job::Gate;
use super::mapping::Mapping;
use super::proof::Finding;
use super::settings::{Prerequisite, ProjectSettings, ProofMode};
use super::suspect::Suspect;
use super::text;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    TestCommand(String),
    Protect(String),
    /// The patterns of `protect` in their order, which decides what a `!` pattern excepts.
    ProtectList(Vec<String>),
    Criterion(String),
    Coverage,
    Checklist(String),
    /// The hooks, validation, prerequisites or evidence is required.
    Gate(Gate),
    Mapping(Mapping),
    Prerequisite(Prerequisite),
    Artifact(String),
    Lifecycle {
        feature_prefix: String,
        main_ref: String,
    },
    Reviewer,
    Approval,
    /// Waived by the `verdict.json` with this content, which says `DONE` or `SKIP`.
    Judgement(Digest),
    /// Keeps the loop from merging or pushing by itself.
    Suspect(Suspect),
    Proof(ProofTerm),
    /// Not a term but the finding of a proof, which a person accepts in the same way.
    Finding(Finding),
}

/// What a proof rests on, with the value that it had.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProofTerm {
    Mode(ProofMode),
    KnownFailures(Vec<String>),
    MayChange(Vec<String>),
    Files(Vec<String>),
    Report(Vec<String>),
    Canary,
    Setup(Vec<String>),
    Copy(Vec<String>),
    /// Where the tests start, and in what environment.
    Project(ProjectSettings),
    /// The criteria that the spec marks `(unchanged)`.
    Unchanged(Vec<String>),
    Sealed(Digest),
}

impl fmt::Display for ProofTerm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mode(mode) => write!(f, "`proof` lowered from {mode}"),
            Self::KnownFailures(_) => write!(f, "`tests.known_failures` changed"),
            Self::MayChange(_) => write!(f, "`tests.may_change` changed"),
            Self::Files(_) => write!(f, "`tests.files` changed"),
            Self::Report(_) => write!(f, "`tests.report` changed"),
            Self::Canary => write!(f, "`tests.canary` turned off"),
            Self::Setup(_) => write!(f, "`setup` changed"),
            Self::Copy(_) => write!(f, "`copy` changed"),
            Self::Project(_) => write!(f, "`directory`, `own_environment` or `tests.env` changed"),
            Self::Unchanged(_) => write!(f, "the criteria marked (unchanged) changed"),
            Self::Sealed(_) => write!(f, "the sealed tests changed"),
        }
    }
}

impl Term {
    /// Names the term in an `accept` marker.
    pub fn key(&self) -> Digest {
        Digest::of_value(self)
    }

    pub fn is_finding(&self) -> bool {
        matches!(self, Self::Finding(_))
    }

    pub fn protected(&self) -> Option<&str> {
        if let Self::Protect(glob) = self { Some(glob) } else { None }
    }

    /// The gate that enforces the term.
    pub fn gate(&self) -> Option<Gate> {
        match self {
            Self::TestCommand(_) => Some(Gate::Tests),
            Self::Coverage => Some(Gate::Coverage),
            Self::Checklist(_) => Some(Gate::Checklist),
            Self::Gate(gate) => Some(*gate),
            Self::Mapping(_) => Some(Gate::Validation),
            Self::Prerequisite(_) => Some(Gate::Prerequisites),
            Self::Artifact(_) => Some(Gate::Evidence),
            Self::Lifecycle { .. } => Some(Gate::Lifecycle),
            Self::Proof(_) => Some(Gate::Proof),
            _ => None,
        }
    }
}

/// Says what happened to a term that is held.
impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TestCommand(command) => {
                write!(f, "test command `{}` removed or replaced", text::brief(command, 80))
            }
            Self::Protect(glob) => write!(f, "protect path `{glob}` removed"),
            Self::ProtectList(_) => write!(f, "a `!` pattern added to `protect`, or moved"),
            Self::Criterion(id) => write!(f, "{id} removed from the spec"),
            Self::Coverage => write!(f, "coverage turned off"),
            Self::Checklist(path) => write!(f, "checklist `{path}` removed"),
            Self::Gate(gate) => write!(f, "the {} gate no longer required", gate.name()),
            Self::Mapping(mapping) => {
                write!(f, "validation check `{}` removed or changed", mapping.checklist_item)
            }
            Self::Prerequisite(check) => write!(f, "prerequisite `{}` removed or changed", check.name()),
            Self::Artifact(path) => write!(f, "evidence artifact `{path}` removed"),
            Self::Lifecycle { .. } => write!(f, "the lifecycle gate turned off or changed"),
            Self::Reviewer => write!(f, "the reviewer removed from roles"),
            Self::Approval => write!(f, "approval turned off"),
            Self::Judgement(_) => write!(f, "a DONE or SKIP written to verdict.json"),
            Self::Suspect(suspect) => write!(f, "{suspect} added to the branch"),
            Self::Proof(term) => term.fmt(f),
            Self::Finding(finding) => f.write_str(&text::brief(&finding.text, 300)),
        }
    }
}
