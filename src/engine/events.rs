//! What the log says about turns and states.

use super::Status;
use super::snapshot::Snapshot;
use crate::format::event::Event;
use crate::format::import::IMPORTED;
use crate::format::job::{Entry, Refusal, Work};
use crate::format::state::{Queued, State, Waiting, name_of};
use crate::format::text::some_of;
use crate::format::turn::Reset;
use crate::format::turn::{Ending, Product, Request, Turn, Violation};

/// `snapshot` is from before the turn was recorded.
pub fn started(request: &Request, snapshot: &Snapshot) -> Vec<Event> {
    let (job, loop_state) = (&request.job, &snapshot.loop_state);
    let mut events = Vec::new();
    let live =
        snapshot.live.iter().rev().map(|live| &live.request.job.mark).find(|mark| mark.stage.is_some());
    if let Some(stage) = job.mark.stage {
        let (from, iteration) = live.map_or((loop_state.stage, loop_state.iteration), |mark| {
            (mark.stage.unwrap_or(stage), mark.iteration)
        });
        if loop_state.workflow.is_none() && live.is_none() {
            let branch = request.git_state.as_ref().and_then(|git_state| git_state.workspace.branch());
            let place = branch.map(|branch| format!(" on {branch}")).unwrap_or_default();
            events.push(Event::new("loop_start").saying(format!("{} begins{place}", request.workflow)));
        }
        if job.mark.iteration > iteration {
            events.push(Event::new("iteration_start").saying(format!("iteration {}", job.mark.iteration)));
        }
        if from != stage {
            events.push(Event::new("transition").with("from", from).with("to", stage));
        }
    }
    events.extend(job.refusal.iter().map(refused));
    let turn = request.folder();
    match &job.work {
        Work::Agent(assignment) => {
            let event = Event::new("role_start")
                .role(&job.role)
                .with("turn", turn)
                .with("runner", &assignment.cast.runner);
            events.push(event.with("model", &assignment.cast.model).saying(format!(
                "{} started on {}",
                job.seat(),
                assignment.cast.runner
            )));
        }
        Work::Gate { gate, .. } => {
            events.push(Event::new(format!("{}_start", gate.name())).with("turn", turn))
        }
        Work::Setup { .. } => {
            events.push(Event::new("setup_start").with("turn", turn).saying("setting the worktree up"))
        }
        _ => {}
    }
    events.extend(request.notes.iter().map(|note| {
        Event::new("note_delivered").role(&job.role).with("note", &note.name).saying(format!(
            "note {} goes to the {}",
            note.name,
            job.seat()
        ))
    }));
    events
}

pub fn ended(turn: &Turn) -> Vec<Event> {
    let Turn { request, outcome } = turn;
    let (job, seat) = (&request.job, request.job.seat());
    let status = match outcome.ending {
        Ending::Done | Ending::Asked { .. } => "ok",
        Ending::TimedOut | Ending::Silent => "timeout",
        Ending::Stopped | Ending::Lost => "interrupted",
        Ending::Failed(_) | Ending::Unstartable { .. } | Ending::Unreadable { .. } => "failed",
    };
    let ending = format!("{seat} {}", outcome.ending.describe());
    let mut events = Vec::new();
    if let Some(violation) = &outcome.violation {
        let event = Event::new("scope_violation")
            .role(&job.role)
            .with("paths", &violation.paths)
            .with("undone", violation.undone);
        let event = event.with("ref", &violation.saved_as).with("restore", &violation.restore);
        let how = if violation.undone {
            format!("; to bring it back: {}", violation.restore)
        } else {
            String::new()
        };
        events.push(event.saying(format!("{seat} {}{how}", describe_violation(violation))));
    }
    let said = |name: &str, message: String| Event::new(name).saying(message);
    events.extend(outcome.warnings.iter().map(|warning| {
        said(warning.event(), format!("{seat}: {warning}"))
            .status("warning")
            .with_all(serde_json::json!(warning))
    }));
    match (&job.work, &outcome.product) {
        (_, Product::Agent(delivery)) => {
            events.extend(
                delivery
                    .dropped
                    .iter()
                    .map(|what| said("output_dropped", format!("{seat}: {what}")).role(&job.role)),
            );
            if status == "timeout" {
                events.push(Event::new("role_timeout").role(&job.role));
            }
            let word = delivery.verdict.as_ref().map(|given| name_of(&given.verdict));
            let message = word.as_ref().map_or(ending, |word| format!("{seat} says {word}"));
            let event = said("role_end", message)
                .role(&job.role)
                .status(status)
                .with("duration_ms", outcome.awake_ms);
            events.push(event.with("usage", delivery.usage).with("verdict", word));
        }
        (Work::Gate { gate, .. }, Product::Gate(report)) => {
            let event = said(&format!("{}_end", gate.name()), format!("{}: {}", gate.name(), report.summary));
            events.push(event.status(if report.ok { "ok" } else { "failed" }).with("ok", report.ok));
        }
        (Work::Setup { .. }, _) => events.push(said("setup_end", ending).status(status)),
        (_, Product::Synced { conflicts, .. }) if !conflicts.is_empty() => {
            events.push(
                said("merge_conflict", format!("the base conflicts in {}", some_of(conflicts, 5)))
                    .with("paths", conflicts),
            );
        }
        (_, Product::Landed { commit }) => {
            events.push(said("merged", format!("merged as {}", commit.short())).with("commit", commit))
        }
        (_, Product::Joined { commit }) => {
            events.push(said("synced", "the branch is up to date".into()).with("commit", commit))
        }
        (_, Product::Squashed { commit, saved_as }) => {
            let words = format!("squashed as {}; the iterations are kept under {saved_as}", commit.short());
            events.push(said("squashed", words).with("commit", commit).with("ref", saved_as))
        }
        (_, Product::Reset(Reset { iteration, follows, saved_as, .. })) => {
            let (name, what) = match follows {
                Some(_) => ("loop_rewound", format!("rewound to iteration {iteration}")),
                None => ("loop_restarted", "restarted from today's base".into()),
            };
            let words = format!("{what}; the branch as it was is kept under {saved_as}");
            events.push(said(name, words).with("to", iteration).with("ref", saved_as))
        }
        (_, Product::Postponed { reason }) => events.push(said("push_postponed", reason.clone())),
        (_, Product::Proposed { url }) => {
            events.push(said("pull_request", format!("pull request: {url}")).with("url", url))
        }
        (_, Product::Swept { paths, saved_as }) => {
            let words =
                format!("removed what gates had left, and kept it under {saved_as}: {}", some_of(paths, 5));
            events.push(said("worktree_swept", words).with("paths", paths).with("ref", saved_as))
        }
        (_, Product::Saved { saved_as }) => events.push(
            said("work_saved", format!("uncommitted files are kept under {saved_as}")).with("ref", saved_as),
        ),
        (Work::Record { entry }, _) => events.extend(entered(entry, turn)),
        _ if outcome.ending != Ending::Done => events.push(said("turn_interrupted", ending).status(status)),
        _ => {}
    }
    events.into_iter().map(|event| event.with("turn", request.folder())).collect()
}

fn entered(entry: &Entry, turn: &Turn) -> Option<Event> {
    let (name, message) = match entry {
        Entry::Verdict { verdict, .. } => {
            ("person_verdict", format!("a person says {}", name_of(&verdict.verdict)))
        }
        Entry::Accept { terms } => ("held_accepted", format!("accepted: {}", some_of(terms, 5))),
        Entry::Answer => ("question_answered", format!("{} has its answer", turn.job().seat())),
        Entry::Start => ("draft_started", "the draft was started".into()),
        Entry::Release { .. } => ("loop_released", "going on, after a change by hand".into()),
        Entry::Edit => {
            let paths = turn.outcome.changes.iter().map(|change| &change.path);
            let what = if turn.outcome.changes.is_empty() { "HEAD".into() } else { some_of(paths, 5) };
            ("hand_edit", format!("workspace changed by hand: {what}"))
        }
        Entry::Merge => ("merge_requested", "a merge was asked for".into()),
        Entry::AbortMerge => ("merge_aborted", "the merge was called off".into()),
        Entry::Complete(completion) => {
            return Some(
                Event::new("loop_complete")
                    .with("unverified", completion.unverified)
                    .with("no_changes", completion.no_changes),
            );
        }
        Entry::Import(run) => {
            (IMPORTED, format!("taken over from an earlier Superloop, in iteration {}", run.iteration))
        }
        Entry::Reopen => ("loop_reopened", "reopened by an open task".into()),
        Entry::Sync => ("sync_requested", "a sync with the base was asked for".into()),
        Entry::Propose { .. } => ("pull_request_requested", "a pull request was asked for".into()),
        Entry::FollowUp { .. } => ("follow_up", "following up on the pull request".into()),
        Entry::Memo | Entry::Decline { .. } => return None,
    };
    Some(Event::new(name).saying(message))
}

/// The event for a status that the loop has just entered, if that is worth logging.
pub fn became_idle(status: &Status) -> Option<Event> {
    let name = match &status.state {
        State::Running | State::Queued(Queued::Slot | Queued::Typing) => return None,
        State::Stopped(_) => "loop_stop",
        State::Waiting(Waiting::Approval) => "approval_requested",
        State::Waiting(Waiting::UsageLimit) => "usage_limit_blocked",
        _ => "state_changed",
    };
    let event = Event::new(name).status(status.state.name()).with("reason", status.state.reason());
    Some(event.saying(format!("{}: {}", status.state, status.hint)))
}

pub fn refused(Refusal { reason, hint }: &Refusal) -> Event {
    Event::new("transition_rejected")
        .with("reason", reason)
        .with("hint", hint)
        .saying(format!("refused: {reason}; {hint}"))
}

pub fn describe_violation(violation: &Violation) -> String {
    let files = (!violation.paths.is_empty()).then(|| format!("changed {}", some_of(&violation.paths, 8)));
    let head = violation.moved_head.then(|| "committed or switched branch".to_owned());
    let what: Vec<_> = files.into_iter().chain(head).collect();
    let fate = if violation.undone { "undone" } else { "left as it is, since it could be a person's work" };
    format!("{}, which is out of its scope or protected (scope violation, {fate})", what.join(" and "))
}
