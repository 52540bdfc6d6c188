//! Identifies processes by pid and start time, so that a reused pid is never mistaken for the original process.

use std::collections::HashSet;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use super::system;
use crate::format::VERSION;
use crate::format::launch::Started;

/// How long a process has between SIGTERM and SIGKILL.
pub const TERM_DEADLINE: Duration = Duration::from_secs(2);
/// A process that survives SIGKILL for this long is another user's, or is stuck in the kernel.
pub const KILL_DEADLINE: Duration = Duration::from_secs(30);
/// How often to look at a process whose end cannot be waited for.
pub const LOOK_AGAIN: Duration = Duration::from_millis(100);

static BOOT_ID: LazyLock<String> = LazyLock::new(system::boot_id);

/// The identity of this process, in the form that a keeper writes to `started`.
pub fn this_process() -> Started {
    let pid = std::process::id();
    let start_time = system::entry(pid).map_or(0, |entry| entry.identity.start_time);
    Started { version: VERSION, boot_id: BOOT_ID.clone(), pid, start_time, holds: None, at: Timestamp::now() }
}

/// Whether that process still runs. Another process with the same pid does not count.
pub fn is_running(process: &Started) -> bool {
    Identity::of(process).is_some_and(Identity::is_running)
}

/// Signals that process, never another with the same pid. If it has ended, nothing happens.
pub fn signal(process: &Started, signal: Signal) -> Result<()> {
    let Some(identity) = Identity::of(process) else { return Ok(()) };
    identity.signal(signal).with_context(|| format!("cannot signal process {}", process.pid))
}

/// One process of this boot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity {
    pub pid: u32,
    pub start_time: u64,
}

impl Identity {
    /// `None` for a process of another boot.
    pub fn of(process: &Started) -> Option<Self> {
        (process.boot_id == *BOOT_ID).then_some(Self { pid: process.pid, start_time: process.start_time })
    }

    pub fn is_running(self) -> bool {
        system::entry(self.pid).is_some_and(|entry| entry.identity == self && !entry.has_ended)
    }

    /// `None` once the process has ended.
    pub fn open(self) -> Option<Handle> {
        // Open first and check second, so that the descriptor cannot refer to a later process with the same pid.
        let pidfd = system::open_pidfd(to_pid(self.pid)?);
        self.is_running().then_some(Handle { identity: self, pidfd })
    }

    pub fn signal(self, signal: Signal) -> rustix::io::Result<()> {
        let (Some(handle), Some(pid)) = (self.open(), to_pid(self.pid)) else { return Ok(()) };
        let sent = match handle.pidfd() {
            Some(pidfd) => system::signal_pidfd(pidfd, signal),
            None => kill_process(pid, signal),
        };
        sent.or_else(|error| if error == Errno::SRCH { Ok(()) } else { Err(error) })
    }

    /// Sends SIGTERM, in a way that reaches a stopped process too.
    pub fn ask_to_end(self) {
        let _ = self.signal(Signal::TERM).and_then(|()| self.signal(Signal::CONT));
    }

    /// Returns when the process has ended, or at the deadline.
    pub fn wait(self, deadline: Instant) {
        while let (Some(handle), Some(left)) = (self.open(), deadline.checked_duration_since(Instant::now()))
        {
            wait_readable(handle.pidfd(), Some(if handle.pidfd.is_some() { left } else { LOOK_AGAIN }));
        }
    }
}

/// A handle to a process that was running when the handle was opened.
pub struct Handle {
    pub identity: Identity,
    pidfd: Option<OwnedFd>,
}

impl Handle {
    /// Readable once the process has ended. `None` on systems without pidfds.
    pub fn pidfd(&self) -> Option<BorrowedFd<'_>> {
        self.pidfd.as_ref().map(AsFd::as_fd)
    }
}

/// A row of the process table.
#[derive(Debug, Clone, Copy)]
pub struct Entry {
    pub identity: Identity,
    pub parent: u32,
    pub group: u32,
    pub session: Option<u32>,
    pub has_ended: bool,
}

/// The processes that are roots, with all their descendants, parents first.
pub fn families(table: Vec<Entry>, is_root: impl Fn(&Entry) -> bool) -> Vec<Entry> {
    let (mut found, mut rest): (Vec<_>, Vec<_>) = table.into_iter().partition(is_root);
    let mut parents: HashSet<_> = found.iter().map(|entry| entry.identity.pid).collect();
    while !parents.is_empty() {
        let children: Vec<_> = rest.extract_if(.., |entry| parents.contains(&entry.parent)).collect();
        parents = children.iter().map(|entry| entry.identity.pid).collect();
        found.extend(children);
    }
    found
}

pub fn to_pid(pid: u32) -> Option<Pid> {
    Pid::from_raw(pid.try_into().ok()?)
}

/// Sleeps until a descriptor is readable, a signal arrives or the time is over. Says which are readable.
pub fn wait_readable<'a>(
    descriptors: impl IntoIterator<Item = BorrowedFd<'a>>,
    at_most: Option<Duration>,
) -> Vec<bool> {
    let mut polled: Vec<_> =
        descriptors.into_iter().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let _ = poll(&mut polled, at_most.and_then(|time| Timespec::try_from(time).ok()).as_ref());
    polled.iter().map(|fd| !fd.revents().is_empty()).collect()
}
