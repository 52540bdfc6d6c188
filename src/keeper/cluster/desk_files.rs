//! A desk in transit: regular files with plain names, within limits.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::git::disk;
use crate::keeper::relay::{Frame, Link};

/// Higher than the daemon's own desk limits, so that the daemon refuses an oversized desk as it does for a local turn.
const MOST_FILES: usize = 2000;
const MOST_BYTES: usize = 48 << 20;

#[derive(Default)]
pub struct DeskFiles {
    files: BTreeMap<String, Vec<u8>>,
    bytes: usize,
}

impl DeskFiles {
    /// Follows no link, and leaves out what does not fit.
    pub fn collect(desk: &Path) -> Self {
        let mut desk_files = Self::default();
        let stands = desk.ancestors().take(2).all(disk::is_folder);
        let mut folders: VecDeque<_> = stands.then(|| desk.to_owned()).into_iter().collect();
        while desk_files.files.len() < MOST_FILES
            && let Some(folder) = folders.pop_front()
        {
            for (path, kind) in disk::entries(&folder) {
                let name = path.strip_prefix(desk).ok().and_then(Path::to_str).map(str::to_owned);
                if kind.is_dir() {
                    folders.push_back(path);
                } else if let (Some(name), Some(content)) = (name, disk::read(&path)) {
                    let _ = desk_files.add(name, content);
                }
            }
        }
        desk_files
    }

    pub fn add(&mut self, name: String, content: Vec<u8>) -> Result<()> {
        check(&name)?;
        ensure!(
            self.files.len() < MOST_FILES && self.bytes + content.len() <= MOST_BYTES,
            "the desk is too large"
        );
        self.bytes += content.len();
        self.files.insert(name, content);
        Ok(())
    }

    /// Does nothing if there is no such file.
    pub fn rewrite(&mut self, name: &str, text: &str) {
        if let Some(content) = self.files.get_mut(name) {
            *content = text.into();
        }
    }

    pub fn changed_from(mut self, given: &Self) -> Self {
        self.files.retain(|name, content| given.files.get(name) != Some(content));
        self
    }

    pub fn send(self, link: &Link) -> io::Result<()> {
        self.files.into_iter().try_for_each(|(name, content)| link.send(Frame::Paper { name, content }))
    }

    /// The names that are no longer on `desk` in any form.
    pub fn missing_from(&self, desk: &Path) -> Vec<String> {
        self.files.keys().filter(|name| !disk::exists(&desk.join(name))).cloned().collect()
    }

    /// Writes the files to `desk` and deletes `removed`. No agent may have touched `desk`, or it could hold links.
    pub fn lay(&self, desk: &Path, removed: &[String]) -> Result<()> {
        for name in removed {
            check(name)?;
            disk::remove(&desk.join(name))?;
        }
        for (name, content) in &self.files {
            let path = desk.join(name);
            // The turn may have replaced a file with a folder of the same name.
            if let Some(paper) = path.ancestors().skip(1).find(|above| above.is_file()) {
                disk::remove(paper)?;
            }
            disk::ensure(&path, content)?;
        }
        Ok(())
    }
}

fn check(name: &str) -> Result<()> {
    ensure!(name.split('/').all(|part| !matches!(part, "" | "." | "..")), "{name:?} is no name for a paper");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_off_the_desk() {
        let desk = tempfile::tempdir().unwrap();
        for name in ["", ".", "../x", "a/../../x", "a//b", &format!("{}/x", desk.path().display())] {
            assert!(DeskFiles::default().add(name.into(), Vec::new()).is_err(), "{name}");
            assert!(
                DeskFiles::default().lay(&desk.path().join("a/b/desk"), &[name.into()]).is_err(),
                "{name}"
            );
        }
    }
}
