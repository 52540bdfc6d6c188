//! A task list as agents and people edit it, written apart from the parser under test.

pub const FILE: &str = "tasks/PHASE_1.MD";

/// Each task, and whether it is done.
pub fn all(text: &str) -> impl Iterator<Item = (&str, bool)> {
    text.lines().filter_map(|line| Some((line.strip_prefix("- [")?.get(3..)?, line.starts_with("- [x]"))))
}

pub fn is_done(text: &str, task: &str) -> Option<bool> {
    all(text).find(|(name, _)| *name == task).map(|(_, done)| done)
}

pub fn add(text: &str, task: &str) -> String {
    format!("{text}{}", line(task, false))
}

pub fn set(text: &str, task: &str, done: bool) -> String {
    text.replace(&line(task, !done), &line(task, done))
}

fn line(task: &str, done: bool) -> String {
    format!("- [{}] {task}\n", if done { 'x' } else { ' ' })
}
