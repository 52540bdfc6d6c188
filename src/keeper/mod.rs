//! The keeper, which runs one turn, and the ways to start one.

mod acp;
mod agent;
mod cluster;
mod collector;
mod command;
mod detach;
mod environment;
mod folder;
mod guarded;
mod leftovers;
mod log;
mod orphan;
mod output;
mod process;
mod processes;
mod proving;
mod relay;
mod reserve;
mod run;
mod sandbox;
mod supervisor;
#[cfg_attr(target_os = "linux", path = "system/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "system/macos.rs")]
mod system;
mod watcher;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
pub use {
    process::{is_running, signal, this_process},
    processes::Processes,
    rustix::process::Signal,
    sandbox::check as sandbox_check,
    system::own_program,
};

/// The first argument that makes this program a keeper. The second is the turn's folder.
const KEEPER_ARGUMENT: &str = "__keeper";
/// The first arguments for a sandbox's first process and for a launcher's remote worker. Neither takes a second.
const SANDBOX_ARGUMENT: &str = "__sandbox";
const NODE_ARGUMENT: &str = "__node";
/// The first argument for the client of the Agent Client Protocol. The agent's command follows.
const ACP_ARGUMENT: &str = "__acp";

/// The interface between the engine and processes. Every method takes a turn's folder, and may be repeated.
pub trait Keepers: Send + Sync {
    /// Starts a detached keeper, and returns once the turn has `started`, by this keeper or an earlier one.
    fn spawn(&self, turn: &Path) -> Result<()>;

    /// Whether the keeper named in `started` still runs, and is not waiting for room to write `exit.json`.
    fn is_alive(&self, turn: &Path) -> bool;

    /// Asks the keeper to end the turn, and returns at once.
    fn stop(&self, turn: &Path) -> Result<()>;

    /// Ends whatever a dead keeper left running, and then writes the `exit.json` that it could not.
    /// It takes seconds if a process ignores SIGTERM.
    fn reap(&self, turn: &Path) -> Result<()>;
}

/// Runs this process as a keeper or a keeper's worker, if its arguments ask for one.
pub fn run_if_internal() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let outcome = match arguments.next()?.to_str()? {
        KEEPER_ARGUMENT => run::keep(arguments.next()),
        SANDBOX_ARGUMENT => sandbox::serve(),
        NODE_ARGUMENT => cluster::serve(),
        ACP_ARGUMENT => acp::serve(arguments),
        _ => return None,
    };
    Some(outcome.map_or_else(
        |error| {
            let _ = writeln!(io::stderr(), "{error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}
