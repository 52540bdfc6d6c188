//! Merges a loop's change into its base: first in the worktree, and on the base branch once the result is checked.

use anyhow::{Context, Result, bail};

use super::Executor;
use super::git_state::paths_of;
use crate::engine::dependencies;
use crate::engine::handover::{self, Handover, Merging, Source};
use crate::format::spec_import::ticks;
use crate::format::tasks;
use crate::format::text::{self, some_of};
use crate::format::tree::{LOOP_TRAILER, LoopBranch, Oid, Presence};
use crate::format::turn::{GitState, Outcome, Product, Request};
use crate::git::Fork;
use crate::git::{Draft, Join, Landing, Merged};

impl Executor<'_> {
    pub(super) fn sync(&self, git_state: &mut GitState) -> Result<Product> {
        if self.loop_state().handover.source() != Source::Base {
            return self.pull(git_state);
        }
        let (git, base, branch) = (&self.world.git, self.snapshot().base(), self.branch(git_state)?);
        let onto = git
            .resolve(base)?
            .with_context(|| format!("there is no branch {base}; set `base` to the one that is meant"))?;
        git_state.base = base.to_owned();
        let is_sync = self.loop_state().handover.is_syncing();
        match git.presence(&branch, base)? {
            _ if is_sync => {}
            Presence::Merged(commit) => return Ok(Product::Landed { commit }),
            Presence::Reverted(commit) => bail!(handover::reverted(base, &commit)),
            Presence::Empty if git_state.code == git_state.committed => {
                bail!("{} has nothing to merge", branch.name)
            }
            Presence::Empty | Presence::Absent | Presence::Partial => {}
        }
        if let Some(first) = self.unmerged_dependencies(base)?.first() {
            let id = &first.id;
            bail!(
                "it builds on {id}, which {base} lacks: run `superloop merge {id}`, or take it out of `after`"
            );
        }
        let Fork { origin, join } = git.fork(&branch, &git_state.head.commit, base, &onto)?;
        let is_current =
            onto == branch.head || (join != Join::Squash && git.is_ancestor(&onto, &branch.head)?);
        if is_sync && is_current {
            return Ok(Product::Joined { commit: branch.head });
        }
        let theirs = git.tree_of(&onto)?;
        let merged = git.merge_trees(&origin, &git_state.code, &theirs)?;
        let conflicts = self.take_merged(merged, &theirs, base, git_state)?;
        Ok(Product::Synced { base: Some(onto), conflicts, remote: None })
    }

    /// Makes the merge of `base`, whose tree is `theirs`, the workspace's code. Returns the paths that conflict.
    pub(super) fn take_merged(
        &self,
        mut merged: Merged,
        theirs: &Oid,
        base: &str,
        git_state: &mut GitState,
    ) -> Result<Vec<String>> {
        self.settle_ticks(&mut merged, theirs, git_state)?;
        let unmarked = self.unmarked_conflicts(&merged, [&git_state.code, theirs])?;
        if !unmarked.is_empty() {
            bail!(
                "merging {base} conflicts in {}, in a way that is for a person to settle (a binary, deleted or renamed \
                 file): merge {base} into the branch, in `superloop shell {}`",
                some_of(unmarked, 5),
                self.folder.id
            );
        }
        self.replace_code(merged.tree, git_state)?;
        Ok(merged.conflicts)
    }

    /// The daemon's own ticks are no reason to pay for a conflict: they are put on the other side's list again.
    fn settle_ticks(&self, merged: &mut Merged, theirs: &Oid, git_state: &GitState) -> Result<()> {
        let (git, snapshot) = (&self.world.git, self.snapshot());
        let Some(path) = &snapshot.settings.tasks_file else { return Ok(()) };
        let read = |tree| git.read_text(tree, path);
        if let (Some(origin), Some(ours), Some(list)) =
            (read(&git_state.origin)?, read(&git_state.code)?, read(theirs)?)
            && ticks::cleared(&origin) == ticks::cleared(&ours)
        {
            let list =
                ticks::carry(snapshot.plan.tasks().filter(|task| task.state == tasks::State::Done), &list);
            merged.tree = git.with_file(&merged.tree, path, list.as_bytes())?;
            merged.conflicts.retain(|conflict| conflict != path);
        }
        Ok(())
    }

    /// The loops of `after` whose work `base` has never had, or has lost with its history.
    pub(super) fn unmerged_dependencies(&self, base: &str) -> Result<Vec<&LoopBranch>> {
        let (after, peers) = (&self.ctx.requirements.settings.after, &self.ctx.outside.peers);
        let mut unmerged = Vec::new();
        for branch in dependencies::branches(after, peers) {
            if self.world.git.presence(branch, base)? == Presence::Absent {
                unmerged.push(branch);
            }
        }
        Ok(unmerged)
    }

    /// The conflicts without markers. Git kept one side of them, so they would look resolved if an agent did nothing.
    fn unmarked_conflicts<'m>(&self, merged: &'m Merged, sides: [&Oid; 2]) -> Result<Vec<&'m String>> {
        let mut unmarked = Vec::new();
        for path in &merged.conflicts {
            let before = self.markers(sides[0], path)?.max(self.markers(sides[1], path)?);
            if self.markers(&merged.tree, path)? <= before {
                unmarked.push(path);
            }
        }
        Ok(unmarked)
    }

    pub(super) fn check_conflicts(&self, git_state: &GitState) -> Result<Product> {
        let mut paths = Vec::new();
        for path in &self.merging()?.conflicts {
            if self.markers(&git_state.code, path)? > 0 {
                paths.push(path.clone());
            }
        }
        Ok(Product::Unresolved { paths })
    }

    /// How many lines of the file begin or end a conflict.
    fn markers(&self, tree: &Oid, path: &str) -> Result<usize> {
        let bytes = self.world.git.read(tree, path)?.unwrap_or_default();
        let is_marker = |line: &&[u8]| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ");
        Ok(bytes.split(|byte| *byte == b'\n').filter(is_marker).count())
    }

    /// Replaces the code, and keeps the other files that set-up and gates left in the workspace.
    pub(super) fn replace_code(&self, code: Oid, git_state: &mut GitState) -> Result<()> {
        let changes = self.world.git.changes(&git_state.code, &code)?;
        git_state.tree = self.world.git.overlay(&git_state.tree, &code, &paths_of(&changes))?;
        git_state.code = code;
        Ok(())
    }

    pub(super) fn land(
        &self,
        request: &Request,
        git_state: &mut GitState,
        outcome: &mut Outcome,
    ) -> Result<Product> {
        let git = &self.world.git;
        let Some(onto) = &self.merging()?.base else { return Ok(Product::Overtaken) };
        let (branch, head) = (self.branch(git_state)?, git_state.head.commit.clone());
        let has_removed_suspects =
            self.loop_state().committed_suspects.iter().any(|suspect| !git_state.suspects.contains(suspect));
        let join = if has_removed_suspects {
            Join::Squash
        } else {
            git.fork(&branch, &head, &git_state.base, onto)?.join
        };
        let origin = git.tree_of(onto)?;
        if join != Join::FastForward || git_state.code != git_state.committed {
            // The base is the first parent, so that its first-parent history is preserved.
            let mut parents = vec![onto.clone()];
            if join == Join::Squash {
                self.save(&format!("{}-head", request.folder()), &head)?;
            } else {
                parents.push(head);
            }
            let message = self.message(&branch, join);
            let draft = Draft { tree: &git_state.code, parents: &parents, message: &message, at: request.at };
            let commit = self.signed_commit(outcome, &draft)?;
            self.advance(&commit, git_state.code.clone(), git_state)?;
            git_state.origin = origin;
        }
        Ok(match git.land(&git_state.base, onto, &git_state.head.commit)? {
            Landing::Landed => Product::Landed { commit: git_state.head.commit.clone() },
            Landing::Moved => Product::Overtaken,
            Landing::Blocked(reason) => Product::Blocked { reason },
        })
    }

    /// Commits the merged code to the branch. The branch is the first parent, as `git merge` would have it.
    pub(super) fn join(
        &self,
        request: &Request,
        git_state: &mut GitState,
        outcome: &mut Outcome,
    ) -> Result<Product> {
        let git = &self.world.git;
        let Some(onto) = &self.merging()?.base else { return Ok(Product::Overtaken) };
        if let Some(remote) = &self.merging()?.remote {
            return self.join_remote(request, remote, onto, git_state, outcome);
        }
        let (branch, origin) = (self.branch(git_state)?, git.tree_of(onto)?);
        let join = git.fork(&branch, &branch.head, &git_state.base, onto)?.join;
        let (parents, message) = if join == Join::Squash {
            self.save(&format!("{}-head", request.folder()), &branch.head)?;
            (vec![onto.clone()], self.message(&branch, join))
        } else {
            let subject = format!("Merge branch '{}' into {}", git_state.base, branch.name);
            (vec![branch.head, onto.clone()], format!("{subject}\n\n{LOOP_TRAILER}: {}\n", branch.id))
        };
        let commit = if join == Join::Squash && git_state.code == origin {
            onto.clone()
        } else {
            let draft = Draft { tree: &git_state.code, parents: &parents, message: &message, at: request.at };
            self.signed_commit(outcome, &draft)?
        };
        self.advance(&commit, git_state.code.clone(), git_state)?;
        git_state.origin = origin;
        Ok(Product::Joined { commit })
    }

    fn message(&self, LoopBranch { id, name, .. }: &LoopBranch, join: Join) -> String {
        let title =
            self.snapshot().spec.content.title.as_ref().map(|title| format!(": {}", text::brief(title, 50)));
        let subject =
            if join == Join::Squash { format!("[superloop] {id}") } else { format!("Merge branch '{name}'") };
        format!("{subject}{}\n\n{LOOP_TRAILER}: {id}\n", title.unwrap_or_default())
    }

    /// The base's tree, if the code that a turn with this `product` leaves is merged with it.
    pub(super) fn merge_origin(&self, product: &Product) -> Result<Option<Oid>> {
        let (base, remote) = match (product, self.merging()) {
            (Product::Synced { base, remote, .. }, _) => (base, remote),
            (Product::Agent(_) | Product::Nothing, Ok(merging)) => (&merging.base, &merging.remote),
            _ => return Ok(None),
        };
        match remote {
            Some(remote) => Ok(Some(remote.origin.clone())),
            None => base.as_ref().map(|base| self.world.git.tree_of(base)).transpose(),
        }
    }

    /// Moves the origin of a merged loop to its branch's tip, so that only further work counts as the loop's change.
    pub(super) fn reopened(&self, mut git_state: GitState) -> Result<GitState> {
        git_state.origin = self.world.git.tree_of(&self.world.git.tip(&self.branch(&git_state)?)?)?;
        Ok(git_state)
    }

    /// Fails if the branch has commits that the base has dropped, since a push would publish them.
    pub(super) fn refuse_dropped_commits(&self, git_state: &GitState) -> Result<()> {
        let (git, base, branch) = (&self.world.git, self.snapshot().base(), self.branch(git_state)?);
        if let Some(onto) = git.resolve(base)?
            && git.fork(&branch, &git.tip(&branch)?, base, &onto)?.join == Join::Squash
            && !self.snapshot().is_merged()
            && self.unmerged_dependencies(base)?.is_empty()
        {
            bail!(
                "{} has commits that {base} has dropped: take them out with `git rebase -i {base}`",
                branch.name
            );
        }
        Ok(())
    }

    pub(super) fn merging(&self) -> Result<&Merging> {
        let Handover::Merging(merging) = &self.loop_state().handover else { bail!("no merge is under way") };
        Ok(merging)
    }

    pub(super) fn branch(&self, git_state: &GitState) -> Result<LoopBranch> {
        git_state.branch(self.folder.id).context("the loop has no branch")
    }
}
