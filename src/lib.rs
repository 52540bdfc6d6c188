//! Superloop runs coding agents unattended. The product is the `superloop` binary; ARCHITECTURE.md is the map.
#![allow(dead_code)]

mod format;
mod runner;
mod turn;
mod workspace;

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    turn::run_if_internal().unwrap_or(std::process::ExitCode::FAILURE)
}
