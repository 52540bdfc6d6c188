//! What a construct loop does next.

use serde_json::json;

use super::draft::Draft;
use super::{ABORT, Calling, Construct, DRAFT, FINALIZE, Landing, ROLE, Stands, says, written};
use crate::engine::{Next, Rest, Situation, Until};
use crate::format::digest::Digest;
use crate::format::job::{Completion, Entry, Job, Mark, Work};
use crate::format::state::{Stage, State, Waiting};
use crate::format::text::count;

pub fn of(construct: &Construct, situation: &Situation<'_>) -> Next {
    let notes: Vec<_> = situation.snapshot.notes().cloned().collect();
    let stage = if construct.finalized || says(&notes, FINALIZE) { Stage::Draft } else { Stage::Interview };
    let is_unpolished =
        || construct.unpolished.is_some() && construct.unpolished == written(situation).map(Digest::of);
    match (&construct.stands, construct.draft(situation)) {
        (Stands::Landed { id }, _) => Next::Complete(Completion::saying(format!(
            "wrote .superloop/specs/{id}.md as a draft; `superloop start {id}` starts it"
        ))),
        _ if says(&notes, ABORT) => situation.chore(ROLE, Work::Record { entry: Entry::Answer }).into(),
        (Stands::Approved, Some(draft)) if draft.faults().next().is_none() => {
            let memo = json!(Landing { id: draft.id, text: draft.text });
            let mark = Mark { memo, ..Mark::at(Stage::Approval, 0) };
            Job::new("spec", mark, Work::Record { entry: Entry::Memo }).into()
        }
        (Stands::Due, _) => call(stage, false, situation),
        (Stands::Nudged, _) if !notes.is_empty() => call(stage, false, situation),
        (Stands::Listening, Some(draft)) if is_unpolished() && !draft.findings.is_empty() => {
            call(Stage::Draft, true, situation)
        }
        (_, Some(draft)) => Next::Rest(approval(&draft, situation)),
        (_, None) => {
            let lack = if construct.finalized { "wrote no draft" } else { "has no more questions" };
            let id = &situation.snapshot.id;
            let hint = format!("the constructor {lack}; tell it more, or run `superloop note {id} finalize`");
            Next::Rest(Rest::new(State::Waiting(Waiting::Question), hint).until(Until::Edited))
        }
    }
}

fn call(stage: Stage, polishing: bool, situation: &Situation<'_>) -> Next {
    let mut assignment = situation.assignment(ROLE);
    assignment.outputs.push(DRAFT.into());
    let mark = Mark {
        phase: Some(stage.to_string()),
        memo: json!(Calling { polishing, draft: written(situation) }),
        ..Mark::at(stage, 0)
    };
    Job::new(ROLE, mark, Work::Agent(assignment)).into()
}

fn approval(draft: &Draft, situation: &Situation<'_>) -> Rest {
    let (id, path) = (&situation.snapshot.id, situation.snapshot.path(DRAFT));
    let findings = match draft.findings.len() {
        0 => String::new(),
        found => format!(" ({})", count(found, "lint finding")),
    };
    let hint = format!(
        "read or edit {path}{findings}; `superloop approve {id}` saves it as spec `{}`, and `superloop note {id} \"...\"` asks for changes",
        draft.id
    );
    Rest::new(State::Waiting(Waiting::Approval), hint).until(Until::Edited).at(Stage::Approval)
}
