//! The turns in which the daemon itself works on git: commits, merges, and the worktree's coming and going.

use anyhow::{Context, Result};

use super::Actor;
use super::ground::paths_of;
use crate::format::job::Work;
use crate::format::problem::Problem;
use crate::format::text;
use crate::format::tree::{Head, Oid};
use crate::format::turn::{Ending, Ground, Outcome, Product, Request};
use crate::workflow::handover::{Handover, Merging};
use crate::workspace::{Draft, Landing};

impl Actor<'_> {
    /// Each of these gives the same result when it is done again after a crash.
    pub(super) fn move_git(&self, request: &Request, outcome: &mut Outcome) -> Result<Product> {
        let Some(mut ground) = self.snapshot().ground.clone() else { return Ok(Product::Nothing) };
        let needs_files =
            matches!(request.job.work, Work::Commit { .. } | Work::Sync | Work::Land | Work::Retreat { .. });
        if needs_files && !self.snapshot().workspace_open {
            outcome.ending = Ending::Lost;
            return Ok(Product::Nothing);
        }
        let blocked = |error: anyhow::Error| {
            let mendable =
                error.downcast_ref().map(|Problem { message, hint, .. }| format!("{message}; {hint}"));
            Product::Blocked { reason: text::brief(&mendable.unwrap_or_else(|| format!("{error:#}")), 400) }
        };
        let product = match &request.job.work {
            Work::Commit { message: Some(message) } => self.commit(request, message, &mut ground, outcome)?,
            Work::Open => {
                ground = self.reopen(&ground)?;
                Product::Nothing
            }
            Work::Close => self.close(request, &mut ground)?,
            Work::Sync => self.sync(request, &mut ground).unwrap_or_else(blocked),
            Work::Land => self.land(request, &mut ground).unwrap_or_else(blocked),
            Work::Retreat { .. } => {
                let saved_as = self.save(&request.folder(), &ground.code)?;
                self.replace_code(ground.committed.clone(), &mut ground)?;
                Product::Saved { saved_as }
            }
            Work::Propose { title, body } => {
                let branch = ground.workspace.branch().context("the loop has no branch")?;
                self.world
                    .git
                    .propose(branch, &ground.base, title, body)
                    .map_or_else(blocked, |url| Product::Proposed { url })
            }
            _ => return Ok(Product::Nothing),
        };
        outcome.ground = Some(ground);
        Ok(product)
    }

    fn commit(
        &self,
        request: &Request,
        message: &str,
        ground: &mut Ground,
        outcome: &mut Outcome,
    ) -> Result<Product> {
        let git = &self.world.git;
        // In place, the person's own uncommitted work stays uncommitted.
        let tree =
            if ground.workspace.is_own() { ground.code.clone() } else { self.own_work(ground, request.at)? };
        if tree == ground.committed {
            return Ok(Product::Nothing);
        }
        let commit = git.commit(&Draft {
            tree: &tree,
            parents: std::slice::from_ref(&ground.head.commit),
            message,
            at: request.at,
        })?;
        match self.advance(&commit, tree, ground) {
            Ok(()) => Ok(Product::Commit { commit }),
            // A person has committed meanwhile. That is recorded first, and then this is tried again.
            Err(_)
                if ![&ground.head.commit, &commit].contains(&&git.survey(&ground.workspace)?.head.commit) =>
            {
                outcome.ending = Ending::Stopped;
                Ok(Product::Nothing)
            }
            Err(error) => Err(error),
        }
    }

    fn advance(&self, commit: &Oid, tree: Oid, ground: &mut Ground) -> Result<()> {
        self.world.git.advance(&ground.workspace, &ground.head.commit, commit)?;
        (ground.head, ground.committed) = (Head { commit: commit.clone(), ..ground.head.clone() }, tree);
        Ok(())
    }

    fn close(&self, request: &Request, ground: &mut Ground) -> Result<Product> {
        let is_open = self.snapshot().workspace_open;
        let files = if is_open {
            self.world.git.with_strays(&ground.workspace, &ground.tree)?
        } else {
            ground.tree.clone()
        };
        // Named by content, so that a replay, which finds no ignored files, overwrites nothing.
        let name = format!("{}-{}", request.folder(), files.short());
        let unsaved = (files != ground.committed).then(|| self.save(&name, &files)).transpose()?;
        self.world.git.close(&ground.workspace)?;
        (ground.tree, ground.code) = (ground.committed.clone(), ground.committed.clone());
        Ok(unsaved.map_or(Product::Nothing, |saved_as| Product::Saved { saved_as }))
    }

    fn sync(&self, request: &Request, ground: &mut Ground) -> Result<Product> {
        let git = &self.world.git;
        let base =
            git.resolve(&ground.base)?.with_context(|| format!("there is no branch {}", ground.base))?;
        let head = ground.head.commit.clone();
        if git.is_ancestor(&base, &head)? || git.is_ancestor(&head, &base)? {
            return Ok(Product::Synced { base: None, conflicts: Vec::new() });
        }
        let draft = Draft {
            tree: &ground.code,
            parents: std::slice::from_ref(&head),
            message: "Work to be merged\n",
            at: request.at,
        };
        let ours = if ground.code == ground.committed { head.clone() } else { git.commit(&draft)? };
        let merged = git.merge(&ours, &base)?;
        self.replace_code(merged.tree, ground)?;
        Ok(Product::Synced { base: Some(base), conflicts: merged.conflicts })
    }

    /// What set-up and gates dropped stays.
    fn replace_code(&self, code: Oid, ground: &mut Ground) -> Result<()> {
        let changes = self.world.git.changes(&ground.code, &code)?;
        ground.tree = self.world.git.overlay(&ground.tree, &code, &paths_of(&changes))?;
        ground.code = code;
        Ok(())
    }

    fn land(&self, request: &Request, ground: &mut Ground) -> Result<Product> {
        let git = &self.world.git;
        let Handover::Merging(Merging { base, conflicts, .. }) = &self.snapshot().memory.handover else {
            anyhow::bail!("no merge is under way")
        };
        let mut paths = Vec::new();
        for path in conflicts {
            paths.extend(
                git.read(&ground.code, path)?.filter(|bytes| has_markers(bytes)).map(|_| path.clone()),
            );
        }
        if !paths.is_empty() {
            return Ok(Product::Unresolved { paths });
        }
        if base.is_some() || ground.code != ground.committed {
            let parents: Vec<_> = [&ground.head.commit].into_iter().chain(base).cloned().collect();
            let message = format!(
                "Merge {} into {}\n\nSuperloop-Loop: {}\n",
                ground.base,
                ground.workspace.branch().unwrap_or("the work"),
                self.folder.id
            );
            let commit = git.commit(&Draft {
                tree: &ground.code,
                parents: &parents,
                message: &message,
                at: request.at,
            })?;
            self.advance(&commit, ground.code.clone(), ground)?;
            ground.origin =
                base.as_ref().map_or_else(|| Ok(ground.origin.clone()), |base| git.tree_of(base))?;
        }
        Ok(match git.land(&ground.base, &ground.head.commit)? {
            Landing::Landed => Product::Landed { commit: ground.head.commit.clone() },
            Landing::Moved => Product::Overtaken,
            Landing::Blocked(reason) => Product::Blocked { reason },
        })
    }
}

fn has_markers(bytes: &[u8]) -> bool {
    bytes
        .split(|byte| *byte == b'\n')
        .any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
}
