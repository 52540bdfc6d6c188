//! Records a job as a turn, and starts it.

use anyhow::Result;

use super::Executor;
use super::git_state::Preparation;
use crate::daemon::fault::Blocked;
use crate::engine::snapshot::Marker;
use crate::engine::{events, held, reset};
use crate::format::VERSION;
use crate::format::job::{Entry, Job, Work};
use crate::format::turn::Request;

impl Executor<'_> {
    /// Whether `job` itself was started, and not something that has to come before it.
    pub fn start(&mut self, job: Job) -> Result<bool> {
        // Checked here, not in `decide`: `status` runs that too, and only the daemon sees every loop.
        if matches!(job.work, Work::Record { entry: Entry::Complete(_) } | Work::Land)
            && let Some(status) = held::by_another_loop(self.ctx)
        {
            return Err(Blocked(status).into());
        }
        if let Work::Reset { to } = job.work
            && let Some(refusal) = self.against_reset(to)
        {
            return self.record(reset::decline(reset::marker_of(to), refusal, self.ctx)).map(|()| false);
        }
        match self.prepare(&job)? {
            Preparation::None => match self.record(job) {
                // The job's prompt or desk needs a tree that git has lost. Recording an edit replaces that tree.
                Err(error)
                    if self.world.git.may_be_due_to_gc(&error) && self.without_lost_trees()?.is_some() =>
                {
                    self.record(self.ctx.record(Entry::Edit)).map(|()| false)
                }
                recorded => recorded.map(|()| true),
            },
            Preparation::Edit => self.record(self.ctx.record(Entry::Edit)).map(|()| false),
            Preparation::Created => Ok(false),
        }
    }

    fn record(&mut self, job: Job) -> Result<()> {
        let (ctx, snapshot) = (self.ctx, self.snapshot());
        self.reset_submodules(&job.work)?;
        let number = self.history.last + 1;
        let _span = tracing::info_span!("turn", name = format!("{number:04}-{}", job.role)).entered();
        let takes_notes = job.takes_notes();
        let mut request = Request {
            version: VERSION,
            id: format!("{}-{number:04}-{:012x}", snapshot.id, fastrand::u64(..1 << 48)),
            number,
            at: ctx.now,
            workflow: snapshot.workflow(),
            job,
            basis: ctx.basis.clone(),
            tree_before: snapshot.git_state.as_ref().map(|git_state| git_state.tree.clone()),
            git_state: snapshot.git_state.clone(),
            terms: ctx.requirements.terms(),
            notes: if takes_notes { snapshot.notes().cloned().collect() } else { Vec::new() },
            launch: None,
        };
        request.launch = self.launch(&request)?;
        self.enter(&request)?;
        if request.launch.is_some() {
            self.note_surroundings(&request)?;
            self.spawn(&request)?;
        }
        if request.job.assignment().is_some() && ctx.has(Marker::Start) {
            self.folder.remove_marker(Marker::Start)?;
        }
        Ok(())
    }

    /// Makes the turn's desk and its folder.
    fn enter(&mut self, request: &Request) -> Result<()> {
        let (ctx, briefed) = (self.ctx, self.prepare_desk(request)?);
        self.folder.record_turn(request, briefed.as_ref().map(|(prompt, given)| (prompt.as_str(), given)))?;
        self.workspace_cache.unrecorded = None;
        self.history.recorded(self.folder, request.clone())?;
        self.log.add(request.job.mark.iteration, events::started(request, ctx.snapshot));
        self.log.add(request.job.mark.iteration, ctx.flow().opening_events(&request.job, ctx));
        Ok(())
    }
}
