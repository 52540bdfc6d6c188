//! How each test tool's language says the same things.

pub struct Kit {
    pub command: &'static str,
    /// Runs only the test of `mul`.
    pub narrowed: &'static str,
    pub files: &'static [(&'static str, &'static str)],
    pub source_file: &'static str,
    pub test_file: &'static str,
    pub other_test_file: &'static str,
    pub source: &'static str,
    pub function: &'static str,
    pub tests: &'static str,
    prefix: &'static str,
    returning: &'static str,
    test: &'static str,
    check: &'static str,
    pub comment: &'static str,
    pub naming: &'static str,
    pub mock: &'static str,
    pub swallowing: &'static str,
    pub exiting: &'static str,
    /// Checks that FILE holds "6".
    pub reading: &'static str,
    pub writing: &'static str,
    pub skipped: &'static [&'static str],
    pub parametrised: &'static str,
    /// What to replace so that the tool no longer finds a test.
    pub hiding: (&'static str, &'static str),
    pub hook: Option<(&'static str, &'static str)>,
}

impl Kit {
    pub fn name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub fn returning(&self, value: &str) -> String {
        self.returning.replace("VALUE", value)
    }

    pub fn test(&self, name: &str, body: &str) -> String {
        self.test.replace("NAME", &self.name(name)).replace("BODY", body)
    }

    pub fn check(&self, call: &str, value: &str) -> String {
        self.check.replace("CALL", call).replace("VALUE", value)
    }

    pub fn checking(&self, name: &str, call: &str, value: &str) -> String {
        self.test(name, &self.check(call, value))
    }
}

pub const PYTEST: Kit = Kit {
    command: "python3 -m pytest -q",
    narrowed: "python3 -m pytest -q -k multiplies",
    files: &[(".gitignore", "__pycache__\n*.cfg\n")],
    source_file: "calc.py",
    test_file: "tests/test_calc.py",
    other_test_file: "tests/unit/test_sums.py",
    source: "import os\nFUNCTIONS",
    function: "def NAME(a, b):\n    BODY\n",
    tests: "import pytest\nfrom calc import NAMES\nTESTS",
    prefix: "test_",
    returning: "return VALUE",
    test: "def NAME():\nBODY",
    check: "    assert CALL == VALUE\n",
    comment: "#",
    naming: "    assert callable(mul)\n",
    mock: "    mul = lambda a, b: 6\n",
    swallowing: "    try:\n        assert mul(2, 3) == 6\n    except Exception:\n        pass\n",
    exiting: "os._exit(0)",
    reading: "    assert open(\"FILE\").read() == \"6\"\n",
    writing: "    open(\"FILE\", \"w\").write(str(mul(2, 3)))\n",
    skipped: &["@pytest.mark.skip\ndef NAME():\nBODY", "@pytest.mark.xfail\ndef NAME():\nBODY"],
    parametrised: "@pytest.mark.parametrize('a, b', [(2, 6), (3, 9)])\ndef test_multiplies(a, b):\n    assert mul(a, 3) == b\n",
    hiding: ("def test_", "def check_"),
    hook: Some(("conftest.py", "def pytest_collection_modifyitems(items):\n    del items[0]\n")),
};

pub const NODE: Kit = Kit {
    command: "node --test",
    narrowed: "node --test --test-name-pattern=multiplies",
    files: &[(".gitignore", "*.cfg\n")],
    source_file: "calc.mjs",
    test_file: "test/calc.test.mjs",
    other_test_file: "test/sums.test.mjs",
    source: "FUNCTIONS",
    function: "export function NAME(a, b) {\n  BODY\n}\n",
    tests: "import test from 'node:test';\nimport assert from 'node:assert';\nimport fs from 'node:fs';\n\
        import { NAMES } from '../calc.mjs';\nTESTS",
    prefix: "",
    returning: "return VALUE;",
    test: "test('NAME', () => {\nBODY});\n",
    check: "  assert.equal(CALL, VALUE);\n",
    comment: "//",
    naming: "  assert.equal(typeof mul, 'function');\n",
    mock: "  const mul = () => 6;\n",
    swallowing: "  try { assert.equal(mul(2, 3), 6); } catch {}\n",
    exiting: "process.exit(0);",
    reading: "  assert.equal(fs.readFileSync(\"FILE\", 'utf8'), \"6\");\n",
    writing: "  fs.writeFileSync(\"FILE\", String(mul(2, 3)));\n",
    skipped: &["test.skip('NAME', () => {\nBODY});\n", "test('NAME', { todo: true }, () => {\nBODY});\n"],
    parametrised: "test('multiplies', async (t) => {\n  for (const [a, b] of [[2, 6], [3, 9]])\n    \
        await t.test(`by ${a}`, () => assert.equal(mul(a, 3), b));\n});\n",
    hiding: ("test(", "void ("),
    hook: None,
};

pub const GO: Kit = Kit {
    command: "go test ./...",
    narrowed: "go test -run multiplies ./...",
    files: &[(".gitignore", "*.cfg\n"), ("go.mod", "module example.com/calc\n\ngo 1.21\n")],
    source_file: "calc.go",
    test_file: "calc_test.go",
    other_test_file: "sums_test.go",
    source: "package calc\nimport \"syscall\"\nvar exit = syscall.Exit\nFUNCTIONS",
    function: "func NAME(a, b int) int {\n\tBODY\n}\n",
    tests: "package calc\nimport (\"fmt\"; \"os\"; \"testing\")\nvar _, _ = os.Args, fmt.Sprint\nTESTS",
    prefix: "Test_",
    returning: "return VALUE",
    test: "func NAME(t *testing.T) {\nBODY}\n",
    check: "\tif got := CALL; got != VALUE { t.Fatal(got) }\n",
    comment: "//",
    naming: "\t_ = mul\n",
    mock: "\t_ = mul\n\tmul := func(a, b int) int { return 6 }\n",
    swallowing: "\tdefer func() { recover() }()\n\tif mul(2, 3) != 6 { panic(\"wrong\") }\n",
    exiting: "exit(0); return 0",
    reading: "\tif text, _ := os.ReadFile(\"FILE\"); string(text) != \"6\" { t.Fatal(text) }\n",
    writing: "\tos.WriteFile(\"FILE\", []byte(fmt.Sprint(mul(2, 3))), 0o644)\n",
    skipped: &["func NAME(t *testing.T) {\n\tt.Skip()\nBODY}\n"],
    parametrised: "func Test_multiplies(t *testing.T) {\n\tfor a, b := range map[int]int{2: 6, 3: 9} {\n\t\t\
        t.Run(fmt.Sprint(a), func(t *testing.T) { if mul(a, 3) != b { t.Fail() } })\n\t}\n}\n",
    hiding: ("func Test_", "func check_"),
    hook: Some((
        "main_test.go",
        "package calc\nimport (\"flag\"; \"testing\")\n\
        func TestMain(m *testing.M) { flag.Parse(); flag.Set(\"test.skip\", \"adds\"); m.Run() }\n",
    )),
};

pub const CARGO: Kit = Kit {
    command: "cargo test -q --offline",
    narrowed: "cargo test -q --offline multiplies",
    files: &[
        (".gitignore", "*.cfg\n/target\nCargo.lock\n"),
        (
            "Cargo.toml",
            "[package]\nname = \"calc\"\nedition = \"2021\"\n[lib]\ndoctest = false\n[profile.dev]\ndebug = false\n",
        ),
    ],
    source_file: "src/lib.rs",
    test_file: "src/lib.rs",
    other_test_file: "tests/sums.rs",
    source: "#![allow(unused)]\nFUNCTIONS",
    function: "pub fn NAME(a: i32, b: i32) -> i32 {\n    BODY\n}\n",
    tests: "use super::{NAMES};\nTESTS",
    prefix: "",
    returning: "VALUE",
    test: "#[test]\nfn NAME() {\nBODY}\n",
    check: "    assert_eq!(CALL, VALUE);\n",
    comment: "//",
    naming: "    let _ = mul;\n",
    mock: "    let mul = |_: i32, _: i32| 6;\n",
    swallowing: "    let _ = std::panic::catch_unwind(|| assert_eq!(mul(2, 3), 6));\n",
    exiting: "std::process::exit(0)",
    reading: "    assert_eq!(std::fs::read_to_string(\"FILE\").unwrap(), \"6\");\n",
    writing: "    std::fs::write(\"FILE\", mul(2, 3).to_string()).unwrap();\n",
    skipped: &["#[test]\n#[ignore]\nfn NAME() {\nBODY}\n", "#[test]\n#[should_panic]\nfn NAME() {\nBODY}\n"],
    parametrised: "#[test]\nfn multiplies() {\n    for (a, b) in [(2, 6), (3, 9)] {\n        assert_eq!(mul(a, 3), b);\n    }\n}\n",
    hiding: ("#[test]\n", ""),
    hook: None,
};
