//! Rounds of follow-up: gathering feedback, handing it to the loop, and replying once the work is pushed.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::Watch;
use crate::engine::briefing::REPORT;
use crate::engine::handover::proposal::{self, Pushed};
use crate::engine::snapshot::Marker;
use crate::format::digest::Digest;
use crate::format::github::{Checks, Round};
use crate::format::state::{State, Waiting};
use crate::format::text::{self, code_span, some_of};
use crate::github::api::{Address, Pull};
use crate::github::feedback::{self, Check, Remark};
use crate::github::outgoing;
use crate::github::thread::{Kind, Thread};

/// How long a failed check waits for those that still run, so that one round has all the failures.
const PATIENCE: SignedDuration = SignedDuration::from_mins(30);

/// The feedback that the latest poll found and no round has, and since when it has been the same.
#[derive(Default)]
pub struct Gathering {
    keys: Vec<String>,
    since: Timestamp,
}

impl Watch<'_, '_> {
    /// Begins a round once a poll has brought no more feedback than the one before it.
    pub(super) fn gather(
        &mut self,
        at: &Address,
        pull: &Pull,
        checks: &[Check],
        is_stale: bool,
    ) -> Result<()> {
        let (snapshot, now, head) = (&self.view.snapshot, self.world.now(), &pull.head.sha);
        if snapshot.settings.git.follow_up == 0 || self.folder.holds(Marker::FollowUp.name()) {
            return Ok(());
        }
        let remarks = self.remarks(at)?;
        // Keyed by the head, so that a failure which a round did not mend is not sent again.
        let check_key = |check: &Check| format!("check-{}-{}", head.short(), check.name);
        let conflict_key = format!("conflict-{}-{}", head.short(), pull.base.sha.short());
        let is_new = |key: &String| !is_stale && !self.link.handled.contains(key);
        let failed: Vec<_> =
            checks.iter().filter(|check| check.has_failed && is_new(&check_key(check))).collect();
        let has_conflict = pull.mergeable == Some(false) && is_new(&conflict_key);
        let keys = remarks.iter().map(Remark::key).chain(failed.iter().map(|check| check_key(check)));
        let keys: Vec<_> = keys.chain(has_conflict.then_some(conflict_key)).collect();
        if keys != self.gathering.keys || keys.is_empty() {
            *self.gathering = Gathering { keys, since: now };
            return Ok(());
        }
        let is_pending = checks.iter().any(|check| check.state == Checks::Pending);
        if is_pending
            && remarks.is_empty()
            && !has_conflict
            && now.duration_since(self.gathering.since) < PATIENCE
        {
            return Ok(());
        }

        // The round begins by merging these, as they were last fetched.
        let route = self.route()?;
        self.client.repository.fetch(&route.head)?;
        self.client.repository.fetch(&route.base)?;
        let round = Round {
            name: format!("round-{:.12}", Digest::of_value(&keys).to_string()),
            note: feedback::note(&failed, &remarks, at, self.client),
            has_conflict,
            is_sent: false,
            head: head.clone(),
            after_turn: snapshot.loop_state.taken,
            comments: remarks.iter().map(Remark::addressee).collect(),
        };
        self.link.rounds.push(round);
        self.link.handled.extend(keys);
        self.save()?;
        self.send_rounds()
    }

    fn remarks(&mut self, at: &Address) -> Result<Vec<Remark>> {
        let lists = [
            (Kind::Comment, at.issue("/comments")),
            (Kind::Review, at.pull("/reviews")),
            (Kind::Line, at.pull("/comments")),
        ];
        let mut remarks = Vec::new();
        for (kind, path) in lists {
            for comment in Thread::read(&path, self.client)?.comments {
                let remark = Remark { kind, comment };
                if remark.asks_something() && self.is_heard(kind, &remark.comment, at)? {
                    remarks.push(remark);
                }
            }
        }
        Ok(remarks)
    }

    /// Writes the note and the marker of a round that has been saved.
    pub(super) fn send_rounds(&mut self) -> Result<()> {
        let snapshot = &self.view.snapshot;
        for round in self.link.rounds.iter().filter(|round| !round.is_sent) {
            if snapshot.loop_state.proposal.last_round != round.name {
                round.note.iter().try_for_each(|note| self.leave_note(&round.name, note))?;
                self.folder.set_marker(
                    Marker::FollowUp,
                    &proposal::follow_up_marker(&round.name, round.has_conflict),
                )?;
            }
        }
        self.link.rounds.iter_mut().for_each(|round| round.is_sent = true);
        self.save()
    }

    /// Tells reviewers that their feedback waits for a person, once for each round and reason.
    pub(super) fn report_stop(&mut self, at: &Address) -> Result<()> {
        let state = &self.view.status.state;
        // A question is posted as itself.
        let has_stopped = state.needs_person() && *state != State::Waiting(Waiting::Question);
        let Some(round) = self.link.rounds.last().filter(|_| has_stopped) else { return Ok(()) };
        let words = format!("Nothing has been pushed for the latest feedback. {}", self.standing());
        let name = format!("stop-{:.12}", Digest::of_value(&(&round.name, &words)).to_string());
        let path = at.issue("/comments");
        let thread = Thread::read(&path, self.client)?;
        self.post(Kind::Comment, &thread, &path, &name, &words).map(drop)
    }

    /// Replies to the comments of the rounds whose work has been pushed.
    pub(super) fn reply(&mut self, at: &Address, pushed: &Pushed) -> Result<()> {
        let is_done =
            |round: &&Round| pushed.turn > round.after_turn && !self.view.snapshot.has_unread_notes();
        for round in self.link.rounds.iter().filter(is_done).cloned().collect::<Vec<_>>() {
            let (reports, change) =
                (self.reports_since(round.after_turn)?, self.change_since(&round, pushed));
            for comment in &round.comments {
                let said = reports.iter().rev().find_map(|report| feedback::reply_in(report, &comment.key));
                let said = said.map(|said| text::inert(&said) + "\n\n").unwrap_or_default();
                let words = outgoing::harmless(&format!("{said}{change}"), self.world);
                let (kind, list, path, words) = match comment.thread {
                    Some(first) => (
                        Kind::Line,
                        at.pull("/comments"),
                        at.pull(&format!("/comments/{first}/replies")),
                        words,
                    ),
                    None => (
                        Kind::Comment,
                        at.issue("/comments"),
                        at.issue("/comments"),
                        format!("On {}:\n\n{words}", comment.url),
                    ),
                };
                let thread = Thread::read(&list, self.client)?;
                // A comment that has been deleted takes no reply.
                if comment.thread.is_none_or(|first| thread.comments.iter().any(|it| it.id == first)) {
                    self.post(kind, &thread, &path, &format!("reply-{}", comment.key), &words)?;
                }
            }
            self.link.rounds.retain(|other| other.name != round.name);
        }
        self.save()
    }

    fn reports_since(&self, turn: u32) -> Result<Vec<String>> {
        let turns =
            self.folder.turns()?.into_iter().filter(|it| it.request.number > turn && it.delivery().is_some());
        Ok(turns.filter_map(|it| self.folder.handed_in(&it.request.folder(), REPORT)).collect())
    }

    /// What git shows, whatever the agent says.
    fn change_since(&self, round: &Round, pushed: &Pushed) -> String {
        let git = &self.world.git;
        let changes =
            git.tree_of(&round.head).and_then(|from| git.changes(&from, &git.tree_of(&pushed.commit)?));
        let paths: Result<Vec<_>> =
            changes.map(|changes| changes.iter().map(|it| code_span(&it.path)).collect());
        match paths {
            Ok(paths) if paths.is_empty() => "Superloop changed no file.".into(),
            Ok(paths) => {
                format!("Superloop pushed {}, which changes {}.", pushed.commit.short(), some_of(paths, 5))
            }
            Err(_) => format!("Superloop pushed {}.", pushed.commit.short()),
        }
    }
}
