//! One thread that reports the end of any number of keepers.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::mpsc::{self, Receiver, Sender};

use super::process::{self, Handle, Identity, LOOK_AGAIN};

/// The thread ends when this is dropped.
pub struct Watcher {
    arrivals: Sender<Watch>,
    bell: UnixStream,
}

pub struct Watch {
    pub turn: PathBuf,
    /// `None` for a keeper that is known to be gone.
    pub keeper: Option<Identity>,
    /// Set if the keeper is a child of this process, which must then reap it.
    pub child: Option<Child>,
}

impl Watcher {
    pub fn start(on_end: impl Fn(&Path) + Send + 'static) -> io::Result<Self> {
        let (arrivals, inbox) = mpsc::channel();
        let (bell, ear) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        ear.set_nonblocking(true)?;
        std::thread::Builder::new().name("keepers".into()).spawn(move || run(&inbox, &ear, on_end))?;
        Ok(Self { arrivals, bell })
    }

    /// Watching a running keeper twice reports its end once.
    pub fn watch(&self, watch: Watch) {
        let _ = self.arrivals.send(watch);
        // If the socket is full, the thread already has a wake-up pending.
        let _ = (&self.bell).write(&[0]);
    }
}

fn run(inbox: &Receiver<Watch>, mut ear: &UnixStream, on_end: impl Fn(&Path)) {
    let report = |watch: Watch| {
        let _ = watch.child.map(|mut child| child.wait());
        on_end(&watch.turn);
    };
    let mut watched: Vec<(Handle, Watch)> = Vec::new();
    while !matches!(ear.read(&mut [0; 256]), Ok(0)) {
        for watch in inbox.try_iter() {
            if let Some((_, known)) = watched.iter_mut().find(|(_, known)| known.is_same(&watch)) {
                known.child = known.child.take().or(watch.child);
            } else if let Some(handle) = watch.keeper.and_then(Identity::open) {
                watched.push((handle, watch));
            } else {
                report(watch);
            }
        }

        let must_look = watched.iter().any(|(handle, _)| handle.pidfd().is_none());
        let pidfds = watched.iter().filter_map(|(handle, _)| handle.pidfd());
        let mut readable =
            process::wait_readable(pidfds.chain([ear.as_fd()]), must_look.then_some(LOOK_AGAIN)).into_iter();
        let has_ended = |(handle, _): &mut (Handle, Watch)| match handle.pidfd() {
            Some(_) => readable.next() == Some(true),
            None => !handle.identity.is_running(),
        };
        watched.extract_if(.., has_ended).map(|(_, watch)| watch).for_each(report);
    }
}

impl Watch {
    fn is_same(&self, other: &Self) -> bool {
        self.keeper == other.keeper && self.turn == other.turn
    }
}
