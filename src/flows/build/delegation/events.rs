//! The events that a delegation writes to the log.

use serde_json::json;

use super::next::{running, width};
use super::run::{Child, Fate, Place, Run};
use super::{Delegation, Memo, Step, files};
use crate::engine::DecisionContext;
use crate::format::event::Event;
use crate::format::job::Job;
use crate::format::settings::WakePolicy;
use crate::format::state::name_of;
use crate::format::text::count;
use crate::format::turn::Turn;

impl Delegation {
    pub fn opening_events(&self, job: &Job, ctx: &DecisionContext<'_>) -> Vec<Event> {
        let Some(Memo { parent, terms, step }) = Memo::of(job) else { return Vec::new() };
        let events = match (step, &self.run) {
            (Step::Ask, _) => vec![event("request_pass_start")],
            (Step::Adapt { .. }, _) => vec![event("adaptation_start")],
            (Step::Child(place), Some(run)) => {
                dispatched(run, place, &running(ctx), width(&terms)).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        events.into_iter().map(|event| event.role(&parent)).collect()
    }

    pub fn events(&self, turn: &Turn) -> Vec<Event> {
        let Some((step, run, _)) = self.after(turn) else { return Vec::new() };
        let mut events = match &step {
            Step::Ask => vec![requested(&run)],
            Step::Child(place) => run.child(*place).map(|child| heard(child, &run, turn)).unwrap_or_default(),
            Step::Adapt { .. } => {
                let cancelled =
                    run.count(Fate::Cancelled) - self.run.as_ref().map_or(0, |it| it.count(Fate::Cancelled));
                let ended = event("adaptation_end")
                    .with_all(json!(run.decisions.last()))
                    .with("cancelled", cancelled);
                let words = format!("the {} cancels {cancelled} of its queued children", run.parent);
                vec![if cancelled > 0 { ended.saying(words) } else { ended }]
            }
            Step::Open { .. } | Step::Close => Vec::new(),
        };
        if !matches!(step, Step::Ask | Step::Open { .. })
            && let Some(before) = self.run.as_ref()
        {
            let waves = before.waves.iter().zip(&run.waves);
            let ended = waves.filter(|(then, now)| !then.is_over() && now.is_over() && now.has_begun());
            events.extend(ended.map(|(_, wave)| event("wave_end").with("wave_id", &wave.id)));
        }
        if matches!(step, Step::Close) {
            events.extend(closed(&run));
        }
        events.into_iter().map(|event| event.role(&run.parent)).collect()
    }
}

fn event(name: &str) -> Event {
    Event::new(format!("delegation_{name}"))
}

fn requested(run: &Run) -> Event {
    let ended = event("request_pass_end").with("waves", run.waves.len());
    match &run.trouble {
        Some(why) => ended.status("failed").saying(format!("the {} delegates nothing: {why}", run.parent)),
        None => ended.status("ok"),
    }
}

fn dispatched(run: &Run, place: Place, running: &[Place], width: usize) -> Option<Vec<Event>> {
    let (wave, child) = (run.waves.get(place.wave)?, run.child(place)?);
    let is_queued = |other: &Place| other.wave == place.wave && *other != place && !running.contains(other);
    let queued = run.pending().filter(|(other, child)| is_queued(other) && child.attempts == 0).count();
    let first = !wave.has_begun() && running.is_empty();
    let opening = format!("wave {} begins, with {}", wave.id, count(queued + 1, "child turn"));
    let events = [
        first.then(|| event("wave_start").with("children", queued + 1).saying(opening)),
        Some(event("wave_dispatch").with("running", running.len() + 1).with("max_parallel", width)),
        Some(event("child_start").with("child_id", &child.task.id).with("attempt", child.attempts + 1)),
        (queued == 0 && child.attempts == 0).then(|| event("wave_queue_drain")),
    ];
    Some(events.into_iter().flatten().map(|event| event.with("wave_id", &wave.id)).collect())
}

fn heard(child: &Child, run: &Run, turn: &Turn) -> Vec<Event> {
    let about = |name| event(name).with_all(files::child_status(child));
    let retried = child.fate == Fate::Pending;
    let decision = if retried { "retry".to_owned() } else { name_of(&run.terms.failure_policy) };
    let unheard = run.terms.wake_policy == WakePolicy::OnChildComplete && run.pending().next().is_none();
    let events = [
        Some(about("child_end").status(&if retried { "retrying".into() } else { name_of(&child.fate) })),
        (child.fate == Fate::PolicyViolation).then(|| {
            about("recon_violation").with("paths", turn.outcome.violation.as_ref().map(|it| &it.paths))
        }),
        (retried || child.fate.is_failure()).then(|| {
            let words = format!("child {}: {decision}", child.describe());
            about("policy_decision").with("decision", &decision).saying(words)
        }),
        unheard.then(|| event("adaptation_skipped").with("reason", "nothing_queued")),
    ];
    events.into_iter().flatten().collect()
}

fn closed(run: &Run) -> Vec<Event> {
    let (status, policy_reason) = run.status();
    let decision = event("policy_decision").status(status).with("policy_reason", policy_reason);
    let failure = if run.fails_role() { run.first_failure() } else { None };
    let failure = failure.map(|child| event("fail_role").status(status).with_all(files::child_status(child)));
    [decision].into_iter().chain(failure).collect()
}
