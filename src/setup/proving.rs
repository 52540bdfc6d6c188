//! Proofs outside any loop: of a commit for `verify`, and of the base for `doctor`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::detect::Project;
use super::scratch::{self, Scratch};
use super::{Interrupt, Subject};
use crate::format::coverage::Claims;
use crate::format::proof::{Proof, ProofChange, ProofCriterion};
use crate::format::settings::Settings;
use crate::format::spec::{self, Criterion};
use crate::format::tree::Oid;
use crate::git::Repository;
use crate::world::World;

/// What `verify` is asked. A list that is empty is taken from the settings, or else from the project's files.
pub struct Request {
    pub revision: String,
    pub base: Option<String>,
    pub subject: Subject,
    pub claims: Claims,
    pub setup: Vec<String>,
    pub tests: Vec<String>,
    pub reports: Vec<String>,
}

impl Request {
    pub fn prove(
        &self,
        world: &World,
        repository: &Repository,
        progress: &mut dyn FnMut(&str),
    ) -> Result<Proof> {
        let (settings, [commit, base]) = (self.settings(world)?, self.commits(world, repository)?);
        let criterion = |it: &Criterion| ProofCriterion {
            id: it.id.clone(),
            unchanged: it.is_unchanged(),
            claim: self.claims.of(&it.id).cloned(),
        };
        let criteria = self.subject.spec.content.criteria.iter().map(criterion).collect();
        let change = ProofChange { code: world.git.tree_of(&commit)?, criteria, sealed: self.sealed(world)? };
        progress(&format!(
            "{} against {}, with `{}`",
            commit.short(),
            base.short(),
            settings.tests.commands.join("`, `")
        ));
        let interrupt = Interrupt::catch()?;
        Scratch::at(world, &interrupt, &settings, &commit)?.unplaced().prove(
            &settings,
            [&commit, &base],
            Some(change),
            progress,
        )
    }

    fn settings(&self, world: &World) -> Result<Settings> {
        let mut settings = self.subject.settings.clone();
        let configured: Vec<_> =
            self.subject.tests().iter().chain(self.subject.spec_test()).cloned().collect();
        let is_described = !configured.is_empty() || !self.tests.is_empty();
        let is_installed = |program: &str| world.is_installed_for_worktrees(program);
        let folder = settings.directory.clone().unwrap_or_default().into();
        let project = Project { store: &world.store, folder, is_installed: &is_installed };
        let found = if is_described { Vec::new() } else { project.toolchains() };
        settings.own_environment |= !found.is_empty();
        let first = |lists: &[&[String]]| {
            lists.iter().find(|list| !list.is_empty()).map(|list| list.to_vec()).unwrap_or_default()
        };
        let setup: Vec<_> = found.iter().flat_map(|it| it.setup.clone()).collect();
        let tests: Vec<_> = found.into_iter().filter_map(|it| it.test).collect();
        settings.setup = first(&[&self.setup, &settings.setup, &setup]);
        settings.tests.commands = first(&[&self.tests, &configured, &tests]);
        settings.tests.report = first(&[&self.reports, &settings.tests.report]);
        ensure!(!settings.tests.commands.is_empty(), "no test command was found; give one with --test");
        if let Some(install) = world.foreign_install(&settings, &world.store.root) {
            bail!("{install}; {}", install.cure());
        }
        Ok(settings)
    }

    /// The commit, and where it left the base.
    fn commits(&self, world: &World, repository: &Repository) -> Result<[Oid; 2]> {
        let resolve =
            |name: &str| world.git.resolve(name)?.with_context(|| format!("git does not know `{name}`"));
        let commit = resolve(&self.revision)?;
        let tip = match &self.base {
            Some(name) => resolve(name)?,
            None => scratch::base_of(world, &self.subject.settings).context("name the base with --base")?,
        };
        let shared = repository.output(&["merge-base", &commit.0, &tip.0]);
        let shared = shared.ok().context("the commit and the base have no history in common; in a shallow clone, run `git fetch --unshallow`")?;
        let base = Oid(shared.trim().to_owned());
        ensure!(
            base != commit,
            "`{0}` has no commit that the base lacks; to prove its last commit, add `--base {0}~`",
            self.revision
        );
        Ok([commit, base])
    }

    fn sealed(&self, world: &World) -> Result<Option<PathBuf>> {
        let id = self.subject.spec.path.file_name().and_then(|name| spec::loop_id(&name.to_string_lossy()));
        id.map_or(Ok(None), |id| world.store.sealed_tests(&id, &*world.git))
    }
}
