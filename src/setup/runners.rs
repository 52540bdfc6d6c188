//! Tries a runner: its version, the flags that Superloop gives it, and one tiny call.

use anyhow::Result;

use super::scratch::Scratch;
use super::{Report, Subject};
use crate::format::cast::Cast;
use crate::format::launch::{FailureKind, Launch};
use crate::format::text;
use crate::runner;
use crate::world::World;

const HELP_SECONDS: u64 = 60;
const PROBE_SECONDS: u64 = 120;
const PROBE: &str = "This is a test of the connection. Use no tools, and answer with the one word OK.\n";

/// Checks that the runner is installed and supports the required flags. Calls no model.
pub fn examine(cast: &Cast, subject: &Subject, scratch: &Scratch<'_>, world: &World) -> Result<Report> {
    let (name, entry) = (&cast.runner, subject.settings.runner(&cast.runner));
    let topic = format!("runner {name}");
    if let Err(absent) = world.check_runner(name, &entry) {
        return Ok(Report::failure(&topic, absent.message, absent.hint));
    }
    let known = runner::cli_words(name, &entry).zip(runner::required_flags(runner::dialect(name, &entry)));
    // Do not run a custom command with `--version`: there is no telling what it would do.
    let Some((cli, required)) = known.filter(|(cli, _)| !cli.iter().any(|word| word.contains('{'))) else {
        let program = runner::program(name, &entry);
        let place = if world.is_remote() {
            "is left to the launcher's machine; `--probe` tries it"
        } else {
            "is there"
        };
        return Ok(Report::ok(&topic, format!("`{program}` {place}")));
    };
    let ask = |arguments: &[&str]| {
        let words = cli.iter().cloned().chain(arguments.iter().map(|word| (*word).to_owned()));
        scratch.run(scratch.trial("probe", vec![world.located(words.collect())], Some(HELP_SECONDS)), "")
    };
    let (called, version) = (cli.join(" "), ask(&["--version"])?);
    if let Some(fault) = version.fault() {
        let report = Report::failure(&topic, format!("`{called} --version` {fault}"), "install it again");
        return Ok(report.showing(version.tail()));
    }
    let is_version = |line: &&str| line.split(' ').any(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let version =
        text::shorten(version.tail().lines().rfind(is_version).unwrap_or("unknown version").trim(), 80);
    let help = ask(required.help)?.log;
    let listed: Vec<_> = help.split(|c: char| !c.is_alphanumeric() && c != '-').collect();
    let lacking: Vec<_> = required.flags.iter().copied().filter(|flag| !listed.contains(flag)).collect();
    Ok(if lacking.is_empty() {
        Report::ok(&topic, format!("{version}, which takes Superloop's flags"))
    } else {
        let finding = format!("{version} does not list {}", lacking.join(", "));
        Report::failure(&topic, finding, format!("upgrade {called}; if it is the latest, upgrade Superloop"))
    })
}

pub fn probe(cast: &Cast, subject: &Subject, scratch: &Scratch<'_>, world: &World) -> Result<Report> {
    let name = &cast.runner;
    let topic = format!("probe {name}");
    let mut trial = scratch.trial("probe", Vec::new(), Some(PROBE_SECONDS));
    let call = subject.invocation(cast, &trial.launch.cwd, &trial.launch.desk, world);
    trial.launch.env.extend(call.env);
    trial.launch = Launch {
        commands: vec![call.argv],
        dialect: Some(call.dialect),
        prompt_on_stdin: call.prompt_on_stdin,
        ..trial.launch
    };
    let tried = scratch.run(trial, PROBE)?;
    let reading = tried.exit.reading.clone().unwrap_or_default();
    let by_hand =
        "run it by hand with the command line that `superloop run --dry-run` shows, and mend what it says";
    Ok(match (reading.failure, tried.fault()) {
        (Some(failure), _) => {
            let cure = match failure.kind {
                FailureKind::Login => format!("log in to {name}"),
                FailureKind::Credit => format!("add credit for {name}"),
                FailureKind::UsageLimit => {
                    "wait for the limit to reset, or give the runner a `fallback`".into()
                }
                FailureKind::Overloaded => "try again in a few minutes".into(),
                FailureKind::Network => "check the network, and any proxy".into(),
                FailureKind::Refusal | FailureKind::TokenLimit | FailureKind::Unknown => by_hand.into(),
            };
            Report::failure(&topic, failure.message, cure)
        }
        (None, Some(fault)) => {
            Report::failure(&topic, format!("the call {fault}"), by_hand).showing(tried.tail())
        }
        (None, None) => Report::ok(&topic, format!("answered \"{}\"", text::shorten(&reading.message, 60))),
    })
}
