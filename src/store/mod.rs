//! The files under `.superloop`: where they are, and safe ways to read and write them.

pub mod archive;
pub mod catalog;
pub mod desk;
pub mod folder;
pub mod history;
pub mod in_force;
pub mod layout;
mod lint;
pub mod lone;
pub mod loop_list;
pub mod plan_edit;
mod read;
mod related;
mod relocate;
mod rewrite;
mod sealed;
mod stamp;
mod turns;
mod unread;
mod version;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::folder::Folder;
use self::in_force::Cache;
pub use self::layout::{CONFIG, GITIGNORE, HOME, IGNORED, LOOPS, MACHINE, RECORDS, ROLES, SPECS, TEMPLATES};
use self::lone::Lone;
pub use self::rewrite::BeingSaved;
pub use self::stamp::Stamp;
use crate::disk::{self, Disk, Durability, Saved, Trust};
use crate::engine::spend::Limits;
use crate::format::problem::Problem;
use crate::format::tree::Workspace;
use crate::format::{VERSION, text};

const LIMITS: &str = "limits.json";

pub struct Store {
    pub disk: Arc<dyn Disk>,
    /// The checkout.
    pub root: PathBuf,
    /// From the root, unless it is absolute.
    pub config_path: PathBuf,
    /// Set if the only loop is a debate in a folder of its own. The root then gives just the settings.
    pub lone: Option<Lone>,
    /// Finds the current path of a recorded workspace. If unset, the recorded path is used.
    pub locate: Option<Locate>,
    cache: Cache,
}

pub type Locate = Box<dyn Fn(&Workspace) -> PathBuf + Send + Sync>;

impl Store {
    pub fn new(disk: Arc<dyn Disk>, root: PathBuf) -> Self {
        Self { disk, root, config_path: CONFIG.into(), lone: None, locate: None, cache: Cache::default() }
    }

    pub fn folder<'a>(&'a self, id: &'a str) -> Folder<'a> {
        let shown = self.lone.as_ref().map_or_else(|| Path::new(LOOPS).join(id), |lone| lone.folder.clone());
        Folder { store: self, id, path: self.root.join(&shown), shown }
    }

    /// The id of the loop that a turn's folder belongs to.
    pub fn loop_of_turn(&self, turn: &Path) -> String {
        if self.lone.is_some() {
            return lone::ID.to_owned();
        }
        turn.ancestors().nth(2).and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn spec_path(id: &str) -> PathBuf {
        Path::new(SPECS).join(format!("{id}.md"))
    }

    /// Makes the folder that specs are dropped in, and keeps what the daemon writes out of `git status`.
    pub fn prepare(&self) -> Result<()> {
        if let Some(lone) = &self.lone {
            return Ok(self.disk.write(&lone.records().join(".gitignore"), b"*\n", Durability::Derived)?);
        }
        self.disk.make_folder(&self.root.join(SPECS))?;
        for folder in [LOOPS, RECORDS] {
            let path = self.root.join(folder);
            // A folder that is there already may be one that its owner commits.
            if self.disk.stat(&path)?.is_none() {
                self.disk.write(&path.join(".gitignore"), b"*\n", Durability::Derived)?;
            }
        }
        Ok(())
    }

    /// The prompt with which the user replaces a built-in one.
    pub fn role_prompt(&self, name: &str) -> Result<Option<String>, Problem> {
        let path = Path::new(ROLES).join(format!("{name}.md"));
        let beside = self.lone.as_ref().and_then(|lone| self.text(&lone.folder.join(&path)).transpose());
        let found = beside.or_else(|| self.text(&path).transpose()).transpose()?;
        Ok(found.map(|(text, _)| text::trim(&text).replace("\r\n", "\n")).filter(|text| !text.is_empty()))
    }

    /// Writes the state that scripts for the bash tool read, unless it says this already.
    pub fn derive_state(&self, bytes: &[u8]) -> Result<()> {
        let path = self.root.join(HOME).join("state.json");
        if self.disk.read(&path, Trust::Ours)?.is_none_or(|saved| saved.bytes != bytes) {
            self.disk.write(&path, bytes, Durability::Derived)?;
        }
        Ok(())
    }

    pub fn limits(&self) -> Limits {
        self.record(LIMITS).unwrap_or_default()
    }

    pub fn has_limits(&self) -> bool {
        self.has(self.record_path(LIMITS))
    }

    pub fn save_limits(&self, limits: &Limits) -> Result<()> {
        self.save_record(LIMITS, limits, Durability::Derived)
    }

    /// Reads one of the daemon's own records. None if it is missing or damaged.
    pub fn record<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let saved = self.disk.read(&self.record_path(name), Trust::Ours).ok()??;
        serde_json::from_slice(&saved.bytes).ok()
    }

    pub fn save_record(&self, name: &str, value: &impl Serialize, durability: Durability) -> Result<()> {
        Ok(self.disk.write(
            &self.record_path(name),
            &to_json(&Versioned { version: VERSION, value })?,
            durability,
        )?)
    }

    pub fn record_path(&self, name: &str) -> PathBuf {
        self.lone.as_ref().map_or_else(|| self.root.join(RECORDS), Lone::records).join(name)
    }

    /// Whether a path from the root exists.
    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.disk.stat(&self.root.join(path)).is_ok_and(|stat| stat.is_some())
    }

    /// A file that a person wrote, by its path from the root.
    pub fn file(&self, path: &Path) -> Result<Option<Saved>, Problem> {
        self.disk.read(&self.root.join(path), Trust::Person).map_err(|error| {
            Problem::error(
                path,
                1,
                format!("the file cannot be read: {error}"),
                "make it an ordinary, readable file",
            )
        })
    }

    pub fn text(&self, path: &Path) -> Result<Option<(String, disk::Stat)>, Problem> {
        let Some(saved) = self.file(path)? else { return Ok(None) };
        Ok(Some((text::decode(path, &saved.bytes)?.to_owned(), saved.stat)))
    }
}

#[derive(Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    value: T,
}

/// Pretty JSON with a final newline, as JSON files are stored.
pub fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(value)?;
    bytes.push(b'\n');
    Ok(bytes)
}
