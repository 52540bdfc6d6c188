//! The demo's narration. Everything it says about the loop comes from the loop's own log and turns.

use std::path::Path;

use anyhow::Result;

use super::stage::Stage;
use super::{Outcome, Say};
use crate::flows::debate::SYNTHESIS;
use crate::format::event::{Event, LoggedEvent};
use crate::format::text;
use crate::format::tree::branch_of;
use crate::format::turn::Product;
use crate::store::Folder;
use crate::store::folder::EVENTS;

const FAILURE_BYTES: usize = 1500;

pub fn opening(stage: &Stage, runner: Option<&str>) -> String {
    let agent = match runner {
        Some(runner) => format!("The agent is {runner}, on your account, so this takes some minutes."),
        None => "The agent is a script, not a model, so this costs nothing.\n\
                 Everything else is real: the daemon, git and the checks."
            .to_owned(),
    };
    format!("{agent}\n\nCopied a small project to {}.", stage.store.root.display())
}

pub struct Story<'a> {
    folder: Folder<'a>,
    /// Turns are slow (a real agent), so announce the start of each.
    slow: bool,
    told: usize,
}

impl<'a> Story<'a> {
    pub fn new(folder: Folder<'a>, slow: bool) -> Self {
        Self { folder, slow, told: 0 }
    }

    /// Prints the new events, and returns the outcome once the loop has completed or cannot continue.
    pub fn catch_up(&mut self, say: Say<'_>) -> Result<Option<Outcome>> {
        let log = self.folder.read(EVENTS).unwrap_or_default();
        let lines = log.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
        for line in lines.skip(self.told) {
            self.told += 1;
            let LoggedEvent { event, .. } = serde_json::from_slice(line)?;
            if let Some(words) = self.tell(&event) {
                say(&words)?;
            }
            if let Some(outcome) = outcome_of(&event) {
                return Ok(Some(outcome));
            }
        }
        Ok(None)
    }

    fn tell(&self, event: &Event) -> Option<String> {
        let message = text::one_line(event.message.as_ref()?);
        Some(match (event.event.as_str(), self.product(event)) {
            ("role_start", _) if !self.slow => return None,
            ("loop_start" | "iteration_start", _) => format!("\n{}", capitalised(&message)),
            _ if outcome_of(event).is_some() => format!("\n{}", capitalised(&message)),
            ("role_end", Some(Product::Agent(delivery))) => {
                let said =
                    delivery.summary.lines().find(|line| !line.trim().is_empty() && !line.starts_with('#'));
                let said = said.map(|said| format!(": {}", text::shorten(said.trim(), 80)));
                format!("  {}{}", message.trim_end_matches(" finished"), said.unwrap_or_default())
            }
            (_, Some(Product::Gate(report))) if !report.ok => {
                format!("  {message}\n{}", quoted(text::tail(&report.detail, FAILURE_BYTES), "    | "))
            }
            _ => format!("  {message}"),
        })
    }

    fn product(&self, event: &Event) -> Option<Product> {
        if !event.event.ends_with("_end") {
            return None;
        }
        let turn = event.data.get("turn")?.as_str()?;
        // Read the journal first: it becomes the result, so the other order could miss both.
        let outcome = self.folder.journal(turn).ok()?.or_else(|| self.folder.result(turn).ok()?);
        Some(outcome?.product)
    }
}

/// The outcome that `event` implies, if any. An event about the loop's status has the state in its `status` field.
fn outcome_of(event: &Event) -> Option<Outcome> {
    match (event.status.as_deref()?, event.data.get("reason")?.as_str()) {
        ("complete", _) => Some(Outcome::Complete),
        ("waiting", Some("backoff")) => None,
        ("waiting" | "stopped" | "invalid" | "paused", _) => Some(Outcome::Unfinished),
        _ => None,
    }
}

pub fn closing(stage: &Stage, outcome: Outcome) -> Result<String> {
    let (folder, project) = (stage.store.folder(&stage.id), word(&stage.store.root));
    let result = if outcome != Outcome::Complete {
        let id = &stage.id;
        format!("The loop did not complete. To see why:\n\n    superloop why {id} --repo {project}")
    } else if let Some(synthesis) = folder.read(SYNTHESIS) {
        let synthesis = quoted(&String::from_utf8_lossy(&synthesis), "    ");
        format!("The result is {}:\n\n{synthesis}", folder.path.join(SYNTHESIS).display())
    } else {
        let branch = branch_of(&stage.id);
        let commits =
            quoted(&stage.git(&["log", "--oneline", "--reverse", &format!("main..{branch}")])?, "    ");
        format!(
            "The result is the branch {branch}; main is as it was.\n\n{commits}\n\n\
             To read what is proven:\n\n    superloop receipt --repo {project}\n\n\
             To see the change:\n\n    git -C {project} diff main...{branch}"
        )
    };
    Ok(format!(
        "\n{result}\n\n\
         The daemon is stopped. Every prompt and log is in {}.\n\
         To remove it all: rm -rf {}\n\n\
         Next: run `superloop init` in a repository of your own.",
        folder.path.display(),
        word(&stage.top)
    ))
}

pub fn quoted(text: &str, margin: &str) -> String {
    let lines = text.trim_end().lines().map(|line| format!("{margin}{line}").trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}

fn capitalised(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// `path`, quoted for a shell.
fn word(path: &Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).map_or_else(|_| path.to_string(), Into::into)
}
