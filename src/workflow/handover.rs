//! What follows completion: reopening, merging, a pull request, and freeing the worktree.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::briefing::Briefing;
use super::snapshot::Marker;
use super::{Next, Rest, Situation, Until, gates, held};
use crate::format::job::{Assignment, Completion, Entry, Job, Mark, Site, Work, role};
use crate::format::settings::{OnComplete, Workflow};
use crate::format::state::{Stage, State, Waiting};
use crate::format::text::some_of;
use crate::format::tree::Oid;
use crate::format::turn::{Ground, Product, Turn};
use crate::format::verdict::Word;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Handover {
    #[default]
    Untouched,
    /// A merge is wanted, and the base is yet to be brought in.
    Asked {
        helped: bool,
    },
    Merging(Merging),
    /// It waits for a person.
    Failed {
        reason: String,
    },
    Merged {
        commit: Oid,
    },
    Proposed {
        url: String,
    },
}

/// The worktree's files hold the base. The branch moves only once the gates have passed on them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Merging {
    /// The commit that was brought in; none if the branch already held it.
    pub base: Option<Oid>,
    pub conflicts: Vec<String>,
    /// Whether the conflicts are known to stand in the files.
    unresolved: bool,
    /// The implementer has had its one turn.
    helped: bool,
}

impl Handover {
    pub fn absorb(&mut self, turn: &Turn) {
        let helped =
            matches!(self, Self::Asked { helped: true } | Self::Merging(Merging { helped: true, .. }));
        match (&turn.job().work, &turn.outcome.product, &mut *self) {
            (Work::Record { entry: Entry::Merge }, _, Self::Merging(_)) => {}
            (Work::Record { entry: Entry::Merge }, ..) => *self = Self::Asked { helped: false },
            (Work::Record { entry: Entry::Release { .. } }, _, Self::Failed { .. }) => {
                *self = Self::Untouched
            }
            (Work::Agent(_), _, Self::Merging(merging)) => {
                (merging.helped, merging.unresolved) = (true, false)
            }
            (_, Product::Unresolved { paths }, Self::Merging(merging)) => {
                (merging.conflicts, merging.unresolved) = (paths.clone(), true)
            }
            (Work::Open, _, Self::Merging(_)) | (_, Product::Overtaken, _) => *self = Self::Asked { helped },
            (_, Product::Synced { base, conflicts }, _) => {
                let unresolved = !conflicts.is_empty();
                *self = Self::Merging(Merging {
                    base: base.clone(),
                    conflicts: conflicts.clone(),
                    unresolved,
                    helped,
                });
            }
            (Work::Retreat { reason }, ..) | (_, Product::Blocked { reason }, _) => {
                *self = Self::Failed { reason: reason.clone() }
            }
            (_, Product::Landed { commit }, _) => *self = Self::Merged { commit: commit.clone() },
            (_, Product::Proposed { url }, _) => *self = Self::Proposed { url: url.clone() },
            _ => {}
        }
    }

    pub fn is_under_way(&self) -> bool {
        matches!(self, Self::Asked { .. } | Self::Merging(_))
    }
}

pub fn next(situation: &Situation<'_>, completion: &Completion) -> Next {
    let (snapshot, handover) = (situation.snapshot, &situation.snapshot.memory.handover);
    let chore = |name: &str, work: Work| Next::from(situation.chore(name, work));
    let merging = matches!(handover, Handover::Merging(_));
    if situation.flow().has_open_work(situation)
        && !merging
        && snapshot.memory.tasks_at_completion != situation.basis.tasks
    {
        return situation.record(Entry::Reopen).into();
    }
    let complete = |hint: String| {
        Rest::new(State::Complete { unverified: completion.unverified, no_changes: false }, hint)
            .at(Stage::Complete)
    };
    let summary = &completion.summary;
    let on_branch = snapshot.ground.as_ref().and_then(|ground| Some((ground, ground.workspace.branch()?)));
    if situation.has(Marker::Merge) {
        return situation.record(Entry::Merge).into();
    }
    let rest = match (on_branch, handover, situation.bar.settings.git.on_complete) {
        (None, ..) => complete(summary.clone()),
        (_, Handover::Asked { .. }, _) | (_, Handover::Untouched, OnComplete::Merge) => {
            return chore("sync", Work::Sync);
        }
        (Some((ground, _)), Handover::Merging(merging), _) => {
            return merge(situation, ground, merging).into();
        }
        (_, Handover::Untouched, OnComplete::Pr) => {
            let body = format!("{summary}\n\n{}", snapshot.spec.content.body);
            return chore("propose", Work::Propose { title: situation.title().to_owned(), body });
        }
        (Some((_, branch)), Handover::Untouched, OnComplete::Branch) => complete(format!(
            "{summary}; the work is on {branch}: `superloop diff {0}`, `superloop merge {0}`",
            snapshot.id
        )),
        (Some((_, branch)), Handover::Failed { reason }, on_complete) => {
            let again = if on_complete == OnComplete::Pr { "start" } else { "merge" };
            let hint = format!(
                "{reason}; the work is safe on {branch}; put that right, then run `superloop {again} {}`",
                snapshot.id
            );
            Rest::new(State::Waiting(Waiting::Conflict), hint).at(Stage::Merge).until(Until::Edited)
        }
        (Some((ground, _)), Handover::Merged { commit }, _) => {
            complete(format!("{summary}; merged into {} as {}", ground.base, commit.short()))
        }
        (_, Handover::Proposed { url }, _) => complete(format!("{summary}; pull request: {url}")),
    };
    if snapshot.workspace_open && snapshot.ground.as_ref().is_some_and(|ground| ground.workspace.is_own()) {
        return chore("close", Work::Close);
    }
    Next::Rest(rest)
}

/// A `CONTINUE` in the middle of a merge is recorded once the base has been taken out of the files again.
pub fn is_called_off(situation: &Situation<'_>) -> bool {
    let snapshot = situation.snapshot;
    matches!(snapshot.memory.handover, Handover::Merging(_))
        && held::unrecorded(snapshot).any(|file| file.verdict.verdict == Word::Continue)
}

fn merge(situation: &Situation<'_>, ground: &Ground, merging: &Merging) -> Job {
    if is_called_off(situation) {
        return situation.chore("retreat", Work::Retreat { reason: "a person asked for more work".into() });
    }
    let mark =
        Mark { iteration: situation.snapshot.memory.iteration, phase: Some(PHASE.into()), ..Mark::default() };
    let required: Vec<_> = required_gates(situation).collect();
    let trouble = if merging.unresolved {
        Some(format!("merging {} conflicts in {}", ground.base, some_of(&merging.conflicts, 5)))
    } else if let Some(job) = required.iter().find_map(|hurdle| hurdle.due(mark.clone(), situation)) {
        return job;
    } else {
        let red = required.iter().find(|hurdle| hurdle.is_red(situation));
        red.map(|hurdle| format!("with {} merged in, {}", ground.base, hurdle.condition(situation).detail))
    };
    match trouble {
        None => situation.chore("land", Work::Land),
        Some(reason) if merging.helped => situation.chore("retreat", Work::Retreat { reason }),
        Some(_) => {
            let assignment = Assignment { site: Site::Writing, ..situation.assignment(role::IMPLEMENTER) };
            Job::new(role::IMPLEMENTER, mark, Work::Agent(assignment))
        }
    }
}

const PHASE: &str = "merge";

fn required_gates(situation: &Situation<'_>) -> impl Iterator<Item = gates::Hurdle> {
    let all = match situation.snapshot.workflow() {
        Workflow::Build => gates::all(situation),
        _ => gates::tests(situation).into_iter().collect(),
    };
    all.into_iter().filter(|hurdle| hurdle.required)
}

/// The briefing of the implementer's one turn at a conflict, if a merge is under way.
pub fn brief(situation: &Situation<'_>) -> Option<Briefing> {
    let Handover::Merging(merging) = &situation.snapshot.memory.handover else { return None };
    let facts = json!({ "base": situation.snapshot.ground.as_ref()?.base, "conflicts": merging.conflicts });
    Some(Briefing::new("merger", "merger", facts).with_gates(situation))
}
