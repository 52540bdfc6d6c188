//! Lints a spec against the checkout.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;

use super::Store;
use crate::engine::snapshot::Snapshot;
use crate::format::lint::{self, Finding, Surroundings};
use crate::format::problem::{Problem, Severity};
use crate::format::settings::{Lint, Settings};

impl Store {
    /// The findings about a spec that has these settings. A debate or an idea is checked only for template text.
    pub fn lint(&self, path: &Path, text: &str, settings: &Settings, now: Timestamp) -> Vec<Finding> {
        // On another base, or after other loops, the work starts from files that the checkout may not have.
        self.findings(path, text, settings, settings.after.is_empty() && settings.base.is_none(), now)
    }

    /// Adds the findings to a snapshot: as advice until work has begun, or as errors under `lint: strict`.
    pub(super) fn advise(&self, snapshot: &mut Snapshot, text: &str, now: Timestamp) {
        let (path, settings, loop_state) = (&snapshot.spec.path, &snapshot.settings, &snapshot.loop_state);
        let findings = match (settings.lint, &loop_state.first_work) {
            _ if !snapshot.is_valid()
                || loop_state.completion.is_some()
                || !settings.workflow.changes_code() =>
            {
                return;
            }
            (Lint::Off, _) | (Lint::Advice, Some(_)) => return,
            // The loop's own work may have moved the files that its spec names.
            (Lint::Strict, Some(_)) => self.findings(path, text, settings, false, now),
            (Lint::Strict | Lint::Advice, None) => self.lint(path, text, settings, now),
        };
        let severity = if settings.lint == Lint::Strict { Severity::Error } else { Severity::Warning };
        snapshot.spec.findings =
            findings.into_iter().map(|finding| Problem { severity, ..finding.problem }).collect();
        snapshot.problems.extend(snapshot.spec.findings.iter().filter(|it| it.is_error()).cloned());
    }

    /// The paths that lint looks for in this spec, and does not find.
    pub(super) fn absent_paths(&self, text: &str) -> BTreeSet<String> {
        let absent = RefCell::new(BTreeSet::new());
        let exists = |named: &str| {
            let is_there = self.has(named);
            absent.borrow_mut().extend((!is_there).then(|| named.to_owned()));
            is_there
        };
        lint::lint(
            Path::new(""),
            text,
            &Surroundings { exists: &exists, has_test_command: true, horizons: None },
        );
        absent.into_inner()
    }

    fn findings(
        &self,
        path: &Path,
        text: &str,
        settings: &Settings,
        check_files: bool,
        now: Timestamp,
    ) -> Vec<Finding> {
        let exists = |named: &str| !check_files || self.has(named);
        let has_test_command = !settings.tests.commands.is_empty();
        let known = self.horizons(now);
        let ids = known.value.horizons.iter().map(|horizon| horizon.id.clone());
        let horizons = Some(ids.collect::<Vec<_>>()).filter(|ids| !ids.is_empty());
        let around = Surroundings { exists: &exists, has_test_command, horizons: horizons.as_deref() };
        let mut findings = lint::lint(path, text, &around);
        findings
            .retain(|finding| settings.workflow.changes_code() || finding.rule == lint::Rule::TemplateText);
        findings
    }
}
