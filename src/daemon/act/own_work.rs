//! Tells the loop's work from the person's, in a checkout that holds both.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Executor;
use crate::format::tree::Oid;
use crate::format::turn::GitState;

impl Executor<'_> {
    /// The last commit plus the loop's changes. Where these conflict with a person's edit, the file is taken whole.
    pub(super) fn own_work(&self, git_state: &GitState) -> Result<Oid> {
        let (git, touched) = (&self.world.git, &self.loop_state().touched);
        let mut paths: Vec<_> = touched.keys().cloned().collect();
        let whole = git.overlay(&git_state.committed, &git_state.code, &paths)?;

        let mut by_tree = BTreeMap::<_, Vec<_>>::new();
        for (path, tree) in touched {
            by_tree.entry(&tree.0).or_default().push(path.clone());
        }
        let mut found = git_state.committed.clone();
        for (tree, paths) in by_tree {
            found = git.overlay(&found, &Oid(tree.clone()), &paths)?;
        }
        if found == git_state.committed {
            return Ok(whole);
        }
        // From the files as the loop found them, one side takes the person's edits back and the other adds the loop's.
        let merged = git.merge_trees(&found, &git_state.committed, &whole)?;
        paths.retain(|path| !merged.conflicts.contains(path));
        git.overlay(&whole, &merged.tree, &paths)
    }
}
