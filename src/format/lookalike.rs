//! Characters that come along with text from a web page or a word processor, and look like plain ones.

use std::sync::LazyLock;

use regex::Regex;

use super::text::pattern;

/// Names the first character of the line that passes for a space or for nothing.
pub fn invisible(line: &str) -> Option<String> {
    line.chars().zip(1..).find_map(|(c, column)| {
        let name = match c {
            '\u{a0}' | '\u{2007}' | '\u{202f}' => "a no-break space",
            '\u{200b}' | '\u{2060}' | '\u{feff}' | '\u{ad}' => "an invisible character",
            _ if c.is_whitespace() && !c.is_ascii() => "an unusual space",
            _ => return None,
        };
        Some(format!("{name} (U+{:04X}) in column {column}", u32::from(c)))
    })
}

/// A message and a hint, if the shell would not read the command as it looks.
pub fn in_command(command: &str) -> Option<(String, &'static str)> {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"'[^']*'|"[^"]*"|(?:^|\s)#.*"#));
    static TYPESET: LazyLock<Regex> = LazyLock::new(|| pattern(r"[ =]([“‘]|[–—])[^ ]"));
    let unquoted =
        LITERAL.replace_all(command, |found: &regex::Captures| "_".repeat(found[0].chars().count()));
    if let Some(found) = invisible(&unquoted) {
        return Some((format!("this command has {found}, which the shell takes for part of a word"), RETYPE));
    }
    let mark = TYPESET.captures(&unquoted)?.get(1)?.as_str();
    Some((
        format!("this command has `{mark}`, which the shell takes for a letter"),
        "type a plain `\"`, `'` or `-`",
    ))
}

pub const RETYPE: &str = "delete it, and type a plain space where one belongs";
