//! The files that are written for people and scripts, and never read to decide.

use anyhow::Result;
use serde::Serialize;

use super::status::LoopStatus;
use super::{debate, timeline, why};
use crate::compat;
use crate::engine::memory::Memory;
use crate::format::VERSION;
use crate::format::digest::Digest;
use crate::format::state::{State, Stopped};
use crate::query::scene::Scene;
use crate::store::to_json;

/// What a loop's derived files were last drawn from.
#[derive(Default)]
pub struct Drawn {
    scene: Option<Digest>,
    timeline: Progress,
    ledger: Progress,
    latest: compat::Latest,
}

/// How much of a history has been drawn.
#[derive(Default)]
struct Progress {
    first_turn: String,
    taken: u32,
}

impl Progress {
    /// Drawing a history costs as much as it is long. So that a turn's cost has a bound, a loop at work may get
    /// ahead by one turn in every `share`.
    fn advance(&mut self, Scene { folder, situation, rest, .. }: &Scene<'_>, file: &str, share: u32) -> bool {
        let Memory { first_turn, taken, .. } = &*situation.snapshot.memory;
        let lead = if rest.state.is_active() { taken / share } else { 0 };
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
    /// Draws again if a turn has begun or ended, or the loop's state or tasks have changed. Whether it did.
    pub fn update(&mut self, scene: &Scene<'_>) -> bool {
        let Scene { world, folder, situation, rest, problems } = scene;
        let (snapshot, basis) = (situation.snapshot, &situation.basis);
        let now = Digest::of_value(&(snapshot.memory.taken, snapshot.live.len(), rest, basis, problems));
        if self.scene.replace(now.clone()) == Some(now) {
            return false;
        }
        let mut results = vec![debate::write(scene)];
        // A folder of a person's own gets nothing but `debate/`.
        if world.store.lone.is_none() {
            results.extend([state(scene), stop_report(scene), self.timeline(scene), self.legacy(scene)]);
        }
        for error in results.into_iter().filter_map(Result::err) {
            tracing::warn!(loop_id = folder.id, "{error:#}");
        }
        true
    }

    fn timeline(&mut self, scene: &Scene<'_>) -> Result<()> {
        if self.timeline.advance(scene, timeline::FILE, timeline::KEPT_CURRENT) {
            timeline::write(scene).inspect_err(|_| self.timeline = Progress::default())?;
        }
        Ok(())
    }

    fn legacy(&mut self, scene: &Scene<'_>) -> Result<()> {
        if self.ledger.advance(scene, compat::LEDGER, compat::KEPT_CURRENT) {
            let written = compat::write_history(scene.folder, scene.situation);
            self.latest = written.inspect_err(|_| self.ledger = Progress::default())?;
        }
        let taken = scene.situation.snapshot.memory.taken;
        if taken > 0 && taken == self.ledger.taken {
            compat::write_latest(scene, &self.latest)
        } else {
            Ok(())
        }
    }
}

fn state(Scene { folder, situation, rest, problems, .. }: &Scene<'_>) -> Result<()> {
    #[derive(Serialize)]
    struct Stored {
        version: u32,
        #[serde(flatten)]
        status: LoopStatus,
    }
    let status = LoopStatus::of(situation, rest, problems.to_vec(), &situation.snapshot.plan);
    folder.derive("state.json", &to_json(&Stored { version: VERSION, status })?)
}

fn stop_report(Scene { folder, situation, rest, problems, .. }: &Scene<'_>) -> Result<()> {
    let name = match rest.state {
        State::Stopped(Stopped::Stuck) => "stuck-report.md",
        State::Stopped(_) => "stop-report.md",
        _ => return Ok(()),
    };
    let explanation: String =
        why::explain(situation, rest, problems).lines().map(|line| format!("    {line}\n")).collect();
    folder.derive(name, format!("# Why {} stopped\n\n{explanation}", folder.id).as_bytes())
}
