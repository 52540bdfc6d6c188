//! How a debate stands, for `status`, `why` and the log.

use serde_json::{Value, json};

use super::dialogue::speaker;
use super::round::{left_out, verdict_path};
use super::{Debate, Finish, SYNTHESIS, TRIES, is_overruled, judges_verdict, synthesis};
use crate::engine::retry_state::RetryState;
use crate::engine::{Condition, DecisionContext};
use crate::format::event::Event;
use crate::format::state::Stage;
use crate::format::text::{self, count, some_of};
use crate::format::turn::{Ending, Turn};

pub fn summary(debate: &Debate, finish: Finish, ctx: &DecisionContext<'_>) -> String {
    let dissent = match debate.open_issues().len() {
        0 => String::new(),
        open => format!(", with {}", count(open, "unresolved disagreement")),
    };
    format!("{}{dissent}; read {}", ending(debate, finish), ctx.snapshot.path(SYNTHESIS))
}

fn ending(debate: &Debate, finish: Finish) -> String {
    let (number, confidence) = (debate.round.number, confidence(debate));
    match finish {
        Finish::Converged => format!("converged in round {number}{confidence}"),
        Finish::OutOfRounds => format!("out of rounds after round {number}{confidence}"),
        Finish::EndedByPerson => format!("ended by a person in round {number}"),
    }
}

fn confidence(debate: &Debate) -> String {
    debate.confidences.last().map(|(_, confidence)| format!(" (confidence {confidence})")).unwrap_or_default()
}

pub fn conditions(debate: &Debate, ctx: &DecisionContext<'_>) -> Vec<Condition> {
    let (snapshot, terms) = (ctx.snapshot, &ctx.requirements.settings.debate.convergence);
    let finish = debate.concluded.or(debate.finish(ctx));
    let (threshold, last) = (terms.judge_threshold, debate.counted_from.saturating_add(terms.max_rounds));
    let wanted = format!("it ends at a confidence of {threshold}, or after round {last}");
    let rounds = match (finish, &debate.judged) {
        (Some(finish), _) => ending(debate, finish),
        (None, Some((number, _))) => format!("round {number} is judged{}; {wanted}", confidence(debate)),
        (None, None) => format!("no verdict yet; {wanted}"),
    };
    let see = debate.judged.as_ref().map(|(number, _)| snapshot.path(&verdict_path(*number)));
    let (written, path) = (debate.concluded.is_some(), debate.concluded.map(|_| snapshot.path(SYNTHESIS)));
    let synthesis = Condition::new("synthesis", written, if written { "written" } else { "not written yet" });
    vec![
        Condition { see, ..Condition::new("rounds", finish.is_some(), rounds) },
        Condition { see: path, ..synthesis },
    ]
}

pub fn detail(debate: &Debate, ctx: &DecisionContext<'_>) -> Value {
    let (snapshot, terms) = (ctx.snapshot, &ctx.requirements.settings.debate.convergence);
    let begun = ctx.live_jobs().filter_map(|job| job.mark.round).max().unwrap_or(0);
    let series = debate.confidences.iter();
    let series = series.map(|(round, value)| json!({ "label": format!("round {round}"), "value": value }));
    let skipped = debate.round.skipped().map(|(id, stage)| json!({ "agent": id, "phase": stage }));
    let last_verdict =
        debate.ruling.as_ref().map(|it| &it.verdict).or(debate.judged.as_ref().map(|it| &it.1));
    json!({
        "round": debate.round.number.max(begun),
        "rounds_completed": debate.judged.as_ref().map_or(0, |(number, _)| *number),
        "max_rounds": terms.max_rounds,
        "threshold": terms.judge_threshold,
        "confidence": debate.confidences.last().map(|(_, confidence)| confidence),
        "last_verdict": last_verdict.map(|verdict| verdict.verdict),
        "outcome": debate.concluded,
        "converged": debate.concluded.map(|finish| finish == Finish::Converged),
        "open_issues": debate.open_issues(),
        "skipped": skipped.collect::<Vec<_>>(),
        "synthesis": debate.concluded.map(|_| snapshot.path(SYNTHESIS)),
        "series": series.collect::<Vec<_>>(),
        "series_max": 1.0,
    })
}

pub fn event(debate: &Debate, turn: &Turn) -> Option<Event> {
    let (job, ending) = (turn.job(), &turn.outcome.ending);
    let (who, round, stage) = (speaker(job), job.mark.iteration, job.assignment().and(job.mark.stage)?);
    let about = json!({ "round": round, "phase": stage, "agent": who });
    let event =
        |name: &str, message: String| Event::new(name).role(&job.role).with_all(about).saying(message);
    let fault = match (stage, ending) {
        (_, Ending::Done) if let Some(verdict) = judges_verdict(turn) => {
            let (word, confidence) = (verdict.verdict, verdict.confidence.unwrap_or_default());
            let open = count(verdict.open_issues.len(), "open issue");
            let message = format!("round {round}: {word} at confidence {confidence}, with {open}");
            return Some(event("debate_verdict", message));
        }
        (Stage::Synthesis, _) if let Some(written) = synthesis::of(turn) => {
            let added = synthesis::omitted(written, &debate.open_issues()).len();
            let message = format!("{} added to the synthesis", count(added, "open issue"));
            return (added > 0).then(|| event("dissent_appended", message));
        }
        (Stage::Synthesis, Ending::Done) => "wrote no synthesis".to_owned(),
        (Stage::Verdict, Ending::Done) if !is_overruled(turn) => "gave no readable verdict".to_owned(),
        (_, Ending::Done) if !left_out(turn).is_empty() => format!("left no {}", some_of(left_out(turn), 4)),
        _ if *ending == Ending::Done || RetryState::after(turn, None, false).is_some() => return None,
        _ => text::brief(&ending.describe(), 200),
    };
    let (name, fate) = match (job.mark.attempt < Some(TRIES), &job.mark.agent) {
        (true, _) => ("agent_missing", "it is asked once more"),
        (false, Some(_)) => ("agent_skipped", "it is skipped"),
        (false, None) => ("judge_failed", "the debate cannot go on without it"),
    };
    Some(event(name, format!("{who} {fault} ({stage}, round {round}); {fate}")))
}
