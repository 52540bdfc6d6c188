//! What each role of a build loop is told.

use serde_json::json;

use super::{Build, COVERAGE};
use crate::engine::DecisionContext;
use crate::engine::briefing::{Briefing, Source};
use crate::engine::commit::squash;
use crate::format::job::{Job, role};
use crate::format::state::name_of;
use crate::format::tree::Oid;

const TASKS_LISTED: usize = 60;

pub fn of(build: &Build, job: &Job, ctx: &DecisionContext<'_>) -> Briefing {
    let (snapshot, settings) = (ctx.snapshot, &ctx.requirements.settings);
    let (loop_state, assignment) = (&snapshot.loop_state, job.assignment());
    let judges = assignment.is_some_and(|assignment| assignment.judging.is_some());
    let open_tasks: Vec<_> = snapshot
        .plan
        .open_tasks()
        .take(TASKS_LISTED)
        .map(|task| json!({ "id": task.id, "text": task.text }))
        .collect();
    let verdict = build.standing.as_ref().map(|standing| {
        let issues: Vec<_> = standing.verdict.open_issues.iter().map(ToString::to_string).collect();
        let word = name_of(&standing.verdict.verdict);
        json!({ "word": word, "by_person": standing.by_person, "reasoning": standing.verdict.reasoning, "issues": issues })
    });
    let facts = json!({
        "max_iterations": settings.max_iterations,
        "promise": settings.completion_promise,
        "judges": judges,
        "maps_coverage": (settings.coverage || !settings.proof.is_off()) && assignment.is_some_and(|assignment| assignment.outputs.iter().any(|name| name == COVERAGE)),
        "open_tasks": open_tasks,
        "open_count": snapshot.plan.open_tasks().count(),
        "done_count": snapshot.plan.done_count(),
        "verdict": verdict,
        "stalled": build.progress.streak >= 2,
        "last_try": if job.role == role::IMPLEMENTER { &build.last_try } else { "" },
    });
    let writer = [role::PLANNER, role::IMPLEMENTER].into_iter().find(|name| *name == job.role);
    let mut briefing = Briefing::new(&job.role, writer.unwrap_or("observer"), facts).with_gates(ctx);

    for (seat, turn) in loop_state.latest.iter().filter(|(seat, _)| ctx.requirements.roles.contains(seat)) {
        briefing = briefing.paper(format!("reports/{seat}.md"), Source::report_of(turn));
    }
    if let Some(claims) = build.outputs.get(COVERAGE) {
        briefing = briefing.paper(COVERAGE, Source::Text(claims.clone()));
    }
    if !judges && job.role != role::TESTER {
        return briefing;
    }
    let Some(git_state) = &snapshot.git_state else {
        return briefing;
    };
    let (from, to) = (|| git_state.origin.clone(), || git_state.code.clone());
    briefing = briefing.paper("changes.diff", Source::Patch { from: from(), to: to() });
    if !judges {
        return briefing;
    }
    briefing = with_last_review(briefing, build, &git_state.code);
    if squash::is_on(ctx) {
        briefing = briefing
            .fact("max_subject_length", squash::longest_subject(ctx))
            .lookup("subjects", Source::Subjects);
    }
    let respecified =
        if loop_state.first_spec != ctx.basis.spec { loop_state.first_work.clone() } else { None };
    let violations: Vec<_> =
        loop_state.incidents.iter().map(|incident| format!("{}: {}", incident.turn, incident.what)).collect();
    briefing
        .fact("violations", violations)
        .fact(
            "held",
            ctx.requirements
                .held
                .iter()
                .filter(|term| !term.is_finding())
                .map(ToString::to_string)
                .collect::<Vec<_>>(),
        )
        .lookup("diff_stat", Source::DiffStat { from: from(), to: to() })
        .lookup("strays", Source::Strays)
        .lookup("leftovers", Source::Changes { from: to(), to: git_state.tree.clone() })
        .lookup("touched_tests", Source::TouchedTests { from: from(), to: to() })
        .lookup(
            "spec_changes",
            respecified.map_or(Source::Text(String::new()), |turn| Source::SpecChanges { turn }),
        )
        .paper("reviewer-packet.md", Source::Part("packet"))
}

/// A second review gets the issues of the first, and what has changed since.
fn with_last_review(briefing: Briefing, build: &Build, code: &Oid) -> Briefing {
    let Some((reviewed, verdict)) = &build.last_review else { return briefing };
    // Unless a person has spoken since, those issues are shown as the last verdict.
    let is_replaced = build.standing.as_ref().is_none_or(|standing| standing.by_person);
    let issues: Vec<_> =
        verdict.open_issues.iter().filter(|_| is_replaced).map(ToString::to_string).collect();
    let (from, to) = (|| reviewed.clone(), || code.clone());
    briefing
        .fact("earlier_issues", issues)
        .lookup("since_review", Source::DiffStat { from: from(), to: to() })
        .paper("since-review.diff", Source::Patch { from: from(), to: to() })
}
