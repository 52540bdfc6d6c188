//! Sends and receives frames, with heartbeats, so that neither side waits forever for a peer that is gone.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::process::{ChildStdin, ChildStdout};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TrySendError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::frame::{Frame, Part};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// How often a waiting receiver checks whether the other side is gone.
const TICK: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_millis(2);
const QUEUED_FRAMES: usize = 256;

pub struct Link {
    outbox: SyncSender<Frame>,
    inbox: Receiver<Frame>,
    writer: JoinHandle<()>,
    peer: Arc<Mutex<Peer>>,
    /// How long the other side may be silent.
    pub patience: Option<Duration>,
}

enum Peer {
    Heard(Instant),
    Gone(String),
}

impl Link {
    /// The keeper's end of the link. It reads plain lines of text until the worker's greeting arrives.
    pub fn to_worker(input: ChildStdout, output: ChildStdin) -> io::Result<Self> {
        Self::start(input, output, false, || {})
    }

    /// `on_stop` is called, on another thread, when the keeper asks for an end or is gone.
    pub fn to_keeper(input: File, output: File, on_stop: fn()) -> io::Result<Self> {
        Self::start(input, output, true, on_stop)
    }

    fn start(
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
        greeted: bool,
        on_stop: fn(),
    ) -> io::Result<Self> {
        let (outbox, outgoing) = mpsc::sync_channel(QUEUED_FRAMES);
        let (incoming, inbox) = mpsc::sync_channel(QUEUED_FRAMES);
        let peer = Arc::new(Mutex::new(Peer::Heard(Instant::now())));
        let heard = Arc::clone(&peer);
        thread::Builder::new().spawn(move || {
            let error = read(input, greeted, &incoming, &heard, on_stop);
            let why = if error.kind() == ErrorKind::UnexpectedEof {
                "the stream ended".into()
            } else {
                error.to_string()
            };
            *lock(&heard) = Peer::Gone(why);
            on_stop();
        })?;
        let writer = thread::Builder::new().spawn(move || drop(write(output, &outgoing)))?;
        Ok(Self { outbox, inbox, writer, peer, patience: None })
    }

    /// Fails, with the reason, once the other side is gone.
    pub fn check(&self) -> io::Result<()> {
        check(&self.peer, self.patience)
    }

    pub fn send(&self, frame: impl Into<Frame>) -> io::Result<()> {
        let mut frame = frame.into();
        loop {
            frame = match self.outbox.try_send(frame) {
                Ok(()) => return Ok(()),
                Err(TrySendError::Full(frame)) => frame,
                Err(TrySendError::Disconnected(_)) => return Err(ErrorKind::BrokenPipe.into()),
            };
            self.check()?;
            thread::sleep(RETRY);
        }
    }

    /// Sends whatever is written to it as frames of this kind.
    pub fn parts(&self, kind: Part) -> impl Write {
        io::BufWriter::with_capacity(64 << 10, Parts(self, kind))
    }

    /// The next frame, or `None` after a short wait. Queued frames are returned even if their sender is gone.
    pub fn receive(&self) -> io::Result<Option<Frame>> {
        match self.inbox.recv_timeout(TICK) {
            Ok(frame) => Ok(Some(frame)),
            Err(_) => self
                .check()
                .map(|()| None)
                .or_else(|error| self.inbox.try_recv().map(Some).map_err(|_| error)),
        }
    }

    /// Returns when all is sent, or the other side is gone.
    pub fn flush(self) {
        let Self { outbox, writer, peer, patience, .. } = self;
        drop(outbox);
        while !writer.is_finished() && check(&peer, patience).is_ok() {
            thread::sleep(RETRY);
        }
    }
}

struct Parts<'a>(&'a Link, Part);

impl Write for Parts<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(Frame::Part(self.1, bytes.to_owned())).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn lock(peer: &Mutex<Peer>) -> MutexGuard<'_, Peer> {
    peer.lock().unwrap_or_else(PoisonError::into_inner)
}

fn check(peer: &Mutex<Peer>, patience: Option<Duration>) -> io::Result<()> {
    let why = match (&*lock(peer), patience) {
        (Peer::Gone(why), _) => why.clone(),
        (Peer::Heard(at), Some(patience)) if at.elapsed() > patience => {
            format!("no heartbeat came for {} seconds", patience.as_secs())
        }
        (Peer::Heard(_), _) => return Ok(()),
    };
    Err(io::Error::new(ErrorKind::BrokenPipe, why))
}

/// Reads frames into `inbox` until reading fails, and returns that error.
fn read(
    input: impl Read,
    mut greeted: bool,
    inbox: &SyncSender<Frame>,
    peer: &Mutex<Peer>,
    on_stop: fn(),
) -> io::Error {
    let mut input = BufReader::with_capacity(64 << 10, input);
    loop {
        let frame = if greeted { Frame::read(&mut input) } else { Frame::read_line(&mut input) };
        *lock(peer) = Peer::Heard(Instant::now());
        match frame {
            Ok(Frame::Heartbeat) => {}
            Ok(Frame::Stop) => on_stop(),
            Ok(frame) => {
                greeted |= matches!(frame, Frame::Greeting { .. });
                // Keep reading even if the receiver is dropped, so that the other side can finish writing.
                let _ = inbox.send(frame);
            }
            Err(error) => return error,
        }
    }
}

/// Heartbeats begin after the first frame, so none pile up while a turn is in a queue.
fn write(mut output: impl Write, outbox: &Receiver<Frame>) -> io::Result<()> {
    let mut next = outbox.recv().ok();
    while let Some(frame) = next {
        frame.write(&mut output)?;
        next = match outbox.recv_timeout(HEARTBEAT) {
            Ok(frame) => Some(frame),
            Err(RecvTimeoutError::Timeout) => Some(Frame::Heartbeat),
            Err(RecvTimeoutError::Disconnected) => None,
        };
    }
    Ok(())
}
