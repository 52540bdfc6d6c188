//! When to write what no decision depends on: a loop's derived files, and its checkpoint.

use anyhow::Result;
use jiff::Timestamp;

use crate::engine::seen::after_seconds;
use crate::query::derived_input::DerivedInput;
use crate::render::derived::Drawn;
use crate::store::Folder;
use crate::store::history::History;

/// The longest that writing is put off, and the shortest time between two writes while a turn runs.
const PATIENCE_SECONDS: f64 = 1.0;

#[derive(Default)]
pub struct DerivedWriter {
    drawn: Drawn,
    next_at: Timestamp,
    /// Whether the last pass did not put writing off.
    is_due: bool,
    /// How many turns had begun and ended at the last checkpoint.
    checkpointed: (u32, u32),
}

impl DerivedWriter {
    /// Writes the derived files, or returns the time until which that is put off.
    pub fn attend(&mut self, input: &DerivedInput<'_>) -> Option<Timestamp> {
        let (ctx, now) = (input.ctx, input.ctx.now);
        let soon = after_seconds(now, PATIENCE_SECONDS);
        // Let a person's edit settle and be handled first. Not in a foreground run, which could exit before that.
        let settling = ctx.snapshot.seen.settled_at(&ctx.outside.machine);
        let settling = settling.filter(|at| *at <= soon && !ctx.outside.attended);
        let put_off = settling.max(ctx.is_busy().then_some(self.next_at)).filter(|at| *at > now);
        self.is_due = put_off.is_none();
        // Until the import has saved the bash tool's files, writing derived files would overwrite them.
        if self.is_due && ctx.snapshot.unimported().is_none() && self.drawn.update(input) {
            self.next_at = soon;
        }
        put_off
    }

    /// Saves the history only if its turns have changed: a deleted checkpoint may mean the folder is being deleted.
    pub fn checkpoint(&mut self, history: &mut History, folder: &Folder<'_>) -> Result<()> {
        let reach = (history.last, history.loop_state.taken);
        if !self.is_due || self.checkpointed == reach {
            return Ok(());
        }
        self.checkpointed = reach;
        history.save(folder)
    }
}
