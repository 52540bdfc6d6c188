//! Measures files of the code, for a workflow that has to know their size.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Actor;
use super::ground::paths_of;
use crate::format::extent::{Extent, Measuring};

/// Each file costs a call of git.
const MOST_FILES: usize = 500;

impl Actor<'_> {
    /// Leaves out what is no text file of the code.
    pub(super) fn measure(&self, wanted: &Measuring) -> Result<Vec<Extent>> {
        let (git, Some(ground)) = (&self.world.git, &self.snapshot().ground) else { return Ok(Vec::new()) };
        let changes = if wanted.changed { git.changes(&ground.origin, &ground.code)? } else { Vec::new() };
        let paths: BTreeSet<_> = wanted.paths.iter().cloned().chain(paths_of(&changes)).collect();
        let mut extents = Vec::new();
        for path in git.files(&ground.code)?.iter().filter(|path| paths.contains(*path)).take(MOST_FILES) {
            let bytes = git.read(&ground.code, path)?.filter(|bytes| !bytes.contains(&0));
            extents.extend(
                bytes.map(|bytes| Extent::of(path, &String::from_utf8_lossy(&bytes), &wanted.keyword)),
            );
        }
        Ok(extents)
    }
}
