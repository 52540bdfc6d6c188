//! Finalizes a turn that has ended: works out its outcome, journals it, applies it, and seals the turn.
//!
//! Nothing before the journal destroys anything, and everything after it can be repeated.

use anyhow::{Context, Result};

use super::Executor;
use super::launch::{APART, works_apart};
use crate::compat::{self, tally};
use crate::engine::snapshot::{Live, TurnStatus};
use crate::engine::{commit, events, held};
use crate::format::VERSION;
use crate::format::job::{Entry, Gate, Work};
use crate::format::launch::{End, Exit, Failure, FailureKind};
use crate::format::plan::PlanFiles;
use crate::format::problem::Problem;
use crate::format::text;
use crate::format::tree::{Change, Oid};
use crate::format::turn::{Ending, GateReport, GitState, Outcome, Product, Request, Turn};
use crate::format::usage_report;
use crate::gates::{self, Run};
use crate::git::{Calls, Survey, TRIES_BESIDE_GC};

impl Executor<'_> {
    /// Returns the plan files as the turn has left them.
    pub fn finalize(&mut self, live: &Live) -> Result<PlanFiles> {
        let (request, name) = (&*live.request, live.request.folder());
        let _span = tracing::info_span!("turn", name).entered();
        self.folder.file_notes(request)?;
        let (outcome, survey) = match self.folder.journal(&name)? {
            Some(outcome) => (outcome, None),
            None => {
                let exit = if let TurnStatus::Ended(exit) = &live.status { exit.as_deref() } else { None };
                let (outcome, survey) = self.assess_beside_gc(request, exit)?;
                Calls::check()?;
                self.folder.write_journal(&name, &outcome)?;
                (outcome, survey)
            }
        };
        let turn = Turn { request: request.clone(), outcome };
        // A HEAD that has moved may be a person's commit, which the next job has to find.
        let moved_head = survey
            .iter()
            .zip(&turn.outcome.git_state)
            .any(|(survey, git_state)| survey.head != git_state.head);
        let surveyed = survey.is_some() && !moved_head;
        self.restore_workspace(&turn, survey)?;
        if turn.delivery().is_some() {
            self.folder.supply_report(&name)?;
        }
        let plan = self.publish(&turn)?;
        self.folder.seal(&name)?;

        let events = [events::ended(&turn), commit::events(&turn, self.ctx), self.ctx.flow().events(&turn)];
        self.log.add(request.job.mark.iteration, tally::with_old_events(events.concat(), &turn, self.ctx));
        self.history.absorb(&turn);
        if surveyed {
            self.workspace_cache.surveyed_at = Some(self.world.now());
        } else if moved_head || turn.outcome.ending == Ending::Stopped {
            self.workspace_cache.surveyed_at = None;
        }
        if let Err(error) = self.clear_desks() {
            tracing::warn!(loop_id = self.folder.id, "{error:#}");
        }
        Ok(plan)
    }

    /// Removes the desks of all this loop's turns that are not live, including any left by a crash.
    fn clear_desks(&self) -> Result<()> {
        let (store, git_state) = (&self.world.store, &self.snapshot().git_state);
        let is_spent = |turn: &str| {
            turn.rsplitn(3, '-').nth(2) == Some(self.folder.id)
                && self.history.live.iter().all(|live| live.id != turn)
        };
        let apart = self.world.host.worktrees_dir.join(APART);
        for listed in store.disk.list(&apart)?.iter().filter(|listed| is_spent(&listed.name)) {
            store.disk.remove(&apart.join(&listed.name))?;
        }
        git_state.iter().try_for_each(|git_state| store.clear_desks(&git_state.workspace.path, is_spent))
    }

    /// Assesses the turn, retrying if `git gc --prune=now` may have deleted objects before they were pinned.
    fn assess_beside_gc(&self, request: &Request, exit: Option<&Exit>) -> Result<(Outcome, Option<Survey>)> {
        let edit = matches!(request.job.work, Work::Record { entry: Entry::Edit });
        let mut tries = 1;
        loop {
            match self.assess(request, exit, edit || tries > 1) {
                Err(error) if tries < TRIES_BESIDE_GC && self.world.git.may_be_due_to_gc(&error) => {
                    tries += 1
                }
                assessed => return assessed,
            }
        }
    }

    /// If git has lost the recorded trees, falls back to the code or the last commit, so the files count as new work.
    pub(super) fn without_lost_trees(&self) -> Result<Option<GitState>> {
        let (git, Some(git_state)) = (&self.world.git, &self.snapshot().git_state) else { return Ok(None) };
        if self.snapshot().workspace_open {
            // Surveying writes the objects again for whatever the files still contain.
            self.pin([&git.survey(&git_state.workspace)?.tree])?;
        }
        let code = if git.is_whole(&git_state.code)? { &git_state.code } else { &git_state.committed };
        if *code == git_state.code && git.is_whole(&git_state.tree)? {
            return Ok(None);
        }
        Ok(Some(GitState { tree: code.clone(), code: code.clone(), ..git_state.clone() }))
    }

    /// The changes between two trees of an earlier turn. Empty if git has lost either, which no retry would mend.
    pub(super) fn changes_since(&self, before: &Oid, after: &Oid) -> Result<Vec<Change>> {
        let git = &self.world.git;
        match git.changes(before, after) {
            Err(_) if !git.is_whole(before)? || !git.is_whole(after)? => Ok(Vec::new()),
            changes => changes,
        }
    }

    fn run_gate(&self, gate: Gate, commands: &[String], exit: Option<&Exit>) -> Result<GateReport> {
        let row = gates::row(gate);
        match row.run {
            Run::Commands(report) => {
                Ok(report(&self.ctx.gate_inputs(), commands, exit.context("the gate has no command")?))
            }
            Run::Check(check) => {
                if row.reads_loop_folder(&self.ctx.requirements) {
                    // Written afresh from the turns, so that a stale derived file is not what is judged.
                    compat::write_results(self.world, self.ctx)?;
                }
                self.world.with_access(|access| check(&self.ctx.gate_inputs(), access))
            }
        }
    }

    fn assess(
        &self,
        request: &Request,
        exit: Option<&Exit>,
        again: bool,
    ) -> Result<(Outcome, Option<Survey>)> {
        let (ctx, snapshot) = (self.ctx, self.snapshot());
        let at = exit.map_or(ctx.now, |exit| exit.at);
        let mut outcome = Outcome {
            version: VERSION,
            order: snapshot.loop_state.taken + 1,
            at,
            day: ctx.outside.day(at),
            awake_ms: exit.map_or(0, |exit| exit.awake_ms),
            ending: exit.map_or(Ending::Done, |exit| ending_of(request, exit)),
            // A planner may have published its plan while the base was being tested.
            basis: if matches!(request.job.work, Work::Gate { gate: Gate::Baseline, .. }) {
                ctx.basis.clone()
            } else {
                request.basis.clone()
            },
            git_state: None,
            tree_after: None,
            changes: Vec::new(),
            violation: None,
            // With invalid files there is nothing to compare, so the changes that were held stay held.
            held: if snapshot.is_valid() {
                ctx.requirements.held.clone()
            } else {
                snapshot.loop_state.held.clone()
            },
            held_in_config: if snapshot.is_valid() {
                held::in_config(snapshot)
            } else {
                snapshot.loop_state.held_in_config.clone()
            },
            warnings: Vec::new(),
            product: Product::Nothing,
        };
        let in_workspace = exit.is_some() && !works_apart(request) && snapshot.workspace_open;
        let replaces_files = request.job.work.rewrites_files() || request.job.work == Work::Close;
        let looks = in_workspace || replaces_files || request.job.work == Work::Record { entry: Entry::Edit };
        let mended = if again { self.without_lost_trees()? } else { None };
        if mended.is_some() && exit.is_none() {
            return Ok((Outcome { ending: Ending::Stopped, git_state: mended, ..outcome }, None));
        }
        let survey = if looks && snapshot.workspace_open {
            let survey = self.world.git.survey(&self.git_state()?.workspace)?;
            self.pin([&survey.tree])?;
            Some(survey)
        } else {
            None
        };
        // A person has changed the worktree since this turn was recorded. Stop, so that the edit is recorded first.
        if replaces_files
            && let Some(survey) = &survey
            && survey.tree != self.git_state()?.tree
        {
            return Ok((Outcome { ending: Ending::Stopped, ..outcome }, None));
        }
        if in_workspace && let Some(survey) = survey.as_ref() {
            self.enforce_scope(request, mended.as_ref().unwrap_or(self.git_state()?), survey, &mut outcome)?;
        } else if exit.is_some() && !works_apart(request) {
            // The worktree was deleted while the turn ran, so the turn's work is lost.
            outcome.ending = Ending::Lost;
        }
        outcome.product = match (&request.job.work, exit, &survey) {
            (Work::Agent(assignment), Some(exit), _) => {
                Product::Agent(self.receive(request, assignment, exit, &mut outcome)?)
            }
            (Work::Gate { gate, commands, .. }, ..)
                if !matches!(outcome.ending, Ending::Stopped | Ending::Lost) =>
            {
                Product::Gate(self.run_gate(*gate, commands, exit)?)
            }
            (Work::PreCommit { .. }, Some(exit), _) => {
                exit.runs.first().cloned().map_or(Product::Nothing, Product::Ran)
            }
            (Work::Measure(wanted), ..) => Product::Measured { files: self.measure(wanted)? },
            (Work::UsageCheck { .. }, Some(exit), _) => {
                let answer = exit
                    .runs
                    .first()
                    .filter(|run| run.code == 0)
                    .and_then(|run| usage_report::utilisation(&run.tail));
                answer.map_or(Product::Nothing, Product::Utilisation)
            }
            (Work::Record { entry: Entry::Edit }, _, Some(survey)) => {
                if survey.head != self.git_state()?.head && !self.is_commit(&survey.head.commit)? {
                    let hint = "commit, or go back to your branch with `git switch`";
                    return Err(Problem::error(
                        &self.git_state()?.workspace.path,
                        1,
                        "HEAD names no commit",
                        hint,
                    )
                    .into());
                }
                let (git_state, changes) = self.adopt(self.git_state()?, survey)?;
                (outcome.git_state, outcome.changes) = (Some(git_state), changes);
                Product::Nothing
            }
            (Work::Record { entry: Entry::Accept { terms } }, ..) => {
                outcome.held.retain(|term| !terms.contains(term));
                Product::Nothing
            }
            _ => self.move_git(request, &mut outcome)?,
        };
        outcome.tree_after =
            survey.as_ref().map(|survey| survey.tree.clone()).or_else(|| request.tree_before.clone());
        if let Some(git_state) = &outcome.git_state {
            outcome.basis.code = git_state.code.clone();
            self.pin([&git_state.tree, &git_state.code].into_iter().chain(&outcome.tree_after))?;
            self.world.git.note_origin(&git_state.workspace, &git_state.origin)?;
        }
        self.add_findings(request, &mut outcome)?;
        Ok((outcome, survey))
    }
}

fn ending_of(request: &Request, exit: &Exit) -> Ending {
    let failure = exit.reading.as_ref().and_then(|reading| reading.failure.clone());
    let failed_run = exit.runs.iter().find(|run| run.code != 0);
    match (&exit.end, failure, failed_run) {
        (End::Stopped, ..) => Ending::Stopped,
        (End::Lost, ..) => Ending::Lost,
        (End::Unstartable(reason), ..) => Ending::Unstartable { reason: reason.clone() },
        (End::Finished, Some(failure), _) => Ending::Failed(failure),
        // A CLI that retried a dead network until its time was up did not hang.
        (_, Some(failure), _) if failure.kind != FailureKind::Unknown => Ending::Failed(failure),
        (End::TimedOut, ..) => Ending::TimedOut,
        (End::Silent, ..) => Ending::Silent,
        (End::Finished, None, Some(run)) if matches!(request.job.work, Work::Setup { .. }) => {
            let last_words = text::brief(run.tail.trim_end().lines().last().unwrap_or_default(), 200);
            Ending::Failed(Failure {
                kind: FailureKind::Unknown,
                message: format!("exit {}: {last_words}", run.code),
                resets_at: None,
            })
        }
        (End::Finished, None, _) => Ending::Done,
    }
}
