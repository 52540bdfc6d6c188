//! Which calls a build loop can do without.

use super::Build;
use crate::engine::DecisionContext;
use crate::engine::gates::ActiveGate;
use crate::format::job::role;
use crate::format::problem::Problem;
use crate::gates;

impl Build {
    /// Whether the role is left out of this iteration.
    pub(super) fn skips(&self, name: &str, ctx: &DecisionContext<'_>) -> bool {
        match name {
            role::PLANNER => ctx.is_lean() && ctx.has_role(role::IMPLEMENTER) && !self.needs_plan(ctx),
            role::REVIEWER => self.is_approved(ctx),
            _ => false,
        }
    }

    fn needs_plan(&self, ctx: &DecisionContext<'_>) -> bool {
        ctx.snapshot.plan.tasks().next().is_none() || self.is_respecified(ctx) || self.progress.streak >= 2
    }

    fn is_respecified(&self, ctx: &DecisionContext<'_>) -> bool {
        ctx.has_role(role::PLANNER) && self.planned_spec.as_ref().is_some_and(|spec| *spec != ctx.basis.spec)
    }

    /// Whether the loop needs another iteration, whatever a tester or a reviewer might say.
    pub(super) fn is_unfinished(&self, ctx: &DecisionContext<'_>) -> bool {
        // A gate that reads the loop's folder may be waiting for the report of one of those roles.
        let is_red = |active: &ActiveGate| {
            active.is_red(ctx) && !gates::row(active.gate).reads_loop_folder(&ctx.requirements)
        };
        ctx.snapshot.plan.open_tasks().next().is_some()
            || self.is_respecified(ctx)
            || ctx.required_gates().iter().any(is_red)
    }

    /// Whether only the review is missing, as when a person or a sync has mended what was red.
    pub(super) fn awaits_first_review(&self, ctx: &DecisionContext<'_>) -> bool {
        ctx.is_lean()
            && self.standing.is_none()
            && ctx.requirements.roles.ends_with(&[role::IMPLEMENTER.into(), role::REVIEWER.into()])
            && !self.is_respecified(ctx)
            && !ctx.snapshot.has_unread_notes()
    }

    /// Whether a gate that failed once is run again, before it costs another iteration or stops the loop.
    pub(super) fn doubts(&self, active: &ActiveGate, ctx: &DecisionContext<'_>) -> bool {
        let is_last_chance = stuck_limit(ctx).is_some_and(|limit| self.progress.streak + 1 >= limit);
        let doubtful = |result: &gates::GateResult| is_last_chance || result.iteration < self.iteration;
        self.round.is_some() && active.unconfirmed(ctx).is_some_and(doubtful)
    }
}

/// How many iterations may end alike. Only an implementer changes code, so without one a single repeat settles it.
pub fn stuck_limit(ctx: &DecisionContext<'_>) -> Option<u32> {
    let limit = ctx.requirements.settings.stuck.limit()?;
    Some(if ctx.has_role(role::IMPLEMENTER) { limit } else { limit.min(2) })
}

/// Why no number of iterations could complete the loop.
pub fn dead_end(ctx: &DecisionContext<'_>) -> Option<Problem> {
    let can_tick = ctx.has_role(role::PLANNER) || ctx.has_role(role::IMPLEMENTER);
    let task = ctx.snapshot.plan.open_tasks().next().filter(|_| !can_tick)?;
    let message = format!("task {} is open, and none of the loop's `roles` can do it", task.id);
    Some(Problem::error(
        &ctx.snapshot.spec.path,
        1,
        message,
        "add `implementer` to `roles`, or tick the task",
    ))
}
