//! The questions put to the person, and their answers and notes. These apply to all agents for the whole debate.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::TRIES;
use crate::format::job::Job;
use crate::format::turn::{Ending, Request, Turn};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Dialogue {
    pub exchanges: Vec<Exchange>,
    /// The clarification tries used, by debater id. A turn that finishes without asking uses all of them.
    tries: BTreeMap<String, u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    /// None for a note that nobody asked for.
    pub question: Option<Question>,
    pub answer: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// A debater's id, or `judge`.
    pub by: String,
    pub text: String,
}

impl Exchange {
    pub fn is_by(&self, id: &str) -> bool {
        self.question.as_ref().is_some_and(|question| question.by == id)
    }
}

impl Dialogue {
    pub(super) fn hear(&mut self, turn: &Turn) {
        self.take_notes(&turn.request);
        if let Ending::Asked { question } = &turn.outcome.ending {
            let question = Some(Question { by: speaker(turn.job()).to_owned(), text: question.clone() });
            self.exchanges.push(Exchange { question, answer: None });
        }
    }

    /// Records the request's notes as the answer to its speaker's open question, or else as an unprompted note.
    pub(super) fn take_notes(&mut self, request: &Request) {
        let notes: Vec<_> = request.notes.iter().map(|note| note.text.as_str()).collect();
        if notes.is_empty() {
            return;
        }
        let answer = Some(notes.join("\n\n"));
        match self.exchanges.iter_mut().find(|it| it.is_by(speaker(&request.job)) && it.answer.is_none()) {
            Some(open) => open.answer = answer,
            None => self.exchanges.push(Exchange { question: None, answer }),
        }
    }

    /// Records a clarification turn that asked nothing.
    pub(super) fn end_turn(&mut self, turn: &Turn) {
        let used = if turn.outcome.ending == Ending::Done { TRIES } else { 1 };
        *self.tries.entry(speaker(turn.job()).to_owned()).or_default() += used;
    }

    pub(super) fn tries(&self, id: &str) -> u32 {
        self.tries.get(id).copied().unwrap_or(0)
    }

    pub fn of<'a>(&'a self, id: &'a str) -> impl Iterator<Item = &'a Exchange> {
        self.exchanges.iter().filter(move |exchange| exchange.is_by(id))
    }

    pub(super) fn awaits_answer(&self, id: &str) -> bool {
        self.of(id).any(|exchange| exchange.answer.is_none())
    }
}

pub(super) fn speaker(job: &Job) -> &str {
    job.mark.agent.as_ref().unwrap_or(&job.role)
}
