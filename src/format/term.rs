//! The bar that a loop must clear, as a list, so that lowering it is a subtraction.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::text;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    TestCommand(String),
    Protect(String),
    Criterion(String),
    Coverage,
    Reviewer,
    Approval,
    /// Waived by the `verdict.json` with this content, which says `DONE` or `SKIP`.
    Judgement(Digest),
}

impl Term {
    /// Names the term in an `accept` marker.
    pub fn key(&self) -> Digest {
        Digest::of_value(self)
    }
}

/// Says what happened to a term that is held.
impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TestCommand(command) => {
                write!(
                    f,
                    "test command `{}` removed or replaced",
                    text::shorten(&text::one_line(command), 80)
                )
            }
            Self::Protect(glob) => write!(f, "protect path `{glob}` removed"),
            Self::Criterion(id) => write!(f, "{id} removed from the spec"),
            Self::Coverage => write!(f, "coverage turned off"),
            Self::Reviewer => write!(f, "the reviewer removed from roles"),
            Self::Approval => write!(f, "approval turned off"),
            Self::Judgement(_) => write!(f, "a DONE or SKIP written to verdict.json"),
        }
    }
}
