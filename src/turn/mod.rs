//! The keeper, which runs one turn, and the ways to start one.

mod agent;
mod burial;
mod command;
mod detach;
mod folder;
mod keeper;
mod leftovers;
mod log;
mod output;
mod process;
mod processes;
mod supervisor;
#[cfg_attr(target_os = "linux", path = "system/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "system/macos.rs")]
mod system;
mod watcher;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
#[allow(unused_imports)]
pub use {
    process::{is_running, signal, this_process},
    processes::Processes,
    rustix::process::Signal,
    system::own_program,
};

/// The first argument that makes this program a keeper. The second is the turn's folder.
const KEEPER_ARGUMENT: &str = "__keeper";

/// The seam between the engine and processes. Every method takes a turn's folder, and may be repeated.
pub trait Keepers: Send + Sync {
    /// Starts a detached keeper, and returns once the turn has `started`, by this keeper or an earlier one.
    fn spawn(&self, turn: &Path) -> Result<()>;

    /// Whether the keeper named in `started` still runs.
    fn is_alive(&self, turn: &Path) -> bool;

    /// Asks the keeper to end the turn, and returns at once.
    fn stop(&self, turn: &Path) -> Result<()>;

    /// Ends whatever a dead keeper left running, and then writes the `exit.json` that it could not.
    /// It takes seconds if a process ignores SIGTERM.
    fn bury(&self, turn: &Path) -> Result<()>;
}

/// Runs this process as a keeper, if its arguments ask for one.
pub fn run_if_internal() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next()? != KEEPER_ARGUMENT {
        return None;
    }
    Some(keeper::main(Path::new(&arguments.next()?)))
}
