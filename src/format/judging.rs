//! From what a reviewer or judge left behind to the verdict that counts.

use std::path::Path;

use super::job::Judging;
use super::text;
use super::verdict::{self, Priority, Verdict, Word};

pub const FILE: &str = "verdict.json";

/// What a turn left for its verdict to be read from.
pub struct Testimony<'a> {
    pub file: Option<&'a [u8]>,
    pub message: &'a str,
    pub report: &'a str,
    pub prompt: &'a str,
}

impl Judging {
    /// The verdict, or why there is none.
    pub fn read(&self, testimony: &Testimony<'_>) -> Result<Verdict, String> {
        let given = match testimony.file {
            Some(bytes) => from_file(bytes)?,
            None => self.without_file(testimony).ok_or("it wrote no verdict.json")?,
        };
        if matches!(given.verdict, Word::Skip | Word::Abort) {
            return Err("only a person may say SKIP or ABORT; say DONE or CONTINUE".into());
        }
        let passes = match self {
            Self::Word { .. } => given.verdict == Word::Done,
            Self::Score { strict } => score_passes(&given, *strict).ok_or("the verdict has no score")?,
            Self::Confidence { threshold } => {
                given.confidence.ok_or("the verdict has no confidence")? >= *threshold
            }
        };
        Ok(Verdict { verdict: if passes { Word::Done } else { Word::Continue }, ..given })
    }

    fn without_file(&self, Testimony { message, report, prompt, .. }: &Testimony<'_>) -> Option<Verdict> {
        match self {
            Self::Word { promise } if verdict::keeps_promise(message, promise, prompt) => {
                Some(Verdict::new(Word::Done))
            }
            // A review in prose that withholds the promise is an answer. Silence is not.
            Self::Word { .. } => (!text::trim(report).is_empty()).then(|| Verdict {
                reasoning: "The review gave neither a verdict.json nor the promise.".into(),
                ..Verdict::new(Word::Continue)
            }),
            Self::Score { .. } => verdict::from_header(message, prompt),
            Self::Confidence { .. } => None,
        }
    }
}

fn from_file(bytes: &[u8]) -> Result<Verdict, String> {
    verdict::parse(Path::new(FILE), bytes).map(|(verdict, _)| verdict).map_err(|problems| {
        let errors = problems.iter().filter(|problem| problem.is_error()).take(5);
        let lines: Vec<_> = errors
            .map(|error| format!("{FILE}:{}: {} ({})", error.line, error.message, error.hint))
            .collect();
        lines.join("; ")
    })
}

fn score_passes(verdict: &Verdict, strict: bool) -> Option<bool> {
    let score = verdict.score?;
    let only_low = verdict.open_issues.iter().all(|issue| issue.priority == Some(Priority::Low));
    Some(score >= 4.0 || (!strict && score >= 3.0 && only_low))
}
