//! When a person's files last changed, and so whether they are still being typed.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Status;
use super::snapshot::Snapshot;
use crate::format::digest::Digest;
use crate::format::machine::Machine;
use crate::format::problem::Problem;
use crate::format::state::{State, Stopped};
use crate::format::term::Term;
use crate::format::text;

/// What the daemon last saw of a loop. Losing it costs a wait or a repeated log line, never work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Seen {
    /// It has been decided whether to park it.
    pub welcomed: bool,
    pub spec: Option<Sighting>,
    pub notes: BTreeMap<String, Sighting>,
    pub plan: Option<Sighting>,
    pub fault: Option<Fault>,
    /// What the scheduler makes it wait for.
    pub queued: Option<String>,
    pub told: Told,
}

/// What the log has been told.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Told {
    pub state: Option<State>,
    pub spec: Digest,
    pub settings: Digest,
    pub plan: Digest,
    pub problems: Digest,
    pub advice: Digest,
    pub held: Vec<Term>,
}

/// Something that the daemon tried and could not do. It tries again until it can.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    #[serde(rename = "rest")]
    pub status: Status,
    pub problem: Option<Problem>,
    pub tries: u32,
    /// When the first of these tries failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub since: Option<Timestamp>,
    /// None for an ordinary error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<FaultKind>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// A call gave no answer.
    Hang,
    Panic,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sighting {
    /// None while the file is blank.
    pub digest: Option<Digest>,
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// It changed again after it had settled.
    pub typed: bool,
}

impl Sighting {
    /// `before`, brought up to date with a file that holds `digest` and was last written `at`.
    fn follow(before: Option<&Self>, digest: Option<Digest>, at: Timestamp, machine: &Machine) -> Self {
        match before {
            Some(before) if before.digest == digest => before.clone(),
            Some(before) => Self { digest, at, typed: before.typed || at >= before.settles_at(machine) },
            None => Self { digest, at, typed: false },
        }
    }

    /// A sighting of a file that counts as settled already.
    pub fn calm(digest: Digest) -> Self {
        Self { digest: Some(digest), at: Timestamp::UNIX_EPOCH, typed: false }
    }

    pub fn settles_at(&self, machine: &Machine) -> Timestamp {
        later(self.at, SignedDuration::from_millis(machine.settle_ms.try_into().unwrap_or(i64::MAX)))
    }

    fn wakes_at(&self, machine: &Machine) -> Timestamp {
        let quiet = if self.typed { machine.quiet_seconds } else { 0 };
        self.settles_at(machine).max(after_seconds(self.at, quiet as f64))
    }
}

impl Fault {
    /// The loop is tried again when its files change, and at each rescan.
    pub fn of_panic(id: &str, payload: &(dyn std::any::Any + Send), now: Timestamp) -> Self {
        let words =
            payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        let hint = format!(
            "Superloop itself failed ({}); please report that with the daemon's log. `superloop start {id}` tries again",
            text::brief(words.unwrap_or("no reason given"), 300)
        );
        let status = Status::new(State::Stopped(Stopped::Stuck), hint);
        Self { status, problem: None, tries: 1, since: Some(now), kind: Some(FaultKind::Panic) }
    }
}

impl Seen {
    /// These sightings, brought up to date with the files of `snapshot`.
    pub fn follow(&self, snapshot: &Snapshot, machine: &Machine, now: Timestamp) -> Self {
        // A file server's clock can run ahead of ours.
        let spec_at = snapshot.spec.changed_at.min(now);
        let note = |name: &String, text: &str| {
            Sighting::follow(self.notes.get(name), (!text.is_empty()).then(|| Digest::of(text)), now, machine)
        };
        let plan = &snapshot.plan.digest;
        Self {
            spec: Some(Sighting::follow(self.spec.as_ref(), snapshot.spec.saved.clone(), spec_at, machine)),
            notes: snapshot.inbox.iter().map(|it| (it.name.clone(), note(&it.name, &it.text))).collect(),
            plan: Some(match &self.plan {
                Some(before) => Sighting {
                    typed: false,
                    ..Sighting::follow(Some(before), Some(plan.clone()), now, machine)
                },
                None => Sighting::calm(plan.clone()),
            }),
            ..self.clone()
        }
    }

    /// When an idle loop may wake.
    pub fn quiet_at(&self, machine: &Machine) -> Option<Timestamp> {
        let notes = self.notes.values().filter(|note| note.digest.is_some());
        self.spec.iter().chain(notes).chain(&self.plan).map(|sighting| sighting.wakes_at(machine)).max()
    }

    /// When a save that is under way will have ended.
    pub fn settled_at(&self, machine: &Machine) -> Option<Timestamp> {
        self.spec.iter().chain(&self.plan).map(|sighting| sighting.settles_at(machine)).max()
    }
}

fn later(at: Timestamp, by: SignedDuration) -> Timestamp {
    at.checked_add(by).unwrap_or(Timestamp::MAX)
}

pub fn after_seconds(at: Timestamp, seconds: f64) -> Timestamp {
    later(at, SignedDuration::try_from_secs_f64(seconds).unwrap_or(SignedDuration::MAX))
}
