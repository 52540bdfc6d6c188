//! A turn's desk: filled with copies before the turn, and read back as untrusted input after it.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Store;
use super::folder::Folder;
use super::turns::DESK;
use crate::disk::{Durability, Trust};
use crate::engine::briefing::REPORT;
use crate::format::digest::Digest;
use crate::format::plan::{self, PlanFiles};
use crate::format::text::MAX_FILE_BYTES;
use crate::format::tree::DESKS;
use crate::runner::DESK_GITIGNORE;

const MOST_FILES: usize = 1000;
const MOST_BYTES: usize = 32 << 20;
const DEEPEST: usize = 4;
/// A person's folder may use up to `1 / SHARE` of a desk's limits.
const SHARE: usize = 4;
const LEFT_OUT: &str = "LEFT-OUT.txt";

/// `given.json`: what lay on the desk when the turn began.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Given {
    pub version: u32,
    pub spec: String,
    /// By the names of the real files.
    pub plan: PlanFiles,
    pub papers: BTreeMap<String, Digest>,
}

/// What lay on the desk when the turn had ended.
#[derive(Debug, Default)]
pub struct Desk {
    pub files: BTreeMap<String, Vec<u8>>,
    /// Names, with the reason why they were not read.
    pub refused: BTreeMap<String, String>,
    /// `files` holds everything on the desk: nothing was refused or skipped.
    is_whole: bool,
}

impl Desk {
    pub fn text(&self, name: &str) -> Option<String> {
        let text = String::from_utf8_lossy(self.files.get(name)?);
        Some(crate::format::text::trim(&text).to_owned()).filter(|text| !text.is_empty())
    }

    /// The plan as the agent left it, by the names of the real files. A file that cannot be read is as it was given.
    pub fn plan(&self, given: &Given) -> PlanFiles {
        // With the whole desk gone, as after `git clean -x`, nobody meant to delete the plan.
        if !self.files.keys().any(|name| given.papers.contains_key(name))
            && self.plan_files().next().is_none()
        {
            return given.plan.clone();
        }
        let real_name = |name: &str| plan::find(&given.plan, name).map_or(name, |(real, _)| real).to_owned();
        let unread = |name: &str| {
            self.refused
                .keys()
                .any(|refused| name.eq_ignore_ascii_case(refused) || name.starts_with(&format!("{refused}/")))
        };
        let mut files: PlanFiles = given.plan.clone().into_iter().filter(|(name, _)| unread(name)).collect();
        for (name, bytes) in self.plan_files() {
            let (real, usable) = (
                real_name(name),
                str::from_utf8(bytes).ok().filter(|text| !text.trim().is_empty() && !text.contains('\0')),
            );
            let as_given = given.plan.get(&real).map(String::as_str);
            // Of two spellings of one name, the one that changed is meant.
            if let Some(text) =
                usable.or(as_given).filter(|text| !files.contains_key(&real) || Some(*text) != as_given)
            {
                files.insert(real, text.to_owned());
            }
        }
        files
    }

    /// Whether every paper lies there as it was given.
    pub fn holds(&self, given: &Given) -> bool {
        let is_whole =
            |name, digest: &Digest| self.files.get(name).is_some_and(|bytes| Digest::of(bytes) == *digest);
        given.papers.iter().all(|(name, digest)| is_whole(name, digest) || self.refused.contains_key(name))
    }

    fn plan_files(&self) -> impl Iterator<Item = (&String, &Vec<u8>)> {
        self.files.iter().filter(|(name, _)| plan::is_plan_file(name))
    }
}

impl Store {
    /// The desk of the turn with this id, for an agent that works in `cwd`.
    pub fn desk_path(cwd: &Path, turn: &str) -> PathBuf {
        cwd.join(DESKS).join(turn)
    }

    pub fn prepare_desk(&self, desk: &Path, papers: &BTreeMap<String, String>) -> Result<()> {
        let desks = desk.parent().unwrap_or(desk);
        // An agent may have left a link or a file where the desks belong.
        if self.disk.follow(desks).is_some() || self.disk.make_folder(desks).is_err() {
            self.disk.remove(desks)?;
        }
        self.disk.remove(desk)?;
        self.disk.write(&desks.join(".gitignore"), DESK_GITIGNORE.as_bytes(), Durability::Derived)?;
        // ripgrep and fd rank this file above `.gitignore`, so a search of the desk finds its files.
        self.disk.write(&desks.join(".ignore"), b"!*\n", Durability::Derived)?;
        self.disk.make_folder(&desk.join(plan::TASKS))?;
        Ok(papers.iter().try_for_each(|(name, text)| {
            self.disk.write(&desk.join(name), text.as_bytes(), Durability::Scratch)
        })?)
    }

    /// Reads regular files only, follows no link, and stops at the limits.
    pub fn collect_desk(&self, desk: &Path) -> Desk {
        let mut collected = Desk::default();
        if desk.ancestors().take(2).any(|folder| self.disk.follow(folder).is_some()) {
            return collected;
        }
        let (mut folders, mut room) = (std::collections::VecDeque::from([String::new()]), MOST_BYTES);
        let mut passed_over = false;
        while let Some(folder) = folders.pop_front() {
            for listed in self.disk.list(&desk.join(&folder)).unwrap_or_default() {
                let name = format!("{folder}{}", listed.name);
                if collected.files.len() + collected.refused.len() + folders.len() >= MOST_FILES {
                    collected
                        .refused
                        .insert(plan::TASKS.into(), format!("the desk holds more than {MOST_FILES} files"));
                    collected.files.retain(|name, _| plan::phase_number(name).is_none());
                    return collected;
                }
                if listed.is_folder {
                    let is_shallow = name.matches('/').count() + 1 < DEEPEST;
                    folders.extend(is_shallow.then(|| format!("{name}/")));
                    passed_over |= !is_shallow;
                    continue;
                }
                match self.disk.read(&desk.join(&name), Trust::Agent) {
                    Ok(Some(saved)) if saved.bytes.len() <= MAX_FILE_BYTES.min(room) => {
                        room -= saved.bytes.len();
                        collected.files.insert(name, saved.bytes);
                    }
                    Ok(Some(_)) => drop(collected.refused.insert(name, "it is too large".into())),
                    Ok(None) => passed_over = true,
                    Err(error) => drop(collected.refused.insert(name, error.to_string())),
                }
            }
        }
        Desk { is_whole: !passed_over && collected.refused.is_empty(), ..collected }
    }

    /// Removes the desks of the turns that are spent, and the folder of desks with the last one.
    pub fn clear_desks(&self, cwd: &Path, is_spent: impl Fn(&str) -> bool) -> Result<()> {
        let desks = cwd.join(DESKS);
        if self.disk.follow(&desks).is_some() {
            return Ok(self.disk.remove(&desks)?);
        }
        let mut spent = self.disk.list(&desks)?;
        spent.retain(|listed| is_spent(&listed.name));
        spent.iter().try_for_each(|listed| self.disk.remove(&desks.join(&listed.name)))?;
        if spent.is_empty() { Ok(()) } else { self.remove_if_no_desk_is_left(&desks) }
    }

    fn remove_if_no_desk_is_left(&self, desks: &Path) -> Result<()> {
        let is_empty = self.disk.list(desks).is_ok_and(|all| all.iter().all(|listed| !listed.is_folder));
        if is_empty { Ok(self.disk.remove(desks)?) } else { Ok(()) }
    }
}

impl Folder<'_> {
    /// The text files below one of its folders, hidden ones aside, and a list of what a desk cannot hold.
    pub fn texts(&self, name: &str) -> Result<BTreeMap<String, String>> {
        let (disk, top) = (&self.store.disk, self.path.join(name));
        let (mut texts, mut left_out, mut room) = (BTreeMap::new(), String::new(), MOST_BYTES / SHARE);
        let mut folders = std::collections::VecDeque::from([String::new()]);
        while let Some(folder) = folders.pop_front() {
            for listed in disk.list(&top.join(&folder))?.into_iter().filter(|it| !it.name.starts_with('.')) {
                let name = format!("{folder}{}", listed.name);
                let (path, fits) = (top.join(&name), texts.len() + folders.len() < MOST_FILES / SHARE);
                if listed.is_folder && fits {
                    folders.push_back(format!("{name}/"));
                    continue;
                }
                let saved = fits.then(|| disk.read(&path, Trust::Person).ok()?).flatten();
                match saved.as_ref().map(|saved| crate::format::text::decode(&path, &saved.bytes)) {
                    Some(Ok(text)) if text.len() <= room => {
                        room -= text.len();
                        texts.insert(name, text.to_owned());
                    }
                    _ => left_out += &format!("{}\n", path.display()),
                }
            }
        }
        let listing = format!("Not text, or too much for the desk. Read these where they are:\n{left_out}");
        texts.extend((!left_out.is_empty()).then(|| (LEFT_OUT.to_owned(), listing)));
        Ok(texts)
    }

    /// What a turn's agent left at `desk`, also once that has been moved into the turn's folder.
    pub fn desk(&self, turn: &str, desk: &Path) -> Desk {
        let left = self.store.collect_desk(desk);
        let is_gone = left.files.is_empty() && left.refused.is_empty();
        if is_gone { self.store.collect_desk(&self.turn_path(turn).join(DESK)) } else { left }
    }

    /// Keeps the agent's version of everything in the turn's folder: the desk itself if it can, and else a copy.
    pub fn keep_desk(&self, turn: &str, from: &Path, desk: &Desk) -> Result<()> {
        let (disk, kept) = (&self.store.disk, self.turn_path(turn).join(DESK));
        // The kept desk appears atomically, so if it exists, an earlier try has completed it.
        let is_kept = disk.stat(&kept)?.is_some() || (desk.is_whole && disk.take_over(from, &kept)?);
        if !is_kept {
            let copy = kept.with_extension("copy");
            disk.remove(&copy)?;
            disk.make_folder(&copy)?;
            desk.files
                .iter()
                .try_for_each(|(name, bytes)| disk.write(&copy.join(name), bytes, Durability::Staged))?;
            disk.rename(&copy, &kept)?;
        }
        from.parent().map_or(Ok(()), |desks| self.store.remove_if_no_desk_is_left(desks))
    }

    /// If the agent wrote no report, saves its last message as the report in the kept desk.
    pub fn supply_report(&self, turn: &str) -> Result<()> {
        let (disk, report) = (&self.store.disk, self.turn_path(turn).join(DESK).join(REPORT));
        let is_written = match disk.read(&report, Trust::Agent) {
            // A folder of that name is no report.
            Err(error) if error.kind() == ErrorKind::InvalidInput => disk.remove(&report).map(|()| false)?,
            found => found?.is_some(),
        };
        if !is_written {
            let reading = self.exit(turn)?.and_then(|exit| exit.reading).unwrap_or_default();
            disk.write(&report, reading.message.as_bytes(), Durability::Derived)?;
        }
        Ok(())
    }
}
