//! The turns that close an iteration or a step: the pre-commit command, the message, and the commit.
//!
//! A workflow asks for [`job`] until it sees a [`Work::Commit`]. The turns before that are not passed to it.

mod hooks;
mod message;
pub mod squash;

use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::hooks::{message_for_hooks, outputs_for_hooks};
use self::message::{Message, Trailers};
use super::briefing::{Briefing, Source};
use super::{Condition, DecisionContext, Publication, admit, side_call};
use crate::format::event::Event;
use crate::format::job::{Assignment, Job, Mark, Work, role};
use crate::format::settings::BranchHistory;
use crate::format::settings::{CommitMessage, CommitStrategy};
use crate::format::state::name_of;
use crate::format::text;
use crate::format::turn::{Ending, Product, Turn};

const MESSAGE_PHASE: &str = "commit_message";
pub const FEEDBACK_FILE: &str = "lint-feedback.txt";

/// Which of the steps before the next commit are done.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CommitProgress {
    checked: bool,
    /// Once the author has been asked: its message, or why there is none.
    authored: Option<Result<Message, String>>,
    /// From the latest pre-commit command, if it failed or printed anything.
    pub feedback: Option<Feedback>,
    squash: squash::Progress,
    /// The latest message that the implementer wrote for the commit-msg hook.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    offered: Option<Message>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    exit_code: Option<i32>,
    outcome: String,
    output: String,
}

impl Feedback {
    fn of(turn: &Turn) -> Self {
        let run = if let Product::Ran(run) = &turn.outcome.product { Some(run) } else { None };
        let exit_code = if turn.outcome.ending == Ending::Done { run.map(|run| run.code) } else { None };
        let outcome = match exit_code {
            Some(0) => "passed".to_owned(),
            Some(code) => format!("failed with exit {code}"),
            None => turn.outcome.ending.describe(),
        };
        let output = run.map(|run| text::printable(run.tail.trim_end())).unwrap_or_default();
        Self { exit_code, outcome, output }
    }

    fn is_ok(&self) -> bool {
        self.exit_code == Some(0)
    }
}

impl CommitProgress {
    /// How the latest pre-commit command ended, unless it passed.
    pub fn failure(&self) -> Option<&str> {
        self.feedback.as_ref().filter(|feedback| !feedback.is_ok()).map(|feedback| feedback.outcome.as_str())
    }

    pub fn absorb(&mut self, turn: &Turn) {
        self.squash.absorb(turn);
        match &turn.job().work {
            Work::PreCommit { .. } => {
                self.checked = true;
                self.feedback = Some(Feedback::of(turn)).filter(|it| !it.is_ok() || !it.output.is_empty());
            }
            Work::Commit { .. } => (self.checked, self.authored) = (false, None),
            _ if writes_message(turn.job()) => self.authored = Some(Message::of(turn)),
            _ if turn.job().role == role::IMPLEMENTER => {
                self.offered = Message::of(turn).ok().or(self.offered.take())
            }
            _ => {}
        }
    }
}

/// Whether `job` only prepares a commit.
pub fn prepares(job: &Job) -> bool {
    matches!(job.work, Work::PreCommit { .. }) || writes_message(job)
}

fn writes_message(job: &Job) -> bool {
    job.mark.phase.as_deref() == Some(MESSAGE_PHASE) && job.mark.stage.is_none()
}

/// What a commit closes.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// Such as "iteration 3".
    pub what: &'a str,
    /// What that was about, if it is not the whole spec.
    pub topic: Option<&'a str>,
}

/// The next turn on the way to the commit. `conditions` fill the template message's body.
pub fn job(
    subject: Subject<'_>,
    conditions: &[Condition],
    tests_pass: bool,
    mark: Mark,
    ctx: &DecisionContext<'_>,
) -> Job {
    let (snapshot, git) = (ctx.snapshot, &ctx.requirements.settings.git);
    let strategy = strategy(ctx);
    let wanted =
        strategy == CommitStrategy::PerIteration || (strategy == CommitStrategy::OnTestPass && tests_pass);
    if !wanted {
        return Job::new("commit", mark, Work::Commit { message: None });
    }
    if let Some(job) = preparation(&mark, ctx) {
        return job;
    }
    let authored = git.commit_message.as_ref().zip(snapshot.loop_state.commit_progress.authored.clone());
    let (message, author) = match (hooks::offered(ctx), authored) {
        (Some(message), _) => (message.clone(), role::IMPLEMENTER),
        (_, Some((terms, Ok(message)))) => (message, terms.author_role.as_str()),
        _ => (template(subject, conditions, ctx), message::TEMPLATE),
    };
    let trailers =
        Trailers { id: &snapshot.id, iteration: mark.iteration, strategy: &name_of(&strategy), author };
    let longest = git.commit_message.as_ref().map(|terms| terms.max_subject_length);
    Job::new("commit", mark, Work::Commit { message: Some(message.render(longest, &trailers)) })
}

/// A worktree always commits, since its branch stores the work. The checkout commits only if the settings say so.
fn strategy(ctx: &DecisionContext<'_>) -> CommitStrategy {
    match &ctx.snapshot.git_state {
        Some(git_state) if git_state.workspace.is_own() => CommitStrategy::PerIteration,
        _ => ctx.requirements.settings.git.commit_strategy.unwrap_or(CommitStrategy::Never),
    }
}

fn preparation(closing: &Mark, ctx: &DecisionContext<'_>) -> Option<Job> {
    let (loop_state, git) = (&ctx.snapshot.loop_state, &ctx.requirements.settings.git);
    let git_state = ctx.snapshot.git_state.as_ref()?;
    let changed = git_state.code != git_state.committed
        && (git_state.workspace.is_own() || !loop_state.touched.is_empty());
    if !changed || ctx.is_busy() {
        return None;
    }
    let mark = Mark { iteration: closing.iteration, step: closing.step, ..Mark::default() };
    if !loop_state.commit_progress.checked
        && let Some(command) = git.pre_commit_commands.clone()
    {
        return Some(Job::new("pre_commit", mark, Work::PreCommit { command }));
    }
    if loop_state.commit_progress.authored.is_some() || squash::is_on(ctx) || hooks::offered(ctx).is_some() {
        return None;
    }
    let CommitMessage { author_role, timeout_seconds, .. } = git.commit_message.as_ref()?;
    let assignment = Assignment {
        timeout_seconds: Some(*timeout_seconds),
        outputs: vec![message::FILE.into()],
        ..ctx.assignment(author_role)
    };
    let job = side_call::job(author_role, Mark { phase: Some(MESSAGE_PHASE.into()), ..mark }, assignment);
    // Finished work does not wait for a budget, a usage limit or a login, just to get a better message.
    admit::admit(job.clone(), ctx).is_ok().then_some(job)
}

fn template(
    Subject { what, topic }: Subject<'_>,
    conditions: &[Condition],
    ctx: &DecisionContext<'_>,
) -> Message {
    let snapshot = ctx.snapshot;
    let title = topic
        .or(snapshot.spec.content.title.as_deref())
        .map(|title| format!(": {}", text::shorten(title, 50)));
    let lines: Vec<_> =
        conditions.iter().map(|it| format!("{}: {}", it.name, text::one_line(&it.detail))).collect();
    let subject = match topic {
        // This commit stays, in a history that is meant to be pushed as it is.
        Some(topic) if ctx.requirements.settings.git.history == BranchHistory::Squash => {
            text::shorten(topic, 72)
        }
        _ => format!("[superloop] {} {what}{}", snapshot.id, title.unwrap_or_default()),
    };
    Message::new(subject, lines.join("\n"))
}

/// The author's briefing, if `job` is to write the message.
pub fn brief(job: &Job, ctx: &DecisionContext<'_>) -> Option<Briefing> {
    if !writes_message(job) {
        return None;
    }
    let git_state = ctx.snapshot.git_state.as_ref()?;
    let terms = ctx.requirements.settings.git.commit_message.clone().unwrap_or_default();
    let facts = json!({ "max_subject_length": terms.max_subject_length, "only": Vec::from_iter(ctx.snapshot.loop_state.touched.keys()) });
    let (from, to) = (|| git_state.committed.clone(), || git_state.code.clone());
    let briefing = Briefing::new("commit_author", "commit_author", facts)
        .lookup("diff_stat", Source::DiffStat { from: from(), to: to() })
        .paper("changes.diff", Source::Patch { from: from(), to: to() });
    Some(briefing)
}

pub fn publications(turn: &Turn) -> Option<Publication> {
    let (path, text) = match (&turn.job().work, &turn.outcome.product) {
        (Work::PreCommit { command }, Product::Ran(_)) => {
            let Feedback { outcome, output, .. } = Feedback::of(turn);
            (FEEDBACK_FILE.to_owned(), format!("$ {command}\n{output}\n({outcome})\n"))
        }
        (Work::Commit { message: Some(message) }, Product::Commit { .. }) => {
            (format!("commit-message/iter-{}.final.txt", turn.job().mark.iteration), message.clone())
        }
        _ => return None,
    };
    Some(Publication::File { path, text })
}

/// `ctx` is from before the turn was absorbed.
pub fn events(turn: &Turn, ctx: &DecisionContext<'_>) -> Vec<Event> {
    let (outcome, strategy) = (&turn.outcome, strategy(ctx));
    let skipped = |reason| vec![Event::new("auto_commit_skipped").with("reason", reason)];
    let events = match (&turn.job().work, &outcome.product) {
        (Work::PreCommit { command }, _) if !matches!(outcome.ending, Ending::Stopped | Ending::Lost) => {
            let feedback = Feedback::of(turn);
            let event = Event::new("pre_commit_executed")
                .status(if feedback.is_ok() { "ok" } else { "failed" })
                .saying(format!("the pre-commit command {}", feedback.outcome));
            vec![event.with("command", command).with("exit_code", feedback.exit_code)]
        }
        (Work::Commit { message: Some(message) }, Product::Commit { commit }) => {
            let author = message::author_of(message);
            let source = if author == message::TEMPLATE { author } else { "llm" };
            let success = Event::new("auto_commit_success")
                .saying(format!("committed {}", commit.short()))
                .with("commit", commit)
                .with("sha", commit.short())
                .with("subject", message.lines().next())
                .with("strategy", strategy)
                .with("message_source", source);
            authorship(source, ctx).into_iter().chain([success]).collect()
        }
        (Work::Commit { .. }, _) if outcome.ending != Ending::Done => {
            let words = "the workspace changed under the commit; it is tried again";
            vec![Event::new("auto_commit_failed").status("failed").saying(words)]
        }
        (Work::Commit { message: Some(_) }, _) => skipped("no_changes"),
        (Work::Commit { .. }, _) if strategy == CommitStrategy::OnTestPass => skipped("tests_not_passing"),
        _ => Vec::new(),
    };
    events.into_iter().map(|event| event.with("turn", turn.request.folder())).collect()
}

/// If the settings name a message author: an event that says whether its message or the template was used.
fn authorship(source: &str, ctx: &DecisionContext<'_>) -> Option<Event> {
    let terms = ctx.requirements.settings.git.commit_message.as_ref()?;
    let fallback = |reason: &str| {
        Event::new("auto_commit_message_fallback")
            .saying(format!("the {} gave no commit message: {reason}", terms.author_role))
            .with("reason", reason)
    };
    let event = match &ctx.snapshot.loop_state.commit_progress.authored {
        Some(Ok(_)) => Event::new("auto_commit_message_generated"),
        Some(Err(reason)) => fallback(reason),
        None => fallback("a budget, a usage limit or a login kept it from being asked"),
    };
    Some(event.with("source", source).with("author_role", &terms.author_role))
}
