//! Holds a turn to what its role may change in the workspace.

use anyhow::Result;

use super::Actor;
use super::ground::paths_of;
use crate::format::globs::Globs;
use crate::format::job::{Site, Work};
use crate::format::term::Term;
use crate::format::tree::{Change, ChangeKind};
use crate::format::turn::{Ground, Outcome, Request, Turn, Violation};
use crate::store;
use crate::workspace::Survey;

/// Past this many, a violation's paths are only counted.
const PATHS_NAMED: usize = 200;

impl Actor<'_> {
    /// Works out what of the turn's changes stays, and saves the rest.
    pub(super) fn hold_to_scope(
        &self,
        request: &Request,
        survey: &Survey,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let (git, ground) = (&self.world.git, self.ground()?);
        let own = ground.workspace.is_own();
        let moved_head = survey.head != ground.head;
        let mut after = Ground { tree: survey.tree.clone(), ..ground.clone() };
        if moved_head && !own {
            (after.head, after.committed) = (survey.head.clone(), git.tree_of(&survey.head.commit)?);
        }
        // What set-up and gates write stays in the files, and is no part of the code.
        let Some(assignment) = request.job.assignment() else {
            if matches!(request.job.work, Work::PreCommit { .. }) {
                outcome.changes = self.reformatted(request, ground, survey)?;
                after.code = git.overlay(&ground.code, &survey.tree, &paths_of(&outcome.changes))?;
            }
            outcome.ground = Some(after);
            return Ok(());
        };

        let writes = assignment.site == Site::Writing;
        let protected = protected(request, own);
        let changes = git.changes(&ground.tree, &survey.tree)?;
        let (allowed, mut forbidden): (Vec<_>, Vec<_>) =
            changes.iter().cloned().partition(|change| writes && !protected.matches(&change.path));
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
        if moved_head && own {
            self.save(&format!("{}-head", request.folder()), &survey.head.commit)?;
        }
        if !forbidden.is_empty() || left_branch || (moved_head && !writes) {
            let saved_as = self.save(&request.folder(), &survey.tree)?;
            let paths: Vec<_> = paths_of(&forbidden).into_iter().take(PATHS_NAMED).collect();
            let quoted = shlex::try_join(paths.iter().map(String::as_str))
                .ok()
                .filter(|_| (1..=20).contains(&forbidden.len()));
            let restore = format!("git restore --source={saved_as} -- {}", quoted.as_deref().unwrap_or("."));
            outcome.violation = Some(Violation { paths, moved_head, undone: own, saved_as, restore });
        }
        (outcome.ground, outcome.changes) = (Some(after), kept);
        Ok(())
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
        &self,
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
        if ran_there && (now.head != ground.head || outcome.violation.is_some()) {
            git.reset_head(&ground.workspace, &ground.head)?;
        }
        Ok(())
    }
}

/// By the terms that the turn began under. A worktree's copy of the control files would become the real ones on merging.
fn protected(request: &Request, own: bool) -> Globs {
    let globs = request
        .terms
        .iter()
        .filter_map(|term| if let Term::Protect(glob) = term { Some(glob.clone()) } else { None });
    let control = [store::HOME, store::MACHINE].into_iter().filter(|_| own).map(|path| format!("/{path}"));
    Globs::new(&globs.chain(control).collect::<Vec<_>>())
}
