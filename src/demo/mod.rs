//! `superloop demo`: an example from `examples/`, run by the real daemon in a temporary folder.

mod daemon;
mod stage;
mod story;

use std::time::Duration;

use anyhow::Result;

use self::daemon::Daemon;
use self::stage::Stage;
use self::story::Story;
use crate::embedded;
use crate::setup::Interrupt;
use crate::store::Store;

const POLL: Duration = Duration::from_millis(20);

/// Shows lines to the person who watches.
pub type Say<'a> = &'a dyn Fn(&str) -> Result<()>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Complete,
    Unfinished,
    Interrupted,
}

pub fn names() -> impl Iterator<Item = &'static str> {
    embedded::folders("examples").into_iter()
}

/// Runs the demo. Its folder is kept for inspection, unless the demo is interrupted. No process is left running.
pub fn run(name: &str, runner: Option<&str>, say: Say<'_>) -> Result<Outcome> {
    let interrupt = Interrupt::catch()?;
    let mut stage = Stage::build(name, runner)?;
    say(&story::opening(&stage, runner))?;
    let outcome = perform(&stage, runner.is_some(), &interrupt, say)?;
    if outcome == Outcome::Interrupted {
        drop(stage);
        say("\nInterrupted. The daemon is stopped, and the demo's folder is removed.")?;
    } else {
        say(&story::closing(&stage, outcome)?)?;
        stage.keep();
    }
    Ok(outcome)
}

fn perform(stage: &Stage, slow: bool, interrupt: &Interrupt, say: Say<'_>) -> Result<Outcome> {
    let mut daemon = Daemon::start(stage)?;
    while !daemon.is_up() && !interrupt.has_come() {
        daemon.ensure_running()?;
        std::thread::sleep(POLL);
    }
    say(&format!("Started `superloop daemon` there (pid {}).", daemon.pid()))?;
    stage.drop_spec()?;
    say(&format!("Saved this as {}:", Store::spec_path(&stage.id).display()))?;
    say(&format!("\n{}", story::quoted(stage.spec, "    ")))?;

    let mut story = Story::new(stage.store.folder(&stage.id), slow);
    while !interrupt.has_come() {
        if let Some(outcome) = story.catch_up(say)? {
            return Ok(outcome);
        }
        daemon.ensure_running()?;
        std::thread::sleep(POLL);
    }
    Ok(Outcome::Interrupted)
}
