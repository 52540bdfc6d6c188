//! The top-level help.

use clap::CommandFactory;

pub fn command() -> clap::Command {
    super::Cli::command()
}
