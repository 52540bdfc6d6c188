//! `git.history: squash`: the turn that makes one commit of a loop's iterations.

use serde::{Deserialize, Serialize};

pub use super::message::FILE;
use super::message::{self, Message, Trailers};
use crate::engine::DecisionContext;
use crate::format::job::{Job, Work, role};
use crate::format::settings::BranchHistory;
use crate::format::tree::Oid;
use crate::format::turn::{Product, Turn};

const SUBJECT_CHARS: usize = 72;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The latest usable message that came with a verdict, and the role that wrote it.
    proposed: Option<(Message, String)>,
    /// The branch's head after the last squash.
    squashed: Option<Oid>,
    /// A sync has ended since the loop completed or was squashed.
    is_synced: bool,
}

impl Progress {
    pub fn absorb(&mut self, turn: &Turn) {
        match &turn.outcome.product {
            Product::Agent(delivery) if delivery.verdict.is_some() && delivery.outputs.contains_key(FILE) => {
                let proposed = Message::of(turn).ok().map(|message| (message, turn.job().role.clone()));
                self.proposed = proposed.or(self.proposed.take());
            }
            Product::Joined { .. } => self.is_synced = true,
            Product::Squashed { commit, .. } => {
                (self.squashed, self.is_synced) = (Some(commit.clone()), false)
            }
            Product::Commit { .. } => self.is_synced = false,
            Product::Landed { .. } => *self = Self::default(),
            _ => {}
        }
    }
}

/// In place, the commits are on a person's branch, and are never rewritten.
pub fn is_on(ctx: &DecisionContext<'_>) -> bool {
    ctx.requirements.settings.git.history == BranchHistory::Squash
        && ctx.flow().can_squash()
        && !ctx.snapshot.is_in_place()
}

/// None if there is nothing to squash.
pub fn job(ctx: &DecisionContext<'_>) -> Option<Job> {
    let (snapshot, loop_state) = (ctx.snapshot, &ctx.snapshot.loop_state);
    let (progress, head) = (&loop_state.commit_progress.squash, &snapshot.git_state.as_ref()?.head.commit);
    if !is_on(ctx) || progress.squashed.as_ref() == Some(head) {
        return None;
    }
    Some(ctx.chore("squash", Work::Squash { message: message(loop_state.iteration, ctx) }))
}

/// The message of the one commit.
pub(super) fn message(iteration: u32, ctx: &DecisionContext<'_>) -> String {
    let template = Message::new(ctx.title().to_owned(), String::new());
    let (message, author) =
        match (super::hooks::offered(ctx), &ctx.snapshot.loop_state.commit_progress.squash.proposed) {
            (Some(message), _) => (message, role::IMPLEMENTER),
            (_, Some((message, role))) => (message, role.as_str()),
            _ => (&template, message::TEMPLATE),
        };
    message.render(
        Some(longest_subject(ctx)),
        &Trailers { id: &ctx.snapshot.id, iteration, strategy: "squash", author },
    )
}

/// For a complete loop, whose sync has added a merge commit.
pub fn after_sync(ctx: &DecisionContext<'_>) -> Option<Job> {
    let snapshot = ctx.snapshot;
    job(ctx).filter(|_| snapshot.loop_state.commit_progress.squash.is_synced && snapshot.workspace_open)
}

pub fn longest_subject(ctx: &DecisionContext<'_>) -> usize {
    ctx.requirements
        .settings
        .git
        .commit_message
        .as_ref()
        .map_or(SUBJECT_CHARS, |terms| terms.max_subject_length)
}
