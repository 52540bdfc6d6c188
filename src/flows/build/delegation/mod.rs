//! Delegation: a role hands parts of its work to child agents, which run before the role's own turn.
//!
//! One turn records the request, and another records the outcome. In between, the children run, and the parent may be
//! called to review their progress. Each turn's memo says which of these steps it is.

mod brief;
mod events;
mod files;
mod next;
mod run;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use self::run::{Phase, Place, Run};
use crate::engine::side_call::{self, Index};
use crate::format::digest::Digest;
use crate::format::job::{Entry, Job, role};
use crate::format::settings::DelegationTerms;
use crate::format::spec::seed::{self, Request};
use crate::format::turn::Turn;

const CHILD: &str = "child";
/// The name of the request file, both on the parent's desk and in the loop's folder.
const REQUEST: &str = "request.json";
/// The file on the parent's desk in which it says whether the queued children should still run.
const DECISION: &str = "decision.json";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Delegation {
    /// The latest delegation run.
    run: Option<Run>,
    /// The digest of the spec's seed request, once used, so that the same seed is not run again.
    seeded: Option<Digest>,
    index: Index,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Memo {
    parent: String,
    terms: DelegationTerms,
    #[serde(flatten)]
    step: Step,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "delegation", rename_all = "snake_case")]
enum Step {
    /// The parent writes the request.
    Ask,
    Open {
        origin: Origin,
        request: Request,
    },
    Child(Place),
    /// The parent reviews the first `heard` children that ended. It cannot cancel the children in `running`.
    Adapt {
        wave: usize,
        heard: usize,
        running: Vec<Place>,
    },
    Close,
}

/// Where a request came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Origin {
    File,
    Seed,
    RequestPass,
}

impl Memo {
    fn of(job: &Job) -> Option<Self> {
        Self::deserialize(&job.mark.memo).ok()
    }
}

impl Delegation {
    pub fn absorb(&mut self, turn: &Turn) {
        if let (Some(Entry::Release { .. }), Some(run)) = (turn.entry(), &mut self.run)
            && run.fails_role()
        {
            run.phase = Phase::Released;
        }
        let Some(Memo { parent, terms, step }) = Memo::of(turn.job()) else { return };
        let open = |origin, request| Run::new(&parent, terms, origin, request, turn);
        match (step, &mut self.run) {
            (Step::Ask, _) => {
                let (request, trouble) = match side_call::read(turn, REQUEST, seed::parse) {
                    Ok(request) => (request, None),
                    Err(reason) => (Request::default(), Some(reason)),
                };
                self.run = Some(Run { trouble, ..open(Origin::RequestPass, request) });
            }
            (Step::Open { origin, request }, _) => {
                if origin == Origin::Seed {
                    self.seeded = Some(Digest::of_value(&request));
                }
                let mut run = open(origin, request);
                if let Some(failed) = self.run_of(&parent, run.iteration) {
                    run.inherit(failed);
                }
                self.run = Some(run);
            }
            (Step::Child(place), Some(run)) => run.hear_child(place, terms, turn),
            (Step::Adapt { wave, heard, running }, Some(run)) => run.adapt(wave, heard, &running, turn),
            (Step::Close, Some(run)) => {
                run.close(terms);
                self.index.add(files::index_entry(run, turn));
            }
            (_, None) => {}
        }
    }

    /// The paths at which a request file for `iteration` may be saved.
    pub fn watched(iteration: u32) -> Vec<String> {
        [role::PLANNER, role::IMPLEMENTER].map(|parent| request_files(parent, iteration)).concat()
    }

    fn run_of(&self, parent: &str, iteration: u32) -> Option<&Run> {
        self.run.as_ref().filter(|run| run.parent == parent && run.iteration == iteration)
    }

    /// The delegation step that `turn` performs, and the run and index after absorbing the turn.
    fn after(&self, turn: &Turn) -> Option<(Step, Run, Index)> {
        let step = Memo::of(turn.job())?.step;
        let mut after = self.clone();
        after.absorb(turn);
        Some((step, after.run?, after.index))
    }
}

fn folder(parent: &str, iteration: u32) -> String {
    format!("delegation/iter-{iteration}/{parent}")
}

/// The paths of the request files, in order of precedence.
fn request_files(parent: &str, iteration: u32) -> [String; 2] {
    [format!("{}/{REQUEST}", folder(parent, iteration)), format!("delegation/requests/{parent}.json")]
}
