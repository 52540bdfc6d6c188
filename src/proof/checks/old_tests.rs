//! The check `old_tests`: what passed on the base passes on the new code, as it was written then.

use std::collections::{HashMap, HashSet};

use super::{Facts, condensed, no_results};
use crate::format::proof::CheckOutcome::{Held, Inconclusive, Passed, Skipped};
use crate::format::proof::{Check, CheckName, Evidence};
use crate::format::results::{Status, Suite, TestResult, leaf, mentions, stem};
use crate::format::text::{code_span, count};
use crate::proof::change::{diff, example_of, lacks_a_name};
use crate::proof::syntax::Definition;

/// How many failing tests get a diff. Each may cost a comparison of whole files.
const DIFFS: usize = 100;

/// `old_form` is the run of the base's tests on the branch's code.
pub fn check(facts: Facts<'_>, old_form: &Suite) -> Check {
    let check = |outcome, reason: String| Check::new(CheckName::OldTests, outcome, reason);
    let passed = facts.base.with(Status::Passed);
    if facts.base.problem.is_some() || (facts.base.ran() == 0 && facts.branch.ran() == 0) {
        return check(Inconclusive, no_results(facts.base));
    }
    // A failure on the base may have cut its run short, and hidden tests that the old form shows.
    let hidden = old_form
        .with(Status::Failed)
        .filter(|test| !facts.base.is_green() && facts.base.get(&test.name).is_none());
    let mut judge = Judge { facts, old_form, successors: Successors::of(facts), diffs: 0 };
    let tests: Vec<_> = passed.clone().chain(hidden).filter_map(|test| judge.judge(&test.name)).collect();
    let held = tests.iter().filter(|test| test.outcome == Held).count();
    let check = match (passed.count(), held) {
        (0, 0) => check(Skipped, "no test passes on the base".into()),
        (all, 0) => {
            check(Passed, format!("none of the base's {} was broken or weakened", count(all, "passing test")))
        }
        _ => check(Held, format!("{} of the base no longer seen to pass as written", count(held, "test"))),
    };
    check.with(condensed(tests))
}

/// Whether an old test failed that nobody edited, which may be chance.
pub fn is_surprising(facts: Facts<'_>, old_form: &Suite) -> bool {
    old_form.with(Status::Failed).any(|TestResult { name, output, .. }| {
        facts.base.passes(name)
            && facts.branch.passes(name)
            && !lacks_a_name(output)
            && facts.change.edit(name, name).is_none()
    })
}

struct Judge<'a> {
    facts: Facts<'a>,
    old_form: &'a Suite,
    successors: Successors<'a>,
    diffs: usize,
}

impl Judge<'_> {
    /// None for a test of which there is nothing to say.
    fn judge(&mut self, name: &str) -> Option<Evidence> {
        let Facts { branch, change, excuses, .. } = self.facts;
        // `clean` speaks of these.
        if excuses.flaky.contains(name) || branch.status(name).is_some_and(Status::is_failure) {
            return None;
        }
        let edit = change.edit(name, name);
        let is_embedded = edit.as_ref().is_some_and(|(old, _)| old.is_embedded);
        let evidence = match self.old_form.get(name).filter(|_| !is_embedded) {
            Some(test) if test.status == Status::Passed => match (branch.status(name), edit) {
                (Some(Status::Passed), None) => return None,
                (Some(Status::Passed), Some((old, new))) => {
                    edited(Evidence::new(name, Passed, "edited, and its old form passes"), &old, &new)
                }
                (Some(_), _) => Evidence::new(name, Passed, "now skipped, and its old form passes"),
                (None, _) => {
                    Evidence::new(name, Passed, "renamed, moved or removed, and its old form passes")
                }
            },
            Some(test) if test.status == Status::Failed && !lacks_a_name(&test.output) => self.failing(test),
            _ => self.by_new_form(name)?,
        };
        let is_allowed =
            evidence.outcome == Held && (excuses.may_change.matches(name) || excuses.known.matches(name));
        Some(if is_allowed {
            Evidence {
                outcome: Passed,
                reason: format!("{}, which the spec allows", evidence.reason),
                ..evidence
            }
        } else {
            evidence
        })
    }

    fn failing(&mut self, test: &TestResult) -> Evidence {
        let (name, change) = (&test.name, self.facts.change);
        self.diffs += 1;
        let (old, new) = if self.diffs <= DIFFS { change.texts(name) } else { Default::default() };
        let (outcome, reason) = match self.facts.branch.status(name) {
            _ if change.is_version_bump(&old, &new) => (Passed, "expects the new version number"),
            Some(Status::Passed) => (Held, "fails in its old form, and was changed so that it passes"),
            Some(_) => (Held, "fails in its old form, and is now skipped"),
            None => (Held, "fails in its old form, and was renamed or removed"),
        };
        let output = if outcome == Held { test.output.as_str() } else { "" };
        Evidence { diff: diff(&old, &new), ..Evidence::new(name, outcome, reason).with_output(output) }
    }

    /// For a test whose old form could not be run.
    fn by_new_form(&mut self, name: &str) -> Option<Evidence> {
        let Facts { branch, change, .. } = self.facts;
        // An example is documentation too, and may be rewritten while its function stays as it is.
        let is_documentation = example_of(name).is_some_and(|function| !change.changes_function(function));
        let doubtful = if is_documentation { Passed } else { Held };
        let Some(successor) = self.successors.find(name) else {
            let reason = if branch.get(name).is_some() { "is now skipped" } else { "no longer runs" };
            let evidence =
                Evidence::new(name, doubtful, format!("{reason}, and was not seen to pass in its old form"));
            return Some(match change.edit(name, name) {
                Some((old, new)) => edited(evidence, &old, &new),
                None => evidence,
            });
        };
        let renamed =
            if successor == name { String::new() } else { format!("is now {}, ", code_span(successor)) };
        let Some((old, new)) = change.edit(name, successor).filter(|(_, new)| !new.text.is_empty()) else {
            return (successor != name)
                .then(|| Evidence::new(name, Passed, format!("{renamed}which passes")));
        };
        let is_a_name = |literal: &&String| change.removed_names.iter().any(|name| mentions(literal, name));
        let lost = old.literals.difference(&new.literals).find(|literal| !is_a_name(literal));
        let (outcome, what) = match lost {
            _ if change.is_version_bump(&old.text, &new.text) => (Passed, "expects the new version number"),
            Some(_) => (doubtful, "was edited to use other values"),
            None if new.assertions < old.assertions => (doubtful, "was edited to assert less"),
            None => (Passed, "was edited, and passes"),
        };
        Some(edited(
            Evidence::new(name, outcome, format!("{renamed}{what}; its old form cannot be run")),
            &old,
            &new,
        ))
    }
}

fn edited(evidence: Evidence, old: &Definition, new: &Definition) -> Evidence {
    Evidence { diff: diff(&old.text, &new.text), ..evidence }
}

/// Finds what an old test is called on the branch.
struct Successors<'a> {
    facts: Facts<'a>,
    /// The new passing tests, under each of their keys.
    new: HashMap<String, Vec<&'a str>>,
    /// Each can stand for one old test, or deleting a test would hide behind its twin.
    taken: HashSet<&'a str>,
}

impl<'a> Successors<'a> {
    fn of(facts: Facts<'a>) -> Self {
        let mut new = HashMap::<_, Vec<_>>::new();
        for test in facts.branch.with(Status::Passed).filter(|test| facts.base.get(&test.name).is_none()) {
            for key in keys(&test.name, facts.change.new_tests.find(&test.name)) {
                new.entry(key).or_default().push(test.name.as_str());
            }
        }
        Self { facts, new, taken: HashSet::new() }
    }

    fn find(&mut self, name: &str) -> Option<&'a str> {
        if let Some(test) = self.facts.branch.get(name) {
            return (test.status == Status::Passed).then_some(&test.name);
        }
        let keys = keys(name, self.facts.change.old_tests.find(name));
        let found = *keys
            .iter()
            .filter_map(|key| self.new.get(key))
            .flatten()
            .find(|it| !self.taken.contains(*it))?;
        self.taken.insert(found);
        Some(found)
    }
}

/// What a test keeps when it is moved, renamed or given other parameters, from the surest sign to the least.
fn keys(name: &str, definition: Option<Definition>) -> Vec<String> {
    let without_digits: String = leaf(name).chars().filter(|c| !c.is_ascii_digit()).collect();
    let mut keys = vec![format!("leaf {}", leaf(name))];
    keys.extend(definition.as_ref().map(|it| format!("code {} {:?}", it.shape, it.literals)));
    keys.extend([format!("stem {}", stem(name)), format!("letters {without_digits}")]);
    keys.extend(definition.map(|it| format!("shape {}", it.shape)));
    keys
}
