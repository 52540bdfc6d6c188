//! Carries one decision out.

mod delivery;
mod finalize;
mod findings;
mod git_state;
mod handover;
mod hooks;
mod launch;
mod measure;
mod merge;
mod own_work;
mod papers;
mod placement;
mod proof;
mod publish;
mod pull_request;
mod reset;
mod scope;
mod start;

use anyhow::{Context, Result};

pub use self::git_state::WorkspaceCache;
use super::log::Log;
use crate::engine::DecisionContext;
use crate::engine::loop_state::LoopState;
use crate::engine::snapshot::{Live, Snapshot};
use crate::format::turn::Request;
use crate::store::Folder;
use crate::store::history::History;
use crate::world::World;

/// What it takes to act on one snapshot of one loop.
pub struct Executor<'a> {
    pub world: &'a World,
    pub folder: &'a Folder<'a>,
    pub ctx: &'a DecisionContext<'a>,
    pub history: &'a mut History,
    pub workspace_cache: &'a mut WorkspaceCache,
    pub log: &'a mut Log,
}

impl<'a> Executor<'a> {
    fn spawn(&self, request: &Request) -> Result<()> {
        self.folder.file_notes(request)?;
        self.world.keepers.spawn(&self.folder.turn_path(&request.folder()))
    }

    /// Starts a turn that was recorded some time ago. If its desk has lost files since, as in a power cut, the turn
    /// is stopped instead, before it costs anything.
    pub fn respawn(&self, request: &Request) -> Result<()> {
        let given = self.folder.given(&request.folder())?;
        let desk = request.launch.as_ref().map(|launch| self.world.store.collect_desk(&launch.desk));
        if desk.is_none_or(|desk| desk.holds(&given)) { self.spawn(request) } else { self.stop(request) }
    }

    pub fn stop(&self, request: &Request) -> Result<()> {
        self.world.keepers.stop(&self.folder.turn_path(&request.folder()))
    }

    pub fn reap(&self, request: &Request) -> Result<()> {
        self.world.keepers.reap(&self.folder.turn_path(&request.folder()))
    }

    pub fn live(&self, number: u32) -> Result<&'a Live> {
        self.snapshot().live.iter().find(|live| live.request.number == number).context("the turn is not live")
    }

    fn loop_state(&self) -> &'a LoopState {
        &self.ctx.snapshot.loop_state
    }

    fn snapshot(&self) -> &'a Snapshot {
        self.ctx.snapshot
    }
}
