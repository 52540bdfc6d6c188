//! Reads a spec-kit, OpenSpec or Kiro folder, or one Markdown file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::format::spec_import::{Delta, File, Kind, Source};
use crate::format::text;
use crate::store::{self, Store};

const TASKS: &str = "tasks.md";

/// `given` is as the person typed it.
pub fn read(given: &Path, store: &Store) -> Result<Source> {
    let shown = given.display();
    let full = std::fs::canonicalize(given).with_context(|| {
        format!("cannot read `{shown}`; give a folder, a Markdown file, an issue as in '#12', or -")
    })?;
    let path = full.strip_prefix(fs_err::canonicalize(&store.root)?).unwrap_or(&full).to_owned();
    let is_a_loop = path.parent() == Some(Path::new(store::SPECS)) && full.is_file() && is_markdown(&path);
    ensure!(
        !is_a_loop,
        "{shown} is a loop's spec already; move it out of {}, and import it then",
        store::SPECS
    );
    let source = if full.is_dir() { folder(path, store)? } else { single(path, store)? };
    let is_blank = |file: &File| text::trim(&file.text).is_empty();
    if let Some(blank) = source.requirements.iter().find(|file| is_blank(file)) {
        bail!("{} is empty; say in it what is to be done", blank.path.display());
    }
    Ok(Source { design: source.design.filter(|file| !is_blank(file)), ..source })
}

fn single(path: PathBuf, store: &Store) -> Result<Source> {
    let file = file(&path, store)?;
    let (requirements, tasks) = (vec![file.clone()], Some(file));
    Ok(Source { kind: Kind::Single, path, requirements, deltas: vec![], design: None, tasks, others: vec![] })
}

fn folder(path: PathBuf, store: &Store) -> Result<Source> {
    let mut others = entries(&path, store)?;
    let has = |kind: &Kind| kind.requirements().iter().any(|name| others.iter().any(|it| is_named(it, name)));
    let Some(kind) = Kind::FOLDERS.into_iter().find(has) else {
        let names = Kind::FOLDERS.map(|kind| format!("{} ({kind})", kind.requirements().join(" or ")));
        bail!(
            "{} is no folder of a known kind: it has no {}; give the folder of one feature, or one Markdown file",
            Path::new(".").join(&path).display(),
            names.join(", no "),
        );
    };
    let mut take = |name: &str| Some(others.remove(others.iter().position(|it| is_named(it, name))?));
    let requirements = kind.requirements().iter().filter_map(|name| take(name)).map(|it| file(&it, store));
    let requirements = requirements.collect::<Result<_>>()?;
    let [design, tasks] =
        [kind.design(), TASKS].map(|name| take(name).map(|it| file(&it, store)).transpose());
    let mut deltas = Vec::new();
    if let Some(specs) = (kind == Kind::OpenSpec).then(|| take("specs")).flatten() {
        for found in files_below(&specs, store)? {
            if is_named(&found, "spec.md") {
                deltas.push(delta(&found, &specs, store)?);
            } else {
                others.push(found);
            }
        }
    }
    Ok(Source { kind, path, requirements, deltas, design: design?, tasks: tasks?, others })
}

/// `specs` is `openspec/changes/<id>/specs`, and the specs in force are in `openspec/specs`.
fn delta(path: &Path, specs: &Path, store: &Store) -> Result<Delta> {
    let below = path.strip_prefix(specs)?;
    let current = specs.ancestors().nth(3).and_then(|top| file(&top.join("specs").join(below), store).ok());
    let capability = below.parent().unwrap_or(below).to_string_lossy().into_owned();
    Ok(Delta { capability, change: file(path, store)?, current })
}

fn file(path: &Path, store: &Store) -> Result<File> {
    let (text, _) = store.text(path)?.with_context(|| format!("{} cannot be read", path.display()))?;
    Ok(File::new(path.to_owned(), &text))
}

/// What a folder holds, by name, without hidden entries.
fn entries(folder: &Path, store: &Store) -> Result<Vec<PathBuf>> {
    let listed =
        store.disk.list(&store.root.join(folder))?.into_iter().filter(|it| !it.name.starts_with('.'));
    let mut paths: Vec<_> = listed.map(|it| folder.join(it.name)).collect();
    paths.sort();
    Ok(paths)
}

fn files_below(folder: &Path, store: &Store) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in entries(folder, store)? {
        let full = store.root.join(&path);
        if full.is_dir() && !full.is_symlink() {
            files.extend(files_below(&path, store)?)
        } else {
            files.push(path)
        }
    }
    Ok(files)
}

fn is_named(path: &Path, name: &str) -> bool {
    path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name))
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}
