//! `superloop stop`

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::context::{Context, refuse_inside_turn};
use super::output;
use crate::keeper::{self, Signal};
use crate::world::lock;

const PATIENCE: Duration = Duration::from_secs(60);

/// Stop this repository's daemon and its running turns, keeping their work
#[derive(clap::Args)]
pub struct Args {
    /// Leave the turns running, for the next daemon to adopt
    #[arg(long)]
    keep_turns: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let Some(daemon) = lock::holder(&context.world()?.host.private_dir) else {
            return output::done("No daemon is running.");
        };
        keeper::signal(&daemon, if self.keep_turns { Signal::USR1 } else { Signal::TERM })?;
        let deadline = Instant::now() + PATIENCE;
        while keeper::is_running(&daemon) {
            ensure!(
                Instant::now() < deadline,
                "the daemon (pid {}) is still stopping; run this again to make it exit at once",
                daemon.pid
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        output::done("The daemon has stopped.")
    }
}
