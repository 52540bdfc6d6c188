//! Measures files of the code, for a workflow that has to know their size.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Executor;
use super::git_state::paths_of;
use crate::format::extent::{Extent, Measuring};

/// Each file costs a call of git.
const MOST_FILES: usize = 500;

impl Executor<'_> {
    /// Measures the wanted files, skipping binary files and paths that are not in the code.
    pub(super) fn measure(&self, wanted: &Measuring) -> Result<Vec<Extent>> {
        let (git, Some(git_state)) = (&self.world.git, &self.snapshot().git_state) else {
            return Ok(Vec::new());
        };
        let changes =
            if wanted.changed { git.changes(&git_state.origin, &git_state.code)? } else { Vec::new() };
        let paths: BTreeSet<_> = wanted.paths.iter().cloned().chain(paths_of(&changes)).collect();
        let mut extents = Vec::new();
        for path in git.files(&git_state.code)?.iter().filter(|path| paths.contains(*path)).take(MOST_FILES) {
            let bytes = git.read(&git_state.code, path)?.filter(|bytes| !bytes.contains(&0));
            extents.extend(
                bytes.map(|bytes| Extent::of(path, &String::from_utf8_lossy(&bytes), &wanted.keyword)),
            );
        }
        Ok(extents)
    }
}
