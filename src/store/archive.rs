//! Moves a loop's files: to the archive and back, or to another id.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Store;
use super::layout::{LOOPS, RECORDS, SEALED};
use super::relocate::FORMER_IDS;
use crate::disk::Durability;

const RECORD: &str = "removal.json";
const SPEC: &str = "spec.md";
const FOLDER: &str = "loop";
const TESTS: &str = "sealed";

/// The place of one removed loop. Loops of one id are numbered from 1.
pub struct Archive<'a> {
    store: &'a Store,
    id: &'a str,
    pub number: u32,
}

impl<'a> Archive<'a> {
    pub fn new(store: &'a Store, id: &'a str, number: u32) -> Self {
        Self { store, id, number }
    }

    /// The first place that holds no loop's folder. That of a removal which was cut short is one.
    pub fn next(store: &'a Store, id: &'a str) -> Self {
        let number = (1..).find(|number| !store.has(Self::new(store, id, *number).path(FOLDER)));
        Self::new(store, id, number.unwrap_or_default())
    }

    pub fn record<T: DeserializeOwned>(&self) -> Option<T> {
        self.store.record(&self.name(RECORD))
    }

    pub fn save_record(&self, record: &impl Serialize) -> Result<()> {
        self.store.save_record(&self.name(RECORD), record, Durability::Durable)
    }

    pub fn forget_record(&self) -> Result<()> {
        Ok(self.store.disk.remove(&self.store.record_path(&self.name(RECORD)))?)
    }

    /// Moves the loop's files in. The spec goes before the folder, since a spec without one starts a new loop.
    pub fn take(&self, spec: &Path) -> Result<()> {
        let store = self.store;
        store.move_if_there(&sealed(self.id), &self.path(TESTS))?;
        store.move_if_there(spec, &self.path(SPEC))?;
        store.move_if_there(&folder(self.id), &self.path(FOLDER))?;
        store.folder(self.id).forget_seen()
    }

    /// Whether another loop has taken this one's id.
    pub fn is_displaced(&self, spec: &Path) -> bool {
        let store = self.store;
        (store.has(self.path(SPEC)) && store.has(spec))
            || (store.has(self.path(FOLDER)) && store.folder(self.id).has_turns())
    }

    pub fn give_back_folder(&self) -> Result<()> {
        if self.store.has(self.path(FOLDER)) {
            self.store.set_aside(self.id)?;
        }
        self.store.move_if_there(&self.path(FOLDER), &folder(self.id))
    }

    pub fn give_back(&self, spec: &Path) -> Result<()> {
        self.store.move_if_there(&self.path(TESTS), &sealed(self.id))?;
        self.store.move_if_there(&self.path(SPEC), spec)
    }

    fn name(&self, file: &str) -> String {
        format!("archive/{}/{}/{file}", self.id, self.number)
    }

    fn path(&self, file: &str) -> PathBuf {
        Path::new(RECORDS).join(self.name(file))
    }
}

impl Store {
    /// Gives loop `old`'s folder and sealed tests to `new`, whose own folder has no turns.
    pub fn rename_loop(&self, old: &str, new: &str) -> Result<()> {
        let (from, to) = (self.folder(old), self.folder(new));
        let former = format!("{}{old}\n", from.text(FORMER_IDS).unwrap_or_default());
        from.write(FORMER_IDS, former.as_bytes(), Durability::Durable)?;
        self.move_if_there(&sealed(old), &sealed(new))?;
        // What people were told of the loop is not told again.
        if let Some(seen) = from.seen() {
            to.save_seen(&seen)?;
        }
        to.save_plan_as_seen(from.plan_as_seen())?;
        // One step, so that the spec is never without a folder.
        self.disk.swap(&from.path, &to.path)?;
        self.set_aside(old)?;
        from.forget_seen()
    }

    /// Archives a folder without turns. It is the daemon's as a rule, but a person may have written in it.
    fn set_aside(&self, id: &str) -> Result<()> {
        let aside = format!("{RECORDS}/archive/{id}/displaced-{:08x}", fastrand::u32(..));
        self.move_if_there(&folder(id), Path::new(&aside))
    }

    /// Both paths are from the root.
    pub fn move_if_there(&self, from: &Path, to: &Path) -> Result<()> {
        if self.has(from) {
            let to = self.root.join(to);
            self.disk.make_folder(to.parent().unwrap_or(&self.root))?;
            self.disk.rename(&self.root.join(from), &to)?;
        }
        Ok(())
    }
}

fn folder(id: &str) -> PathBuf {
    Path::new(LOOPS).join(id)
}

fn sealed(id: &str) -> PathBuf {
    Path::new(SEALED).join(id)
}
