//! The derived files under `debate/`: `status.json`, `progress.md` and the clarifications.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::engine::Flow;
use crate::engine::loop_state::LoopState;
use crate::flows::AllFlows;
use crate::flows::debate::dialogue::Exchange;
use crate::format::job::Entry;
use crate::format::settings::Workflow;
use crate::format::state::{Stage, State};
use crate::format::text::some_of;
use crate::format::{VERSION, text};
use crate::query::derived_input::DerivedInput;
use crate::store::to_json;

const CLARIFICATIONS: &str = "debate/clarifications";

pub fn write(input: &DerivedInput<'_>) -> Result<()> {
    if input.ctx.snapshot.workflow() != Workflow::Debate {
        return Ok(());
    }
    let (progress, completed_at) = progress(input)?;
    input.folder.derive("debate/progress.md", progress.as_bytes())?;
    input.folder.derive("debate/status.json", &to_json(&status(input, completed_at))?)?;
    clarifications(input)
}

fn status(DerivedInput { ctx, status, .. }: &DerivedInput<'_>, completed_at: Option<Timestamp>) -> Value {
    let (snapshot, detail) = (ctx.snapshot, ctx.flow().detail(ctx));
    let started_at = snapshot.began_at();
    let phase = match status.stage.unwrap_or(snapshot.loop_state.stage) {
        Stage::Start => "setup".to_owned(),
        Stage::Clarify => "clarification".to_owned(),
        Stage::Complete => "done".to_owned(),
        stage @ (Stage::Proposal | Stage::Critique | Stage::Refinement) => format!("{stage}s"),
        stage => stage.to_string(),
    };
    let word = match status.state {
        State::Queued(_) if started_at.is_none() => "initializing",
        State::Queued(_) => "running",
        _ => status.state.name(),
    };
    let mut document = json!({
        "version": VERSION,
        "status": word,
        "hint": status.hint,
        "phase": phase,
        "started_at": started_at,
        "completed_at": if status.state.is_complete() { completed_at } else { None },
    });
    for key in ["round", "rounds_completed", "last_verdict", "confidence", "converged", "outcome"] {
        document[key] = detail[key].clone();
    }
    document
}

/// Rebuilds the progress log from the turns. Also returns when the debate last completed.
fn progress(DerivedInput { folder, ctx, .. }: &DerivedInput<'_>) -> Result<(String, Option<Timestamp>)> {
    let (snapshot, terms) = (ctx.snapshot, &ctx.requirements.settings.debate);
    let mut turns = folder.turns()?;
    turns.sort_by_key(|turn| turn.outcome.order);
    let mut log = "# Debate Progress Log\n".to_owned();
    let mut enter = |at: Timestamp, what: &str| {
        log += &format!("\n## {} — {}\n", at.strftime("%Y-%m-%dT%H:%M:%SZ"), text::one_line(what));
    };
    if let Some(first) = turns.first() {
        let problem = text::trim(&snapshot.spec.content.body).lines().next().unwrap_or_default();
        let opening = format!(
            "Debate started: {} (agents: {}; at most {} rounds; threshold {}; clarifications {})",
            text::shorten(problem.trim_start_matches(['#', ' ']), 120),
            some_of(terms.agents.iter().map(|agent| &agent.id), 12),
            terms.convergence.max_rounds,
            terms.convergence.judge_threshold,
            if terms.clarifications.enabled { "on" } else { "off" },
        );
        enter(first.request.at, &opening);
    }
    let (mut loop_state, mut completed_at) = (LoopState::default(), None);
    let mut flows = AllFlows::default();
    for turn in &turns {
        let (mark, at) = (&turn.job().mark, turn.outcome.at);
        let ended =
            if mark.stage.is_some_and(|stage| stage != loop_state.stage) { loop_state.last_at } else { None };
        match (ended, loop_state.stage) {
            (Some(at), Stage::Clarify) => enter(at, "Clarification done"),
            (Some(at), stage @ (Stage::Proposal | Stage::Critique | Stage::Refinement)) => {
                enter(at, &format!("Round {}: {stage}s done", loop_state.iteration))
            }
            _ => {}
        }
        if mark.iteration > loop_state.iteration {
            enter(turn.request.at, &format!("Round {} started", mark.iteration));
        }
        flows.debate.events(turn).iter().flat_map(|event| &event.message).for_each(|it| enter(at, it));
        match turn.entry() {
            Some(Entry::Verdict { verdict, .. }) => enter(at, &format!("A person says {}", verdict.verdict)),
            Some(Entry::Complete(completion)) => {
                enter(at, &format!("Debate complete: {}", completion.summary));
                completed_at = Some(at);
            }
            _ => {}
        }
        loop_state.absorb(turn, &mut flows);
    }
    Ok((log, completed_at))
}

fn clarifications(DerivedInput { world, folder, ctx, .. }: &DerivedInput<'_>) -> Result<()> {
    let dialogue = &AllFlows::of(ctx.snapshot).debate.dialogue;
    let askers: BTreeSet<_> =
        dialogue.exchanges.iter().filter_map(|it| Some(&it.question.as_ref()?.by)).collect();
    let mut summary = "# Clarifications\n".to_owned();
    for id in askers {
        let pending = format!("{CLARIFICATIONS}/{id}-pending.json");
        match dialogue.of(id).filter(|it| it.answer.is_none()).find_map(|it| it.question.as_ref()) {
            Some(open) => {
                folder.derive(&pending, &to_json(&json!({ "questions": [{ "text": open.text }] }))?)?
            }
            None if folder.read(&pending).is_some() => world.store.disk.remove(&folder.path.join(pending))?,
            None => {}
        }
        let log = format!("# Clarifications of {id}\n{}", transcript("## Round", dialogue.of(id)));
        folder.derive(&format!("{CLARIFICATIONS}/{id}.md"), log.as_bytes())?;
        summary += &format!("\n## {id}\n{}", transcript("### Round", dialogue.of(id)));
    }
    let notes = transcript("## Note", dialogue.exchanges.iter().filter(|it| it.question.is_none()));
    if dialogue.exchanges.is_empty() && !ctx.requirements.settings.debate.clarifications.enabled {
        return Ok(());
    }
    folder.derive(&format!("{CLARIFICATIONS}/summary.md"), (summary + &notes).as_bytes())
}

fn transcript<'a>(heading: &str, exchanges: impl Iterator<Item = &'a Exchange>) -> String {
    let entry = |(Exchange { question, answer }, number): (&Exchange, u32)| {
        let asked = question.as_ref().map(|it| format!("{}\n\nAnswer:\n\n", it.text)).unwrap_or_default();
        format!("\n{heading} {number}\n\n{asked}{}\n", answer.as_deref().unwrap_or("(none yet)"))
    };
    exchanges.zip(1..).map(entry).collect()
}
