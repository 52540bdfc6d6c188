//! Keeps the roster up to date with the loops that there are, and tells of those that were lost.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use super::notify::Notifier;
use crate::store::roster::Roster;
use crate::world::World;

/// A loop that is missing is judged after this, when a recursive delete has finished.
const DELAY: Duration = Duration::from_secs(1);

pub struct RollCall {
    roster: Roster,
    saved: Option<Roster>,
    /// When the loops that are missing are to be judged.
    pub due_at: Option<Instant>,
}

impl RollCall {
    /// Comes before `.superloop` is made again.
    pub fn new(world: &World) -> Self {
        Self { roster: Roster::read(&world.store, &world.host.private_dir), saved: None, due_at: None }
    }

    pub fn take(&mut self, present: BTreeSet<String>, world: &World, notifier: &mut Notifier) -> Result<()> {
        let (roster, is_due) = (&mut self.roster, self.due_at.take_if(|at| *at <= Instant::now()).is_some());
        if !roster.lost.is_empty() && !present.is_subset(&roster.loops) {
            roster.lost.clear();
            world.store.prepare()?;
        }
        roster.loops.extend(present.iter().cloned());
        if roster.loops == present {
            self.due_at = None;
        } else if is_due {
            roster.note_loss(&world.store);
            roster.loops = present;
        } else {
            self.due_at.get_or_insert(Instant::now() + DELAY);
        }
        if let Some((problem, id)) = roster.problem().zip(roster.lost.first())
            && !roster.told
        {
            tracing::warn!("{}", problem.on_one_line());
            notifier.announce(id, &problem);
            roster.told = true;
        }
        if self.saved.as_ref() != Some(roster) {
            roster.save(&world.store, &world.host.private_dir)?;
            self.saved = Some(roster.clone());
        }
        Ok(())
    }
}
