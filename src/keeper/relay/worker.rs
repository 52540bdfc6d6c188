//! The worker's end: a turn whose owner is at the other end of stdin and stdout.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::AsFd;

use anyhow::Result;
use signal_hook::consts::SIGTERM;

use super::{Frame, Link};
use crate::format::launch::Exit;
use crate::keeper::supervisor::{Owner, Signals};
use crate::keeper::{detach, run, system};

pub struct Worker {
    pub link: Link,
    pub prompt: String,
}

impl Worker {
    /// Greets the keeper. Must be the first thing that the process does.
    pub fn begin(name: &str) -> Result<(Self, Signals)> {
        // SAFETY: nothing has run before this.
        unsafe { detach::from_parent() }?;
        system::name_this_process(name);
        let signals = Signals::listen()?;
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let link = Link::to_keeper(input, output, || drop(signal_hook::low_level::raise(SIGTERM)))?;
        link.send(Frame::Greeting { version: env!("CARGO_PKG_VERSION").to_owned(), host: host_name() })?;
        Ok((Self { link, prompt: String::new() }, signals))
    }

    pub fn next(&self) -> io::Result<Frame> {
        loop {
            if let Some(frame) = self.link.receive()? {
                return Ok(frame);
            }
        }
    }

    /// Tells the keeper how the turn ended, if it is still there to hear it.
    pub fn end(self, exit: Result<Exit>) {
        let exit = exit.unwrap_or_else(|error| run::unstartable(&error));
        let _ = self.link.send(Frame::Done(Box::new(exit)));
        self.link.flush();
    }
}

impl Owner for Worker {
    fn open_prompt(&self) -> io::Result<File> {
        let mut file = tempfile::tempfile()?;
        file.write_all(self.prompt.as_bytes())?;
        file.rewind()?;
        Ok(file)
    }

    fn prompt(&self) -> String {
        self.prompt.clone()
    }

    fn log(&mut self, bytes: &[u8]) {
        let _ = self.link.send(Frame::Log(bytes.to_owned()));
    }

    fn is_gone(&self) -> bool {
        self.link.check().is_err()
    }
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
