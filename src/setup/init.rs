//! A repository's first config, from what is found in it and on this machine.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::detect::{Project, Toolchain};
use crate::disk::Durability;
use crate::format::problem::Problem;
use crate::format::{json, schema};
use crate::git::{Repository, hooks};
use crate::store::{self, Store};
use crate::world::World;

const SCHEMA: &str = "config.schema.json";
const SECRETS: [&str; 4] = [".env", ".env.local", ".env.test", ".env.test.local"];

const FILL_IN: &str = "No test command was found. Put the command that runs your tests in defaults.tests.commands, \
    and what a fresh clone needs before that in defaults.setup. Then run `superloop doctor`.";

pub struct Found {
    /// The runners found. The config uses the first.
    pub runners: Vec<String>,
    /// The package of a monorepo, from the top.
    pub directory: Option<String>,
    pub toolchains: Vec<Toolchain>,
    pub copy: Vec<String>,
    pub hooks: Vec<&'static str>,
    pub is_on_github: bool,
    /// Where `init` could be run instead, if this folder has no tests.
    pub packages: Vec<PathBuf>,
    pub problems: Vec<Problem>,
}

impl Found {
    /// `folder` is where the person is, from the top.
    pub fn in_checkout(world: &World, repository: &Repository, folder: &Path) -> Self {
        let is_installed = |program: &str| world.is_installed_for_worktrees(program);
        let project = Project { store: &world.store, folder: folder.to_owned(), is_installed: &is_installed }
            .enclosing_package();
        let toolchains = project.toolchains();
        let is_ignored =
            |file: &String| repository.ignored(&["--", file]).is_ok_and(|listed| listed.contains(file));
        let secrets = project.folder.ancestors().flat_map(|folder| SECRETS.map(|file| folder.join(file)));
        let secrets =
            secrets.filter(|file| world.store.has(file)).map(|file| file.to_string_lossy().into_owned());
        let is_untested = toolchains.iter().all(|toolchain| toolchain.test.is_none());
        Self {
            runners: world.installed_runners().to_vec(),
            directory: Some(project.folder.to_string_lossy().into_owned()).filter(|it| !it.is_empty()),
            copy: secrets.filter(is_ignored).collect(),
            hooks: hooks::in_gate(&world.git.commit_hooks()),
            is_on_github: repository.is_on_github(),
            packages: if is_untested { project.packages_below() } else { Vec::new() },
            problems: project.problems(),
            toolchains,
        }
    }

    pub fn setup(&self) -> Vec<String> {
        self.toolchains.iter().flat_map(|toolchain| toolchain.setup.clone()).collect()
    }

    pub fn tests(&self) -> Vec<String> {
        self.toolchains.iter().filter_map(|toolchain| toolchain.test.clone()).collect()
    }

    /// The keys under `defaults`, each with its value and what it is good for.
    fn settings(&self) -> Vec<Setting> {
        let filled = |list: Vec<String>| (!list.is_empty()).then(|| json!(list));
        let rows = [
            ("runner", self.runners.first().map(|it| json!(it)), ""),
            ("workspace", Some(json!("worktree")), ""),
            (
                "directory",
                self.directory.as_ref().map(|it| json!(it)),
                "set-up, tests and agents start in this package",
            ),
            (
                "own_environment",
                Some(json!(true)),
                "a worktree uses its own .venv and build folder, and never yours",
            ),
            ("setup", filled(self.setup()), "gives each worktree its own environment"),
            ("copy", filled(self.copy.clone()), "git ignores these files, so a worktree lacks them"),
            ("tests.commands", Some(json!(self.tests())), "the project's tests"),
            ("tests.env", Some(json!({ "CI": "true" })), "no test command watches files or writes snapshots"),
            ("proof", Some(json!("strict")), "a loop completes only if its tests show the change"),
            ("pace", Some(json!("lean")), "fewer agent calls"),
            ("git.history", Some(json!("squash")), "one commit for each loop"),
            (
                "git.hooks",
                (!self.hooks.is_empty()).then(|| json!(true)),
                "the repository's commit hooks check each change",
            ),
            (
                "git.follow_up",
                self.is_on_github.then(|| json!(3)),
                "a loop mends what goes wrong on its pull request",
            ),
        ];
        rows.into_iter()
            .filter_map(|(key, value, purpose)| Some(Setting { key, value: value?, purpose }))
            .collect()
    }

    /// What `init` would write, and the config does not set. Keys that say how the project is built are also
    /// suggested if they differ, unless `only_unset`.
    pub fn suggestions(&self, store: &Store, only_unset: bool) -> Result<Vec<Setting>> {
        let Some(saved) = store.file(&store.config_path)? else { return Ok(Vec::new()) };
        let config = json::document(&store.config_path, &saved.bytes)?.value;
        let is_open = |setting: &Setting| match config["defaults"]
            .pointer(&format!("/{}", setting.key.replace('.', "/")))
        {
            Some(set) => {
                !only_unset
                    && *set != setting.value
                    && ["directory", "setup", "tests.commands"].contains(&setting.key)
            }
            None => true,
        };
        let is_useful = |setting: &Setting| !setting.purpose.is_empty() && setting.value != json!([]);
        Ok(self.settings().into_iter().filter(is_useful).filter(is_open).collect())
    }

    fn config(&self) -> Value {
        let mut config = json!({ "$schema": format!("./{SCHEMA}") });
        if self.tests().is_empty() {
            config["$comment"] = json!(FILL_IN);
        }
        for Setting { key, value, .. } in self.settings() {
            *key.split('.').fold(&mut config["defaults"], |table, name| &mut table[name]) = value;
        }
        config
    }

    /// Writes the config. If it replaces a different one, returns the path of the backup.
    pub fn write(&self, store: &Store) -> Result<Option<PathBuf>> {
        let write =
            |path: &Path, bytes: &[u8]| store.disk.write(&store.root.join(path), bytes, Durability::Durable);
        let config = store::to_json(&self.config())?;
        let mut kept = None;
        if let Some(old) = store.file(&store.config_path)?.filter(|old| old.bytes != config) {
            let mut names =
                (1..).map(|number| store.config_path.with_added_extension(format!("old-{number}")));
            write(kept.insert(names.find(|name| !store.has(name)).unwrap_or_default()), &old.bytes)?;
        }
        write(
            &store.config_path.with_file_name(SCHEMA),
            &store::to_json(&schema::of::<crate::format::config::ConfigFile>())?,
        )?;

        let gitignore = PathBuf::from(store::GITIGNORE);
        let own = store.text(&gitignore)?.map(|(text, _)| text).unwrap_or_default();
        let lacking = store::IGNORED.lines().filter(|line| !own.lines().any(|there| there.trim() == *line));
        write(
            &gitignore,
            own.lines().chain(lacking).flat_map(|line| [line, "\n"]).collect::<String>().as_bytes(),
        )?;

        store.disk.make_folder(&store.root.join(store::SPECS))?;
        write(&store.config_path, &config)?;
        Ok(kept)
    }
}

pub struct Setting {
    pub key: &'static str,
    pub value: Value,
    /// Empty for a key whose built-in value does as well.
    pub purpose: &'static str,
}
