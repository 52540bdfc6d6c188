//! A draft, and the spec that it would become.

use std::path::Path;

use super::DRAFT;
use crate::engine::{Condition, DecisionContext};
use crate::format::config::Config;
use crate::format::lint::{self, Surroundings};
use crate::format::problem::Problem;
use crate::format::settings::{self, Workflow};
use crate::format::text::count;
use crate::format::{spec, text};

const LONGEST_MADE_ID: usize = 24;

#[derive(Debug, Clone)]
pub struct Draft {
    /// The id that the draft proposes, with a numeric suffix if that id is taken.
    pub id: String,
    /// The spec's text, as it would be saved.
    pub text: String,
    /// The problems found in the draft. Any error prevents saving it.
    pub findings: Vec<Problem>,
}

impl Draft {
    pub fn read(bytes: &[u8], ctx: &DecisionContext<'_>) -> Self {
        let path = ctx.snapshot.folder.join(DRAFT);
        let source = match text::decode(&path, bytes) {
            Ok(source) => source,
            Err(problem) => return Self { id: String::new(), text: String::new(), findings: vec![problem] },
        };
        let spec = spec::parse(&path, source);
        let written = spec.front_matter.as_ref().map_or("", |front_matter| &front_matter.yaml);
        let is_ours = |line: &str| line.starts_with("id:") || line.starts_with("draft:");
        // Replace the `id:` and `draft:` lines with comments, so that problems keep their line numbers.
        let ours_as = |stand_in: &str| -> String {
            written
                .lines()
                .map(|line| if is_ours(line) { stand_in.into() } else { format!("{line}\n") })
                .collect()
        };
        let (yaml, kept) = (ours_as("#\n"), ours_as(""));

        let title = spec.title.as_deref().unwrap_or(ctx.title());
        let wanted = proposed_id(source).unwrap_or_else(|| short_id(title.trim_start_matches("Feature:")));
        let is_free = |id: &String| *id != ctx.snapshot.id && !ctx.outside.peers.contains_key(id);
        let id = numbered(&wanted).find(is_free).unwrap_or_default();

        let first_line = spec.front_matter.as_ref().map_or(1, |front_matter| front_matter.first_line);
        let mut findings =
            [spec.problems_when_new(), unusable_settings(&path, (&yaml, first_line), ctx)].concat();
        if text::trim(&spec.body).is_empty() {
            findings.push(Problem::error(&path, 1, "the draft is empty", "say what is to be done"));
        }
        let has_test_command =
            !ctx.requirements.settings.tests.commands.is_empty() || kept.contains("commands");
        let around = Surroundings {
            exists: &|path| !ctx.snapshot.absent_paths.contains(path),
            has_test_command,
            horizons: None,
        };
        findings.extend(lint::lint(&path, source, &around).into_iter().map(|finding| finding.problem));
        Self { id, text: format!("---\ndraft: true\n{kept}---\n{}", spec.body), findings }
    }

    pub fn faults(&self) -> impl Iterator<Item = &Problem> {
        self.findings.iter().filter(|finding| finding.is_error())
    }

    pub fn condition(&self) -> Condition {
        if let Some(fault) = self.faults().next() {
            return Condition::new("draft", false, format!("line {}: {}", fault.line, fault.message));
        }
        let first =
            self.findings.first().map(|it| format!("; the first, at line {}: {}", it.line, it.message));
        Condition::new("draft", true, count(self.findings.len(), "lint finding") + &first.unwrap_or_default())
    }
}

/// Finds a line such as `id: add-login` near the top, ignoring any Markdown around it.
fn proposed_id(source: &str) -> Option<String> {
    source.lines().take(30).find_map(|line| {
        let (key, value) = line.split_once(':')?;
        let key = key.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        let value = value.split('#').next()?.trim_matches(|c: char| !c.is_alphanumeric());
        let is_id = ["id", "proposed id", "loop id"].contains(&key.as_str()) && !value.is_empty();
        if is_id { spec::loop_id(&format!("{value}.md")) } else { None }
    })
}

/// The first words of a title, as a loop's id.
pub fn short_id(title: &str) -> String {
    let mut id = String::new();
    for word in title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if !id.is_empty() && id.len() + word.len() >= LONGEST_MADE_ID {
            break;
        }
        id += &format!("{}{:.LONGEST_MADE_ID$}", if id.is_empty() { "" } else { "-" }, word.to_lowercase());
    }
    spec::loop_id(&format!("{id}.md")).filter(|_| !id.is_empty()).unwrap_or_else(|| "spec".into())
}

/// `stem`, then `stem-2`, `stem-3` and so on.
pub fn numbered(stem: &str) -> impl Iterator<Item = String> {
    [stem.to_owned()].into_iter().chain((2..).map(move |n| format!("{stem}-{n}")))
}

/// The draft with another id proposed.
pub fn renamed(source: &str, id: &str) -> String {
    let spec = spec::parse(Path::new(DRAFT), source);
    let settings = spec.front_matter.iter().flat_map(|it| it.yaml.lines());
    let kept: String = settings.filter(|it| !it.starts_with("id:")).map(|it| format!("{it}\n")).collect();
    format!("---\nid: {id}\n{kept}---\n{}", spec.body)
}

fn unusable_settings(path: &Path, front_matter: (&str, usize), ctx: &DecisionContext<'_>) -> Vec<Problem> {
    let (runners, installed) = (&ctx.requirements.settings.runners, &ctx.outside.installed);
    let config = serde_json::json!({ "runners": runners }).to_string();
    let config = Config::parse(path, config.as_bytes()).map(|(config, _)| config).unwrap_or_default();
    let (settings, mut problems) = match settings::resolve(&config, "draft", path, Some(front_matter)) {
        Ok(resolved) => resolved,
        Err(problems) => return problems,
    };
    let mut refuse =
        |message: &str, hint: &str| problems.push(Problem::error(path, front_matter.1, message, hint));
    let available: Vec<_> = runners.keys().chain(installed.iter()).cloned().collect();
    let mut cast = settings.players(settings.workflow, installed).into_iter().map(|(_, cast)| cast.runner);
    if let Some(runner) = cast.find(|runner| !available.contains(runner)) {
        refuse(
            &format!("runner `{runner}` is not installed"),
            &format!("use one of {}", available.join(", ")),
        );
    }
    if settings.workflow == Workflow::Construct {
        refuse("the spec would be another idea", "remove `workflow: construct`");
    }
    problems
}
