//! A build loop in the terms of the bash tool: what it takes over from an old run, and what scripts are told.

use super::{Build, Standing};
use crate::format::import::{OldRun, Reached};
use crate::format::turn::Basis;
use crate::format::verdict::{Verdict, Word};

impl Build {
    /// The numbering goes on, and `max_iterations` counts afresh.
    pub(super) fn import(&mut self, run: &OldRun, basis: &Basis) {
        (self.iteration, self.counted_from) = (run.iteration, run.iteration);
        // Its reviewer was content. The gates and the person have their say again.
        self.standing = (run.reached == Reached::Approval).then(|| Standing {
            verdict: Verdict::new(Word::Done),
            basis: basis.clone(),
            by_person: false,
        });
    }

    pub fn has_promise(&self) -> bool {
        self.said_done().is_some()
    }

    pub fn streak(&self) -> u32 {
        self.progress.streak
    }
}
