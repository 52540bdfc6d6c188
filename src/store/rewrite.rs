//! Changing a file that a person may be saving at that very moment, exactly once across crashes.
//!
//! The new text waits in a slot, a folder of the turn named after what was read and what is to be written. The
//! slot's file and the real one are exchanged. What the slot then holds tells everything: the new text (not yet
//! done), what was read (done), or a save that raced us (to be put back, or merged with one that has followed it).

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::folder::Folder;
use crate::disk::{Durability, Trust};
use crate::format::digest::Digest;
use crate::format::merge::{self, Rights};
use crate::format::{plan, text};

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
        self.exchange(&self.turn_path(turn).join(SLOTS).join(Digest::of(name).as_str()), name, &change)
    }

    /// Like `rewrite`, for a person's command, which is never replayed after a crash.
    pub fn edit(&self, name: &str, change: impl Fn(Option<&[u8]>) -> Result<Content>) -> Result<()> {
        let slots = self.path.join(format!(".{SLOTS}-{:016x}", fastrand::u64(..)));
        self.exchange(&slots, name, &change)?;
        Ok(self.store.disk.remove(&slots)?)
    }

    fn exchange(
        &self,
        slots: &Path,
        name: &str,
        change: &dyn Fn(Option<&[u8]>) -> Result<Content>,
    ) -> Result<()> {
        let (disk, target) = (&self.store.disk, self.real_path(name));
        for _ in 0..TRIES {
            if let Some(slot) = disk.list(slots)?.into_iter().find(|slot| !slot.name.starts_with('.')) {
                if self.went_through(&slots.join(&slot.name), &slot.name, name)? {
                    return Ok(());
                }
                disk.remove(slots)?;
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
                disk.write(&staging.join(FILE), bytes, Durability::Staged)?;
            }
            if plan::is_plan_file(name)
                && let Some(bytes) = read
            {
                disk.write(&staging.join(READ), &bytes, Durability::Staged)?;
            }
            disk.rename(&staging, &slot)?;
            match disk.swap(&slot.join(FILE), &target) {
                // The file was created or deleted meanwhile. The next try handles that.
                Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => {}
                other => other?,
            }
        }
        Err(BeingSaved(self.shown.join(name)).into())
    }

    fn went_through(&self, slot: &Path, labels: &str, name: &str) -> Result<bool> {
        let (disk, target) = (&self.store.disk, self.real_path(name));
        let ((read, new), file) = (labels.split_once('-').unwrap_or_default(), slot.join(FILE));
        let still_open = disk.is_being_written(&file);
        let displaced = label(&self.content(&file)?);
        if displaced == new {
            return Ok(false);
        }
        if displaced == read && !still_open {
            return Ok(true);
        }
        // We displaced a person's save. Swap the same file back, since its writer may still have it open.
        if label(&self.content(&target)?) == new && disk.list(&slot.join(REUNION))?.is_empty() {
            if !still_open
                && plan::is_plan_file(name)
                && let Some(bytes) = self.content(&file)?
            {
                disk.write(&slot.join(RESTORED), &bytes, Durability::Durable)?;
            }
            disk.swap(&file, &target)?;
            if label(&self.content(&file)?) == new {
                return Ok(false);
            }
        }
        self.reunite(slot, name).map(|()| true)
    }

    /// Combines two saves by a person: one without our change, now in the slot, and one made on top of our change.
    fn reunite(&self, slot: &Path, name: &str) -> Result<()> {
        let (disk, file) = (&self.store.disk, slot.join(FILE));
        if disk.is_being_written(&file) {
            return Err(BeingSaved(self.shown.join(name)).into());
        }
        let Some(displaced) = disk.read(&file, Trust::Person)? else { return Ok(()) };
        let (read, restored) = (self.content(&slot.join(READ))?, self.content(&slot.join(RESTORED))?);
        self.exchange(&slot.join(REUNION), name, &|current| {
            let texts = [read.as_deref(), restored.as_deref(), current, Some(&displaced.bytes)]
                .map(|bytes| bytes.map(str::from_utf8).transpose());
            if let [Ok(base), Ok(restored), Ok(one), Ok(other)] = texts
                && plan::is_plan_file(name)
            {
                let other = other.filter(|text| !text::trim(text).is_empty()).or(base);
                let merge = |base: Option<&str>, one: Option<&str>, other: Option<&str>| {
                    merge::merge(name.as_ref(), base, one, other, Rights::Everything).text
                };
                let merged = match restored {
                    // A third save was made on top of the one that was swapped back, and has the last word.
                    Some(first) if restored != other && restored != one && !text::trim(first).is_empty() => {
                        merge(restored, one, merge(base, restored, other).as_deref())
                    }
                    _ => merge(base, one, other),
                };
                return Ok(merged.map(String::into_bytes));
            }
            let standing = disk.stat(&self.real_path(name))?;
            let is_later = standing.is_some_and(|stat| stat.modified_at < displaced.stat.modified_at);
            Ok(if is_later { Some(displaced.bytes.clone()) } else { current.map(<[u8]>::to_vec) })
        })
    }

    fn content(&self, path: &Path) -> Result<Content> {
        Ok(self.store.disk.read(path, Trust::Person)?.map(|saved| saved.bytes))
    }
}

const FILE: &str = "file";
/// A copy of what was read, for a file that can be merged.
const READ: &str = "read";
/// A copy of the displaced save, made before it is swapped back.
const RESTORED: &str = "restored";
/// The slots of the rewrite that brings a displaced save back.
const REUNION: &str = "reunion";

fn label(content: &Content) -> String {
    content.as_ref().map_or_else(|| ABSENT.to_owned(), |bytes| Digest::of(bytes).to_string())
}
