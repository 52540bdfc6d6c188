//! A merge under way. The worktree's files are the base's with the loop's change, and no ref moves until they have
//! been checked.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Goal, Handover};
use crate::engine::briefing::{Briefing, Source};
use crate::engine::snapshot::Snapshot;
use crate::engine::{DecisionContext, held};
use crate::format::job::{Assignment, Job, Judging, Mark, Site, Work, role};
use crate::format::settings::OnComplete;
use crate::format::suspect::Suspect;
use crate::format::text::{self, some_of};
use crate::format::tree::Oid;
use crate::format::turn::{Product, RemoteMerge, Turn};
use crate::format::verdict::{Verdict, Word};
use crate::gates::Timing;

const PHASE: &str = "merge";
pub const ABORT_PHASE: &str = "abort";
/// Marks the retreat that makes way for a verdict. A sync begins again after it.
pub const VERDICT_PHASE: &str = "verdict";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Merging {
    /// The commit that the change was applied to.
    pub base: Option<Oid>,
    pub conflicts: Vec<String>,
    pub goal: Goal,
    /// Set if `base` is not the base's tip, but that of a remote's branch.
    pub remote: Option<RemoteMerge>,
    /// The code before the merge.
    pub unmerged: Oid,
    /// The code as git merged it. Any difference from this is part of the resolution.
    merged: Oid,
    /// The suspect files that the loop had before the merge.
    suspects: Vec<Suspect>,
    markers: Markers,
    /// The implementer has had its one turn.
    pub(super) helped: bool,
    /// The reviewer's decision, and the code that it reviewed.
    review: Option<(Oid, Review)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Review {
    Passed,
    /// Holds the reason.
    Refused(String),
}

impl Review {
    fn of(verdict: &Verdict) -> Self {
        let why = verdict.open_issues.first().map_or(&verdict.reasoning, |issue| &issue.description);
        if verdict.verdict == Word::Done { Self::Passed } else { Self::Refused(text::brief(why, 300)) }
    }
}

/// Whether the files contain conflict markers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Markers {
    Present,
    Unknown,
    /// Holds the code that was checked and had none.
    Absent(Oid),
}

impl Merging {
    pub(super) fn new(
        sync: &Turn,
        base: Option<Oid>,
        conflicts: Vec<String>,
        helped: bool,
        goal: Goal,
    ) -> Self {
        Self {
            base,
            goal,
            remote: None,
            unmerged: sync.request.basis.code.clone(),
            markers: if conflicts.is_empty() { Markers::Unknown } else { Markers::Present },
            conflicts,
            merged: sync.outcome.basis.code.clone(),
            suspects: sync
                .request
                .git_state
                .iter()
                .flat_map(|git_state| git_state.suspects.clone())
                .collect(),
            helped,
            review: None,
        }
    }

    pub(super) fn absorb(&mut self, turn: &Turn) {
        let code = &turn.request.basis.code;
        match (turn.job().assignment(), &turn.outcome.product) {
            (Some(Assignment { site: Site::Writing, .. }), _) => {
                (self.helped, self.markers) = (true, Markers::Unknown)
            }
            (Some(_), _) => self.review = turn.verdict().map(|verdict| (code.clone(), Review::of(verdict))),
            (_, Product::Unresolved { paths }) if paths.is_empty() => {
                self.markers = Markers::Absent(code.clone())
            }
            (_, Product::Unresolved { paths }) => {
                (self.conflicts, self.markers) = (paths.clone(), Markers::Present)
            }
            _ => {}
        }
    }

    /// The branch that is being merged in.
    fn name<'a>(&'a self, snapshot: &'a Snapshot) -> &'a str {
        self.remote.as_ref().map_or_else(|| snapshot.base(), |remote| &remote.name)
    }

    pub(super) fn next(&self, ctx: &DecisionContext<'_>) -> Job {
        let (snapshot, code) = (ctx.snapshot, &ctx.basis.code);
        let retreat = |reason: String| ctx.chore("retreat", Work::Retreat { reason });
        let mend = |reason: String| if self.helped { retreat(reason) } else { implementer(ctx) };
        if is_called_off(ctx) {
            let mut job = retreat("a person asked for more work".into());
            job.mark.phase = Some(VERDICT_PHASE.into());
            return job;
        }
        if self.markers == Markers::Present {
            return mend(format!(
                "merging {} conflicts in {}",
                self.name(snapshot),
                some_of(&self.conflicts, 5)
            ));
        }
        if !self.conflicts.is_empty() && self.markers != Markers::Absent(code.clone()) {
            return ctx.chore("conflicts", Work::CheckConflicts);
        }
        let suspects = snapshot.git_state.iter().flat_map(|git_state| &git_state.suspects);
        let added: Vec<_> = suspects.filter(|suspect| !self.suspects.contains(suspect)).collect();
        if *code != self.merged && !added.is_empty() {
            return retreat(format!("the resolution of the merge added {}", some_of(added, 5)));
        }
        // The gates and the review of an unfinished loop are still to come.
        if snapshot.loop_state.completion.is_none() {
            return ctx.chore("join", Work::Join);
        }
        let required = ctx.required_gates();
        let early = required.iter().filter(|active| active.schedule.timing != Timing::Last);
        if let Some(job) =
            early.chain(&ctx.last_gates()).find_map(|active| active.due_or_unconfirmed(mark(ctx), ctx))
        {
            return job;
        }
        if let Some(red) = required.iter().find(|active| active.is_red(ctx)) {
            return mend(format!("with {} merged in, {}", self.name(snapshot), red.condition(ctx).detail));
        }
        let findings: Vec<_> = ctx.requirements.held.iter().filter(|term| term.is_finding()).collect();
        if !findings.is_empty() {
            return retreat(format!(
                "with {} merged in, the proof holds {}",
                self.name(snapshot),
                some_of(findings, 3)
            ));
        }
        let is_resolved_by_agent = self.helped && *code != self.merged;
        let is_automatic = ctx.requirements.settings.git.on_complete == OnComplete::Merge;
        match self.review.as_ref().filter(|(reviewed, _)| reviewed == code) {
            Some((_, Review::Refused(why))) => retreat(format!("the reviewer did not pass the merge: {why}")),
            None if is_resolved_by_agent => reviewer(ctx),
            _ if self.goal != Goal::Land => ctx.chore("join", Work::Join),
            _ if is_automatic && snapshot.has_unread_notes() => reviewer(ctx),
            _ => ctx.chore("land", Work::Land),
        }
    }
}

/// Whether a `CONTINUE` came in the middle of a merge. That verdict is recorded only after the merge is undone.
pub fn is_called_off(ctx: &DecisionContext<'_>) -> bool {
    let snapshot = ctx.snapshot;
    matches!(snapshot.loop_state.handover, Handover::Merging(_))
        && held::unrecorded(snapshot).any(|file| file.verdict.verdict == Word::Continue)
}

pub fn abort(ctx: &DecisionContext<'_>) -> Job {
    let mark = Mark { phase: Some(ABORT_PHASE.into()), ..mark(ctx) };
    Job::new("retreat", mark, Work::Retreat { reason: "the merge was called off".into() })
}

fn mark(ctx: &DecisionContext<'_>) -> Mark {
    Mark { iteration: ctx.snapshot.loop_state.iteration, phase: Some(PHASE.into()), ..Mark::default() }
}

fn implementer(ctx: &DecisionContext<'_>) -> Job {
    let assignment = Assignment { site: Site::Writing, ..ctx.assignment(role::IMPLEMENTER) };
    Job::new(role::IMPLEMENTER, mark(ctx), Work::Agent(assignment))
}

fn reviewer(ctx: &DecisionContext<'_>) -> Job {
    let judging = Some(Judging::Word { promise: ctx.requirements.settings.completion_promise.clone() });
    let assignment = Assignment { judging, ..ctx.assignment(role::REVIEWER) };
    Job::new(role::REVIEWER, mark(ctx), Work::Agent(assignment))
}

/// The briefing of `job`, if a merge is under way.
pub fn brief(job: &Job, ctx: &DecisionContext<'_>) -> Option<Briefing> {
    let Handover::Merging(merging) = &ctx.snapshot.loop_state.handover else { return None };
    let facts = json!({ "base": merging.name(ctx.snapshot), "conflicts": merging.conflicts });
    let briefing = Briefing::new("merger", "merger", facts).with_gates(ctx);
    if job.role != role::REVIEWER {
        return Some(briefing);
    }
    let (merged, code) = (|| merging.merged.clone(), || ctx.basis.code.clone());
    let base = || merging.base.clone().unwrap_or_else(merged);
    let review = briefing
        .recast("merge_reviewer")
        .fact("judges", true)
        .fact("maps_coverage", false)
        .fact("promise", &ctx.requirements.settings.completion_promise)
        .lookup("resolved", Source::Changes { from: merged(), to: code() })
        .lookup("touched_tests", Source::TouchedTests { from: base(), to: code() })
        .paper("resolution.diff", Source::Patch { from: merged(), to: code() })
        .paper("changes.diff", Source::Patch { from: base(), to: code() });
    Some(review)
}
