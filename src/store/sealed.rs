//! A loop's sealed tests, which no agent is shown.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Store;
use super::layout::SEALED;
use crate::disk::Trust;
use crate::format::digest::Digest;
use crate::format::problem::Problem;
use crate::git::Git;

/// Deeper folders are taken for a circle of links.
const DEPTH: usize = 16;

impl Store {
    /// Of the names and contents of the sealed tests. None if there are none.
    pub(super) fn sealed_digest(&self, id: &str) -> Option<Digest> {
        let (folder, mut files) = (self.root.join(SEALED).join(id), Vec::new());
        self.add_files(&folder, Path::new(""), &mut files).ok()?;
        files.sort();
        (!files.is_empty()).then(|| Digest::of_value(&files))
    }

    fn add_files(
        &self,
        top: &Path,
        folder: &Path,
        files: &mut Vec<(String, Option<Digest>)>,
    ) -> io::Result<()> {
        for listed in self.disk.list(&top.join(folder))? {
            let path = folder.join(&listed.name);
            if listed.is_folder && path.components().count() < DEPTH {
                self.add_files(top, &path, files)?;
            } else {
                let saved = self.disk.read(&top.join(&path), Trust::Person).ok().flatten();
                files
                    .push((path.to_string_lossy().into_owned(), saved.map(|saved| Digest::of(&saved.bytes))));
            }
        }
        Ok(())
    }

    /// The folder of the sealed tests, if it has any. They are refused if every worktree would have them.
    pub fn sealed_tests(&self, id: &str, git: &dyn Git) -> Result<Option<PathBuf>> {
        let folder = Path::new(SEALED).join(id);
        if git.is_committed(&folder)? {
            let hint = format!(
                "run `git rm -r --cached {}`, commit, and add `/sealed/` to .superloop/.gitignore",
                folder.display()
            );
            return Err(Problem::error(
                &folder,
                1,
                "the sealed tests are committed, so agents can read them",
                hint,
            )
            .into());
        }
        Ok(self.sealed_digest(id).map(|_| self.root.join(folder)))
    }
}
