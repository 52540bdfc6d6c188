//! What is checked: one loop's settings, or those that the next spec would get.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::format::cast::{Cast, Casting};
use crate::format::job::role;
use crate::format::launch::file;
use crate::format::problem::Problem;
use crate::format::settings::{self, GateMode, Settings, Workflow};
use crate::format::spec::Spec;
use crate::runner::{self, Invocation, Place};
use crate::store::Store;
use crate::view::inspect::{Inspector, Look};
use crate::workflow::snapshot::SpecFile;
use crate::world::World;

pub struct Subject {
    pub spec: SpecFile,
    pub settings: Settings,
    /// What the settings ask for that cannot be run.
    pub unsupported: Vec<Problem>,
}

impl Subject {
    /// None while the settings cannot be read.
    pub fn of(look: &Look, world: &World) -> Option<Self> {
        let snapshot = &look.snapshot;
        let mut subject = Self::new(Some(snapshot.id.clone()), snapshot.spec.clone(), world)?;
        subject.settings.workflow = snapshot.memory.workflow.unwrap_or(subject.settings.workflow);
        Some(subject)
    }

    /// Any file, whether or not it is a loop's spec.
    pub fn of_file(path: &Path, content: Spec, world: &World) -> Option<Self> {
        let config = world.store.config(world.now());
        let id = world.store.specs(&config.value).ok()?.into_iter().find(|(_, source)| source.path == path);
        let spec = SpecFile { path: path.to_owned(), content: Arc::new(content), ..SpecFile::default() };
        Self::new(id.map(|(id, _)| id), spec, world)
    }

    /// The loops that have work ahead, and the defaults unless loops stand in for them.
    pub fn all(inspector: &Inspector<'_>, looks: &[Look]) -> Vec<Self> {
        let world = inspector.world;
        let ahead = looks.iter().filter(|look| !look.rest.state.is_complete());
        let mut all: Vec<_> = ahead.filter_map(|look| Self::of(look, world)).collect();
        if !all.iter().any(Self::changes_code) {
            let spec = SpecFile { path: world.store.config_path.clone(), ..SpecFile::default() };
            all.extend(Self::new(None, spec, world));
        }
        all
    }

    /// The loop that is named, or else all.
    pub fn chosen(inspector: &Inspector<'_>, id: Option<&str>) -> Result<Vec<Self>> {
        Ok(match id {
            Some(id) => Self::of(&inspector.one(id)?, inspector.world).into_iter().collect(),
            None => Self::all(inspector, &inspector.all()?),
        })
    }

    fn new(id: Option<String>, spec: SpecFile, world: &World) -> Option<Self> {
        let config = Some(world.store.config(world.now())).filter(|config| config.usable)?;
        let front_matter = spec.content.front_matter.as_ref().map(|it| (it.yaml.as_str(), it.first_line));
        let (settings, mut unsupported) =
            settings::combine(&config.value, id.as_deref().unwrap_or_default(), &spec.path, front_matter)
                .ok()?;
        unsupported.retain(Problem::is_error);
        Some(Self { spec, settings, unsupported })
    }

    pub fn changes_code(&self) -> bool {
        matches!(self.settings.workflow, Workflow::Build | Workflow::Steps)
    }

    fn is_tested(&self) -> bool {
        self.changes_code() && self.settings.tests.mode != GateMode::Disabled
    }

    pub fn setup(&self) -> &[String] {
        if self.changes_code() { &self.settings.setup } else { &[] }
    }

    /// Those of the settings, which should pass before any work is done.
    pub fn tests(&self) -> &[String] {
        if self.is_tested() { &self.settings.tests.commands } else { &[] }
    }

    /// The spec's own, which may need the work to be done first.
    pub fn spec_test(&self) -> Option<&String> {
        self.spec.content.test_command.as_ref().filter(|_| self.is_tested() && self.settings.spec_tests)
    }

    /// Who plays each role. A role for which no runner is to be had is left out.
    pub fn players(&self, installed: &[String]) -> Vec<(String, Cast)> {
        let (settings, nobody) = (&self.settings, Casting::default());
        let plain = |role: &str| (role.to_owned(), role.to_owned(), &nobody);
        let seats: Vec<_> = match settings.workflow {
            Workflow::Build => settings.role_order().iter().map(|role| plain(role)).collect(),
            Workflow::Steps => {
                let tiers = &settings.steps.tiers;
                let tiers = [("top", &tiers.top), ("middle", &tiers.middle), ("small", &tiers.small)];
                let wishes = tiers.into_iter().filter(|(_, wish)| **wish != nobody);
                let tiers =
                    wishes.map(|(tier, wish)| (format!("{tier} tier"), role::IMPLEMENTER.to_owned(), wish));
                [role::PLANNER, "meta_judge", role::IMPLEMENTER, "judge"]
                    .map(plain)
                    .into_iter()
                    .chain(tiers)
                    .collect()
            }
            Workflow::Debate => {
                let debaters = settings.debate.agents.iter();
                let debaters =
                    debaters.map(|it| (format!("debater {}", it.id), "debater".to_owned(), &it.casting));
                debaters
                    .chain([("judge".to_owned(), "judge".to_owned(), &settings.debate.judge.casting)])
                    .collect()
            }
            Workflow::Construct => vec![plain("constructor")],
        };
        let cast =
            |(seat, role, wish): (String, String, _)| Some((seat, settings.cast_as(&role, wish, installed)?));
        seats.into_iter().filter_map(cast).collect()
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
        let place = Place {
            workspace,
            prompt_file: &desk.join(file::PROMPT),
            last_message_file: &desk.join(file::LAST_MESSAGE),
            as_root: world.host.as_root,
            fast: world.host.fast,
            sandboxed: world.store.machine(world.now()).value.sandbox.enabled,
        };
        let invocation = runner::invocation(cast, &self.settings.runner(&cast.runner), &place);
        Invocation { argv: world.located(invocation.argv), ..invocation }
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
