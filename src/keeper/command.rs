//! One command of a turn: how it is started, shown, and explained when it cannot be.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, anyhow, bail, ensure};
use rustix::io::Errno;

use super::environment;
use crate::format::launch::{Launch, Order, TURN_VARIABLE};
use crate::git::REDIRECTING;
use crate::runner;

/// Variables of whatever started the daemon: a service manager, or a session of Claude Code.
const OF_THE_PARENT: [&str; 5] =
    ["NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC", "CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT"];

/// The prompt as the command's standard input.
pub fn prompt(saved: File, launch: &Launch) -> io::Result<File> {
    let Some(filter) = launch.dialect.and_then(runner::prompt_filter) else { return Ok(saved) };
    let mut filtered = tempfile::tempfile()?;
    filtered.write_all(filter(&io::read_to_string(saved)?).as_bytes())?;
    filtered.rewind()?;
    Ok(filtered)
}

/// Starts the command, and gives its pid. The caller reaps it.
pub fn start(order: &Order, words: &[String], [stdin, stdout, stderr]: [Stdio; 3]) -> Result<u32> {
    let (cwd, project) = (&order.launch.cwd, &order.launch.project);
    let Some((name, arguments)) = words.split_first() else { bail!("the command is empty") };
    ensure!(cwd.is_dir(), "the working folder {} does not exist", cwd.display());
    let folder = order.launch.start_folder();
    ensure!(
        folder.is_dir(),
        "`directory` is {}, which the workspace lacks: commit it on the base, add it to your sparse checkout, or correct the key",
        project.directory.as_deref().unwrap_or_default()
    );
    let program = match name {
        _ if name.contains('/') => cwd.join(name),
        _ if project.own_environment => environment::program(name).unwrap_or_else(|| name.into()),
        _ => PathBuf::from(name),
    };
    let foreign: &[&str] = if project.own_environment { &environment::FOREIGN } else { &[] };

    let is_acp = order.launch.dialect == Some(crate::format::launch::Dialect::Acp);
    let mut command = Command::new(if is_acp { super::own_program() } else { program.clone() });
    if is_acp {
        command.arg(super::ACP_ARGUMENT).arg(&program);
    }
    for variable in OF_THE_PARENT.iter().chain(REDIRECTING).chain(foreign) {
        command.env_remove(variable);
    }
    // opencode works in the folder that `PWD` names, whatever folder it was started in.
    command.env("PWD", &folder).envs(&order.launch.env).env(TURN_VARIABLE, &order.id);
    command.args(arguments).current_dir(&folder).stdin(stdin).stdout(stdout).stderr(stderr);
    // A group of its own keeps a script's `kill 0` away from the keeper.
    command.process_group(0);
    command
        .spawn()
        .map(|child| child.id())
        .map_err(|error| anyhow!("`{name}` {}", explain(&error, &program, cwd)))
}

pub fn explain(error: &io::Error, program: &Path, cwd: &Path) -> String {
    match error.kind() {
        ErrorKind::NotFound if program.is_relative() => "was not found on the PATH".into(),
        ErrorKind::NotFound if program.exists() => {
            "names an interpreter that was not found: check its #! line, and its line ends".into()
        }
        ErrorKind::NotFound => format!("was not found (the working folder is {})", cwd.display()),
        ErrorKind::PermissionDenied => "is not executable".into(),
        _ if Errno::from_io_error(error) == Some(Errno::NOEXEC) => {
            "is not a program: a script needs a #! line".into()
        }
        _ => format!("cannot be started: {error}"),
    }
}

/// The command as a person would type it.
pub fn show(words: &[String]) -> String {
    match words {
        [shell, flag, script] if shell.ends_with("sh") && flag == "-c" => script.trim_end().to_owned(),
        // A script of our own, under the name that it is given.
        [shell, flag, _, name, ..] if shell == "sh" && flag == "-c" => name.clone(),
        _ => shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| words.join(" ")),
    }
}
