//! What each role of a steps loop is told, and what is kept from it.
//!
//! The implementer never sees the rubric, and sees the judge's report only on a retry. The judge sees no earlier score
//! or verdict, since it could infer the pass mark from them.

use serde_json::json;

use super::next::Hand;
use super::{Board, JUDGE, META_JUDGE};
use crate::engine::briefing::{Briefing, Source};
use crate::engine::keep_last;
use crate::engine::retry_state::Remark;
use crate::format::job::{Job, role};
use crate::format::rubric;

/// The judge is told the changed files of at most this many earlier steps.
const SOURCES_LISTED: usize = 30;

impl<'a> Board<'a> {
    pub(super) fn brief(&self, job: &Job) -> Briefing {
        let hand = match self.hand() {
            Some(hand) if job.role != role::PLANNER => hand,
            _ => return self.brief_planner(),
        };
        let step = hand.step;
        let facts = json!({
            "step": { "number": step.number, "text": step.task.text, "description": step.description },
            "step_count": self.outline.steps.len(),
            "last": self.outline.is_last(step),
            "earlier": self.earlier(Some(step)),
        });
        match job.role.as_str() {
            META_JUDGE => Briefing::new(META_JUDGE, META_JUDGE, facts)
                .fact("refused", hand.run.and_then(|run| run.refused_rubrics.last())),
            JUDGE => self.brief_judge(&hand, Briefing::new(JUDGE, "step_judge", facts)),
            _ => self.brief_implementer(
                job,
                &hand,
                Briefing::new("step_implementer", "step_implementer", facts),
            ),
        }
    }

    fn brief_planner(&self) -> Briefing {
        let facts = json!({
            "planned": !self.outline.steps.is_empty(),
            "left_none": self.flow.plannings > 0,
            "guidance": self.flow.guidance.as_ref().map(|guidance| &guidance.words),
            "earlier": self.earlier(None),
        });
        Briefing::new("step_planner", "step_planner", facts).with_gates(self.ctx)
    }

    fn brief_implementer(&self, job: &Job, hand: &Hand<'_, 'a>, mut briefing: Briefing) -> Briefing {
        briefing.roles.extend(hand.step.agent.clone());
        let verdict = hand.run.and_then(|run| run.last_verdict());
        let mut issues: Vec<_> =
            verdict.iter().flat_map(|it| &it.open_issues).map(ToString::to_string).collect();
        if issues.is_empty() {
            let failed = hand.run.and_then(|run| run.judgements().next_back()).filter(|(_, it)| !it.passes());
            issues.extend(failed.map(|(_, it)| it.verdict.reasoning.clone()).filter(|it| !it.is_empty()));
        }
        // If the step was reworded, the current run has the old wording, but its work still belongs to this step.
        let so_far = self.flow.under_way();
        // Leave out the notes that the engine already repeats: the step's own, and those of a retried turn.
        let loop_state = &self.ctx.snapshot.loop_state;
        let mut repeated = [loop_state.notes.read_before(job), loop_state.notes.unread_for(job)].concat();
        repeated.extend(
            loop_state
                .retry_states
                .get(role::IMPLEMENTER)
                .iter()
                .flat_map(|retry_state| &retry_state.remarks),
        );
        let is_repeated = |words: &String| repeated.contains(&&Remark::Note(words.clone()));
        let heard = so_far.iter().flat_map(|run| &run.advice).filter(|words| !is_repeated(words));
        let unheard =
            self.flow.guidance.iter().map(|guidance| &guidance.words).filter(|words| !words.is_empty());
        if let Some(attempt) = hand.attempts().last() {
            briefing = briefing.paper("last-attempt.md", Source::report_of(&attempt.turn));
        }
        if let Some((_, judged)) = hand.run.and_then(|run| run.judgements().next_back()) {
            let report = Source::Loop { id: self.ctx.snapshot.id.clone(), path: judged.report.clone() };
            briefing = briefing.paper("judge-report.md", report);
        }
        briefing
            .fact("critiques_itself", true)
            .fact("attempt", hand.attempts().len() + 1)
            .fact("rewritten", so_far.is_some() && hand.run.is_none())
            .fact("issues", issues)
            .fact("files", so_far.map(|run| run.files.lines()).unwrap_or_default())
            .fact("advice", heard.chain(unheard).collect::<Vec<_>>())
            .with_gates(self.ctx)
    }

    fn brief_judge(&self, hand: &Hand<'_, 'a>, briefing: Briefing) -> Briefing {
        let rubric = hand.run.and_then(|run| run.rubric.clone()).unwrap_or_default();
        let ended = self.flow.runs.iter().filter(|run| run.fate.is_some()).map(|run| {
            let number = self.step_of(run).map_or(run.number, |step| step.number);
            (format!("Step {number}: {}", run.terms.step), run.files.lines())
        });
        let by_hand = ("A person, by hand".to_owned(), self.flow.by_hand.lines());
        let mut sources: Vec<_> = ended.chain([by_hand]).filter(|(_, files)| !files.is_empty()).collect();
        keep_last(&mut sources, SOURCES_LISTED);

        let git_state = self.ctx.snapshot.git_state.as_ref();
        let origin = git_state.map(|git_state| git_state.origin.clone()).unwrap_or_default();
        let committed = self.flow.first_committed.clone().unwrap_or_else(|| origin.clone());
        let (base, code) = (hand.run.map(|run| run.base.clone()).unwrap_or_default(), &self.ctx.basis.code);
        let report = hand.attempts().last().map(|attempt| attempt.turn.as_str()).unwrap_or_default();
        briefing
            .fact("rubric", &rubric)
            .fact("sources", sources)
            .lookup("uncommitted", Source::Changes { from: committed, to: origin })
            .lookup("changes", Source::Changes { from: base.clone(), to: code.clone() })
            .lookup("strays", Source::Strays)
            .lookup("touched_tests", Source::TouchedTests { from: base.clone(), to: code.clone() })
            .paper(rubric::FILE, Source::Text(rubric))
            .paper("changes.diff", Source::Patch { from: base, to: code.clone() })
            .paper("implementer-report.md", Source::report_of(report))
            .with_gates(self.ctx)
    }
}
