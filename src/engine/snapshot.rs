//! Everything that a decision may know: one loop's files, and a little of the world around it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use strum::{IntoStaticStr, VariantArray};

use super::loop_state::LoopState;
use super::seen::Seen;
use super::spend::Limits;
use super::{Flow, Flows};
use crate::format::digest::Digest;
use crate::format::github::{Issue, Link, PullRequest, PullState};
use crate::format::horizons;
use crate::format::import::OldRun;
use crate::format::job::VerdictStamp;
use crate::format::launch::Exit;
use crate::format::machine::Machine;
use crate::format::mapping::Mapping;
use crate::format::plan::Plan;
use crate::format::problem::Problem;
use crate::format::settings::{OnComplete, Settings, Workflow, WorkspaceMode};
use crate::format::spec::{self, Spec};
use crate::format::state::State;
use crate::format::term::Term;
use crate::format::text;
use crate::format::tree::{LoopBranch, Oid, Presence};
use crate::format::turn::{Basis, GitState, Note, Request};
use crate::format::verdict::Verdict;

#[derive(Debug, Clone)]
pub struct Snapshot {
    pub id: String,
    /// The loop's folder, as messages name it.
    pub folder: PathBuf,
    pub spec: SpecFile,
    pub settings: Arc<Settings>,
    pub settings_digest: Digest,
    /// When `config.json`, or a lone debate's own settings, last changed.
    pub config_changed_at: Timestamp,
    /// The loop's index in `loops[]`.
    pub entry: Option<usize>,
    /// The status of each horizon that the loop belongs to, by id.
    pub horizons: BTreeMap<String, horizons::Status>,
    pub mapping: MappingFile,
    /// Of the sealed tests, if there are any.
    pub sealed: Option<Digest>,
    pub plan: Arc<Plan>,
    pub verdict: Option<VerdictFile>,
    /// The watched files that are named `verdict.json`. A person can give a verdict in these too.
    pub verdict_copies: Vec<VerdictFile>,
    /// The inbox, oldest first. A note that is still empty is here too.
    pub inbox: Vec<Note>,
    pub markers: Markers,
    /// Files below the loop's folder that its workflow asked to see.
    pub watched: BTreeMap<String, Vec<u8>>,
    /// The paths that a construct loop's draft names, and that the checkout lacks.
    pub absent_paths: BTreeSet<String>,
    pub loop_state: Arc<LoopState>,
    pub flows: Arc<dyn Flows>,
    /// Turns that have no result yet, oldest first.
    pub live: Vec<Live>,
    pub git_state: Option<GitState>,
    /// Whether the workspace of `git_state` exists.
    pub workspace_open: bool,
    /// Whether the base holds the change of a complete loop.
    pub presence: Option<Presence>,
    pub base_tip: Option<Oid>,
    /// The issue and the pull request, as GitHub last had them. They are shown, and decide nothing.
    pub link: Link,
    pub seen: Seen,
    pub problems: Vec<Problem>,
}

impl Snapshot {
    /// The snapshot of a loop with no files and no turns.
    pub fn new(id: &str, flows: Arc<dyn Flows>) -> Self {
        Self {
            id: id.to_owned(),
            flows,
            folder: Default::default(),
            sealed: None,
            spec: Default::default(),
            settings: Default::default(),
            settings_digest: Default::default(),
            config_changed_at: Default::default(),
            entry: Default::default(),
            horizons: Default::default(),
            mapping: Default::default(),
            plan: Default::default(),
            verdict: Default::default(),
            verdict_copies: Default::default(),
            inbox: Default::default(),
            markers: Default::default(),
            watched: Default::default(),
            absent_paths: BTreeSet::new(),
            loop_state: Default::default(),
            live: Default::default(),
            git_state: Default::default(),
            workspace_open: Default::default(),
            presence: Default::default(),
            base_tip: None,
            link: Link::default(),
            seen: Default::default(),
            problems: Default::default(),
        }
    }

    pub fn flow(&self) -> &dyn Flow {
        self.flows.get(self.workflow())
    }

    pub fn basis(&self) -> Basis {
        Basis {
            code: self.git_state.as_ref().map(|git_state| git_state.code.clone()).unwrap_or_default(),
            spec: self.spec.digest.clone(),
            tasks: self.plan.tasks_digest.clone(),
            plan: self.plan.digest.clone(),
            settings: self.settings_digest.clone(),
        }
    }

    /// Whether any turn has been recorded, live or ended.
    pub fn has_begun(&self) -> bool {
        self.loop_state.taken > 0 || !self.live.is_empty()
    }

    pub fn began_at(&self) -> Option<Timestamp> {
        self.loop_state.began_at.or(self.live.first().map(|live| live.request.at))
    }

    /// When a turn last began or ended.
    pub fn updated_at(&self) -> Option<Timestamp> {
        self.loop_state.last_at.max(self.live.last().map(|live| live.request.at))
    }

    pub fn iteration(&self) -> u32 {
        self.loop_state.iteration.max(self.live.last().map_or(0, |live| live.request.job.mark.iteration))
    }

    pub fn changes_code(&self) -> bool {
        self.workflow().changes_code()
    }

    /// Whether the code differs from what the loop began on. True for an imported loop, whose start is unknown.
    pub fn has_changes(&self) -> bool {
        self.loop_state.imported.is_some()
            || self.git_state.as_ref().is_none_or(|git_state| git_state.code != git_state.origin)
    }

    /// Whether the base's history holds the loop's change, which may have been reverted since.
    pub fn is_merged(&self) -> bool {
        matches!(self.presence, Some(Presence::Merged(_) | Presence::Reverted(_)))
    }

    /// Once a person has asked for a pull request, later work goes there too.
    pub fn on_complete(&self) -> OnComplete {
        if self.loop_state.proposal.was_asked_for { OnComplete::Pr } else { self.settings.git.on_complete }
    }

    pub fn issue(&self) -> Option<&Issue> {
        self.link.issue.as_ref().map(|linked| &linked.issue)
    }

    pub fn pull_request(&self) -> Option<PullRequest> {
        self.loop_state.proposal.pull_request(&self.link)
    }

    /// Whether all of the loop's work was merged on GitHub. The local base may not have it yet.
    pub fn is_merged_remotely(&self) -> bool {
        let pushed = self.loop_state.proposal.pushed.as_ref().map(|pushed| &pushed.commit);
        self.pull_request().is_some_and(|it| it.state == PullState::Merged)
            && self.loop_state.completion.is_some()
            && pushed == self.git_state.as_ref().map(|git_state| &git_state.head.commit)
    }

    pub fn branch(&self) -> Option<LoopBranch> {
        self.git_state.as_ref()?.branch(&self.id)
    }

    /// Whether `remove` or `rename` has taken the spec, and is yet to take the folder.
    pub fn is_being_moved(&self) -> bool {
        self.spec.saved.is_none()
            && self.markers.get(&Marker::Pause).is_some_and(|it| it.text.starts_with(super::BUSY))
    }

    /// The branch that the work is meant for: `base`, or else the main branch at the time the loop began.
    pub fn base(&self) -> &str {
        let recorded = || self.git_state.as_ref().map_or("", |git_state| &git_state.base);
        self.settings.base.as_deref().unwrap_or_else(recorded)
    }

    /// Whether the loop works in the checkout, or will.
    pub fn is_in_place(&self) -> bool {
        let asks = self.changes_code() && self.settings.workspace == WorkspaceMode::InPlace;
        self.git_state.as_ref().map_or(asks, |git_state| !git_state.workspace.is_own())
    }

    pub fn is_valid(&self) -> bool {
        !self.problems.iter().any(Problem::is_error)
    }

    /// Whether this is not a loop yet: it has no turns, and its spec is blank, or missing and not in `loops[]`.
    pub fn is_unborn(&self) -> bool {
        (self.spec.blank || (self.spec.saved.is_none() && self.entry.is_none())) && !self.has_begun()
    }

    /// A run of the bash tool that no turn has recorded yet.
    pub fn unimported(&self) -> Option<&OldRun> {
        if self.loop_state.taken == 0 { self.loop_state.imported.as_ref() } else { None }
    }

    /// The loop's workflow. The first turn with a stage fixes it; until then the settings decide.
    pub fn workflow(&self) -> Workflow {
        let of_live = self.live.iter().find(|live| live.request.job.mark.stage.is_some());
        self.loop_state
            .workflow
            .or(of_live.map(|live| live.request.workflow))
            .unwrap_or(self.settings.workflow)
    }

    pub fn verdicts(&self) -> impl Iterator<Item = &VerdictFile> {
        self.verdict.iter().chain(&self.verdict_copies)
    }

    /// The notes that are not empty, and that no turn has taken.
    pub fn notes(&self) -> impl Iterator<Item = &Note> {
        let taken = |note: &Note| {
            self.live
                .iter()
                .any(|live| live.status == TurnStatus::Unstarted && live.request.notes.contains(note))
        };
        self.inbox.iter().filter(move |note| !note.text.is_empty() && !taken(note))
    }

    /// Whether a person has left a note that no finished turn has read.
    pub fn has_unread_notes(&self) -> bool {
        self.notes().next().is_some() || self.loop_state.notes.has_unread()
    }

    /// A file of the loop's folder, as messages name it.
    pub fn path(&self, name: &str) -> String {
        self.folder.join(name).display().to_string()
    }
}

#[derive(Debug, Clone, Default)]
pub struct SpecFile {
    pub path: PathBuf,
    pub content: Arc<Spec>,
    /// The digest of the body, ignoring the style of line ends.
    pub digest: Digest,
    /// The digest of the whole file; none while it is missing or blank.
    pub saved: Option<Digest>,
    pub blank: bool,
    /// What lint found. Under `lint: strict` they are errors, and among the snapshot's problems too.
    pub findings: Vec<Problem>,
    pub changed_at: Timestamp,
}

impl SpecFile {
    pub fn new(path: &Path, source: &str) -> Self {
        let (content, blank) = (spec::parse(path, source), text::trim(source).is_empty());
        Self {
            path: path.to_owned(),
            digest: Digest::of(text::trim(&content.body).replace("\r\n", "\n")),
            saved: (!blank).then(|| Digest::of(source)),
            blank,
            content: Arc::new(content),
            ..Self::default()
        }
    }

    /// The findings that block nothing.
    pub fn advice(&self) -> impl Iterator<Item = &Problem> {
        self.findings.iter().filter(|finding| !finding.is_error())
    }
}

/// The validation gate's mapping file.
#[derive(Debug, Clone, Default)]
pub struct MappingFile {
    pub checks: Vec<Mapping>,
    /// Why the file cannot be used. Any fault fails the gate.
    pub faults: Vec<String>,
    pub changed_at: Timestamp,
}

#[derive(Debug, Clone)]
pub struct VerdictFile {
    pub verdict: Verdict,
    pub stamp: VerdictStamp,
    pub changed_at: Timestamp,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, strum::EnumString, VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Marker {
    Pause,
    Cancel,
    Start,
    Accept,
    Merge,
    Sync,
    /// Open a pull request, or push to it.
    Pr,
    /// Act on the feedback to the pull request.
    FollowUp,
    Restart,
    Rewind,
    /// Run `setup` again before the next turn that needs it.
    Setup,
}

impl Marker {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

pub type Markers = BTreeMap<Marker, MarkerFile>;

#[derive(Debug, Clone, Default)]
pub struct MarkerFile {
    pub text: String,
    pub changed_at: Timestamp,
}

#[derive(Debug, Clone)]
pub struct Live {
    pub request: Arc<Request>,
    pub started_at: Option<Timestamp>,
    pub status: TurnStatus,
}

#[derive(Debug, Clone, PartialEq)]
pub enum TurnStatus {
    /// Recorded, and no keeper has taken it.
    Unstarted,
    Running,
    /// The keeper died without recording an exit.
    Orphaned,
    /// Ready to be finalized. A turn that the daemon runs itself has no `Exit`.
    Ended(Option<Arc<Exit>>),
    /// Half finalized.
    Journalled,
}

impl Live {
    pub fn has_processes(&self) -> bool {
        matches!(self.status, TurnStatus::Unstarted | TurnStatus::Running | TurnStatus::Orphaned)
    }
}

/// What one loop may know of the others, and of the machine.
#[derive(Debug, Clone)]
pub struct Outside {
    pub machine: Arc<Machine>,
    pub peers: Arc<BTreeMap<String, Peer>>,
    pub limits: Arc<Limits>,
    /// The built-in runners that are on PATH.
    pub installed: Arc<[String]>,
    pub zone: TimeZone,
    pub has_repository: bool,
    /// A person started this run and is watching, so nothing waits for them to finish typing.
    pub attended: bool,
    /// The daemon is shutting down.
    pub closing: bool,
}

impl Default for Outside {
    fn default() -> Self {
        Self {
            machine: Arc::default(),
            peers: Arc::default(),
            limits: Arc::default(),
            installed: Arc::default(),
            zone: TimeZone::UTC,
            has_repository: true,
            attended: false,
            closing: false,
        }
    }
}

impl Outside {
    pub fn day(&self, now: Timestamp) -> String {
        now.to_zoned_datetime(self.zone.clone()).date().to_string()
    }

    /// A moment as a person would say it.
    pub fn clock(&self, at: Timestamp) -> String {
        at.to_zoned_datetime(self.zone.clone()).strftime("%a %-d %b %H:%M:%S %Z").to_string()
    }
}

/// What one loop may know of another.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Peer {
    pub after: Vec<String>,
    pub complete: bool,
    pub branch: Option<String>,
    /// The loop's branch, once the loop has completed.
    pub work: Option<LoopBranch>,
    /// A file in the loop's folder that is put on the desks of the loops that run `after` it.
    pub handed_on: Option<String>,
    pub held_in_config: Vec<Term>,
}

impl Peer {
    pub fn of(snapshot: &Snapshot, state: &State) -> Self {
        Self {
            after: snapshot.settings.after.clone(),
            complete: state.is_complete(),
            branch: snapshot.branch().map(|branch| branch.name),
            work: snapshot.loop_state.completion.as_ref().and(snapshot.branch()),
            handed_on: snapshot.flow().handed_on().map(str::to_owned),
            held_in_config: super::held::in_config(snapshot),
        }
    }
}
