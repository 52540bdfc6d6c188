//! What set-up and gates leave in a worktree beside the code.

use serde::{Deserialize, Serialize};

use crate::format::job::Work;
use crate::format::tree::Oid;
use crate::format::turn::{Product, Turn};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Leftovers {
    /// The trees before and after each set-up run. A sweep keeps what set-up changed.
    pub setups: Vec<(Oid, Oid)>,
    /// A gate has changed files since the last sweep.
    pub need_sweep: bool,
    /// What the last sweep removed.
    pub swept: Vec<String>,
}

impl Leftovers {
    pub fn absorb(&mut self, Turn { request, outcome }: &Turn) {
        let trees = request.tree_before.clone().zip(outcome.tree_after.clone());
        let changed = trees.filter(|(before, after)| before != after);
        match (&request.job.work, &outcome.product) {
            (Work::Setup { .. }, _) => self.setups.extend(changed),
            (Work::Gate { .. } | Work::PreCommit { .. }, _) => self.need_sweep |= changed.is_some(),
            (Work::Open | Work::Close, _) => *self = Self::default(),
            (_, Product::Swept { paths, .. }) => (self.need_sweep, self.swept) = (false, paths.clone()),
            (Work::Sweep, _) if outcome.git_state.is_some() => self.need_sweep = false,
            _ => {}
        }
    }
}
