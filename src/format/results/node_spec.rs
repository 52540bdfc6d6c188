//! The `spec` reporter of node:test, which is the default from Node 23 on.

use super::tap::{close_parent, is_script};
use super::{Status, TestResult, block, indent};

pub fn parse(lines: &[&str]) -> Vec<TestResult> {
    if !lines.iter().any(|line| line.starts_with("ℹ tests ")) {
        return Vec::new();
    }
    let mut tests: Vec<(usize, TestResult)> = Vec::new();
    let (mut is_repeating, mut after_last) = (false, 0);
    for (number, line) in lines.iter().enumerate() {
        // The failures are listed again at the end, and later versions show their errors only there.
        is_repeating = *line == "✖ failing tests:" || (is_repeating && !is_of_a_new_run(line));
        let Some((name, status)) = result(line.trim()) else { continue };
        let depth = indent(line);
        let below = &lines[number + 1..];
        let output =
            block(below, |line| (line.is_empty() || indent(line) > depth) && result(line.trim()).is_none());
        if is_repeating {
            let lacks_output =
                |test: &TestResult| test.status == Status::Failed && test.output.trim().is_empty();
            if let Some((_, test)) =
                tests.iter_mut().find(|(_, test)| lacks_output(test) && test.name.ends_with(name))
            {
                test.output = output;
            }
            continue;
        }
        let test = if status == Status::Failed && is_script(name) {
            TestResult::new(name, Status::NotBuilt, lines[after_last..number].join("\n"))
        } else {
            TestResult::new(name, status, output)
        };
        let first_child = tests.iter().rposition(|(inner, _)| *inner <= depth).map_or(0, |at| at + 1);
        let is_suite = first_child < tests.len();
        close_parent(&mut tests, first_child, depth, test, is_suite);
        after_last = number + 1;
    }
    tests.into_iter().map(|(_, test)| test).collect()
}

fn is_of_a_new_run(line: &str) -> bool {
    line.starts_with(['✔', '▶'])
}

fn result(line: &str) -> Option<(&str, Status)> {
    let (sign, rest) = line.split_once(' ')?;
    let status = match sign {
        "✔" | "▶" => Status::Passed,
        "✖" => Status::Failed,
        "﹣" | "⚠" => Status::Skipped,
        _ => return None,
    };
    let (timed, directive) = rest.rsplit_once("ms)")?;
    let (name, _) = timed.rsplit_once(" (")?;
    Some((name, if directive.contains('#') { Status::Skipped } else { status }))
}
