//! Detects a project's set-up and test commands from the files in its root.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::format::text;
use crate::store::Store;

const PYTHON_FILES: [&str; 8] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "requirements-dev.txt",
    "pytest.ini",
    "tox.ini",
    "conftest.py",
];

/// The commands of one ecosystem.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Toolchain {
    pub name: &'static str,
    pub setup: Option<String>,
    pub test: Option<String>,
}

impl Toolchain {
    fn new(name: &'static str, setup: Option<&str>, test: Option<&str>) -> Self {
        Self { name, setup: setup.map(Into::into), test: test.map(Into::into) }
    }
}

/// One toolchain per language found. A task runner's `test` is used only if no language has a test command.
pub fn toolchains(store: &Store) -> Vec<Toolchain> {
    let project = Project(store);
    let languages = [cargo, node, python, go, java, bundler, mix, dotnet];
    let mut found: Vec<_> = languages.into_iter().filter_map(|detect| detect(&project)).collect();
    if found.iter().all(|toolchain| toolchain.test.is_none()) {
        found.extend(task_runner(&project));
    }
    found
}

/// The scripts of `package.json`, if there is one.
pub fn package_scripts(store: &Store) -> Option<BTreeMap<String, Value>> {
    let package = Project(store).package()?;
    Some(package["scripts"].as_object().cloned().unwrap_or_default().into_iter().collect())
}

struct Project<'a>(&'a Store);

impl Project<'_> {
    fn has(&self, path: &str) -> bool {
        self.0.has(path)
    }

    fn has_any(&self, paths: &[&str]) -> bool {
        paths.iter().any(|path| self.has(path))
    }

    /// Empty if it cannot be read.
    fn text(&self, path: &str) -> String {
        let found = self.0.text(Path::new(path)).ok().flatten();
        found.map(|(text, _)| text::trim(&text).to_owned()).unwrap_or_default()
    }

    fn names(&self, folder: &str) -> impl Iterator<Item = String> + use<> {
        self.0.disk.list(&self.0.root.join(folder)).unwrap_or_default().into_iter().map(|listed| listed.name)
    }

    fn package(&self) -> Option<Value> {
        serde_json::from_str(&self.text("package.json")).ok()
    }
}

fn cargo(project: &Project<'_>) -> Option<Toolchain> {
    let is_workspace = project.text("Cargo.toml").lines().any(|line| line.trim() == "[workspace]");
    let test = if is_workspace { "cargo test --workspace" } else { "cargo test" };
    project.has("Cargo.toml").then(|| Toolchain::new("cargo", None, Some(test)))
}

fn node(project: &Project<'_>) -> Option<Toolchain> {
    const MANAGERS: [(&str, &[&str], &str, &str); 4] = [
        ("pnpm", &["pnpm-lock.yaml"], "pnpm install --frozen-lockfile", "pnpm test"),
        ("yarn", &["yarn.lock"], "yarn install --frozen-lockfile", "yarn test"),
        // `bun test` is Bun's own runner, and not the script.
        ("bun", &["bun.lock", "bun.lockb"], "bun install --frozen-lockfile", "bun run test"),
        ("npm", &["package-lock.json", "npm-shrinkwrap.json"], "npm ci", "npm test"),
    ];
    let package = project.package()?;
    let declared = package["packageManager"].as_str().and_then(|manager| manager.split('@').next());
    let named = MANAGERS.into_iter().find(|(name, ..)| Some(*name) == declared);
    let locked = || MANAGERS.into_iter().find(|(_, locks, ..)| project.has_any(locks));
    let (name, locks, install, test) = named.or_else(locked).or(MANAGERS.last().copied())?;

    let has_dependencies =
        ["dependencies", "devDependencies", "workspaces"].iter().any(|key| package.get(key).is_some());
    let setup = match name {
        _ if !project.has_any(locks) => has_dependencies.then(|| format!("{name} install")),
        "yarn" if project.has(".yarnrc.yml") => Some("yarn install --immutable".to_owned()),
        _ => Some(install.to_owned()),
    };
    // `npm init` writes a placeholder test script that always fails.
    let is_real = |script: &&str| !script.trim().is_empty() && !script.contains("no test specified");
    Some(Toolchain {
        name,
        setup,
        test: package["scripts"]["test"].as_str().filter(is_real).map(|_| test.into()),
    })
}

fn python(project: &Project<'_>) -> Option<Toolchain> {
    let tests: Vec<_> = ["tests", "test", "."]
        .into_iter()
        .flat_map(|folder| project.names(folder).map(move |name| (folder, name)))
        .filter(|(_, name)| name.starts_with("test") && name.ends_with(".py"))
        .collect();
    if tests.is_empty() && !project.has_any(&PYTHON_FILES) {
        return None;
    }
    let settings = PYTHON_FILES.map(|file| project.text(file)).concat();
    let (name, setup, python, pytest) = if project.has("uv.lock") || settings.contains("[tool.uv") {
        ("uv", Some("uv sync"), "uv run python", "uv run pytest")
    } else if project.has("poetry.lock") || settings.contains("[tool.poetry") {
        ("poetry", Some("poetry install"), "poetry run python", "poetry run pytest")
    } else {
        ("python", None, "python3", "python3 -m pytest")
    };
    let names_pytest = settings.contains("pytest") || project.has_any(&["pytest.ini", "conftest.py"]);
    let is_unittest =
        |(folder, name): &(&str, String)| project.text(&format!("{folder}/{name}")).contains("TestCase");
    let test = match tests.first() {
        // Use unittest only if all tests are in its style, since it silently skips any others.
        Some((folder, _)) if !names_pytest && tests.iter().all(is_unittest) => {
            Some(format!("{python} -m unittest discover -s {folder}"))
        }
        None if !names_pytest && !project.has_any(&["tests", "test"]) => None,
        _ => Some(pytest.to_owned()),
    };
    Some(Toolchain { name, setup: setup.map(Into::into), test })
}

fn go(project: &Project<'_>) -> Option<Toolchain> {
    project.has("go.mod").then(|| Toolchain::new("go", None, Some("go test ./...")))
}

fn java(project: &Project<'_>) -> Option<Toolchain> {
    let gradle = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
    let (name, test) = match (project.has_any(&gradle), project.has("pom.xml")) {
        (true, _) => ("gradle", if project.has("gradlew") { "./gradlew test" } else { "gradle test" }),
        (_, true) => ("maven", if project.has("mvnw") { "./mvnw -B test" } else { "mvn -B test" }),
        _ => return None,
    };
    Some(Toolchain::new(name, None, Some(test)))
}

fn bundler(project: &Project<'_>) -> Option<Toolchain> {
    let test = if project.has_any(&[".rspec", "spec"]) {
        Some("bundle exec rspec")
    } else {
        project.has("Rakefile").then_some("bundle exec rake test")
    };
    project.has("Gemfile").then(|| Toolchain::new("bundler", Some("bundle install"), test))
}

fn mix(project: &Project<'_>) -> Option<Toolchain> {
    project.has("mix.exs").then(|| Toolchain::new("mix", Some("mix deps.get"), Some("mix test")))
}

fn dotnet(project: &Project<'_>) -> Option<Toolchain> {
    let is_project =
        |name: String| [".sln", ".slnx", ".csproj", ".fsproj"].iter().any(|end| name.ends_with(end));
    project.names(".").any(is_project).then(|| Toolchain::new("dotnet", None, Some("dotnet test")))
}

fn task_runner(project: &Project<'_>) -> Option<Toolchain> {
    let runners = [
        ("just", ["justfile", "Justfile", ".justfile"], "test"),
        ("make", ["GNUmakefile", "makefile", "Makefile"], "test"),
        ("make", ["GNUmakefile", "makefile", "Makefile"], "check"),
    ];
    let (name, _, target) = runners.into_iter().find(|(_, files, target)| {
        files.iter().any(|file| project.text(file).lines().any(|line| defines(line, target)))
    })?;
    Some(Toolchain { name, setup: None, test: Some(format!("{name} {target}")) })
}

/// Whether a line of a Makefile or a justfile opens this target, and is no assignment.
fn defines(line: &str, target: &str) -> bool {
    let rest = line.trim_start_matches('@').strip_prefix(target).filter(|rest| rest.starts_with([':', ' ']));
    rest.and_then(|rest| rest.split_once(':')).is_some_and(|(before, after)| {
        !before.trim_start().starts_with(['=', '?', '+']) && !after.starts_with('=')
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::disk::{Durability, FileSystem};

    #[test]
    fn each_ecosystem_gets_its_own_commands() {
        let package = ("package.json", r#"{"scripts": {"test": "vitest run"}}"#);
        let untested =
            ("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#);
        let cases: &[(&[(&str, &str)], &str)] = &[
            (&[], ""),
            (&[("Cargo.toml", ""), ("Makefile", "test:")], "cargo test"),
            (&[package], "npm test"),
            (&[package, ("package-lock.json", "")], "npm ci; npm test"),
            (&[package, ("pnpm-lock.yaml", "")], "pnpm install --frozen-lockfile; pnpm test"),
            (&[package, ("yarn.lock", ""), (".yarnrc.yml", "")], "yarn install --immutable; yarn test"),
            (&[package, ("bun.lock", "")], "bun install --frozen-lockfile; bun run test"),
            (&[untested], ""),
            (&[("package.json", "[")], ""),
            (&[untested, ("Makefile", "\u{feff}test: all\r\n")], "make test"),
            (&[("pyproject.toml", "pytest"), ("uv.lock", "")], "uv sync; uv run pytest"),
            (
                &[("pyproject.toml", "[tool.poetry]"), ("tests/test_a.py", "")],
                "poetry install; poetry run pytest",
            ),
            (&[("tests/test_a.py", "class A(TestCase)")], "python3 -m unittest discover -s tests"),
            (&[("go.mod", ""), package], "npm test; go test ./..."),
            (&[("build.gradle.kts", ""), ("gradlew", "")], "./gradlew test"),
            (&[("pom.xml", "")], "mvn -B test"),
            (&[("Gemfile", ""), (".rspec", "")], "bundle install; bundle exec rspec"),
            (&[("mix.exs", "")], "mix deps.get; mix test"),
            (&[("App.sln", "")], "dotnet test"),
            (&[("justfile", "test *args='':")], "just test"),
            (&[("Makefile", "test := 1\ntests:\ntest = a:b")], ""),
        ];
        for (files, wanted) in cases {
            let folder = tempfile::tempdir().unwrap();
            let store = Store::new(Arc::new(FileSystem), folder.path().to_owned());
            for (path, text) in *files {
                store.disk.write(&store.root.join(path), text.as_bytes(), Durability::Scratch).unwrap();
            }
            let commands =
                toolchains(&store).into_iter().flat_map(|found| [found.setup, found.test]).flatten();
            assert_eq!(commands.collect::<Vec<_>>().join("; "), *wanted, "{files:?}");
        }
    }
}
