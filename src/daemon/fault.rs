//! What becomes of a loop when the daemon cannot do what was decided.

use jiff::Timestamp;

use crate::format::problem::Problem;
use crate::format::state::{State, Waiting};
use crate::format::text;
use crate::store::BeingSaved;
use crate::workflow::seen::{Fault, after_seconds};
use crate::workflow::{Rest, Until};

/// An error that means that the loop has to wait, and for what.
#[derive(Debug)]
pub struct Blocked(pub Rest);

impl std::fmt::Display for Blocked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.hint)
    }
}

impl std::error::Error for Blocked {}

/// It is tried again, after a pause that grows with the `tries` so far.
pub fn fault(error: anyhow::Error, tries: u32, now: Timestamp) -> Fault {
    let problem = error.downcast_ref::<Problem>().cloned();
    let rest = match (&problem, error.downcast_ref::<Blocked>()) {
        (Some(problem), _) => Rest::invalid(problem),
        (_, Some(Blocked(rest))) => rest.clone(),
        _ if error.is::<BeingSaved>() && tries < 6 => Rest::new(State::Running, error.to_string()),
        _ => Rest::new(
            State::Waiting(Waiting::Backoff),
            format!("{}; it is tried again by itself", text::one_line(&format!("{error:#}"))),
        ),
    };
    let wait = (0.05 * f64::from(1 << tries.min(10))).min(10.0);
    Fault { rest: rest.until(Until::Time(after_seconds(now, wait))), problem, tries: tries.saturating_add(1) }
}
