//! Gets the workspace ready for a turn, and notices what a person has done to it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};

use super::Executor;
use crate::daemon::fault::Blocked;
use crate::engine::Status;
use crate::engine::snapshot::Snapshot;
use crate::format::import::Reached;
use crate::format::job::{Entry, Job, Work};
use crate::format::problem::Problem;
use crate::format::settings::WorkspaceMode;
use crate::format::state::{Stage, State, Waiting};
use crate::format::suspect;
use crate::format::text::some_of;
use crate::format::tree::{Change, Head, Oid, Presence, Workspace, WorkspaceKind, branch_of};
use crate::format::turn::GitState;
use crate::git::{Draft, Fork, Git, Join, Survey};

/// How long a survey can be reused. An edit made in that time counts as made just after the next turn began.
const FRESH: SignedDuration = SignedDuration::from_millis(250);

/// What the daemon knows of a workspace beyond the loop's turns.
#[derive(Debug, Default)]
pub struct WorkspaceCache {
    /// A new workspace, until a turn records it.
    pub(super) unrecorded: Option<GitState>,
    pub surveyed_at: Option<Timestamp>,
}

impl WorkspaceCache {
    /// Gives a snapshot the workspace that no turn has recorded yet, if that workspace still exists.
    pub fn fill_in(&mut self, snapshot: &mut Snapshot, git: &dyn Git) {
        if snapshot.git_state.is_none() {
            self.unrecorded.take_if(|git_state| !git.is_open(&git_state.workspace));
            (snapshot.git_state, snapshot.workspace_open) =
                (self.unrecorded.clone(), self.unrecorded.is_some());
        }
    }
}

/// What has to come before a job.
pub enum Preparation {
    None,
    /// The workspace has just been made, so the decision is to be taken again.
    Created,
    /// A person's changes are to be recorded first.
    Edit,
}

impl Executor<'_> {
    pub(super) fn prepare(&mut self, job: &Job) -> Result<Preparation> {
        let (snapshot, now) = (self.snapshot(), self.world.now());
        let Some(git_state) = &snapshot.git_state else {
            let needs_none = match &job.work {
                // Importing a run that reached approval needs a workspace, since its verdict is about the code.
                Work::Record { entry: Entry::Import(run) } => run.reached != Reached::Approval,
                work => matches!(work, Work::Record { .. }),
            };
            if needs_none || !self.world.host.has_repository {
                return Ok(Preparation::None);
            }
            self.check_runners()?;
            self.workspace_cache.unrecorded = Some(self.create_workspace()?);
            self.workspace_cache.surveyed_at = Some(self.world.now());
            return Ok(Preparation::Created);
        };
        let sees_code = match &job.work {
            Work::Record { entry } => matches!(entry, Entry::Verdict { .. } | Entry::Complete(_)),
            _ => true,
        };
        if sees_code && let Some(hint) = self.checkout_in_use(git_state) {
            return Err(Blocked(Status::new(State::Waiting(Waiting::Conflict), hint)).into());
        }
        let fresh = self.workspace_cache.surveyed_at.is_some_and(|at| now.duration_since(at) < FRESH);
        let is_in_use = snapshot.live.iter().any(|live| !live.request.job.has_own_checkout());
        if !sees_code || fresh || is_in_use || !snapshot.workspace_open {
            return Ok(Preparation::None);
        }
        let survey = self.world.git.survey(&git_state.workspace)?;
        if survey.tree == git_state.tree && survey.head == git_state.head {
            self.workspace_cache.surveyed_at = Some(now);
            return Ok(Preparation::None);
        }
        // A verdict is about the code as it was when the verdict was saved.
        if let (Work::Record { entry: Entry::Verdict { .. } }, Some(file)) = (&job.work, &snapshot.verdict) {
            let changes = self.world.git.changes(&git_state.tree, &survey.tree)?;
            if changes.iter().any(|change| self.changed_at(git_state, change) >= file.changed_at) {
                return Ok(Preparation::None);
            }
        }
        if let Some(branch) =
            git_state.workspace.branch().filter(|branch| survey.head.branch.as_deref() != Some(branch))
        {
            let hint = format!("run `git switch {branch}` in {}", git_state.workspace.path.display());
            return Err(Problem::error(
                &git_state.workspace.path,
                1,
                "the worktree has left the loop's branch",
                hint,
            )
            .into());
        }
        Ok(Preparation::Edit)
    }

    /// When the changed file was last changed. For a deleted file, the time of the nearest folder that exists.
    fn changed_at(&self, git_state: &GitState, change: &Change) -> Timestamp {
        let path = git_state.workspace.path.join(&change.path);
        path.ancestors()
            .find_map(|path| self.world.store.disk.stat(path).ok()?)
            .map_or(Timestamp::MAX, |stat| stat.changed_at)
    }

    fn create_workspace(&self) -> Result<GitState> {
        let (world, settings, id) = (self.world, &self.ctx.requirements.settings, self.folder.id);
        world.git.check_ready()?;
        let own = |kind| Workspace { path: world.host.worktrees_dir.join(id), kind };
        let workspace = match settings.workspace {
            _ if !self.snapshot().changes_code() => own(WorkspaceKind::Detached),
            WorkspaceMode::Worktree => own(WorkspaceKind::Worktree { branch: branch_of(id) }),
            WorkspaceMode::InPlace => {
                Workspace { path: world.store.root.clone(), kind: WorkspaceKind::InPlace }
            }
        };
        let base = settings.base.clone().map_or_else(|| world.git.main_branch(), Ok)?;
        let (mut origin, mut suspects) = (None, Vec::new());
        if workspace.is_own() {
            let start = self.starting_point(&base)?;
            // Create the folder first: a branch without one would look like that of a loop whose folder was deleted.
            self.folder.create()?;
            world.git.open(&workspace, &start, &settings.copy)?;
            origin = Some(world.git.tree_of(&start)?);
            // Find suspect files inherited from the loops in `after`, since pushing this branch would publish them.
            if let Some(tip) = world.git.resolve(&base)?.filter(|tip| *tip != start) {
                suspects = suspect::find(&world.git.growth(&tip, &start)?);
            }
        }
        let Survey { tree, head } = world.git.survey(&workspace)?;
        self.pin([&tree])?;
        let committed = world.git.tree_of(&head.commit)?;
        Ok(GitState {
            workspace,
            base,
            origin: origin.unwrap_or_else(|| tree.clone()),
            head,
            committed,
            code: tree.clone(),
            tree,
            suspects,
            former_ids: Vec::new(),
        })
    }

    /// The base, with the changes of the loops of `after` that it does not hold yet.
    pub(super) fn starting_point(&self, base: &str) -> Result<Oid> {
        let git = &self.world.git;
        let unknown = || {
            Problem::error(
                &self.snapshot().spec.path,
                1,
                format!("`base` is `{base}`, which git does not know"),
                "name a branch",
            )
        };
        let mut start = git.resolve(base)?.ok_or_else(unknown)?;
        for branch in self.unmerged_dependencies(base)? {
            let tip = git.tip(branch)?;
            let Fork { origin, join } = git.fork(branch, &tip, base, &start)?;
            if join == Join::FastForward {
                start = tip;
                continue;
            }
            let merged = git.merge_trees(&origin, &git.tree_of(&start)?, &git.tree_of(&tip)?)?;
            if !merged.conflicts.is_empty() {
                let (name, paths) = (&branch.name, some_of(&merged.conflicts, 5));
                let hint = format!(
                    "{name} conflicts in {paths} with the rest of what this loop starts from; merge it into {base} first, or take it out of `after`"
                );
                return Err(Blocked(Status::new(State::Waiting(Waiting::Conflict), hint)).into());
            }
            let parents = if join == Join::Merge { vec![start, tip] } else { vec![start] };
            let message = format!("Merge {}\n", branch.name);
            let draft =
                Draft { tree: &merged.tree, parents: &parents, message: &message, at: self.world.now() };
            start = git.signed_commit(&draft)?.commit;
        }
        Ok(start)
    }

    /// Recreates a worktree that was freed or deleted, with any work that was not yet committed.
    pub(super) fn reopen(&self, git_state: &GitState) -> Result<GitState> {
        let git = &self.world.git;
        git.open(
            &git_state.workspace,
            &self.point_of_return(git_state)?,
            &self.ctx.requirements.settings.copy,
        )?;
        let Survey { tree, head } = git.survey(&git_state.workspace)?;
        let committed = git.tree_of(&head.commit)?;
        let unfinished = head == git_state.head && self.loop_state().completion.is_none();
        let code = if unfinished { git_state.code.clone() } else { committed.clone() };
        if tree != code {
            git.restore(&git_state.workspace, &code)?;
        }
        let origin = self.origin_at(git_state, &head)?;
        Ok(GitState { origin, head, committed, tree: code.clone(), code, ..git_state.clone() })
    }

    /// The commit to recreate a worktree at if its branch is gone. A reopened, merged loop starts from the base's tip.
    fn point_of_return(&self, git_state: &GitState) -> Result<Oid> {
        let (git, snapshot) = (&self.world.git, self.snapshot());
        let Some(branch) = snapshot.branch() else { return Ok(git_state.head.commit.clone()) };
        let is_reopened =
            snapshot.loop_state.stage == Stage::Complete && snapshot.loop_state.completion.is_none();
        if is_reopened
            && let Some(base) = git.resolve(snapshot.base())?
            && !matches!(git.presence(&branch, snapshot.base())?, Presence::Absent | Presence::Partial)
        {
            return Ok(base);
        }
        git.tip(&branch)
    }

    /// What the work is measured from once HEAD is at `head`. A person may have merged the base in, or rebased.
    fn origin_at(&self, git_state: &GitState, head: &Head) -> Result<Oid> {
        let (git, base) = (&self.world.git, self.snapshot().base());
        if head.commit != git_state.head.commit
            && let Some(branch) = git_state.branch(self.folder.id)
            && let Some(onto) = git.resolve(base)?
        {
            let Fork { origin, join } = git.fork(&branch, &head.commit, base, &onto)?;
            // If the base has dropped commits, keep the recorded origin, which is needed to find them.
            if join != Join::Squash || git.is_ancestor(&head.commit, &onto)? {
                return Ok(origin);
            }
        }
        Ok(git_state.origin.clone())
    }

    /// A hint if the loop works in place and must wait, because the checkout is in a git operation or on no branch.
    pub(super) fn checkout_in_use(&self, git_state: &GitState) -> Option<String> {
        let git = &self.world.git;
        if git_state.workspace.is_own() {
            None
        } else if let Some(operation) = git.unfinished_operation() {
            Some(format!(
                "a {operation} is under way in the checkout; the loop goes on once you finish or abort it"
            ))
        } else if self.loop_state().was_on_branch && git.is_detached() {
            // A commit made there would be lost with the next `git switch`.
            Some("the checkout is on no branch; the loop goes on once you switch to one".into())
        } else {
            None
        }
    }

    /// The workspace with a person's changes taken into its code.
    pub(super) fn adopt(&self, git_state: &GitState, survey: &Survey) -> Result<(GitState, Vec<Change>)> {
        let git = &self.world.git;
        let committed = if survey.head == git_state.head {
            git_state.committed.clone()
        } else {
            git.tree_of(&survey.head.commit)?
        };
        let changes = git.changes(&git_state.tree, &survey.tree)?;
        // A file that a gate left behind counts as code once a person has committed it.
        let all = [changes.clone(), git.changes(&git_state.committed, &committed)?].concat();
        let code = self.with_changes(git_state, &survey.tree, &all)?;
        Ok((
            GitState {
                origin: self.origin_at(git_state, &survey.head)?,
                head: survey.head.clone(),
                committed,
                tree: survey.tree.clone(),
                code,
                ..git_state.clone()
            },
            changes,
        ))
    }

    /// Applies `changes` to the code. They are the difference from `git_state.tree` to `tree`.
    pub(super) fn with_changes(&self, git_state: &GitState, tree: &Oid, changes: &[Change]) -> Result<Oid> {
        match changes {
            [] => Ok(git_state.code.clone()),
            _ if git_state.code == git_state.tree => Ok(tree.clone()),
            _ => self.world.git.overlay(&git_state.code, tree, &paths_of(changes)),
        }
    }

    /// Protects trees from `git gc`. Refs are named by content, so pinning a tree again costs nothing.
    pub(super) fn pin<'t>(&self, trees: impl IntoIterator<Item = &'t Oid>) -> Result<()> {
        let pins: BTreeMap<_, _> = trees
            .into_iter()
            .map(|tree| (format!("{}/trees/{tree}", self.folder.id), tree.clone()))
            .collect();
        self.world.git.pin(&pins.into_iter().collect::<Vec<_>>())
    }

    /// Keeps a tree or commit where a person can find it, and gives the ref.
    pub(super) fn save(&self, name: &str, object: &Oid) -> Result<String> {
        let name = format!("{}/{name}", self.folder.id);
        self.world.git.pin(&[(name.clone(), object.clone())])?;
        Ok(format!("refs/superloop/{name}"))
    }

    pub(super) fn git_state(&self) -> Result<&GitState> {
        self.snapshot().git_state.as_ref().context("the loop has no workspace")
    }
}

pub(super) fn paths_of(changes: &[Change]) -> Vec<String> {
    changes.iter().map(|change| change.path.clone()).collect()
}
