//! What happened since some moment, in ten lines.

use anyhow::Result;
use jiff::Timestamp;

use super::board::Rank;
use crate::engine::spend::Spend;
use crate::format::text::{self, count, some_of};
use crate::format::turn::{Ending, Turn};
use crate::query::inspect::Query;
use crate::render::status::statuses;
use crate::store::Folder;

const LINES: usize = 10;

pub fn since(moment: Timestamp, query: &Query<'_>) -> Result<Vec<String>> {
    let (mut stories, mut total, mut failures) = (Vec::new(), Spend::default(), 0);
    let views = query.all()?;
    for (view, status) in views.iter().zip(statuses(query, &views)) {
        if !status.needs_person && status.live.is_empty() && status.updated_at.is_none_or(|at| at < moment) {
            continue;
        }
        let turns = turns_since(moment, &query.world.store.folder(&status.id))?;
        let spend = turns.iter().map(Spend::of).sum::<Spend>();
        let failed = |turn: &&Turn| !matches!(turn.outcome.ending, Ending::Done | Ending::Asked { .. });
        failures += turns.iter().filter(failed).count();
        total = total.plus(spend);
        let work = format!("{}, cost {spend}", count(spend.turns as usize, "agent turn"));
        let hint = match &status.merge {
            Some(merge) => format!("{}: {}", merge.mergeability, merge.why),
            None => text::shorten(&status.hint, 320),
        };
        let line = format!("{}: {} ({work} in that time): {hint}", status.id, view.status.state);
        stories.push((Rank::of(&status), status.id, text::one_line(&line)));
    }
    stories.sort();

    let when = query.world.outside().clock(moment);
    if stories.is_empty() {
        return Ok(vec![format!("Nothing has happened since {when}.")]);
    }
    let ranked = |wanted| stories.iter().filter(|(rank, ..)| *rank == wanted).count();
    let mut lines = vec![format!(
        "Since {when}: {} complete, {} in need of you, {} running; {} ({failures} failed or interrupted), cost {total}.",
        ranked(Rank::Unmerged) + ranked(Rank::Complete),
        ranked(Rank::NeedsPerson),
        ranked(Rank::Running),
        count(total.turns as usize, "agent turn"),
    )];
    let rest = if stories.len() < LINES { Vec::new() } else { stories.split_off(LINES - 2) };
    lines.extend(stories.into_iter().map(|(.., line)| line));
    if !rest.is_empty() {
        lines.push(format!("And {}; see `superloop status`.", some_of(rest.iter().map(|(_, id, _)| id), 6)));
    }
    Ok(lines)
}

/// Reads from the newest turn back and stops at `moment`, so older turns are never read.
fn turns_since(moment: Timestamp, folder: &Folder<'_>) -> Result<Vec<Turn>> {
    let mut turns = Vec::new();
    for (_, name) in folder.turn_names()?.iter().rev() {
        match (folder.request(name), folder.result(name)) {
            (_, Ok(Some(outcome))) if outcome.at < moment => break,
            (Ok(request), Ok(Some(outcome))) => turns.push(Turn { request, outcome }),
            _ => {}
        }
    }
    Ok(turns)
}
