//! Continues a loop that the bash tool began, from where the tool left it.

use super::loop_state::LoopState;
use super::{Action, Decision, DecisionContext};
use crate::format::import::{OldRun, Reached};
use crate::format::job::{Completion, Entry, Work};
use crate::format::state::Stage;
use crate::format::text::count;
use crate::format::turn::Basis;

impl LoopState {
    pub fn import(&mut self, run: &OldRun, basis: &Basis) {
        (self.iteration, self.last_at, self.imported) = (run.iteration, run.at, Some(run.clone()));
        if run.reached == Reached::End {
            let unverified = run.gates.get("tests").is_some_and(|tests| tests == "skipped");
            let summary =
                format!("finished in {} by an earlier Superloop", count(run.iteration as usize, "iteration"));
            (self.completion, self.stage) =
                (Some(Completion { unverified, ..Completion::saying(summary) }), Stage::Complete);
            self.tasks_at_completion = basis.tasks.clone();
        }
    }
}

/// Records a pending import before any other action. The loop state includes it already, so the status is kept.
pub(super) fn first(decision: Decision, ctx: &DecisionContext<'_>) -> Decision {
    let snapshot = ctx.snapshot;
    match snapshot.unimported() {
        Some(run) if snapshot.live.is_empty() && snapshot.is_valid() => {
            let record = ctx.chore("import", Work::Record { entry: Entry::Import(run.clone()) });
            Decision { action: Action::Start(vec![record]), ..decision }
        }
        _ => decision,
    }
}
