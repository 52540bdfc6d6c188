//! The synthesis, and the check that it keeps every dissent.

use crate::engine::briefing::REPORT;
use crate::format::launch::file::LAST_MESSAGE;
use crate::format::spec::{Section, Spec};
use crate::format::text;
use crate::format::turn::Turn;
use crate::format::verdict::Issue;

const DISSENT: &str = "Unresolved Disagreements";
/// The sections that follow [`DISSENT`] in a synthesis.
const LATER: [&str; 2] = ["Requirements Coverage", "Recommendations for Next Steps"];

/// The synthesis that the judge delivered: its report, or else its final message if that has a Markdown heading.
pub fn of(turn: &Turn) -> Option<&str> {
    let outputs = &turn.finished_delivery()?.outputs;
    let message = outputs.get(LAST_MESSAGE).filter(|text| text.lines().any(|line| line.starts_with('#')));
    outputs.get(REPORT).or(message).map(String::as_str)
}

/// The issues that are missing from the section "Unresolved Disagreements".
pub fn omitted<'a>(synthesis: &str, issues: &'a [Issue]) -> Vec<&'a Issue> {
    let said = words(&section(synthesis, DISSENT).map(|section| section.text).unwrap_or_default());
    let is_omitted = |wanted: String| !wanted.trim().is_empty() && !said.contains(&wanted);
    issues.iter().filter(|issue| is_omitted(words(&issue.description))).collect()
}

/// The synthesis, with each omitted issue added under "Unresolved Disagreements".
pub fn keeping(synthesis: &str, issues: &[Issue]) -> String {
    let mut lines: Vec<_> = synthesis.lines().collect();
    let omitted = omitted(synthesis, issues);
    if omitted.is_empty() {
        return lines.join("\n") + "\n";
    }
    let list: String =
        omitted.iter().map(|issue| format!("- {}\n", text::one_line(&issue.to_string()))).collect();
    let list =
        format!("The last verdict left these open, and the judge's text does not repeat them:\n\n{list}");
    let own_section = format!("## {DISSENT}\n\n{list}");
    let (line, addition) = match section(synthesis, DISSENT) {
        Some(found) => (found.line + found.text.lines().count(), &list),
        None => {
            let later = LATER.iter().find_map(|heading| section(synthesis, heading));
            (later.map_or(lines.len(), |found| found.line.saturating_sub(1)), &own_section)
        }
    };
    let after = lines.split_off(line.min(lines.len())).join("\n");
    let joined = format!("{}\n\n{addition}\n{after}", lines.join("\n").trim_end());
    // An unclosed code fence would hide the added issues. In that case, put them at the top.
    let found = self::omitted(&joined, issues).is_empty();
    format!("{}\n", if found { joined } else { format!("{own_section}\n{synthesis}") }.trim())
}

fn section(synthesis: &str, heading: &str) -> Option<Section> {
    Spec { body: synthesis.to_owned(), ..Spec::default() }.section(heading)
}

/// Normalizes text for comparison: lowercase words, with one space between them and at either end.
fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.fold(" ".to_owned(), |all, word| all + &word.to_lowercase() + " ")
}
