//! Tells the loop's work from the person's, in a checkout that holds both.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Actor;
use crate::format::tree::Oid;
use crate::format::turn::Ground;

impl Actor<'_> {
    /// The last commit with what the loop has changed since. A file in which that overlaps a person's edit is taken whole.
    pub(super) fn own_work(&self, ground: &Ground) -> Result<Oid> {
        let (git, touched) = (&self.world.git, &self.snapshot().memory.touched);
        let mut paths: Vec<_> = touched.keys().cloned().collect();
        let whole = git.overlay(&ground.committed, &ground.code, &paths)?;

        let mut by_tree = BTreeMap::<_, Vec<_>>::new();
        for (path, tree) in touched {
            by_tree.entry(&tree.0).or_default().push(path.clone());
        }
        let mut found = ground.committed.clone();
        for (tree, paths) in by_tree {
            found = git.overlay(&found, &Oid(tree.clone()), &paths)?;
        }
        if found == ground.committed {
            return Ok(whole);
        }
        // From the files as the loop found them, one side takes the person's edits back and the other adds the loop's.
        let merged = git.merge_trees(&found, &ground.committed, &whole)?;
        paths.retain(|path| !merged.conflicts.contains(path));
        git.overlay(&whole, &merged.tree, &paths)
    }
}
