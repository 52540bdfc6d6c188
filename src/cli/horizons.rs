//! `superloop horizons`

use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::context::Context;
use super::output;
use crate::format::horizons::{self, Horizon};
use crate::format::state::{State, name_of};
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
        let horizons = file.value.horizons.iter().map(|horizon| (horizon, slices(horizon, &views)));
        file.problems.iter().for_each(output::warn);
        if self.json {
            let shown: Vec<_> = horizons.map(document).collect();
            output::json(&json!({ "version": VERSION, "horizons": shown, "problems": file.problems }))?;
        } else if !file.value.horizons.is_empty() {
            output::say(horizons.map(table).collect::<Vec<_>>().join("\n"))?;
        } else if file.usable {
            output::say(format!("There are no horizons; {} would list them.", horizons::FILE))?;
        }
        Ok(output::exit_code(!file.problems.iter().any(|problem| problem.is_error())))
    }
}

/// The horizon's own slices, and then one for each other loop that names it.
fn slices<'a>(horizon: &'a Horizon, views: &'a [LoopView]) -> Vec<Slice<'a>> {
    let slice = |id, status, loop_id: Option<&'a str>| {
        let state =
            views.iter().find(|view| Some(&*view.snapshot.id) == loop_id).map(|view| &view.status.state);
        Slice { id, status, loop_id, state: state.map(State::name), reason: state.and_then(State::reason) }
    };
    let own = horizon.execution_slices.iter();
    let mut slices: Vec<_> =
        own.map(|it| slice(Some(&*it.id), it.status.as_deref(), it.loop_id.as_deref())).collect();
    for snapshot in views.iter().map(|view| &view.snapshot).filter(|it| it.horizons.contains_key(&horizon.id))
    {
        if slices.iter().all(|it| it.loop_id != Some(&snapshot.id)) {
            slices.push(slice(None, None, Some(&snapshot.id)));
        }
    }
    slices
}

fn document((horizon, slices): (&Horizon, Vec<Slice<'_>>)) -> Value {
    json!({
        "id": horizon.id, "title": horizon.title, "level": horizon.level, "status": horizon.status,
        "cadence_domain": horizon.cadence_domain, "thesis": horizon.thesis, "slices": slices,
    })
}

fn table((Horizon { id, title, level, status, .. }, slices): (&Horizon, Vec<Slice<'_>>)) -> String {
    let holds = if status.holds_loops() { "; its loops are held" } else { "" };
    let heading = text::one_line(&format!("{id}: {title} ({}, {}{holds})", name_of(level), name_of(status)));
    let row = |Slice { id, status, loop_id, state, reason }: &Slice<'_>| {
        let state = match (state, reason) {
            (Some(state), Some(reason)) => format!("{state} ({reason})"),
            (state, _) => state.unwrap_or("no such loop").to_owned(),
        };
        let [id, status, loop_id] = [id, status, loop_id].map(|cell| cell.unwrap_or("-").to_owned());
        [format!("  {id}"), status, loop_id, state]
    };
    let titles = (!slices.is_empty()).then(|| ["  SLICE", "STATUS", "LOOP", "STATE"].map(String::from));
    let rows: Vec<_> = titles.into_iter().chain(slices.iter().map(row)).collect();
    format!("{heading}\n{}", columns(&rows))
}
