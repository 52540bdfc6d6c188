//! `superloop shell`

use std::ffi::OsString;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context as _, Result, ensure};
use signal_hook::consts::{SIGHUP, SIGINT};

use super::context::{Context, Which, refuse_inside_turn};
use super::{attend, output};
use crate::control::Control;
use crate::engine::snapshot::Marker;
use crate::query::inspect::Query;

/// Open a shell in a loop's workspace, with the loop paused meanwhile
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Stop the running turn, rather than wait for it
    #[arg(long)]
    now: bool,
    /// Run this in place of $SHELL
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let world = context.world()?;
        let view = self.which.view(&Query::new(&world))?;
        let id = &view.snapshot.id;
        ensure!(view.snapshot.git_state.is_some(), "{id} has not begun, and has no workspace yet");
        let earlier_pause = view.snapshot.markers.get(&Marker::Pause);
        if earlier_pause.is_none() || self.now {
            output::warn(Control::new(&world, &view)?.pause("a person has its shell open", self.now)?);
        }
        let visit = self.visit(context, id);
        let folder = world.store.folder(id);
        match earlier_pause {
            Some(marker) if self.now => folder.set_marker(Marker::Pause, &format!("{}\n", marker.text))?,
            Some(_) => {}
            None => {
                folder.remove_marker(Marker::Pause)?;
                output::warn(format!("{id}: resumed"));
            }
        }
        visit
    }

    fn visit(&self, context: &Context, id: &str) -> Result<ExitCode> {
        let world = context.world()?;
        let snapshot = || Query::new(&world).one(id).map(|view| view.snapshot);
        // Until a turn has been finalized, any change in the workspace is attributed to that turn.
        if !snapshot()?.live.is_empty() {
            attend::until_idle(context.world()?, Some(id.to_owned()))?;
        }
        let snapshot = snapshot()?;
        ensure!(snapshot.live.is_empty(), "{id} still has a turn to finish; see `superloop why {id}`");
        let git_state = snapshot.git_state.context("the loop has no workspace")?;
        if !snapshot.workspace_open {
            if !snapshot.loop_state.set_up.is_empty() {
                world.store.folder(id).set_marker(Marker::Setup, "the worktree was made again\n")?;
            }
            let start = match git_state.branch(id) {
                Some(branch) => world.git.tip(&branch)?,
                None => git_state.head.commit.clone(),
            };
            world.git.open(&git_state.workspace, &start, &snapshot.settings.copy)?;
            if snapshot.loop_state.completion.is_none()
                && world.git.survey(&git_state.workspace)?.head == git_state.head
            {
                world.git.restore(&git_state.workspace, &git_state.code)?;
            }
        }
        if snapshot.loop_state.completion.is_some() {
            output::warn(format!(
                "{id} is complete, so commit what you want on its branch; the worktree is freed again afterwards."
            ));
        }
        // Leave these signals to the shell: this process must survive them to resume the loop afterwards.
        for signal in [SIGINT, SIGHUP] {
            signal_hook::flag::register(signal, Arc::new(AtomicBool::default()))?;
        }
        let shell = [std::env::var_os("SHELL").unwrap_or_else(|| "sh".into())];
        let words = if self.command.is_empty() { &shell[..] } else { &self.command };
        let status =
            Command::new(&words[0]).args(&words[1..]).current_dir(&git_state.workspace.path).status();
        Ok(output::exit_code(status.with_context(|| format!("cannot run {}", words[0].display()))?.success()))
    }
}
