//! `superloop debate`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};

use super::context::{Context, refuse_inside_turn};
use super::{attend, output};
use crate::control::Control;
use crate::disk::FileSystem;
use crate::engine::Until;
use crate::format::text;
use crate::git::{NoRepository, state_dir};
use crate::query::inspect::{LoopView, Query};
use crate::store::lone::{self, Lone};
use crate::store::{self, Store};
use crate::world::{Host, World};

const TERMS_VARIABLE: &str = "DEBATE_CONFIG";

/// Debate the problem.md of a folder, with no git needed; run it again to resume
#[derive(clap::Args)]
#[command(after_help = "DEBATE_CONFIG names a file to use in place of DIR/debate-config.json.")]
pub struct Args {
    /// Holds problem.md, and optionally context/ and debate-config.json; the results go to DIR/debate/
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let (shown, problem) = (self.folder.display(), self.folder.join(lone::PROBLEM));
        ensure!(problem.is_file(), "there is no {}; write there what is to be debated", problem.display());
        let lone = layout(&self.folder)?;
        lone.check_room()?;
        let world = world(context, &lone)?;
        let query = Query::new(&world);
        let view = query.one(lone::ID)?;
        if !view.snapshot.is_valid() {
            view.problems.iter().for_each(output::warn);
            return Ok(ExitCode::FAILURE);
        }
        // Running the command again means that the person has fixed the cause of the stop, so restart the debate.
        if view.status.until == Until::Edited {
            Control::new(&world, &view)?.start()?;
        }
        loop {
            if attend::until_idle(self::world(context, &lone)?, Some(lone::ID.into()))?.is_none() {
                output::say("Run the same command again to go on.")?;
                return Ok(ExitCode::FAILURE);
            }
            let view = Query::new(&world).one(lone::ID)?;
            if view.status.state.is_complete() {
                return Ok(ExitCode::SUCCESS);
            }
            let Some((seat, question)) = question(&view) else {
                if lone.is_only_a_debate() {
                    output::say(format!("Commands such as `superloop why` work inside {shown}."))?;
                }
                output::say("Once that is dealt with, run the same command again.")?;
                return Ok(ExitCode::FAILURE);
            };
            output::say(format!("\n{seat} asks:\n\n{question}"))?;
            let Some(answer) = ask()? else {
                let file = self.folder.join(store::folder::INBOX).join("answer.md");
                let file = file.display();
                output::say(format!("\nWrite your answer to {file}, and run the same command again."))?;
                return Ok(ExitCode::FAILURE);
            };
            Control::new(&world, &view)?.note(&answer)?;
        }
    }
}

/// The world of a standalone debate that has run in the context's folder, if the folder is used only for that.
pub fn begun_in(context: &Context) -> Result<Option<World>> {
    if !Lone::new(context.repo.clone(), None).is_only_a_debate() {
        return Ok(None);
    }
    world(context, &layout(&context.repo)?).map(Some)
}

fn layout(folder: &Path) -> Result<Lone> {
    let terms = std::env::var_os(TERMS_VARIABLE).filter(|path| !path.is_empty()).map(fs_err::canonicalize);
    let terms = terms.transpose().with_context(|| format!("{TERMS_VARIABLE} names no file"))?;
    Ok(Lone::new(fs_err::canonicalize(folder)?, terms))
}

fn world(context: &Context, lone: &Lone) -> Result<World> {
    // The root is the folder that has the config: runner paths, roles and superloop.toml are relative to it.
    let repository = context.repository().ok().map(|repository| repository.root().to_owned());
    let configured =
        |root: &&PathBuf| [store::CONFIG, store::MACHINE].iter().any(|file| root.join(file).exists());
    let root = [&lone.folder].into_iter().chain(&repository).find(configured).unwrap_or(&lone.folder);
    let mut store = Store::new(Arc::new(FileSystem), root.clone());
    store.lone = Some(lone.clone());
    if let Some(config) = &context.config {
        store.config_path = fs_err::canonicalize(config)?;
    }
    let host = Host::new(lone.records(), state_dir(&lone.folder, |name| std::env::var_os(name)), false);
    Ok(World::new(store, Arc::new(NoRepository), host))
}

/// The seat that will get the next note, and its full question.
fn question(view: &LoopView) -> Option<(&str, &str)> {
    view.questions().find(|(seat, _)| view.status.hint.starts_with(&format!("{seat} asks")))
}

/// Reads the person's answer. None if nobody is there to answer.
fn ask() -> Result<Option<String>> {
    if !std::io::stdin().is_terminal() {
        return Ok(None);
    }
    output::say("\nType your answer, and end it with an empty line:")?;
    let mut answer = String::new();
    for line in std::io::stdin().lines() {
        let line = line?;
        if text::trim(&line).is_empty() {
            break;
        }
        answer += &format!("{line}\n");
    }
    Ok(Some(answer).filter(|answer| !answer.is_empty()))
}
