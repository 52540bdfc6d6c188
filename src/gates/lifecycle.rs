//! The lifecycle gate: feature branches are proposed while they are ahead, and removed once they are merged.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use strum::VariantArray;

use super::{Access, Inputs, Requirements, Row, Run, Schedule, Timing, listing};
use crate::format::job::Gate;
use crate::format::settings::Lifecycle;
use crate::format::state::name_of;
use crate::format::term::Term;
use crate::format::text::{count, some_of};
use crate::format::tree::Oid;
use crate::format::turn::GateReport;
use crate::git::{Branch, Git, Repository};

pub const ROW: Row = Row {
    gate: Gate::Lifecycle,
    schedule,
    run: Run::Check(check),
    sees_beyond_code: true,
    terms,
    restore,
    describe: |_| None,
    paths: |_| Vec::new(),
};

fn schedule(inputs: &Inputs<'_>) -> Option<Schedule> {
    let gate = &inputs.requirements.settings.lifecycle;
    // The gate judges the loop's own run, so it is off during a merge.
    if !gate.enabled || inputs.is_merging {
        return None;
    }
    inputs.schedule_check(Gate::Lifecycle, Timing::AfterTester, gate.is_required(), json!(gate))
}

fn terms(requirements: &Requirements<'_>) -> Vec<Term> {
    let gate = &requirements.settings.lifecycle;
    let Lifecycle { feature_prefix, main_ref, .. } = gate.clone();
    Vec::from_iter(
        (gate.is_required() && gate.strict).then_some(Term::Lifecycle { feature_prefix, main_ref }),
    )
}

fn restore(requirements: &mut Requirements<'_>, term: &Term) {
    if let Term::Lifecycle { feature_prefix, main_ref } = term {
        let gate = &mut requirements.settings.to_mut().lifecycle;
        (gate.enabled, gate.require_on_completion, gate.strict) = (true, true, true);
        (gate.feature_prefix, gate.main_ref) = (feature_prefix.clone(), main_ref.clone());
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, VariantArray)]
#[serde(rename_all = "snake_case")]
enum Finding {
    AheadWithoutPr,
    /// Only a warning.
    PrLookupUnknown,
    StaleMergedLocalBranch,
    StaleMergedRemoteBranch,
    BehindAndDirtyWorktree,
    StaleMergedWorktree,
}

impl Finding {
    fn describe(self, subject: &str) -> String {
        let fault = match self {
            Self::AheadWithoutPr => "is ahead and has no pull request: open one, or delete the branch",
            Self::PrLookupUnknown => {
                "is ahead, and `gh` could not say whether it has a pull request (a warning)"
            }
            Self::StaleMergedLocalBranch => "is merged: delete it",
            Self::StaleMergedRemoteBranch => "is merged: delete it on its remote",
            Self::BehindAndDirtyWorktree => {
                "is behind and has uncommitted changes: commit them, and update it"
            }
            Self::StaleMergedWorktree => "is a worktree of a merged branch: remove it",
        };
        format!("{subject} {fault}")
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Audit {
    repo: PathBuf,
    pub feature_prefix: String,
    pub main_ref: String,
    pub strict: bool,
    pub no_fetch: bool,
    gh_available: bool,
    /// Each finding, with the branch or worktree that it is about.
    findings: Vec<(Finding, String)>,
}

fn check(inputs: &Inputs<'_>, access: &Access<'_>) -> Result<GateReport> {
    let own = inputs.git_state.and_then(|git_state| git_state.head.branch.clone());
    let audit = Audit::of(&inputs.requirements.settings.lifecycle, own, access)?;
    let summary = match (audit.failures().len(), audit.findings.len()) {
        (0, 0) => format!("every {} branch is in order", audit.feature_prefix),
        (0, warnings) => format!("passed; `gh` could not look up {}", count(warnings, "pull request")),
        _ => some_of(audit.failures(), 2),
    };
    Ok(GateReport {
        ok: audit.passes(),
        summary,
        detail: listing(audit.lines()),
        data: json!(audit),
        per_test: None,
    })
}

impl Audit {
    /// Leaves out `spared`, and the branch of every loop that is not complete.
    pub fn of(settings: &Lifecycle, spared: Option<String>, access: &Access<'_>) -> Result<Self> {
        let repository = Repository::discover(access.root)?;
        let (main_ref, main) = main_of(settings, &repository)?;
        let mut branches = repository.branches(&settings.feature_prefix, &main)?;
        if !branches.is_empty() {
            let in_use = (access.branches_in_use)()?;
            let is_main = |name: &str| {
                main_ref == name || main_ref.split_once('/').is_some_and(|(_, rest)| rest == name)
            };
            branches.retain(|Branch { name, .. }| {
                !in_use.contains(name) && spared.as_ref() != Some(name) && !is_main(name)
            });
        }
        let (mut gh_available, mut proposed) = ((access.has_program)("gh"), BTreeMap::new());
        for branch in branches.iter().filter(|branch| branch.ahead) {
            proposed.entry(&branch.name).or_insert_with(|| {
                let answer = gh_available.then(|| repository.has_pull_request(&branch.name).ok()).flatten();
                // After `gh` fails once, do not call it for the other branches.
                gh_available = answer.is_some();
                answer
            });
        }
        let findings = branches
            .iter()
            .flat_map(|branch| findings(branch, proposed.get(&branch.name).copied().flatten()))
            .collect();
        let Lifecycle { feature_prefix, strict, no_fetch, .. } = settings.clone();
        Ok(Self {
            repo: access.root.to_owned(),
            feature_prefix,
            main_ref,
            strict,
            no_fetch,
            gh_available,
            findings,
        })
    }

    pub fn passes(&self) -> bool {
        !self.strict || self.failures().is_empty()
    }

    pub fn failures(&self) -> Vec<String> {
        let failures = self.findings.iter().filter(|(finding, _)| *finding != Finding::PrLookupUnknown);
        failures.map(|(finding, subject)| finding.describe(subject)).collect()
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        self.findings.iter().map(|(finding, subject)| finding.describe(subject))
    }

    fn subjects(&self, wanted: Finding) -> Vec<String> {
        self.findings
            .iter()
            .filter(|(finding, _)| *finding == wanted)
            .map(|(_, subject)| subject.clone())
            .collect()
    }

    /// The contents of `lifecycle-audit.json`.
    pub fn document(&self, generated_at: &str) -> Value {
        let kinds =
            Finding::VARIANTS.iter().copied().map(|finding| (name_of(&finding), self.subjects(finding)));
        let kinds: Vec<_> = kinds.chain([("threshold_failures".to_owned(), self.failures())]).collect();
        let counts: Map<_, _> =
            kinds.iter().map(|(kind, subjects)| (kind.clone(), json!(subjects.len()))).collect();
        let details: Map<_, _> = kinds.into_iter().map(|(kind, subjects)| (kind, json!(subjects))).collect();
        json!({
            "generated_at": generated_at,
            "repo": self.repo.to_string_lossy(),
            "feature_prefix": self.feature_prefix,
            "main_ref": self.main_ref,
            "strict": self.strict,
            "gh_available": self.gh_available,
            "counts": counts,
            "details": details,
            "status": if self.passes() { "pass" } else { "fail" },
        })
    }
}

impl std::fmt::Display for Audit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { repo, feature_prefix, main_ref, strict, gh_available, .. } = self;
        writeln!(f, "Lifecycle audit\n  repo: {}\n  feature_prefix: {feature_prefix}", repo.display())?;
        writeln!(f, "  main_ref: {main_ref}\n  strict: {strict}\n  gh_available: {gh_available}\n\ncounts:")?;
        for &finding in Finding::VARIANTS {
            writeln!(f, "  {}: {}", name_of(&finding), self.subjects(finding).len())?;
        }
        if !self.findings.is_empty() {
            writeln!(f, "\nfindings:")?;
        }
        self.lines().try_for_each(|line| writeln!(f, "  {line}"))
    }
}

/// `main_ref`, or else the first usual name that git knows. Fetches only if git does not know `main_ref`.
fn main_of(settings: &Lifecycle, repository: &Repository) -> Result<(String, Oid)> {
    let wanted = settings.main_ref.as_str();
    if !settings.no_fetch
        && repository.resolve(wanted)?.is_none()
        && let Err(error) = repository.fetch_for(wanted)
    {
        tracing::warn!("cannot fetch {wanted}: {error:#}");
    }
    let known = [wanted, "main", "master", "origin/main", "origin/master", "HEAD"]
        .into_iter()
        .find_map(|name| repository.resolve(name).transpose().map(|commit| Ok((name.to_owned(), commit?))));
    known.context("the repository has no commit to audit against")?
}

/// `proposed` is whether the branch has a pull request, if that is known.
fn findings(branch: &Branch, proposed: Option<bool>) -> Vec<(Finding, String)> {
    let Branch { name, remote, ahead, behind, worktree, dirty } = branch;
    let shown = remote.as_ref().map_or_else(|| name.clone(), |remote| format!("{remote}/{name}"));
    let of_branch = match (ahead, proposed) {
        (true, Some(true)) => None,
        (true, Some(false)) => Some(Finding::AheadWithoutPr),
        (true, None) => Some(Finding::PrLookupUnknown),
        (false, _) if remote.is_some() => Some(Finding::StaleMergedRemoteBranch),
        // A branch with uncommitted changes in its worktree is still in use.
        (false, _) => (!dirty).then_some(Finding::StaleMergedLocalBranch),
    };
    let of_worktree = worktree.as_ref().and_then(|path| {
        let finding = if *dirty {
            behind.then_some(Finding::BehindAndDirtyWorktree)
        } else {
            (!ahead).then_some(Finding::StaleMergedWorktree)
        };
        Some((finding?, path.display().to_string()))
    });
    of_branch.map(|finding| (finding, shown)).into_iter().chain(of_worktree).collect()
}
