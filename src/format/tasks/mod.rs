//! The tasks of a plan or PHASE file.

mod checkbox;
pub(super) mod compare;
mod ids;
mod read;
#[cfg(test)]
mod tests;

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use self::checkbox::Checkbox;
pub use self::compare::describe_edit;
pub(super) use self::read::read;
use super::digest::Digest;
use super::markdown::Document;
use super::problem::Problem;
use super::text::squeeze;

/// The most tasks that a file may hold.
pub const MAX_TASKS: usize = 10_000;
/// The most levels of tasks within tasks.
pub const MAX_DEPTH: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Open,
    Done,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Task {
    /// `P1.2.3` is phase 1, group 2, task 3.
    pub id: String,
    /// Counted from 1.
    pub line: usize,
    pub state: State,
    /// The rest of the box's line.
    pub text: String,
    /// Listed, but never blocks.
    pub optional: bool,
    /// How many tasks it is nested in.
    #[serde(skip)]
    pub depth: usize,
    #[serde(skip)]
    pub details: Vec<Detail>,
    /// Stands for the heading above it, which tells tasks with equal texts apart.
    #[serde(skip)]
    section: Digest,
    #[serde(skip)]
    line_start: usize,
    /// Where the box opens in its line.
    #[serde(skip)]
    box_offset: usize,
}

/// A line directly under a task that is no task itself, without its bullet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Detail {
    pub line: usize,
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TaskList {
    pub tasks: Vec<Task>,
    pub problems: Vec<Problem>,
}

impl Task {
    /// What a task is known by from one version of its file to the next: its text, spacing aside.
    pub fn key(&self) -> String {
        squeeze(&self.text)
    }

    /// Whether the task blocks completion.
    pub fn is_open(&self) -> bool {
        self.state == State::Open && !self.optional
    }

    pub(super) fn has_details_of(&self, other: &Self) -> bool {
        let [ours, theirs] =
            [self, other].map(|task| task.details.iter().flat_map(|detail| detail.text.split_whitespace()));
        ours.eq(theirs)
    }

    /// This task's line, cut into what precedes its mark, the mark, and what follows.
    pub(super) fn split<'a>(&self, line: &'a str) -> Option<[&'a str; 3]> {
        let mark = Checkbox::opening(line.get(self.box_offset..)?)?.mark;
        let (before, rest) = line.split_at_checked(self.box_offset + mark.start)?;
        let (mark, after) = rest.split_at_checked(mark.len())?;
        Some([before, mark, after])
    }

    /// `line`, which starts with this task's line, with the box in the given state.
    pub(super) fn set_in(&self, line: &str, state: State) -> String {
        match self.split(line) {
            Some([before, mark, after]) if mark.eq_ignore_ascii_case("x") != (state == State::Done) => {
                [before, if state == State::Done { "x" } else { " " }, after].concat()
            }
            _ => line.to_owned(),
        }
    }
}

/// Reads the tasks of `text`, as `text::decode` gives it. Past a limit there are no tasks, and one error.
pub fn parse(path: &Path, text: &str) -> TaskList {
    read(path, &Document::new(text))
}

/// The number of a PHASE file: `PHASE_1.MD`, `phase_02.md`, `PHASE_3_api.MD`.
pub fn phase_number(file_name: &str) -> Option<u32> {
    let stem = markdown_stem(file_name)?.to_ascii_lowercase();
    let rest = stem.strip_prefix("phase")?.trim_start_matches(['_', '-', ' ']);
    let (digits, label) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    let is_copy = label.starts_with(" copy") || label.starts_with(" - copy") || label.starts_with(" (");
    if !is_copy { digits.parse().ok() } else { None }
}

/// A Markdown file's name without `.md`, unless it is hidden or was left by an editor, merge or sync tool.
pub(super) fn markdown_stem(file_name: &str) -> Option<&str> {
    const ENDINGS: [&str; 7] = ["~", ".bak", ".orig", ".tmp", ".swp", ".old", ".backup"];
    let (stem, extension) = file_name.rsplit_once('.')?;
    let lower = stem.to_lowercase();
    let is_leftover = stem.starts_with(['.', '#', '~'])
        || ENDINGS.iter().any(|ending| lower.ends_with(ending))
        || [".sync-conflict-", "conflicted copy"].iter().any(|part| lower.contains(part))
        || ["_BACKUP_", "_BASE_", "_LOCAL_", "_REMOTE_"]
            .iter()
            .any(|part| stem.rsplit_once(part).is_some_and(|(_, pid)| pid.parse::<u32>().is_ok()));
    (extension.eq_ignore_ascii_case("md") && !stem.is_empty() && !is_leftover).then_some(stem)
}

/// `text`, from which `task` was read, with its box in the given state.
///
/// One byte changes, unless the box is empty or its mark is wider than a byte.
pub fn set(text: &str, task: &Task, state: State) -> String {
    match text.split_at_checked(task.line_start) {
        Some((before, rest)) => before.to_owned() + &task.set_in(rest, state),
        None => text.to_owned(),
    }
}
