//! `status` as a table, with the loops that need a person first.

use jiff::Timestamp;

use super::{Screen, Tone, fit, span, widths};
use crate::format::state::Stage;
use crate::format::text::{self, count};
use crate::query::merge_queue::Mergeability;
use crate::render::status::MergeStatus;
use crate::render::status::{LoopStatus, Overview, links};

const HEADINGS: [&str; 6] = ["LOOP", "STATE", "TASKS", "STAGE", "TIME", "SPEND"];
const MARK_WIDTH: usize = 2;
const WARNINGS_NAMED: usize = 3;
const GAP: usize = 2;
const NARROWEST_ID: usize = 16;

pub fn draw(overview: &Overview, now: Timestamp, screen: Screen) -> Vec<String> {
    let mut loops: Vec<_> = overview.loops.iter().collect();
    loops.sort_by_key(|status| Rank::of(status));
    let say = |words: &str, indent, tone| {
        screen.wrap(words, indent).into_iter().map(move |line| screen.paint(&line, tone))
    };
    let mut lines: Vec<_> = say(&headline(overview), 0, Tone::Plain).collect();
    let (errors, warnings): (Vec<_>, Vec<_>) = overview.daemon.problems.iter().partition(|it| it.is_error());
    for problem in errors {
        lines.extend(problem.to_string().lines().flat_map(|line| say(line, 0, Tone::Urgent)));
    }
    for problem in warnings.iter().take(WARNINGS_NAMED) {
        lines.extend(problem.to_string().lines().take(1).flat_map(|line| say(line, 0, Tone::Quiet)));
    }
    if !warnings.is_empty() {
        let words = format!("`superloop validate` explains {}.", count(warnings.len(), "warning"));
        lines.extend(say(&words, 0, Tone::Quiet));
    }
    for problem in &overview.daemon.github {
        lines.extend(say(&text::one_line(problem), 0, Tone::Urgent));
    }
    if loops.is_empty() {
        let words = "Save a spec in .superloop/specs/ to start a loop, or try `superloop demo`.";
        lines.extend(say(words, 0, Tone::Quiet));
        return lines;
    }

    let mut rows = vec![HEADINGS.map(String::from)];
    rows.extend(loops.iter().map(|status| cells(status, now)));
    let widths = narrowed(widths(&rows).into(), screen.width);
    let line = |mark: &str, row: &[String; 6], tones: [Tone; 2]| {
        let mut cells: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| fit(cell, *width)).collect();
        cells[1] = screen.paint(&cells[1], tones[0]);
        let rest = screen.paint(cells.join(&" ".repeat(GAP)).trim_end(), tones[1]);
        format!("{} {rest}", screen.paint(mark, tones[0]))
    };
    lines.extend([String::new(), line(" ", &rows[0], [Tone::Plain, Tone::Quiet])]);
    for (status, row) in loops.iter().zip(&rows[1..]) {
        let (mark, tone) = match Rank::of(status) {
            Rank::NeedsPerson => ("!", Tone::Urgent),
            Rank::Running => ("▸", Tone::Busy),
            Rank::AtRest => ("·", Tone::Quiet),
            Rank::Unmerged | Rank::Complete => ("✓", Tone::Good),
        };
        lines.push(line(mark, row, [tone, Tone::Plain]));
        let plain_queue = status.reason.as_deref() == Some("slot");
        if !matches!(status.state, "running" | "complete") && !plain_queue {
            let tone = if status.needs_person { Tone::Plain } else { Tone::Quiet };
            lines.extend(say(&text::shorten(&status.hint, 320), MARK_WIDTH + GAP, tone));
        } else if let Some(MergeStatus { mergeability, why }) = &status.merge {
            let tone = if *mergeability == Mergeability::Merged { Tone::Quiet } else { Tone::Plain };
            lines.extend(say(&text::one_line(&format!("{mergeability}: {why}")), MARK_WIDTH + GAP, tone));
        } else if !status.held.is_empty() {
            lines.extend(say(&format!("held: {}", status.held.join(", ")), MARK_WIDTH + GAP, Tone::Urgent));
        }
        let links = links(status.issue.as_ref(), status.pull_request.as_ref());
        lines.extend(links.iter().flat_map(|links| say(links, MARK_WIDTH + GAP, Tone::Quiet)));
    }
    lines
}

/// The groups of loops, in the order in which they are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    NeedsPerson,
    /// Complete, with a branch that is yet to be merged.
    Unmerged,
    Running,
    AtRest,
    Complete,
}

impl Rank {
    pub(super) fn of(status: &LoopStatus) -> Self {
        match status.state {
            _ if status.needs_person => Self::NeedsPerson,
            _ if status.merge.as_ref().is_some_and(|it| it.mergeability != Mergeability::Merged) => {
                Self::Unmerged
            }
            "running" => Self::Running,
            "complete" => Self::Complete,
            _ => Self::AtRest,
        }
    }
}

fn headline(Overview { daemon, loops, .. }: &Overview) -> String {
    let needy = match loops.iter().filter(|status| status.needs_person).count() {
        0 => String::new(),
        1 => ", 1 needs you".to_owned(),
        many => format!(", {many} need you"),
    };
    let daemon = match daemon.pid {
        Some(pid) => format!("The daemon is running (pid {pid})."),
        None => "No daemon is running; `superloop daemon` starts one.".to_owned(),
    };
    let is_ready =
        |status: &&LoopStatus| status.merge.as_ref().is_some_and(|it| it.mergeability == Mergeability::Ready);
    let ready = match loops.iter().filter(is_ready).count() {
        0 => String::new(),
        some => format!(", {some} ready to merge"),
    };
    format!("{}{needy}{ready}. {daemon}", count(loops.len(), "loop"))
}

fn cells(status: &LoopStatus, now: Timestamp) -> [String; 6] {
    let dash = || "-".to_owned();
    let state = match &status.reason {
        // The path of an invalid loop's file is in its hint.
        Some(reason) if status.state != "invalid" => format!("{}: {reason}", status.state),
        _ => status.state.to_owned(),
    };
    let (done, all) = (status.tasks.done, status.tasks.done + status.tasks.open);
    let stage = match (status.stage, status.iteration) {
        (Stage::Start | Stage::Complete, _) => dash(),
        (stage, 0) => stage.to_string(),
        (stage, iteration) => format!("{stage} #{iteration}"),
    };
    let until = if status.state == "running" { now } else { status.updated_at.unwrap_or(now) };
    [
        text::one_line(&status.id),
        state,
        if all == 0 { dash() } else { format!("{done}/{all}") },
        stage,
        status.began_at.map_or_else(dash, |began| span(until.duration_since(began))),
        if status.spend.turns == 0 { dash() } else { status.spend.to_string() },
    ]
}

/// Fits the columns into `room`: shortens the id, then drops columns from the right, then shortens the id further.
fn narrowed(mut widths: Vec<usize>, room: usize) -> Vec<usize> {
    let excess = |widths: &[usize]| {
        (MARK_WIDTH + widths.iter().sum::<usize>() + GAP * (widths.len() - 1)).saturating_sub(room)
    };
    widths[0] = widths[0].saturating_sub(excess(&widths)).max(widths[0].min(NARROWEST_ID));
    while excess(&widths) > 0 && widths.len() > 2 {
        widths.pop();
    }
    widths[0] = widths[0].saturating_sub(excess(&widths)).max(widths[0].min(4));
    widths[1] = widths[1].saturating_sub(excess(&widths)).max(1);
    widths
}
