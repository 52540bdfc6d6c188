//! What the daemon does for the hooks gate: it names the change, keeps what hooks rewrite, and holds edits of hooks.

use anyhow::{Context, Result};
use serde_json::json;

use super::Executor;
use super::git_state::paths_of;
use crate::format::digest::Digest;
use crate::format::job::{Gate, Work, role};
use crate::format::proof::{CheckOutcome, Finding};
use crate::format::text::some_of;
use crate::format::tree::{ChangeKind, Oid};
use crate::format::turn::{Ending, GateReport, Outcome, PerTest, Product, Request};
use crate::git::hooks::{self, COMMIT_MSG, Commit};

/// How many runs in a row may rewrite files. A hook that writes the time would never settle.
const REWRITES: u64 = 3;

impl Executor<'_> {
    pub(super) fn hook_commands(&self, names: &[String]) -> Result<Vec<Vec<String>>> {
        let [base, code] = self.hooked_trees()?;
        let message = self.ctx.gate_inputs().commit_message.unwrap_or_default();
        let (commit, found) =
            (Commit { base: &base, code: &code, message: &message }, self.world.git.commit_hooks());
        Ok(names.iter().map(|name| hooks::command(name, &found, &commit)).collect())
    }

    /// The trees before and after the change.
    pub(super) fn hooked_trees(&self) -> Result<[Oid; 2]> {
        let base = self.ctx.gate_inputs().base.context("the loop has no base")?;
        Ok([self.world.git.tree_of(base)?, self.git_state()?.code.clone()])
    }

    /// Whether the turn's agent is to write a commit message for the commit-msg hook.
    pub(super) fn asks_for_message(&self, request: &Request) -> bool {
        self.ctx.requirements.settings.git.hooks
            && request.job.role == role::IMPLEMENTER
            && self.world.git.commit_hooks().iter().any(|hook| hook.name == COMMIT_MSG)
    }

    /// Whether what the turn rewrote becomes part of the code. A hook that was cut short may have left half a file.
    pub(super) fn keeps_rewrites(&self, request: &Request, outcome: &Outcome) -> bool {
        runs_hooks(request) && outcome.ending == Ending::Done && self.rewrites_so_far() < REWRITES
    }

    /// How many runs in a row have rewritten files, up to today's code.
    fn rewrites_so_far(&self) -> u64 {
        let last = self.loop_state().gates.get(&Gate::Hooks).map(|result| &result.report.data);
        let last = last.filter(|data| data["code"] == self.ctx.basis.code.0);
        last.and_then(|data| data["rewrites"].as_u64()).unwrap_or_default()
    }

    pub(super) fn add_to_hooks_report(&self, request: &Request, outcome: &mut Outcome) -> Result<()> {
        let (true, Some(after), Product::Gate(report)) =
            (runs_hooks(request), &outcome.git_state, &mut outcome.product)
        else {
            return Ok(());
        };
        let so_far = self.rewrites_so_far();
        let mut written = self.world.git.changes(&self.git_state()?.tree, &after.tree)?;
        written.retain(|change| change.kind != ChangeKind::Added);
        if !outcome.changes.is_empty() {
            // The code has changed, so this result is stale at once, and every gate runs on the new code.
            report.ok = false;
            report.summary = format!("rewrote {}", some_of(paths_of(&outcome.changes), 5));
            report.data = json!({ "rewrites": so_far + 1, "code": after.code });
        } else if !written.is_empty() && so_far >= REWRITES {
            report.ok = false;
            report.summary = format!(
                "never settle: {} changed on each of {} runs",
                some_of(paths_of(&written), 5),
                REWRITES + 1
            );
            // The gate may run again on this code, and must not start counting anew.
            report.data = json!({ "rewrites": REWRITES, "code": after.code });
        }

        if report.ok { self.hold_edits_of_hooks(&after.code, report) } else { Ok(()) }
    }

    fn hold_edits_of_hooks(&self, code: &Oid, report: &mut GateReport) -> Result<()> {
        let git = &self.world.git;
        let (found, [base, _]) = (git.commit_hooks(), self.hooked_trees()?);
        let mut edited = paths_of(&git.changes(&base, code)?);
        edited.retain(|path| hooks::defines_a_hook(path, &found));
        let finding = |path: &String| -> Result<Finding> {
            let digest = Digest::of_value(&(path, git.read(code, path)?));
            Ok(Finding {
                text: format!("a change to {path}, which decides what the commit hooks check"),
                digest,
            })
        };
        let held = edited.iter().map(finding).collect::<Result<Vec<_>>>()?;
        if !held.is_empty() {
            report.summary += &format!(", but the change edits {}", some_of(&edited, 5));
            report.per_test = Some(PerTest { outcome: CheckOutcome::Held, held });
        }
        Ok(())
    }
}

pub(super) fn runs_hooks(request: &Request) -> bool {
    matches!(request.job.work, Work::Gate { gate: Gate::Hooks, .. })
}
