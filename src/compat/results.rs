//! The files that tell the latest of something: each gate's result, and each role's report.

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ledger::Latest;
use super::stamp;
use crate::compat::tally::{Tally, word_for};
use crate::disk::Durability;
use crate::engine::DecisionContext;
use crate::engine::briefing::REPORT;
use crate::format::digest;
use crate::format::job::{Gate, role};
use crate::format::launch::file;
use crate::format::settings::Workflow;
use crate::format::turn::GateReport;
use crate::gates::lifecycle::Audit;
use crate::store::{Folder, Store, to_json};

const PACKET: &str = "reviewer-packet.md";
/// A role, a file of its desk, and the name that scripts know it by.
const PAPERS: [(&str, &str, &str); 4] = [
    (role::IMPLEMENTER, REPORT, "implementer.md"),
    (role::TESTER, REPORT, "test-report.md"),
    (role::REVIEWER, REPORT, "review.md"),
    (role::REVIEWER, PACKET, PACKET),
];

struct Results<'a> {
    folder: &'a Folder<'a>,
    ctx: &'a DecisionContext<'a>,
    latest: &'a Latest,
    store: &'a Store,
}

/// A gate's latest run.
struct Ran<'a> {
    report: &'a GateReport,
    turn: &'a str,
    at: String,
    iteration: u32,
}

pub fn write(folder: &Folder<'_>, ctx: &DecisionContext<'_>, latest: &Latest, store: &Store) -> Result<()> {
    let (results, loop_state) = (Results { folder, ctx, latest, store }, &ctx.snapshot.loop_state);
    // An imported loop keeps the bash tool's result files until it has a result of its own.
    if ctx.snapshot.workflow() != Workflow::Build
        || (loop_state.gates.is_empty() && loop_state.latest.is_empty())
    {
        return Ok(());
    }
    for (seat, paper, name) in PAPERS {
        if let Some(turn) = loop_state.latest.get(seat) {
            results.copy(name, turn, || folder.handed_in(turn, paper).map(String::into_bytes))?;
        }
    }
    results.tests()?;
    results.checklist()?;
    results.validation()?;
    results.prerequisites()?;
    results.evidence()?;
    results.lifecycle()?;
    results.standing()
}

impl Results<'_> {
    fn ran(&self, gate: Gate) -> Option<Ran<'_>> {
        let (result, (at, iteration)) =
            (self.ctx.snapshot.loop_state.gates.get(&gate)?, self.latest.gates.get(&gate)?);
        Some(Ran { report: &result.report, turn: &result.turn, at: stamp(*at), iteration: *iteration })
    }

    /// When the gate last ran, or when the loop began if the gate has not run.
    fn time(&self, gate: Gate) -> Option<String> {
        self.ran(gate).map(|ran| ran.at).or_else(|| self.ctx.snapshot.loop_state.began_at.map(stamp))
    }

    fn json(&self, name: &str, value: &Value) -> Result<()> {
        self.folder.derive(name, &to_json(value)?)
    }

    fn path(&self, name: &str) -> String {
        self.ctx.snapshot.path(name)
    }

    /// Writes a file that may be large. Skips calling `bytes` if `name` is newer than the folder of `turn`.
    fn copy(&self, name: &str, turn: &str, bytes: impl Fn() -> Option<Vec<u8>>) -> Result<()> {
        let written = |path| self.store.disk.stat(path).ok().flatten().map(|stat| stat.modified_at);
        if written(&self.folder.path.join(name)) > written(&self.folder.turn_path(turn)) {
            return Ok(());
        }
        bytes().map_or(Ok(()), |bytes| self.folder.write(name, &bytes, Durability::Derived))
    }

    fn tests(&self) -> Result<()> {
        self.json("test-status.json", &self.test_status())?;
        let Some(Ran { report, turn, .. }) = self.ran(Gate::Tests) else { return Ok(()) };
        self.copy("test-output.txt", turn, || {
            let mut output = self.folder.read(self.folder.turn_path(turn).join(file::LOG))?;
            output.extend(output.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
            output.extend(format!("exit_code: {}\n", report.data["exit_code"]).bytes());
            Some(output)
        })
    }

    fn test_status(&self) -> Value {
        match self.ran(Gate::Tests) {
            Some(Ran { report, at, .. }) => {
                json!({ "ok": report.ok, "exit_code": report.data["exit_code"], "generated_at": at })
            }
            None => json!({ "ok": true, "skipped": true, "generated_at": self.time(Gate::Tests) }),
        }
    }

    fn checklist(&self) -> Result<()> {
        self.json("checklist-status.json", &self.checklist_status())?;
        let ran = self.ran(Gate::Checklist);
        for (name, key) in [("checklist-remaining.md", "open"), ("checklist-missing.md", "missing")] {
            let lines = ran.as_ref().and_then(|ran| ran.report.data[key].as_str());
            self.folder.derive(name, lines.unwrap_or_default().as_bytes())?;
        }
        Ok(())
    }

    fn checklist_status(&self) -> Value {
        let remaining =
            self.ran(Gate::Checklist).and_then(|ran| ran.report.data["remaining"].as_u64()).unwrap_or(0);
        json!({ "ok": remaining == 0, "remaining": remaining, "generated_at": self.time(Gate::Checklist) })
    }

    /// The status file of the validation gate or the prerequisites gate.
    fn status(&self, gate: Gate) -> Value {
        let ok = self.ran(gate).map(|ran| ran.report.ok);
        let results_file = ok.map(|_| self.path(&format!("{}-results.json", gate.name())));
        json!({
            "ok": ok.unwrap_or(true), "status": word_for(gate, ok), "generated_at": self.time(gate), "results_file": results_file,
        })
    }

    fn validation(&self) -> Result<()> {
        let Some(results) = self.validation_results() else { return Ok(()) };
        self.json("validation-results.json", &results)?;
        self.json("validation-status.json", &self.status(Gate::Validation))
    }

    fn validation_results(&self) -> Option<Value> {
        let ran = self.ran(Gate::Validation)?;
        Some(json!({
            "generated_at": ran.at, "loop_id": self.folder.id, "iteration": ran.iteration,
            "preflight": null, "smoke_tests": null, "automated_checklist": ran.results(), "agent_browser": null,
        }))
    }

    fn prerequisites(&self) -> Result<()> {
        if let Some(ran) = self.ran(Gate::Prerequisites) {
            self.json("prerequisites-results.json", &ran.results())?;
        }
        self.json("prerequisites-status.json", &self.status(Gate::Prerequisites))
    }

    /// Writes `evidence.json` in the bash tool's shape. Its `rlms` is always null.
    fn evidence(&self) -> Result<()> {
        let Some(Ran { report, at, iteration, .. }) = self.ran(Gate::Evidence) else { return Ok(()) };
        let (settings, tests, checklists) =
            (&self.ctx.requirements.settings, self.test_status(), self.checklist_status());
        let hash = |status| to_json(status).map(|bytes| digest::sha256(&bytes));
        let validation = self.validation_results().map(|results| {
            json!({
                "status": self.status(Gate::Validation), "status_file": self.path("validation-status.json"),
                "results": results, "results_file": self.path("validation-results.json"),
            })
        });
        let evidence = json!({
            "generated_at": at,
            "loop_id": self.folder.id,
            "iteration": iteration,
            "spec_file": self.ctx.snapshot.spec.path.to_string_lossy(),
            "tests": {
                "mode": settings.tests.mode, "commands": settings.tests.commands,
                "status": tests, "status_file": self.path("test-status.json"), "status_sha256": hash(&tests)?,
                "output_file": self.path("test-output.txt"),
            },
            "checklists": {
                "patterns": settings.checklists,
                "status": checklists, "status_file": self.path("checklist-status.json"), "status_sha256": hash(&checklists)?,
                "remaining_file": self.path("checklist-remaining.md"),
            },
            "validation": validation,
            "rlms": null,
            "artifacts": report.data["artifacts"],
        });
        self.json("evidence.json", &evidence)
    }

    fn lifecycle(&self) -> Result<()> {
        let Some(Ran { report, at, .. }) = self.ran(Gate::Lifecycle) else { return Ok(()) };
        let audit = Audit::deserialize(&report.data)?;
        self.json("lifecycle-audit.json", &audit.document(&at))?;
        self.folder.derive("lifecycle-audit.txt", audit.to_string().as_bytes())?;
        let status = json!({
            "generated_at": at, "status": word_for(Gate::Lifecycle, Some(report.ok)), "ok": report.ok,
            "main_ref": audit.main_ref, "feature_prefix": audit.feature_prefix,
            // As text, which is how scripts compare them.
            "strict": audit.strict.to_string(), "no_fetch": audit.no_fetch.to_string(),
            "threshold_failures": audit.failures().len(),
            "audit_file": self.path("lifecycle-audit.json"), "output_file": self.path("lifecycle-audit.txt"),
        });
        self.json("lifecycle-status.json", &status)
    }

    fn standing(&self) -> Result<()> {
        let (tally, loop_state) = (Tally::now(self.ctx), &self.ctx.snapshot.loop_state);
        self.folder.derive("gate-summary.txt", format!("{tally}\n").as_bytes())?;
        let Tally { streak, threshold, is_done, .. } = tally;
        let failure = loop_state.gates.get(&Gate::Tests).map_or("", |result| &result.report.detail);
        let stuck = json!({
            "code_signature": loop_state.basis.code,
            "test_signature": digest::sha256(failure.as_bytes()),
            "streak": streak,
            "threshold": threshold,
            "reason": if threshold > 0 && streak >= threshold && !is_done { "no_progress" } else { "" },
            "updated_at": self.latest.closed_at,
        });
        self.json("stuck.json", &stuck)
    }
}

impl Ran<'_> {
    /// The gate's own data, after `ok` and the time.
    fn results(&self) -> Value {
        let head = [("ok".to_owned(), json!(self.report.ok)), ("generated_at".to_owned(), json!(self.at))];
        head.into_iter().chain(self.report.data.as_object().cloned().unwrap_or_default()).collect()
    }
}
