//! `superloop note`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};
use crate::format::place::Place;

/// Leave a note for a loop's next turn, or answer its question
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// The note; without it, or with -, it is read from standard input
    words: Vec<String>,
    /// Quote these lines of the loop's code in the note, such as src/login.py:40 or src/login.py:40-45
    #[arg(long, value_name = "PATH:LINE")]
    at: Option<Place>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        context.steer(&self.which, |control, _| {
            let words = match self.which.words(&self.words) {
                words if words.is_empty() || words == "-" => std::io::read_to_string(std::io::stdin())?,
                words => words,
            };
            match &self.at {
                Some(place) => control.note_at(place, &words),
                None => control.note(&words),
            }
        })
    }
}
