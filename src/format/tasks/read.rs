//! One pass over a file's lines, collecting its tasks.

use std::path::Path;

use super::checkbox::Checkbox;
use super::ids::Numbering;
use super::{Detail, MAX_DEPTH, MAX_TASKS, Task, TaskList, phase_number};
use crate::format::digest::Digest;
use crate::format::markdown::{Document, Kind, Line, Opening};
use crate::format::problem::Problem;
use crate::format::text;

const MAX_PROBLEMS: usize = 100;

pub fn read(path: &Path, document: &Document) -> TaskList {
    let phase = path.file_name().and_then(|name| phase_number(name.to_str()?)).unwrap_or(1);
    let headings = document.lines.iter().filter(|line| line.heading.is_some());
    let mut reader = Reader {
        path,
        document,
        numbering: Numbering::new(phase, headings.map(|line| Opening::of(line.text).content)),
        section: Digest::default(),
        parents: Vec::new(),
        list: TaskList::default(),
    };
    reader.report_unclosed();
    let mut follows_text = false;
    for line in &document.lines {
        let blank = line.text.chars().all(|c| c.is_whitespace() || c == '>');
        if !blank && let Err(refusal) = reader.read_line(line, follows_text) {
            return TaskList { tasks: Vec::new(), problems: vec![quote(refusal, line)] };
        }
        follows_text = !blank && line.kind == Kind::Prose;
    }
    reader.list.problems.sort_by_key(|problem| problem.line);
    reader.list
}

/// A task that later lines may still belong to.
struct Parent<'a> {
    index: usize,
    opening: Opening<'a>,
    heading: Option<usize>,
}

struct Reader<'a> {
    path: &'a Path,
    document: &'a Document<'a>,
    numbering: Numbering<'a>,
    section: Digest,
    parents: Vec<Parent<'a>>,
    list: TaskList,
}

impl<'a> Reader<'a> {
    fn read_line(&mut self, line: &Line<'a>, follows_text: bool) -> Result<(), Problem> {
        if line.text.split('\r').skip(1).any(|rest| task_box(&Opening::of(rest)).is_some()) {
            let message = "lines end in a bare carriage return, which hides tasks";
            return Err(Problem::error(self.path, line.number, message, "save it with LF or CRLF line ends"));
        }
        let opening = Opening::of(line.text);
        let is_prose = line.kind == Kind::Prose;
        let hashes = Some(opening.hashes).filter(|hashes| *hashes > 0);
        let heading = if is_prose && !opening.is_item { line.heading.or(hashes) } else { None };
        let is_rule = opening.content.chars().all(|c| matches!(c, '-' | '=' | '*' | '_' | ' '));
        let wraps = follows_text && is_prose && !opening.is_item && heading.is_none() && !is_rule;
        let holds_line = |parent: &Parent| match parent.heading {
            Some(above) => heading.is_none_or(|level| level > above),
            None => opening.is_under(&parent.opening) || (wraps && opening.quotes <= parent.opening.quotes),
        };
        while self.parents.pop_if(|parent| !holds_line(parent)).is_some() {}

        let offset = line.text.len() - opening.content.len();
        let checkbox = Checkbox::opening(opening.content);
        let checkbox = if !self.document.links.contains(&(line.start + offset)) { checkbox } else { None };
        let opens_task = opening.is_item || heading.is_some();
        match (line.kind, checkbox) {
            (Kind::Comment, _) => return Ok(()),
            (Kind::Prose, Some(checkbox)) if opens_task => {
                return self.add_task(line, opening, heading, &checkbox);
            }
            (Kind::Prose, Some(checkbox)) if !checkbox.disputed => {
                self.warn(line, "a box outside a list is not a task", "put `- ` before it");
            }
            (Kind::Prose, _) if has_box_in_cell(opening.content) => {
                self.warn(line, "a box in a table is not a task", "write it as a list item: `- [ ] ...`");
            }
            (Kind::Prose, None) if has_coloured_box(line.text) => {
                let hint = "delete the codes (`ESC[...m`), or paste the line as plain text";
                self.warn(line, "terminal colour codes keep this box from being a task", hint);
            }
            (Kind::Prose, None) if has_typeset_box(line.text) => {
                self.warn(line, "this only looks like a task", "write it with plain characters: `- [ ] ...`");
            }
            (Kind::Indented, Some(_)) if opens_task => {
                self.warn(line, "this box is indented so far that it is code, not a task", "indent it less");
            }
            _ => {}
        }
        if let Some(task) = self.parents.last().and_then(|parent| self.list.tasks.get_mut(parent.index)) {
            let text = if is_prose { opening.content } else { line.text };
            task.details.push(Detail { line: line.number, text: text.trim().to_owned() });
        } else if let Some(level) = heading {
            self.numbering.enter(level, opening.content);
            self.section = Digest::of(text::squeeze(opening.content));
        }
        Ok(())
    }

    fn add_task(
        &mut self,
        line: &Line,
        opening: Opening<'a>,
        heading: Option<usize>,
        checkbox: &Checkbox,
    ) -> Result<(), Problem> {
        let (index, depth) = (self.list.tasks.len(), self.parents.len());
        if index == MAX_TASKS {
            let message = format!("the file has more than {MAX_TASKS} tasks");
            return Err(Problem::error(self.path, line.number, message, "split the work into several loops"));
        }
        if depth == MAX_DEPTH {
            let message = format!("tasks are nested more than {MAX_DEPTH} deep");
            return Err(Problem::error(self.path, line.number, message, "flatten the list"));
        }
        if checkbox.disputed {
            let message = "tools disagree on this mark, so the task counts as open";
            self.warn(line, message, "write `[ ]` or `[x]`, or delete the task");
        }
        let parent = self.parents.last().and_then(|parent| self.list.tasks.get(parent.index));
        let id = self.numbering.next(parent.map(|task| task.id.as_str()), opening.number, checkbox.text);
        let offset = line.text.len() - opening.content.len();
        self.list.tasks.push(Task {
            id,
            line: line.number,
            state: checkbox.state,
            optional: checkbox.optional,
            text: checkbox.text.to_owned(),
            depth,
            details: Vec::new(),
            section: self.section.clone(),
            line_start: line.start,
            box_offset: offset,
        });
        self.parents.push(Parent { index, opening, heading });
        Ok(())
    }

    fn report_unclosed(&mut self) {
        for unclosed in self.document.unclosed.iter() {
            let Some([first, hidden @ ..]) = self.document.lines.get(unclosed.lines.clone()) else {
                continue;
            };
            if hidden.iter().any(|line| task_box(&Opening::of(line.text)).is_some()) {
                let message = format!("this {} is never closed, and hides the tasks after it", unclosed.what);
                let problem = Problem::error(self.path, first.number, message, "close it, or delete it");
                self.report(first, problem);
            }
        }
    }

    fn warn(&mut self, line: &Line, message: &str, hint: &str) {
        self.report(line, Problem::warning(self.path, line.number, message, hint));
    }

    fn report(&mut self, line: &Line, problem: Problem) {
        if self.list.problems.len() < MAX_PROBLEMS {
            self.list.problems.push(quote(problem, line));
        }
    }
}

fn task_box<'a>(opening: &Opening<'a>) -> Option<Checkbox<'a>> {
    if opening.is_item || opening.hashes > 0 { Checkbox::opening(opening.content) } else { None }
}

fn has_coloured_box(line: &str) -> bool {
    line.contains('\x1b') && task_box(&Opening::of(&text::uncoloured(line))).is_some()
}

/// As a word processor or a web page leaves one: `• [ ]`, `☐`, or brackets of full width.
fn has_typeset_box(line: &str) -> bool {
    let content = Opening::of(line)
        .content
        .replace('［', "[")
        .replace('］', "]")
        .replace(['☐', '□'], "[ ]")
        .replace(['☑', '☒'], "[x]");
    let undecorated =
        content.trim_start_matches(|c: char| !c.is_alphanumeric() && (!c.is_ascii() || c == ' '));
    !line.is_ascii()
        && Checkbox::opening(Opening::of(undecorated).content)
            .is_some_and(|it| !it.disputed && !it.mark.is_empty())
}

fn has_box_in_cell(content: &str) -> bool {
    let is_box =
        |cell| Checkbox::opening(Opening::of(cell).content).is_some_and(|found| !found.mark.is_empty());
    content.contains('|') && content.split('|').any(is_box)
}

fn quote(problem: Problem, line: &Line) -> Problem {
    Problem { text: Some(text::shorten(line.text.trim(), 160)), ..problem }
}
