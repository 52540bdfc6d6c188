//! What a loop is doing, which conditions for completion are unmet, and how to make it continue.

use crate::engine::{Condition, DecisionContext, Status};
use crate::format::problem::Problem;
use crate::format::text::{self, some_of};

const INCIDENTS_SHOWN: usize = 4;
const PROBLEMS_SHOWN: usize = 5;

pub fn explain(ctx: &DecisionContext<'_>, status: &Status, problems: &[Problem]) -> String {
    let (snapshot, loop_state) = (ctx.snapshot, &ctx.snapshot.loop_state);
    let (stage, iteration) = (status.stage.unwrap_or(loop_state.stage), loop_state.iteration);
    let place =
        if iteration > 0 { format!(", at stage {stage} of iteration {iteration}") } else { String::new() };
    let mut lines = vec![format!("{} is {}{place}.", snapshot.id, status.state)];

    let conditions = conditions(ctx);
    let width = conditions.iter().map(|condition| condition.name.len()).max().unwrap_or(0);
    lines.extend(conditions.iter().map(|Condition { name, met, detail, see }| {
        let see = see.as_ref().map(|path| format!(" (see {path})")).unwrap_or_default();
        format!("  [{}] {name:width$}  {detail}{see}", if *met { 'x' } else { ' ' })
    }));
    let recent = &loop_state.incidents[loop_state.incidents.len().saturating_sub(INCIDENTS_SHOWN)..];
    lines.extend(recent.iter().map(|incident| format!("  ! {}: {}", incident.turn, incident.what)));
    lines.extend(loop_state.warnings.iter().map(|(turn, warning)| format!("  ! {turn}: {warning}")));
    let mut lines: Vec<_> = lines.iter().map(|line| text::one_line(line)).collect();
    lines.extend(problems.iter().take(PROBLEMS_SHOWN).map(ToString::to_string));
    lines.extend(snapshot.spec.advice().take(PROBLEMS_SHOWN).map(Problem::as_advice));
    lines.push(format!("Next: {}", text::one_line(&status.hint)));
    lines.join("\n") + "\n"
}

/// The workflow's conditions, plus an unmet one if any change is held.
pub fn conditions(ctx: &DecisionContext<'_>) -> Vec<Condition> {
    let held = &ctx.requirements.held;
    let detail =
        || format!("{}; put it back, or run `superloop accept {}`", some_of(held, 5), ctx.snapshot.id);
    let mut conditions = ctx.flow().conditions(ctx);
    conditions.extend((!held.is_empty()).then(|| Condition::new("held", false, detail())));
    conditions
}
