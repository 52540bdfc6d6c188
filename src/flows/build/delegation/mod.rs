//! Handing parts of a role's turn to children, who run before it.
//!
//! A request is fixed by one turn, and its outcome by another. Between them run the children, and the
//! parent's looks at how they are doing. Each of these turns says in its memo what it is.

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
/// On the parent's desk, and in the loop's folder.
const REQUEST: &str = "request.json";
/// On the parent's desk.
const DECISION: &str = "decision.json";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Delegation {
    /// The latest.
    run: Option<Run>,
    /// The spec's seed that has been carried out.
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
    /// The parent hears of the first `heard` children to end. Those in `running` are past stopping.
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
        let iteration = turn.job().mark.iteration;
        let open = |origin, request| Run::new(iteration, &parent, terms, origin, request, turn.request.at);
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
                if let Some(failed) = self.run_of(&parent, iteration) {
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

    /// Where a request may lie for a turn of `iteration`.
    pub fn watched(iteration: u32) -> Vec<String> {
        [role::PLANNER, role::IMPLEMENTER]
            .into_iter()
            .flat_map(|parent| request_files(parent, iteration))
            .collect()
    }

    fn run_of(&self, parent: &str, iteration: u32) -> Option<&Run> {
        self.run.as_ref().filter(|run| run.parent == parent && run.iteration == iteration)
    }

    /// What `turn` is, and how things stand once it is absorbed.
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

/// Strongest first.
fn request_files(parent: &str, iteration: u32) -> [String; 2] {
    [format!("{}/{REQUEST}", folder(parent, iteration)), format!("delegation/requests/{parent}.json")]
}
