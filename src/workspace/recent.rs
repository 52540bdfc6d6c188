//! Git's latest answers about trees. A tree never changes, and one role after another asks about the same ones.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

const MOST_KEPT: usize = 8;
const LARGEST_KEPT: usize = 512 << 10;

type Answer = (String, Vec<u8>);

#[derive(Debug, Clone, Default)]
pub struct Recent(Arc<Mutex<VecDeque<Answer>>>);

impl Recent {
    pub fn answer(&self, question: String, ask: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let answers = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, answer)) = answers().iter().find(|(asked, _)| *asked == question) {
            return Ok(answer.clone());
        }
        let answer = ask()?;
        if answer.len() <= LARGEST_KEPT {
            let mut answers = answers();
            answers.push_front((question, answer.clone()));
            answers.truncate(MOST_KEPT);
        }
        Ok(answer)
    }
}
