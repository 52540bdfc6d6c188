//! What `go test -v` prints, also inside the events of `go test -json`.

use std::collections::HashMap;

use serde::Deserialize;

use super::{Status, TestResult, block, join};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    #[serde(default, alias = "ImportPath")]
    package: String,
    output: String,
}

pub fn parse(lines: &[&str]) -> Vec<TestResult> {
    let events = lines.iter().filter(|line| line.starts_with("{\"") && line.contains("\"Action\":"));
    let mut events: Vec<Event> = events.filter_map(|line| serde_json::from_str(line).ok()).collect();
    if events.is_empty() {
        return parse_text(lines);
    }
    // The events of packages are interleaved, where their text is not.
    events.sort_by(|a, b| a.package.cmp(&b.package));
    let text: String = events.into_iter().map(|event| event.output).collect();
    parse_text(&text.lines().collect::<Vec<_>>())
}

fn parse_text(lines: &[&str]) -> Vec<TestResult> {
    let (mut tests, mut package) = (Vec::new(), Package::default());
    for (number, line) in lines.iter().enumerate() {
        let Some((failed, name, rest)) = package_line(line) else {
            package.read(line);
            continue;
        };
        if rest.contains("[build failed]") || rest.contains("[setup failed]") {
            tests.push(TestResult::new(name, Status::NotBuilt, compiler_errors(lines, name)));
        } else {
            tests.extend(std::mem::take(&mut package).finish(name, failed, &lines[..number]));
        }
    }
    tests
}

/// The line that ends a package's output.
fn package_line(line: &str) -> Option<(bool, &str, &str)> {
    let rest = line.strip_prefix("ok  \t").or_else(|| line.strip_prefix("FAIL\t"))?;
    let (name, rest) = rest.split_once(['\t', ' ']).unwrap_or((rest, ""));
    Some((line.starts_with("FAIL"), name, rest))
}

fn compiler_errors(lines: &[&str], package: &str) -> String {
    let names_it = |line: &&str| line.strip_prefix("# ").is_some_and(|rest| rest.contains(package));
    let first =
        lines.iter().position(names_it).or_else(|| lines.iter().position(|line| line.starts_with("# ")));
    let is_error = |line: &str| !line.starts_with("=== ") && package_line(line).is_none();
    first.map(|first| block(&lines[first..], is_error)).unwrap_or_default()
}

#[derive(Default)]
struct Package<'a> {
    started: Vec<&'a str>,
    ended: HashMap<&'a str, Status>,
    printed: HashMap<&'a str, Vec<&'a str>>,
    current: &'a str,
}

impl<'a> Package<'a> {
    fn read(&mut self, line: &'a str) {
        let signs =
            [("--- PASS: ", Status::Passed), ("--- FAIL: ", Status::Failed), ("--- SKIP: ", Status::Skipped)];
        // A test that prints no line end leaves its text before the sign.
        let ended = signs
            .iter()
            .find_map(|(sign, status)| Some((line.split_once(sign)?.1.rsplit_once(" (")?.0, *status)));
        if let Some((name, status)) = ended {
            if !self.printed.contains_key(name) {
                self.start(name);
            }
            self.ended.entry(name).and_modify(|worst| *worst = status.max(*worst)).or_insert(status);
            self.current = name;
        } else if let Some((action, name)) = line.strip_prefix("=== ").and_then(|rest| rest.split_once(' ')) {
            self.current = name.trim();
            if action == "RUN" && !self.printed.contains_key(self.current) {
                self.start(self.current);
            }
        } else if let Some(printed) = self.printed.get_mut(self.current) {
            printed.push(line);
        }
    }

    fn start(&mut self, name: &'a str) {
        self.started.push(name);
        self.printed.insert(name, Vec::new());
    }

    /// A test that started and never ended was running when the process died.
    fn finish(self, package: &str, failed: bool, above: &[&str]) -> Vec<TestResult> {
        let test = |name: &&str| {
            let status = self.ended.get(name).copied().unwrap_or(Status::Failed);
            let output = if status.is_failure() { self.printed[name].join("\n") } else { String::new() };
            TestResult::new(join([package, name]), status, output)
        };
        let mut tests: Vec<_> = self.started.iter().map(test).collect();
        if failed && !tests.iter().any(|test| test.status.is_failure()) {
            let status = if tests.is_empty() { Status::NotBuilt } else { Status::Failed };
            tests.push(TestResult::new(package, status, above[above.len().saturating_sub(30)..].join("\n")));
        }
        tests
    }
}
