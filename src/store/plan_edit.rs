//! What an agent did to the plan on its desk, to be merged into the real files.

use std::collections::BTreeSet;

use super::desk::{Desk, Given};
use crate::format::job::Assignment;
use crate::format::merge::{self, Rights};
use crate::format::plan::{self, PlanFiles};
use crate::format::turn::Ending;

/// What an agent did to one file of the plan.
pub struct PlanEdit {
    name: String,
    base: Option<String>,
    agent: Option<String>,
    rights: Rights,
}

impl PlanEdit {
    /// The file's name in `files`, where a person may have created it in another letter case.
    pub fn real_name(&self, files: &PlanFiles) -> String {
        plan::find(files, &self.name).map_or(&self.name, |(name, _)| name).clone()
    }

    /// Merges it into `files`, and gives what was dropped.
    pub fn apply(&self, files: &mut PlanFiles) -> Vec<String> {
        let name = self.real_name(files);
        let merged = self.merge(files.remove(&name).as_deref());
        files.extend(merged.text.map(|text| (name, text)));
        merged.dropped
    }

    pub fn merge(&self, person: Option<&str>) -> merge::Merged {
        merge::merge(self.name.as_ref(), self.base.as_deref(), person, self.agent.as_deref(), self.rights)
    }
}

/// From a turn that failed, only ticks are taken.
pub fn plan_edits(desk: &Desk, given: &Given, assignment: &Assignment, ending: &Ending) -> Vec<PlanEdit> {
    let finished = matches!(ending, Ending::Done | Ending::Asked { .. } | Ending::Unreadable { .. });
    let rights = match assignment.plan {
        Some(rights) if finished => rights,
        Some(Rights::EverythingButTicks) | None => return Vec::new(),
        Some(_) => Rights::Ticks,
    };
    let left = desk.plan(given);
    let names: BTreeSet<_> = given
        .plan
        .keys()
        .chain(left.keys())
        .filter(|name| given.plan.get(*name) != left.get(*name))
        .collect();
    let edit = |name: &String| PlanEdit {
        name: name.clone(),
        base: given.plan.get(name).cloned(),
        agent: left.get(name).cloned(),
        rights,
    };
    names.into_iter().map(edit).collect()
}
