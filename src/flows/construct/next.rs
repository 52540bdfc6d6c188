//! What a construct loop does next.

use serde_json::json;

use super::draft::Draft;
use super::{ABORT, Calling, Construct, DRAFT, Landing, Phase, ROLE, finalizes, says, written};
use crate::engine::briefing::REPORT;
use crate::engine::{DecisionContext, Next, Status, Until};
use crate::format::digest::Digest;
use crate::format::job::{Completion, Entry, Job, Mark, Work};
use crate::format::state::{Stage, State, Waiting};
use crate::format::text::count;

pub fn of(construct: &Construct, ctx: &DecisionContext<'_>) -> Next {
    let notes: Vec<_> = ctx.snapshot.notes().cloned().collect();
    let stage = if construct.finalized || finalizes(&notes) { Stage::Draft } else { Stage::Interview };
    let is_unpolished =
        || construct.unpolished.is_some() && construct.unpolished == written(ctx).map(Digest::of);
    match (&construct.phase, construct.draft(ctx)) {
        (Phase::Landed { id }, _) => Next::Complete(Completion::saying(format!(
            "wrote .superloop/specs/{id}.md as a draft; `superloop start {id}` starts it"
        ))),
        _ if says(&notes, ABORT) => ctx.chore(ROLE, Work::Record { entry: Entry::Answer }).into(),
        (Phase::Approved, Some(draft)) if draft.faults().next().is_none() => {
            let memo = json!(Landing { id: draft.id, text: draft.text });
            let mark = Mark { memo, ..Mark::at(Stage::Approval, 0) };
            Job::new("spec", mark, Work::Record { entry: Entry::Memo }).into()
        }
        (Phase::Due, _) => call(stage, false, ctx),
        (Phase::Nudged, _) if !notes.is_empty() => call(stage, false, ctx),
        (Phase::Listening, Some(draft)) if is_unpolished() && !draft.findings.is_empty() => {
            call(Stage::Draft, true, ctx)
        }
        (_, Some(draft)) => Next::Wait(approval(&draft, ctx)),
        (_, None) => {
            let lack = if construct.finalized { "wrote no draft" } else { "has no more questions" };
            let id = &ctx.snapshot.id;
            let hint = format!("the constructor {lack}; tell it more, or run `superloop note {id} finalize`");
            Next::Wait(Status::new(State::Waiting(Waiting::Question), hint).until(Until::Edited))
        }
    }
}

fn call(stage: Stage, polishing: bool, ctx: &DecisionContext<'_>) -> Next {
    let mut assignment = ctx.assignment(ROLE);
    assignment.outputs.push(DRAFT.into());
    let memo = json!(Calling { polishing, checks_paths: true, draft: written(ctx) });
    let mark = Mark { phase: Some(stage.to_string()), memo, ..Mark::at(stage, 0) };
    Job::new(ROLE, mark, Work::Agent(assignment)).into()
}

fn approval(draft: &Draft, ctx: &DecisionContext<'_>) -> Status {
    let (id, path) = (&ctx.snapshot.id, ctx.snapshot.path(DRAFT));
    let findings = match draft.findings.len() {
        0 => String::new(),
        found => format!(" ({})", count(found, "lint finding")),
    };
    let hint = format!(
        "read or edit {path}{findings}; `superloop approve {id}` saves it as spec `{}`, and `superloop note {id} \"...\"` asks for changes",
        draft.id
    );
    let report = |turn| {
        format!(
            "; the constructor's advice is in {}",
            ctx.snapshot.path(&format!("turns/{turn}/desk/{REPORT}"))
        )
    };
    let hint = hint + &ctx.snapshot.loop_state.latest.get(ROLE).map(report).unwrap_or_default();
    Status::new(State::Waiting(Waiting::Approval), hint).until(Until::Edited).at(Stage::Approval)
}
