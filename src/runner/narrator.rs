//! An agent's log as steps that a person can follow.

use super::Cli;
use super::event::{self, Event};
use crate::format::launch::Dialect;
use crate::format::text::{count, one_line, shorten, trim, uncoloured};

const MAX_STEP: usize = 160;
/// A sentence that arrives in fragments is shown unfinished beyond this many bytes.
const MAX_HELD: usize = 2000;

pub struct Narrator {
    cli: Option<&'static Cli>,
    /// Fragments that have not reached the end of a line.
    held: String,
}

impl Narrator {
    /// A gate's log has no dialect.
    pub fn new(dialect: Option<Dialect>) -> Self {
        Self { cli: dialect.and_then(super::cli), held: String::new() }
    }

    /// The lines to show for one line of the log. They hold no line ends and no terminal control characters.
    pub fn line(&mut self, line: &str) -> Vec<String> {
        match self.cli.map(|cli| event::parse(cli, trim(line))) {
            Some(Some(events)) => events.into_iter().flat_map(|event| self.tell(event)).collect(),
            Some(None) => vec![verbatim(&without_json(line))],
            None => vec![verbatim(line)],
        }
    }

    fn tell(&mut self, event: Event) -> Vec<String> {
        if let Event::Saying(fragment) = &event {
            self.held.push_str(fragment);
            let whole =
                if self.held.len() > MAX_HELD { self.held.len() } else { self.held.rfind('\n').unwrap_or(0) };
            return prose(self.held.drain(..whole).as_str());
        }
        let mut lines = prose(&std::mem::take(&mut self.held));
        match event {
            Event::Said(text) => lines.extend(prose(&text)),
            Event::Tool { name, subject } if subject.is_empty() => lines.push(brief(&name)),
            Event::Tool { name, subject } => lines.push(format!("{}: {}", brief(&name), brief(&subject))),
            Event::Output { text, failed: true } => lines.push(format!("  failed: {}", brief(&text))),
            Event::Output { text, .. } if !trim(&text).is_empty() => {
                lines.push(format!("  {}", brief(&text)))
            }
            Event::Notice(text) => lines.push(format!("Note: {}", brief(&text))),
            Event::Retrying(cli_error) => lines.push(format!("Error: {}", brief(&cli_error.text))),
            Event::Failed(cli_error) => lines.push(format!("Failed: {}", brief(&cli_error.text))),
            Event::Done(_) => lines.push("Finished".into()),
            _ => {}
        }
        lines
    }
}

fn verbatim(line: &str) -> String {
    one_line(&uncoloured(line).replace('\t', "    ")).trim_end().to_owned()
}

/// Drops a record that the log's cap has cut, or that ends a line of prose.
fn without_json(line: &str) -> String {
    match line.split_once("{\"").map(|(prose, _)| prose) {
        prose if prose.unwrap_or(line).contains("\":") => "(a record, left out)".into(),
        Some(prose) => format!("{prose}(a record, left out)"),
        None => line.into(),
    }
}

fn prose(text: &str) -> Vec<String> {
    let text = uncoloured(text);
    text.lines().filter(|line| !trim(line).is_empty()).map(|line| one_line(line.trim_end())).collect()
}

/// The first line, and how many follow.
fn brief(text: &str) -> String {
    let lines = prose(text);
    let first = shorten(lines.first().map_or("", |line| trim(line)), MAX_STEP);
    if lines.len() > 1 { format!("{first} (+{})", count(lines.len() - 1, "line")) } else { first }
}
