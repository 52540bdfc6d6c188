//! What follows completion: reopening, merging, a pull request, and freeing the worktree.

mod merging;
pub mod proposal;
pub mod sync;

use serde::{Deserialize, Serialize};

pub use self::merging::{Merging, brief, is_called_off};
use super::commit;
use super::snapshot::{Marker, Snapshot};
use super::{DecisionContext, Next, Status, Until};
use crate::format::job::{Completion, Entry, Work};
use crate::format::settings::OnComplete;
use crate::format::state::{Stage, State, Waiting};
use crate::format::suspect::Suspect;
use crate::format::term::Term;
use crate::format::text::some_of;
use crate::format::tree::{Oid, Presence};
use crate::format::turn::{Product, Turn};

/// The text of a `merge` marker that calls a merge off.
pub const ABORT: &str = "--abort";

/// What the daemon has done with the branch. Whether the base holds the work today is for git to say.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "a loop has one")]
pub enum Handover {
    #[default]
    Untouched,
    /// A merge is wanted, and the base is yet to be brought in.
    Asked {
        helped: bool,
        goal: Goal,
    },
    Merging(Merging),
    /// The hand-over failed, and the loop waits for a person.
    Failed {
        reason: String,
        was_sync: bool,
        /// What was being brought in.
        #[serde(default)]
        source: Source,
    },
    /// The merge was called off, and only a person begins another.
    Aborted,
    Merged {
        commit: Oid,
    },
    Proposed {
        url: String,
    },
}

/// What a merge is for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Goal {
    /// Moving the base.
    #[default]
    Land,
    /// Moving only the branch, after which the hand-over is as it was.
    Sync { with: Source, then: Box<Handover> },
}

/// What a sync brings into the branch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    #[default]
    Base,
    /// The base, as the remote has it.
    RemoteBase,
    /// The loop's own branch, with what people have pushed to it.
    RemoteBranch,
    /// Nothing. A person has changed the branch, and it is tested as a merge would be.
    Own,
}

impl Handover {
    pub fn absorb(&mut self, turn: &Turn) {
        let helped =
            matches!(self, Self::Asked { helped: true, .. } | Self::Merging(Merging { helped: true, .. }));
        let goal = self.goal().cloned().unwrap_or_default();
        let phase = turn.job().mark.phase.as_deref();
        match (&turn.job().work, &turn.outcome.product, &mut *self) {
            (Work::Record { entry: Entry::Sync }, ..) => *self = sync::asked(self, phase),
            (Work::Record { entry: Entry::Propose { .. } }, ..) => *self = Self::Untouched,
            (Work::Record { entry: Entry::FollowUp { has_conflict, .. } }, ..) => {
                let then = if *has_conflict {
                    sync::with(Source::RemoteBase, Self::Untouched)
                } else {
                    Self::Untouched
                };
                *self = sync::with(Source::RemoteBranch, then)
            }
            (_, Product::Behind, _) => *self = sync::with(Source::RemoteBranch, Self::Untouched),
            (_, Product::Joined { .. }, _) => {
                *self = if let Goal::Sync { then, .. } = goal { *then } else { Self::Untouched }
            }
            (Work::Record { entry: Entry::Merge }, _, Self::Merging(merging)) => merging.goal = Goal::Land,
            (Work::Record { entry: Entry::Merge }, ..) => {
                *self = Self::Asked { helped: false, goal: Goal::Land }
            }
            (Work::Record { entry: Entry::AbortMerge }, _, Self::Asked { .. }) => *self = Self::Aborted,
            (Work::Retreat { .. }, ..) if phase == Some(merging::ABORT_PHASE) => *self = Self::Aborted,
            (Work::Retreat { .. }, ..) if phase == Some(merging::VERDICT_PHASE) && goal != Goal::Land => {
                *self = Self::Asked { helped: false, goal }
            }
            (Work::Record { entry: Entry::Release { .. } }, _, Self::Failed { .. }) => {
                *self = Self::Untouched
            }
            (Work::Record { entry: Entry::Accept { terms } }, _, Self::Failed { was_sync: false, .. })
                if terms.iter().any(Term::is_finding) =>
            {
                *self = Self::Asked { helped: false, goal: Goal::Land }
            }
            (Work::Open, _, Self::Merging(_)) | (_, Product::Overtaken, _) => {
                *self = Self::Asked { helped, goal }
            }
            (_, Product::Synced { base, conflicts, remote }, _) => {
                let mut merging = Merging::new(turn, base.clone(), conflicts.clone(), helped, goal);
                merging.remote.clone_from(remote);
                *self = Self::Merging(merging);
            }
            (Work::Retreat { reason }, ..) | (_, Product::Blocked { reason }, _) => {
                *self = Self::Failed {
                    reason: reason.clone(),
                    was_sync: goal != Goal::Land,
                    source: self.source(),
                }
            }
            (_, Product::Landed { commit }, _) => *self = Self::Merged { commit: commit.clone() },
            (_, Product::Proposed { url }, _) => *self = Self::Proposed { url: url.clone() },
            (_, _, Self::Merging(merging)) => merging.absorb(turn),
            _ => {}
        }
    }

    /// What is left when a complete loop goes back to work: only a sync that has been asked for.
    pub fn reopened(&self) -> Self {
        match self.goal() {
            Some(Goal::Sync { with, then }) => sync::with(*with, then.reopened()),
            _ => Self::Untouched,
        }
    }

    /// The commit that is being merged in.
    pub fn base(&self) -> Option<&Oid> {
        if let Self::Merging(merging) = self { merging.base.as_ref() } else { None }
    }

    /// None unless a merge is under way.
    pub fn goal(&self) -> Option<&Goal> {
        match self {
            Self::Asked { goal, .. } | Self::Merging(Merging { goal, .. }) => Some(goal),
            _ => None,
        }
    }

    pub fn is_syncing(&self) -> bool {
        matches!(self.goal(), Some(Goal::Sync { .. }))
    }

    /// What the merge that is under way brings in.
    pub fn source(&self) -> Source {
        if let Some(Goal::Sync { with, .. }) = self.goal() { *with } else { Source::Base }
    }

    pub fn has_landed(&self) -> bool {
        matches!(self, Self::Merged { .. })
    }

    pub fn has_failed(&self) -> bool {
        matches!(self, Self::Failed { .. })
    }

    pub fn is_under_way(&self) -> bool {
        self.goal().is_some()
    }
}

pub fn next(ctx: &DecisionContext<'_>, completion: &Completion) -> Next {
    let (snapshot, handover) = (ctx.snapshot, &ctx.snapshot.loop_state.handover);
    let marker = snapshot.markers.get(&Marker::Merge);
    let aborts = marker.is_some_and(|marker| marker.text == ABORT);
    if let Handover::Merging(merging) = handover
        && (marker.is_none() || aborts || handover.source() != Source::Base)
    {
        return if aborts { merging::abort(ctx) } else { merging.next(ctx) }.into();
    }
    let is_merging = matches!(handover, Handover::Merging(_));
    let is_retasked = snapshot.loop_state.tasks_at_completion != ctx.basis.tasks;
    if !is_merging && is_retasked && ctx.flow().has_open_work(ctx) {
        return ctx.record(Entry::Reopen).into();
    }
    if marker.is_some() {
        return ctx.record(if aborts { Entry::AbortMerge } else { Entry::Merge }).into();
    }
    if let Some(job) =
        sync::request(ctx).or_else(|| commit::squash::after_sync(ctx)).or_else(|| proposal::request(ctx))
    {
        return job.into();
    }
    let is_proposed = matches!(handover, Handover::Proposed { .. });
    let has_worktree = snapshot.workspace_open && !snapshot.is_in_place();
    match proposal::follow_up(ctx).filter(|_| is_proposed).unwrap_or_else(|| hand_over(ctx, completion)) {
        Next::Wait(_) if has_worktree => ctx.chore("close", Work::Close).into(),
        next => next,
    }
}

fn hand_over(ctx: &DecisionContext<'_>, completion: &Completion) -> Next {
    let (snapshot, summary) = (ctx.snapshot, &completion.summary);
    let (id, base, on_complete) = (&snapshot.id, snapshot.base(), snapshot.on_complete());
    let complete = |hint: String| {
        let no_changes = completion.no_changes && matches!(snapshot.presence, None | Some(Presence::Empty));
        let state = State::Complete { unverified: completion.unverified, no_changes };
        Next::Wait(Status::new(state, hint).at(Stage::Complete))
    };
    let Some(branch) = snapshot.branch().map(|branch| branch.name) else { return complete(summary.clone()) };
    let is_held = ctx.requirements.held.iter().any(|term| matches!(term, Term::Suspect(_)));
    let sync = || ctx.chore("sync", Work::Sync).into();
    let pull_request = || snapshot.pull_request().map(|it| it.to_string()).unwrap_or_default();
    let on_branch = format!("on {branch}: `superloop diff {id}`, `superloop merge {id}`");

    match (&snapshot.loop_state.handover, &snapshot.presence, on_complete) {
        (Handover::Asked { .. }, ..) => sync(),
        (_, Some(Presence::Empty), _) => complete(format!("{summary}; {branch} has nothing to merge")),
        (_, Some(Presence::Reverted(commit)), _) => {
            complete(format!("{summary}; {}", reverted(base, commit)))
        }
        (_, Some(Presence::Partial), _) => complete(format!(
            "{summary}; {base} has part of the work, or a changed form of it; all of it is {on_branch}"
        )),
        (Handover::Untouched, Some(Presence::Absent), OnComplete::Merge)
            if snapshot.loop_state.merge_was_undone =>
        {
            complete(format!(
                "{summary}; {base} no longer holds its earlier work, and all of it is {on_branch}"
            ))
        }
        // Sync even if a person has merged already: that records the merge, so a later reset starts no new one.
        (Handover::Untouched, _, OnComplete::Merge) if !is_held => sync(),
        (Handover::Proposed { .. }, Some(Presence::Merged(_)), _) => {
            complete(format!("{summary}; merged into {base}; pull request: {}", pull_request()))
        }
        (_, Some(Presence::Merged(commit)), _) => {
            complete(format!("{summary}; merged into {base} as {}", commit.short()))
        }
        _ if is_held => Next::Wait(held(ctx, &branch)),
        (Handover::Untouched, _, OnComplete::Pr) if proposal::is_unproved(snapshot) => {
            sync::test_again(ctx).into()
        }
        (Handover::Untouched, _, OnComplete::Pr) => proposal::push(summary, ctx),
        (Handover::Failed { reason, was_sync: true, source }, ..) => sync::failed(reason, *source, ctx),
        (Handover::Failed { reason, .. }, ..) if ctx.requirements.held.iter().any(Term::is_finding) => {
            let hint = format!(
                "{reason}; the work is safe on {branch}; `superloop accept {id}` merges it all the same, and `superloop reject {id} \"why\"` sends it back"
            );
            Next::Wait(Status::new(State::Waiting(Waiting::Held), hint).at(Stage::Merge).until(Until::Edited))
        }
        (Handover::Failed { reason, .. }, ..) => {
            let again = if on_complete == OnComplete::Pr { "start" } else { "merge" };
            let hint = format!(
                "{reason}; the work is safe on {branch}; put that right, then run `superloop {again} {id}`"
            );
            Next::Wait(
                Status::new(State::Waiting(Waiting::Conflict), hint).at(Stage::Merge).until(Until::Edited),
            )
        }
        (Handover::Proposed { .. }, ..) => complete(format!("{summary}; pull request: {}", pull_request())),
        (Handover::Merged { .. }, Some(_), _) => {
            complete(format!("{summary}; {base} no longer holds the work, which is {on_branch}"))
        }
        (Handover::Merged { commit }, None, _) => complete(format!(
            "{summary}; it went to the base as {}, and git does not find that or {base} today",
            commit.short()
        )),
        _ => complete(format!("{summary}; the work is {on_branch}")),
    }
}

/// What to say of work that `commit` brought to `base`, and that later commits took out again.
pub fn reverted(base: &str, commit: &Oid) -> String {
    format!(
        "{base} got the work with {}, and later commits took it out; `git revert` those to have it again",
        commit.short()
    )
}

/// The suspect files that keep a loop from merging or pushing by itself.
pub fn held_suspects(snapshot: &Snapshot) -> Vec<Term> {
    let loop_state = &snapshot.loop_state;
    let is_due = loop_state.completion.is_some()
        && loop_state.handover == Handover::Untouched
        && snapshot.presence == Some(Presence::Absent);
    let suspects: Vec<&Suspect> = match snapshot.on_complete() {
        OnComplete::Merge if is_due => {
            snapshot.git_state.iter().flat_map(|git_state| &git_state.suspects).collect()
        }
        // A push includes every commit, whereas a merge leaves out the commits with a suspect file.
        OnComplete::Pr if is_due => loop_state.committed_suspects.iter().collect(),
        _ => Vec::new(),
    };
    let terms = suspects.into_iter().cloned().map(Term::Suspect);
    terms.filter(|term| !loop_state.has_accepted(term)).collect()
}

fn held(ctx: &DecisionContext<'_>, branch: &str) -> Status {
    let id = &ctx.snapshot.id;
    let cure = match ctx.snapshot.on_complete() {
        OnComplete::Pr => format!("or take it out of the commits of {branch} and push that yourself"),
        _ => format!("or have it taken out with `superloop reject {id} \"...\"`"),
    };
    let hint = format!(
        "{}; if that is meant, run `superloop accept {id}`, {cure}",
        some_of(&ctx.requirements.held, 5)
    );
    Status::new(State::Waiting(Waiting::Held), hint).at(Stage::Merge)
}
