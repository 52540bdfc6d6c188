//! Records a job as a turn, and starts it.

use anyhow::Result;

use super::Actor;
use super::ground::Preparation;
use crate::daemon::fault::Blocked;
use crate::engine::snapshot::Marker;
use crate::engine::{events, held};
use crate::format::VERSION;
use crate::format::job::{Entry, Job, Work};
use crate::format::turn::Request;

impl Actor<'_> {
    /// Whether `job` itself was started, and not something that has to come before it.
    pub fn start(&mut self, job: Job) -> Result<bool> {
        // Only the daemon sees every loop, so this is no part of the decision that `status` repeats.
        if matches!(job.work, Work::Record { entry: Entry::Complete(_) } | Work::Land)
            && let Some(rest) = held::by_another_loop(self.situation)
        {
            return Err(Blocked(rest).into());
        }
        match self.prepare(&job)? {
            Preparation::None => self.record(job).map(|()| true),
            Preparation::Edit => self.record(self.situation.record(Entry::Edit)).map(|()| false),
            Preparation::Laid => Ok(false),
        }
    }

    fn record(&mut self, job: Job) -> Result<()> {
        let (situation, snapshot) = (self.situation, self.snapshot());
        self.reset_submodules(&job.work)?;
        let number = self.history.last + 1;
        let takes_notes = job.takes_notes();
        let mut request = Request {
            version: VERSION,
            id: format!("{}-{number:04}-{:012x}", snapshot.id, fastrand::u64(..1 << 48)),
            number,
            at: situation.now,
            workflow: snapshot.workflow(),
            job,
            basis: situation.basis.clone(),
            tree_before: snapshot.ground.as_ref().map(|ground| ground.tree.clone()),
            ground: snapshot.ground.clone(),
            terms: situation.bar.terms(),
            notes: if takes_notes { snapshot.notes().cloned().collect() } else { Vec::new() },
            launch: None,
        };
        request.launch = self.launch(&request)?;
        self.enter(&request)?;
        if request.launch.is_some() {
            self.note_surroundings(&request)?;
            self.spawn(&request)?;
        }
        if request.job.assignment().is_some() && situation.has(Marker::Start) {
            self.folder.remove_marker(Marker::Start)?;
        }
        Ok(())
    }

    /// Makes the turn's desk and its folder.
    fn enter(&mut self, request: &Request) -> Result<()> {
        let (situation, briefed) = (self.situation, self.lay_desk(request)?);
        self.folder.record_turn(request, briefed.as_ref().map(|(prompt, given)| (prompt.as_str(), given)))?;
        self.footing.laid = None;
        self.history.recorded(self.folder, request.clone())?;
        self.log.add(request.job.mark.iteration, events::started(request, situation.snapshot));
        self.log.add(request.job.mark.iteration, situation.flow().opening_events(&request.job, situation));
        Ok(())
    }
}
