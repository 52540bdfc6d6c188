//! What a role's context is, whether it is long, and how it is cut into pieces.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::citations::is_path_char;
use crate::engine::briefing;
use crate::engine::snapshot::Snapshot;
use crate::format::extent::{Extent, Measuring};
use crate::format::settings::{Rlms, RlmsMode, RlmsThresholds};

const BYTES_PER_TOKEN: u64 = 4;
/// A line counts as at least this many bytes, so that a piece is bounded in lines as well as in bytes.
const LINE_BYTES: u64 = 40;
const SMALLEST_PIECE: u64 = 100 * LINE_BYTES;
const LARGEST_PIECE: u64 = 1_500 * LINE_BYTES;
const MOST_NAMED: usize = 2_000;

/// Measures the spec and the plan, and asks to measure the code files that they name or that the loop has changed.
pub fn gather(snapshot: &Snapshot, keyword: &str) -> (Vec<Extent>, Measuring) {
    let papers: Vec<_> = briefing::standing_papers(snapshot).collect();
    let words = papers.iter().flat_map(|(_, text)| {
        let quoted = text.lines().flat_map(|line| line.split('`').skip(1).step_by(2));
        text.split(|c| !is_path_char(c)).chain(quoted)
    });
    let named: BTreeSet<_> = words
        .map(|word| word.trim_start_matches("./").trim_end_matches('.'))
        .filter(|word| word.contains(['.', '/']) && word.contains(char::is_alphabetic))
        .collect();
    let paths = named.into_iter().take(MOST_NAMED).map(str::to_owned).collect();
    let papers = papers.iter().map(|(name, text)| Extent::of(name, text, keyword)).collect();
    (papers, Measuring { paths, changed: true, keyword: keyword.to_owned() })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Size {
    pub files: u64,
    pub lines: u64,
    pub estimated_tokens: u64,
}

impl Size {
    pub fn of(files: &[Extent]) -> Self {
        Self {
            files: files.len() as u64,
            lines: files.iter().map(|file| file.lines).sum(),
            estimated_tokens: files.iter().map(|file| file.bytes).sum::<u64>() / BYTES_PER_TOKEN,
        }
    }

    fn exceeds(self, most: &RlmsThresholds) -> bool {
        self.files > most.max_files
            || self.lines > most.max_lines
            || self.estimated_tokens > most.max_estimated_tokens
    }
}

/// Why a context is digested.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    ForceOn,
    Requested,
    Threshold,
}

pub fn trigger(files: &[Extent], noted: bool, terms: &Rlms) -> Option<Trigger> {
    let requested = noted || files.iter().any(|file| file.has_keyword);
    match terms.mode {
        _ if terms.policy.force_on => Some(Trigger::ForceOn),
        RlmsMode::Requested | RlmsMode::Hybrid if requested => Some(Trigger::Requested),
        RlmsMode::Auto | RlmsMode::Hybrid if Size::of(files).exceeds(&terms.auto) => Some(Trigger::Threshold),
        _ => None,
    }
}

/// Lines of one file, counted from 1.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub path: String,
    pub from: u64,
    pub to: u64,
}

/// Splits `files` into at most `most` pieces. Pieces exceed the usual size if that is needed to cover every line.
pub fn cut(files: &[Extent], thresholds: &RlmsThresholds, most: u64) -> Vec<Vec<Span>> {
    let line_weight = |file: &Extent| file.bytes.div_ceil(file.lines.max(1)).max(LINE_BYTES);
    let total: u64 = files.iter().map(|file| file.lines * line_weight(file)).sum();
    let bearable = (thresholds.max_lines.saturating_mul(LINE_BYTES))
        .min(thresholds.max_estimated_tokens.saturating_mul(BYTES_PER_TOKEN));
    let count = total.div_ceil(bearable.clamp(SMALLEST_PIECE, LARGEST_PIECE)).clamp(1, most.max(1));
    let size = total.div_ceil(count);

    let (mut pieces, mut piece, mut weight) = (Vec::new(), Vec::new(), 0);
    for file in files {
        let mut from = 1;
        while from <= file.lines {
            let taken = (size - weight).div_ceil(line_weight(file)).min(file.lines + 1 - from);
            piece.push(Span { path: file.path.clone(), from, to: from + taken - 1 });
            (from, weight) = (from + taken, weight + taken * line_weight(file));
            if weight >= size {
                pieces.push(std::mem::take(&mut piece));
                weight = 0;
            }
        }
    }
    pieces.extend(Some(piece).filter(|piece| !piece.is_empty()));
    pieces
}
