//! The steps that a plan holds: its top-level tasks, with what is written under each.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::tier::{GRADES, LEVELS, Level, Rating, SIZES};
use crate::format::digest::Digest;
use crate::format::plan::Plan;
use crate::format::problem::Problem;
use crate::format::tasks::{State, Task};
use crate::format::text::{self, some_of};

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r"(?i)(?:^|[,;|]\s*)[*_`]*(depends(?:[ _]on)?|complexity|scope|risk|agent)[*_`]*\s*:")
});
static ASIDE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\([^)]*\)"));

const FILLERS: [&str; 7] = ["", "none", "nothing", "n/a", "step", "steps", "and"];

pub struct Outline<'a> {
    /// In the order of the files.
    pub steps: Vec<Step<'a>>,
    pub problems: Vec<Problem>,
}

pub struct Step<'a> {
    pub task: &'a Task,
    pub file: &'a str,
    /// The step's written number, or its position if the written numbers are missing or not unique.
    pub number: u32,
    pub key: String,
    /// How many earlier steps have the same text.
    pub twin: usize,
    /// The lines under the step, including nested tasks but not labels.
    pub description: Vec<String>,
    pub rating: Rating,
    pub agent: Option<String>,
    /// Indexes into the outline, each with the line that names it.
    pub depends: Vec<(usize, usize)>,
    /// The names after `depends:`, until they are resolved.
    named: Vec<(String, usize)>,
}

/// A problem in the outline: its line, message and hint.
type Fault = (usize, String, String);

impl<'a> Outline<'a> {
    /// `folder` is the loop's folder, as it should appear in the paths of problems.
    pub fn of(plan: &'a Plan, folder: &Path) -> Self {
        let (mut steps, mut faults) = (Vec::new(), Vec::new());
        for phase in &plan.phases {
            for family in phase.tasks.chunk_by(|_, next| next.depth > 0) {
                let Some((task, nested)) = family.split_first() else { continue };
                let (step, own) = Step::read(task, nested, &phase.name);
                faults.extend(own.into_iter().map(|fault| (steps.len(), fault)));
                steps.push(step);
            }
        }
        number(&mut steps);
        faults.extend(link(&mut steps));
        // Ignore faults in steps that are not open, since those steps will not run.
        faults.retain(|(index, _)| steps[*index].is_open());
        faults.extend(cycle(&steps));
        let problem = |(index, (line, message, hint)): (usize, Fault)| {
            let file = steps[index].file;
            Problem::error(folder.join(file), line, message, hint)
                .quoting(plan.files.get(file).map_or("", |it| it))
        };
        let problems = faults.into_iter().map(problem).collect();
        Self { steps, problems }
    }

    pub fn open(&self) -> impl Iterator<Item = &Step<'a>> {
        self.steps.iter().filter(|step| step.is_open())
    }

    pub fn dependencies(&self, step: &Step<'_>) -> impl Iterator<Item = &Step<'a>> {
        step.depends.iter().map(|(index, _)| &self.steps[*index])
    }

    pub fn is_ready(&self, step: &Step<'_>) -> bool {
        !self.dependencies(step).any(Step::is_open)
    }

    /// Whether no step other than `step` is open.
    pub fn is_last(&self, step: &Step<'_>) -> bool {
        self.open().all(|open| open.number == step.number)
    }
}

impl<'a> Step<'a> {
    fn read(task: &'a Task, nested: &[Task], file: &'a str) -> (Self, Vec<Fault>) {
        let mut step = Self {
            task,
            file,
            number: 0,
            key: task.key(),
            twin: 0,
            description: Vec::new(),
            rating: Rating::default(),
            agent: None,
            depends: Vec::new(),
            named: Vec::new(),
        };
        let (mut lines, mut faults) = (Vec::new(), Vec::new());
        for detail in &task.details {
            let labels: Vec<_> =
                LABEL.captures_iter(&detail.text).filter_map(|it| it.get(0).zip(it.get(1))).collect();
            let is_labelled = labels.first().is_some_and(|(whole, _)| whole.start() == 0);
            let mut is_prose = !is_labelled;
            let labels = if is_labelled { &labels[..] } else { &[] };
            for (index, (whole, label)) in labels.iter().enumerate() {
                let end = labels.get(index + 1).map_or(detail.text.len(), |(next, _)| next.start());
                match step.label(&label.as_str().to_lowercase(), &detail.text[whole.end()..end], detail.line)
                {
                    Ok(taken) => is_prose |= !taken,
                    Err(fault) => faults.push(fault),
                }
            }
            lines.extend(is_prose.then(|| (detail.line, detail.text.clone())));
        }
        for inner in nested {
            lines.push((inner.line, inner.text.clone()));
            lines.extend(inner.details.iter().map(|detail| (detail.line, detail.text.clone())));
        }
        lines.sort();
        step.description = lines.into_iter().map(|(_, text)| text).collect();
        (step, faults)
    }

    /// Applies `label: value`. Returns false for prose that only starts like a label: "Risk: it may be slow".
    fn label(&mut self, label: &str, value: &str, line: usize) -> Result<bool, Fault> {
        let value = ASIDE.replace_all(value, " ");
        let words =
            value.split([' ', '\t', ',', ';']).map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        let words: Vec<_> = words.filter(|word| !FILLERS.contains(&word.to_lowercase().as_str())).collect();
        let Some(first) = words.first().map(|word| text::shorten(word, 100)) else { return Ok(true) };
        let (slot, names) = match label {
            "complexity" => (&mut self.rating.complexity, GRADES),
            "scope" => (&mut self.rating.scope, SIZES),
            "risk" => (&mut self.rating.risk, GRADES),
            "agent" => {
                // A specialist's name often has a namespace prefix, as in `sdd:researcher`. Drop the prefix.
                let name = first.rsplit(':').next().unwrap_or_default();
                if !name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_')) {
                    let hint = "name a file of .superloop/roles/, without `.md`";
                    return Err((line, format!("`{first}` cannot be a specialist's name"), hint.into()));
                }
                self.agent = Some(name.to_owned());
                return Ok(true);
            }
            _ => {
                self.named.extend(words.iter().map(|word| (text::shorten(word, 100), line)));
                return Ok(true);
            }
        };
        match level(&first, names) {
            Some(level) => *slot = Some(level),
            None if words.len() > 1 => {}
            None => {
                return Err((
                    line,
                    format!("`{first}` is not a {label}"),
                    format!("write {}", names.join(", ")),
                ));
            }
        }
        Ok(words.len() == 1)
    }

    pub fn is_open(&self) -> bool {
        self.task.is_open()
    }

    pub fn is_ticked(&self) -> bool {
        self.task.state == State::Done
    }

    /// A digest of the step's text, description, tier and agent. Position, ticks and dependencies are left out.
    pub fn requirements(&self) -> Digest {
        let words: Vec<_> = self.description.iter().flat_map(|line| line.split_whitespace()).collect();
        Digest::of_value(&(&self.key, words, self.rating.tier().0, &self.agent))
    }
}

fn level(word: &str, names: [&str; 3]) -> Option<Level> {
    LEVELS.into_iter().zip(names).find(|(_, name)| name.eq_ignore_ascii_case(word)).map(|(level, _)| level)
}

fn number(steps: &mut [Step<'_>]) {
    let written = |step: &Step<'_>| step.task.id.rsplit('.').next()?.parse::<u32>().ok();
    let distinct = steps.iter().filter_map(written).collect::<HashSet<_>>().len() == steps.len();
    for (position, step) in (1..).zip(steps) {
        step.number = if distinct { written(step).unwrap_or(position) } else { position };
    }
}

/// Resolves dependency names. Steps with the same text run in order, because a tick goes to the first open one.
fn link(steps: &mut [Step<'_>]) -> Vec<(usize, Fault)> {
    let mut known = HashMap::new();
    for (index, step) in steps.iter().enumerate() {
        known.extend([(step.number.to_string(), index), (step.task.id.to_uppercase(), index)]);
    }
    let (mut faults, mut twins) = (Vec::new(), HashMap::new());
    let numbers = some_of(steps.iter().map(|step| step.number), 12);
    for (index, step) in steps.iter_mut().enumerate() {
        if let Some((before, twin)) = twins.get(&step.key).copied() {
            step.twin = twin + 1;
            step.depends.push((before, step.task.line));
        }
        twins.insert(step.key.clone(), (index, step.twin));
        for (name, line) in std::mem::take(&mut step.named) {
            match known.get(&name.to_uppercase()) {
                Some(found) => step.depends.push((*found, line)),
                None => {
                    let message = format!("step {} depends on `{name}`, which is no step", step.number);
                    let hint = format!("give a step's number ({numbers}), or an id such as {}", step.task.id);
                    faults.push((index, (line, message, hint)));
                }
            }
        }
    }
    faults
}

/// Finds the first dependency cycle among the open steps.
fn cycle(steps: &[Step<'_>]) -> Option<(usize, Fault)> {
    let mut cleared: Vec<_> = steps.iter().map(|step| !step.is_open()).collect();
    let mut on_path = vec![false; steps.len()];
    for start in 0..steps.len() {
        let mut path = vec![start];
        while let Some(&index) = path.last() {
            on_path[index] = true;
            let waits_for =
                steps[index].depends.iter().find(|(other, _)| !cleared[index] && !cleared[*other]);
            match waits_for {
                Some(&(other, line)) if on_path[other] => {
                    let ring = [index].into_iter().chain(path.iter().copied().skip_while(|it| *it != other));
                    let ring: Vec<_> = ring.take(20).map(|it| steps[it].number.to_string()).collect();
                    let message = format!("the steps' dependencies form a cycle: {}", ring.join(" needs "));
                    return Some((index, (line, message, "remove one of these dependencies".into())));
                }
                Some(&(other, _)) => path.push(other),
                None => {
                    (cleared[index], on_path[index]) = (true, false);
                    path.pop();
                }
            }
        }
    }
    None
}
