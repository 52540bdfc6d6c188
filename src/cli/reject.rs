//! `superloop reject`

use std::process::ExitCode;

use anyhow::Result;

use super::approve::Signature;
use super::context::{Context, Which};
use crate::format::verdict::Word;

/// Send a loop round again, with what you want changed
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// What is wrong; it reaches the next prompt as an open issue
    words: Vec<String>,
    #[command(flatten)]
    signature: Signature,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        context.steer(&self.which, |control, _| {
            self.signature.give(Word::Continue, &self.which.words(&self.words), control)
        })
    }
}
