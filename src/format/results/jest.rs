//! The JSON report of Jest, which Vitest writes too.

use serde::Deserialize;

use super::{Status, TestResult, join};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: String,
    assertion_results: Vec<Test>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

pub fn parse(json: &str) -> Result<Vec<TestResult>, String> {
    let report: Report = serde_json::from_str(json).map_err(|error| error.to_string())?;
    Ok(report.test_results.into_iter().flat_map(tests).collect())
}

fn tests(file: File) -> Vec<TestResult> {
    let test = |test: Test| {
        let status = match test.status.as_str() {
            "passed" => Status::Passed,
            "failed" => Status::Failed,
            _ => Status::Skipped,
        };
        let parts = [&file.name].into_iter().chain(&test.ancestor_titles).chain([&test.title]);
        TestResult::new(
            join(parts.map(String::as_str)),
            status,
            test.failure_messages.unwrap_or_default().join("\n"),
        )
    };
    let mut tests: Vec<_> = file.assertion_results.into_iter().map(test).collect();
    if file.status == "failed" && !tests.iter().any(|test| test.status.is_failure()) {
        let status = if tests.is_empty() { Status::NotBuilt } else { Status::Failed };
        tests.push(TestResult::new(file.name, status, file.message));
    }
    tests
}
