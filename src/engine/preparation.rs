//! What the workspace needs before a job can run there.

use super::DecisionContext;
use super::snapshot::Marker;
use crate::format::job::{Entry, Job, Site, Work};
use crate::gates;

impl DecisionContext<'_> {
    /// The job that has to run before `job`, if any.
    pub(super) fn preparation(&self, job: &Job) -> Option<Job> {
        let (snapshot, commands) = (self.snapshot, &self.requirements.settings.setup);
        snapshot.git_state.as_ref().filter(|git_state| git_state.workspace.is_own())?;
        let is_due = snapshot.loop_state.set_up != *commands || self.has(Marker::Setup);
        match job.work {
            Work::Record { entry: Entry::Complete(_) } => self.tick(),
            Work::Record { .. } | Work::Close | Work::Propose { .. } => None,
            _ if !snapshot.workspace_open => Some(self.chore("open", Work::Open)),
            Work::Agent(_) | Work::Gate { .. } | Work::PreCommit { .. }
                if snapshot.changes_code() && !commands.is_empty() && is_due =>
            {
                Some(self.chore("setup", Work::Setup { commands: commands.clone() }))
            }
            _ if snapshot.loop_state.leftovers.need_sweep && self.is_misled_by_leftovers(job) => {
                Some(self.chore("sweep", Work::Sweep))
            }
            Work::Agent(_) | Work::Gate { .. } | Work::PreCommit { .. } | Work::Commit { .. } => self.tick(),
            _ => None,
        }
    }

    /// Comes before gates and reviews, so that what they pass is what is merged.
    fn tick(&self) -> Option<Job> {
        let (snapshot, path) = (self.snapshot, self.requirements.settings.tasks_file.clone()?);
        let now = (snapshot.plan.tasks_digest.clone(), snapshot.git_state.as_ref()?.code.clone());
        let is_due = snapshot.loop_state.completion.is_none() && snapshot.loop_state.ticked != Some(now);
        (is_due && snapshot.workspace_open && snapshot.changes_code())
            .then(|| self.chore("tick", Work::Tick { path }))
    }

    /// Tests must not pass thanks to a file left by their last run, and the agent that fixes them must see them fail.
    fn is_misled_by_leftovers(&self, job: &Job) -> bool {
        let mut results = self.snapshot.loop_state.gates.iter();
        let has_failed = results.any(|(gate, result)| gates::row(*gate).runs_commands() && !result.report.ok);
        match &job.work {
            Work::Gate { commands, gate, .. } => !commands.is_empty() && !gate.has_own_checkout(),
            Work::Agent(assignment) => assignment.site == Site::Writing && has_failed && !self.is_busy(),
            _ => false,
        }
    }
}
