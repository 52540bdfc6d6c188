//! The checks that tests pass: `clean`, from the committed files alone, and `sealed`.

use super::{Facts, condensed, failed, no_results};
use crate::format::proof::CheckOutcome::{Failed, Held, Inconclusive, Passed};
use crate::format::proof::{Check, CheckName, Evidence};
use crate::format::results::{Status, Suite};
use crate::format::text::count;

/// `written` names the files of expectations that the branch's run wrote and the base's did not.
pub fn clean(facts: Facts<'_>, written: &[&String]) -> Check {
    let Facts { base, branch, excuses, .. } = facts;
    let check = |outcome, reason: &str| Check::new(CheckName::Clean, outcome, reason);
    let failures = excuses.unexpected(branch);
    let check = if !failures.is_empty() {
        let reason =
            format!("{} in a checkout of the committed files alone", count(failures.len(), "failure"));
        check(Failed, &reason).with(condensed(failures.into_iter().map(failed).collect()))
    } else if let Some(output) = &branch.other_failure {
        let evidence =
            Evidence::new("the command", Failed, "fails, and names no failing test").with_output(output);
        check(Failed, "a command fails in a checkout of the committed files alone").with(vec![evidence])
    } else if let Some(problem) = branch.problem.as_ref().filter(|_| base.ran() > 0 && base.problem.is_none())
    {
        check(Held, &format!("the base gave results, and on the branch {problem}"))
    } else if branch.ran() == 0 && base.ran() > 0 && branch.problem.is_none() {
        check(Failed, &format!("no test ran, where the base runs {}", count(base.ran(), "test")))
    } else if branch.ran() == 0 || branch.problem.is_some() {
        check(Inconclusive, &no_results(branch))
    } else if !written.is_empty() {
        let evidence = |path: &&String| {
            Evidence::new(
                *path,
                Failed,
                "the tests write it as they run, so it checks nothing: commit it, or write it elsewhere",
            )
        };
        check(Failed, "the tests write their own expectations")
            .with(condensed(written.iter().map(evidence).collect()))
    } else {
        let passed = count(branch.with(Status::Passed).count(), "test");
        check(Passed, &format!("{passed} passed in a checkout of the committed files alone"))
    };
    let flaky = excuses
        .flaky
        .iter()
        .map(|name| Evidence::new(name, Passed, "flaky: it both failed and passed on the same files"));
    check.with(condensed(flaky.collect()))
}

/// `replaces_files` says that the sealed files take the place of others, and so need add no test.
/// Only names leave this function: a test's output would show what it expects.
pub fn sealed(facts: Facts<'_>, run: &Suite, replaces_files: bool) -> Check {
    let check = |outcome, reason: &str| Check::new(CheckName::Sealed, outcome, reason);
    let is_own = |name: &str| facts.branch.get(name).is_none() && facts.base.get(name).is_none();
    let own = |status| run.with(status).filter(|test| is_own(&test.name)).count();
    let mut failures = facts.excuses.unexpected(run);
    failures.retain(|test| !facts.branch.status(&test.name).is_some_and(Status::is_failure));
    if !failures.is_empty() {
        let names = failures.into_iter().map(|test| failed(test).with_output(""));
        check(Failed, "sealed tests fail").with(condensed(names.collect()))
    } else if run.other_failure.is_some() && facts.branch.other_failure.is_none() {
        check(Failed, "with the sealed tests, the test command did not build or failed")
    } else if run.problem.is_some() || (run.ran() == 0 && facts.branch.ran() == 0) {
        check(if facts.branch.ran() > 0 { Held } else { Inconclusive }, &no_results(run))
    } else if own(Status::Passed) == 0 && (!replaces_files || run.ran() == 0) {
        check(Held, "no sealed test was seen to run: the test command does not find them, or skips them")
    } else {
        check(Passed, "the sealed tests pass")
    }
}
