//! One loop's folder: the files by which it is steered, and those that the daemon derives.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use strum::VariantArray;

use super::{Store, to_json};
use crate::disk::{Durability, Listed, Trust};
use crate::engine::seen::Seen;
use crate::engine::snapshot::Marker;
use crate::flows::construct::DRAFT;
use crate::format::event::LoggedEvent;
use crate::format::github::{self, Link};
use crate::format::judging;
use crate::format::plan::{PLAN, PlanFiles, TASKS};
use crate::format::problem::Problem;
use crate::format::schema::near_miss;
use crate::format::spec_import::Imported;

pub const INBOX: &str = "inbox";
pub const TURNS: &str = "turns";
const IMPORTED: &str = "imported.json";
const IDEA: &str = "idea.md";
pub const EVENTS: &str = "events.jsonl";

#[derive(Clone)]
pub struct Folder<'a> {
    pub(super) store: &'a Store,
    pub id: &'a str,
    pub path: PathBuf,
    /// From the root, for messages.
    pub shown: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct PlanAsSeen {
    files: PlanFiles,
}

impl Folder<'_> {
    /// Whether a change to this entry of a loop's folder can matter to a decision.
    pub fn steers(name: &str) -> bool {
        let files = [PLAN, TASKS, INBOX, IDEA, DRAFT, judging::FILE, github::FILE]
            .into_iter()
            .chain(Marker::VARIANTS.iter().map(|marker| marker.name()));
        files.into_iter().any(|file| file.eq_ignore_ascii_case(name))
    }

    /// The loop's folder, and the folders in it that a person writes in.
    pub fn edited_folders(&self) -> [PathBuf; 3] {
        [self.path.clone(), self.path.join(TASKS), self.path.join(INBOX)]
    }

    pub fn events_path(&self) -> PathBuf {
        self.path.join(EVENTS)
    }

    pub fn exists(&self) -> bool {
        self.holds("")
    }

    /// Whether [`create`](Self::create) has run, as it has before the loop gets a branch.
    pub fn is_created(&self) -> bool {
        self.holds(INBOX) && self.holds(TASKS)
    }

    /// The spec of a loop that `superloop construct` began, which stays out of `specs/`.
    pub fn idea(&self) -> Option<PathBuf> {
        self.holds(IDEA).then(|| self.shown.join(IDEA))
    }

    /// Creates the folder atomically, so that a daemon that sees it also finds the idea.
    pub fn create_with_idea(&self, idea: &str) -> Result<()> {
        self.store.prepare()?;
        let (disk, staging) = (&self.store.disk, self.path.with_file_name(format!(".{}", self.id)));
        disk.write(&staging.join(IDEA), idea.as_bytes(), Durability::Staged)?;
        Ok(disk.rename(&staging, &self.path)?)
    }

    pub fn has_turns(&self) -> bool {
        self.holds(TURNS)
    }

    pub fn holds(&self, name: &str) -> bool {
        self.store.disk.stat(&self.path.join(name)).is_ok_and(|stat| stat.is_some())
    }

    /// Makes the folders that a person would write into.
    pub fn create(&self) -> Result<()> {
        Ok([INBOX, TASKS]
            .into_iter()
            .filter(|name| *name == INBOX || self.store.lone.is_none())
            .try_for_each(|name| self.store.disk.make_folder(&self.path.join(name)))?)
    }

    pub fn set_marker(&self, marker: Marker, text: &str) -> Result<()> {
        self.write(marker.name(), text.as_bytes(), Durability::Durable)
    }

    /// Removes the marker's file in every letter case that counts as the marker.
    pub fn remove_marker(&self, marker: Marker) -> Result<()> {
        let disk = &self.store.disk;
        let mut files = self.markers_among(&disk.list(&self.path)?);
        files.retain(|(found, _)| *found == marker);
        Ok(files.iter().try_for_each(|(_, path)| disk.remove(path))?)
    }

    /// The markers among the folder's entries. Of two spellings, the one that commands write comes last.
    pub(super) fn markers_among(&self, entries: &[Listed]) -> Vec<(Marker, PathBuf)> {
        let found = |entry: &Listed| Some((self.marker_of(entry)?, self.path.join(&entry.name)));
        entries.iter().filter_map(found).collect()
    }

    fn marker_of(&self, entry: &Listed) -> Option<Marker> {
        // Markers get deleted, so a person's `Setup` in a lone debate's folder must not be taken for one.
        let any_case = self.store.lone.is_none() && !entry.is_folder;
        let is_named = |name: &str| entry.name == name || (any_case && entry.name.eq_ignore_ascii_case(name));
        Marker::VARIANTS.iter().copied().find(|marker| is_named(marker.name()))
    }

    /// A warning for each entry that looks meant to steer the loop, and is not read.
    pub(super) fn misnamed_files(&self) -> Vec<Problem> {
        if self.store.lone.is_some() {
            return Vec::new();
        }
        let entries = self.store.disk.list(&self.path).unwrap_or_default();
        let is_listed = |name: &str| entries.iter().any(|entry| entry.name == name);
        let warning = |entry: &Listed| {
            let meant = name_meant_by(&entry.name)?;
            // Where the file system ignores letter case, the right name finds the file.
            let is_found = entry.name.eq_ignore_ascii_case(meant) && !is_listed(meant) && self.holds(meant);
            let is_read = entry.name == meant || is_found || self.marker_of(entry).is_some();
            let (message, hint) = (format!("`{}` is not read", entry.name), format!("name it `{meant}`"));
            (!is_read).then(|| Problem::warning(self.shown.join(&entry.name), 1, message, hint))
        };
        entries.iter().filter_map(warning).collect()
    }

    /// Leaves a note in the inbox. Notes are read in the order of their names.
    pub fn add_note(&self, text: &str, now: jiff::Timestamp) -> Result<PathBuf> {
        self.write_note(&format!("{}-{:04x}", now.strftime("%Y%m%d-%H%M%S%.3f"), fastrand::u16(..)), text)
    }

    pub fn write_note(&self, name: &str, text: &str) -> Result<PathBuf> {
        let name = format!("{INBOX}/{name}.md");
        self.write(&name, format!("{}\n", text.trim_end()).as_bytes(), Durability::Durable)?;
        Ok(self.shown.join(name))
    }

    pub fn write(&self, name: &str, bytes: &[u8], durability: Durability) -> Result<()> {
        Ok(self.store.disk.write(&self.real_path(name), bytes, durability)?)
    }

    /// Writes a derived file, unless it says this already.
    pub fn derive(&self, name: &str, bytes: &[u8]) -> Result<()> {
        if self.read(name).as_deref() == Some(bytes) {
            return Ok(());
        }
        self.write(name, bytes, Durability::Derived)
    }

    pub fn remove_derived(&self, name: &str) -> Result<()> {
        if self.holds(name) { Ok(self.store.disk.remove(&self.path.join(name))?) } else { Ok(()) }
    }

    /// For showing and for prompts; never for deciding.
    pub fn read(&self, name: impl AsRef<Path>) -> Option<Vec<u8>> {
        Some(self.store.disk.read(&self.path.join(name), Trust::Ours).ok()??.bytes)
    }

    /// Like `read`, with any bytes that are not UTF-8 replaced.
    pub fn text(&self, name: impl AsRef<Path>) -> Option<String> {
        Some(String::from_utf8_lossy(&self.read(name)?).into_owned())
    }

    /// The path of `name`, with a symbolic link resolved so that a write keeps the link.
    pub(super) fn real_path(&self, name: &str) -> PathBuf {
        let path = self.path.join(name);
        self.store.disk.follow(&path).unwrap_or(path)
    }

    pub fn log(&self, events: &[LoggedEvent]) -> Result<()> {
        let mut lines = Vec::new();
        for event in events {
            serde_json::to_writer(&mut lines, event)?;
            lines.push(b'\n');
        }
        Ok(self.store.disk.append_lines(&self.path.join(EVENTS), &lines)?)
    }

    /// Empty if the loop has nothing to do with GitHub.
    pub fn link(&self) -> Link {
        self.read(github::FILE).and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    pub fn imported(&self) -> Option<Imported> {
        serde_json::from_slice(&self.read(IMPORTED)?).ok()
    }

    pub fn save_imported(&self, imported: &Imported) -> Result<()> {
        self.write(IMPORTED, &super::to_json(imported)?, Durability::Durable)
    }

    pub fn save_link(&self, link: &Link) -> Result<()> {
        self.write(github::FILE, &super::to_json(link)?, Durability::Durable)
    }

    pub fn seen(&self) -> Option<Seen> {
        self.store.record(&self.record("json"))
    }

    pub fn save_seen(&self, seen: &Seen) -> Result<()> {
        self.store.save_record(&self.record("json"), seen, Durability::Derived)
    }

    pub fn forget_seen(&self) -> Result<()> {
        let remove = |kind| self.store.disk.remove(&self.store.record_path(&self.record(kind)));
        Ok(["json", "plan"].into_iter().try_for_each(remove)?)
    }

    /// The plan as the log last knew it, to tell what a person has changed.
    pub fn plan_as_seen(&self) -> PlanFiles {
        self.store.record::<PlanAsSeen>(&self.record("plan")).map(|seen| seen.files).unwrap_or_default()
    }

    pub fn save_plan_as_seen(&self, files: PlanFiles) -> Result<()> {
        self.store.save_record(&self.record("plan"), &PlanAsSeen { files }, Durability::Derived)
    }

    fn record(&self, kind: &str) -> String {
        format!("seen/{}.{kind}", self.id)
    }

    pub(super) fn write_json(
        &self,
        path: &Path,
        value: &impl Serialize,
        durability: Durability,
    ) -> Result<()> {
        Ok(self.store.disk.write(path, &to_json(value)?, durability)?)
    }
}

/// The steering file that `name` was probably meant to be, allowing for letter case, extension or a typo.
fn name_meant_by(name: &str) -> Option<&'static str> {
    fn stem(name: &str) -> &str {
        name.split('.').next().unwrap_or(name)
    }
    let is_backup = name.starts_with('#') || ["~", ".bak", ".orig"].iter().any(|end| name.ends_with(end));
    if is_backup {
        return None;
    }
    let known = || Marker::VARIANTS.iter().map(|marker| marker.name()).chain([judging::FILE, INBOX, TASKS]);
    let meant = near_miss(stem(name), known().map(stem))?;
    known().find(|name| stem(name) == meant)
}
