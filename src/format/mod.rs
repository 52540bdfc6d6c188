//! Parses and serializes the file formats. No I/O and no clock.

pub mod cast;
pub mod config;
pub mod coverage;
pub mod digest;
pub mod event;
pub mod extent;
pub mod github;
pub mod globs;
pub mod horizons;
pub mod import;
pub mod installs;
pub mod job;
pub mod json;
pub mod judging;
pub mod launch;
pub mod lint;
mod lookalike;
pub mod machine;
pub mod mapping;
mod markdown;
pub mod merge;
pub mod place;
pub mod plan;
pub mod problem;
pub mod proof;
pub mod quoted_task;
pub mod results;
pub mod rubric;
pub mod schema;
pub mod settings;
pub mod spec;
pub mod spec_import;
pub mod state;
pub mod suspect;
pub mod tasks;
pub mod term;
pub mod text;
pub mod tree;
pub mod turn;
pub mod usage_report;
pub mod verdict;
pub mod warning;

/// The version of everything that the daemon stores.
pub const VERSION: u32 = 1;
