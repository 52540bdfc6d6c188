//! GitHub as a source of files. The poller writes specs, notes and markers as a person would, and posts what the
//! loops' files say.

mod api;
mod client;
pub mod description;
mod feedback;
pub mod intake;
pub mod outgoing;
mod poller;
pub mod proposing;
mod thread;
mod watch;

pub use self::client::{Client, Failure, REPOSITORY, escape};
pub use self::poller::Poller;
use crate::engine::DecisionContext;

/// Whether the loop's pull request is opened through the API, and watched.
pub fn is_on(ctx: &DecisionContext<'_>) -> bool {
    ctx.requirements.settings.git.follow_up > 0 || ctx.outside.machine.github.is_some()
}
