//! From a runner's entry to the process that is started.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Cli;
use super::acp;
use super::line::Line;
use super::recognise::find_cli;
use crate::format::cast::{Cast, PromptMode, Protocol, Runner, acp_arguments};
use crate::format::launch::Dialect;

const PROMPT_FILE: &str = "{prompt_file}";

/// Where and how a turn runs.
#[derive(Debug, Clone, Copy)]
pub struct Place<'a> {
    pub workspace: &'a Path,
    /// Whether the agent starts in a folder below the top of the workspace, and so not beside its desk.
    pub starts_below: bool,
    pub prompt_file: &'a Path,
    pub last_message_file: &'a Path,
    pub as_root: bool,
    pub fast: bool,
    /// Whether the turn runs inside Superloop's own sandbox.
    pub sandboxed: bool,
    /// The folders outside the workspace that builds write to.
    pub caches: &'a [PathBuf],
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub dialect: Dialect,
    pub prompt_on_stdin: bool,
    pub warnings: Vec<String>,
}

pub fn invocation(cast: &Cast, runner: &Runner, place: &Place<'_>) -> Invocation {
    let (cli, mut line) = take_apart(&cast.runner, runner, place.fast);
    let dialect = dialect_of(cli, &line);
    match cli {
        Some(cli) => (cli.complete)(&mut line, cast, place),
        None => cast.model.iter().for_each(|model| line.add(&["--model", model])),
    }
    let Line { start, before, added, after, env, mut warnings, .. } = line;
    let reads_file = [&start, &before, &after].into_iter().flatten().any(|word| word.contains(PROMPT_FILE));
    if runner.prompt_mode == PromptMode::File && !reads_file {
        warnings.push(format!("no argument has `{PROMPT_FILE}`, so the prompt goes to standard input"));
    }
    let expanded = |words: Vec<String>| words.into_iter().map(|word| expand(&word, place));
    Invocation {
        argv: expanded(start).chain(expanded(before)).chain(added).chain(expanded(after)).collect(),
        env,
        dialect,
        prompt_on_stdin: runner.prompt_mode == PromptMode::Stdin || !reads_file || dialect == Dialect::Acp,
        warnings,
    }
}

/// What must be on PATH.
pub fn program<'a>(name: &'a str, runner: &'a Runner) -> &'a str {
    runner.command.first().map_or(name, String::as_str)
}

/// The words that call a known CLI, wrappers included, up to its own name.
pub fn cli_words(name: &str, runner: &Runner) -> Option<Vec<String>> {
    let mut words = vec![program(name, runner).to_owned()];
    words.extend(runner.command.iter().skip(1).chain(&runner.args).cloned());
    words.truncate(find_cli(&words)?.0 + 1);
    Some(words)
}

pub fn dialect(name: &str, runner: &Runner) -> Dialect {
    let (cli, line) = take_apart(name, runner, false);
    dialect_of(cli, &line)
}

/// A CLI that the user told to print something other than events is read as a plain command.
fn dialect_of(cli: Option<&Cli>, line: &Line) -> Dialect {
    cli.filter(|Cli { output: (flags, readable), .. }| {
        line.values(flags).last().is_none_or(|format| readable.contains(format))
    })
    .map_or(Dialect::Plain, |cli| cli.dialect)
}

/// A runner's words, and the known CLI that they call.
fn take_apart(name: &str, runner: &Runner, fast: bool) -> (Option<&'static Cli>, Line) {
    let built_in = runner.command.is_empty();
    let args = if fast && !runner.fast_args.is_empty() { &runner.fast_args } else { &runner.args };
    let mut words = if built_in { vec![name.to_owned()] } else { runner.command.clone() };
    if runner.protocol == Some(Protocol::Acp) || (built_in && name == acp::COPILOT) {
        words.extend(
            acp_arguments(name).filter(|_| built_in).into_iter().flatten().map(|word| (*word).to_owned()),
        );
        let before = words.split_off(find_cli(&words).map_or(words.len(), |(at, _)| at + 1));
        return (
            Some(&acp::CLI),
            Line { start: words, before, after: args.clone(), built_in, ..Line::default() },
        );
    }
    words.extend_from_slice(args);

    let found = find_cli(&words);
    let mut end = found.map_or(words.len() - args.len(), |(at, _)| at + 1);
    let mut missing_subcommand = None;
    if let Some((_, cli)) = found {
        match words.iter().skip(end).position(|word| cli.subcommand.contains(&word.as_str())) {
            Some(offset) => end += offset + 1,
            None => missing_subcommand = cli.subcommand.first(),
        }
    }
    let mut before = words.split_off(end);
    words.extend(missing_subcommand.map(|word| (*word).to_owned()));
    // Added flags follow the command, but past a `--` they would be taken for the prompt.
    let dashes = before.iter().position(|word| word == "--").unwrap_or(before.len());
    let after = before.split_off(before.len().saturating_sub(args.len()).min(dashes));
    (found.map(|(_, cli)| cli), Line { start: words, before, after, built_in, ..Line::default() })
}

/// Replaces placeholders in one pass, so that a path that looks like a placeholder stays as it is.
fn expand(word: &str, place: &Place<'_>) -> String {
    let placeholders = [
        ("{repo}", place.workspace),
        (PROMPT_FILE, place.prompt_file),
        ("{last_message_file}", place.last_message_file),
    ];
    let piece = |piece: &str| {
        placeholders
            .iter()
            .find_map(|(name, path)| Some(format!("{}{}", piece.strip_suffix(name)?, path.display())))
            .unwrap_or_else(|| piece.to_owned())
    };
    word.split_inclusive('}').map(piece).collect()
}
