//! Ends the processes of a turn that are no longer descendants of a keeper.

use std::collections::HashSet;
use std::time::Instant;

use rustix::process::Signal;

use super::process::{self, Entry, Identity, KILL_DEADLINE, TERM_DEADLINE};
use super::system;
use crate::format::launch::TURN_VARIABLE;

/// Ends the processes that carry the turn's id, and their descendants. Says whether they are all gone.
pub fn end(turn_id: &str, keeper: Option<Identity>) -> bool {
    let mut leftovers =
        Leftovers { mark: format!("{TURN_VARIABLE}={turn_id}"), keeper, known: HashSet::new() };
    if !leftovers.freeze() {
        return true;
    }
    leftovers.known.iter().for_each(|process| process.ask_to_end());
    leftovers.wait(Instant::now() + TERM_DEADLINE);

    let deadline = Instant::now() + KILL_DEADLINE;
    while Instant::now() < deadline {
        if !leftovers.freeze() {
            return true;
        }
        if leftovers.known.iter().filter(|process| process.signal(Signal::KILL).is_ok()).count() == 0 {
            break;
        }
        leftovers.wait(deadline);
    }
    false
}

struct Leftovers {
    mark: String,
    keeper: Option<Identity>,
    /// The processes proven to be the turn's. They are remembered because the proof can be a parent that exits first.
    known: HashSet<Identity>,
}

impl Leftovers {
    /// Sends SIGSTOP to all the turn's processes, so that none forks unseen, and says whether there are any.
    fn freeze(&mut self) -> bool {
        let deadline = Instant::now() + TERM_DEADLINE;
        let mut frozen = HashSet::new();
        loop {
            self.known = self.find();
            let fresh: Vec<_> = self.known.difference(&frozen).copied().collect();
            if fresh.is_empty() || Instant::now() > deadline {
                return !self.known.is_empty();
            }
            for process in fresh {
                let _ = process.signal(Signal::STOP);
                frozen.insert(process);
            }
        }
    }

    fn find(&self) -> HashSet<Identity> {
        let born = self.keeper.map_or(0, |keeper| keeper.start_time);
        let mut table = system::table();
        table.retain(|entry| {
            !entry.has_ended && entry.identity.start_time >= born && entry.identity.pid != std::process::id()
        });
        let is_proven = |process: &Identity| {
            self.known.contains(process) || system::has_variable(process.pid, &self.mark)
        };
        let proven: HashSet<_> = table.iter().map(|entry| entry.identity).filter(is_proven).collect();

        // The keeper's session holds only the turn's processes, including orphans that unset the turn's variable.
        // The session id could have been reused, so trust it only if a proven process is in the session.
        let in_session = |entry: &Entry| self.keeper.is_some_and(|keeper| entry.session == Some(keeper.pid));
        let has_session = table.iter().any(|entry| in_session(entry) && proven.contains(&entry.identity));
        let is_root = |entry: &Entry| proven.contains(&entry.identity) || (has_session && in_session(entry));
        process::families(table, is_root).into_iter().map(|entry| entry.identity).collect()
    }

    fn wait(&self, deadline: Instant) {
        self.known.iter().for_each(|process| process.wait(deadline));
    }
}
