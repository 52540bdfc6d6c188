//! What a loop's agent turns have cost, one by one and by runner.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::disk::Durability;
use crate::engine::spend::Spend;
use crate::format::launch::Usage;
use crate::store::{Folder, Store};

/// The folder, among the daemon's records, that keeps the usage of removed loops.
const REMOVED: &str = "removed";

/// The document of `superloop usage --json`. Null is unknown.
#[derive(Debug, Serialize, JsonSchema)]
pub struct LoopUsage {
    pub loop_id: String,
    /// Agent turns, by the name that older scripts read.
    pub total_iterations: u32,
    pub total_duration_ms: u64,
    pub total_cost_usd: Option<f64>,
    #[serde(flatten)]
    pub spend: Spend,
    pub by_runner: Vec<RunnerUsage>,
    pub by_role: Vec<RoleUsage>,
    pub by_turn: Vec<TurnUsage>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RunnerUsage {
    pub runner: String,
    pub iterations: u32,
    pub total_duration_ms: u64,
    pub total_cost_usd: Option<f64>,
    #[serde(flatten)]
    pub spend: Spend,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RoleUsage {
    pub role: String,
    #[serde(flatten)]
    pub spend: Spend,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TurnUsage {
    pub turn: String,
    pub role: String,
    pub iteration: u32,
    pub runner: String,
    pub model: Option<String>,
    pub duration_ms: u64,
    #[serde(flatten)]
    pub usage: Usage,
}

impl LoopUsage {
    /// The usage of the loops `ids`, in order, and then of the loops that `clean` has removed. A reused id has
    /// the turns of all its loops.
    pub fn of_all<'a>(store: &Store, ids: impl IntoIterator<Item = &'a str>) -> Result<Vec<Self>> {
        let (mut all, mut removed) = (Vec::new(), removed(store)?);
        for id in ids {
            let present = Calls::of(&store.folder(id))?;
            // A crash may have come between keeping the calls and removing the folder.
            let earlier = removed.remove(id).into_iter().flatten().filter(|it| it.run != present.run);
            let earlier: Vec<_> = earlier.flat_map(|it| it.by_turn).collect();
            all.push(Self::new(id, earlier.into_iter().chain(present.by_turn).collect()));
        }
        for (id, runs) in removed {
            all.push(Self::new(&id, runs.into_iter().flat_map(|it| it.by_turn).collect()));
        }
        Ok(all)
    }

    fn new(id: &str, by_turn: Vec<TurnUsage>) -> Self {
        let runners = spend_by(&by_turn, |turn| &turn.runner);
        let spend = runners.values().copied().sum::<Spend>();
        let by_runner = runners.into_iter().map(|(runner, spend)| RunnerUsage {
            runner,
            iterations: spend.turns,
            total_duration_ms: spend.awake_ms,
            total_cost_usd: spend.cost_usd,
            spend,
        });
        Self {
            loop_id: id.to_owned(),
            total_iterations: spend.turns,
            total_duration_ms: spend.awake_ms,
            total_cost_usd: spend.cost_usd,
            spend,
            by_runner: by_runner.collect(),
            by_role: by_role(&by_turn),
            by_turn,
        }
    }
}

pub fn by_role<'a>(turns: impl IntoIterator<Item = &'a TurnUsage>) -> Vec<RoleUsage> {
    spend_by(turns, |turn| &turn.role).into_iter().map(|(role, spend)| RoleUsage { role, spend }).collect()
}

fn spend_by<'a>(
    turns: impl IntoIterator<Item = &'a TurnUsage>,
    key: fn(&TurnUsage) -> &String,
) -> BTreeMap<String, Spend> {
    let mut groups = BTreeMap::<_, Spend>::new();
    for turn in turns {
        let spend = groups.entry(key(turn).clone()).or_default();
        *spend = spend.plus(turn.spend());
    }
    groups
}

/// The agent turns in one loop's folder. `clean` keeps them among the daemon's records.
#[derive(Serialize, Deserialize)]
struct Calls {
    loop_id: String,
    /// Tells loops of one id apart, and sorts them by age.
    run: String,
    by_turn: Vec<TurnUsage>,
}

impl Calls {
    fn of(folder: &Folder<'_>) -> Result<Self> {
        let turns = folder.turns()?;
        let mut by_turn = inherited(folder);
        by_turn.extend(turns.iter().filter_map(|turn| {
            let (job, cast) = (turn.job(), &turn.job().assignment()?.cast);
            Some(TurnUsage {
                turn: turn.request.folder(),
                role: job.role.clone(),
                iteration: job.mark.iteration,
                runner: cast.runner.clone(),
                model: cast.model.clone(),
                duration_ms: turn.outcome.awake_ms,
                usage: turn.delivery()?.usage,
            })
        }));
        let run = turns.first().map_or(0, |turn| turn.request.at.as_nanosecond()).to_string();
        Ok(Self { loop_id: folder.id.to_owned(), run, by_turn })
    }
}

/// Records what a loop has spent, before its folder is removed.
pub fn keep(store: &Store, folder: &Folder<'_>) -> Result<()> {
    let calls = Calls::of(folder)?;
    store.save_record(&format!("{REMOVED}/{}-{}.json", calls.loop_id, calls.run), &calls, Durability::Durable)
}

/// Whether `clean` has removed a loop of this id.
pub fn was_removed(store: &Store, id: &str) -> Result<bool> {
    Ok(removed(store)?.contains_key(id))
}

fn removed(store: &Store) -> Result<BTreeMap<String, Vec<Calls>>> {
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    for listed in store.disk.list(&store.record_path(REMOVED))? {
        if let Some(calls) = store.record::<Calls>(&format!("{REMOVED}/{}", listed.name)) {
            by_id.entry(calls.loop_id.clone()).or_default().push(calls);
        }
    }
    Ok(by_id)
}

impl TurnUsage {
    pub fn spend(&self) -> Spend {
        Spend::of_call(self.usage, self.duration_ms)
    }
}

/// The calls that the bash tool logged, which wrote 0 for what it did not know.
fn inherited(folder: &Folder<'_>) -> Vec<TurnUsage> {
    let log = folder.read("usage.jsonl").unwrap_or_default();
    let lines =
        log.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    let call = |line: Value| {
        let word = |key: &str| line[key].as_str().map(str::to_owned);
        let tokens = |key: &str| line["usage"][key].as_u64().filter(|tokens| *tokens > 0);
        let cost_usd = line["cost_usd"].as_f64().filter(|usd| *usd > 0.0);
        let [input_tokens, output_tokens] = ["input_tokens", "output_tokens"].map(tokens);
        Some(TurnUsage {
            turn: format!("imported {}", word("role")?),
            role: word("role")?,
            iteration: line["iteration"].as_u64()?.try_into().ok()?,
            runner: word("runner")?,
            model: word("model"),
            duration_ms: line["duration_ms"].as_u64().unwrap_or(0),
            usage: Usage { cost_usd, input_tokens, output_tokens, cached_tokens: None },
        })
    };
    lines.filter(|line| line.get("turn").is_none()).filter_map(call).collect()
}
