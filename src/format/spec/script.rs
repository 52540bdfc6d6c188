//! The "Test Commands" blocks as one script in which every line must pass.
//!
//! `set -e` stops at most failures, but not at `a && b` or `! a`. Such lines are followed by a check,
//! and the shell's syntax is read only as far as is needed to see where a command ends.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::mem;
use std::str::Chars;

use super::Fence;

const CHECK: &str = "(exit $?) || exit";
const NOT_COMMANDS: [&str; 8] = ["json", "jsonc", "yaml", "yml", "toml", "output", "diff", "log"];
const TRANSCRIPTS: [&str; 4] = ["console", "shell-session", "shellsession", "terminal"];

pub fn assemble<'a>(blocks: impl Iterator<Item = &'a Fence>) -> Option<String> {
    let mut lines = Vec::new();
    let mut shell = Shell::default();
    for block in blocks.filter(|block| !NOT_COMMANDS.contains(&block.language.as_str())) {
        let shows_output = TRANSCRIPTS.contains(&block.language.as_str())
            && block.code.lines().any(|line| line.trim_start().starts_with("$ "));
        let mut prompted = false;
        for mut line in block.code.lines() {
            if shell.is_between_commands() {
                let command = line.trim_start().strip_prefix("$ ").or(if prompted {
                    line.strip_prefix("> ")
                } else {
                    None
                });
                prompted = command.is_some();
                line = command.unwrap_or(line);
                if line.trim().is_empty() || line.trim_start().starts_with('#') || (shows_output && !prompted)
                {
                    continue;
                }
            } else if prompted {
                line = line.strip_prefix("> ").unwrap_or(line);
            }
            // Spaces after a backslash cannot be seen, and would end the command.
            if shell.quote.is_none() && shell.here_documents.is_empty() {
                line = line.trim_end();
            }
            lines.push(line);
            lines.extend(shell.read(line).then_some(CHECK));
        }
    }
    match lines[..] {
        [] => None,
        [only] | [only, CHECK] if !only.contains(';') => Some(only.trim().to_owned()),
        _ => Some(format!("set -e\n{}", lines.join("\n"))),
    }
}

#[derive(Default)]
struct Shell {
    quote: Option<char>,
    /// The words that end the here-documents still to come.
    here_documents: VecDeque<String>,
    /// The last line ended in a backslash or an operator.
    continues: bool,
    /// Between `if`, `while` or `for` and its `then` or `do`, where a failing command must not fail the script.
    in_condition: bool,
    /// The words of the simple command being read.
    words: Vec<String>,
    word: String,
    /// The command so far can fail without `set -e` noticing.
    escapes_errexit: bool,
    /// The last thing read may be followed by another command.
    ends_command: bool,
}

impl Shell {
    fn is_between_commands(&self) -> bool {
        self.quote.is_none() && self.here_documents.is_empty() && !self.continues
    }

    /// Reads a line, and says whether a check must follow it.
    fn read(&mut self, line: &str) -> bool {
        match self.here_documents.front() {
            Some(end) if line.trim_start_matches('\t') == end => drop(self.here_documents.pop_front()),
            Some(_) => {}
            None => self.scan(line),
        }
        if !self.is_between_commands() {
            return false;
        }
        self.words.clear();
        mem::take(&mut self.escapes_errexit) && self.ends_command && !self.in_condition
    }

    fn scan(&mut self, line: &str) {
        let mut chars = line.chars().peekable();
        while let Some(c) = chars.next() {
            match (self.quote, c) {
                (Some(quote), _) if c == quote => self.quote = None,
                (Some('\''), _) => {}
                (_, '\\') => match chars.next() {
                    Some(_) => self.word.push(c),
                    None => return self.continues = true,
                },
                (Some(_), _) => {}
                (None, '\'' | '"' | '`') => {
                    self.quote = Some(c);
                    self.word.push(c);
                }
                (None, '#') if self.word.is_empty() => break,
                (None, '<') if !in_arithmetic(line, &chars) && chars.next_if_eq(&'<').is_some() => {
                    self.here_document(&mut chars)
                }
                (None, '&') if self.word.ends_with(['>', '<']) => self.word.push(c),
                (None, '&' | '|' | ';' | '(' | ')') => {
                    let doubled = chars.next_if_eq(&c).is_some();
                    self.operator(c, doubled);
                }
                (None, ' ' | '\t') => self.end_word(),
                (None, _) => self.word.push(c),
            }
        }
        if self.quote.is_none() {
            self.end_word();
        }
    }

    fn operator(&mut self, c: char, doubled: bool) {
        let follows_word = !self.word.is_empty();
        self.end_word();
        let opens_command = mem::take(&mut self.words).is_empty();
        self.continues = c == '|' || (c == '&' && doubled);
        let closes_subshell = c == ')' && opens_command;
        self.escapes_errexit |= (c == '&' && doubled) || closes_subshell;
        self.ends_command = c == ')' || (c == ';' && !doubled);
        // Count the `(` as a word, so that the `)` of `name()` closes no subshell.
        if c == '(' && follows_word {
            self.words.push(c.to_string());
        }
    }

    fn end_word(&mut self) {
        if self.word.is_empty() {
            return;
        }
        let word = mem::take(&mut self.word);
        (self.continues, self.ends_command) = (false, true);
        match (self.words.first().map(String::as_str), word.as_str()) {
            (None, "if" | "elif" | "while" | "until" | "for") => self.in_condition = true,
            (None, "then" | "do") => (self.in_condition, self.ends_command) = (false, false),
            (None, "else" | "{") | (Some("case"), "in") => self.ends_command = false,
            (None, "!" | "}" | "fi" | "done" | "esac") => self.escapes_errexit = true,
            // `test && continue` is control flow, so its failure is not a test failure.
            (None, "continue" | "break") => self.escapes_errexit = false,
            _ => self.words.push(word),
        }
    }

    fn here_document(&mut self, chars: &mut Peekable<Chars>) {
        while chars.next_if(|c| matches!(c, '-' | ' ')).is_some() {}
        let word: String = std::iter::from_fn(|| chars.next_if(|c| !" \t;&|<>()".contains(*c))).collect();
        // `<<<` and a shift by a number open no here-document.
        if chars.next_if_eq(&'<').is_none() && word.contains(char::is_alphabetic) {
            self.here_documents.push_back(word.replace(['\'', '"', '\\'], ""));
        }
    }
}

/// Whether the `rest` of the line begins inside `((…))`, where `<<` is a shift.
fn in_arithmetic(line: &str, rest: &Peekable<Chars>) -> bool {
    let before = &line[..line.len() - rest.clone().map(char::len_utf8).sum::<usize>()];
    before.rfind("((").is_some_and(|at| !before[at..].contains("))"))
}
