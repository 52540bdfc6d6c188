//! Turns store absolute paths and the branch's name. A snapshot has today's, even if the checkout was moved or copied
//! since, or the loop renamed.

use std::sync::Arc;

use super::{Folder, Store};
use crate::engine::snapshot::Snapshot;
use crate::format::tree::{WorkspaceKind, branch_of};
use crate::format::turn::GitState;

/// In a loop's folder: the ids that it had before, a line each.
pub(super) const FORMER_IDS: &str = "former-ids";

impl Folder<'_> {
    pub(super) fn relocate(&self, snapshot: &mut Snapshot) {
        if let Some(moved) = self.moved(snapshot.loop_state.git_state.as_ref()) {
            Arc::make_mut(&mut snapshot.loop_state).git_state = Some(moved);
        }
        for live in &mut snapshot.live {
            let Some(moved) = self.moved(live.request.git_state.as_ref()) else { continue };
            let (request, path) = (Arc::make_mut(&mut live.request), &moved.workspace.path);
            if let Some(launch) = &mut request.launch {
                (launch.cwd, launch.desk) = (path.clone(), Store::desk_path(path, &request.id));
            }
            request.git_state = Some(moved);
        }
    }

    /// None if everything is where it was.
    fn moved(&self, stored: Option<&GitState>) -> Option<GitState> {
        let mut git_state = stored?.clone();
        if let Some(former) = self.text(FORMER_IDS).filter(|_| git_state.workspace.is_own()) {
            git_state.former_ids = former.lines().map(str::to_owned).collect();
            git_state.workspace.path.set_file_name(self.id);
            if let WorkspaceKind::Worktree { branch } = &mut git_state.workspace.kind {
                let old = std::mem::replace(branch, branch_of(self.id));
                if git_state.head.branch == Some(old) {
                    git_state.head.branch = Some(branch.clone());
                }
            }
        }
        if let Some(locate) = &self.store.locate {
            git_state.workspace.path = locate(&git_state.workspace);
        }
        (Some(&git_state) != stored).then_some(git_state)
    }
}
