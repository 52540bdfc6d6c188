//! The pipes that a turn's processes write to, and the interleaving of the two into one text.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use crate::format::text;

const TAIL_BYTES: usize = 8 << 10;
/// An unfinished line is held back until it is this long or this old.
const LONGEST_HELD: usize = 256 << 10;
const OLDEST_HELD: Duration = Duration::from_millis(500);

/// Lasts for the whole turn, so that a server which one command leaves can still write during the next.
pub struct Pipe {
    reader: PipeReader,
    writer: PipeWriter,
}

impl Pipe {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        Ok(Self { reader, writer })
    }

    pub fn writer(&self) -> io::Result<PipeWriter> {
        self.writer.try_clone()
    }

    /// Replaces `bytes` with what the pipe holds now, and no more: a writer may never stop.
    pub fn take(&mut self, bytes: &mut Vec<u8>) {
        bytes.resize(rustix::io::ioctl_fionread(&self.reader).unwrap_or(0) as usize, 0);
        let count = self.reader.read(bytes).unwrap_or(0);
        bytes.truncate(count);
    }
}

impl AsFd for Pipe {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

/// Interleaves two streams, numbered 0 and 1, by whole lines.
#[derive(Default)]
pub struct Interleaver {
    held: [Held; 2],
    /// The stream whose line the text stops in the middle of.
    mid_line: Option<usize>,
    tail: Vec<u8>,
}

#[derive(Default)]
struct Held {
    bytes: Vec<u8>,
    since: Option<Instant>,
}

impl Interleaver {
    /// Takes what a stream wrote, which may be nothing, and logs whatever is ready.
    pub fn push(&mut self, stream: usize, bytes: &[u8], log: &mut impl FnMut(&[u8])) {
        let whole = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        let (lines, rest) = bytes.split_at(whole);
        if !lines.is_empty() {
            self.held[stream].bytes.extend(lines);
            self.release(stream, log);
        }
        let held = &mut self.held[stream];
        held.bytes.extend(rest);
        if !held.bytes.is_empty()
            && (held.since.get_or_insert_with(Instant::now).elapsed() >= OLDEST_HELD
                || held.bytes.len() > LONGEST_HELD)
        {
            self.release(stream, log);
        }
    }

    /// How long until a held-back unfinished line must be logged.
    pub fn patience(&self) -> Option<Duration> {
        self.held.iter().filter_map(|held| Some(OLDEST_HELD.saturating_sub(held.since?.elapsed()))).min()
    }

    /// Logs all that is held, ends the line, and gives the tail of the text since the last call.
    pub fn finish(&mut self, log: &mut impl FnMut(&[u8])) -> String {
        self.release(0, log);
        self.release(1, log);
        if self.mid_line.take().is_some() {
            log(b"\n");
        }
        text::tail(&String::from_utf8_lossy(&std::mem::take(&mut self.tail)), TAIL_BYTES).to_owned()
    }

    fn release(&mut self, stream: usize, log: &mut impl FnMut(&[u8])) {
        let Held { bytes, since } = &mut self.held[stream];
        let Some(&last) = bytes.last() else { return };
        if self.mid_line.is_some_and(|other| other != stream) {
            bytes.insert(0, b'\n');
        }
        self.mid_line = (last != b'\n').then_some(stream);
        log(bytes);
        // Twice the tail, so that the final cut can fall on the start of a line.
        self.tail.extend(&bytes[bytes.len().saturating_sub(2 * TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(2 * TAIL_BYTES));
        bytes.clear();
        *since = None;
    }
}
