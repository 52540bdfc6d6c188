//! What "complete" means for a build loop.

use super::Build;
use crate::engine::{Condition, Situation};
use crate::format::job::{Refusal, role};
use crate::format::state::name_of;
use crate::format::text::{self, count, some_of};
use crate::format::verdict::Word;
use crate::format::warning::Warning;

pub fn all(build: &Build, situation: &Situation<'_>) -> Vec<Condition> {
    let required = situation.gates().into_iter().filter(|hurdle| hurdle.schedule.required);
    let approval = Condition::approval(build.is_approved(situation), situation);
    let gates = required.map(|hurdle| hurdle.condition(situation));
    [tasks(situation)].into_iter().chain(gates).chain([verdict(build, situation)]).chain(approval).collect()
}

pub fn tasks(situation: &Situation<'_>) -> Condition {
    let plan = &situation.snapshot.plan;
    let (open, done) = (plan.open_tasks().count(), plan.done_count());
    let (met, detail) = match (open, done) {
        (0, 0) => (false, "there is no task".to_owned()),
        (0, _) => (true, format!("{done} done, none open")),
        _ => (
            false,
            format!("{} ({})", count(open, "open task"), some_of(plan.open_tasks().map(|task| &task.id), 12)),
        ),
    };
    Condition::new("tasks", met, detail)
}

fn verdict(build: &Build, situation: &Situation<'_>) -> Condition {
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
    let holds = build.done(situation).is_some();
    Condition::new(
        "verdict",
        holds,
        if holds { said } else { format!("{said}, but the code, spec or tasks have changed since") },
    )
}

/// What is known to stand against a `DONE`.
pub fn against_done(situation: &Situation<'_>) -> Option<Refusal> {
    let red =
        situation.gates().into_iter().filter(|hurdle| hurdle.schedule.required && hurdle.is_red(situation));
    let unmet = [tasks(situation)]
        .into_iter()
        .filter(|tasks| !tasks.met)
        .chain(red.map(|hurdle| hurdle.condition(situation)));
    let reasons: Vec<_> =
        unmet.map(|condition| format!("{}: {}", condition.name, condition.detail)).collect();
    (!reasons.is_empty()).then(|| Refusal {
        reason: format!("DONE cannot complete the loop ({})", reasons.join("; ")),
        hint: "a DONE counts only if it is given when every task is ticked and no gate is red".into(),
    })
}

/// The first thing that is missing, in a few words.
pub fn unmet(build: &Build, situation: &Situation<'_>) -> String {
    let first = all(build, situation).into_iter().find(|condition| !condition.met);
    let unmet = first.map_or_else(|| "not finished".to_owned(), |it| format!("{}: {}", it.name, it.detail));
    let memory = &situation.snapshot.memory;
    let is_last_word = |(turn, warning): &&(String, Warning)| {
        matches!(warning, Warning::Idle { .. }) && memory.latest.get(role::IMPLEMENTER) == Some(turn)
    };
    match memory.warnings.iter().find(is_last_word) {
        Some((_, idle)) => format!("{unmet} (as for the implementer, {idle})"),
        None => unmet,
    }
}
