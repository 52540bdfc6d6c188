use std::sync::Arc;

use super::*;
use crate::disk::{Durability, FileSystem};

type Files<'a> = &'a [(&'a str, &'a str)];

const PACKAGE: (&str, &str) = ("package.json", r#"{"scripts": {"test": "vitest run"}}"#);

/// The commands that `init` would write if it ran in `folder`. `VENV` stands for the making of a `.venv`.
#[track_caller]
fn check(folder: &str, cases: &[(Files<'_>, &str)]) {
    for (files, wanted) in cases {
        let top = tempfile::tempdir().unwrap();
        let store = Store::new(Arc::new(FileSystem), top.path().to_owned());
        for (path, text) in *files {
            store.disk.write(&store.root.join(path), text.as_bytes(), Durability::Scratch).unwrap();
        }
        let project =
            Project { store: &store, folder: folder.into(), is_installed: &|name| name == "python3.9" };
        let toolchains = project.enclosing_package().toolchains();
        let commands: Vec<_> =
            toolchains.into_iter().flat_map(|it| it.setup.into_iter().chain(it.test)).collect();
        let commands =
            commands.join("; ").replace(" && echo '*' > .venv/.gitignore", "").replace(" --quiet", "");
        assert_eq!(commands.replace("python3 -m venv .venv", "VENV"), *wanted, "{files:?}");
    }
}

#[test]
fn node_goes_by_its_lock_file() {
    let untested =
        ("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#);
    let built = ("package.json", r#"{"scripts": {"test": "mocha", "build": "tsc"}, "devDependencies": {}}"#);
    check(
        "",
        &[
            (&[PACKAGE], "npm test"),
            (&[PACKAGE, ("package-lock.json", "")], "npm ci; npm test"),
            (&[PACKAGE, ("pnpm-lock.yaml", "")], "pnpm install --frozen-lockfile; pnpm test"),
            (&[PACKAGE, ("yarn.lock", ""), (".yarnrc.yml", "")], "yarn install --immutable; yarn test"),
            (&[PACKAGE, ("bun.lock", "")], "bun install --frozen-lockfile; bun run test"),
            (
                &[built, ("test/a.js", "require('../dist')")],
                "npm install --no-package-lock; npm run build && npm test",
            ),
            (
                &[("package.json", r#"{"workspaces": []}"#)],
                "npm install --no-package-lock; npm test --workspaces --if-present",
            ),
            (&[untested], ""),
            (&[("package.json", "[")], ""),
            (&[untested, ("Makefile", "\u{feff}test: all\r\n")], "make test"),
        ],
    );
}

#[test]
fn python_installs_what_its_tests_need() {
    let test = ("tests/test_a.py", "");
    let pyproject = |text| ("pyproject.toml", text);
    let extras =
        pyproject("[project]\noptional-dependencies = { dev = [], docs = [], tests = ['pytest>=8'] }");
    let groups = pyproject("[project]\n[dependency-groups]\ndev = []\ntest = ['pytest']");
    let tox = (
        "tox.ini",
        "[testenv]\r\ndeps =\r\n  pytest>=7 # new\r\n  py38: mock\r\n  pytz\r\ncommands = pytest\r\n",
    );
    check(
        "",
        &[
            (&[extras], "VENV; pip install -e '.[tests]'; python -m pytest"),
            (&[groups], "VENV; pip install 'pip>=25.1'; pip install -e . --group test; python -m pytest"),
            (&[("setup.py", ""), tox], "VENV; pip install -e . 'pytest>=7' pytz; python -m pytest"),
            (
                &[("setup.py", "extras_require={'dev': ['x']}"), test],
                "VENV; pip install -e '.[dev]' pytest; python -m pytest",
            ),
            (
                &[("setup.py", ""), ("setup.cfg", "[options.extras_require]\ntesting =\n  pytest\n")],
                "VENV; pip install -e '.[testing]'; python -m pytest",
            ),
            (
                &[("requirements.txt", ""), ("requirements-dev.txt", "pytest==8")],
                "VENV; pip install -r requirements.txt -r requirements-dev.txt; python -m pytest",
            ),
            (
                &[("pytest.ini", "[pytest]\naddopts = -q --cov")],
                "VENV; pip install pytest pytest-cov; python -m pytest",
            ),
            (&[groups, ("uv.lock", "name = \"pytest\"")], "uv sync --frozen --group test; python -m pytest"),
            (
                &[pyproject(""), ("uv.lock", "version = 1"), test],
                "uv sync --frozen; uv pip install pytest; python -m pytest",
            ),
            (&[pyproject("[project]\n[tool.uv]"), test], "VENV; pip install -e . pytest; python -m pytest"),
            (
                &[pyproject("[tool.poetry.group.test]\noptional = true"), test],
                "VENV; poetry install --no-interaction --with test; python -m pytest",
            ),
            (&[("tests/test_a.py", "class A(TestCase)")], "VENV; python -m unittest discover -s tests"),
            (
                &[("test_a.py", "TestCase"), (".venv/pyvenv.cfg", "version = 3.9.1")],
                "python3.9 -m venv .venv; python -m unittest discover -s .",
            ),
            (
                &[("manage.py", ""), ("requirements.txt", "")],
                "VENV; pip install -r requirements.txt; python manage.py test",
            ),
        ],
    );
}

#[test]
fn other_tools_go_by_their_manifest() {
    check(
        "",
        &[
            (&[], ""),
            (&[("Cargo.toml", ""), ("Makefile", "test:")], "cargo fetch; cargo test"),
            (&[("go.mod", ""), ("go.sum", ""), PACKAGE], "npm test; go mod download; go test ./..."),
            (&[("pom.xml", "")], "mvn -B test"),
            (&[("Gemfile", ""), (".rspec", "")], "bundle install; bundle exec rspec"),
            (&[("mix.exs", "")], "mix deps.get; mix test"),
            (&[("App.sln", "")], "dotnet test"),
            (&[("justfile", "test *args='':")], "just test"),
            (&[("Makefile", "test := 1\ntests:\ntest = a:b")], ""),
        ],
    );
}

#[test]
fn a_package_of_a_monorepo_uses_what_lies_above_it() {
    let package = ("libs/a/package.json", PACKAGE.1);
    let uv = [
        ("pyproject.toml", "[tool.uv.workspace]"),
        ("uv.lock", "name = \"pytest\""),
        ("libs/a/pyproject.toml", "#pytest"),
    ];
    check(
        "libs/a/src",
        &[
            (
                &[package, ("pnpm-workspace.yaml", ""), ("pnpm-lock.yaml", "")],
                "cd ../../ && pnpm install --frozen-lockfile; pnpm test",
            ),
            (&[package, ("package.json", "{}"), ("package-lock.json", "")], "npm test"),
            (&uv, "uv sync --frozen --all-packages; python -m pytest"),
            (
                &[("libs/a/build.gradle", ""), ("gradlew", "")],
                "../../gradlew --no-daemon --no-build-cache --continue cleanTest test",
            ),
            (
                &[("libs/a/pom.xml", ""), ("pom.xml", "<module>")],
                "mvn -B test -f ../../pom.xml -pl libs/a -am",
            ),
            (&[("go.mod", ""), ("libs/a/src/a.go", "")], "go test ./..."),
        ],
    );
}
