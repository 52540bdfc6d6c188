//! The Test Anything Protocol, as node:test, tape, bats and prove print it.

use super::{Status, TestResult, block, indent, join};

const SCRIPTS: [&str; 6] = [".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"];

pub fn parse(lines: &[&str]) -> Vec<TestResult> {
    let is_plan = |line: &&str| {
        line.strip_prefix("1..").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    if !lines.iter().any(|line| line.starts_with("TAP version") || is_plan(line)) {
        return Vec::new();
    }
    // A parent's line comes after those of its subtests, so each test keeps its depth until then.
    let mut tests: Vec<(usize, TestResult)> = Vec::new();
    let (mut yaml_depth, mut after_last) = (None, 0);
    let (is_tape, mut title) = (is_tape(lines), None);
    for (number, line) in lines.iter().enumerate() {
        let depth = indent(line);
        match (yaml_depth, line.trim()) {
            (Some(open), "...") if depth == open => (yaml_depth, after_last) = (None, number + 1),
            (Some(open), rest) if depth >= open || rest.is_empty() => {}
            (_, "---") if number == after_last => yaml_depth = Some(depth),
            (_, rest) => {
                yaml_depth = None;
                if is_tape && let Some(comment) = line.strip_prefix("# ") {
                    match comment.strip_prefix("SKIP ") {
                        Some(name) => tests.push((0, TestResult::new(name, Status::Skipped, ""))),
                        None => title = Some((comment, tests.len())),
                    }
                }
                let Some((name, status)) = test_point(rest) else { continue };
                let details = diagnostics(&lines[number + 1..], depth);
                let first_child = tests.iter().rposition(|(inner, _)| *inner <= depth).map_or(0, |at| at + 1);
                let test = with_output(name, status, &details, &lines[after_last..number]);
                match title {
                    Some((title, at)) => add_assertion(&mut tests, at, title, test),
                    None => {
                        close_parent(&mut tests, first_child, depth, test, details.contains("type: 'suite'"))
                    }
                }
                after_last = number + 1;
            }
        }
    }
    // An exception ends tape's process in the middle of a test, before the plan.
    if let Some((title, at)) = title.filter(|_| !lines.iter().any(is_plan)) {
        let crash =
            TestResult::new("it did not finish", Status::Failed, block(&lines[after_last..], |_| true));
        add_assertion(&mut tests, at, title, crash);
    }
    tests.into_iter().map(|(_, test)| test).collect()
}

/// tape names each test in a comment, and prints one test point for each assertion below it.
fn is_tape(lines: &[&str]) -> bool {
    let mut from_header = lines.iter().skip_while(|line| **line != "TAP version 13").skip(1);
    from_header.next().is_some_and(|line| line.starts_with("# "))
        && !lines.iter().any(|line| line.starts_with("# Subtest"))
        && !from_header.any(|line| line.starts_with("ok 1 - ") || line.starts_with("not ok 1 - "))
}

/// Counts an assertion towards the test called `title`, which is `tests[at]` once it has one.
fn add_assertion(tests: &mut Vec<(usize, TestResult)>, at: usize, title: &str, assertion: TestResult) {
    let output = format!("{}\n{}", assertion.name, assertion.output);
    let test = TestResult::new(title, assertion.status, output);
    match tests.get_mut(at) {
        None => tests.push((0, test)),
        Some((_, so_far)) if so_far.status == Status::Skipped => *so_far = test,
        Some((_, so_far)) if test.status.is_failure() && !so_far.status.is_failure() => *so_far = test,
        Some(_) => {}
    }
}

fn test_point(line: &str) -> Option<(String, Status)> {
    let (status, rest) = match line.strip_prefix("not ok") {
        Some(rest) => (Status::Failed, rest),
        None => (Status::Passed, line.strip_prefix("ok")?),
    };
    // Go prints `ok  \tpackage`.
    if !(rest.is_empty() || rest.starts_with(' ')) || rest.starts_with("  \t") {
        return None;
    }
    let unnumbered = rest.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
    let is_directive =
        |after: &str| ["skip", "todo"].iter().any(|word| after.trim_start().to_lowercase().starts_with(word));
    let (name, status) = match unnumbered.rsplit_once(" #") {
        Some((name, after)) if is_directive(after) => (name, Status::Skipped),
        Some((name, after)) if after.starts_with(" time=") => (name, status),
        _ => (unnumbered, status),
    };
    let name = name.trim().trim_start_matches("- ").replace("\\#", "#").replace("\\\\", "\\");
    Some((if name.is_empty() { "test".to_owned() } else { name }, status))
}

/// The YAML block or the comments below a test's line.
fn diagnostics(below: &[&str], depth: usize) -> String {
    if below.first().is_some_and(|line| line.trim() == "---") {
        let is_noise = |line: &&str| line.contains("duration_ms:") || line.contains("(node:");
        let yaml = block(&below[1..], |line| line.trim() != "...");
        let lines = yaml.lines().filter(|line| !is_noise(line));
        return lines.map(|line| line.get(depth + 2..).unwrap_or(line)).collect::<Vec<_>>().join("\n");
    }
    block(below, |line| line.trim_start().starts_with('#') && !line.contains("# Subtest"))
}

/// Node reports a file that fails to load as one test, with what the process printed above it.
fn with_output(name: String, status: Status, details: &str, above: &[&str]) -> TestResult {
    if status == Status::Failed && is_script(&name) && details.contains("exitCode:") {
        let printed =
            above.iter().filter(|line| !line.contains("node:internal") && !line.contains("# Subtest"));
        let printed: Vec<_> = printed.filter_map(|line| line.trim_start().strip_prefix("# ")).collect();
        return TestResult::new(name, Status::NotBuilt, printed.join("\n"));
    }
    TestResult::new(name, status, details)
}

pub fn is_script(name: &str) -> bool {
    !name.contains(' ') && SCRIPTS.iter().any(|extension| name.ends_with(extension))
}

/// Puts the parent's name before those of `tests[first_child..]`, and adds the parent if it says more than they do.
pub fn close_parent(
    tests: &mut Vec<(usize, TestResult)>,
    first_child: usize,
    depth: usize,
    parent: TestResult,
    is_suite: bool,
) {
    let children = &mut tests[first_child..];
    for (child_depth, child) in children.iter_mut() {
        (*child_depth, child.name) = (depth, join([parent.name.as_str(), &child.name]));
        if parent.status == Status::Skipped {
            child.status = Status::Skipped;
        }
    }
    let is_explained = children.iter().any(|(_, child)| child.status.is_failure());
    let says_nothing = is_suite && (parent.status == Status::Passed || is_explained);
    if !says_nothing {
        tests.push((depth, parent));
    }
}
