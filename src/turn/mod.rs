//! The keeper, which runs one turn, and the ways to start one.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

/// The seam between the engine and processes. Every method takes a turn's folder, and may be repeated.
pub trait Keepers: Send + Sync {
    /// Starts a detached keeper, and returns once the turn has `started`, by this keeper or an earlier one.
    fn spawn(&self, turn: &Path) -> Result<()>;

    /// Whether the keeper named in `started` still runs.
    fn is_alive(&self, turn: &Path) -> bool;

    /// Asks the keeper to end the turn, and returns at once.
    fn stop(&self, turn: &Path) -> Result<()>;

    /// Ends whatever a dead keeper left running, and then writes the `exit.json` that it could not.
    fn bury(&self, turn: &Path) -> Result<()>;
}

/// Runs this process as a keeper, if its arguments ask for one.
pub fn run_if_internal() -> Option<ExitCode> {
    None
}
