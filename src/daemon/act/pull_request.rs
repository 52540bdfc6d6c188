//! Pushes a loop's branch for its pull request, and merges what the remote has into that branch.

use anyhow::{Context, Result, bail};

use super::Executor;
use crate::engine::handover::Source;
use crate::format::problem::Problem;
use crate::format::text::count;
use crate::format::tree::{LOOP_TRAILER, Oid};
use crate::format::turn::{GitState, Outcome, Product, RemoteMerge, Request};
use crate::format::warning::Warning;
use crate::git::{Draft, NoAnswer, Repository, Route, Unreachable};
use crate::github::{self, Client, Failure, description, outgoing, proposing};
use crate::render::receipt;

impl Executor<'_> {
    /// `body` is the description of a loop that has no receipt.
    pub(super) fn propose(
        &self,
        title: &str,
        body: &str,
        git_state: &GitState,
        outcome: &mut Outcome,
    ) -> Result<Product> {
        match self.push_and_open(title, body, git_state, outcome) {
            Err(error) if error.is::<NoAnswer>() => Err(error),
            Err(error) => {
                let may_pass =
                    error.is::<Unreachable>() || error.downcast_ref().is_some_and(Failure::may_pass);
                let reason = Problem::explain(&error);
                Ok(if may_pass { Product::Postponed { reason } } else { Product::Blocked { reason } })
            }
            product => product,
        }
    }

    fn push_and_open(
        &self,
        title: &str,
        body: &str,
        git_state: &GitState,
        outcome: &mut Outcome,
    ) -> Result<Product> {
        let (snapshot, git, proposal) = (self.snapshot(), &self.world.git, &self.loop_state().proposal);
        let (repository, route) = self.route(git_state)?;
        let (lock, tip) = (repository.lock("propose")?, git.tip(&self.branch(git_state)?)?);
        let mut client = Client::new(&repository).holding(repository.lock("pulls")?);
        let uses_api = github::is_on(self.ctx);
        let open = if uses_api { proposing::find(&mut client, &route)? } else { None };
        if uses_api && open.is_none() && proposal.is_in_round {
            bail!(
                "its pull request was merged or closed meanwhile: `superloop pr {}` opens another",
                snapshot.id
            );
        }
        let has_remote_base = repository.fetch(&route.base)?.is_some();
        if proposal.pushed.is_none() {
            self.refuse_dropped_commits(git_state)?;
        } else if self.has_new_commits(&repository, &route, &tip)? {
            return Ok(Product::Behind);
        }

        let base = git.resolve(snapshot.base())?.filter(|_| has_remote_base);
        let carried = base.map_or(Ok(0), |base| repository.unpushed_commits(&tip, &base))?;
        if carried > 0 && (uses_api || proposal.was_asked_for) && !proposal.may_carry {
            bail!(
                "the pull request would publish {} of {base} that {} lacks: push {base} first, or let it with \
                 `superloop pr {} --carry`",
                count(carried, "commit"),
                route.base.remote,
                snapshot.id,
                base = snapshot.base(),
            );
        }
        let warning =
            (carried > 0).then(|| Warning::Carried { base: snapshot.base().to_owned(), commits: carried });
        if let Some(warning) = &warning {
            tracing::warn!(loop_id = snapshot.id, "{warning}");
        }

        let is_plain = !uses_api && !proposal.was_asked_for && snapshot.issue().is_none();
        let (title, body) = match (is_plain, receipt::is_due(self.ctx)) {
            (true, false) => (title.to_owned(), description::plain(body, self.world)),
            _ => (outgoing::harmless(title, self.world), description::of(self.world, self.ctx, &tip, None)?),
        };
        let body = warning.iter().map(|warning| format!("Note: {warning}.\n\n")).collect::<String>() + &body;
        repository.push(&route.head, &lock)?;
        let draft = proposing::Draft { route: &route, title, body };
        let url =
            if uses_api { draft.by_api(&mut client, open)? } else { draft.by_command(&repository, &lock)? };
        outcome.warnings.extend(warning);
        Ok(Product::Proposed { url })
    }

    /// Whether people have pushed to the branch. Commits that a person took off the local branch do not count.
    fn has_new_commits(&self, repository: &Repository, route: &Route, tip: &Oid) -> Result<bool> {
        let Some(theirs) = repository.fetch(&route.head)? else { return Ok(false) };
        let (git, proposal) = (&self.world.git, &self.loop_state().proposal);
        if proposal.pushed.as_ref().is_some_and(|pushed| pushed.commit == theirs) {
            return Ok(false);
        }
        if let Some(pushed) = proposal.pushed.as_ref().filter(|_| !proposal.may_carry)
            && git.is_ancestor(&theirs, &pushed.commit)?
        {
            bail!(
                "somebody took commits off {0} with a force-push, and a push would bring them back: `superloop pr {1} \
                 --carry` does so all the same, or take them out in `superloop shell {1}`",
                route.head.tracking(),
                self.snapshot().id
            );
        }
        Ok(!git.is_ancestor(&theirs, tip)?)
    }

    /// A sync with a remote's branch. It is a plain merge, so that no push needs force.
    pub(super) fn pull(&self, git_state: &mut GitState) -> Result<Product> {
        let (git, branch) = (&self.world.git, self.branch(git_state)?);
        let (repository, route) = self.route(git_state)?;
        let wanted = self.loop_state().handover.source();
        let source = if wanted == Source::RemoteBase { &route.base } else { &route.head };
        // Without the network, what was fetched last will do.
        let onto = match repository.fetch(source).or_else(|_| repository.fetched(source))? {
            _ if wanted == Source::Own => branch.head.clone(),
            Some(onto) if !git.is_ancestor(&onto, &branch.head)? => onto,
            _ => return Ok(Product::Joined { commit: branch.head }),
        };
        let ours = git.commit(&Draft::undated(
            &git_state.code,
            std::slice::from_ref(&branch.head),
            "To be merged\n",
        ))?;
        let merged = git.merge(&ours, &onto)?;
        // A person may have merged a newer base into the branch. What came with that is not the loop's change.
        let origin = match repository.fetched(&route.base)? {
            Some(base) => {
                let both = git.commit(&Draft::undated(&merged.tree, &[ours, onto.clone()], "Merged\n"))?;
                git.fork(&branch, &both, &route.base.tracking(), &base)?.origin
            }
            None => git_state.origin.clone(),
        };
        let name =
            if wanted == Source::Own { "the commits made by hand".to_owned() } else { source.tracking() };
        let conflicts = self.take_merged(merged, &git.tree_of(&onto)?, &name, git_state)?;
        Ok(Product::Synced { base: Some(onto), conflicts, remote: Some(RemoteMerge { name, origin }) })
    }

    pub(super) fn join_remote(
        &self,
        request: &Request,
        remote: &RemoteMerge,
        onto: &Oid,
        git_state: &mut GitState,
        outcome: &mut Outcome,
    ) -> Result<Product> {
        let (git, branch) = (&self.world.git, self.branch(git_state)?);
        let commit = if git.is_ancestor(&branch.head, onto)? && git.tree_of(onto)? == git_state.code {
            onto.clone()
        } else {
            let message =
                format!("Merge {} into {}\n\n{LOOP_TRAILER}: {}\n", remote.name, branch.name, branch.id);
            let parents = [branch.head, onto.clone()];
            self.signed_commit(
                outcome,
                &Draft { tree: &git_state.code, parents: &parents, message: &message, at: request.at },
            )?
        };
        self.advance(&commit, git_state.code.clone(), git_state)?;
        git_state.origin = remote.origin.clone();
        Ok(Product::Joined { commit })
    }

    /// GitHub acts on commit messages too, and an issue's author may have suggested this one.
    pub(super) fn publishable(&self, message: &str) -> String {
        match self.snapshot().issue() {
            Some(issue) => outgoing::quiet(message, Some(issue.number)),
            None => message.to_owned(),
        }
    }

    fn route(&self, git_state: &GitState) -> Result<(Repository, Route)> {
        let repository = Repository::discover(&self.world.store.root)?;
        let branch = git_state.workspace.branch().context("the loop has no branch")?;
        let route = repository.route(branch, self.snapshot().base())?;
        Ok((repository, route))
    }
}
