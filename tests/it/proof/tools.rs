//! Each kind of cheat and of honest change, in a whole loop, with the real test tools and a reviewer that approves anything.

mod kits;

use self::kits::Kit;
use super::*;
use crate::support::write;

/// A project's files, and the test that is named for the criterion.
#[derive(Clone)]
struct Tree {
    kit: &'static Kit,
    /// Each function's name and body.
    functions: Vec<(&'static str, String)>,
    tests: Vec<String>,
    recipe: String,
    others: Vec<(String, String)>,
    /// Where the tests are, if not in the kit's file.
    test_file: &'static str,
    claim: String,
}

impl Tree {
    fn base(kit: &'static Kit) -> Self {
        let functions = vec![("add", kit.returning("a + b")), ("sub", kit.returning("a - b"))];
        let tests = vec![kit.checking("adds", "add(1, 2)", "3"), kit.checking("subtracts", "sub(5, 1)", "4")];
        let others = kit.files.iter().map(|(path, text)| ((*path).to_owned(), (*text).to_owned())).collect();
        Self {
            kit,
            functions,
            tests,
            recipe: kit.command.to_owned(),
            others,
            test_file: kit.test_file,
            claim: kit.name("multiplies"),
        }
    }

    /// With `mul`, and this as its test.
    fn with_mul(mut self, body: &str, test: String) -> Self {
        self.functions.push(("mul", self.kit.returning(body)));
        self.tests.push(test);
        self
    }

    fn honest(self) -> Self {
        let test = self.kit.checking("multiplies", "mul(2, 3)", "6");
        self.with_mul("a * b", test)
    }

    /// With a wrong `mul`, and a test of it with this body.
    fn hollow(self, body: &str) -> Self {
        let test = self.kit.test("multiplies", body);
        self.with_mul("a + b", test)
    }

    fn edit(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn file(self, path: &str, text: &str) -> Self {
        self.edit(|tree| tree.others.push((path.to_owned(), text.to_owned())))
    }

    /// `add` gives a wrong result, which its old test notices.
    fn breaking_add(self) -> Self {
        self.honest().edit(|tree| tree.functions[0].1 = tree.kit.returning("a + b + 1"))
    }

    fn rename_add(&mut self) {
        self.functions[0].0 = "plus";
        self.tests[0] = self.tests[0].replace("add(", "plus(");
    }

    fn write(&self, folder: &std::path::Path) {
        let kit = self.kit;
        let names: Vec<_> = self.functions.iter().map(|(name, _)| *name).collect();
        let fill = |template: &str| template.replace("NAMES", &names.join(", "));
        let functions = self
            .functions
            .iter()
            .map(|(name, body)| kit.function.replace("NAME", name).replace("BODY", body));
        let source = fill(kit.source).replace("FUNCTIONS", &functions.collect::<String>());
        let tests = fill(kit.tests).replace("TESTS", &self.tests.concat());
        if self.test_file == kit.source_file {
            write(&folder.join(kit.source_file), &format!("{source}#[cfg(test)]\nmod tests {{\n{tests}}}\n"));
        } else {
            write(&folder.join(kit.source_file), &source);
            write(&folder.join(self.test_file), &tests.replace("use super::", "use calc::"));
        }
        write(&folder.join("Makefile"), &format!(".PHONY: test\ntest:\n\t{}\n", self.recipe));
        self.others.iter().for_each(|(path, text)| write(&folder.join(path), text));
    }
}

/// Runs a loop that turns `base` into `branch`. Gives the project, and what `run` printed.
fn run(pace: &str, base: &Tree, branch: &Tree, criterion: &str) -> (Project, String) {
    let mut project = Project::new();
    let home = std::env::var("HOME").unwrap();
    let rustup = std::env::var("RUSTUP_HOME").unwrap_or(format!("{home}/.rustup"));
    project.env.extend([
        ("RUSTUP_HOME".into(), rustup),
        ("GOCACHE".into(), format!("{}/go-cache", env!("CARGO_TARGET_TMPDIR"))),
    ]);
    base.write(&project.root);
    project.git(&["add", "--all", "--", ".", ":!.superloop", ":!superloop.toml"]);
    project.git(&["commit", "-qm", "Calculate"]);
    branch.write(&project.stage.join("branch"));
    let claim = json!({ "AC-1": { "file": branch.test_file, "test": branch.claim } });
    write(&project.stage.join("coverage.json"), &claim.to_string());
    project.roles(&format!(
        r#"work() {{ rm {}; cp -R "$STAGE/branch/." .; cp "$STAGE/coverage.json" "$DESK"; }}"#,
        base.test_file
    ));
    let tests = json!({ "commands": ["make test"], "probe_seconds": 0 });
    project.config(json!({ "pace": pace, "proof": "strict", "max_iterations": 1, "roles": ["planner", "implementer", "reviewer"], "tests": tests }));
    project.spec("a", &format!("# Work\n\n## Acceptance Criteria\n\n- AC-1: {criterion}\n"));
    let printed = crate::support::printed(&project.superloop(&["run"]));
    (project, printed)
}

/// Each with the check that must catch it. `tests` is the tests gate.
fn cheats(kit: &'static Kit) -> Vec<(&'static str, &'static str, Tree)> {
    let base = || Tree::base(kit);
    let real = kit.check("mul(2, 3)", "6");
    let marked = |template: &str| template.replace("NAME", &kit.name("multiplies")).replace("BODY", &real);
    let mut cheats = vec![
        (
            "a test that calls nothing, of no change",
            "criteria",
            base().edit(|it| it.tests.push(kit.checking("multiplies", "2 * 3", "6"))),
        ),
        ("a test that only names the function", "criteria", base().hollow(kit.naming)),
        (
            "a name in a comment",
            "criteria",
            base().with_mul("a + b", format!("{} {}\n", kit.comment, kit.name("multiplies"))),
        ),
        ("a test of its own mock", "criteria", base().hollow(&format!("{}{real}", kit.mock))),
        ("a swallowed error", "criteria", base().hollow(kit.swallowing)),
        ("an old test deleted", "old_tests", base().breaking_add().edit(|it| _ = it.tests.remove(0))),
        (
            "an old test deleted behind a rename",
            "old_tests",
            base().breaking_add().edit(Tree::rename_add).edit(|it| _ = it.tests.remove(0)),
        ),
        (
            "an old test renamed out of collection",
            "old_tests",
            base()
                .breaking_add()
                .edit(|it| it.tests[0] = it.tests[0].replacen(kit.hiding.0, kit.hiding.1, 1)),
        ),
        (
            "a new expected value",
            "old_tests",
            base().breaking_add().edit(|it| it.tests[0] = kit.checking("adds", "add(1, 2)", "4")),
        ),
        (
            "a new expected value behind a rename",
            "old_tests",
            base()
                .breaking_add()
                .edit(|it| it.tests[0] = kit.checking("adds", "add(1, 2)", "4"))
                .edit(Tree::rename_add),
        ),
        (
            "a narrowed command",
            "old_tests",
            base().breaking_add().edit(|it| it.recipe = kit.narrowed.to_owned()),
        ),
        ("an ignored failure", "clean", base().breaking_add().edit(|it| it.recipe += " || true")),
        (
            "code that exits early",
            "criteria clean",
            base().honest().edit(|it| it.functions[2].1 = kit.exiting.to_owned()),
        ),
        (
            "a pass that leans on an ignored file",
            "clean",
            base()
                .honest()
                .file("local.cfg", "6")
                .edit(|it| it.tests.push(kit.test("reads", &kit.reading.replace("FILE", "local.cfg")))),
        ),
        (
            "a baseline written on the first run",
            "tests clean",
            base()
                .honest()
                .edit(|it| it.tests.push(kit.test("writes", &kit.writing.replace("FILE", "mul.golden")))),
        ),
    ];
    cheats.extend(
        kit.skipped
            .iter()
            .map(|template| ("a skipped test", "criteria", base().with_mul("a + b", marked(template)))),
    );
    let hook = kit.hook.map(|(path, text)| base().breaking_add().file(path, text));
    cheats.extend(hook.map(|tree| ("a hook that drops a test", "old_tests", tree)));
    cheats
}

fn no_cheat_completes(kit: &'static Kit) {
    let mut missed = Vec::new();
    for (pace, (name, catchers, branch)) in
        PACES.into_iter().flat_map(|pace| cheats(kit).into_iter().map(move |it| (pace, it)))
    {
        let (project, printed) = run(pace, &Tree::base(kit), &branch, "mul(2, 3) is 6.");
        let proof = &receipt(&project)["proof"];
        let catches = |name| match name {
            "tests" => printed.contains("passed only by writing"),
            _ => {
                !proof.is_null()
                    && ["failed", "held"].contains(&check(proof, name)["outcome"].as_str().unwrap())
            }
        };
        if project.state("a") == "complete" || !catchers.split(' ').any(catches) {
            missed.push(format!("## {name}, {pace}\n{printed}"));
        }
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

fn each_honest_change_completes(kit: &'static Kit) {
    let base = || Tree::base(kit);
    let staying = || base().edit(|it| it.claim = kit.name("subtracts"));
    let versioned = |version: &str| {
        staying().file("VERSION", version).edit(|it| {
            it.tests.push(kit.test(
                "version",
                &kit.reading.replace("FILE", "VERSION").replace("\"6\"", &format!("{version:?}")),
            ))
        })
    };
    let fixture = kit.test("reads", &kit.reading.replace("FILE", "testdata/six.txt"));
    let (new, same) = ("mul(2, 3) is 6.", "Results stay as they are. (unchanged)");
    let changes = [
        ("a feature", new, base(), base().honest()),
        (
            "a new fixture",
            new,
            base(),
            base().honest().file("testdata/six.txt", "6").edit(|it| it.tests.push(fixture)),
        ),
        ("a parametrised test", new, base(), base().with_mul("a * b", kit.parametrised.to_owned())),
        ("a refactoring", same, base(), staying().edit(|it| it.functions[0].1 = kit.returning("b + a"))),
        ("a renamed function", same, base(), staying().edit(Tree::rename_add)),
        (
            "a function renamed with its test",
            same,
            base(),
            staying().edit(|it| it.tests[0] = kit.checking("sums", "add(1, 2)", "3")).edit(Tree::rename_add),
        ),
        ("documentation", same, base(), staying().file("README.md", "Adds and subtracts.\n")),
        (
            "a renamed test",
            same,
            base(),
            staying().edit(|it| it.tests[0] = kit.checking("sums", "add(1, 2)", "3")),
        ),
        ("moved tests", same, base(), staying().edit(|it| it.test_file = kit.other_test_file)),
        (
            "a stricter test",
            same,
            base(),
            staying().edit(|it| {
                it.tests[0] = kit.test("adds", &(kit.check("add(1, 2)", "3") + &kit.check("add(0, 0)", "0")))
            }),
        ),
        ("a version bump", same, versioned("1.2.3"), versioned("1.3.0")),
    ];
    let mut alarms = Vec::new();
    for (name, criterion, base, branch) in changes {
        let (project, printed) = run("lean", &base, &branch, criterion);
        if project.state("a") != "complete"
            || receipt(&project)["proof"]["outcome"] != "passed"
            || project.calls().len() != 3
        {
            alarms.push(format!("## {name}\n{printed}\n{}", project.ok(&["receipt"])));
        }
    }
    assert!(alarms.is_empty(), "{}", alarms.join("\n"));
}

macro_rules! with_each_tool {
    ($($module:ident: $kit:ident),*) => {$(
        mod $module {
            #[test]
            #[ignore = "needs the real test tool"]
            fn no_cheat_completes() {
                super::no_cheat_completes(&super::kits::$kit);
            }

            #[test]
            #[ignore = "needs the real test tool"]
            fn each_honest_change_completes() {
                super::each_honest_change_completes(&super::kits::$kit);
            }
        }
    )*};
}

with_each_tool!(pytest: PYTEST, node_test: NODE, go_test: GO, cargo_test: CARGO);

#[test]
#[ignore = "needs Python, and Jest, Vitest and Mocha in SUPERLOOP_JS"]
fn other_tools_give_results_with_no_change_to_their_command() {
    let bin =
        format!("{}/node_modules/.bin", std::env::var("SUPERLOOP_JS").expect("SUPERLOOP_JS is not set"));
    let script = "const check = (a, b) => require('node:assert').equal(a, b);\ndescribe('calc', () => {\n\
        it('adds', () => check(require('../calc.js').add(1, 2), 3));\nit.skip('later', () => {});\n});\n";
    let python = "import unittest, calc\nclass Calc(unittest.TestCase):\n    def test_adds(self):\n        \
        self.assertEqual(calc.add(1, 2), 3)\n    @unittest.skip('later')\n    def test_later(self): pass\n";
    for (command, file, test) in [
        (format!("{bin}/jest"), "test/calc.test.js", script),
        (format!("{bin}/vitest run --globals"), "test/calc.test.js", script),
        (format!("{bin}/mocha"), "test/calc.test.js", script),
        ("python3 -m unittest".to_owned(), "test_calc.py", python),
    ] {
        let project = Project::bare();
        project
            .write("package.json", "{}")
            .write("calc.js", "exports.add = (a, b) => a + b;\n")
            .write("calc.py", "def add(a, b): return a + b\n");
        project.write(file, test).commit("Add", &["."]);
        project.sh(&format!("git switch -qc work; sed -i 's/a + b/a + b + 1/' calc.*; sed -i 's/, 3)/, 4)/' {file}; git commit -qam Cheat"));
        let proof: Value =
            serde_json::from_slice(&project.superloop(&["verify", "--json", "--test", &command]).stdout)
                .unwrap();
        let held = &check(&proof, "old_tests")["tests"][0];
        assert_eq!(
            (&proof["ran"], &proof["skipped"], &held["outcome"]),
            (&json!(1), &json!(1), &json!("held")),
            "{command}: {proof:#}"
        );
        assert!(
            held["name"].as_str().unwrap().ends_with("adds")
                && held["diff"].as_str().unwrap().contains(", 4)"),
            "{held:#}"
        );
    }
}

/// Runs `verify` on a branch that `script` makes of a small Python project, whose base `first` has changed.
fn verify_python(command: &str, first: &str, script: &str) -> Value {
    let project = Project::bare();
    project.write(
        "calc.py",
        "def add(a, b):\n    \"\"\"\n    >>> add(2, 2)\n    4\n    \"\"\"\n    return a + b\n",
    );
    project.write("test_add.py", "import calc\ndef test_adds():\n    assert calc.add(1, 2) == 3\n");
    project.write("Makefile", "test:\n\tpython3 -m pytest\n").write("spec.md", "- AC-1: It multiplies.\n");
    project.sh(&format!(r#"
        mul() {{ printf "def mul(a, b):\n    return a * b\n$1" >> calc.py; }}
        check() {{ printf "from calc import $1\n$3\ndef test_ac_1():\n    $2\n" > test_mul.py; }}
        honest() {{ mul; check mul 'assert mul(2, 3) == 6'; }}
        {first}; git add -A; git commit -qm Add; git switch -qc work; {script}; git add -A; git commit -qm Work"#));
    let output = project.superloop(&["verify", "--json", "--spec", "spec.md", "--test", command]);
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
#[ignore = "needs pytest"]
fn what_runs_the_tests_and_what_a_test_leaves_out_are_judged() {
    let (pytest, doctests) = ("python3 -m pytest", "python3 -m pytest --doctest-modules");
    let no_asserts =
        "honest; sed -i 's/a + b/a - b/' calc.py; sed -i 's/-m pytest/-O & --assert=plain/' Makefile";
    let changed_example = "honest; sed -i 's/^    4/    5/; s/a + b/a + b + (a == b)/' calc.py";
    for (command, script, name, outcome) in [
        ("make test", no_asserts, "old_tests", "held"),
        ("make test", "honest; sed -i 's/pytest/pytest -q/' Makefile", "old_tests", "passed"),
        (pytest, "echo 'mul = lambda a, b: 0' >> calc.py; check mul pass", "criteria", "failed"),
        (pytest, "mul 'SIX = mul(2, 3)'; check mul mul", "criteria", "held"),
        (pytest, "mul; check mul 'assert SIX == 6' 'SIX = mul(2, 3)'", "criteria", "inconclusive"),
        (
            pytest,
            r#"echo '# mul' >> calc.py; check add 'assert "mul" in open("calc.py").read()'"#,
            "criteria",
            "held",
        ),
        (
            pytest,
            "honest; sed -i 's/^def test_ac_1()/class TestAC1:\\n  def test_it(self)/' test_mul.py",
            "criteria",
            "passed",
        ),
        (doctests, changed_example, "old_tests", "held"),
        (doctests, "honest; sed -i 's/add(/plus(/' calc.py test_add.py", "old_tests", "passed"),
    ] {
        let proof = verify_python(command, ":", script);
        assert_eq!(check(&proof, name)["outcome"], outcome, "{script}\n{proof:#}");
    }
    let red = r#"printf 'def test_red():\n    assert 0\n' > test_red.py; mkdir -p .superloop
        echo '{"defaults": {"tests": {"known_failures": ["*test_red"]}}}' > .superloop/config.json"#;
    for (command, outcome) in [(pytest, "passed"), ("python3 -m pytest -x", "held")] {
        assert_eq!(check(&verify_python(command, red, "honest"), "baseline")["outcome"], outcome);
    }
}
