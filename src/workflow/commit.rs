//! The turn that closes an iteration or a step.

use super::{Condition, Situation};
use crate::format::job::{Job, Mark, Work};
use crate::format::settings::CommitStrategy;
use crate::format::state::name_of;
use crate::format::text;

/// `what` names the piece of work, and `conditions` say how it stands.
pub fn job(
    what: &str,
    conditions: &[Condition],
    tests_pass: bool,
    mark: Mark,
    situation: &Situation<'_>,
) -> Job {
    let snapshot = situation.snapshot;
    // A worktree's branch is where the work is kept. The checkout's is the person's, and is moved only if they say so.
    let strategy = match &snapshot.ground {
        Some(ground) if ground.workspace.is_own() => CommitStrategy::PerIteration,
        _ => situation.bar.settings.git.commit_strategy.unwrap_or(CommitStrategy::Never),
    };
    let wanted =
        strategy == CommitStrategy::PerIteration || (strategy == CommitStrategy::OnTestPass && tests_pass);
    let message = wanted.then(|| {
        let title = snapshot.spec.content.title.as_ref().map(|title| format!(": {}", text::shorten(&text::one_line(title), 50)));
        let body: String = conditions.iter().map(|it| format!("{}: {}\n", it.name, text::one_line(&it.detail))).collect();
        format!(
            "[superloop] {id} {what}{}\n\n{body}\nSuperloop-Loop: {id}\nSuperloop-Iteration: {}\nSuperloop-Commit-Strategy: {}\n",
            title.unwrap_or_default(),
            mark.iteration,
            name_of(&strategy),
            id = snapshot.id,
        )
    });
    Job::new("commit", mark, Work::Commit { message })
}
