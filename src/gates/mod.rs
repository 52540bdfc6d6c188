//! The gates, as rows of one table. Each has a file of its own.

mod checklists;
mod coverage;
mod evidence;
mod files;
mod hooks;
pub mod lifecycle;
pub mod pattern;
mod prerequisites;
pub mod proof;
mod requirements;
mod test_commands;
mod validation;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::files::Files;
pub use self::requirements::Requirements;
use crate::disk::Disk;
use crate::format::digest::Digest;
use crate::format::job::Gate;
use crate::format::launch::Exit;
use crate::format::plan::Plan;
use crate::format::settings::GateMode;
use crate::format::term::Term;
use crate::format::text;
use crate::format::tree::Oid;
use crate::format::turn::{Basis, GateReport, GitState};
use crate::git::Git;

/// In the order in which they run.
pub const TABLE: &[Row] = &[
    proof::BASELINE,
    hooks::ROW,
    checklists::ROW,
    test_commands::ROW,
    validation::ROW,
    prerequisites::ROW,
    coverage::ROW,
    evidence::ROW,
    lifecycle::ROW,
    proof::ROW,
];

/// The most findings that a report lists. Its summary counts them all.
const LISTED: usize = 100;

/// All that the rest of the program knows of a gate. Only [`Run::Check`] does I/O.
pub struct Row {
    pub gate: Gate,
    /// Whether and when the gate runs. None while it is switched off.
    pub schedule: fn(&Inputs<'_>) -> Option<Schedule>,
    pub run: Run,
    /// Whether the gate can fail while the code stays the same.
    pub sees_beyond_code: bool,
    /// The terms that the gate requires. Removing one lowers the requirements.
    pub terms: fn(&Requirements<'_>) -> Vec<Term>,
    /// Puts one of the gate's terms back, and ignores any other term.
    pub restore: fn(&mut Requirements<'_>, &Term),
    /// Describes one of the gate's terms to agents, if they could not tell it from the spec or the test commands.
    pub describe: fn(&Term) -> Option<String>,
    /// The files that the gate reads, as the settings name them.
    pub paths: fn(&Requirements<'_>) -> Vec<String>,
}

pub enum Run {
    /// A keeper runs the schedule's commands, and this reads how they ended.
    Commands(fn(&Inputs<'_>, &[String], &Exit) -> GateReport),
    /// The daemon runs the check itself.
    Check(fn(&Inputs<'_>, &Access<'_>) -> Result<GateReport>),
}

#[derive(Debug, Clone)]
pub struct Schedule {
    pub timing: Timing,
    /// Whether the gate blocks completion, or only informs.
    pub required: bool,
    /// A digest of everything that the gate's result depends on. A result holds while this is the same.
    pub key: Digest,
    pub commands: Vec<String>,
}

/// The earliest moment in an iteration at which a gate runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timing {
    /// Beside the planner, and before any agent writes code. It looks at the base, and is no condition of completion.
    BeforeWork,
    /// Once the code has been written.
    AfterWork,
    /// Once the tester has had its turn.
    AfterTester,
    /// Once no task is open, or after a `DONE`.
    OnPromise,
    /// Once no task is open, and every other gate that is required is green.
    Last,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GateResult {
    /// The schedule's key when the gate ran. None forces the gate to run again.
    pub key: Option<Digest>,
    pub turn: String,
    pub report: GateReport,
    /// The iteration in which it ran.
    pub iteration: u32,
    /// The run before it had the same key, and failed.
    pub is_rerun: bool,
}

/// What a gate may know of a loop.
pub struct Inputs<'a> {
    pub loop_id: &'a str,
    /// The loop's folder, from the top of the checkout.
    pub folder: &'a Path,
    pub iteration: u32,
    pub requirements: &'a Requirements<'a>,
    pub basis: &'a Basis,
    pub git_state: Option<&'a GitState>,
    /// The commit or tree that the work is measured from: during a merge, today's base.
    pub base: Option<&'a Oid>,
    pub plan: &'a Plan,
    pub is_merging: bool,
    /// Why the mapping file cannot be used.
    pub mapping_faults: &'a [String],
    pub results: &'a BTreeMap<Gate, GateResult>,
    /// The folder of each seat's latest turn.
    pub latest_turns: &'a BTreeMap<String, String>,
    /// The latest text that an agent handed in under each name.
    pub outputs: &'a BTreeMap<String, String>,
    /// The message that the change would be committed with. None unless hooks check it.
    pub commit_message: Option<String>,
}

/// What a check may reach.
pub struct Access<'a> {
    pub disk: &'a dyn Disk,
    pub git: &'a dyn Git,
    /// The checkout.
    pub root: &'a Path,
    pub has_program: &'a dyn Fn(&str) -> bool,
    /// The branches of the loops that are not complete.
    pub branches_in_use: &'a dyn Fn() -> Result<BTreeSet<String>>,
}

pub fn row(gate: Gate) -> &'static Row {
    TABLE.iter().find(|row| row.gate == gate).expect("every gate has a row")
}

impl Row {
    pub fn runs_commands(&self) -> bool {
        matches!(self.run, Run::Commands(_))
    }

    /// Whether the gate's settings name a file in a loop's folder.
    pub fn reads_loop_folder(&self, requirements: &Requirements<'_>) -> bool {
        (self.paths)(requirements).iter().any(|path| path.contains(".superloop/loops/"))
    }
}

impl Timing {
    fn of(mode: GateMode) -> Self {
        if mode == GateMode::OnPromise { Self::OnPromise } else { Self::AfterWork }
    }
}

impl Inputs<'_> {
    /// For a gate that sees more than the code: ignored files, the loop's own, or git's state. `terms` are its settings.
    fn schedule_check(
        &self,
        gate: Gate,
        timing: Timing,
        required: bool,
        terms: serde_json::Value,
    ) -> Option<Schedule> {
        let follows_tests = gate > Gate::Tests;
        // The tests often build what a later gate looks for, so that gate runs again after each test run.
        let test_run =
            if follows_tests { self.results.get(&Gate::Tests).map(|result| &result.turn) } else { None };
        // Apart from the plan, the files of the loop's folder change with its agents' turns.
        let loop_files = (&self.basis.plan, follows_tests.then_some(self.latest_turns));
        let loop_files = row(gate).reads_loop_folder(self.requirements).then_some(loop_files);
        let key = Digest::of_value(&(
            &self.basis.code,
            &self.basis.spec,
            self.iteration,
            terms,
            test_run,
            loop_files,
        ));
        Some(Schedule { timing, required, key, commands: Vec::new() })
    }
}

/// One finding per line, for a report's `detail`.
fn listing(findings: impl IntoIterator<Item = String>) -> String {
    findings.into_iter().take(LISTED).map(|finding| text::brief(&finding, 300) + "\n").collect()
}

/// Adds `item` unless `list` has it.
fn add_once<T: PartialEq + Clone>(list: &mut Vec<T>, item: &T) {
    if !list.contains(item) {
        list.push(item.clone());
    }
}
