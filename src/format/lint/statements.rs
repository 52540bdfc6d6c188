//! Requirements that ask for one thing each, and criteria that a test can check.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{LITERAL_MARK, Report, Rule, Subject, pattern, without_literals};
use crate::format::markdown::{Document, Kind, Line, Opening};
use crate::format::spec::{Criterion, criteria, scenarios, section};
use crate::format::tasks::Checkbox;

const ORDERS: &str = "add|build|create|delete|document|fix|implement|migrate|refactor|remove|rename|replace|\
                      rewrite|send|support|update|upgrade|write";

/// Matches two imperatives with an object each, two uses of "must" or "shall", or a phrase such as "and also".
static COMPOUND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?i)^(?:{ORDERS}) .+(?: and|[;.]| then) (?:{ORDERS}) \w|\b(?:must|shall)\b.+(?: and|;) .*\b(?:must|shall)\b|\b(?:and also|additionally|as well as)\b"
    ))
});
static TASTE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:(?:is|are|be|feels?|looks?) (?:very )?(?:good|great|nice|clean|fast|quick|easy|simple|modern|secure|better|responsive)(?:$|[.,;]| and| enough| to )|works? (?:well|fine|properly|correctly|as expected)|user.friendly|intuitive|elegant|seamless(?:ly)?|robust|performant|scalable|maintainable|gracefully|quickly|(?:reasonable|meaningful|appropriate)\b)",
    )
});
/// A situation and then an outcome. A comma will do for "then".
static SCENARIO: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(?:given|when|if)\b.*(?:\bthen\b|,|→)|\w.*[ (](?:when|until|→) \w"));

pub fn check(subject: &Subject, report: &mut Report) {
    let document = &subject.document;
    let requirements = criteria::labelled(document, "REQ-", "Requirements");
    let definitions = criteria::definitions(document);
    duplicates(requirements.iter().chain(&definitions), report);

    let mut lines = items(document, "Requirements");
    let first = subject.spec.body_line;
    lines.extend(requirements.iter().filter_map(|found| document.lines.get(found.line - first)));
    lines.sort_by_key(|line| line.number);
    lines.dedup_by_key(|line| line.number);
    for line in lines.into_iter().filter(|line| COMPOUND.is_match(&without_literals(statement(line)))) {
        let fix = "split it into requirements that can be checked one by one";
        report.add(Rule::CompoundRequirement, line.number, "this requirement asks for several things", fix);
    }

    for Criterion { id, line, text } in &definitions {
        let prose = without_literals(text);
        let outcome = prose.rsplit(" then ").next().unwrap_or_default();
        let is_measured = outcome.contains(|c: char| c.is_ascii_digit()) || outcome.contains(LITERAL_MARK);
        if !is_measured && let Some(words) = TASTE.find(outcome) {
            let words = words.as_str().trim_end_matches(['.', ',', ';', ' ']);
            let message = format!("no test can check \"{words}\" in {id}");
            let fix = "name the value, message, status or limit that a test would see";
            report.add(Rule::UntestableCriterion, *line, message, fix);
        } else if !SCENARIO.is_match(&prose) {
            let message = format!("{id} does not say in which situation it holds");
            let fix = "write it as \"Given a state, when something happens, then this can be seen\"";
            report.add(Rule::NoGivenWhenThen, *line, message, fix);
        }
    }

    if definitions.is_empty() {
        unlabelled(subject, report);
    }
}

fn unlabelled(Subject { document, spec, .. }: &Subject, report: &mut Report) {
    let fix = "start them with `AC-1:`, `AC-2:` and so on";
    let (line, fix) = match (
        scenarios::find(document).first(),
        [criteria::HOME, "Definition of Done"].iter().find_map(|name| spec.section(name)),
    ) {
        (Some(first), _) => {
            (document.lines[first.index].number, format!("{fix}; `superloop import` does so for a file"))
        }
        (None, Some(section)) if !section.text.trim().is_empty() => (section.line, fix.to_owned()),
        _ => return,
    };
    report.add(
        Rule::UnlabelledCriteria,
        line,
        "these criteria have no ids, so no test is required for them",
        fix,
    );
}

fn duplicates<'a>(statements: impl Iterator<Item = &'a Criterion>, report: &mut Report) {
    let mut first_lines = HashMap::new();
    for Criterion { id, line, .. } in statements {
        let first = *first_lines.entry(id).or_insert(*line);
        if first != *line {
            let message = format!("{id} is already defined on line {first}");
            report.add(Rule::DuplicateId, *line, message, "give this one a number of its own");
        }
    }
}

/// The outermost list items under a heading.
fn items<'a>(document: &'a Document, heading: &str) -> Vec<&'a Line<'a>> {
    let ranges = section::ranges(document, |title| section::is_named(title, heading));
    let is_outermost = |opening: Opening| opening.is_item && opening.column < 2;
    let lines = ranges.into_iter().flat_map(|range| &document.lines[range]);
    lines.filter(|line| line.kind == Kind::Prose && is_outermost(Opening::of(line.text))).collect()
}

/// A line without its bullet, box and label.
pub fn statement<'a>(line: &Line<'a>) -> &'a str {
    let content = Opening::of(line.text).content;
    let unboxed = || Checkbox::opening(content).map_or(content, |checkbox| checkbox.text);
    criteria::defined_by(line).map_or_else(unboxed, |(_, text)| text)
}
