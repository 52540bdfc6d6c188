//! Criteria in the forms that other tools write, which have no `AC-n` label.

use std::sync::LazyLock;

use regex::Regex;

use super::{criteria, section};
use crate::format::markdown::{Document, Kind, Line, Opening};
use crate::format::tasks::Checkbox;
use crate::format::text::{self, pattern};

const LIST_NAMES: [&str; 6] =
    [criteria::HOME, "Acceptance Scenarios", "Acceptance Tests", "受け入れ基準", "受け入れ条件", "验收标准"];

/// The columns that hold criteria, in a table under one of the `LIST_NAMES`.
const COLUMN_NAMES: [&str; 4] = ["Criterion", "Criteria", "Scenario", "Given"];

/// The sections that say what is to be no longer true.
const NOT_WANTED: [&str; 3] = ["Removed Requirements", "Renamed Requirements", "Current Behavior"];

/// OpenSpec's `#### Scenario: Name`, also as a bold line.
static NAMED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[*_]*scenario(?: [0-9.]+)?[*_]*\s*[:：]"));

/// The forms that are a criterion wherever they stand: Given/When/Then, and a numbered WHEN with SHALL or THEN.
static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^[*_]*given\b.*\bwhen\b.*\bthen\b|^[0-9]+[0-9.)]*\s+[*_]*(?:when|if|while|where)\b.*(?:\bshall\b|(?-i:THEN))",
    )
});

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Scenario {
    /// An index into the document's lines.
    pub index: usize,
    /// Where in that line its words begin.
    pub offset: usize,
    /// Its place in the author's terms, as in "User Story 1, scenario 2".
    pub trace: String,
    /// The words of its first line.
    pub title: String,
    /// The statement and the lines that belong to it, on one line.
    pub text: String,
    /// It has a name, so it is known by that and not by a number.
    pub is_named: bool,
}

/// The scenarios that are no criteria yet. One whose label repeats an earlier one is among them.
pub fn find(document: &Document) -> Vec<Scenario> {
    let mut seen = std::collections::HashSet::new();
    let mut repeated = criteria::definitions(document);
    repeated.retain(|criterion| !seen.insert(criterion.id.clone()));
    let (mut place, mut found) = (Place::default(), Vec::new());
    for (index, line) in document.lines.iter().enumerate() {
        if line.kind != Kind::Prose || line.text.trim().is_empty() {
            continue;
        }
        let opening = Opening::of(line.text);
        let words =
            Checkbox::opening(opening.content).map_or(opening.content, |checkbox| checkbox.text).trim_end();
        place.leave_before(line, &opening, words);
        let row = place.row(&document.lines[index..], words);
        let is_labelled = criteria::defined_by(line).is_some_and(|(id, _)| id.starts_with("AC-"));
        let is_named = NAMED.is_match(words);
        let is_new = match is_labelled {
            true => repeated.iter().any(|criterion| criterion.line == line.number),
            false => {
                place.admits_scenario()
                    && !words.is_empty()
                    && (is_named || row.is_some() || place.lists(line, &opening, words))
            }
        };
        if is_new {
            let words = row.unwrap_or(words);
            found.push(Scenario {
                index,
                offset: line.text.trim_end().len() - words.len(),
                trace: place.trace(&opening, words, is_named || is_labelled),
                title: text::squeeze(words),
                text: String::new(),
                is_named,
            });
        }
        place.enter(line, opening, words, is_new || is_labelled);
    }
    let mut end = document.lines.len();
    for Scenario { index, title, text, .. } in found.iter_mut().rev() {
        let below = criteria::continuation(&document.lines[*index], &document.lines[*index + 1..end]);
        (*text, end) = (text::squeeze(&format!("{title} {}", below.join(" "))), *index);
    }
    found
}

/// What surrounds a line.
#[derive(Default)]
struct Place<'a> {
    /// From the outermost in.
    headings: Vec<Heading<'a>>,
    /// The line, such as `**Acceptance Scenarios**:`, whose list goes on.
    caption: Option<(Opening<'a>, &'a str)>,
    /// The criterion whose lines go on, unless it is a heading.
    criterion: Option<Opening<'a>>,
    /// Whether the last table's header says that its rows are criteria.
    is_table_of_criteria: bool,
    /// How many scenarios there have been under the last heading.
    count: usize,
}

struct Heading<'a> {
    level: usize,
    title: &'a str,
    is_criterion: bool,
}

impl<'a> Place<'a> {
    fn leave_before(&mut self, line: &Line, opening: &Opening, words: &str) {
        if let Some(level) = line.heading {
            self.headings.retain(|heading| heading.level < level);
            (self.caption, self.criterion, self.count) = (None, None, 0);
        }
        let is_scenario = NAMED.is_match(words) || STATEMENT.is_match(words);
        let is_caption = !opening.is_item
            && opening.column < 2
            && (words.starts_with(['*', '_', '-']) || words.ends_with(':'));
        let is_step = STEP.is_match(words);
        self.criterion.take_if(|first| match first.is_item {
            // Given, When and Then may each be an item of one list.
            true if is_step
                && !GIVEN.is_match(words)
                && first.content.to_lowercase().contains("given")
                && !is_scenario =>
            {
                false
            }
            true => !opening.is_under(first) && (opening.is_item || is_scenario || is_caption && !is_step),
            // The steps of a named scenario may be list items.
            false => !is_step || is_scenario && !NAMED.is_match(first.content),
        });
        self.caption.take_if(|(caption, _)| match caption.is_item {
            true => !opening.is_under(caption),
            false => is_caption && !is_scenario && !is_step,
        });
    }

    fn enter(&mut self, line: &Line<'a>, opening: Opening<'a>, words: &'a str, is_criterion: bool) {
        match line.heading {
            Some(level) => self.headings.push(Heading { level, title: section::title(line), is_criterion }),
            None if is_criterion => self.criterion = Some(opening),
            None if names_a_list(words) => self.caption = Some((opening, words)),
            None => {}
        }
    }

    /// The cells of the first of `lines`, if it is a row that states a criterion.
    fn row(&mut self, lines: &[Line], words: &'a str) -> Option<&'a str> {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bAC-[0-9]"));
        let is_delimiter =
            |line: &Line| line.text.contains('-') && line.text.chars().all(|c| "|-: \t".contains(c));
        let cells = words.strip_prefix('|')?.trim_start();
        if lines.get(1).is_some_and(|next| next.text.contains('|') && is_delimiter(next)) {
            let is_column = |cell: &str| COLUMN_NAMES.iter().any(|name| section::is_named(cell, name));
            self.is_table_of_criteria = cells
                .split('|')
                .any(|cell| names_a_list(cell.trim()) || self.list_name().is_some() && is_column(cell));
            return None;
        }
        let states_one = cells.contains(char::is_alphanumeric) && !REFERENCE.is_match(cells);
        (self.is_table_of_criteria && states_one).then_some(cells)
    }

    fn admits_scenario(&self) -> bool {
        let is_dropped = |title: &str| NOT_WANTED.iter().any(|name| section::is_named(title, name));
        self.criterion.is_none() && !self.headings.iter().any(|it| it.is_criterion || is_dropped(it.title))
    }

    fn list_name(&self) -> Option<&'a str> {
        let heading = || self.headings.iter().map(|heading| heading.title).find(|title| names_a_list(title));
        self.caption.map(|(_, name)| name).or_else(heading)
    }

    fn lists(&self, line: &Line, opening: &Opening, words: &str) -> bool {
        let is_listed =
            self.list_name().is_some() && !names_a_list(words) && (opening.is_item || GIVEN.is_match(words));
        let numbered = opening.number.map(|number| format!("{number}. {words}"));
        line.heading.is_none()
            && (is_listed || STATEMENT.is_match(words) || numbered.is_some_and(|it| STATEMENT.is_match(&it)))
    }

    fn trace(&mut self, opening: &Opening, words: &str, has_name: bool) -> String {
        self.count += 1;
        let is_owner = |heading: &&Heading| heading.level > 1 && !names_a_list(heading.title);
        let owner = self.headings.iter().rev().find(is_owner).map(|heading| short_name(heading.title));
        let is_scenario = self.list_name().is_none_or(|name| name.to_lowercase().contains("scenario"))
            && GIVEN.is_match(words);
        let number = opening.number.map_or(self.count.to_string(), |number| number.to_string());
        let own = format!("{} {number}", if is_scenario { "scenario" } else { "criterion" });
        let has_number = words.starts_with(|c: char| c.is_ascii_digit()) && !opening.is_item;
        owner.into_iter().chain((!has_name && !has_number).then_some(own)).collect::<Vec<_>>().join(", ")
    }
}

static GIVEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[*_]*given(?:\b|_)"));
static STEP: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[*_]*(?:given|when|then|and|but)(?:\b|_)"));

fn names_a_list(title: &str) -> bool {
    title.len() < 80 && LIST_NAMES.iter().any(|name| section::is_named(title, name))
}

/// "User Story 1" of "User Story 1 - Log in (Priority: P1)", and "Login" of "Requirement: Login".
fn short_name(title: &str) -> String {
    let title = title.split(['(', '（']).next().unwrap_or_default().replace(['*', '`', ')'], "");
    let name = match title.split_once([':', '：', '–', '—']).or(title.split_once(" - ")) {
        Some((number, _)) if number.contains(|c: char| c.is_ascii_digit()) => {
            number.split(" - ").next().unwrap_or(number)
        }
        Some((kind, name)) if kind.trim().eq_ignore_ascii_case("requirement") => name,
        _ => &title,
    };
    text::shorten(name.trim(), 60)
}
