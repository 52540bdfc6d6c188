//! What people and scripts find under `delegation/`.

use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::next::width;
use super::run::{Child, Decision, Fate, Run};
use super::{Delegation, REQUEST, Step, folder};
use crate::engine::Publication;
use crate::format::VERSION;
use crate::format::settings::WakePolicy;
use crate::format::state::name_of;
use crate::format::text::count;
use crate::format::turn::Turn;

impl Delegation {
    pub fn publications(&self, turn: &Turn, loop_id: &str) -> Vec<Publication> {
        let Some((step, run, index)) = self.after(turn) else { return Vec::new() };
        let (folder, status) = (folder(&run.parent, run.iteration), status(&run, loop_id, turn));
        let mut files = vec![Publication::json(format!("{folder}/status.json"), &status)];
        match step {
            Step::Ask if run.trouble.is_none() => {
                files.push(Publication::json(format!("{folder}/{REQUEST}"), &json!(run.request())))
            }
            Step::Child(place) => files.extend(run.child(place).into_iter().flat_map(|child| {
                let report = turn.delivery().map_or("", |delivery| &delivery.summary);
                let own = format!("{folder}/children/{}", child.name);
                [
                    Publication::json(format!("{own}/status.json"), &child_status(child)),
                    Publication::File { path: format!("{own}/summary.md"), text: format!("{report}\n") },
                ]
            })),
            Step::Close => {
                let (latest, summary) = (format!("delegation/latest/{}", run.parent), summary(&run));
                files.extend([
                    Publication::File { path: format!("{folder}/summary.md"), text: summary.clone() },
                    Publication::File { path: format!("{latest}.md"), text: summary },
                    Publication::json(format!("{latest}.json"), &status),
                    index.publication("delegation", loop_id, turn),
                ]);
            }
            _ => {}
        }
        files
    }
}

fn status(run: &Run, loop_id: &str, turn: &Turn) -> Value {
    let ((status, policy_reason), terms) = (run.status(), &run.terms);
    let completion_order: Vec<_> =
        run.ended.iter().filter_map(|place| Some(&run.child(*place)?.name)).collect();
    let aggregation_order: Vec<_> =
        run.children().filter(|(place, _)| run.ended.contains(place)).map(|(_, child)| &child.name).collect();
    let culprit = run.first_failure().filter(|_| run.fails_role());
    let fates = Fate::iter().filter(|fate| *fate != Fate::Pending);
    let counts: serde_json::Map<_, _> = fates.map(|fate| (name_of(&fate), run.count(fate).into())).collect();
    json!({
        "version": VERSION,
        "generated_at": turn.outcome.at,
        "started_at": run.began_at,
        "loop_id": loop_id,
        "iteration": run.iteration,
        "role": run.parent,
        "status": outcome(run),
        "state": status,
        "reason": run.trouble,
        "request_source": run.origin,
        "mode": terms.mode,
        "dispatch_mode": terms.dispatch_mode,
        "wake_policy": terms.wake_policy,
        "failure_policy": terms.failure_policy,
        "limits": {
            "max_children": terms.max_children,
            "max_parallel": width(terms),
            "max_waves": terms.max_waves,
            "child_timeout_seconds": terms.child_timeout_seconds,
            "retry_limit": terms.retry_limit,
            "retry_backoff_seconds": terms.retry_backoff_seconds,
            "retry_backoff_max_seconds": terms.retry_backoff_max_seconds,
        },
        "fail_role": {
            "triggered": run.fails_role(),
            "wave_id": culprit.and_then(|child| child.name.split_once('/')).map(|(wave, _)| wave),
            "child_id": culprit.map(|child| &child.task.id),
        },
        "adaptation": {
            "status": if terms.wake_policy == WakePolicy::OnChildComplete { "enabled" } else { "disabled" },
            "counters": {
                "replans_attempted": run.decisions.len(),
                "replans_applied": run.decisions.iter().filter(|said| said.stops()).count(),
                "stopped_delegation": run.decisions.iter().any(|said| said.continue_delegation == Some(false)),
            },
        },
        "execution": {
            "requested_children": run.children().count(),
            "executed_children": run.children().filter(|(_, child)| child.attempts > 0).count(),
            "succeeded_children": run.count(Fate::Completed),
            "failed_children": run.children().filter(|(_, child)| child.fate.is_failure()).count(),
            "skipped_children": run.count(Fate::Skipped),
            "terminal_state_counts": counts,
            "completion_order": completion_order,
            "aggregation_order": aggregation_order,
            "policy_reason": policy_reason,
            "state_counts": counts,
            "decisions": run.decisions,
        },
        "children": run.children().map(|(_, child)| child_status(child)).collect::<Vec<_>>(),
    })
}

/// In the bash tool's words, wherever it had one.
fn outcome(run: &Run) -> &'static str {
    match (run.status().0, run.first_failure(), run.count(Fate::Completed)) {
        (state @ ("running" | "skipped"), ..) => state,
        (_, None, _) => "executed_ok",
        (_, Some(_), 0) => "executed_failed",
        (_, Some(_), _) => "executed_partial",
    }
}

pub fn child_status(child: &Child) -> Value {
    let latest = child.latest.as_ref();
    json!({
        "wave_id": child.name.split_once('/').map(|(wave, _)| wave),
        "child_id": child.task.id,
        "status": child.fate,
        "attempts": child.attempts,
        "turn": latest.map(|attempt| &attempt.turn),
        "started_at": latest.map(|attempt| attempt.started_at),
        "ended_at": latest.map(|attempt| attempt.ended_at),
        "outcome": latest.map(|attempt| &attempt.outcome),
    })
}

pub fn index_entry(run: &Run, turn: &Turn) -> Value {
    let ((status, policy_reason), folder) = (run.status(), folder(&run.parent, run.iteration));
    json!({
        "timestamp": turn.outcome.at,
        "iteration": run.iteration,
        "role": run.parent,
        "status": outcome(run),
        "state": status,
        "policy_reason": policy_reason,
        "status_file": format!("{folder}/status.json"),
        "summary_file": format!("{folder}/summary.md"),
    })
}

fn summary(run: &Run) -> String {
    let (status, policy_reason) = run.status();
    let trouble = run.trouble.as_ref().map(|why| format!("The request pass gave no request: {why}.\n"));
    let heading = format!("# Delegation by the {}, iteration {}", run.parent, run.iteration);
    format!(
        "{heading}\n\nStatus: {status} ({policy_reason})\n\n{}{}",
        trouble.unwrap_or_default(),
        account(run)
    )
}

/// Lists each child's result, in request order rather than completion order.
pub fn account(run: &Run) -> String {
    let has_news = |child: &Child| child.fate != Fate::Pending || child.attempts > 0;
    let children = run.children().filter(|(_, child)| has_news(child)).map(|(_, child)| {
        let head = format!("- **{}**: {}", child.name, name_of(&child.fate));
        let Some(attempt) = &child.latest else { return format!("{head}, so its task is not done.\n") };
        let words: String = attempt.summary.lines().map(|line| format!("  > {line}\n")).collect();
        let attempts = count(child.attempts as usize, "attempt");
        format!("{head} after {attempts}. It {}.\n{words}", attempt.outcome)
    });

    let tell = |said: &Decision| format!("\nThe {} chose to stop: {}\n", run.parent, said.reason);
    children.chain(run.decisions.iter().filter(|said| said.stops()).map(tell)).collect()
}
