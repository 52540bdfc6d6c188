//! What every decision is made from.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::chart::Chart;
use super::snapshot::{Live, Marker, Outside, Snapshot};
use super::{Flow, Status};
use crate::format::job::{Assignment, Entry, Job, Mark, Work, role};
use crate::format::settings::Pace;
use crate::format::state::{Stage, State, Waiting};
use crate::format::turn::Basis;
use crate::gates::Requirements;

/// A snapshot, the time and the outside world, with the requirements and basis derived from the snapshot.
pub struct DecisionContext<'a> {
    pub snapshot: &'a Snapshot,
    pub outside: &'a Outside,
    pub now: Timestamp,
    pub requirements: Requirements<'a>,
    pub basis: Basis,
}

impl<'a> DecisionContext<'a> {
    pub fn new(snapshot: &'a Snapshot, outside: &'a Outside, now: Timestamp) -> Self {
        let mut ctx = Self {
            snapshot,
            outside,
            now,
            requirements: Requirements::of(snapshot),
            basis: snapshot.basis(),
        };
        let findings = ctx.findings();
        ctx.requirements.held.extend(findings);
        ctx
    }

    pub fn flow(&self) -> &'a dyn Flow {
        self.snapshot.flow()
    }

    pub fn is_lean(&self) -> bool {
        self.requirements.settings.pace == Pace::Lean
    }

    pub fn chart(&self) -> &'static Chart {
        self.flow().chart(self.requirements.settings.pace)
    }

    pub fn has_role(&self, name: &str) -> bool {
        self.requirements.roles.iter().any(|role| role == name)
    }

    pub fn is_busy(&self) -> bool {
        self.snapshot.live.iter().any(Live::has_processes)
    }

    pub fn has(&self, marker: Marker) -> bool {
        self.snapshot.markers.contains_key(&marker)
    }

    /// Whether a person has changed the spec, the plan or the settings since the latest turn.
    pub fn was_edited(&self) -> bool {
        // The files are read a moment before the turn is given its time.
        const READING: SignedDuration = SignedDuration::from_secs(1);
        let (snapshot, then, now) = (self.snapshot, &self.snapshot.loop_state.basis, &self.basis);
        // Another release may derive different settings from the same files, so require that a file was saved.
        let saved_at = snapshot.config_changed_at.max(snapshot.spec.changed_at);
        let was_saved = snapshot.loop_state.basis_at.duration_since(saved_at) < READING;
        then.spec != now.spec || then.plan != now.plan || (then.settings != now.settings && was_saved)
    }

    /// The jobs of the turns that have no result yet, oldest first.
    pub fn live_jobs(&self) -> impl DoubleEndedIterator<Item = &'a Job> + use<'a> {
        self.snapshot.live.iter().map(|live| &live.request.job)
    }

    /// The default assignment for `role`. If no runner is available, `admit` refuses the job later.
    pub fn assignment(&self, role: &str) -> Assignment {
        let settings = &self.requirements.settings;
        let cast = settings.cast(role, &self.outside.installed).unwrap_or_default();
        let outputs = super::commit::outputs_for_hooks(role, settings);
        Assignment { outputs, ..Assignment::new(cast, settings.timeouts.role(role)) }
    }

    /// The names of the runners that the loop's roles call.
    pub fn runners(&self) -> BTreeSet<String> {
        let players = self.requirements.settings.players(self.snapshot.workflow(), &self.outside.installed);
        players.into_iter().map(|(_, cast)| cast.runner).collect()
    }

    /// A job of the engine's own, which leaves the stage as it is.
    pub fn chore(&self, role: &str, work: Work) -> Job {
        Job::new(role, Mark { iteration: self.snapshot.loop_state.iteration, ..Mark::default() }, work)
    }

    pub fn record(&self, entry: Entry) -> Job {
        self.chore(role::PERSON, Work::Record { entry })
    }

    /// The wait for a person to approve finished work.
    pub fn approval(&self) -> Status {
        let hint = format!(
            "look at `superloop diff {0}`, then run `superloop approve {0}` or `superloop reject {0} \"why\"`",
            self.snapshot.id
        );
        Status::new(State::Waiting(Waiting::Approval), hint).at(Stage::Approval)
    }

    /// The spec's title, or the loop's id.
    pub fn title(&self) -> &str {
        self.snapshot.spec.content.title.as_deref().unwrap_or(&self.snapshot.id)
    }
}
