//! Superloop runs coding agents unattended. The product is the `superloop` binary; ARCHITECTURE.md is the map.

mod cli;
mod daemon;
mod demo;
mod embedded;
mod flows;
mod format;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
mod gate;
mod local_stack;
mod prompt;
mod runner;
#[cfg(test)]
mod schemas;
mod service;
mod setup;
#[cfg(test)]
mod simulation;
mod steer;
mod store;
mod turn;
mod view;
mod workflow;
mod workspace;
mod world;

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    turn::run_if_internal().or_else(gate::pattern::run_if_asked).unwrap_or_else(cli::main)
}
