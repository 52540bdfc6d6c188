//! The part of a spec under one heading.

use std::ops::Range;

use crate::format::markdown::{Document, Fence, Line, Opening};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Section {
    /// The line of the heading.
    pub line: usize,
    /// Everything from the next line up to a heading of the same or a higher level.
    pub text: String,
    pub blocks: Vec<Fence>,
}

pub fn all(document: &Document, heading: &str) -> Vec<Section> {
    let section = |range: Range<usize>| {
        let lines = &document.lines[range];
        let (line, end) = (lines[0].number, lines[0].number + lines.len());
        let fence_at = |line| document.fences.partition_point(|fence| fence.line < line);
        let text = lines[1..].iter().flat_map(|line| [line.text, "\n"]).collect();
        Section { line, text, blocks: document.fences[fence_at(line)..fence_at(end)].to_vec() }
    };
    ranges(document, |title| is_named(title, heading)).into_iter().map(section).collect()
}

/// The sections whose titles are wanted, as indices into the document's lines, each from its heading on.
pub fn ranges(document: &Document, wanted: impl Fn(&str) -> bool) -> Vec<Range<usize>> {
    let (mut ranges, mut index) = (Vec::new(), 0);
    while let Some(line) = document.lines.get(index) {
        let start = index;
        index += 1;
        if wanted(title(line))
            && let Some(level) = line.heading
        {
            let inside = |line: &&Line| line.heading.is_none_or(|inner| inner > level);
            index += document.lines[index..].iter().take_while(inside).count();
            ranges.push(start..index);
        }
    }
    ranges
}

pub fn title<'a>(line: &Line<'a>) -> &'a str {
    let title = Opening::of(line.text).content.trim_end();
    title.trim_end_matches('#').strip_suffix(' ').unwrap_or(title).trim_end()
}

/// Whether a title is `name`, apart from case, numbering, decoration, a plural and a remark in brackets.
pub fn is_named(title: &str, name: &str) -> bool {
    words(title) == words(name)
}

fn words(title: &str) -> Vec<String> {
    let is_numbering = |word: &&str| {
        let label = word.trim_matches(['*', '_']);
        !label.contains(char::is_alphabetic)
            || label.contains(|c: char| c.is_ascii_digit())
            || (label.len() <= 5 && label.ends_with(['.', ')']))
    };
    let title =
        title.split_whitespace().skip_while(is_numbering).collect::<Vec<_>>().join(" ").to_lowercase();
    let words = title.split('(').next().unwrap_or_default().split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(|word| word.trim_end_matches('s').to_owned()).collect()
}
