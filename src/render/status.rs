//! The document of `superloop status --json`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::receipt::Receipt;
use crate::engine::spend::Spend;
use crate::engine::{DecisionContext, Status};
use crate::format::VERSION;
use crate::format::github::{Issue, PullRequest};
use crate::format::plan::Plan;
use crate::format::problem::Problem;
use crate::format::settings::{Workflow, WorkspaceMode};
use crate::format::state::Stage;
use crate::format::tree::branch_of;
use crate::format::turn::Ending;
use crate::query::inspect::{LoopView, Query};
use crate::query::merge_queue::{self, Mergeability};
use crate::store::plan_edit::plan_edits;
use crate::world::World;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Overview {
    pub version: u32,
    pub daemon: DaemonStatus,
    pub loops: Vec<LoopStatus>,
    /// The keys that scripts for the bash tool read.
    #[serde(flatten)]
    pub legacy: serde_json::Map<String, serde_json::Value>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DaemonStatus {
    pub running: bool,
    pub pid: Option<u32>,
    #[schemars(with = "Option<String>")]
    pub started_at: Option<Timestamp>,
    pub slots: usize,
    /// Those of the files that all loops share.
    pub problems: Vec<Problem>,
    /// What went wrong in the latest poll of GitHub.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub github: Vec<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct LoopStatus {
    pub id: String,
    pub workflow: Workflow,
    pub state: &'static str,
    pub reason: Option<String>,
    /// What it is doing, or what would move it.
    pub hint: String,
    pub needs_person: bool,
    pub stage: Stage,
    pub iteration: u32,
    pub tasks: TaskCount,
    pub branch: Option<String>,
    /// The folder in which its agents work, while there is one.
    pub workspace: Option<PathBuf>,
    /// Null if unknown.
    pub cost_usd: Option<f64>,
    pub spend: Spend,
    /// Changes that lower the bar, and wait for `superloop accept`.
    pub held: Vec<String>,
    pub problems: Vec<Problem>,
    /// What lint found in the spec, until work has begun. It blocks nothing.
    pub advice: Vec<Problem>,
    pub title: String,
    pub spec: PathBuf,
    #[schemars(with = "Option<String>")]
    pub began_at: Option<Timestamp>,
    /// When a turn last began or ended.
    #[schemars(with = "Option<String>")]
    pub updated_at: Option<Timestamp>,
    /// The folders of the turns that have no result yet.
    pub live: Vec<String>,
    /// The workflow's own account.
    pub detail: serde_json::Value,
    /// For a complete loop with a change on its branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge: Option<MergeStatus>,
    /// The issue that the loop came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issue: Option<Issue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullRequest>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct MergeStatus {
    #[serde(flatten)]
    pub mergeability: Mergeability,
    /// The receipt, in a line.
    pub why: String,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct TaskCount {
    pub open: usize,
    pub done: usize,
}

impl Overview {
    pub fn of(query: &Query<'_>, views: &[LoopView]) -> Self {
        let (world, daemon) = (query.world, query.daemon.as_ref());
        Self {
            version: VERSION,
            daemon: DaemonStatus {
                running: daemon.is_some(),
                pid: daemon.map(|daemon| daemon.pid),
                started_at: daemon.map(|daemon| daemon.at),
                slots: world.store.machine(world.now()).value.slots,
                problems: query.problems.clone(),
                github: query.github_problems(),
            },
            loops: statuses(query, views),
            legacy: crate::compat::status_keys(views),
        }
    }
}

impl LoopView {
    pub fn status(&self, query: &Query<'_>) -> LoopStatus {
        let ctx = self.decision_context();
        // Show errors in the shared settings files on every loop, although loops keep using the last valid settings.
        let shared =
            query.problems.iter().filter(|problem| problem.is_error() && !self.problems.contains(problem));
        let problems = self.problems.iter().chain(shared).cloned().collect();
        LoopStatus::of(&ctx, &self.status, problems, &plan_in_progress(&ctx, query.world))
    }
}

impl LoopStatus {
    pub fn of(ctx: &DecisionContext<'_>, status: &Status, problems: Vec<Problem>, plan: &Plan) -> Self {
        let snapshot = ctx.snapshot;
        let loop_state = &snapshot.loop_state;
        let will_branch = snapshot.changes_code() && snapshot.settings.workspace == WorkspaceMode::Worktree;
        Self {
            id: snapshot.id.clone(),
            workflow: snapshot.workflow(),
            state: status.state.name(),
            reason: status.state.reason(),
            hint: status.hint.clone(),
            needs_person: status.state.needs_person(),
            stage: status.stage.unwrap_or(if loop_state.handover.is_under_way() {
                Stage::Merge
            } else {
                loop_state.stage
            }),
            iteration: snapshot.iteration(),
            tasks: TaskCount { open: plan.open_tasks().count(), done: plan.done_count() },
            branch: match &snapshot.git_state {
                Some(git_state) => git_state.workspace.branch().map(str::to_owned),
                None => will_branch.then(|| branch_of(&snapshot.id)),
            },
            workspace: match &snapshot.git_state {
                Some(git_state) if snapshot.workspace_open => Some(git_state.workspace.path.clone()),
                _ => None,
            },
            cost_usd: loop_state.spend.cost_usd,
            spend: loop_state.spend,
            held: ctx.requirements.held.iter().map(ToString::to_string).collect(),
            problems,
            advice: snapshot.spec.advice().cloned().collect(),
            title: ctx.title().to_owned(),
            spec: snapshot.spec.path.clone(),
            began_at: snapshot.began_at(),
            updated_at: snapshot.updated_at(),
            live: snapshot.live.iter().map(|live| live.request.folder()).collect(),
            detail: ctx.flow().detail(ctx),
            merge: None,
            issue: snapshot.issue().cloned(),
            pull_request: snapshot.pull_request(),
        }
    }
}

/// The issue and the pull request, as one line.
pub fn links(issue: Option<&Issue>, pull_request: Option<&PullRequest>) -> Option<String> {
    let issue = issue.map(|issue| format!("issue {}", issue.url));
    let parts: Vec<_> =
        issue.into_iter().chain(pull_request.map(|it| format!("pull request {it}"))).collect();
    (!parts.is_empty()).then(|| crate::format::text::one_line(&parts.join(", ")))
}

/// The plan with the ticks that running agents have made on their desks so far.
pub fn plan_in_progress(ctx: &DecisionContext<'_>, world: &World) -> std::sync::Arc<Plan> {
    let snapshot = ctx.snapshot;
    let mut files = None;
    for request in snapshot.live.iter().map(|live| &live.request) {
        let (Some(assignment), Some(launch)) =
            (request.job.assignment().filter(|it| it.plan.is_some()), &request.launch)
        else {
            continue;
        };
        let Ok(given) = world.store.folder(&snapshot.id).given(&request.folder()) else { continue };
        // Read the desk as if the turn were stopped now, which applies only its ticks.
        for edit in plan_edits(&world.store.collect_desk(&launch.desk), &given, assignment, &Ending::Stopped)
        {
            edit.apply(files.get_or_insert_with(|| snapshot.plan.files.clone()));
        }
    }
    files.map_or_else(|| snapshot.plan.clone(), |files| Plan::new(&snapshot.folder, files).into())
}

/// The status of each loop, with what merging it after the others would come to.
pub fn statuses(query: &Query<'_>, views: &[LoopView]) -> Vec<LoopStatus> {
    let queue = merge_queue::of(views, &*query.world.git).into_iter();
    let mut queue: BTreeMap<_, _> = queue.map(|(view, it)| (&view.snapshot.id, it)).collect();
    let status = |view: &LoopView| {
        let merge = queue.remove(&view.snapshot.id).map(|mergeability| {
            let receipt = Receipt::read(query.world, &view.decision_context());
            MergeStatus { mergeability, why: receipt.map(|receipt| receipt.gist()).unwrap_or_default() }
        });
        LoopStatus { merge, ..view.status(query) }
    };
    views.iter().map(status).collect()
}
