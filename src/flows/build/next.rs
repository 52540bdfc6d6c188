//! What a build loop does next.

use super::{Build, COVERAGE, Round, conditions};
use crate::engine::{Next, Rest, Situation, commit};
use crate::format::job::{Completion, Gate, Job, Judging, Mark, Site, Work, role};
use crate::format::merge::Rights;
use crate::format::state::{Stage, State, Stopped};
use crate::format::text::count;
use crate::gates::Timing;

impl Build {
    /// Within an iteration: each role in turn, with the gates that it should see, and then the commit.
    pub(super) fn work(&self, round: &Round, situation: &Situation<'_>) -> Next {
        let roles = &situation.bar.roles;
        let nothing_planned = round.reached == Stage::Planner
            && round.played.last().is_some_and(|last| last == role::PLANNER)
            && situation.snapshot.plan.tasks().next().is_none();
        if self.owed.is_some() || nothing_planned {
            return self.seal(situation).into();
        }
        let next = roles.iter().rposition(|name| round.played.contains(name)).map_or(0, |last| last + 1);
        let stands_in = |name: &str| name == role::REVIEWER && self.is_approved(situation);
        let Some((index, name)) = roles.iter().enumerate().skip(next).find(|(_, name)| !stands_in(name))
        else {
            return self
                .due_gate(Timing::AfterTester, situation)
                .unwrap_or_else(|| self.seal(situation))
                .into();
        };
        let stage = stage_of(&roles[..=index]).max(round.reached);
        let gate = match stage {
            Stage::Tester => self.due_gate(Timing::AfterWork, situation),
            Stage::Reviewer => self.due_gate(Timing::AfterTester, situation),
            _ => None,
        };
        gate.map_or_else(|| self.play(name, Mark::at(stage, self.iteration), situation), Next::from)
    }

    /// A role's turn, once its context is digested and its children have run.
    fn play(&self, name: &str, mark: Mark, situation: &Situation<'_>) -> Next {
        self.long_context
            .next(name, &mark, situation)
            .or_else(|| self.delegation.next(name, &mark, situation))
            .unwrap_or_else(|| agent(name, mark, situation).into())
    }

    /// Between iterations: the way to completion, if there is one without another iteration.
    pub(super) fn finish(&self, situation: &Situation<'_>) -> Option<Next> {
        let (snapshot, settings) = (situation.snapshot, &situation.bar.settings);
        let candidate = self.iteration > 0
            && self.owed.is_none()
            && conditions::tasks(situation).met
            && self.said_done().is_some_and(|standing| standing.basis.spec == situation.basis.spec);
        if candidate && let Some(job) = self.due_gate(Timing::AfterTester, situation) {
            return Some(job.into());
        }
        let green = candidate && conditions::against_done(situation).is_none();
        let second_look =
            || Some(agent(judge(situation)?, Mark::at(Stage::Reviewer, self.iteration), situation));
        // Only the code or the ticks changed under a DONE, so a second look is enough.
        if green && self.done(situation).is_none() && !self.reviewed_again {
            return Some(second_look()?.into());
        }
        // A turn that failed has moved the stage all the same, and only a commit leads on from there.
        let memory = &snapshot.memory;
        let is_midway = (Stage::Planner..Stage::Commit).contains(&memory.stage);
        let is_retried = memory.iteration > self.iteration && !(green && self.done(situation).is_some());
        if self.unsealed || (is_midway && !is_retried) {
            return Some(self.seal(situation).into());
        }
        if !green || self.done(situation).is_none() {
            return None;
        }
        if settings.approval.is_required() && !self.is_approved(situation) {
            return Some(Next::Rest(situation.approval()));
        }
        // The reviewer says whether the work already does what a late note asks for.
        if snapshot.has_unread_notes() {
            return Some(second_look()?.into());
        }
        let (tasks, iterations) =
            (count(snapshot.plan.done_count(), "task"), count(self.iteration as usize, "iteration"));
        let work = format!("{tasks} done in {iterations}");
        Some(Next::Complete(Completion::new(
            &work,
            situation.gate(Gate::Tests).is_some(),
            snapshot.has_changes(),
        )))
    }

    pub(super) fn begin(&self, situation: &Situation<'_>) -> Next {
        let (id, settings) = (&situation.snapshot.id, &situation.bar.settings);
        let unmet = || conditions::unmet(self, situation);
        let cap = settings.max_iterations;
        if self.owed.is_none() && cap > 0 && self.iteration - self.counted_from >= cap {
            let used = count(cap as usize, "iteration");
            let hint = format!(
                "{} after {used}; raise `max_iterations`, or buy one more with `superloop reject {id} \"what to do\"`",
                unmet()
            );
            return Next::Rest(Rest::new(State::Stopped(Stopped::MaxIterations), hint));
        }
        if let Some(limit) = settings.stuck.limit().filter(|limit| self.progress.streak >= *limit) {
            let hint = format!(
                "no progress, as {limit} iterations ended alike: {}; edit its tasks or spec, or run `superloop note {id} \"...\"`",
                unmet()
            );
            return Next::stop_until_edited(Stopped::Stuck, hint);
        }
        let first = situation.bar.roles.get(..1).unwrap_or_default();
        let name = first.first().map_or(role::PLANNER, String::as_str);
        self.play(name, Mark::at(stage_of(first), self.iteration + 1), situation)
    }

    fn due_gate(&self, reached: Timing, situation: &Situation<'_>) -> Option<Job> {
        let promised =
            situation.snapshot.plan.open_tasks().next().is_none() || self.done(situation).is_some();
        let ripe = |timing| if timing == Timing::OnPromise { promised } else { timing <= reached };
        let mut hurdles = situation.gates().into_iter().filter(|hurdle| ripe(hurdle.schedule.timing));
        hurdles.find_map(|hurdle| hurdle.due(Mark::at(Stage::Gates, self.iteration), situation))
    }

    /// The commit turn, which closes the iteration if one is open.
    fn seal(&self, situation: &Situation<'_>) -> Job {
        let subject = format!("iteration {}", self.iteration);
        let conditions = conditions::all(self, situation);
        let tests_pass =
            conditions.iter().any(|condition| condition.name == Gate::Tests.name() && condition.met);
        let mut job = commit::job(
            &subject,
            &conditions,
            tests_pass,
            Mark::at(Stage::Commit, self.iteration),
            situation,
        );
        if self.round.is_some() && !commit::prepares(&job) {
            job.mark.memo = self.progress.milestone(situation);
            job.refusal = self
                .done(situation)
                .filter(|standing| !standing.by_person)
                .and_then(|_| conditions::against_done(situation));
        }
        job
    }
}

/// A role of the user's own shares the stage of the roles before it.
fn stage_of(roles_so_far: &[String]) -> Stage {
    let own = |name: &String| match name.as_str() {
        role::IMPLEMENTER => Stage::Implementer,
        role::TESTER => Stage::Tester,
        role::REVIEWER => Stage::Reviewer,
        _ => Stage::Planner,
    };
    roles_so_far.iter().map(own).max().unwrap_or(Stage::Planner)
}

/// The reviewer, or failing one the last role.
fn judge<'a>(situation: &'a Situation<'_>) -> Option<&'a str> {
    let roles = &situation.bar.roles;
    roles.iter().find(|name| *name == role::REVIEWER).or(roles.last()).map(String::as_str)
}

fn agent(name: &str, mark: Mark, situation: &Situation<'_>) -> Job {
    let mut assignment = situation.assignment(name);
    match name {
        role::PLANNER => assignment.plan = Some(Rights::Everything),
        role::IMPLEMENTER => {
            (assignment.plan, assignment.site) = (Some(Rights::TicksAndAdditions), Site::Writing)
        }
        _ => {}
    }
    let judges = judge(situation) == Some(name);
    if judges {
        assignment.judging =
            Some(Judging::Word { promise: situation.bar.settings.completion_promise.clone() });
    }
    if name == role::TESTER || (judges && !situation.bar.roles.iter().any(|other| other == role::TESTER)) {
        assignment.outputs.push(COVERAGE.into());
    }
    Job::new(name, mark, Work::Agent(assignment))
}
