//! The commit message of a loop whose hooks check it. The implementer writes it, so that it can answer a refusal.

use super::message::{self, Message, Trailers};
use super::{Subject, squash};
use crate::engine::context::DecisionContext;
use crate::format::job::role;
use crate::format::settings::Settings;

pub fn outputs_for_hooks(role: &str, settings: &Settings) -> Vec<String> {
    Vec::from_iter((settings.git.hooks && role == role::IMPLEMENTER).then(|| message::FILE.to_owned()))
}

/// The implementer's message, which commits get in place of any other.
pub(super) fn offered<'a>(ctx: &'a DecisionContext<'_>) -> Option<&'a Message> {
    ctx.snapshot.loop_state.commit_progress.offered.as_ref().filter(|_| ctx.requirements.settings.git.hooks)
}

/// The text that the commit-msg hook is given: what a commit would say now. None unless `git.hooks` is on.
pub fn message_for_hooks(ctx: &DecisionContext<'_>) -> Option<String> {
    let git = &ctx.requirements.settings.git;
    if !git.hooks {
        return None;
    }
    // The iteration is fixed, or each new one would run the hooks again on the same change.
    if squash::is_on(ctx) {
        return Some(squash::message(1, ctx));
    }
    let (message, author) = match offered(ctx) {
        Some(message) => (message.clone(), role::IMPLEMENTER),
        None => (super::template(Subject { what: "iteration 1", topic: None }, &[], ctx), message::TEMPLATE),
    };
    let trailers = Trailers { id: &ctx.snapshot.id, iteration: 1, strategy: "per_iteration", author };
    Some(message.render(git.commit_message.as_ref().map(|terms| terms.max_subject_length), &trailers))
}
