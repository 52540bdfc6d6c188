//! Derived files: written for people and scripts, and never read to make a decision.

use anyhow::Result;
use serde::Serialize;

use super::receipt::{self, Receipt};
use super::status::LoopStatus;
use super::{debate, timeline, why};
use crate::compat;
use crate::engine::loop_state::LoopState;
use crate::format::VERSION;
use crate::format::digest::Digest;
use crate::format::state::{State, Stopped};
use crate::query::derived_input::DerivedInput;
use crate::store::to_json;

/// The inputs from which a loop's derived files were last written.
#[derive(Default)]
pub struct Drawn {
    input: Option<Digest>,
    timeline: Progress,
    ledger: Progress,
    latest: compat::Latest,
}

/// How many of a loop's turns a history file covers.
#[derive(Default)]
struct Progress {
    first_turn: String,
    taken: u32,
}

impl Progress {
    /// Whether to rewrite `file` now. A rewrite takes time in proportion to the history's length, so to bound the cost
    /// per turn, the file of an active loop may lag by one turn in every `share`.
    fn advance(
        &mut self,
        DerivedInput { folder, ctx, status, .. }: &DerivedInput<'_>,
        file: &str,
        share: u32,
    ) -> bool {
        let LoopState { first_turn, taken, .. } = &*ctx.snapshot.loop_state;
        let lead = if status.state.is_active() { taken / share } else { 0 };
        let is_due = *first_turn != self.first_turn
            || taken.abs_diff(self.taken) > lead
            || (*taken > 0 && !folder.holds(file));
        if is_due {
            *self = Self { first_turn: first_turn.clone(), taken: *taken };
        }
        is_due
    }
}

impl Drawn {
    /// Rewrites the files if a turn began or ended, or the loop's state or tasks changed. Returns whether it did.
    pub fn update(&mut self, input: &DerivedInput<'_>) -> bool {
        let DerivedInput { world, folder, ctx, status, problems } = input;
        let (snapshot, basis) = (ctx.snapshot, &ctx.basis);
        let now =
            Digest::of_value(&(snapshot.loop_state.taken, snapshot.live.len(), status, basis, problems));
        if self.input.replace(now.clone()) == Some(now) {
            return false;
        }
        let mut results = vec![debate::write(input)];
        // A standalone debate runs in the user's own folder, so write only `debate/` there.
        if world.store.lone.is_none() {
            results.extend([
                state(input),
                stop_report(input),
                write_receipt(input),
                self.timeline(input),
                self.legacy(input),
            ]);
        }
        for error in results.into_iter().filter_map(Result::err) {
            tracing::warn!(loop_id = folder.id, "{error:#}");
        }
        true
    }

    fn timeline(&mut self, input: &DerivedInput<'_>) -> Result<()> {
        if self.timeline.advance(input, timeline::FILE, timeline::KEPT_CURRENT) {
            timeline::write(input).inspect_err(|_| self.timeline = Progress::default())?;
        }
        Ok(())
    }

    fn legacy(&mut self, input: &DerivedInput<'_>) -> Result<()> {
        if self.ledger.advance(input, compat::LEDGER, compat::KEPT_CURRENT) {
            let written = compat::write_history(input.folder, input.ctx);
            self.latest = written.inspect_err(|_| self.ledger = Progress::default())?;
        }
        let taken = input.ctx.snapshot.loop_state.taken;
        if taken > 0 && taken == self.ledger.taken {
            compat::write_latest(input, &self.latest)
        } else {
            Ok(())
        }
    }
}

fn state(DerivedInput { folder, ctx, status, problems, .. }: &DerivedInput<'_>) -> Result<()> {
    #[derive(Serialize)]
    struct Stored {
        version: u32,
        #[serde(flatten)]
        status: LoopStatus,
    }
    let status = LoopStatus::of(ctx, status, problems.to_vec(), &ctx.snapshot.plan);
    folder.derive("state.json", &to_json(&Stored { version: VERSION, status })?)
}

fn stop_report(DerivedInput { folder, ctx, status, problems, .. }: &DerivedInput<'_>) -> Result<()> {
    let name = match status.state {
        State::Stopped(Stopped::Stuck) => "stuck-report.md",
        State::Stopped(_) => "stop-report.md",
        _ => return Ok(()),
    };
    let explanation: String =
        why::explain(ctx, status, problems).lines().map(|line| format!("    {line}\n")).collect();
    folder.derive(name, format!("# Why {} stopped\n\n{explanation}", folder.id).as_bytes())
}

fn write_receipt(DerivedInput { world, folder, ctx, .. }: &DerivedInput<'_>) -> Result<()> {
    if !receipt::is_due(ctx) {
        return Ok(());
    }
    folder.derive(receipt::FILE, Receipt::read(world, ctx)?.markdown().as_bytes())
}
