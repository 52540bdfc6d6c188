//! `superloop lint`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::context::Context;
use super::output;
use crate::format::problem::Problem;
use crate::format::settings::{self, Settings};
use crate::format::spec;
use crate::format::text::count;
use crate::query::inspect::Query;
use crate::setup::Subject;
use crate::world::World;

/// Find what in a spec is likely to make its loop fail
#[derive(clap::Args)]
pub struct Args {
    /// A Markdown file, or a loop's id
    spec: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world_anywhere()?;
        let path = self.path(&world)?;
        let (text, _) = world.store.text(&path)?.with_context(|| format!("{} is missing", path.display()))?;
        let spec = spec::parse(&path, &text);

        // List the problems that make the spec unreadable before any lint advice.
        let mut problems = spec.problems_when_new();
        let front_matter = spec.settings();
        let config = world.store.config(world.now());
        problems.extend(settings::combine(&config.value, "", &path, front_matter).err().unwrap_or_default());
        let settings = Subject::of_file(&path, spec, &world).map_or_else(Settings::default, |it| it.settings);
        let findings = world.store.lint(&path, &text, &settings, world.now());

        if self.json {
            output::json(&json!({ "path": path, "findings": findings, "problems": problems }))?;
        } else {
            problems
                .iter()
                .chain(findings.iter().map(|finding| &finding.problem))
                .try_for_each(output::say)?;
            output::say(format!(
                "{}: {}",
                path.display(),
                count(problems.len() + findings.len(), "finding")
            ))?;
        }
        Ok(output::exit_code(findings.is_empty() && problems.is_empty()))
    }

    /// The spec's path, relative to the repository root if it is inside the repository.
    fn path(&self, world: &World) -> Result<PathBuf> {
        let (root, named) = (&world.store.root, Path::new(&self.spec));
        let Some(file) = [named.to_owned(), root.join(named)].into_iter().find(|path| path.is_file()) else {
            let view = Query::new(world).one(&self.spec);
            let no_file = |error| Problem::error(named, 1, "there is no such file", format!("{error}"));
            return Ok(view.map_err(no_file)?.snapshot.spec.path);
        };
        let file = fs_err::canonicalize(file)?;
        Ok(file.strip_prefix(root).unwrap_or(&file).to_owned())
    }
}
