//! What is kept about a turn that did not do its job, until a retry by the same seat succeeds.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::keep_last;
use super::seen::after_seconds;
use crate::format::job::Work;
use crate::format::launch::FailureKind;
use crate::format::settings::Settings;
use crate::format::turn::{Ending, Turn};

/// After this many tries that make progress but time out, the turn counts as done.
const OVERRUNS: u32 = 3;
/// The limit on lost turns. High, since reboots lose turns, but a turn that kills its keeper must not run for ever.
const LOSSES: u32 = 10;
const REMARKS_KEPT: usize = 40;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RetryState {
    /// The folder of the latest try.
    pub turn: String,
    pub at: Timestamp,
    pub ending: Ending,
    /// Failures in a row.
    pub failures: u32,
    overruns: u32,
    losses: u32,
    /// The agent has been asked again for its verdict.
    pub reasked: bool,
    /// A person has said to go on.
    pub released: bool,
    /// The seat's notes and questions so far, since the next try starts without the earlier conversation.
    pub remarks: Vec<Remark>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remark {
    Note(String),
    Question(String),
}

impl RetryState {
    /// The retry state after `turn`, or none if the turn counts as done. `progressed`: it changed code or tasks.
    pub fn after(turn: &Turn, before: Option<Self>, progressed: bool) -> Option<Self> {
        let Turn { request, outcome } = turn;
        let fresh = Self {
            turn: request.folder(),
            at: outcome.at,
            ending: outcome.ending.clone(),
            failures: 0,
            overruns: 0,
            losses: 0,
            reasked: false,
            released: false,
            remarks: Vec::new(),
        };
        let mut next = match before {
            Some(Self { failures, overruns, losses, reasked, remarks, .. }) => {
                Self { failures, overruns, losses, reasked, remarks, ..fresh }
            }
            None => fresh,
        };
        next.remarks.extend(request.notes.iter().map(|note| Remark::Note(note.text.clone())));
        // A failed or hung gate counts as red, and a failed usage check as no data, so neither is retried.
        let dispensable = match &request.job.work {
            Work::Agent(assignment) => assignment.dispensable,
            Work::Setup { .. } => false,
            _ => true,
        };
        match &outcome.ending {
            Ending::Done => return None,
            Ending::Stopped => {}
            Ending::Lost => next.losses += 1,
            Ending::Asked { question } => {
                next.failures = 0;
                next.remarks.push(Remark::Question(question.clone()));
            }
            Ending::Unreadable { .. } => next.reasked = true,
            Ending::Failed(failure)
                if matches!(
                    failure.kind,
                    FailureKind::UsageLimit | FailureKind::Login | FailureKind::Credit
                ) => {}
            _ if dispensable => return None,
            Ending::TimedOut | Ending::Silent if progressed && next.overruns + 1 >= OVERRUNS => return None,
            Ending::TimedOut | Ending::Silent if progressed => {
                (next.overruns, next.failures) = (next.overruns + 1, 0)
            }
            Ending::TimedOut | Ending::Silent | Ending::Failed(_) | Ending::Unstartable { .. } => {
                next.failures += 1
            }
        }
        keep_last(&mut next.remarks, REMARKS_KEPT);
        Some(next)
    }

    /// What the seat asked, if that is why it has not finished.
    pub fn question(&self) -> Option<&str> {
        if let Ending::Asked { question } = &self.ending { Some(question) } else { None }
    }

    pub fn release(&mut self) {
        (self.failures, self.losses, self.released) = (0, 0, true);
    }

    pub fn is_hopeless(&self, settings: &Settings) -> bool {
        let unstartable = matches!(self.ending, Ending::Unstartable { .. }) && !self.released;
        unstartable || self.failures >= settings.retry.attempts.max(1) || self.losses >= LOSSES
    }

    /// When the next try is due, if it has to wait.
    pub fn backoff(&self, settings: &Settings) -> Option<Timestamp> {
        let Ending::Failed(failure) = &self.ending else { return None };
        let outage = matches!(failure.kind, FailureKind::Overloaded | FailureKind::Network);
        let first = settings.retry.backoff_seconds.unwrap_or(if outage { 60.0 } else { 2.0 });
        let doublings = self.failures.checked_sub(1)?.min(16);
        Some(after_seconds(self.at, (first * f64::from(1 << doublings)).min(3600.0)))
    }
}
