//! What the workspace needs before a job can run there.

use super::Situation;
use super::snapshot::Marker;
use crate::format::job::{Job, Work};

impl Situation<'_> {
    /// The job that has to run before `job`, if any.
    pub(super) fn preparation(&self, job: &Job) -> Option<Job> {
        let (snapshot, commands) = (self.snapshot, &self.bar.settings.setup);
        snapshot.ground.as_ref().filter(|ground| ground.workspace.is_own())?;
        let is_due = snapshot.memory.set_up != *commands || self.has(Marker::Setup);
        match job.work {
            Work::Record { .. } | Work::Close | Work::Propose { .. } => None,
            _ if !snapshot.workspace_open => Some(self.chore("open", Work::Open)),
            Work::Agent(_) | Work::Gate { .. } | Work::PreCommit { .. }
                if snapshot.changes_code() && !commands.is_empty() && is_due =>
            {
                Some(self.chore("setup", Work::Setup { commands: commands.clone() }))
            }
            _ => None,
        }
    }
}
