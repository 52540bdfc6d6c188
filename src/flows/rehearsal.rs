//! Plays a loop through [`decide`] with no process, disk or sleep.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::AllFlows;
use crate::engine::briefing::Briefing;
use crate::engine::snapshot::{
    Live, Marker, MarkerFile, Outside, Snapshot, SpecFile, TurnStatus, VerdictFile,
};
use crate::engine::{Action, Decision, DecisionContext, Publication, Status, decide};
use crate::format::config::Config;
use crate::format::digest::Digest;
use crate::format::job::{Entry, Job, Judging, VerdictStamp, Work};
use crate::format::judging::VerdictSources;
use crate::format::launch::{Failure, FailureKind};
use crate::format::plan::Plan;
use crate::format::state::{State, Waiting};
use crate::format::tasks;
use crate::format::tree::{Change, ChangeKind, Head, Oid, Workspace, WorkspaceKind};
use crate::format::turn::{
    Delivery, Ending, GateReport, GitState, Note, Outcome, Product, Request, Turn, Violation,
};
use crate::format::verdict::{Issue, Verdict, Word};
use crate::format::{VERSION, settings};

pub const COMPLETE: State = State::Complete { unverified: false, no_changes: false };
pub const APPROVAL: State = State::Waiting(Waiting::Approval);
pub const PHASE: &str = "tasks/PHASE_1.MD";
const CONFIG: &str = r#"{
    "runners": {"main": {"command": ["agent"]}, "spare": {"command": ["agent"], "fallback": "main"}},
    "defaults": {"runner": "main", "tests": {"commands": ["make test"]}}
}"#;

/// A CONTINUE with one open issue.
pub fn advice(words: &str) -> Verdict {
    Verdict { open_issues: vec![Issue::plain(words)], ..Verdict::new(Word::Continue) }
}

/// A script in which every agent finds its login gone.
pub fn logged_out(job: &Job, reply: &mut Reply) {
    if job.assignment().is_some() {
        reply.fail(FailureKind::Login, None);
    }
}

pub struct Rehearsal {
    pub snapshot: Snapshot,
    pub outside: Outside,
    pub now: Timestamp,
    pub turns: Vec<Turn>,
    /// What each agent was told, with its job.
    pub briefings: Vec<(Job, Briefing)>,
    /// Files that the workflow published, by their paths.
    pub published: BTreeMap<String, String>,
}

/// A job's scripted result. By default the job finishes, changes nothing, and passes if it is a gate.
pub struct Reply {
    pub ending: Ending,
    /// A name for the code as the turn leaves it.
    pub code: Option<String>,
    /// The text of [`PHASE`] as the turn leaves it.
    pub tasks: String,
    /// The verdict in this delivery goes through the job's judging, as a real agent's does.
    pub delivery: Delivery,
    pub gate_ok: bool,
    pub violation: Option<Violation>,
    /// Overrides the turn's product, to script the daemon's own git operations.
    pub product: Option<Product>,
}

impl Reply {
    pub fn tick_all(&mut self) {
        self.tasks = self.tasks.replace("[ ]", "[x]");
    }

    pub fn say(&mut self, word: Word) {
        self.delivery.verdict = Some(Verdict::new(word));
    }

    pub fn fail(&mut self, kind: FailureKind, resets_at: Option<Timestamp>) {
        self.ending = Ending::Failed(Failure { kind, message: format!("{kind:?}"), resets_at });
    }
}

impl Rehearsal {
    /// A loop `a` in a worktree, with one test command and these settings in its front matter.
    pub fn new(front_matter: &str) -> Self {
        let workspace = Workspace {
            path: "/worktree".into(),
            kind: WorkspaceKind::Worktree { branch: "superloop/a".into() },
        };
        let tree = || Oid("base".into());
        let git_state = GitState {
            former_ids: Vec::new(),
            workspace,
            base: "main".into(),
            origin: tree(),
            head: Head::default(),
            committed: tree(),
            tree: tree(),
            code: tree(),
            suspects: Vec::new(),
        };
        let snapshot = Snapshot {
            folder: "loops/a".into(),
            git_state: Some(git_state),
            workspace_open: true,
            ..Snapshot::new("a", Arc::new(AllFlows::default()))
        };
        let now = "2030-01-04T12:00:00Z".parse().unwrap();
        let mut rehearsal = Self {
            snapshot,
            outside: Outside::default(),
            now,
            turns: Vec::new(),
            briefings: Vec::new(),
            published: BTreeMap::new(),
        };
        rehearsal.spec("Do it.").settings(front_matter).set_plan(BTreeMap::new());
        rehearsal
    }

    pub fn settings(&mut self, front_matter: &str) -> &mut Self {
        let (config, _) = Config::parse(Path::new("config.json"), CONFIG.as_bytes()).unwrap();
        let (settings, _) =
            settings::resolve(&config, "a", Path::new("a.md"), Some((front_matter, 2))).unwrap();
        (self.snapshot.settings_digest, self.snapshot.settings) =
            (Digest::of_value(&settings), Arc::new(settings));
        self.snapshot.config_changed_at = self.now;
        self
    }

    pub fn spec(&mut self, body: &str) -> &mut Self {
        self.snapshot.spec = SpecFile { changed_at: self.now, ..SpecFile::new(Path::new("a.md"), body) };
        self
    }

    pub fn tasks(&mut self, text: &str) -> &mut Self {
        let mut files = self.snapshot.plan.files.clone();
        files.insert(PHASE.into(), text.into());
        self.set_plan(files)
    }

    fn set_plan(&mut self, files: BTreeMap<String, String>) -> &mut Self {
        self.snapshot.plan = Arc::new(Plan::new(&self.snapshot.folder, files));
        self
    }

    pub fn note(&mut self, text: &str) -> &mut Self {
        self.snapshot.inbox.push(Note { name: format!("{}.md", self.now), text: text.into() });
        self
    }

    pub fn mark(&mut self, marker: Marker, text: &str) -> &mut Self {
        self.snapshot.markers.insert(marker, MarkerFile { text: text.into(), changed_at: self.now });
        self
    }

    /// A person saves `verdict.json`.
    pub fn person_says(&mut self, verdict: Verdict) -> &mut Self {
        let digest = Digest::of_value(&(&verdict, self.now));
        let stamp = VerdictStamp { digest, modified_at: self.now, by: None, copy: None };
        self.snapshot.verdict = Some(VerdictFile { verdict, stamp, changed_at: self.now });
        self
    }

    pub fn says(&mut self, word: Word) -> &mut Self {
        self.person_says(Verdict::new(word))
    }

    /// Saves a file below the loop's folder, as a publication or a person does.
    pub fn save(&mut self, path: &str, text: &str) -> &mut Self {
        self.snapshot.watched.insert(path.into(), text.into());
        self
    }

    pub fn pass_seconds(&mut self, seconds: i64) -> &mut Self {
        self.now += SignedDuration::from_secs(seconds);
        self
    }

    pub fn decision_context(&self) -> DecisionContext<'_> {
        DecisionContext::new(&self.snapshot, &self.outside, self.now)
    }

    pub fn detail(&self) -> serde_json::Value {
        self.snapshot.flow().detail(&self.decision_context())
    }

    pub fn decide(&self) -> Decision {
        decide(&self.decision_context())
    }

    /// Plays until the loop has nothing to run. Concurrent jobs all begin before the first ends.
    pub fn play(&mut self, script: impl FnMut(&Job, &mut Reply)) -> Status {
        self.play_until(|_| false, script)
    }

    /// Like [`Self::play`], but returns once a job that matches `stops` has begun, and leaves that job running.
    pub fn play_until(
        &mut self,
        stops: impl Fn(&Job) -> bool,
        mut script: impl FnMut(&Job, &mut Reply),
    ) -> Status {
        for _ in 0..2000 {
            let decision = self.decide();
            match decision.action {
                Action::Start(jobs) => {
                    self.begin(&jobs[0]);
                    if stops(&jobs[0]) {
                        return self.decide().status;
                    }
                }
                Action::Nothing if self.snapshot.live.is_empty() => return decision.status,
                Action::Nothing => self.end(self.snapshot.live[0].request.number, &mut script),
                Action::Finalize(number) => self.end(number, &mut script),
                Action::Stop(numbers) => self.end(numbers[0], &mut |_, reply| reply.ending = Ending::Stopped),
                Action::Consume(marker) => drop(self.snapshot.markers.remove(&marker)),
                other => panic!("{other:?} after {}", self.played()),
            }
        }
        panic!("the loop never rests: {}", self.played())
    }

    /// The role of every turn so far, such as `planner implementer tests`.
    pub fn played(&self) -> String {
        self.turns.iter().map(|turn| turn.job().role.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// The whole prompt of a role's latest turn, without what has to be looked up.
    pub fn prompt(&self, role: &str) -> String {
        let (_, briefing) = self.briefings.iter().rev().find(|(job, _)| job.role == role).unwrap();
        render(briefing)
    }

    fn begin(&mut self, job: &Job) {
        let (ctx, number) =
            (self.decision_context(), (self.turns.len() + self.snapshot.live.len()) as u32 + 1);
        let takes_notes = job.takes_notes();
        let request = Request {
            version: VERSION,
            id: format!("a-{number}"),
            number,
            at: self.now,
            workflow: self.snapshot.workflow(),
            job: job.clone(),
            basis: ctx.basis.clone(),
            git_state: self.snapshot.git_state.clone(),
            tree_before: None,
            terms: ctx.requirements.terms(),
            notes: if takes_notes { self.snapshot.notes().cloned().collect() } else { Vec::new() },
            launch: None,
        };
        if let Some(assignment) = job.assignment() {
            let briefing =
                Briefing::of(job, &ctx).fact("notes", &request.notes).fact("site", assignment.site);
            self.briefings.push((job.clone(), briefing));
            self.snapshot.markers.remove(&Marker::Start);
        }
        self.snapshot.inbox.retain(|note| !request.notes.contains(note));
        let has_processes = matches!(
            job.work,
            Work::Agent(_) | Work::Gate { .. } | Work::Setup { .. } | Work::UsageCheck { .. }
        );
        self.pass_seconds(1);
        let status = if has_processes { TurnStatus::Running } else { TurnStatus::Ended(None) };
        self.snapshot.live.push(Live { request: Arc::new(request), started_at: Some(self.now), status });
    }

    fn end(&mut self, number: u32, script: &mut dyn FnMut(&Job, &mut Reply)) {
        let request =
            (*self.snapshot.live.iter().find(|live| live.request.number == number).unwrap().request).clone();
        let tasks = self.snapshot.plan.files.get(PHASE).cloned().unwrap_or_default();
        let mut reply = Reply {
            ending: Ending::Done,
            code: None,
            tasks,
            delivery: Delivery::default(),
            gate_ok: true,
            violation: None,
            product: None,
        };
        script(&request.job, &mut reply);
        if !reply.tasks.is_empty() {
            self.tasks(&reply.tasks);
        }
        let turn = self.outcome(request, reply);
        for publication in self.decision_context().flow().publications(&turn, &self.decision_context()) {
            self.publish(publication, &turn);
        }
        match (turn.entry(), &turn.job().work) {
            (Some(Entry::Release { .. }), _) => drop(self.snapshot.markers.remove(&Marker::Start)),
            (Some(Entry::Merge | Entry::AbortMerge), _) => drop(self.snapshot.markers.remove(&Marker::Merge)),
            (Some(Entry::Verdict { verdict, .. }), _) if verdict.verdict == Word::Abort => {
                _ = self.mark(Marker::Cancel, "")
            }
            (_, Work::Open | Work::Close) => self.snapshot.workspace_open = turn.job().work == Work::Open,
            _ => {}
        }
        self.snapshot.live.retain(|live| live.request.number != number);
        let mut flows = AllFlows::of(&self.snapshot).clone();
        Arc::make_mut(&mut self.snapshot.loop_state).absorb(&turn, &mut flows);
        self.snapshot.flows = Arc::new(stored(&flows));
        self.snapshot.loop_state = stored(&self.snapshot.loop_state);
        self.snapshot.git_state.clone_from(&self.snapshot.loop_state.git_state);
        self.turns.push(turn);
        self.pass_seconds(1);
    }

    fn outcome(&self, request: Request, mut reply: Reply) -> Turn {
        let (mut git_state, mut held) =
            (self.snapshot.git_state.clone(), self.decision_context().requirements.held);
        let changed =
            reply.code.map(Oid).zip(git_state.as_mut()).filter(|(code, git_state)| *code != git_state.code);
        let changes = changed.map(|(code, git_state)| {
            (git_state.tree, git_state.code) = (code.clone(), code);
            Change { path: "src/a".into(), kind: ChangeKind::Modified }
        });
        let product = match (&request.job.work, &mut git_state) {
            (Work::Agent(assignment), _) => {
                let overruled = self
                    .snapshot
                    .loop_state
                    .recorded
                    .as_ref()
                    .is_some_and(|(number, _)| *number > request.number);
                let judging = if reply.ending == Ending::Done && !overruled {
                    assignment.judging.as_ref()
                } else {
                    None
                };
                reply.delivery.verdict =
                    judging.map(|judging| judged(judging, reply.delivery.verdict.as_ref()));
                Product::Agent(reply.delivery)
            }
            (Work::Gate { .. }, _) if reply.ending == Ending::Done => {
                let summary = if reply.gate_ok { "passed" } else { "failed" };
                Product::Gate(GateReport {
                    ok: reply.gate_ok,
                    summary: summary.into(),
                    detail: format!("the gate {summary}"),
                    ..GateReport::default()
                })
            }
            (Work::Commit { message: Some(_) }, Some(git_state)) => {
                git_state.committed = git_state.code.clone();
                Product::Commit { commit: git_state.code.clone() }
            }
            (Work::Sync, _) => Product::Synced { base: None, conflicts: Vec::new(), remote: None },
            (Work::CheckConflicts, _) => Product::Unresolved { paths: Vec::new() },
            (Work::Land, _) => Product::Landed { commit: Oid("landed".into()) },
            (Work::Record { entry: Entry::Accept { terms } }, _) => {
                held.retain(|term| !terms.contains(term));
                Product::Nothing
            }
            _ => Product::Nothing,
        };
        let (plan, mut basis) = (&self.snapshot.plan, request.basis.clone());
        (basis.tasks, basis.plan) = (plan.tasks_digest.clone(), plan.digest.clone());
        basis.code = git_state.as_ref().map(|git_state| git_state.code.clone()).unwrap_or_default();
        let outcome = Outcome {
            version: VERSION,
            order: self.turns.len() as u32 + 1,
            at: self.now,
            day: self.outside.day(self.now),
            awake_ms: 1000,
            ending: reply.ending,
            basis,
            git_state,
            tree_after: None,
            changes: changes.into_iter().collect(),
            violation: reply.violation,
            held,
            held_in_config: Vec::new(),
            warnings: Vec::new(),
            product: reply.product.unwrap_or(product),
        };
        Turn { request: stored(&request), outcome: stored(&outcome) }
    }

    fn publish(&mut self, publication: Publication, turn: &Turn) {
        match publication {
            Publication::File { path, text } => {
                self.save(&path, &text).published.insert(path, text);
            }
            Publication::Verdict { path } => {
                self.published.insert(path, serde_json::json!(turn.verdict()).to_string());
            }
            Publication::Spec { id, text } => drop(self.published.insert(format!("specs/{id}.md"), text)),
            Publication::Tick { file, key } => {
                let mut files = self.snapshot.plan.files.clone();
                if let Some(task) =
                    self.snapshot.plan.open_tasks().find(|task| task.depth == 0 && task.key() == key)
                {
                    files.insert(file.clone(), tasks::set(&files[&file], task, tasks::State::Done));
                }
                self.set_plan(files);
            }
        }
    }
}

/// Round-trips `value` through JSON, as saving and loading it would.
fn stored<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_slice(&serde_json::to_vec(value).unwrap()).unwrap()
}

fn judged(judging: &Judging, given: Option<&Verdict>) -> Verdict {
    let file = serde_json::to_vec(given.expect("the script gave a judging role no verdict")).unwrap();
    judging.read(&VerdictSources { file: Some(&file), message: "", report: "", prompt: "" }).unwrap()
}

fn render(briefing: &Briefing) -> String {
    let papers: Vec<_> = briefing.papers.iter().map(|(name, _)| name).collect();
    let mut facts = briefing
        .clone()
        .fact("desk", "/desk")
        .fact("papers", papers)
        .fact("checks_message", false)
        .fact("is_quoted", false)
        .facts;
    briefing.lookups.iter().for_each(|(name, _)| facts[*name] = "".into());
    let roles: Vec<_> = briefing
        .roles
        .iter()
        .filter_map(|role| crate::prompt::built_in_role(role))
        .map(str::to_owned)
        .collect();
    crate::prompt::whole(&roles, briefing.contract, &facts).unwrap()
}
