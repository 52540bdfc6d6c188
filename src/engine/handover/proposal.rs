//! A loop's pull request: asking for it, pushing to it, and the rounds of follow-up.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::engine::snapshot::{Marker, Snapshot};
use crate::engine::{DecisionContext, Next, Status, Until, reset};
use crate::format::github::{Link, PullRequest, PullState};
use crate::format::job::{Entry, Job, Refusal, Work};
use crate::format::state::{Stage, State, Waiting};
use crate::format::text::count;
use crate::format::tree::{Oid, Presence};
use crate::format::turn::{Product, Turn};

/// The text of a `pr` marker that lets the push publish commits of the base.
pub const CARRY: &str = "--carry";
/// The line of a `follow_up` marker that has the remote's base brought in.
pub const CONFLICT: &str = "--conflict";
/// The wait doubles from here to an hour, so that these tries span about half a day.
const FIRST_WAIT: SignedDuration = SignedDuration::from_secs(15);
const TRIES: u32 = 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// By a `pr` marker.
    pub was_asked_for: bool,
    /// The next push may publish commits of the base.
    pub may_carry: bool,
    pub pushed: Option<Pushed>,
    pub rounds: u32,
    /// The latest round has yet to be pushed.
    pub is_in_round: bool,
    /// The name of the latest round, by which a marker that is written again is known.
    pub last_round: String,
    postponed: Option<Postponed>,
    /// The committed tree that last met the gates.
    #[serde(default)]
    proved: Option<Oid>,
}

/// The latest push.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pushed {
    pub url: String,
    pub commit: Oid,
    pub turn: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Postponed {
    reason: String,
    tries: u32,
    at: Timestamp,
}

impl Proposal {
    pub fn absorb(&mut self, turn: &Turn) {
        let Turn { request, outcome } = turn;
        let ends_wait = turn.entry().is_some() || matches!(request.job.work, Work::Propose { .. });
        let tries = self.postponed.take_if(|_| ends_wait).map_or(0, |postponed| postponed.tries);
        if matches!(turn.entry(), Some(Entry::Complete(_)))
            || (request.job.work == Work::Join && matches!(outcome.product, Product::Joined { .. }))
        {
            self.proved =
                outcome.git_state.as_ref().or(request.git_state.as_ref()).map(|it| it.committed.clone());
        }
        match (turn.entry(), &outcome.product) {
            (Some(Entry::Propose { carry }), _) => {
                (self.was_asked_for, self.may_carry, self.is_in_round) = (true, *carry, false)
            }
            (Some(Entry::FollowUp { name, .. }), _) => {
                (self.rounds, self.last_round, self.is_in_round) = (self.rounds + 1, name.clone(), true);
            }
            (_, Product::Proposed { url }) => {
                let commit = outcome.git_state.as_ref().map(|it| it.head.commit.clone()).unwrap_or_default();
                self.pushed = Some(Pushed { url: url.clone(), commit, turn: request.number });
                (self.may_carry, self.is_in_round) = (false, false);
            }
            (_, Product::Postponed { reason }) => {
                self.postponed = Some(Postponed { reason: reason.clone(), tries: tries + 1, at: outcome.at });
            }
            _ => {}
        }
    }

    /// As GitHub had it, unless there has been a push since it was read.
    pub fn pull_request(&self, link: &Link) -> Option<PullRequest> {
        let pushed = self.pushed.as_ref()?;
        Some(match link.pull_request.as_ref().filter(|read| read.pushed_by == pushed.turn) {
            Some(read) => read.pull_request.clone(),
            None => PullRequest { url: pushed.url.clone(), state: PullState::Open, checks: None },
        })
    }
}

/// Whether a person has committed to the branch since the gates last passed.
pub(super) fn is_unproved(snapshot: &Snapshot) -> bool {
    let trees = snapshot.loop_state.proposal.proved.as_ref().zip(snapshot.git_state.as_ref());
    trees.is_some_and(|(proved, git_state)| *proved != git_state.committed)
}

pub fn check(snapshot: &Snapshot) -> Result<(), Refusal> {
    let id = &snapshot.id;
    let refuse = |reason: String, hint: String| Err(Refusal { reason, hint });
    match &snapshot.presence {
        _ if snapshot.loop_state.completion.is_none() => refuse(
            format!("{id} is not complete, and only a complete loop gets a pull request"),
            format!("see `superloop why {id}`"),
        ),
        _ if snapshot.branch().is_none() => {
            refuse(format!("{id} has no branch of its own"), "push its work yourself".into())
        }
        _ if matches!(snapshot.loop_state.handover, super::Handover::Proposed { .. })
            && snapshot.pull_request().is_some_and(|it| it.state == PullState::Merged) =>
        {
            refuse(
                format!("the pull request of {id} is merged already"),
                format!("`superloop clean {id}` tidies up"),
            )
        }
        Some(Presence::Empty | Presence::Merged(_) | Presence::Reverted(_)) => refuse(
            format!("{id} has no change that {} has not had", snapshot.base()),
            "there is nothing to propose".into(),
        ),
        _ => Ok(()),
    }
}

/// The job that records or declines a `pr` marker.
pub(super) fn request(ctx: &DecisionContext<'_>) -> Option<Job> {
    let marker = ctx.snapshot.markers.get(&Marker::Pr)?;
    (!ctx.snapshot.loop_state.handover.is_under_way()).then(|| match check(ctx.snapshot) {
        Ok(()) => ctx.record(Entry::Propose { carry: marker.text == CARRY }),
        Err(refusal) => reset::decline(Marker::Pr, refusal, ctx),
    })
}

/// Pushes, unless the last try failed a short while ago.
pub(super) fn push(summary: &str, ctx: &DecisionContext<'_>) -> Next {
    let (snapshot, id) = (ctx.snapshot, &ctx.snapshot.id);
    let wait = |why, until, hint: String| {
        Next::Wait(Status::new(State::Waiting(why), hint).at(Stage::Merge).until(until))
    };
    if let Some(Postponed { reason, tries, at }) = &snapshot.loop_state.proposal.postponed {
        let due = *at + (FIRST_WAIT * (1 << (tries - 1).min(8))).min(SignedDuration::from_hours(1));
        if *tries >= TRIES {
            let hint = format!("{reason}, {TRIES} times over; put that right, then run `superloop pr {id}`");
            return wait(Waiting::Conflict, Until::Edited, hint);
        }
        if ctx.now < due {
            let hint = format!("{reason}; it is tried again by itself, or at once by `superloop pr {id}`");
            return wait(Waiting::Backoff, Until::Time(due), hint);
        }
    }
    let body = format!("{summary}\n\n{}", snapshot.spec.content.body);
    ctx.chore("propose", Work::Propose { title: ctx.title().to_owned(), body }).into()
}

/// The text of a `follow_up` marker.
pub fn follow_up_marker(name: &str, has_conflict: bool) -> String {
    if has_conflict { format!("{name}\n{CONFLICT}\n") } else { format!("{name}\n") }
}

/// What the `follow_up` marker asks for, if there is one.
fn asked_round(snapshot: &Snapshot) -> Option<(&str, bool)> {
    let lines = || snapshot.markers.get(&Marker::FollowUp).map(|marker| marker.text.lines().map(str::trim));
    Some((lines()?.find(|line| *line != CONFLICT).unwrap_or_default(), lines()?.any(|line| line == CONFLICT)))
}

/// A marker that has nothing left to do.
pub fn spent_marker(ctx: &DecisionContext<'_>) -> Option<Marker> {
    let loop_state = &ctx.snapshot.loop_state;
    if loop_state.completion.is_none() && ctx.has(Marker::Pr) {
        return Some(Marker::Pr);
    }
    let (name, has_conflict) = asked_round(ctx.snapshot)?;
    let is_repeated = !name.is_empty() && name == loop_state.proposal.last_round;
    // A loop that is at work reads the note anyway. A conflict waits until it is complete.
    let is_at_work = loop_state.completion.is_none() && !has_conflict;
    (is_repeated || is_at_work || loop_state.proposal.pushed.is_none() || ctx.snapshot.is_merged())
        .then_some(Marker::FollowUp)
}

/// Begins the round that the marker asks for, if the loop has one left.
pub(super) fn follow_up(ctx: &DecisionContext<'_>) -> Option<Next> {
    let (snapshot, id) = (ctx.snapshot, &ctx.snapshot.id);
    let (name, has_conflict) = asked_round(snapshot)?;
    let rounds = snapshot.loop_state.proposal.rounds;
    if rounds < ctx.requirements.settings.git.follow_up {
        let reopens = !has_conflict || snapshot.has_unread_notes();
        return Some(ctx.record(Entry::FollowUp { name: name.to_owned(), has_conflict, reopens }).into());
    }
    let hint = format!(
        "its pull request needs more work after {} of follow-up: {}; raise `git.follow_up`, or delete {} to \
         leave it to people",
        count(rounds as usize, "round"),
        snapshot.pull_request()?,
        snapshot.path(Marker::FollowUp.name()),
    );
    let once_more = format!("; `superloop reject {id} \"...\"` buys one round");
    let hint = if has_conflict { hint } else { hint + &once_more };
    Some(Next::Wait(Status::new(State::Waiting(Waiting::Escalation), hint).at(Stage::Merge)))
}
