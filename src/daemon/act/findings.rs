//! Checks a finished turn for suspect files, new test baselines and changes outside its worktree.

use anyhow::Result;

use super::Executor;
use super::git_state::paths_of;
use crate::format::job::Work;
use crate::format::suspect;
use crate::format::text::some_of;
use crate::format::turn::{Outcome, Product, Request};
use crate::format::warning::Warning;

const PATHS_NAMED: usize = 20;

impl Executor<'_> {
    pub(super) fn add_findings(&self, request: &Request, outcome: &mut Outcome) -> Result<()> {
        if let Some(git_state) = outcome.git_state.as_mut()
            && !self.git_state().is_ok_and(|it| it.code == git_state.code && it.origin == git_state.origin)
        {
            // In the middle of a merge, the base's files are in the code too.
            let origin = self.merge_origin(&outcome.product)?.unwrap_or_else(|| git_state.origin.clone());
            git_state.suspects = suspect::find(&self.world.git.growth(&origin, &git_state.code)?);
        }
        self.refuse_new_baselines(request, outcome)?;
        self.add_to_hooks_report(request, outcome)?;
        outcome.warnings.extend(self.outside_changes(request));
        Ok(())
    }

    /// Fails a passing gate that wrote its own baseline files, since the branch would not contain them.
    fn refuse_new_baselines(&self, request: &Request, outcome: &mut Outcome) -> Result<()> {
        let (Work::Gate { .. }, Some(before), Some(after), Product::Gate(report)) =
            (&request.job.work, &request.tree_before, &outcome.git_state, &mut outcome.product)
        else {
            return Ok(());
        };
        let mut written = paths_of(&self.changes_since(before, &after.tree)?);
        written.retain(|path| suspect::is_baseline(path));
        if report.ok && after.workspace.is_own() && !written.is_empty() {
            report.ok = false;
            report.summary =
                format!("passed only by writing {}, which the branch lacks", some_of(&written, 5));
            report.detail =
                "Run the tests during the implementer's turn, so that these files are part of the change, \
                and check what they hold. Add any that is mere output to .gitignore.\n"
                    .into();
        }
        Ok(())
    }

    /// Records the state of the checkout and the base before an unconfined agent starts, to detect changes to them.
    pub(super) fn note_surroundings(&self, request: &Request) -> Result<()> {
        let is_unconfined =
            request.launch.as_ref().is_some_and(|it| it.sandbox.is_none() && it.launcher.is_none());
        if is_unconfined
            && request.job.assignment().is_some()
            && request.git_state.as_ref().is_some_and(|git_state| git_state.workspace.is_own())
            && let Some(surroundings) = self.world.git.surroundings(self.snapshot().base())
        {
            self.folder.save_surroundings(&request.folder(), &surroundings)?;
        }
        Ok(())
    }

    fn outside_changes(&self, request: &Request) -> Vec<Warning> {
        let (git, base) = (&self.world.git, self.snapshot().base());
        let Some(before) = self.folder.surroundings(&request.folder()) else {
            return Vec::new();
        };
        let Some(after) = git.surroundings(base) else { return Vec::new() };
        let mut warnings = Vec::new();
        let gone = before.uncommitted.keys().filter(|path| !after.uncommitted.contains_key(*path));
        let written =
            after.uncommitted.iter().filter(|(path, stat)| before.uncommitted.get(*path) != Some(stat));
        let paths: Vec<_> = gone.chain(written.map(|(path, _)| path)).take(PATHS_NAMED).cloned().collect();
        if !paths.is_empty() {
            warnings.push(Warning::CheckoutChanged { paths });
        }
        if let Some(from) = before.base
            && after.base.as_ref() != Some(&from)
            && !git.only_merges_moved(base, &from)
        {
            warnings.push(Warning::BaseMoved { base: base.to_owned(), from, to: after.base });
        }
        warnings
    }
}
