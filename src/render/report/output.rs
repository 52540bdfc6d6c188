//! What a command printed: its first failures and its end, and a way to the rest.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Medium;
use super::node::{Element, el, on_demand};
use crate::format::launch::file;
use crate::format::text::{self, count};
use crate::store::Folder;

const LAST_LINES: usize = 30;
const FAILURES_SHOWN: usize = 4;
const LINES_AFTER_FAILURE: usize = 8;
const LONGEST_LINE: usize = 400;

/// The log of a turn, without colour codes.
pub fn read(folder: &Folder<'_>, turn: &str) -> Option<String> {
    let bytes = fs_err::read(folder.turn_path(turn).join(file::LOG)).ok()?;
    Some(text::uncoloured(&String::from_utf8_lossy(&bytes)))
}

pub fn draw(folder: &Folder<'_>, turn: &str, medium: Medium) -> Option<Element> {
    let log = read(folder, turn).filter(|log| !log.trim().is_empty())?;
    let (all, (shown, is_cut)) = (count(log.lines().count(), "line"), excerpt(&log));
    let rest = is_cut.then(|| match medium {
        Medium::Report => {
            let path = folder.shown.join("turns").join(turn).join(file::LOG);
            el("p.quiet").with(format!("All {all} are in ")).with(el("code").with(path.to_string_lossy()))
        }
        Medium::Page { .. } => el("details.rest")
            .with(el("summary").with(format!("Show all {all}")))
            .with(on_demand("log", &[("loop", folder.id), ("turn", turn)])),
    });
    Some(el("div.paper").with(el("h4").with("Output")).with(el("pre.output").with(shown)).all(rest))
}

/// Also says whether anything is left out.
fn excerpt(log: &str) -> (String, bool) {
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r"(?-u:\b)(?:FAIL|ERROR|Traceback|not ok|panicked at)|(?i)(?:error|failed|failure|exception)(?:\[|:)|✗|✕",
        )
    });
    let lines: Vec<_> = log.lines().collect();
    let failures = lines.iter().enumerate().filter(|(_, line)| FAILURE.is_match(line)).map(|(at, _)| at);
    let starts = [0].into_iter().chain(failures.take(FAILURES_SHOWN));
    let around = starts.flat_map(|at| at.saturating_sub(2)..lines.len().min(at + LINES_AFTER_FAILURE));
    let kept: BTreeSet<_> = around.chain(lines.len().saturating_sub(LAST_LINES)..lines.len()).collect();
    let (mut shown, mut next) = (Vec::new(), 0);
    for &at in &kept {
        shown.extend((at > next).then(|| format!("⋯ {} left out", count(at - next, "line"))));
        shown.push(text::shorten(lines[at], LONGEST_LINE));
        next = at + 1;
    }
    (shown.join("\n"), kept.len() < lines.len() || lines.iter().any(|line| line.len() > LONGEST_LINE))
}
