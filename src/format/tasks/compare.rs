//! Which task in one version of a file is which in another.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use super::{State, Task};

const MAX_LINES: usize = 20;
/// How many new tasks are considered as the rewording of a task that is gone.
const CANDIDATES: usize = 8;

/// Links between the tasks of an earlier and a later version, by index.
pub struct Pairs {
    pub forward: Vec<Option<usize>>,
    pub back: Vec<Option<usize>>,
}

impl Pairs {
    fn none(before: usize, after: usize) -> Self {
        Self { forward: vec![None; before], back: vec![None; after] }
    }

    /// Equal texts pair up in order, first under the same heading and then anywhere.
    pub fn by_text(before: &[Task], after: &[Task]) -> Self {
        let mut pairs = Self::none(before.len(), after.len());
        pairs.link_equal(before, after, |task| (task.section.clone(), task.key()));
        pairs.link_equal(before, after, Task::key);
        pairs
    }

    fn link_equal<K: Hash + Eq>(&mut self, before: &[Task], after: &[Task], key: impl Fn(&Task) -> K) {
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        for (new, task) in after.iter().enumerate().filter(|(new, _)| self.back[*new].is_none()) {
            waiting.entry(key(task)).or_default().push_back(new);
        }
        for (old, task) in before.iter().enumerate() {
            if self.forward[old].is_none()
                && let Some(new) = waiting.get_mut(&key(task)).and_then(VecDeque::pop_front)
            {
                self.link(old, new);
            }
        }
    }

    fn link(&mut self, old: usize, new: usize) {
        (self.forward[old], self.back[new]) = (Some(new), Some(old));
    }

    /// Pairs each task that is gone with the most similar one that appeared in its place.
    pub fn rewordings(&self, before: &[Task], after: &[Task]) -> Self {
        // A place is named by the last task before it that both versions have.
        let mut places: HashMap<Option<usize>, (Vec<usize>, VecDeque<usize>)> = HashMap::new();
        let mut place = None;
        for (old, link) in self.forward.iter().enumerate() {
            match link {
                Some(_) => place = Some(old),
                None => places.entry(place).or_default().0.push(old),
            }
        }
        place = None;
        for (new, link) in self.back.iter().enumerate() {
            match link {
                Some(_) => place = *link,
                None => places.entry(place).or_default().1.push_back(new),
            }
        }
        let mut pairs = Self::none(before.len(), after.len());
        for (gone, mut appeared) in places.into_values() {
            // Pair close matches first, so that a deleted neighbour cannot take another task's rewording.
            for least in [50, 0] {
                for &old in &gone {
                    if pairs.forward[old].is_some() {
                        continue;
                    }
                    let scores =
                        appeared.iter().take(CANDIDATES).map(|new| likeness(&before[old], &after[*new]));
                    let best = scores.enumerate().rev().max_by_key(|(_, score)| *score);
                    let best = best.filter(|(_, score)| *score >= least);
                    if let Some(new) = best.and_then(|(at, _)| appeared.remove(at)) {
                        pairs.link(old, new);
                    }
                }
            }
        }
        pairs
    }

    pub fn is_reordered(&self) -> bool {
        !self.forward.iter().flatten().is_sorted()
    }
}

/// The share of their first words that two tasks have in common, in percent.
fn likeness(one: &Task, other: &Task) -> usize {
    let [one, other] = [one, other].map(|task| task.text.split_whitespace().take(32).collect::<HashSet<_>>());
    200 * one.intersection(&other).count() / (one.len() + other.len()).max(1)
}

/// What changed between two readings of a file, in plain lines such as "P1.2.3 unticked".
pub fn describe_edit(before: &[Task], after: &[Task]) -> Vec<String> {
    let same = Pairs::by_text(before, after);
    let reworded = same.rewordings(before, after);
    let mut lines = Vec::new();
    for (new, task) in after.iter().enumerate() {
        let mut say = |what: &str| lines.push(format!("{} {what}", task.id));
        let Some(old) = same.back[new].or(reworded.back[new]).map(|old| &before[old]) else {
            say("added");
            continue;
        };
        if same.back[new].is_none() {
            say("reworded");
        }
        if task.state != old.state {
            say(if task.state == State::Done { "ticked" } else { "unticked" });
        }
        if task.optional != old.optional {
            say(if task.optional { "made optional" } else { "made required" });
        }
        if !task.has_details_of(old) {
            say("details changed");
        }
    }
    let gone =
        before.iter().enumerate().filter(|(old, _)| same.forward[*old].or(reworded.forward[*old]).is_none());
    lines.extend(gone.map(|(_, task)| format!("{} deleted", task.id)));
    if same.is_reordered() {
        lines.push("tasks reordered".to_owned());
    }
    bounded(lines, "changes")
}

/// The first lines, and a count of the rest.
pub fn bounded(mut lines: Vec<String>, things: &str) -> Vec<String> {
    if lines.len() > MAX_LINES {
        let rest = lines.drain(MAX_LINES - 1..).count();
        lines.push(format!("{rest} more {things}"));
    }
    lines
}
