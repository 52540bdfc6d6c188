//! Text as people save it, and text made safe to show.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::problem::Problem;

/// The most that a control file may hold.
pub const MAX_FILE_BYTES: usize = 4 << 20;

/// The file's text, unchanged: a byte-order mark and CRLF line ends stay, so that offsets are the file's own.
pub fn decode<'a>(path: &Path, bytes: &'a [u8]) -> Result<&'a str, Problem> {
    const SAVE_AS_UTF8: &str = "save it as UTF-8";
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Problem::error(
            path,
            1,
            "the file is larger than 4 MB",
            "split it, or move the bulk elsewhere",
        ));
    }
    let line_at = |offset: usize| 1 + bytes[..offset].iter().filter(|byte| **byte == b'\n').count();
    if let Some(offset) = bytes.iter().position(|byte| *byte == 0) {
        return Err(Problem::error(path, line_at(offset), "the file is UTF-16 or binary", SAVE_AS_UTF8));
    }
    str::from_utf8(bytes).map_err(|error| {
        Problem::error(path, line_at(error.valid_up_to()), "the file is not UTF-8", SAVE_AS_UTF8)
    })
}

/// Without white space or a byte-order mark at either end.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// With single spaces between the words, and none around them.
pub fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Removes terminal control characters and bidirectional overrides. Line ends and tabs stay.
pub fn printable(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().filter(|&c| matches!(c, '\n' | '\t') || !(c.is_control() || reorders(c))).collect()
}

/// Printable, with colours and other terminal commands taken out whole.
pub fn uncoloured(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))"));
    // Skip the regex if possible: each keeper is a new process, and compiling it would delay every turn.
    if text.contains('\x1b') { printable(&ESCAPE.replace_all(text, "")) } else { printable(text) }
}

/// Escapes the characters that Slack and desktops would turn into links and mentions.
pub fn without_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Printable, and on one line.
pub fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// At most `max` characters, with an ellipsis where the rest was.
pub fn shorten(text: &str, max: usize) -> String {
    match text.chars().nth(max) {
        Some(_) => text.chars().take(max.saturating_sub(1)).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

/// On one line, and at most `max` characters.
pub fn brief(text: &str, max: usize) -> String {
    shorten(&one_line(text), max)
}

/// "a, b and 3 more".
pub fn some_of<T: ToString>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let named: Vec<_> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// "1 task", "2 tasks".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Compiles a pattern that is part of the program.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a fixed pattern")
}

/// In a code fence that the text cannot close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// On one line, in a code span that the text cannot close.
pub fn code_span(text: &str) -> String {
    let ticks = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let space = if ticks.len() > 1 { " " } else { "" };
    format!("{ticks}{space}{}{space}{ticks}", one_line(text))
}

/// On one line, as Markdown that has code spans but no links, images or HTML.
pub fn inert(text: &str) -> String {
    let text = one_line(text);
    let has_plain_spans =
        !text.contains("``") && !text.contains("\\`") && text.matches('`').count().is_multiple_of(2);
    let mut is_code = false;
    let escape = |c: char| {
        is_code ^= c == '`' && has_plain_spans;
        let is_special = "<[\\".contains(c) || (c == '`' && !has_plain_spans);
        (is_special && !is_code).then_some('\\').into_iter().chain([c])
    };
    text.chars().flat_map(escape).collect()
}

/// As a block quote in Markdown.
pub fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n")
}

/// Each line two spaces further in, as below an item of a list.
pub fn indented(text: &str) -> String {
    text.lines().flat_map(|line| [if line.is_empty() { "" } else { "  " }, line, "\n"]).collect()
}

/// About `max` bytes at most: the start and the end, with a note in place of the middle.
pub fn ends(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(max / 2)];
    format!("{}\n[…]\n{}", head.rsplit_once('\n').map_or(head, |(lines, _)| lines), tail(text, max / 2))
}

/// The last `max` bytes or fewer, from the start of a line where there is one.
pub fn tail(text: &str, max: usize) -> &str {
    if text.len() <= max {
        return text;
    }
    let rest = &text[text.ceil_char_boundary(text.len() - max)..];
    rest.split_once('\n').map(|(_, lines)| lines).filter(|lines| !lines.trim().is_empty()).unwrap_or(rest)
}
