//! The check `criteria`: each criterion's test passes, and depends on the change.

use super::{Facts, condensed, no_results};
use crate::format::proof::CheckOutcome::{self, Failed, Held, Inconclusive, Passed, Skipped};
use crate::format::proof::{Check, CheckName, Evidence, ProofCriterion};
use crate::format::results::{DOCTEST, Selector, Status, Suite, TestResult, leaf, mentions};
use crate::format::text::count;
use crate::proof::change::{is_in_file, lacks_a_name};
use crate::proof::kinds::Kind;

/// The branch's tests, run without the change.
#[derive(Clone, Copy)]
pub struct Without<'a> {
    /// On the base's code.
    pub before: &'a Suite,
    /// With the changed functions disabled. None if that was not run.
    pub disabled: Option<&'a Suite>,
}

/// What shows that a test depends on the change, from the strongest evidence to the weakest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependence {
    FailedBefore,
    FailsDisabled,
    /// And there is no function to disable.
    DidNotBuild,
    /// It uses a new constant or type, which cannot be disabled.
    UsesData,
    /// With the functions disabled no result was seen, and it calls one of them.
    Unknown,
    /// The same, and it calls none.
    Unseen,
    /// It failed before, but the code is the same, so it reads the source as text.
    ReadsComments,
    /// It did not load before, and has nothing in it that could run the code.
    Empty,
    PassesDisabled,
    PassesBefore,
}

impl Dependence {
    fn verdict(self) -> (CheckOutcome, &'static str) {
        match self {
            Self::FailedBefore => (Passed, "failed before, passes now"),
            Self::FailsDisabled => (Passed, "fails with the changed functions disabled, passes now"),
            Self::DidNotBuild => (Passed, "did not build before"),
            Self::UsesData => {
                (Inconclusive, "did not build before; it uses new data, and calls no changed function")
            }
            Self::Unknown => {
                (Inconclusive, "did not build before, and gave no result with the changed functions disabled")
            }
            Self::Unseen => (Held, "gave no result without the change, and calls nothing that changed"),
            Self::ReadsComments => (Held, "failed before, though the change is only in comments or layout"),
            Self::Empty => (Failed, "uses no code: it must call the code and check the result"),
            Self::PassesDisabled => (
                Failed,
                "still passes with the changed functions disabled: it must call the code and check the result, or the exact error",
            ),
            Self::PassesBefore => (Failed, "passes without the change, so it does not test it"),
        }
    }
}

pub fn dependence(facts: Facts<'_>, without: Without<'_>, name: &str) -> Dependence {
    let change = facts.change;
    let definition = change.new_tests.find(name);
    let is_empty = definition.as_ref().is_some_and(|it| it.is_empty);
    let asserts = definition.as_ref().is_some_and(|it| it.assertions > 0);
    let code = definition.map(|definition| definition.text);
    let names = |word: &String| code.as_ref().is_some_and(|code| mentions(code, word));
    // An error about a missing name shows as little as a failure to build: `hasattr` gives one too.
    let only_names_it =
        |output| code.is_some() && (lacks_a_name(output) || change.added_names.iter().any(names));
    match without.before.get(name) {
        Some(test) if test.status == Status::Passed => return Dependence::PassesBefore,
        Some(test) if test.status == Status::Failed && change.is_only_comments => {
            return Dependence::ReadsComments;
        }
        Some(test)
            if test.status == Status::Failed
                && (change.functions.is_empty() || !only_names_it(&test.output)) =>
        {
            return Dependence::FailedBefore;
        }
        _ if is_empty && !change.added_names.iter().chain(&change.data).any(names) => {
            return Dependence::Empty;
        }
        _ if change.functions.is_empty() => return Dependence::DidNotBuild,
        _ => {}
    }
    match without.disabled.and_then(|suite| suite.status(name)) {
        Some(Status::Failed) if without.before.status(name) == Some(Status::Failed) => {
            Dependence::FailedBefore
        }
        Some(Status::Failed) => Dependence::FailsDisabled,
        Some(_) if asserts && change.data.iter().any(names) => Dependence::UsesData,
        Some(_) => Dependence::PassesDisabled,
        None if code.as_ref().is_none_or(|code| change.is_called_by(name, code)) => Dependence::Unknown,
        None if asserts && change.data.iter().any(names) => Dependence::Unknown,
        None => Dependence::Unseen,
    }
}

/// The tests whose dependence the check will ask for, in groups of which one test is enough.
pub fn candidates<'a>(facts: Facts<'a>, criteria: &[ProofCriterion]) -> Vec<Vec<&'a str>> {
    let is_open = |criterion: &&ProofCriterion| {
        !criterion.unchanged && !criterion.claim.as_ref().is_some_and(|claim| claim.unchanged)
    };
    let passing = |tests: Vec<&'a TestResult>| {
        tests.into_iter().filter(|it| it.status == Status::Passed).map(|it| it.name.as_str()).collect()
    };
    let mut groups: Vec<Vec<_>> =
        criteria.iter().filter(is_open).map(|it| passing(tests_of(facts, it))).collect();
    if criteria.is_empty()
        || criteria.iter().filter(is_open).any(|it| it.claim.is_none() && tests_of(facts, it).is_empty())
    {
        groups.extend(new_tests(facts).map(|name| vec![name]));
    }
    groups.retain(|group| !group.is_empty());
    groups
}

/// The passing tests that are new, were edited, or failed on the base.
fn new_tests(facts: Facts<'_>) -> impl Iterator<Item = &str> {
    let names = facts.branch.with(Status::Passed).map(|test| test.name.as_str());
    names.filter(move |name| !facts.base.passes(name) || facts.change.edit(name, name).is_some())
}

/// The tests that the criterion's claim names, or else those with its id in their name.
fn tests_of<'a>(facts: Facts<'a>, criterion: &ProofCriterion) -> Vec<&'a TestResult> {
    let Some(claim) = &criterion.claim else {
        let id = criterion.id.to_lowercase();
        let spellings = [id.replace('-', " "), id.replace('-', "")];
        let has_id = |name: &str| {
            // A suite's title counts, and a file's name does not.
            let titles = name.split("::").filter(|part| !part.contains(['/', '.']) || *part == leaf(name));
            let words = titles
                .collect::<Vec<_>>()
                .join(" ")
                .to_lowercase()
                .replace(['_', '-'], " ")
                .replace("testac", "ac");
            spellings.iter().any(|id| mentions(&words, id))
        };
        return facts.branch.all().filter(|test| has_id(&test.name)).collect();
    };
    let selector = Selector::exact(&claim.test);
    let mut tests: Vec<_> = facts.branch.all().filter(|test| selector.matches(&test.name)).collect();
    let file = claim.file.trim_start_matches("./");
    // An example in Rust's documentation has the name of its function.
    for is_meant in
        [&(|name: &str| !name.starts_with(DOCTEST)) as &dyn Fn(&str) -> bool, &|name| is_in_file(name, file)]
    {
        if tests.iter().any(|test| is_meant(&test.name)) {
            tests.retain(|test| is_meant(&test.name));
        }
    }
    tests
}

pub fn check(facts: Facts<'_>, criteria: &[ProofCriterion], without: Without<'_>) -> Check {
    let check = |outcome, reason: String| Check::new(CheckName::Criteria, outcome, reason);
    let has_results = facts.branch.all().next().is_some() && facts.branch.problem.is_none();
    if criteria.is_empty() {
        return if has_results {
            without_criteria(facts, without)
        } else {
            check(Skipped, "there are no criteria".into())
        };
    } else if !has_results {
        return check(Inconclusive, no_results(facts.branch));
    }
    let judged =
        |it: &ProofCriterion| Evidence { criterion: Some(it.id.clone()), ..judge(facts, it, without) };
    let tests: Vec<_> = criteria.iter().map(judged).collect();
    let claimed = tests.iter().filter(|test| test.claimed_unchanged).count();
    let unproved = tests.iter().filter(|test| test.outcome != Passed).count();
    let check = if unproved > 0 {
        check(Passed, format!("{unproved} of {} not proved", criteria.len()))
    } else if claimed > 0 && claimed == criteria.iter().filter(|criterion| !criterion.unchanged).count() {
        check(
            Held,
            "every criterion is claimed to need no change, so no test shows that anything was done".into(),
        )
    } else {
        check(Passed, "each criterion has a test that passes".into())
    };
    check.with(tests)
}

fn judge(facts: Facts<'_>, criterion: &ProofCriterion, without: Without<'_>) -> Evidence {
    let tests = tests_of(facts, criterion);
    if let Some(test) = tests.iter().find(|test| facts.excuses.flaky.contains(&test.name)) {
        return Evidence::new(&test.name, Held, "flaky: it both failed and passed on the same files");
    } else if let Some(test) = tests.iter().find(|test| test.status.is_failure()) {
        return super::failed(test);
    }
    let passing = || tests.iter().filter(|test| test.status == Status::Passed).map(|test| test.name.as_str());
    let Some(first) = passing().next() else {
        return match (tests.first(), &criterion.claim) {
            (Some(test), _) => Evidence::new(&test.name, Failed, "is skipped, or expected to fail"),
            (None, Some(claim)) => Evidence::new(&claim.test, Failed, "no test of this name ran"),
            (None, None) => unclaimed(facts, criterion, without),
        };
    };
    let claimed = |name, reason| Evidence { claimed_unchanged: true, ..Evidence::new(name, Passed, reason) };
    if criterion.unchanged {
        return Evidence::new(first, Passed, "passes, and the spec asks for no change");
    } else if criterion.claim.as_ref().is_some_and(|claim| claim.unchanged) {
        return claimed(first, "passes, and is claimed to need no change");
    }
    let best = passing().map(|name| (dependence(facts, without, name), name)).min();
    let (dependence, name) = best.unwrap_or((Dependence::Unknown, first));
    if dependence == Dependence::PassesBefore && passing().all(|name| facts.base.passes(name)) {
        return claimed(name, "an old test that passed before, which claims that no change was needed");
    }
    let (outcome, reason) = dependence.verdict();
    Evidence::new(name, outcome, reason)
}

fn unclaimed(facts: Facts<'_>, criterion: &ProofCriterion, without: Without<'_>) -> Evidence {
    let changes_code = facts.change.with_kind(Kind::Source).next().is_some();
    let is_tested = || new_tests(facts).any(|name| dependence(facts, without, name) <= Dependence::Unknown);
    if criterion.unchanged || !changes_code || is_tested() {
        Evidence::new(&criterion.id, Inconclusive, "no test is named for it: name one in coverage.json")
    } else {
        Evidence::new(&criterion.id, Failed, "no test is named for it, and no new test depends on the change")
    }
}

/// Only reports.
fn without_criteria(facts: Facts<'_>, without: Without<'_>) -> Check {
    let verdicts: Vec<_> =
        new_tests(facts).map(|name| (name, dependence(facts, without, name).verdict())).collect();
    let depending = verdicts.iter().filter(|(_, (outcome, _))| *outcome == Passed);
    let tests: Vec<_> = depending.map(|(name, (_, reason))| Evidence::new(*name, Passed, *reason)).collect();
    let reason = match tests.len() {
        0 => "there are no criteria, and no new test was seen to depend on the change".into(),
        some => format!(
            "there are no criteria; {some} of {} seen to depend on the change",
            count(verdicts.len(), "new or edited test")
        ),
    };
    Check { tests: condensed(tests), ..Check::new(CheckName::Criteria, Skipped, reason) }
}
