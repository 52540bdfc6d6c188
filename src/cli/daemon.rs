//! `superloop daemon`

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::context::{Context, refuse_inside_turn};
use super::logging::LogFormat;
use super::output;
use crate::daemon::{self, Mode};
use crate::store::SPECS;
use crate::store::loop_list::LoopList;
use crate::world::World;
use crate::world::lock::{self, Lock};

/// A detached daemon's log that is larger than this is rotated when the next daemon starts.
const LOG_BYTES: u64 = 16 << 20;

/// Watch .superloop and run every loop, until you stop it
#[derive(clap::Args)]
pub struct Args {
    /// Run in the background, until `superloop stop`
    #[arg(long)]
    detach: bool,
    /// Give runners their fast_args
    #[arg(long)]
    fast: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let mut world = context.world()?;
        world.host.fast = self.fast;
        if self.detach {
            return self.detach(context, &world);
        }
        let lock = Lock::take(&world.host.private_dir)?.ok_or_else(|| already_running(&world))?;
        tracing::info!(
            "watching {}; save a spec there to start a loop",
            world.store.root.join(SPECS).display()
        );
        daemon::run(world, Mode::Serve, lock).map(|_| ExitCode::SUCCESS)
    }

    fn detach(&self, context: &Context, world: &World) -> Result<ExitCode> {
        if lock::holder(&world.host.private_dir).is_some() {
            return Err(already_running(world));
        }
        // Save the loop list first, since recreating the folders would hide that any were deleted.
        let private_dir = &world.host.private_dir;
        LoopList::read(&world.store, private_dir).save(&world.store, private_dir)?;
        world.store.prepare()?;
        let (argv, path) = (command_line(context, world)?, log_path(world));
        if path.metadata().is_ok_and(|log| log.len() > LOG_BYTES) {
            fs_err::rename(&path, path.with_extension("log.old"))?;
        }
        let log = fs_err::OpenOptions::new().create(true).append(true).open(&path)?.into_file();
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).args(self.fast.then_some("--fast")).current_dir(&world.store.root);
        // SAFETY: setsid is one system call, and safe between fork and exec.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn()?;
        while lock::holder(&world.host.private_dir).is_none_or(|holder| holder.pid != child.id()) {
            if child.try_wait()?.is_some() {
                bail!("the daemon did not start; see {}", path.display());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        output::done(format!(
            "The daemon is running (pid {}), and logs to {}. `superloop stop` ends it.",
            child.id(),
            path.display()
        ))
    }
}

fn already_running(world: &World) -> anyhow::Error {
    let pid = lock::holder(&world.host.private_dir).map(|holder| format!(" (pid {})", holder.pid));
    anyhow!(
        "a daemon is already running in this repository{}; `superloop stop` ends it",
        pid.unwrap_or_default()
    )
}

/// The command line that starts this repository's daemon from any directory.
pub fn command_line(context: &Context, world: &World) -> Result<Vec<String>> {
    let word = |path: PathBuf| {
        path.into_os_string().into_string().map_err(|path| anyhow!("{} is not UTF-8", path.display()))
    };
    let mut argv = vec![
        word(std::env::current_exe()?)?,
        "daemon".into(),
        "--repo".into(),
        word(world.store.root.clone())?,
    ];
    if context.config.is_some() {
        argv.extend(["--config".into(), word(world.store.root.join(&world.store.config_path))?]);
    }
    if matches!(context.log_format, LogFormat::Json) {
        argv.extend(["--log-format".into(), "json".into()]);
    }
    Ok(argv)
}

pub fn log_path(world: &World) -> PathBuf {
    world.store.record_path("daemon.log")
}
