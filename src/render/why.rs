//! What a loop is doing, which conditions for completion are unmet, and how to make it continue.

use crate::engine::{Condition, DecisionContext, Status};
use crate::format::problem::Problem;
use crate::format::term::Term;
use crate::format::text::{self, some_of};

const OUTPUT_LINES: usize = 40;
const INCIDENTS_SHOWN: usize = 4;
const PROBLEMS_SHOWN: usize = 5;

pub fn explain(ctx: &DecisionContext<'_>, status: &Status, problems: &[Problem]) -> String {
    let (snapshot, loop_state) = (ctx.snapshot, &ctx.snapshot.loop_state);
    let (stage, iteration) = (status.stage.unwrap_or(loop_state.stage), snapshot.iteration());
    let place =
        if iteration > 0 { format!(", at stage {stage} of iteration {iteration}") } else { String::new() };
    let mut lines = vec![format!("{} is {}{place}.", snapshot.id, status.state)];

    let links = super::status::links(snapshot.issue(), snapshot.pull_request().as_ref());
    lines.extend(links.map(|links| format!("On GitHub: {links}")));

    let conditions = conditions(ctx);
    let width = conditions.iter().map(|condition| condition.name.len()).max().unwrap_or(0);
    for Condition { name, met, detail, see, is_doubtful, output } in &conditions {
        let see = see.as_ref().map(|path| format!(" (see {path})")).unwrap_or_default();
        let sign = if *is_doubtful {
            '?'
        } else if *met {
            'x'
        } else {
            ' '
        };
        lines.push(format!("  [{sign}] {name:width$}  {detail}{see}"));
        lines.extend(
            output
                .iter()
                .flat_map(|output| output.lines())
                .take(OUTPUT_LINES)
                .map(|line| format!("      {line}")),
        );
    }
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
    let cure = if held.iter().all(Term::is_finding) { "reject the work" } else { "put it back" };
    let detail = || format!("{}; {cure}, or run `superloop accept {}`", some_of(held, 5), ctx.snapshot.id);
    let mut conditions = ctx.flow().conditions(ctx);
    conditions.extend((!held.is_empty()).then(|| Condition::new("held", false, detail())));
    conditions
}
