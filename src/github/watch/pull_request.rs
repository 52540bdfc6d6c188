//! A loop's pull request: its state, its checks and its description.

use anyhow::{Context, Result};
use serde_json::json;

use super::Watch;
use crate::engine::handover::Handover;
use crate::engine::handover::proposal::Pushed;
use crate::engine::snapshot::Marker;
use crate::format::github::{LinkedPullRequest, PullRequest, PullState};
use crate::git::Route;
use crate::github::api::{Address, Pull};
use crate::github::{description, feedback};

impl Watch<'_, '_> {
    pub(super) fn watch_pull_request(&mut self) -> Result<()> {
        let pushed = self.view.snapshot.loop_state.proposal.pushed.as_ref();
        let Some(pushed) = pushed.filter(|_| self.has_open_pull_request()) else { return Ok(()) };
        let at = Address::of(&pushed.url)
            .with_context(|| format!("{} is no pull request of GitHub", pushed.url))?;
        let pull: Pull = self.client.get(&at.pull(""))?;
        let head = &pull.head.sha;
        // For a moment after a push, GitHub still shows the commit before it.
        let is_stale =
            *head != pushed.commit && self.world.git.is_ancestor(head, &pushed.commit).unwrap_or(false);
        let state = match (&pull.merged_at, &*pull.state) {
            (Some(_), _) => PullState::Merged,
            (_, "open") => PullState::Open,
            _ => PullState::Closed,
        };
        let checks = feedback::checks(&at, head, self.client)?;
        if state != PullState::Open {
            self.end(state)?;
        }
        let pull_request = PullRequest {
            url: pushed.url.clone(),
            state,
            checks: checks.iter().map(|check| check.state).max(),
        };
        self.link.pull_request =
            Some(LinkedPullRequest { pull_request, head: head.clone(), pushed_by: pushed.turn });
        if state != PullState::Open {
            return Ok(());
        }
        self.send_rounds()?;
        if !self.is_at_rest() {
            return self.report_stop(&at);
        }
        let posted =
            self.reply(&at, pushed).and(if is_stale { Ok(()) } else { self.describe(&at, &pull, pushed) });
        self.gather(&at, &pull, &checks, is_stale).and(posted)
    }

    /// Whether all of the loop's work has been pushed, and nothing more has been asked of it.
    fn is_at_rest(&self) -> bool {
        let snapshot = &self.view.snapshot;
        self.view.status.state.is_complete()
            && matches!(snapshot.loop_state.handover, Handover::Proposed { .. })
    }

    fn describe(&mut self, at: &Address, pull: &Pull, pushed: &Pushed) -> Result<()> {
        // A sync by hand has moved the branch, and the receipt is no longer that of the commit that was pushed.
        if self.view.snapshot.branch().is_none_or(|branch| branch.head != pushed.commit) {
            return Ok(());
        }
        let fresh =
            description::of(self.world, &self.view.decision_context(), &pushed.commit, Some(&pull.head.sha))?;
        if let Some(body) = description::updated(pull.body.as_deref().unwrap_or_default(), &fresh) {
            self.client.send::<Pull>("PATCH", &at.pull(""), &json!({ "body": body }))?;
        }
        Ok(())
    }

    /// Nobody is waiting for the rest of a round any more.
    fn end(&mut self, state: PullState) -> Result<()> {
        let loop_state = &self.view.snapshot.loop_state;
        if loop_state.proposal.is_in_round && loop_state.completion.is_none() {
            self.pause(&format!("its pull request was {state} during a round of follow-up"))?;
        }
        self.folder.remove_marker(Marker::FollowUp)?;
        self.link.rounds.clear();
        if state == PullState::Merged {
            // Only so that a `base` on the remote shows the merge sooner.
            let _ = self.route().and_then(|route| self.client.repository.fetch(&route.base));
        }
        Ok(())
    }

    pub(super) fn route(&self) -> Result<Route> {
        let branch = self.view.snapshot.branch().context("the loop has no branch")?;
        self.client.repository.route(&branch.name, self.view.snapshot.base())
    }
}
