//! The second layout: one debate, whose loop's folder is any folder that holds a `problem.md`.

use std::path::PathBuf;

use anyhow::Result;

use super::folder::{EVENTS, TURNS};
use super::{SPECS, Store};
use crate::engine::snapshot::Marker;
use crate::flows::debate::SYNTHESIS;
use crate::format::judging;
use crate::format::problem::{Checked, Problem};
use crate::format::settings::{Debate, Settings, Workflow};

pub const ID: &str = "debate";
pub const PROBLEM: &str = "problem.md";
const TERMS: &str = "debate-config.json";
/// Separate from the records of a daemon that runs in the same folder.
const RECORDS: &str = ".superloop/debate";

/// Where a lone debate's files are. The paths are absolute.
#[derive(Debug, Clone)]
pub struct Lone {
    pub folder: PathBuf,
    /// The debate's settings. The file need not exist.
    pub terms: PathBuf,
}

impl Lone {
    pub fn new(folder: PathBuf, terms: Option<PathBuf>) -> Self {
        Self { terms: terms.unwrap_or_else(|| folder.join(TERMS)), folder }
    }

    pub fn spec(&self) -> PathBuf {
        self.folder.join(PROBLEM)
    }

    pub fn records(&self) -> PathBuf {
        self.folder.join(RECORDS)
    }

    /// Whether the folder is known for a debate's, and is not where a daemon would run.
    pub fn is_only_a_debate(&self) -> bool {
        self.records().is_dir() && ![SPECS, ".git"].iter().any(|name| self.folder.join(name).exists())
    }

    /// Refuses to begin where a file of the person's would be obeyed, replaced or removed.
    pub fn check_room(&self) -> Result<(), Problem> {
        let holds = |name: &str| self.folder.join(name).exists();
        if self.records().is_dir() && holds(TURNS) {
            return Ok(());
        }
        let consumed = [Marker::Start, Marker::Accept, Marker::Merge].map(Marker::name);
        let written = [TURNS, judging::FILE, "debate/round-1", SYNTHESIS];
        // A run that was refused before its first turn has left these.
        let logs =
            if self.records().is_dir() { Vec::new() } else { vec![EVENTS, super::history::CHECKPOINT] };
        match consumed.into_iter().chain(written).chain(logs).find(|name| holds(name)) {
            Some(name) => Err(Problem::error(
                self.folder.join(name),
                1,
                "a new debate needs this name for a file of its own",
                "move it away, or give the debate a folder of its own",
            )),
            None => Ok(()),
        }
    }
}

impl Store {
    /// Forces a lone debate's settings: the debate workflow, no `after`, no draft, and `debate` from its own file.
    pub(super) fn fit_to_layout(
        &self,
        (settings, mut problems): (Settings, Vec<Problem>),
    ) -> Checked<Settings> {
        let Some(lone) = &self.lone else { return Ok((settings, problems)) };
        let mut settings =
            Settings { workflow: Workflow::Debate, after: Vec::new(), draft: false, ..settings };
        if let Some(saved) = self.file(&lone.terms)? {
            let (debate, warnings) = Debate::parse(&lone.terms, &saved.bytes)?;
            settings.debate = debate;
            problems.extend(warnings);
        }
        Ok((settings, problems))
    }
}
