//! The agent CLIs: command line in, outcome out. No I/O and no clock.
//!
//! Each CLI has one file, which completes its command line and turns its stream into [`event::Event`]s.
//! [`Reader`] folds those into an outcome, and [`Narrator`] shows them to a person.

pub mod acp;
mod claude;
mod clip;
mod codex;
mod event;
mod failure;
mod gemini;
mod invocation;
mod line;
mod narrator;
mod opencode;
mod plain;
mod reader;
mod recognise;
pub mod reset;
#[cfg(test)]
mod tests;

pub use gemini::DESK_GITIGNORE;
pub use invocation::{Invocation, Place, cli_words, dialect, invocation, program};
pub use narrator::Narrator;
pub use reader::{Ending, Reader, Stream};

use crate::format::cast::Cast;
use crate::format::launch::Dialect;

/// All that is known of one agent CLI.
struct Cli {
    dialect: Dialect,
    program: &'static str,
    /// The last part of its npm package's name, by which `npx` calls it.
    package: &'static str,
    /// The spellings of the subcommand that runs it unattended, if it has one.
    subcommand: &'static [&'static str],
    /// Flags that show a wrapper or an alias to be calling this CLI.
    telltales: &'static [&'static str],
    /// The flags that choose its output, and the values that give events.
    output: (&'static [&'static str], &'static [&'static str]),
    complete: fn(&mut line::Line, &Cast, &Place<'_>),
    events: fn(&serde_json::Value) -> Vec<event::Event>,
    reports_cost: bool,
    required: RequiredFlags,
    state: &'static [State],
}

static CLIS: [&Cli; 4] = [&claude::CLI, &codex::CLI, &gemini::CLI, &opencode::CLI];

fn cli(dialect: Dialect) -> Option<&'static Cli> {
    CLIS.into_iter().chain([&acp::CLI]).find(|cli| cli.dialect == dialect)
}

/// How to tell that an installed CLI is one that Superloop can drive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RequiredFlags {
    /// The arguments that make the program print its help, on either stream.
    pub help: &'static [&'static str],
    /// What that help must list.
    pub flags: &'static [&'static str],
}

/// `None` for a plain command.
pub fn required_flags(dialect: Dialect) -> Option<RequiredFlags> {
    cli(dialect).map(|cli| cli.required).filter(|required| !required.help.is_empty())
}

/// Whether the CLI's output states a cost. A plain command's does not, though it may leave `usage.json`.
pub fn reports_cost(dialect: Dialect) -> bool {
    cli(dialect).is_some_and(|cli| cli.reports_cost)
}

/// A folder or file in which a CLI keeps its state.
#[derive(Debug, Clone, Copy)]
pub struct State {
    /// The variable that names the base folder of `path`, and that folder's default below the home folder.
    pub base: (&'static str, &'static str),
    pub path: &'static str,
    /// The names of the user's settings in the folder, separated by spaces. Many of them can run commands.
    /// A name that begins with `*` stands for all that end alike.
    pub settings: &'static str,
    /// The files in the folder that the CLI rewrites when it renews its login.
    pub login: &'static str,
}

impl State {
    pub fn is_file(&self) -> bool {
        self.path.ends_with(".json")
    }
}

pub fn state(dialect: Dialect) -> &'static [State] {
    cli(dialect).map_or(&[], |cli| cli.state)
}

/// How a prompt has to be rewritten for the model to get it as it is meant, if it has to.
pub fn prompt_filter(dialect: Dialect) -> Option<fn(&str) -> String> {
    (dialect == Dialect::Gemini).then_some(gemini::prompt)
}

/// The dialects of the known CLIs.
pub fn dialects() -> impl Iterator<Item = Dialect> {
    CLIS.into_iter().chain([&acp::CLI]).map(|cli| cli.dialect)
}

/// The known CLI that a command calls, however it is spoken to.
pub fn called_cli(words: &[String]) -> Option<Dialect> {
    recognise::find_cli(words).map(|(_, cli)| cli.dialect)
}
