//! The keeper's side of the relay: starts, follows and ends the command that connects it to the worker.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use rustix::process::{Pid, Signal, kill_process_group};

use super::{Frame, Link, Message};
use crate::format::launch::{End, Exit, Launch, Order, TURN_VARIABLE};
use crate::format::text;
use crate::keeper::process::{Identity, TERM_DEADLINE};
use crate::keeper::supervisor::{Owner, Signals};
use crate::keeper::{command, system};

/// How long the command has to exit once the turn is over. The worker tidies up meanwhile.
const FAREWELL: Duration = Duration::from_secs(10);

pub struct Transport<'a, O> {
    pub link: Link,
    process: Process,
    signals: &'a Signals,
    owner: &'a mut O,
    /// The command's standard error, and how much of it is in the log.
    errors: (File, u64),
    last_words: String,
}

impl<'a, O: Owner> Transport<'a, O> {
    pub fn start(
        mut command: Command,
        order: &Order,
        signals: &'a Signals,
        owner: &'a mut O,
    ) -> Result<Self> {
        let errors = tempfile::tempfile().context("cannot make a temporary file")?;
        command.env(TURN_VARIABLE, &order.id).env("PWD", "/").current_dir("/").process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone()?);
        let mut child = command.spawn().map_err(|error| {
            let program = Path::new(command.get_program());
            anyhow!("`{}` {}", program.display(), command::explain(&error, program, Path::new("/")))
        })?;
        let streams = child.stdout.take().zip(child.stdin.take());
        let identity = system::entry(child.id()).map(|entry| entry.identity);
        let process = Process { child, identity, grace: Duration::ZERO };
        let (input, output) = streams.context("the command has no streams")?;
        let link = Link::to_worker(input, output)?;
        Ok(Self { link, process, signals, owner, errors: (errors, 0), last_words: String::new() })
    }

    /// Waits, for as long as it takes, until the worker runs, and gives its version and host.
    /// None if the turn is stopped first.
    pub fn greeting(&mut self) -> Result<Option<(String, String)>> {
        while !self.must_stop() {
            let has_ended = !self.process.identity.is_some_and(Identity::is_running);
            let frame = self.link.receive();
            self.log_errors();
            match frame {
                Ok(Some(Frame::Greeting { version, host })) => return Ok(Some((version, host))),
                Ok(Some(Frame::Log(line))) => self.log_words(&line),
                Ok(_) if !has_ended => {}
                _ => {
                    // The command may print why it failed just after it closes its output.
                    self.process.wait(TERM_DEADLINE);
                    self.log_errors();
                    bail!(
                        "{}",
                        if self.last_words.is_empty() { "it gave no reason" } else { &self.last_words }
                    );
                }
            }
        }
        Ok(None)
    }

    /// Asks the worker to run the turn with `launch`, which replaces the order's own.
    pub fn send_turn(&self, order: &Order, launch: Launch) -> Result<()> {
        let order = Box::new(Order { launch, ..order.clone() });
        Ok(self.link.send(Message::Turn { order, prompt: self.owner.prompt() })?)
    }

    /// Logs what the worker logs until it is done, and gives its other frames to `take`.
    /// A turn whose last frame never comes is lost.
    pub fn follow(mut self, mut take: impl FnMut(&Self, Frame) -> Result<()>) -> Result<Exit> {
        let (began, mut stopping) = (Instant::now(), false);
        let why = loop {
            if !stopping && self.must_stop() {
                stopping = true;
                let _ = self.link.send(Frame::Stop);
            }
            let frame = self.link.receive();
            self.log_errors();
            let frame = match frame {
                Ok(Some(frame)) => frame,
                Ok(None) => continue,
                Err(error) => break error.to_string(),
            };
            match frame {
                Frame::Log(bytes) => self.owner.log(&bytes),
                Frame::Done(mut exit) => {
                    self.process.grace = FAREWELL;
                    // The keeper did not ask for this stop. A cluster may have taken its node back, for example.
                    if exit.end == End::Stopped && !self.must_stop() {
                        exit.end = End::Lost;
                    }
                    // Use the local time: a remote clock cannot be compared with the times of local files.
                    return Ok(Exit { at: Timestamp::now(), ..*exit });
                }
                frame => match take(&self, frame) {
                    Err(error) if !is_broken_pipe(&error) => return Err(error),
                    // After a broken pipe keep reading: the frames already received may give the reason.
                    Ok(()) | Err(_) => {}
                },
            }
        };
        self.note(&format!("the turn is lost: {why}"));
        let end = if self.must_stop() { End::Stopped } else { End::Lost };
        let awake_ms = began.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        Ok(Exit { awake_ms, ..Exit::without_runs(end, Timestamp::now()) })
    }

    pub fn note(&mut self, words: &str) {
        self.owner.log(format!("[superloop: {}]\n", text::one_line(words)).as_bytes());
    }

    fn must_stop(&self) -> bool {
        self.signals.must_stop(self.owner)
    }

    fn log_errors(&mut self) {
        let mut chunk = [0; 4096];
        while let Ok(count @ 1..) = self.errors.0.read_at(&mut chunk, self.errors.1) {
            self.errors.1 += count as u64;
            self.log_words(&chunk[..count]);
        }
    }

    fn log_words(&mut self, bytes: &[u8]) {
        self.owner.log(bytes);
        let words = format!("{} {}", self.last_words, String::from_utf8_lossy(bytes));
        self.last_words = text::tail(text::one_line(&words).trim(), 400).to_owned();
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}

/// The command, which is ended with its process group when this is dropped.
struct Process {
    child: Child,
    identity: Option<Identity>,
    /// How long the command may take to exit by itself.
    grace: Duration,
}

impl Process {
    fn wait(&self, at_most: Duration) {
        self.identity.inspect(|identity| identity.wait(Instant::now() + at_most));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The child is reaped last, so until then no other process can reuse its group id.
        let group = Pid::from_child(&self.child);
        self.wait(self.grace);
        let _ =
            kill_process_group(group, Signal::TERM).and_then(|()| kill_process_group(group, Signal::CONT));
        self.wait(TERM_DEADLINE);
        let _ = kill_process_group(group, Signal::KILL);
        let _ = self.child.wait();
    }
}
