//! The demo's daemon: a child process that ends when the demo does.

use std::os::unix::process::CommandExt;
use std::process::Child;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};

use super::stage::Stage;
use crate::keeper;
use crate::world::lock;

const LOG: &str = "daemon.log";

pub struct Daemon<'a> {
    stage: &'a Stage,
    child: Child,
}

impl<'a> Daemon<'a> {
    pub fn start(stage: &'a Stage) -> Result<Self> {
        let log = std::fs::File::create(stage.top.join(LOG))?;
        let mut command = stage.command(keeper::own_program());
        command.arg0("superloop").arg("daemon").stdout(log.try_clone()?).stderr(log);
        // Keep Ctrl-C from reaching the daemon too: on a second signal it would exit without waiting for its turns.
        command.process_group(0);
        #[cfg(target_os = "linux")]
        // SAFETY: the closure makes one system call, and allocates nothing.
        unsafe {
            command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?));
        }
        Ok(Self { stage, child: command.spawn().context("cannot start the daemon")? })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn is_up(&self) -> bool {
        lock::holder(&self.stage.store.root.join(".git/superloop")).is_some()
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        let Some(status) = self.child.try_wait()? else { return Ok(()) };
        bail!("the daemon ended ({status}):\n{}", fs_err::read_to_string(self.stage.top.join(LOG))?)
    }
}

impl Drop for Daemon<'_> {
    /// Stops the daemon, which stops its turns first. The pid is safe to signal, as the child has not been reaped.
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
            let _ = self.child.wait();
        }
    }
}
