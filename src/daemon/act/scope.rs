//! Holds a turn to what its role may change in the workspace.

use anyhow::Result;

use super::Actor;
use super::ground::paths_of;
use crate::format::event::Event;
use crate::format::globs::Globs;
use crate::format::job::{Site, Work};
use crate::format::term::Term;
use crate::format::tree::{Change, ChangeKind, Oid};
use crate::format::turn::{Ground, Outcome, Request, Turn, Violation};
use crate::git::Survey;
use crate::store;

/// Past this many, a violation's paths are only counted.
const PATHS_NAMED: usize = 200;

impl Actor<'_> {
    /// Works out what of the turn's changes stays, and saves the rest.
    pub(super) fn hold_to_scope(
        &self,
        request: &Request,
        ground: &Ground,
        survey: &Survey,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let git = &self.world.git;
        let own = ground.workspace.is_own();
        let moved_head = survey.head != ground.head;
        let mut after = Ground { tree: survey.tree.clone(), ..ground.clone() };
        if moved_head && !own && self.is_commit(&survey.head.commit)? {
            (after.head, after.committed) = (survey.head.clone(), git.tree_of(&survey.head.commit)?);
        }
        // What set-up and gates write stays in the files, and is no part of the code.
        let Some(assignment) = request.job.assignment() else {
            if matches!(request.job.work, Work::PreCommit { .. }) {
                outcome.changes = self.reformatted(request, ground, survey)?;
                after.code = git.overlay(&ground.code, &survey.tree, &paths_of(&outcome.changes))?;
            }
            if matches!(request.job.work, Work::Setup { .. }) {
                git.keep_submodule_edits(&ground.workspace)?;
            }
            if moved_head && own {
                outcome.violation = self.judge_commits(request, ground, survey)?;
            }
            outcome.ground = Some(after);
            return Ok(());
        };

        let writes = assignment.site == Site::Writing;
        let protected = protected(request, own);
        let changes = git.changes(&ground.tree, &survey.tree)?;
        let (allowed, mut forbidden): (Vec<_>, Vec<_>) =
            changes.iter().cloned().partition(|change| writes && !is_protected(&protected, change));
        if own && !forbidden.is_empty() {
            after.tree = if allowed.is_empty() {
                ground.tree.clone()
            } else {
                git.overlay(&survey.tree, &ground.tree, &paths_of(&forbidden))?
            };
        }
        // A role that runs the tests rewrites what they dropped before, and has done nothing wrong by that.
        let droppings = if forbidden.is_empty() {
            Vec::new()
        } else {
            paths_of(&git.changes(&ground.code, &ground.tree)?)
        };
        let is_dropping = |change: &Change| droppings.contains(&change.path);
        forbidden.retain(|change| !is_dropping(change));
        let kept = if own { allowed } else { [allowed, forbidden.clone()].concat() };
        after.code = self.with_changes(ground, &after.tree, &kept)?;

        // The implementer's own commits are merely folded into the daemon's.
        let left_branch = survey.head.branch != ground.head.branch;
        let (mut paths, mut files) = (paths_of(&forbidden), survey.tree.clone());
        // The branch cannot carry a change inside a submodule, whichever role made it.
        if let Some(edits) = git.submodule_edits(&ground.workspace, &survey.tree)? {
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
        (outcome.ground, outcome.changes) = (Some(after), kept);
        Ok(())
    }

    /// A commit made while commands ran stays on the branch, and is recorded next as a hand edit. It is undone if
    /// it could be a way round `protect`, or if the gate's last run had one too and so every run might.
    fn judge_commits(
        &self,
        request: &Request,
        ground: &Ground,
        survey: &Survey,
    ) -> Result<Option<Violation>> {
        let (git, commit) = (&self.world.git, &survey.head.commit);
        let is_commit = self.is_commit(commit)?;
        let saved_as =
            self.save(&head_name(&request.folder()), if is_commit { commit } else { &ground.head.commit })?;
        let mut paths = Vec::new();
        if is_commit {
            let (tree, protected) = (git.tree_of(commit)?, protected(request, true));
            let committed = paths_of(&git.changes(&ground.committed, &tree)?);
            let mut changes = git.changes(&ground.code, &survey.tree)?;
            changes.retain(|change| is_protected(&protected, change) && committed.contains(&change.path));
            paths = paths_of(&changes).into_iter().take(PATHS_NAMED).collect();
        }
        let last_run = match &request.job.work {
            Work::Gate { gate, .. } => self.snapshot().memory.gates.get(gate),
            _ => None,
        };
        let repeats = match last_run {
            Some(run) => {
                git.resolve(&format!("refs/superloop/{}/{}", self.folder.id, head_name(&run.turn)))?.is_some()
            }
            None => false,
        };
        if is_commit && survey.head.branch == ground.head.branch && paths.is_empty() && !repeats {
            return Ok(None);
        }
        let worktree = ground.workspace.path.to_string_lossy();
        let restore = shlex::try_join(["git", "-C", &worktree, "reset", &saved_as])?;
        Ok(Some(Violation { paths, moved_head: true, undone: true, saved_as, restore }))
    }

    /// False for what HEAD names after `git checkout --orphan`, or after an agent has written to it.
    pub(super) fn is_commit(&self, commit: &Oid) -> Result<bool> {
        Ok(*commit != Oid::default() && self.world.git.is_whole(commit)?)
    }

    /// The files of the code that a pre-commit command rewrote, but for protected ones and a person's own work.
    fn reformatted(&self, request: &Request, ground: &Ground, survey: &Survey) -> Result<Vec<Change>> {
        let (git, own) = (&self.world.git, ground.workspace.is_own());
        let mut foreign = git.changes(&ground.code, &ground.tree)?;
        if !own {
            let (uncommitted, touched) =
                (git.changes(&ground.committed, &ground.code)?, &self.snapshot().memory.touched);
            foreign.extend(uncommitted.into_iter().filter(|change| !touched.contains_key(&change.path)));
        }
        let (foreign, protected) = (paths_of(&foreign), protected(request, own));
        let mut changes = git.changes(&ground.tree, &survey.tree)?;
        changes.retain(|Change { path, kind }| {
            *kind != ChangeKind::Added && !foreign.contains(path) && !protected.matches(path)
        });
        Ok(changes)
    }

    /// Makes a worktree what the outcome says that it is. `survey` is of a moment ago; a replay has none.
    pub(super) fn put_workspace_right(
        &mut self,
        Turn { request, outcome }: &Turn,
        survey: Option<Survey>,
    ) -> Result<()> {
        let git = &self.world.git;
        let (Some(ground), Some(left)) = (&outcome.ground, &outcome.tree_after) else { return Ok(()) };
        let ran_there = request.launch.is_some();
        let rewrites = *left != ground.tree && (ran_there || request.job.work.rewrites_files());
        if !ground.workspace.is_own() || !(ran_there || rewrites) || !git.is_open(&ground.workspace) {
            return Ok(());
        }
        let now = survey.map_or_else(|| git.survey(&ground.workspace), Ok)?;
        if rewrites {
            // While the daemon was down, a person may have changed other files, or these.
            let wanted = if now.tree == *left {
                ground.tree.clone()
            } else {
                git.overlay(&now.tree, &ground.tree, &paths_of(&git.changes(left, &ground.tree)?))?
            };
            if now.tree != *left {
                self.save(&format!("{}-found-{}", request.folder(), now.tree.short()), &now.tree)?;
            }
            git.restore(&ground.workspace, &wanted)?;
        }
        if !ran_there {
            return Ok(());
        }
        let is_agent = request.job.assignment().is_some();
        if outcome.violation.is_some() || (is_agent && now.head != ground.head) {
            self.save_commits(request, ground, &now.head.commit)?;
            git.reset_head(&ground.workspace, &ground.head)?;
        }
        // A violation has told of an agent's edits already.
        let saved = git.reset_submodules(&ground.workspace)?;
        if !is_agent || outcome.violation.is_none() {
            self.tell_of_submodules(saved);
        }
        Ok(())
    }

    /// Gives refs to what HEAD and the branch are about to lose. Some of it may be a person's.
    fn save_commits(&mut self, request: &Request, ground: &Ground, head: &Oid) -> Result<()> {
        let git = &self.world.git;
        let tip = ground.workspace.branch().map(|branch| git.resolve(branch)).transpose()?.flatten();
        for commit in [head].into_iter().chain(tip.as_ref().filter(|tip| *tip != head)) {
            if !self.is_commit(commit)? || git.is_ancestor(commit, &ground.head.commit)? {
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

    /// Before a job, so that none runs on what a person has changed inside a submodule.
    pub(super) fn reset_submodules(&mut self, work: &Work) -> Result<()> {
        let snapshot = self.snapshot();
        let is_idle = snapshot.workspace_open && snapshot.live.is_empty();
        if let Some(ground) = &snapshot.ground
            && is_idle
            && !matches!(work, Work::Record { .. })
        {
            let saved = self.world.git.reset_submodules(&ground.workspace)?;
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
        self.log.add(
            self.snapshot().memory.iteration,
            [event.saying(format!("{what} are kept under {saved_as}"))],
        );
    }
}

/// Below a loop's refs: where HEAD was when a turn that moved it ended.
fn head_name(turn: &str) -> String {
    format!("{turn}-head")
}

/// Moving a submodule to another commit changes the files in it.
fn is_protected(protected: &Globs, change: &Change) -> bool {
    protected.matches(&change.path)
        || (change.kind != ChangeKind::Added && protected.names_below(&change.path))
}

/// By the terms that the turn began under. A worktree's copy of the control files would become the real ones on merging.
fn protected(request: &Request, own: bool) -> Globs {
    let globs = request.terms.iter().filter_map(Term::protected).map(str::to_owned);
    let control: &[&str] = if own { &[store::HOME, store::MACHINE] } else { &[] };
    // They come last, so that no `!` pattern excepts them.
    Globs::new(&globs.chain(control.iter().map(|path| format!("/{path}"))).collect::<Vec<_>>())
}
