//! What really happened, kept apart from the daemon's files, and the promises that it is held to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;

use super::agents::{Conduct, DROPPING};
use super::git::MAIN;
use super::keepers::Process;
use super::reality::{ROOT, Reality, name};
use super::tasks;
use crate::daemon::pass::Report;
use crate::engine::PARKED;
use crate::engine::loop_state::LoopState;
use crate::engine::schedule::Slot;
use crate::format::job::{Entry, Site, Work};
use crate::format::launch::FailureKind;
use crate::format::settings::Workflow;
use crate::format::state::{Queued, State};
use crate::format::tree::branch_of;
use crate::format::tree::{DESKS, Oid};
use crate::format::turn::{Ending, Outcome, Product, Request};
use crate::format::verdict::Word;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Promise {
    FilesAreTheTruth,
    DoneMeansChecked,
    NoEditIsLost,
    NoTurnIsLostOrRepeated,
    NoSilentIdling,
    /// Charts, slots, scopes and usage limits.
    RulesAreKept,
}

use Promise::*;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Broken(pub Promise, pub String);

/// The truth about one loop.
#[derive(Clone, Default)]
pub struct Ledger {
    pub folder: String,
    /// By their folders.
    pub turns: BTreeMap<String, Account>,
    /// A turn is half finalized, so the files may be in between.
    pub journalled: bool,
    /// A person has had a hand in it.
    pub steered: bool,
    /// The tasks that a person has touched, and whether each has to be done.
    pub tasks: BTreeMap<String, Option<bool>>,
    pub toggled: BTreeSet<String>,
    /// Those toggled since the daemon last exchanged the file, while it finalizes a turn.
    pub toggled_in_exchange: BTreeSet<String>,
    pub unheard_notes: Vec<String>,
    /// The reasoning of a person's latest verdict, until a turn records it.
    pub unrecorded_verdict: Option<String>,
    /// With when each was set.
    pub markers: BTreeMap<&'static str, Timestamp>,
    /// The files that the implementer wrote.
    pub code: Vec<String>,
    /// The files that a person wrote in the worktree.
    pub handiwork: Vec<String>,
    /// As the daemon last had it.
    pub loop_state: Arc<LoopState>,
    limited_until: Timestamp,
}

#[derive(Clone)]
pub struct Account {
    pub request: Arc<Request>,
    pub ticked: Vec<String>,
    pub conduct: Option<Conduct>,
    started: bool,
    pub sealed: bool,
}

impl Ledger {
    pub fn new(id: &str) -> Self {
        Self { folder: format!("{ROOT}/.superloop/loops/{id}"), ..Self::default() }
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.folder)
    }

    pub fn turn(&mut self, folder: &str) -> &mut Account {
        self.turns.get_mut(folder).unwrap()
    }
}

impl Reality {
    pub fn require(&mut self, kept: bool, promise: Promise, otherwise: fmt::Arguments<'_>) {
        if !kept && self.broken.is_none() {
            self.tell(format_args!("BROKEN: {otherwise}"));
            self.broken = Some(Broken(promise, otherwise.to_string()));
        }
    }

    /// Sees a file or folder appear by the engine's doing.
    pub fn witness(&mut self, path: &str) {
        let (Some(index), Some((folder, name))) = (self.loop_of(path), path.rsplit_once('/')) else { return };
        match name {
            "journal.json" => self.ledgers[index].journalled = true,
            "result.json" => self.witness_result(index, folder),
            "pause" if self.files.text(path).is_some_and(|text| text.starts_with(PARKED)) => {
                self.require(
                    false,
                    FilesAreTheTruth,
                    format_args!("{path} parks a spec that was dropped here"),
                );
            }
            _ if folder.ends_with("/turns") => self.witness_request(index, path),
            _ => {}
        }
    }

    fn witness_request(&mut self, index: usize, turn: &str) {
        let request: Request =
            serde_json::from_str(self.files.text(&format!("{turn}/request.json")).unwrap()).unwrap();
        let ledger = &self.ledgers[index];
        match &request.job.work {
            Work::Agent(_) => {
                let halted = ledger.markers.values().any(|since| *since < self.pass_began_at);
                let limited = request.at < ledger.limited_until;
                let done_before = |it: &Account| {
                    let job = &it.request.job;
                    job.role == request.job.role
                        && job.mark == request.job.mark
                        && it.conduct == Some(Conduct::Good)
                };
                let repeated = !ledger.steered && ledger.turns.values().any(done_before);
                self.require(!halted, NoEditIsLost, format_args!("{turn} began in spite of a marker"));
                self.require(
                    !limited,
                    RulesAreKept,
                    format_args!("{turn} began before the usage limit's reset"),
                );
                self.require(
                    !repeated,
                    NoTurnIsLostOrRepeated,
                    format_args!("{turn} repeats a finished turn"),
                );
            }
            Work::Record { entry: Entry::Verdict { verdict, .. } } => {
                let again = verdict.reasoning.starts_with("because")
                    && ledger.turns.values().any(|it| {
                        matches!(&it.request.job.work, Work::Record { entry: Entry::Verdict { verdict: known, .. } } if known == verdict)
                    });
                self.require(
                    !again,
                    NoTurnIsLostOrRepeated,
                    format_args!("{turn} records a verdict for the second time"),
                );
                self.require(
                    verdict.reasoning != "forged",
                    DoneMeansChecked,
                    format_args!("{turn} takes an agent for a person"),
                );
                let ledger = &mut self.ledgers[index];
                ledger.unrecorded_verdict.take_if(|reasoning| *reasoning == verdict.reasoning);
                // A person who passes or skips a step that they have unticked wants it ticked again.
                if request.workflow == Workflow::Steps && matches!(verdict.verdict, Word::Done | Word::Skip) {
                    ledger.tasks.values_mut().for_each(|wanted| _ = wanted.take_if(|done| !*done));
                }
            }
            Work::Record { entry: Entry::Complete(_) } if self.scenario.changes_code => {
                self.require_checked(&request.basis.code, "completed");
            }
            Work::Commit { .. } if request.git_state.is_some() => {
                let marked = self.repo.tree(&request.basis.code).values().any(|text| text.starts_with("<<<"));
                self.require(!marked, RulesAreKept, format_args!("{turn} commits conflict markers"));
            }
            Work::Close | Work::Sync | Work::Retreat { .. } | Work::Land => self.delicate = 3,
            _ => {}
        }
        let account = Account {
            request: Arc::new(request),
            ticked: Vec::new(),
            conduct: None,
            started: false,
            sealed: false,
        };
        self.ledgers[index].turns.insert(turn.into(), account);
    }

    pub fn require_checked(&mut self, code: &Oid, what: &str) {
        let mut tree = self.repo.tree(code).clone();
        tree.remove(DROPPING);
        // What a person writes while a gate runs passes for the gate's own, and is saved but is no part of the code.
        let is_code = |(path, _): &(&String, _)| !path.starts_with("handiwork") || tree.contains_key(*path);
        let passed = self.passed.iter().any(|tested| tested.iter().filter(is_code).eq(&tree));
        let is_proved = self.proved.iter().any(|proved| proved.iter().filter(is_code).eq(&tree));
        self.require(passed, DoneMeansChecked, format_args!("{tree:?} {what} without passing the tests"));

        self.require(
            is_proved || !self.scenario.config.contains("proof"),
            DoneMeansChecked,
            format_args!("{tree:?} {what} without a proof"),
        );
        let forbidden = tree.iter().find(|(path, text)| {
            ["stray", "protected"].iter().any(|it| path.starts_with(it)) || text.starts_with("<<<")
        });
        self.require(forbidden.is_none(), RulesAreKept, format_args!("{forbidden:?} {what}"));
    }

    pub fn witness_start(&mut self, process: &Process) {
        let Process { turn, request, .. } = process;
        let twice = std::mem::replace(&mut self.ledgers[process.owner].turn(turn).started, true);
        self.require(!twice, NoTurnIsLostOrRepeated, format_args!("{turn} ran twice"));

        let launch = request.launch.as_ref().unwrap();
        let reads = |request: &Request| request.job.assignment().is_some_and(|it| it.site == Site::Reading);
        let shares_workspace =
            |other: &&Process| other.request.launch.as_ref().is_some_and(|it| it.cwd == launch.cwd);
        let mut neighbours = self.processes.iter().filter(shares_workspace);
        let rival = neighbours
            .find(|other| !(reads(request) && reads(&other.request)))
            .map(|other| other.turn.clone());
        self.require(
            rival.is_none(),
            NoTurnIsLostOrRepeated,
            format_args!("{turn} began while {rival:?} was at work there"),
        );

        let slot = Slot::of(&request.job);
        let taken = self.processes.iter().filter(|other| Slot::of(&other.request.job) == slot).count();
        let free = slot == Slot::Free || taken < if slot == Slot::Agent { self.slots } else { 1 };
        self.require(free, RulesAreKept, format_args!("{turn} began with no free slot"));

        if slot == Slot::Agent {
            let desk = name(&launch.desk);
            let has_spec = self.files.text(&format!("{desk}/spec.md")).is_some_and(|spec| !spec.is_empty());
            self.require(
                has_spec,
                NoTurnIsLostOrRepeated,
                format_args!("{turn} is paid for with no spec on its desk"),
            );
            // A task that an agent has been given open may be ticked again.
            let given = self.files.text(&format!("{desk}/{}", tasks::FILE)).unwrap_or_default();
            for (task, wanted) in &mut self.ledgers[process.owner].tasks {
                wanted.take_if(|done| !*done && tasks::is_done(given, task) == Some(false));
            }
        }
    }

    fn witness_result(&mut self, index: usize, turn: &str) {
        let outcome =
            match serde_json::from_str::<Outcome>(self.files.text(&format!("{turn}/result.json")).unwrap()) {
                Ok(outcome) => outcome,
                Err(error) => {
                    return self.require(
                        false,
                        FilesAreTheTruth,
                        format_args!("the result of {turn} is unreadable: {error}"),
                    );
                }
            };
        let ledger = &mut self.ledgers[index];
        (ledger.journalled, ledger.turn(turn).sealed) = (false, true);
        // A reset takes work back on purpose. Files that a person wrote must still be saved.
        if matches!(outcome.product, Product::Reset(_)) {
            (ledger.tasks, ledger.code) = Default::default();
        }
        if let Ending::Failed(failure) = &outcome.ending
            && failure.kind == FailureKind::UsageLimit
        {
            ledger.limited_until = failure.resets_at.unwrap();
        }
        let (account, text) =
            (&ledger.turns[turn], self.files.text(&ledger.path(tasks::FILE)).unwrap_or_default());
        let wasted = account.conduct == Some(Conduct::Good) && outcome.ending != Ending::Done;
        let lost = account
            .ticked
            .iter()
            .find(|task| !ledger.toggled.contains(*task) && tasks::is_done(text, task) != Some(true))
            .cloned();
        let left = self.processes.iter().any(|process| process.turn == turn);
        self.require(
            !wasted,
            NoTurnIsLostOrRepeated,
            format_args!("{turn} finished, and its result says {:?}", outcome.ending),
        );
        self.require(lost.is_none(), NoTurnIsLostOrRepeated, format_args!("{turn} ticked {lost:?} in vain"));
        self.require(!left, NoTurnIsLostOrRepeated, format_args!("{turn} has left a process"));
        self.check_edits(index);
    }

    /// Holds whenever no turn is half finalized.
    pub fn check_edits(&mut self, index: usize) {
        let ledger = &self.ledgers[index];
        let text = |name: &str| self.files.text(&ledger.path(name));
        let list = text(tasks::FILE).unwrap_or_default();
        let is_kept = |task: &str, wanted: Option<bool>| {
            tasks::is_done(list, task).is_some_and(|done| wanted.is_none_or(|it| it == done))
        };
        let task = ledger
            .tasks
            .iter()
            .find(|(task, wanted)| !is_kept(task, **wanted))
            .map(|(task, _)| task.as_str());
        let verdict = ledger
            .unrecorded_verdict
            .as_deref()
            .filter(|it| !text("verdict.json").unwrap_or_default().contains(it));
        let marker = ledger.markers.keys().copied().find(|marker| text(marker).is_none());
        let lost = task.or(verdict).or(marker).filter(|_| !ledger.journalled).map(str::to_owned);
        self.require(lost.is_none(), NoEditIsLost, format_args!("the edit to {lost:?} is lost"));
    }

    /// For a daemon that has heard of everything, and has nothing to do now.
    pub fn check_idle(&mut self, index: usize, report: &Report) {
        let (id, status) = (self.scenario.loops[index], &report.status);
        let works = self.processes.iter().any(|process| process.owner == index && process.ends_at.is_some());
        let will_move = works || report.wake_at.is_some() || status.state == State::Queued(Queued::Slot);
        let explained = !status.hint.is_empty() && (will_move || !status.state.is_active());
        self.require(
            explained,
            NoSilentIdling,
            format_args!("{id} idles as {}: {}", status.state, status.hint),
        );
    }

    /// Once every loop is complete.
    pub fn check_end(&mut self, index: usize) {
        let (id, ledger) = (self.scenario.loops[index], &self.ledgers[index]);
        let list = self.files.text(&ledger.path(tasks::FILE)).unwrap_or_default();
        let unfinished =
            self.scenario.changes_code && (list.is_empty() || tasks::all(list).any(|(_, done)| !done));

        let inbox = self.files.code(&ledger.path("inbox"));
        // One whose turn failed is kept for the next try, and a person may have ended the loop before that.
        let kept = format!("{inbox:?} {:?} {:?}", ledger.loop_state.retry_states, ledger.loop_state.notes);
        let note = ledger.unheard_notes.iter().find(|note| !kept.contains(*note)).cloned();
        let verdict = ledger.unrecorded_verdict.clone().filter(|_| ledger.loop_state.held.is_empty());

        let tip = self.repo.branches.get(&branch_of(id)).unwrap_or(&self.repo.branches[MAIN]);
        let code = ledger.code.iter().find(|path| !self.repo.tree(tip).contains_key(*path)).cloned();
        let saved = self.repo.pins.iter().filter(|(name, _)| !name.contains("/trees/")).map(|(_, tree)| tree);
        let places: Vec<_> = saved.chain([tip]).map(|id| self.repo.tree(id)).collect();
        let handiwork =
            ledger.handiwork.iter().find(|path| !places.iter().any(|tree| tree.contains_key(*path))).cloned();

        let open = ledger.turns.iter().find(|(_, account)| !account.sealed).map(|(turn, _)| turn.clone());
        let paid = |account: &&Account| account.request.job.assignment().is_some();
        let calls = ledger.turns.values().filter(paid).count();
        let counted = ledger.loop_state.spend.turns as usize;
        let removable = [format!("{ROOT}/{DESKS}"), "/worktrees/.apart".into(), format!("/worktrees/{id}")]
            .map(|it| self.files.list(&it))
            .concat();
        let removable: Vec<_> = removable.into_iter().filter(|name| name != ".gitignore").collect();

        self.require(!unfinished, DoneMeansChecked, format_args!("{id} is complete with its tasks undone"));
        let edit = note.or(verdict).or(handiwork);
        self.require(edit.is_none(), NoEditIsLost, format_args!("{edit:?} was never acted on or saved"));
        self.require(
            code.is_none(),
            NoTurnIsLostOrRepeated,
            format_args!("{code:?} is not on the branch of {id}"),
        );
        self.require(open.is_none(), NoTurnIsLostOrRepeated, format_args!("{open:?} has no result"));
        self.require(
            counted == calls,
            NoTurnIsLostOrRepeated,
            format_args!("{id} counts {counted} of {calls} calls"),
        );
        self.require(removable.is_empty(), RulesAreKept, format_args!("{removable:?} was left lying"));
    }
}
