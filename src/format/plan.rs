//! A loop's plan: `plan.md` and the PHASE files, with their tasks.

use std::collections::BTreeMap;
use std::path::Path;

use super::digest::Digest;
use super::problem::Problem;
use super::tasks::{self, MAX_TASKS, Task};
use super::text;

pub const PLAN: &str = "plan.md";
pub const TASKS: &str = "tasks";

/// Texts by their path below the loop's folder, or below a desk.
pub type PlanFiles = BTreeMap<String, String>;

#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub files: PlanFiles,
    /// In numeric order.
    pub phases: Vec<Phase>,
    pub problems: Vec<Problem>,
    /// A digest of every byte of the files.
    pub digest: Digest,
    /// A digest of the tasks' texts and states, whatever their order.
    pub tasks_digest: Digest,
}

#[derive(Debug, Clone)]
pub struct Phase {
    pub name: String,
    pub tasks: Vec<Task>,
}

impl Plan {
    /// `folder` is the loop's folder, as it should appear in problems.
    pub fn new(folder: &Path, files: PlanFiles) -> Self {
        let mut named: Vec<_> =
            files.iter().filter_map(|(name, text)| Some((phase_number(name)?, name, text))).collect();
        named.sort();
        let (mut phases, mut problems, mut count) = (Vec::new(), Vec::new(), 0);
        for (_, name, source) in named {
            let path = folder.join(name);
            // An editor may empty the file while saving. Report that, or the open tasks would seem to be gone.
            if text::trim(source).is_empty() {
                problems.push(Problem::error(&path, 1, "the file is empty", "save its tasks, or delete it"));
            }
            let list = tasks::parse(&path, source);
            problems.extend(list.problems);
            if let Some(excess) = list.tasks.get(MAX_TASKS.saturating_sub(count)) {
                let message = format!("the loop has more than {MAX_TASKS} tasks");
                problems.push(Problem::error(
                    &path,
                    excess.line,
                    message,
                    "split the work into several specs",
                ));
                break;
            }
            count += list.tasks.len();
            phases.push(Phase { name: name.clone(), tasks: list.tasks });
        }
        let all = phases.iter().flat_map(|phase| &phase.tasks);
        let mut outline: Vec<_> = all.map(|task| (task.key(), task.is_open())).collect();
        outline.sort();
        Self {
            digest: Digest::of_value(&files),
            tasks_digest: Digest::of_value(&outline),
            files,
            phases,
            problems,
        }
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.phases.iter().flat_map(|phase| &phase.tasks)
    }

    pub fn open_tasks(&self) -> impl Iterator<Item = &Task> {
        self.tasks().filter(|task| task.is_open())
    }

    pub fn done_count(&self) -> usize {
        self.tasks().filter(|task| task.state == tasks::State::Done).count()
    }
}

/// The number of `tasks/PHASE_<n>.MD`.
pub fn phase_number(name: &str) -> Option<u32> {
    tasks::phase_number(name.strip_prefix(TASKS)?.strip_prefix('/')?)
}

/// The file of `files` that is `name`, whatever its letter case.
pub fn find<'a>(files: &'a PlanFiles, name: &str) -> Option<(&'a String, &'a String)> {
    files.get_key_value(name).or_else(|| files.iter().find(|(other, _)| other.eq_ignore_ascii_case(name)))
}

pub fn is_plan_file(name: &str) -> bool {
    name.eq_ignore_ascii_case(PLAN) || phase_number(name).is_some()
}
