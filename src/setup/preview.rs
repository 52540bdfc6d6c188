//! What a loop would run, in words.

use std::path::Path;

use super::Subject;
use crate::engine::Action;
use crate::format::job::Job;
use crate::format::settings::{Settings, Workflow};
use crate::format::state::name_of;
use crate::format::text::{self, count, some_of};
use crate::format::tree::branch_of;
use crate::query::inspect::LoopView;
use crate::world::World;

type Row = (String, String);

/// `subject` is none for a loop whose settings cannot be read.
pub fn describe(view: &LoopView, subject: Option<&Subject>, world: &World) -> String {
    let snapshot = &view.snapshot;
    let mut rows = vec![row("spec", snapshot.spec.path.display())];
    if let Some(subject) = subject {
        rows.push(row("workspace", workspace(view, subject, world)));
        rows.extend(subject.settings.copy.iter().map(|glob| row("copy", glob)));
        rows.extend(subject.setup().iter().map(|command| row("setup", command)));
        rows.extend(roles(view, subject, world));
        if subject.changes_code() {
            rows.extend(gate_rows(view, subject));
        }
        rows.push(row("caps", caps(&subject.settings)));
    }
    rows.push(row("next", next(view)));
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let lines = rows.iter().flat_map(|(name, value)| {
        let names = [name.as_str()].into_iter().chain(std::iter::repeat(""));
        names.zip(value.lines()).map(|(name, line)| format!("  {name:width$}  {line}\n"))
    });
    format!("{} ({})\n{}", snapshot.id, snapshot.workflow(), lines.collect::<String>())
}

fn row(name: &str, value: impl ToString) -> Row {
    (name.to_owned(), value.to_string())
}

fn workspace(view: &LoopView, subject: &Subject, world: &World) -> String {
    let (id, settings) = (&view.snapshot.id, &subject.settings);
    if view.snapshot.is_in_place() {
        return format!("in place, in {}", world.store.root.display());
    }
    let base =
        settings.base.clone().or(view.snapshot.git_state.as_ref().map(|git_state| git_state.base.clone()));
    let base = base.or_else(|| world.git.main_branch().ok()).unwrap_or_else(|| "the main branch".into());
    let branch =
        if subject.changes_code() { format!("on branch {}", branch_of(id)) } else { "for reading".into() };
    format!("a worktree {branch}, from {base}\n{}", world.host.worktrees_dir.join(id).display())
}

fn roles(view: &LoopView, subject: &Subject, world: &World) -> Vec<Row> {
    let players = subject.players(&view.outside.installed).into_iter().map(|(seat, cast)| {
        let argv = subject.invocation(&cast, Path::new("WORKSPACE"), Path::new("DESK"), world).argv;
        let line = shlex::try_join(argv.iter().map(String::as_str)).unwrap_or_else(|_| argv.join(" "));
        let model = cast.model.map_or_else(|| "its default model".into(), |model| format!("model {model}"));
        let thinking =
            cast.thinking.map(|level| format!(", thinking {}", name_of(&level))).unwrap_or_default();
        (seat, format!("runner {}, {model}{thinking}\n$ {}", cast.runner, text::one_line(&line)))
    });
    players.collect()
}

fn gate_rows(view: &LoopView, subject: &Subject) -> Vec<Row> {
    let active_gates = view.decision_context().gates();
    let names = active_gates
        .iter()
        .map(|it| format!("{}{}", it.gate.name(), if it.schedule.required { "" } else { " (not required)" }));
    let names: Vec<_> =
        names.chain(subject.settings.approval.is_required().then(|| "approval".to_owned())).collect();
    let mut tests: Vec<_> =
        subject.tests().iter().chain(subject.spec_test()).map(|it| row("tests", it)).collect();
    if tests.is_empty() {
        tests.push(row("tests", "none, so it would complete unverified"));
    }
    [row("gates", if names.is_empty() { "none".into() } else { names.join(", ") })]
        .into_iter()
        .chain(tests)
        .collect()
}

fn caps(settings: &Settings) -> String {
    let rounds = match settings.workflow {
        Workflow::Build if settings.max_iterations > 0 => {
            Some(count(settings.max_iterations as usize, "iteration"))
        }
        Workflow::Steps => Some(format!("{} a step", count(settings.steps.attempts as usize, "attempt"))),
        Workflow::Debate => Some(count(settings.debate.convergence.max_rounds as usize, "round")),
        Workflow::Build | Workflow::Construct => None,
    };
    let (budget, timeouts) = (&settings.budget, &settings.timeouts);
    let caps = [
        rounds,
        (timeouts.enabled && timeouts.default > 0).then(|| format!("{} s a turn", timeouts.default)),
        budget.usd.map(|usd| format!("${usd}")),
        budget.tokens.map(|tokens| format!("{tokens} tokens")),
        budget.minutes.map(|minutes| format!("{minutes} minutes")),
        (*budget == Default::default()).then(|| "no budget".to_owned()),
    ];
    caps.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn next(view: &LoopView) -> String {
    match &view.action {
        Action::Start(jobs) => format!("start {}", some_of(jobs.iter().map(Job::seat), 8)),
        Action::Nothing | Action::Refuse(_) => {
            text::one_line(&format!("{}: {}", view.status.state, view.status.hint))
        }
        _ => "go on from where it was".to_owned(),
    }
}
