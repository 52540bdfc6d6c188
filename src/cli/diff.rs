//! `superloop diff`

use std::process::ExitCode;

use anyhow::{Context as _, Result};

use super::context::{Context, Which};
use super::output;
use crate::engine::handover::{Handover, Merging};
use crate::engine::snapshot::Snapshot;
use crate::format::tree::Oid;
use crate::git::{DiffStyle, Git};
use crate::query::inspect::Query;

const MOST_BYTES: usize = 64 << 20;

/// Show what a loop has changed in the code so far
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Only the files, and how much of each
    #[arg(long)]
    stat: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        let snapshot = self.which.view(&Query::new(&world))?.snapshot;
        let (origin, code) = trees(&snapshot, &*world.git)?;
        if code == origin {
            output::warn(format!("{} has changed nothing.", snapshot.id));
            return Ok(ExitCode::SUCCESS);
        }
        output::done(world.git.diff(
            &origin,
            &code,
            if self.stat { DiffStyle::Stat } else { DiffStyle::Patch },
            MOST_BYTES,
        )?)
    }
}

/// The two trees to compare: the loop's starting point, and its code with any hand edits since the last turn.
fn trees(snapshot: &Snapshot, git: &dyn Git) -> Result<(Oid, Oid)> {
    let git_state = snapshot.git_state.as_ref().with_context(|| format!("{} has not begun", snapshot.id))?;
    let is_at_work = snapshot.loop_state.completion.is_none() || git_state.workspace.is_own();
    let mut code = git_state.code.clone();
    // Skip hand edits while a turn runs: the workspace may hold changes of that turn that will be undone.
    if snapshot.workspace_open && is_at_work && snapshot.live.is_empty() {
        let files = git.survey(&git_state.workspace)?.tree;
        let edited: Vec<_> =
            git.changes(&git_state.tree, &files)?.into_iter().map(|change| change.path).collect();
        code = git.overlay(&code, &files, &edited)?;
    }
    if let Handover::Merging(Merging { base: Some(base), .. }) = &snapshot.loop_state.handover {
        return Ok((git.tree_of(base)?, code));
    }
    let Some(branch) = snapshot.branch() else { return Ok((git_state.origin.clone(), code)) };
    let tip = if snapshot.live.is_empty() { git.tip(&branch)? } else { branch.head.clone() };
    // Once the worktree is removed, a person may have added commits to the branch, so use its tip.
    if !snapshot.workspace_open && (snapshot.loop_state.completion.is_some() || tip != branch.head) {
        code = git.tree_of(&tip)?;
    }
    let origin = match git.resolve(snapshot.base())? {
        Some(onto) => git.fork(&branch, &tip, snapshot.base(), &onto)?.origin,
        None => branch.origin,
    };
    Ok((origin, code))
}
