//! Lines that look like settings, criteria or test commands, and are read as prose.
//!
//! They are reported, not read: an upgrade must not change what a loop has to meet.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{Criterion, Fence, Section, Spec, criteria, scenarios, section};
use crate::format::markdown::{Document, Kind, Line, Opening};
use crate::format::problem::Problem;
use crate::format::settings;
use crate::format::text::{self, pattern};

const MOST_CRITERIA: usize = 25;

static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([-*+] +)?[*_]*([A-Za-z][A-Za-z0-9_.-]*?)[*_]*\s*[:=：][*_]*(.*)$"));

/// The first setting that stands outside the front matter. It is only a warning where it may well be prose.
pub fn setting(path: &Path, document: &Document) -> Option<Problem> {
    let (mut headings, mut follows_prose, mut follows_rule) = (0, false, false);
    let (mut in_settings_fence, mut doubtful) = (false, None);
    for line in document.lines.iter().filter(|line| line.kind != Kind::Comment) {
        let written = text::trim(line.text);
        if line.kind == Kind::Fenced && written.starts_with(['`', '~']) {
            let language = written.trim_start_matches(['`', '~', ' ']).to_lowercase();
            // Further down, such a block is an example of the project's own configuration.
            in_settings_fence =
                !follows_prose && headings < 2 && ["yaml", "yml", "toml"].contains(&&*language);
        } else if line.kind == Kind::Fenced && !in_settings_fence {
            follows_prose = true;
        } else if is_rule(written) {
            follows_rule = true;
        } else if let Some(found) =
            ASSIGNMENT.captures(written).filter(|_| !line.text.starts_with([' ', '\t']))
        {
            let (is_item, key, value) = (found.get(1).is_some(), &found[2], found[3].trim().to_lowercase());
            let is_lower = !key.starts_with(char::is_uppercase);
            let is_flag = ["true", "false"].contains(&value.as_str());
            // "Tests: all of them must pass" is prose.
            let is_bare = !value.is_empty() && !value.contains(' ');
            let is_at_top = headings < 2 && !follows_prose && !is_item;
            let is_certain = (follows_rule && !is_item && (is_lower || is_bare))
                || in_settings_fence
                || (is_at_top && is_flag);
            if (is_certain || is_flag || (is_at_top && is_lower)) && settings::is_key(key) {
                let message = format!("`{key}` is read as prose here, so it sets nothing");
                let hint = "put the settings first in the file, as `key: value` between two lines of `---`, with nothing \
                            else there; if this is prose, put the word in backticks";
                if is_certain {
                    return Some(Problem::error(path, line.number, message, hint));
                }
                doubtful.get_or_insert(Problem::warning(path, line.number, message, hint));
            }
        } else if written.starts_with('#') && line.kind == Kind::Prose {
            (headings, follows_rule) = (headings + 1, false);
        } else if !written.is_empty() && !line.text.starts_with([' ', '\t']) {
            (follows_prose, follows_rule) = (true, false);
        }
    }
    doubtful
}

/// Also as a word processor leaves it.
fn is_rule(line: &str) -> bool {
    !line.is_empty() && line != "-" && line.chars().all(|c| matches!(c, '-' | '–' | '—' | '+'))
}

/// A number in the front matter that YAML reads as a far smaller one.
pub fn grouped_number(path: &Path, spec: &Spec) -> Option<Problem> {
    static GROUPED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"^[^#"']*?(?:[a-z]: +([0-9]+, ?[0-9][0-9,.]*) *(?:[,}]|$)|tokens: +([0-9]+\.[0-9]{3})\b)"#)
    });
    static UNSPACED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^[^#"'\[]*?[{,] *([a-z_]+:[0-9a-z.]+) *[,}]"#));
    let (yaml, first_line) = spec.settings()?;
    let mut depth = 0;
    yaml.lines().zip(first_line..).find_map(|(written, line)| {
        depth += written.matches('{').count();
        let is_in_braces = depth > 0;
        depth = depth.saturating_sub(written.matches('}').count());
        if is_in_braces && let Some(found) = UNSPACED.captures(written) {
            let message = format!("`{}` is read as a key, so it sets nothing", &found[1]);
            return Some(Problem::error(path, line, message, "put a space after the colon"));
        }
        let found = GROUPED.captures(written)?;
        let number = found.get(1).filter(|_| is_in_braces).or(found.get(2))?.as_str().trim_end_matches(',');
        let message = format!("{number} is read as {}", number.split([',', '.']).next().unwrap_or_default());
        Some(Problem::error(path, line, message, "write it without separators, as in 200000 or 1.50"))
    })
}

/// The labels that stand where no criterion is defined, as after `•` or in the middle of a line.
pub fn criteria(path: &Path, document: &Document, defined: &[Criterion]) -> Vec<Problem> {
    static LABEL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)(?:^|[^a-z0-9`-])AC[-‑–_ ]?([0-9]+(?:\.[0-9]+)*)[*_\]]*\s*[:：]"));
    static WORDED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:\[.\] )?[*_]*(AC[-_][A-Za-z][A-Za-z0-9_-]*[0-9])[*_]*\s*:"));
    let mut seen: HashSet<_> = defined.iter().map(|criterion| criterion.id.to_uppercase()).collect();
    let homes = section::ranges(document, |title| section::is_named(title, criteria::HOME));
    let mut problems = Vec::new();
    for (index, line) in document.lines.iter().enumerate() {
        let is_example = line.kind == Kind::Fenced && !homes.iter().any(|home| home.contains(&index));
        if is_example || line.kind == Kind::Comment || problems.len() >= MOST_CRITERIA {
            continue;
        }
        let plain = text::uncoloured(line.text);
        let undecorated = plain.trim_start_matches(|c: char| !c.is_ascii() || c.is_whitespace());
        let as_item = format!("- {undecorated}");
        let at_start = criteria::defined_by(&Line { text: &as_item, kind: Kind::Prose, ..*line })
            .filter(|(id, _)| id.starts_with("AC-") && undecorated.len() < line.text.trim_start().len());
        let inside = LABEL.captures_iter(&plain).map(|found| format!("AC-{}", &found[1]));
        if let Some(found) = WORDED.captures(Opening::of(&plain).content) {
            let message = format!("{} is not read as a criterion: a label is `AC-` and a number", &found[1]);
            problems.push(Problem::warning(path, line.number, message, "number it, as in `- AC-1:`"));
        }
        for id in at_start.map(|(id, _)| id).into_iter().chain(inside) {
            if seen.insert(id.to_uppercase()) {
                let cause = match line.kind {
                    _ if line.text.contains('\x1b') => "a terminal's colour codes stand before it",
                    Kind::Prose => "it does not begin its line or list item",
                    _ => "it is in a code block",
                };
                let message = format!("{id} is not read as a criterion: {cause}");
                problems.push(Problem::warning(
                    path,
                    line.number,
                    message,
                    format!("begin a line with `- {id}:`"),
                ));
            }
        }
    }
    problems
}

/// The first scenario that has no label. Where none has one, lint says so.
pub fn unlabelled(path: &Path, document: &Document, defined: &[Criterion]) -> Option<Problem> {
    let is_unlabelled = |line: &&Line| criteria::defined_by(line).is_none();
    let scenarios = if defined.is_empty() { Vec::new() } else { scenarios::find(document) };
    let mut lines = scenarios
        .iter()
        .filter(|it| it.is_named || it.text.to_lowercase().contains(" then "))
        .map(|it| &document.lines[it.index]);
    let is_gherkin =
        |fence: &&Fence| fence.code.lines().any(|line| line.trim_start().starts_with("Scenario"));
    let is_under_label =
        |fence: &&Fence| defined.iter().any(|it| it.line < fence.line && it.text.contains("Scenario"));
    let fence = document.fences.iter().filter(is_gherkin).find(|fence| !is_under_label(fence));
    let line = lines.find(is_unlabelled).map(|line| line.number).or(fence.map(|fence| fence.line))?;
    let hint = "give each scenario a line such as `- AC-1: ...`, outside any code block";
    Some(Problem::warning(path, line, "this scenario has no label, so no test is required for it", hint))
}

/// A line that announces test commands without being their heading.
pub fn test_commands(path: &Path, document: &Document) -> Option<Problem> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^[^a-z]*(?:(?:test(?:s|ing)?|verif(?:y|ication))[\s_-]*(?:commands?|cmds?)|commands? to (?:test|verify))(?:[^a-z]+|$)",
        )
    });
    static LOOSE_NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^[^a-z]*(?:how to |run(?:ning)? (?:the )?)?(?:tests?|testing|verif(?:y|ication))[^a-z]*$",
        )
    });
    let opens_script = |line: &Line| {
        let fence = document.fences.iter().find(|fence| fence.line == line.number);
        fence
            .is_some_and(|fence| ["sh", "bash", "shell", "zsh", "console"].contains(&fence.language.as_str()))
    };
    let announces = |(index, line): &(usize, &Line)| {
        let plain = text::uncoloured(line.text);
        let mut below = document.lines[index + 1..].iter().filter(|next| !next.text.trim().is_empty());
        // What a tracker's text says is never a command.
        line.kind == Kind::Prose
            && Opening::of(line.text).quotes == 0
            && match NAME.find(&plain) {
                Some(name) => {
                    line.heading.is_some() || name.len() == plain.len() || name.as_str().contains(':')
                }
                None => LOOSE_NAME.is_match(&plain) && below.next().is_some_and(opens_script),
            }
    };
    let (_, line) = document.lines.iter().enumerate().find(announces)?;
    let hint = "to have them run, put them in a fenced block under the heading `## Test Commands`";
    Some(Problem::warning(path, line.number, "these commands are read as prose, and are not run", hint))
}

/// The test commands that hold a character which only looks like the one meant.
pub fn lookalikes<'a>(path: &'a Path, tests: &'a [Section]) -> impl Iterator<Item = Problem> + 'a {
    let blocks = tests.iter().flat_map(|section| &section.blocks);
    blocks.flat_map(|block| block.code.lines().zip(block.line + 1..)).filter_map(move |(command, line)| {
        let (message, hint) = crate::format::lookalike::in_command(command)?;
        Some(Problem::warning(path, line, message, hint))
    })
}
