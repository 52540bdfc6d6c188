//! Whether a job may run now, given earlier failures, budgets and usage limits, and on which runner.

use jiff::Timestamp;

use super::login::lapse_in;
use super::retry_state::RetryState;
use super::seen::after_seconds;
use super::snapshot::Marker;
use super::spend::{Limits, UNSTATED_LIMIT_SECONDS};
use super::{DecisionContext, Status, Until};
use crate::format::cast::{BUILT_IN_RUNNERS, Cast};
use crate::format::job::{Job, Work};
use crate::format::launch::FailureKind;
use crate::format::state::{State, Stopped, Waiting};
use crate::format::text;
use crate::format::turn::Ending;

/// Opens the hint of a loop that is sound, and that nobody here can play.
pub const NO_AGENT_CLI: &str = "no agent CLI was found";

/// How long the answer of `usage_check.command` is good for.
const USAGE_CHECK_SECONDS: f64 = 60.0;

/// The job to run (`job` on an available runner, or a usage check first), or why none can run.
pub fn admit(mut job: Job, ctx: &DecisionContext<'_>) -> Result<Job, Status> {
    let loop_state = &ctx.snapshot.loop_state;
    if let Some(retry_state) = loop_state.retry_states.get(&job.seat()) {
        overcome(retry_state, &job, ctx)?;
    }
    let Work::Agent(assignment) = &mut job.work else { return Ok(job) };
    if assignment.cast.runner.is_empty() {
        let hint = format!(
            "{NO_AGENT_CLI}; install one of {}, or name a runner in .superloop/config.json",
            BUILT_IN_RUNNERS.join(", ")
        );
        return Err(Status::new(State::Invalid(".superloop/config.json".into()), hint));
    }
    let mut limits = (*ctx.outside.limits).clone();
    limits.gather(loop_state, &ctx.outside.day(ctx.now));
    afford(&limits, ctx)?;
    assignment.cast = available(&assignment.cast, &limits, ctx)?;
    require_login(&assignment.cast.runner, ctx)?;

    let (runner, usage_check) = (&assignment.cast.runner, &ctx.requirements.settings.usage_check);
    let checked = loop_state
        .usage_checked
        .get(runner)
        .is_some_and(|at| after_seconds(*at, USAGE_CHECK_SECONDS) > ctx.now);
    match &usage_check.command {
        Some(command) if usage_check.enabled && !command.is_empty() && !checked => {
            let work = Work::UsageCheck { runner: runner.clone(), command: command.clone() };
            Ok(ctx.chore("usage_check", work))
        }
        _ => Ok(job),
    }
}

fn overcome(retry_state: &RetryState, job: &Job, ctx: &DecisionContext<'_>) -> Result<(), Status> {
    let (snapshot, settings) = (ctx.snapshot, &ctx.requirements.settings);
    let (id, seat) = (&snapshot.id, job.seat());
    let what = text::brief(&retry_state.ending.describe(), 300);
    let until_edited = |state, cure: &str| {
        let log = snapshot.path(&format!("turns/{}/output.log", retry_state.turn));
        Err(Status::new(state, format!("{seat} {what} (see {log}); {cure}, then run `superloop start {id}`"))
            .until(Until::Edited))
    };
    match &retry_state.ending {
        Ending::Asked { question } if snapshot.notes().next().is_none() => {
            let question = text::brief(question, 400);
            let hint = format!(
                "{seat} asks: {question} Answer with `superloop note {id} \"...\"`, or a file in {}",
                snapshot.path("inbox/")
            );
            Err(Status::new(State::Waiting(Waiting::Question), hint))
        }
        _ if retry_state.released => Ok(()),
        Ending::Failed(failure) if lapse_in(&retry_state.ending).is_some() => {
            let events = &snapshot.loop_state.logins;
            let runner = events.runner_of(&seat).unwrap_or("the runner");
            let shared = ctx.outside.limits.logins.as_ref();
            if shared.is_some_and(|logins| logins.has_released(events, runner, ctx.now)) {
                return Ok(());
            }
            until_edited(State::Waiting(Waiting::Login), &cure(failure.kind, runner))
        }
        _ if matches!(job.work, Work::Setup { .. }) && retry_state.failures > 0 => {
            until_edited(State::Stopped(Stopped::SetupFailed), "mend `setup`")
        }
        _ if retry_state.is_hopeless(settings) => {
            until_edited(State::Stopped(Stopped::RunnerFailed), "mend the cause")
        }
        _ => match retry_state.backoff(settings) {
            Some(due) if due > ctx.now && !ctx.has(Marker::Start) => {
                let hint = format!("{seat} {what}; trying again at {}", ctx.outside.clock(due));
                Err(Status::new(State::Waiting(Waiting::Backoff), hint).until(Until::Time(due)))
            }
            _ => Ok(()),
        },
    }
}

/// Refuses the call if a loop has already found the runner logged out or out of credit.
fn require_login(runner: &String, ctx: &DecisionContext<'_>) -> Result<(), Status> {
    let Some(lapse) = ctx.logins([runner]).and_then(|it| it.held(runner, ctx.now)) else {
        return Ok(());
    };
    let snapshot = ctx.snapshot;
    let hint = format!(
        "{runner} refused a call; {}, then run `superloop start {}`",
        cure(lapse.kind, runner),
        snapshot.id
    );
    // Only a `start` marker written after the refused call means that the login is fixed.
    let started = snapshot.markers.get(&Marker::Start).is_some_and(|marker| marker.changed_at > lapse.at);
    Err(Status::new(State::Waiting(Waiting::Login), hint).until(if started {
        Until::Edited
    } else {
        Until::Changed
    }))
}

fn cure(kind: FailureKind, runner: &str) -> String {
    if kind == FailureKind::Login {
        format!("log in to {runner}")
    } else {
        format!("add credit for {runner}")
    }
}

fn afford(limits: &Limits, ctx: &DecisionContext<'_>) -> Result<(), Status> {
    let (snapshot, outside) = (ctx.snapshot, ctx.outside);
    let stopped = |hint| Status::new(State::Stopped(Stopped::Budget), hint);
    if !snapshot.loop_state.on_credit
        && let Some((key, spent)) = snapshot.loop_state.spend.exhausts(&ctx.requirements.settings.budget)
    {
        // Another round would not pay for the turn that a merge needs.
        let round = format!(", or buy one more round with `superloop reject {}`", snapshot.id);
        let or_else = if snapshot.loop_state.completion.is_some() { "" } else { &round };
        return Err(stopped(format!("its budget is spent ({spent}); raise `budget.{key}`{or_else}")));
    }
    if let Some((key, spent)) = limits.spent_today().exhausts(&outside.machine.daily_budget) {
        let midnight =
            ctx.now.to_zoned_datetime(outside.zone.clone()).tomorrow().and_then(|day| day.start_of_day());
        let hint = format!(
            "the daily budget is spent ({spent}); it goes on at midnight, or raise `daily_budget.{key}` in superloop.toml"
        );
        return Err(stopped(hint).until(Until::Time(midnight.map_or(Timestamp::MAX, |at| at.timestamp()))));
    }
    Ok(())
}

/// `wanted`, or the first of its fallbacks that is not at its limit.
fn available(wanted: &Cast, limits: &Limits, ctx: &DecisionContext<'_>) -> Result<Cast, Status> {
    let settings = &ctx.requirements.settings;
    let (mut cast, mut tried, mut reset) = (wanted.clone(), Vec::new(), Timestamp::MAX);
    while !tried.contains(&cast.runner) {
        let Some(until) = blocked_until(&cast.runner, limits, ctx) else { return Ok(cast) };
        reset = reset.min(until);
        tried.push(cast.runner.clone());
        // A model's name means nothing to another runner.
        if let Some(runner) = settings.runner(&cast.runner).fallback {
            cast = Cast { runner, model: None, ..cast };
        }
    }
    let limit = format!("{} is at its usage limit until {}", tried.join(" and "), ctx.outside.clock(reset));
    let check = &settings.usage_check;
    let too_long =
        check.max_wait_seconds.is_some_and(|most| most > 0 && reset > after_seconds(ctx.now, most as f64));
    if !check.wait_on_limit || too_long {
        let hint = format!(
            "{limit}, and `usage_check` says not to wait for that; run `superloop start {}` after it",
            ctx.snapshot.id
        );
        return Err(Status::new(State::Stopped(Stopped::RunnerFailed), hint).until(Until::Edited));
    }
    Err(Status::new(State::Waiting(Waiting::UsageLimit), format!("{limit}; it goes on by itself then"))
        .until(Until::Time(reset)))
}

fn blocked_until(runner: &str, limits: &Limits, ctx: &DecisionContext<'_>) -> Option<Timestamp> {
    let (allowance, check) = (limits.runners.get(runner)?, &ctx.requirements.settings.usage_check);
    let nearly_spent =
        allowance.utilisation.filter(|used| check.enabled && used.percent >= check.block_threshold);
    let recovers = nearly_spent
        .map(|used| used.resets_at.unwrap_or(after_seconds(allowance.at, UNSTATED_LIMIT_SECONDS)));
    allowance.limited_until.max(recovers).filter(|until| *until > ctx.now)
}
