//! What `cargo test` and `cargo nextest` print.

use std::collections::HashMap;

use super::{DOCTEST, Status, TestResult, block, join};

pub fn parse(lines: &[&str]) -> Vec<TestResult> {
    let nextest = parse_nextest(lines);
    let mut tests = if nextest.is_empty() { parse_libtest(lines) } else { nextest };
    let first_error = lines.iter().position(|line| line.starts_with("error")).unwrap_or_default();
    for target in lines.iter().filter_map(|line| line.strip_prefix("error: could not compile ")) {
        let target = target.split(" due to ").next().unwrap_or(target).replace('`', "");
        tests.push(TestResult::new(target, Status::NotBuilt, block(&lines[first_error..], |_| true)));
    }
    tests
}

fn parse_libtest(lines: &[&str]) -> Vec<TestResult> {
    let mut tests: Vec<TestResult> = Vec::new();
    let (mut binary, mut is_running, mut failed) = (String::new(), false, HashMap::new());
    // With one thread a test's name is printed before it runs, and its result may come lines later.
    let mut unfinished = None;
    for (number, line) in lines.iter().enumerate() {
        if let Some(name) = binary_name(line.trim()) {
            (binary, is_running) = (name, false);
        } else if line.starts_with("running ") && line.trim_end_matches('s').ends_with(" test") {
            (is_running, unfinished) = (true, None);
        } else if *line == "failures:" || *line == "successes:" || line.starts_with("test result: ") {
            is_running = false;
        } else if is_running
            && let Some((name, rest)) = line.strip_prefix("test ").and_then(|it| it.split_once(" ... "))
        {
            let status = status(rest);
            unfinished = status.is_none().then_some(tests.len());
            failed.insert(without_mode(name), tests.len());
            tests.push(TestResult::new(full_name(&binary, name), status.unwrap_or(Status::Failed), ""));
        } else if is_running && let Some((index, status)) = unfinished.zip(status(line)) {
            (tests[index].status, unfinished) = (status, None);
        } else if let Some(name) =
            line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----"))
            && let Some(test) =
                failed.get(name).map(|index| &mut tests[*index]).filter(|it| it.status.is_failure())
        {
            test.output =
                block(&lines[number + 1..], |line| !line.starts_with("---- ") && line != "failures:");
        }
    }
    tests
}

/// From `Running unittests src/lib.rs (target/debug/deps/calc-1f2e)`, without the hash, which changes.
fn binary_name(line: &str) -> Option<String> {
    if line.starts_with("Doc-tests ") {
        return Some(DOCTEST.trim_end_matches(':').to_owned());
    }
    let (source, program) = line.strip_prefix("Running ")?.strip_suffix(')')?.split_once(" (")?;
    let (name, _) = program.rsplit('/').next()?.rsplit_once('-')?;
    Some(source.strip_prefix("unittests ").map_or_else(|| source.to_owned(), |file| format!("{name}/{file}")))
}

fn status(word: &str) -> Option<Status> {
    match word.split([',', ' ']).next()? {
        "ok" => Some(Status::Passed),
        "FAILED" => Some(Status::Failed),
        "ignored" => Some(Status::Skipped),
        _ => None,
    }
}

fn without_mode(name: &str) -> &str {
    [" - should panic", " - compile fail", " - compile"]
        .iter()
        .find_map(|mode| name.strip_suffix(mode))
        .unwrap_or(name)
}

/// A documentation test is printed as `src/lib.rs - add (line 12)`, and its line changes with every edit above it.
fn full_name(binary: &str, name: &str) -> String {
    match without_mode(name).rsplit_once("(line ").and_then(|(rest, _)| rest.split_once(" - ")) {
        Some((file, item)) => join([binary, file, item.trim()]),
        None => join([binary, without_mode(name)]),
    }
}

/// Lines such as `PASS [   0.004s] (1/9) calc tests::adds`. Failures are listed again after the summary.
fn parse_nextest(lines: &[&str]) -> Vec<TestResult> {
    let end = lines.iter().position(|line| line.trim_start().starts_with("Summary [")).unwrap_or_default();
    let test = |(number, line): (usize, &&str)| {
        let (name, status) = nextest_line(line)?;
        let is_output = |line: &str| status.is_failure() && nextest_line(line).is_none();
        Some(TestResult::new(name, status, block(&lines[number + 1..end], is_output)))
    };
    lines[..end].iter().enumerate().filter_map(test).collect()
}

fn nextest_line(line: &str) -> Option<(String, Status)> {
    let (word, rest) = line.trim_start().split_once(" [")?;
    let status = match word {
        "PASS" | "LEAK" => Status::Passed,
        "SKIP" => Status::Skipped,
        "FAIL" | "TIMEOUT" | "SIGABRT" | "SIGSEGV" => Status::Failed,
        _ if word.starts_with("TRY ") && word.ends_with(" PASS") => Status::Passed,
        _ => return None,
    };
    let (_, rest) = rest.split_once("] ")?;
    let rest = rest.strip_prefix('(').and_then(|rest| rest.split_once(") ")).map_or(rest, |(_, rest)| rest);
    Some((join(rest.split_whitespace()), status))
}
