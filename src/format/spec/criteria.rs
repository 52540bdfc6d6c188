//! Acceptance criteria, and other labelled statements, where they are defined rather than mentioned.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::section;
use crate::format::markdown::{Document, Kind, Line, Opening};
use crate::format::tasks::Checkbox;
use crate::format::text;

pub const HOME: &str = "Acceptance Criteria";

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^[|\s*_`\[(]*((?i:AC|REQ))([-‑–_ ]?)([0-9]+(?:\.[0-9]+)*[a-z]?)([*_`\])]*)(.*)$";
    text::pattern(pattern)
});

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Criterion {
    /// As in `AC-1`.
    pub id: String,
    pub line: usize,
    /// The statement and the lines that belong to it, on one line.
    pub text: String,
}

impl Criterion {
    /// Whether it asks that behaviour stays as it is.
    pub fn is_unchanged(&self) -> bool {
        self.text.to_lowercase().contains("(unchanged)")
    }
}

/// Every definition of a criterion, repeated ids too. For an id that the section
/// "Acceptance Criteria" defines, lines elsewhere only refer to it.
pub fn definitions(document: &Document) -> Vec<Criterion> {
    labelled(document, "AC-", HOME)
}

pub fn labelled(document: &Document, prefix: &str, home: &str) -> Vec<Criterion> {
    let homes = section::ranges(document, |title| section::is_named(title, home));
    let mut found = Vec::new();
    for (index, line) in document.lines.iter().enumerate() {
        if let Some((id, text)) = defined_by(line).filter(|(id, _)| id.starts_with(prefix)) {
            let parts: Vec<_> =
                [text].into_iter().chain(continuation(line, &document.lines[index + 1..])).collect();
            let at_home = homes.get(homes.partition_point(|home| home.end <= index));
            let criterion = Criterion { id, line: line.number, text: text::squeeze(&parts.join(" ")) };
            found.push((at_home.is_some_and(|home| home.contains(&index)), criterion));
        }
    }
    let at_home: HashSet<_> =
        found.iter().filter(|(at_home, _)| *at_home).map(|(_, criterion)| criterion.id.clone()).collect();
    found.retain(|(here, criterion)| *here || !at_home.contains(&criterion.id));
    found.into_iter().map(|(_, criterion)| criterion).collect()
}

/// The id that a line defines, and the rest of that line.
pub fn defined_by<'a>(line: &Line<'a>) -> Option<(String, &'a str)> {
    const SEPARATORS: [char; 8] = [':', '：', '.', ')', '-', '–', '—', '|'];
    const JOINERS: [&str; 7] = ["and", "or", "to", "through", "is", "are", "&"];
    let opening = Opening::of(line.text);
    let content = Checkbox::opening(opening.content).map_or(opening.content, |checkbox| checkbox.text);
    let (_, [kind, hyphen, number, closing, rest]) = LABEL.captures(content)?.extract();
    let text = rest.trim_start_matches(|c: char| c.is_whitespace() || SEPARATORS.contains(&c));
    let text = text.strip_prefix("** ").unwrap_or(text).trim_end_matches(['|', ' ', '\t']);
    let rest_of_line = rest.trim_start();
    let has_colon = rest_of_line.starts_with([':', '：']);
    let stands_out = opening.is_item || line.heading.is_some() || closing.starts_with(['*', '_', ']']);
    let is_mention = text.split_whitespace().next().is_some_and(|word| JOINERS.contains(&word))
        || text.starts_with(&format!("{kind}{hyphen}")) && !hyphen.is_empty()
        || rest.starts_with(|c: char| c.is_alphanumeric() || matches!(c, ',' | '\'' | '’' | '/'));
    let is_set_off = rest_of_line.starts_with(SEPARATORS) && !text.is_empty();
    // Without its hyphen, "AC3" may be a codec and "AC 230" a voltage.
    let defines = has_colon
        || (!hyphen.trim().is_empty()
            && !is_mention
            && (stands_out || is_set_off || text.starts_with(|c: char| c.is_uppercase() || c == '(')));
    (line.kind == Kind::Prose && defines).then(|| (format!("{}-{number}", kind.to_uppercase()), text))
}

/// The lines that continue a statement: wrapped, nested, or under its heading.
pub fn continuation<'a>(first: &Line<'a>, after: &[Line<'a>]) -> Vec<&'a str> {
    let parent = Opening::of(first.text);
    let (mut parts, mut adjoins) = (Vec::new(), true);
    for line in after.iter().take_while(|line| line.heading.is_none() && defined_by(line).is_none()) {
        let opening = Opening::of(line.text);
        if opening.content.chars().all(|c| c.is_whitespace() || c == '-') || line.kind == Kind::Comment {
            adjoins = false;
            continue;
        }
        let wraps = adjoins && !(parent.is_item && opening.is_item) && !opening.content.starts_with('|');
        if !(first.heading.is_some() || wraps || opening.is_under(&parent)) {
            break;
        }
        parts.push(opening.content);
    }
    parts
}
