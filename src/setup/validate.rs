//! Everything that is wrong with the files under `.superloop`, at once.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::strays;
use super::{Subject, needs};
use crate::engine::dependencies;
use crate::format::json;
use crate::format::problem::{Problem, Severity};
use crate::format::schema::Document;
use crate::format::spec::seed;
use crate::git::Repository;
use crate::prompt;
use crate::query::inspect::{LoopView, Query};
use crate::store::{ROLES, Store};
use crate::world::World;

const MANIFEST: &str = ".superloop/dev-env/adapter.manifest.json";
const MANIFEST_SCHEMA: &str = ".superloop/dev-env/adapter.manifest.schema.json";

/// Ordered from most to least severe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// A file is malformed.
    Malformed,
    /// A file, runner or command that the settings name does not exist.
    Missing,
    Advice,
}

#[derive(Debug, Clone)]
pub struct Flaw {
    /// A machine-readable code, for scripts.
    pub code: &'static str,
    pub urgency: Urgency,
    pub problem: Problem,
}

impl Flaw {
    pub fn missing(code: &'static str, problem: Problem) -> Self {
        Self { code, urgency: Urgency::Missing, problem }
    }

    pub fn advice(code: &'static str, problem: Problem) -> Self {
        Self { code, urgency: Urgency::Advice, problem }
    }

    /// A problem from parsing a file: an error means the file is malformed, and a warning is advice.
    fn of_form(problem: Problem) -> Self {
        if problem.is_error() {
            Self { code: "INVALID_FILE", urgency: Urgency::Malformed, problem }
        } else {
            Self::advice("ADVICE", problem)
        }
    }
}

/// The flaws, worst first. Those up to `fatal` are errors, and the rest warnings.
pub fn check(
    query: &Query<'_>,
    views: &[LoopView],
    schema: Option<&Path>,
    fatal: Urgency,
) -> Result<Vec<Flaw>> {
    let world = query.world;
    let mut flaws: Vec<_> = query.problems.iter().cloned().map(Flaw::of_form).collect();
    // The bash tool's scripts name its own copy of the schema, which a project need not have.
    if let Some(absent) = schema.filter(|path| path.ends_with("config.schema.json") && !world.store.has(path))
    {
        let problem = Problem::warning(
            absent,
            1,
            "there is no such schema, so the built-in one is used",
            "leave out `--schema`",
        );
        flaws.push(Flaw::advice("SCHEMA_NOT_FOUND", problem));
    } else if let Some(schema) = schema {
        flaws.extend(
            against_schema(&world.store, &world.store.config_path, schema).into_iter().map(Flaw::of_form),
        );
    }
    flaws.extend(views.iter().flat_map(|view| of_loop(view, world)));
    for subject in Subject::all(query, views) {
        flaws.extend(
            [needs::runners, needs::commands, needs::files, needs::gates]
                .iter()
                .flat_map(|check| check(&subject, world)),
        );
    }
    flaws.extend(
        dev_env_contract(world).into_iter().map(|problem| Flaw::missing("DEV_ENV_CONTRACT", problem)),
    );
    flaws.extend(role_files(&world.store)?);
    let strays = Repository::discover(&world.store.root).map(|it| strays::homes(&it)).unwrap_or_default();
    flaws.extend(strays.into_iter().map(|problem| Flaw::advice("STRAY_HOME", problem)));

    flaws.sort_by_key(|flaw| flaw.urgency);
    let mut seen = HashSet::new();
    flaws.retain(|Flaw { problem, .. }| {
        seen.insert((problem.path.clone(), problem.line, problem.message.clone()))
    });
    for flaw in &mut flaws {
        flaw.problem.severity = if flaw.urgency <= fatal { Severity::Error } else { Severity::Warning };
    }
    Ok(flaws)
}

fn of_loop(view: &LoopView, world: &World) -> Vec<Flaw> {
    let (snapshot, store) = (&view.snapshot, &world.store);
    let unsupported = Subject::of(view, world).map(|subject| subject.unsupported).unwrap_or_default();
    let classify = |problem: &Problem| match problem.clone() {
        problem if unsupported.contains(&problem) => Flaw::advice("UNSUPPORTED_GATE", problem),
        problem if snapshot.spec.findings.contains(&problem) => Flaw::advice("LINT", problem),
        problem if problem.path == snapshot.spec.path && !store.has(&problem.path) => {
            Flaw::missing("SPEC_NOT_FOUND", problem)
        }
        problem if snapshot.problems.contains(&problem) => Flaw::of_form(problem),
        problem => Flaw::advice("ADVICE", problem),
    };
    // Check `after` here, since a draft or paused loop has not reached that check yet.
    let mut flaws = Vec::new();
    if snapshot.loop_state.first_work.is_none()
        && let Err(problem) = dependencies::check(&view.decision_context())
    {
        flaws.push(Flaw::missing("AFTER", problem));
    }
    flaws.extend(view.problems.iter().map(classify));
    let requests = snapshot.watched.iter().filter(|(name, _)| name.starts_with("delegation/"));
    let faults = requests
        .flat_map(|(name, bytes)| seed::parse(&snapshot.folder.join(name), bytes).err().unwrap_or_default());
    let is_read = snapshot.settings.delegation.enabled;
    flaws.extend(
        faults.map(|fault| if is_read { Flaw::of_form(fault) } else { Flaw::advice("ADVICE", fault) }),
    );
    flaws
}

fn dev_env_contract(world: &World) -> Vec<Problem> {
    let contract = &world.store.config(world.now()).value.dev_env_contract;
    if !contract.require_target_adapter_manifest {
        return Vec::new();
    }
    let manifest = contract.manifest_path.as_deref().unwrap_or(Path::new(MANIFEST));
    let schema = contract.schema_path.as_deref().unwrap_or(Path::new(MANIFEST_SCHEMA));
    if !world.store.has(manifest) {
        let message = "`dev_env_contract` requires this manifest, and it is missing";
        return vec![Problem::error(manifest, 1, message, "write it, or correct `manifest_path`")];
    }
    against_schema(&world.store, manifest, schema)
}

/// Validates a file against a user-supplied schema. No `$ref` is fetched.
fn against_schema(store: &Store, path: &Path, schema_path: &Path) -> Vec<Problem> {
    let check = || -> Result<Vec<Problem>, Problem> {
        let missing = || Problem::error(schema_path, 1, "there is no such schema", "correct its path");
        let schema = store.file(schema_path)?.ok_or_else(missing)?;
        let schema = json::document(schema_path, &schema.bytes)?;
        let validator = jsonschema::options().offline().build(&schema.value).map_err(|error| {
            schema.error(
                "",
                format!("not a usable JSON Schema: {error}"),
                "mend it; a `$ref` must stay in the file",
            )
        })?;
        let Some(saved) = store.file(path)? else { return Ok(Vec::new()) };
        let document: Document<'_> = json::document(path, &saved.bytes)?;
        let problems = validator.iter_errors(&document.value).map(|error| {
            let at = error.instance_path().as_str();
            let message =
                format!("{} does not fit {}: {}", document.name(at), schema_path.display(), error.masked());
            document.error(at, message, "change it, or the schema")
        });
        Ok(problems.collect())
    };
    check().unwrap_or_else(|problem| vec![problem])
}

fn role_files(store: &Store) -> Result<Vec<Flaw>> {
    let fault = |path: &Path| match store.text(path) {
        Err(problem) => Some(problem),
        Ok(found) => {
            let (text, _) = found?;
            let (line, cause) = prompt::syntax_error(&text)?;
            let message = format!("this is no valid template ({cause}), so the prompt is used as it stands");
            let hint = "mend it, or put literal braces between {% raw %} and {% endraw %}";
            Some(Problem::warning(path, line, message, hint).quoting(&text))
        }
    };
    let names = store.disk.list(&store.root.join(ROLES))?.into_iter().map(|listed| listed.name);
    let prompts = names.filter(|name| name.ends_with(".md") && !name.starts_with('.'));
    Ok(prompts
        .filter_map(|name| fault(&Path::new(ROLES).join(name)))
        .map(|it| Flaw::advice("ROLE_TEMPLATE", it))
        .collect())
}
