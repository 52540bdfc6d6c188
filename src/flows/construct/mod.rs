//! The construct workflow: a conversation that turns an idea into a spec.

pub mod draft;
mod next;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::draft::Draft;
use crate::engine::briefing::{Briefing, Source};
use crate::engine::chart::Chart;
use crate::engine::retry_state::Remark;
use crate::engine::snapshot::Marker;
use crate::engine::{Condition, DecisionContext, Flow, Next, Publication, refusal};
use crate::format::digest::Digest;
use crate::format::job::{Entry, Job, Refusal};
use crate::format::merge::{Rights, merge};
use crate::format::state::Stage;
use crate::format::text;
use crate::format::turn::{Delivery, Ending, Note, Turn};
use crate::format::verdict::{Verdict, Word};

pub const ROLE: &str = "constructor";
/// The draft's file name, on the desk and in the loop's folder, where a person may edit it.
pub const DRAFT: &str = "draft.md";
/// Opens the `cancel` marker of a conversation that the person aborted.
pub const ABORTED: &str = "aborted";
const FINALIZE: [&str; 3] = ["finalize", "finalise", "done"];
const ABORT: [&str; 3] = ["abort", "cancel", "stop"];

const CHART: Chart = Chart {
    transitions: &[
        (Stage::Start, Stage::Interview, ""),
        (Stage::Interview, Stage::Draft, "the person says finalize"),
        (Stage::Draft, Stage::Approval, ""),
        (Stage::Approval, Stage::Draft, "changes are wanted"),
        (Stage::Approval, Stage::Complete, "approved"),
    ],
    optional: &[Stage::Interview],
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Construct {
    conversation: Vec<Remark>,
    /// The folder of the constructor's first turn, whose report says what it found in the repository.
    exploration: Option<String>,
    finalized: bool,
    phase: Phase,
    /// The digest of the constructor's draft, until one turn has fixed its findings. An edited draft is not sent back.
    unpolished: Option<Digest>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
enum Phase {
    /// The constructor's turn.
    #[default]
    Due,
    /// Waiting for the person.
    Listening,
    /// The person released the loop. The constructor runs again if they left a note.
    Nudged,
    Approved,
    Landed {
        id: String,
    },
}

/// The memo of a constructor's turn.
#[derive(Default, Serialize, Deserialize)]
struct Calling {
    polishing: bool,
    /// Set in every new turn. A draft from before paths were checked is not sent back for them.
    #[serde(default)]
    checks_paths: bool,
    /// The draft when the turn began, to detect what a person edits during the turn.
    draft: Option<String>,
}

impl Calling {
    fn of(turn: &Turn) -> Self {
        Self::deserialize(&turn.job().mark.memo).unwrap_or_default()
    }
}

/// The memo of the turn that writes the spec.
#[derive(Serialize, Deserialize)]
struct Landing {
    id: String,
    text: String,
}

impl Flow for Construct {
    fn chart(&self, _: crate::format::settings::Pace) -> &'static Chart {
        &CHART
    }

    /// Only the person reviews a draft, so their verdict allows just one call over the budget.
    fn ends_credit(&self, _: &Delivery) -> bool {
        true
    }

    fn absorb(&mut self, turn: &Turn) {
        match (turn.entry(), &self.phase) {
            (_, Phase::Landed { .. }) => {}
            (None, _) if turn.job().role == ROLE => {
                let Calling { polishing, checks_paths, .. } = Calling::of(turn);
                self.unpolished =
                    if polishing || !checks_paths { None } else { handed_in(turn).map(Digest::of) };
                self.absorb_failure(turn);
                self.phase = Phase::Listening;
            }
            (Some(Entry::Release { .. }), Phase::Listening | Phase::Approved) => self.phase = Phase::Nudged,
            (Some(Entry::Verdict { verdict, .. }), _) => match verdict.verdict {
                Word::Done if turn.job().refusal.is_none() && self.finalized && self.phase != Phase::Due => {
                    self.phase = Phase::Approved
                }
                Word::Continue => {
                    let issues = verdict.open_issues.iter().map(ToString::to_string);
                    let words: Vec<_> = [verdict.reasoning.clone()].into_iter().chain(issues).collect();
                    self.conversation.push(Remark::Note(words.join("\n").trim().to_owned()));
                    self.phase = Phase::Due;
                }
                _ => {}
            },
            (Some(Entry::Memo), _) => {
                self.phase =
                    landing(turn).map_or(Phase::Listening, |Landing { id, .. }| Phase::Landed { id });
            }
            _ => {}
        }
    }

    fn absorb_failure(&mut self, turn: &Turn) {
        if turn.job().role != ROLE {
            return;
        }
        self.finalized |= turn.job().mark.stage == Some(Stage::Draft);
        self.conversation.extend(turn.request.notes.iter().map(|note| Remark::Note(note.text.clone())));
        if let Ending::Asked { question } = &turn.outcome.ending {
            self.conversation.push(Remark::Question(question.clone()));
        }
        if matches!(turn.outcome.ending, Ending::Done | Ending::Asked { .. }) {
            self.exploration.get_or_insert(turn.request.folder());
        }
        self.phase = Phase::Due;
    }

    fn next(&self, ctx: &DecisionContext<'_>) -> Next {
        next::of(self, ctx)
    }

    fn brief(&self, job: &Job, ctx: &DecisionContext<'_>) -> Briefing {
        let configured = ctx.requirements.settings.runners.keys();
        let runners: std::collections::BTreeSet<_> = configured.chain(ctx.outside.installed.iter()).collect();
        let asked = self.conversation.iter().filter(|remark| matches!(remark, Remark::Question(_))).count();
        let draft = self.draft(ctx);
        let facts = json!({
            "drafting": job.mark.stage == Some(Stage::Draft),
            "remarks": self.conversation,
            "asked": asked,
            "sum_up": asked > 0 && asked % 3 == 0,
            "runners": runners,
            "tests": ctx.requirements.settings.tests.commands,
            "idea": ctx.snapshot.spec.content.body,
            "flaws": draft.iter().flat_map(|draft| &draft.findings).map(ToString::to_string).collect::<Vec<_>>(),
        });
        let mut briefing = Briefing::new(ROLE, ROLE, facts).paper("method.md", Source::Part("spec_method"));
        if let Some(turn) = &self.exploration {
            briefing = briefing.paper("exploration.md", Source::report_of(turn));
        }
        let stored = Source::Loop { id: ctx.snapshot.id.clone(), path: DRAFT.into() };
        if draft.is_some() { briefing.paper(DRAFT, stored) } else { briefing }
    }

    fn conditions(&self, ctx: &DecisionContext<'_>) -> Vec<Condition> {
        let of_draft = self.draft(ctx).as_ref().map(Draft::condition);
        let landed = matches!(self.phase, Phase::Landed { .. });
        let questions = if self.finalized { "you ended them" } else { "they go on until you say finalize" };
        vec![
            Condition::new("questions", self.finalized, questions),
            of_draft.unwrap_or_else(|| Condition::new("draft", false, "none yet")),
            Condition::new("approval", landed, if landed { "given" } else { "not given" }),
        ]
    }

    fn objects_to(&self, verdict: &Verdict, ctx: &DecisionContext<'_>) -> Option<Refusal> {
        let draft = if self.phase == Phase::Due { None } else { self.draft(ctx) };
        match (verdict.verdict, draft) {
            (Word::Skip, _) => refusal("there is no step to SKIP", "say DONE, CONTINUE or ABORT"),
            (Word::Done, None) => {
                refusal("there is no draft to approve yet", "leave a note that says finalize")
            }
            (Word::Done, Some(draft)) => {
                draft.faults().next().and_then(|fault| refusal(&fault.message, &fault.hint))
            }
            (Word::Continue | Word::Abort, _) => None,
        }
    }

    /// A construct loop never reopens: once the spec is written, the person edits the spec itself.
    fn reopens(&self, _: &Entry) -> bool {
        false
    }

    fn publications(&self, turn: &Turn, ctx: &DecisionContext<'_>) -> Vec<Publication> {
        let file = |path: &str, text: String| Publication::File { path: path.into(), text };
        let publication = match turn.entry() {
            Some(Entry::Answer) => {
                Some(file(Marker::Cancel.name(), format!("{ABORTED}; no spec was written\n")))
            }
            Some(Entry::Memo) => landing(turn).map(|Landing { id, text }| Publication::Spec { id, text }),
            _ => merged_draft(turn, ctx).map(|text| file(DRAFT, text)),
        };
        publication.into_iter().collect()
    }

    fn watched(&self) -> Vec<String> {
        vec![DRAFT.into()]
    }

    fn detail(&self, _: &DecisionContext<'_>) -> serde_json::Value {
        json!({ "finalized": self.finalized, "spec": self.landed() })
    }
}

impl Construct {
    /// The current draft. None until the person has ended the questions, even if a draft file exists.
    pub fn draft(&self, ctx: &DecisionContext<'_>) -> Option<Draft> {
        ctx.snapshot.watched.get(DRAFT).filter(|_| self.finalized).map(|bytes| Draft::read(bytes, ctx))
    }

    /// The id of the spec that the loop wrote, if it has written one.
    pub fn landed(&self) -> Option<&str> {
        if let Phase::Landed { id } = &self.phase { Some(id) } else { None }
    }
}

/// The draft that `turn` delivered, if the turn was asked for one.
fn handed_in(turn: &Turn) -> Option<String> {
    let delivery = turn.finished_delivery().filter(|_| turn.job().mark.stage == Some(Stage::Draft))?;
    Some(format!("{}\n", delivery.outputs.get(DRAFT)?.trim_end()))
}

/// The draft that `turn` handed in, with what a person changed meanwhile.
fn merged_draft(turn: &Turn, ctx: &DecisionContext<'_>) -> Option<String> {
    let (agent, base, person) = (handed_in(turn)?, Calling::of(turn).draft, written(ctx));
    if base == person {
        return Some(agent);
    }
    merge(DRAFT.as_ref(), base.as_deref(), person.as_deref(), Some(&agent), Rights::Everything).text
}

fn written(ctx: &DecisionContext<'_>) -> Option<String> {
    Some(String::from_utf8_lossy(ctx.snapshot.watched.get(DRAFT)?).into_owned())
}

fn landing(turn: &Turn) -> Option<Landing> {
    Landing::deserialize(&turn.job().mark.memo).ok()
}

/// Whether the last line of any note is exactly one of `words`. The same word within a sentence does not count.
fn says(notes: &[Note], words: [&str; 3]) -> bool {
    let bare = |line: &str| line.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    notes.iter().filter_map(|note| note.text.lines().last()).any(|line| words.contains(&&*bare(line)))
}

/// Whether a note ends the questions: by one word, or by a last sentence that says nothing else.
fn finalizes(notes: &[Note]) -> bool {
    static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            "(i['’]?m|i am|we['’]?re|we are) (all )?(done|finished)",
            "that(['’]?s| is| covers) (everything|all|it)",
            "no (more|further) questions",
            "(go ahead and |now )?(generate|write|draft|create|finali[sz]e) (the|a|my) (spec|specification|draft)( now)?",
        ];
        text::pattern(&format!(
            r"(?i)(?:^|[.,;!—-]\s*)(?:(?:ok|okay|so|please|i think),? )*(?:{})(?:[,.!]? (?:please|thanks|thank you))?[.!\s]*$",
            forms.join("|")
        ))
    });
    says(notes, FINALIZE)
        || notes.iter().filter_map(|note| note.text.trim().lines().last()).any(|line| CLOSING.is_match(line))
}
