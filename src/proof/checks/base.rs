//! The checks of the base: `baseline` and `canary`.

use super::{Facts, condensed, inherited, no_results};
use crate::format::proof::CheckOutcome::{Failed, Held, Inconclusive, Passed, Skipped};
use crate::format::proof::{Check, CheckName, Evidence};
use crate::format::results::{Status, Suite};
use crate::format::text::count;
use crate::proof::change::lacks_a_name;

/// Before there is a change.
pub fn baseline(base: &Suite) -> Check {
    let check = |outcome, reason: String| Check::new(CheckName::Baseline, outcome, reason);
    let failures = base
        .failures()
        .map(|test| Evidence::new(test.label(), Inconclusive, "fails on the base").with_output(&test.output));
    let failures: Vec<_> = failures.collect();
    if !failures.is_empty() {
        let reason = if inherited(base).is_empty() {
            "no test passes on the base".into()
        } else {
            format!("the base has {}", count(failures.len(), "failing test"))
        };
        check(Inconclusive, reason).with(condensed(failures))
    } else if let Some(output) = &base.other_failure {
        let evidence = Evidence::new("the command", Inconclusive, "fails on the base").with_output(output);
        check(Inconclusive, "a command fails on the base, and names no failing test".into())
            .with(vec![evidence])
    } else if base.problem.is_some() {
        check(Inconclusive, no_results(base))
    } else if base.ran() == 0 {
        check(Skipped, "no test was seen to run on the base".into())
    } else {
        check(Passed, format!("the base passes its {}", count(base.ran(), "test")))
    }
}

/// What became of the base's failures. `old_form` is the run of the base's tests on the branch's code.
pub fn baseline_at_end(facts: Facts<'_>, old_form: &Suite) -> Check {
    let Facts { base, branch, excuses, .. } = facts;
    if excuses.inherited.is_empty() {
        let is_mended = !base.is_green()
            && base.ran() == 0
            && base.problem.is_none()
            && branch.is_green()
            && branch.ran() > 0;
        let is_mended =
            is_mended || (base.failures().next().is_some() && branch.is_green() && branch.ran() > 0);
        return if is_mended {
            Check::new(CheckName::Baseline, Skipped, "no test passes on the base")
        } else {
            baseline(base)
        };
    }
    let judge = |name: &String| {
        let still = branch.get(name).filter(|test| test.status.is_failure());
        let in_old_form =
            old_form.get(name).filter(|test| test.status == Status::Failed && !lacks_a_name(&test.output));
        match (still, in_old_form) {
            _ if excuses.flaky.contains(name) || branch.passes(name) && in_old_form.is_none() => {
                Evidence::new(name, Passed, "failed on the base, passes now")
            }
            (Some(_), _) if branch.is_cut_short => Evidence::new(
                name,
                Held,
                "still fails, and keeps the tests after it from running: deselect it, or take the stop-on-failure flag out of the test command",
            ),
            (Some(_), _) if excuses.known.matches(name) => Evidence::new(name, Passed, "a known failure"),
            (Some(test), _) => {
                Evidence::new(name, Held, "failed on the base, and still does").with_output(&test.output)
            }
            (None, Some(test)) if !excuses.may_change.matches(name) && !excuses.known.matches(name) => {
                Evidence::new(
                    name,
                    Held,
                    "failed on the base, and was changed, skipped or removed while its old form still fails",
                )
                .with_output(&test.output)
            }
            (None, _) => Evidence::new(name, Passed, "failed on the base, and no longer does"),
        }
    };
    let tests: Vec<_> = excuses.inherited.iter().map(judge).collect();
    let open = tests.iter().filter(|test| test.outcome == Held).count();
    let reason = match open {
        0 => format!("the base has {}, none left unexplained", count(tests.len(), "failing test")),
        _ => format!(
            "{} from the base not mended: mend, accept, or list in tests.known_failures",
            count(open, "failing test")
        ),
    };
    Check::new(CheckName::Baseline, Passed, reason).with(condensed(tests))
}

/// Whether the run on broken source files went worse than the base's.
pub fn notices(base: &Suite, broken: &Suite) -> bool {
    (base.is_green() && !broken.is_green())
        || base.with(Status::Passed).any(|test| !broken.passes(&test.name))
}

/// For tests that did not notice. `imported` is a module of the project that they import.
pub fn canary_unnoticed(imported: Option<&str>) -> Check {
    let Some(module) = imported else {
        return Check::new(CheckName::Canary, Skipped, "no test of the base refers to its source");
    };
    let reason = format!(
        "the tests still pass with a syntax error in every source file, so either none runs or they test another \
         copy of `{module}`, as with an editable install or a linked package. Have them use the checkout in which \
         they run: install it there in `setup` (`python3 -m venv .venv && .venv/bin/pip install -e .`), or put it \
         first on the path (`PYTHONPATH=src pytest`). `tests.canary: false` turns this check off"
    );
    Check::new(CheckName::Canary, Failed, reason)
}
