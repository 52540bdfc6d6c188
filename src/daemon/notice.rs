//! Logs, once each, a person's edits and the changes in a loop's status.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::engine::seen::Told;
use crate::engine::{DecisionContext, Status, events};
use crate::format::digest::Digest;
use crate::format::event::Event;
use crate::format::plan::{Plan, PlanFiles};
use crate::format::problem::Problem;
use crate::format::tasks;
use crate::format::term::Term;
use crate::store::Folder;

pub fn hand_edits(told: &mut Told, ctx: &DecisionContext<'_>, folder: &Folder<'_>) -> Result<Vec<Event>> {
    let snapshot = ctx.snapshot;
    let mut lines = Vec::new();
    let changed = |told: &mut Digest, now: &Digest| {
        let before = std::mem::replace(told, now.clone());
        before != *now && before != Digest::default()
    };
    if changed(&mut told.spec, &snapshot.spec.digest) {
        lines.push("spec edited by hand".to_owned());
    }
    if changed(&mut told.settings, &snapshot.settings_digest) {
        lines.push("settings edited by hand".to_owned());
    }
    if told.plan != snapshot.plan.digest {
        if told.plan != Digest::default() {
            lines.extend(
                plan_edits(folder.plan_as_seen(), &snapshot.plan)
                    .into_iter()
                    .map(|edit| format!("{edit} by hand")),
            );
        }
        remember_plan(told, snapshot.plan.files.clone(), folder)?;
    }
    let mut events: Vec<_> = lines.into_iter().map(|line| Event::new("hand_edit").saying(line)).collect();
    for term in ctx.requirements.held.iter().filter(|term| !told.held.contains(term)) {
        let since = if matches!(term, Term::Suspect(_)) { "" } else { ", since it happened during a turn" };
        let message = format!("held{since}: {term}; `superloop accept {}` if that was you", snapshot.id);
        events.push(Event::new("change_held").with("term", term).saying(message));
    }
    told.held.clone_from(&ctx.requirements.held);
    Ok(events)
}

pub fn remember_plan(told: &mut Told, files: PlanFiles, folder: &Folder<'_>) -> Result<()> {
    let digest = Digest::of_value(&files);
    if told.plan != digest {
        told.plan = digest;
        folder.save_plan_as_seen(files)?;
    }
    Ok(())
}

fn plan_edits(before: PlanFiles, after: &Plan) -> Vec<String> {
    let before = Plan::new("".as_ref(), before);
    let tasks_of = |plan: &Plan, name: &str| {
        let phase = plan.phases.iter().find(|phase| phase.name == name);
        phase.map(|phase| phase.tasks.clone()).unwrap_or_default()
    };
    let names: BTreeSet<_> = before.files.keys().chain(after.files.keys()).collect();
    let edits = names.into_iter().flat_map(|name| {
        let of_tasks = tasks::describe_edit(&tasks_of(&before, name), &tasks_of(after, name));
        match (before.files.get(name), after.files.get(name)) {
            (old, new) if old == new => Vec::new(),
            (None, _) => [vec![format!("{name} added")], of_tasks].concat(),
            (_, None) => vec![format!("{name} deleted")],
            _ if of_tasks.is_empty() => vec![format!("{name} edited")],
            _ => of_tasks,
        }
    });
    edits.collect()
}

pub fn advice(told: &mut Told, ctx: &DecisionContext<'_>) -> Vec<Event> {
    let advice: Vec<_> = ctx.snapshot.spec.advice().collect();
    let digest = Digest::of_value(&advice);
    if advice.is_empty() || told.advice == digest {
        return Vec::new();
    }
    told.advice = digest;
    let event =
        |finding: &Problem| Event::new("spec_advice").with("finding", finding).saying(finding.as_advice());
    advice.into_iter().take(20).map(event).collect()
}

pub fn standing(told: &mut Told, status: &Status, problems: &[Problem]) -> Vec<Event> {
    let mut events = Vec::new();
    let digest = Digest::of_value(&problems);
    if told.problems != digest {
        told.problems = digest;
        let event =
            |problem: &Problem| Event::new("problem").with("problem", problem).saying(problem.on_one_line());
        events.extend(problems.iter().take(20).map(event));
    }
    if told.state.as_ref() != Some(&status.state) {
        told.state = Some(status.state.clone());
        events.extend(events::became_idle(status));
    }
    events
}
