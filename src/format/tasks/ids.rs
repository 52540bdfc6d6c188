//! Task ids: the plan's own numbers where it has them, and never the same twice.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::format::text;

static GROUP: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r"^[*_]*(?:P[0-9]+\.([0-9A-Za-z]{1,8})\b|(?:[0-9]+\.)?([0-9]{1,4})[.):]?\s)")
});
static LABEL: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"^[*_]*(?:P?[0-9]+(?:\.[0-9V]+)*\.([0-9]+)[.:*_]*|([0-9]+)\.)\s"));

fn captured<'a>(pattern: &Regex, text: &'a str) -> Option<&'a str> {
    pattern.captures(text)?.iter().skip(1).flatten().next().map(|found| found.as_str())
}

pub struct Numbering<'a> {
    phase: u32,
    /// The groups that headings name, which an unnumbered heading must not take.
    named: HashSet<&'a str>,
    unnamed: u32,
    group: Option<String>,
    /// The level of the heading that named the group.
    level: Option<usize>,
    /// The numbers given out, by the id of their group or parent task.
    taken: HashMap<String, BTreeSet<u64>>,
}

impl<'a> Numbering<'a> {
    pub fn new(phase: u32, headings: impl Iterator<Item = &'a str>) -> Self {
        let named = headings.filter_map(|title| captured(&GROUP, title)).collect();
        Self { phase, named, unnamed: 0, group: None, level: None, taken: HashMap::new() }
    }

    pub fn enter(&mut self, level: usize, title: &str) {
        let inside_group = self.level.is_some_and(|named| level > named);
        match captured(&GROUP, title) {
            Some(name) if !inside_group || title.starts_with('P') => {
                (self.group, self.level) = (Some(name.to_owned()), Some(level));
            }
            _ if inside_group => {}
            _ => (self.group, self.level) = (None, None),
        }
    }

    pub fn next(&mut self, parent: Option<&str>, item_number: Option<u32>, text: &str) -> String {
        let prefix = parent.map_or_else(|| self.group_id(), str::to_owned);
        let taken = self.taken.entry(prefix.clone()).or_default();
        let written = captured(&LABEL, text).and_then(|label| label.parse().ok()).or(item_number);
        let free = written.map(u64::from).filter(|number| !taken.contains(number));
        let number = free.unwrap_or_else(|| taken.last().map_or(1, |last| last + 1));
        taken.insert(number);
        format!("{prefix}.{number}")
    }

    fn group_id(&mut self) -> String {
        while self.group.is_none() {
            self.unnamed += 1;
            self.group = Some(self.unnamed.to_string()).filter(|name| !self.named.contains(name.as_str()));
        }
        format!("P{}.{}", self.phase, self.group.as_deref().unwrap_or_default())
    }
}
