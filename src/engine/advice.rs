//! Warnings that take more than one file to see.

use super::{DecisionContext, commit};
use crate::format::launch::Dialect;
use crate::format::problem::Problem;
use crate::format::term::Term;
use crate::format::text::some_of;
use crate::runner;

/// What a person should know before they merge the branch.
pub fn about_the_branch(ctx: &DecisionContext<'_>) -> Vec<Problem> {
    let (snapshot, loop_state) = (ctx.snapshot, &ctx.snapshot.loop_state);
    let warning = |message: String, hint: &str| Problem::warning(&snapshot.spec.path, 1, message, hint);
    if snapshot.is_merged() {
        return Vec::new();
    }
    let mut warnings = Vec::new();
    let suspects = snapshot.git_state.iter().flat_map(|git_state| &git_state.suspects);
    let suspects: Vec<_> =
        suspects.filter(|it| !loop_state.has_accepted(&Term::Suspect((*it).clone()))).collect();
    if !suspects.is_empty() {
        let hint = format!("if that is not meant, say so with `superloop reject {} \"...\"`", snapshot.id);
        warnings.push(warning(format!("the loop has added {}", some_of(suspects, 5)), &hint));
    }
    if let Some(outcome) = loop_state.commit_progress.failure() {
        let hint = format!("see {}", snapshot.path(commit::FEEDBACK_FILE));
        warnings.push(warning(format!("`pre_commit_commands` {outcome} before the last commit"), &hint));
    }
    warnings
}

pub fn warnings(ctx: &DecisionContext<'_>) -> Vec<Problem> {
    let (snapshot, settings) = (ctx.snapshot, &ctx.requirements.settings);
    let warning = |message: String, hint: &str| Problem::warning(&snapshot.spec.path, 1, message, hint);
    let mut warnings = about_the_branch(ctx);
    if snapshot.loop_state.completion.is_some() {
        return warnings;
    }
    let runners = ctx.runners();
    warnings.extend(ctx.flow().warnings(ctx));
    if settings.budget.usd.is_some() || ctx.outside.machine.daily_budget.usd.is_some() {
        let unpriced = |name: &&String| match runner::dialect(name, &settings.runner(name)) {
            // Whether these state a cost shows only once they have run.
            Dialect::Plain | Dialect::Acp => {
                snapshot.loop_state.spend.turns > 0 && snapshot.loop_state.spend.cost_usd.is_none()
            }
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
        let used = snapshot.loop_state.allowances.get(name).and_then(|allowance| allowance.utilisation);
        let high = used.filter(|used| {
            used.percent >= settings.usage_check.warn_threshold
                && used.resets_at.is_none_or(|at| at > ctx.now)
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
