//! Detects a call that exited 0 and only printed text, as a runner does when it shows a notice we do not recognise.

use std::fmt;

use crate::format::digest::Digest;
use crate::format::job::{Assignment, Site};
use crate::format::launch::{Exit, Failure, FailureKind, Usage, file};
use crate::format::plan::Plan;
use crate::format::turn::{Ending, Outcome};
use crate::format::verdict::{Verdict, Word};
use crate::format::warning::Warning;
use crate::format::{text, usage_report};
use crate::store::desk::{Desk, Given};

/// Anything longer is taken for a model's answer.
const NOTICE_CHARS: usize = 1_000;
/// How much of the output fits in a hint.
const SHOWN_CHARS: usize = 240;

pub struct Idle {
    words: String,
    /// The output is short, and no output tokens were reported.
    is_notice: bool,
}

impl Idle {
    /// None if the call failed, said nothing, or wrote to the workspace or its desk.
    pub fn of(exit: &Exit, desk: &Desk, given: &Given, outcome: &Outcome, usage: Usage) -> Option<Self> {
        let is_work = |(name, bytes): (&String, &Vec<u8>)| {
            ![file::LAST_MESSAGE, usage_report::FILE].contains(&name.as_str())
                && given.papers.get(name) != Some(&Digest::of(bytes))
        };
        let worked = !outcome.changes.is_empty()
            || outcome.violation.is_some()
            || !desk.refused.is_empty()
            || desk.files.iter().any(is_work);
        let words = words(exit);
        let is_notice = words.chars().count() <= NOTICE_CHARS && usage.output_tokens.unwrap_or(0) == 0;
        (outcome.ending == Ending::Done && !worked && !words.is_empty()).then_some(Self { words, is_notice })
    }

    /// The ending for a planner that had to write a plan and wrote none. None for any other turn.
    pub fn ending(&self, assignment: &Assignment, plan: &Plan) -> Option<Ending> {
        let plans =
            assignment.plan.is_some() && assignment.site != Site::Writing && assignment.judging.is_none();
        if !plans || assignment.dispensable || plan.tasks().next().is_some() {
            return None;
        }
        // A model may do better at another try.
        let failure = || Failure { kind: FailureKind::Unknown, message: self.to_string(), resets_at: None };
        Some(if self.is_notice { self.stop() } else { Ending::Failed(failure()) })
    }

    pub fn is_notice(&self) -> bool {
        self.is_notice
    }

    pub fn warning(&self) -> Warning {
        Warning::Idle { words: text::brief(&self.words, SHOWN_CHARS) }
    }

    /// An ending that is not tried again, since the runner would only say the same.
    pub fn stop(&self) -> Ending {
        Ending::Unstartable { reason: self.to_string() }
    }

    /// Whether the output may be a runner's notice: it looks like one, and gave neither `DONE` nor a score.
    pub fn may_be_notice_for(&self, read: &Result<Verdict, String>) -> bool {
        self.is_notice && !read.as_ref().is_ok_and(|it| it.verdict == Word::Done || it.score.is_some())
    }

    pub fn quoted_in(&self, read: Result<Verdict, String>) -> Result<Verdict, String> {
        read.map(|it| Verdict { reasoning: format!("{self}. {}", it.reasoning), ..it })
            .map_err(|reason| format!("{self}; {reason}"))
    }

    pub fn repeats(&self, exit: &Exit) -> bool {
        self.words == words(exit)
    }
}

impl fmt::Display for Idle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.warning().fmt(f)
    }
}

/// The call's last message, or else the end of its output, which includes standard error.
fn words(exit: &Exit) -> String {
    let message = exit.reading.iter().map(|reading| &reading.message);
    let sources = message.chain(exit.runs.iter().map(|run| &run.tail));
    let mut said = sources.map(|words| text::squeeze(&text::uncoloured(words)));
    said.find(|words| !words.is_empty()).unwrap_or_default()
}
