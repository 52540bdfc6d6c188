//! The test gate: every command must exit 0.

use serde_json::json;

use super::{Inputs, Row, Run, Schedule, Timing};
use crate::format::digest::Digest;
use crate::format::job::Gate;
use crate::format::launch::{End, Exit};
use crate::format::term::Term;
use crate::format::text::{self, count, some_of};
use crate::format::turn::GateReport;

/// The limit on the output shown, for all failing commands together.
const DETAIL_BYTES: usize = 12_000;

pub const ROW: Row = Row {
    gate: Gate::Tests,
    schedule,
    run: Run::Commands(report),
    sees_beyond_code: false,
    terms: |requirements| {
        requirements.settings.tests.commands.iter().cloned().map(Term::TestCommand).collect()
    },
    restore: |requirements, term| {
        if let Term::TestCommand(command) = term {
            requirements.settings.to_mut().tests.commands.push(command.clone());
        }
    },
    describe: |_| None,
    paths: |_| Vec::new(),
};

fn schedule(inputs: &Inputs<'_>) -> Option<Schedule> {
    let tests = &inputs.requirements.settings.tests;
    (!tests.commands.is_empty()).then(|| Schedule {
        timing: Timing::of(tests.mode),
        required: true,
        key: Digest::of_value(&(&inputs.basis.code, &tests.commands)),
        commands: tests.commands.clone(),
    })
}

fn report(commands: &[String], exit: &Exit) -> GateReport {
    let failed: Vec<_> = commands.iter().zip(&exit.runs).filter(|(_, run)| run.code != 0).collect();
    let ok = exit.end == End::Finished && failed.is_empty() && exit.runs.len() == commands.len();
    let brief = |command: &str| text::brief(command, 60);
    let summary = match &exit.end {
        _ if ok => format!("passed ({})", count(commands.len(), "command")),
        End::TimedOut | End::Silent => format!("timed out after {} s", exit.awake_ms / 1000),
        End::Unstartable(reason) => format!("could not start: {reason}"),
        _ => format!(
            "failed: {}",
            some_of(
                failed.iter().map(|(command, run)| format!("`{}` exits {}", brief(command), run.code)),
                3
            )
        ),
    };
    let share = DETAIL_BYTES / failed.len().max(1);
    let detail = failed.iter().map(|(command, run)| {
        format!("$ {}\n{}\n", brief(command), text::printable(text::tail(&run.tail, share)).trim_end())
    });
    let exit_code = failed.last().map_or(i32::from(!ok), |(_, run)| run.code);
    GateReport { ok, summary, detail: detail.collect(), data: json!({ "exit_code": exit_code }) }
}
