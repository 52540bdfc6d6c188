//! What `python -m unittest -v` prints, and Django's runner.

use std::collections::HashMap;

use super::{Status, TestResult, block, join};

const RULE: &str = "======================================================================";
/// The class that stands for a module that could not be imported.
const FAILED_IMPORT: &str = "unittest.loader._FailedTest";

pub fn parse(lines: &[&str]) -> Vec<TestResult> {
    if !lines.iter().any(|line| line.starts_with("Ran ") && line.contains(" test") && line.ends_with('s')) {
        return Vec::new();
    }
    let (mut tests, mut places) = (Vec::<TestResult>::new(), HashMap::new());
    let mut unfinished = None;
    for (number, line) in lines.iter().enumerate() {
        let heading = line.strip_prefix("FAIL: ").or_else(|| line.strip_prefix("ERROR: "));
        if let Some((name, failure)) =
            heading.filter(|_| lines[..number].last() == Some(&RULE)).and_then(name)
        {
            let output = block(&lines[number + 1..], |line| line != RULE && !line.starts_with("Ran "));
            let test = TestResult::new(&name, failure, output.trim_matches(['-', '\n']));
            match places.get(&name) {
                Some(index) => tests[*index] = test,
                None => tests.push(test),
            }
            unfinished = None;
            continue;
        }
        // After a failed subtest, older versions start the next test on the same line.
        let has_result = |line: &&str| line.contains(" ... ");
        let is_start = has_result(line) || lines.get(number + 1).is_some_and(has_result);
        for (name, _) in line.split(" ... ").filter(|_| is_start).filter_map(name) {
            unfinished = Some(tests.len());
            places.insert(name.clone(), tests.len());
            tests.push(TestResult::new(name, Status::Passed, ""));
        }
        // What a test prints can hide its `ok`. Every failure has a heading, so only skips need reading here.
        let result = line.rsplit(" ... ").next().unwrap_or(line);
        let is_skip =
            ["skipped '", "skipped \"", "expected failure"].iter().any(|word| result.starts_with(word));
        if let Some(index) = unfinished.filter(|_| is_skip && !line.starts_with(' ')) {
            tests[index].status = Status::Skipped;
        }
    }
    tests
}

/// From `test_adds (tests.test_calc.Adding.test_adds)`. Before Python 3.11 the brackets held only the class.
/// The status is what a failure of it means.
fn name(text: &str) -> Option<(String, Status)> {
    let (test, rest) = text.split_once(" (")?;
    let (class, _) = rest.split_once(')')?;
    let is_dotted =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    if !is_dotted(test) || !is_dotted(class) {
        return None;
    }
    if class.starts_with(FAILED_IMPORT) {
        return Some((test.to_owned(), Status::NotBuilt));
    }
    let class = class.strip_suffix(test).and_then(|class| class.strip_suffix('.')).unwrap_or(class);
    Some((join([class, test]), Status::Failed))
}
