//! What a person should know of a turn, though it stops nothing.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::text::{self, some_of};
use super::tree::Oid;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "what", rename_all = "snake_case")]
pub enum Warning {
    Unsigned {
        commit: Oid,
        reason: String,
    },
    /// An implementer with a task open changed nothing.
    Idle {
        words: String,
    },
    /// Nothing shows whether an agent or a person did these two.
    CheckoutChanged {
        paths: Vec<String>,
    },
    BaseMoved {
        base: String,
        from: Oid,
        to: Option<Oid>,
    },
    /// The pull request has commits of the local base that had never been pushed.
    Carried {
        base: String,
        commits: usize,
    },
}

impl Warning {
    pub fn event(&self) -> &'static str {
        match self {
            Self::Unsigned { .. } => "commit_unsigned",
            Self::Idle { .. } => "role_idle",
            Self::Carried { .. } => "base_carried",
            Self::CheckoutChanged { .. } | Self::BaseMoved { .. } => "outside_change",
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WHO: &str = "if that was not you, it was an agent";
        match self {
            Self::Unsigned { commit, reason } => {
                write!(f, "commit {} is unsigned, since {}", commit.short(), text::brief(reason, 200))
            }
            Self::Idle { words } => write!(f, "it did nothing but say \"{words}\""),
            Self::Carried { base, commits } => {
                write!(
                    f,
                    "the pull request carries {} of {base} that had never been pushed",
                    text::count(*commits, "commit")
                )
            }
            Self::CheckoutChanged { paths } => {
                write!(f, "your checkout changed during this turn ({}); {WHO}", some_of(paths, 5))
            }
            Self::BaseMoved { base, from, to } => {
                let to = to.as_ref().map_or("nothing", Oid::short);
                write!(f, "{base} moved from {} to {to} during this turn; {WHO}", from.short())
            }
        }
    }
}

/// `checkout.json`: what lies outside a loop's worktree, as it was when an agent's turn began.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Surroundings {
    pub base: Option<Oid>,
    /// The checkout's files that differ from its HEAD, each with a digest of its size and time.
    pub uncommitted: BTreeMap<String, Digest>,
}
