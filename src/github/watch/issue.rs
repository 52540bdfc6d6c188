//! A loop's issue: pausing while it is withdrawn, and the comment that shows the loop's state.

use anyhow::Result;
use serde_json::json;

use super::Watch;
use crate::engine::snapshot::Marker;
use crate::format::digest::Digest;
use crate::format::github::{PullState, StatusComment};
use crate::format::state::{Queued, State, Waiting};
use crate::github::api::{self, Comment, Event};
use crate::github::thread::{self, Kind, Thread};

/// How the reason for our pause begins.
const WITHDRAWN: &str = "its issue ";

impl Watch<'_, '_> {
    /// What has happened to the issue, if it no longer asks for work.
    pub(super) fn read_withdrawal(&mut self) -> Result<Option<&'static str>> {
        let (Some(linked), Some(at)) = (&self.link.issue, self.issue_address()) else { return Ok(None) };
        let issue = match self.client.get::<api::Issue>(&at.issue("")) {
            Err(crate::github::Failure::Refused { status: 410, .. }) => return Ok(Some("was deleted")),
            issue => issue?,
        };
        let label = linked.label.as_deref();
        if !issue.is_open() {
            return Ok(Some("was closed"));
        }
        if label.is_some_and(|label| !issue.has_label(label)) {
            return Ok(Some("has lost its label"));
        }
        if !linked.is_withdrawn {
            return Ok(None);
        }
        let events: Vec<Event> = self.client.list(&at.issue("/events"), None)?;
        let restores =
            |event: &&Event| event.event == "reopened" || label.is_some_and(|label| event.sets(label));
        let actor = events.iter().rfind(restores).and_then(|event| event.actor.as_ref());
        Ok((!self.client.can_write(&at, actor)?).then_some("was put back by someone without write access"))
    }

    /// Pauses once, so that a person can resume the loop all the same.
    pub(super) fn obey(&mut self, withdrawal: Option<&str>) -> Result<()> {
        let Some(was_withdrawn) = self.link.issue.as_ref().map(|linked| linked.is_withdrawn) else {
            return Ok(());
        };
        let snapshot = &self.view.snapshot;
        let is_finished = snapshot.loop_state.completion.is_some() && !self.has_open_pull_request();
        let is_merged = is_finished && self.pull_request().is_some_and(|it| it.state == PullState::Merged);
        let is_our_pause =
            snapshot.markers.get(&Marker::Pause).is_some_and(|it| it.text.starts_with(WITHDRAWN));
        match withdrawal {
            Some(what) if !was_withdrawn && !is_finished => self.pause(&format!("{WITHDRAWN}{what}"))?,
            _ if is_our_pause && (withdrawal.is_none() || is_merged) => {
                self.folder.remove_marker(Marker::Pause)?
            }
            _ => {}
        }
        self.link.issue.iter_mut().for_each(|linked| linked.is_withdrawn = withdrawal.is_some());
        Ok(())
    }

    pub(super) fn show_status(&mut self) -> Result<()> {
        let (Some(linked), Some(at)) = (&self.link.issue, self.issue_address()) else { return Ok(()) };
        let words = self.status_words();
        let (text, path) = (Digest::of(&words), at.issue("/comments"));
        let id = match &linked.status_comment {
            Some(posted) if posted.text == text => return Ok(()),
            Some(posted) => Some(posted.id),
            None => Thread::read(&path, self.client)?.own(thread::STATUS, self.client)?,
        };
        let body = json!({ "body": thread::tagged(thread::STATUS, &words) });
        let sent = match id {
            Some(id) => {
                self.client.send::<Comment>("PATCH", &at.path(format_args!("issues/comments/{id}")), &body)
            }
            None => self.client.send("POST", &path, &body),
        };
        let posted = match sent {
            // Somebody has deleted it. The next look posts another.
            Err(failure) if id.is_some() && failure.is_not_found() => None,
            sent => Some(StatusComment { id: sent?.id, text }),
        };
        self.link.handled.extend(posted.iter().map(|posted| Kind::Comment.key(posted.id)));
        self.link.issue.iter_mut().for_each(|linked| linked.status_comment.clone_from(&posted));
        Ok(())
    }

    fn status_words(&self) -> String {
        let plan = &self.view.snapshot.plan;
        let (done, open) = (plan.done_count(), plan.open_tasks().count());
        let tasks = (done + open > 0).then(|| format!("Tasks done: {done} of {}", done + open));
        let pull_request = self.pull_request().map(|it| format!("Pull request: {it}"));
        [self.standing()].into_iter().chain(tasks).chain(pull_request).collect::<Vec<_>>().join("\n\n")
    }

    /// Only words of our own: a hint may hold paths, and whatever an agent or a test printed.
    pub(super) fn standing(&self) -> String {
        let (snapshot, state) = (&self.view.snapshot, &self.view.status.state);
        let why = format!("`superloop why {}` says more.", snapshot.id);
        let standing = match state {
            State::Queued(Queued::Draft) => {
                format!("holds this as a draft. Read its spec, then run `superloop start {}`.", snapshot.id)
            }
            State::Queued(_) => "has queued this.".into(),
            State::Running => "is working on this.".into(),
            State::Waiting(Waiting::Question) => "has a question, in a comment below.".into(),
            State::Waiting(reason) if state.is_active() => format!("goes on after a wait ({reason})."),
            State::Waiting(reason) => format!("waits for a person ({reason}). {why}"),
            State::Paused => format!("has paused. {why}"),
            State::Invalid(_) => format!("cannot read one of this loop's files. {why}"),
            State::Stopped(reason) => format!("has stopped ({reason}). {why}"),
            State::Complete { no_changes: true, .. } => "has finished, and changed nothing.".into(),
            State::Complete { unverified: true, .. } => {
                "has finished, with no tests to check the work.".into()
            }
            State::Complete { .. } => "has finished.".into(),
        };
        format!("Superloop {standing}")
    }
}
