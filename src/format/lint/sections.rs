//! Sections that are missing, and those that the daemon reads.

use super::{Report, Rule, Subject};
use crate::format::markdown::{Kind, Line, Opening};
use crate::format::problem::Checked;
use crate::format::spec::{TEST_COMMANDS, binding, section, seed};

pub fn check(subject: &Subject, report: &mut Report) {
    let Subject { path, spec, around, document } = subject;
    if !document.lines.iter().any(opens_out_of_scope) {
        let message = "nothing is ruled out, so the work and its review can keep growing";
        let fix = "add `## Out of Scope`, with what the reviewer must not ask for";
        report.add(Rule::NoOutOfScope, spec.body_line, message, fix);
    }
    if spec.test_command.is_none() && !around.has_test_command {
        let line = spec.section(TEST_COMMANDS).map_or(spec.body_line, |section| section.line);
        let message = "there is no test command, so the loop can only complete unverified";
        let fix = "put one in a fenced block under `## Test Commands`, or set `tests.commands`";
        report.add(Rule::NoTestCommand, line, message, fix);
    }
    relay(Rule::BadDelegationSeed, seed::read(path, spec), report);
    if let Some(binding) = relay(Rule::BadHorizonBinding, binding::read(path, spec), report)
        && let Some(known) = around.horizons.filter(|known| !known.contains(&binding.horizon_ref))
    {
        let fix = match known {
            [] => "add it to horizons.json, or delete the section".to_owned(),
            _ => format!("name one of {}, or add it to horizons.json", known.join(", ")),
        };
        let message = format!("there is no horizon `{}`", binding.horizon_ref);
        report.add(Rule::BadHorizonBinding, binding.line, message, fix);
    }
}

/// A heading, or a label such as "Out of scope: ...".
fn opens_out_of_scope(line: &Line) -> bool {
    let label = Opening::of(line.text).content.split(':').next().unwrap_or_default();
    line.kind == Kind::Prose
        && ["Out of Scope", "Non-Goals", "Not in Scope"].iter().any(|name| section::is_named(label, name))
}

/// Reports the problems that reading a section raised, and gives its value.
fn relay<T>(rule: Rule, read: Option<Checked<T>>, report: &mut Report) -> Option<T> {
    let (value, problems) =
        read?.map_or_else(|problems| (None, problems), |(value, rest)| (Some(value), rest));
    for problem in problems {
        report.add(rule, problem.line, problem.message, problem.hint);
    }
    value
}
