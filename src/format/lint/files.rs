//! Files that a spec names, and that are neither there nor to be created.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{Report, Rule, Subject, pattern, without_literals, wordy_pattern};
use crate::format::markdown::{Kind, Opening};
use crate::format::spec::{criteria, section};

/// A path in backticks, from the top of the repository. Hidden folders are skipped: they mostly hold generated files.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    wordy_pattern(r"`(?:\./)?(\w[\w-]*/(?:\w[\w.-]*/)*(?:\w[\w.-]*\.[A-Za-z]\w{0,5})?)(?::[0-9-]+)?`")
});
static CREATES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:creat\w+|new|add(?:s|ed)?|writ(?:e|es|ten)|generat\w+|produc\w+|sav(?:e|es|ed)|outputs?|emits?|put|implement|(?:renam|mov)\w+)\b",
    )
});
/// "Add this to FILE" needs the file to be there.
static ADDS_TO: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\badd (?:.* )?to "));
static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\be\.g\.|\b(?:example|such as|missing)\b"));

pub fn check(subject: &Subject, report: &mut Report) {
    let document = &subject.document;
    // These sections name files that a test makes up, or that nobody is to touch.
    let hypothetical = ["Out of Scope", "Non-Goals", "Acceptance Criteria"];
    let skipped =
        section::ranges(document, |title| hypothetical.iter().any(|name| section::is_named(title, name)));
    let skipped: HashSet<_> = skipped.into_iter().flatten().collect();

    let (mut named, mut created) = (Vec::new(), HashSet::new());
    // Whether the heading, or the line that leads into a list, announces new files.
    let (mut heading_creates, mut lead_creates) = (false, false);
    for (index, line) in document.lines.iter().enumerate().filter(|(_, line)| line.kind == Kind::Prose) {
        let prose = without_literals(line.text);
        let creates = CREATES.is_match(&ADDS_TO.replace(&prose, ""));
        if line.heading.is_some() {
            (heading_creates, lead_creates) = (creates && line.heading != Some(1), false);
        } else if !Opening::of(line.text).is_item && !prose.trim().is_empty() {
            lead_creates = creates && prose.trim_end_matches(['*', ' ']).ends_with(':');
        }
        let is_criterion = || criteria::defined_by(line).is_some_and(|(id, _)| id.starts_with("AC-"));
        let is_real = !(skipped.contains(&index) || EXAMPLE.is_match(&prose) || is_criterion());
        for (_, [path]) in PATH.captures_iter(line.text).map(|found| found.extract()) {
            if creates || heading_creates || lead_creates {
                created.insert(Path::new(path));
            } else if is_real && !path.ends_with('/') {
                named.push((line.number, path));
            }
        }
    }

    let exists =
        |path: &Path| path.to_str().is_some_and(|path| (subject.around.exists)(path.trim_end_matches('/')));
    let mut seen = HashSet::new();
    for (line, path) in named.into_iter().filter(|(_, path)| seen.insert(*path)) {
        let is_coming = Path::new(path).ancestors().any(|part| created.contains(part) && !exists(part));
        if !is_coming && !exists(Path::new(path)) {
            let fix = "correct the path, from the top of the repository, or mark the file \"(new)\"";
            report.add(Rule::MissingFile, line, format!("`{path}` does not exist"), fix);
        }
    }
}
