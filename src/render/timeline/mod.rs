//! A loop's turns in order, a line each: for `timeline.md`, the report and the page.

use std::fmt::Write;

use anyhow::Result;
use jiff::Timestamp;

use super::terminal::span;
use crate::engine::events;
use crate::engine::snapshot::Outside;
use crate::engine::spend::Spend;
use crate::format::job::{Entry, Mark};
use crate::format::problem::Problem;
use crate::format::state::Stage;
use crate::format::text::{self, count};
use crate::format::turn::{Ending, Product, Turn};
use crate::format::verdict::Word;
use crate::query::derived_input::DerivedInput;
use crate::store::Folder;

pub const FILE: &str = "timeline.md";
/// The file of an active loop with more turns than this may lag behind.
pub const KEPT_CURRENT: u32 = 40;
const MOST_WRITTEN: usize = 1000;
const LONGEST_HEADLINE: usize = 240;

/// The latest turns that have ended and are worth a line, oldest first.
pub struct Timeline {
    pub moments: Vec<Moment>,
    /// How many turns came before those that were read.
    pub earlier: usize,
    /// One problem for each turn that cannot be read.
    damaged: Vec<Problem>,
}

pub struct Moment {
    pub turn: Turn,
    pub headline: String,
    /// What the turn attempted that its role does not allow.
    pub warnings: Vec<String>,
}

impl Timeline {
    pub fn read(folder: &Folder<'_>, most: usize) -> Result<Self> {
        let names = folder.turn_names()?;
        let earlier = names.len().saturating_sub(most);
        let (mut moments, mut damaged) = (Vec::new(), Vec::new());
        for (_, name) in names.iter().skip(earlier) {
            match folder.request(name).and_then(|request| Ok((request, folder.result(name)?))) {
                Ok((request, Some(outcome))) => moments.extend(Moment::of(Turn { request, outcome })),
                Ok((_, None)) => {}
                Err(problem) => damaged.push(problem),
            }
        }
        Ok(Self { moments, earlier, damaged })
    }

    /// A message about the turns that were left out as unreadable, if there are any.
    pub fn gaps(&self) -> Option<String> {
        let Problem { path, message, .. } = self.damaged.first()?;
        let turns = count(self.damaged.len(), "damaged turn");
        Some(format!("Left out: {turns}. {}: {message}", path.display()))
    }

    /// The moments by iteration or round, each group with its heading.
    pub fn chapters(&self) -> impl DoubleEndedIterator<Item = (String, &[Moment])> {
        let mut chapters = Vec::new();
        let mut rest = self.moments.as_slice();
        while !rest.is_empty() {
            let heading = rest.iter().find_map(Moment::place);
            let next = rest.iter().position(|it| it.place().is_some_and(|it| Some(it) != heading));
            let (chapter, later) = rest.split_at(next.unwrap_or(rest.len()));
            chapters.push((heading.unwrap_or_else(|| "Start".into()), chapter));
            rest = later;
        }
        chapters.into_iter()
    }
}

impl Moment {
    fn of(turn: Turn) -> Option<Self> {
        let mut warnings: Vec<_> = events::ended(&turn).into_iter().filter_map(|it| it.message).collect();
        let headline = match (turn.entry(), &turn.outcome.product) {
            (Some(Entry::Complete(completion)), _) => format!("complete: {}", completion.summary),
            (_, Product::Commit { commit }) => format!("committed {}", commit.short()),
            _ => warnings.pop()?,
        };
        let mark = &turn.job().mark;
        let phase = mark.phase.as_ref().filter(|phase| mark.round.is_some() && !headline.starts_with(*phase));
        let headline =
            phase.map(|phase| format!("{}: ", phase.replace('_', " "))).unwrap_or_default() + &headline;
        Some(Self { headline: text::brief(&headline, LONGEST_HEADLINE), warnings, turn })
    }

    /// The turn's heading. None for the engine's own turns, which go under the surrounding heading.
    fn place(&self) -> Option<String> {
        let mark = &self.turn.job().mark;
        mark.stage.and_then(|_| place(mark))
    }

    /// Whether the turn's result was good or bad. None if it was neither.
    pub fn went_well(&self) -> Option<bool> {
        match (&self.turn.outcome.ending, &self.turn.outcome.product) {
            (Ending::Asked { .. } | Ending::Stopped, _) => None,
            (Ending::Done, Product::Gate(report)) => Some(report.ok),
            (Ending::Done, _) if matches!(self.turn.entry(), Some(Entry::Complete(_))) => Some(true),
            (Ending::Done, _) => self.turn.verdict().map(|given| given.verdict == Word::Done),
            _ => Some(false),
        }
    }

    /// The turn's score, changes, time and cost, where known.
    pub fn figures(&self) -> Vec<String> {
        let (spend, verdict) = (Spend::of(&self.turn), self.turn.verdict());
        let changed = self.turn.outcome.changes.len();
        let figures = [
            verdict.and_then(|given| given.score).map(|score| format!("score {score:.1}")),
            verdict.and_then(|given| given.confidence).map(|sure| format!("confidence {sure:.2}")),
            (changed > 0).then(|| count(changed, "file")),
            (spend.awake_ms >= 1000).then(|| span(spend.time())),
            spend.cost_usd.map(|_| spend.to_string()),
        ];
        figures.into_iter().flatten().collect()
    }
}

/// Such as "Iteration 2" or "Step 3, attempt 2".
pub fn place(mark: &Mark) -> Option<String> {
    match (mark.step, mark.attempt, mark.round) {
        (Some(step), Some(attempt @ 2..), _) => Some(format!("Step {step}, attempt {attempt}")),
        (Some(step), ..) => Some(format!("Step {step}")),
        (_, _, Some(round @ 1..)) => Some(format!("Round {round}")),
        _ if mark.iteration == 0 || mark.stage.is_none_or(|stage| stage == Stage::Complete) => None,
        _ => Some(format!("Iteration {}", mark.iteration)),
    }
}

pub fn short_time(at: Timestamp, outside: &Outside) -> String {
    at.to_zoned_datetime(outside.zone.clone()).strftime("%-d %b %H:%M").to_string()
}

pub fn write(DerivedInput { folder, ctx, .. }: &DerivedInput<'_>) -> Result<()> {
    let timeline = Timeline::read(folder, MOST_WRITTEN)?;
    let mut page = format!("# Timeline of {0}\n\n`superloop report {0}` tells the whole story.\n", folder.id);
    if timeline.earlier > 0 {
        writeln!(page, "\nLeft out: {}.", count(timeline.earlier, "earlier turn"))?;
    }
    timeline.gaps().iter().try_for_each(|gaps| writeln!(page, "\n{}", plain(gaps)))?;
    for (heading, moments) in timeline.chapters() {
        writeln!(page, "\n## {heading}\n")?;
        for moment in moments {
            let (turn, figures) = (moment.turn.request.folder(), moment.figures().join(", "));
            let figures = if figures.is_empty() { figures } else { format!(" ({figures})") };
            let at = short_time(moment.turn.outcome.at, ctx.outside);
            writeln!(page, "- {at} [{turn}](turns/{turn}): {}{figures}", plain(&moment.headline))?;
            moment.warnings.iter().try_for_each(|warning| writeln!(page, "  - {}", plain(warning)))?;
        }
    }
    folder.derive(FILE, page.as_bytes())
}

/// Escapes `words` for Markdown, so that they cannot form markup, a link or an image.
fn plain(words: &str) -> String {
    let escaped = |c: char| "\\`*<[".contains(c).then_some('\\').into_iter().chain([c]);
    text::one_line(words).chars().flat_map(escaped).collect()
}
