//! Finds each `path:line` citation in a digest, and checks it against the files.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::format::extent::Extent;

/// A digest, minus the lines that have an invalid citation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    pub text: String,
    /// Whether any citation is left in `text`.
    pub cites: bool,
    pub citations: Vec<Citation>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Citation {
    pub path: String,
    pub line: u64,
    pub end_line: u64,
    pub valid: bool,
    /// Why it is not valid.
    pub reason: Option<String>,
}

/// Something that looks like a citation.
struct Mention<'a> {
    /// The word before the colon.
    word: &'a str,
    /// The text between the opening backtick and the colon, for a path with spaces or brackets.
    quoted: Option<&'a str>,
    from: u64,
    to: u64,
}

pub fn is_path_char(c: char) -> bool {
    c.is_alphanumeric() || "._/@+-".contains(c)
}

/// Every path that `digest` may be citing.
pub fn paths(digest: &str) -> Vec<String> {
    let paths: BTreeSet<_> = digest.lines().flat_map(mentions).flat_map(|mention| mention.paths()).collect();
    paths.into_iter().map(str::to_owned).collect()
}

pub fn check(digest: &str, files: &[Extent]) -> Checked {
    let mut checked = Checked::default();
    for line in digest.lines() {
        let citations: Vec<_> = mentions(line).filter_map(|mention| mention.judge(files)).collect();
        if citations.iter().all(|citation| citation.valid) {
            checked.text.extend([line, "\n"]);
            checked.cites |= !citations.is_empty();
        }
        checked.citations.extend(citations);
    }
    checked
}

fn mentions(line: &str) -> impl Iterator<Item = Mention<'_>> {
    line.match_indices(':').filter_map(|(colon, _)| {
        let (before, after) = (&line[..colon], &line[colon + 1..]);
        let (from, rest) = number(after)?;
        let to = rest.strip_prefix(['-', '–']).and_then(number).map_or(from, |(to, _)| to);
        let quoted = if before.matches('`').count() % 2 == 1 { before.rsplit('`').next() } else { None };
        Some(Mention { word: before.rsplit(|c| !is_path_char(c)).next()?, quoted, from, to })
    })
}

fn number(text: &str) -> Option<(u64, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = text.strip_suffix(rest).filter(|digits| !digits.is_empty())?;
    Some((digits.parse().unwrap_or(u64::MAX), rest))
}

impl<'a> Mention<'a> {
    fn paths(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.quoted.into_iter().chain([self.word]).map(|path| path.trim_start_matches("./"))
    }

    /// Checks the mention against `files`. None if it is not a citation, such as a time of day or a URL.
    fn judge(&self, files: &[Extent]) -> Option<Citation> {
        // The desk and the code may both have a file at this path. Use the longer file.
        let longest = |path| files.iter().filter(|file| file.path == path).max_by_key(|file| file.lines);
        let (path, reason) = match self.paths().find_map(longest) {
            Some(file) if 1 <= self.from && (self.from..=file.lines).contains(&self.to) => {
                (&*file.path, None)
            }
            Some(file) => (&*file.path, Some(format!("the file has lines 1 to {}", file.lines))),
            None if self.names_a_file() => (self.word, Some("there is no such file".to_owned())),
            None => return None,
        };
        let valid = reason.is_none();
        Some(Citation { path: path.to_owned(), line: self.from, end_line: self.to, valid, reason })
    }

    fn names_a_file(&self) -> bool {
        let ending = self.word.rsplit_once(['.', '/']).map(|(_, ending)| ending);
        !self.word.starts_with("//") && ending.is_some_and(|ending| ending.starts_with(char::is_alphabetic))
    }
}
