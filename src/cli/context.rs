//! What every command shares: the repository, and the way to name a loop.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};

use super::logging::LogFormat;
use super::output;
use crate::control::Control;
use crate::disk::FileSystem;
use crate::format::launch::TURN_VARIABLE;
use crate::format::text::some_of;
use crate::git::{Git, NoRepository, Repository};
use crate::query::inspect::{LoopView, Query};
use crate::store::{self, Store};
use crate::world::{Host, World};

pub const NO_LOOP: &str = "there is no loop yet; save a spec in .superloop/specs/";

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Context {
    /// The repository, or any folder in it
    #[arg(long, global = true, value_name = "DIR", default_value = ".")]
    pub repo: PathBuf,
    /// The config file, if not .superloop/config.json
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// How the daemon writes its log to standard error
    #[arg(long, global = true, value_enum, value_name = "FORMAT", default_value_t)]
    pub log_format: LogFormat,
    /// A further JSON Schema for `validate` to check the config against
    #[arg(long, global = true, value_name = "FILE", hide = true)]
    pub schema: Option<PathBuf>,
}

impl Context {
    pub fn repository(&self) -> Result<Repository> {
        Repository::discover(&self.repo)
    }

    /// Where the person is, from `root`. Empty if that is outside it, as in a loop's worktree.
    pub fn folder_in(&self, root: &Path) -> PathBuf {
        let folder = fs_err::canonicalize(&self.repo).unwrap_or_default();
        folder.strip_prefix(root).map(Path::to_owned).unwrap_or_default()
    }

    /// In a folder where `superloop debate` has run, every command is about that debate.
    pub fn world(&self) -> Result<World> {
        if let Some(world) = super::debate::begun_in(self)? {
            return Ok(world);
        }
        self.world_of(Arc::new(self.repository()?))
    }

    /// For commands that only read files, and so need no repository.
    pub fn world_anywhere(&self) -> Result<World> {
        if let Ok(repository) = self.repository() {
            return self.world_of(Arc::new(repository));
        }
        let folder = fs_err::canonicalize(&self.repo)?;
        let root = folder.ancestors().find(|above| above.join(store::HOME).is_dir()).unwrap_or(&folder);
        let unused = root.join(store::HOME);
        self.world_in(root, Arc::new(NoRepository), Host::new(unused.clone(), unused, false))
    }

    pub fn world_of(&self, repository: Arc<Repository>) -> Result<World> {
        let mut world = self.world_in(repository.root(), repository.clone(), Host::of(&repository))?;
        world.store.locate = Some(Box::new(move |workspace| repository.locate(workspace)));
        Ok(world)
    }

    fn world_in(&self, root: &Path, git: Arc<dyn Git>, host: Host) -> Result<World> {
        let mut store = Store::new(Arc::new(FileSystem), root.to_owned());
        if let Some(config) = &self.config {
            let path = fs_err::canonicalize(config)
                .or_else(|error| fs_err::canonicalize(store.root.join(config)).map_err(|_| error))?;
            store.config_path = path.strip_prefix(&store.root).unwrap_or(&path).to_owned();
        }
        Ok(World::new(store, git, host))
    }

    /// Runs a steering command on one loop, and prints its result.
    pub fn steer(
        &self,
        which: &Which,
        command: impl Fn(&Control<'_>, &LoopView) -> Result<String>,
    ) -> Result<ExitCode> {
        self.steer_chosen(|query| Ok(vec![which.view(query)?]), command)
    }

    /// Runs a steering command on the named loop, or else on every loop for which `concerns` is true.
    pub fn steer_each(
        &self,
        which: &Which,
        concerns: impl Fn(&LoopView) -> bool,
        if_none: &str,
        command: impl Fn(&Control<'_>) -> Result<String>,
    ) -> Result<ExitCode> {
        let choose = |query: &Query<'_>| {
            let mut views = which.views(query)?;
            views.retain(|view| which.named().is_some() || concerns(view));
            if views.is_empty() {
                output::say(if_none)?;
            }
            Ok(views)
        };
        self.steer_chosen(choose, |control, _| command(control))
    }

    fn steer_chosen(
        &self,
        choose: impl Fn(&Query<'_>) -> Result<Vec<LoopView>>,
        command: impl Fn(&Control<'_>, &LoopView) -> Result<String>,
    ) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let world = self.world()?;
        let query = Query::new(&world);
        let views = choose(&query)?;
        for view in &views {
            output::say(command(&Control::new(&world, view)?, view)?)?;
        }
        if query.daemon.is_none() && !views.is_empty() {
            output::say(
                "No daemon is running; the next `superloop daemon` or `superloop run` acts on this.",
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// An agent must not approve its own work, or start a daemon that would outlive its turn.
pub fn refuse_inside_turn() -> Result<()> {
    ensure!(
        std::env::var_os(TURN_VARIABLE).is_none(),
        "this command is for people, and does not run inside a turn ({TURN_VARIABLE} is set)"
    );
    Ok(())
}

/// A loop, named as `ID` or as `--loop ID`.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Which {
    /// The loop: its spec's name without .md
    #[arg(value_name = "ID")]
    pub id: Option<String>,
    /// The same as ID
    #[arg(long = "loop", value_name = "ID")]
    pub flagged: Option<String>,
}

impl Which {
    pub fn named(&self) -> Option<&str> {
        self.flagged.as_deref().or(self.id.as_deref())
    }

    /// Joins the WORDS of a command such as `note ID WORDS`. With `--loop`, the first positional is a word too.
    pub fn words(&self, rest: &[String]) -> String {
        let first = if self.flagged.is_some() { self.id.as_ref() } else { None };
        first.into_iter().chain(rest).map(String::as_str).collect::<Vec<_>>().join(" ")
    }

    /// The loop that is named, or the only one that there is.
    pub fn view(&self, query: &Query<'_>) -> Result<LoopView> {
        let mut views = self.views(query)?;
        ensure!(
            views.len() < 2,
            "say which loop: {}",
            some_of(views.iter().map(|view| &view.snapshot.id), 12)
        );
        views.pop().context(NO_LOOP)
    }

    /// The loop that is named, or all.
    pub fn views(&self, query: &Query<'_>) -> Result<Vec<LoopView>> {
        query.chosen(self.named())
    }
}
