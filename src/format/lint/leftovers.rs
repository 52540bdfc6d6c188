//! Text of a template that nobody filled in.

use std::sync::LazyLock;

use regex::Regex;

use super::statements::statement;
use super::{LITERAL_MARK, Report, Rule, Subject, without_literals, wordy_pattern};
use crate::format::markdown::Kind;
use crate::format::text;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\b(?:TODO|FIXME)(?::|\s*$)|\bTBD\b",
        r"(?i:lorem ipsum|\[NEEDS CLARIFICATION)",
        r"\{\{[^{}]*\}\}",
        // A placeholder in angle brackets, but not an HTML tag or a generic type.
        r"(?:^|\s)<[A-Za-z][\w'’,/.-]*(?: [\w'’,/.-]+)+>|(?:^|: )<(?i:name|title|feature|description|command)>$",
        // A placeholder in square brackets for a whole statement or value, but not a link.
        r"(?:^|: |(?i:given|when|then) )\[[A-Za-z][^\[\]]{3,}\](?:$|,)",
        r"(?i:\b(?:given|when|then)) (?:\.\.\.|…)|^(?:\.\.\.|…)$",
        r"^Feature: Name$",
    ];
    wordy_pattern(&forms.join("|"))
});
static BLANK_COMMAND: LazyLock<Regex> =
    LazyLock::new(|| wordy_pattern(r"(?m)^\s*(?:<[\w ,-]+>|\[\w[\w ,-]+\]|TODO\b.*)$"));

pub fn check(subject: &Subject, report: &mut Report) {
    let mut found = |line, leftover: &str| {
        let leftover = text::shorten(leftover.trim_matches([':', ',', ' ', '\n']), 60);
        let message = format!("\"{leftover}\" looks like text left from a template");
        report.add(Rule::TemplateText, line, message, "write the real thing, or delete the line");
    };
    for line in subject.document.lines.iter().filter(|line| line.kind == Kind::Prose) {
        let visible = statement(line).split("<!--").next().unwrap_or_default().trim_end();
        let prose = without_literals(visible);
        // Brackets around a quotation or code are the author's own data.
        if let Some(leftover) = PLACEHOLDER.find_iter(&prose).find(|it| !it.as_str().contains(LITERAL_MARK)) {
            found(line.number, leftover.as_str());
        } else if visible.is_empty() && line.text.trim_end().ends_with("...") {
            found(line.number, "...");
        }
    }
    let tests = subject.spec.section(crate::format::spec::TEST_COMMANDS);
    for block in tests.iter().flat_map(|section| &section.blocks) {
        for (command, line) in block.code.lines().zip(block.line + 1..) {
            if BLANK_COMMAND.is_match(command) {
                found(line, command);
            }
        }
    }
}
