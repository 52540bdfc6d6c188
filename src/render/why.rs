//! What a loop is doing, what stands between it and completion, and what would move it.

use crate::engine::{Condition, Rest, Situation};
use crate::format::problem::Problem;
use crate::format::text::{self, some_of};

const INCIDENTS_SHOWN: usize = 4;
const PROBLEMS_SHOWN: usize = 5;

pub fn explain(situation: &Situation<'_>, rest: &Rest, problems: &[Problem]) -> String {
    let (snapshot, memory) = (situation.snapshot, &situation.snapshot.memory);
    let (stage, iteration) = (rest.stage.unwrap_or(memory.stage), memory.iteration);
    let place =
        if iteration > 0 { format!(", at stage {stage} of iteration {iteration}") } else { String::new() };
    let mut lines = vec![format!("{} is {}{place}.", snapshot.id, rest.state)];

    let conditions = conditions(situation);
    let width = conditions.iter().map(|condition| condition.name.len()).max().unwrap_or(0);
    lines.extend(conditions.iter().map(|Condition { name, met, detail, see }| {
        let see = see.as_ref().map(|path| format!(" (see {path})")).unwrap_or_default();
        format!("  [{}] {name:width$}  {detail}{see}", if *met { 'x' } else { ' ' })
    }));
    let recent = &memory.incidents[memory.incidents.len().saturating_sub(INCIDENTS_SHOWN)..];
    lines.extend(recent.iter().map(|incident| format!("  ! {}: {}", incident.turn, incident.what)));
    lines.extend(memory.warnings.iter().map(|(turn, warning)| format!("  ! {turn}: {warning}")));
    let mut lines: Vec<_> = lines.iter().map(|line| text::one_line(line)).collect();
    lines.extend(problems.iter().take(PROBLEMS_SHOWN).map(ToString::to_string));
    lines.extend(snapshot.spec.advice().take(PROBLEMS_SHOWN).map(Problem::as_advice));
    lines.push(format!("Next: {}", text::one_line(&rest.hint)));
    lines.join("\n") + "\n"
}

/// The workflow's own, and that nothing is held.
pub fn conditions(situation: &Situation<'_>) -> Vec<Condition> {
    let held = &situation.bar.held;
    let detail =
        || format!("{}; put it back, or run `superloop accept {}`", some_of(held, 5), situation.snapshot.id);
    let mut conditions = situation.flow().conditions(situation);
    conditions.extend((!held.is_empty()).then(|| Condition::new("held", false, detail())));
    conditions
}
