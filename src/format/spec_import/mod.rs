//! Makes a loop's spec, plan and tasks of the files that another tool wrote.

mod labels;
#[cfg(test)]
mod tests;
pub mod ticks;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::labels::Labels;
use super::markdown::Document;
use super::plan::{PLAN, PlanFiles};
use super::spec::{self, criteria, scenarios};
use super::{settings, tasks, text};

pub const PHASE: &str = "tasks/PHASE_1.MD";

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Kind {
    #[strum(to_string = "spec-kit")]
    SpecKit,
    OpenSpec,
    Kiro,
    #[strum(to_string = "Markdown")]
    Single,
}

impl Kind {
    pub const FOLDERS: [Self; 3] = [Self::OpenSpec, Self::Kiro, Self::SpecKit];

    /// The files that say what is wanted. One of them shows the kind of a folder.
    pub fn requirements(self) -> &'static [&'static str] {
        match self {
            Self::SpecKit => &["spec.md"],
            Self::OpenSpec => &["proposal.md"],
            Self::Kiro => &["requirements.md", "bugfix.md"],
            Self::Single => &[],
        }
    }

    pub fn design(self) -> &'static str {
        if self == Self::SpecKit { "plan.md" } else { "design.md" }
    }
}

/// One of the author's files.
#[derive(Debug, Clone)]
pub struct File {
    pub path: PathBuf,
    /// With LF line ends, and no byte-order mark or colour codes.
    pub text: String,
}

impl File {
    pub fn new(path: PathBuf, saved: &str) -> Self {
        let text = saved.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Self { path, text: if text.contains('\x1b') { text::uncoloured(&text) } else { text } }
    }
}

/// An OpenSpec change to one capability.
#[derive(Debug, Clone)]
pub struct Delta {
    pub capability: String,
    pub change: File,
    /// The capability's spec before the change.
    pub current: Option<File>,
}

#[derive(Debug, Clone)]
pub struct Source {
    pub kind: Kind,
    /// From the top of the repository, if it is inside.
    pub path: PathBuf,
    pub requirements: Vec<File>,
    pub deltas: Vec<Delta>,
    pub design: Option<File>,
    /// For a single file, that file.
    pub tasks: Option<File>,
    /// The folder's other files.
    pub others: Vec<PathBuf>,
}

/// What an import wrote, against which the next one is merged.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Imported {
    pub source: PathBuf,
    /// The front matter that the command chose.
    pub settings: BTreeMap<String, serde_json::Value>,
    pub spec: String,
    pub plan: PlanFiles,
    pub labels: Labels,
    /// How many rewinds and restarts the loop had had.
    #[serde(default)]
    pub resets: u32,
}

impl Source {
    /// Criteria keep the numbers that `labels` has for them.
    pub fn convert(&self, settings: BTreeMap<String, serde_json::Value>, mut labels: Labels) -> Imported {
        let specs: Vec<_> =
            self.requirements.iter().map(|file| spec::parse(&file.path, &file.text)).collect();
        let mut bodies: Vec<_> = specs.iter().map(|spec| text::trim(&spec.body).to_owned()).collect();
        let mut plan = PlanFiles::new();
        plan.extend(self.design.iter().map(|file| (PLAN.to_owned(), file.text.clone())));
        let listed = self.tasks.iter().filter(|file| !tasks::parse(&file.path, &file.text).tasks.is_empty());
        for file in listed {
            let mut phase = file.text.clone();
            if let (Kind::Single, [body]) = (self.kind, &mut bodies[..]) {
                (*body, phase) = without_tasks(body);
            }
            plan.insert(PHASE.to_owned(), phase);
        }

        let has_title = |body: &String| Document::new(body).lines.iter().any(|line| line.heading == Some(1));
        let mut parts =
            Vec::from_iter((!bodies.iter().take(1).any(has_title)).then(|| format!("# {}", self.name())));
        // A proposal only says why. Its scenarios are in the deltas.
        if !self.deltas.is_empty() {
            parts.append(&mut bodies);
        }
        for Delta { capability, change, .. } in &self.deltas {
            bodies.push(format!(
                "# Changes to {}\n\n{}",
                text::code_span(capability),
                text::trim(&change.text)
            ));
        }
        let current = self.deltas.iter().filter_map(|delta| delta.current.as_ref());
        let held: Vec<_> = current.flat_map(|file| scenarios::find(&Document::new(&file.text))).collect();
        parts.push(labels.apply(&bodies.join("\n\n"), &held));
        parts.push(self.attribution(settings.contains_key("tasks_file")));

        let own = specs
            .first()
            .and_then(|spec| spec.settings())
            .map(|(yaml, _)| own_settings(yaml))
            .unwrap_or_default();
        let is_set = |key: &str| own.lines().any(|line| line.split(':').next() == Some(key));
        let chosen = settings.iter().filter(|(key, _)| *key == "draft" || !is_set(key));
        let chosen: String = chosen.map(|(key, value)| format!("{key}: {}\n", as_yaml(value))).collect();
        parts.retain(|part| !part.is_empty());
        let spec = format!("---\n{chosen}{own}---\n{}\n", parts.join("\n\n"));
        Imported { source: self.path.clone(), settings, spec, plan, labels, resets: 0 }
    }

    pub fn name(&self) -> String {
        let name = if self.kind == Kind::Single { self.path.file_stem() } else { self.path.file_name() };
        text::one_line(&name.unwrap_or_default().to_string_lossy())
    }

    fn attribution(&self, is_ticked: bool) -> String {
        // The spec may reach a pull request, so it holds no path of the machine.
        let shown = if self.path.is_absolute() { self.name().into() } else { self.path.clone() };
        let mut words = format!("## Source\n\nImported from {}.", text::code_span(&shown.to_string_lossy()));
        if !self.others.is_empty() && self.path.is_relative() {
            words += " The other files there give background.";
        }
        if is_ticked {
            words += " Do not edit that source: Superloop ticks its boxes from the loop's own tasks.";
        }
        words
    }
}

/// Whether two texts in the same place are versions of one statement, and not two different ones.
fn is_reworded(one: &str, other: &str) -> bool {
    strsim::sorensen_dice(&one.to_lowercase(), &other.to_lowercase()) >= 0.5
}

fn as_yaml(value: &serde_json::Value) -> String {
    let is_plain = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
            && !["true", "false", "null"].contains(&word.to_lowercase().as_str())
    };
    value.as_str().filter(is_plain).map_or_else(|| value.to_string(), str::to_owned)
}

/// The part of a file's front matter that is meant for Superloop. Whether it is a draft is the command's choice.
fn own_settings(yaml: &str) -> String {
    let mut is_own = false;
    let kept = yaml.lines().filter(|line| {
        if line.starts_with(|c: char| c.is_alphabetic()) {
            let key = line.split(':').next().unwrap_or_default().trim_end();
            // A misspelt key is kept too, so that it is reported.
            is_own = settings::resembles_key(key) && key != "draft";
        }
        is_own
    });
    kept.flat_map(|line| [line, "\n"]).collect()
}

/// Splits a plan with boxes into what is wanted and the tasks, so that no prompt carries a task twice.
fn without_tasks(body: &str) -> (String, String) {
    let document = Document::new(body);
    let boxes: Vec<_> = tasks::read(Path::new(""), &document).tasks.iter().map(|task| task.line).collect();
    let mut needed: Vec<_> =
        criteria::definitions(&document).iter().map(|criterion| criterion.line).collect();
    needed.extend(scenarios::find(&document).iter().map(|scenario| scenario.index + 1));
    let (mut wanted, mut phase) = (String::new(), String::new());
    for section in document.lines.chunk_by(|_, next| next.heading.is_none()) {
        let first_box = section.iter().position(|line| boxes.binary_search(&line.number).is_ok());
        let is_needed = section.iter().any(|line| needed.contains(&line.number));
        let kept = first_box.filter(|_| !is_needed).unwrap_or(section.len());
        wanted.extend(section[..kept].iter().flat_map(|line| [line.text, "\n"]));
        if first_box.is_some() {
            phase.extend(section.iter().flat_map(|line| [line.text, "\n"]));
        }
    }
    (text::trim(&wanted).to_owned(), format!("{}\n", phase.trim_end()))
}
