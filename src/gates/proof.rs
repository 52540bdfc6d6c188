//! The two gates of the proof: `baseline` looks at the base before the work, and `proof` at the change after it.

use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::{Inputs, Requirements, Row, Run, Schedule, Timing};
use crate::format::coverage::{self, Claims};
use crate::format::digest::Digest;
use crate::format::job::Gate;
use crate::format::json;
use crate::format::launch::{End, Exit};
use crate::format::proof::{CheckOutcome, Proof, ProofCriterion};
use crate::format::settings::ProofMode;
use crate::format::term::{ProofTerm, Term};
use crate::format::text;
use crate::format::turn::{GateReport, PerTest};

const DETAIL_BYTES: usize = 16_000;

pub const BASELINE: Row = Row {
    gate: Gate::Baseline,
    schedule: |inputs| schedule(inputs, Timing::BeforeWork, ()),
    run: Run::Commands(report),
    // What fails the canary is mended outside the repository.
    sees_beyond_code: true,
    terms: |_| Vec::new(),
    restore: |_, _| {},
    describe: |_| None,
    paths: |_| Vec::new(),
};

pub const ROW: Row = Row {
    gate: Gate::Proof,
    schedule: |inputs| {
        let (requirements, claims) = (inputs.requirements, inputs.outputs.get(coverage::FILE));
        let criteria = (&requirements.criteria, &requirements.unchanged, claims);
        schedule(
            inputs,
            Timing::Last,
            (&inputs.basis.code, criteria, &requirements.sealed, requirements.settings.tests.rules()),
        )
    },
    sees_beyond_code: false,
    terms,
    restore,
    ..BASELINE
};

fn schedule(inputs: &Inputs<'_>, timing: Timing, own_terms: impl serde::Serialize) -> Option<Schedule> {
    let (settings, tests) = (&inputs.requirements.settings, &inputs.requirements.settings.tests);
    let base = inputs.base.filter(|_| !settings.proof.is_off() && !tests.commands.is_empty())?;
    let terms = (&tests.commands, &tests.report, &tests.files, tests.canary, &settings.setup, &settings.copy);
    let key = settings.project().add_to(Digest::of_value(&(base, terms, own_terms)));
    Some(Schedule {
        timing,
        required: settings.proof == ProofMode::Strict,
        key,
        commands: tests.commands.clone(),
    })
}

fn report(_: &Inputs<'_>, _: &[String], exit: &Exit) -> GateReport {
    let Some(proof) = &exit.proof else {
        let cause = if let End::Unstartable(cause) = &exit.end { cause } else { "it gave no result" };
        return GateReport { summary: format!("could not run: {cause}"), ..GateReport::default() };
    };
    GateReport {
        ok: proof.outcome != CheckOutcome::Failed,
        summary: proof.summary(),
        detail: text::ends(&proof.markdown(), DETAIL_BYTES),
        data: json!(proof),
        per_test: Some(PerTest { outcome: proof.outcome, held: proof.findings() }),
    }
}

/// The proof in the report of either gate.
pub fn read(report: &GateReport) -> Option<Proof> {
    Proof::deserialize(&report.data).ok()
}

/// The tests that fail on the base, and so are not the loop's to mend.
pub fn inherited(inputs: &Inputs<'_>) -> Vec<String> {
    let baseline =
        inputs.results.get(&Gate::Baseline).filter(|_| !inputs.requirements.settings.proof.is_off());
    baseline.and_then(|result| read(&result.report)).map(|proof| proof.inherited).unwrap_or_default()
}

/// Each criterion, with the test that an agent has named for it.
pub fn criteria(inputs: &Inputs<'_>) -> Vec<ProofCriterion> {
    let written = inputs.outputs.get(coverage::FILE);
    let claims =
        written.and_then(|text| json::read::<Claims>(Path::new(coverage::FILE), text.as_bytes()).ok());
    let (claims, _) = claims.unwrap_or_default();
    let criterion = |id: &String| ProofCriterion {
        id: id.clone(),
        unchanged: inputs.requirements.unchanged.contains(id),
        claim: claims.of(id).cloned(),
    };
    inputs.requirements.criteria.iter().map(criterion).collect()
}

/// The mode comes first: putting it back puts back what depends on it.
fn terms(requirements: &Requirements<'_>) -> Vec<Term> {
    let (settings, tests) = (&requirements.settings, &requirements.settings.tests);
    let terms = match settings.proof {
        ProofMode::Off => Vec::new(),
        ProofMode::Report => vec![ProofTerm::Mode(ProofMode::Report)],
        ProofMode::Strict => [
            ProofTerm::Mode(ProofMode::Strict),
            ProofTerm::Mode(ProofMode::Report),
            ProofTerm::KnownFailures(tests.known_failures.clone()),
            ProofTerm::MayChange(tests.may_change.clone()),
            ProofTerm::Files(tests.files.clone()),
            ProofTerm::Report(tests.report.clone()),
            ProofTerm::Setup(settings.setup.clone()),
            ProofTerm::Copy(settings.copy.clone()),
            ProofTerm::Project(settings.project()),
            ProofTerm::Unchanged(requirements.unchanged.clone()),
        ]
        .into_iter()
        .chain(tests.canary.then_some(ProofTerm::Canary))
        .chain(requirements.sealed.clone().map(ProofTerm::Sealed))
        .collect(),
    };
    terms.into_iter().map(Term::Proof).collect()
}

fn restore(requirements: &mut Requirements<'_>, term: &Term) {
    let Term::Proof(term) = term else { return };
    let settings = requirements.settings.to_mut();
    match term.clone() {
        ProofTerm::Mode(mode) => settings.proof = mode,
        ProofTerm::KnownFailures(names) => settings.tests.known_failures = names,
        ProofTerm::MayChange(names) => settings.tests.may_change = names,
        ProofTerm::Files(globs) => settings.tests.files = globs,
        ProofTerm::Report(globs) => settings.tests.report = globs,
        ProofTerm::Canary => settings.tests.canary = true,
        ProofTerm::Setup(commands) => settings.setup = commands,
        ProofTerm::Copy(globs) => settings.copy = globs,
        ProofTerm::Project(project) => {
            (settings.directory, settings.own_environment) = (project.directory, project.own_environment);
            settings.tests.env = project.test_env;
        }
        ProofTerm::Unchanged(ids) => requirements.unchanged = ids,
        // No copy of the files is kept, so the change can only be held.
        ProofTerm::Sealed(_) => {}
    }
}
