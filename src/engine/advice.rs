//! Warnings that take more than one file to see.

use super::{Situation, commit};
use crate::format::launch::Dialect;
use crate::format::problem::Problem;
use crate::format::term::Term;
use crate::format::text::some_of;
use crate::runner;

/// What a person should know before they take the work.
pub fn about_the_branch(situation: &Situation<'_>) -> Vec<Problem> {
    let (snapshot, memory) = (situation.snapshot, &situation.snapshot.memory);
    let warning = |message: String, hint: &str| Problem::warning(&snapshot.spec.path, 1, message, hint);
    if snapshot.is_merged() {
        return Vec::new();
    }
    let mut warnings = Vec::new();
    let suspects = snapshot.ground.iter().flat_map(|ground| &ground.suspects);
    let suspects: Vec<_> =
        suspects.filter(|it| !memory.has_accepted(&Term::Suspect((*it).clone()))).collect();
    if !suspects.is_empty() {
        let hint = format!("if that is not meant, say so with `superloop reject {} \"...\"`", snapshot.id);
        warnings.push(warning(format!("the loop has added {}", some_of(suspects, 5)), &hint));
    }
    if let Some(outcome) = memory.sealing.failure() {
        let hint = format!("see {}", snapshot.path(commit::FEEDBACK_FILE));
        warnings.push(warning(format!("`pre_commit_commands` {outcome} before the last commit"), &hint));
    }
    warnings
}

pub fn warnings(situation: &Situation<'_>) -> Vec<Problem> {
    let (snapshot, settings) = (situation.snapshot, &situation.bar.settings);
    let warning = |message: String, hint: &str| Problem::warning(&snapshot.spec.path, 1, message, hint);
    let mut warnings = about_the_branch(situation);
    if snapshot.memory.completion.is_some() {
        return warnings;
    }
    let runners = situation.runners();
    warnings.extend(situation.flow().warnings(situation));
    if settings.budget.usd.is_some() || situation.outside.machine.daily_budget.usd.is_some() {
        let unpriced = |name: &&String| match runner::dialect(name, &settings.runner(name)) {
            // Whether a plain command writes usage.json shows only once it has run.
            Dialect::Plain => snapshot.memory.spend.turns > 0 && snapshot.memory.spend.cost_usd.is_none(),
            dialect => !runner::reports_cost(dialect),
        };
        warnings.extend(runners.iter().filter(unpriced).map(|name| {
            warning(
                format!("runner `{name}` reports no cost, so a budget in dollars cannot stop it"),
                "add a budget in `tokens` or `minutes`",
            )
        }));
    }
    if !settings.usage_check.enabled {
        return warnings;
    }
    for name in &runners {
        let used = snapshot.memory.allowances.get(name).and_then(|allowance| allowance.utilisation);
        let high = used.filter(|used| {
            used.percent >= settings.usage_check.warn_threshold
                && used.resets_at.is_none_or(|at| at > situation.now)
        });
        let hint = format!(
            "the loop waits for the reset from {}% on (`usage_check.block_threshold`)",
            settings.usage_check.block_threshold
        );
        warnings.extend(high.map(|used| {
            warning(format!("{:.0}% of the usage limit of `{name}` is used", used.percent), &hint)
        }));
    }
    warnings
}
