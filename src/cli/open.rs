//! `superloop open`

use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, ensure};

use super::context::{Context, refuse_inside_turn};
use super::output;
use crate::store::MACHINE;
use crate::web::address::{Address, write_private};
use crate::world::World;
use crate::world::lock;

/// How long a daemon that has just started, or just been given the setting, may take to listen.
const PATIENCE: Duration = Duration::from_secs(10);
const REDIRECT: &str = "open.html";

/// Open the daemon's web page in a browser
#[derive(clap::Args)]
pub struct Args {
    /// Only print the address, with its token
    #[arg(long)]
    print: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let world = context.world()?;
        let url = url(&world)?;
        output::say(&url)?;
        if !self.print
            && let Err(error) = browse(&url, &world)
        {
            output::warn(format!("No browser was opened: {error:#}. Open the address above yourself."));
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn url(world: &World) -> Result<String> {
    let (private_dir, machine) = (&world.host.private_dir, world.store.machine(world.now()));
    let listen = machine.value.web.listen.ok_or_else(|| match machine.problems.iter().find(|it| it.is_error()) {
        Some(problem) => problem.clone().into(),
        None => anyhow!("there is no page until {MACHINE} asks for one; add this to it:\n\n[web]\nlisten = \"127.0.0.1:0\""),
    })?;
    let deadline = Instant::now() + PATIENCE;
    loop {
        let daemon = lock::holder(private_dir)
            .context("no daemon is running to serve the page; start one with `superloop daemon`")?;
        if let Some(address) =
            Address::read(private_dir).filter(|it| it.pid == daemon.pid && it.listen == listen)
        {
            return address.url().map_err(|cause| {
                anyhow!("the daemon cannot listen on {listen}: {cause}; change `listen` in {MACHINE} (port 0 picks a free one)")
            });
        }
        ensure!(Instant::now() < deadline, "the daemon has not started the page; its log says why");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Opens `url` through a private redirect file, since other users could read the token on a command line.
fn browse(url: &str, world: &World) -> Result<()> {
    let has = |name| world.host.environment.contains_key(name);
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    ensure!(opener == "open" || has("DISPLAY") || has("WAYLAND_DISPLAY"), "there is no display");
    let page = format!(
        "<!doctype html><meta http-equiv=\"refresh\" content=\"0; url={url}\"><title>Superloop</title>\n"
    );
    write_private(&world.host.private_dir, REDIRECT, page.as_bytes())?;
    // Do not wait for the opener: some keep running until the browser exits.
    let mut command = Command::new(opener);
    command
        .arg(world.host.private_dir.join(REDIRECT))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command.spawn().map(drop).with_context(|| format!("cannot run {opener}"))
}
