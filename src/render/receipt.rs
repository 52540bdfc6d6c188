//! The receipt: what a person needs to merge a loop's work without reading a log.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::engine::DecisionContext;
use crate::engine::briefing::REPORT;
use crate::engine::spend::Spend;
use crate::format::job::Gate;
use crate::format::proof::{CheckName, CheckOutcome, Evidence, Proof};
use crate::format::spec;
use crate::format::state::name_of;
use crate::format::term::Term;
use crate::format::text::{self, code_span, count};
use crate::format::tree::{Change, ChangeKind};
use crate::format::verdict::Verdict;
use crate::gates;
use crate::world::World;

pub const FILE: &str = "receipt.md";
/// The most lines under one heading. The JSON has all.
const LINES: usize = 12;

/// What `superloop receipt --json` prints.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Receipt {
    pub id: String,
    pub title: String,
    /// How the loop ended. None until it has.
    pub completion: Option<String>,
    /// The first paragraph of the spec.
    pub asked: String,
    pub changes: Vec<Change>,
    pub criteria: Vec<CriterionLine>,
    /// None if the proof is off, or has not run.
    pub proof: Option<Proof>,
    /// Everything that the proof did not show.
    pub not_proven: Vec<String>,
    /// Whether a person has accepted all that the proof holds.
    #[serde(skip)]
    is_accepted: bool,
    /// The findings that a person has accepted.
    pub accepted: Vec<String>,
    /// The latest verdict of an agent.
    pub review: Option<Verdict>,
    pub assumptions: Vec<String>,
    pub spend: Spend,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CriterionLine {
    pub id: String,
    pub text: String,
    pub evidence: Option<Evidence>,
}

/// A heading, and its lines, each with the diff that belongs to it.
pub type Part = (&'static str, Vec<(String, String)>);

/// Whether the loop has a proof to give a receipt for.
pub fn is_due(ctx: &DecisionContext<'_>) -> bool {
    ctx.snapshot.loop_state.gates.contains_key(&Gate::Proof) && ctx.gate(Gate::Proof).is_some()
}

impl Receipt {
    pub fn read(world: &World, ctx: &DecisionContext<'_>) -> Result<Self> {
        let (snapshot, loop_state) = (ctx.snapshot, &ctx.snapshot.loop_state);
        let (folder, content) = (world.store.folder(&snapshot.id), &snapshot.spec.content);
        let (turns, mut assumptions) = (folder.turns()?, Vec::new());
        let reports = turns
            .iter()
            .filter(|turn| turn.delivery().is_some())
            .filter_map(|turn| folder.handed_in(&turn.request.folder(), REPORT));
        for assumption in reports.flat_map(|report| assumptions_in(&report)) {
            if !assumptions.contains(&assumption) {
                assumptions.push(assumption);
            }
        }
        let proof = loop_state.gates.get(&Gate::Proof).and_then(|result| gates::proof::read(&result.report));
        let evidence = |id: &String| {
            proof
                .as_ref()?
                .check(CheckName::Criteria)?
                .tests
                .iter()
                .find(|it| it.criterion.as_ref() == Some(id))
                .cloned()
        };
        let line = |it: &spec::Criterion| CriterionLine {
            id: it.id.clone(),
            text: it.text.clone(),
            evidence: evidence(&it.id),
        };
        let changes = snapshot.git_state.as_ref().and_then(|it| world.git.changes(&it.origin, &it.code).ok());
        let accepted = loop_state.accepted.iter().map(|(_, term)| term).filter(|term| term.is_finding());
        Ok(Self {
            id: snapshot.id.clone(),
            title: ctx.title().to_owned(),
            completion: loop_state.completion.as_ref().map(|completion| completion.summary.clone()),
            asked: first_paragraph(&content.body),
            changes: changes.unwrap_or_default(),
            criteria: content.criteria.iter().map(line).collect(),
            not_proven: not_proven(ctx, proof.as_ref()),
            is_accepted: proof.as_ref().is_some_and(|it| it.outcome == CheckOutcome::Held)
                && !ctx.requirements.held.iter().any(Term::is_finding)
                && accepted.clone().next().is_some(),
            proof,
            accepted: accepted.map(Term::to_string).collect(),
            review: turns.iter().rev().find_map(|turn| turn.delivery().and(turn.verdict())).cloned(),
            assumptions,
            spend: loop_state.spend,
        })
    }

    /// The outcome, in one line.
    pub fn headline(&self) -> String {
        let proof = self.proof.as_ref().map_or_else(
            || "none".to_owned(),
            |proof| {
                format!(
                    "{}{} ({})",
                    proof.outcome.name(),
                    if self.is_accepted { ", and accepted by a person" } else { "" },
                    proof.tally()
                )
            },
        );
        let blocks = self.proof.as_ref().is_some_and(|proof| proof.outcome.blocks());
        let completion = match &self.completion {
            None => "The loop is not complete".to_owned(),
            // A merge proves the code again, and may find what the loop's own proof did not.
            Some(summary) if blocks && summary.contains("proof passed") => {
                "The loop had completed before this proof of the merged code".to_owned()
            }
            Some(summary) => format!("Complete: {summary}"),
        };
        format!("Proof: {proof}. {completion}.")
    }

    /// Why the work can be trusted, or how far, in one line.
    pub fn gist(&self) -> String {
        let gaps = self.proof.as_ref().filter(|_| !self.not_proven.is_empty());
        let gaps = gaps.map(|_| format!("{} not proven", text::count(self.not_proven.len(), "thing")));
        let reasoning = self.review.iter().map(|verdict| text::brief(&verdict.reasoning, 160));
        let review =
            reasoning.filter(|words| !words.is_empty()).map(|words| format!("the reviewer: {words}"));
        text::one_line(
            &self.completion.clone().into_iter().chain(gaps).chain(review).collect::<Vec<_>>().join("; "),
        )
    }

    /// The parts that have something to say.
    pub fn parts(&self) -> Vec<Part> {
        let plain =
            |lines: Vec<String>| lines.into_iter().map(|line| (line, String::new())).collect::<Vec<_>>();
        let of_check =
            |name| self.proof.iter().flat_map(move |proof| proof.check(name)).flat_map(|check| &check.tests);
        let with_diff =
            |test: &Evidence| (format!("{}: {}", code_span(&test.name), test.reason), test.diff.clone());
        let new_tests = of_check(CheckName::Criteria).filter(|test| test.criterion.is_none());
        let passed = self
            .proof
            .iter()
            .flat_map(|proof| &proof.checks)
            .filter(|check| check.outcome == CheckOutcome::Passed);
        let mut parts = vec![
            ("Asked", plain(Vec::from_iter(Some(self.asked.clone()).filter(|asked| !asked.is_empty())))),
            ("Changed", plain(self.changed())),
            ("Criteria", plain(self.criteria.iter().map(CriterionLine::describe).collect())),
            ("New tests that depend on the change", new_tests.map(with_diff).collect()),
            ("Old tests that changed", of_check(CheckName::OldTests).map(with_diff).collect()),
            (
                "Shown",
                plain(
                    passed
                        .filter(|it| it.name != CheckName::Criteria)
                        .map(|check| check.reason.clone())
                        .collect(),
                ),
            ),
            ("Not proven", plain(self.not_proven.clone())),
            ("Accepted by a person", plain(self.accepted.clone())),
            ("Review", plain(self.review.iter().map(review).collect())),
            ("Assumptions", plain(self.assumptions.clone())),
            ("Cost", plain(vec![self.cost()])),
        ];
        parts.retain(|(_, lines)| !lines.is_empty());
        for (_, lines) in
            parts.iter_mut().filter(|(heading, lines)| lines.len() > LINES && *heading != "Criteria")
        {
            let rest = lines.split_off(LINES).len();
            lines
                .push((format!("and {rest} more, in `superloop receipt {} --json`", self.id), String::new()));
        }
        parts
    }

    pub fn markdown(&self) -> String {
        let mut markdown = format!("# {}\n\n{}\n", text::inert(&self.title), text::inert(&self.headline()));
        for (heading, lines) in self.parts() {
            markdown += &format!("\n## {heading}\n");
            for (line, diff) in lines {
                let diff = if diff.is_empty() {
                    diff
                } else {
                    text::indented(&text::fenced(&text::printable(&diff)))
                };
                markdown += &format!("- {}\n{diff}", text::inert(&line));
            }
        }
        markdown
    }

    fn changed(&self) -> Vec<String> {
        let of_kind = |(kind, word)| {
            let paths: Vec<_> =
                self.changes.iter().filter(|it| it.kind == kind).map(|it| code_span(&it.path)).collect();
            (!paths.is_empty()).then(|| format!("{word} {}", text::some_of(paths, 8)))
        };
        [(ChangeKind::Added, "added"), (ChangeKind::Modified, "edited"), (ChangeKind::Deleted, "deleted")]
            .into_iter()
            .filter_map(of_kind)
            .collect()
    }

    fn cost(&self) -> String {
        let Spend { cost_usd, turns, unpriced_turns, .. } = self.spend;
        let price = match cost_usd {
            Some(usd) if unpriced_turns > 0 => format!("${usd:.2} and {unpriced_turns} with no stated price"),
            Some(usd) => format!("${usd:.2}"),
            None => "no stated price".to_owned(),
        };
        format!(
            "{}, {price}, {:#} at work",
            count(turns as usize, "agent call"),
            jiff::SignedDuration::from_secs(self.spend.time().as_secs())
        )
    }
}

impl CriterionLine {
    fn describe(&self) -> String {
        let asked = text::brief(&self.text, 200);
        match &self.evidence {
            Some(test) if test.name != self.id => {
                format!("{}: {asked} → {}: {}", self.id, code_span(&test.name), test.reason)
            }
            Some(test) => format!("{}: {asked} → {}", self.id, test.reason),
            None => format!("{}: {asked} → not proved", self.id),
        }
    }
}

fn review(verdict: &Verdict) -> String {
    let confidence = verdict.confidence.map(|it| format!(", confidence {it}")).unwrap_or_default();
    format!("{}{confidence}: {}", name_of(&verdict.verdict), text::brief(&verdict.reasoning, 1000))
}

fn not_proven(ctx: &DecisionContext<'_>, proof: Option<&Proof>) -> Vec<String> {
    let Some(proof) = proof else {
        let report = ctx
            .snapshot
            .loop_state
            .gates
            .get(&Gate::Proof)
            .map(|result| format!("the proof {}", result.report.summary));
        let why = if ctx.gate(Gate::Proof).is_some() {
            "the proof has not run yet"
        } else {
            "there is no proof: that takes `proof: strict` and a test command"
        };
        return vec![report.unwrap_or_else(|| why.to_owned())];
    };
    let is_stale = ctx.snapshot.loop_state.completion.is_none()
        && ctx.gate(Gate::Proof).is_none_or(|active| active.result(ctx).is_none());
    let mut lines =
        Vec::from_iter(is_stale.then(|| "the code or the terms have changed since this proof".to_owned()));
    for check in &proof.checks {
        let is_expected = check.name == CheckName::Sealed && check.outcome == CheckOutcome::Skipped;
        if check.outcome != CheckOutcome::Passed && !is_expected {
            lines.push(format!("{}, {}: {}", check.name.name(), check.outcome.name(), check.reason));
        }
        // The tests of these two have parts of their own.
        let is_listed = matches!(check.name, CheckName::Criteria | CheckName::OldTests);
        let doubts = check.tests.iter().filter(|test| {
            test.claimed_unchanged
                || !is_listed && (test.outcome != CheckOutcome::Passed || check.name == CheckName::Clean)
        });
        lines.extend(doubts.map(|test| {
            format!("{}: {}", code_span(test.criterion.as_ref().unwrap_or(&test.name)), test.reason)
        }));
    }
    lines
}

fn first_paragraph(body: &str) -> String {
    let is_heading = |line: &&str| line.starts_with('#');
    // spec-kit opens with fields such as `**Status**: Draft`, of which `**Input**` is the request.
    let is_field =
        |line: &str| line.starts_with("**") && line.contains("**:") && !line.starts_with("**Input**");
    let lines =
        body.lines().skip_while(|line| line.trim().is_empty() || line.starts_with('#') || is_field(line));
    text::brief(
        &lines.take_while(|line| !line.trim().is_empty() && !is_heading(line)).collect::<Vec<_>>().join(" "),
        400,
    )
}

/// The items or paragraphs of a report's section "Assumptions".
fn assumptions_in(report: &str) -> Vec<String> {
    let section =
        spec::parse(REPORT.as_ref(), report).section("Assumptions").map(|it| it.text).unwrap_or_default();
    let section = format!("\n{section}").replace("\n* ", "\n\n").replace("\n- ", "\n\n");
    let items = section.split("\n\n").map(|item| text::brief(item.trim(), 300));
    items.filter(|item| !["", "none", "n/a"].contains(&item.to_lowercase().trim_end_matches('.'))).collect()
}
