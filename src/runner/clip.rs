//! Text of any length in bounded memory.

use std::collections::VecDeque;

/// Keeps the first and the last bytes of what it is given.
#[derive(Debug)]
pub struct Clip {
    each_end: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    cut: bool,
}

impl Clip {
    pub fn new(max: usize) -> Self {
        Self { each_end: max / 2, head: Vec::new(), tail: VecDeque::new(), cut: false }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.each_end - self.head.len()));
        self.head.extend_from_slice(head);
        let excess = (self.tail.len() + rest.len()).saturating_sub(self.each_end);
        self.cut |= excess > 0;
        self.tail.drain(..excess.min(self.tail.len()));
        self.tail.extend(&rest[rest.len().saturating_sub(self.each_end)..]);
    }

    /// The text, marked where its middle is missing. The cut splits no JSON escape, so that a record
    /// with one huge string still parses.
    pub fn text(&self) -> String {
        let mut bytes = self.head.clone();
        let mut skip = 0;
        if self.cut {
            let outside_escapes = |byte: &u8| !byte.is_ascii_hexdigit() && !br#"\"/nrtu"#.contains(byte);
            bytes.truncate(bytes.iter().rposition(outside_escapes).unwrap_or(bytes.len()));
            bytes.extend_from_slice(" […] ".as_bytes());
            skip = self.tail.iter().position(outside_escapes).unwrap_or(0);
        }
        bytes.extend(self.tail.range(skip..));
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
