//! A runner that refuses one loop, for its login or its credit, is held for all loops until a person releases one.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::DecisionContext;
use super::loop_state::LoopState;
use crate::format::digest::Digest;
use crate::format::job::Entry;
use crate::format::launch::FailureKind;
use crate::format::turn::{Ending, Turn};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lapse {
    /// When the call began, so that one which was under way at a release does not undo that.
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub kind: FailureKind,
}

/// The login and credit failures of one loop, and its latest release.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LoginEvents {
    /// The latest lapse of each runner.
    lapses: BTreeMap<String, Lapse>,
    /// The runner that last refused each seat, which may have been a fallback.
    runners: BTreeMap<String, String>,
    /// When a person last told the loop to go on.
    released_at: Option<Timestamp>,
}

/// What all loops' turns tell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Logins {
    /// Earlier turns concern only their own loop, so that an upgrade wakes and holds no other.
    #[schemars(with = "String")]
    since: Timestamp,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    lapses: BTreeMap<String, Lapse>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    released: BTreeMap<String, Timestamp>,
}

/// The kind of failure, if it is a login or credit failure, which only a person can fix.
pub fn lapse_in(ending: &Ending) -> Option<FailureKind> {
    match ending {
        Ending::Failed(failure) if matches!(failure.kind, FailureKind::Login | FailureKind::Credit) => {
            Some(failure.kind)
        }
        _ => None,
    }
}

impl LoginEvents {
    pub fn was_released(&self) -> bool {
        self.released_at.is_some()
    }

    pub fn runner_of(&self, seat: &str) -> Option<&str> {
        self.runners.get(seat).map(String::as_str)
    }
}

impl LoopState {
    pub(super) fn note_login(&mut self, turn: &Turn) {
        if let (Some(kind), Some(assignment)) = (lapse_in(&turn.outcome.ending), turn.job().assignment()) {
            self.logins.lapses.insert(assignment.cast.runner.clone(), Lapse { at: turn.request.at, kind });
            self.logins.runners.insert(turn.job().seat(), assignment.cast.runner.clone());
        }
        let releases = match turn.entry() {
            Some(Entry::Release { .. }) => true,
            Some(Entry::Verdict { .. } | Entry::Merge) => {
                self.retry_states.values().any(|retry_state| lapse_in(&retry_state.ending).is_some())
            }
            _ => false,
        };
        if releases {
            self.logins.released_at = Some(turn.request.at);
        }
    }
}

impl Logins {
    pub fn new(since: Timestamp) -> Self {
        Self { since, lapses: BTreeMap::new(), released: BTreeMap::new() }
    }

    pub fn gather(&mut self, events: &LoginEvents) {
        for (runner, lapse) in events.lapses.iter().filter(|(_, lapse)| lapse.at >= self.since) {
            if self.lapses.get(runner).is_none_or(|known| known.at < lapse.at) {
                self.lapses.insert(runner.clone(), *lapse);
            }
        }
    }

    /// Takes in the latest release of a loop that calls these runners.
    pub fn release<'a>(&mut self, events: &LoginEvents, runners: impl IntoIterator<Item = &'a String>) {
        let Some(at) = events.released_at.filter(|at| *at >= self.since) else { return };
        for runner in runners {
            let known = self.released.entry(runner.clone()).or_insert(at);
            *known = at.max(*known);
        }
    }

    /// The lapse that holds the runner, if any. A lapse dated after `now` is ignored: the clock has gone back.
    pub fn held(&self, runner: &str, now: Timestamp) -> Option<Lapse> {
        let lapse = self.lapses.get(runner)?;
        (lapse.at <= now && self.released.get(runner).is_none_or(|at| *at < lapse.at)).then_some(*lapse)
    }

    /// Whether a loop that calls `runner` was released after the latest lapse in `events`.
    pub fn has_released(&self, events: &LoginEvents, runner: &str, now: Timestamp) -> bool {
        let both = events.lapses.get(runner).zip(self.released.get(runner));
        both.is_some_and(|(lapse, released)| lapse.at < *released && *released <= now)
    }

    /// An id for the latest hold on any of these runners. Every loop affected by that hold gets the same id.
    pub fn occasion(&self, runners: &BTreeSet<String>, now: Timestamp) -> Option<Digest> {
        let held = runners.iter().filter_map(|runner| Some((self.held(runner, now)?.at, runner)));
        held.max().map(|(_, runner)| Digest::of_value(&(self.since, runner, self.released.get(runner))))
    }
}

impl DecisionContext<'_> {
    /// The runners that the loop may call, with their fallbacks.
    pub fn possible_runners(&self) -> BTreeSet<String> {
        let lapsed = self.snapshot.loop_state.logins.lapses.keys().cloned();
        let (mut all, mut next) =
            (BTreeSet::new(), self.runners().into_iter().chain(lapsed).collect::<Vec<_>>());
        while let Some(runner) = next.pop() {
            let fallback = self.requirements.settings.runner(&runner).fallback;
            if all.insert(runner) {
                next.extend(fallback);
            }
        }
        all
    }

    /// The shared login state, updated with this loop's latest turns, for a call to any of `runners`.
    pub fn logins<'r>(&self, runners: impl IntoIterator<Item = &'r String>) -> Option<Logins> {
        let (mut logins, events) = (self.outside.limits.logins.clone()?, &self.snapshot.loop_state.logins);
        logins.gather(events);
        logins.release(events, runners);
        Some(logins)
    }
}
