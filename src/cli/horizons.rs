//! `superloop horizons`

use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::context::Context;
use super::output;
use crate::format::horizons::{self, Cadence, Horizon, Level, Status};
use crate::format::state::name_of;
use crate::format::{VERSION, text};
use crate::query::inspect::{LoopView, Query};
use crate::render::terminal::columns;

/// Show each horizon, with its slices and the states of their loops
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Shown<'a> {
    id: &'a str,
    title: &'a str,
    level: Level,
    status: Status,
    cadence_domain: Cadence,
    thesis: &'a str,
    slices: Vec<Slice<'a>>,
}

#[derive(Serialize)]
struct Slice<'a> {
    /// None for a loop that names the horizon, and has no slice in it.
    id: Option<&'a str>,
    status: Option<&'a str>,
    loop_id: Option<&'a str>,
    /// None if there is no such loop.
    state: Option<&'static str>,
    reason: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        let (file, views) = (world.store.horizons(world.now()), Query::new(&world).all()?);
        let shown: Vec<_> = file.value.horizons.iter().map(|horizon| Shown::of(horizon, &views)).collect();
        file.problems.iter().for_each(output::warn);
        if self.json {
            output::json(&json!({ "version": VERSION, "horizons": shown, "problems": file.problems }))?;
        } else if !shown.is_empty() {
            output::say(shown.iter().map(Shown::text).collect::<Vec<_>>().join("\n"))?;
        } else if file.usable {
            output::say(format!("There are no horizons; {} would list them.", horizons::FILE))?;
        }
        Ok(output::exit_code(!file.problems.iter().any(|problem| problem.is_error())))
    }
}

impl<'a> Shown<'a> {
    fn of(horizon: &'a Horizon, views: &'a [LoopView]) -> Self {
        let slice = |id, status, loop_id: Option<&'a str>| {
            let state =
                views.iter().find(|view| Some(&*view.snapshot.id) == loop_id).map(|view| &view.status.state);
            Slice {
                id,
                status,
                loop_id,
                state: state.map(|it| it.name()),
                reason: state.and_then(|it| it.reason()),
            }
        };
        let Horizon { id, title, thesis, level, status, cadence_domain, execution_slices, .. } = horizon;
        let mut slices: Vec<_> = execution_slices
            .iter()
            .map(|it| slice(Some(&*it.id), it.status.as_deref(), it.loop_id.as_deref()))
            .collect();
        for snapshot in views.iter().map(|view| &view.snapshot) {
            if snapshot.horizons.contains_key(id) && slices.iter().all(|it| it.loop_id != Some(&snapshot.id))
            {
                slices.push(slice(None, None, Some(&snapshot.id)));
            }
        }
        Self { id, title, level: *level, status: *status, cadence_domain: *cadence_domain, thesis, slices }
    }

    fn text(&self) -> String {
        let Self { id, title, level, status, slices, .. } = self;
        let holds = if status.holds_loops() { "; its loops are held" } else { "" };
        let heading =
            text::one_line(&format!("{id}: {title} ({}, {}{holds})", name_of(level), name_of(status)));
        let row = |Slice { id, status, loop_id, state, reason }: &Slice<'_>| {
            let state = match (state, reason) {
                (Some(state), Some(reason)) => format!("{state} ({reason})"),
                (state, _) => state.unwrap_or("no such loop").to_owned(),
            };
            let [id, status, loop_id] = [id, status, loop_id].map(|cell| cell.unwrap_or("-").to_owned());
            [format!("  {id}"), status, loop_id, state]
        };
        let titles = (!slices.is_empty()).then(|| ["  SLICE", "STATUS", "LOOP", "STATE"].map(String::from));
        format!(
            "{heading}\n{}",
            columns(&titles.into_iter().chain(slices.iter().map(row)).collect::<Vec<_>>())
        )
    }
}
