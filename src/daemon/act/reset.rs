//! Rewinds or restarts a loop: finds the state that is wanted among its turns, and puts that in place.

use anyhow::{Context, Result};

use super::Executor;
use crate::engine::reset;
use crate::format::job::{Refusal, Target, Work};
use crate::format::plan::{Plan, PlanFiles};
use crate::format::problem::Problem;
use crate::format::tree::Head;
use crate::format::turn::{Ending, GitState, Outcome, Product, Request, Reset, Turn};
use crate::query::branch;

/// A loop's work at one moment.
struct Moment {
    git_state: GitState,
    plan: PlanFiles,
    iteration: u32,
    /// The last turn before it, if it has a past.
    follows: Option<u32>,
}

impl Executor<'_> {
    /// What only git and the turns can say against a reset. It is asked first, since a recorded turn has to succeed.
    pub(super) fn against_reset(&self, to: Target) -> Option<Refusal> {
        let checked = branch::require_private(self.snapshot(), &*self.world.git).and_then(|()| {
            let head = self.moment(to)?.git_state.head.commit;
            self.world.git.resolve(&head.0)?.context("git no longer has that commit")
        });
        let reason = format!("no {}: {}", reset::marker_of(to).name(), Problem::explain(&checked.err()?));
        Some(Refusal { reason, hint: "the loop is as it was".into() })
    }

    pub(super) fn reset(
        &self,
        request: &Request,
        to: Target,
        git_state: &mut GitState,
        outcome: &mut Outcome,
    ) -> Result<Product> {
        let git = &self.world.git;
        let Moment { git_state: wanted, plan, iteration, follows } = self.moment(to)?;
        let saved_as = self.save(&request.folder(), &git_state.head.commit)?;
        // The branch has moved if this is a replay, or if a person has just committed.
        let tip = git.tip(&self.branch(git_state)?)?;
        if tip != git_state.head.commit {
            self.save(&format!("{}-found-{}", request.folder(), tip.short()), &tip)?;
            git_state.head.commit = tip;
        }
        self.advance(&wanted.head.commit, wanted.committed, git_state)?;
        self.replace_code(wanted.code, git_state)?;
        (git_state.base, git_state.origin) = (wanted.base, wanted.origin);

        let left = Plan::new(&self.folder.shown, plan.clone());
        (outcome.basis.tasks, outcome.basis.plan) = (left.tasks_digest, left.digest);
        let old_plan = self.snapshot().plan.files.clone();
        Ok(Product::Reset(Reset { iteration, follows, plan, old_plan, saved_as }))
    }

    fn moment(&self, to: Target) -> Result<Moment> {
        let turns = self.folder.turns()?;
        match to {
            Target::Start => self.fresh_start(&turns),
            Target::Undo(number) => before_reset(number, &turns).context("there is nothing to undo"),
            Target::Iteration(iteration) => {
                let lineage = lineage(&turns);
                let end = end_of(iteration, &lineage)
                    .with_context(|| format!("iteration {iteration} has not ended"))?;
                let (git_state, plan) = match (iteration, end.reset()) {
                    (_, Some(reset)) => (end.outcome.git_state.as_ref(), reset.plan.clone()),
                    (0, _) => (end.request.git_state.as_ref(), self.plan_after(end, &turns)?),
                    _ => (
                        end.outcome.git_state.as_ref().or(end.request.git_state.as_ref()),
                        self.plan_after(end, &turns)?,
                    ),
                };
                let git_state = git_state.context("the loop had no workspace then")?.clone();
                Ok(Moment { git_state, plan, iteration, follows: Some(end.request.number) })
            }
        }
    }

    /// Today's base, with the tasks that a person had written when the loop first began.
    fn fresh_start(&self, turns: &[Turn]) -> Result<Moment> {
        let (git_state, base) = (self.git_state()?, self.snapshot().base());
        let commit = self.starting_point(base)?;
        let tree = self.world.git.tree_of(&commit)?;
        let git_state = GitState {
            base: base.to_owned(),
            head: Head { commit, ..git_state.head.clone() },
            origin: tree.clone(),
            committed: tree.clone(),
            code: tree,
            ..git_state.clone()
        };
        let plan = match turns.iter().find(|turn| turn.job().assignment().is_some()) {
            Some(first) => self.folder.given(&first.request.folder())?.plan,
            None => self.snapshot().plan.files.clone(),
        };
        Ok(Moment { git_state, plan, iteration: 0, follows: None })
    }

    /// The plan files as `turn` saw them. Only agents' turns and resets keep a copy, so the nearest of those serves.
    fn plan_after(&self, turn: &Turn, turns: &[Turn]) -> Result<PlanFiles> {
        let copies = || turns.iter().filter(|it| it.job().assignment().is_some() || it.reset().is_some());
        let same = copies().find(|other| other.request.basis.plan == turn.request.basis.plan);
        Ok(match same.or_else(|| copies().find(|other| other.request.number > turn.request.number)) {
            Some(other) => match other.reset() {
                Some(reset) => reset.old_plan.clone(),
                None => self.folder.given(&other.request.folder())?.plan,
            },
            None => self.snapshot().plan.files.clone(),
        })
    }
}

/// The turns that led to the loop's present state, newest first. Those that a reset took back are left out.
fn lineage(turns: &[Turn]) -> Vec<&Turn> {
    let (mut lineage, mut newest) = (Vec::new(), u32::MAX);
    for turn in turns.iter().rev() {
        if turn.request.number <= newest {
            lineage.push(turn);
            newest = turn.reset().map_or(newest, |reset| reset.follows.unwrap_or(0));
        }
    }
    lineage
}

/// The last commit turn of the iteration. For iteration 0, the restart or the first turn with a workspace.
fn end_of<'t>(iteration: u32, lineage: &[&'t Turn]) -> Option<&'t Turn> {
    let ends = |turn: &&Turn| {
        let job = turn.job();
        matches!(job.work, Work::Commit { .. })
            && job.mark.iteration == iteration
            && turn.outcome.ending == Ending::Done
    };
    let mut turns = lineage.iter().copied();
    if iteration == 0 { turns.rfind(|turn| turn.request.git_state.is_some()) } else { turns.find(ends) }
}

fn before_reset(number: u32, turns: &[Turn]) -> Option<Moment> {
    let (index, turn) =
        turns.iter().enumerate().filter(|(_, turn)| turn.reset().is_some()).nth(number as usize - 1)?;
    let (request, plan) = (&turn.request, turn.reset()?.old_plan.clone());
    let mut git_state = request.git_state.clone()?;
    // A merge that was under way is not taken up again, so neither are its files.
    let ends_merge = |turn: &&Turn| {
        turn.reset().is_some()
            || matches!(turn.job().work, Work::Join | Work::Land | Work::Retreat { .. } | Work::Sync)
    };
    if let Some(sync) = turns[..index].iter().rfind(ends_merge)
        && matches!(sync.outcome.product, Product::Synced { .. })
    {
        git_state.code = sync.request.basis.code.clone();
    }
    Some(Moment { git_state, plan, iteration: request.job.mark.iteration, follows: Some(request.number - 1) })
}
