//! Writing to the terminal: nothing that could steer it, and no panic when a pipe closes.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::format::problem::Problem;
use crate::format::text;

/// Writes lines to standard output.
pub fn say(words: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout().lock(), "{}", text::printable(&words.to_string()).trim_end_matches('\n'))?)
}

/// Writes lines to standard error.
pub fn warn(words: impl Display) {
    let _ = writeln!(io::stderr().lock(), "{}", text::printable(&words.to_string()).trim_end_matches('\n'));
}

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    // JSON escapes the ASCII control characters, and a terminal obeys some others too.
    let escape =
        |c: char| if c.is_control() && c != '\n' { format!("\\u{:04x}", c as u32) } else { c.to_string() };
    let document: String = serde_json::to_string_pretty(value)?.chars().map(escape).collect();
    Ok(writeln!(io::stdout().lock(), "{document}")?)
}

/// Says `words`, for a command that has nothing else left to do.
pub fn done(words: impl Display) -> Result<ExitCode> {
    say(words).map(|()| ExitCode::SUCCESS)
}

pub fn exit_code(success: bool) -> ExitCode {
    if success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

pub fn fail(error: &anyhow::Error) -> ExitCode {
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    match error.downcast_ref::<Problem>() {
        Some(problem) => warn(problem),
        None => warn(format!("superloop: {error:#}")),
    }
    ExitCode::FAILURE
}
