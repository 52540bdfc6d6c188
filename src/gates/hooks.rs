//! The hooks gate: the repository's pre-commit and commit-msg hooks must accept the whole change as one commit.

use super::{Inputs, Row, Run, Schedule, Timing};
use crate::format::digest::Digest;
use crate::format::job::Gate;
use crate::format::launch::{End, Exit};
use crate::format::term::Term;
use crate::format::text;
use crate::format::turn::GateReport;
use crate::git::hooks::{COMMIT_MSG, PRE_COMMIT};

const DETAIL_BYTES: usize = 6_000;
/// How `run.sh` says that the repository lacks a hook.
const ABSENT: &str = "superloop: there is no ";

pub const ROW: Row = Row {
    gate: Gate::Hooks,
    schedule,
    run: Run::Commands(report),
    sees_beyond_code: false,
    terms: |requirements| Vec::from_iter(requirements.settings.git.hooks.then_some(Term::Gate(Gate::Hooks))),
    restore: |requirements, term| {
        if *term == Term::Gate(Gate::Hooks) {
            requirements.settings.to_mut().git.hooks = true;
        }
    },
    describe: |_| {
        Some("the repository's commit hooks accept the whole change; what they rewrite is kept".into())
    },
    paths: |_| Vec::new(),
};

fn schedule(inputs: &Inputs<'_>) -> Option<Schedule> {
    let (message, code) = (inputs.commit_message.as_ref()?, &inputs.basis.code);
    let base = inputs.base.filter(|base| *base != code)?;
    Some(Schedule {
        timing: Timing::AfterWork,
        required: true,
        key: Digest::of_value(&(base, code, message)),
        commands: vec![PRE_COMMIT.into(), COMMIT_MSG.into()],
    })
}

fn report(inputs: &Inputs<'_>, hooks: &[String], exit: &Exit) -> GateReport {
    let ran: Vec<_> = hooks.iter().zip(&exit.runs).filter(|(_, run)| !run.tail.starts_with(ABSENT)).collect();
    let refused: Vec<_> = ran.iter().copied().filter(|(_, run)| run.code != 0).collect();
    let names =
        |runs: &[(&String, _)]| runs.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    let ok = exit.end == End::Finished && refused.is_empty() && exit.runs.len() == hooks.len();
    let summary = match &exit.end {
        _ if ok && ran.is_empty() => "the repository has no commit hook".into(),
        _ if ok => format!("passed ({})", names(&ran)),
        End::TimedOut | End::Silent => format!("timed out after {} s", exit.awake_ms / 1000),
        End::Unstartable(reason) => format!("could not start: {reason}"),
        _ => format!("refused by {}", names(&refused)),
    };
    let detail = refused.iter().map(|(name, run)| {
        let output = text::printable(&text::uncoloured(text::tail(run.tail.trim_end(), DETAIL_BYTES)));
        let message = inputs.commit_message.as_deref().unwrap_or_default();
        let advice = match name.as_str() {
            COMMIT_MSG => format!(
                "Write another message in commit-message.json. This one was:\n{}",
                text::indented(message)
            ),
            _ => String::new(),
        };
        format!("$ {name}\n{output}\n{advice}")
    });
    GateReport { ok, summary, detail: detail.collect(), ..GateReport::default() }
}
