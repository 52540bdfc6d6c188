//! The debate workflow: rounds of proposal, critique and refinement, until a judge finds that they agree.

mod account;
mod brief;
pub mod dialogue;
mod next;
mod round;
mod synthesis;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use self::dialogue::Dialogue;
use self::round::Round;
use crate::engine::briefing::Briefing;
use crate::engine::chart::Chart;
use crate::engine::{Condition, DecisionContext, Flow, Next, Publication, Shortfall, refusal};
use crate::format::event::Event;
use crate::format::job::{Entry, Job, Refusal, VerdictStamp};
use crate::format::state::Stage::{self, *};
use crate::format::turn::{Ending, Turn};
use crate::format::verdict::{Issue, Verdict, Word};

const DEBATER: &str = "debater";
const JUDGE: &str = "judge";
pub const SYNTHESIS: &str = "debate/synthesis.md";
/// How often an agent is called for the same output: the first call, and one retry.
const TRIES: u32 = 2;
const QUORUM: usize = 2;
/// How many rounds' verdict files are watched. Bounded, since the engine must remember that it published each of them.
const ROUNDS_WATCHED: u32 = 16;

const CHART: Chart = Chart {
    transitions: &[
        (Start, Clarify, ""),
        (Clarify, Proposal, ""),
        (Proposal, Critique, "two voices or more"),
        (Critique, Refinement, ""),
        (Refinement, Verdict, "two voices or more"),
        (Verdict, Proposal, "below the threshold"),
        (Verdict, Synthesis, "converged, or out of rounds"),
        (Proposal, Synthesis, "a person says DONE"),
        (Critique, Synthesis, "a person says DONE"),
        (Refinement, Synthesis, "a person says DONE"),
        (Synthesis, Proposal, "a person says CONTINUE"),
        (Synthesis, Complete, ""),
        (Complete, Proposal, "reopened"),
    ],
    optional: &[Clarify],
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Debate {
    pub dialogue: Dialogue,
    /// The latest round. Its number is 0 until the first round begins.
    round: Round,
    /// The round after which the loop last completed. `max_rounds` counts from there.
    counted_from: u32,
    /// The judge's confidence in each round that it judged.
    confidences: Vec<(u32, f64)>,
    /// The judge's latest verdict, with its round.
    judged: Option<(u32, Verdict)>,
    ruling: Option<Ruling>,
    /// Set once the synthesis of this round is written.
    concluded: Option<Finish>,
}

/// A person's verdict. A `CONTINUE` is kept until the judge has judged the extra round that it grants.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Ruling {
    verdict: Verdict,
    /// The round that it is about.
    round: u32,
    /// The person overwrote the judge's verdict file and listed issues, which replace the judge's.
    replaces: bool,
}

/// Why the rounds ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Finish {
    Converged,
    OutOfRounds,
    EndedByPerson,
}

impl Flow for Debate {
    fn chart(&self, _: crate::format::settings::Pace) -> &'static Chart {
        &CHART
    }

    fn absorb(&mut self, turn: &Turn) {
        self.hear(turn);
        let job = turn.job();
        match (turn.entry(), job.mark.stage) {
            (Some(Entry::Verdict { verdict, file }), _) if job.refusal.is_none() => self.rule(verdict, file),
            (Some(Entry::Release { .. }), _) => self.round.try_again(),
            (Some(Entry::Complete(_)), _) => self.counted_from = self.round.number,
            (None, Some(Clarify)) => self.dialogue.end_turn(turn),
            (None, Some(Proposal | Critique | Refinement)) => self.round.take(turn),
            (None, Some(Stage::Verdict)) => self.absorb_judge_turn(turn),
            (None, Some(Synthesis)) if synthesis::of(turn).is_some() => {
                self.concluded = serde_json::from_value(job.mark.memo.clone()).ok()
            }
            (None, Some(Synthesis)) => self.round.judge_failures += 1,
            _ => {}
        }
    }

    fn absorb_failure(&mut self, turn: &Turn) {
        self.hear(turn);
        self.round.judge_failures += u32::from(matches!(turn.outcome.ending, Ending::Unreadable { .. }));
    }

    fn next(&self, ctx: &DecisionContext<'_>) -> Next {
        next::of(self, ctx)
    }

    fn brief(&self, job: &Job, ctx: &DecisionContext<'_>) -> Briefing {
        brief::of(self, job, ctx)
    }

    fn conditions(&self, ctx: &DecisionContext<'_>) -> Vec<Condition> {
        account::conditions(self, ctx)
    }

    fn objects_to(&self, verdict: &Verdict, _: &DecisionContext<'_>) -> Option<Refusal> {
        match verdict.verdict {
            Word::Skip => refusal("a debate has no step to SKIP", "say DONE, CONTINUE or ABORT"),
            Word::Done if self.round.number <= 1 && self.round.heard(Proposal).next().is_none() => {
                refusal("DONE came before any proposal", "let the debate run, or cancel it")
            }
            Word::Done | Word::Continue | Word::Abort => None,
        }
    }

    fn publications(&self, turn: &Turn, _: &DecisionContext<'_>) -> Vec<Publication> {
        let number = turn.job().mark.iteration;
        match turn.job().mark.stage {
            Some(Stage::Verdict) if judges_verdict(turn).is_some() => {
                vec![Publication::Verdict { path: round::verdict_path(number) }]
            }
            Some(Synthesis) => Vec::from_iter(synthesis::of(turn).map(|text| Publication::File {
                path: SYNTHESIS.into(),
                text: synthesis::keeping(text, &self.open_issues()),
            })),
            _ => round::publications(turn),
        }
    }

    fn events(&self, turn: &Turn) -> Vec<Event> {
        Vec::from_iter(account::event(self, turn))
    }

    fn watched(&self) -> Vec<String> {
        let latest = self.round.number;
        (latest.saturating_sub(ROUNDS_WATCHED) + 1..=latest).map(round::verdict_path).collect()
    }

    fn shortfall(&self, _: &DecisionContext<'_>) -> Option<Shortfall> {
        let is_cut_off = self.concluded == Some(Finish::OutOfRounds);
        is_cut_off.then(|| Shortfall { words: "out of rounds".into(), tasks: Vec::new() })
    }

    fn handed_on(&self) -> Option<&'static str> {
        Some(SYNTHESIS)
    }

    fn detail(&self, ctx: &DecisionContext<'_>) -> serde_json::Value {
        account::detail(self, ctx)
    }
}

impl Debate {
    /// Records what any turn shows, even a failed one: questions, answers, and the round and stage reached.
    fn hear(&mut self, turn: &Turn) {
        self.dialogue.hear(turn);
        let mark = &turn.job().mark;
        let (Some(number), Some(stage)) = (mark.round, mark.stage) else { return };
        if number > self.round.number {
            (self.round, self.concluded) = (Round::new(number), None);
        }
        self.round.reach(stage);
    }

    fn absorb_judge_turn(&mut self, turn: &Turn) {
        let number = self.round.number;
        if let Some(verdict) = judges_verdict(turn) {
            self.confidences.extend(verdict.confidence.map(|confidence| (number, confidence)));
            self.judged = Some((number, verdict.clone()));
            // A person's CONTINUE is spent once the extra round that it granted has been judged.
            self.ruling.take_if(|ruling| ruling.verdict.verdict == Word::Continue && ruling.round < number);
        } else if is_overruled(turn) {
            self.round.overruled = true;
        } else {
            self.round.judge_failures += 1;
        }
    }

    fn rule(&mut self, verdict: &Verdict, file: &VerdictStamp) {
        let (latest, complete) = (self.round.number, self.round.number == self.counted_from);
        if verdict.verdict == Word::Abort {
            return;
        }
        let written_over = (1..=latest).find(|number| file.copy == Some(round::verdict_path(*number)));
        let summed_up = self.open_issues();
        self.ruling = Some(Ruling {
            verdict: verdict.clone(),
            round: if self.round.reached == Synthesis { latest } else { written_over.unwrap_or(latest) },
            replaces: written_over.is_some() && !verdict.open_issues.is_empty(),
        });
        if !complete && self.open_issues().iter().any(|issue| !summed_up.contains(issue)) {
            self.concluded = None;
        }
        self.round.overruled |= self.round.judge_failures >= TRIES;
        self.round.try_again();
    }

    /// Why the rounds are over, or None if the debate goes on.
    fn finish(&self, ctx: &DecisionContext<'_>) -> Option<Finish> {
        let most_rounds = ctx.requirements.settings.debate.convergence.max_rounds;
        match (&self.ruling, self.verdict_on_round()) {
            (Some(ruling), _) if ruling.verdict.verdict == Word::Done => Some(Finish::EndedByPerson),
            (Some(ruling), _) if ruling.round >= self.round.number => None,
            _ if self.concluded.is_some() => self.concluded,
            (_, Some(verdict)) if verdict.verdict == Word::Done => Some(Finish::Converged),
            (_, Some(_)) if self.round.number - self.counted_from >= most_rounds => Some(Finish::OutOfRounds),
            _ => None,
        }
    }

    /// The judge's verdict on the latest round.
    fn verdict_on_round(&self) -> Option<&Verdict> {
        self.judged.as_ref().filter(|(number, _)| *number == self.round.number).map(|(_, verdict)| verdict)
    }

    fn is_round_over(&self) -> bool {
        let by_person = self.ruling.as_ref().is_some_and(|ruling| ruling.round == self.round.number);
        self.round.number == 0
            || self.round.reached == Synthesis
            || self.verdict_on_round().is_some()
            || (self.round.overruled && by_person)
    }

    /// The person's open issues, plus the judge's unless the person has replaced those.
    fn open_issues(&self) -> Vec<Issue> {
        let mut issues = self.ruling.as_ref().map(|it| it.verdict.open_issues.clone()).unwrap_or_default();
        let rewritten =
            |number: u32| self.ruling.as_ref().is_some_and(|it| it.replaces && it.round == number);
        let standing = self.judged.iter().filter(|(number, _)| !rewritten(*number));
        for issue in standing.flat_map(|(_, verdict)| &verdict.open_issues) {
            if !issues.contains(issue) {
                issues.push(issue.clone());
            }
        }
        issues
    }
}

fn judges_verdict(turn: &Turn) -> Option<&Verdict> {
    turn.delivery().filter(|delivery| !delivery.defaulted)?.verdict.as_ref()
}

/// Whether a person gave a verdict while this judge turn ran, in which case the engine ignores the judge's.
fn is_overruled(turn: &Turn) -> bool {
    turn.outcome.ending == Ending::Done && turn.verdict().is_none()
}
