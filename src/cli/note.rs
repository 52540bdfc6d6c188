//! `superloop note`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};

/// Leave a note for a loop's next turn, or answer its question
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// The note; without it, or with -, it is read from standard input
    words: Vec<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        context.steer(&self.which, |control, _| match self.which.words(&self.words).as_str() {
            "" | "-" => control.note(&std::io::read_to_string(std::io::stdin())?),
            words => control.note(words),
        })
    }
}
