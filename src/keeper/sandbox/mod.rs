//! A turn under bubblewrap.
//!
//! All its commands share one sandbox, so a server that one leaves is there for the next. The sandbox's
//! first process supervises them: they cannot kill or trace it, and when it ends the kernel ends them all.

mod mounts;
mod rules;

use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use rustix::io::{FdFlags, fcntl_setfd};

use super::relay::{Frame, Message, Transport, Worker};
use super::supervisor::{self, Owner, Signals};
use super::{SANDBOX_ARGUMENT, system};
use crate::format::launch::{End, Exit, Launch, Order, SandboxSettings};
use crate::format::text;

const BUBBLEWRAP: &str = "bwrap";

/// Root keeps its capabilities unless it drops them, and could then undo every mount.
const WALLS: &str = "--die-with-parent --cap-drop ALL --unshare-pid --as-pid-1 --unshare-ipc \
                     --ro-bind / / --dev /dev --proc /proc";

fn bubblewrap(network: bool) -> Command {
    let mut command = Command::new(BUBBLEWRAP);
    command.args(WALLS.split_whitespace()).args((!network).then_some("--unshare-net"));
    command
}

/// Fails, with the reason and the fix, if this machine cannot make a sandbox.
pub fn check() -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the sandbox needs Linux");
    let tried = match bubblewrap(false).args(["/bin/sh", "-c", ":"]).stdin(Stdio::null()).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("`{BUBBLEWRAP}` was not found on PATH: install bubblewrap")
        }
        tried => tried.with_context(|| format!("`{BUBBLEWRAP}` cannot be started"))?,
    };
    ensure!(
        tried.status.success(),
        "bubblewrap cannot make a sandbox here ({}): allow it to use user namespaces, which AppArmor, a \
         container or a sysctl may forbid",
        text::shorten(text::one_line(&String::from_utf8_lossy(&tried.stderr)).trim(), 200)
    );
    Ok(())
}

pub fn run(
    order: &Order,
    terms: &SandboxSettings,
    signals: &Signals,
    owner: &mut impl Owner,
) -> Result<Exit> {
    let launch = &order.launch;
    ensure!(launch.cwd.is_dir(), "the working folder {} does not exist", launch.cwd.display());
    let mut command = bubblewrap(terms.network);
    command.args(mounts::arguments(&rules::prepare(launch, terms)?));
    command.env("TMPDIR", "/tmp").env_remove("XDG_RUNTIME_DIR").env_remove("SSH_AUTH_SOCK");
    // Run this program by descriptor, since its file may be hidden in the sandbox or have been replaced.
    let program = File::open(system::own_program())?;
    fcntl_setfd(&program, FdFlags::empty())?;
    command.arg(format!("/proc/self/fd/{}", program.as_raw_fd())).arg(SANDBOX_ARGUMENT);

    let mut transport = Transport::start(command, order, signals, owner).context("there is no sandbox")?;
    if transport.greeting().context("there is no sandbox")?.is_none() {
        return Ok(Exit::without_runs(End::Stopped, Timestamp::now()));
    }
    transport.send_turn(order, Launch { sandbox: None, ..launch.clone() })?;
    transport.follow(|_, _| Ok(()))
}

/// The sandbox's first process.
pub fn serve() -> Result<()> {
    let (mut worker, signals) = Worker::begin("superloop-box")?;
    system::shield_this_process()?;
    if let Frame::Message(message) = worker.next()?
        && let Message::Turn { order, prompt } = *message
    {
        worker.prompt = prompt;
        let exit = supervisor::run(&order, &signals, &mut worker);
        worker.end(exit.map_err(Into::into));
    }
    Ok(())
}
