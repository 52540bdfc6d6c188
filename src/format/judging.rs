//! Derives the verdict that counts from a reviewer's or judge's files and final message.

use std::path::Path;

use serde::Deserialize;

use super::job::Judging;
use super::schema::Document;
use super::text;
use super::verdict::{self, Priority, Verdict, Word};

pub const FILE: &str = "verdict.json";

/// What a turn left for its verdict to be read from.
pub struct VerdictSources<'a> {
    pub file: Option<&'a [u8]>,
    pub message: &'a str,
    pub report: &'a str,
    pub prompt: &'a str,
}

impl Judging {
    /// The verdict, or why there is none.
    pub fn read(&self, sources: &VerdictSources<'_>) -> Result<Verdict, String> {
        let given = match sources.file {
            Some(bytes) => from_file(bytes)?,
            None => self.without_file(sources).ok_or("it wrote no verdict.json")?,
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

    fn without_file(&self, sources: &VerdictSources<'_>) -> Option<Verdict> {
        let VerdictSources { message, report, prompt, .. } = sources;
        match self {
            Self::Word { promise } if verdict::keeps_promise(message, promise, prompt) => {
                Some(Verdict::new(Word::Done))
            }
            // A prose review without the promise means `CONTINUE`. An empty review gives no verdict.
            Self::Word { .. } => (!text::trim(report).is_empty()).then(|| Verdict {
                reasoning: "The review gave neither a verdict.json nor the promise.".into(),
                ..Verdict::new(Word::Continue)
            }),
            Self::Score { .. } => [message, report]
                .into_iter()
                .find_map(|words| verdict::from_header(words, prompt).or_else(|| from_evaluation(words))),
            Self::Confidence { .. } => None,
        }
    }
}

fn from_file(bytes: &[u8]) -> Result<Verdict, String> {
    verdict::parse(Path::new(FILE), bytes).map(|(verdict, _)| verdict).map_err(|problems| {
        let errors = problems.iter().filter(|problem| problem.is_error()).take(5);
        let lines = errors.map(|error| format!("{FILE}:{}: {} ({})", error.line, error.message, error.hint));
        lines.collect::<Vec<_>>().join("; ")
    })
}

/// Reads a YAML `evaluation_report`, which has a score and issues but no verdict word.
fn from_evaluation(words: &str) -> Option<Verdict> {
    let mut lines = words.lines().skip_while(|line| line.trim_end() != "evaluation_report:");
    lines.next()?;
    let block: Vec<_> =
        lines.take_while(|line| line.chars().next().is_none_or(char::is_whitespace)).collect();
    let report = Document::yaml(Path::new(FILE), &block.join("\n"), 1).ok()?.value;
    let score = report["score_calculation"]["final_score"].as_f64().filter(|it| (0.0..=5.0).contains(it))?;
    Some(Verdict {
        score: Some(score),
        reasoning: report["executive_summary"].as_str().unwrap_or_default().to_owned(),
        open_issues: Option::deserialize(&report["issues"]).ok()?.unwrap_or_default(),
        improvements: Vec::deserialize(&report["improvements"]).unwrap_or_default(),
        ..Verdict::new(Word::Continue)
    })
}

fn score_passes(verdict: &Verdict, strict: bool) -> Option<bool> {
    let score = verdict.score?;
    let only_low = verdict.open_issues.iter().all(|issue| issue.priority == Some(Priority::Low));
    Some(score >= 4.0 || (!strict && score >= 3.0 && only_low))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(strict: bool, file: Option<&str>, message: &str) -> Result<Verdict, String> {
        let sources = VerdictSources { file: file.map(str::as_bytes), message, report: "", prompt: "" };
        Judging::Score { strict }.read(&sources)
    }

    #[test]
    fn the_score_and_the_priorities_decide_whatever_word_the_judge_used() {
        let issue = |priority: &str| json!({ "priority": priority, "description": "x" });
        let issues = [
            json!([]),
            json!([issue("low"), issue("Low")]),
            json!([issue("low"), issue("medium")]),
            json!([issue("high")]),
            json!(["unlabelled"]),
            json!([issue("minor")]),
        ];
        // A column for each of `issues`. S passes even when strict, p only otherwise.
        let table = [
            (0.0, "......"),
            (1.0, "......"),
            (2.99, "......"),
            (3.0, "pp...."),
            (3.99, "pp...."),
            (4.0, "SSSSSS"),
            (5.0, "SSSSSS"),
        ];
        for (score, row) in table {
            for (issues, cell) in issues.iter().zip(row.chars()) {
                for (word, strict) in [("PASS", false), ("PASS", true), ("FAIL", false), ("FAIL", true)] {
                    let file = json!({ "verdict": word, "score": score, "open_issues": issues }).to_string();
                    let passes = read(strict, Some(&file), "").unwrap().verdict == Word::Done;
                    assert_eq!(passes, cell == 'S' || (cell == 'p' && !strict), "{file}, strict: {strict}");
                }
            }
        }
    }

    #[test]
    fn a_final_message_serves_in_either_format() {
        let header = "---\nVERDICT: FAIL\nSCORE: 3.2/5.0\nISSUES:\n  - [Low] A name\n---\n";
        let evaluation = "So:\n```yaml\nevaluation_report:\n  score_calculation:\n    final_score: 3.2\n\n  \
                          issues:\n    - {priority: Low, description: A name, impact: none}\n```\nThat is all.";
        for message in [header, evaluation] {
            let verdict = read(false, None, message).unwrap();
            assert_eq!((verdict.verdict, verdict.score), (Word::Done, Some(3.2)));
            assert_eq!(verdict.open_issues[0].to_string(), "[low] A name");
        }
    }

    #[test]
    fn a_word_without_a_score_is_no_verdict() {
        assert!(read(false, Some(r#"{"verdict": "PASS"}"#), "").is_err());
        assert!(read(false, None, "VERDICT: PASS").is_err());
        assert!(read(false, None, "evaluation_report:\n  score_calculation: {final_score: 45}").is_err());
    }
}
