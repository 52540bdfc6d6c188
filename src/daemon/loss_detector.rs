//! Keeps the list of loops up to date with the loops that there are, and tells of those that were lost.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use super::notify::Notifier;
use crate::store::loop_list::LoopList;
use crate::world::World;

/// How long to wait before a missing loop counts as lost, so that a recursive delete can finish.
const DELAY: Duration = Duration::from_secs(1);

pub struct LossDetector {
    loop_list: LoopList,
    saved: Option<LoopList>,
    /// When to decide whether the missing loops are lost.
    pub due_at: Option<Instant>,
}

impl LossDetector {
    /// Call this before `.superloop` is recreated, or its deletion goes unnoticed.
    pub fn new(world: &World) -> Self {
        Self { loop_list: LoopList::read(&world.store, &world.host.private_dir), saved: None, due_at: None }
    }

    pub fn take(&mut self, present: BTreeSet<String>, world: &World, notifier: &mut Notifier) -> Result<()> {
        let (loop_list, is_due) =
            (&mut self.loop_list, self.due_at.take_if(|at| *at <= Instant::now()).is_some());
        if !loop_list.lost.is_empty() && !present.is_subset(&loop_list.loops) {
            loop_list.lost.clear();
            world.store.prepare()?;
        }
        loop_list.loops.extend(present.iter().cloned());
        if loop_list.loops == present {
            self.due_at = None;
        } else if is_due {
            loop_list.note_loss(&world.store);
            loop_list.loops = present;
        } else {
            self.due_at.get_or_insert(Instant::now() + DELAY);
        }
        if let Some((problem, id)) = loop_list.problem().zip(loop_list.lost.first())
            && !loop_list.told
        {
            tracing::warn!("{}", problem.on_one_line());
            notifier.announce(id, &problem);
            loop_list.told = true;
        }
        if self.saved.as_ref() != Some(loop_list) {
            loop_list.save(&world.store, &world.host.private_dir)?;
            self.saved = Some(loop_list.clone());
        }
        Ok(())
    }
}
