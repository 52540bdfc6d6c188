//! Telling a spec's settings from its prose.

use std::path::Path;

use crate::format::problem::Problem;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FrontMatter {
    pub yaml: String,
    /// The line of the file on which `yaml` starts.
    pub first_line: usize,
}

/// The front matter and the body. A `---` that no settings follow is only a horizontal rule.
pub fn split<'a>(path: &Path, text: &'a str) -> Result<(Option<FrontMatter>, &'a str), Problem> {
    let start = text.trim_start();
    let line = 1 + text[..text.len() - start.len()].matches('\n').count();
    if let Some(hint) = misplaced(path, start) {
        return Err(Problem::error(path, line, "these settings would be read as prose", hint));
    }
    let Some((_, rest)) = start.split_once('\n').filter(|(first, _)| first.trim_end() == "---") else {
        return Ok((None, text));
    };
    let inside = rest.split_inclusive('\n').take_while(|line| !matches!(line.trim_end(), "---" | "..."));
    let (yaml, closing) = rest.split_at(inside.map(str::len).sum());
    let is_closed = !closing.is_empty();

    match (is_settings(yaml, is_closed), is_closed) {
        (false, _) => Ok((None, text)),
        (true, false) => {
            let hint = "put a line of `---` after the last setting";
            Err(Problem::error(path, line, "the front matter is never closed", hint))
        }
        (true, true) => {
            let body = closing.split_once('\n').map_or("", |(_, body)| body);
            Ok((Some(FrontMatter { yaml: yaml.to_owned(), first_line: line + 1 }), body))
        }
    }
}

/// Whether what follows an opening `---` is settings, and not prose under a rule.
fn is_settings(yaml: &str, is_closed: bool) -> bool {
    let lines = || yaml.lines().map(str::trim).filter(|line| !line.is_empty());
    let sets_lower_key = |line: &str| key(line).is_some_and(|key| !key.starts_with(char::is_uppercase));
    match lines().find(|line| !line.starts_with('#')) {
        // Settings that are all commented out, as opposed to a heading between two rules.
        None => is_closed && (lines().next().is_none() || lines().any(sets_lower_key)),
        Some(first) if first.starts_with('{') || sets_lower_key(first) => true,
        // Prose can also start with "Goal: ...", so every line must look like a setting.
        Some(_) => {
            is_closed
                && key(yaml).is_some()
                && lines().all(|line| !line.starts_with('#'))
                && yaml.lines().all(|line| key(line).is_some() || line.starts_with([' ', '\t']))
        }
    }
}

/// A hint for the fix, if the text opens with settings in a form that is not read.
fn misplaced(path: &Path, start: &str) -> Option<&'static str> {
    let opens_with_settings =
        |text: &str| split(path, text).is_ok_and(|(front_matter, _)| front_matter.is_some());
    let after_comment =
        start.strip_prefix("<!--").and_then(|rest| rest.split_once("-->")).map(|(_, rest)| rest.trim_start());
    if start.starts_with("---\r") && !start.starts_with("---\r\n") {
        Some("save the file with LF or CRLF line ends")
    } else if start.lines().next().is_some_and(|first| first.trim_end() == "+++") {
        Some("write them as YAML, between two lines of `---`")
    } else if after_comment.is_some_and(|rest| rest.starts_with("---") && opens_with_settings(rest)) {
        Some("move the comment below the front matter")
    } else {
        None
    }
}

/// The key that a line sets. `=` counts, so that the typo is reported rather than read as prose.
fn key(line: &str) -> Option<&str> {
    let (key, value) = line.split_once([':', '='])?;
    let key = key.trim_matches([' ', '#', '"', '\'']);
    let is_word = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-.$".contains(c));
    (is_word && !value.starts_with("//")).then_some(key)
}
