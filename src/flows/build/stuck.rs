//! Detects a stuck loop: one whose iterations keep ending in the same state as an earlier iteration.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::engine::{DecisionContext, keep_last};
use crate::format::digest::Digest;
use crate::format::globs::Globs;
use crate::format::job::{Entry, Work};
use crate::format::tree::Oid;
use crate::format::turn::Turn;

const MILESTONES_KEPT: usize = 64;
const PATHS_KEPT: usize = 256;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The number of iterations since the last one that ended in a new state, that one included.
    pub streak: u32,
    milestones: Vec<Milestone>,
    /// The paths changed in this iteration.
    changed: BTreeSet<String>,
}

/// The state in which an iteration ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Milestone {
    code: Oid,
    /// A digest of the spec, the tasks and the failing gates.
    rest: Digest,
}

impl Progress {
    pub fn absorb(&mut self, turn: &Turn) {
        let room = PATHS_KEPT.saturating_sub(self.changed.len());
        self.changed.extend(turn.outcome.changes.iter().take(room).map(|change| change.path.clone()));
        match &turn.job().work {
            Work::Commit { .. } => {
                let Ok(milestone) = Milestone::deserialize(&turn.job().mark.memo) else { return };
                self.streak = if self.milestones.contains(&milestone) { self.streak + 1 } else { 1 };
                self.milestones.push(milestone);
                keep_last(&mut self.milestones, MILESTONES_KEPT);
                self.changed.clear();
            }
            Work::Record {
                entry: Entry::Release { .. } | Entry::Sync | Entry::Verdict { .. } | Entry::Complete(_),
            } => self.streak = 0,
            _ => {}
        }
    }

    /// The current [`Milestone`], for the memo of the turn that closes the iteration.
    pub fn milestone(&self, ctx: &DecisionContext<'_>) -> serde_json::Value {
        let ignored = Globs::new(&ctx.requirements.settings.stuck.ignored());
        let only_noise =
            self.changed.len() < PATHS_KEPT && self.changed.iter().all(|path| ignored.matches(path));
        let code = match self.milestones.last() {
            Some(last) if only_noise => &last.code,
            _ => &ctx.basis.code,
        };
        let failures: Vec<_> =
            ctx.gates().iter().filter(|active| active.is_red(ctx)).map(|active| active.gate).collect();
        let rest = Digest::of_value(&(&ctx.basis.spec, &ctx.basis.tasks, failures));
        serde_json::json!(Milestone { code: code.clone(), rest })
    }
}
