//! `superloop approve`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, Which};
use crate::control::Control;
use crate::format::state::{State, Waiting};
use crate::format::verdict::Word;

/// Approve a loop's work, or stand in for its reviewer
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    signature: Signature,
    /// The same as `superloop reject`
    #[arg(long, hide = true)]
    reject: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let word = if self.reject { Word::Continue } else { Word::Done };
        context.steer(&self.which, |control, view| {
            // Scripts that name the loop by a flag rely on this failing when nothing asks for approval.
            let state = &view.status.state;
            let asked = matches!(state, State::Waiting(Waiting::Approval | Waiting::Held));
            let scripted = self.which.flagged.is_some()
                && view.snapshot.git_state.as_ref().is_none_or(|git_state| !git_state.workspace.is_own());
            anyhow::ensure!(asked || !scripted, "no approval is pending: {} is {state}", view.snapshot.id);
            self.signature.give(word, "", control)
        })
    }
}

#[derive(clap::Args)]
pub struct Signature {
    /// Your name, for the record
    #[arg(long, env = "USER", hide_env_values = true, default_value = "a person", value_name = "NAME")]
    by: String,
    /// Your reason, for the record and the next prompt
    #[arg(long, alias = "reason", alias = "message", short = 'm', value_name = "TEXT")]
    note: Option<String>,
}

impl Signature {
    pub fn give(&self, word: Word, words: &str, control: &Control<'_>) -> Result<String> {
        control.say(word, &[words, self.note.as_deref().unwrap_or_default()], &self.by)
    }
}
