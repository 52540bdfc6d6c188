//! The runners, against output captured from the real CLIs and against the CLIs themselves.

mod captures;
mod command_lines;
mod real;
mod streams;
mod wordings;

use std::path::Path;

use jiff::ZonedDateTime;

use super::*;
use crate::format::cast::Runner;
use crate::format::launch::{FailureKind, Reading};

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

fn runner(command: &str, args: &str) -> Runner {
    Runner { command: words(command), args: words(args), ..Runner::default() }
}

fn cast(runner: &str) -> Cast {
    Cast { runner: runner.into(), ..Cast::default() }
}

fn place() -> Place<'static> {
    Place {
        starts_below: false,
        workspace: Path::new("/w"),
        prompt_file: Path::new("/p"),
        last_message_file: Path::new("/l"),
        as_root: false,
        fast: false,
        sandboxed: false,
        caches: &[],
    }
}

/// Shortly before the captures were taken.
fn now() -> ZonedDateTime {
    "2026-12-25T09:30:00[UTC]".parse().unwrap()
}

fn read(dialect: Dialect, out: &str, err: &str, code: Option<i32>) -> Reading {
    let mut reader = Reader::new(dialect);
    reader.feed(Stream::Out, out.as_bytes());
    reader.feed(Stream::Err, err.as_bytes());
    reader.finish(&Ending { code, now: &now, last_message: None, prompt: "# Work" })
}

fn kind(reading: &Reading) -> Option<FailureKind> {
    reading.failure.as_ref().map(|failure| failure.kind)
}
