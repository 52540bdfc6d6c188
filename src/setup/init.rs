//! A repository's first config, from what is found in it and on this machine.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::detect;
use crate::disk::Durability;
use crate::format::schema;
use crate::git::Repository;
use crate::store::{self, Store};
use crate::world::World;

const SCHEMA: &str = "config.schema.json";
const SECRETS: [&str; 4] = [".env", ".env.local", ".env.test", ".env.test.local"];

pub struct Found {
    /// The runners found. The config uses the first.
    pub runners: Vec<String>,
    pub toolchains: Vec<&'static str>,
    pub setup: Vec<String>,
    pub tests: Vec<String>,
    pub copy: Vec<String>,
}

impl Found {
    pub fn in_checkout(world: &World, repository: &Repository) -> Self {
        let toolchains = detect::toolchains(&world.store);
        let is_ignored = |file: &&str| {
            let listed =
                repository.output(&["ls-files", "--others", "--ignored", "--exclude-standard", "--", file]);
            listed.is_ok_and(|listed| listed.trim() == *file)
        };
        Self {
            runners: world.installed_runners().to_vec(),
            toolchains: toolchains.iter().map(|found| found.name).collect(),
            setup: toolchains.iter().filter_map(|found| found.setup.clone()).collect(),
            tests: toolchains.iter().filter_map(|found| found.test.clone()).collect(),
            copy: SECRETS
                .into_iter()
                .filter(|file| world.store.has(file))
                .filter(is_ignored)
                .map(Into::into)
                .collect(),
        }
    }

    fn config(&self) -> Value {
        let mut defaults = json!({ "workspace": "worktree", "proof": "strict", "pace": "lean", "git": { "history": "squash" } });
        if let Some(runner) = self.runners.first() {
            defaults["runner"] = json!(runner);
        }
        for (key, list) in [("setup", &self.setup), ("copy", &self.copy)] {
            if !list.is_empty() {
                defaults[key] = json!(list);
            }
        }
        defaults["tests"] = json!({ "commands": self.tests });
        json!({ "$schema": format!("./{SCHEMA}"), "defaults": defaults })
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
