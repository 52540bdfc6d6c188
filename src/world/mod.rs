//! Everything outside the engine, behind interfaces that a simulation can replace.

mod installs;
pub mod local_stack;
pub mod lock;
pub mod placement;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::engine::snapshot::Outside;
use crate::format::cast::{BUILT_IN_RUNNERS, Cast, Runner};
use crate::format::launch::{Launch, file};
use crate::format::problem::Problem;
use crate::gates::Access;
use crate::git::{Git, Repository};
use crate::keeper::{Keepers, Processes};
use crate::runner::{self, Invocation, Place};
use crate::store::Store;
use crate::store::history::History;

pub struct World {
    pub store: Store,
    pub git: Arc<dyn Git>,
    pub keepers: Arc<dyn Keepers>,
    pub clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
    pub host: Host,
}

/// What does not change while the process runs.
#[derive(Debug, Clone)]
pub struct Host {
    pub has_repository: bool,
    /// The folder for locks, and for files that only the user may read. `git clean` does not reach it.
    pub private_dir: PathBuf,
    /// For worktrees, and the desks of turns that work apart.
    pub worktrees_dir: PathBuf,
    pub environment: BTreeMap<String, OsString>,
    pub zone: TimeZone,
    pub as_root: bool,
    /// Runners take their `fast_args`.
    pub fast: bool,
}

impl Host {
    pub fn new(private_dir: PathBuf, worktrees_dir: PathBuf, has_repository: bool) -> Self {
        Self {
            has_repository,
            private_dir,
            worktrees_dir,
            environment: std::env::vars_os()
                .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
                .collect(),
            zone: TimeZone::system(),
            as_root: rustix::process::geteuid().is_root(),
            fast: false,
        }
    }

    pub fn of(repository: &Repository) -> Self {
        Self::new(repository.private_dir(), repository.worktrees_dir(), true)
    }

    /// An environment variable. An empty value counts as unset.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.get(name)?.to_str().filter(|value| !value.is_empty())
    }
}

impl World {
    /// A world with the real clock, which can observe keepers but not start them.
    pub fn new(store: Store, git: Arc<dyn Git>, host: Host) -> Self {
        Self { store, git, keepers: Arc::new(Processes::observer()), clock: Box::new(Timestamp::now), host }
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// The executable that `program` names: on PATH, or from the checkout if it has a slash.
    pub fn find_program(&self, program: &str) -> Option<PathBuf> {
        if program.contains('/') {
            return Some(self.store.root.join(program.strip_prefix("./").unwrap_or(program)))
                .filter(|path| self.runs(path));
        }
        self.programs_on_path(program).next()
    }

    /// A worktree gets nothing from the person's active environment.
    pub fn is_installed_for_worktrees(&self, program: &str) -> bool {
        let active = self.host.variable("VIRTUAL_ENV");
        self.programs_on_path(program).any(|path| active.is_none_or(|it| !path.starts_with(it)))
    }

    fn programs_on_path(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let folders = self.host.environment.get("PATH").into_iter().flat_map(std::env::split_paths);
        folders.map(move |folder| folder.join(name)).filter(|path| self.runs(path))
    }

    fn runs(&self, path: &Path) -> bool {
        self.store.disk.stat(path).is_ok_and(|stat| stat.is_some_and(|stat| stat.executable))
    }

    /// Finds a program such as `./agent.sh` in the checkout: it may be uncommitted, and agents can edit a worktree's.
    pub fn located(&self, mut argv: Vec<String>) -> Vec<String> {
        if let Some(program) = argv.first_mut().filter(|program| program.contains('/'))
            && let Some(found) = self.find_program(program)
        {
            *program = found.to_string_lossy().into_owned();
        }
        argv
    }

    /// How to start the agent process for `cast`.
    pub fn invocation(&self, cast: &Cast, entry: &Runner, launch: &Launch) -> Invocation {
        let (desk, starts_below) = (&launch.desk, launch.project.directory.is_some());
        let place = Place {
            workspace: &launch.cwd,
            starts_below,
            prompt_file: &desk.join(file::PROMPT),
            last_message_file: &desk.join(file::LAST_MESSAGE),
            as_root: self.host.as_root,
            fast: self.host.fast,
            sandboxed: self.store.machine(self.now()).value.sandbox.enabled,
            caches: &self.host.caches(),
        };
        let mut invocation = runner::invocation(cast, entry, &place);
        // A file on the runner's command line, such as a script, is named from the top.
        if starts_below {
            for word in invocation.argv.iter_mut().skip(1) {
                let path = launch.cwd.join(&word);
                if path.extension().is_some() && self.store.has(&path) {
                    *word = path.to_string_lossy().into_owned();
                }
            }
        }
        Invocation { argv: self.located(invocation.argv), ..invocation }
    }

    /// Blanks the variables that hold webhook URLs and tokens, since whatever a turn prints is logged.
    pub fn without_secrets(&self, mut launch: Launch) -> Launch {
        let machine = self.store.machine(self.now());
        let webhooks = machine.value.notify.webhooks.iter();
        let names = webhooks.flat_map(|webhook| webhook.url_env.iter().chain(&webhook.token_env));
        launch.env.extend(names.map(|name| (name.clone(), String::new())));
        launch
    }

    pub fn in_shell(&self, commands: &[String]) -> Vec<Vec<String>> {
        let shell = if self.find_program("bash").is_some() { "bash" } else { "sh" };
        commands.iter().map(|command| vec![shell.to_owned(), "-c".to_owned(), command.clone()]).collect()
    }

    /// Whether turns run on other machines.
    pub fn is_remote(&self) -> bool {
        !self.store.machine(self.now()).value.launcher.command.is_empty()
    }

    pub fn check_runner(&self, name: &str, entry: &Runner) -> Result<(), Problem> {
        let program = runner::program(name, entry);
        let is_far = self.is_remote() && (program.starts_with('/') || !program.contains('/'));
        // A placeholder is known only once it is filled in.
        if is_far || program.contains('{') || self.find_program(program).is_some() {
            return Ok(());
        }
        let (fault, hint) = if program.contains('/') {
            ("is not an executable file", format!("check the path, and run `chmod +x {program}`"))
        } else {
            ("was not found on PATH", format!("install {program}, or name another runner"))
        };
        let message = format!("runner `{name}` needs `{program}`, which {fault}");
        Err(Problem::error(&self.store.config_path, 1, message, hint))
    }

    /// The world as the files tell it, with no peers yet.
    pub fn outside(&self) -> Outside {
        Outside {
            machine: Arc::clone(&self.store.machine(self.now()).value),
            limits: Arc::new(self.store.limits()),
            installed: self.installed_runners(),
            zone: self.host.zone.clone(),
            has_repository: self.host.has_repository,
            ..Outside::default()
        }
    }

    /// Runs `check` with what a gate may reach.
    pub fn with_access<T>(&self, check: impl FnOnce(&Access<'_>) -> T) -> T {
        check(&Access {
            disk: &*self.store.disk,
            git: &*self.git,
            root: &self.store.root,
            has_program: &|name| self.find_program(name).is_some(),
            branches_in_use: &|| self.branches_in_use(),
        })
    }

    fn branches_in_use(&self) -> anyhow::Result<BTreeSet<String>> {
        let specs = self.store.specs(&self.store.config(self.now()).value)?;
        let branch = |id: &String| {
            let folder = self.store.folder(id);
            let mut history = History::from_checkpoint(&folder);
            history.refresh(&folder).ok()?;
            let git_state =
                history.loop_state.git_state.as_ref().or_else(|| history.live.first()?.git_state.as_ref())?;
            if history.loop_state.completion.is_none() { git_state.head.branch.clone() } else { None }
        };
        Ok(specs.keys().filter_map(branch).collect())
    }

    pub fn installed_runners(&self) -> Arc<[String]> {
        BUILT_IN_RUNNERS
            .into_iter()
            .filter(|name| self.find_program(name).is_some())
            .map(str::to_owned)
            .collect()
    }
}

impl Host {
    /// The usual build caches that exist here. None is a folder on `PATH`.
    fn caches(&self) -> Vec<PathBuf> {
        const CACHES: [(&str, &str, &str); 9] = [
            ("XDG_CACHE_HOME", ".cache", ""),
            ("CARGO_HOME", ".cargo", "registry"),
            ("CARGO_HOME", ".cargo", "git"),
            ("npm_config_cache", ".npm", ""),
            ("XDG_DATA_HOME", ".local/share", "pnpm/store"),
            ("GOPATH", "go", "pkg"),
            ("GRADLE_USER_HOME", ".gradle", "caches"),
            ("", ".m2", "repository"),
            ("", "Library", "Caches"),
        ];
        let named = |variable: &str| self.environment.get(variable).map(PathBuf::from);
        let folders = CACHES.iter().filter_map(|(variable, default, below)| {
            Some(
                named(variable)
                    .or_else(|| Some(named("HOME")?.join(default)))?
                    .join(below)
                    .components()
                    .collect::<PathBuf>(),
            )
        });
        folders.filter(|folder| folder.is_absolute() && folder.is_dir()).collect()
    }
}
