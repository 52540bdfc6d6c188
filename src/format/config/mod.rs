//! `.superloop/config.json`: the runners, the defaults and the loops' entries.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cast::{self, BUILT_IN_RUNNERS, Casting, DEFAULT_RUNNER, Runner};
use super::json;
use super::problem::{Checked, Problem};
use super::schema::Document;
use super::settings::{self, Layer, Settings};

/// The work that Superloop is given: runners, defaults, and an entry for each loop that needs one.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "Superloop config")]
pub struct ConfigFile {
    /// Where editors find this schema.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    /// A remark for people. It changes nothing.
    #[serde(rename = "$comment")]
    _comment: Option<String>,
    /// Ways to call an agent, by name. claude, codex, gemini and opencode need no entry.
    runners: BTreeMap<String, Runner>,
    /// A runner with the name `default`. To choose a runner by its name, set `defaults.runner`.
    runner: Option<Runner>,
    /// Who plays a role in every loop that does not say.
    #[schemars(schema_with = "cast::by_role::<Casting>")]
    role_defaults: BTreeMap<String, Casting>,
    /// Settings for every loop.
    #[schemars(with = "Settings")]
    #[serde(rename = "defaults")]
    _defaults: serde::de::IgnoredAny,
    /// Settings for single loops. A spec in `.superloop/specs/` needs no entry.
    loops: Vec<EntryInFile>,
    /// What the local development stack must declare.
    dev_env_contract: DevEnvContract,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Loop")]
struct EntryInFile {
    /// The loop's name, which its folder and its branch take.
    #[schemars(extend("format" = "safe-name"))]
    id: String,
    /// The spec's path from the top of the repository, if not `.superloop/specs/ID.md`.
    #[schemars(extend("format" = "inner-path"))]
    spec_file: Option<PathBuf>,
    #[serde(flatten)]
    #[schemars(with = "Settings")]
    _settings: serde::de::IgnoredAny,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DevEnvContract {
    /// The manifest must exist.
    pub require_target_adapter_manifest: bool,
    /// The manifest's path from the top of the repository.
    #[schemars(extend("format" = "inner-path"))]
    pub manifest_path: Option<PathBuf>,
    /// The path of the manifest's schema from the top of the repository.
    #[schemars(extend("format" = "inner-path"))]
    pub schema_path: Option<PathBuf>,
}

/// A config that has passed its checks. The default is that of a repository with none.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Config {
    pub dev_env_contract: DevEnvContract,
    runners: BTreeMap<String, Runner>,
    usual_runner: Option<String>,
    role_defaults: BTreeMap<String, Casting>,
    defaults: Layer,
    loops: Vec<Loop>,
    index: HashMap<String, usize>,
}

#[derive(Debug, Clone, PartialEq)]
struct Loop {
    id: String,
    spec_file: Option<PathBuf>,
    line: usize,
    layer: Layer,
}

/// A loop's entry in `loops[]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry<'a> {
    pub id: &'a str,
    /// Relative to the top of the repository, and never outside it.
    pub spec_file: Option<&'a Path>,
    /// The line of the entry's `id`.
    pub line: usize,
}

impl Loop {
    fn entry(&self) -> Entry<'_> {
        Entry { id: &self.id, spec_file: self.spec_file.as_deref(), line: self.line }
    }
}

impl Config {
    pub fn parse(path: &Path, bytes: &[u8]) -> Checked<Self> {
        let mut document = json::document(path, bytes)?;
        let problems = check(&mut document);
        let (file, warnings) = document.finish::<ConfigFile>(problems)?;

        let loops = file.loops.into_iter().enumerate().map(|(n, EntryInFile { id, spec_file, .. })| Loop {
            id,
            // Without `./`, so that it compares equal to the same file's path from elsewhere.
            spec_file: spec_file.map(|path| path.strip_prefix(".").unwrap_or(&path).to_owned()),
            line: document.line(&format!("/loops/{n}/id")),
            layer: Layer::new(&document, &format!("/loops/{n}")),
        });
        let loops: Vec<_> = loops.collect();
        let mut runners = file.runners;
        runners.extend(file.runner.map(|runner| (DEFAULT_RUNNER.to_owned(), runner)));
        let names = runner_names(&document);
        let usual_runner = names.iter().find(|name| **name == DEFAULT_RUNNER).or(names.first());
        let config = Self {
            dev_env_contract: file.dev_env_contract,
            runners,
            usual_runner: usual_runner.map(|name| (*name).to_owned()),
            role_defaults: file.role_defaults,
            defaults: Layer::new(&document, "/defaults"),
            index: loops.iter().enumerate().map(|(n, entry)| (entry.id.clone(), n)).collect(),
            loops,
        };
        Ok((config, warnings))
    }

    /// The loops' entries, in the order of the file.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.loops.iter().map(Loop::entry)
    }

    pub fn entry(&self, id: &str) -> Option<Entry<'_>> {
        self.find(id).map(Loop::entry)
    }

    /// The runners by name. A lone `runner` is named "default".
    pub fn runners(&self) -> &BTreeMap<String, Runner> {
        &self.runners
    }

    pub fn role_defaults(&self) -> &BTreeMap<String, Casting> {
        &self.role_defaults
    }

    /// The entry for roles that name no runner: "default", or else the first in the file.
    pub(super) fn usual_runner(&self) -> Option<&str> {
        self.usual_runner.as_deref()
    }

    pub(super) fn defaults(&self) -> &Layer {
        &self.defaults
    }

    pub(super) fn entry_layer(&self, id: &str) -> Option<&Layer> {
        self.find(id).map(|entry| &entry.layer)
    }

    fn find(&self, id: &str) -> Option<&Loop> {
        self.loops.get(*self.index.get(id)?)
    }
}

fn check(document: &mut Document) -> Vec<Problem> {
    let entries = document.select("/loops/*").into_iter().map(|(at, _)| at);
    let layers: Vec<_> = ["/defaults".to_owned()].into_iter().chain(entries).collect();
    let mut problems = settings::evict_machine_keys(document, "");
    problems.extend(layers.iter().flat_map(|at| settings::evict_machine_keys(document, at)));
    problems.extend(document.check::<ConfigFile>());

    let runners = runner_names(document);
    for names in ["/role_defaults/*/runner", "/runners/*/fallback", "/runner/fallback"] {
        problems.extend(settings::unknown_runners(document, names, &runners));
    }
    problems.extend(layers.iter().flat_map(|at| settings::check_keys(document, at, &runners)));
    problems.extend(check_runners(document));
    problems.extend(repeated_ids(document));
    problems
}

/// The runners' names, in the order of the file.
fn runner_names<'d>(document: &'d Document) -> Vec<&'d str> {
    let named = document.value["runners"].as_object().into_iter().flat_map(|runners| runners.keys());
    named.map(String::as_str).chain(document.value["runner"].is_object().then_some(DEFAULT_RUNNER)).collect()
}

fn check_runners(document: &Document) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (at, runner) in [document.select("/runners/*"), document.select("/runner")].concat() {
        let name = at.strip_prefix("/runners/").unwrap_or(DEFAULT_RUNNER);
        let is_bare = runner.get("command").is_none_or(|it| it.as_array().is_some_and(Vec::is_empty));
        let lacks_program = match runner.get("command") {
            Some(Value::Array(words)) if let Some(program) = words.first() => {
                program.as_str().is_some_and(|program| program.trim().is_empty())
            }
            _ => is_bare && runner.is_object() && !BUILT_IN_RUNNERS.contains(&name),
        };
        if lacks_program {
            let hint = format!(
                r#"add "command": ["program", "argument"]; only {} need none"#,
                BUILT_IN_RUNNERS.join(", ")
            );
            problems.push(document.fault(&at, "has no command", hint));
        } else if is_bare && runner["protocol"] == "acp" && cast::acp_arguments(name).is_none() {
            problems.push(document.error(
                &format!("{at}/protocol"),
                format!("`{name}` does not speak the Agent Client Protocol"),
                "remove `protocol`, or give the `command` of an adapter",
            ));
        }
        if runner["fallback"] == name {
            let message = format!("{} falls back on itself", document.name(&at));
            problems.push(document.error(
                &format!("{at}/fallback"),
                message,
                "name another runner, or remove it",
            ));
        }
    }
    if document.value["runner"].is_object() && document.value["runners"].get(DEFAULT_RUNNER).is_some() {
        problems.push(document.error(
            "/runner",
            "`runner` and `runners.default` are the same runner",
            "keep one of them",
        ));
    }
    problems
}

/// Finds repeated ids, ignoring letter case, since some file systems would give both loops one folder.
fn repeated_ids(document: &Document) -> Vec<Problem> {
    let mut lines = HashMap::new();
    let repeats = document.select("/loops/*/id").into_iter().filter_map(|(at, id)| {
        let id = id.as_str()?;
        let earlier = lines.insert(id.to_lowercase(), document.line(&at))?;
        let hint = format!("rename this loop or the one on line {earlier}");
        Some(document.error(&at, format!("two loops have the id `{id}`"), hint))
    });
    repeats.collect()
}

#[cfg(test)]
mod tests;
