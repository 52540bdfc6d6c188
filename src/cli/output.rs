//! Terminal output that lets no control sequence through, and does not panic when a pipe closes.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use rustix::event::{PollFd, PollFlags};

use crate::format::problem::Problem;
use crate::format::text;
use crate::render::terminal::Screen;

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

/// Prints `words` and returns success, as a command's last step.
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

/// What standard output can show.
pub fn screen() -> Screen {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let measured = rustix::termios::tcgetwinsize(io::stdout()).ok().map(|size| usize::from(size.ws_col));
    let stated = variable("COLUMNS").and_then(|columns| columns.parse().ok());
    let width = [measured, stated].into_iter().flatten().find(|width| *width > 0).unwrap_or(100);
    let colour = io::stdout().is_terminal()
        && variable("NO_COLOR").is_none()
        && variable("TERM").as_deref() != Some("dumb");
    Screen { width, colour }
}

/// Waits, and fails as a write would if whoever reads the output has gone.
pub fn pause(duration: Duration) -> Result<()> {
    let stdout = io::stdout();
    let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
    let _ = rustix::event::poll(&mut watched, Some(&duration.try_into()?));
    if watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP) {
        return Err(io::Error::from(ErrorKind::BrokenPipe).into());
    }
    Ok(())
}
