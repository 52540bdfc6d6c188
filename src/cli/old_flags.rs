//! Each command of the bash tool took the flags of all the others, and scripts pass them.

use clap::{Arg, ArgAction, Command};

const READING: [&str; 6] = ["validate", "status", "list", "usage", "lifecycle-audit", "runner-smoke"];
const WRITING: [&str; 5] = ["init", "run", "approve", "cancel", "report"];
const SWITCHES: [&str; 10] =
    ["force", "static", "probe", "fast", "skip-validate", "summary", "reject", "json", "strict", "no-fetch"];
const OPTIONS: [&str; 7] = ["loop", "by", "note", "out", "feature-prefix", "main-ref", "json-out"];

/// Makes `-v` print the version, and lets the bash tool's commands accept and ignore each other's flags.
pub fn tolerate(cli: Command) -> Command {
    let version = Arg::new("version").long("version").short('v').short_alias('V').help("Print version");
    cli.disable_version_flag(true).arg(version.action(ArgAction::Version)).mut_subcommands(|command| {
        let reads = READING.contains(&command.get_name());
        if !reads && !WRITING.contains(&command.get_name()) {
            return command;
        }
        // Only read-only commands may ignore `--dry-run`. The others would write despite the flag.
        let switches =
            SWITCHES.into_iter().chain(reads.then_some("dry-run")).map(|name| (name, ArgAction::SetTrue));
        let flags = switches.chain(OPTIONS.map(|name| (name, ArgAction::Set)));
        flags.fold(command, |command, (name, action)| {
            let takes = |arg: &Arg| {
                arg.get_id() == name
                    || arg.get_long() == Some(name)
                    || arg.get_all_aliases().is_some_and(|all| all.contains(&name))
            };
            if command.get_arguments().any(takes) {
                return command;
            }
            command.arg(Arg::new(name).long(name).action(action).hide(true))
        })
    })
}
