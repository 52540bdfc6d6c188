//! Detects a project's set-up and test commands from its files.

mod node;
mod others;
mod python;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::format::problem::Problem;
use crate::format::schema::Document;
use crate::format::{json, text};
use crate::store::Store;

/// The commands of one ecosystem.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Toolchain {
    pub name: &'static str,
    /// The files and entries that decided it, for a person to check.
    pub reasons: Vec<String>,
    pub setup: Vec<String>,
    pub test: Option<String>,
}

impl Toolchain {
    fn new(name: &'static str, reason: &str, setup: Option<&str>, test: Option<&str>) -> Self {
        let setup = Vec::from_iter(setup.map(Into::into));
        Self { name, reasons: vec![reason.to_owned()], setup, test: test.map(Into::into) }
    }
}

/// A folder of the checkout that may hold a project.
#[derive(Clone)]
pub struct Project<'a> {
    pub store: &'a Store,
    /// From the top of the repository.
    pub folder: PathBuf,
    pub is_installed: &'a dyn Fn(&str) -> bool,
}

impl Project<'_> {
    /// One toolchain per language found. A task runner's `test` is used only if no language has a test command.
    pub fn toolchains(&self) -> Vec<Toolchain> {
        use others::{bundler, cargo, dotnet, go, gradle, maven, mix};
        let java = |project: &Project<'_>| gradle(project).or_else(|| maven(project));
        let languages = [cargo, node::detect, python::detect, go, java, bundler, mix, dotnet];
        let mut found: Vec<_> = languages.into_iter().filter_map(|detect| detect(self)).collect();
        if found.iter().all(|toolchain| toolchain.test.is_none()) {
            found.extend(others::task_runner(self));
        }
        found
    }

    /// The nearest package that holds this folder, or else the top.
    pub fn enclosing_package(&self) -> Self {
        self.upwards().find(Self::is_package).unwrap_or_else(|| self.at(PathBuf::new()))
    }

    /// The packages up to two folders down.
    pub fn packages_below(&self) -> Vec<PathBuf> {
        let inside = |project: &Self| -> Vec<Self> {
            let names = project.names(".").filter(|name| !name.starts_with('.') && name != "node_modules");
            names.map(|name| project.at(project.folder.join(name))).collect()
        };
        let below =
            inside(self).into_iter().flat_map(|it| if it.is_package() { vec![it] } else { inside(&it) });
        let mut folders: Vec<_> = below.filter(Self::is_package).map(|it| it.folder).collect();
        folders.sort();
        folders
    }

    /// The manifests that do not parse, and so were left out of what was detected.
    pub fn problems(&self) -> Vec<Problem> {
        let problem = |name: &str| {
            let path = self.folder.join(name);
            let bytes = self.store.file(&path).ok()??.bytes;
            let parse = if name.ends_with(".toml") { Document::toml } else { json::document };
            parse(&path, &bytes).err()
        };
        ["pyproject.toml", "package.json"].into_iter().filter_map(problem).collect()
    }

    /// The scripts of `package.json`, if there is one.
    pub fn package_scripts(&self) -> Option<BTreeMap<String, Value>> {
        Some(self.package_json()?["scripts"].as_object().cloned().unwrap_or_default().into_iter().collect())
    }

    fn is_package(&self) -> bool {
        const MANIFESTS: &str = "Cargo.toml package.json pyproject.toml setup.py go.mod pom.xml build.gradle \
            build.gradle.kts Gemfile mix.exs";
        let is_application = self.has("requirements.txt") && self.has_any(&["tests", "test", "manage.py"]);
        is_application || MANIFESTS.split_whitespace().any(|name| self.has(name))
    }

    fn at(&self, folder: PathBuf) -> Self {
        Self { folder, ..self.clone() }
    }

    /// This folder, and then each above it. A monorepo keeps its lock files and wrappers at its top.
    fn upwards(&self) -> impl Iterator<Item = Self> {
        self.folder.ancestors().map(|folder| self.at(folder.to_owned()))
    }

    /// The way from this folder to one above it, such as `../../`.
    fn way_to(&self, above: &Self) -> String {
        "../".repeat(self.folder.components().count() - above.folder.components().count())
    }

    fn has(&self, path: &str) -> bool {
        self.store.has(self.folder.join(path))
    }

    fn has_any(&self, paths: &[&str]) -> bool {
        self.first_of(paths).is_some()
    }

    fn first_of<'p>(&self, paths: &[&'p str]) -> Option<&'p str> {
        paths.iter().copied().find(|path| self.has(path))
    }

    /// Empty if it cannot be read.
    fn text(&self, path: impl AsRef<Path>) -> String {
        let found = self.store.text(&self.folder.join(path)).ok().flatten();
        found.map(|(text, _)| text::trim(&text).to_owned()).unwrap_or_default()
    }

    fn names(&self, folder: &str) -> impl Iterator<Item = String> + use<> {
        let listed = self.store.disk.list(&self.store.root.join(&self.folder).join(folder));
        listed.unwrap_or_default().into_iter().map(|listed| listed.name)
    }

    fn package_json(&self) -> Option<Value> {
        Some(json::document(Path::new("package.json"), self.text("package.json").as_bytes()).ok()?.value)
    }
}
