//! What a keeper and its worker say to each other.
//!
//! The worker opens with a line of text, whose form no version may change. Then both send frames: a letter,
//! a length, that many bytes, and a newline, for the sake of commands that pass on only whole lines.

use std::io::{self, BufRead, Read, Write};

use serde::{Deserialize, Serialize};

use crate::format::launch::{Code, Exit, Order, Setup};
use crate::format::tree::Oid;

const GREETING: &str = "superloop-deputy ";
const LONGEST_LINE: u64 = 4096;
const LARGEST_FRAME: u32 = 64 << 20;

#[derive(Debug)]
pub enum Frame {
    Greeting {
        version: String,
        host: String,
    },
    Heartbeat,
    /// End the turn, and send back what there is.
    Stop,
    Log(Vec<u8>),
    /// The next bytes of something large.
    Part(Part, Vec<u8>),
    /// One file of the desk.
    Paper {
        name: String,
        content: Vec<u8>,
    },
    Message(Box<Message>),
    /// The last frame.
    Done(Box<Exit>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// A git pack.
    Objects,
    /// The turn's program.
    Program,
}

/// The variants are in the order in which they are sent. A sandbox needs only `Turn`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    #[serde(rename = "cargo")]
    Payload(Payload),
    /// The git objects that the remote machine already has. The keeper then sends objects, program and desk.
    Held(Vec<Oid>),
    Turn {
        order: Box<Order>,
        prompt: String,
    },
    /// Sent after the new objects and the desk. `removed` lists the desk files that the turn deleted.
    Files {
        tree: Option<Oid>,
        removed: Vec<String>,
    },
}

/// What the remote worker must know to receive a turn.
#[derive(Debug, Serialize, Deserialize)]
pub struct Payload {
    pub heartbeat_timeout_seconds: u64,
    /// The name of the repository's folder in the remote cache.
    pub project: String,
    pub code: Option<Code>,
    /// The commits at which a shallow repository's history ends.
    pub shallow: String,
    pub setup: Setup,
}

impl From<Message> for Frame {
    fn from(message: Message) -> Self {
        Self::Message(Box::new(message))
    }
}

impl Frame {
    pub fn write(self, output: &mut impl Write) -> io::Result<()> {
        let (letter, body) = match self {
            Self::Greeting { version, host } => {
                return output.write_all(format!("\n{GREETING}{version} {host}\n").as_bytes());
            }
            Self::Heartbeat => (b'H', Vec::new()),
            Self::Stop => (b'S', Vec::new()),
            Self::Log(bytes) => (b'L', bytes),
            Self::Part(Part::Objects, bytes) => (b'O', bytes),
            Self::Part(Part::Program, bytes) => (b'X', bytes),
            Self::Paper { name, content } => (b'P', [name.as_bytes(), b"\0", &content].concat()),
            Self::Message(message) => (b'M', serde_json::to_vec(&message)?),
            Self::Done(exit) => (b'D', serde_json::to_vec(&exit)?),
        };
        let length = u32::try_from(body.len()).map_err(io::Error::other)?;
        output.write_all(&[&[letter][..], &length.to_be_bytes(), &body, b"\n"].concat())
    }

    /// The greeting, or a line that came before it, such as a login banner.
    pub fn read_line(input: &mut impl BufRead) -> io::Result<Self> {
        let mut line = Vec::new();
        if input.take(LONGEST_LINE).read_until(b'\n', &mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let greeting =
            str::from_utf8(&line).ok().and_then(|line| line.strip_prefix(GREETING)?.split_once(' '));
        Ok(match greeting {
            Some((version, host)) => {
                Self::Greeting { version: version.to_owned(), host: host.trim().to_owned() }
            }
            None if line == b"\n" => Self::Heartbeat,
            None => Self::Log(line),
        })
    }

    pub fn read(input: &mut impl Read) -> io::Result<Self> {
        let garbled = || io::Error::new(io::ErrorKind::InvalidData, "the stream is garbled");
        let mut head = [0; 5];
        input.read_exact(&mut head)?;
        let [letter, length @ ..] = head;
        let length = Some(u32::from_be_bytes(length)).filter(|length| *length <= LARGEST_FRAME);
        let mut body = vec![0; length.ok_or_else(garbled)? as usize + 1];
        input.read_exact(&mut body)?;
        body.pop().filter(|last| *last == b'\n').ok_or_else(garbled)?;
        Ok(match letter {
            b'H' => Self::Heartbeat,
            b'S' => Self::Stop,
            b'L' => Self::Log(body),
            b'O' => Self::Part(Part::Objects, body),
            b'X' => Self::Part(Part::Program, body),
            b'P' => {
                let end = body.iter().position(|byte| *byte == 0).ok_or_else(garbled)?;
                let content = body.split_off(end + 1);
                body.pop();
                Self::Paper { name: String::from_utf8(body).map_err(|_| garbled())?, content }
            }
            b'M' => Self::Message(serde_json::from_slice(&body).map_err(|_| garbled())?),
            b'D' => Self::Done(serde_json::from_slice(&body).map_err(|_| garbled())?),
            _ => return Err(garbled()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded() -> Vec<u8> {
        let mut bytes = Vec::new();
        Frame::Paper { name: "tasks/a b".into(), content: b"\0\n\xff".into() }.write(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn any_bytes_pass_unchanged() {
        let Frame::Paper { name, content } = Frame::read(&mut &*encoded()).unwrap() else { panic!() };
        assert_eq!((name.as_str(), content.as_slice()), ("tasks/a b", &b"\0\n\xff"[..]));
    }

    #[test]
    fn a_frame_that_is_cut_short_or_oversized_is_refused() {
        let whole = encoded();
        for length in 0..whole.len() {
            assert!(Frame::read(&mut &whole[..length]).is_err(), "{length}");
        }
        assert_eq!(
            Frame::read(&mut &b"L\xff\xff\xff\xff"[..]).unwrap_err().kind(),
            io::ErrorKind::InvalidData
        );
    }
}
