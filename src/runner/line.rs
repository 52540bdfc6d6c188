//! A command line that calls a known CLI: what the user wrote, and what is added to it.

use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub struct Line {
    /// Up to the CLI's name and subcommand, wrappers included.
    pub start: Vec<String>,
    /// The user's words after the program and its subcommand: those before the added ones, and those after.
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub added: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub warnings: Vec<String>,
    /// Only a built-in runner is granted permissions that the user did not write.
    pub built_in: bool,
}

impl Line {
    fn words(&self) -> impl Iterator<Item = &str> {
        self.before.iter().chain(&self.after).map(String::as_str).take_while(|word| *word != "--")
    }

    pub fn has(&self, flags: &[&str]) -> bool {
        self.words().any(|word| flags.contains(&word) || attached_value(word, flags).is_some())
    }

    /// The values given to a flag, under any of its spellings.
    pub fn values(&self, flags: &[&str]) -> Vec<&str> {
        let next_words = self.words().skip(1).map(Some).chain([None]);
        self.words()
            .zip(next_words)
            .filter_map(|(word, next)| if flags.contains(&word) { next } else { attached_value(word, flags) })
            .collect()
    }

    /// Removes a word, and says whether it was there.
    pub fn remove(&mut self, unwanted: &str) -> bool {
        let count = self.before.len() + self.after.len();
        self.before.retain(|word| word != unwanted);
        self.after.retain(|word| word != unwanted);
        self.before.len() + self.after.len() < count
    }

    /// Removes a flag with its value, and gives the value.
    pub fn take(&mut self, flag: &str) -> Option<String> {
        [&mut self.before, &mut self.after].into_iter().find_map(|words| {
            let at = words.iter().position(|word| word == flag || attached_value(word, &[flag]).is_some())?;
            let word = words.remove(at);
            let attached = attached_value(&word, &[flag]).map(str::to_owned);
            attached.or_else(|| (at < words.len()).then(|| words.remove(at)))
        })
    }

    pub fn add(&mut self, words: &[&str]) {
        self.added.extend(words.iter().map(|word| (*word).to_owned()));
    }

    /// Adds the flag's first spelling and then `values`, unless the user gave it.
    pub fn ensure(&mut self, flags: &[&str], values: &[&str]) {
        if !self.has(flags) {
            self.add(&flags[..1]);
            self.add(values);
        }
    }

    /// Names the role's model, unless the line names one.
    pub fn model(&mut self, flags: &[&str], model: Option<&str>) {
        let Some(model) = model else { return };
        if let Some(own) = self.values(flags).last().filter(|own| **own != model) {
            self.warn(format!("the command line names the model `{own}`, so `{model}` is not used"));
        }
        self.ensure(flags, &[model]);
    }

    /// Opens the whole workspace, which holds the desk, to a CLI that keeps to the folder in which it starts.
    pub fn open_workspace(&mut self, flag: &str, place: &super::Place<'_>) {
        if place.starts_below {
            // One word, since a flag that takes a list would also take the words after it.
            self.added.push(format!("{flag}={}", place.workspace.display()));
        }
    }

    /// Lets a built-in runner work unattended. A user's own line is left to the CLI's settings.
    pub fn permit_or_warn(&mut self, words: &[&str]) {
        if self.built_in {
            self.add(words);
        } else {
            self.warn(format!(
                "the command line grants no permissions, so the agent may be unable to write: add `{}`",
                words.join(" ")
            ));
        }
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }
}

/// The value in `--flag=value`, `-f=value` or `-fvalue`.
fn attached_value<'a>(word: &'a str, flags: &[&str]) -> Option<&'a str> {
    flags.iter().find_map(|flag| {
        let rest = word.strip_prefix(flag)?;
        rest.strip_prefix('=').or((!flag.starts_with("--") && !rest.is_empty()).then_some(rest))
    })
}
