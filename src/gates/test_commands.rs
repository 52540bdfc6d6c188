//! The test gate: every command must exit 0, unless a strict proof excuses each test that failed.

use serde_json::json;

use super::{Inputs, Row, Run, Schedule, Timing, proof};
use crate::format::digest::Digest;
use crate::format::job::Gate;
use crate::format::launch::{End, Exit};
use crate::format::proof::CheckOutcome;
use crate::format::results::{Selector, Suite, TestResult};
use crate::format::settings::ProofMode;
use crate::format::term::Term;
use crate::format::text::{self, count, some_of};
use crate::format::turn::{GateReport, PerTest};

/// The limit on the output shown, for all failing commands together.
const DETAIL_BYTES: usize = 12_000;
/// How many failing tests are shown with their output.
const TESTS_SHOWN: usize = 8;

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
        key: inputs.requirements.settings.project().add_to(match inputs.requirements.settings.proof {
            ProofMode::Strict => Digest::of_value(&(
                &inputs.basis.code,
                &tests.commands,
                inputs.base,
                &tests.known_failures,
                &tests.report,
            )),
            _ => Digest::of_value(&(&inputs.basis.code, &tests.commands)),
        }),
        commands: tests.commands.clone(),
    })
}

fn report(inputs: &Inputs<'_>, commands: &[String], exit: &Exit) -> GateReport {
    let (by_codes, suite) = (by_exit_codes(commands, exit), Suite::of(&exit.runs));
    if by_codes.ok || exit.end != End::Finished || suite.failures().next().is_none() {
        return by_codes;
    }
    let settings = &inputs.requirements.settings;
    let (inherited, known) = (proof::inherited(inputs), Selector::new(&settings.tests.known_failures));
    let is_excused = |test: &&TestResult| {
        settings.proof == ProofMode::Strict
            && (inherited.binary_search(&test.name).is_ok() || known.matches(&test.name))
    };
    let (excused, failures): (Vec<_>, Vec<_>) = suite.failures().partition(is_excused);
    let names = |tests: &[&TestResult]| some_of(tests.iter().map(|test| text::brief(&test.label(), 120)), 5);
    if failures.is_empty() {
        let summary = format!("passed, apart from inherited or known failures: {}", names(&excused));
        let is_explained = suite.other_failure.is_none() && suite.problem.is_none();
        return if is_explained {
            GateReport { ok: true, summary, detail: String::new(), ..by_codes }
        } else {
            by_codes
        };
    }
    let share = DETAIL_BYTES / failures.len().min(TESTS_SHOWN);
    let outputs = failures
        .iter()
        .take(TESTS_SHOWN)
        .map(|test| format!("--- {}\n{}\n", test.label(), text::ends(&test.output, share)));
    let others = failures.iter().skip(TESTS_SHOWN).take(100).map(|test| format!("--- {}\n", test.label()));
    let detail: String = outputs
        .chain(others)
        .chain(suite.other_failure.iter().map(|output| format!("--- a command: {output}\n")))
        .collect();
    let summary = format!("failed: {}", names(&failures));
    let per_test = Some(PerTest { outcome: CheckOutcome::Failed, held: Vec::new() });
    GateReport { summary, detail: text::printable(&detail), per_test, ..by_codes }
}

fn by_exit_codes(commands: &[String], exit: &Exit) -> GateReport {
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
    GateReport {
        ok,
        summary,
        detail: detail.collect(),
        data: json!({ "exit_code": exit_code }),
        per_test: None,
    }
}
