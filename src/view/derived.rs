//! The files that are written for people and scripts, and never read back.

use anyhow::Result;
use serde::Serialize;

use super::status::LoopStatus;
use super::why;
use crate::format::VERSION;
use crate::format::problem::Problem;
use crate::format::state::{State, Stopped};
use crate::store::{Folder, to_json};
use crate::workflow::{Rest, Situation};
use crate::world::World;

/// A loop as a pass has left it.
pub struct Scene<'a> {
    pub world: &'a World,
    pub folder: &'a Folder<'a>,
    pub situation: &'a Situation<'a>,
    pub rest: &'a Rest,
    pub problems: &'a [Problem],
}

/// Called when a turn has begun or ended, or the loop's state or tasks have changed, and once after a start.
pub fn write(scene: &Scene<'_>) {
    let writers: [fn(&Scene<'_>) -> Result<()>; 4] =
        [state, stop_report, super::timeline::write, super::legacy::write];
    // A folder of a person's own gets nothing but `debate/`.
    let writers = writers.into_iter().filter(|_| scene.world.store.lone.is_none());
    for error in writers.chain([super::debate::write as _]).filter_map(|write| write(scene).err()) {
        tracing::warn!(loop_id = scene.folder.id, "{error:#}");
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
