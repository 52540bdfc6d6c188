//! The fold of a loop's turns, kept up to date without reading finished turns twice.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::folder::{Folder, TURNS};
use crate::disk::{Durability, Stat};
use crate::engine::loop_state::LoopState;
use crate::flows::AllFlows;
use crate::format::turn::{Request, Turn};

pub(super) const CHECKPOINT: &str = "checkpoint.json";
/// Identifies this build. Another build may fold turns differently, so it must not use this one's checkpoints.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SUPERLOOP_SOURCE_HASH"));

/// How many turns of a long history are held at once.
const BATCH: usize = 1000;

/// How many of the earliest turns to search for the first one folded, since parallel turns end in any order.
const MOST_SIDE_BY_SIDE: usize = 64;

type Reader<'a> = &'a mut dyn FnMut(&Turn, &History);

#[derive(PartialEq)]
enum Until {
    End,
    /// Up to a turn that was finalized early, and is yet to be read.
    Gap,
}

/// The fold of a loop's turns. It is saved as the checkpoint, which can be deleted without loss.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct History {
    version: u32,
    release: String,
    pub loop_state: Arc<LoopState>,
    pub flows: Arc<AllFlows>,
    /// The turns without a result.
    pub live: Vec<Arc<Request>>,
    /// The highest number in use.
    pub last: u32,
    /// `turns/` as it was when it was last listed.
    listed: Option<Stat>,
    #[serde(skip)]
    unsaved: bool,
}

impl History {
    /// Loads the checkpoint and trusts its listing of the turns, which is enough for a read-only view.
    pub fn from_checkpoint(folder: &Folder<'_>) -> Self {
        let stored = folder.read(CHECKPOINT).and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        stored
            .filter(|history| history.release == BUILD && history.version == crate::format::VERSION)
            .unwrap_or_default()
    }

    /// For the daemon, which must not miss a turn that was recorded just before a crash.
    pub fn verified(folder: &Folder<'_>) -> Self {
        Self::from_checkpoint(folder).doubted()
    }

    /// Makes the next refresh list the turns.
    pub fn doubted(self) -> Self {
        Self { listed: None, ..self }
    }

    pub fn refresh(&mut self, folder: &Folder<'_>) -> Result<()> {
        self.refresh_telling(folder, &mut |_, _| {})
    }

    /// Refreshes, and calls `reader` with each folded turn and the history after it. The fold may restart at turn one.
    pub fn refresh_telling(&mut self, folder: &Folder<'_>, reader: Reader<'_>) -> Result<()> {
        let stat = folder.store.disk.stat(&folder.path.join(TURNS))?;
        if stat != self.listed || stat.is_none() {
            let names = folder.turn_names()?;
            let known = names.iter().filter(|(number, _)| *number <= self.last).count();
            if known != self.loop_state.taken as usize + self.live.len()
                || (self.last > 0 && !self.begins_as(folder, &names))
            {
                *self = Self::default();
            }
            let new: Vec<_> = names.iter().filter(|(number, _)| *number > self.last).collect();
            for (index, batch) in new.chunks(BATCH).enumerate() {
                if index > 0 {
                    self.fold_ended(folder, Until::Gap, reader)?;
                }
                for (_, name) in batch {
                    self.add(folder.request(name)?);
                }
            }
            self.listed = stat;
        }
        self.fold_ended(folder, Until::End, reader)
    }

    fn fold_ended(&mut self, folder: &Folder<'_>, until: Until, reader: Reader<'_>) -> Result<()> {
        let mut ended = Vec::new();
        for request in &self.live {
            ended.extend(folder.result(&request.folder())?.map(|outcome| (Arc::clone(request), outcome)));
        }
        ended.sort_by_key(|(request, outcome)| (outcome.order, request.number));
        if until == Until::Gap {
            let orders = ended.iter().map(|(_, outcome)| outcome.order);
            ended.truncate(
                orders.zip(self.loop_state.taken + 1..).take_while(|(order, due)| order == due).count(),
            );
        }
        let numbers: BTreeSet<_> = ended.iter().map(|(request, _)| request.number).collect();
        self.live.retain(|request| !numbers.contains(&request.number));
        for (request, outcome) in ended {
            let turn = Turn { request: Arc::unwrap_or_clone(request), outcome };
            self.absorb(&turn);
            reader(&turn, self);
        }
        self.live.shrink_to_fit();
        Ok(())
    }

    /// Whether these turns are the ones that were folded, and not another run's that has as many.
    fn begins_as(&self, folder: &Folder<'_>, names: &[(u32, String)]) -> bool {
        let is_ours = |id: &String| {
            *id == self.loop_state.first_turn || self.live.iter().any(|request| request.id == *id)
        };
        let early = names.iter().take(MOST_SIDE_BY_SIDE);
        early.filter_map(|(_, name)| folder.request(name).ok()).any(|request| is_ours(&request.id))
    }

    /// Notes a turn that this process has just recorded.
    pub fn recorded(&mut self, folder: &Folder<'_>, request: Request) -> Result<()> {
        self.add(request);
        self.listed = folder.store.disk.stat(&folder.path.join(TURNS))?;
        Ok(())
    }

    fn add(&mut self, request: Request) {
        (self.last, self.unsaved) = (request.number, true);
        self.live.push(Arc::new(request));
    }

    pub fn absorb(&mut self, turn: &Turn) {
        self.live.retain(|request| request.number != turn.request.number);
        Arc::make_mut(&mut self.loop_state).absorb(turn, Arc::<AllFlows>::make_mut(&mut self.flows));
        self.unsaved = true;
    }

    pub fn began_at(&self) -> Option<jiff::Timestamp> {
        self.loop_state.began_at.or(self.live.first().map(|request| request.at))
    }

    pub fn save(&mut self, folder: &Folder<'_>) -> Result<()> {
        if self.unsaved {
            self.unsaved = false;
            (self.version, self.release) = (crate::format::VERSION, BUILD.to_owned());
            folder.write(CHECKPOINT, &serde_json::to_vec(self)?, Durability::Derived)?;
        }
        Ok(())
    }
}
