//! Makes a loop of another tool's spec, or brings the loop that was made of it up to date.

mod report;
mod source;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use self::report::Report;
use super::draft;

use crate::format::merge::{self, Rights};
use crate::format::problem::Problem;
use crate::format::spec_import::{Imported, Labels, Source, ticks};
use crate::format::{settings, spec, tasks, text};
use crate::git::Repository;
use crate::query::inspect::Query;
use crate::store::Folder;
use crate::world::World;

/// A loop that an earlier import made of the same source.
struct Earlier {
    id: String,
    spec_path: PathBuf,
    imported: Imported,
}

/// Returns what to tell the person. Nothing is written unless all of the source can be read.
pub fn import(given: &Path, name: Option<&str>, starts: bool, world: &World) -> Result<String> {
    let source = source::read(given, &world.store)?;
    let mut warnings = check(&source)?;
    let repository = Repository::discover(&world.store.root)?;
    let earlier = find_earlier(&source, name, world)?;
    let id = match &earlier {
        Some(earlier) => earlier.id.clone(),
        None => draft::free_id(name.unwrap_or(&source.name()), world).context("name the loop with `--id`")?,
    };
    let folder = world.store.folder(&id);
    let mut settings = earlier
        .as_ref()
        .map_or_else(|| first_settings(&source, &repository, world), |it| it.imported.settings.clone());
    if starts {
        settings.remove("draft");
    }
    let tasks_file = source.tasks.as_ref().map(|file| &file.path).filter(|path| path.is_relative());
    settings.extend(tasks_file.and_then(|path| Some(("tasks_file".to_owned(), path.to_str()?.into()))));

    let (imported, spec_path, overruled) = match &earlier {
        Some(earlier) => {
            let mut labels = earlier.imported.labels.clone();
            labels.reserve(&spec::parse(&earlier.spec_path, &spec_text(&earlier.spec_path, world)?).criteria);
            let resets = Query::new(world).one(&id)?.snapshot.loop_state.resets;
            let imported = Imported { resets, ..source.convert(settings, labels) };
            let overruled = update(&folder, earlier, &imported, world)?;
            (imported, earlier.spec_path.clone(), overruled)
        }
        None => {
            let imported = source.convert(settings, Labels::default());
            let spec_path = create(&folder, &imported, world)?;
            (imported, spec_path, Vec::new())
        }
    };
    folder.save_imported(&imported)?;
    let saved = spec::parse(&spec_path, &spec_text(&spec_path, world)?);
    let in_settings =
        settings::combine(&world.store.config(world.now()).value, &id, &spec_path, saved.settings());
    warnings.splice(
        ..0,
        saved.problems_when_new().into_iter().chain(in_settings.map_or_else(|all| all, |(_, some)| some)),
    );

    let base = imported.settings.get("base").and_then(Value::as_str);
    let start = base.map(str::to_owned).or_else(|| world.git.main_branch().ok()).unwrap_or_default();
    let report = Report {
        id: &id,
        source: &source,
        imported: &imported,
        earlier: earlier.as_ref().map(|earlier| &earlier.imported),
        spec_path: &spec_path,
        is_committed: tasks_file.is_some_and(|path| has_file(&repository, &start, path)),
        is_draft: saved.line_of("draft: true").is_some() && !folder.has_turns(),
        overruled,
        warnings,
    };
    Ok(report.to_string())
}

/// The first error in the source, or else the warnings about its tasks.
fn check(source: &Source) -> Result<Vec<Problem>> {
    let specs = source.requirements.iter().chain(source.deltas.iter().map(|delta| &delta.change));
    let specs = specs.map(|file| spec::parse(&file.path, &file.text));
    let mut problems: Vec<_> =
        specs.flat_map(|spec| spec.problems_when_new()).filter(Problem::is_error).collect();
    problems.extend(source.tasks.iter().flat_map(|file| tasks::parse(&file.path, &file.text).problems));
    match problems.iter().find(|problem| problem.is_error()) {
        Some(error) => Err(error.clone().into()),
        None => Ok(problems),
    }
}

fn find_earlier(source: &Source, name: Option<&str>, world: &World) -> Result<Option<Earlier>> {
    let store = &world.store;
    let wanted = name.and_then(|name| spec::loop_id(&format!("{name}.md")));
    let mut found = Vec::new();
    for (id, spec) in store.specs(&store.config(world.now()).value)? {
        let record = store.folder(&id).imported();
        let is_wanted = name.is_none() || wanted.as_ref() == Some(&id);
        found.extend(record.filter(|it| it.source == source.path && is_wanted).map(|imported| Earlier {
            id,
            spec_path: spec.path,
            imported,
        }));
    }
    if found.len() > 1 {
        bail!(
            "it was imported as {}; say which to update with `--id`",
            text::some_of(found.iter().map(|it| &it.id), 5)
        );
    }
    Ok(found.pop())
}

fn first_settings(source: &Source, repository: &Repository, world: &World) -> BTreeMap<String, Value> {
    let mut settings =
        BTreeMap::from([("draft".to_owned(), true.into()), ("pace".to_owned(), "lean".into())]);
    // spec-kit commits a spec to a feature branch, where the work then belongs.
    let is_on =
        |revision: &str| source.requirements.iter().any(|file| has_file(repository, revision, &file.path));
    if is_on("HEAD")
        && world.git.main_branch().is_ok_and(|main| !is_on(&main))
        && let Ok(branch) = repository.output(&["symbolic-ref", "--short", "HEAD"])
    {
        settings.insert("base".to_owned(), branch.trim().into());
    }
    settings
}

fn has_file(repository: &Repository, revision: &str, path: &Path) -> bool {
    path.is_relative()
        && repository.output(&["cat-file", "-e", &format!("{revision}:{}", path.display())]).is_ok()
}

fn spec_text(path: &Path, world: &World) -> Result<String> {
    let missing = || format!("{} is missing; put it back, or remove the loop", path.display());
    Ok(world.store.text(path)?.with_context(missing)?.0)
}

/// The spec comes last, so that a daemon never sees the loop without its tasks.
fn create(folder: &Folder, imported: &Imported, world: &World) -> Result<PathBuf> {
    world.store.prepare()?;
    // A draft whose spec was deleted leaves its files behind.
    let left = folder.imported().unwrap_or_default().plan;
    for (name, text) in &left {
        folder.edit(name, |found| Ok(found.filter(|found| *found != text.as_bytes()).map(Vec::from)))?;
    }
    folder.create()?;
    for (name, text) in &imported.plan {
        folder.edit(name, |found| match found {
            Some(found) if found != text.as_bytes() => {
                bail!("the folder of `{}` has a {name} already; choose another `--id`", folder.id)
            }
            _ => Ok(Some(text.clone().into_bytes())),
        })?;
    }
    draft::save(folder.id, &imported.spec, world)
}

/// Applies what has changed in the source to the loop's files. Returns the new lines that lost to an edit by hand.
fn update(folder: &Folder, earlier: &Earlier, imported: &Imported, world: &World) -> Result<Vec<String>> {
    let (old, overruled) = (&earlier.imported, RefCell::new(BTreeSet::new()));
    let spec_path = world.store.root.join(&earlier.spec_path).to_string_lossy().into_owned();
    let names: BTreeSet<_> = old.plan.keys().chain(imported.plan.keys()).collect();
    let files = names.into_iter().map(|name| (name, old.plan.get(name), imported.plan.get(name)));
    for (name, old, new) in files.chain([(&spec_path, Some(&old.spec), Some(&imported.spec))]) {
        let (path, old, new) = (Path::new(name), old.map(String::as_str), new.map(String::as_str));
        folder.edit(name, |found| {
            let found = found.map(|bytes| text::decode(path, bytes)).transpose()?;
            // A tick is no edit of its line, so both versions of the source get it first.
            let ticked =
                |list: &str| ticks::carry_changes(old.unwrap_or_default(), found.unwrap_or_default(), list);
            let (mut base, new) = (old.map(ticked), new.map(ticked));
            // A rewind or a restart brings back older tasks. What those lack was not deleted by hand.
            if imported.resets != earlier.imported.resets && *name != spec_path {
                let kept = lines_of(found);
                let is_kept = |line: &&str| kept.contains(&plain(line));
                base = base
                    .filter(|_| found.is_some())
                    .map(|base| base.split_inclusive('\n').filter(is_kept).collect());
            }
            let merged = merge::merge(path, base.as_deref(), found, new.as_deref(), Rights::Everything).text;
            let added = &lines_of(new.as_deref()) - &lines_of(base.as_deref());
            overruled.borrow_mut().extend(&added - &lines_of(merged.as_deref()));
            Ok(merged.map(String::into_bytes))
        })?;
    }
    Ok(overruled.into_inner().into_iter().collect())
}

fn lines_of(text: Option<&str>) -> BTreeSet<String> {
    text.unwrap_or_default().lines().map(plain).collect()
}

/// A line, whatever its spacing and its box.
fn plain(line: &str) -> String {
    text::squeeze(&ticks::cleared(line.trim_start()))
}
