//! What a debate does next.

use serde_json::json;

use super::round::Round;
use super::{DEBATER, Debate, Finish, JUDGE, QUORUM, TRIES, account};
use crate::engine::briefing::REPORT;
use crate::engine::{DecisionContext, Next};
use crate::format::cast::Casting;
use crate::format::job::{Assignment, Completion, Entry, Job, Judging, Mark, Site, Work};
use crate::format::launch::file::LAST_MESSAGE;
use crate::format::settings::Debater;
use crate::format::state::{Stage, Stopped};
use crate::format::text::some_of;

pub fn of(debate: &Debate, ctx: &DecisionContext<'_>) -> Next {
    let next = match debate.finish(ctx) {
        Some(finish) => conclude(debate, finish, ctx),
        None if let Some(job) = clarify(debate, ctx) => job.into(),
        None if debate.is_round_over() => argue(&Round::new(debate.round.number + 1), ctx),
        None => argue(&debate.round, ctx),
    };
    // All turns of a phase finish before another begins, whatever has been edited meanwhile.
    let under_way = ctx.live_jobs().map(|job| &job.mark).find(|mark| mark.stage.is_some());
    match (next, under_way) {
        (Next::Run(mut jobs), Some(live)) => {
            jobs.retain(|job| job.mark.round == live.round && job.mark.stage == live.stage);
            Next::Run(jobs)
        }
        (next, _) => next,
    }
}

/// Before the first round, each debater in turn may ask.
fn clarify(debate: &Debate, ctx: &DecisionContext<'_>) -> Option<Job> {
    let (terms, dialogue) = (&ctx.requirements.settings.debate, &debate.dialogue);
    if debate.round.number > 0 {
        return None;
    }
    terms.agents.iter().find_map(|debater| {
        let (id, cap) = (&debater.id, terms.clarifications.max_iterations_per_agent as usize);
        let mark = Mark { round: None, ..debater_mark(debater, Stage::Clarify, 0, dialogue.tries(id)) };
        if terms.clarifications.enabled && dialogue.of(id).count() < cap && dialogue.tries(id) < TRIES {
            return Some(Job::new(DEBATER, mark, Work::Agent(terms_of(DEBATER, &debater.casting, ctx))));
        }
        // The debater may ask no more questions, so record the answer without calling it.
        dialogue.awaits_answer(id).then(|| Job::new(DEBATER, mark, Work::Record { entry: Entry::Answer }))
    })
}

fn argue(round: &Round, ctx: &DecisionContext<'_>) -> Next {
    let terms = &ctx.requirements.settings.debate;
    // A debater that has proposed stays for the round, even if removed from the config. Other edits apply at once.
    let proposers = round.heard(Stage::Proposal);
    let proposers: Vec<_> =
        proposers.map(|then| terms.agents.iter().find(|now| now.id == then.id).unwrap_or(then)).collect();
    for stage in [Stage::Proposal, Stage::Critique, Stage::Refinement] {
        let called = if stage == Stage::Proposal { terms.agents.iter().collect() } else { proposers.clone() };
        let jobs: Vec<_> = called.iter().filter_map(|debater| speak(debater, stage, round, ctx)).collect();
        if !jobs.is_empty() {
            return Next::Run(jobs);
        }
        if stage != Stage::Critique && round.heard(stage).count() < QUORUM {
            let missing = round.skipped().filter(|(_, at)| *at == stage).map(|(id, _)| id);
            let (number, missing) = (round.number, some_of(missing, 8));
            let mut why = format!(
                "round {number} has fewer than two voices: no {stage} came from {missing} in two tries"
            );
            if !round.excuse.is_empty() {
                why += &format!(", only \"{}\"", round.excuse);
            }
            return stop(&why, DEBATER, ctx);
        }
    }
    if round.judge_failures >= TRIES {
        let why = format!("the judge failed twice to give a verdict on round {}", round.number);
        return stop(&why, JUDGE, ctx);
    }
    let judging = Some(Judging::Confidence { threshold: terms.convergence.judge_threshold });
    let assignment = Assignment { judging, ..terms_of(JUDGE, &terms.judge.casting, ctx) };
    Job::new(JUDGE, mark(Stage::Verdict, round.number, round.judge_failures), Work::Agent(assignment)).into()
}

fn speak(debater: &Debater, stage: Stage, round: &Round, ctx: &DecisionContext<'_>) -> Option<Job> {
    let outputs = Some(round.owed(&debater.id, stage)).filter(|owed| !owed.is_empty())?;
    let assignment = Assignment { outputs, ..terms_of(DEBATER, &debater.casting, ctx) };
    let mark = debater_mark(debater, stage, round.number, round.misses(&debater.id, stage));
    Some(Job::new(DEBATER, mark, Work::Agent(assignment)))
}

fn conclude(debate: &Debate, finish: Finish, ctx: &DecisionContext<'_>) -> Next {
    let round = &debate.round;
    // If a note arrived during the synthesis, the synthesis is written again.
    if let Some(finish) = debate.concluded
        && ctx.snapshot.notes().next().is_none()
    {
        return Next::Complete(Completion::saying(account::summary(debate, finish, ctx)));
    }
    let failures = if round.reached == Stage::Synthesis { round.judge_failures } else { 0 };
    if failures >= TRIES {
        return stop("the judge failed twice to write the synthesis", JUDGE, ctx);
    }
    let outputs = [REPORT, LAST_MESSAGE].map(str::to_owned).into();
    let assignment =
        Assignment { outputs, ..terms_of(JUDGE, &ctx.requirements.settings.debate.judge.casting, ctx) };
    let mark = Mark { memo: json!(finish), ..mark(Stage::Synthesis, round.number, failures) };
    Job::new(JUDGE, mark, Work::Agent(assignment)).into()
}

fn stop(why: &str, role: &str, ctx: &DecisionContext<'_>) -> Next {
    let (id, logs) = (&ctx.snapshot.id, ctx.snapshot.path(&format!("turns/*-{role}/output.log")));
    let hint = format!("{why} (see {logs}); mend the cause, then run `superloop start {id}`");
    Next::stop_until_edited(Stopped::RunnerFailed, hint)
}

fn terms_of(role: &str, wish: &Casting, ctx: &DecisionContext<'_>) -> Assignment {
    let cast = ctx.requirements.settings.cast_as(role, wish, &ctx.outside.installed).unwrap_or_default();
    let site = if ctx.outside.has_repository { Site::Reading } else { Site::Apart };
    Assignment { cast, site, dispensable: true, ..ctx.assignment(role) }
}

fn mark(stage: Stage, round: u32, failures: u32) -> Mark {
    let phase = Some(stage.to_string());
    Mark { round: Some(round), phase, attempt: Some(failures + 1), ..Mark::at(stage, round) }
}

fn debater_mark(debater: &Debater, stage: Stage, round: u32, failures: u32) -> Mark {
    Mark { agent: Some(debater.id.clone()), memo: json!(debater), ..mark(stage, round, failures) }
}
