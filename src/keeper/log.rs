//! `output.log`: written live, and kept under a cap by cutting out its middle.
//!
//! The file always ends with the latest output. It only grows, except at a cut, so a follower that sees
//! it shrink goes on from its new end.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

const CAP: u64 = 32_000_000;
/// What a cut leaves of the head, and of the tail.
const KEPT: u64 = CAP / 4;
const CHUNK: usize = 64 << 10;

pub struct Log {
    path: PathBuf,
    file: Option<File>,
    length: u64,
    cut: Option<Cut>,
    /// The number of bytes that could not be written since the last successful write.
    refused: usize,
}

#[derive(Clone, Copy)]
struct Cut {
    head_end: u64,
    tail_start: u64,
    bytes: u64,
}

impl Log {
    pub fn create(path: PathBuf) -> Self {
        let mut log = Self { path, file: None, length: 0, cut: None, refused: 0 };
        log.write(b"");
        log
    }

    /// Never fails: a log that cannot be written must not end the turn.
    pub fn write(&mut self, bytes: &[u8]) {
        if self.own_up().and_then(|()| self.append(bytes)).is_err() {
            self.refused += bytes.len();
            let _ = self.file.as_ref().map(|file| file.set_len(self.length));
        }
    }

    fn own_up(&mut self) -> io::Result<()> {
        if self.refused > 0 {
            self.append(
                format!("\n[superloop: {} bytes could not be written here]\n", self.refused).as_bytes(),
            )?;
            self.refused = 0;
        }
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none
                .insert(File::options().read(true).write(true).create(true).truncate(true).open(&self.path)?),
        };
        if self.length + bytes.len() as u64 > CAP {
            let (cut, length) = cut_middle(file, self.length, self.cut)?;
            (self.cut, self.length) = (Some(cut), length);
        }
        file.write_all_at(bytes, self.length)?;
        self.length += bytes.len() as u64;
        Ok(())
    }
}

/// Moves the tail up to the head, in place, so that it needs no free space. Gives the new length too.
fn cut_middle(file: &File, length: u64, earlier: Option<Cut>) -> io::Result<(Cut, u64)> {
    let mut chunk = vec![0; CHUNK];
    let mut next_line = |offset: u64| -> io::Result<u64> {
        file.read_exact_at(&mut chunk, offset)?;
        Ok(offset + chunk.iter().position(|byte| *byte == b'\n').unwrap_or(0) as u64)
    };
    let earlier = match earlier {
        Some(cut) => cut,
        None => next_line(KEPT).map(|end| Cut { head_end: end, tail_start: end, bytes: 0 })?,
    };
    let from = next_line(length - KEPT)? + 1;
    let bytes = earlier.bytes + (from - earlier.tail_start);
    let note = format!("\n[superloop: {bytes} bytes cut here]\n");
    file.write_all_at(note.as_bytes(), earlier.head_end)?;

    let tail_start = earlier.head_end + note.len() as u64;
    let tail_length = length - from;
    for moved in (0..tail_length).step_by(CHUNK) {
        let part = &mut chunk[..CHUNK.min((tail_length - moved) as usize)];
        file.read_exact_at(part, from + moved)?;
        file.write_all_at(part, tail_start + moved)?;
    }
    file.set_len(tail_start + tail_length)?;
    Ok((Cut { head_end: earlier.head_end, tail_start, bytes }, tail_start + tail_length))
}
