//! Decides which of the agent's changes to accept: those its role may make and that conflict with no person's edit.

use std::collections::HashSet;
use std::ops::Range;

use super::Rights;
use super::version::{Alignment, Part, Row, Version};
use crate::format::tasks::compare::Pairs;
use crate::format::tasks::{State, Task};
use crate::format::text;

/// The three versions of the file, and how their tasks and rows correspond.
pub struct Sides<'a> {
    pub base: Version<'a>,
    pub person: Version<'a>,
    pub agent: Version<'a>,
    pub rights: Rights,
    /// From the base to each side, by task and by row.
    person_tasks: Pairs,
    agent_tasks: Pairs,
    agent_rewordings: Pairs,
    pub person_rows: Alignment,
    pub agent_rows: Alignment,
    /// From the person's rows to the agent's.
    across: Alignment,
}

/// What is to be done to the person's file.
pub struct Changes {
    /// The state of each of the person's tasks.
    pub states: Vec<State>,
    /// The person's rows to remove.
    pub removed: HashSet<usize>,
    /// The agent's rows to add, in order, each task with its state.
    pub added: Vec<(usize, Option<State>)>,
    pub dropped: Vec<String>,
}

impl<'a> Sides<'a> {
    pub fn new(base: Version<'a>, person: Version<'a>, agent: Version<'a>, rights: Rights) -> Self {
        let person_tasks = Pairs::by_text(&base.tasks, &person.tasks);
        let agent_tasks = Pairs::by_text(&base.tasks, &agent.tasks);
        let person_keys = person.keys(|task| person_tasks.back[task], false);
        let agent_keys = |shape| agent.keys(|task| agent_tasks.back[task], shape);
        Self {
            person_rows: Alignment::new(&base.keys(Some, false), &person_keys),
            agent_rows: Alignment::new(&base.keys(Some, rights.edits()), &agent_keys(rights.edits())),
            across: Alignment::new(&person_keys, &agent_keys(false)),
            agent_rewordings: agent_tasks.rewordings(&base.tasks, &agent.tasks),
            base,
            person,
            agent,
            rights,
            person_tasks,
            agent_tasks,
        }
    }

    pub fn changes(&self) -> Changes {
        let mut dropped = self.forbidden_task_edits();
        let states = self.states(&mut dropped);
        let frozen: Vec<_> = (0..self.base.tasks.len()).map(|task| self.is_frozen(task)).collect();
        let taken = self.taken_tasks(&frozen, &states, &mut dropped);
        let mut changes = Changes { states, removed: HashSet::new(), added: Vec::new(), dropped };
        let mut wrote_prose = false;
        for (old, new) in &self.agent_rows.hunks {
            let takes_prose = self.rights.edits() && !self.person_crossed(old, new);
            for row in old.clone() {
                let goes = match self.base.rows[row].part {
                    Part::Task(task) | Part::Detail(task) => !frozen[task],
                    Part::Prose => takes_prose,
                };
                wrote_prose |= self.base.rows[row].part == Part::Prose;
                if goes {
                    changes.removed.extend(self.person_rows.forward[row]);
                }
            }
            for row in new.clone() {
                let (comes, state) = match self.agent.rows[row].part {
                    Part::Task(task) => (taken[task].is_some(), taken[task]),
                    Part::Detail(task) => (taken[task].is_some(), None),
                    Part::Prose => {
                        let comes = takes_prose || self.heads_added_tasks(row, &taken);
                        wrote_prose |= !comes && self.person_added(row).is_none();
                        (comes, None)
                    }
                };
                changes.added.extend(comes.then_some((row, state)));
            }
        }
        if wrote_prose && !self.rights.edits() {
            changes.dropped.push("you may not change the text around the tasks".to_owned());
        }
        changes
    }

    /// The person's row that is the same as one of the agent's.
    pub fn counterpart(&self, agent_row: usize) -> Option<usize> {
        let shared = self.agent_rows.back[agent_row].and_then(|row| self.person_rows.forward[row]);
        shared.or(self.across.back[agent_row])
    }

    /// The row of a task that the person's file keeps in place of the agent's new wording.
    pub fn kept_wording(&self, agent_row: usize) -> Option<usize> {
        let task = self.agent.rows[agent_row].task()?;
        self.person_rows.forward[self.base.task_rows[self.agent_rewordings.back[task]?]]
    }

    /// The person's new row that says the same as one of the agent's.
    fn person_added(&self, agent_row: usize) -> Option<usize> {
        self.across.back[agent_row].filter(|row| self.person_rows.back[*row].is_none())
    }

    /// Whether the person changed the prose of a hunk too, or has already written what it adds.
    fn person_crossed(&self, old: &Range<usize>, new: &Range<usize>) -> bool {
        let edited = |row: usize| {
            let theirs = self.person_rows.forward[row].map(|row| self.person.rows[row].line.text);
            theirs != Some(self.base.rows[row].line.text)
        };
        let mut added = new.clone().filter(|row| self.agent.rows[*row].part == Part::Prose).peekable();
        old.clone().any(|row| self.base.rows[row].part == Part::Prose && edited(row))
            || (added.peek().is_some() && added.all(|row| self.person_added(row).is_some()))
    }

    /// Whether a task of the base, and its details, stay as the person has them, ticks aside.
    fn is_frozen(&self, task: usize) -> bool {
        let Some(theirs) = self.person_tasks.forward[task] else { return true };
        let ([opening, mark, rest], [their_opening, their_mark, their_rest]) =
            (self.base.split(task), self.person.split(theirs));
        let (was, is) = (&self.base.tasks[task], &self.person.tasks[theirs]);
        let only_ticked = was.state != is.state && self.agent_tasks.forward[task].is_some();
        let stays_put = |row: usize| self.person_rows.forward[row].is_some();
        let rows = self.base.task_rows[task]
            ..self.base.task_rows.get(task + 1).map_or(self.base.rows.len(), |row| *row);
        !self.rights.edits()
            || (opening, rest) != (their_opening, their_rest)
            || (mark != their_mark && !only_ticked)
            || !is.has_details_of(was)
            || !rows.filter(|row| self.base.rows[*row].part != Part::Prose).all(stays_put)
    }

    /// The person's states, with the agent's ticks on the boxes that the person left alone.
    fn states(&self, dropped: &mut Vec<String>) -> Vec<State> {
        let mut states: Vec<_> = self.person.tasks.iter().map(|task| task.state).collect();
        for (index, task) in self.base.tasks.iter().enumerate() {
            let state = self.agent_tasks.forward[index].map(|ours| self.agent.tasks[ours].state);
            let Some(state) = state.filter(|state| *state != task.state) else { continue };
            if !self.rights.ticks() {
                dropped.push(may_not(if state == State::Done { "tick" } else { "untick" }, task));
            } else if let Some(theirs) = self.person_tasks.forward[index]
                && self.person.split(theirs)[1] == self.base.split(index)[1]
            {
                states[theirs] = state;
            }
        }
        states
    }

    /// For each of the agent's tasks whose new rows are accepted, the state that it gets.
    fn taken_tasks(
        &self,
        frozen: &[bool],
        states: &[State],
        dropped: &mut Vec<String>,
    ) -> Vec<Option<State>> {
        let unpaired = |version: &Version, pairs: &Pairs| -> Vec<Task> {
            let tasks = version.tasks.iter().zip(&pairs.back);
            tasks.filter(|(_, origin)| origin.is_none()).map(|(task, _)| task.clone()).collect()
        };
        let both = Pairs::by_text(
            &unpaired(&self.person, &self.person_tasks),
            &unpaired(&self.agent, &self.agent_tasks),
        );
        let mut added_by_both = both.back.iter().map(Option::is_some);
        let mut originals = self.base.tasks.iter().zip(&self.agent_tasks.forward);
        let lost_open_task = originals.any(|(task, kept)| task.state == State::Open && kept.is_none());

        let decide = |(index, task): (usize, &Task)| {
            if let Some(origin) = self.agent_tasks.back[index] {
                let theirs = self.person_tasks.forward[origin].filter(|_| !frozen[origin]);
                return theirs.map(|theirs| states[theirs]);
            }
            let is_there = added_by_both.next() == Some(true);
            if is_there || self.agent_rewordings.back[index].is_some_and(|origin| frozen[origin]) {
                return None;
            }
            let (state, refusal) = match (self.rights, task.state) {
                (Rights::Ticks, _) => (None, "add"),
                // The new ticked task could be the deleted open task, reworded and moved.
                (Rights::TicksAndAdditions, State::Done) if lost_open_task => {
                    (None, "replace an open task with the ticked")
                }
                (Rights::EverythingButTicks, State::Done) => (Some(State::Open), "tick"),
                (_, state) => return Some(state),
            };
            dropped.push(may_not(refusal, task));
            state
        };
        self.agent.tasks.iter().enumerate().map(decide).collect()
    }

    /// Whether a row is a new heading with added tasks, and no others, under it.
    fn heads_added_tasks(&self, row: usize, taken: &[Option<State>]) -> bool {
        let Some(level) = self.agent.rows[row].heading() else { return false };
        let section = self.agent.rows[row + 1..].iter();
        let section = section.take_while(|row| row.heading().is_none_or(|inner| inner > level));
        let tasks: Vec<_> = section.filter_map(Row::task).collect();
        self.person_added(row).is_none()
            && tasks.iter().all(|task| self.agent_tasks.back[*task].is_none())
            && tasks.iter().any(|task| taken[*task].is_some())
    }

    fn forbidden_task_edits(&self) -> Vec<String> {
        if self.rights.edits() {
            return Vec::new();
        }
        let offence = |(index, task): (usize, &Task)| {
            let verb = match self.agent_tasks.forward[index].map(|ours| &self.agent.tasks[ours]) {
                None if self.agent_rewordings.forward[index].is_some() => "reword",
                None => "delete or hide",
                Some(ours) if ours.optional && !task.optional => "make optional",
                Some(ours) if !ours.optional && task.optional => "make required",
                Some(ours) if !ours.has_details_of(task) => "change the lines under",
                Some(_) => return None,
            };
            Some(may_not(verb, task))
        };
        let mut lines: Vec<_> = self.base.tasks.iter().enumerate().filter_map(offence).collect();
        lines.extend(self.agent_tasks.is_reordered().then(|| "you may not reorder tasks".to_owned()));
        lines
    }
}

fn may_not(verb: &str, task: &Task) -> String {
    format!("you may not {verb} {} \"{}\"", task.id, text::one_line(&text::shorten(&task.text, 80)))
}
