//! Checks what an agent left on its desk against its role.

mod idle;

use anyhow::{Context, Result};

use self::idle::Idle;
use super::Executor;
use super::publish::published_verdict;
use crate::engine::briefing::{QUESTION, REPORT};
use crate::format::digest::Digest;
use crate::format::job::{Assignment, Site};
use crate::format::judging::{self, VerdictSources};
use crate::format::launch::{Dialect, Exit, file};
use crate::format::plan::{self, Plan};
use crate::format::rubric;
use crate::format::turn::{Delivery, Ending, Outcome, Request};
use crate::format::verdict::{Verdict, Word};
use crate::format::{coverage, text, usage_report};
use crate::store::desk::{Desk, Given};
use crate::store::plan_edit::plan_edits;

const SUMMARY_BYTES: usize = 4_000;
const QUESTION_CHARS: usize = 16_000;
const DROPPED_KEPT: usize = 20;

impl Executor<'_> {
    pub(super) fn receive(
        &self,
        request: &Request,
        assignment: &Assignment,
        exit: &Exit,
        outcome: &mut Outcome,
    ) -> Result<Delivery> {
        let (launch, name) =
            (request.launch.as_ref().context("an agent's turn has no launch")?, request.folder());
        let (given, reading) = (self.folder.given(&name)?, exit.reading.clone().unwrap_or_default());
        let desk = self.folder.desk(&name, &launch.desk);
        let output = |name: &String| match name.as_str() {
            file::LAST_MESSAGE => Some((name.clone(), reading.message.clone())),
            rubric::FILE => {
                Some((name.clone(), desk.text(name).or_else(|| rubric::in_message(&reading.message))?))
            }
            _ => Some((name.clone(), desk.text(name)?)),
        };
        let outputs = assignment.outputs.iter().filter_map(output).collect();
        let report = desk.text(REPORT).unwrap_or_else(|| reading.message.clone());
        let mut dropped = violations(&desk, &given, assignment);
        self.folder.keep_desk(&name, &launch.desk, &desk)?;

        // A side call may not ask a question: it would never get the answer, and the loop should not wait for it.
        let may_ask = (assignment.takes_notes || !assignment.dispensable) && outcome.ending == Ending::Done;
        if may_ask && let Some(question) = desk.text(QUESTION) {
            outcome.ending = Ending::Asked { question: text::shorten(&question, QUESTION_CHARS) };
        }
        let mut files = self.snapshot().plan.files.clone();
        for edit in plan_edits(&desk, &given, assignment, &outcome.ending) {
            dropped.extend(edit.apply(&mut files));
        }
        let plan = Plan::new(&self.folder.shown, files);
        (outcome.basis.tasks, outcome.basis.plan) = (plan.tasks_digest.clone(), plan.digest.clone());
        dropped.truncate(DROPPED_KEPT);

        let own_figures = match desk.text(usage_report::FILE) {
            Some(text) if launch.dialect == Some(Dialect::Plain) => usage_report::usage(&text),
            _ => None,
        };
        let mut delivery = Delivery {
            usage: own_figures.unwrap_or(reading.usage),
            utilisation: reading.utilisation,
            summary: text::tail(&report, SUMMARY_BYTES).to_owned(),
            outputs,
            dropped,
            ..Delivery::default()
        };
        let idle = Idle::of(exit, &desk, &given, outcome, delivery.usage);
        if let Some(idle) = &idle {
            if let Some(ending) = idle.ending(assignment, &plan) {
                outcome.ending = ending;
            } else if assignment.site == Site::Writing && plan.open_tasks().next().is_some() {
                // An implementer's excuse is for the reviewer to judge.
                if self.comes_from_runner(idle, request) {
                    outcome.ending = idle.stop();
                } else {
                    outcome.warnings.push(idle.warning());
                }
            }
        }
        // A verdict that a person gave while the turn ran overrides the agent's.
        let overruled =
            self.loop_state().recorded.as_ref().is_some_and(|(number, _)| *number > request.number);
        if outcome.ending == Ending::Done
            && !overruled
            && let Some(judging) = assignment.judging.as_ref()
        {
            let file = desk.files.get(judging::FILE).map(Vec::as_slice);
            let sources = VerdictSources {
                file,
                message: &reading.message,
                report: &report,
                prompt: &self.folder.prompt(&name),
            };
            let read = match desk.refused.get(judging::FILE) {
                Some(why) => Err(format!("{} was refused: {why}", judging::FILE)),
                None => judging.read(&sources),
            };
            match idle.filter(|idle| idle.may_be_notice_for(&read)) {
                Some(idle) if self.comes_from_runner(&idle, request) => {
                    outcome.ending = idle.stop();
                }
                Some(idle) => self.take_verdict(request, idle.quoted_in(read), &mut delivery, outcome)?,
                None => self.take_verdict(request, read, &mut delivery, outcome)?,
            }
        }
        Ok(delivery)
    }

    /// Whether short output is the runner's notice: another seat got the same text, and no real planning ended with it.
    fn comes_from_runner(&self, idle: &Idle, request: &Request) -> bool {
        let loop_state = self.loop_state();
        let repeats =
            |turn: &String| self.folder.exit(turn).is_ok_and(|it| it.is_some_and(|it| idle.repeats(&it)));
        let has_planned = |turn: &String| match (self.folder.request(turn), self.folder.result(turn)) {
            (Ok(before), Ok(Some(after))) => before.basis.plan != after.basis.plan,
            _ => false,
        };
        idle.is_notice()
            && request.job.assignment().is_some_and(|assignment| !assignment.dispensable)
            && loop_state.latest.iter().any(|(seat, turn)| *seat != request.job.seat() && repeats(turn))
            && !loop_state.first_work.iter().any(|turn| repeats(turn) && has_planned(turn))
    }

    fn take_verdict(
        &self,
        request: &Request,
        read: Result<Verdict, String>,
        delivery: &mut Delivery,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let reasked = self
            .loop_state()
            .retry_states
            .get(&request.job.seat())
            .is_some_and(|retry_state| retry_state.reasked);
        delivery.defaulted = read.is_err() && reasked;
        let verdict = match read {
            Ok(verdict) => verdict,
            Err(reason) if reasked => Verdict {
                reasoning: format!("No verdict could be read, twice: {reason}"),
                ..Verdict::new(Word::Continue)
            },
            Err(reason) => {
                outcome.ending = Ending::Unreadable { reason };
                return Ok(());
            }
        };
        delivery.published = Some(Digest::of(published_verdict(&verdict, request)?));
        delivery.verdict = Some(verdict);
        Ok(())
    }
}

/// What the agent wrote that is not its role's to write, in words for its next prompt.
fn violations(desk: &Desk, given: &Given, assignment: &Assignment) -> Vec<String> {
    let may_write = |name: &str| match name {
        _ if assignment.outputs.iter().any(|output| output == name) => true,
        judging::FILE => assignment.judging.is_some(),
        _ if plan::is_plan_file(name) => assignment.plan.is_some(),
        // Any other file that the agent was not given is a scratch file, which it may write.
        _ => name != coverage::FILE && !given.papers.contains_key(name),
    };
    let written = desk
        .files
        .iter()
        .filter(|(name, bytes)| !may_write(name) && given.papers.get(*name) != Some(&Digest::of(bytes)));
    let written =
        written.map(|(name, _)| format!("wrote {name}, which is not this role's to write; it was dropped"));
    let unreadable = desk
        .files
        .iter()
        .filter(|(name, bytes)| plan::is_plan_file(name) && text::decode(name.as_ref(), bytes).is_err());
    let unreadable = unreadable.map(|(name, _)| format!("{name} is not UTF-8; it was dropped"));
    let refused = desk.refused.iter().map(|(name, why)| format!("{name} on the desk was refused: {why}"));
    written.chain(unreadable).chain(refused).map(|line| text::brief(&line, 300)).collect()
}
