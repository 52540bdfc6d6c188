//! `superloop daemon`

use std::process::ExitCode;

use anyhow::Result;

use super::context::{Context, refuse_inside_turn};
use crate::daemon::lock::{self, Lock};
use crate::daemon::{self, Mode};
use crate::store::SPECS;

/// Watch .superloop and run every loop, until you stop it
#[derive(clap::Args)]
pub struct Args {
    /// Give runners their fast_args
    #[arg(long)]
    fast: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let mut world = context.world()?;
        world.host.fast = self.fast;
        let Some(lock) = Lock::take(&world.host.private_dir)? else {
            let pid = lock::holder(&world.host.private_dir).map(|holder| format!(" (pid {})", holder.pid));
            anyhow::bail!("a daemon is already running in this repository{}", pid.unwrap_or_default());
        };
        if let Err(error) = world.git.check_ready() {
            tracing::warn!("{}", error.to_string().replace("\n ", ""));
        }
        tracing::info!("watching {}; save a spec there to start a loop", world.store.root.join(SPECS).display());
        daemon::run(world, Mode::Serve, lock).map(|_| ExitCode::SUCCESS)
    }
}
