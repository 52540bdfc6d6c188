//! From a runner's entry to the process that is started.

use std::collections::BTreeMap;
use std::path::Path;

use super::line::Line;
use super::{CLIS, Cli};
use crate::format::cast::{Cast, PromptMode, Runner};
use crate::format::launch::Dialect;

const PROMPT_FILE: &str = "{prompt_file}";

/// Programs that run the rest of their command line.
const WRAPPERS: &[&str] = &[
    "bunx",
    "caffeinate",
    "direnv",
    "docker",
    "env",
    "mise",
    "nice",
    "node",
    "nohup",
    "npm",
    "npx",
    "orb",
    "pnpm",
    "pnpx",
    "podman",
    "ssh",
    "sudo",
    "timeout",
    "yarn",
];

/// Where and how a turn runs.
#[derive(Debug, Clone, Copy)]
pub struct Place<'a> {
    pub workspace: &'a Path,
    pub prompt_file: &'a Path,
    pub last_message_file: &'a Path,
    pub as_root: bool,
    pub fast: bool,
    /// Whether Superloop's own sandbox is around it.
    pub sandboxed: bool,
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
    let Call { cli, start, mut line } = Call::new(&cast.runner, runner, place.fast);
    let dialect = dialect_of(cli, &line);
    match cli {
        Some(cli) => (cli.complete)(&mut line, cast, place),
        None => super::plain::complete(&mut line, cast),
    }
    let Line { before, added, after, env, mut warnings, .. } = line;
    let reads_file = [&start, &before, &after].into_iter().flatten().any(|word| word.contains(PROMPT_FILE));
    if runner.prompt_mode == PromptMode::File && !reads_file {
        warnings.push(format!("no argument has `{PROMPT_FILE}`, so the prompt goes to standard input"));
    }
    let expanded = |words: Vec<String>| words.into_iter().map(|word| expand(&word, place));
    Invocation {
        argv: expanded(start).chain(expanded(before)).chain(added).chain(expanded(after)).collect(),
        env,
        dialect,
        prompt_on_stdin: runner.prompt_mode == PromptMode::Stdin || !reads_file,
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
    let call = Call::new(name, runner, false);
    dialect_of(call.cli, &call.line)
}

/// A CLI that the user told to print something other than events is read as a plain command.
fn dialect_of(cli: Option<&Cli>, line: &Line) -> Dialect {
    cli.filter(|Cli { output: (flags, readable), .. }| {
        line.values(flags).last().is_none_or(|format| readable.contains(format))
    })
    .map_or(Dialect::Plain, |cli| cli.dialect)
}

/// A runner's words, taken apart.
struct Call {
    cli: Option<&'static Cli>,
    /// Up to the CLI's name and subcommand, wrappers included.
    start: Vec<String>,
    line: Line,
}

impl Call {
    fn new(name: &str, runner: &Runner, fast: bool) -> Self {
        let built_in = runner.command.is_empty();
        let args = if fast && !runner.fast_args.is_empty() { &runner.fast_args } else { &runner.args };
        let mut words = if built_in { vec![name.to_owned()] } else { runner.command.clone() };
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
        Self {
            cli: found.map(|(_, cli)| cli),
            start: words,
            line: Line { before, after, built_in, ..Line::default() },
        }
    }
}

/// The word that calls a known CLI. A CLI's name that is merely a script's argument is not one.
fn find_cli(words: &[String]) -> Option<(usize, &'static Cli)> {
    let first = file_name(words.first()?);
    let shown_after = |at: usize, cli: &Cli| {
        words.get(at + 1).is_some_and(|next| cli.subcommand.contains(&next.as_str()))
            || words.iter().skip(at + 1).any(|word| cli.telltales.contains(&word.as_str()))
    };
    let alias = || CLIS.into_iter().find(|cli| first.starts_with(cli.program) && shown_after(0, cli));
    if let Some(cli) = named(first).or_else(alias) {
        return Some((0, cli));
    }
    // A machine or a container may be named after the CLI too: `orb -m codex codex exec`.
    let is_option_value =
        |at: usize| words.get(at - 1).is_some_and(|word| word.starts_with('-') && word != "--");
    (1..words.len())
        .filter_map(|at| Some((at, named(words.get(at)?)?)))
        .filter(|(at, cli)| WRAPPERS.contains(&first) || shown_after(*at, cli))
        .min_by_key(|(at, _)| {
            (words.get(at + 1).is_some_and(|next| named(next).is_some()), is_option_value(*at))
        })
}

/// The CLI that a word such as `/opt/bin/codex` or `@openai/codex@1.2` names.
fn named(word: &str) -> Option<&'static Cli> {
    let name = file_name(word).split('@').next().filter(|_| !word.contains('='))?;
    CLIS.into_iter().find(|cli| [cli.program, cli.package].contains(&name))
}

fn file_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// In one pass, so that a path that looks like a placeholder stays as it is.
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
