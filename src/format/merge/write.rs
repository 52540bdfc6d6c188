//! Writes the accepted changes into the person's file, and checks that the result parses as intended.

use std::collections::HashMap;
use std::path::Path;

use super::changes::{Changes, Sides};
use super::version::{Part, Row};
use crate::format::markdown::Opening;
use crate::format::tasks::{self, State};
use crate::format::text::MAX_FILE_BYTES;

pub struct Draft<'a> {
    pub text: String,
    line_end: &'a str,
    /// How many line ends `text` holds.
    lines: usize,
    /// Whether the last line still lacks its end.
    unfinished: bool,
    /// The line of each task written, and the depth that it must keep.
    tasks: Vec<(usize, Option<usize>)>,
}

impl<'a> Draft<'a> {
    pub fn new(sides: &Sides<'a>, changes: &Changes) -> Self {
        let Sides { person, agent, .. } = sides;
        let line_end = person.line_end().or(agent.line_end()).unwrap_or("\n");
        let mut draft =
            Self { text: person.bom.to_owned(), line_end, lines: 0, unfinished: false, tasks: vec![] };
        let mut arrivals = places(sides, changes);
        let mut disturbed = false;
        for index in 0..=person.rows.len() {
            for (row, state) in arrivals.remove(&index).unwrap_or_default() {
                let row = &agent.rows[row];
                let task = row.task().map(|task| &agent.tasks[task]);
                let text = task.zip(state).map(|(task, state)| task.set_in(row.line.text, state));
                draft.push(&line_end.repeat(blanks(row)), text.as_deref().unwrap_or(row.line.text), line_end);
                draft.tasks.extend(task.map(|_| (draft.lines, None)));
                disturbed = true;
            }
            let Some(row) = person.rows.get(index) else { break };
            if changes.removed.contains(&index) {
                disturbed = true;
                continue;
            }
            let blanks = if disturbed { agents_gap(sides, index) } else { None };
            let gap = &blanks.map_or(row.gap.to_owned(), |blanks| line_end.repeat(blanks));
            if let Part::Task(index) = row.part {
                let task = &person.tasks[index];
                draft.push(gap, &task.set_in(row.line.text, changes.states[index]), row.line.end);
                draft.tasks.push((draft.lines, (!sides.rights.edits()).then_some(task.depth)));
            } else {
                draft.push(gap, row.line.text, row.line.end);
            }
            disturbed = false;
        }
        draft.text.push_str(person.tail);
        draft
    }

    fn push(&mut self, gap: &str, text: &str, end: &str) {
        if self.unfinished {
            self.text.push_str(self.line_end);
        }
        self.text.extend([gap, text, end]);
        self.lines += gap.matches('\n').count() + 1;
        self.unfinished = !end.ends_with('\n');
    }

    /// Why this text must not replace the person's. A line can change the meaning of those after it.
    pub fn flaw(&self, path: &Path, sides: &Sides) -> Option<String> {
        if self.text.len() > MAX_FILE_BYTES {
            return Some("the file would be larger than 4 MB".to_owned());
        }
        let read = tasks::parse(path, &self.text);
        let is_known = |message: &str| sides.person.errors.iter().any(|known| known.message == message);
        if let Some(error) = read.problems.iter().find(|error| error.is_error() && !is_known(&error.message))
        {
            return Some(format!("line {}: {}", error.line, error.message));
        }
        let as_meant = |(task, (line, depth)): (&tasks::Task, &(usize, Option<usize>))| {
            task.line == *line && depth.is_none_or(|depth| depth == task.depth)
        };
        let intact = read.tasks.len() == self.tasks.len() && read.tasks.iter().zip(&self.tasks).all(as_meant);
        (!intact).then(|| "they would hide or displace other tasks".to_owned())
    }
}

fn blanks(row: &Row) -> usize {
    row.gap.matches('\n').count()
}

/// The blank lines that an editing agent has before one of the person's rows, unless the person set them.
fn agents_gap(sides: &Sides, row: usize) -> Option<usize> {
    if !sides.rights.edits() {
        return None;
    }
    let origin = sides.person_rows.back[row]?;
    let ours = blanks(&sides.agent.rows[sides.agent_rows.forward[origin]?]);
    let theirs = blanks(&sides.person.rows[row]);
    (theirs == blanks(&sides.base.rows[origin]) && ours != theirs).then_some(ours)
}

/// The added rows, by the person's row that they go before: after whatever they follow in the agent's file.
fn places(sides: &Sides, changes: &Changes) -> HashMap<usize, Vec<(usize, Option<State>)>> {
    let mut places: HashMap<_, Vec<_>> = HashMap::new();
    let mut added = changes.added.iter().copied().peekable();
    let mut place = 0;
    for (index, row) in sides.agent.rows.iter().enumerate() {
        let Some(addition) = added.next_if(|(row, _)| *row == index) else {
            let kept = sides.counterpart(index).or_else(|| sides.kept_wording(index));
            place = kept.map_or(place, |row| place.max(row + 1));
            continue;
        };
        // A new task or heading must not come between a task and what belongs to it.
        if matches!(row.part, Part::Task(_)) || row.heading().is_some() {
            let opening = Opening::of(row.line.text);
            let belongs_above = |(index, next): &(usize, &Row)| {
                let movable = !sides.rights.edits() || sides.person_rows.back[*index].is_none();
                let nested = match next.part {
                    Part::Detail(_) => true,
                    Part::Task(_) => {
                        row.line.heading.is_none() && Opening::of(next.line.text).is_under(&opening)
                    }
                    Part::Prose => false,
                };
                let closes_group = row.heading().is_some() && sides.person_rows.back[*index].is_none();
                movable && (nested || closes_group)
            };
            place += (place..).zip(&sides.person.rows[place..]).take_while(belongs_above).count();
        }
        places.entry(place).or_default().push(addition);
    }
    places
}
