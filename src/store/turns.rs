//! The folders under `turns/`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::desk::Given;
use super::folder::{Folder, INBOX, TURNS};
use super::to_json;
use super::version::refuse_newer;
use crate::disk::{Durability, Trust};
use crate::format::launch::{Exit, Started, file};
use crate::format::problem::Problem;
use crate::format::text;
use crate::format::turn::{Outcome, Request, Turn};
use crate::format::warning::Surroundings;

const RESULT: &str = "result.json";
/// The pending result. It is renamed to `result.json` once all that it describes has been done.
const JOURNAL: &str = "journal.json";
const GIVEN: &str = "given.json";
/// Holds the path that `--config` gave, if it gave one.
const CONFIG_PATH: &str = "config-path";
const STAGING: &str = ".staging";
pub(super) const DESK: &str = "desk";

const SURROUNDINGS: &str = "checkout.json";

impl Folder<'_> {
    pub fn turn_path(&self, turn: &str) -> PathBuf {
        self.path.join(TURNS).join(turn)
    }

    pub fn save_surroundings(&self, turn: &str, surroundings: &Surroundings) -> Result<()> {
        self.write(&format!("{TURNS}/{turn}/{SURROUNDINGS}"), &to_json(surroundings)?, Durability::Derived)
    }

    pub fn surroundings(&self, turn: &str) -> Option<Surroundings> {
        serde_json::from_slice(&self.read(format!("{TURNS}/{turn}/{SURROUNDINGS}"))?).ok()
    }

    /// The names of all turns, with their numbers, oldest first.
    pub fn turn_names(&self) -> Result<Vec<(u32, String)>> {
        let listed =
            self.store.disk.list(&self.path.join(TURNS))?.into_iter().filter(|listed| listed.is_folder);
        let mut names: Vec<_> =
            listed.filter_map(|it| Some((it.name.split_once('-')?.0.parse().ok()?, it.name))).collect();
        names.sort();
        Ok(names)
    }

    /// Every turn that has a result, for views. Decisions use the [`History`](super::history::History).
    pub fn turns(&self) -> Result<Vec<Turn>> {
        let mut turns = Vec::new();
        for (_, name) in self.turn_names()? {
            if let Some(outcome) = self.result(&name)? {
                turns.push(Turn { request: self.request(&name)?, outcome });
            }
        }
        Ok(turns)
    }

    /// Creates the turn's folder atomically.
    pub fn record_turn(&self, request: &Request, briefed: Option<(&str, &Given)>) -> Result<()> {
        let (disk, staging) = (&self.store.disk, self.turn_path(STAGING));
        disk.remove(&staging)?;
        self.write_json(&staging.join(file::REQUEST), request, Durability::Staged)?;
        if self.store.config_path != Path::new(super::CONFIG) {
            let path = self.store.config_path.to_string_lossy();
            disk.write(&staging.join(CONFIG_PATH), path.as_bytes(), Durability::Staged)?;
        }
        if let Some((prompt, given)) = briefed {
            disk.write(&staging.join(file::PROMPT), prompt.as_bytes(), Durability::Staged)?;
            self.write_json(&staging.join(GIVEN), given, Durability::Staged)?;
        }
        Ok(disk.rename(&staging, &self.turn_path(&request.folder()))?)
    }

    /// The config under which the latest turn began, unless that was the usual one.
    pub(super) fn config_path(&self) -> Result<Option<PathBuf>> {
        let latest = self.turn_names()?.pop();
        Ok(latest.and_then(|(_, turn)| self.text(self.turn_path(&turn).join(CONFIG_PATH))).map(PathBuf::from))
    }

    /// Moves the notes that a turn took from the inbox into its folder. One that was saved again meanwhile goes back.
    pub fn file_notes(&self, request: &Request) -> Result<()> {
        let (disk, inbox) = (&self.store.disk, self.path.join(INBOX));
        for note in &request.notes {
            let filed = self.turn_path(&request.folder()).join(INBOX).join(&note.name);
            let says = |path: &Path| -> Result<Option<bool>> {
                Ok(disk
                    .read(path, Trust::Person)?
                    .map(|saved| text::trim(&String::from_utf8_lossy(&saved.bytes)) == note.text))
            };
            if says(&filed)?.is_none() && says(&inbox.join(&note.name))? == Some(true) {
                disk.rename(&inbox.join(&note.name), &filed)?;
            }
            if says(&filed)? == Some(false) {
                disk.rename(&filed, &inbox.join(format!("{:04}-{}", request.number, note.name)))?;
            }
        }
        Ok(())
    }

    pub fn request(&self, turn: &str) -> Result<Request, Problem> {
        self.stored(turn, file::REQUEST)?.ok_or_else(|| self.damaged(turn, file::REQUEST, "it is missing"))
    }

    pub fn started(&self, turn: &str) -> Result<Option<Started>, Problem> {
        self.stored(turn, file::STARTED)
    }

    pub fn exit(&self, turn: &str) -> Result<Option<Exit>, Problem> {
        self.stored(turn, file::EXIT)
    }

    pub fn given(&self, turn: &str) -> Result<Given, Problem> {
        Ok(self.stored(turn, GIVEN)?.unwrap_or_default())
    }

    pub fn prompt(&self, turn: &str) -> String {
        self.text(self.turn_path(turn).join(file::PROMPT)).unwrap_or_default()
    }

    /// A file that the turn's agent left on its desk.
    pub fn handed_in(&self, turn: &str, name: &str) -> Option<String> {
        self.text(self.turn_path(turn).join(DESK).join(name))
    }

    pub fn result(&self, turn: &str) -> Result<Option<Outcome>, Problem> {
        self.stored(turn, RESULT)
    }

    pub fn journal(&self, turn: &str) -> Result<Option<Outcome>, Problem> {
        self.stored(turn, JOURNAL)
    }

    pub fn write_journal(&self, turn: &str, outcome: &Outcome) -> Result<()> {
        self.write_json(&self.turn_path(turn).join(JOURNAL), outcome, Durability::Durable)
    }

    /// Makes the journal the result.
    pub fn seal(&self, turn: &str) -> Result<()> {
        let path = self.turn_path(turn);
        Ok(self.store.disk.rename(&path.join(JOURNAL), &path.join(RESULT))?)
    }

    fn stored<T: DeserializeOwned>(&self, turn: &str, name: &str) -> Result<Option<T>, Problem> {
        let found = self.store.disk.read(&self.turn_path(turn).join(name), Trust::Ours);
        let Some(saved) = found.map_err(|error| self.damaged(turn, name, error))? else { return Ok(None) };
        refuse_newer(&saved.bytes, || self.shown.join(TURNS).join(turn).join(name))?;
        serde_json::from_slice(&saved.bytes)
            .map_err(|error| Problem { line: error.line().max(1), ..self.damaged(turn, name, error) })
    }

    fn damaged(&self, turn: &str, name: &str, cause: impl std::fmt::Display) -> Problem {
        let path = self.shown.join(TURNS).join(turn).join(name);
        Problem::error(
            path,
            1,
            format!("this record cannot be read: {cause}"),
            "restore it, or move the turn's folder away",
        )
    }
}
