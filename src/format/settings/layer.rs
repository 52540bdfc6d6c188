//! One place where loop keys are written: the defaults, an entry, or a spec's front matter.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Settings, debate, gates, prerequisites, steps};
use crate::format::cast::{self, BUILD_ROLES, BUILT_IN_RUNNERS, Runner};
use crate::format::machine::Machine;
use crate::format::problem::{Checked, Problem};
use crate::format::schema::{Document, near_miss};

/// Front matter that belongs to site generators and note-taking tools.
const FOREIGN_KEYS: [&str; 6] = ["title", "tags", "date", "author", "description", "status"];

const COMMANDS: [&str; 3] = ["/tests/commands", "/setup", "/git/pre_commit_commands"];

const RUNNER_NAMES: [&str; 5] = [
    "/runner",
    "/roles/*/runner",
    "/steps/tiers/*/runner",
    "/debate/agents/*/runner",
    "/debate/judge/runner",
];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Layer {
    keys: Map<String, Value>,
    lineup: Option<Vec<String>>,
    deferred_problems: Vec<(DeferredProblem, Problem)>,
}

/// Something written here that is a problem or not, depending on the other layers.
#[derive(Debug, Clone, PartialEq)]
enum DeferredProblem {
    UnsupportedGate(&'static str),
    CustomRole(String),
}

impl Layer {
    /// The keys of the object at `at`, in a document that has passed its checks.
    pub fn new(document: &Document, at: &str) -> Self {
        let mut keys = document.value.pointer(at).and_then(Value::as_object).cloned().unwrap_or_default();
        let lineup = match keys.get("roles") {
            Some(Value::Object(present)) if keys.get("spec_file").is_some_and(Value::is_string) => Some(
                BUILD_ROLES.into_iter().filter(|role| present.contains_key(*role)).map(Into::into).collect(),
            ),
            Some(Value::Array(_)) => keys.remove("roles").and_then(|list| serde_json::from_value(list).ok()),
            _ => None,
        };
        // Short forms are spelt out, so that they merge with long ones.
        if let Some(approval @ Value::Bool(_)) = keys.get_mut("approval") {
            *approval = json!({"enabled": approval, "require_on_completion": true});
        }
        if let Some(Value::Object(tiers)) = keys.get_mut("steps").and_then(|steps| steps.get_mut("tiers")) {
            steps::rename_aliases(tiers);
        }
        Self { keys, lineup, deferred_problems: deferred_problems(document, at) }
    }

    /// What an entry with `spec_file` gets unless something says otherwise.
    pub(super) fn implied_by_spec_file() -> Self {
        let keys = [("workspace".to_owned(), json!("in_place")), ("lifecycle".to_owned(), json!({}))];
        Self { keys: keys.into_iter().collect(), ..Self::default() }
    }

    pub(super) fn front_matter(
        path: &Path,
        yaml: &str,
        first_line: usize,
        runners: &BTreeMap<String, Runner>,
    ) -> Checked<Self> {
        let mut document = Document::yaml(path, yaml, first_line)?;
        match &mut document.value {
            Value::Null => return Ok(Default::default()),
            Value::Object(keys) => keys.retain(|key, _| !FOREIGN_KEYS.contains(&key.as_str())),
            _ => {
                let hint = "write `key: value` lines between the two `---`, or remove both";
                return Err(vec![document.error("", "the front matter holds no settings", hint)]);
            }
        }
        let mut problems = evict_machine_keys(&mut document, "");
        problems.extend(document.check::<Settings>());
        problems.extend(check_keys(&document, "", &runners.keys().map(String::as_str).collect::<Vec<_>>()));
        let (serde::de::IgnoredAny, warnings) = document.finish(problems)?;
        Ok((Self::new(&document, ""), warnings))
    }

    pub(super) fn sets(&self, key: &str) -> bool {
        self.keys.contains_key(key)
    }

    /// Whether this layer names a model in the object at the JSON pointer `at`, below `key`.
    pub(super) fn sets_model(&self, key: &str, at: &str) -> bool {
        self.keys.get(key).and_then(|value| value.pointer(at)).is_some_and(|it| it["model"].is_string())
    }

    pub(super) fn merge(weakest_first: &[&Self]) -> serde_json::Result<Settings> {
        let mut keys = Map::new();
        weakest_first.iter().for_each(|layer| overlay(&mut keys, &layer.keys));
        let lineup = weakest_first.iter().rev().find_map(|layer| layer.lineup.clone()).unwrap_or_default();
        Ok(Settings { lineup, ..Settings::deserialize(Value::Object(keys))? })
    }

    /// The problems of this layer that show only in the merged settings.
    pub(super) fn problems_with(&self, settings: &Settings) -> impl Iterator<Item = Problem> {
        let confirmed = self.deferred_problems.iter().filter(|(doubt, _)| match doubt {
            DeferredProblem::UnsupportedGate(key) => settings.unsupported().contains(key),
            DeferredProblem::CustomRole(role) => !settings.lineup.contains(role),
        });
        confirmed.map(|(_, problem)| problem.clone())
    }
}

/// Objects merge key by key; anything else replaces what was there.
fn overlay(weaker: &mut Map<String, Value>, stronger: &Map<String, Value>) {
    for (key, value) in stronger {
        match (weaker.entry(key).or_insert(Value::Null), value) {
            (Value::Object(weaker), Value::Object(stronger)) => overlay(weaker, stronger),
            (place, _) => *place = value.clone(),
        }
    }
}

fn pointer_to(at: &str, dotted_key: &str) -> String {
    format!("{at}/{}", dotted_key.replace('.', "/"))
}

fn deferred_problems(document: &Document, at: &str) -> Vec<(DeferredProblem, Problem)> {
    let mut found = Vec::new();
    for key in gates::UNSUPPORTED {
        for (at, _) in document.select(&pointer_to(at, key)) {
            let message = format!("the loop requires `{key}`, a gate that Superloop cannot run");
            let hint = "run that check from `tests.commands`, and set `enabled` to false here";
            found.push((DeferredProblem::UnsupportedGate(key), document.error(&at, message, hint)));
        }
    }
    for block in ["roles", "timeouts"] {
        let block = pointer_to(at, block);
        let names = document.value.pointer(&block).and_then(Value::as_object).into_iter().flat_map(Map::keys);
        let mut known: Vec<_> = cast::built_in_roles().collect();
        known.extend(super::Timeouts::KEYS);
        for role in names.filter(|name| !known.contains(&name.as_str())) {
            let at = Document::pointer(&block, role);
            let message = format!("{} has no effect: the loop has no such role", document.name(&at));
            let hint =
                format!("use one of {}, or a name from the loop's list of `roles`", BUILD_ROLES.join(", "));
            found.push((DeferredProblem::CustomRole(role.clone()), document.warning(&at, message, hint)));
        }
    }
    found
}

/// Removes and reports the keys of `superloop.toml`, such as `sandbox`, which would have no effect here.
pub fn evict_machine_keys(document: &mut Document, at: &str) -> Vec<Problem> {
    document.evict::<Machine>(at, "move it to superloop.toml, at the top of the repository")
}

/// The rules for the loop keys at `at` that a schema cannot state.
pub fn check_keys(document: &Document, at: &str, runners: &[&str]) -> Vec<Problem> {
    let mut problems = without_effect(document, at);
    problems.extend(lookalikes(document, at));
    for names in RUNNER_NAMES {
        problems.extend(unknown_runners(document, &format!("{at}{names}"), runners));
    }
    problems.extend(prerequisites::check(document, &pointer_to(at, "prerequisites")));
    problems.extend(super::project::check_names(document, &pointer_to(at, "tests.env")));
    problems.extend(steps::check_tiers(document, &pointer_to(at, "steps.tiers")));
    problems.extend(debate::check_ids(document, &pointer_to(at, "debate")));
    problems
}

fn lookalikes(document: &Document, at: &str) -> Vec<Problem> {
    let patterns = COMMANDS.iter().flat_map(|key| [format!("{at}{key}"), format!("{at}{key}/*")]);
    let warn = |(pointer, value): (String, &Value)| {
        let (message, hint) = value.as_str()?.lines().find_map(crate::format::lookalike::in_command)?;
        Some(document.warning(&pointer, message, hint))
    };
    patterns.flat_map(|pattern| document.select(&pattern)).filter_map(warn).collect()
}

static KEYS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let schema = crate::format::schema::of::<Settings>();
    let keys = schema["properties"].as_object().into_iter().flat_map(Map::keys);
    keys.filter(|key| !FOREIGN_KEYS.contains(&key.as_str())).cloned().collect()
});

/// Whether front matter can set this key, in whatever letter case. Of `tests.commands`, the first part counts.
pub fn is_key(written: &str) -> bool {
    KEYS.contains(&written.split('.').next().unwrap_or_default().replace('-', "_").to_lowercase())
}

pub fn resembles_key(written: &str) -> bool {
    is_key(written) || crate::format::schema::near_miss(written, KEYS.iter().map(String::as_str)).is_some()
}

/// The names at `pattern` that are neither among `runners` nor built in.
pub fn unknown_runners(document: &Document, pattern: &str, runners: &[&str]) -> Vec<Problem> {
    let known =
        || runners.iter().copied().chain(BUILT_IN_RUNNERS.into_iter().filter(|name| !runners.contains(name)));
    let problems = document.select(pattern).into_iter().filter_map(|(at, name)| {
        let name = name.as_str().filter(|name| !known().any(|runner| runner == *name))?;
        let hint = match near_miss(name, known()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => {
                let choices: Vec<_> = known().take(12).collect();
                format!("add it to `runners` in config.json, or use one of {}", choices.join(", "))
            }
        };
        Some(document.error(&at, format!("there is no runner `{name}`"), hint))
    });
    problems.collect()
}

fn without_effect(document: &Document, at: &str) -> Vec<Problem> {
    let mut warnings = Vec::new();
    let mut warn = |key: &str, applies: fn(&Value) -> bool, fault: &str, hint: &str| {
        for (at, _) in document.select(&pointer_to(at, key)).iter().filter(|(_, value)| applies(value)) {
            warnings.push(document.warning(at, format!("{} {fault}", document.name(at)), hint));
        }
    };
    let hint = "remove it; a failing test reaches the implementer, and `setup` prepares a worktree";
    warn("recovery", Value::is_object, "has no effect", hint);
    warn("planning", Value::is_object, "has no effect", "remove it");
    warn(
        "reviewer_packet.enabled",
        |on| *on == false,
        "has no effect",
        "remove it; the reviewer always gets its summary",
    );
    warn(
        "validation",
        |gate| {
            let checklist = &gate["automated_checklist"];
            gate["enabled"] == true && checklist["mapping_file"].is_string() && checklist["enabled"].is_null()
        },
        "checks nothing unless its `automated_checklist` is enabled",
        "set `enabled` to true beside `mapping_file`",
    );
    for gate in gates::UNSUPPORTED {
        warn(gate, Value::is_object, "has no effect", "remove it, and run that check from `tests.commands`");
    }
    warn(
        "roles.*",
        |role| role == "openprose",
        "names `openprose`, whose workflow file has no effect",
        "remove it; left in, it is a custom role like any other",
    );
    warn(
        "stuck.action",
        |action| action.as_str().is_some_and(|action| action != super::Stuck::STOP),
        "lets a stuck loop go on",
        "write `report_and_stop` to stop it, or set `enabled` to false",
    );
    warnings
}
