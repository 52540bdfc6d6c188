//! Restricts a turn's changes in the workspace to those that its role may make.

use anyhow::Result;

use super::Executor;
use super::git_state::paths_of;
use crate::format::event::Event;
use crate::format::globs::Globs;
use crate::format::job::{Site, Work};
use crate::format::term::Term;
use crate::format::tree::{Change, ChangeKind, Oid};
use crate::format::turn::{GitState, Outcome, Request, Turn, Violation};
use crate::git::Survey;
use crate::store;

/// The most paths that a violation lists.
const PATHS_NAMED: usize = 200;

impl Executor<'_> {
    /// Works out what of the turn's changes stays, and saves the rest.
    pub(super) fn enforce_scope(
        &self,
        request: &Request,
        git_state: &GitState,
        survey: &Survey,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let git = &self.world.git;
        let own = git_state.workspace.is_own();
        let moved_head = survey.head != git_state.head;
        let mut after = GitState { tree: survey.tree.clone(), ..git_state.clone() };
        if moved_head && !own && self.is_commit(&survey.head.commit)? {
            (after.head, after.committed) = (survey.head.clone(), git.tree_of(&survey.head.commit)?);
        }
        // What set-up and gates write stays in the files, and is no part of the code.
        let Some(assignment) = request.job.assignment() else {
            if matches!(request.job.work, Work::PreCommit { .. }) || self.keeps_rewrites(request, outcome) {
                outcome.changes = self.reformatted(request, git_state, survey)?;
                after.code = git.overlay(&git_state.code, &survey.tree, &paths_of(&outcome.changes))?;
            }
            if matches!(request.job.work, Work::Setup { .. }) {
                git.keep_submodule_edits(&git_state.workspace)?;
            }
            if moved_head && own {
                outcome.violation = self.judge_commits(request, git_state, survey)?;
            }
            outcome.git_state = Some(after);
            return Ok(());
        };

        let writes = assignment.site == Site::Writing;
        let protected = protected(request, own);
        let changes = git.changes(&git_state.tree, &survey.tree)?;
        let (allowed, mut forbidden): (Vec<_>, Vec<_>) =
            changes.iter().cloned().partition(|change| writes && !is_protected(&protected, change));
        if own && !forbidden.is_empty() {
            after.tree = if allowed.is_empty() {
                git_state.tree.clone()
            } else {
                git.overlay(&survey.tree, &git_state.tree, &paths_of(&forbidden))?
            };
        }
        // Rewriting files that gates left behind is no violation: any role that runs the tests does that.
        let droppings = if forbidden.is_empty() {
            Vec::new()
        } else {
            paths_of(&git.changes(&git_state.code, &git_state.tree)?)
        };
        let is_dropping = |change: &Change| droppings.contains(&change.path);
        forbidden.retain(|change| !is_dropping(change));
        let kept = if own { allowed } else { [allowed, forbidden.clone()].concat() };
        after.code = self.with_changes(git_state, &after.tree, &kept)?;

        // The implementer may commit: its commits are folded into the daemon's.
        let left_branch = survey.head.branch != git_state.head.branch;
        let (mut paths, mut files) = (paths_of(&forbidden), survey.tree.clone());
        // The branch cannot carry a change inside a submodule, whichever role made it.
        if let Some(edits) = git.submodule_edits(&git_state.workspace, &survey.tree)? {
            paths.extend(edits.paths);
            files = edits.tree;
        }
        if !paths.is_empty() || left_branch || (moved_head && !writes) {
            let saved_as = self.save(&request.folder(), &files)?;
            paths.truncate(PATHS_NAMED);
            let is_short = (1..=20).contains(&paths.len());
            let quoted = if is_short { shlex::try_join(paths.iter().map(String::as_str)).ok() } else { None };
            let restore = format!("git restore --source={saved_as} -- {}", quoted.as_deref().unwrap_or("."));
            outcome.violation = Some(Violation { paths, moved_head, undone: own, saved_as, restore });
        }
        (outcome.git_state, outcome.changes) = (Some(after), kept);
        Ok(())
    }

    /// A commit made while commands ran stays on the branch, and is recorded next as a hand edit. It is undone if
    /// it could be a way round `protect`, or if the gate's last run had one too and so every run might.
    fn judge_commits(
        &self,
        request: &Request,
        git_state: &GitState,
        survey: &Survey,
    ) -> Result<Option<Violation>> {
        let (git, commit) = (&self.world.git, &survey.head.commit);
        let is_commit = self.is_commit(commit)?;
        let saved_as = self
            .save(&head_name(&request.folder()), if is_commit { commit } else { &git_state.head.commit })?;
        let mut paths = Vec::new();
        if is_commit {
            let (tree, protected) = (git.tree_of(commit)?, protected(request, true));
            let committed = paths_of(&git.changes(&git_state.committed, &tree)?);
            let mut changes = git.changes(&git_state.code, &survey.tree)?;
            changes.retain(|change| is_protected(&protected, change) && committed.contains(&change.path));
            paths = paths_of(&changes).into_iter().take(PATHS_NAMED).collect();
        }
        let last_run = match &request.job.work {
            Work::Gate { gate, .. } => self.loop_state().gates.get(gate),
            _ => None,
        };
        let repeats = match last_run {
            Some(run) => {
                git.resolve(&format!("refs/superloop/{}/{}", self.folder.id, head_name(&run.turn)))?.is_some()
            }
            None => false,
        };
        if is_commit && survey.head.branch == git_state.head.branch && paths.is_empty() && !repeats {
            return Ok(None);
        }
        let worktree = git_state.workspace.path.to_string_lossy();
        let restore = shlex::try_join(["git", "-C", &worktree, "reset", &saved_as])?;
        Ok(Some(Violation { paths, moved_head: true, undone: true, saved_as, restore }))
    }

    /// False for what HEAD names after `git checkout --orphan`, or after an agent has written to it.
    pub(super) fn is_commit(&self, commit: &Oid) -> Result<bool> {
        Ok(*commit != Oid::default() && self.world.git.is_whole(commit)?)
    }

    /// The files of the code that a pre-commit command or a hook rewrote, but for protected ones and a person's own work.
    fn reformatted(&self, request: &Request, git_state: &GitState, survey: &Survey) -> Result<Vec<Change>> {
        let (git, own) = (&self.world.git, git_state.workspace.is_own());
        let mut foreign = git.changes(&git_state.code, &git_state.tree)?;
        if !own {
            let (uncommitted, touched) =
                (git.changes(&git_state.committed, &git_state.code)?, &self.loop_state().touched);
            foreign.extend(uncommitted.into_iter().filter(|change| !touched.contains_key(&change.path)));
        }
        let (foreign, protected) = (paths_of(&foreign), protected(request, own));
        let mut changes = git.changes(&git_state.tree, &survey.tree)?;
        changes.retain(|Change { path, kind }| {
            *kind != ChangeKind::Added && !foreign.contains(path) && !protected.matches(path)
        });
        Ok(changes)
    }

    /// Makes a worktree what the outcome says that it is. `survey` is of a moment ago; a replay has none.
    pub(super) fn restore_workspace(
        &mut self,
        Turn { request, outcome }: &Turn,
        survey: Option<Survey>,
    ) -> Result<()> {
        let git = &self.world.git;
        let (Some(git_state), Some(left)) = (&outcome.git_state, &outcome.tree_after) else { return Ok(()) };
        let ran_there = request.launch.is_some();
        let rewrites = *left != git_state.tree && (ran_there || request.job.work.rewrites_files());
        if !git_state.workspace.is_own() || !(ran_there || rewrites) || !git.is_open(&git_state.workspace) {
            return Ok(());
        }
        let now = survey.map_or_else(|| git.survey(&git_state.workspace), Ok)?;
        if rewrites {
            // While the daemon was down, a person may have changed other files, or these.
            let wanted = if now.tree == *left {
                git_state.tree.clone()
            } else {
                git.overlay(&now.tree, &git_state.tree, &paths_of(&git.changes(left, &git_state.tree)?))?
            };
            if now.tree != *left {
                self.save(&format!("{}-found-{}", request.folder(), now.tree.short()), &now.tree)?;
            }
            git.restore(&git_state.workspace, &wanted)?;
        }
        if !ran_there {
            return Ok(());
        }
        let is_agent = request.job.assignment().is_some();
        if outcome.violation.is_some() || (is_agent && now.head != git_state.head) {
            self.save_commits(request, git_state, &now.head.commit)?;
            git.reset_head(&git_state.workspace, &git_state.head)?;
        }
        // If the turn has a violation, that already reports the agent's submodule edits.
        let saved = git.reset_submodules(&git_state.workspace)?;
        if !is_agent || outcome.violation.is_none() {
            self.tell_of_submodules(saved);
        }
        Ok(())
    }

    /// Gives refs to what HEAD and the branch are about to lose. Some of it may be a person's.
    fn save_commits(&mut self, request: &Request, git_state: &GitState, head: &Oid) -> Result<()> {
        let git = &self.world.git;
        let tip = git_state.workspace.branch().map(|branch| git.resolve(branch)).transpose()?.flatten();
        for commit in [head].into_iter().chain(tip.as_ref().filter(|tip| *tip != head)) {
            if !self.is_commit(commit)? || git.is_ancestor(commit, &git_state.head.commit)? {
                continue;
            }
            // A replay can find another commit than the first try did.
            let name = head_name(&request.folder());
            let taken = git.resolve(&format!("refs/superloop/{}/{name}", self.folder.id))?;
            let is_free = taken.is_none_or(|taken| taken == *commit);
            let saved_as =
                self.save(&if is_free { name } else { format!("{name}-{}", commit.short()) }, commit)?;
            self.tell_of_saved(&format!("commits made during {}", request.folder()), &saved_as);
        }
        Ok(())
    }

    /// Undoes a person's changes inside submodules before a job, so that no job runs on them.
    pub(super) fn reset_submodules(&mut self, work: &Work) -> Result<()> {
        let snapshot = self.snapshot();
        let is_idle = snapshot.workspace_open && snapshot.live.is_empty();
        if let Some(git_state) = &snapshot.git_state
            && is_idle
            && !matches!(work, Work::Record { .. })
        {
            let saved = self.world.git.reset_submodules(&git_state.workspace)?;
            self.tell_of_submodules(saved);
        }
        Ok(())
    }

    fn tell_of_submodules(&mut self, refs: Vec<String>) {
        for saved_as in refs {
            self.tell_of_saved("changes inside submodules, which the branch cannot hold,", &saved_as);
        }
    }

    fn tell_of_saved(&mut self, what: &str, saved_as: &str) {
        let event = Event::new("work_saved").with("ref", saved_as);
        self.log
            .add(self.loop_state().iteration, [event.saying(format!("{what} are kept under {saved_as}"))]);
    }
}

/// The name, among a loop's refs, of the commit that HEAD was at after `turn` moved it.
fn head_name(turn: &str) -> String {
    format!("{turn}-head")
}

/// A submodule with protected paths inside is protected too, since moving it to another commit changes its files.
fn is_protected(protected: &Globs, change: &Change) -> bool {
    protected.matches(&change.path)
        || (change.kind != ChangeKind::Added && protected.names_below(&change.path))
}

/// The paths protected when the turn began, plus a worktree's control files, which a merge would make the real ones.
fn protected(request: &Request, own: bool) -> Globs {
    let globs = request.terms.iter().filter_map(Term::protected).map(str::to_owned);
    let control: &[&str] = if own { &[store::HOME, store::MACHINE] } else { &[] };
    // The control files come last, so that no `!` pattern can exclude them.
    Globs::new(&globs.chain(control.iter().map(|path| format!("/{path}"))).collect::<Vec<_>>())
}
