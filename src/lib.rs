//! Superloop runs coding agents unattended. The product is the `superloop` binary; ARCHITECTURE.md is the map.

mod cli;
mod compat;
mod control;
mod daemon;
mod demo;
mod disk;
mod embedded;
mod engine;
mod flows;
mod format;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
mod gates;
mod git;
mod github;
mod keeper;
mod prompt;
mod proof;
mod query;
mod render;
mod runner;
#[cfg(test)]
mod schemas;
mod setup;
#[cfg(test)]
mod simulation;
mod store;
mod web;
mod world;

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    keeper::run_if_internal().or_else(gates::pattern::run_if_asked).unwrap_or_else(cli::main)
}
