//! A spec: its front matter, its acceptance criteria, its test command and its sections.

pub mod binding;
pub(super) mod criteria;
mod front_matter;
mod misread;
pub(super) mod scenarios;
mod script;
pub(super) mod section;
pub mod seed;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::Path;

pub use self::criteria::Criterion;
pub use self::front_matter::FrontMatter;
pub use self::section::Section;
use super::digest::Digest;
pub use super::markdown::Fence;
use super::markdown::{Document, Kind, Line, Opening};
use super::problem::Problem;
use super::tasks::markdown_stem;

pub(super) const TEST_COMMANDS: &str = "Test Commands";
const MAX_ID_LENGTH: usize = 64;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Spec {
    pub front_matter: Option<FrontMatter>,
    /// Without the front matter and a byte-order mark.
    pub body: String,
    /// The line of the file on which the body starts.
    pub body_line: usize,
    pub title: Option<String>,
    pub criteria: Vec<Criterion>,
    /// One script for `sh -c` or `bash -c`, which passes if each of its lines does.
    pub test_command: Option<String>,
    pub problems: Vec<Problem>,
    /// An error here holds only a new loop. One that has begun goes on as it was.
    pub lost_settings: Vec<Problem>,
}

impl Spec {
    pub fn problems_when_new(&self) -> Vec<Problem> {
        [&self.problems[..], &self.lost_settings].concat()
    }

    /// The first section with this heading, whatever its level, letter case or numbering.
    pub fn section(&self, heading: &str) -> Option<Section> {
        section::all(&self.document(), heading).into_iter().next()
    }

    /// The YAML of the front matter, and the line on which it begins.
    pub fn settings(&self) -> Option<(&str, usize)> {
        self.front_matter.as_ref().map(|it| (it.yaml.as_str(), it.first_line))
    }

    /// The line on which the front matter sets `key`.
    pub fn line_of(&self, key: &str) -> Option<usize> {
        let (yaml, first_line) = self.settings()?;
        Some(first_line + yaml.lines().position(|line| line.trim_start().starts_with(key))?)
    }

    /// The body, with its lines numbered as in the file.
    pub(super) fn document(&self) -> Document<'_> {
        let mut document = Document::new(&self.body);
        let above = self.body_line.saturating_sub(1);
        document.lines.iter_mut().for_each(|line| line.number += above);
        document.fences.iter_mut().for_each(|fence| fence.line += above);
        document
    }
}

/// Reads `text`, as `text::decode` gives it.
pub fn parse(path: &Path, text: &str) -> Spec {
    let text = text.trim_start_matches('\u{feff}');
    let mut problems = Vec::new();
    let (front_matter, body) = front_matter::split(path, text).unwrap_or_else(|problem| {
        problems.push(problem);
        (None, text)
    });
    if problems.is_empty() && !text.contains('\n') && text.trim().contains('\r') {
        let message = "lines end in a bare carriage return, which hides criteria and test commands";
        problems.push(Problem::error(path, 1, message, "save it with LF or CRLF line ends"));
    }
    let body_line = 1 + text[..text.len() - body.len()].matches('\n').count();
    let spec = Spec { front_matter, body: body.to_owned(), body_line, ..Spec::default() };

    let document = spec.document();
    let top = document.lines.iter().find(|line| line.heading == Some(1));
    let first = document.lines.iter().find(|line| line.heading.is_some());
    let title = top.or(first).map(section::title);
    let title = title.filter(|title| !title.is_empty()).map(str::to_owned);

    let mut seen = HashSet::new();
    let mut criteria = criteria::definitions(&document);
    criteria.retain(|criterion| seen.insert(criterion.id.clone()));

    let tests = section::all(&document, TEST_COMMANDS);
    let test_command = script::assemble(tests.iter().flat_map(|section| &section.blocks));
    if let (None, Some(section)) = (&test_command, tests.first()) {
        let (message, hint) = ("no command here will be run", "put the commands between two lines of ```");
        problems.push(Problem::warning(path, section.line, message, hint));
    }
    problems.extend(unclosed(path, &document, &tests));

    let mut lost_settings = Vec::new();
    // After an error, the rest may be misread because of it.
    if !problems.iter().any(Problem::is_error) {
        lost_settings.extend(
            misread::setting(path, &document).into_iter().chain(misread::grouped_number(path, &spec)),
        );
        problems.extend(misread::criteria(path, &document, &criteria));
        problems.extend(misread::unlabelled(path, &document, &criteria));
        problems.extend(tests.is_empty().then(|| misread::test_commands(path, &document)).flatten());
        problems.extend(misread::lookalikes(path, &tests));
    }
    let [problems, lost_settings] =
        [problems, lost_settings].map(|list| list.into_iter().map(|problem| problem.quoting(text)).collect());
    Spec { title, criteria, test_command, problems, lost_settings, ..spec }
}

/// Reports the first unclosed fence or comment that changes the loop's requirements.
fn unclosed(path: &Path, document: &Document, tests: &[Section]) -> Option<Problem> {
    let commands: HashSet<_> =
        tests.iter().flat_map(|section| &section.blocks).map(|block| block.line).collect();
    let sets_the_bar = |line: &Line| {
        let opening = Opening::of(line.text);
        criteria::defined_by(&Line { kind: Kind::Prose, ..*line }).is_some()
            || (opening.hashes > 0 && section::is_named(opening.content, TEST_COMMANDS))
    };
    document.unclosed.iter().find_map(|unclosed| {
        let (first, hidden) = document.lines.get(unclosed.lines.clone())?.split_first()?;
        (commands.contains(&first.number) || hidden.iter().any(sets_the_bar)).then(|| {
            let message = format!("this {} is never closed", unclosed.what);
            Problem::error(path, first.number, message, "close it, so that what follows is read")
        })
    })
}

/// The id of the loop that a file in `specs/` starts, if it is a spec.
///
/// The id is safe as a folder and in a branch name. If a slug cannot spell out the name, the id ends in a short hash.
pub fn loop_id(file_name: &str) -> Option<String> {
    let stem = markdown_stem(file_name)?.to_lowercase();
    if stem.starts_with('_') || stem == "readme" {
        return None;
    }
    let words = stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-");
    if stem.is_ascii() && (1..=MAX_ID_LENGTH).contains(&slug.len()) {
        return Some(slug);
    }
    let hash: String = Digest::of(&stem).as_str().chars().take(8).collect();
    slug.truncate(MAX_ID_LENGTH - hash.len() - 1);
    Some(format!("{}-{hash}", if slug.is_empty() { "spec" } else { slug.trim_end_matches('-') }))
}
