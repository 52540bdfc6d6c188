//! uv, Poetry and pip. Each makes a `.venv` in the worktree, which `own_environment` then activates.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Project, Toolchain};
use crate::format::schema::Document;
use crate::format::text;

const SETTINGS: [&str; 6] =
    ["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "conftest.py"];
/// What projects call the dependencies of their tests. `dev` counts only if there is none of these.
const FOR_TESTS: [&str; 3] = ["test", "tests", "testing"];
const TEST_FOLDERS: [&str; 4] = ["tests", "test", "testing", "."];

pub fn detect(project: &Project<'_>) -> Option<Toolchain> {
    let python = Python::read(project);
    if python.tests.is_empty() && python.requirements.is_empty() && !project.has_any(&SETTINGS) {
        return None;
    }
    let tool = &python.pyproject["tool"];
    let workspace =
        project.upwards().find(|above| above.text("pyproject.toml").contains("[tool.uv.workspace]"));
    let mut toolchain = if workspace.is_some_and(|top| top.has("uv.lock")) {
        // A member's tests may need the other members, and the tools that the top declares.
        python.uv("the workspace's uv.lock", "uv sync --frozen --all-packages")
    } else if project.has("uv.lock") {
        python.uv("uv.lock", "uv sync --frozen")
    } else if project.has("poetry.lock") {
        python.poetry("poetry.lock")
    } else if tool["uv"].is_object() && (project.is_installed)("uv") {
        python.uv("[tool.uv] in pyproject.toml", "uv sync")
    } else if tool["poetry"].is_object() {
        python.poetry("[tool.poetry] in pyproject.toml")
    } else {
        python.pip()
    };
    toolchain.test = python.test_command();
    Some(toolchain)
}

struct Python<'a> {
    project: &'a Project<'a>,
    pyproject: Value,
    /// The text of all the settings and requirements files.
    settings: String,
    /// Each test file at the top of a usual folder, with that folder.
    tests: Vec<(&'static str, String)>,
    extras: Vec<String>,
    groups: Vec<String>,
    requirements: Vec<String>,
}

impl<'a> Python<'a> {
    fn read(project: &'a Project<'a>) -> Self {
        let toml = project.text("pyproject.toml");
        let pyproject = Document::toml(Path::new("pyproject.toml"), toml.as_bytes())
            .map(|it| it.value)
            .unwrap_or_default();
        let keys =
            |table: &Value| table.as_object().map(|it| it.keys().cloned().collect()).unwrap_or_default();
        let mut extras: Vec<String> = keys(&pyproject["project"]["optional-dependencies"]);
        extras.extend(setuptools_extras(project));
        let (mut extras, mut groups) = (for_tests(extras), for_tests(keys(&pyproject["dependency-groups"])));
        if extras.iter().chain(&groups).any(|name| name != "dev") {
            extras.retain(|name| name != "dev");
            groups.retain(|name| name != "dev");
        }
        let requirements = requirements_files(project);
        let files = SETTINGS.iter().copied().chain(requirements.iter().map(String::as_str));
        let settings = files.map(|file| project.text(file)).collect();
        let names =
            TEST_FOLDERS.into_iter().flat_map(|folder| project.names(folder).map(move |name| (folder, name)));
        let tests = names.filter(|(_, name)| name.starts_with("test") && name.ends_with(".py")).collect();
        Self { project, pyproject, settings, tests, extras, groups, requirements }
    }

    fn uv(&self, reason: &str, sync: &str) -> Toolchain {
        // uv installs the `dev` group by itself.
        let groups = self.groups.iter().filter(|name| *name != "dev").map(|name| format!(" --group {name}"));
        let flags: String = self.extras.iter().map(|name| format!(" --extra {name}")).chain(groups).collect();
        let mut toolchain = self.toolchain("uv", reason, vec![format!("{sync}{flags}")]);
        let lock = self.project.upwards().map(|above| above.text("uv.lock")).collect::<String>();
        let has_pytest =
            if lock.is_empty() { self.declares("pytest") } else { lock.contains("name = \"pytest\"") };
        if self.uses_pytest() && !has_pytest {
            toolchain.setup.push("uv pip install pytest".into());
        }
        toolchain
    }

    fn poetry(&self, reason: &str) -> Toolchain {
        let is_optional = |name: &&str| self.pyproject["tool"]["poetry"]["group"][name]["optional"] == true;
        let groups = FOR_TESTS.into_iter().filter(is_optional).map(|name| format!(" --with {name}"));
        let flags: String =
            self.extras.iter().map(|name| format!(" --extras {name}")).chain(groups).collect();
        // Without a `.venv`, Poetry would take the environment of the checkout's last `poetry env use`.
        self.toolchain(
            "poetry",
            reason,
            vec![self.new_venv(), format!("poetry install --no-interaction{flags}")],
        )
    }

    fn pip(&self) -> Toolchain {
        let is_package = self.project.has("setup.py")
            || ["project", "build-system"].iter().any(|key| self.pyproject[key].is_object());
        let mut wanted = Vec::new();
        match self.extras.join(",") {
            extras if is_package && extras.is_empty() => wanted.push("-e .".to_owned()),
            extras if is_package => wanted.push(format!("-e '.[{extras}]'")),
            _ => {}
        }
        wanted.extend(self.groups.iter().map(|name| format!("--group {name}")));
        wanted.extend(self.requirements.iter().map(|file| format!("-r {file}")));
        let is_described = !self.extras.is_empty()
            || !self.groups.is_empty()
            || self.requirements.iter().any(|it| it != "requirements.txt");
        let (source, others) = if is_described { ("", Vec::new()) } else { self.of_test_environment() };
        wanted.extend(others.iter().filter_map(|it| shlex::try_quote(it).ok()).map(Into::into));
        let needs =
            [("pytest", self.uses_pytest()), ("pytest-cov", self.uses_pytest() && self.asks_for_coverage())];
        let is_listed = |name: &str| {
            if is_described { self.declares(name) } else { others.iter().any(|it| package_name(it) == name) }
        };
        wanted.extend(
            needs
                .iter()
                .filter(|(name, is_needed)| *is_needed && !is_listed(name))
                .map(|(name, _)| (*name).to_owned()),
        );

        let mut setup = vec![self.new_venv()];
        // `--group` came with pip 25.1.
        setup.extend((!self.groups.is_empty()).then(|| "pip install --quiet 'pip>=25.1'".to_owned()));
        setup.extend((!wanted.is_empty()).then(|| format!("pip install --quiet {}", wanted.join(" "))));
        let first = self.project.first_of(&SETTINGS).or(self.requirements.first().map(String::as_str));
        let mut toolchain =
            self.toolchain("pip", &format!("{}, with no lock file", first.unwrap_or("test files")), setup);
        toolchain.reasons.extend((!others.is_empty()).then(|| format!("the test dependencies of {source}")));
        toolchain
    }

    fn toolchain(&self, name: &'static str, reason: &str, setup: Vec<String>) -> Toolchain {
        let extras = self.extras.iter().map(|name| format!("the `{name}` extra"));
        let groups = self.groups.iter().map(|name| format!("the `{name}` group"));
        let reasons = [reason.to_owned()].into_iter().chain(extras).chain(groups).collect();
        Toolchain { name, reasons, setup, test: None }
    }

    /// With the Python version that the checkout uses, if this machine has it.
    fn new_venv(&self) -> String {
        static VERSION: LazyLock<Regex> =
            LazyLock::new(|| text::pattern(r"(?m)^(?:version\w* *= *)?(3\.\d+)"));
        let named = [".python-version", ".venv/pyvenv.cfg", "venv/pyvenv.cfg"]
            .map(|file| self.project.text(file))
            .join("\n");
        let python = VERSION.captures(&named).map(|found| format!("python{}", &found[1]));
        let python = python.filter(|python| (self.project.is_installed)(python)).unwrap_or("python3".into());
        // Before 3.13, `venv` does not hide its folder from git.
        format!("{python} -m venv .venv && echo '*' > .venv/.gitignore")
    }

    /// What tox or Hatch would install for the tests, and which of them.
    fn of_test_environment(&self) -> (&'static str, Vec<String>) {
        let tool = &self.pyproject["tool"];
        let listed = |list: &Value| {
            list.as_array().into_iter().flatten().filter_map(|it| it.as_str().map(str::to_owned)).collect()
        };
        let from_ini =
            ini_section(&self.project.text("tox.ini"), "testenv").into_iter().find(|(key, _)| key == "deps");
        let hatch = ["hatch-test", "test", "default"].map(|name| {
            ["dependencies", "extra-dependencies"].map(|key| listed(&tool["hatch"]["envs"][name][key]))
        });
        let sources: [(_, Vec<String>); 3] = [
            ("tox.ini", from_ini.map(|(_, lines)| lines).unwrap_or_default()),
            ("[tool.tox]", listed(&tool["tox"]["env_run_base"]["deps"])),
            (
                "[tool.hatch]",
                hatch.into_iter().flatten().find(|list: &Vec<_>| !list.is_empty()).unwrap_or_default(),
            ),
        ];
        let (source, mut lines) =
            sources.into_iter().find(|(_, lines)| !lines.is_empty()).unwrap_or_default();
        // A line with a condition, a substitution or an option means something only to that tool.
        lines.retain(|line| !line.contains([':', '{']) && !line.starts_with('-'));
        (source, lines)
    }

    /// Whether a list of dependencies names the package, as far as the text shows.
    fn declares(&self, package: &str) -> bool {
        let without_tox = self.settings.replace(&self.project.text("tox.ini"), "");
        text::pattern(&format!(r#"(?m)(^\s*|["']){package}\s*(["'<>=~;\[@]|$)"#)).is_match(&without_tox)
    }

    fn asks_for_coverage(&self) -> bool {
        static OPTION: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"addopts\s*=[^=]*--cov"));
        OPTION.is_match(&self.settings)
    }

    fn uses_pytest(&self) -> bool {
        self.test_command().is_some_and(|command| command.contains("pytest"))
    }

    fn test_command(&self) -> Option<String> {
        let project = self.project;
        let names_pytest =
            self.settings.contains("pytest") || project.has_any(&["pytest.ini", "conftest.py"]);
        let is_unittest =
            |(folder, name): &(&str, String)| project.text(format!("{folder}/{name}")).contains("TestCase");
        let has_folders = |folder: &str| {
            project
                .names(folder)
                .any(|name| project.names(&format!("{folder}/{name}")).any(|it| it.ends_with(".py")))
        };
        match self.tests.first() {
            _ if !names_pytest && project.has("manage.py") => Some("python manage.py test".into()),
            // Use unittest only if all tests are in its style, since it silently skips any others.
            Some((folder, _))
                if !names_pytest
                    && self.tests.iter().all(is_unittest)
                    && (*folder == "." || !has_folders(folder)) =>
            {
                let top = if project.has(&format!("{folder}/__init__.py")) { " -t ." } else { "" };
                Some(format!("python -m unittest discover -s {folder}{top}"))
            }
            None if !names_pytest && !project.has_any(&["tests", "test"]) => None,
            _ => Some("python -m pytest".into()),
        }
    }
}

fn for_tests(mut names: Vec<String>) -> Vec<String> {
    let has_own = names.iter().any(|name| FOR_TESTS.contains(&name.as_str()));
    names.retain(|name| if has_own { FOR_TESTS.contains(&name.as_str()) } else { name == "dev" });
    names.dedup();
    names
}

fn setuptools_extras(project: &Project<'_>) -> Vec<String> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#"["'](\w+)["']\s*:"#));
    let mut extras: Vec<_> = ini_section(&project.text("setup.cfg"), "options.extras_require")
        .into_iter()
        .map(|(name, _)| name)
        .collect();
    if let Some((_, rest)) = project.text("setup.py").split_once("extras_require") {
        let table = rest.split('}').next().unwrap_or_default();
        extras.extend(KEY.captures_iter(table).map(|found| found[1].to_owned()));
    }
    extras
}

/// `requirements.txt`, and the files for the tests, or else those for development.
fn requirements_files(project: &Project<'_>) -> Vec<String> {
    let named = |word: &str| {
        [
            "requirements-{}.txt",
            "requirements_{}.txt",
            "{}-requirements.txt",
            "{}_requirements.txt",
            "requirements/{}.txt",
            "{}/requirements.txt",
        ]
        .map(|form| form.replace("{}", word))
    };
    let present = |words: &[&str]| {
        words.iter().flat_map(|word| named(word)).filter(|file| project.has(file)).collect::<Vec<_>>()
    };
    let more =
        Some(present(&FOR_TESTS)).filter(|files| !files.is_empty()).unwrap_or_else(|| present(&["dev"]));
    project.first_of(&["requirements.txt"]).map(str::to_owned).into_iter().chain(more).collect()
}

/// The keys of one section of an INI file, each with the lines of its value.
fn ini_section(ini: &str, name: &str) -> Vec<(String, Vec<String>)> {
    let lines = ini.lines().skip_while(|line| line.trim_end() != format!("[{name}]")).skip(1);
    let mut entries: Vec<(String, Vec<String>)> = Vec::new();
    for line in lines.take_while(|line| !line.starts_with('[')) {
        let value = match line.split_once('=') {
            Some((key, value)) if !line.starts_with([' ', '\t', '#']) => {
                entries.push((key.trim().to_owned(), Vec::new()));
                value
            }
            _ => line,
        };
        let value = value.split('#').next().unwrap_or_default().trim();
        entries
            .last_mut()
            .filter(|_| !value.is_empty())
            .into_iter()
            .for_each(|(_, lines)| lines.push(value.to_owned()));
    }
    entries
}

fn package_name(requirement: &str) -> &str {
    requirement.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next().unwrap_or_default()
}
