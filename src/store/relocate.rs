//! Turns store absolute paths. A snapshot has those of this checkout, even if it was renamed or copied since.

use std::path::PathBuf;
use std::sync::Arc;

use super::Store;
use crate::engine::snapshot::Snapshot;
use crate::format::turn::GitState;

impl Store {
    pub(super) fn relocate(&self, snapshot: &mut Snapshot) {
        if let Some(path) = self.new_path(snapshot.loop_state.git_state.as_ref())
            && let Some(git_state) = &mut Arc::make_mut(&mut snapshot.loop_state).git_state
        {
            git_state.workspace.path = path;
        }
        for live in &mut snapshot.live {
            let Some(path) = self.new_path(live.request.git_state.as_ref()) else { continue };
            let request = Arc::make_mut(&mut live.request);
            if let Some(launch) = &mut request.launch {
                (launch.cwd, launch.desk) = (path.clone(), Self::desk_path(&path, &request.id));
            }
            if let Some(git_state) = &mut request.git_state {
                git_state.workspace.path = path;
            }
        }
    }

    /// None if the workspace is where it was.
    fn new_path(&self, git_state: Option<&GitState>) -> Option<PathBuf> {
        let workspace = &git_state?.workspace;
        let path = self.locate.as_ref()?(workspace);
        (path != workspace.path).then_some(path)
    }
}
