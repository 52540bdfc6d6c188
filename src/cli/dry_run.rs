//! `superloop run --dry-run`

use std::process::ExitCode;

use anyhow::Result;

use super::output;
use crate::format::state::State;
use crate::query::inspect::{Inspector, Look};
use crate::setup::validate::{self, Gravity};
use crate::setup::{Subject, preview};

/// Fails if the run would not get going.
pub fn show(inspector: &Inspector<'_>, looks: &[Look]) -> Result<ExitCode> {
    let world = inspector.world;
    for look in looks {
        output::say(preview::describe(look, Subject::of(look, world).as_ref(), world))?;
        output::say("")?;
    }
    let flaws = validate::check(inspector, looks, None, Gravity::Form)?;
    flaws.iter().for_each(|flaw| output::warn(&flaw.problem));
    output::say(if looks.is_empty() {
        "There is no loop to run."
    } else {
        "This was a dry run: nothing was written."
    })?;
    let blocked = flaws.iter().any(|flaw| flaw.problem.is_error() || flaw.code == "RUNNER_NOT_FOUND");
    Ok(output::exit_code(!blocked && looks.iter().all(|look| !matches!(look.rest.state, State::Invalid(_)))))
}
