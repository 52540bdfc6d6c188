//! One look at what GitHub has about one loop. Each step can be repeated, so a crash loses and doubles nothing.

mod issue;
mod pull_request;
mod questions;
mod rounds;

use anyhow::Result;

pub use self::rounds::Gathering;
use super::Client;
use super::api::{Address, Comment};
use super::thread::{self, Kind, Thread};
use crate::engine::snapshot::Marker;
use crate::format::github::{Link, PullRequest, PullState};
use crate::query::inspect::LoopView;
use crate::store::Folder;
use crate::world::World;

pub struct Watch<'a, 'c> {
    world: &'a World,
    client: &'a mut Client<'c>,
    view: &'a LoopView,
    folder: Folder<'a>,
    link: Link,
    saved: Link,
    gathering: &'a mut Gathering,
}

impl<'a, 'c> Watch<'a, 'c> {
    pub fn new(
        world: &'a World,
        client: &'a mut Client<'c>,
        view: &'a LoopView,
        gathering: &'a mut Gathering,
    ) -> Self {
        let (folder, link) = (world.store.folder(&view.snapshot.id), view.snapshot.link.clone());
        Self { world, client, view, folder, saved: link.clone(), link, gathering }
    }

    /// Returns what went wrong. A step that fails does not keep the others from running.
    pub fn look(&mut self) -> Vec<anyhow::Error> {
        // The issue is read first. If a merge has closed it, the pull request then shows as merged.
        let withdrawal = self.read_withdrawal();
        let steps = [
            self.watch_pull_request().and_then(|()| self.obey(withdrawal?)),
            self.relay_question(),
            self.show_status(),
            self.save(),
        ];
        steps.into_iter().filter_map(Result::err).collect()
    }

    /// Whether only a change in the loop's own files could call for another look.
    pub fn is_over(&self) -> bool {
        let Some(issue) = &self.link.issue else { return !self.has_open_pull_request() };
        let has_ended = issue.is_withdrawn || self.pull_request().is_some();
        self.view.status.state.is_complete() && has_ended && !self.has_open_pull_request()
    }

    fn pull_request(&self) -> Option<PullRequest> {
        self.view.snapshot.loop_state.proposal.pull_request(&self.link)
    }

    /// One that is watched.
    fn has_open_pull_request(&self) -> bool {
        let is_watched = self.link.issue.is_some() || super::is_on(&self.view.decision_context());
        is_watched && self.pull_request().is_some_and(|it| it.state == PullState::Open)
    }

    fn issue_address(&self) -> Option<Address> {
        Address::of(&self.link.issue.as_ref()?.issue.url)
    }

    /// Whether the comment is new, and by a person with write access. Any other is never looked at again.
    fn is_heard(&mut self, kind: Kind, comment: &Comment, at: &Address) -> Result<bool> {
        let key = kind.key(comment.id);
        if self.link.handled.contains(&key) || thread::is_tagged(comment) {
            return Ok(false);
        }
        let is_heard = self.client.can_write(at, comment.user.as_ref())?;
        if !is_heard {
            self.link.handled.insert(key);
        }
        Ok(is_heard)
    }

    /// Posts unless `thread` has it. It counts as handled, so it is no feedback even if its tag is edited away.
    fn post(&mut self, kind: Kind, thread: &Thread, path: &str, name: &str, words: &str) -> Result<u64> {
        let id = thread.post_once(path, name, words, self.client)?;
        self.link.handled.insert(kind.key(id));
        Ok(id)
    }

    /// Writing it again under the same name leaves one note.
    fn leave_note(&self, name: &str, words: &str) -> Result<()> {
        self.folder.write_note(&format!("github-{name}"), words).map(drop)
    }

    /// A person's own pause stays as it is.
    fn pause(&self, reason: &str) -> Result<()> {
        if self.view.snapshot.markers.contains_key(&Marker::Pause) {
            return Ok(());
        }
        self.folder.set_marker(Marker::Pause, &format!("{reason}\n"))
    }

    fn save(&mut self) -> Result<()> {
        // The loop may have been renamed or removed meanwhile.
        if self.link != self.saved && self.folder.exists() {
            self.folder.save_link(&self.link)?;
            self.saved = self.link.clone();
        }
        Ok(())
    }
}
