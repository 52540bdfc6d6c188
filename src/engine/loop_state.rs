//! A loop's state, as a fold over its turns. It stays small however many there are.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::commit::{self, CommitProgress};
use super::handover::Handover;
use super::handover::proposal::Proposal;
use super::leftovers::Leftovers;
use super::notes::Notes;
use super::retry_state::RetryState;
use super::spend::{Allowance, Spend};
use super::{Flows, events, keep_last};
use crate::format::digest::Digest;
use crate::format::import::OldRun;
use crate::format::job::{Completion, Entry, Gate, Site, VerdictStamp, Work};
use crate::format::settings::Workflow;
use crate::format::state::Stage;
use crate::format::suspect::Suspect;
use crate::format::term::Term;
use crate::format::tree::Oid;
use crate::format::turn::Reset;
use crate::format::turn::{Basis, Ending, GitState, Product, Turn};
use crate::format::verdict::Word;
use crate::format::warning::Warning;
use crate::gates::{self, GateResult};

const PUBLISHED_KEPT: usize = 32;
const INCIDENTS_KEPT: usize = 12;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LoopState {
    /// How many turns are folded.
    pub taken: u32,
    pub first_turn: String,
    pub began_at: Option<Timestamp>,
    pub last_at: Option<Timestamp>,
    pub workflow: Option<Workflow>,
    pub stage: Stage,
    pub iteration: u32,
    /// As the latest turn left it.
    pub basis: Basis,
    /// When the turn that set `basis` began.
    pub basis_at: Timestamp,
    pub git_state: Option<GitState>,
    /// The folder of the first agent turn that did its job, whose desk has the spec as it was then.
    pub first_work: Option<String>,
    pub first_spec: Digest,
    /// The set-up commands that the worktree has had.
    pub set_up: Vec<String>,
    /// In place: the paths that the loop changed and has not committed, each with the tree in which it found it.
    pub touched: BTreeMap<String, Oid>,
    pub leftovers: Leftovers,
    /// The tasks and the code as they were when `tasks_file` was last ticked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ticked: Option<(Digest, Oid)>,
    /// The loop's workspace has had a branch checked out.
    pub was_on_branch: bool,
    /// Suspect files in the branch's unmerged commits. The current code may no longer have them.
    pub committed_suspects: BTreeSet<Suspect>,
    pub undrafted: bool,
    pub imported: Option<OldRun>,
    pub spend: Spend,
    /// The spend of the loop's latest days, by local date.
    pub spent_by_day: BTreeMap<String, Spend>,
    pub logins: super::login::LoginEvents,
    /// A person's verdict lets the loop overrun its budget until the next verdict of an agent.
    pub on_credit: bool,
    pub allowances: BTreeMap<String, Allowance>,
    /// Runners whose usage was checked since their last call.
    pub usage_checked: BTreeMap<String, Timestamp>,
    /// By seat.
    pub retry_states: BTreeMap<String, RetryState>,
    pub notes: Notes,
    /// The digest of the notes that last released the loop, so they do so only once. Reset when a turn takes notes.
    pub releasing_notes: Digest,
    /// The folder of each seat's latest turn that did its job.
    pub latest: BTreeMap<String, String>,
    pub incidents: Vec<Incident>,
    /// The latest warnings, each with the folder of its turn.
    pub warnings: Vec<(String, Warning)>,
    pub gates: BTreeMap<Gate, GateResult>,
    pub held: Vec<Term>,
    pub held_in_config: Vec<Term>,
    /// The accepted terms, each with the number of the turn that accepted it.
    pub accepted: Vec<(u32, Term)>,
    pub published: Vec<Digest>,
    /// The latest verdict by a person, unless an agent's has been published over it, and its turn's number.
    pub recorded: Option<(u32, VerdictStamp)>,
    /// What a person last saved in each of the workflow's copies of the verdict.
    pub recorded_copies: BTreeMap<String, VerdictStamp>,
    pub completion: Option<Completion>,
    pub tasks_at_completion: Digest,
    pub commit_progress: CommitProgress,
    pub handover: Handover,
    pub proposal: Proposal,
    /// The loop's work has been merged or proposed, at any time.
    pub was_handed_over: bool,
    /// How often the loop was rewound or restarted.
    pub resets: u32,
    /// The workspace when a person last gave a verdict.
    pub reviewed: Option<GitState>,
    /// The loop was reopened after a person took its work off the base, so it does not merge by itself.
    pub merge_was_undone: bool,
}

/// Something that an agent tried and its role does not allow.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub seat: String,
    pub turn: String,
    pub what: String,
    /// The seat has had a turn since, and was told.
    pub told: bool,
}

impl LoopState {
    /// Folds a finished turn into this state and into the loop's workflow.
    pub fn absorb(&mut self, turn: &Turn, flows: &mut dyn Flows) {
        let Turn { request, outcome } = turn;
        let progressed = !outcome.changes.is_empty() || outcome.basis.tasks != request.basis.tasks;
        self.update_totals(turn);
        self.follow_git_state(turn);
        self.note_incidents(turn);
        self.warnings.extend(outcome.warnings.iter().map(|warning| (request.folder(), warning.clone())));
        keep_last(&mut self.warnings, INCIDENTS_KEPT);
        self.leftovers.absorb(turn);
        self.held.clone_from(&outcome.held);
        self.held_in_config.clone_from(&outcome.held_in_config);
        if !request.notes.is_empty() {
            self.releasing_notes = Digest::default();
        }
        if let Some(stage) = request.job.mark.stage {
            self.workflow.get_or_insert(request.workflow);
            (self.stage, self.iteration) = (stage, request.job.mark.iteration);
        }
        let seat = request.job.seat();
        let flow = flows.get_mut(self.workflow.unwrap_or(request.workflow));
        let for_flow = !commit::prepares(&request.job);
        let before = self.retry_states.remove(&seat);
        match RetryState::after(turn, before.clone(), progressed) {
            Some(retry_state) => {
                self.retry_states.insert(seat, retry_state);
                if for_flow {
                    flow.absorb_failure(turn);
                }
            }
            None => {
                let (was_complete, was_merging) = (self.completion.is_some(), self.handover.is_under_way());
                self.notes.absorb(turn, before.map(|retry_state| retry_state.remarks).unwrap_or_default());
                self.conclude(turn);
                if turn.delivery().is_some_and(|delivery| flow.ends_credit(delivery)) {
                    self.on_credit = false;
                }
                self.commit_progress.absorb(turn);
                self.handover.absorb(turn);
                self.proposal.absorb(turn);
                // The workflow is not told of the hand-over's turns.
                let is_heard =
                    !(was_complete || was_merging) || turn.entry().is_some() || turn.reset().is_some();
                let counts = for_flow && is_heard && !turn.is_refused_verdict();
                if counts {
                    flow.absorb(turn);
                }
                if counts && was_complete && turn.entry().is_some_and(|it| flow.reopens(it)) {
                    // The turn has a git state only if git found the work merged.
                    self.merge_was_undone |= self.handover.has_landed() && outcome.git_state.is_none();
                    self.was_handed_over |= outcome.git_state.is_some();
                    (self.completion, self.handover) = (None, self.handover.reopened());
                    self.stage = Stage::Complete;
                }
            }
        }
    }

    fn update_totals(&mut self, turn: &Turn) {
        let Turn { request, outcome } = turn;
        if self.taken == 0 {
            (self.first_turn, self.began_at) = (request.id.clone(), Some(request.at));
        }
        (self.taken, self.last_at) = (self.taken + 1, Some(outcome.at));
        // These records leave the basis as it is, or a pending edit would be missed and not release the loop.
        if !matches!(turn.entry(), Some(Entry::Edit | Entry::Accept { .. } | Entry::Decline { .. }))
            && !turn.is_refused_verdict()
        {
            (self.basis, self.basis_at) = (outcome.basis.clone(), request.at);
        }
        self.count_spend(turn);
    }

    fn follow_git_state(&mut self, Turn { request, outcome }: &Turn) {
        let found =
            self.git_state.as_ref().or(request.git_state.as_ref()).map(|git_state| git_state.tree.clone());
        self.git_state =
            outcome.git_state.clone().or(self.git_state.take()).or_else(|| request.git_state.clone());
        if let Some(git_state) =
            self.git_state.as_ref().filter(|git_state| git_state.code == git_state.committed)
        {
            self.committed_suspects.extend(git_state.suspects.iter().cloned());
        }
        self.was_on_branch |=
            request.git_state.as_ref().is_some_and(|git_state| git_state.head.branch.is_some());
        self.was_handed_over |= matches!(outcome.product, Product::Landed { .. } | Product::Proposed { .. });
        if matches!(outcome.product, Product::Landed { .. }) {
            self.committed_suspects.clear();
            self.merge_was_undone = false;
        }
        let in_place = self.git_state.as_ref().is_some_and(|git_state| !git_state.workspace.is_own());
        let writes = request.job.assignment().is_some_and(|assignment| assignment.site == Site::Writing);
        if in_place && (writes || matches!(request.job.work, Work::PreCommit { .. } | Work::Gate { .. })) {
            for change in &outcome.changes {
                self.touched.entry(change.path.clone()).or_insert_with(|| found.clone().unwrap_or_default());
            }
        }
    }

    fn note_incidents(&mut self, turn: &Turn) {
        let Some(delivery) = turn.delivery() else { return };
        let (seat, folder) = (turn.job().seat(), turn.request.folder());
        if turn.outcome.ending == Ending::Done {
            self.incidents
                .iter_mut()
                .filter(|incident| incident.seat == seat)
                .for_each(|incident| incident.told = true);
        }
        let violation = turn.outcome.violation.as_ref().map(events::describe_violation);
        for what in violation.into_iter().chain(delivery.dropped.iter().take(INCIDENTS_KEPT / 2).cloned()) {
            self.incidents.retain(|incident| incident.seat != seat || incident.what != what);
            self.incidents.push(Incident { seat: seat.clone(), turn: folder.clone(), what, told: false });
        }
        keep_last(&mut self.incidents, INCIDENTS_KEPT);
    }

    /// Records the results of a turn that did its job.
    fn conclude(&mut self, turn: &Turn) {
        let Turn { request, outcome } = turn;
        match (&request.job.work, &outcome.product) {
            (Work::Agent(_), Product::Agent(delivery)) => {
                if self.first_work.is_none() {
                    (self.first_work, self.first_spec) = (Some(request.folder()), request.basis.spec.clone());
                }
                self.latest.insert(request.job.seat(), request.folder());
                if let Some(digest) = &delivery.published {
                    self.recorded = None;
                    self.published.push(digest.clone());
                    keep_last(&mut self.published, PUBLISHED_KEPT);
                }
            }
            (Work::Tick { .. }, _) => {
                self.ticked =
                    outcome.git_state.as_ref().map(|it| (outcome.basis.tasks.clone(), it.code.clone()));
            }
            (Work::Setup { commands }, _) => self.set_up.clone_from(commands),
            (Work::Open | Work::Close, _) => {
                self.set_up.clear();
                // Run the tests again before a merge: they may have relied on ignored files that a new worktree lacks.
                if request.job.work == Work::Open && self.completion.is_some() {
                    self.expire_gates(|row, _| row.runs_commands());
                }
            }
            (Work::Gate { gate, key, .. }, Product::Gate(report)) => {
                let (key, mut report) = (Some(key.clone()), report.clone());
                let is_rerun = self.gates.get(gate).is_some_and(|last| last.key == key && !last.report.ok);
                if is_rerun && report.ok {
                    report.summary += ", on a second run; the first failed on the same code";
                }
                let iteration = request.job.mark.iteration;
                let result = GateResult { key, turn: request.folder(), report, iteration, is_rerun };
                self.gates.insert(*gate, result);
            }
            (Work::Commit { message }, _) => {
                let remarks = std::mem::take(&mut self.retry_states)
                    .into_values()
                    .flat_map(|retry_state| retry_state.remarks);
                self.notes.pass_on(remarks, outcome.at);
                if message.is_some() {
                    self.touched.clear();
                }
            }
            (_, Product::Reset(reset)) => self.reset(reset),
            (Work::Record { entry }, _) => self.enter(turn, entry),
            _ => {}
        }
    }

    /// Forgets what was learnt of the replaced work. What was spent, held and accepted stays.
    fn reset(&mut self, reset: &Reset) {
        (self.resets, self.iteration) = (self.resets + 1, reset.iteration);
        self.stage = if reset.iteration == 0 { Stage::Start } else { Stage::Commit };
        (self.completion, self.handover) = (None, Handover::default());
        self.gates.retain(|gate, _| gate.is_about_the_base());
        self.retry_states.clear();
        self.latest.clear();
        self.incidents.clear();
        self.set_up.clear();
        if reset.iteration == 0 {
            self.committed_suspects.clear();
            self.first_work = None;
        }
    }

    fn enter(&mut self, turn: &Turn, entry: &Entry) {
        let number = turn.request.number;
        match entry {
            Entry::Verdict { verdict, file } => {
                match &file.copy {
                    Some(path) => drop(self.recorded_copies.insert(path.clone(), file.clone())),
                    None => self.recorded = Some((number, file.clone())),
                }
                self.reviewed.clone_from(&turn.request.git_state);
                if self.completion.is_none() && self.handover.has_failed() {
                    self.handover = Handover::default();
                }
                if !turn.is_refused_verdict() {
                    self.on_credit = verdict.verdict != Word::Abort;
                    self.try_again();
                    self.look_again();
                }
            }
            Entry::Accept { terms } => self.accepted.extend(terms.iter().map(|term| (number, term.clone()))),
            Entry::Start => self.undrafted = true,
            Entry::Release { notes } => {
                self.releasing_notes = notes.clone();
                self.try_again();
                self.look_again();
            }
            Entry::Merge | Entry::Sync | Entry::Propose { .. } | Entry::FollowUp { .. } => self.try_again(),
            Entry::Complete(completion) => {
                (self.completion, self.on_credit) = (Some(completion.clone()), false);
                self.tasks_at_completion = self.basis.tasks.clone();
            }
            Entry::Import(run) => self.import(run, &self.basis.clone()),
            Entry::AbortMerge
            | Entry::Answer
            | Entry::Decline { .. }
            | Entry::Edit
            | Entry::Reopen
            | Entry::Memo => {}
        }
    }

    /// Lets failed turns and gates run again: a person may have fixed something outside the code.
    fn try_again(&mut self) {
        self.retry_states.values_mut().for_each(RetryState::release);
        self.expire_gates(|_, result| !result.report.ok);
    }

    /// While the loop waited, anything may have happened to ignored files and to branches.
    fn look_again(&mut self) {
        if self.completion.is_none() {
            self.expire_gates(|row, _| row.sees_beyond_code);
        }
    }

    /// Makes these gates run again.
    fn expire_gates(&mut self, wanted: impl Fn(&gates::Row, &GateResult) -> bool) {
        for (gate, result) in &mut self.gates {
            if wanted(gates::row(*gate), result) {
                result.key = None;
            }
        }
    }

    /// For a loop whose change the base lacks: whether a person took it off.
    pub fn merge_is_undone(&self) -> bool {
        self.merge_was_undone || self.handover.has_landed()
    }

    pub fn has_accepted(&self, term: &Term) -> bool {
        self.accepted.iter().any(|(_, accepted)| accepted == term)
    }

    pub fn has_asked(&self, seat: &str) -> bool {
        self.retry_states.get(seat).and_then(RetryState::question).is_some()
    }

    /// Whether a turn published, or has recorded, this save of `verdict.json`.
    pub fn knows(&self, stamp: &VerdictStamp, word: Word) -> bool {
        // Saving the same DONE or ABORT again is a new verdict. Other verdicts cost money, so their text must change.
        let same_save = |known: &VerdictStamp| {
            // A command puts the time in its verdict, so the same bytes again only mean that the folder was copied.
            let repeatable =
                matches!(word, Word::Done | Word::Abort) && stamp.by.is_none() && self.completion.is_none();
            if repeatable { known == stamp } else { known.digest == stamp.digest }
        };
        let recorded = match &stamp.copy {
            Some(path) => self.recorded_copies.get(path).is_some_and(|known| known.digest == stamp.digest),
            None => self.recorded.as_ref().is_some_and(|(_, known)| same_save(known)),
        };
        recorded || self.published.contains(&stamp.digest)
    }
}
