//! Whether a job may run now, given earlier failures, budgets and usage limits, and on which runner.

use jiff::Timestamp;

use super::login::lapse_in;
use super::seen::after_seconds;
use super::setback::Setback;
use super::snapshot::Marker;
use super::spend::{Limits, UNSTATED_LIMIT_SECONDS};
use super::{Rest, Situation, Until};
use crate::format::cast::{BUILT_IN_RUNNERS, Cast};
use crate::format::job::{Job, Work};
use crate::format::launch::FailureKind;
use crate::format::state::{State, Stopped, Waiting};
use crate::format::text;
use crate::format::turn::Ending;

/// How long the answer of `usage_check.command` is good for.
const USAGE_CHECK_SECONDS: f64 = 60.0;

/// The job to run in its place, or why none can run.
pub fn admit(mut job: Job, situation: &Situation<'_>) -> Result<Job, Rest> {
    let memory = &situation.snapshot.memory;
    if let Some(setback) = memory.setbacks.get(&job.seat()) {
        overcome(setback, &job, situation)?;
    }
    let Work::Agent(assignment) = &mut job.work else { return Ok(job) };
    if assignment.cast.runner.is_empty() {
        let hint = format!(
            "no agent CLI was found; install one of {}, or name a runner in .superloop/config.json",
            BUILT_IN_RUNNERS.join(", ")
        );
        return Err(Rest::new(State::Invalid(".superloop/config.json".into()), hint));
    }
    let mut limits = (*situation.outside.limits).clone();
    limits.gather(memory, &situation.outside.day(situation.now));
    afford(&limits, situation)?;
    assignment.cast = available(&assignment.cast, &limits, situation)?;
    require_login(&assignment.cast.runner, situation)?;

    let (runner, usage_check) = (&assignment.cast.runner, &situation.bar.settings.usage_check);
    let checked = memory
        .usage_checked
        .get(runner)
        .is_some_and(|at| after_seconds(*at, USAGE_CHECK_SECONDS) > situation.now);
    match &usage_check.command {
        Some(command) if usage_check.enabled && !command.is_empty() && !checked => {
            let work = Work::UsageCheck { runner: runner.clone(), command: command.clone() };
            Ok(situation.chore("usage_check", work))
        }
        _ => Ok(job),
    }
}

fn overcome(setback: &Setback, job: &Job, situation: &Situation<'_>) -> Result<(), Rest> {
    let (snapshot, settings) = (situation.snapshot, &situation.bar.settings);
    let (id, seat) = (&snapshot.id, job.seat());
    let what = text::brief(&setback.ending.describe(), 300);
    let until_edited = |state, cure: &str| {
        let log = snapshot.path(&format!("turns/{}/output.log", setback.turn));
        Err(Rest::new(state, format!("{seat} {what} (see {log}); {cure}, then run `superloop start {id}`"))
            .until(Until::Edited))
    };
    match &setback.ending {
        Ending::Asked { question } if snapshot.notes().next().is_none() => {
            let question = text::brief(question, 400);
            let hint = format!(
                "{seat} asks: {question} Answer with `superloop note {id} \"...\"`, or a file in {}",
                snapshot.path("inbox/")
            );
            Err(Rest::new(State::Waiting(Waiting::Question), hint))
        }
        _ if setback.released => Ok(()),
        Ending::Failed(failure) if lapse_in(&setback.ending).is_some() => {
            let events = &snapshot.memory.logins;
            let runner = events.runner_of(&seat).unwrap_or("the runner");
            let shared = situation.outside.limits.logins.as_ref();
            if shared.is_some_and(|logins| logins.has_released(events, runner, situation.now)) {
                return Ok(());
            }
            until_edited(State::Waiting(Waiting::Login), &cure(failure.kind, runner))
        }
        _ if matches!(job.work, Work::Setup { .. }) && setback.failures > 0 => {
            until_edited(State::Stopped(Stopped::SetupFailed), "mend `setup`")
        }
        _ if setback.is_hopeless(settings) => {
            until_edited(State::Stopped(Stopped::RunnerFailed), "mend the cause")
        }
        _ => match setback.backoff(settings) {
            Some(due) if due > situation.now && !situation.has(Marker::Start) => {
                let hint = format!("{seat} {what}; trying again at {}", situation.outside.clock(due));
                Err(Rest::new(State::Waiting(Waiting::Backoff), hint).until(Until::Time(due)))
            }
            _ => Ok(()),
        },
    }
}

/// Spares a call that another loop has shown to be in vain.
fn require_login(runner: &String, situation: &Situation<'_>) -> Result<(), Rest> {
    let Some(lapse) = situation.logins([runner]).and_then(|it| it.held(runner, situation.now)) else {
        return Ok(());
    };
    let snapshot = situation.snapshot;
    let hint = format!(
        "{runner} refused a call; {}, then run `superloop start {}`",
        cure(lapse.kind, runner),
        snapshot.id
    );
    // Only a `start` that came after the lapse says that it is mended.
    let started = snapshot.markers.get(&Marker::Start).is_some_and(|marker| marker.changed_at > lapse.at);
    Err(Rest::new(State::Waiting(Waiting::Login), hint).until(if started {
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

fn afford(limits: &Limits, situation: &Situation<'_>) -> Result<(), Rest> {
    let (snapshot, outside) = (situation.snapshot, situation.outside);
    let stopped = |hint| Rest::new(State::Stopped(Stopped::Budget), hint);
    if !snapshot.memory.on_credit
        && let Some((key, spent)) = snapshot.memory.spend.exhausts(&situation.bar.settings.budget)
    {
        // Another round would not pay for the turn that a merge needs.
        let round = format!(", or buy one more round with `superloop reject {}`", snapshot.id);
        let or_else = if snapshot.memory.completion.is_some() { "" } else { &round };
        return Err(stopped(format!("its budget is spent ({spent}); raise `budget.{key}`{or_else}")));
    }
    if let Some((key, spent)) = limits.spent_today().exhausts(&outside.machine.daily_budget) {
        let midnight = situation
            .now
            .to_zoned_datetime(outside.zone.clone())
            .tomorrow()
            .and_then(|day| day.start_of_day());
        let hint = format!(
            "the daily budget is spent ({spent}); it goes on at midnight, or raise `daily_budget.{key}` in superloop.toml"
        );
        return Err(stopped(hint).until(Until::Time(midnight.map_or(Timestamp::MAX, |at| at.timestamp()))));
    }
    Ok(())
}

/// `wanted`, or the first of its fallbacks that is not at its limit.
fn available(wanted: &Cast, limits: &Limits, situation: &Situation<'_>) -> Result<Cast, Rest> {
    let settings = &situation.bar.settings;
    let (mut cast, mut tried, mut reset) = (wanted.clone(), Vec::new(), Timestamp::MAX);
    while !tried.contains(&cast.runner) {
        let Some(until) = blocked_until(&cast.runner, limits, situation) else { return Ok(cast) };
        reset = reset.min(until);
        tried.push(cast.runner.clone());
        // A model's name means nothing to another runner.
        if let Some(runner) = settings.runner(&cast.runner).fallback {
            cast = Cast { runner, model: None, ..cast };
        }
    }
    let limit =
        format!("{} is at its usage limit until {}", tried.join(" and "), situation.outside.clock(reset));
    let check = &settings.usage_check;
    let too_long = check
        .max_wait_seconds
        .is_some_and(|most| most > 0 && reset > after_seconds(situation.now, most as f64));
    if !check.wait_on_limit || too_long {
        let hint = format!(
            "{limit}, and `usage_check` says not to wait for that; run `superloop start {}` after it",
            situation.snapshot.id
        );
        return Err(Rest::new(State::Stopped(Stopped::RunnerFailed), hint).until(Until::Edited));
    }
    Err(Rest::new(State::Waiting(Waiting::UsageLimit), format!("{limit}; it goes on by itself then"))
        .until(Until::Time(reset)))
}

fn blocked_until(runner: &str, limits: &Limits, situation: &Situation<'_>) -> Option<Timestamp> {
    let (allowance, check) = (limits.runners.get(runner)?, &situation.bar.settings.usage_check);
    let nearly_spent =
        allowance.utilisation.filter(|used| check.enabled && used.percent >= check.block_threshold);
    let recovers = nearly_spent
        .map(|used| used.resets_at.unwrap_or(after_seconds(allowance.at, UNSTATED_LIMIT_SECONDS)));
    allowance.limited_until.max(recovers).filter(|until| *until > situation.now)
}
