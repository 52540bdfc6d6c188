//! A new spec from a template, marked so that it does not start.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::embedded;
use crate::format::settings::Workflow;
use crate::format::spec;
use crate::store::{self, Store};
use crate::world::World;

/// Writes the spec, and returns the loop's id and the spec's path. Never overwrites a file.
pub fn write(name: &str, workflow: Workflow, world: &World) -> Result<(String, PathBuf)> {
    let (id, (path, template)) = (free_id(name, world)?, template(workflow, world)?);
    let text = as_draft(&path, &template.replace("{{ id }}", &id), Some(workflow))?;
    save(&id, &text, world).map(|path| (id, path))
}

/// The project's own template, or else the built-in one, and where the former would be.
pub fn template(workflow: Workflow, world: &World) -> Result<(PathBuf, String)> {
    let own = Path::new(store::TEMPLATES).join(format!("{workflow}.md"));
    let template = match world.store.text(&own)? {
        Some((text, _)) => text,
        None => embedded::file(&format!("prompts/templates/{workflow}.md"))
            .context("no such template")?
            .to_owned(),
    };
    Ok((own, template))
}

/// The id for a new loop of this name.
pub fn free_id(name: &str, world: &World) -> Result<String> {
    let (store, config) = (&world.store, world.store.config(world.now()));
    let unusable = || format!("`{name}` cannot name a loop; use letters, digits and `-`, as in add-login");
    ensure!(!name.contains(['/', '\\']), unusable());
    let id = spec::loop_id(&format!("{}.md", name.trim_end_matches(".md"))).with_context(unusable)?;
    if let Some(taken) = store.specs(&config.value)?.get(&id) {
        bail!("there is a loop `{id}` already, from {}; choose another name", taken.path.display());
    }
    Ok(id)
}

/// Returns the spec's path.
pub fn save(id: &str, text: &str, world: &World) -> Result<PathBuf> {
    let store = &world.store;
    let path = Store::spec_path(id);
    let folder = store.root.join(store::SPECS);
    store.disk.make_folder(&folder)?;
    // Write to a temporary file and rename it, so that a daemon never sees the spec without `draft: true`.
    let hidden = folder.join(format!(".{:016x}.tmp", fastrand::u64(..)));
    fs_err::File::create_new(&hidden)?.write_all(text.as_bytes())?;
    let moved = store.disk.rename(&hidden, &store.root.join(&path));
    store.disk.remove(&hidden)?;
    moved?;
    Ok(path)
}

/// The template's own front matter stays, except for `draft`, and `workflow` if one is given.
pub fn as_draft(path: &Path, template: &str, workflow: Option<Workflow>) -> Result<String> {
    let spec = spec::parse(path, &template.replace("\r\n", "\n"));
    if let Some(problem) = spec.problems.into_iter().find(|problem| problem.is_error()) {
        return Err(problem.into());
    }
    ensure!(!spec.body.trim().is_empty(), "{} is empty; fill it in, or delete it", path.display());
    let own = spec.front_matter.map(|front_matter| front_matter.yaml).unwrap_or_default();
    let is_decided = |line: &&str| match line.split(':').next().map(str::trim_end) {
        Some("workflow") => workflow.is_some(),
        key => key == Some("draft"),
    };
    let own: String = own.lines().filter(|line| !is_decided(line)).flat_map(|line| [line, "\n"]).collect();
    let workflow = workflow.map(|workflow| format!("workflow: {workflow}\n")).unwrap_or_default();
    Ok(format!("---\ndraft: true\n{workflow}{own}---\n{}\n", spec.body.trim_end()))
}
