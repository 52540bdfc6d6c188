//! Small calls beside a role's own turn. A side call takes no notes, and the loop can do without it.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Publication, keep_last};
use crate::format::VERSION;
use crate::format::job::{Assignment, Job, Mark, Work};
use crate::format::problem::Checked;
use crate::format::turn::Turn;

/// A side call's job. `mark.agent` gives it a seat of its own, so that it is not mistaken for the turn of `role`.
pub fn job(role: &str, mark: Mark, assignment: Assignment) -> Job {
    let mark = Mark { agent: mark.agent.or_else(|| mark.phase.clone()), ..mark };
    Job::new(role, mark, Work::Agent(Assignment { takes_notes: false, dispensable: true, ..assignment }))
}

/// The JSON that the side call wrote to `file` on its desk or else gave in its final message, or why there is none.
fn answer<'a>(turn: &'a Turn, file: &str) -> Result<&'a str, String> {
    let delivery = turn.finished_delivery();
    let delivery = delivery.ok_or_else(|| format!("it {}", turn.outcome.ending.describe()))?;
    let said = &delivery.summary;
    let in_message = || said.get(said.find('{')?..=said.rfind('}')?).filter(|json| !json.is_empty());
    let written = delivery.outputs.get(file).map(String::as_str);
    written.or_else(in_message).ok_or_else(|| format!("it wrote no {file}"))
}

/// The side call's answer as parsed by `read`, or the first reason why it is unusable.
pub fn read<T>(turn: &Turn, file: &str, read: impl FnOnce(&Path, &[u8]) -> Checked<T>) -> Result<T, String> {
    read(file.as_ref(), answer(turn, file)?.as_bytes()).map(|(value, _)| value).map_err(|problems| {
        let error = problems.iter().find(|problem| problem.is_error());
        error.map(|error| format!("{file}:{}: {}", error.line, error.message)).unwrap_or_default()
    })
}

/// The latest entries of a folder's `index.json`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Index(Vec<Value>);

impl Index {
    const KEPT: usize = 100;

    pub fn add(&mut self, entry: Value) {
        self.0.push(entry);
        keep_last(&mut self.0, Self::KEPT);
    }

    pub fn publication(&self, folder: &str, loop_id: &str, turn: &Turn) -> Publication {
        let index = json!({ "version": VERSION, "loop_id": loop_id, "updated_at": turn.outcome.at, "entries": self.0 });
        Publication::json(format!("{folder}/index.json"), &index)
    }
}
