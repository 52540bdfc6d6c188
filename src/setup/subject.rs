//! What is checked: one loop's settings, or those that the next spec would get.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::engine::snapshot::SpecFile;
use crate::format::cast::Cast;
use crate::format::launch::Launch;
use crate::format::problem::Problem;
use crate::format::settings::{self, GateMode, Settings};
use crate::format::spec::Spec;
use crate::query::inspect::{LoopView, Query};
use crate::runner::Invocation;
use crate::store::Store;
use crate::world::World;

/// A spec with its settings, as `doctor` and `validate` examine it.
pub struct Subject {
    pub spec: SpecFile,
    pub settings: Settings,
    /// What the settings ask for that cannot be run.
    pub unsupported: Vec<Problem>,
}

impl Subject {
    /// None while the settings cannot be read.
    pub fn of(view: &LoopView, world: &World) -> Option<Self> {
        let snapshot = &view.snapshot;
        let mut subject = Self::new(Some(snapshot.id.clone()), snapshot.spec.clone(), world)?;
        subject.settings.workflow = snapshot.loop_state.workflow.unwrap_or(subject.settings.workflow);
        Some(subject)
    }

    /// The subject for any spec file, whether or not it belongs to a loop.
    pub fn of_file(path: &Path, content: Spec, world: &World) -> Option<Self> {
        let config = world.store.config(world.now());
        let id = world.store.specs(&config.value).ok()?.into_iter().find(|(_, source)| source.path == path);
        let spec = SpecFile { path: path.to_owned(), content: Arc::new(content), ..SpecFile::default() };
        Self::new(id.map(|(id, _)| id), spec, world)
    }

    /// The loops that are not complete, plus the default settings if none of those loops changes code.
    pub fn all(query: &Query<'_>, views: &[LoopView]) -> Vec<Self> {
        let world = query.world;
        let ahead = views.iter().filter(|view| !view.status.state.is_complete());
        let mut all: Vec<_> = ahead.filter_map(|view| Self::of(view, world)).collect();
        if !all.iter().any(Self::changes_code) {
            let spec = SpecFile { path: world.store.config_path.clone(), ..SpecFile::default() };
            all.extend(Self::new(None, spec, world));
        }
        all
    }

    /// The loop that is named, or else all.
    pub fn chosen(query: &Query<'_>, id: Option<&str>) -> Result<Vec<Self>> {
        Ok(match id {
            Some(id) => Self::of(&query.one(id)?, query.world).into_iter().collect(),
            None => Self::all(query, &query.all()?),
        })
    }

    fn new(id: Option<String>, spec: SpecFile, world: &World) -> Option<Self> {
        let config = Some(world.store.config(world.now())).filter(|config| config.usable)?;
        let front_matter = spec.content.settings();
        let (settings, mut unsupported) =
            settings::combine(&config.value, id.as_deref().unwrap_or_default(), &spec.path, front_matter)
                .ok()?;
        unsupported.retain(Problem::is_error);
        Some(Self { spec, settings, unsupported })
    }

    pub fn changes_code(&self) -> bool {
        self.settings.workflow.changes_code()
    }

    fn is_tested(&self) -> bool {
        self.changes_code() && self.settings.tests.mode != GateMode::Disabled
    }

    pub fn setup(&self) -> &[String] {
        if self.changes_code() { &self.settings.setup } else { &[] }
    }

    /// The test commands from the settings, which should pass before any work is done.
    pub fn tests(&self) -> &[String] {
        if self.is_tested() { &self.settings.tests.commands } else { &[] }
    }

    /// The spec's own test command, which may pass only once the work is done.
    pub fn spec_test(&self) -> Option<&String> {
        if self.is_tested() && self.settings.spec_tests {
            self.spec.content.test_command.as_ref()
        } else {
            None
        }
    }

    pub fn players(&self, installed: &[String]) -> Vec<(String, Cast)> {
        self.settings.players(self.settings.workflow, installed)
    }

    /// One cast for each runner that the loop may call, fallbacks included.
    pub fn runners(&self, installed: &[String]) -> Vec<Cast> {
        let mut casts: Vec<Cast> = Vec::new();
        for (_, cast) in self.players(installed) {
            let mut next = Some(cast);
            while let Some(cast) = next.filter(|cast| casts.iter().all(|known| known.runner != cast.runner)) {
                next = self
                    .settings
                    .runner(&cast.runner)
                    .fallback
                    .map(|runner| Cast { runner, ..Cast::default() });
                casts.push(cast);
            }
        }
        casts
    }

    /// The process that the daemon would start for `cast`.
    pub fn invocation(&self, cast: &Cast, workspace: &Path, desk: &Path, world: &World) -> Invocation {
        let launch = Launch::new(workspace.to_owned(), desk.to_owned(), Vec::new(), None);
        world.invocation(
            cast,
            &self.settings.runner(&cast.runner),
            &Launch { project: self.settings.project(), ..launch },
        )
    }

    /// An error at the line of the config or the spec that holds `words`.
    pub fn problem(&self, store: &Store, words: &str, message: String, hint: impl Into<String>) -> Problem {
        let words = words.lines().next().unwrap_or_default();
        let in_json = serde_json::Value::from(words).to_string();
        let places =
            [(&store.config_path, in_json.as_str()), (&self.spec.path, words), (&store.config_path, words)];
        let found = places.into_iter().find_map(|(path, words)| {
            let (text, _) = store.text(path).ok()??;
            Some((path, text.lines().position(|line| line.contains(words))?, text))
        });
        match found {
            Some((path, index, text)) => Problem::error(path, index + 1, message, hint).quoting(&text),
            None => Problem::error(&store.config_path, 1, message, hint),
        }
    }
}
