//! Which known CLI a command line calls, behind whatever wrapper or alias.

use super::{CLIS, Cli};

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

/// The word that calls a known CLI. A CLI's name that is merely a script's argument is not one.
pub(super) fn find_cli(words: &[String]) -> Option<(usize, &'static Cli)> {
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
    if word.contains('=') {
        return None;
    }
    let name = file_name(word).split('@').next()?;
    CLIS.into_iter().find(|cli| [cli.program, cli.package].contains(&name))
}

fn file_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}
