//! The checks of a proof, each a pure function of test results and of the change.

pub mod base;
pub mod clean;
pub mod criteria;
pub mod old_tests;

use std::collections::{BTreeSet, HashMap};

use super::change::Change;
use crate::format::proof::{CheckOutcome, Evidence};
use crate::format::results::{Selector, Status, Suite, TestResult, leaf, stem};

/// How many tests a check names, of those that block nothing.
const REPORTED: usize = 100;

/// What the checks of a branch share.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub base: &'a Suite,
    pub branch: &'a Suite,
    pub change: &'a Change,
    pub excuses: &'a Excuses,
}

/// The failures that are not the branch's doing, and the changes that the spec allows.
#[derive(Default)]
pub struct Excuses {
    pub inherited: BTreeSet<String>,
    pub known: Selector,
    pub may_change: Selector,
    /// They failed, then passed on the same files.
    pub flaky: BTreeSet<String>,
}

impl Excuses {
    pub fn unexpected<'a>(&self, suite: &'a Suite) -> Vec<&'a TestResult> {
        let is_excused = |name: &String| {
            self.inherited.contains(name) || self.flaky.contains(name) || self.known.matches(name)
        };
        suite.failures().filter(|test| !is_excused(&test.name)).collect()
    }

    /// Notes the tests that passed in one of two runs of the same files and failed in the other.
    pub fn compare(&mut self, first: &Suite, second: &Suite) {
        for (one, other) in [(first, second), (second, first)] {
            let is_flaky =
                |test: &&TestResult| other.passes(&test.name) && !self.inherited.contains(&test.name);
            let flaky: Vec<_> = one.failures().filter(is_flaky).map(|test| test.name.clone()).collect();
            self.flaky.extend(flaky);
        }
    }
}

/// The base's failures. Where nothing passes, the suite is broken, and mending it is part of any change.
pub fn inherited(base: &Suite) -> BTreeSet<String> {
    let works = base.with(Status::Passed).next().is_some();
    base.failures().filter(|_| works).map(|test| test.name.clone()).collect()
}

/// Why a run shows nothing of single tests.
fn no_results(suite: &Suite) -> String {
    suite.problem.clone().unwrap_or_else(|| {
        "the test command gave no per-test results: have it print TAP, or write JUnit XML and name the files in tests.report".into()
    })
}

/// One entry for all cases of a parametrised test, and a bounded number of those that only report.
fn condensed(all: Vec<Evidence>) -> Vec<Evidence> {
    let (mut kept, mut places) = (Vec::<(Evidence, usize)>::new(), HashMap::new());
    for evidence in all {
        let owner = evidence.name.strip_suffix(leaf(&evidence.name)).unwrap_or_default();
        let place = *places
            .entry(format!("{owner}{} {}", stem(&evidence.name), evidence.reason))
            .or_insert(kept.len());
        match kept.get_mut(place) {
            Some((_, more)) => *more += 1,
            None => kept.push((evidence, 0)),
        }
    }
    let counted = |(evidence, more): (Evidence, usize)| match more {
        0 => evidence,
        _ => Evidence { reason: format!("{} (and {more} more of its cases)", evidence.reason), ..evidence },
    };
    let (mut blocking, reported): (Vec<_>, Vec<_>) =
        kept.into_iter().map(counted).partition(|it| it.outcome.blocks());
    blocking.extend(reported.into_iter().take(REPORTED));
    blocking
}

fn failed(test: &TestResult) -> Evidence {
    let reason = if test.status == Status::NotBuilt { "did not build" } else { "fails" };
    Evidence::new(&test.name, CheckOutcome::Failed, reason).with_output(&test.output)
}
