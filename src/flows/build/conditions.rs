//! What "complete" means for a build loop.

use super::Build;
use crate::engine::{Condition, DecisionContext};
use crate::format::job::{Refusal, role};
use crate::format::state::name_of;
use crate::format::text::{self, count, some_of};
use crate::format::verdict::Word;
use crate::format::warning::Warning;

pub const NO_TASK: &str = "there is no task";

pub fn all(build: &Build, ctx: &DecisionContext<'_>) -> Vec<Condition> {
    let required = ctx.required_gates().into_iter();
    let approval = Condition::approval(build.is_approved(ctx), ctx);
    let gates = required.map(|active| active.condition(ctx));
    [tasks(ctx)].into_iter().chain(gates).chain([verdict(build, ctx)]).chain(approval).collect()
}

pub fn tasks(ctx: &DecisionContext<'_>) -> Condition {
    let plan = &ctx.snapshot.plan;
    let (open, done) = (plan.open_tasks().count(), plan.done_count());
    let (met, detail) = match (open, done) {
        (0, 0) if ctx.has_role(role::PLANNER) => (false, NO_TASK.to_owned()),
        (0, 0) => (true, "none, and no planner to write any".to_owned()),
        (0, _) => (true, format!("{done} done, none open")),
        _ => (
            false,
            format!("{} ({})", count(open, "open task"), some_of(plan.open_tasks().map(|task| &task.id), 12)),
        ),
    };
    Condition::new("tasks", met, detail)
}

fn verdict(build: &Build, ctx: &DecisionContext<'_>) -> Condition {
    let Some(standing) = &build.standing else { return Condition::new("verdict", false, "none yet") };
    let (verdict, who) = (&standing.verdict, if standing.by_person { "a person" } else { "the reviewer" });
    let said = format!("{who} said {}", name_of(&verdict.verdict));
    if verdict.verdict != Word::Done {
        let why = verdict.open_issues.first().map_or(&verdict.reasoning, |issue| &issue.description);
        let why = text::brief(why, 200);
        return Condition::new(
            "verdict",
            false,
            if why.is_empty() { said } else { format!("{said}: {why}") },
        );
    }
    // A merge brings in the base's code, and asks for no new review.
    let holds = build.done(ctx).is_some() || ctx.snapshot.loop_state.handover.has_landed();
    Condition::new(
        "verdict",
        holds,
        if holds { said } else { format!("{said}, but the code, spec or tasks have changed since") },
    )
}

/// Why a `DONE` cannot complete the loop: unfinished tasks, or required gates that are known to fail.
pub fn against_done(ctx: &DecisionContext<'_>) -> Option<Refusal> {
    let red = ctx.required_gates().into_iter().filter(|active| active.is_red(ctx));
    let unmet =
        [tasks(ctx)].into_iter().filter(|tasks| !tasks.met).chain(red.map(|active| active.condition(ctx)));
    let reasons: Vec<_> =
        unmet.map(|condition| format!("{}: {}", condition.name, condition.detail)).collect();
    (!reasons.is_empty()).then(|| Refusal {
        reason: format!("DONE cannot complete the loop ({})", reasons.join("; ")),
        hint: "a DONE counts only if it is given when every task is ticked and no gate is red".into(),
    })
}

/// Describes the first unmet condition in a few words.
pub fn unmet(build: &Build, ctx: &DecisionContext<'_>) -> String {
    let first = all(build, ctx).into_iter().find(|condition| !condition.met);
    let unmet = first.map_or_else(|| "not finished".to_owned(), |it| format!("{}: {}", it.name, it.detail));
    let loop_state = &ctx.snapshot.loop_state;
    let is_last_word = |(turn, warning): &&(String, Warning)| {
        matches!(warning, Warning::Idle { .. }) && loop_state.latest.get(role::IMPLEMENTER) == Some(turn)
    };
    match loop_state.warnings.iter().find(is_last_word) {
        Some((_, idle)) => format!("{unmet} (as for the implementer, {idle})"),
        None => unmet,
    }
}
