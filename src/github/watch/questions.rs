//! Posts an agent's question, and brings the answer back as a note.

use anyhow::Result;

use super::Watch;
use crate::format::digest::Digest;
use crate::format::text;
use crate::github::api::Address;
use crate::github::thread::{Kind, Thread};
use crate::github::{feedback, outgoing};

const LONGEST: usize = 8000;

impl Watch<'_, '_> {
    pub(super) fn relay_question(&mut self) -> Result<()> {
        let snapshot = &self.view.snapshot;
        let pull_request = || Address::of(&self.pull_request().filter(|_| self.has_open_pull_request())?.url);
        let Some(at) = self.issue_address().or_else(pull_request) else { return Ok(()) };
        // The question stays open while an answer waits to be read, since more of the answer may come.
        let asked: Vec<_> =
            snapshot.loop_state.retry_states.values().filter_map(|it| it.question()).collect();
        if asked.is_empty() || !snapshot.live.is_empty() {
            return Ok(());
        }
        let occasion =
            Digest::of_value(&(&snapshot.loop_state.first_turn, snapshot.loop_state.spend.turns, &asked));
        let question = text::shorten(&text::printable(&asked.join("\n\n")), LONGEST);
        let words = format!(
            "Superloop's agent asks:\n\n{}\n\nA reply by someone with write access is its answer.",
            text::fenced(&outgoing::harmless(&question, self.world))
        );
        let path = at.issue("/comments");
        let thread = Thread::read(&path, self.client)?;
        let posted = self.post(Kind::Comment, &thread, &path, &format!("question-{occasion}"), &words)?;
        for reply in thread.comments.iter().filter(|comment| comment.id > posted) {
            if self.is_heard(Kind::Comment, reply, &at)? {
                let key = Kind::Comment.key(reply.id);
                self.leave_note(
                    &key,
                    &format!("{} answers on GitHub:\n\n{}\n", reply.author(), feedback::quote(reply)),
                )?;
                self.link.handled.insert(key);
            }
        }
        self.save()
    }
}
