//! Proves a change by running its tests on the base, on the branch, and on mixtures of the two.
//!
//! This file decides which runs are needed. `checks` judges their results.

mod change;
mod checks;
mod kinds;
mod runs;
mod syntax;
mod test_command;
mod trees;

use std::path::Path;
use std::rc::Rc;

use anyhow::Result;

use self::change::Change;
use self::checks::criteria::{self, Dependence, Without};
use self::checks::{Excuses, Facts, base, clean, old_tests};
pub use self::kinds::{Kind, Kinds};
pub use self::runs::{Harness, Interrupted, Trial};
use self::runs::{Observed, Runs};
pub use self::syntax::Source;
pub use self::syntax::tokens::Token;
use self::trees::Trees;
use crate::format::proof::CheckOutcome::{Failed, Inconclusive, Passed, Skipped};
use crate::format::proof::{Check, CheckName, Evidence, Proof, ProofChange, ProofOrder};
use crate::format::results::{Selector, Status, Suite, TestResult};
use crate::format::text::count;
use crate::format::tree::Oid;
use crate::git::{Git, Repository};

pub fn prove(repo: &Repository, order: &ProofOrder, harness: &mut dyn Harness) -> Result<Proof> {
    let kinds = Kinds::new(&order.rules.files, &harness.commands(), order.directory.as_deref());
    let trees = Trees { repo, kinds, base: &order.base };
    let mut runs = Runs::new(order, &trees, harness);
    let base = runs.observe(trial("the base", &order.base, &order.base))?;
    let canary = canary(order, &trees, &mut runs, &base.suite)?;
    let inherited = checks::inherited(&base.suite);
    let (checks, last) = match order.change.as_ref().filter(|_| canary.outcome != Failed) {
        None => (vec![base::baseline(&base.suite), canary], Rc::clone(&base)),
        Some(asked) => {
            let [known, may_change] =
                [&order.rules.known_failures, &order.rules.may_change].map(|it| Selector::new(it));
            let excuses = Excuses { inherited: inherited.clone(), known, may_change, ..Excuses::default() };
            let (change, branch) = (trees.change(&asked.code)?, Rc::default());
            let mut prover =
                Prover { order, asked, trees: &trees, runs: &mut runs, base, branch, change, excuses };
            (prover.checks(canary)?, prover.branch)
        }
    };
    let counted = checks.iter().filter(|check| check.name != CheckName::Unnoticed);
    Ok(Proof {
        outcome: counted.map(|check| check.outcome).max().unwrap_or_default(),
        checks,
        ran: last.suite.ran(),
        skipped: last.suite.with(Status::Skipped).count(),
        inherited: inherited.into_iter().collect(),
        runs: runs.count,
    })
}

fn trial<'a>(step: &'a str, tree: &'a Oid, dependencies: &'a Oid) -> Trial<'a> {
    Trial { step, tree, dependencies, sealed: None, seconds: None }
}

fn canary(order: &ProofOrder, trees: &Trees<'_>, runs: &mut Runs<'_>, base: &Suite) -> Result<Check> {
    let check = |outcome, reason: &str| Ok(Check::new(CheckName::Canary, outcome, reason));
    if !order.rules.canary {
        return check(Skipped, "tests.canary is false");
    } else if base.with(Status::Passed).next().is_none() && (!base.is_green() || base.problem.is_some()) {
        return check(Skipped, "no test passes on the base");
    }
    let tree = trees.canary()?;
    if tree == order.base {
        return check(Skipped, "the base has no source file to break");
    }
    let trial = trial("the base, with a syntax error in each source file", &tree, &order.base);
    if base::notices(base, &runs.observe(trial)?.suite) {
        return check(Passed, "the tests fail when the source is broken, so they test this checkout");
    }
    runs.forget(trial);
    Ok(base::canary_unnoticed(trees.imported_module()?.as_deref()))
}

struct Prover<'a, 'r> {
    order: &'a ProofOrder,
    asked: &'a ProofChange,
    trees: &'a Trees<'a>,
    runs: &'r mut Runs<'a>,
    base: Rc<Observed>,
    branch: Rc<Observed>,
    change: Change,
    excuses: Excuses,
}

impl Prover<'_, '_> {
    fn facts(&self) -> Facts<'_> {
        Facts {
            base: &self.base.suite,
            branch: &self.branch.suite,
            change: &self.change,
            excuses: &self.excuses,
        }
    }

    /// Goes on after a failure, so that one turn of the implementer can mend everything.
    fn checks(&mut self, canary: Check) -> Result<Vec<Check>> {
        let code = &self.asked.code;
        self.branch = self.passing(trial("the branch", code, code))?;
        let is_blind = self.branch.suite.problem.is_some() || self.branch.suite.ran() == 0;
        let (old_form, sealed) = if is_blind { (Rc::clone(&self.branch), None) } else { self.old_form()? };
        let sealed = self.sealed(sealed)?;
        let criteria = self.criteria()?;
        let written: Vec<_> =
            self.branch.written.iter().filter(|path| !self.base.written.contains(path)).collect();
        let clean = clean::clean(self.facts(), &written);
        let old_tests = if is_blind && clean.outcome.blocks() {
            Check::new(CheckName::OldTests, Skipped, "the branch gave no results")
        } else {
            old_tests::check(self.facts(), &old_form.suite)
        };
        let mut checks = vec![
            base::baseline_at_end(self.facts(), &old_form.suite),
            canary,
            clean,
            old_tests,
            criteria,
            sealed,
        ];
        checks.push(self.unnoticed(checks.iter().any(|check| check.outcome == Failed))?);
        Ok(checks)
    }

    /// A run that should pass. If it does not, a second one tells failures from flaky tests.
    fn passing(&mut self, trial: Trial<'_>) -> Result<Rc<Observed>> {
        let first = self.runs.observe(trial)?;
        if !self.excuses.unexpected(&first.suite).iter().any(|test| test.status == Status::Failed) {
            return Ok(first);
        }
        self.again(trial, &first)
    }

    fn again(&mut self, trial: Trial<'_>, first: &Observed) -> Result<Rc<Observed>> {
        self.runs.forget(trial);
        let second = self.runs.observe(Trial { step: &format!("{}, once more", trial.step), ..trial })?;
        self.excuses.compare(&first.suite, &second.suite);
        // Alone, it would hide a flaky test from the next proof, or repeat a failure that was cured outside the tree.
        self.runs.forget(trial);
        Ok(second)
    }

    /// The run of the base's tests on the branch's code, and the same run again if it also served the sealed tests.
    fn old_form(&mut self) -> Result<(Rc<Observed>, Option<Rc<Observed>>)> {
        let tree = self.trees.old_form(&self.asked.code, &self.change)?;
        // A changed test command could turn the assertions off. The old one counts, unless it no longer works at all.
        let with_command = self.trees.with_old_test_command(&tree, &self.change)?;
        if with_command != tree {
            let runs = self.old_tests_on(&with_command)?;
            let has_run = |test: &TestResult| {
                matches!(runs.0.suite.status(&test.name), Some(Status::Passed | Status::Failed))
            };
            if self.base.suite.all().any(has_run) {
                return Ok(runs);
            }
        }
        self.old_tests_on(&tree)
    }

    fn old_tests_on(&mut self, tree: &Oid) -> Result<(Rc<Observed>, Option<Rc<Observed>>)> {
        let code = &self.asked.code;
        let is_needless = self.base.suite.all().next().is_none();
        if tree == code || is_needless {
            return Ok((Rc::clone(&self.branch), None));
        }
        let trial = trial("the base's tests on the branch's code", tree, code);
        if let Some(sealed) = self.asked.sealed.as_deref().filter(|folder| !self.replaces_files(folder)) {
            let step = "the base's and the sealed tests on the branch's code";
            let both = self.runs.observe(Trial { step, sealed: Some(sealed), ..trial })?;
            if both.suite.is_green() && !base::notices(&self.base.suite, &both.suite) {
                return Ok((Rc::clone(&both), Some(both)));
            }
        }
        let first = self.runs.observe(trial)?;
        let is_surprising = old_tests::is_surprising(self.facts(), &first.suite);
        Ok((if is_surprising { self.again(trial, &first)? } else { first }, None))
    }

    /// Whether a sealed file has the path of one of the base's.
    fn replaces_files(&self, folder: &Path) -> bool {
        self.trees
            .repo
            .files(&self.order.base)
            .is_ok_and(|files| files.iter().any(|path| folder.join(path).is_file()))
    }

    fn sealed(&mut self, known: Option<Rc<Observed>>) -> Result<Check> {
        let Some(folder) = self.asked.sealed.as_deref() else {
            return Ok(Check::new(CheckName::Sealed, Skipped, "there are no sealed tests"));
        };
        let code = &self.asked.code;
        let run = match known {
            Some(run) => run,
            None => self.passing(Trial { sealed: Some(folder), ..trial("the sealed tests", code, code) })?,
        };
        Ok(clean::sealed(self.facts(), &run.suite, self.replaces_files(folder)))
    }

    fn criteria(&mut self) -> Result<Check> {
        let (code, criteria) = (&self.asked.code, &self.asked.criteria);
        let groups = criteria::candidates(self.facts(), criteria);
        let groups: Vec<Vec<String>> =
            groups.iter().map(|group| group.iter().map(|name| (*name).to_owned()).collect()).collect();
        let (mut before, mut disabled) = (Rc::<Observed>::default(), None);
        // Whether some group has no better evidence than one of these.
        let lacks = |prover: &Self, before: &Observed, wanted: &[Dependence]| {
            let without = Without { before: &before.suite, disabled: None };
            let best = |group: &Vec<String>| {
                group.iter().map(|name| criteria::dependence(prover.facts(), without, name)).min()
            };
            groups.iter().filter_map(best).any(|best| wanted.contains(&best))
        };
        if !groups.is_empty() {
            let tree = self.trees.before(code, &self.change, &[Kind::Test, Kind::Manifest])?;
            before = self.runs.observe(trial("the branch's tests on the base's code", &tree, code))?;
            // What a criterion asks for may be in a manifest.
            if !criteria.is_empty()
                && lacks(self, &before, &[Dependence::PassesBefore])
                && self.change.with_kind(Kind::Manifest).next().is_some()
            {
                let tree = self.trees.before(code, &self.change, &[Kind::Test])?;
                let older = self.runs.observe(trial(
                    "the branch's tests on the base's code and manifests",
                    &tree,
                    &self.order.base,
                ))?;
                let mut suite = before.suite.clone();
                suite.extend(
                    older
                        .suite
                        .with(Status::Failed)
                        .filter(|test| !change::lacks_a_name(&test.output))
                        .cloned(),
                );
                before = Rc::new(Observed { suite, ..Observed::default() });
            }
            if lacks(self, &before, &[Dependence::Unknown, Dependence::Unseen])
                && let Some(tree) = self.trees.disabled(code, &self.change)?
            {
                disabled = Some(self.runs.observe(trial(
                    "the branch, with its changed functions disabled",
                    &tree,
                    code,
                ))?);
            }
        }
        let without = Without { before: &before.suite, disabled: disabled.as_ref().map(|run| &run.suite) };
        Ok(criteria::check(self.facts(), criteria, without))
    }

    fn unnoticed(&mut self, has_failed: bool) -> Result<Check> {
        let check = |outcome, reason: &str| Check::new(CheckName::Unnoticed, outcome, reason);
        let (code, probes) = (&self.asked.code, trees::probes(&self.change));
        let mut left = self.order.rules.probe_seconds.saturating_mul(1000);
        if left == 0 {
            return Ok(check(Skipped, "tests.probe_seconds is 0"));
        } else if has_failed || self.branch.suite.ran() == 0 || probes.is_empty() {
            return Ok(check(
                Skipped,
                if probes.is_empty() {
                    "no function or hunk of source changed"
                } else {
                    "it needs a passing run"
                },
            ));
        }
        let (mut tried, mut found) = (0, Vec::new());
        for probe in &probes {
            if left < self.branch.milliseconds {
                break;
            }
            let (tree, step) =
                (self.trees.probed(code, &self.change, probe)?, format!("the branch without {}", probe.name));
            let run = self
                .runs
                .observe(Trial { seconds: Some(left.div_ceil(1000)), ..trial(&step, &tree, code) })?;
            // A run also costs a reset of the checkout, so even the fastest counts for something.
            left = left.saturating_sub(run.milliseconds.max(200));
            tried += usize::from(run.suite.problem.is_none());
            if run.suite.problem.is_none() && !base::notices(&self.branch.suite, &run.suite) {
                found.push(Evidence::new(&probe.name, Inconclusive, "no test fails without this change"));
            }
        }
        let all = count(probes.len(), "change");
        let outcome = if tried == 0 {
            Skipped
        } else if tried < probes.len() {
            Inconclusive
        } else {
            Passed
        };
        let limit = if tried < probes.len() {
            format!("; tests.probe_seconds allowed trying {tried}")
        } else {
            String::new()
        };
        Ok(check(outcome, &format!("tests notice {} of {all}{limit}", tried - found.len())).with(found))
    }
}
