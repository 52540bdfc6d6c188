//! `init`, `doctor`, a sound loop and a broken one, on published packages.

use std::time::Instant;

use super::*;

/// A published package, and two changes to it.
struct Package {
    name: &'static str,
    is_in_ci: bool,
    /// Unpacks it into the current folder.
    fetch: &'static str,
    /// How its person works on it in the checkout.
    install: &'static str,
    /// Adds `twice`, and a test of it in `test_file`.
    change: &'static str,
    test_file: &'static str,
    test: &'static str,
    /// Breaks something that has a test already.
    damage: &'static str,
}

const FUNCTIONS: &str = r#"
unpack() { curl -fsSL "$1" | tar -xz --strip-components=1; }
pypi() { unpack "$(curl -fsS "https://pypi.org/simple/$1/" | grep -o "https://[^#]*/$1-$2.tar.gz" | head -n 1)"; }
npm_package() { unpack "https://registry.npmjs.org/$1/-/${1#*/}-$2.tgz"; }
crate() { unpack "https://static.crates.io/crates/$1/$1-$2.crate"; mv Cargo.toml.orig Cargo.toml; }
debian() { (cd "$STAGE" && apt-get download -qq "$1" && dpkg -x "$1"*.deb deb); cp -R "$STAGE/deb/usr/share/gocode/src/$2/." .; }
rust() {
    echo 'pub fn twice(number: u8) -> u8 { 2 * number }' >> src/lib.rs
    printf '#[test] fn doubles() { assert_eq!(%s::twice(2), 4); }\n' "$1" > tests/twice.rs
}
python() {
    printf '\n\ndef twice(number):\n    return 2 * number\n' >> "$1"
    printf 'import unittest\n\nimport %s\n\n\nclass Twice(unittest.TestCase):\n    def test_twice(self):\n        self.assertEqual(%s.twice(2), 4)\n' "$2" "$2" > tests/test_twice.py
}
"#;
const VENV: &str = "python3 -m venv .venv && .venv/bin/pip install -q -e .";
const NODE_MODULES: &str = "mkdir node_modules && touch node_modules/mine";

const fn python(
    name: &'static str,
    fetch: &'static str,
    change: &'static str,
    damage: &'static str,
) -> Package {
    Package {
        name,
        is_in_ci: false,
        fetch,
        install: VENV,
        change,
        test_file: "tests/test_twice.py",
        test: "test_twice",
        damage,
    }
}

const fn rust(
    name: &'static str,
    fetch: &'static str,
    change: &'static str,
    damage: &'static str,
) -> Package {
    Package {
        name,
        is_in_ci: false,
        fetch,
        install: "cargo build -q",
        change,
        test_file: "tests/twice.rs",
        test: "doubles",
        damage,
    }
}

const PACKAGES: [Package; 10] = [
    Package {
        is_in_ci: true,
        ..python(
            "humanize",
            "pypi humanize 4.12.3",
            "python src/humanize/number.py humanize.number",
            "sed -i 's/} Byte\"/} Bit\"/' src/humanize/filesize.py",
        )
    },
    python(
        "click",
        "pypi click 8.3.0",
        "python src/click/utils.py click.utils",
        "sed -i 's/return len(strip_ansi(x))/return 0/' src/click/_compat.py",
    ),
    python(
        "tomlkit",
        "pypi tomlkit 0.13.3",
        "python tomlkit/api.py tomlkit.api",
        "sed -i 's/return item(int(raw))/return int(raw)/' tomlkit/api.py",
    ),
    python(
        "cachetools",
        "pypi cachetools 6.2.0",
        "python src/cachetools/keys.py cachetools.keys",
        "sed -i 's/^    if kwargs:/    if False:/' src/cachetools/keys.py",
    ),
    Package {
        name: "@fastify/error",
        is_in_ci: true,
        fetch: "npm_package @fastify/error 4.2.0",
        install: NODE_MODULES,
        change: r#"echo 'module.exports.twice = function twice (number) { return 2 * number }' >> index.js
                   echo "require('node:test')('doubles', (t) => { t.assert.equal(require('..').twice(2), 4) })" > test/twice.test.js"#,
        test_file: "test/twice.test.js",
        test: "doubles",
        damage: "sed -i 's/statusCode = 500/statusCode = 501/' index.js",
    },
    Package {
        name: "fastq",
        is_in_ci: false,
        fetch: "npm_package fastq 1.19.1",
        install: NODE_MODULES,
        change: r#"echo 'module.exports.twice = function twice (number) { return 2 * number }' >> queue.js
                   printf "\ntest('doubles', function (t) {\n  t.plan(1)\n  t.equal(buildQueue.twice(2), 4)\n})\n" >> test/test.js"#,
        test_file: "test/test.js",
        test: "doubles",
        damage: "sed -i 's/return _running$/return _running + 1/' queue.js",
    },
    Package {
        name: "minimist",
        is_in_ci: false,
        fetch: "npm_package minimist 1.2.8",
        install: NODE_MODULES,
        change: r#"printf '\nmodule.exports.twice = function (number) {\n\treturn 2 * number;\n};\n' >> index.js
                   printf "'use strict';\n\nvar parse = require('../');\nvar test = require('tape');\n\ntest('doubles', function (t) {\n\tt.equal(parse.twice(2), 4);\n\tt.end();\n});\n" > test/twice.js"#,
        test_file: "test/twice.js",
        test: "doubles",
        damage: "sed -i 's/\\^0x/^0y/' index.js",
    },
    Package {
        is_in_ci: true,
        ..rust("strsim", "crate strsim 0.11.1", "rust strsim", "sed -i 's/count += 1/count += 2/' src/lib.rs")
    },
    rust(
        "semver",
        "crate semver 1.0.26",
        "rust semver",
        "sed -i 's/^            minor,/            minor: minor + 1,/' src/lib.rs",
    ),
    Package {
        name: "google/uuid",
        is_in_ci: false,
        fetch: "debian golang-github-google-uuid-dev github.com/google/uuid",
        install: ":",
        change: r#"printf '\nfunc Twice(number int) int { return 2 * number }\n' >> util.go
                   printf 'package uuid\n\nimport "testing"\n\nfunc TestTwice(t *testing.T) {\n\tif Twice(2) != 4 {\n\t\tt.Fail()\n\t}\n}\n' > twice_test.go"#,
        test_file: "twice_test.go",
        test: "TestTwice",
        damage: "sed -i 's/| 0x40/| 0x50/' version4.go",
    },
];

/// The package as a repository, with its person's environment made and active.
fn checkout(package: &Package) -> Project {
    let mut project = Project::bare();
    // The way to the registries, and to the toolchains, is the machine's.
    let is_needed = |name: &str| {
        ["CERT", "CA_", "PROXY", "INDEX", "REGISTRY"].iter().any(|word| name.to_uppercase().contains(word))
    };
    project.env.extend(std::env::vars().filter(|(name, _)| is_needed(name)));
    let home = std::env::var("HOME").unwrap();
    project
        .env
        .push(("RUSTUP_HOME".into(), std::env::var("RUSTUP_HOME").unwrap_or(format!("{home}/.rustup"))));

    // A registry's archive often lacks the repository's .gitignore.
    let ignore =
        "printf '%s\\n' .venv node_modules __pycache__ '*.egg-info' coverage .nyc_output >> .gitignore";
    let commit = "git add -A; git commit -qm Release";
    project.sh(&format!("set -e; {FUNCTIONS}\n{}; {ignore}; {commit}; {}", package.fetch, package.install));
    if project.exists(".venv") {
        let venv = project.root.join(".venv").display().to_string();
        let path = format!("{venv}/bin:{}", std::env::var("PATH").unwrap());
        project.env.extend([("VIRTUAL_ENV".into(), venv), ("PATH".into(), path)]);
    }
    project
}

/// The name, mode and digest of everything in the checkout, its environment included.
fn contents(project: &Project) -> String {
    let find = "find . -path ./.git -prune -o -path ./.superloop -prune -o";
    project.sh(&format!(
        "{find} -printf '%p %m %l\\n' | sort; {find} -type f -print0 | sort -z | xargs -0 sha256sum"
    ))
}

fn try_out(package: &Package) {
    let (project, began) = (checkout(package), Instant::now());
    let before = contents(&project);
    project.ok(&["init"]);
    use_scripted_agent(&project);
    let examined = project.ok(&["doctor"]);

    let Package { change, damage, test_file, test, .. } = package;
    let claim = json!({ "AC-1": { "file": test_file, "test": test } });
    project.roles(&format!(
        "{FUNCTIONS}\nimplementer() {{\n{change}\n[ $SUPERLOOP_LOOP = sound ] || {damage}\ntick; echo '{claim}' > \"$DESK/coverage.json\"\n}}"
    ));
    let spec = "---\nmax_iterations: 1\n---\n# Twice\n\n- AC-1: `twice` doubles a number.\n";
    let said = printed(&project.spec("sound", spec).spec("broken", spec).superloop(&["run"]));

    assert!(project.state("sound").starts_with("complete"), "{said}\n{}", project.ok(&["why", "sound"]));
    assert_has(&project.hint("sound"), "proof passed");
    assert!(project.state("broken").starts_with("stopped"), "{said}");
    assert_has(&said, "broken: tests: failed");
    assert!(contents(&project) == before, "the checkout has changed");
    let defaults = &config_of(&project)["defaults"];
    println!(
        "{}: {} {} in {:.0?}\n{examined}",
        package.name,
        defaults["setup"],
        defaults["tests"]["commands"],
        began.elapsed()
    );
}

/// `SUPERLOOP_PACKAGES` is `all`, or names with commas between them.
#[test]
#[ignore = "needs the package registries"]
fn published_packages_need_no_edit_by_hand_and_their_checkouts_stay_as_they_are() {
    let wanted = std::env::var("SUPERLOOP_PACKAGES").ok();
    let is_wanted = |package: &&Package| match &wanted {
        Some(names) => names.split(',').any(|name| name == "all" || name == package.name),
        None => package.is_in_ci,
    };
    let failed = PACKAGES
        .iter()
        .filter(is_wanted)
        .filter(|package| std::panic::catch_unwind(|| try_out(package)).is_err());
    assert_eq!(failed.map(|package| package.name).collect::<Vec<_>>(), [""; 0]);
}
