//! One delegation request in progress: the state of each child, and the parent's decisions.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DECISION, Origin};
use crate::engine::seen::after_seconds;
use crate::engine::{events, side_call};
use crate::format::settings::{DelegationMode, DelegationTerms, FailurePolicy};
use crate::format::spec::seed::{self, Request};
use crate::format::turn::{Ending, Turn};
use crate::format::{json, text};

/// How much of each child's report is kept as its summary. The parent gets the full report on its desk.
const SUMMARY_BYTES: usize = 1_200;
const REASON_CHARS: usize = 300;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub iteration: u32,
    pub parent: String,
    /// The delegation settings as of the run's latest turn.
    pub terms: DelegationTerms,
    pub origin: Origin,
    pub began_at: Timestamp,
    pub waves: Vec<Wave>,
    /// The children that have had their last attempt, in the order in which they ended.
    pub ended: Vec<Place>,
    /// How many of `ended` the parent has reviewed.
    pub heard: usize,
    pub decisions: Vec<Decision>,
    /// Why the request pass gave no request.
    pub trouble: Option<String>,
    pub phase: Phase,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Open,
    Closed,
    /// The run failed the parent's role, and a person has asked for a retry.
    Released,
}

/// Indices into the request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub wave: usize,
    pub child: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Wave {
    pub id: String,
    pub children: Vec<Child>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Child {
    /// `<wave>/<child>`.
    pub name: String,
    pub task: seed::Child,
    pub fate: Fate,
    pub attempts: u32,
    pub latest: Option<Attempt>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Pending,
    Completed,
    Failed,
    TimedOut,
    PolicyViolation,
    /// Cancelled by the parent.
    Cancelled,
    /// The child exceeded `max_waves` or `max_children`, or another child's failure ended the run first.
    Skipped,
}

impl Fate {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut | Self::PolicyViolation)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub turn: String,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    /// How the attempt ended, such as "timed out".
    pub outcome: String,
    pub summary: String,
}

/// What a parent that was woken may say.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Decision {
    /// As `continue_delegation` unless given.
    pub continue_wave: Option<bool>,
    /// True unless given.
    pub continue_delegation: Option<bool>,
    pub reason: String,
}

impl Run {
    /// The run that `turn` opens.
    pub fn new(parent: &str, terms: DelegationTerms, origin: Origin, request: Request, turn: &Turn) -> Self {
        let wave = |(wave, number): (seed::Wave, u32)| {
            let child = |(task, place): (seed::Child, u32)| {
                let within = number <= terms.max_waves && place <= terms.max_children;
                let fate = if within { Fate::Pending } else { Fate::Skipped };
                Child { name: format!("{}/{}", wave.id, task.id), task, fate, attempts: 0, latest: None }
            };
            Wave { children: wave.children.into_iter().zip(1..).map(child).collect(), id: wave.id }
        };
        Self {
            iteration: turn.job().mark.iteration,
            parent: parent.to_owned(),
            terms,
            origin,
            began_at: turn.request.at,
            waves: request.waves.into_iter().zip(1..).map(wave).collect(),
            ended: Vec::new(),
            heard: 0,
            decisions: Vec::new(),
            trouble: None,
            phase: Phase::Open,
        }
    }

    /// Copies completed and cancelled children from an earlier run of the same tasks, so that they do not run again.
    pub fn inherit(&mut self, earlier: &Self) {
        let cancelled = earlier.children().filter(|(_, child)| child.fate == Fate::Cancelled);
        let completed = earlier.ended.iter().filter_map(|place| earlier.child(*place));
        let settled = completed.filter(|child| child.fate == Fate::Completed).chain(cancelled.map(|it| it.1));
        for settled in settled {
            let same =
                self.children().find(|(_, child)| child.name == settled.name && child.task == settled.task);
            let Some((place, _)) = same else { continue };
            self.ended.extend((settled.fate == Fate::Completed).then_some(place));
            if let Some(child) = self.child_mut(place) {
                child.clone_from(settled);
            }
        }
        (self.heard, self.decisions) = (self.ended.len(), earlier.decisions.clone());
    }

    pub fn hear_child(&mut self, place: Place, terms: DelegationTerms, turn: &Turn) {
        self.terms = terms;
        let Some(child) = self.child_mut(place) else { return };
        let (ending, violation) = (&turn.outcome.ending, turn.outcome.violation.as_ref());
        let overstep = if terms.mode == DelegationMode::Reconnaissance { violation } else { None };
        child.attempts += 1;
        child.fate = match ending {
            _ if overstep.is_some() => Fate::PolicyViolation,
            Ending::Done => Fate::Completed,
            _ if child.attempts <= terms.retry_limit => Fate::Pending,
            Ending::TimedOut | Ending::Silent => Fate::TimedOut,
            _ => Fate::Failed,
        };
        let outcome = [Some(ending.describe()), violation.map(events::describe_violation)];
        let outcome = outcome.into_iter().flatten().collect::<Vec<_>>().join(", and ");
        child.latest = Some(Attempt {
            turn: turn.request.folder(),
            started_at: turn.request.at,
            ended_at: turn.outcome.at,
            outcome: text::brief(&outcome, REASON_CHARS),
            summary: text::printable(text::tail(turn.delivery().map_or("", |it| &it.summary), SUMMARY_BYTES)),
        });
        if child.fate != Fate::Pending {
            self.ended.push(place);
        }
    }

    /// Applies the parent's decision. A missing or unreadable decision cancels nothing.
    pub fn adapt(&mut self, wave: usize, heard: usize, running: &[Place], turn: &Turn) {
        let said = side_call::read(turn, DECISION, json::read)
            .unwrap_or_else(|why| Decision { reason: format!("no decision: {why}"), ..Decision::default() });
        let later_waves = said.continue_delegation.unwrap_or(true);
        let this_wave = said.continue_wave.unwrap_or(later_waves);
        let goes_on = |place: Place| if place.wave == wave { this_wave } else { later_waves };
        self.end_pending(Fate::Cancelled, |place| !goes_on(place) && !running.contains(&place));
        self.heard = heard;
        self.decisions.push(Decision {
            continue_wave: Some(this_wave),
            continue_delegation: Some(later_waves),
            reason: text::brief(&said.reason, REASON_CHARS),
        });
    }

    pub fn close(&mut self, terms: DelegationTerms) {
        (self.terms, self.phase) = (terms, Phase::Closed);
        self.end_pending(Fate::Skipped, |_| true);
    }

    fn end_pending(&mut self, fate: Fate, chosen: impl Fn(Place) -> bool) {
        let places: Vec<_> = self.pending().map(|(place, _)| place).filter(|place| chosen(*place)).collect();
        for place in places {
            if let Some(child) = self.child_mut(place) {
                child.fate = fate;
            }
        }
    }

    /// All children, in request order.
    pub fn children(&self) -> impl Iterator<Item = (Place, &Child)> {
        self.waves.iter().enumerate().flat_map(|(wave, it)| {
            it.children.iter().enumerate().map(move |(child, it)| (Place { wave, child }, it))
        })
    }

    pub fn pending(&self) -> impl Iterator<Item = (Place, &Child)> {
        self.children().filter(|(_, child)| child.fate == Fate::Pending)
    }

    pub fn child(&self, place: Place) -> Option<&Child> {
        self.waves.get(place.wave)?.children.get(place.child)
    }

    fn child_mut(&mut self, place: Place) -> Option<&mut Child> {
        self.waves.get_mut(place.wave)?.children.get_mut(place.child)
    }

    pub fn first_failure(&self) -> Option<&Child> {
        self.children().map(|(_, child)| child).find(|child| child.fate.is_failure())
    }

    pub fn fails_role(&self) -> bool {
        self.phase == Phase::Closed
            && self.terms.failure_policy == FailurePolicy::FailRole
            && self.first_failure().is_some()
    }

    pub fn count(&self, fate: Fate) -> usize {
        self.children().filter(|(_, child)| child.fate == fate).count()
    }

    /// The run's `status` and `policy_reason`, as published.
    pub fn status(&self) -> (&'static str, &'static str) {
        if self.phase != Phase::Closed {
            ("running", "in_progress")
        } else if self.fails_role() {
            ("failed", "fail_role")
        } else if self.first_failure().is_some() {
            ("completed_with_failures", "warn_and_continue")
        } else if self.count(Fate::Cancelled) > 0 {
            ("stopped", "parent_stopped")
        } else if self.trouble.is_some() {
            ("skipped", "unreadable_request")
        } else if self.waves.is_empty() {
            ("skipped", "empty_request")
        } else {
            ("completed", "all_children_completed")
        }
    }

    pub fn request(&self) -> Request {
        let wave = |wave: &Wave| seed::Wave {
            id: wave.id.clone(),
            children: wave.children.iter().map(|child| child.task.clone()).collect(),
        };
        Request { waves: self.waves.iter().map(wave).collect() }
    }
}

impl Wave {
    pub fn has_begun(&self) -> bool {
        self.children.iter().any(|child| child.attempts > 0)
    }

    pub fn is_over(&self) -> bool {
        self.children.iter().all(|child| child.fate != Fate::Pending)
    }
}

impl Child {
    /// When the child's next attempt is due. None before its first attempt.
    pub fn retry_at(&self, terms: &DelegationTerms) -> Option<Timestamp> {
        let doubled = terms.retry_backoff_seconds.saturating_mul(1 << self.attempts.checked_sub(1)?.min(32));
        let seconds = doubled.min(terms.retry_backoff_max_seconds);
        Some(after_seconds(self.latest.as_ref()?.ended_at, seconds as f64))
    }

    /// Such as "w1/api timed out".
    pub fn describe(&self) -> String {
        format!("{} {}", self.name, self.latest.as_ref().map_or("did not run", |attempt| &attempt.outcome))
    }
}

impl Decision {
    pub fn stops(&self) -> bool {
        [self.continue_wave, self.continue_delegation].contains(&Some(false))
    }
}
