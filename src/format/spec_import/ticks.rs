//! Carries a loop's ticks over to the task list that it was imported from.

use std::path::Path;

use super::is_reworded;
use crate::format::tasks::{self, Task};

/// `list` with each box as the same task has it in `plan`. No other byte changes.
pub fn carry<'a>(plan: impl Iterator<Item = &'a Task>, list: &str) -> String {
    // Of the same length, so that positions in it hold for the original.
    let readable = list.replace("\r\n", " \n").replace('\r', "\n");
    let listed = tasks::parse(Path::new(""), &readable).tasks;
    let mut unclaimed: Vec<_> = plan.map(|task| (task.key(), task.state)).collect();
    let mut claim = |is_same: &dyn Fn(&str) -> bool| {
        Some(unclaimed.remove(unclaimed.iter().position(|(key, _)| is_same(key))?).1)
    };
    let keys: Vec<_> = listed.iter().map(Task::key).collect();
    let by_text: Vec<_> = keys.iter().map(|own| claim(&|key| key == own)).collect();
    let states: Vec<_> = std::iter::zip(&keys, by_text)
        .map(|(own, state)| {
            state.or_else(|| {
                claim(&|key| number(own).is_some() && number(key) == number(own) && is_reworded(key, own))
            })
        })
        .collect();
    // From the end, since a tick in `[]` moves what follows.
    let changes = std::iter::zip(&listed, states).rev().filter_map(|(task, state)| Some((task, state?)));
    changes
        .filter(|(task, state)| task.state != *state)
        .fold(list.to_owned(), |text, (task, state)| tasks::set(&text, task, state))
}

/// Carries over to `list` what a person or an agent has ticked or unticked between `before` and `after`.
pub fn carry_changes(before: &str, after: &str, list: &str) -> String {
    let [before, after] = [before, after].map(|text| tasks::parse(Path::new(""), text).tasks);
    let is_changed = |task: &&Task| before.iter().any(|old| old.state != task.state && old.text == task.text);
    carry(after.iter().filter(is_changed), list)
}

/// `list` with every box open.
pub fn cleared(list: &str) -> String {
    let tasks = tasks::parse(Path::new(""), list).tasks;
    tasks.iter().rev().fold(list.to_owned(), |text, task| tasks::set(&text, task, tasks::State::Open))
}

/// The `T001` or `2.1` by which a reworded task is still known.
fn number(text: &str) -> Option<&str> {
    text.split(' ').next().filter(|word| word.contains(|c: char| c.is_ascii_digit()))
}
