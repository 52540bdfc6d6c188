//! What becomes of a loop when the daemon cannot do what was decided.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::engine::seen::{Fault, FaultKind, after_seconds};
use crate::engine::{Status, Until};
use crate::format::problem::Problem;
use crate::format::state::{State, Stopped, Waiting};
use crate::format::text;
use crate::git::NoAnswer;
use crate::store::BeingSaved;

/// An error that has kept coming back for this long needs a person.
const LASTING: SignedDuration = SignedDuration::from_secs(20);
/// A call that has not answered in this time needs a person, though it is left to run.
pub const OVERDUE: Duration = Duration::from_secs(30);

/// An error that means that the loop has to wait, and for what.
#[derive(Debug)]
pub struct Blocked(pub Status);

impl std::fmt::Display for Blocked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.hint)
    }
}

impl std::error::Error for Blocked {}

/// Turns an error into a fault. The action is retried after a growing pause, even once the loop needs a person.
pub fn fault(id: &str, error: anyhow::Error, before: Option<&Fault>, now: Timestamp) -> Fault {
    let tries = before.map_or(0, |fault| fault.tries);
    let since = before.and_then(|fault| fault.since).map_or(now, |since| since.min(now));
    let (problem, hang) = (error.downcast_ref::<Problem>().cloned(), error.downcast_ref::<NoAnswer>());
    let cause = text::one_line(&format!("{error:#}"));
    let lasts = tries >= 2 && now.duration_since(since) >= LASTING;
    let status = match (&problem, error.downcast_ref::<Blocked>()) {
        (Some(problem), _) => Status::invalid(problem),
        (_, Some(Blocked(status))) => status.clone(),
        _ if hang.is_some_and(|hang| hang.waited >= OVERDUE) => {
            stuck(format!("{cause}; if it hangs, as in a filter, mend that and run `superloop start {id}`"))
        }
        _ if error.is::<BeingSaved>() && tries < 6 => Status::new(State::Running, error.to_string()),
        _ if lasts => {
            stuck(format!("{cause}; this keeps happening: mend the cause, and it goes on by itself"))
        }
        _ => Status::new(State::Waiting(Waiting::Backoff), format!("{cause}; it is tried again by itself")),
    };
    let wait = (0.05 * f64::from(1 << tries.min(10))).min(10.0);
    Fault {
        status: status.until(Until::Time(after_seconds(now, wait))),
        problem,
        tries: tries.saturating_add(1),
        since: Some(since),
        kind: hang.map(|_| FaultKind::Hang),
    }
}

fn stuck(hint: String) -> Status {
    Status::new(State::Stopped(Stopped::Stuck), hint)
}
