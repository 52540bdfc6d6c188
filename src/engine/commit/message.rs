//! A commit message, from whoever wrote it to the text that git gets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::side_call;
use crate::format::tree::LOOP_TRAILER;
use crate::format::turn::Turn;
use crate::format::{json, text};

/// The file on the author's desk that holds the message.
pub const FILE: &str = "commit-message.json";
/// The author of a message that no agent wrote.
pub const TEMPLATE: &str = "template";

const OUR_TRAILERS: &str = "Superloop-";
const AUTHOR_TRAILER: &str = "Commit-Message-Author";
const BODY_CHARS: usize = 8_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    subject: String,
    #[serde(default)]
    body: Body,
    #[serde(default)]
    footers: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Body {
    Lines(Vec<String>),
    Text(String),
}

impl Default for Body {
    fn default() -> Self {
        Self::Lines(Vec::new())
    }
}

/// The values of the trailers that Superloop itself adds.
pub struct Trailers<'a> {
    pub id: &'a str,
    pub iteration: u32,
    pub strategy: &'a str,
    pub author: &'a str,
}

impl Message {
    pub fn new(subject: String, body: String) -> Self {
        Self { subject, body: Body::Text(body), footers: Vec::new() }
    }

    /// The message that the author's turn wrote, or why it is unusable.
    pub fn of(turn: &Turn) -> Result<Self, String> {
        let message: Self = side_call::read(turn, FILE, json::read)?;
        let subject = text::one_line(&message.subject);
        if subject.trim().is_empty() || misleads(&subject) {
            return Err("its subject is blank, or looks like a trailer".into());
        }
        Ok(message)
    }

    pub fn render(&self, longest_subject: Option<usize>, trailers: &Trailers<'_>) -> String {
        let subject = cut(text::one_line(&self.subject).trim(), longest_subject.unwrap_or(usize::MAX));
        let body = match &self.body {
            Body::Lines(lines) => honest_lines(&lines.join("\n")),
            Body::Text(text) => honest_lines(text),
        };
        // Footers that are not trailers go in a paragraph of their own, or git would see no trailers at all.
        let (mut last, remarks): (Vec<_>, Vec<_>) =
            honest_lines(&self.footers.join("\n")).into_iter().partition(|line| is_trailer(line));
        last.extend([
            format!("{LOOP_TRAILER}: {}", trailers.id),
            format!("{OUR_TRAILERS}Iteration: {}", trailers.iteration),
            format!("{OUR_TRAILERS}Commit-Strategy: {}", trailers.strategy),
            format!("{AUTHOR_TRAILER}: {}", trailers.author),
        ]);
        let paragraphs = [subject, body.join("\n"), remarks.join("\n"), last.join("\n")];
        let filled: Vec<_> = paragraphs.iter().map(|it| it.trim()).filter(|it| !it.is_empty()).collect();
        filled.join("\n\n") + "\n"
    }
}

/// The author named in the last trailer of a message from [`Message::render`].
pub fn author_of(rendered: &str) -> &str {
    rendered.trim_end().rsplit(": ").next().unwrap_or(TEMPLATE)
}

fn honest_lines(words: &str) -> Vec<String> {
    let words = text::printable(&text::shorten(words, BODY_CHARS));
    words.lines().filter(|line| !misleads(line)).map(|line| line.trim_end().to_owned()).collect()
}

/// Whether `line` looks like one of our trailers, or would tell git that the message ends before them.
fn misleads(line: &str) -> bool {
    let key = line.split_once(':').map_or("", |(key, _)| key.trim());
    let ours = key.get(..OUR_TRAILERS.len()).is_some_and(|start| start.eq_ignore_ascii_case(OUR_TRAILERS));
    ours || key.eq_ignore_ascii_case(AUTHOR_TRAILER)
        || line.trim_start().starts_with("---")
        || line.contains("--- >8 ---")
}

fn is_trailer(line: &str) -> bool {
    line.split_once(": ")
        .is_some_and(|(key, _)| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
}

/// At most `longest` characters, and whole words where that leaves at least half.
fn cut(subject: &str, longest: usize) -> String {
    let Some((end, next)) = subject.char_indices().nth(longest) else { return subject.to_owned() };
    let gap = subject[..end].rfind(' ').filter(|gap| next != ' ' && *gap >= end / 2);
    subject[..gap.unwrap_or(end)].trim_end().to_owned()
}
