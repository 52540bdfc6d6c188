//! The command line: one file for each command.

mod accept;
mod approve;
mod attend;
mod cancel;
mod clean;
mod closing;
mod completions;
mod construct;
mod context;
mod daemon;
mod debate;
mod demo;
mod diff;
mod digest;
mod doctor;
mod dry_run;
mod graph;
mod help;
mod horizons;
mod import;
mod init;
mod lifecycle_audit;
mod lint;
mod list;
mod logging;
mod logs;
mod man;
mod merge;
mod new;
mod note;
mod old_flags;
mod open;
mod output;
mod pause;
mod pr;
mod receipt;
mod reject;
mod remove;
mod rename;
mod report;
mod restart;
mod resume;
mod rewind;
mod run;
mod runner_smoke;
mod service;
mod shell;
mod skill;
mod start;
mod status;
mod stop;
mod sync;
mod tasks;
mod usage;
mod validate;
mod verify;
mod why;

use std::process::ExitCode;

use anyhow::Result;
use clap::{FromArgMatches, Parser, Subcommand};

use self::context::Context;

/// Each command's module has its `Args`, and their `run`.
macro_rules! commands {
    ($($variant:ident => $module:ident,)*) => {
        #[derive(Subcommand)]
        enum Command {
            $($variant($module::Args),)*
        }

        impl Command {
            fn run(self, context: &Context) -> Result<ExitCode> {
                match self {
                    $(Self::$variant(args) => args.run(context),)*
                }
            }
        }
    };
}

commands! {
    Demo => demo,
    Init => init,
    Daemon => daemon,
    Status => status,
    Why => why,
    New => new,
    Import => import,
    Construct => construct,
    Lint => lint,
    Run => run,
    Start => start,
    Debate => debate,
    Approve => approve,
    Reject => reject,
    Note => note,
    Pause => pause,
    Resume => resume,
    Cancel => cancel,
    Accept => accept,
    Shell => shell,
    Rewind => rewind,
    Restart => restart,
    Sync => sync,
    Rename => rename,
    Remove => remove,
    List => list,
    Logs => logs,
    Tasks => tasks,
    Usage => usage,
    Digest => digest,
    Open => open,
    Report => report,
    Graph => graph,
    Horizons => horizons,
    Receipt => receipt,
    Diff => diff,
    Verify => verify,
    Merge => merge,
    Pr => pr,
    Clean => clean,
    Validate => validate,
    Doctor => doctor,
    RunnerSmoke => runner_smoke,
    LifecycleAudit => lifecycle_audit,
    Service => service,
    Stop => stop,
    Skill => skill,
    Completions => completions,
    Man => man,
}

#[derive(Parser)]
#[command(name = "superloop", version, about)]
struct Cli {
    #[command(flatten)]
    context: Context,
    #[command(subcommand)]
    command: Command,
}

pub fn main() -> ExitCode {
    let matches = old_flags::tolerate(help::command()).try_get_matches();
    let cli = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            let is_verify = std::env::args_os().any(|word| word == "verify");
            let failure = if is_verify { verify::COULD_NOT_RUN } else { 1 };
            return ExitCode::from(if error.use_stderr() { failure } else { 0 });
        }
    };
    logging::start(cli.context.log_format, matches!(cli.command, Command::Construct(_)));
    cli.command.run(&cli.context).unwrap_or_else(|error| output::fail(&error))
}
