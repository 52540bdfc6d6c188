//! `superloop service`

use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context as _, Result, ensure};
use rustix::process::getuid;

use super::context::Context;
use super::{daemon, output};
use crate::setup::service::{Manager, Service};
use crate::world::World;
use crate::world::lock;

/// The environment variables copied into the service: those that agents and tests need, and that hold no secret.
const CARRIED: &str = "PATH LANG XDG_CONFIG_HOME XDG_STATE_HOME XDG_DATA_HOME XDG_CACHE_HOME SSH_AUTH_SOCK CLAUDE_CONFIG_DIR \
    CODEX_HOME GEMINI_CLI_HOME GH_CONFIG_DIR HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS";

/// Run this repository's daemon as a systemd user unit or a launchd agent
#[derive(clap::Args)]
pub struct Args {
    action: Action,
    /// The service manager, if not this system's own
    #[arg(long, value_enum)]
    manager: Option<Manager>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Show the file, and change nothing
    Print,
    /// Write the file, and start the daemon now and at every boot
    Install,
    /// Stop the daemon, and remove the file
    Uninstall,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        let service = self.service(context, &world)?;
        match self.action {
            Action::Print => output::done(service.text()),
            Action::Install => install(&service, &world),
            Action::Uninstall => uninstall(&service, &world),
        }
    }

    fn service(&self, context: &Context, world: &World) -> Result<Service> {
        let own = if cfg!(target_os = "macos") { Manager::Launchd } else { Manager::Systemd };
        let repository = world.host.worktrees_dir.file_name().unwrap_or_default().to_string_lossy();
        let carried =
            |name: &str| Some((name.to_owned(), world.host.environment.get(name)?.to_str()?.to_owned()));
        let has_password =
            |(name, value): &(String, String)| name.to_lowercase().ends_with("_proxy") && value.contains('@');
        let (secret, environment): (Vec<_>, _) =
            CARRIED.split_whitespace().filter_map(carried).partition(has_password);
        for (name, _) in secret {
            output::warn(format!(
                "{name} may hold a password, so the service does not get it; set it in ~/.config/superloop/env."
            ));
        }
        Ok(Service {
            manager: self.manager.unwrap_or(own),
            name: format!("superloop-{}", repository.replace(|c: char| !c.is_ascii_alphanumeric(), "-")),
            argv: daemon::command_line(context, world)?,
            environment,
            log: daemon::log_path(world),
        })
    }
}

fn install(service: &Service, world: &World) -> Result<ExitCode> {
    let file = file_of(service, world)?;
    ensure!(
        file.exists() || lock::holder(&world.host.private_dir).is_none(),
        "a daemon is running already; hand over with `superloop stop --keep-turns`, and install again"
    );
    world.store.prepare()?;
    fs_err::create_dir_all(file.parent().unwrap_or(&file))?;
    let is_installed = file.exists();
    fs_err::write(&file, service.text())?;
    output::say(format!("Wrote {}", file.display()))?;
    let uid = getuid().as_raw();
    let loaded = run_all(&if is_installed { service.reload(&file, uid) } else { service.load(&file, uid) })?;
    if !loaded {
        output::warn("Run what failed yourself, or do without a service: `superloop daemon --detach`.");
    }
    Ok(output::exit_code(loaded))
}

fn uninstall(service: &Service, world: &World) -> Result<ExitCode> {
    let file = file_of(service, world)?;
    if !file.exists() {
        return output::done("No service is installed for this repository.");
    }
    run_all(&service.unload(getuid().as_raw()))?;
    fs_err::remove_file(&file)?;
    output::done(format!("Removed {}", file.display()))
}

fn file_of(service: &Service, world: &World) -> Result<PathBuf> {
    let folder = |name| world.host.environment.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = folder("HOME").context("HOME is not set")?;
    Ok(service.file(&home, &folder("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"))))
}

/// Runs the commands, and returns whether all succeeded.
fn run_all(commands: &[Vec<String>]) -> Result<bool> {
    let mut all = true;
    for (program, arguments) in commands.iter().filter_map(|command| command.split_first()) {
        let line = format!("{program} {}", arguments.join(" "));
        match Command::new(program).args(arguments).stdin(Stdio::null()).status() {
            Ok(status) if status.success() => output::say(format!("Ran {line}"))?,
            outcome => {
                all = false;
                let why = outcome.map_or_else(|error| error.to_string(), |status| status.to_string());
                output::warn(format!("Failed: {line} ({why})"));
            }
        }
    }
    Ok(all)
}
