//! The prompts of the debaters and the judge, and the files put on their desks.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;

use super::dialogue::{Exchange, speaker};
use super::round::{critique_path, proposal_path, refinement_path, verdict_path};
use super::{DEBATER, Debate};
use crate::engine::DecisionContext;
use crate::engine::briefing::{Briefing, Source};
use crate::format::job::Job;
use crate::format::settings::Debater;
use crate::format::state::Stage;

const CONTEXT: &str = "context";
/// The prompt of the role `judge` in a debate.
const JUDGE_PROMPT: &str = "debate_judge";

pub fn of(debate: &Debate, job: &Job, ctx: &DecisionContext<'_>) -> Briefing {
    let (terms, mark) = (&ctx.requirements.settings.debate, &job.mark);
    let debater = Debater::deserialize(&mark.memo).ok();
    let (prompt, id, name, perspective) = match &debater {
        Some(it) => (DEBATER, &it.id, &it.name, &it.role),
        None => (JUDGE_PROMPT, &terms.judge.id, &terms.judge.name, &terms.judge.role),
    };
    let skipped = debate.round.skipped().map(|(id, stage)| json!({ "id": id, "phase": stage }));
    let facts = json!({
        "phase": mark.phase,
        "round": mark.iteration,
        "last_round": (debate.counted_from.saturating_add(terms.convergence.max_rounds)).max(mark.iteration),
        "me": { "id": id, "name": name, "role": perspective },
        "roster": terms.agents,
        "tools": terms.tools,
        "tool_hints": terms.agents_config.get(id).map(|hints| &hints.tool_hints),
        "exchanges": exchanges(debate, job, ctx),
        // Empty, because `exchanges` already holds the questions and notes.
        "remarks": [],
        "questions_left": (terms.clarifications.max_iterations_per_agent as usize).saturating_sub(debate.dialogue.of(id).count()),
        "judge_said": debate.judged.as_ref().map(|(round, verdict)| json!({ "round": round, "reasoning": verdict.reasoning })),
        "person_said": debate.ruling.as_ref().map(|ruling| json!({ "word": ruling.verdict.verdict, "reasoning": ruling.verdict.reasoning })),
        "open_issues": debate.open_issues().iter().map(|issue| &issue.description).collect::<Vec<_>>(),
        "outputs": job.assignment().map(|assignment| &assignment.outputs),
        "again": mark.attempt > Some(1),
        "skipped": skipped.collect::<Vec<_>>(),
        "criteria": terms.convergence.criteria,
        "threshold": terms.convergence.judge_threshold,
        "extra_instructions": terms.judge.extra_instructions,
        "finish": debate.finish(ctx),
    });
    let stage = mark.stage.unwrap_or_default();
    let contract = match stage {
        Stage::Verdict => "debate_verdict",
        Stage::Synthesis => "debate_synthesis",
        _ => DEBATER,
    };
    let mut briefing = Briefing::new(prompt, contract, facts).paper(CONTEXT, Source::Folder(CONTEXT));
    briefing.roles.push(perspective.clone());
    // Read the published files, so that a person's corrections to them are seen.
    for path in reading(debate, id, stage, mark.iteration, &terms.agents) {
        let name = path.strip_prefix("debate/").unwrap_or(&path).to_owned();
        briefing = briefing.paper(name, Source::Loop { id: ctx.snapshot.id.clone(), path });
    }
    briefing
}

/// The files to read at `stage`. A file that does not exist is left off the desk.
fn reading(debate: &Debate, id: &str, stage: Stage, number: u32, agents: &[Debater]) -> Vec<String> {
    let (round, before) = (&debate.round, number.saturating_sub(1));
    let proposers = || round.heard(Stage::Proposal).map(|it| it.id.as_str());
    let ids = || agents.iter().map(|it| it.id.as_str()).chain(proposers());
    let outcome = |number: u32| ids().map(|id| refinement_path(number, id)).collect::<BTreeSet<_>>();
    let with_verdict = |number: u32| outcome(number).into_iter().chain([verdict_path(number)]);
    let unrefined = proposers().filter(|id| !round.heard(Stage::Refinement).any(|it| it.id == *id));
    let unrefined = unrefined.map(|id| proposal_path(number, id));
    match stage {
        Stage::Proposal => Vec::from_iter(outcome(before)),
        Stage::Critique => proposers().map(|id| proposal_path(number, id)).collect(),
        Stage::Refinement => {
            let critics = proposers().filter(|critic| round.has_criticised(critic, id));
            let critiques = critics.map(|critic| critique_path(number, critic, id));
            critiques.chain([proposal_path(number, id)]).collect()
        }
        Stage::Verdict => with_verdict(before).chain(outcome(number)).chain(unrefined).collect(),
        Stage::Synthesis => (1..=number).flat_map(with_verdict).chain(unrefined).collect(),
        _ => Vec::new(),
    }
}

/// The exchanges that `job` may see, including notes taken by running turns that have not been absorbed yet.
fn exchanges(debate: &Debate, job: &Job, ctx: &DecisionContext<'_>) -> Vec<Exchange> {
    let live = ctx.snapshot.live.iter().map(|live| &live.request);
    let mut dialogue = debate.dialogue.clone();
    live.for_each(|request| dialogue.take_notes(request));
    // During clarification, a debater does not see the other debaters' questions.
    let is_told = |it: &Exchange| {
        let shared = it.question.is_none() || job.mark.stage != Some(Stage::Clarify);
        it.is_by(speaker(job)) || (shared && it.answer.is_some())
    };
    dialogue.exchanges.into_iter().filter(is_told).collect()
}
