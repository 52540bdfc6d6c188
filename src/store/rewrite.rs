//! Changing a file that a person may be saving at that very moment, exactly once across crashes.
//!
//! The new text waits in a slot, a folder of the turn named after what was read and what is to be written. The
//! slot's file and the real one are exchanged. What the slot then holds tells everything: the new text (not yet
//! done), what was read (done), or a save that raced us (to be put back).

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::disk::{Care, Trust};
use super::folder::Folder;
use crate::format::digest::Digest;

const SLOTS: &str = "replaced";
const ABSENT: &str = "absent";
const TRIES: usize = 8;

/// The file is in the middle of a save. Trying again shortly will do.
#[derive(Debug)]
pub struct BeingSaved(pub PathBuf);

impl std::fmt::Display for BeingSaved {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} is being saved", self.0.display())
    }
}

impl std::error::Error for BeingSaved {}

type Content = Option<Vec<u8>>;

impl Folder<'_> {
    /// Replaces the content of `name` by `change` of it, on behalf of `turn`, unless that has been done.
    pub fn rewrite(
        &self,
        turn: &str,
        name: &str,
        change: impl Fn(Option<&[u8]>) -> Result<Content>,
    ) -> Result<()> {
        let disk = &self.store.disk;
        let (target, slots) =
            (self.real_path(name), self.turn_path(turn).join(SLOTS).join(Digest::of(name).as_str()));
        for _ in 0..TRIES {
            if let Some(slot) = disk.list(&slots)?.into_iter().find(|slot| !slot.name.starts_with('.')) {
                if self.went_through(&slots.join(&slot.name), &slot.name, &target)? {
                    return Ok(());
                }
                disk.remove(&slots)?;
            }
            let read = self.content(&target)?;
            if disk.is_being_written(&target) {
                break;
            }
            let new = change(read.as_deref())?;
            if new == read {
                return Ok(());
            }
            let (staging, slot) =
                (slots.join(".staging"), slots.join(format!("{}-{}", label(&read), label(&new))));
            disk.remove(&staging)?;
            disk.make_folder(&staging)?;
            if let Some(bytes) = &new {
                disk.write(&staging.join(FILE), bytes, Care::Staged)?;
            }
            disk.rename(&staging, &slot)?;
            match disk.swap(&slot.join(FILE), &target) {
                // The file came or went under us, which the next round sees.
                Err(error)
                    if matches!(
                        error.kind(),
                        std::io::ErrorKind::AlreadyExists | std::io::ErrorKind::NotFound
                    ) => {}
                other => other?,
            }
        }
        Err(BeingSaved(self.shown.join(name)).into())
    }

    fn went_through(&self, slot: &Path, name: &str, target: &Path) -> Result<bool> {
        let disk = &self.store.disk;
        let ((read, new), file) = (name.split_once('-').unwrap_or_default(), slot.join(FILE));
        let still_open = disk.is_being_written(&file);
        let displaced = label(&self.content(&file)?);
        if displaced == new {
            return Ok(false);
        }
        if displaced == read && !still_open {
            return Ok(true);
        }
        // We displaced a save. Its very file goes back, since its writer may not have finished.
        if label(&self.content(target)?) == new {
            disk.swap(&file, target)?;
            // Or they have saved once more since we looked, and that is the one to keep.
            if label(&self.content(&file)?) != new {
                disk.swap(&file, target)?;
            }
            return Ok(false);
        }
        // They have saved over our version since. What we displaced stays in the slot.
        Ok(true)
    }

    fn content(&self, path: &Path) -> Result<Content> {
        Ok(self.store.disk.read(path, Trust::Person)?.map(|saved| saved.bytes))
    }
}

const FILE: &str = "file";

fn label(content: &Content) -> String {
    content.as_ref().map_or_else(|| ABSENT.to_owned(), |bytes| Digest::of(bytes).to_string())
}
