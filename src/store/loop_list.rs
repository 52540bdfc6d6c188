//! The list of loops that is kept outside `.superloop`, so that deleting that folder does not go unnoticed.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{HOME, SPECS, Store, Versioned, to_json};
use crate::disk::{Durability, Trust};
use crate::format::VERSION;
use crate::format::problem::Problem;
use crate::format::text::some_of;

const FILE: &str = "loops.json";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoopList {
    pub loops: BTreeSet<String>,
    /// The loops that were deleted with `.superloop`. Cleared when a new loop appears.
    pub lost: BTreeSet<String>,
    /// The loss has been notified.
    pub told: bool,
}

impl LoopList {
    /// Reads the list, and notes the loops lost since it was saved.
    pub fn read(store: &Store, private_dir: &Path) -> Self {
        let saved = store.disk.read(&private_dir.join(FILE), Trust::Ours).ok().flatten();
        let mut loop_list: Self =
            saved.and_then(|saved| serde_json::from_slice(&saved.bytes).ok()).unwrap_or_default();
        loop_list.note_loss(store);
        loop_list
    }

    pub fn save(&self, store: &Store, private_dir: &Path) -> Result<()> {
        let bytes = to_json(&Versioned { version: VERSION, value: self })?;
        Ok(store.disk.write(&private_dir.join(FILE), &bytes, Durability::Derived)?)
    }

    /// A loop is lost only if `specs/` and its folder are both gone. Removing a loop or switching branches keeps one.
    pub fn note_loss(&mut self, store: &Store) {
        if store.lone.is_some() || store.has(SPECS) {
            return;
        }
        let lost: BTreeSet<_> = self.loops.extract_if(.., |id| !store.folder(id).is_created()).collect();
        if !lost.is_empty() {
            (self.lost, self.told) = (lost, false);
        }
    }

    pub fn problem(&self) -> Option<Problem> {
        let message = format!("the folder was deleted, and with it these loops: {}", some_of(&self.lost, 12));
        let hint = "their code is still on their branches, or in the checkout; restore the folder, or save a spec to begin anew";
        (!self.lost.is_empty()).then(|| Problem::error(HOME, 1, message, hint))
    }
}
