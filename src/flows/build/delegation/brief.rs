//! What children are told, and what their parent is told of them.

use serde_json::json;

use super::next::width;
use super::run::{Place, Run};
use super::{CHILD, Delegation, Memo, Step, files};
use crate::engine::DecisionContext;
use crate::engine::briefing::{Briefing, Source};
use crate::format::job::Job;

impl Delegation {
    /// `usual` is what the workflow would tell `job` if nothing were delegated.
    pub fn brief(&self, job: &Job, usual: Briefing, ctx: &DecisionContext<'_>) -> Briefing {
        let iteration = job.mark.iteration;
        let Some(Memo { parent, terms, step }) = Memo::of(job) else {
            return match self.run_of(&job.role, iteration).filter(|run| !run.waves.is_empty()) {
                Some(run) => with_reports(run, usual),
                None => usual,
            };
        };
        // Notes are only shown here. They stay in the inbox for the parent's own turn.
        let notes: Vec<_> = ctx.snapshot.notes().map(|note| &note.text).collect();
        let usual = usual.fact("parent", &parent).fact("terms", terms).fact("waiting_notes", notes);
        let usual = usual.fact("width", width(&terms));
        match (step, self.run_of(&parent, iteration)) {
            (Step::Child(place), Some(run)) => {
                let (child, beside) =
                    (run.child(place), |other: Place| other.wave == place.wave && other != place);
                with_reports(run, usual.recast(CHILD))
                    .fact("task", child.map(|child| &child.task))
                    .fact("last_attempt", child.and_then(|child| child.latest.as_ref()))
                    .fact("others", tasks(run, beside))
            }
            (Step::Adapt { wave, running, .. }, Some(run)) => {
                let queued = |place: Place| !running.contains(&place);
                with_reports(run, usual.recast("delegation_decision"))
                    .fact("running", tasks(run, |place| running.contains(&place)))
                    .fact("queued", tasks(run, |place| place.wave == wave && queued(place)))
                    .fact("later", tasks(run, |place| place.wave > wave))
            }
            _ => usual.recast("delegation_request"),
        }
    }
}

fn with_reports(run: &Run, mut briefing: Briefing) -> Briefing {
    for (name, attempt) in run.children().filter_map(|(_, it)| Some((&it.name, it.latest.as_ref()?))) {
        briefing = briefing.paper(format!("children/{name}.md"), Source::report_of(&attempt.turn));
    }
    briefing.fact("delegated", files::account(run))
}

fn tasks(run: &Run, chosen: impl Fn(Place) -> bool) -> Vec<serde_json::Value> {
    let children = run.pending().filter(|(place, _)| chosen(*place));
    children.map(|(_, child)| json!({ "name": child.name, "prompt": child.task.prompt })).collect()
}
