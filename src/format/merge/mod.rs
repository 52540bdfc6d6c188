//! An agent's copy of a plan or PHASE file, merged into the file that a person may have edited meanwhile.
//!
//! The result is always the person's own text with some changes applied, so untouched lines stay byte for byte.

mod changes;
#[cfg(test)]
mod tests;
mod version;
mod write;

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::changes::Sides;
use self::version::Version;
use self::write::Draft;
use super::tasks::compare::bounded;
use super::text;

/// What a turn may do to the plan and its tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rights {
    /// The planner.
    Everything,
    /// The implementer: tick, untick and add.
    TicksAndAdditions,
    /// A turn that failed.
    Ticks,
    /// The planner of steps, which only the daemon ticks.
    EverythingButTicks,
}

impl Rights {
    fn edits(self) -> bool {
        matches!(self, Self::Everything | Self::EverythingButTicks)
    }

    fn ticks(self) -> bool {
        self != Self::EverythingButTicks
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Merged {
    /// `None` if the file is to be absent.
    pub text: Option<String>,
    /// One line for each thing that the role may not do, for its next prompt.
    pub dropped: Vec<String>,
}

/// Merges what the agent made of `base` into what the person made of it. `None` is an absent file.
pub fn merge(
    path: &Path,
    base: Option<&str>,
    person: Option<&str>,
    agent: Option<&str>,
    rights: Rights,
) -> Merged {
    let unchanged = || person.map(str::to_owned);
    let (text, dropped) = match (base, person, agent) {
        _ if agent == base => (unchanged(), vec![]),
        (Some(_), None, _) => (None, vec![]),
        (_, _, None) if rights.edits() => (if person == base { None } else { unchanged() }, vec![]),
        (_, _, None) => (unchanged(), vec!["you may not delete this file".to_owned()]),
        (_, _, Some(agent)) => {
            let [base, theirs, ours] =
                [base, person, Some(agent)].map(|text| Version::new(path, text.unwrap_or_default()));
            let (text, dropped) = merge_texts(path, &Sides::new(base, theirs, ours, rights));
            (Some(text).filter(|text| person.is_some() || !text.is_empty()), dropped)
        }
    };
    let name = text::one_line(&path.file_name().unwrap_or_default().to_string_lossy());
    let dropped = bounded(dropped, "changes were dropped");
    Merged { text, dropped: dropped.iter().map(|line| format!("{name}: {line}")).collect() }
}

fn merge_texts(path: &Path, sides: &Sides) -> (String, Vec<String>) {
    let mut changes = sides.changes();
    let draft = Draft::new(sides, &changes);
    let Some(flaw) = draft.flaw(path, sides) else { return (draft.text, changes.dropped) };
    changes.removed.clear();
    changes.added.clear();
    changes.dropped.insert(0, format!("your edits, other than ticks, were dropped: {flaw}"));
    (Draft::new(sides, &changes).text, changes.dropped)
}
