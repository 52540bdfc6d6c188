//! `superloop usage`

use std::process::ExitCode;

use anyhow::{Context as _, Result};

use super::context::{Context, Which};
use super::output;
use crate::compat;
use crate::engine::spend::Spend;
use crate::query::inspect::Query;
use crate::query::usage::{self, LoopUsage};
use crate::render::terminal::{columns, span};

/// Show tokens, time and cost: for each turn of a loop, or for every loop
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Print JSON: of the loop that is named, or else of the first, with all of them under "loops"
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        let named = self.which.named();
        let views = match (self.which.views(&Query::new(&world)), named) {
            (Err(_), Some(id)) if usage::was_removed(&world.store, id)? => Vec::new(),
            (views, _) => views?,
        };
        let ids = compat::in_order(&views).into_iter().map(|view| view.snapshot.id.as_str());
        let mut all = LoopUsage::of_all(&world.store, ids)?;
        if let Some(name) = named {
            // A loop can be named by its spec's path too.
            let id = views.first().map_or(name, |view| &view.snapshot.id);
            all.retain(|usage| usage.loop_id == id);
        }
        all.retain(|usage| usage.spend.turns > 0);
        let first = all.first().context("no agent turn has finished yet, so there is no usage to show")?;
        if self.json {
            let mut document = serde_json::json!(first);
            if named.is_none() {
                document["loops"] = serde_json::json!(all);
            }
            return output::json(&document).map(|()| ExitCode::SUCCESS);
        }
        let total = all.iter().map(|usage| usage.spend).sum::<Spend>();
        let (heading, whole) = if all.len() == 1 { ("TURN", &*first.loop_id) } else { ("LOOP", "all") };
        let mut rows = vec![row_of_headings(heading, "RUNNER")];
        for LoopUsage { loop_id, by_turn, by_runner, .. } in &all {
            match all.len() {
                1 => rows.extend(by_turn.iter().map(|turn| row(&turn.turn, &turn.runner, turn.spend()))),
                _ => rows.extend(by_runner.iter().map(|by| row(loop_id, &by.runner, by.spend))),
            }
        }
        rows.push(row(whole, "", total));
        rows.extend([Default::default(), row_of_headings("ROLE", "")]);
        let by_role = usage::by_role(all.iter().flat_map(|usage| &usage.by_turn));
        rows.extend(by_role.iter().map(|by| row(&by.role, "", by.spend)));
        output::done(columns(&rows))
    }
}

fn row_of_headings(what: &str, runner: &str) -> [String; 7] {
    [what, runner, "TIME", "TOKENS IN", "CACHED", "TOKENS OUT", "COST"].map(String::from)
}

fn row(what: &str, runner: &str, spend: Spend) -> [String; 7] {
    let tokens = |count: Option<u64>| count.map_or_else(|| "unknown".to_owned(), |count| count.to_string());
    let [input, cached, output] = [spend.input_tokens, spend.cached_tokens, spend.output_tokens].map(tokens);
    [what.into(), runner.into(), span(spend.time()), input, cached, output, spend.to_string()]
}
