//! `superloop run --dry-run`

use std::process::ExitCode;

use anyhow::Result;

use super::output;
use crate::engine::NO_AGENT_CLI;
use crate::format::state::State;
use crate::query::inspect::{LoopView, Query};
use crate::setup::validate::{self, Urgency};
use crate::setup::{Subject, preview};

/// Prints what would run. Only a malformed file is a failure, since this runs where no agent is installed.
pub fn show(query: &Query<'_>, views: &[LoopView]) -> Result<ExitCode> {
    let world = query.world;
    for view in views {
        output::say(preview::describe(view, Subject::of(view, world).as_ref(), world))?;
        output::say("")?;
    }
    let flaws = validate::check(query, views, None, Urgency::Malformed)?;
    flaws.iter().for_each(|flaw| output::warn(&flaw.problem));
    output::say(if views.is_empty() {
        "There is no loop to run."
    } else {
        "This was a dry run: nothing was written."
    })?;
    let blocked = flaws.iter().any(|flaw| flaw.problem.is_error());
    let lacks_only_a_runner = |view: &LoopView| view.status.hint.starts_with(NO_AGENT_CLI);
    let is_invalid =
        |view: &LoopView| matches!(view.status.state, State::Invalid(_)) && !lacks_only_a_runner(view);
    Ok(output::exit_code(!blocked && !views.iter().any(is_invalid)))
}
