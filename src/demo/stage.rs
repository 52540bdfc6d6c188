//! The temporary folder: a repository made from an example, and all else that the demo writes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::disk::{Durability, FileSystem};
use crate::embedded;
use crate::format::{json, spec};
use crate::store::{self, Store};

const LONGEST_ID: usize = 24;

/// Set in the demo repository's git config, so that the user's own config is neither needed nor applied.
const GIT_SETTINGS: [(&str, &str); 4] = [
    ("user.name", "Superloop demo"),
    ("user.email", "demo@example.invalid"),
    ("core.excludesFile", "/dev/null"),
    ("core.attributesFile", "/dev/null"),
];

pub struct Stage {
    pub top: PathBuf,
    /// The demo project's store.
    pub store: Store,
    pub id: String,
    pub spec: &'static str,
    folder: TempDir,
}

impl Stage {
    pub fn build(name: &str, runner: Option<&str>) -> Result<Self> {
        let file = |file: &str| embedded::file(&format!("examples/{name}/{file}"));
        let needed = |wanted| file(wanted).with_context(|| format!("the example `{name}` has no {wanted}"));
        let spec = needed("spec.md")?;
        let title = spec::parse(Path::new(name), spec).title;
        let id = title.and_then(|title| spec::loop_id(&format!("{title}.md")));
        let id = id.filter(|id| id.len() <= LONGEST_ID).unwrap_or_else(|| name.to_owned());

        let folder = tempfile::Builder::new().prefix("superloop-demo-").tempdir()?;
        let top = fs_err::canonicalize(folder.path())?;
        let store = Store::new(Arc::new(FileSystem), top.join("project"));
        let stage = Self { top, store, id, spec, folder };

        for (path, text) in embedded::below(&format!("examples/{name}/project")) {
            stage.write(path, text.as_bytes())?;
        }
        stage.write(stage.script(), needed("agent.sh")?.as_bytes())?;
        stage.write(store::CONFIG, &store::to_json(&stage.config(file("config.json"), runner)?)?)?;
        stage.write(store::GITIGNORE, store::IGNORED.as_bytes())?;
        stage.git(&["init", "--quiet", "--template=", "--initial-branch=main"])?;
        for (key, value) in GIT_SETTINGS {
            stage.git(&["config", key, value])?;
        }
        stage.git(&["add", "--all"])?;
        stage.git(&["-c", "maintenance.auto=false", "commit", "--quiet", "--message=Begin the project"])?;
        Ok(stage)
    }

    pub fn script(&self) -> PathBuf {
        self.top.join("agent.sh")
    }

    /// The example's settings, with the demo's agent in every role.
    fn config(&self, own: Option<&str>, runner: Option<&str>) -> Result<Value> {
        let own = json::document(Path::new("config.json"), own.unwrap_or("{}").as_bytes())?.value;
        let mut config: Map<String, Value> = serde_json::from_value(own)?;
        let runners = match runner {
            Some(built_in) => json!({ built_in: {} }),
            None => json!({ "script": { "command": ["sh", serde_json::to_value(self.script())?] } }),
        };
        config.insert("runners".into(), runners);
        Ok(config.into())
    }

    pub fn drop_spec(&self) -> Result<()> {
        self.write(Store::spec_path(&self.id), self.spec.as_bytes())
    }

    fn write(&self, path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        Ok(self.store.disk.write(&self.store.root.join(path), bytes, Durability::Derived)?)
    }

    /// A command that runs in the project, isolated from the user's git config, state directory and service manager.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.store.root).stdin(Stdio::null()).env_remove("NOTIFY_SOCKET");
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"GIT_") && name != "GIT_EXEC_PATH" {
                command.env_remove(name);
            }
        }
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("XDG_STATE_HOME", self.top.join("state"));
        command
    }

    pub fn git(&self, words: &[&str]) -> Result<String> {
        let output = self.command("git").args(words).output().context("cannot run git; is it installed?")?;
        let cli_error = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "git {} failed: {}", words.join(" "), cli_error.trim());
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Keeps the folder, which is otherwise deleted on drop.
    pub fn keep(&mut self) {
        self.folder.disable_cleanup(true);
    }
}
