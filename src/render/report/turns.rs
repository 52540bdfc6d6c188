//! The turns that have ended, with their reports, and those that are running, with their logs.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::node::{Element, el, section};
use super::{Medium, markdown, output};
use crate::engine::briefing::REPORT;
use crate::format::job::{Entry, Job, Work};
use crate::format::launch::file;
use crate::format::text::{self, some_of};
use crate::format::turn::{Ending, Product, Turn};
use crate::format::verdict::Word;
use crate::query::inspect::LoopView;
use crate::render::terminal::span;
use crate::render::timeline::{Moment, Timeline, short_time};
use crate::runner::Narrator;
use crate::store::Folder;

const LONGEST_PAPER: usize = 40_000;
const LOG_TAIL_BYTES: u64 = 256 << 10;
const MOST_STEPS: usize = 200;
const LONGEST_STEP: usize = 1000;

/// The section of ended turns, latest first.
pub fn ended(timeline: &Timeline, folder: &Folder<'_>, view: &LoopView, medium: Medium) -> Option<Element> {
    let rows = timeline.chapters().rev().flat_map(|(heading, moments)| {
        let rows = moments.iter().rev().map(|moment| ended_turn(moment, folder, view, medium));
        [el("h3").with(heading)].into_iter().chain(rows)
    });
    let rows: Vec<_> =
        timeline.gaps().map(|gaps| el("p.warning").with(gaps)).into_iter().chain(rows).collect();
    (!rows.is_empty()).then(|| section("turns", "Timeline", "latest first").all(rows))
}

fn ended_turn(moment: &Moment, folder: &Folder<'_>, view: &LoopView, medium: Medium) -> Element {
    let (turn, name) = (&moment.turn, moment.turn.request.folder());
    let mut papers: Vec<_> = moment.warnings.iter().map(|warning| el("p.warning").with(warning)).collect();
    papers.extend(turn.request.notes.iter().filter_map(|note| paper("Note it was given", &note.text)));
    match &turn.outcome.ending {
        Ending::Done => {}
        Ending::Asked { question } => papers.extend(paper("Question", question)),
        other => papers.extend(paper("Ending", &other.describe())),
    }
    if let Some(given) = turn.verdict() {
        let issues =
            given.open_issues.iter().map(|issue| format!("\n- {}", issue.to_string().replace('\n', "\n  ")));
        papers.extend(prose("Verdict", &format!("{}\n{}", given.reasoning, issues.collect::<String>())));
    }
    match &turn.outcome.product {
        Product::Agent(delivery) => {
            let report = folder.handed_in(&name, REPORT);
            papers.extend(prose("Report", report.as_ref().unwrap_or(&delivery.summary)));
            let others = delivery.outputs.iter().filter(|(name, _)| *name != REPORT);
            papers.extend(others.filter_map(|(name, words)| {
                if name.to_lowercase().ends_with(".md") { prose(name, words) } else { paper(name, words) }
            }));
        }
        Product::Gate(report) if !report.ok => papers.extend(failure(turn, folder, medium)),
        Product::Gate(report) => papers.extend(paper("Output", &report.detail)),
        _ => {}
    }
    papers.extend(paper("Changed", &some_of(turn.outcome.changes.iter().map(|change| &change.path), 30)));

    let is_skip = turn.verdict().is_some_and(|given| given.verdict == Word::Skip);
    let falls_short = matches!(turn.entry(), Some(Entry::Complete(_))) && view.shortfall().is_some();
    let tone = match moment.went_well() {
        _ if is_skip || falls_short => "asks",
        Some(true) if moment.warnings.is_empty() => "good",
        None if moment.warnings.is_empty() => "",
        _ => "bad",
    };
    let figures = moment.figures().into_iter().chain([short_time(turn.outcome.at, &view.outside)]);
    let summary = el("summary")
        .with(el("span.dot").class(tone))
        .with(el("span.what").with(&moment.headline))
        .with(el("span.figures").all(figures.map(|figure| el("span").with(figure))));
    let source = view.snapshot.path(&format!("turns/{name}")) + &player(turn.job());
    el("details.row").key(&name).with(summary).all(papers).with(el("p.quiet.path").with(source))
}

/// Why a gate failed. Of a command's output, the gate's report has only the end.
pub fn failure(turn: &Turn, folder: &Folder<'_>, medium: Medium) -> Option<Element> {
    let (Work::Gate { gate, commands, .. }, Product::Gate(report)) =
        (&turn.job().work, &turn.outcome.product)
    else {
        return None;
    };
    let is_printed = !commands.is_empty() && !gate.has_own_checkout();
    let printed = is_printed.then(|| output::draw(folder, &turn.request.folder(), medium)).flatten();
    printed.or_else(|| paper("Output", &report.detail))
}

/// A labelled piece of Markdown. None if `words` is blank.
pub fn prose(label: &str, words: &str) -> Option<Element> {
    let words = text::shorten(text::trim(words), LONGEST_PAPER);
    (!words.is_empty()).then(|| {
        el("div.paper").all((!label.is_empty()).then(|| el("h4").with(label))).with(markdown::draw(&words))
    })
}

/// A labelled block of text. None if `words` is blank.
pub fn paper(label: &str, words: &str) -> Option<Element> {
    let words = text::shorten(text::trim(&text::uncoloured(words)), LONGEST_PAPER);
    (!words.is_empty()).then(|| el("div.paper").with(el("h4").with(label)).with(el("pre").with(words)))
}

/// The job's runner and model as a suffix: " · runner · model".
fn player(job: &Job) -> String {
    let names =
        job.assignment().into_iter().flat_map(|it| [&it.cast.runner].into_iter().chain(&it.cast.model));
    names.map(|name| format!(" · {name}")).collect()
}

pub fn running(folder: &Folder<'_>, view: &LoopView) -> Option<Element> {
    let logs = view.snapshot.live.iter().filter_map(|live| {
        let (request, name) = (&live.request, live.request.folder());
        let mut narrator = Narrator::new(request.launch.as_ref()?.dialect);
        let log = tail(&folder.turn_path(&name).join(file::LOG)).unwrap_or_default();
        let mut steps: Vec<_> = log.lines().flat_map(|line| narrator.line(line)).collect();
        steps.drain(..steps.len().saturating_sub(MOST_STEPS));
        let steps: Vec<_> =
            steps.iter().map(|step| text::shorten(&text::uncoloured(step), LONGEST_STEP)).collect();
        let time = span(view.now.duration_since(request.at));
        let heading = format!("{}{} · {time}", request.job.seat(), player(&request.job));
        let log = el("pre.log").set("tabindex", 0).set("aria-label", format!("The log of {name}"));
        let steps = if steps.is_empty() { "No output yet.".into() } else { steps.join("\n") };
        Some(el("div").key(name).with(el("h3").with(heading)).with(log.with(steps)))
    });
    let logs: Vec<_> = logs.collect();
    (!logs.is_empty()).then(|| section("log", "Now", "").all(logs))
}

/// The whole lines at the end of a log that may be huge.
fn tail(path: &Path) -> std::io::Result<String> {
    let mut file = fs_err::File::open(path)?;
    let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(LOG_TAIL_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(match text.split_once('\n') {
        Some((_, whole_lines)) if start > 0 => whole_lines.to_owned(),
        _ => text.into_owned(),
    })
}
