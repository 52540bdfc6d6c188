//! What one run of all the test commands showed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Status, TestResult};
use crate::format::launch::Run;
use crate::format::text;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Suite {
    tests: BTreeMap<String, TestResult>,
    /// The end of the output of a command that failed though none of its tests did.
    pub other_failure: Option<String>,
    /// Why results may be missing: a time-out, or output that could not be read.
    pub problem: Option<String>,
    /// A failure ended the run early, as with `pytest -x`.
    #[serde(default)]
    pub is_cut_short: bool,
}

impl Suite {
    /// A test that several commands ran counts with its worst result, but a skip in one does not hide a pass in another.
    pub fn of(runs: &[Run]) -> Self {
        let mut suite = Self::default();
        for run in runs {
            let tests = run.results.iter().flat_map(|results| &results.tests);
            if run.code != 0 && !tests.clone().any(|test| test.status.is_failure()) {
                let output = text::uncoloured(text::tail(run.tail.trim_end(), 3 << 10));
                suite.other_failure.get_or_insert(format!("exit {}\n{output}", run.code));
            }
            suite.problem = suite.problem.or_else(|| run.results.as_ref()?.problem.clone());
            suite.is_cut_short |= run.code != 0 && run.tail.contains("! stopping after ");
            suite.extend(tests.cloned());
        }
        suite
    }

    pub fn get(&self, name: &str) -> Option<&TestResult> {
        self.tests.get(name)
    }

    pub fn status(&self, name: &str) -> Option<Status> {
        self.get(name).map(|test| test.status)
    }

    pub fn passes(&self, name: &str) -> bool {
        self.status(name) == Some(Status::Passed)
    }

    pub fn all(&self) -> impl Iterator<Item = &TestResult> + Clone {
        self.tests.values()
    }

    pub fn with(&self, status: Status) -> impl Iterator<Item = &TestResult> + Clone {
        self.all().filter(move |test| test.status == status)
    }

    pub fn failures(&self) -> impl Iterator<Item = &TestResult> + Clone {
        self.all().filter(|test| test.status.is_failure())
    }

    /// How many tests passed or failed.
    pub fn ran(&self) -> usize {
        self.with(Status::Passed).count() + self.with(Status::Failed).count()
    }

    pub fn is_green(&self) -> bool {
        self.other_failure.is_none() && self.failures().next().is_none()
    }
}

impl Extend<TestResult> for Suite {
    fn extend<T: IntoIterator<Item = TestResult>>(&mut self, tests: T) {
        let rank = |status: Status| (status != Status::Skipped, status);
        for test in tests {
            if self.status(&test.name).is_none_or(|earlier| rank(earlier) < rank(test.status)) {
                self.tests.insert(test.name.clone(), test);
            }
        }
    }
}
