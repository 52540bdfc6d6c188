//! The "Horizon Binding" section: the long-term goal that a spec is one slice of.

use std::path::Path;

use super::Spec;
use super::section::{self, is_named};
use crate::format::markdown::{Kind, Opening};
use crate::format::problem::{Checked, Problem};

const KEYS: [&str; 4] = ["horizon_ref", "slice_objective", "slice_entry_criteria", "slice_exit_criteria"];
const DECORATION: [char; 8] = [' ', '\t', '*', '`', '"', '\'', '|', ','];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Binding {
    /// The id of a horizon in `horizons.json`.
    pub horizon_ref: String,
    /// The line that names the horizon.
    pub line: usize,
}

/// The binding, if the spec has that heading. Keys may stand in a list, a table, a fence or plain lines.
pub fn read(path: &Path, spec: &Spec) -> Option<Checked<Binding>> {
    let document = spec.document();
    let range = section::ranges(&document, |title| is_named(title, "Horizon Binding")).into_iter().next()?;
    let (heading, lines) = document.lines.get(range)?.split_first()?;

    let mut values = KEYS.map(|_| (heading.number, Vec::<String>::new()));
    let mut current = None;
    for line in lines.iter().filter(|line| line.kind != Kind::Comment) {
        let opening = Opening::of(line.text);
        let content = opening.content.trim_matches(DECORATION);
        let (name, rest) = content.split_once([':', '|']).unwrap_or((content, ""));
        let key = KEYS.iter().position(|key| is_named(name, key));
        if let Some(key) = key {
            values[key].0 = line.number;
        }
        current = key.or(current);
        let value = if key.is_some() { rest.trim_matches(DECORATION) } else { content };
        let Some((_, found)) = current.map(|key| &mut values[key]) else { continue };
        let carries_on = key.is_some() || opening.is_item || opening.margin > 0 || found.is_empty();
        if carries_on && value.contains(char::is_alphanumeric) {
            found.push(value.to_owned());
        }
    }

    let missing = KEYS.iter().zip(&values).filter(|(_, (_, found))| found.is_empty());
    let mut problems: Vec<_> = missing
        .map(|(key, (line, _))| {
            let problem = if *key == KEYS[0] { Problem::error } else { Problem::warning };
            problem(
                path,
                *line,
                format!("the horizon binding has no `{key}`"),
                format!("write `- {key}: ...`"),
            )
        })
        .collect();
    problems.sort_by_key(|problem| problem.line);
    let [(line, horizon), ..] = values;
    let Some(horizon) = horizon.first().and_then(|value| value.split(DECORATION).next()) else {
        return Some(Err(problems));
    };
    Some(Ok((Binding { horizon_ref: horizon.to_owned(), line }, problems)))
}
