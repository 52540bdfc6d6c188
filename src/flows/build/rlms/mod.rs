//! Digesting a long context in pieces, before a role's turn.
//!
//! One turn measures the context, readers digest it, and a last turn measures what they cite.

mod citations;
mod context;
mod files;
mod reading;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use serde_json::json;

use self::reading::Reading;
use crate::engine::briefing::{Briefing, REPORT, Source};
use crate::engine::side_call::{self, Index};
use crate::engine::{DecisionContext, Next};
use crate::format::extent::{Extent, Measuring};
use crate::format::job::{Assignment, Entry, Job, Mark, Work};
use crate::format::settings::Rlms;
use crate::format::state::Stopped;
use crate::format::turn::{Product, Turn};

const READER: &str = "reader";
/// How much of the digest joins the role's prompt.
const PROMPT_LINES: usize = 80;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LongContext {
    /// The latest reading.
    reading: Option<Reading>,
    index: Index,
}

/// A turn's memo.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "rlms", rename_all = "snake_case")]
enum Step {
    /// `papers` are the context files that are on the desk. `noted` is true if a note contains the request keyword.
    Measure {
        role: String,
        terms: Box<Rlms>,
        papers: Vec<Extent>,
        noted: bool,
    },
    Read {
        piece: usize,
    },
    Combine,
    Check,
}

impl Step {
    fn of(job: &Job) -> Option<Self> {
        Self::deserialize(&job.mark.memo).ok()
    }

    fn at(self, mark: &Mark) -> Mark {
        Mark { memo: json!(self), ..mark.clone() }
    }

    fn measuring(self, wanted: Measuring, mark: &Mark) -> Next {
        Job::new("rlms", self.at(mark), Work::Measure(wanted)).into()
    }
}

impl LongContext {
    pub fn absorb(&mut self, turn: &Turn) {
        if matches!(turn.entry(), Some(Entry::Release { .. })) {
            self.reading.take_if(|reading| reading.fails_role());
        }
        let measured = if let Product::Measured { files } = &turn.outcome.product { &files[..] } else { &[] };
        match (Step::of(turn.job()), &mut self.reading) {
            (Some(Step::Measure { role, terms, papers, noted }), _) => {
                let files = [&papers, measured].concat();
                self.reading = Some(Reading::new(turn.job().mark.iteration, role, *terms, files, noted));
            }
            (Some(Step::Read { piece }), Some(reading)) => reading.hear(Some(piece), turn),
            (Some(Step::Combine), Some(reading)) => reading.hear(None, turn),
            (Some(Step::Check), Some(reading)) => {
                reading.check(measured);
                self.index.add(files::index_entry(reading, turn));
            }
            _ => {}
        }
    }

    /// What must run before `role`'s turn at `mark`. None once the role itself may run.
    pub fn next(&self, role: &str, mark: &Mark, ctx: &DecisionContext<'_>) -> Option<Next> {
        let (snapshot, terms) = (ctx.snapshot, &ctx.requirements.settings.rlms);
        if !terms.applies_to(role) {
            return None;
        }
        let Some(reading) = self.reading_for(role, mark.iteration) else {
            let (papers, wanted) = context::gather(snapshot, &terms.request_keyword);
            let noted = snapshot.notes().any(|note| Extent::of("", &note.text, &wanted.keyword).has_keyword);
            let step = Step::Measure { role: role.to_owned(), terms: Box::new(terms.clone()), papers, noted };
            return Some(step.measuring(wanted, mark));
        };
        if reading.trigger.is_none() || reading.checked.is_some() {
            return reading.fails_role().then(|| give_up(reading, ctx));
        }
        let reader = |step: Step, phase: &str, agent: Option<String>| {
            let assignment = Assignment {
                timeout_seconds: Some(terms.limits.timeout_seconds).filter(|seconds| *seconds > 0),
                outputs: vec![REPORT.into()],
                ..ctx.assignment(READER)
            };
            side_call::job(READER, Mark { phase: Some(phase.into()), agent, ..step.at(mark) }, assignment)
        };
        let unread = reading.pieces.iter().enumerate().filter(|(_, piece)| piece.digest.is_none());
        let readers: Vec<_> = unread
            .map(|(piece, _)| reader(Step::Read { piece }, "read", Some(format!("piece-{}", piece + 1))))
            .collect();
        Some(if !readers.is_empty() {
            Next::Run(readers)
        } else if reading.awaits_combining() {
            reader(Step::Combine, "combine", None).into()
        } else {
            let cited = Measuring { paths: citations::paths(&reading.draft()), ..Measuring::default() };
            Step::Check.measuring(cited, mark)
        })
    }

    /// `usual` is what the workflow would tell `job` if no context were digested.
    pub fn brief(&self, job: &Job, usual: Briefing) -> Briefing {
        let Some(reading) = self.reading.as_ref().filter(|it| it.iteration == job.mark.iteration) else {
            return usual;
        };
        let as_reader = |usual: Briefing| usual.recast(READER).fact("reading_for", &reading.role);
        match (Step::of(job), &reading.checked) {
            (Some(Step::Read { piece }), _) => {
                let share = if reading.combines { 1 } else { reading.pieces.len().max(1) };
                as_reader(usual)
                    .fact("spans", reading.pieces.get(piece).map(|piece| &piece.spans))
                    .fact("most_lines", (PROMPT_LINES / share).clamp(5, 40))
            }
            (Some(_), _) => as_reader(usual)
                .paper("digests.md", Source::Text(reading.draft()))
                .fact("spans", ())
                .fact("most_lines", PROMPT_LINES),
            (None, Some(checked)) if reading.role == job.role => {
                let head: Vec<_> = checked.text.lines().take(PROMPT_LINES).collect();
                let cut = checked.text.lines().nth(PROMPT_LINES).is_some();
                let digest = json!({ "head": head.join("\n"), "cut": cut, "failure": reading.failure() });
                usual.paper("digest.md", Source::Text(checked.text.clone())).fact("digest", digest)
            }
            _ => usual,
        }
    }

    fn reading_for(&self, role: &str, iteration: u32) -> Option<&Reading> {
        self.reading.as_ref().filter(|reading| reading.role == role && reading.iteration == iteration)
    }

    /// The step that `turn` performs, and the reading and index after absorbing the turn.
    fn after(&self, turn: &Turn) -> Option<(Step, Reading, Index)> {
        let step = Step::of(turn.job())?;
        let mut after = self.clone();
        after.absorb(turn);
        Some((step, after.reading?, after.index))
    }
}

fn give_up(reading: &Reading, ctx: &DecisionContext<'_>) -> Next {
    let snapshot = ctx.snapshot;
    let hint = format!(
        "the digest for the {} failed: {} (see {}); mend the cause or set `rlms.policy.fail_mode`, then run `superloop start {}`",
        reading.role,
        reading.failure().unwrap_or_default(),
        snapshot.path(&format!("{}/result.json", files::folder(reading))),
        snapshot.id
    );
    Next::stop_until_edited(Stopped::RunnerFailed, hint)
}
