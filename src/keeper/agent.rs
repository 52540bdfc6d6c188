//! The last step of reading an agent's output.

use std::fs::File;
use std::io::Read;

use jiff::ZonedDateTime;
use rustix::fs::{Mode, OFlags, open, openat};

use crate::format::launch::{Launch, Reading, file};
use crate::runner::{Ending, Reader};

const LAST_MESSAGE_BYTES: u64 = 256 << 10;

/// Finishes parsing the agent's output. `code` is `None` unless the agent exited by itself.
pub fn reading(
    reader: Reader,
    launch: &Launch,
    prompt: &str,
    code: Option<i32>,
    now: &dyn Fn() -> ZonedDateTime,
) -> Reading {
    reader.finish(&Ending { code, now, last_message: last_message(launch).as_deref(), prompt })
}

/// The agent can write to the desk, so this follows no link there and does not block on a FIFO.
fn last_message(launch: &Launch) -> Option<String> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let desk = open(launch.cwd.join(&launch.desk), flags | OFlags::DIRECTORY, Mode::empty()).ok()?;
    let message = File::from(openat(desk, file::LAST_MESSAGE, flags, Mode::empty()).ok()?);
    if !message.metadata().ok()?.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    message.take(LAST_MESSAGE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
