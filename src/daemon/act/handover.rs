//! The turns in which the daemon itself works on git: commits, merges, and opening or closing the worktree.

use std::collections::HashSet;

use anyhow::Result;

use super::Executor;
use super::git_state::paths_of;
use crate::format::job::{Entry, Work};
use crate::format::problem::Problem;
use crate::format::spec_import::ticks;
use crate::format::tree::{Head, Oid};
use crate::format::turn::{Ending, GitState, Outcome, Product, Request};
use crate::format::warning::Warning;
use crate::git::{Draft, Signed};

const SWEPT_NAMED: usize = 20;

impl Executor<'_> {
    /// Does the job's git work. Each kind gives the same result when it is repeated after a crash.
    pub(super) fn move_git(&self, request: &Request, outcome: &mut Outcome) -> Result<Product> {
        let Some(mut git_state) = self.snapshot().git_state.clone() else { return Ok(Product::Nothing) };
        let needs_files = request.job.work.rewrites_files()
            || matches!(
                request.job.work,
                Work::Commit { .. } | Work::Land | Work::Join | Work::Squash { .. }
            );
        if needs_files && !self.snapshot().workspace_open {
            outcome.ending = Ending::Lost;
            return Ok(Product::Nothing);
        }
        let blocked = |error| Product::Blocked { reason: Problem::explain(&error) };
        let product = match &request.job.work {
            Work::Commit { message: Some(message) } => {
                self.commit(request, &self.publishable(message), &mut git_state, outcome)?
            }
            Work::Open => {
                git_state = self.reopen(&git_state)?;
                Product::Nothing
            }
            Work::Close => {
                self.close_proof_checkout()?;
                self.close(request, &mut git_state)?
            }
            // A loop that works in place has no worktree to close.
            Work::Record { entry: Entry::Complete(_) } if !git_state.workspace.is_own() => {
                return self.close_proof_checkout().map(|()| Product::Nothing);
            }
            Work::Sweep => self.sweep(request, &mut git_state)?,
            Work::Tick { path } => self.tick(path, &mut git_state)?,
            Work::Sync => retried(|| self.sync(&mut git_state)).unwrap_or_else(blocked),
            Work::CheckConflicts => self.check_conflicts(&git_state)?,
            Work::Land => retried(|| self.land(request, &mut git_state, outcome)).unwrap_or_else(blocked),
            Work::Join => retried(|| self.join(request, &mut git_state, outcome)).unwrap_or_else(blocked),
            Work::Squash { message } => {
                self.squash(request, &self.publishable(message), &mut git_state, outcome)?
            }
            Work::Reset { to } => self.reset(request, *to, &mut git_state, outcome)?,
            Work::Retreat { .. } => {
                let saved_as = self.save(&request.folder(), &git_state.code)?;
                // An unfinished loop may have had work that is in no commit yet.
                let unfinished = self.merging().ok().filter(|_| self.loop_state().completion.is_none());
                let code = unfinished.map_or(&git_state.committed, |merging| &merging.unmerged).clone();
                self.replace_code(code, &mut git_state)?;
                Product::Saved { saved_as }
            }
            Work::Propose { title, body } => self.propose(title, body, &git_state, outcome)?,
            Work::Record { entry } if self.snapshot().is_merged() && self.ctx.flow().reopens(entry) => {
                git_state = self.reopened(git_state)?;
                Product::Nothing
            }
            _ => return Ok(Product::Nothing),
        };
        outcome.git_state = Some(git_state);
        Ok(product)
    }

    fn commit(
        &self,
        request: &Request,
        message: &str,
        git_state: &mut GitState,
        outcome: &mut Outcome,
    ) -> Result<Product> {
        let git = &self.world.git;
        // In place, the person's own uncommitted work stays uncommitted.
        let tree =
            if git_state.workspace.is_own() { git_state.code.clone() } else { self.own_work(git_state)? };
        if tree == git_state.committed {
            return Ok(Product::Nothing);
        }
        let commit = self.signed_commit(
            outcome,
            &Draft {
                tree: &tree,
                parents: std::slice::from_ref(&git_state.head.commit),
                message,
                at: request.at,
            },
        )?;
        match self.advance(&commit, tree, git_state) {
            Ok(()) => Ok(Product::Commit { commit }),
            // A person has committed or begun a rebase meanwhile. Stop, so that the commit is retried after that.
            Err(_)
                if self.checkout_in_use(git_state).is_some()
                    || ![&git_state.head.commit, &commit]
                        .contains(&&git.survey(&git_state.workspace)?.head.commit) =>
            {
                outcome.ending = Ending::Stopped;
                Ok(Product::Nothing)
            }
            Err(error) => Err(error),
        }
    }

    fn squash(
        &self,
        request: &Request,
        message: &str,
        git_state: &mut GitState,
        outcome: &mut Outcome,
    ) -> Result<Product> {
        let (git, branch) = (&self.world.git, self.branch(git_state)?);
        let saved_as = self.save(&request.folder(), &branch.head)?;
        let Signed { commit, failure } = git.squash(&branch, self.snapshot().base(), message, request.at)?;
        // A person has committed meanwhile. Stop, so that their commit is recorded first.
        if ![&branch.head, &commit].contains(&&git.tip(&branch)?) {
            outcome.ending = Ending::Stopped;
            return Ok(Product::Nothing);
        }
        outcome.warnings.extend(failure.map(|reason| Warning::Unsigned { commit: commit.clone(), reason }));
        self.advance(&commit, branch.tree, git_state)?;
        Ok(Product::Squashed { commit, saved_as })
    }

    pub(super) fn signed_commit(&self, outcome: &mut Outcome, draft: &Draft<'_>) -> Result<Oid> {
        let Signed { commit, failure } = self.world.git.signed_commit(draft)?;
        outcome.warnings.extend(failure.map(|reason| Warning::Unsigned { commit: commit.clone(), reason }));
        Ok(commit)
    }

    pub(super) fn advance(&self, commit: &Oid, tree: Oid, git_state: &mut GitState) -> Result<()> {
        self.world.git.advance(&git_state.workspace, &git_state.head.commit, commit)?;
        (git_state.head, git_state.committed) =
            (Head { commit: commit.clone(), ..git_state.head.clone() }, tree);
        Ok(())
    }

    fn close(&self, request: &Request, git_state: &mut GitState) -> Result<Product> {
        let is_open = self.snapshot().workspace_open;
        let files = if is_open {
            self.world.git.with_strays(&git_state.workspace, &git_state.tree)?
        } else {
            git_state.tree.clone()
        };
        // Named by content, so that a replay, which finds no ignored files, overwrites nothing.
        let name = format!("{}-{}", request.folder(), files.short());
        let unsaved = (files != git_state.committed).then(|| self.save(&name, &files)).transpose()?;
        self.world.git.close(&git_state.workspace)?;
        (git_state.tree, git_state.code) = (git_state.committed.clone(), git_state.committed.clone());
        Ok(unsaved.map_or(Product::Nothing, |saved_as| Product::Saved { saved_as }))
    }

    fn tick(&self, path: &str, git_state: &mut GitState) -> Result<Product> {
        let git = &self.world.git;
        let list = git.read_text(&git_state.code, path)?.unwrap_or_default();
        let ticked = ticks::carry(self.snapshot().plan.tasks(), &list);
        if ticked != list {
            self.replace_code(git.with_file(&git_state.code, path, ticked.as_bytes())?, git_state)?;
        }
        Ok(Product::Nothing)
    }

    /// Removes the changes that gates left in the workspace. Files that set-up wrote stay.
    fn sweep(&self, request: &Request, git_state: &mut GitState) -> Result<Product> {
        let git = &self.world.git;
        let mut paths = paths_of(&git.changes(&git_state.code, &git_state.tree)?);
        for (before, after) in &self.loop_state().leftovers.setups {
            let installed: HashSet<_> = paths_of(&self.changes_since(before, after)?).into_iter().collect();
            paths.retain(|path| !installed.contains(path));
        }
        if paths.is_empty() {
            return Ok(Product::Nothing);
        }
        // Save the tree first: a person may have edited one of these files while the gate ran.
        let saved_as = self.save(&request.folder(), &git_state.tree)?;
        git_state.tree = git.overlay(&git_state.tree, &git_state.code, &paths)?;
        paths.truncate(SWEPT_NAMED);
        Ok(Product::Swept { paths, saved_as })
    }
}

/// Tries up to three times, since a person's `git gc --prune=now` can delete an object between two git calls.
fn retried(mut attempt: impl FnMut() -> Result<Product>) -> Result<Product> {
    attempt().or_else(|_| attempt()).or_else(|_| attempt())
}
