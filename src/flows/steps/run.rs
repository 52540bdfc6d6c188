//! One run of one step, from its rubric to its commit, as recorded from the turns.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::outline::Step;
use super::tier::Tier;
use super::{JUDGE, META_JUDGE, context};
use crate::engine::briefing::REPORT;
use crate::engine::keep_last;
use crate::format::cast::Cast;
use crate::format::digest::Digest;
use crate::format::job::{Mark, role};
use crate::format::state::name_of;
use crate::format::tree::{Change, ChangeKind, Oid};
use crate::format::turn::{Delivery, Product, Turn};
use crate::format::verdict::{Issue, Verdict, Word};
use crate::format::{rubric, text};

const FILES_KEPT: usize = 100;
const ISSUES_KEPT: usize = 30;
const ADVICE_KEPT: usize = 10;
const PASSAGE_CHARS: usize = 2_000;
const ADVICE_CHARS: usize = 16_000;

/// The step as it was when a turn began. Stored as the turn's memo.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// The step's text, with whitespace normalized.
    pub step: String,
    pub twin: usize,
    pub requirements: Digest,
    /// How many steps there were.
    pub of: usize,
    pub tier: Tier,
    pub reason: String,
    pub agent: Option<String>,
    /// Set by the commit turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closing: Option<Closing>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Closing {
    pub fate: Fate,
    /// The file in which the step is to be ticked.
    pub tick: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Passed,
    /// A person approved the step in place of the judge.
    Approved,
    Skipped,
    /// The step's requirements changed, and the next run took over its work.
    Rewritten,
    /// The step was edited to depend on an open step.
    Postponed,
    Deleted,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub number: u32,
    pub terms: Terms,
    /// The code as it was before the run.
    pub base: Oid,
    /// The runner and model of the latest attempt.
    pub cast: Option<Cast>,
    /// Fixed once accepted, and cleared when the run ends.
    pub rubric: Option<String>,
    /// Why each rubric since a person last stepped in was refused.
    pub refused_rubrics: Vec<String>,
    pub attempts: Vec<Attempt>,
    pub files: Files,
    /// The notes and guidance that people have given this run's implementers.
    pub advice: Vec<String>,
    /// What later steps are told.
    pub context: String,
    /// How the run ended. None while it is in progress.
    pub fate: Option<Fate>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// The folder of the implementer's turn.
    pub turn: String,
    pub tests_pass: Option<bool>,
    pub judgement: Option<Judgement>,
    /// A person said `DONE` for this attempt.
    pub approved: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: Verdict,
    /// A person has changed the code since this judgement.
    pub stale: bool,
    /// This judgement replaces a stale one.
    pub repeated: bool,
    /// The report's path, relative to the loop's folder.
    pub report: String,
}

/// The net effect of several changes, by path.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Files {
    kinds: BTreeMap<String, ChangeKind>,
    overflowed: bool,
}

impl Terms {
    pub fn new(step: &Step<'_>, of: usize) -> Self {
        let (tier, reason) = step.rating.tier();
        Self {
            step: step.key.clone(),
            twin: step.twin,
            requirements: step.requirements(),
            of,
            tier,
            reason,
            agent: step.agent.clone(),
            closing: None,
        }
    }

    pub fn of(mark: &Mark) -> Option<Self> {
        Self::deserialize(&mark.memo).ok()
    }

    pub fn names(&self, step: &Step<'_>) -> bool {
        self.step == step.key && self.twin == step.twin
    }
}

impl Run {
    pub fn new(number: u32, terms: Terms, base: Oid) -> Self {
        Self { number, terms, base, ..Self::default() }
    }

    /// Records a turn of this run that does not have to be retried.
    pub fn absorb(&mut self, turn: &Turn) {
        match (turn.job().role.as_str(), &turn.outcome.product) {
            (META_JUDGE, Product::Agent(delivery)) => match read_rubric(delivery) {
                Ok(rubric) => self.rubric = Some(rubric),
                Err(why) => self.refused_rubrics.push(why),
            },
            (role::IMPLEMENTER, Product::Agent(delivery)) => {
                self.context = context::left_by(delivery.outputs.get(REPORT).unwrap_or(&delivery.summary));
                self.attempts.push(Attempt { turn: turn.request.folder(), ..Attempt::default() });
            }
            (JUDGE, Product::Agent(Delivery { verdict: Some(verdict), .. })) => {
                let (step, attempt) = (self.number, self.attempts.len());
                let Some(latest) = self.attempts.last_mut() else { return };
                latest.judgement = Some(Judgement {
                    verdict: bounded(verdict),
                    stale: false,
                    repeated: latest.judgement.is_some(),
                    report: format!("reports/{:04}-step-{step}-attempt-{attempt}.md", turn.request.number),
                });
            }
            (_, Product::Gate(report)) if !turn.job().has_own_checkout() => {
                let Some(latest) = self.attempts.last_mut() else { return };
                latest.tests_pass = Some(report.ok);
            }
            _ => {}
        }
    }

    pub fn advise(&mut self, words: &str) {
        if !words.is_empty() {
            self.advice.push(text::shorten(words, ADVICE_CHARS));
            keep_last(&mut self.advice, ADVICE_KEPT);
        }
    }

    pub fn end(&mut self, fate: Fate) {
        (self.fate, self.rubric) = (Some(fate), None);
        self.advice.clear();
    }

    /// The judgements so far, each with the number of its attempt.
    pub fn judgements(&self) -> impl DoubleEndedIterator<Item = (usize, &Judgement)> {
        self.attempts.iter().enumerate().filter_map(|(index, it)| Some((index + 1, it.judgement.as_ref()?)))
    }

    pub fn last_verdict(&self) -> Option<&Verdict> {
        self.judgements().next_back().map(|(_, judgement)| &judgement.verdict)
    }
}

/// The rubric that a meta-judge handed in, or why it cannot be used.
pub fn read_rubric(delivery: &Delivery) -> Result<String, String> {
    let written = delivery.outputs.get(rubric::FILE).ok_or(format!("no {} was written", rubric::FILE))?;
    let faults: Vec<_> = rubric::check(written)
        .iter()
        .take(5)
        .map(|it| format!("{}:{}: {} ({})", rubric::FILE, it.line, it.message, it.hint))
        .collect();
    if faults.is_empty() { Ok(format!("{written}\n")) } else { Err(faults.join("; ")) }
}

fn bounded(verdict: &Verdict) -> Verdict {
    let shorten = |issue: &Issue| Issue {
        priority: issue.priority,
        description: text::shorten(&issue.description, PASSAGE_CHARS),
    };
    Verdict {
        reasoning: text::shorten(&verdict.reasoning, PASSAGE_CHARS),
        open_issues: verdict.open_issues.iter().take(ISSUES_KEPT).map(shorten).collect(),
        improvements: verdict.improvements.iter().take(ISSUES_KEPT).map(shorten).collect(),
        ..*verdict
    }
}

impl Judgement {
    pub fn passes(&self) -> bool {
        self.verdict.verdict == Word::Done
    }

    pub fn score(&self) -> String {
        self.verdict.score.map_or_else(|| "no score".to_owned(), |score| format!("{score:?}"))
    }
}

impl Files {
    pub fn add(&mut self, changes: &[Change]) {
        for Change { path, kind } in changes {
            let net = match (self.kinds.remove(path), kind) {
                (Some(ChangeKind::Added), ChangeKind::Deleted) => continue,
                (Some(ChangeKind::Added), _) => ChangeKind::Added,
                (Some(ChangeKind::Deleted), ChangeKind::Added) => ChangeKind::Modified,
                _ => *kind,
            };
            if self.kinds.len() < FILES_KEPT {
                self.kinds.insert(path.clone(), net);
            } else {
                self.overflowed = true;
            }
        }
    }

    /// Such as `added: src/a.rs`.
    pub fn lines(&self) -> Vec<String> {
        let named =
            self.kinds.iter().map(|(path, kind)| format!("{}: {}", name_of(kind), text::one_line(path)));
        named.chain(self.overflowed.then(|| "and more".to_owned())).collect()
    }
}
