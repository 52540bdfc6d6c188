//! One context being digested for one role.

use serde::{Deserialize, Serialize};

use super::citations::{self, Checked};
use super::context::{self, Span, Trigger};
use crate::engine::briefing::REPORT;
use crate::format::extent::Extent;
use crate::format::settings::{FailurePolicy, Rlms};
use crate::format::text;
use crate::format::turn::Turn;

const DIGEST_CHARS: usize = 16_000;

/// What a reader wrote, or why there is nothing.
type Digest = Result<String, String>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub iteration: u32,
    pub role: String,
    pub terms: Rlms,
    pub files: Vec<Extent>,
    /// None if the context needs no digest.
    pub trigger: Option<Trigger>,
    pub pieces: Vec<Piece>,
    /// Whether an extra turn combines the pieces' digests into one. The limits may not allow that turn.
    pub combines: bool,
    combined: Option<Digest>,
    pub checked: Option<Checked>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    pub spans: Vec<Span>,
    pub digest: Option<Digest>,
}

impl Reading {
    pub fn new(iteration: u32, role: String, terms: Rlms, files: Vec<Extent>, noted: bool) -> Self {
        let trigger = context::trigger(&files, noted, &terms);
        let turns = u64::from(terms.limits.max_steps.min(terms.limits.subcalls()));
        let may_combine = terms.limits.max_depth >= 2 && turns >= 3;
        let pieces = trigger.map(|_| context::cut(&files, &terms.auto, turns - u64::from(may_combine)));
        let pieces: Vec<_> =
            pieces.into_iter().flatten().map(|spans| Piece { spans, digest: None }).collect();
        let combines = may_combine && pieces.len() > 1;
        Self { iteration, role, terms, files, trigger, pieces, combines, combined: None, checked: None }
    }

    /// Records the digest that `turn` wrote: of one piece, or the combined digest if `piece` is None.
    pub fn hear(&mut self, piece: Option<usize>, turn: &Turn) {
        match piece.and_then(|index| self.pieces.get_mut(index)) {
            Some(piece) => piece.digest = Some(digest_of(turn)),
            None => self.combined = Some(digest_of(turn)),
        }
    }

    pub fn awaits_combining(&self) -> bool {
        self.combines && self.combined.is_none() && self.digests().nth(1).is_some()
    }

    fn digests(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter_map(|piece| piece.digest.as_ref()?.as_deref().ok())
    }

    /// The unchecked digest: the combined one if there is one, or else the pieces' digests joined.
    pub fn draft(&self) -> String {
        match &self.combined {
            Some(Ok(combined)) => combined.clone(),
            _ => self.digests().collect::<Vec<_>>().join("\n"),
        }
    }

    /// `cited` are the files of the code that the draft names.
    pub fn check(&mut self, cited: &[Extent]) {
        self.checked = Some(citations::check(&self.draft(), &[&self.files, cited].concat()));
    }

    /// Why the digest cannot be relied on, once it has been checked.
    pub fn failure(&self) -> Option<String> {
        let checked = self.checked.as_ref()?;
        let unread = self.pieces.iter().zip(1..).find_map(|(piece, number)| {
            let why = piece.digest.as_ref()?.as_ref().err()?;
            Some(format!("the reader of piece {number} of {} {why}", self.pieces.len()))
        });
        let uncited = self.terms.output.require_citations && !checked.cites;
        unread.or_else(|| uncited.then(|| "it cites no line that exists".to_owned()))
    }

    pub fn fails_role(&self) -> bool {
        self.terms.policy.fail_mode == FailurePolicy::FailRole && self.failure().is_some()
    }
}

fn digest_of(turn: &Turn) -> Digest {
    let Some(delivery) = turn.finished_delivery() else {
        return Err(text::brief(&turn.outcome.ending.describe(), 300));
    };
    let mut words = text::printable(text::trim(delivery.outputs.get(REPORT).unwrap_or(&delivery.summary)));
    // An absolute path means nothing once the turn's desk is gone.
    for folder in turn.request.launch.iter().flat_map(|launch| [&launch.desk, &launch.cwd]) {
        words = words.replace(&format!("{}/", folder.display()), "");
    }
    if words.is_empty() { Err("wrote nothing".to_owned()) } else { Ok(text::shorten(&words, DIGEST_CHARS)) }
}
