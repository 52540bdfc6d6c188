//! JavaScript regular expressions, matched in a process of their own.
//!
//! A pattern that backtracks can run for ever, and a thread cannot be stopped.

use std::io::{self, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Result, bail};

/// The most that a search may take.
pub const SECONDS: u32 = 5;
const ARGUMENT: &str = "__search";
const NO_MATCH: u8 = 3;

/// Whether `text` holds a match; none if the search did not end in time.
pub fn search(pattern: &str, flags: &str, text: &str) -> Result<Option<bool>> {
    let mut question = tempfile::tempfile()?;
    serde_json::to_writer(io::BufWriter::new(&question), &(pattern, flags, text))?;
    question.rewind()?;
    let mut command = Command::new(crate::keeper::own_program());
    let status = command.arg(ARGUMENT).process_group(0).stdin(question).stderr(Stdio::null()).status()?;
    match (status.code(), status.signal()) {
        (Some(0), _) => Ok(Some(true)),
        (Some(code), _) if code == i32::from(NO_MATCH) => Ok(Some(false)),
        // The search timed out by its own alarm, or ran out of memory.
        (_, Some(libc::SIGALRM | libc::SIGABRT | libc::SIGSEGV)) => Ok(None),
        _ => bail!("the search for /{pattern}/ ended with {status}"),
    }
}

/// Does the search, if this process was started for one.
pub fn run_if_asked() -> Option<ExitCode> {
    std::env::args_os().nth(1).filter(|argument| argument == ARGUMENT)?;
    let answer = || {
        let (pattern, flags, text): (String, String, String) =
            serde_json::from_reader(io::stdin().lock()).ok()?;
        // The alarm ends this process even if the daemon has died.
        // SAFETY: both calls take plain integers, and no handler is lost.
        unsafe {
            libc::signal(libc::SIGALRM, libc::SIG_DFL);
            libc::alarm(SECONDS);
        }
        Some(regress::Regex::with_flags(&pattern, flags.as_str()).ok()?.find(&text).is_some())
    };
    Some(answer().map_or(ExitCode::FAILURE, |found| if found { ExitCode::SUCCESS } else { NO_MATCH.into() }))
}
