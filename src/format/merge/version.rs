//! One of the three versions of a file, as rows that can be compared and put together again.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use similar::{Algorithm, DiffTag};

use crate::format::markdown::{Document, Kind, Line};
use crate::format::problem::Problem;
use crate::format::tasks::{self, Task};

/// A line that is not blank, with the blank lines before it.
pub struct Row<'a> {
    pub gap: &'a str,
    pub line: Line<'a>,
    pub part: Part,
}

/// Which task a row belongs to, and how. Tasks are named by index.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Task(usize),
    Detail(usize),
    Prose,
}

pub struct Version<'a> {
    pub bom: &'a str,
    pub rows: Vec<Row<'a>>,
    /// The blank lines after the last row.
    pub tail: &'a str,
    pub tasks: Vec<Task>,
    /// The row of each task.
    pub task_rows: Vec<usize>,
    pub errors: Vec<Problem>,
}

impl<'a> Version<'a> {
    pub fn new(path: &Path, text: &'a str) -> Self {
        let document = Document::new(text);
        let tasks::TaskList { tasks, problems: mut errors } = tasks::read(path, &document);
        errors.retain(Problem::is_error);
        let mut parts = HashMap::new();
        for (index, task) in tasks.iter().enumerate() {
            parts.insert(task.line, Part::Task(index));
            parts.extend(task.details.iter().map(|detail| (detail.line, Part::Detail(index))));
        }
        let bom = &text[..document.lines.first().map_or(text.len(), |line| line.start)];
        let (mut rows, mut end) = (Vec::new(), bom.len());
        for line in document.lines.into_iter().filter(|line| !line.text.trim().is_empty()) {
            let part = parts.get(&line.number).copied().unwrap_or(Part::Prose);
            rows.push(Row { gap: &text[end..line.start], line, part });
            end = line.start + line.text.len() + line.end.len();
        }
        let task_rows = (0..rows.len()).filter(|row| rows[*row].task().is_some()).collect();
        Self { bom, rows, tail: &text[end..], tasks, task_rows, errors }
    }

    pub fn line_end(&self) -> Option<&'a str> {
        self.rows.iter().map(|row| row.line.end).find(|end| end.ends_with('\n'))
    }

    /// A task's line, cut at its mark.
    pub fn split(&self, task: usize) -> [&'a str; 3] {
        self.tasks[task].split(self.rows[self.task_rows[task]].line.text).unwrap_or_default()
    }

    /// What the rows are compared by: neither spacing nor ticks count.
    ///
    /// `origin` gives each task's index in the base version. With `shape`, a task's bullet,
    /// number, depth and star count too.
    pub fn keys(&self, origin: impl Fn(usize) -> Option<usize>, shape: bool) -> Vec<Key> {
        let dense = |text: &str| text.split_whitespace().collect::<String>();
        let key = |row: &Row| match row.part {
            Part::Task(index) => {
                let task = &self.tasks[index];
                let shape = shape.then(|| (dense(self.split(index)[0]), task.depth, task.optional));
                Key::Task(origin(index), task.key(), shape)
            }
            Part::Detail(index) => Key::Detail(origin(index), dense(row.line.text)),
            Part::Prose => Key::Prose(row.line.kind, dense(row.line.text)),
        };
        self.rows.iter().map(key).collect()
    }
}

impl Row<'_> {
    pub fn heading(&self) -> Option<usize> {
        if self.part == Part::Prose { self.line.heading } else { None }
    }

    /// The task whose own line this is.
    pub fn task(&self) -> Option<usize> {
        if let Part::Task(task) = self.part { Some(task) } else { None }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Task(Option<usize>, String, Option<(String, usize, bool)>),
    Detail(Option<usize>, String),
    Prose(Kind, String),
}

/// The rows that two versions share, and the stretches in which they differ.
pub struct Alignment {
    pub forward: Vec<Option<usize>>,
    pub back: Vec<Option<usize>>,
    pub hunks: Vec<(Range<usize>, Range<usize>)>,
}

impl Alignment {
    pub fn new(old: &[Key], new: &[Key]) -> Self {
        let mut this =
            Self { forward: vec![None; old.len()], back: vec![None; new.len()], hunks: Vec::new() };
        for operation in similar::capture_diff_slices(Algorithm::Myers, old, new) {
            match operation.as_tag_tuple() {
                (DiffTag::Equal, old, new) => {
                    for (old, new) in old.zip(new) {
                        (this.forward[old], this.back[new]) = (Some(new), Some(old));
                    }
                }
                (_, old, new) => this.hunks.push((old, new)),
            }
        }
        this
    }
}
