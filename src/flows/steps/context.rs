//! What a step is told about earlier steps. The size is bounded, however many steps there are.

use serde::Serialize;

use super::Board;
use super::outline::Step;
use super::run::Fate;
use crate::format::text;

const HEADING: &str = "context for next steps";
const WORDS_PER_STEP: usize = 200;
const CHARS_PER_STEP: usize = 2_400;
/// The word budget for all earlier steps. Once it is spent, further steps are listed without context.
const WORDS_IN_ALL: usize = 500;
const STEPS_NAMED: usize = 30;
const SUGGESTIONS: usize = 3;

#[derive(Debug, Serialize)]
pub struct Earlier {
    number: u32,
    text: String,
    skipped: bool,
    /// The current step depends on this one.
    needed: bool,
    context: String,
}

/// The part of an implementer's report that is meant for later steps, or else the report's first words.
pub fn left_by(report: &str) -> String {
    let bare = |line: &str| line.trim_start_matches(['#', '*', '_', ' ']).to_ascii_lowercase();
    let lines: Vec<_> = report.lines().collect();
    let Some(start) = lines.iter().rposition(|line| bare(line).starts_with(HEADING)) else {
        return first_words(report, WORDS_PER_STEP);
    };
    let level = |line: &str| line.chars().take_while(|c| *c == '#').count();
    let ends = |line: &str| (1..=level(lines[start])).contains(&level(line));
    let same_line = lines[start].split_once(':').map(|(_, rest)| rest.trim_start_matches(['*', '_']));
    let below = lines[start + 1..].iter().copied().take_while(|line| !ends(line));
    first_words(&same_line.into_iter().chain(below).collect::<Vec<_>>().join("\n"), WORDS_PER_STEP)
}

fn first_words(passage: &str, most: usize) -> String {
    let (passage, mut words) = (text::trim(passage), 0);
    let pieces = passage.split_inclusive(char::is_whitespace).take_while(|piece| {
        words += usize::from(!piece.trim().is_empty());
        words <= most
    });
    let kept: String = pieces.collect();
    let cut = if kept.len() < passage.len() { "…" } else { "" };
    text::shorten(&format!("{}{cut}", kept.trim_end()), CHARS_PER_STEP)
}

impl Board<'_> {
    /// Describes the ticked steps. The word budget goes first to `step`'s dependencies, then to the latest steps.
    pub(super) fn earlier(&self, step: Option<&Step<'_>>) -> Vec<Earlier> {
        let needed = |other: &Step<'_>| {
            step.is_some_and(|step| self.outline.dependencies(step).any(|it| it.number == other.number))
        };
        let mut ticked: Vec<_> = self.outline.steps.iter().filter(|step| step.is_ticked()).rev().collect();
        ticked.sort_by_key(|other| !needed(other));
        let mut room = WORDS_IN_ALL;
        let mut told = Vec::new();
        for other in ticked.into_iter().take(STEPS_NAMED) {
            let run =
                self.run_of(other).filter(|run| matches!(run.fate, Some(Fate::Passed | Fate::Approved)));
            let mut context = run.map(|run| run.context.clone()).unwrap_or_default();
            let verdict = run.filter(|run| run.fate == Some(Fate::Passed)).and_then(|run| run.last_verdict());
            for issue in verdict
                .iter()
                .flat_map(|verdict| verdict.open_issues.iter().chain(&verdict.improvements))
                .take(SUGGESTIONS)
            {
                context += &format!("\n\nOptional, from its review: {}", issue.description);
            }
            let context =
                if room > 0 { first_words(&context, room.min(WORDS_PER_STEP)) } else { String::new() };
            room = room.saturating_sub(context.split_whitespace().count());
            let text = text::shorten(&other.key, 160);
            told.push(Earlier {
                number: other.number,
                text,
                skipped: run.is_none(),
                needed: needed(other),
                context,
            });
        }
        told.sort_by_key(|earlier| earlier.number);
        told
    }
}
