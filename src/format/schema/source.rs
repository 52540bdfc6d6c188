//! The text that a document was read from, with an index of its lines so that each problem is cheap to locate.

use std::path::Path;

use crate::format::lookalike;
use crate::format::problem::Problem;
use crate::format::text;

#[derive(Debug)]
pub struct Source<'a> {
    path: &'a Path,
    /// Without a byte-order mark.
    pub text: &'a str,
    /// The line of the file on which `text` begins.
    pub first_line: usize,
    line_starts: Vec<usize>,
}

impl<'a> Source<'a> {
    /// A whole file.
    pub fn decode(path: &'a Path, bytes: &'a [u8]) -> Result<Self, Problem> {
        Ok(Self::part(path, text::decode(path, bytes)?, 1))
    }

    /// The part of a file that begins on `first_line`.
    pub fn part(path: &'a Path, text: &'a str, first_line: usize) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { path, text, first_line, line_starts }
    }

    /// The line of the file that holds this byte of `text`.
    pub fn line_at(&self, offset: usize) -> usize {
        self.first_line + self.line_starts.partition_point(|start| *start <= offset) - 1
    }

    /// An error that quotes its line.
    pub fn error(&self, line: usize, message: impl Into<String>, hint: impl Into<String>) -> Problem {
        let start = line.checked_sub(self.first_line).and_then(|index| self.line_starts.get(index));
        let from_there = start.and_then(|start| self.text.get(*start..)).unwrap_or_default();
        let (mut message, mut hint) = (message.into(), hint.into());
        // The parser's own words would make no sense to someone who cannot see the character.
        let written = from_there.lines().next().unwrap_or_default();
        if let Some(found) = lookalike::invisible(written).filter(|_| !message.contains("(U+")) {
            message = format!("this line has {found}; {message}");
            hint = format!("{}; otherwise, {hint}", lookalike::RETYPE);
        }
        Problem { line, ..Problem::error(self.path, 1, message, hint).quoting(from_there) }
    }
}
